"""Benchmarks of the multilingual models, on Latvian FrameNet and on Universal Propositions.

The models are given plain text. Only the `heads` scorer and the `shared` baseline use gold trees.
"""

import re
import tarfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import rolecast
from rolecast.data.sentence import Role, Sentence, Span
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import (
    Metrics,
    average_metric,
    compute_metrics,
    predict_annotations,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import (
    Split,
    compute_shuffle_key,
    require_data_file,
    sample_seeds_per_unit,
    shuffle_sentences,
    split_by_text,
)
from rolecast.formats import read_inventory

_FEW_SHOT_SETTINGS = {"frames": "3 for each of 8 frames", "units": "2 per lexical unit"}
_FRAME_COUNT = 8
_SEEDS_PER_FRAME = 3
_MIN_TEST_ANNOTATIONS = 20
_SEEDS_PER_UNIT = 2
_ZERO_SHOT_METRICS = {"frames": "f1", "targets": "frame_accuracy"}
_ZERO_SHOT_TITLES = {"frames": "Role F1, frames given", "targets": "Frame accuracy, targets given"}
_SPACE_NEXT_TO_HAN = re.compile(r" (?=[\u3400-\u9fff])|(?<=[\u3400-\u9fff]) ")
_ABBREVIATED_ROLE = re.compile(r"^([CR]-)?A(?=\d|M-)")


def run_languages(run: ExperimentRun) -> None:
    """Zero-shot and few-shot Latvian, and the Universal Propositions files that --data names.

    Args:
        run: The run that stores the measurements and tables.
    """
    choices = ["unseeded", *_FEW_SHOT_SETTINGS, *(["propositions"] if run.data else [])]
    sets = resolve_choices(run.config.sets, choices, "sets")
    conditions = resolve_choices(run.config.given, list(_ZERO_SHOT_METRICS), "given")
    # The Latvian measurements do not depend on the files in `run.data`.
    latvian = _LatvianBenchmark(replace(run, data=()))
    rows: list[list[str | float]] = []
    if "unseeded" in sets:
        rows.append(["Latvian FrameNet", *map(latvian.measure_zero_shot, conditions)])
    if "propositions" in sets:
        rows += _measure_propositions(run, conditions)
    if rows:
        run.add_table(
            f"No labels of the language (heads scorer, {latvian.run.caption})",
            ["Data", *(_ZERO_SHOT_TITLES[given] for given in conditions)],
            rows,
        )
    rows = []
    for setting, title in _FEW_SHOT_SETTINGS.items():
        if setting in sets:
            results = [latvian.measure_few_shot(setting, draw) for draw in run.config.draws]
            rows.append([title, *(average_metric(results, system, "f1") for system in results[0])])
    if rows:
        run.add_table(
            f"Latvian role F1, frames given (heads scorer, {latvian.run.caption_with_draws})",
            ["Seeds", "Zero-shot", "`shared`, with gold trees", "Fine-tuned"],
            rows,
        )


def normalize_proposition(sentence: Sentence) -> Sentence:
    """Convert a Universal Propositions sentence to the conventions of the PropBank models.

    Args:
        sentence: A sentence with abbreviated role names such as `A0`.

    Returns:
        A copy with role names such as `ARG0`, and without the spaces that segment Chinese text.
    """
    removed_offsets = [match.start() for match in _SPACE_NEXT_TO_HAN.finditer(sentence.text)]

    def shift_offset(offset: int) -> int:
        return offset - bisect_left(removed_offsets, offset)

    def shift_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple((shift_offset(start), shift_offset(end)) for start, end in spans)

    def normalize_role(role: Role) -> Role:
        name = _ABBREVIATED_ROLE.sub(r"\1ARG", role.name)
        return replace(role, name=name, spans=shift_spans(role.spans))

    annotations = [
        replace(
            annotation,
            target=shift_spans(annotation.target),
            roles=tuple(map(normalize_role, annotation.roles)),
        )
        for annotation in sentence.annotations
    ]
    graph = sentence.graph and replace(
        sentence.graph, spans=list(shift_spans(sentence.graph.spans))
    )
    return Sentence(_SPACE_NEXT_TO_HAN.sub("", sentence.text), sentence.id, annotations, graph)


class _LatvianBenchmark:
    """The Latvian annotations whose frames are in FrameNet 1.7."""

    def __init__(self, run: ExperimentRun) -> None:
        self.run = run
        self.model_name = run.config.start or "framenet:1.7:multilingual"

    def measure_zero_shot(self, given: str) -> float:
        def measure() -> Metrics:
            return compute_metrics(self._gold, self._predict_zero_shot(given), scorer="heads")

        return float(self.run.measure(f"Latvian, {given}", measure)[_ZERO_SHOT_METRICS[given]])

    def measure_few_shot(self, setting: str, draw: int) -> Metrics:
        key = f"Latvian {setting}, draw {draw}"
        get_sample = cache(lambda: self._sample(setting, draw))

        def measure(system: str) -> Metrics:
            seeds, gold = get_sample()
            if system == "base":
                predicted = self._predict_zero_shot("frames")
            elif system == "shared":
                model = self.run.load_or_train(
                    f"{key}, rival", lambda: rolecast.train(seeds, labeler="shared")
                )
                predicted = list(rolecast.label(model, gold, given="frames", references=False))
            else:
                typed_seeds = list(map(_strip_syntax, seeds))
                model = self.run.load_or_train(
                    key, lambda: rolecast.train(typed_seeds, start=self.model_name)
                )
                predicted = predict_annotations(model, gold, "frames")
            return compute_metrics(gold, predicted, scorer="heads")

        return {
            system: self.run.measure(f"{key}, {system}", measure, system)
            for system in ("base", "shared", "seeded")
        }

    @cached_property
    def _split(self) -> Split:
        path = Path(self.run.config.data_folder, "latvian-framenet", "data.tar.xz")
        with TemporaryDirectory() as directory, tarfile.open(require_data_file(path)) as archive:
            archive.extractall(directory, filter="data")
            sentences = list(rolecast.read(Path(directory, "data")))
        inventory = read_inventory("framenet:1.7")
        for sentence in sentences:
            sentence.annotations = [
                annotation for annotation in sentence.annotations if annotation.frame in inventory
            ]
        split = split_by_text(sentences)
        return Split(split.seeds, shuffle_sentences(split.dev), shuffle_sentences(split.test))

    @cached_property
    def _gold(self) -> list[Sentence]:
        return self.run.config.select_gold(self._split)

    def _predict_zero_shot(self, given: str) -> list[Sentence]:
        config = self.run.config
        return self.run.load_or_annotate(
            f"Latvian answers, {given}, {config.part}, {config.limit or 'all'}",
            lambda: predict_annotations(rolecast.load(self.model_name), self._gold, given),
        )

    def _sample(self, setting: str, draw: int) -> tuple[list[Sentence], list[Sentence]]:
        """Return seeds, and the gold annotations of their lexical units or frames."""
        if setting == "units":
            split = replace(self._split, test=self._gold)
            split = sample_seeds_per_unit(split, _SEEDS_PER_UNIT, draw)
            return split.seeds, split.test
        test_counts = Counter(map(_get_frame, self._split.test))
        eligible = [frame for frame, count in test_counts.items() if count >= _MIN_TEST_ANNOTATIONS]
        frames = sorted(eligible, key=lambda frame: compute_shuffle_key(draw, frame))[:_FRAME_COUNT]
        candidates = [
            sentence
            for sentence in shuffle_sentences(self._split.seeds, draw)
            if sentence.annotations[0].overt_roles
        ]
        seeds = []
        for frame in frames:
            seeds += [seed for seed in candidates if _get_frame(seed) == frame][:_SEEDS_PER_FRAME]
        return seeds, [sentence for sentence in self._gold if _get_frame(sentence) in frames]


def _get_frame(sentence: Sentence) -> str:
    return sentence.annotations[0].frame


def _strip_syntax(seed: Sentence) -> Sentence:
    """Remove the tree, lemmas and parts of speech, which a typed seed does not have."""
    annotations = [replace(annotation, lemma=None, pos=None) for annotation in seed.annotations]
    return Sentence(seed.text, seed.id, annotations)


def _measure_propositions(run: ExperimentRun, conditions: Sequence[str]) -> list[list[str | float]]:
    get_model = cache(lambda: rolecast.load(run.config.start or "propbank:multilingual"))

    def measure(path: Path, given: str) -> Metrics:
        annotated = (sentence for sentence in rolecast.read(path) if sentence.annotations)
        gold = shuffle_sentences(map(normalize_proposition, annotated))[: run.config.limit]
        return compute_metrics(gold, predict_annotations(get_model(), gold, given), scorer="heads")

    def measure_file(path: Path, given: str) -> float:
        metrics = replace(run, data=[path]).measure(given, measure, path, given)
        return float(metrics[_ZERO_SHOT_METRICS[given]])

    files = [
        file
        for path in map(Path, run.data)
        for file in (sorted(path.glob("*.conllu")) if path.is_dir() else [path])
    ]
    return [[file.name, *(measure_file(file, given) for given in conditions)] for file in files]
