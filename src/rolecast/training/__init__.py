"""Fitting a model on seeds, and self-training on unlabeled text."""
