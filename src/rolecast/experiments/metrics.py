"""Prediction on gold sentences, and the computation, averaging and formatting of metrics."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import rolecast
from rolecast.data.sentence import Annotation, Sentence
from rolecast.evaluation import Report

Metrics = dict[str, Any]
"""A JSON-compatible measurement, which may nest other measurements."""

_STORED = ("frame_accuracy", "precision", "recall", "f1", "exact_match", "calibration_error")


def build_inputs(gold: Iterable[Sentence], given: str) -> list[Sentence]:
    """Strip gold sentences to what the labeler is given. Lemmas, tags and trees never remain.

    Args:
        gold: The gold sentences.
        given: `"raw"` keeps only the text, `"targets"` also the target spans, and `"frames"` also
            their frames.

    Returns:
        New sentences. Unless `given` is `"raw"`, those without annotations are omitted.
    """
    if given == "raw":
        return [Sentence(sentence.text, sentence.id) for sentence in gold]

    def strip(annotation: Annotation) -> Annotation:
        return Annotation(annotation.frame if given == "frames" else "", annotation.target)

    return [
        Sentence(sentence.text, sentence.id, list(map(strip, sentence.annotations)))
        for sentence in gold
        if sentence.annotations
    ]


def predict_annotations(
    model: "rolecast.Model", gold: Iterable[Sentence], given: str
) -> list[Sentence]:
    """Label gold sentences after stripping them with `build_inputs`.

    Args:
        model: The model to run.
        gold: The gold sentences.
        given: `"raw"`, `"targets"` or `"frames"`.

    Returns:
        The labeled sentences.
    """
    inputs = build_inputs(gold, given)
    return list(
        rolecast.label(model, inputs, given=None if given == "raw" else given, references=False)
    )


def compute_metrics(
    gold: list[Sentence],
    predicted: list[Sentence],
    baseline: list[Sentence] | None = None,
    *,
    scorer: str | None = None,
) -> Metrics:
    """Score a system, and optionally compare it with a baseline.

    Args:
        gold: The gold sentences.
        predicted: The system's output.
        baseline: The baseline's output.
        scorer: The scorer, or None for the default of `evaluate`.

    Returns:
        The system's metrics. With a baseline, its metrics are under `"baseline"` and the p-values
        under `"p"`.
    """
    report = rolecast.evaluate(gold, predicted, baseline, scorer=scorer)
    metrics = _extract_metrics(report)
    if report.other:
        metrics |= {"baseline": _extract_metrics(report.other), "p": report.p_values}
    return metrics


def score_pseudo_labels(hidden: Iterable[Sentence], pseudo_labeled: list[Sentence]) -> Metrics:
    """Score pseudo-labels against the gold labels that were hidden from the pool.

    Gold targets without a pseudo-label do not count as missed. In a sentence that marks all its
    targets, a pseudo-label on any other word is a false positive.

    Args:
        hidden: The pool with its gold labels.
        pseudo_labeled: The output of expansion.

    Returns:
        The metrics, with the number of pseudo-labels under `"made"` and the number that have a gold
        label under `"scored"`.
    """
    targets = {
        (sentence.text, annotation.target)
        for sentence in pseudo_labeled
        for annotation in sentence.annotations
    }
    texts = {text for text, _ in targets}
    gold = []
    for sentence in hidden:
        if sentence.text in texts:
            annotations = [
                annotation
                for annotation in sentence.annotations
                if (sentence.text, annotation.target) in targets
            ]
            gold.append(replace(sentence, annotations=annotations))
    counts = {"made": count_annotations(pseudo_labeled), "scored": count_annotations(gold)}
    if not counts["scored"]:
        return counts | {"f1": 0.0, "frame_accuracy": 0.0, "calibration_error": None}
    return counts | compute_metrics(gold, pseudo_labeled)


def count_annotations(sentences: Iterable[Sentence]) -> int:
    """Count annotations.

    Args:
        sentences: Any sentences.

    Returns:
        Their total number of annotations.
    """
    return sum(len(sentence.annotations) for sentence in sentences)


def average_metric(results: Iterable[Metrics], *keys: str) -> float:
    """Average one metric over several measurements.

    Args:
        results: The measurements.
        *keys: The path of the metric within a measurement.

    Returns:
        The mean, or NaN if the metric is None in any measurement.
    """
    values: list[Any] = list(results)
    for key in keys:
        values = [value[key] for value in values]
    return math.nan if None in values else float(sum(values) / len(values))


def add_mean_group(results_by_set: dict[str, list[Metrics]]) -> dict[str, list[Metrics]]:
    """Add a group for the table row that averages over data sets.

    Args:
        results_by_set: The measurements of each data set.

    Returns:
        The same groups and, if there are several, all their measurements under `"mean"`.
    """
    combined = [metrics for results in results_by_set.values() for metrics in results]
    return results_by_set | ({"mean": combined} if len(results_by_set) > 1 else {})


def format_gain(gain: float, p_value: float) -> str:
    """Format a difference with its significance.

    Args:
        gain: The difference in percentage points.
        p_value: The p-value of the difference.

    Returns:
        The signed difference, with one asterisk for p < 0.05 and two for p < 0.001.
    """
    return f"{gain:+.1f}" + ("**" if p_value < 0.001 else "*" if p_value < 0.05 else "")


def build_gain_cells(results: list[Metrics]) -> list[float | str]:
    """Summarize comparisons with a baseline as table cells.

    Args:
        results: Measurements that `compute_metrics` returned with a baseline.

    Returns:
        The baseline's mean role F1, the system's, and the gain with its largest p-value.
    """
    baseline_f1, f1 = average_metric(results, "baseline", "f1"), average_metric(results, "f1")
    p_value = max(metrics["p"]["f1"] for metrics in results)
    return [baseline_f1, f1, format_gain(f1 - baseline_f1, p_value)]


def _extract_metrics(report: Report) -> Metrics:
    fields = report.to_dict()
    metrics = {name: fields[name] for name in _STORED}
    if report.targets and report.targets_with_frames:
        metrics["target_f1"] = report.targets.f1
        metrics["framed_target_f1"] = report.targets_with_frames.f1
    return metrics
