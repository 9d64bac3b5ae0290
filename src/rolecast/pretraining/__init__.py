"""Pretraining of the bundled models on FrameNet and PropBank."""
