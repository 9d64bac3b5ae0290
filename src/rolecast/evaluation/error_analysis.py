"""Classification of the differences between gold and predicted annotations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

from rolecast.data.rendering import render_annotation
from rolecast.data.sentence import Annotation, Role, Sentence, has_overlap
from rolecast.evaluation.metrics import ScoredPair

# From this confidence, a prediction that contradicts the gold annotation puts that in doubt.
SUSPECT_CONFIDENCE = 0.7

ErrorKind = Literal["missed_target", "false_target", "target_span", "frame", "roles"]
Confusions = Counter[tuple[str, str]]
"""Counts by gold name and predicted name, where "" stands for none."""


class RoleError(NamedTuple):
    """A filler that is missing, extra, or has an incorrect name or span.

    Attributes:
        gold: The gold filler, or None for an extra one.
        predicted: The predicted filler that overlaps it, or None for a missing one.
    """

    gold: Role | None
    predicted: Role | None

    @property
    def names(self) -> tuple[str, str]:
        """The gold and the predicted role name, where "" stands for none."""
        return self.gold.name if self.gold else "", self.predicted.name if self.predicted else ""


@dataclass(frozen=True, slots=True)
class LabelingError:
    """A target for which the prediction differs from the gold data.

    Attributes:
        kind: The first stage that failed.
        sentence: The gold sentence.
        gold: The gold annotation, or None for a false target.
        predicted: The prediction, or None for a missed target.
        role_errors: The incorrect fillers, if `kind` is "roles".
        cost: The number of scored items that are missed or false.
    """

    kind: ErrorKind
    sentence: Sentence
    gold: Annotation | None
    predicted: Annotation | None
    role_errors: Sequence[RoleError]
    cost: float

    @property
    def frame(self) -> str:
        """The gold frame, or the predicted frame of a false target."""
        return self._annotation.frame

    @property
    def target_text(self) -> str:
        """The words of the gold target, or those of a false target."""
        return self.sentence.words(self._annotation.target)

    @property
    def is_suspect(self) -> bool:
        """Whether a confident prediction has a target, frame or role name that gold lacks."""
        labels: list[Annotation | Role | None] = [
            error.predicted for error in self.role_errors if len(set(error.names)) == 2
        ]
        if self.kind in ("false_target", "frame"):
            labels.append(self.predicted)
        return any(label and (label.confidence or 0) >= SUSPECT_CONFIDENCE for label in labels)

    @property
    def description(self) -> str:
        """The difference in words."""
        if self.predicted is None:
            return f"Missed target '{self.target_text}'."
        if self.kind == "false_target":
            return f"False target '{self.target_text}'."
        if self.kind == "target_span":
            predicted_text = self.sentence.words(self.predicted.target)
            return f"The target is '{predicted_text}' instead of '{self.target_text}'."
        if self.kind == "frame":
            return f"The frame is {self.predicted.frame} instead of {self.frame}."
        return " ".join(map(_describe_role_error, self.role_errors))

    @property
    def _annotation(self) -> Annotation:
        return next(filter(None, (self.gold, self.predicted)))

    def to_dict(self) -> dict[str, Any]:
        """Serialize the error.

        Returns:
            A JSON-compatible object, with both annotations rendered in brackets.
        """
        return {
            "kind": self.kind,
            "id": self.sentence.id,
            "text": self.sentence.text,
            "description": self.description,
            "gold": self.gold and render_annotation(self.sentence, self.gold),
            "predicted": self.predicted and render_annotation(self.sentence, self.predicted),
            "confidence": self.predicted and self.predicted.confidence,
            "suspect": self.is_suspect,
        }


def find_errors(
    sentence: Sentence, pairs: Sequence[ScoredPair], unscored: Sequence[Annotation]
) -> Iterator[LabelingError]:
    """Classify the incorrect predictions of one sentence.

    Args:
        sentence: The gold sentence.
        pairs: Its gold annotations with their predictions, and its false targets.
        unscored: Its predictions on words that the gold data says nothing about.

    Yields:
        An error for each incorrect pair. A missed target and a prediction of the same event on
        other words are one error.
    """
    extra_pairs = [pair for pair in pairs if pair.gold is None]
    extra_pairs += [ScoredPair(None, prediction, {}, {}) for prediction in unscored]
    misplaced = _pop_misplaced_pairs(pairs, extra_pairs, unscored)
    for index, pair in enumerate(pairs):
        gold, predicted = pair.gold, pair.predicted
        cost = _compute_cost(pair)
        if gold is None:
            continue
        if predicted is None:
            if extra := misplaced.get(index):
                cost += _compute_cost(extra)
                yield LabelingError("target_span", sentence, gold, extra.predicted, (), cost)
            else:
                yield LabelingError("missed_target", sentence, gold, None, (), cost)
        elif gold.frame != predicted.frame:
            yield LabelingError("frame", sentence, gold, predicted, (), cost)
        elif cost:
            role_errors = _pair_fillers(pair, gold, predicted)
            yield LabelingError("roles", sentence, gold, predicted, role_errors, cost)
    for pair in extra_pairs:
        if pair.predicted not in unscored:
            cost = _compute_cost(pair)
            yield LabelingError("false_target", sentence, None, pair.predicted, (), cost)


def count_frame_confusions(pairs: Iterable[ScoredPair]) -> Confusions:
    """Count the targets by their gold and predicted frames.

    Args:
        pairs: The scored pairs of any number of sentences.

    Returns:
        The cells of the confusion matrix, including its diagonal.
    """
    return Counter(
        (pair.gold.frame if pair.gold else "", pair.predicted.frame if pair.predicted else "")
        for pair in pairs
    )


def count_role_confusions(
    pairs: Iterable[ScoredPair], errors: Iterable[LabelingError]
) -> Confusions:
    """Count the fillers of correctly framed targets by their gold and predicted role names.

    Args:
        pairs: The scored pairs of any number of sentences.
        errors: The errors of the same sentences.

    Returns:
        The cells of the confusion matrix. Its diagonal includes fillers with inexact spans.
    """
    confusions = Counter((item[1], item[1]) for pair in pairs for item in pair.matched_items)
    confusions.update(role_error.names for error in errors for role_error in error.role_errors)
    return confusions


def _compute_cost(pair: ScoredPair) -> float:
    matched, predicted, gold = pair.counts
    return predicted + gold - 2 * matched


def _pop_misplaced_pairs(
    pairs: Sequence[ScoredPair], extra_pairs: list[ScoredPair], unscored: Sequence[Annotation]
) -> dict[int, ScoredPair]:
    """Match the indices of missed targets in `pairs` with predictions from `extra_pairs`."""

    def has_overlapping_target(gold: Annotation, predicted: Annotation) -> bool:
        return has_overlap(gold.target, predicted.target)

    def has_same_filler(gold: Annotation, predicted: Annotation) -> bool:
        # An unscored prediction may be a second event, which the gold data does not mark.
        return (gold.frame == predicted.frame and predicted not in unscored) and any(
            gold_role.name == role.name and has_overlap(gold_role.spans, role.spans)
            for gold_role, role in product(gold.overt_roles, predicted.overt_roles)
        )

    matches: dict[int, ScoredPair] = {}
    for is_match in (has_overlapping_target, has_same_filler):
        for index, (gold, predicted, *_) in enumerate(pairs):
            if gold and not predicted and index not in matches:
                for extra in extra_pairs:
                    if extra.predicted and is_match(gold, extra.predicted):
                        matches[index] = extra
                        extra_pairs.remove(extra)
                        break
    return matches


def _pair_fillers(pair: ScoredPair, gold: Annotation, predicted: Annotation) -> list[RoleError]:
    """Pair each missed filler with a false one that overlaps it, preferably of the same role."""

    def list_fillers(annotation: Annotation, items: Iterable[Any]) -> list[Role]:
        return [
            role
            for role in annotation.overt_roles
            if any(name == role.name and has_overlap(spans, role.spans) for _, name, spans in items)
        ]

    missed = list_fillers(gold, pair.gold_items.keys() - pair.predicted_items.keys())
    false = list_fillers(predicted, pair.predicted_items.keys() - pair.gold_items.keys())
    matches: dict[int, Role] = {}
    for has_same_name in (True, False):
        for index, role in enumerate(missed):
            for candidate in false if index not in matches else ():
                is_eligible = (candidate.name == role.name) == has_same_name
                if is_eligible and has_overlap(candidate.spans, role.spans):
                    matches[index] = candidate
                    false.remove(candidate)
                    break
    errors = [RoleError(role, matches.get(index)) for index, role in enumerate(missed)]
    return errors + [RoleError(None, role) for role in false]


def _describe_role_error(error: RoleError) -> str:
    gold_name, predicted_name = error.names
    if not predicted_name:
        return f"{gold_name} is missing."
    if not gold_name:
        return f"{predicted_name} is extra."
    if gold_name == predicted_name:
        return f"{gold_name} has an inexact span."
    return f"{gold_name} is labeled {predicted_name}."
