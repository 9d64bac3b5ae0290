"""Building and filtering predictions, and hiding gold labels from a labeler."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, Self

from rolecast.data.events import build_event_rows
from rolecast.data.sentence import Annotation, Role, Sentence
from rolecast.formats.bio import to_allennlp
from rolecast.formats.jsonl import annotation_to_record
from rolecast.labelers.interface import Given


def build_prediction(
    annotation: Annotation, frame: str, roles: tuple[Role, ...], confidence: float, heads_only: bool
) -> Annotation:
    """Create a predicted annotation for the target of an existing one.

    Args:
        annotation: The source of the target, lemma, part of speech and extra fields.
        frame: The predicted frame.
        roles: The predicted roles.
        confidence: The probability that the prediction is correct.
        heads_only: Whether `roles` cover head words rather than phrases.

    Returns:
        A new annotation, without the fields that described the roles of `annotation`.
    """
    return Annotation(
        frame,
        annotation.target,
        roles,
        annotation.lemma,
        annotation.pos,
        heads_only,
        confidence=round(confidence, 4),
        extra={name: value for name, value in annotation.extra.items() if name != "reviewed"},
    )


def strip_labels(sentence: Sentence, given: Given | None) -> Sentence:
    """Remove the labels that a labeler must predict.

    Args:
        sentence: The input sentence.
        given: The labels to keep: the targets, the targets and frames, or none.

    Returns:
        A copy of `sentence`. Its remaining annotations have no roles and a confidence of 0.
    """
    annotations = [
        build_prediction(annotation, annotation.frame if given == "frames" else "", (), 0, False)
        for annotation in (sentence.annotations if given else ())
    ]
    all_targets = bool(given) and sentence.all_targets
    return replace(sentence, annotations=annotations, all_targets=all_targets)


def filter_by_confidence(sentence: Sentence, min_confidence: float) -> Sentence:
    """Remove the predicted annotations and roles whose confidence is below a threshold.

    Args:
        sentence: A labeled sentence.
        min_confidence: The lowest confidence that is kept.

    Returns:
        A copy of `sentence`, with `all_targets` cleared if an annotation was removed.
    """

    def is_confident(label: Annotation | Role) -> bool:
        return label.confidence is None or label.confidence >= min_confidence

    annotations = [
        replace(annotation, roles=tuple(filter(is_confident, annotation.roles)))
        for annotation in filter(is_confident, sentence.annotations)
    ]
    all_targets = sentence.all_targets and len(annotations) == len(sentence.annotations)
    return replace(sentence, annotations=annotations, all_targets=all_targets)


@dataclass(slots=True)
class LabelledText(Sentence):
    """A labeled text of any number of sentences. Its annotations have offsets into the whole text.

    Attributes:
        sentences: The labeled sentences, each with offsets into its own text.
    """

    sentences: list[Sentence] = field(default_factory=list, repr=False)

    @classmethod
    def from_sentences(cls, document: Sentence, parts: list[tuple[int, Sentence]]) -> Self:
        """Combine the labeled sentences of a text.

        Args:
            document: The input text.
            parts: Each labeled sentence with its start offset in `document`.

        Returns:
            The text with the annotations of all its sentences.
        """
        annotations = [
            annotation.map_offsets(partial(add, start))
            for start, sentence in parts
            for annotation in sentence.annotations
        ]
        return cls(
            document.text,
            document.id,
            annotations,
            document.graph,
            extra=document.extra,
            sentences=[sentence for _, sentence in parts],
        )

    def rows(self) -> list[dict[str, Any]]:
        """Return the rows of `label --to events`: one per annotation, a key per filled role."""
        return [row for sentence in self.sentences for row in build_event_rows(sentence)]

    def to_dict(self) -> dict[str, Any]:
        """Return "text" and "annotations" as JSON values, with the fields of JSON Lines."""
        records = json.dumps(list(map(annotation_to_record, self.annotations)))
        return {"text": self.text, "annotations": json.loads(records)}  # Tuples become lists.

    def to_allennlp(self) -> dict[str, Any]:
        """Return AllenNLP's output: "words", and "verbs" with the BIO tags of each predicate."""
        return to_allennlp(self)
