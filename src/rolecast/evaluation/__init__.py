"""Scoring of predicted annotations against gold data, with error analysis and reports."""

from rolecast.evaluation.metrics import Report, Scores

__all__ = ["Report", "Scores"]
