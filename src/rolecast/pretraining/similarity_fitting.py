"""Episodic fitting of the weights that turn similarity to a few seeds into a target probability."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rolecast.labelers.encoder.features import TokenFeatures
from rolecast.labelers.encoder.target_scoring import LEMMA_CASES, Prototypes
from rolecast.labelers.encoder.training.target_classifier import fit_logistic
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray, IntArray

_BATCH_SIZE = 256
_MAX_FULL_TEXT_WINDOWS = 1500
_EPISODES_PER_UNIT = 4
_MIN_EXEMPLARS = 8  # Of the episode's frame, and of the lemma's other frames.
_MAX_SEEDS = 4  # Per lemma. This is also the maximum number of negatives.
_MAX_EXTRA_LEMMAS = 3
_MAX_QUERIES = 8
_FULL_TEXT_PROBABILITY = 0.5
_NEGATIVE_SAMPLE_SIZE = 100
_MAX_POSITIVE_WEIGHT = 10  # The total over an episode's full-text positives.
_PRIOR_PRECISION = 0.2
_MAX_ITERATIONS = 300


class _Tokens(NamedTuple):
    """Token features with the gold lemma and frame of each token, which are "" for non-targets."""

    blocks: list[FloatArray]
    auxiliary_logits: FloatArray
    lemmas: NDArray[np.str_]
    frames: NDArray[np.str_]


class _Examples(NamedTuple):
    """Weighted examples for the logistic regressions, one of which is fitted per lemma case."""

    cases: IntArray
    features: FloatArray
    labels: FloatArray
    weights: FloatArray


def fit_similarity_weights(
    sense_head: dict[str, FloatArray],
    held_out_frames: set[str],
    full_text: Sequence[Window],
    exemplars: Sequence[Window],
) -> FloatArray:
    """Fit the similarity weights on frames that the sense head was not trained on.

    Each episode samples a few seeds of one frame, as a user would type them. The seeded lemma is
    tested equally often in that frame and in its other senses. Unseen lemmas are tested in full
    text, where few words evoke the frame.

    Args:
        sense_head: The weights of the sense head, or an empty dictionary for a model without one.
        held_out_frames: The frames from which episodes are sampled.
        full_text: Encoded windows in which every target is annotated.
        exemplars: Encoded windows in which one target is annotated.

    Returns:
        The logistic regression weights, with one row for each of `LEMMA_CASES`.
    """
    lemmas = {
        annotation.lemma
        for window in exemplars
        for annotation in window.annotations
        if annotation.frame in held_out_frames
    }
    exemplars = [window for window in exemplars if window.annotations[0].lemma in lemmas]
    targets = _collect_tokens(exemplars, sense_head, targets_only=True)
    text = _collect_tokens(full_text[:_MAX_FULL_TEXT_WINDOWS], sense_head, targets_only=False)
    episodes = _iter_episodes(targets, text, held_out_frames, np.random.default_rng(0))
    examples = _Examples(*map(np.concatenate, zip(*episodes, strict=True)))
    return np.array(
        [
            fit_logistic(
                examples.features[mask].astype(float),
                examples.labels[mask],
                examples.weights[mask],
                prior_precision=_PRIOR_PRECISION,
                max_iterations=_MAX_ITERATIONS,
            )
            for mask in (examples.cases == case for case in LEMMA_CASES)
        ]
    )


def _collect_tokens(
    windows: Sequence[Window], sense_head: dict[str, FloatArray], *, targets_only: bool
) -> _Tokens:
    batches = []
    for start in range(0, len(windows), _BATCH_SIZE):
        features = TokenFeatures(windows[start : start + _BATCH_SIZE], sense_head)
        annotations = {rows[0]: annotation for annotation, _, rows in features.list_targets()}
        rows = list(annotations if targets_only else range(len(features.auxiliary_logits)))
        lemmas = [annotations[row].lemma or "" if row in annotations else "" for row in rows]
        frames = [annotations[row].frame if row in annotations else "" for row in rows]
        arrays = [array[rows] for array in (*features.blocks, features.auxiliary_logits)]
        batches.append([*arrays, lemmas, frames])
    *blocks, logits, all_lemmas, all_frames = map(np.concatenate, zip(*batches, strict=True))
    return _Tokens(blocks, logits, all_lemmas, all_frames)


def _iter_episodes(
    targets: _Tokens, text: _Tokens, held_out_frames: set[str], rng: np.random.Generator
) -> Iterator[_Examples]:
    unit_rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    units = zip(targets.lemmas.tolist(), targets.frames.tolist(), strict=True)
    for row, (lemma, frame) in enumerate(units):
        if frame in held_out_frames:
            unit_rows[frame][lemma].append(row)
    for frame, rows_by_lemma in sorted(unit_rows.items()):
        for lemma in sorted(rows_by_lemma) * _EPISODES_PER_UNIT:
            positives = rng.permutation(rows_by_lemma[lemma])
            is_other_sense = (targets.lemmas == lemma) & (targets.frames != frame)
            negatives = rng.permutation(np.flatnonzero(is_other_sense))
            if min(len(positives), len(negatives)) < _MIN_EXEMPLARS:
                continue
            seed_count = rng.integers(1, _MAX_SEEDS + 1)
            negative_count = rng.integers(1, _MAX_SEEDS + 1) * rng.integers(2)
            sampled = rng.permutation(sorted(rows_by_lemma))[: rng.integers(_MAX_EXTRA_LEMMAS + 1)]
            extra_lemmas = [other for other in sampled if other != lemma]
            seed_rows = list(positives[:seed_count])
            for other in extra_lemmas:
                seed_rows.extend(rng.permutation(rows_by_lemma[other])[:seed_count])
            keys = [(targets.lemmas[row], frame) for row in seed_rows]
            keys += [(lemma, "")] * negative_count
            support_rows = [*seed_rows, *negatives[:negative_count]]
            support = [block[support_rows] for block in targets.blocks]
            prototypes = Prototypes.from_examples(keys, support)

            positives, negatives = positives[seed_count:], negatives[negative_count:]
            query_count = min(_MAX_QUERIES, len(positives), len(negatives))
            rows = np.concatenate([positives[:query_count], negatives[:query_count]])
            yield _build_examples(prototypes, targets, rows, frame, [lemma], np.ones(len(rows)))
            yield from _sample_unseen_lemmas(prototypes, text, frame, [lemma, *extra_lemmas], rng)


def _sample_unseen_lemmas(
    prototypes: Prototypes,
    text: _Tokens,
    frame: str,
    seed_lemmas: list[str],
    rng: np.random.Generator,
) -> Iterator[_Examples]:
    """Yield full-text examples of lemmas without seeds, for about half of the episodes."""
    is_unseen = ~np.isin(text.lemmas, seed_lemmas)
    positives = np.flatnonzero(is_unseen & (text.frames == frame))
    if len(positives) and rng.random() < _FULL_TEXT_PROBABILITY:
        # An unannotated word that looks like a target may be an omission, so it is no negative.
        is_reliable = (text.frames != "") | (text.auxiliary_logits[:, 0] < 0)
        negatives = np.flatnonzero(is_unseen & (text.frames != frame) & is_reliable)
        # Keep the hardest negatives, and represent the others by a weighted sample.
        similarities = text.blocks[0] @ prototypes.sums[0][0]
        negatives, size = negatives[np.argsort(-similarities[negatives])], _NEGATIVE_SAMPLE_SIZE
        rows = np.r_[positives, negatives[:size], rng.choice(negatives[size:], size)]
        weights = np.r_[np.ones(len(positives) + size), np.full(size, len(negatives) / size)]
        weights /= max(1, len(positives) / _MAX_POSITIVE_WEIGHT)
        yield _build_examples(prototypes, text, rows, frame, [], weights)


def _build_examples(
    prototypes: Prototypes,
    tokens: _Tokens,
    rows: IntArray,
    frame: str,
    lemmas: list[str],
    weights: FloatArray,
) -> _Examples:
    blocks, logits = [block[rows] for block in tokens.blocks], tokens.auxiliary_logits[rows]
    cases, features = prototypes.compute_features(blocks, logits, [lemmas] * len(rows))
    return _Examples(cases, features, (tokens.frames[rows] == frame).astype(float), weights)
