"""The semi-Markov decoder, checked against an enumeration of all labelings."""

import math
from itertools import product

import numpy as np
import pytest

from rolecast.labelers.encoder import forward_backward
from rolecast.labelers.encoder.role_decoding import Segment, compute_marginals, decode_roles
from rolecast.labelers.encoder.training.modules import MASKED_SCORE


def enumerate_labelings(roles, start, length):
    if start == length:
        return [[]]
    return enumerate_labelings(roles, start + 1, length) + [
        [(role, start, last), *rest]
        for role, last in product(roles, range(start, length))
        for rest in enumerate_labelings(roles, last + 1, length)
    ]


def enumerate_marginals(scores, roles, length):
    expected, total = np.zeros(scores.shape), 0
    for labeling in enumerate_labelings(roles, 0, length):
        weight = math.exp(sum(float(scores[span]) for span in labeling))
        total += weight
        for span in labeling:
            expected[span] += weight
    return expected / total


@pytest.mark.parametrize("std", [1, 8])
def test_compute_marginals_matches_enumeration(std):
    """The rows cover one nesting level, a masked role, a nested role, and padding."""
    role_mask = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1], [1, 1, 0]], bool)
    nested_mask = np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    lengths = [4, 4, 4, 2]
    scores = np.random.default_rng(0).normal(0, std, (4, 3, 4, 4)).astype(np.float32)
    scores[..., np.tri(4, k=-1, dtype=bool)] = MASKED_SCORE
    scores[3, ..., 2:] = MASKED_SCORE
    marginals = compute_marginals(scores, role_mask, nested_mask)
    for row, length in enumerate(lengths):
        levels = (np.flatnonzero(level[row]) for level in (role_mask & ~nested_mask, nested_mask))
        expected = sum(enumerate_marginals(scores[row], roles, length) for roles in levels)
        assert marginals[row] == pytest.approx(expected, abs=1e-4)


def test_compute_marginals_does_not_overflow():
    scores = np.random.default_rng(0).normal(0, 200, (2, 3, 30, 30)).astype(np.float32)
    role_mask = np.ones((2, 3), bool)
    marginals = compute_marginals(scores, role_mask, ~role_mask)
    assert marginals.min() >= 0 and marginals.max() < 1.01


@pytest.mark.parametrize(
    ("is_nested", "expected"),
    [(False, [Segment(0, 0, 2)]), (True, [Segment(0, 0, 2), Segment(1, 1, 1)])],
)
def test_decode_roles_nests_only_nested_roles(is_nested, expected):
    scores = np.full((1, 2, 4, 4), MASKED_SCORE, np.float32)
    scores[0, 0, 0, 2], scores[0, 1, 1, 1] = 9, 5
    (decoded,) = decode_roles(scores, np.ones((1, 2), bool), np.array([[False, is_nested]]))
    assert [segment for segment, _ in decoded.segments] == expected
    assert 0.9 < decoded.expected_f1 <= 1


@pytest.mark.slow
def test_interpreted_and_compiled_kernels_give_same_bits(monkeypatch):
    scores = np.random.default_rng(0).normal(-2, 4, (3, 3, 9, 9)).astype(np.float32)
    scores[..., np.tri(9, k=-1, dtype=bool)] = MASKED_SCORE
    role_mask, results = np.ones((3, 3), bool), []
    for limit in (math.inf, 0):
        monkeypatch.setattr(forward_backward, "_MAX_INTERPRETED_SPANS", limit)
        results.append(decode_roles(scores, role_mask, ~role_mask))
    assert any(decoded.segments for decoded in results[0])
    assert results[0] == results[1]
