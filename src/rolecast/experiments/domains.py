"""The domain benchmark: training on a few sentences of a new schema, with and without a corpus."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, cast

import rolecast
from rolecast.data.inventory import Frame, Inventory, RoleType
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import (
    Metrics,
    add_mean_group,
    average_metric,
    build_gain_cells,
    compute_metrics,
    count_annotations,
    predict_annotations,
    score_pseudo_labels,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import (
    DOMAIN_SETS,
    DOMAIN_SIZES,
    Split,
    load_domain_split,
    load_typed_split,
)
from rolecast.training.lemma_matching import get_target_lemma

if TYPE_CHECKING:
    from rolecast.labelers.encoder.labeler import EncoderLabeler

_HIGH_CONFIDENCE = 0.8
_DEFAULT_SIZE = 50
_WORDS_PER_FRAME = 5
_COLUMN_TITLES = {
    "raw": {
        "framed_target_f1": "Target F1 with the frame, raw",
        "f1": "Role F1, raw",
        "calibration_error": "Calibration error, raw",
    },
    "frames": {"f1": "Role F1, frames given"},
}


def run_domains(run: ExperimentRun) -> None:
    """New schemas, learned from 10, 50 or 200 fully annotated sentences with events.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, rows = run.config, []
    for size in config.sizes or DOMAIN_SIZES:
        results_by_set = {
            name: [_measure_model(run, trial.key, trial.split) for trial in trials]
            for name, trials in _create_trials(run, size).items()
        }
        rows += [[size, *row] for row in _build_score_rows(run, results_by_set)]
    run.add_table(
        f"The {config.labeler or 'default'} labeler on the seeds alone ({run.caption_with_draws})",
        ["Sentences", *_build_score_header(run)],
        rows,
    )


def run_typed_seeds(run: ExperimentRun) -> None:
    """New schemas, learned from 3 typed seeds for each of their 5 most frequent frames.

    Args:
        run: The run that stores the measurements and tables.
    """
    config = run.config
    results_by_set = {
        name: [
            _measure_model(
                run, f"{name}, typed, draw {draw}", load_typed_split(name, draw, config.data_folder)
            )
            for draw in config.draws
        ]
        for name in resolve_choices(config.sets, DOMAIN_SETS, "sets")
    }
    run.add_table(
        f"The {config.labeler or 'default'} labeler on typed seeds ({run.caption_with_draws})",
        _build_score_header(run),
        _build_score_rows(run, results_by_set),
    )


def run_no_seeds(run: ExperimentRun) -> None:
    """New schemas, built from their names and the 5 most frequent words of each frame.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, results_by_set = run.config, {}
    for name in resolve_choices(config.sets, DOMAIN_SETS, "sets"):
        split = load_domain_split(name, 0, 0, config.data_folder)
        inventory = _build_inventory(split.hidden)
        results_by_set[name] = [_measure_model(run, f"{name}, no seeds", split, inventory)]
    run.add_table(
        f"The default labeler without seeds ({run.caption})",
        _build_score_header(run),
        _build_score_rows(run, results_by_set),
    )


def run_domain_expansion(run: ExperimentRun) -> None:
    """The gain from unlabeled text on the domain benchmark, and the quality of the pseudo-labels.

    The encoder is trained by `train --corpus`. Other labelers are trained on the output of
    `expand`, which is also scored.

    Args:
        run: The run that stores the measurements and tables.

    Raises:
        RolecastError: If `judge` is set for the encoder, which is its own teacher.
    """
    config, gain_rows, quality_rows = run.config, [], []
    if config.judge and config.labeler in (None, "encoder"):
        raise RolecastError(
            f"judge={config.judge} requires labeler=shared or labeler=paper, because the encoder "
            "is its own teacher."
        )
    for labeler in [config.labeler] if config.labeler else ["encoder", "shared"]:
        is_encoder = labeler == "encoder"
        conditions = config.given or ["raw" if is_encoder else "frames"]
        for size in config.sizes or (DOMAIN_SIZES if is_encoder else [_DEFAULT_SIZE]):
            trials_by_set = _create_trials(run, size)
            for given in resolve_choices(conditions, list(_COLUMN_TITLES), "given"):
                results_by_set = {
                    name: [trial.measure_gain(labeler, given) for trial in trials]
                    for name, trials in trials_by_set.items()
                }
                for name, results in add_mean_group(results_by_set).items():
                    gain_rows.append([labeler, given, size, name, *build_gain_cells(results)])
            if not is_encoder:
                for name, trials in trials_by_set.items():
                    quality_rows.append([size, name, *_build_quality_cells(trials)])
    run.add_table(
        f"Role F1 ({run.caption_with_draws}). The encoder's baseline trains for as many steps",
        ["Labeler", "Given", "Sentences", "Set", "Seeds alone", "With the pool", "Gain"],
        gain_rows,
    )
    if quality_rows:
        threshold_title = f"Confidence over {_HIGH_CONFIDENCE}"
        run.add_table(
            "Pseudo-labels against the pool's hidden labels. Those on non-targets are incorrect",
            ["Sentences", "Set", "Seeds", "Pseudo-labels", "Role F1", threshold_title, "Role F1"],
            quality_rows,
        )


def run_domain_fast(run: ExperimentRun) -> None:
    """The loss of `train --corpus --fast` against its teacher, on the domain benchmark.

    Args:
        run: The run that stores the measurements and tables.
    """
    rows = []
    for size in run.config.sizes or [_DEFAULT_SIZE]:
        for given in resolve_choices(run.config.given, list(_COLUMN_TITLES), "given"):
            results_by_set = {
                name: [trial.measure_distillation(given) for trial in trials]
                for name, trials in _create_trials(run, size).items()
            }
            for name, results in add_mean_group(results_by_set).items():
                rows.append([given, size, name, *build_gain_cells(results)])
    header = ["Given", "Sentences", "Set", "Teacher", "Fast", "Change"]
    run.add_table(f"Role F1 ({run.caption_with_draws})", header, rows)


class _DomainTrial:
    """One draw of seeds. Its models and pseudo-labels are cached for all measurements."""

    def __init__(self, run: ExperimentRun, name: str, size: int, draw: int) -> None:
        self.run, self.config = run, run.config
        self.key = f"{name}, {size} sentences, draw {draw}"
        self.split = load_domain_split(name, size, draw, run.config.data_folder)
        self.gold = run.config.select_gold(self.split)

    def measure_gain(self, labeler: str, given: str) -> Metrics:
        return self._compare(labeler, given, lambda: self._train_student_and_baseline(labeler))

    def measure_distillation(self, given: str) -> Metrics:
        return self._compare(
            "fast", given, lambda: [self._train_student(fast=True), self._train_student()]
        )

    def measure_quality(self) -> Metrics:
        def measure() -> Metrics:
            pseudo_labeled = self._expand()
            return {
                "seeds": count_annotations(self.split.seeds),
                "all": score_pseudo_labels(self.split.hidden, pseudo_labeled),
                "sure": score_pseudo_labels(self.split.hidden, _select_confident(pseudo_labeled)),
            }

        return self.run.measure(f"{self.key}, quality", measure)

    def _compare(
        self, name: str, given: str, train_models: Callable[[], Sequence["rolecast.Model"]]
    ) -> Metrics:
        def measure() -> Metrics:
            outputs = [predict_annotations(model, self.gold, given) for model in train_models()]
            return compute_metrics(self.gold, *outputs)

        return self.run.measure(f"{self.key}, {name}, {given}", measure)

    def _expand(self) -> list[Sentence]:
        return self.run.load_or_annotate(
            self.key,
            lambda: rolecast.expand(
                self.split.seeds,
                self.split.pool,
                labeler=self.config.judge,
                start=self.config.start,
                workers=self.run.workers.count,
            ),
        )

    def _train_student(self, labeler: str = "encoder", *, fast: bool = False) -> "rolecast.Model":
        def train() -> rolecast.Model:
            if labeler != "encoder":
                return rolecast.train(self.split.seeds + self._expand(), labeler=labeler)
            return rolecast.train(
                self.split.seeds,
                corpus=self.split.pool,
                start=self.config.start,
                fast=fast,
                workers=self.run.workers.count,
            )

        key = f"{self.key}, {'fast' if fast else labeler}, with the pool"
        return self.run.load_or_train(key, train)

    def _train_student_and_baseline(self, labeler: str) -> list["rolecast.Model"]:
        student, initial_model, steps = self._train_student(labeler), None, None
        if labeler == "encoder":
            initial_model, steps = self.config.start, cast("EncoderLabeler", student.labeler).steps
        baseline = self.run.load_or_train(
            f"{self.key}, {labeler}, seeds alone",
            lambda: rolecast.train(
                self.split.seeds, labeler=labeler, start=initial_model, steps=steps
            ),
        )
        return [student, baseline]


def _build_inventory(sentences: list[Sentence]) -> Inventory:
    """List each frame's roles and most frequent lemmas, in descending order of frequency."""
    roles, lemmas = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for sentence in sentences:
        for annotation in sentence.annotations:
            roles[annotation.frame].update(role.name for role in annotation.overt_roles)
            lemmas[annotation.frame][get_target_lemma(sentence, annotation, "en")] += 1
    return {
        frame: Frame(
            {role: RoleType() for role, _ in roles[frame].most_common()},
            lexical_units=[(lemma, "") for lemma, _ in counts.most_common(_WORDS_PER_FRAME)],
        )
        for frame, counts in lemmas.items()
    }


def _measure_model(
    run: ExperimentRun, trial_key: str, split: Split, inventory: Inventory | None = None
) -> Metrics:
    """Train on the seeds of `split`, and score the model under each requested condition."""
    config = run.config
    key, gold = f"{trial_key}, {config.labeler or 'default'}", config.select_gold(split)

    def train() -> rolecast.Model:
        return rolecast.train(
            split.seeds, frames=inventory, labeler=config.labeler, start=config.start
        )

    get_model = cache(lambda: run.load_or_train(key, train))

    def measure(given: str) -> Metrics:
        return compute_metrics(gold, predict_annotations(get_model(), gold, given))

    conditions = dict.fromkeys(given for given, _ in _list_score_columns(run))
    return {given: run.measure(f"{key}, {given}", measure, given) for given in conditions}


def _list_score_columns(run: ExperimentRun) -> list[tuple[str, str]]:
    conditions = dict.fromkeys(resolve_choices(run.config.given, list(_COLUMN_TITLES), "given"))
    return [(given, metric) for given in conditions for metric in _COLUMN_TITLES[given]]


def _build_score_header(run: ExperimentRun) -> list[str]:
    return ["Set", *(_COLUMN_TITLES[given][metric] for given, metric in _list_score_columns(run))]


def _build_score_rows(
    run: ExperimentRun, results_by_set: dict[str, list[Metrics]]
) -> list[list[float | str]]:
    rows = []
    for name, results in add_mean_group(results_by_set).items():
        row: list[float | str] = [name]
        for given, metric in _list_score_columns(run):
            mean = average_metric(results, given, metric)
            row.append(f"{mean:.3f}" if metric == "calibration_error" else mean)
        rows.append(row)
    return rows


def _create_trials(run: ExperimentRun, size: int) -> dict[str, list[_DomainTrial]]:
    return {
        name: [_DomainTrial(run, name, size, draw) for draw in run.config.draws]
        for name in resolve_choices(run.config.sets, DOMAIN_SETS, "sets")
    }


def _select_confident(sentences: list[Sentence]) -> list[Sentence]:
    return [
        replace(
            sentence,
            annotations=[
                annotation
                for annotation in sentence.annotations
                if (annotation.confidence or 0) > _HIGH_CONFIDENCE
            ],
        )
        for sentence in sentences
    ]


def _build_quality_cells(trials: list[_DomainTrial]) -> list[float]:
    results = [trial.measure_quality() for trial in trials]
    cells: list[float] = [round(average_metric(results, "seeds"))]
    for group in ("all", "sure"):
        cells.append(round(average_metric(results, group, "made")))
        cells.append(average_metric(results, group, "f1"))
    return cells
