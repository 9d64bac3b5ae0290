"""Margins of error of micro-averaged scores, with sentences as the sampling units."""

import math
from collections.abc import Iterable, Sequence

from rolecast.evaluation.metrics import MatchCounts

_Z_95 = 1.96
# Agresti and Coull's pseudo-observations, without which 3 correct of 3 would have no margin.
_PSEUDO_OBSERVATIONS = [(1.0, 1.0), (1.0, 1.0), (0.0, 1.0), (0.0, 1.0)]

_Ratio = tuple[float, float]


def compute_margins(rows: Sequence[MatchCounts]) -> dict[str, float]:
    """Compute the half-widths of 95% confidence intervals, by the delta method.

    Args:
        rows: The counts of each sentence. Those that are all 0 may be omitted.

    Returns:
        The margins of `"precision"`, `"recall"` and `"f1"`, in percentage points.
    """
    ratios = {
        "precision": [(matched, predicted) for matched, predicted, _ in rows],
        "recall": [(matched, gold) for matched, _, gold in rows],
        "f1": _to_f1_ratios(rows),
    }
    return {
        name: _to_margin(_compute_influences(terms + _PSEUDO_OBSERVATIONS))
        for name, terms in ratios.items()
    }


def compute_difference_margin(first: Sequence[MatchCounts], second: Sequence[MatchCounts]) -> float:
    """Compute the margin of the difference between the F1 scores of two systems.

    Args:
        first: One system's counts for each sentence.
        second: The other system's counts for the same sentences, in the same order.

    Returns:
        The half-width of the paired 95% confidence interval, in percentage points.
    """
    influences = (_compute_influences(_to_f1_ratios(rows)) for rows in (first, second))
    return _to_margin(left - right for left, right in zip(*influences, strict=True))


def _to_f1_ratios(rows: Sequence[MatchCounts]) -> list[_Ratio]:
    return [(matched, (predicted + gold) / 2) for matched, predicted, gold in rows]


def _compute_influences(terms: Sequence[_Ratio]) -> list[float]:
    """Linearize the ratio of the summed numerators to the summed denominators."""
    total = sum(denominator for _, denominator in terms) or 1
    ratio = sum(numerator for numerator, _ in terms) / total
    return [(numerator - ratio * denominator) / total for numerator, denominator in terms]


def _to_margin(influences: Iterable[float]) -> float:
    return 100 * _Z_95 * math.hypot(*influences)
