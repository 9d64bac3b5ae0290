"""Fitting the target classifier on sentences in which every target is labeled."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from rolecast.labelers.encoder.features import TokenFeatures
from rolecast.labelers.encoder.target_scoring import (
    DEFAULT_THRESHOLD,
    LEMMA_SCALE,
    TargetClassifier,
    build_competition_features,
    build_linear_features,
    compute_kernel,
    get_lemma_ids,
)
from rolecast.labelers.encoder.training.data import LabeledWindow
from rolecast.labelers.encoder.training.kernel_regression import KernelRegression
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray

_MAX_WORDS, _MAX_LEMMAS, _MAX_SUPPORT_VECTORS = 40_000, 500, 400
_PARTIAL_WINDOW_SIZE = 4  # the estimated labeled words of a window without `all_targets`
_PSEUDO_LABEL_WEIGHT = 0.3
_GOLD_PRIORITY = 100  # added to a word's logit when support vectors are selected
_MIN_EIGENVALUE = 0.1
_SELECTION_ITERATIONS = 15
_MIN_CALIBRATION_TARGETS, _MAX_CALIBRATION_TARGETS, _MAX_CALIBRATION_WORDS = 4, 250, 800
# The threshold also applies to the joint probability of a target, its extent and its frame, whose
# F1 is lower than that of the words alone.
_JOINT_THRESHOLD_RATIO = 0.8
_THRESHOLD_PSEUDO_COUNT = 20  # targets, predicted or gold, that vote for the default threshold
_COMPETITION_PRIOR, _COMPETITION_PRECISION = np.array([0.0, 1.0, 0.0]), np.array([0.3, 20.0, 1.0])
# The gold targets at which the classifier and the prototypes weigh the same: if all seeds are in
# fully annotated sentences, and if almost none is.
_HALF_WEIGHT_TARGETS = (3, 6)
_PSEUDO_LABEL_MIXING_WEIGHT = 0.5  # the minimum, if there are pseudo-labeled sentences
_FULL_MIXING_WEIGHT = 0.97  # above this, the prototypes are not used at all


class _WordExamples(NamedTuple):
    """Training data with a row per labeled word."""

    linear_features: FloatArray
    word_vectors: FloatArray
    labels: FloatArray
    weights: FloatArray
    window_indices: IntArray
    is_fully_annotated: BoolArray


def fit_target_classifier(
    windows: Sequence[LabeledWindow], units: LexicalUnits, sense_head: dict[str, FloatArray]
) -> TargetClassifier | None:
    """Fit the target classifier.

    Args:
        windows: Encoded training windows.
        units: The lexicon, whose most frequent lemmas get their own weight.
        sense_head: The sense head's weights.

    Returns:
        The classifier, or `None` if no window has `all_targets` or all words have the same label.
    """
    if not any(labeled.all_targets for labeled in windows):
        return None
    counts = Counter({lemma: sum(frames.values()) for lemma, frames in units.counts.items()})
    lemmas = [lemma for lemma, count in counts.most_common(_MAX_LEMMAS) if count]
    lemma_ids = {lemma: index for index, lemma in enumerate(lemmas)}
    window_examples = (
        _build_word_examples(labeled, index, units, sense_head, lemma_ids)
        for index, labeled in enumerate(sample_windows(windows))
    )
    examples = _WordExamples(*map(np.concatenate, zip(*window_examples, strict=True)))
    linear, labels, weights = examples.linear_features, examples.labels, examples.weights
    if labels.min() == labels.max():
        return None
    # The support vectors are the words that are targets, or that most resemble them.
    logits = linear @ fit_logistic(linear, labels, weights, max_iterations=_SELECTION_ITERATIONS)
    ranking = np.argsort(-logits - _GOLD_PRIORITY * (weights == 1), kind="stable")
    support_vectors = examples.word_vectors[ranking[:_MAX_SUPPORT_VECTORS]]
    eigenvalues, eigenvectors = np.linalg.eigh(compute_kernel(support_vectors, support_vectors))
    whitening = eigenvectors / np.sqrt(np.maximum(eigenvalues, _MIN_EIGENVALUE))
    kernel_features = compute_kernel(examples.word_vectors, support_vectors) @ whitening
    features = np.hstack([linear, kernel_features])
    coefficients = fit_logistic(features, labels, weights)
    linear_weights, lemma_weights, kernel_weights = np.split(
        coefficients, [linear.shape[1] - len(lemmas), linear.shape[1]]
    )
    competition_weights, threshold = _COMPETITION_PRIOR, DEFAULT_THRESHOLD
    gold_count = int(labels[examples.is_fully_annotated].sum())
    if gold_count >= _MIN_CALIBRATION_TARGETS:
        competition_weights, threshold = _calibrate(features, features @ coefficients, examples)
    return TargetClassifier(
        lemmas=lemmas,
        weights=linear_weights,
        lemma_weights=np.append(lemma_weights, np.float32(0)),
        support_vectors=support_vectors,
        support_weights=whitening @ kernel_weights,
        competition_weights=competition_weights.astype(np.float32),
        mixing_weight=_compute_mixing_weight(gold_count, windows),
        threshold=threshold,
    )


def fit_logistic(
    features: FloatArray,
    labels: FloatArray,
    weights: FloatArray | float = 1.0,
    *,
    prior: FloatArray | float = 0.0,
    prior_precision: FloatArray | float = 1.0,
    max_iterations: int = 60,
) -> FloatArray:
    """Fit a logistic regression with a Gaussian prior, by L-BFGS.

    Args:
        features: A row per example.
        labels: 0 or 1 for each example.
        weights: The sample weights.
        prior: The prior mean of the coefficients.
        prior_precision: Their prior inverse variance.
        max_iterations: The iteration limit.

    Returns:
        A coefficient for each feature.
    """

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, Any]:
        logits, deviation = features @ coefficients.astype(features.dtype), coefficients - prior
        loss = (weights * (np.logaddexp(0, logits) - labels * logits)).sum(dtype=np.float64)
        errors = (weights * (expit(logits) - labels)).astype(features.dtype)
        penalty = (prior_precision * deviation**2).sum() / 2
        return loss + penalty, errors @ features + prior_precision * deviation

    initial, options = np.zeros(features.shape[1]) + prior, {"maxiter": max_iterations}
    result = minimize(
        compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options=options
    )
    return np.asarray(result.x, np.float32)


def _calibrate(
    features: FloatArray, logits: FloatArray, examples: _WordExamples
) -> tuple[FloatArray, float]:
    """Fit the competition weights and the threshold to leave-one-window-out logits."""
    labels, windows = examples.labels, examples.window_indices
    is_seed = examples.weights == 1
    last_row = int(np.searchsorted(np.cumsum(labels * is_seed)[:-1], _MAX_CALIBRATION_TARGETS))
    rows = np.flatnonzero(is_seed & (windows <= windows[last_row]))
    # Words that are clearly no targets have almost no effect on the fit.
    ranking = np.argsort(-logits[rows] - _GOLD_PRIORITY * labels[rows], kind="stable")
    rows = rows[ranking[:_MAX_CALIBRATION_WORDS]]
    regression = KernelRegression.fit(features[rows] @ features[rows].T, labels[rows])
    held_out_logits = regression.compute_held_out_logits(windows[rows])
    is_gold = examples.is_fully_annotated[rows]
    competition = build_competition_features(held_out_logits[is_gold], windows[rows][is_gold])
    gold_labels = labels[rows][is_gold]
    competition_weights = fit_logistic(
        competition, gold_labels, prior=_COMPETITION_PRIOR, prior_precision=_COMPETITION_PRECISION
    )
    competition_weights[2] = min(competition_weights[2], 0)  # a competitor never raises a logit
    # Half of the held-out F1 maximizes F1. It is smoothed toward the default.
    is_predicted = competition @ competition_weights > logit(DEFAULT_THRESHOLD)
    true_positives = gold_labels[is_predicted].sum() + _THRESHOLD_PSEUDO_COUNT * DEFAULT_THRESHOLD
    total = is_predicted.sum() + gold_labels.sum() + _THRESHOLD_PSEUDO_COUNT
    return competition_weights, round(_JOINT_THRESHOLD_RATIO * float(true_positives / total), 3)


def _compute_mixing_weight(gold_count: int, windows: Sequence[LabeledWindow]) -> float:
    typed_count = sum(len(item.window.annotations) for item in windows if not item.all_targets)
    typed_fraction = typed_count / max(1, typed_count + gold_count)
    half_weight_count = float(np.interp(typed_fraction, (0, 0.5), _HALF_WEIGHT_TARGETS))
    weight = gold_count**2 / (gold_count**2 + half_weight_count**2)
    if any(labeled.all_targets and not labeled.is_fully_annotated for labeled in windows):
        weight = max(weight, _PSEUDO_LABEL_MIXING_WEIGHT)
    return 1.0 if weight > _FULL_MIXING_WEIGHT else round(weight, 3)


def sample_windows(windows: Sequence[LabeledWindow]) -> list[LabeledWindow]:
    """Select the classifier's training data.

    Args:
        windows: The training windows, which need no `vectors`.

    Returns:
        Up to `_MAX_WORDS` words of fully annotated windows, then partial, then pseudo-labeled ones.
    """
    shuffled = [windows[index] for index in np.random.default_rng(0).permutation(len(windows))]
    ranked = sorted(shuffled, key=lambda item: (not item.is_fully_annotated, item.all_targets))
    sizes = [len(item.center) if item.all_targets else _PARTIAL_WINDOW_SIZE for item in ranked]
    return ranked[: np.searchsorted(np.cumsum(sizes), _MAX_WORDS) + 1]


def _build_word_examples(
    labeled: LabeledWindow,
    window_index: int,
    units: LexicalUnits,
    sense_head: dict[str, FloatArray],
    lemma_ids: dict[str, int],
) -> _WordExamples:
    window = labeled.window
    labels, weights = np.zeros((2, len(window.words)), np.float32)
    if labeled.all_targets:
        weights[labeled.center] = 1 if labeled.is_fully_annotated else _PSEUDO_LABEL_WEIGHT
    for negative in labeled.negatives:
        weights[window.get_target_indices(negative)[0]] = 1
    for annotation in window.annotations:
        first, *others = window.get_target_indices(annotation)
        labels[first] = 1
        weights[first] = _PSEUDO_LABEL_WEIGHT if annotation.is_predicted else 1
        weights[others] = 0
    forms, rows = window.get_forms(), np.flatnonzero(weights)
    lemmas = [[match.lemma for match in units.find_matches(forms, row)] for row in rows.tolist()]
    one_hot = get_lemma_ids(lemmas, lemma_ids)[:, None] == np.arange(len(lemma_ids))
    features = TokenFeatures([window], sense_head)
    groups = [values[rows] * scale for values, scale in build_linear_features(features)]
    return _WordExamples(
        linear_features=np.hstack([*groups, one_hot * LEMMA_SCALE], dtype=np.float32),
        word_vectors=features.blocks[1][rows],
        labels=labels[rows],
        weights=weights[rows],
        window_indices=np.full(len(rows), window_index),
        is_fully_annotated=np.full(len(rows), labeled.is_fully_annotated),
    )
