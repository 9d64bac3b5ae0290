"""The `evaluate` function: score predictions, a model, or seeds by cross-validation."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING

from rolecast import formats
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.evaluation.advice import build_advice
from rolecast.evaluation.diagnostics import Diagnostics, Estimate, build_diagnostics
from rolecast.evaluation.evaluator import Evaluator
from rolecast.evaluation.html_report import render_report
from rolecast.evaluation.metrics import Report
from rolecast.evaluation.scoring import validate_scorer
from rolecast.utils.files import validate_output_file, write_text
from rolecast.utils.logging import suppress_logging

# Models and training are imported where they are used, so that scoring two files starts quickly.
if TYPE_CHECKING:
    from rolecast.model import Model
    from rolecast.training.fitting import FitConfig, Start

_THRESHOLDS = [step / 10 for step in range(10)]


def evaluate(
    gold: formats.Data,
    predicted: formats.Data | None = None,
    other: formats.Data | None = None,
    *,
    model: "str | Path | Model | None" = None,
    cross_validate: bool = False,
    html: str | Path | None = None,
    scorer: str | None = None,
    frames: str | Path | Inventory | None = None,
    labeler: str | None = None,
    start: "Start" = None,
) -> Report:
    """Score frames and roles against gold annotations.

    Pass exactly one of `predicted`, `model` and `cross_validate`. Sentences are matched by their
    exact text and annotations by their target, so the order of the inputs does not matter.

    Args:
        gold: The reference annotations, as paths in any readable format or as sentences.
        predicted: A system's output for the same sentences.
        other: A second system's output. If given, the report also has its metrics and the p-values
            of the differences.
        model: A model, or its path or name, that labels the gold sentences from raw text.
        cross_validate: Whether to estimate the scores of a model that is trained on `gold`, by
            labeling each fifth of it with a model that is trained on the rest.
        html: A file to write a report with charts to. With `cross_validate`, this also measures
            the learning curve.
        scorer: `"spans"`, `"heads"` or `"sesame"`. Defaults to `"heads"` if the gold data marks
            only the heads of roles, and to `"spans"` otherwise.
        frames: The inventory from which `"sesame"` reads core types, which defaults to FrameNet
            1.7. With `cross_validate`, it is also used for training.
        labeler: With `cross_validate`, the labeler to train, as in `train`.
        start: With `cross_validate`, the model to fine-tune, as in `train`.

    Returns:
        The metrics, overall and by frame and role. With `model`, `cross_validate` or `html`, the
        report's `diagnostics` has margins, errors and advice.

    Raises:
        RolecastError: If options conflict, an input cannot be read, `gold` has too few
            annotations, most gold sentences are missing from a system's output, `scorer` is unknown
            or unsuited to the gold data, `frames` lacks a gold frame, or `html` is not writable.
    """
    if (predicted is not None) + (model is not None) + cross_validate != 1:
        raise RolecastError("Pass exactly one of the predictions, model= and cross_validate=True.")
    if other is not None and predicted is None:
        raise RolecastError("A second system can only be compared with a file of predictions.")
    for option, value in (("labeler=", labeler), ("start=", start)):
        if value is not None and not cross_validate:
            raise RolecastError(f"{option} requires cross_validate=True.")
    if scorer is not None:
        validate_scorer(scorer)
    if html is not None:
        _validate_html_output(html, [gold, predicted, other, model, frames, start])

    if predicted is not None:
        evaluator = Evaluator(formats.read(gold), scorer, frames)
        systems = [list(formats.read(data)) for data in (predicted, other) if data is not None]
        report = evaluator.compare_systems(*systems)
        if html is not None:
            method = f"The given predictions for {len(evaluator.sentences):,} sentences."
            report.diagnostics = _analyze_predictions(evaluator, systems[0], method)[1]
    elif model is not None:
        report = _evaluate_model(Evaluator(formats.read(gold), scorer, frames), model)
    else:
        from rolecast.training.fitting import resolve_fit_config, resolve_inventory

        config = resolve_fit_config(labeler, start, resolve_inventory(frames))
        report = _cross_validate(formats.read_annotated(gold), config, scorer, html is not None)
    if html is not None and report.diagnostics:
        write_text(html, render_report(report, report.diagnostics))
    return report


def _validate_html_output(html: str | Path, inputs: list[object]) -> None:
    """Require the extension, so that `--html predicted.jsonl` cannot overwrite data."""
    if Path(html).suffix.lower() not in (".html", ".htm"):
        raise RolecastError(f"html must name a file that ends in .html, got '{html}'.")
    validate_output_file(html, inputs)


def _evaluate_model(evaluator: Evaluator, model: "str | Path | Model") -> Report:
    from rolecast.inference import label

    inputs = [
        Sentence(text, gold.id, graph=gold.graph) for text, gold in evaluator.sentences.items()
    ]
    with suppress_logging():
        predictions = list(label(model, inputs, references=False))
    method = f"The model labeled {len(inputs):,} sentences from raw text."
    report, diagnostics = _analyze_predictions(evaluator, predictions, method)
    diagnostics.notes.append(
        "If the model was trained on these sentences, the scores are too high."
    )
    return report


def _cross_validate(
    sentences: list[Sentence], config: "FitConfig", scorer: str | None, with_learning_curve: bool
) -> Report:
    from rolecast.labelers.encoder.backbone import cache_encodings
    from rolecast.training import cross_validation
    from rolecast.training.fitting import fit_model

    seeds = cross_validation.select_gold_sentences(sentences)
    cross_validation.validate_seed_count(seeds)
    folds = cross_validation.split_folds(seeds)
    held_out = [sentence for fold in folds for sentence in fold.held_out]
    evaluator = Evaluator(held_out, scorer, config.inventory)
    fit = partial(fit_model, config=config)
    learning_curve = {}
    with cache_encodings():
        smaller_folds = cross_validation.split_curve_folds(folds) if with_learning_curve else []
        for point_folds in [*smaller_folds, folds]:
            predictions = cross_validation.predict_held_out(point_folds, fit)
            training_size = round(mean(_count_texts(fold.training) for fold in point_folds))
            if smaller_folds:
                learning_curve[training_size] = _estimate_scores(evaluator, predictions)

    method = (
        f"Each of {len(evaluator.sentences):,} sentences was labeled from raw text by a model that "
        f"was trained on about {training_size:,} others."
    )
    report, diagnostics = _analyze_predictions(evaluator, predictions, method)
    diagnostics.learning_curve = learning_curve
    diagnostics.advice = build_advice(diagnostics, seeds)
    diagnostics.notes.append(
        "The estimate is for training without a corpus, and for text that resembles the seeds. It "
        "is too high if the seeds are simpler than your text, or resemble each other more."
    )
    if omitted_count := len(sentences) - len(seeds):
        diagnostics.notes.append(
            f"Sentences that a model labeled were neither trained on nor scored: {omitted_count:,}."
        )
    return replace(report, signature=f"{report.signature}|folds:{len(folds)}")


def _analyze_predictions(
    evaluator: Evaluator, predictions: list[Sentence], method: str
) -> tuple[Report, Diagnostics]:
    from rolecast.labelers.predictions import filter_by_confidence

    with suppress_logging():  # the notes say what is not scored
        (counts,) = evaluator.count_matches(predictions)
    report = counts.build_report(evaluator.signature)
    report.diagnostics = diagnostics = build_diagnostics(counts, method)
    for threshold in _THRESHOLDS if report.calibration_error is not None else ():
        filtered = [filter_by_confidence(sentence, threshold) for sentence in predictions]
        estimate = _estimate_scores(evaluator, filtered)
        if estimate.predicted:  # otherwise precision is undefined
            diagnostics.threshold_curve[threshold] = estimate
    diagnostics.advice = build_advice(diagnostics)
    return report, diagnostics


def _estimate_scores(evaluator: Evaluator, predictions: list[Sentence]) -> Estimate:
    with suppress_logging():
        return Estimate.from_counts(evaluator.count_matches(predictions)[0].role_counts)


def _count_texts(sentences: list[Sentence]) -> int:
    return len({sentence.text for sentence in sentences})
