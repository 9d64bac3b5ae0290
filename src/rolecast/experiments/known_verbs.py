"""The paper's Experiment 1 (section 5), with its expansion method and its labeler."""

import math
from collections.abc import Container
from dataclasses import replace
from functools import cache

import numpy as np

import rolecast
from rolecast.data.sentence import Sentence
from rolecast.experiments import splits
from rolecast.experiments.config import DEFAULT_SPLIT_SEEDS
from rolecast.experiments.controls import select_control_neighbors
from rolecast.experiments.metrics import (
    Metrics,
    average_metric,
    compute_metrics,
    format_gain,
    score_pseudo_labels,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.trial import Trial

_SEEDS_PER_VERB = 2
_MAX_K = 6
_K_VALUES = range(1, _MAX_K + 1)
_RANKS = range(1, 13)
_LOG_ALPHAS = [-math.inf, *(round(0.6 * step, 1) for step in range(-5, 6)), math.inf]
_PLOTTED_INFINITY = 3.6
_MAX_ALPHA = 1e4  # Stands in for infinity, where only syntax counts.
# The values of `strict` and `vectors` under which first neighbors are compared.
_PROJECTION_SETTINGS = {
    "default": (False, None),
    "strict seeds": (True, None),
    "co-occurrence lex": (False, "cooccurrence"),
}


def run_seeds_by_neighbors(run: ExperimentRun) -> None:
    """Figure 5: 1 to 10 seeds per verb, each expanded by 1 to 6 neighbors.

    Args:
        run: The run that stores the measurements, tables and plots.
    """

    def measure(seed_count: int) -> Metrics:
        replication = _Replication(Trial.from_few_seeds(run, "wide", seed_count, 0))
        return replication.measure_curve(replication.project(_MAX_K))

    curves = {
        f"{size} per verb": run.measure(f"{size} a verb", measure, size)
        for size in run.config.sizes or range(1, 11)
    }
    _report_curves(run, "figure-5", "Seeds", curves)


def run_self_training(run: ExperimentRun) -> None:
    """Figure 6: self-training on sentences selected at random, by words or by the alignment.

    Args:
        run: The run that stores the measurements, tables and plots.
    """

    def measure(seed_count: int) -> Metrics:
        trial = Trial.from_few_seeds(run, "wide", seed_count, 0)
        replication = _Replication(trial)
        selections = {
            "random": select_control_neighbors(trial, _MAX_K, by_word_similarity=False),
            "word similarity": select_control_neighbors(trial, _MAX_K, by_word_similarity=True),
            "alignment": replication.project(_MAX_K),
        }
        return {
            method: replication.measure_curve(replication.relabel(neighbors))
            for method, neighbors in selections.items()
        }

    curves = {
        f"{size} per verb, {method}": curve
        for size in run.config.sizes or (2, 5)
        for method, curve in run.measure(f"{size} a verb", measure, size).items()
    }
    _report_curves(run, "figure-6", "Seeds and selection", curves)


def run_alpha(run: ExperimentRun) -> None:
    """Figure 4: the weight of syntactic against lexical similarity, on dev.

    Args:
        run: The run that stores the measurements, tables and plots.
    """

    @cache
    def get_replication() -> _Replication:
        split = splits.few_seeds("wide", _SEEDS_PER_VERB, 0)
        return _Replication(Trial(run, split.seeds, split.dev, splits.load_test_texts()))

    def measure(log_alpha: float) -> Metrics:
        replication, alpha = get_replication(), min(math.exp(log_alpha), _MAX_ALPHA)
        return replication.measure_gain(replication.project(1, alpha=alpha))

    results = [run.measure(f"log alpha {value}", measure, value) for value in _LOG_ALPHAS]
    series = {
        "expanded": [metrics["f1"] for metrics in results],
        "unexpanded": [metrics["baseline"]["f1"] for metrics in results],
    }
    run.add_table(
        "Role F1 of the paper's labeler, frames given (2 seeds per verb, k = 1, dev, one draw)",
        ["Unexpanded", *(f"log α = {value:g}" for value in _LOG_ALPHAS)],
        [[series["unexpanded"][0], *series["expanded"]]],
    )
    x_values = np.clip(_LOG_ALPHAS, -_PLOTTED_INFINITY, _PLOTTED_INFINITY).tolist()
    run.add_plot("figure-4", ("log α (the ends are −∞ and ∞)", "Role F1"), x_values, series)


def run_neighbors(run: ExperimentRun) -> None:
    """Figure 7: the quality of the d-th neighbor. Also compares seed rules and lexical measures.

    Args:
        run: The run that stores the measurements, tables and plots.
    """

    def measure_first_neighbors(draw: int, strict: bool, vectors: str | None) -> Metrics:
        trial = Trial.from_few_seeds(run, "wide", _SEEDS_PER_VERB, draw)
        projected = trial.expand(method="paper", k=1, strict=strict, vectors=vectors)
        findings = rolecast.check(trial.seeds, strict=strict)
        usable_percentage = 100 - 100 * len(findings.unusable) / findings.seeds
        return {"usable": usable_percentage, "f1": _compute_projection_f1(projected)}

    def measure_by_rank() -> Metrics:
        replication = _Replication(Trial.from_few_seeds(run, "wide", _SEEDS_PER_VERB, 0))
        projected = replication.project(max(_RANKS))
        groups = {str(rank): _select_ranks(projected, [rank]) for rank in _RANKS}
        return {
            rank: {"quality": _compute_projection_f1(group), **replication.measure_gain(group)}
            for rank, group in groups.items()
        }

    rows = []
    for name, (strict, vectors) in _PROJECTION_SETTINGS.items():
        results = [
            run.measure(f"{name}, draw {draw}", measure_first_neighbors, draw, strict, vectors)
            for draw in DEFAULT_SPLIT_SEEDS
        ]
        rows.append([name, average_metric(results, "usable"), average_metric(results, "f1")])
    run.add_table(
        "First neighbors against hidden labels (mean of three draws)",
        ["Setting", "Usable seeds", "Role F1"],
        rows,
    )
    results = list(run.measure("by distance", measure_by_rank).values())
    series = {
        "the d-th neighbors": [metrics["quality"] for metrics in results],
        "labeler with them": [metrics["f1"] for metrics in results],
        "labeler without": [metrics["baseline"]["f1"] for metrics in results],
    }
    rows = [[label, *values] for label, values in series.items()]
    run.add_table("Role F1 (one draw)", ["d", *map(str, _RANKS)], rows)
    run.add_plot("figure-7", ("d", "Role F1"), _RANKS, series)


class _Replication:
    """A trial under the paper's conditions: strict seeds, and pseudo-labels at full weight."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.baseline_model = trial.train("paper")
        self.baseline_output = trial.label(self.baseline_model)

    def project(self, k: int, **options: float) -> list[Sentence]:
        return self.trial.expand(method="paper", strict=True, k=k, **options)

    def relabel(self, neighbors: list[Sentence]) -> list[Sentence]:
        """Keep the targets and ranks, but use the baseline model's frames and roles."""
        labeled = self.trial.label(self.baseline_model, "targets", neighbors)
        for neighbor, sentence in zip(neighbors, labeled, strict=True):
            for original, predicted in zip(neighbor.annotations, sentence.annotations, strict=True):
                predicted.source = original.source
        return labeled

    def measure_gain(self, pseudo_labeled: list[Sentence]) -> Metrics:
        # An annotation without a confidence is weighted like a seed in training.
        added = [
            Sentence(sentence.text, annotations=[replace(annotation, confidence=None)])
            for sentence in pseudo_labeled
            for annotation in sentence.annotations
        ]
        predicted = self.trial.label(self.trial.train("paper", added))
        return compute_metrics(self.trial.gold, predicted, self.baseline_output)

    def measure_curve(self, pseudo_labeled: list[Sentence]) -> Metrics:
        return {
            str(k): self.measure_gain(_select_ranks(pseudo_labeled, range(1, k + 1)))
            for k in _K_VALUES
        }


def _select_ranks(sentences: list[Sentence], ranks: Container[int]) -> list[Sentence]:
    return [
        Sentence(sentence.text, annotations=[annotation])
        for sentence in sentences
        for annotation in sentence.annotations
        if annotation.source and annotation.source["rank"] in ranks
    ]


def _compute_projection_f1(projected: list[Sentence]) -> float:
    return float(score_pseudo_labels(splits.load_labeled_pool(), projected)["f1"])


def _report_curves(run: ExperimentRun, name: str, title: str, curves: dict[str, Metrics]) -> None:
    series, rows = {}, []
    for label, curve in curves.items():
        baseline_f1, results = curve["1"]["baseline"]["f1"], [curve[str(k)] for k in _K_VALUES]
        series[label] = [baseline_f1, *(metrics["f1"] for metrics in results)]
        gains = [
            format_gain(metrics["f1"] - baseline_f1, metrics["p"]["f1"]) for metrics in results
        ]
        rows.append([label, baseline_f1, *gains])
    run.add_table(
        "Role F1 of the paper's labeler, frames given (test, one draw)",
        [title, "Unexpanded", *(f"k = {k}" for k in _K_VALUES)],
        rows,
    )
    run.add_plot(name, ("Neighbors added for each seed", "Role F1"), [0, *_K_VALUES], series)
