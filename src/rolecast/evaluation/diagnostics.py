"""What a score does not say: its margins, its breakdown by role, the errors and its limits."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rolecast.data.sentence import Annotation, has_overlap
from rolecast.evaluation.error_analysis import (
    Confusions,
    LabelingError,
    count_frame_confusions,
    count_role_confusions,
    find_errors,
)
from rolecast.evaluation.margins import compute_margins
from rolecast.evaluation.metrics import EvaluationCounts, MatchCounts, compute_scores

_MAX_LISTED_WORDS = 5


class Estimate(NamedTuple):
    """Role scores in percent, with the half-width of the F1 score's 95% confidence interval.

    Attributes:
        precision: The share of predicted items that are correct.
        recall: The share of gold items that were predicted.
        f1: The harmonic mean of `precision` and `recall`.
        margin: The margin of `f1`.
        gold: The number of gold items.
        predicted: The number of predicted items.
    """

    precision: float
    recall: float
    f1: float
    margin: float
    gold: float
    predicted: float

    @classmethod
    def from_counts(cls, rows: Sequence[MatchCounts]) -> "Estimate":
        """Compute the scores and the margin.

        Args:
            rows: The counts of each sentence.

        Returns:
            The estimate.
        """
        scores, margin = compute_scores(rows), compute_margins(rows)["f1"]
        predicted = sum(row[1] for row in rows)
        return cls(scores.precision, scores.recall, scores.f1, margin, scores.gold, predicted)

    def format_cells(self) -> list[str]:
        """Format the estimate as a table row.

        Returns:
            The gold count, precision, recall, F1 and margin, with "-" for an undefined score.
        """
        return [
            f"{self.gold:,g}",
            f"{self.precision:.0f}" if self.predicted else "-",
            f"{self.recall:.0f}" if self.gold else "-",
            f"{self.f1:.0f}",
            f"± {self.margin:.0f}",
        ]

    def to_dict(self) -> dict[str, float]:
        """Serialize the estimate.

        Returns:
            The fields by name.
        """
        return self._asdict()


@dataclass(slots=True)
class Diagnostics:
    """The analysis of one system's predictions.

    Attributes:
        method: How the predictions were made, as a sentence.
        margins: The margins of the role `"precision"`, `"recall"` and `"f1"`.
        frames: The role scores of each frame, in descending order of gold count.
        roles: For each frame, the scores of each of its roles, in the same order.
        errors: The incorrect targets: the suspect ones first, and then by descending cost.
        frame_confusions: The number of targets with each gold and predicted frame.
        role_confusions: The number of fillers with each gold and predicted role name, for targets
            whose frame is correct.
        unscored_targets: How often each word was predicted as a target where the gold data says
            nothing about it.
        notes: What the scores cannot show.
        threshold_curve: The scores at each confidence threshold, if there are confidences.
        learning_curve: The scores by the number of training sentences, if that was measured.
        advice: What to annotate or check next.
    """

    method: str
    margins: dict[str, float]
    frames: dict[str, Estimate]
    roles: dict[str, dict[str, Estimate]]
    errors: list[LabelingError]
    frame_confusions: Confusions
    role_confusions: Confusions
    unscored_targets: Counter[str]
    notes: list[str]
    threshold_curve: dict[float, Estimate] = field(default_factory=dict)
    learning_curve: dict[int, Estimate] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Serialize the analysis.

        Returns:
            The JSON-compatible object that `rolecast evaluate --json` prints as `diagnostics`.
        """
        return {
            "method": self.method,
            "margins": self.margins,
            "frames": _serialize_estimates(self.frames),
            "roles": {frame: _serialize_estimates(roles) for frame, roles in self.roles.items()},
            "frame_confusions": _serialize_confusions(self.frame_confusions),
            "role_confusions": _serialize_confusions(self.role_confusions),
            "threshold_curve": _serialize_curve("threshold", self.threshold_curve),
            "learning_curve": _serialize_curve("sentences", self.learning_curve),
            "unscored_targets": dict(self.unscored_targets.most_common()),
            "errors": [error.to_dict() for error in self.errors],
            "notes": self.notes,
            "advice": self.advice,
        }


def build_diagnostics(counts: EvaluationCounts, method: str) -> Diagnostics:
    """Analyze one system's predictions.

    Args:
        counts: The scored predictions.
        method: How they were made, as a sentence.

    Returns:
        The analysis, without curves and advice.
    """
    errors: list[LabelingError] = []
    unscored_targets: Counter[str] = Counter()
    for sentence, sentence_pairs in zip(counts.sentences, counts.scored_pairs, strict=True):
        errors += find_errors(sentence.gold, sentence_pairs, sentence.unscored)
        unscored_targets.update(
            sentence.gold.words(prediction.target).lower()
            for prediction in sentence.unscored
            if not _overlaps_target(prediction, sentence.gold.annotations)
        )
    errors.sort(key=lambda error: (not error.is_suspect, -error.cost))
    pairs = [pair for sentence_pairs in counts.scored_pairs for pair in sentence_pairs]
    frames = {frame: estimate for (frame,), estimate in _estimate_groups(counts, 1).items()}
    roles: dict[str, dict[str, Estimate]] = {frame: {} for frame in frames}
    for (frame, role), estimate in _estimate_groups(counts, 2).items():
        roles[frame][role] = estimate
    return Diagnostics(
        method=method,
        margins=compute_margins(counts.role_counts),
        frames=frames,
        roles=roles,
        errors=errors,
        frame_confusions=count_frame_confusions(pairs),
        role_confusions=count_role_confusions(pairs, errors),
        unscored_targets=unscored_targets,
        notes=_describe_limits(counts, unscored_targets),
    )


def format_frequent_words(word_counts: Counter[str]) -> str:
    """List the most frequent few of some words.

    Args:
        word_counts: How often each word occurred.

    Returns:
        The quoted words, each with its count if that is above 1.
    """
    return ", ".join(
        f"'{word}'" + (f" ({count})" if count > 1 else "")
        for word, count in word_counts.most_common(_MAX_LISTED_WORDS)
    )


def _overlaps_target(prediction: Annotation, annotations: Sequence[Annotation]) -> bool:
    return any(has_overlap(prediction.target, annotation.target) for annotation in annotations)


def _estimate_groups(counts: EvaluationCounts, key_length: int) -> dict[tuple[str, ...], Estimate]:
    """Score the items by frame if `key_length` is 1, or by frame and role if it is 2."""
    rows: dict[tuple[str, ...], list[MatchCounts]] = defaultdict(list)
    for pairs in counts.scored_pairs:
        totals: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        for pair in pairs:
            for column, items in enumerate(pair.item_sets):
                for (frame, role, _), weight in items.items():
                    totals[(frame, role)[:key_length]][column] += weight
        for key, (matched, predicted, gold) in totals.items():
            rows[key].append((matched, predicted, gold))
    estimates = {key: Estimate.from_counts(group_rows) for key, group_rows in rows.items()}
    return dict(sorted(estimates.items(), key=lambda item: (-item[1].gold, item[0])))


def _describe_limits(counts: EvaluationCounts, unscored_targets: Counter[str]) -> list[str]:
    sentences = [sentence.gold for sentence in counts.sentences]
    notes = []
    if partial_count := sum(not sentence.all_targets for sentence in sentences):
        note = (
            f"{partial_count:,} of the {len(sentences):,} sentences do not mark every target. "
            "There, a false target is scored only on a negative, so precision on your text is "
            "probably lower, and recall covers only the words that you chose to mark."
        )
        if unscored_targets:
            note += (
                f" Predicted targets that could not be scored: {unscored_targets.total():,}, "
                f"such as {format_frequent_words(unscored_targets)}."
            )
        notes.append(note)
    elif all(sentence.annotations for sentence in sentences):
        notes.append(
            "Every sentence has a target, so the scores do not show how often a sentence without "
            "one gets a false target."
        )
    if predicted_count := sum(sentence.is_pseudo_labeled for sentence in sentences):
        notes.append(
            f"{predicted_count:,} of the gold sentences have a model's predictions as labels, so "
            "the scores measure agreement with that model."
        )
    return notes


def _serialize_estimates(estimates: dict[str, Estimate]) -> dict[str, dict[str, float]]:
    return {name: estimate.to_dict() for name, estimate in estimates.items()}


def _serialize_curve(axis_name: str, curve: dict[Any, Estimate]) -> list[dict[str, float]]:
    return [{axis_name: value, **estimate.to_dict()} for value, estimate in curve.items()]


def _serialize_confusions(confusions: Confusions) -> list[dict[str, Any]]:
    return [
        {"gold": gold or None, "predicted": predicted or None, "count": count}
        for (gold, predicted), count in confusions.most_common()
    ]
