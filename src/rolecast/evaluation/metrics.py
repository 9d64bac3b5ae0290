"""Aggregation of paired annotations into the metrics that `evaluate` reports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation
from rolecast.evaluation.pairing import PairedSentence
from rolecast.evaluation.scoring import Item, extract_items, has_same_frame

if TYPE_CHECKING:
    from rolecast.evaluation.diagnostics import Diagnostics

CALIBRATION_BIN_COUNT = 10

MatchCounts = tuple[float, float, float]
"""The matched, predicted and gold counts."""


class ScoredPair(NamedTuple):
    """A gold annotation and its prediction, with the items that the scorer compares.

    Attributes:
        gold: The gold annotation, or None for a false target.
        predicted: The prediction, or None for a missed target.
        gold_items: The weight of each gold item.
        predicted_items: The weight of each predicted item.
    """

    gold: Annotation | None
    predicted: Annotation | None
    gold_items: dict[Item, float]
    predicted_items: dict[Item, float]

    @property
    def matched_items(self) -> dict[Item, float]:
        """The predicted items that are also gold items."""
        predicted = self.predicted_items.items()
        return {item: weight for item, weight in predicted if item in self.gold_items}

    @property
    def item_sets(self) -> tuple[dict[Item, float], ...]:
        """The matched, predicted and gold items."""
        return self.matched_items, self.predicted_items, self.gold_items

    @property
    def counts(self) -> MatchCounts:
        """The total weights of `item_sets`."""
        matched, predicted, gold = (sum(items.values()) for items in self.item_sets)
        return matched, predicted, gold


@dataclass(slots=True)
class Scores:
    """Micro-averaged scores of a set of items.

    Attributes:
        precision: The percentage of predicted items that are correct.
        recall: The percentage of gold items that were predicted.
        f1: The harmonic mean of `precision` and `recall`.
        gold: The number of gold items, weighted under the `sesame` scorer.
    """

    precision: float
    recall: float
    f1: float
    gold: float

    def to_dict(self) -> dict[str, float]:
        """Serialize the scores.

        Returns:
            The scores under the keys that `rolecast evaluate --json` prints.
        """
        return {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "gold": self.gold,
        }


@dataclass(slots=True)
class Report:
    """The result of `evaluate`. All metrics but `calibration_error` are percentages.

    Attributes:
        frame_accuracy: The share of gold annotations whose frame was predicted.
        precision: Role precision.
        recall: Role recall.
        f1: Role F1.
        exact_match: The share of gold annotations whose frame and roles are all correct.
        annotations: The number of gold annotations.
        targets: Target identification scores over the sentences whose gold marks every target, or
            None if there are no such sentences.
        by_frame: Role scores for each frame, in descending order of gold count.
        by_role: Role scores for each role name, in descending order of gold count.
        signature: The scorer, a hash of the gold data and the rolecast version. Reports with equal
            signatures are comparable.
        other: The report of the second system, if there was one.
        p_values: With `other`, the p-values of `"f1"`, `"frame_accuracy"` and `"exact_match"`.
        targets_with_frames: Like `targets`, but a target is correct only if its frame is.
        calibration_error: The expected calibration error in [0, 1], or None if no scored
            prediction has a confidence.
        diagnostics: The margins, errors and advice, if `evaluate` was given `model`,
            `cross_validate` or `html`.
    """

    frame_accuracy: float
    precision: float
    recall: float
    f1: float
    exact_match: float
    annotations: int
    targets: Scores | None
    by_frame: dict[str, Scores]
    by_role: dict[str, Scores]
    signature: str
    other: "Report | None" = None
    p_values: dict[str, float] | None = None
    targets_with_frames: Scores | None = None
    calibration_error: float | None = None
    diagnostics: "Diagnostics | None" = None

    def to_dict(self) -> dict[str, Any]:
        """Serialize the report.

        Returns:
            The JSON-compatible object that `rolecast evaluate --json` prints.
        """
        return {
            "frame_accuracy": self.frame_accuracy,
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "exact_match": self.exact_match,
            "annotations": self.annotations,
            "targets": self.targets and self.targets.to_dict(),
            "by_frame": {name: scores.to_dict() for name, scores in self.by_frame.items()},
            "by_role": {name: scores.to_dict() for name, scores in self.by_role.items()},
            "signature": self.signature,
            "other": self.other and self.other.to_dict(),
            "p_values": self.p_values,
            "targets_with_frames": self.targets_with_frames and self.targets_with_frames.to_dict(),
            "calibration_error": self.calibration_error,
            **({"diagnostics": self.diagnostics.to_dict()} if self.diagnostics else {}),
        }


class EvaluationCounts:
    """One system's counts, kept per sentence and per annotation for the significance tests.

    Attributes:
        sentences: The gold sentences with their annotation pairs.
        scored_pairs: The pairs of each sentence, with their items.
        role_counts: The role counts of each sentence.
        frame_matches: For each gold annotation, whether its frame was predicted.
        exact_matches: For each gold annotation with known roles, whether the match is exact.
    """

    def __init__(
        self, sentences: list[PairedSentence], scorer: str, frames: Inventory | None
    ) -> None:
        """Score the annotation pairs of all sentences.

        Args:
            sentences: The gold sentences with their annotation pairs.
            scorer: `"spans"`, `"heads"` or `"sesame"`.
            frames: The inventory from which `"sesame"` reads core types.
        """
        self.sentences = sentences
        self.scored_pairs: list[list[ScoredPair]] = []
        self.role_counts: list[MatchCounts] = []
        self.frame_matches: list[bool] = []
        self.exact_matches: list[bool] = []
        self._target_counts: list[MatchCounts] = []
        self._framed_target_counts: list[MatchCounts] = []
        self._calibration_points: list[tuple[float, float]] = []
        self._by_frame, self._by_role = _GroupedCounts(item_field=0), _GroupedCounts(item_field=1)
        for sentence in sentences:
            self._add_sentence(sentence, scorer, frames)

    def build_report(self, signature: str) -> Report:
        """Compute the metrics from the counts.

        Args:
            signature: The signature to store in the report.

        Returns:
            The report of this system alone, without `other` and `p_values`.
        """
        role_scores = compute_scores(self.role_counts)
        has_targets = bool(self._target_counts)
        return Report(
            frame_accuracy=_to_percentage(sum(self.frame_matches), len(self.frame_matches)),
            precision=role_scores.precision,
            recall=role_scores.recall,
            f1=role_scores.f1,
            exact_match=_to_percentage(sum(self.exact_matches), len(self.exact_matches)),
            annotations=len(self.frame_matches),
            targets=compute_scores(self._target_counts) if has_targets else None,
            by_frame=self._by_frame.compute_scores(),
            by_role=self._by_role.compute_scores(),
            signature=signature,
            targets_with_frames=compute_scores(self._framed_target_counts) if has_targets else None,
            calibration_error=_compute_calibration_error(self._calibration_points),
        )

    def _add_sentence(self, paired: PairedSentence, scorer: str, frames: Inventory | None) -> None:
        text, graph = paired.gold.text, paired.gold.graph
        scored_pairs = []
        for gold, predicted in paired.pairs:
            is_frame_correct = has_same_frame(gold, predicted)
            if paired.gold.all_targets:
                self._target_counts.append((bool(gold and predicted), bool(predicted), bool(gold)))
                self._framed_target_counts.append((is_frame_correct, bool(predicted), bool(gold)))
            if gold:
                self.frame_matches.append(is_frame_correct)
            roles_unknown = gold is not None and gold.roles_unknown
            if roles_unknown and scorer != "sesame":  # open-sesame scores these as having no roles.
                scored_pairs.append(ScoredPair(gold, predicted, {}, {}))
                continue
            expected = extract_items(text, gold, scorer, frames, graph)
            actual = extract_items(text, predicted, scorer, frames, graph)
            scored_pairs.append(pair := ScoredPair(gold, predicted, expected, actual))
            self._by_frame.add_items(pair.item_sets)
            self._by_role.add_items(pair.item_sets)
            if roles_unknown:
                continue
            if gold:
                self.exact_matches.append(is_frame_correct and expected == actual)
            if predicted and predicted.confidence is not None:
                role_f1 = _compute_f1(*pair.counts) / 100 if expected or actual else 1.0
                self._calibration_points.append((predicted.confidence, is_frame_correct * role_f1))
        self.scored_pairs.append(scored_pairs)
        self.role_counts.append(_sum_counts(pair.counts for pair in scored_pairs))


class _GroupedCounts:
    """Item weights summed by one field of `Item`: 0 for the frame, 1 for the role name."""

    def __init__(self, item_field: int) -> None:
        self._item_field = item_field
        self._totals: list[dict[str, float]] = [defaultdict(float) for _ in range(3)]

    def add_items(self, item_sets: Iterable[dict[Item, float]]) -> None:
        """Add the matched, predicted and gold items of one annotation pair."""
        for totals, items in zip(self._totals, item_sets, strict=True):
            for item, weight in items.items():
                totals[str(item[self._item_field])] += weight

    def compute_scores(self) -> dict[str, Scores]:
        """Return the scores of each group, in descending order of gold count."""
        matched, predicted, gold = self._totals
        names = sorted({*predicted, *gold}, key=lambda name: (-gold[name], name))
        return {
            name: compute_scores([(matched[name], predicted[name], gold[name])]) for name in names
        }


def _sum_counts(rows: Iterable[MatchCounts]) -> MatchCounts:
    matched = predicted = gold = 0.0
    for row in rows:
        matched, predicted, gold = matched + row[0], predicted + row[1], gold + row[2]
    return matched, predicted, gold


def compute_scores(rows: Iterable[MatchCounts]) -> Scores:
    """Micro-average counts.

    Args:
        rows: The counts of sentences or annotations.

    Returns:
        Their precision, recall and F1.
    """
    matched, predicted, gold = _sum_counts(rows)
    precision, recall = _to_percentage(matched, predicted), _to_percentage(matched, gold)
    return Scores(precision, recall, _compute_f1(matched, predicted, gold), gold)


def _compute_f1(matched: float, predicted: float, gold: float) -> float:
    return _to_percentage(2 * matched, predicted + gold)


def _to_percentage(numerator: float, denominator: float) -> float:
    return 100 * numerator / denominator if denominator else 0.0


def _compute_calibration_error(points: Sequence[tuple[float, float]]) -> float | None:
    """Return the expected calibration error of (confidence, correctness) pairs in [0, 1]."""
    gaps = [0.0] * CALIBRATION_BIN_COUNT
    for confidence, correctness in points:
        bin_index = min(max(int(confidence * CALIBRATION_BIN_COUNT), 0), CALIBRATION_BIN_COUNT - 1)
        gaps[bin_index] += confidence - correctness
    return sum(map(abs, gaps)) / len(points) if points else None
