"""Reader for one FrameNet XML file: a full-text document or the exemplars of a lexical unit."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from rolecast.data.sentence import Annotation, Negative, Role, Sentence, Span
from rolecast.formats.annotation_notes import apply_note
from rolecast.formats.jsonl import loads
from rolecast.formats.safe_xml import Element, get_local_name, iter_elements
from rolecast.formats.sources import MalformedRecordError, Source, validate_record_length

NAMESPACE = "http://framenet.icsi.berkeley.edu"
# Extensions for fields that the schema lacks. Other readers ignore them.
NOTE_LABEL = "rolecast"  # A label on the layer Other, whose cBy attribute holds a JSON note.
SOME_TARGETS_LAYER = "SomeTargets"  # In the first annotation set, if not all targets are annotated.
REJECTED_LAYER = "Rejected"  # In the first annotation set, per negative. Labels name the frame.
PARTS_OF_SPEECH = {
    "v": "VERB",
    "n": "NOUN",
    "a": "ADJ",
    "adv": "ADV",
    "prep": "ADP",
    "num": "NUM",
    "art": "DET",
    "c": "CCONJ",
    "scon": "SCONJ",
    "pron": "PRON",
    "intj": "INTJ",
    "avp": "PART",
    "idio": "X",
    "ccon": "CCONJ",
}
_SOME_TARGETS_PATH = f"{{*}}annotationSet/{{*}}layer[@name='{SOME_TARGETS_LAYER}']"
_REJECTED_PATH = f"{{*}}annotationSet/{{*}}layer[@name='{REJECTED_LAYER}']"
_BRACKETED_TEXT = re.compile(r"(\[[^\]]*\]|\(+[^)]*\)+)")


class _InvalidAnnotationError(Exception):
    """An annotation set that is skipped and counted. The releases contain a few."""


@cache
def parse_lexical_unit(name: str) -> tuple[str | None, str | None]:
    """Split the name of a lexical unit.

    Args:
        name: A name such as "count (on).v".

    Returns:
        The lemma without bracketed text and the universal part of speech, such as
        `("count", "VERB")`. Either is None if it is missing.
    """
    words, _, suffix = name.rpartition(".") if "." in name else (name, "", "")
    lemma = " ".join(_BRACKETED_TEXT.sub("", words).replace("_", " ").lower().split())
    return lemma or None, PARTS_OF_SPEECH.get(suffix.lower())


def read_framenet(source: Source) -> Iterator[Sentence]:
    """Read a FrameNet XML file.

    Args:
        source: A file with the root `<fullTextAnnotation>` or `<lexUnit>`.

    Yields:
        Its sentences.

    Raises:
        RolecastError: If the XML is malformed or has another root.
    """
    root = None
    for element in iter_elements(source, "sentence"):
        if root is None:
            root = element.getroottree().getroot()
            if get_local_name(root) not in ("fullTextAnnotation", "lexUnit"):
                raise source.make_error(
                    None,
                    f"this is XML with the root <{get_local_name(root)}>, but FrameNet's "
                    "<fullTextAnnotation> or <lexUnit>, SALSA's <corpus>, PropBank's <frameset> "
                    "or the BNC's <bncDoc> is expected.",
                )
            lexical_unit = dict(root.attrib) if get_local_name(root) == "lexUnit" else {}
        if element is not root:
            try:
                yield _parse_sentence(element, lexical_unit, source)
            except MalformedRecordError as error:
                raise source.make_error(element.sourceline, error) from None


def _parse_sentence(element: Element, lexical_unit: dict[str, str], source: Source) -> Sentence:
    """Parse a sentence. `lexical_unit` holds the attributes of `<lexUnit>`, if it is the root."""
    text = element.findtext("{*}text") or ""
    validate_record_length(text)
    by_target: dict[tuple[Span, ...], Annotation] = {}
    for annotation_set in element.iterchildren("{*}annotationSet"):
        try:
            annotation = _parse_annotation(annotation_set, lexical_unit, len(text))
        except _InvalidAnnotationError as error:
            source.warnings[str(error)] += 1
            continue
        if annotation is None:
            continue
        if existing := by_target.get(annotation.target):
            source.warnings["annotation of a target that already has one"] += 1
            annotation = max(existing, annotation, key=_measure_completeness)
        by_target[annotation.target] = annotation
    sentence_id = element.get("ID") or f"{source.name}:{element.sourceline}"
    if lexical_unit:  # One sentence can be an exemplar of several lexical units.
        sentence_id = f"lu{lexical_unit.get('ID', '')}:{sentence_id}"
    sentence = Sentence(text, element.get("externalID") or sentence_id, list(by_target.values()))
    if not lexical_unit:
        sentence.all_targets = bool(by_target) and element.find(_SOME_TARGETS_PATH) is None
        sentence.rejected = list(_iter_negatives(element, len(text), source.warnings))
    return sentence


def _measure_completeness(annotation: Annotation) -> tuple[bool, int]:
    return not annotation.roles_unknown, len(annotation.roles)


def _iter_negatives(
    sentence: Element, text_length: int, skipped: Counter[str]
) -> Iterator[Negative]:
    for layer in sentence.iterfind(_REJECTED_PATH):
        try:
            if target := _parse_target_spans(layer, text_length):
                yield Negative(tuple(sorted(target)), layer[0].get("name", ""))
        except _InvalidAnnotationError as error:
            skipped[str(error)] += 1


def _parse_annotation(
    element: Element, lexical_unit: dict[str, str], text_length: int
) -> Annotation | None:
    if element.get("cxnID"):
        raise _InvalidAnnotationError("annotation of a construction, not of a frame")
    target: set[Span] = set()
    roles: list[Role] = []
    note: dict[str, Any] = {}
    has_target_layer = False
    for layer in element:
        name = layer.get("name", "").lower()  # FrameNet Brasil uses lowercase.
        if name == "target":
            has_target_layer = True
            target |= _parse_target_spans(layer, text_length)
        elif name == "fe":
            roles += _parse_roles(layer, text_length)
        elif name == "other" and len(layer) and layer[0].get("name") == NOTE_LABEL:
            note = loads(layer[0].get("cBy", "{}"))
    # Newer files of FrameNet Brasil have the target's offsets on the annotation set.
    if not target and (span := _parse_span(element, text_length, "target")):
        target.add(span)
    if not target:
        if has_target_layer or roles or element.get("frameName"):
            raise _InvalidAnnotationError("annotation without a target")
        return None  # This set holds the sentence's part-of-speech tags.
    annotation = Annotation(
        element.get("frameName") or lexical_unit.get("frame", ""),
        tuple(sorted(target)),
        tuple(roles),
        *parse_lexical_unit(element.get("luName") or lexical_unit.get("name", "")),
        roles_unknown=element.get("status") == "UNANN",
    )
    return apply_note(note, annotation) if note else annotation


def _parse_roles(layer: Element, text_length: int) -> list[Role]:
    """Parse an FE layer, in which labels with the same name form one discontinuous role."""
    rank = _parse_integer(layer.get("rank", "1"))
    spans_by_name: dict[str, set[Span]] = {}
    roles = []
    for label in layer:
        name = label.get("name")
        if not name or name.isspace():
            raise _InvalidAnnotationError("annotation with a role that has no name")
        span = _parse_span(label, text_length, "role")
        if span is None:
            null_type = label.get("itype")
            roles.append(Role(name, (), rank, {"itype": null_type} if null_type else {}))
        elif name in spans_by_name:
            spans_by_name[name].add(span)
        else:
            spans_by_name[name] = {span}
            roles.append(Role(name, (span,), rank))
    for role in roles:
        if role.spans:
            role.spans = tuple(sorted(spans_by_name[role.name]))
    return roles


def _parse_target_spans(layer: Element, text_length: int) -> set[Span]:
    return {span for label in layer if (span := _parse_span(label, text_length, "target"))}


def _parse_span(label: Element, text_length: int, description: str) -> Span | None:
    first, last = label.get("start"), label.get("end")
    if not first or not last or first == "-1":  # FrameNet Brasil has -1 for a null instantiation.
        return None
    start, end = _parse_integer(first), _parse_integer(last) + 1  # FrameNet's end is inclusive.
    if not 0 <= start < end <= text_length:
        raise _InvalidAnnotationError(f"annotation with a {description} outside the text")
    return start, end


def _parse_integer(value: str) -> int:
    try:
        return int(value)
    except ValueError:
        raise MalformedRecordError(f"expected an integer, got '{value[:40]}'.") from None
