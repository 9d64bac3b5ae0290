"""The tree labelers with and without expansion, on FrameNet's exemplars and on custom treebanks."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from rolecast import formats
from rolecast.data.sentence import Sentence, compute_text_key
from rolecast.errors import RolecastError
from rolecast.experiments import splits
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import (
    Metrics,
    average_metric,
    build_gain_cells,
    score_pseudo_labels,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.trial import TREE_LABELERS, Trial

_SEEDS_PER_VERB = {"wide": 2, "narrow": 3}
_SEEDS_PER_UNIT = 2
_WORD_CLASSES = {"nouns": "NOUN", "adjectives": "ADJ"}
_GAIN_TITLES = [title for labeler in TREE_LABELERS for title in (labeler, "expanded", "gain")]
_COLUMN_TITLES = {
    ("frames", "precision"): "Precision",
    ("frames", "recall"): "Recall",
    ("frames", "f1"): "Role F1, frames given",
    ("targets", "frame_accuracy"): "Frame accuracy, targets given",
    ("targets", "f1"): "Role F1, targets given",
}


def run_labelers(run: ExperimentRun) -> None:
    """`paper` and `shared` from the seeds alone, on the wide and narrow benchmarks.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, rows = run.config, []

    @cache
    def get_trial(benchmark: str, draw: int) -> Trial:
        return Trial.from_few_seeds(run, benchmark, _SEEDS_PER_VERB[benchmark], draw)

    def measure(labeler: str, benchmark: str, draw: int) -> Metrics:
        trial = get_trial(benchmark, draw)
        model = trial.train(labeler)
        return {given: trial.score(model, given) for given in ("frames", "targets")}

    for name in resolve_choices(config.sets, list(_SEEDS_PER_VERB), "sets"):
        for labeler in [config.labeler] if config.labeler else TREE_LABELERS:
            results = [
                run.measure(f"{name}, draw {draw}, {labeler}", measure, labeler, name, draw)
                for draw in config.draws
            ]
            rows.append(
                [name, labeler, *(average_metric(results, *keys) for keys in _COLUMN_TITLES)]
            )
    header = ["Benchmark", "Labeler", *_COLUMN_TITLES.values()]
    run.add_table(f"Seeds alone ({run.caption_with_draws})", header, rows)


def run_narrow(run: ExperimentRun) -> None:
    """Expansion on the narrow benchmark, from 1 to 10 seeds per verb.

    Args:
        run: The run that stores the measurements and tables.
    """
    _run_size_grid(run, "narrow", (1, 2, 3, 5, 10))


def run_wide(run: ExperimentRun) -> None:
    """Expansion on the wide benchmark, from 1 to 10 seeds per verb.

    Args:
        run: The run that stores the measurements and tables.
    """
    _run_size_grid(run, "wide", (1, 2, 5, 10))


def run_word_classes(run: ExperimentRun) -> None:
    """Expansion for FrameNet's nouns and adjectives, with 2 seeds per lemma.

    Args:
        run: The run that stores the measurements and tables.
    """
    results_by_class = {
        name: _measure_expansion(run, "wide", _SEEDS_PER_VERB["wide"], _WORD_CLASSES[name])
        for name in resolve_choices(run.config.sets, list(_WORD_CLASSES), "sets")
    }
    _add_expansion_table(run, "Predicates", results_by_class)


def run_custom_data(run: ExperimentRun) -> None:
    """`--data FILE`: 2 seeds per lexical unit. `--data TRAIN --data TEST`: that split.

    Args:
        run: The run that stores the measurements and tables.

    Raises:
        RolecastError: If `run.data` does not hold one or two files.
    """
    if len(run.data) not in (1, 2):
        raise RolecastError(
            f"Pass one annotated file, or a training file and a test file, as data=; got "
            f"{len(run.data)} files."
        )
    has_test_file = len(run.data) == 2
    measure = _measure_half_of_training if has_test_file else _measure_single_file
    results = [run.measure(f"draw {draw}", measure, run, draw) for draw in run.config.draws]
    title = "half of the training file" if has_test_file else "2 per lexical unit"
    rows = [[title, *_build_labeler_cells(results)]]
    if has_test_file:
        metrics = run.measure("all", _measure_all_training, run)
        rows.append(["all of it", metrics["paper"]["f1"], "", "", metrics["shared"]["f1"], "", ""])
    header = ["Seeds", *_GAIN_TITLES]
    run.add_table(f"Role F1, frames given ({run.caption_with_draws})", header, rows)


def _run_size_grid(run: ExperimentRun, benchmark: str, default_sizes: Iterable[int]) -> None:
    results_by_size = {
        str(size): _measure_expansion(run, benchmark, size, "VERB")
        for size in run.config.sizes or default_sizes
    }
    _add_expansion_table(run, "Seeds per verb", results_by_size)


def _measure_expansion(run: ExperimentRun, benchmark: str, size: int, pos: str) -> list[Metrics]:
    def measure(draw: int) -> Metrics:
        trial = Trial.from_few_seeds(run, benchmark, size, draw, pos=pos)
        pseudo_labeled = trial.expand()
        quality = score_pseudo_labels(splits.load_labeled_pool(), pseudo_labeled)
        return {"quality": quality, **_measure_gains(trial, pseudo_labeled)}

    return [run.measure(f"{size} a {pos}, draw {draw}", measure, draw) for draw in run.config.draws]


def _measure_gains(trial: Trial, pseudo_labeled: list[Sentence]) -> Metrics:
    return {labeler: trial.measure_gain(labeler, pseudo_labeled) for labeler in TREE_LABELERS}


def _measure_single_file(run: ExperimentRun, draw: int) -> Metrics:
    """Split the file by text. The pool is everything but the test part."""
    sentences = formats.read_annotated(run.data[0])
    split = splits.sample_seeds_per_unit(splits.split_by_text(sentences), _SEEDS_PER_UNIT, draw)
    pool = [sentence for sentence in sentences if splits.assign_part(sentence.text) != "test"]
    return _measure_custom_split(run, split.seeds, pool, split.test)


def _measure_half_of_training(run: ExperimentRun, draw: int) -> Metrics:
    """Use the other half as the pool, because no other text has trees of the same scheme."""
    train, test = map(formats.read_annotated, run.data)
    seeds = [
        sentence
        for sentence in train
        if (compute_text_key(sentence.text) >> draw) & 1 and sentence.annotations
    ]
    return _measure_custom_split(run, seeds, train, test)


def _measure_all_training(run: ExperimentRun) -> Metrics:
    train, test = map(formats.read_annotated, run.data)
    trial = Trial(run, train, test, pool=[])
    return {labeler: trial.score(trial.train(labeler)) for labeler in TREE_LABELERS}


def _measure_custom_split(
    run: ExperimentRun, seeds: list[Sentence], pool: list[Sentence], test: list[Sentence]
) -> Metrics:
    unlabeled = [
        replace(sentence, annotations=[], all_targets=False, rejected=[]) for sentence in pool
    ]
    trial = Trial(run, seeds, test, pool=unlabeled)
    return _measure_gains(trial, trial.expand())


def _add_expansion_table(run: ExperimentRun, title: str, groups: dict[str, list[Metrics]]) -> None:
    rows = [
        [
            name,
            *_build_labeler_cells(results),
            round(average_metric(results, "quality", "made")),
            average_metric(results, "quality", "f1"),
            f"{average_metric(results, 'quality', 'calibration_error'):.3f}",
        ]
        for name, results in groups.items()
    ]
    header = [title, *_GAIN_TITLES, "Pseudo-labels", "Their role F1", "Their calibration error"]
    run.add_table(f"Role F1, frames given ({run.caption_with_draws})", header, rows)


def _build_labeler_cells(results: list[Metrics]) -> list[float | str]:
    return [
        cell
        for labeler in TREE_LABELERS
        for cell in build_gain_cells([metrics[labeler] for metrics in results])
    ]
