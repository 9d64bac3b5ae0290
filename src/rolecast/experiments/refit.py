"""Experiments that refit the constants in the source, for comparison with their current values.

They use no sentence of a test part, and no verb that the unknown-verbs or senses benchmark tests.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pkgutil import resolve_name
from typing import cast
from unittest.mock import patch

import numpy as np
from scipy.optimize import curve_fit, minimize
from scipy.special import expit, logit, logsumexp

import rolecast
from rolecast.data.sentence import Sentence, compute_text_key
from rolecast.evaluation.scoring import count
from rolecast.experiments import splits
from rolecast.experiments.metrics import Metrics
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.sense_items import held_out
from rolecast.experiments.trial import FRAMENET, load_framenet_roles
from rolecast.labelers.encoder.labeler import EncoderLabeler
from rolecast.lexicon.frame_priors import MAX_FRAME_CANDIDATES
from rolecast.lexicon.frame_suggestion import NO_FRAME, FrameSuggester
from rolecast.lexicon.vectors import DEFAULT_VECTORS, PipelineVectors
from rolecast.lexicon.wordnet import WordNet
from rolecast.syntax.parser import DEFAULT_PARSER, ensure_trees
from rolecast.syntax.predicates import Predicate
from rolecast.utils.arrays import BoolArray, FloatArray

# Each constant of the tree labelers, with the `given` condition and the metric that tune it.
TUNED_CONSTANTS = {
    "target_identification._TARGET_THRESHOLD": (None, "f1"),
    "target_identification._UNKNOWN_VERB_THRESHOLD": (None, "f1"),
    "neural.frames._CONTEXT_WEIGHT": ("targets", "frame_accuracy"),
    "neural.frames._SEEDED_WEIGHT": ("targets", "frame_accuracy"),
    "neural.roles._ROLE_THRESHOLD": ("frames", "f1"),
}
_GRID = [step / 10 for step in range(1, 11)]
_INVENTORY_SIZES = (3, 30, 100, 200, 300, 400, 500)
_INVENTORY_SAMPLE_COUNT = 20
_ACCEPTANCE_THRESHOLD = 0.5
_CALIBRATION_SETS, _CALIBRATION_SIZES = ("wet-lab", "phee"), (20, 50, 200)
_CALIBRATION_DRAW = 3  # No reported result uses this draw.
_CALIBRATION_SENTENCES = 400
_CALIBRATION_TERMS = ("Slope", "Shift", "Ceiling")
_CONFIDENCE_RANGE = 1e-3, 0.9999


def run_refit(run: ExperimentRun) -> None:
    """The constants of the lexicon and the tree labelers, next to their refitted values.

    Args:
        run: The run that stores the measurements and tables.
    """
    for name, uses_wordnet in (("without WordNet", False), ("with WordNet", True)):
        metrics = run.measure(name, _refit_frame_suggestion, uses_wordnet, run.config.limit)
        run.add_table(
            f"Weights of the evidence for a frame, {name}",
            ["Evidence", "Current", "Fitted"],
            [[evidence, *weights] for evidence, weights in metrics["weights"].items()],
        )
        run.add_table(
            f"Unknown verbs accepted as targets, {name} (%)",
            ["Known frames", "Accepted", "Precision of the frame"],
            metrics["breadth"],
        )
    constants = run.measure("thresholds", _tune_constants, run.config.limit)
    run.add_table(
        "Thresholds and mixing weights of `shared` (full text, dev)",
        ["Constant", "Current", "Its score", "Best", "Its score"],
        [[name, *row] for name, row in constants.items()],
    )


def run_role_calibration(run: ExperimentRun) -> None:
    """The curve that maps a fine-tuned encoder's expected role F1 to its observed role F1.

    Args:
        run: The run that stores the measurements and tables.
    """
    rows = [
        [name, size, *run.measure(f"{name}, {size}", _fit_calibration, run, name, size).values()]
        for name in _CALIBRATION_SETS
        for size in _CALIBRATION_SIZES
    ]
    header = ["Set", "Sentences", *_CALIBRATION_TERMS]
    run.add_table("On dev; slope and shift are in log-odds", header, rows)


def fit_weights(
    evidence: dict[str, FloatArray], is_true: BoolArray, initial_weights: dict[str, float]
) -> dict[str, float]:
    """Fit the softmax weights of frame suggestion by maximum likelihood.

    Args:
        evidence: Each feature as a matrix of verbs by frames. `"empty"` masks the frames that have
            no member but the held-out verb.
        is_true: Whether each frame is a true frame of each verb. A verb with no unmasked true frame
            has the label `NO_FRAME`.
        initial_weights: The initial weight of each feature, and the score of `NO_FRAME`.

    Returns:
        The fitted weights, under the same keys.
    """
    names = [name for name in initial_weights if name != NO_FRAME]
    inputs = np.stack([evidence[name] for name in names], axis=2).astype(np.float32)
    is_allowed = np.column_stack([evidence["empty"] == 0, np.ones(len(is_true), bool)])
    has_no_frame = ~(is_true & is_allowed[:, :-1]).any(1)
    is_correct = np.column_stack([is_true, has_no_frame]) & is_allowed

    def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
        scores = np.column_stack([inputs @ weights[:-1], np.full(len(inputs), weights[-1])])
        allowed, correct = (np.where(mask, scores, -np.inf) for mask in (is_allowed, is_correct))
        log_allowed = logsumexp(allowed, axis=1, keepdims=True)
        log_correct = logsumexp(correct, axis=1, keepdims=True)
        errors = np.exp(allowed - log_allowed) - np.exp(correct - log_correct)
        gradient = np.append(np.tensordot(errors[:, :-1], inputs, 2), errors[:, -1].sum())
        return float((log_allowed - log_correct).mean()), gradient / len(inputs)

    keys = [*names, NO_FRAME]
    initial = [initial_weights[key] for key in keys]
    fitted = minimize(compute_loss, initial, jac=True, method="L-BFGS-B").x
    return dict(zip(keys, fitted.tolist(), strict=True))


def _refit_frame_suggestion(uses_wordnet: bool, limit: int | None) -> Metrics:
    """Refit the suggester's weights by leave-one-out prediction of each verb's frames."""
    test_verbs = set(map(splits.get_lemma, splits.load_unknown_verb_split().test))
    test_verbs |= held_out().lemmas
    frame_counts: dict[Predicate, Counter[str]] = defaultdict(Counter)
    for sentence in _exclude_test_sentences(splits.load_verb_exemplars()):
        if (lemma := splits.get_lemma(sentence)) not in test_verbs:
            frame_counts[Predicate(lemma, "VERB")][sentence.annotations[0].frame] += 1
    wordnet = WordNet(rolecast.download("wordnet")) if uses_wordnet else None
    suggester = FrameSuggester(frame_counts, PipelineVectors(DEFAULT_VECTORS), wordnet)
    verbs = sorted(frame_counts, key=lambda verb: splits.compute_shuffle_key(0, verb.lemma))[:limit]
    evidence = suggester.compute_evidence(verbs)
    is_true = np.array(
        [[frame in frame_counts[verb] for frame in suggester.frames] for verb in verbs]
    )
    fitted = fit_weights(evidence, is_true, suggester.weights)
    return {
        "weights": {name: [weight, fitted[name]] for name, weight in suggester.weights.items()},
        "breadth": [
            _measure_acceptance(suggester, evidence, is_true, size) for size in _INVENTORY_SIZES
        ],
    }


def _measure_acceptance(
    suggester: FrameSuggester, evidence: dict[str, FloatArray], is_true: BoolArray, size: int
) -> list[float]:
    """Return `size`, and the acceptance rate and precision over random inventories of that size."""
    rng, accepted, correct = np.random.default_rng(0), [], []
    for _ in range(_INVENTORY_SAMPLE_COUNT):
        frame_ids = rng.permutation(len(suggester.frames))[:size]
        subset = {name: table[:, frame_ids] for name, table in evidence.items()}
        scores = suggester.combine_evidence(subset)
        top_probability = np.sort(np.exp(scores))[:, -MAX_FRAME_CANDIDATES:].sum(1)
        is_accepted = top_probability >= _ACCEPTANCE_THRESHOLD
        is_correct = is_true[np.arange(len(scores)), frame_ids[scores.argmax(1)]]
        accepted += is_accepted.tolist()
        correct += is_correct[is_accepted].tolist()
    return [size, 100 * sum(accepted) / len(accepted), 100 * sum(correct) / max(len(correct), 1)]


def _tune_constants(limit: int | None) -> Metrics:
    """Grid-search each of `TUNED_CONSTANTS` separately, on the dev part of FrameNet's full text."""
    train, dev = (
        splits.shuffle_sentences(_exclude_test_sentences(rolecast.read(f"{FRAMENET}:{part}")))[
            :limit
        ]
        for part in ("train", "dev")
    )
    model = rolecast.train(train, labeler="shared", frames=load_framenet_roles())
    dev = ensure_trees(dev, DEFAULT_PARSER, None)
    rows = {}
    for name, (given, metric) in TUNED_CONSTANTS.items():
        qualified_name = f"rolecast.labelers.trees.{name}"
        current, scores = resolve_name(qualified_name), {}
        for value in dict.fromkeys([current, *_GRID]):
            with patch(qualified_name, value):
                scores[value] = rolecast.evaluate(dev, model.predict(dev, given)).to_dict()[metric]
        best = max(scores, key=scores.__getitem__)
        rows[name] = [str(current), scores[current], str(best), scores[best]]
    return rows


def _exclude_test_sentences(sentences: Iterable[Sentence]) -> list[Sentence]:
    test_keys = {compute_text_key(sentence.text) for sentence in rolecast.read(f"{FRAMENET}:test")}
    return [
        sentence
        for sentence in sentences
        if splits.assign_part(sentence.text) != "test"
        and compute_text_key(sentence.text) not in test_keys
    ]


def _fit_calibration(run: ExperimentRun, name: str, size: int) -> Metrics:
    split = splits.load_domain_split(name, size, _CALIBRATION_DRAW, run.config.data_folder)
    labeler = cast(EncoderLabeler, rolecast.train(split.seeds).labeler)
    uncalibrated = replace(labeler, frame_model=replace(labeler.frame_model, adaptation_strength=0))
    gold = split.dev[: run.config.limit or _CALIBRATION_SENTENCES]
    confidences, f1_scores = [], []
    for sentence, labeled in zip(gold, uncalibrated.predict(gold, "frames"), strict=True):
        for expected, predicted in zip(sentence.annotations, labeled.annotations, strict=True):
            counts = count(sentence.text, expected, predicted)
            total = counts.predicted + counts.gold
            confidences.append(predicted.confidence or 0)
            f1_scores.append(2 * counts.matched / total if total else 1)
    fitted, _ = curve_fit(
        lambda log_odds, slope, shift, ceiling: ceiling * expit(slope * log_odds + shift),
        logit(np.clip(confidences, *_CONFIDENCE_RANGE)),
        f1_scores,
        p0=(1, 0, 0.9),
        bounds=((0, -3, 0), (3, 3, 1)),
    )
    return {term: f"{value:.2f}" for term, value in zip(_CALIBRATION_TERMS, fitted, strict=True)}
