"""Scoring of one system against gold data, and comparison of two."""

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.evaluation.metrics import EvaluationCounts, Report
from rolecast.evaluation.pairing import merge_by_text, pair_annotations
from rolecast.evaluation.scoring import has_multiword_roles
from rolecast.formats import read_inventory
from rolecast.utils.logging import logger

DEFAULT_INVENTORY = "framenet:1.7"


class Evaluator:
    """Scores any number of systems against the same gold data.

    Attributes:
        sentences: The gold sentences by their text.
        signature: The scorer, a hash of the gold data and the rolecast version.
    """

    def __init__(
        self,
        gold: Iterable[Sentence],
        scorer: str | None = None,
        frames: str | Path | Inventory | None = None,
    ) -> None:
        """Validate the gold data, and select the scorer.

        Args:
            gold: The reference annotations, which are not modified.
            scorer: As for `evaluate`.
            frames: As for `evaluate`.

        Raises:
            RolecastError: If `gold` has no annotations, `scorer` is unsuited to it, or `frames`
                lacks one of its frames.
        """
        self.sentences = merge_by_text(gold)
        annotations = [
            annotation
            for sentence in self.sentences.values()
            for annotation in sentence.annotations
        ]
        if not any(annotation.frame for annotation in annotations):
            raise RolecastError(
                "The gold data has no annotations with frames. Pass the gold data first and the "
                "predictions second."
            )
        self._scorer = scorer = _resolve_scorer(scorer, annotations)
        self._inventory = _load_inventory(frames, annotations) if scorer == "sesame" else None
        gold_hash = _hash_gold(self.sentences)
        self.signature = f"scorer:{scorer}|gold:{gold_hash}|rolecast:{version('rolecast')}"

    def count_matches(self, *systems: Iterable[Sentence]) -> list[EvaluationCounts]:
        """Pair predictions with the gold annotations, and score the pairs.

        Args:
            *systems: The output of each system.

        Returns:
            The counts of each system.

        Raises:
            RolecastError: If most gold sentences are missing from a system's output.
        """
        outputs = list(map(merge_by_text, systems))
        if self._scorer == "heads":
            _parse_missing_graphs(self.sentences, outputs)
        pairings = (pair_annotations(self.sentences, output) for output in outputs)
        return [EvaluationCounts(pairing, self._scorer, self._inventory) for pairing in pairings]

    def compare_systems(self, *systems: Iterable[Sentence]) -> Report:
        """Score one system, or test the differences between two.

        Args:
            *systems: The output of one or two systems.

        Returns:
            The report of the first, which holds that of the second and the p-values.

        Raises:
            RolecastError: If most gold sentences are missing from a system's output.
        """
        counts = self.count_matches(*systems)
        report = counts[0].build_report(self.signature)
        if len(counts) > 1:
            # Imported here because NumPy and SciPy are slow to load.
            from rolecast.evaluation import significance

            report.other = counts[1].build_report(self.signature)
            report.p_values = significance.compute_p_values(*counts)
            report.signature += f"|shuffles:{significance.SHUFFLE_COUNT}"
        return report


def _resolve_scorer(scorer: str | None, gold: list[Annotation]) -> str:
    heads_only = any(annotation.heads_only for annotation in gold)
    if heads_only and scorer not in (None, "heads"):
        raise RolecastError(
            f"scorer={scorer} compares spans, but the gold data marks only the heads of roles. "
            "Pass scorer=heads."
        )
    return scorer or ("heads" if heads_only else "spans")


def _load_inventory(frames: str | Path | Inventory | None, gold: list[Annotation]) -> Inventory:
    """Load the inventory for the `sesame` scorer, and check that it has every gold frame."""
    source = DEFAULT_INVENTORY if frames is None else frames
    inventory = source if isinstance(source, dict) else read_inventory(source)
    gold_frames = {annotation.frame for annotation in gold if annotation.frame}
    if missing := sorted(gold_frames - inventory.keys()):
        name = "the inventory" if isinstance(source, dict) else source
        raise RolecastError(
            f"The sesame scorer needs each role's core type, but {name} lacks {len(missing)} of "
            f"the gold frames, such as '{missing[0]}'. Pass their inventory as frames=, or pass "
            "scorer=spans."
        )
    return inventory


def _parse_missing_graphs(gold: dict[str, Sentence], systems: list[dict[str, Sentence]]) -> None:
    """Parse the gold sentences that have no graph and a multiword role in any of the inputs."""

    def needs_graph(text: str) -> bool:
        versions = (dataset[text] for dataset in (gold, *systems) if text in dataset)
        return any(has_multiword_roles(text, sentence.annotations) for sentence in versions)

    texts = [
        text for text, sentence in gold.items() if sentence.graph is None and needs_graph(text)
    ]
    if texts:
        from rolecast.syntax.parser import DEFAULT_PARSER, load_parser

        logger.info("Parsing %d sentences with %s to find role heads.", len(texts), DEFAULT_PARSER)
        for text, graph in zip(texts, load_parser(DEFAULT_PARSER).parse(texts), strict=True):
            gold[text].graph = graph


def _hash_gold(gold: dict[str, Sentence]) -> str:
    """Hash the scored content of `gold`, independently of its format and order."""
    records = sorted(
        (
            text,
            sorted(annotation.target),
            annotation.frame,
            sorted((role.name, span) for role in annotation.overt_roles for span in role.spans),
        )
        for text, sentence in gold.items()
        for annotation in sentence.annotations
    )
    return hashlib.blake2b(ascii(records).encode(), digest_size=4).hexdigest()
