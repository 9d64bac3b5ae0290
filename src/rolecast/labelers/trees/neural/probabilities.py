"""Normalization of the network's scores, and the gradients of the corresponding losses."""

import numpy as np

from rolecast.labelers.trees.neural.network import Batch, GradientFunction
from rolecast.utils.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    compute_segment_ids,
    jit_compile,
)

_BELIEF_PROPAGATION_ITERATIONS = 8
_MAX_SCORE = 25.0  # prevents overflow in `exp`


def softmax_by_segment(offsets: IntArray, scores: FloatArray) -> FloatArray:
    """Return the softmax of `scores` within each segment.

    Args:
        offsets: The start of each segment, and the end of the last. No segment may be empty.
        scores: The logits.
    """
    segment_ids = compute_segment_ids(offsets)
    exponentials = np.exp(scores - np.maximum.reduceat(scores, offsets[:-1])[segment_ids])
    return np.asarray(exponentials / np.add.reduceat(exponentials, offsets[:-1])[segment_ids])


def argmax_by_segment(offsets: IntArray, values: FloatArray | IntArray) -> IntArray:
    """Return the index in `values` of each segment's first maximum.

    Args:
        offsets: The start of each segment, and the end of the last. No segment may be empty.
        values: The values to compare.
    """
    return np.lexsort((-values, compute_segment_ids(offsets)))[offsets[:-1]]


def build_softmax_gradient(gold_indices: IntArray) -> GradientFunction:
    """Return the gradient function of the cross-entropy over all scores of an example.

    Args:
        gold_indices: The index of the correct score within each example.
    """

    def compute_gradient(batch: Batch, scores: FloatArray) -> FloatArray:
        offsets = compute_offsets(batch.candidate_counts * batch.label_counts)
        gradient = softmax_by_segment(offsets, scores)
        gradient[offsets[:-1] + gold_indices[batch.example_ids]] -= 1
        return gradient

    return compute_gradient


def build_matching_gradient(gold_roles: IntArray, is_repeat: IntArray) -> GradientFunction:
    """Return the gradient function of the negative log-likelihood of a matching.

    Args:
        gold_roles: The index of each candidate's role among its example's labels, or -1.
        is_repeat: 1 for each candidate that fills an already filled role, and otherwise 0.
    """

    def compute_gradient(batch: Batch, scores: FloatArray) -> FloatArray:
        gradient = compute_matching_marginals(batch, scores)
        offsets = batch.compute_score_offsets()
        roles = gold_roles[batch.candidate_ids]
        gradient[(offsets[:-1] + roles)[roles >= 0]] -= 1
        gradient[offsets[1:] - 1] -= is_repeat[batch.candidate_ids]
        return gradient

    return compute_gradient


@jit_compile(fastmath=True, error_model="numpy")
def compute_matching_marginals(batch: Batch, scores: FloatArray) -> FloatArray:
    """Approximate the marginals of a bipartite matching by loopy belief propagation.

    A candidate fills at most one role. An example's last label is not a role: its score is added
    when a candidate fills an already filled role, as the spans of a discontinuous filler do.

    Args:
        batch: The layout of `scores`.
        scores: The score of each pair of a candidate and a label.

    Returns:
        The probability that each candidate fills each role and, for the last label, that it
        repeats one.
    """
    marginals = np.empty_like(scores)
    potentials = np.empty((batch.candidate_counts.max(), batch.label_counts.max()))
    role_messages, row_messages = np.empty_like(potentials), np.empty_like(potentials)
    unmatched, role_totals = np.empty(len(potentials)), np.empty(potentials.shape[1])
    start = 0
    for example in range(len(batch.candidate_counts)):
        row_count, role_count = batch.candidate_counts[example], batch.label_counts[example] - 1
        repeat = role_count  # the column of the last label
        for row in range(row_count):
            total = 0.0
            for role in range(role_count + 1):
                score = scores[start + row * (role_count + 1) + role]
                potentials[row, role] = np.exp(np.float32(min(score, _MAX_SCORE)))
                role_messages[row, role] = 1.0
                total += potentials[row, role] if role < role_count else 0.0
            # The weight of the states outside the matching: no role, or a repeated one.
            unmatched[row] = 1 + total * potentials[row, repeat]
        for iteration in range(_BELIEF_PROPAGATION_ITERATIONS + 1):
            role_totals[:role_count] = 0.0
            for row in range(row_count):
                total = unmatched[row]
                for role in range(role_count):
                    total += potentials[row, role] * role_messages[row, role]
                if iteration == _BELIEF_PROPAGATION_ITERATIONS:
                    for role in range(role_count):
                        availability = role_messages[row, role] + potentials[row, repeat]
                        marginals[start + role] = potentials[row, role] * availability / total
                    marginals[start + repeat] = (unmatched[row] - 1) / total
                    start += role_count + 1
                    continue
                for role in range(role_count):
                    others = max(total - potentials[row, role] * role_messages[row, role], 1.0)
                    row_messages[row, role] = potentials[row, role] / others
                    role_totals[role] += row_messages[row, role]
            for row in range(row_count):
                for role in range(role_count):
                    competition = max(role_totals[role] - row_messages[row, role], 0.0)
                    role_messages[row, role] = 1 / (1 + competition)
    return marginals
