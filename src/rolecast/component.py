"""The spaCy component: `nlp.add_pipe("rolecast")` fills `doc._.frames` and `doc.spans`.

A frame is stored on the first token of its target, with offsets relative to that token. spaCy
moves token extensions when it slices or joins documents, so the frame stays with its words.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span, Token

from rolecast.data.sentence import Annotation, Role, Sentence

if TYPE_CHECKING:
    from rolecast.model import Model

# A frame as JSON values. Its "target" and each of its "roles" is a list of [start, text] pairs.
FrameRecord = dict[str, Any]

_MAX_BATCH_SIZE = 500


class DocFrame(FrameRecord):
    """An element of `doc._.frames`. It is a dict, so that `Doc.to_json` can serialize it.

    Attributes:
        name: The frame's name.
        confidence: The annotation's confidence.
        factuality: "negated", "possible", or None if the event is asserted.
        target: The target's spans.
        roles: The spans of each role, by name.
        referents: For the roles that have any, the spans of the names that their fillers refer to.
        role_values: For the roles that have any, the values of their fillers.
    """

    def __init__(self, doc: Doc, record: FrameRecord) -> None:
        """Resolve a record's offsets to spans.

        Args:
            doc: The document.
            record: The frame, with offsets into `doc.text`.
        """
        super().__init__(record)
        self.name: str = record["name"]
        self.confidence: float = record["confidence"]
        self.factuality: str | None = record["factuality"]
        self.target = _to_spans(doc, record["target"])
        self.roles = {name: _to_spans(doc, pairs) for name, pairs in record["roles"].items()}
        self.referents = {
            name: _to_spans(doc, pairs) for name, pairs in record["referents"].items()
        }
        self.role_values: dict[str, list[str]] = record.get("role_values", {})


class Component:
    """A pipeline component that labels `doc.text`, independently of the other components."""

    def __init__(
        self, model: str | Path, spans_key: str, min_confidence: float, references: bool = True
    ) -> None:
        """Register the extensions. The model is loaded on first use.

        Args:
            model: As for `rolecast.load`.
            spans_key: The group of `doc.spans` that receives targets and roles.
            min_confidence: Annotations and roles with a lower confidence are omitted.
            references: Whether to resolve references.
        """
        self.source = model
        self.spans_key = spans_key
        self.min_confidence = min_confidence
        self.references = references
        self._models_by_pid: dict[int, Model] = {}  # A model's threads do not survive a fork.
        Token.set_extension("rolecast", default=None, force=True)
        Doc.set_extension("frames", getter=_get_frames, setter=_set_frames, force=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Component, (self.source, self.spans_key, self.min_confidence, self.references)

    def __call__(self, doc: Doc) -> Doc:
        """Label a document in place.

        Args:
            doc: The document.

        Returns:
            The same document.
        """
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        """Label a stream of documents in place.

        Args:
            docs: The documents.
            batch_size: The number of sentences that are labeled together.

        Yields:
            The same documents, in order.
        """
        lookahead, inputs = tee((doc, _split_doc(doc, index)) for index, doc in enumerate(docs))
        results = self._get_model().pipe(
            (text for _, segments in lookahead for _, text in segments),
            batch_size=min(batch_size, _MAX_BATCH_SIZE),
            min_confidence=self.min_confidence,
            references=self.references,
        )
        for doc, segments in inputs:
            previous_spans = set(_iter_labeled_spans(doc))
            doc._.frames = [
                _to_record(result.text, annotation, start)
                for (start, _), result in zip(segments, results, strict=False)
                for annotation in result.annotations
            ]
            spans = [
                span for span in doc.spans.get(self.spans_key, ()) if span not in previous_spans
            ]
            doc.spans[self.spans_key] = [*spans, *_iter_labeled_spans(doc)]
            yield doc

    def to_disk(self, path: str | Path, **kwargs: Any) -> None:
        """Save the model with the pipeline.

        Args:
            path: The component's directory.
            **kwargs: Passed by spaCy, and ignored.
        """
        self._get_model().save(path)

    def from_disk(self, path: str | Path, **kwargs: Any) -> "Component":
        """Use the model that `to_disk` saved.

        Args:
            path: The component's directory.
            **kwargs: Passed by spaCy, and ignored.

        Returns:
            This component.
        """
        self.source = Path(path).resolve()
        self._models_by_pid.clear()
        return self

    def _get_model(self) -> "Model":
        # spaCy imports this module for every pipeline, so the import is deferred.
        from rolecast.model import load

        if os.getpid() not in self._models_by_pid:
            self._models_by_pid[os.getpid()] = load(self.source)
        return self._models_by_pid[os.getpid()]


@Language.factory(
    "rolecast",
    default_config={
        "model": "framenet:1.7",
        "spans_key": "sc",
        "min_confidence": 0.0,
        "references": True,
    },
    assigns=["doc._.frames", "doc.spans"],
)
def make_component(
    nlp: Language, name: str, model: str, spans_key: str, min_confidence: float, references: bool
) -> Component:
    """Create the component for `nlp.add_pipe`.

    Args:
        nlp: The pipeline.
        name: The component's name in the pipeline.
        model: As for `rolecast.load`.
        spans_key: The group of `doc.spans` that receives targets and roles.
        min_confidence: Annotations and roles with a lower confidence are omitted.
        references: Whether to resolve references.

    Returns:
        The component.
    """
    return Component(model, spans_key, min_confidence, references)


def _split_doc(doc: Doc, doc_index: int) -> list[tuple[int, str | Sentence]]:
    """Return the pipeline's sentences with their offsets, or else the whole text."""
    if doc.has_annotation("SENT_START"):
        return [
            (
                span.start_char,
                Sentence(span.text, extra={"doc": doc_index, "offset": span.start_char}),
            )
            for span in doc.sents
        ]
    return [(0, doc.text)]


def _to_record(text: str, annotation: Annotation, offset: int = 0) -> FrameRecord:
    """Convert an annotation of `text`, which starts at `offset` in the document."""
    roles: dict[str, list[Any]] = {}
    referents: dict[str, list[Any]] = {}
    values: dict[str, list[str]] = {}
    for role in annotation.roles:
        pairs = [[offset + start, text[start:end]] for start, end in role.spans]
        roles.setdefault(role.name, []).extend(pairs)
        if role.referent:
            referents.setdefault(role.name, []).append([role.referent.span[0], role.referent.text])
        if role.value is not None:
            values.setdefault(role.name, []).append(role.value)
    return {
        "name": annotation.frame,
        "target": [[offset + start, text[start:end]] for start, end in annotation.target],
        "roles": roles,
        "referents": referents,
        "role_values": values,
        "confidence": annotation.confidence,
        "factuality": annotation.factuality,
    }


def _map_pairs(record: FrameRecord, function: Callable[[list[Any]], list[Any]]) -> FrameRecord:
    """Apply `function` to the target and to each role and referent, and drop empty results."""
    mapped: FrameRecord = {"target": function(record["target"])}
    for key in ("roles", "referents"):
        results = {name: function(pairs) for name, pairs in record.get(key, {}).items()}
        mapped[key] = {name: pairs for name, pairs in results.items() if pairs}
    return record | mapped


def _shift_record(record: FrameRecord, offset: int) -> FrameRecord:
    return _map_pairs(record, lambda pairs: [[start + offset, text] for start, text in pairs])


def _set_frames(doc: Doc, records: Iterable[FrameRecord]) -> None:
    doc.user_data.pop("rolecast", None)
    for token in doc:
        if token._.rolecast:
            token._.rolecast = None
    for record in records:
        if target := _to_spans(doc, record["target"]):
            token = target[0][0]
            token._.rolecast = [*(token._.rolecast or ()), _shift_record(record, -token.idx)]


def _get_frames(doc: Doc) -> list[DocFrame]:
    doc_text = doc.text

    def filter_pairs(pairs: list[Any]) -> list[Any]:
        """Drop the spans that were lost when `doc` was sliced from a larger document."""
        return [
            [start, text]
            for start, text in pairs
            if start >= 0 and doc_text.startswith(text, start)
        ]

    records = [
        _shift_record(record, token.idx) for token in doc for record in token._.rolecast or ()
    ]
    # Release 0.1.0 stored frames in `user_data`.
    for name, target, roles, confidence in doc.user_data.get("rolecast", ()):
        roles = tuple(Role(*role) for role in roles)
        records.append(_to_record(doc_text, Annotation(name, target, roles, confidence=confidence)))
    records = [_map_pairs(record, filter_pairs) for record in records]
    return [DocFrame(doc, record) for record in records if record["target"]]


def _to_spans(doc: Doc, pairs: Iterable[Any]) -> list[Span]:
    spans = (
        doc.char_span(start, start + len(text), alignment_mode="expand") for start, text in pairs
    )
    return [span for span in spans if span]


def _iter_labeled_spans(doc: Doc) -> Iterator[Span]:
    """Yield each target labeled with its frame, and each filler labeled with its role."""
    for frame in doc._.frames:
        for label, spans in [(frame.name, frame.target), *frame.roles.items()]:
            yield from (Span(doc, span.start, span.end, label) for span in spans)
