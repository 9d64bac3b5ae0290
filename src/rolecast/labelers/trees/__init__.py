"""Labelers over dependency parses: the paper's SVMs, and a small neural model."""
