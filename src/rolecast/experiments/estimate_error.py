"""The error of the cross-validated estimate, on the domain benchmark."""

import time

import rolecast
from rolecast.data.sentence import Sentence
from rolecast.experiments.config import ExperimentConfig, resolve_choices
from rolecast.experiments.metrics import Metrics, compute_metrics, predict_annotations
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import DOMAIN_SETS, Split, load_domain_split

_DEFAULT_SIZE = 50


def run_cross_validation(run: ExperimentRun) -> None:
    """The estimate of `evaluate --cross-validate` against the score of a model of all the seeds.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, rows = run.config, []
    for size in config.sizes or [_DEFAULT_SIZE]:
        for name in resolve_choices(config.sets, DOMAIN_SETS, "sets"):
            for draw in config.draws:
                split = load_domain_split(name, size, draw, config.data_folder)
                key = f"{name}, {size} sentences, draw {draw}"
                estimate = run.measure(f"{key}, estimate", _measure_estimate, config, split.seeds)
                actual = run.measure(f"{key}, actual", _measure_actual, config, split)["f1"]
                scores = [estimate["f1"], estimate["margin"], actual]
                error = f"{estimate['f1'] - actual:+.1f}"
                rows.append([size, name, draw, *scores, error, round(estimate["cpu_seconds"])])
    run.add_table(
        f"Role F1 from raw text ({run.caption})",
        ["Sentences", "Set", "Draw", "Estimate", "Margin", "Actual", "Error", "CPU seconds"],
        rows,
    )


def _measure_estimate(config: ExperimentConfig, seeds: list[Sentence]) -> Metrics:
    start_time = time.process_time()
    report = rolecast.evaluate(
        seeds, cross_validate=True, labeler=config.labeler, start=config.start
    )
    return {
        "f1": report.f1,
        "margin": report.diagnostics and report.diagnostics.margins["f1"],
        "cpu_seconds": time.process_time() - start_time,
    }


def _measure_actual(config: ExperimentConfig, split: Split) -> Metrics:
    model = rolecast.train(split.seeds, labeler=config.labeler, start=config.start)
    gold = config.select_gold(split)
    return compute_metrics(gold, predict_annotations(model, gold, "raw"))
