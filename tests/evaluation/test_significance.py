from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest

from rolecast.evaluation.significance import run_mcnemar_test, run_shuffling_test


def compute_f1(rows):
    matched, predicted, gold = rows.sum(axis=0)
    return 2 * matched / (predicted + gold)


def sample_counts(rng, max_matched):
    matched, predicted = rng.integers(0, max_matched + 1, 10), rng.integers(3, 5, 10)
    return np.stack([matched, predicted, np.full(10, 3)], axis=1)


def test_shuffling_test_matches_exhaustive_enumeration():
    rng = np.random.default_rng(1)
    first, second = sample_counts(rng, 3), sample_counts(rng, 2)
    masks = np.array(list(product([False, True], repeat=10)))[:, :, None]
    differences = [
        abs(compute_f1(np.where(mask, first, second)) - compute_f1(np.where(mask, second, first)))
        for mask in masks
    ]
    expected = np.mean(np.array(differences) >= differences[0] - 1e-12)
    assert run_shuffling_test(first, second) == pytest.approx(expected, abs=0.02)


def test_mcnemar_test_equals_binomial_test_of_discordant_pairs():
    first = [True] * 9 + [False] * 2 + [True] * 30
    second = [False] * 9 + [True] * 2 + [True] * 30
    assert run_mcnemar_test(first, second) == pytest.approx(binomtest(2, 11).pvalue)
