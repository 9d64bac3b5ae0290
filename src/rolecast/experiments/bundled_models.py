"""Benchmarks of the bundled English models, on PropBank and on FrameNet's full text."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import rolecast
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import Metrics, compute_metrics, predict_annotations
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import require_data_file, shuffle_sentences

_RAW_TITLES = {"target_f1": "Target F1, raw", "f1": "Role F1, raw"}


def run_propbank(run: ExperimentRun) -> None:
    """The `propbank` model on the English Web Treebank, from raw text and with rolesets given.

    Args:
        run: The run that stores the measurements and tables.
    """
    path = Path(run.config.data_folder, "propbank-spans", f"ewt-{run.config.part}.jsonl.gz")
    titles = {"raw": _RAW_TITLES, "frames": {"f1": "Role F1, rolesets given"}}
    _score_model(run, "propbank", require_data_file(path), titles, "spans")


def run_full_text(run: ExperimentRun) -> None:
    """The `framenet:1.7` model on FrameNet's full text: targets, frames and roles.

    Args:
        run: The run that stores the measurements and tables.
    """
    titles = {
        "raw": _RAW_TITLES,
        "targets": {"frame_accuracy": "Frame accuracy, target spans given"},
        "frames": {"f1": "Role F1, frames given"},
    }
    _score_model(run, "framenet:1.7", f"framenet:1.7:{run.config.part}", titles, "sesame")


def _score_model(
    run: ExperimentRun,
    default_model: str,
    source: str | Path,
    titles: Mapping[str, Mapping[str, str]],
    scorer: str,
) -> None:
    """Add a one-row table. `titles` maps each `given` condition to its metrics' column titles."""
    model_name = run.config.start or default_model
    get_model = cache(lambda: rolecast.load(model_name))

    def measure(given: str) -> Metrics:
        labeled = (
            sentence
            for sentence in rolecast.read(source)
            if sentence.annotations or sentence.all_targets
        )
        gold = shuffle_sentences(labeled)[: run.config.limit]
        return compute_metrics(gold, predict_annotations(get_model(), gold, given), scorer=scorer)

    row = {"Model": model_name}
    for given in resolve_choices(run.config.given, list(titles), "given"):
        metrics = run.measure(given, measure, given)
        row |= {title: metrics[name] for name, title in titles[given].items()}
    run.add_table(f"The {scorer} scorer ({run.caption})", list(row), [list(row.values())])
