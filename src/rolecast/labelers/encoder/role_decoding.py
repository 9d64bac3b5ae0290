"""Batching the role network's inputs, and decoding its span scores with a semi-Markov model.

Any set of non-overlapping labeled spans is one labeling. Scores have the shape (annotation, role,
first word, last word). Nested roles are decoded on a second level, independently of the others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.forward_backward import run_forward_backward
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, compute_offsets, to_int_array

MIN_SCORE, MAX_SCORE = -30.0, 70.0  # keep `exp` from overflow and from slow denormal numbers
LENGTH_MULTIPLE = 4  # to which training pads the word axis

_SPAN_THRESHOLD = 0.43  # about half the F1, raised because the network is overconfident
_NEGLIGIBLE_SCORE = -5.0
_PENALTY_ROUNDS = 3
# The network averages a target's words in a product over the whole batch, whose order of
# summation changes the rounding of more than two terms.
_MAX_BATCHED_TARGET_WORDS = 2
_MIN_ROLE_COLUMNS = 2  # a product with a single row would use a kernel that rounds differently


@dataclass(slots=True)
class RoleBatch:
    """The role network's inputs, with a row per annotation.

    Attributes:
        window_indices: The index of each annotation's window.
        lengths: The word count of that window.
        target_mask: 1 for each word of the target, and otherwise 0.
        frame_ids: The frame's row in the table of label vectors.
        role_ids: The padded rows of the frame's roles in that table.
        role_mask: Which of `role_ids` may be predicted.
        nested_mask: Which of `role_ids` are nested roles.
    """

    window_indices: IntArray
    lengths: IntArray
    target_mask: FloatArray
    frame_ids: IntArray
    role_ids: IntArray
    role_mask: BoolArray
    nested_mask: BoolArray

    @classmethod
    def from_windows(cls, windows: Sequence[Window], labels: LabelSet) -> Self:
        """Build a batch.

        Args:
            windows: Windows whose annotations have frames that `labels` can resolve.
            labels: The model's labels.

        Returns:
            The inputs for all annotations of `windows`, in order.
        """
        rows = [
            (index, annotation)
            for index, window in enumerate(windows)
            for annotation in window.annotations
        ]
        lengths = to_int_array(len(windows[index].words) for index, _ in rows)
        target_mask = np.zeros((len(rows), lengths.max()), np.float32)
        for mask, (index, annotation) in zip(target_mask, rows, strict=True):
            mask[windows[index].get_target_indices(annotation)] = 1
        frames = [labels.resolve_frame(annotation.frame) for _, annotation in rows]
        role_ids, nested_mask = labels.build_role_table(frames)
        if role_ids.shape[1] < _MIN_ROLE_COLUMNS:
            role_ids = np.pad(role_ids, [(0, 0), (0, 1)], constant_values=-1)
            nested_mask = np.pad(nested_mask, [(0, 0), (0, 1)])
        return cls(
            window_indices=to_int_array(index for index, _ in rows),
            lengths=lengths,
            target_mask=target_mask,
            frame_ids=to_int_array(labels.frame_ids[frame] for frame in frames),
            role_ids=role_ids + len(labels.frames),
            role_mask=role_ids >= 0,
            nested_mask=nested_mask,
        )


def pad_word_vectors(windows: Sequence[Window]) -> FloatArray:
    """Stack the word embeddings of windows.

    Args:
        windows: Encoded windows.

    Returns:
        An array of shape (window, word, width), padded with zeros.
    """
    max_length, first = max(len(window.words) for window in windows), windows[0].vectors
    padded = np.zeros((len(windows), max_length, first.shape[1]), first.dtype)
    for row, window in zip(padded, windows, strict=True):
        row[: len(window.words)] = window.vectors
    return padded


def iter_window_batches(windows: Sequence[Window], batch_words: int) -> Iterator[list[Window]]:
    """Group windows of similar length, so that there is little padding.

    Args:
        windows: Annotated windows.
        batch_words: The approximate batch size in words, counting a window once per annotation.

    Yields:
        Copies of the windows. A window with many annotations is divided among batches.
    """
    batch: list[Window] = []
    row_count = 0
    for window in sorted(windows, key=lambda window: len(window.words)):
        padded_length = len(window.words) + -len(window.words) % LENGTH_MULTIPLE
        max_rows = batch_words // padded_length + 1
        for start in range(0, len(window.annotations), max_rows):
            annotations = window.annotations[start : start + max_rows]
            batch.append(replace(window, annotations=annotations))
            row_count += len(annotations)
            if row_count >= max_rows - 1:
                yield batch
                batch, row_count = [], 0
    if batch:
        yield batch


def iter_unpadded_batches(windows: Sequence[Window], batch_words: int) -> Iterator[list[Window]]:
    """Group windows so that the scores of each are the same, bit for bit, as if it were alone.

    Args:
        windows: Annotated windows.
        batch_words: The approximate batch size in words, counting a window once per annotation.

    Yields:
        Copies of windows of one length. A window with many annotations is divided among batches.
    """
    rows_by_length: dict[int, list[tuple[Window, Annotation]]] = {}
    for window in windows:
        for annotation in window.annotations:
            if len(window.get_target_indices(annotation)) > _MAX_BATCHED_TARGET_WORDS:
                yield [Window(window.text, window.words, [annotation], window.vectors)]
            else:
                rows_by_length.setdefault(len(window.words), []).append((window, annotation))
    for length, rows in rows_by_length.items():
        batch_count = -(-len(rows) // (batch_words // length + 1))
        for batch_index in range(batch_count):
            start, end = (len(rows) * i // batch_count for i in (batch_index, batch_index + 1))
            yield [
                Window(window.text, window.words, [row[1] for row in group], window.vectors)
                for window, group in groupby(rows[start:end], itemgetter(0))
            ]


class Segment(NamedTuple):
    """A labeled span of words.

    Attributes:
        role: The index of the role among its frame's roles.
        first: The index of the first word.
        last: The index of the last word, inclusive.
    """

    role: int
    first: int
    last: int


class DecodedRoles(NamedTuple):
    """The predicted labeling of one annotation.

    Attributes:
        segments: The selected spans in text order, each with its marginal probability.
        expected_f1: The F1 that the model expects for this selection.
    """

    segments: list[tuple[Segment, float]]
    expected_f1: float


def decode_roles(
    scores: FloatArray, role_mask: BoolArray, nested_mask: BoolArray
) -> list[DecodedRoles]:
    """Select the probable, non-overlapping spans of each annotation.

    Args:
        scores: The span scores.
        role_mask: Which roles each annotation may have.
        nested_mask: Which of them are nested roles.

    Returns:
        The labeling of each annotation.
    """
    row_count, role_count, length, _ = scores.shape
    flat_scores = scores.reshape(row_count, role_count, -1)
    # A span's probability is below its odds, which rules out most of a frame's roles at once.
    is_active = role_mask & (flat_scores.max(2) > _NEGLIGIBLE_SCORE)
    rows, roles, marginals = _compute_role_marginals(
        scores, is_active, nested_mask, _PENALTY_ROUNDS
    )
    flat_indices = np.flatnonzero(marginals > _SPAN_THRESHOLD)
    pairs, *words = np.unravel_index(flat_indices, (len(rows), length, length))
    indices = np.transpose([rows[pairs], roles[pairs], *words]).tolist()
    probabilities = marginals.flat[flat_indices].tolist()
    candidates: list[list[tuple[float, Segment]]] = [[] for _ in range(row_count)]
    for (row, *segment), probability in zip(indices, probabilities, strict=True):
        candidates[row].append((probability, Segment(*segment)))
    expected_counts = np.bincount(rows, marginals.sum(1), row_count).tolist()
    return list(map(_select_segments, candidates, expected_counts, nested_mask.tolist()))


def compute_marginals(
    scores: FloatArray, role_mask: BoolArray, nested_mask: BoolArray
) -> FloatArray:
    """Compute the marginal probability of each span in each role.

    Args:
        scores: The span scores.
        role_mask: Which roles each annotation may have.
        nested_mask: Which of them are nested roles.

    Returns:
        An array with the shape of `scores`.
    """
    rows, roles, role_marginals = _compute_role_marginals(scores, role_mask, nested_mask, 0)
    marginals = np.zeros_like(scores)
    marginals[rows, roles] = role_marginals.reshape(len(rows), *scores.shape[2:])
    return marginals


def _compute_role_marginals(
    scores: FloatArray, role_mask: BoolArray, nested_mask: BoolArray, penalty_rounds: int
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the annotation, the role and the flat span marginals of each role in `role_mask`."""
    level_masks = np.stack([role_mask & ~nested_mask, role_mask & nested_mask], 1)
    rows, _, roles = np.nonzero(level_masks)
    role_counts = level_masks.sum(2).ravel()
    role_counts = role_counts[role_counts > 0]
    odds = scores[rows, roles]
    np.exp(np.clip(odds, MIN_SCORE, MAX_SCORE, out=odds), out=odds)
    outside, penalties = run_forward_backward(odds, compute_offsets(role_counts), penalty_rounds)
    odds *= penalties[:, None, None]
    odds *= outside.repeat(role_counts, 0)
    return rows, roles, odds.reshape(len(rows), scores.shape[-1] ** 2)


def build_level_weights(role_mask: BoolArray, nested_mask: BoolArray) -> FloatArray:
    """Assign roles to nesting levels.

    Args:
        role_mask: Which roles each annotation may have.
        nested_mask: Which of them are nested roles.

    Returns:
        Indicators of shape (annotation, level, role). There is one level if no role is nested.
    """
    levels = [role_mask & ~nested_mask]
    if nested_mask.any():
        levels.append(role_mask & nested_mask)
    return np.stack(levels, 1).astype(np.float32)


def compute_outside_weights(odds: FloatArray, length: int) -> FloatArray:
    """Run the forward-backward algorithm.

    Args:
        odds: Span odds summed over roles, with the `length` * `length` spans on the last axis.
        length: The padded word count.

    Returns:
        For each span, the factor that turns its odds into its marginal probability.
    """
    level_odds = odds.reshape(-1, length, length)
    return run_forward_backward(level_odds, np.arange(len(level_odds) + 1))[0].reshape(odds.shape)


def has_conflict(segment: Segment, others: list[Segment], is_nested: list[bool]) -> bool:
    """Check whether a span can be added to a labeling.

    Args:
        segment: The new span.
        others: The spans of the labeling.
        is_nested: Whether each role is nested.

    Returns:
        Whether `segment` overlaps one of `others` on the same nesting level.
    """
    return any(
        other.first <= segment.last
        and segment.first <= other.last
        and is_nested[other.role] == is_nested[segment.role]
        for other in others
    )


def _select_segments(
    candidates: list[tuple[float, Segment]], expected_count: float, is_nested: list[bool]
) -> DecodedRoles:
    """Select spans greedily, in order of decreasing probability."""
    selected: dict[Segment, float] = {}
    for probability, segment in sorted(candidates, reverse=True):
        if not has_conflict(segment, list(selected), is_nested):
            selected[segment] = min(probability, 1.0)
    if selected:
        f1 = 2 * sum(selected.values()) / (len(selected) + expected_count)
    else:
        f1 = 1 - expected_count
    segments = sorted(selected.items(), key=lambda item: item[0].first)
    return DecodedRoles(segments, min(1.0, max(0.0, f1)))
