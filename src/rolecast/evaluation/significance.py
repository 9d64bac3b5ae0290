"""Two-sided paired significance tests of the difference between two systems."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr

from rolecast.evaluation.metrics import EvaluationCounts

SHUFFLE_COUNT = 10_000
_EPSILON = 1e-12


def compute_p_values(first: EvaluationCounts, second: EvaluationCounts) -> dict[str, float]:
    """Test whether two systems differ on the same gold data.

    Args:
        first: The counts of one system.
        second: The counts of the other system.

    Returns:
        The p-values of `"f1"`, `"frame_accuracy"` and `"exact_match"`.
    """
    return {
        "f1": run_shuffling_test(first.role_counts, second.role_counts),
        "frame_accuracy": run_mcnemar_test(first.frame_matches, second.frame_matches),
        "exact_match": run_mcnemar_test(first.exact_matches, second.exact_matches),
    }


def run_shuffling_test(first: ArrayLike, second: ArrayLike) -> float:
    """Test a difference in F1 by stratified shuffling, with a fixed random seed.

    Each shuffle swaps the two systems' predictions for each sentence with probability 0.5.

    Args:
        first: One system's matched, predicted and gold counts, with one row per sentence.
        second: The other system's counts for the same sentences.

    Returns:
        The p-value, which is at least `1 / (SHUFFLE_COUNT + 1)`.
    """
    first_counts = np.asarray(first, np.float64).reshape(-1, 3)
    second_counts = np.asarray(second, np.float64).reshape(-1, 3)
    first_total, second_total = first_counts.sum(axis=0), second_counts.sum(axis=0)
    # Sentences with equal differences are interchangeable, so sample only how many are swapped.
    differences, group_sizes = np.unique(second_counts - first_counts, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    shifts = rng.binomial(group_sizes, 0.5, (SHUFFLE_COUNT, len(group_sizes))) @ differences
    observed = abs(_compute_f1(first_total) - _compute_f1(second_total))
    shuffled = np.abs(_compute_f1(first_total + shifts) - _compute_f1(second_total - shifts))
    return (int(np.count_nonzero(shuffled >= observed - _EPSILON)) + 1) / (SHUFFLE_COUNT + 1)


def run_mcnemar_test(first: Sequence[bool], second: Sequence[bool]) -> float:
    """Test a difference in accuracy with McNemar's exact test.

    Args:
        first: Whether each prediction of one system is correct.
        second: Whether the other system's prediction for the same instance is correct.

    Returns:
        The p-value, which is 1 if the systems never disagree.
    """
    discordant = [pair[0] for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    minority_count = min(sum(discordant), len(discordant) - sum(discordant))
    return min(1.0, 2 * float(bdtr(minority_count, len(discordant), 0.5))) if discordant else 1.0


def _compute_f1(totals: NDArray[np.float64]) -> NDArray[np.float64]:
    return 2 * totals[..., 0] / np.maximum(totals[..., 1] + totals[..., 2], _EPSILON)
