"""One split of seeds, pool and gold data, with the steps that experiments run on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import rolecast
from rolecast import formats
from rolecast.corpus.store import MANIFEST_FILE
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Graph, Sentence
from rolecast.expansion.context import AlignmentContext, open_alignment_context
from rolecast.experiments import splits
from rolecast.experiments.metrics import Metrics, compute_metrics
from rolecast.experiments.run import ExperimentRun
from rolecast.syntax.parser import DEFAULT_PARSER, compute_parser_identity, ensure_trees
from rolecast.utils.cache import ensure_cache_directory

FRAMENET = "framenet:1.7"
TREE_LABELERS = ("paper", "shared")


@dataclass
class Trial:
    """Seeds, an unlabeled pool and gold data.

    Attributes:
        run: The run that supplies the options, the workers and any extra corpus.
        seeds: The training sentences.
        gold: The sentences to score.
        excluded: Sentences to exclude from the pool, in addition to `seeds` and `gold`.
        pool: The unlabeled sentences, or None for FrameNet. With FrameNet, training does not start
            from a bundled model, because those were pretrained on it.
    """

    run: ExperimentRun
    seeds: list[Sentence]
    gold: list[Sentence]
    excluded: Sequence[Sentence] = ()
    pool: list[Sentence] | None = None
    _graphs: dict[str, Graph | None] = field(default_factory=dict)

    @classmethod
    def from_few_seeds(
        cls, run: ExperimentRun, benchmark: str, seed_count: int, draw: int, *, pos: str = "VERB"
    ) -> Self:
        """Create a trial on a few-seeds benchmark.

        Args:
            run: The current run.
            benchmark: `"wide"` or `"narrow"`.
            seed_count: The number of seeds per lemma.
            draw: The random seed of the split.
            pos: The part of speech of the targets.

        Returns:
            A trial whose pool is FrameNet without its test part.
        """
        split = splits.few_seeds(benchmark, seed_count, draw, pos=pos)
        return cls(run, split.seeds, run.config.select_gold(split), splits.load_test_texts())

    @cached_property
    def job(self) -> AlignmentContext:
        """The alignment context of `expand`, for controls that select neighbors differently."""
        return open_alignment_context(
            self.seeds,
            self._get_corpus(),
            exclude=[*self.excluded, *self.gold],
            inventory=self._get_inventory(),
            workers=self.run.workers,
        )

    def expand(self, **options: Any) -> list[Sentence]:
        """Expand the seeds over the pool.

        Args:
            **options: Keyword arguments of `rolecast.expand`.

        Returns:
            The pseudo-labeled sentences.
        """
        if options.get("method") != "paper":
            options |= {"labeler": self.run.config.judge, "start": self._get_initial_model()}
        options.setdefault("frames", self._get_inventory())
        return rolecast.expand(
            self.seeds,
            self._get_corpus(),
            exclude=[*self.excluded, *self.gold],
            workers=self.run.workers.count,
            **options,
        )

    def train(self, labeler: str, pseudo_labeled: Sequence[Sentence] = ()) -> "rolecast.Model":
        """Train a model.

        Args:
            labeler: The labeler's name.
            pseudo_labeled: Sentences to train on in addition to the seeds.

        Returns:
            The model.
        """
        data, inventory = [*self.seeds, *pseudo_labeled], self._get_inventory()
        if labeler not in TREE_LABELERS:
            initial_model = self._get_initial_model()
            return rolecast.train(data, labeler=labeler, frames=inventory, start=initial_model)
        parser = DEFAULT_PARSER if self.pool is None else None
        return rolecast.train(self.parse(data), labeler=labeler, frames=inventory, parser=parser)

    def label(
        self, model: "rolecast.Model", given: str = "frames", inputs: list[Sentence] | None = None
    ) -> list[Sentence]:
        """Label given targets, which keep their lemmas and parts of speech.

        Args:
            model: The model to run.
            given: `"targets"` or `"frames"`.
            inputs: The sentences to label. Defaults to the gold data.

        Returns:
            The labeled sentences.
        """
        inputs = self.gold if inputs is None else inputs
        if model.kind in TREE_LABELERS:
            inputs = self.parse(inputs)
        return list(rolecast.label(model, inputs, given=given, references=False))

    def score(self, model: "rolecast.Model", given: str = "frames") -> Metrics:
        """Score a model on the gold data.

        Args:
            model: The model to run.
            given: `"targets"` or `"frames"`.

        Returns:
            The model's metrics.
        """
        return compute_metrics(self.gold, self.label(model, given))

    def measure_gain(
        self, labeler: str, pseudo_labeled: list[Sentence], given: str = "frames"
    ) -> Metrics:
        """Compare training with pseudo-labels against training on the seeds alone.

        Args:
            labeler: The labeler's name.
            pseudo_labeled: The output of expansion.
            given: `"targets"` or `"frames"`.

        Returns:
            The metrics with pseudo-labels, including the baseline's and the p-values.
        """
        predicted = self.label(self.train(labeler, pseudo_labeled), given)
        return compute_metrics(self.gold, predicted, self.label(self.train(labeler), given))

    def parse(self, sentences: list[Sentence]) -> list[Sentence]:
        """Add dependency graphs to FrameNet sentences, parsing each text once per trial.

        Args:
            sentences: The sentences.

        Returns:
            Copies with graphs, or `sentences` itself if the trial has a custom pool.
        """
        if self.pool is not None:
            return sentences
        if unparsed := [sentence for sentence in sentences if sentence.text not in self._graphs]:
            for sentence in ensure_trees(unparsed, DEFAULT_PARSER, None):
                self._graphs[sentence.text] = sentence.graph
        return [replace(sentence, graph=self._graphs[sentence.text]) for sentence in sentences]

    def _get_inventory(self) -> Inventory | None:
        return load_framenet_roles() if self.pool is None else None

    def _get_corpus(self) -> list[str | Path | Sentence]:
        pool = [_ensure_framenet_store(self.run.workers.count)] if self.pool is None else self.pool
        return [*pool, *self.run.corpus]

    def _get_initial_model(self) -> str | None:
        return self.run.config.start or ("none" if self.pool is None else None)


@cache
def load_framenet_roles() -> Inventory:
    """Load FrameNet's inventory without its lexicon, which would reveal each word's senses.

    Returns:
        The frames with their role names and core types.
    """
    frames = formats.read_inventory(FRAMENET)
    return {name: replace(frame, lexical_units=[]) for name, frame in frames.items()}


@cache
def _ensure_framenet_store(workers: int | None) -> Path:
    """Parse all of FrameNet into the cache once. The store includes the test part."""
    name = f"framenet-1.7-{compute_parser_identity(DEFAULT_PARSER)}"
    directory = ensure_cache_directory("stores") / name
    if not (directory / MANIFEST_FILE).is_file():
        ids_by_text = {sentence.text: sentence.id for sentence in formats.read(FRAMENET)}
        sentences = [Sentence(text, sentence_id) for text, sentence_id in ids_by_text.items()]
        rolecast.parse(sentences, directory, workers=workers)
    return directory
