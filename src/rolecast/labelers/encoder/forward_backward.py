"""The forward-backward algorithm of the semi-Markov model, compiled by Numba on demand."""

import math
from functools import cache
from typing import Any

import numpy as np

from rolecast.utils.arrays import FloatArray, IntArray, jit_compile

_MAX_EXPECTED_FILLERS = 1.02
_MIN_LOG_WEIGHT = -70.0  # avoids slow denormal numbers
# Loading Numba takes longer than labeling a sentence, so the first spans run in the interpreter.
# The kernel computes only in float64, in which both give the same bits.
_MAX_INTERPRETED_SPANS = 30_000

_span_count = 0


def run_forward_backward(
    odds: FloatArray, level_offsets: IntArray, penalty_rounds: int = 0
) -> tuple[FloatArray, FloatArray]:
    """Compute the factors that turn the odds of spans into marginal probabilities.

    The roles of one level compete for words. A level's result does not depend on other levels.

    Args:
        odds: Float32 odds of shape (role, first word, last word), sorted by level.
        level_offsets: The first role of each level, followed by the role count.
        penalty_rounds: How many times to lower the odds of roles with over one expected filler.

    Returns:
        The outside weight of each span of each level, and the penalty factor of each role.
    """
    global _span_count
    _span_count += odds.size
    kernel = _run_kernel if _span_count <= _MAX_INTERPRETED_SPANS else _compile_kernel()
    outside = np.zeros((len(level_offsets) - 1, *odds.shape[1:]), np.float32)
    penalties = np.ones(len(odds))
    kernel(np.ascontiguousarray(odds), level_offsets, penalty_rounds, outside, penalties)
    return outside, penalties.astype(np.float32)


@cache
def _compile_kernel() -> Any:
    return jit_compile(error_model="numpy")(_run_kernel)


def _run_kernel(
    odds: Any, level_offsets: Any, penalty_rounds: int, outside: Any, penalties: Any
) -> None:
    """Fill `outside` and `penalties`. This calls no other kernel, so it also runs uncompiled."""
    length = odds.shape[1]
    transitions, log_sums = np.empty((length, length)), np.zeros((2, length + 1))
    relative_sums, filler_counts = np.empty(length), np.empty(len(odds))
    for level in range(len(outside)):
        start, end = level_offsets[level], level_offsets[level + 1]
        for round_index in range(penalty_rounds + 1):
            for first in range(length):
                for last in range(first, length):
                    total = 1.0 if first == last else 0.0  # a word may also stay unlabeled
                    for role in range(start, end):
                        total += penalties[role] * odds[role, first, last]
                    transitions[first, last] = total
            for direction in range(2):
                # The partial sums would overflow, so each is stored relative to the latest one.
                for step in range(length):
                    relative_sums[step], ratio = 1.0, 0.0
                    for index in range(step + 1):
                        first = length - 1 - step if direction else index
                        last = length - 1 - index if direction else step
                        ratio += relative_sums[index] * transitions[first, last]
                    for index in range(step + 1):
                        relative_sums[index] /= ratio
                    log_sums[direction, step + 1] = log_sums[direction, step] + math.log(ratio)
            for role in range(start, end):
                filler_counts[role] = 0.0
            for first in range(length):
                log_before = log_sums[0, first] - log_sums[0, length]
                for last in range(first, length):
                    log_weight = log_before + log_sums[1, length - 1 - last]
                    weight = math.exp(max(log_weight, _MIN_LOG_WEIGHT))
                    outside[level, first, last] = weight
                    for role in range(start, end):
                        filler_counts[role] += penalties[role] * weight * odds[role, first, last]
            max_count = 0.0
            for role in range(start, end):
                max_count = max(max_count, filler_counts[role])
            if round_index == penalty_rounds or max_count <= _MAX_EXPECTED_FILLERS:
                break
            for role in range(start, end):
                excess = max(filler_counts[role], 1.0)
                penalties[role] /= excess * excess
