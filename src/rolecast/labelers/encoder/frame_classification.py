"""Frame classification: which frame a target evokes."""

from collections.abc import Mapping, Sequence

import numpy as np

from rolecast.labelers.encoder.features import l2_normalize
from rolecast.labelers.encoder.labels import FALLBACK_FRAME, LabelSet
from rolecast.labelers.encoder.target_identification import CLOSED_LEXICON_BONUS, TargetIdentifier
from rolecast.utils.arrays import FloatArray, IntArray

_BATCH_SIZE = 256
UNIT_SCALE = 12.0
"""The norm of the normalized groups of frame features."""

_PRIOR_WEIGHT = 0.5  # of a lemma's log frame count, against the context's logit
_PADDING_PRIOR = -1e4
_MIN_LOGIT = -30
_MAX_CLASSIFIER_WEIGHT = 0.5  # up to which targets count as found by the prototypes


def predict_frames(
    identifier: TargetIdentifier,
    labels: LabelSet,
    senses: FloatArray,
    words: FloatArray,
    lemmas: Sequence[Sequence[str]],
    contexts: FloatArray | None = None,
) -> list[tuple[str, float]]:
    """Classify targets into frames.

    Args:
        identifier: The model's lexicon and frame weights.
        labels: The model's labels.
        senses: The sense embedding of each target.
        words: The mean word embedding of each target.
        lemmas: The candidate lemmas of each target.
        contexts: As for `build_frame_features`. A bundled model does not need them.

    Returns:
        The most probable frame of each target, with its probability.
    """
    frame_counts = [identifier.lexical_units.get_frame_counts(candidates) for candidates in lemmas]
    if FALLBACK_FRAME in labels.frames and not identifier.open_vocabulary:
        frame_counts = [counts or {FALLBACK_FRAME: 0} for counts in frame_counts]
    if (
        identifier.prototypes
        and not identifier.auxiliary_lemmas
        and identifier.classifier_weight <= _MAX_CLASSIFIER_WEIGHT
    ):
        # An unseen lemma became a target by its similarity to one prototype, so favor that frame.
        nearest = identifier.prototypes.find_nearest_frames(senses)
        frame_counts = [
            counts or {frame: 0} for counts, frame in zip(frame_counts, nearest, strict=True)
        ]
    features, frames = build_frame_features(senses, words, contexts), labels.frame_names
    predictions: list[tuple[str, float]] = []
    for start in range(0, len(frame_counts), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        listed_ids, priors = compute_lexicon_priors(frame_counts[rows], labels.frame_ids)
        frame_ids, probabilities = _compute_frame_probabilities(
            identifier, features[rows], listed_ids, priors
        )
        best_frames = [frames[index] for index in frame_ids[probabilities.argmax(1)].tolist()]
        predictions += zip(best_frames, probabilities.max(1).tolist(), strict=True)
    return predictions


def build_frame_features(
    senses: FloatArray, words: FloatArray, contexts: FloatArray | None = None
) -> FloatArray:
    """Build the frame classifier's input.

    Args:
        senses: The sense embedding of each target.
        words: The mean word embedding of each target.
        contexts: The embedding of the words around each target, which include its participants.
            By default, zeros.

    Returns:
        For each target: its sense embedding, a constant, and then its word, sense and context
        embeddings with the norm `UNIT_SCALE`. A model's frame weights may cover only the first
        groups: a bundled model's cover two.
    """
    bias = np.ones(len(senses), np.float32)
    groups = words, senses, np.zeros_like(words) if contexts is None else contexts
    return np.column_stack([senses, bias, *(UNIT_SCALE * l2_normalize(group) for group in groups)])


def compute_lexicon_priors(
    frame_counts: Sequence[Mapping[str, float]], frame_ids: Mapping[str, int]
) -> tuple[IntArray, FloatArray]:
    """Turn lexicon counts into priors on frames.

    Args:
        frame_counts: For each target, how often its lemma was seen with each listed frame.
        frame_ids: The index of each frame.

    Returns:
        The IDs of each target's listed frames, padded with -1, and the term that is added to the
        logit of each.
    """
    listed_ids = np.full((len(frame_counts), max(1, *map(len, frame_counts))), -1)
    padded_counts = np.zeros(listed_ids.shape, np.float32)
    for row, counts in enumerate(frame_counts):
        listed_ids[row, : len(counts)] = [frame_ids[frame] for frame in counts]
        padded_counts[row, : len(counts)] = list(counts.values())
    priors = _PRIOR_WEIGHT * np.log1p(padded_counts)
    return listed_ids, np.where(listed_ids < 0, np.float32(_PADDING_PRIOR), priors)


def _compute_frame_probabilities(
    identifier: TargetIdentifier, features: FloatArray, listed_ids: IntArray, priors: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the IDs of the candidate frames, and each target's distribution over them."""
    weights, is_listed = identifier.frame_weights, listed_ids >= 0
    frame_ids = np.arange(len(weights))
    if identifier.lexicon_bonus >= CLOSED_LEXICON_BONUS and is_listed[:, 0].all():
        # Only listed frames can win, so the thousands of others need no score.
        frame_ids = np.unique(listed_ids[is_listed])
        weights = weights[frame_ids]
    logits = features[:, : weights.shape[1]] @ weights.T
    rows, columns = np.nonzero(is_listed)[0], np.searchsorted(frame_ids, listed_ids[is_listed])
    logits[rows, columns] += priors[is_listed] + identifier.lexicon_bonus
    odds = np.exp(np.maximum(logits - logits.max(1, keepdims=True), _MIN_LOGIT))
    return frame_ids, np.asarray(odds / odds.sum(1, keepdims=True))
