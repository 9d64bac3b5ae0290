"""Writer for brat collections: a `.txt` and an `.ann` file per document, and a configuration."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, groupby, islice
from pathlib import Path
from string import digits
from typing import Any

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.formats.annotation_notes import build_note
from rolecast.formats.brat.names import (
    DEFAULT_ENTITY_TYPE,
    REJECTED_TYPE,
    escape_frame,
    escape_role,
    escape_type,
    escape_value,
    unescape_name,
    unescape_role,
)
from rolecast.formats.brat.reader import (
    CONFIGURATION_FILE,
    FACTUALITY_BY_ATTRIBUTE,
    NOTE_PREFIX,
    REJECTED_FRAME_ATTRIBUTE,
)
from rolecast.formats.jsonl import dumps
from rolecast.formats.losses import count_losses

_SENTENCES_PER_DOCUMENT = 100  # For sentences without a document. brat renders long ones slowly.
_MAX_GAP_CHARACTERS = 100
_MAX_PATH_DEPTH = 8
_MAX_FILE_NAME_CHARACTERS = 60
_PRESERVED_FIELDS = {"all_targets", "rejected", "role details", "document", "offset", "gap"}
_PRESERVED_FIELDS |= {"entity", "event", "label", "margins", "elsewhere", "attributes", "notes"}
_ATTRIBUTE_BY_FACTUALITY = {value: name for name, value in FACTUALITY_BY_ATTRIBUTE.items()}
_ILLEGAL_IN_DISPLAY_LABEL = re.compile(r"[\0-\x1f|<>]|^!")
_ILLEGAL_IN_FILE_NAME = re.compile(r'[\0-\x1f<>:"\\|?*]|^\.')
_LINE = re.compile(r"[^\n]+")
_Spans = tuple[Span, ...]


def write_brat(sentences: Iterable[Sentence], directory: Path, losses: Counter[str]) -> None:
    """Write sentences as a brat collection.

    Args:
        sentences: The sentences to write.
        directory: The empty output directory.
        losses: Counts of what the format cannot represent, updated in place.
    """
    configuration = _Configuration()
    duplicate_counts: Counter[str] = Counter()
    for name, document_sentences in _group_by_document(sentences):
        stem = name
        while (directory / f"{stem}.txt").exists():
            duplicate_counts[name] += 1
            stem = f"{name}-{duplicate_counts[name] + 1}"
        document = _DocumentWriter(document_sentences, configuration, losses)
        (directory / stem).parent.mkdir(parents=True, exist_ok=True)
        _write_lines(directory / f"{stem}.txt", [document.text])
        _write_lines(directory / f"{stem}.ann", document.lines)
    _write_lines(directory / CONFIGURATION_FILE, configuration.format_annotation_lines())
    _write_lines(directory / "visual.conf", configuration.format_visual_lines())


class _Configuration:
    """The escaped types of a collection. brat can edit only the types that are declared."""

    def __init__(self) -> None:
        self.entity_types = {DEFAULT_ENTITY_TYPE, REJECTED_TYPE}
        self.event_roles: dict[str, set[str]] = {}
        self.attributes: dict[str, set[str]] = {name: set() for name in FACTUALITY_BY_ATTRIBUTE}

    def format_annotation_lines(self) -> Iterator[str]:
        yield from ["[entities]", *sorted(self.entity_types), "", "[relations]"]
        yield "<OVERLAP>\tArg1:<ANY>, Arg2:<ANY>, <OVL-TYPE>:<ANY>\n\n[events]"
        for name, roles in sorted(self.event_roles.items()):
            arguments = ", ".join(f"{role}*:<ANY>" for role in sorted(roles))
            yield f"{name}\t{arguments}".rstrip()
        yield "\n[attributes]"
        for name, values in sorted(self.attributes.items()):
            choices = "|".join(sorted(values - {""}))
            yield f"{name}\tArg:<ANY>" + (f", Value:{choices}" if choices else "")

    def format_visual_lines(self) -> Iterator[str]:
        """Yield the lines of `visual.conf`, by which brat displays names unescaped."""
        types = (*self.entity_types, *self.event_roles, *self.attributes)
        names = {name: unescape_name(name) for name in types}
        names |= {
            role: unescape_role(role) for roles in self.event_roles.values() for role in roles
        }
        yield "[labels]"
        for escaped, name in sorted(names.items()):
            if name != escaped and not _ILLEGAL_IN_DISPLAY_LABEL.search(name):
                yield f"{escaped} | {name}"
        yield "\n[drawing]"


class _DocumentWriter:
    """Builds the `text` and the `.ann` `lines` of one document."""

    def __init__(
        self, sentences: list[Sentence], configuration: _Configuration, losses: Counter[str]
    ) -> None:
        self.configuration = configuration
        self.losses = losses
        self.text, offsets = _build_document_text(sentences)
        self.lines: list[str] = []
        self.id_counters = {prefix: count(1) for prefix in "TEA#"}
        self.bound_ids: dict[tuple[str, _Spans], str] = {}
        self.is_complete = all(sentence.all_targets for sentence in sentences)
        events = []
        for sentence, offset in zip(sentences, offsets, strict=True):
            count_losses(sentence, losses, supported=_PRESERVED_FIELDS)
            for annotation in sentence.annotations:
                events.append((self._allocate_id("E"), annotation, offset))
            for target, frame in sentence.rejected:
                spans = _shift_spans(target, offset)
                bound_id = self._add_text_bound(REJECTED_TYPE, spans, reuse=False)
                if frame:
                    self._add_attribute(REJECTED_FRAME_ATTRIBUTE, bound_id, frame)
        if not (events and self.is_complete):
            complete_count = sum(sentence.all_targets for sentence in sentences)
            losses["mark that a sentence has all its targets"] += complete_count
        # Reversed, so that the first event of a frame and trigger wins.
        self.event_ids = {
            (annotation.frame, _shift_spans(annotation.target, offset)): event_id
            for event_id, annotation, offset in reversed(events)
        }
        for event in events:
            self._add_event(*event)

    def _add_event(self, event_id: str, annotation: Annotation, offset: int) -> None:
        event_type = escape_frame(annotation.frame)
        declared_roles = self.configuration.event_roles.setdefault(event_type, set())
        trigger = self._restore_margins(_shift_spans(annotation.target, offset), annotation.extra)
        fields = [f"{event_type}:{self._add_text_bound(event_type, trigger)}"]
        used_labels: set[str] = set()
        for name, spans, extra in self._iter_fillers(annotation, offset):
            role = escape_role(name)
            label = _choose_label(role, extra.get("label"), used_labels)
            declared_roles.add(role)
            used_labels.add(label)
            fields.append(f"{label}:{self._add_argument(spans, extra)}")
        self.lines.append(f"{event_id}\t{' '.join(fields)}")
        self._add_attributes_and_notes(event_id, annotation)

    def _iter_fillers(
        self, annotation: Annotation, offset: int
    ) -> Iterator[tuple[str, _Spans, dict[str, Any]]]:
        """Yield the role name, document spans and extra fields of fillers in any sentence."""
        for role in annotation.overt_roles:
            yield role.name, _shift_spans(role.spans, offset), role.extra
        for record in _get_extra_field(annotation, "elsewhere", list):
            match record:
                case {"name": str(name), "quotes": [*quotes]} if name and (
                    spans := self._locate_quotes(quotes)
                ):
                    yield name, spans, record
                case _:
                    self.losses["argument in a sentence that is no longer where it was"] += 1

    def _locate_quotes(self, quotes: list[Any]) -> _Spans:
        """Return the spans of `[offset, text]` pairs, or () if any does not match the text."""
        spans = []
        for quote in quotes:
            match quote:
                case [int(start), str(text)] if (
                    start >= 0 and text and self.text.startswith(text, start)
                ):
                    spans.append((start, start + len(text)))
                case _:
                    return ()
        return tuple(spans)

    def _add_argument(self, spans: _Spans, extra: dict[str, Any]) -> str:
        if event_id := self.event_ids.get((str(extra.get("event")), spans)):
            return event_id
        entity_type = escape_type(str(extra.get("entity") or DEFAULT_ENTITY_TYPE))
        self.configuration.entity_types.add(entity_type)
        return self._add_text_bound(entity_type, self._restore_margins(spans, extra))

    def _restore_margins(self, spans: _Spans, extra: dict[str, Any]) -> _Spans:
        """Extend spans over the white space that the reader stripped."""
        offsets = [offset for span in spans for offset in span]
        match extra.get("margins"):
            case [int(left), int(right)] if 0 <= left <= offsets[0] and right >= 0:
                if (before := self.text[offsets[0] - left : offsets[0]]).isspace():
                    offsets[0] -= len(before)
                if (after := self.text[offsets[-1] : offsets[-1] + right]).isspace():
                    offsets[-1] += len(after)
        return tuple(zip(offsets[::2], offsets[1::2], strict=True))

    def _add_attributes_and_notes(self, event_id: str, annotation: Annotation) -> None:
        fields = build_note(annotation, encodes_fillers=True)
        if fields.get("factuality") in _ATTRIBUTE_BY_FACTUALITY:
            self._add_attribute(_ATTRIBUTE_BY_FACTUALITY[fields.pop("factuality")], event_id, "")
        for name, value in _get_extra_field(annotation, "attributes", dict).items():
            self._add_attribute(escape_type(name), event_id, " ".join(str(value).split()))
        if not self.is_complete:
            fields["all_targets"] = False
        notes = [
            " ".join(str(note).split()) for note in _get_extra_field(annotation, "notes", list)
        ]
        if fields:
            notes.append(NOTE_PREFIX + dumps(fields))
        for note in notes:
            self.lines.append(f"{self._allocate_id('#')}\tAnnotatorNotes {event_id}\t{note}")

    def _add_text_bound(self, bound_type: str, spans: _Spans, *, reuse: bool = True) -> str:
        key = bound_type, spans
        if not reuse or key not in self.bound_ids:
            self.bound_ids[key] = self._allocate_id("T")
            # A quote cannot contain a line break.
            fragments = [line for span in spans for line in _LINE.finditer(self.text, *span)]
            self.losses["span over a line break, now discontinuous"] += len(fragments) > len(spans)
            fragment_spans = [fragment.span() for fragment in fragments] or spans
            offsets = ";".join(f"{start} {end}" for start, end in fragment_spans)
            quote = " ".join(fragment[0] for fragment in fragments)
            self.lines.append(f"{self.bound_ids[key]}\t{bound_type} {offsets}\t{quote}")
        return self.bound_ids[key]

    def _add_attribute(self, name: str, owner_id: str, value: str) -> None:
        value = escape_value(value)
        self.configuration.attributes.setdefault(name, set()).add(value)
        self.lines.append(f"{self._allocate_id('A')}\t{name} {owner_id} {value}".rstrip())

    def _allocate_id(self, prefix: str) -> str:
        return f"{prefix}{next(self.id_counters[prefix])}"


def _group_by_document(sentences: Iterable[Sentence]) -> Iterator[tuple[str, list[Sentence]]]:
    for name, group in groupby(sentences, _get_document_name):
        if name:
            yield name, list(group)
        else:
            while batch := list(islice(group, _SENTENCES_PER_DOCUMENT)):
                yield "sentences", batch


def _get_document_name(sentence: Sentence) -> str:
    """Return the sentence's brat document or text file as a safe relative path, or ""."""
    name = sentence.extra.get("document")
    if name is None and "offset" in sentence.extra and "row" not in sentence.extra:
        name = sentence.id.rpartition(":")[0]
    parts = str(name or "").removesuffix(".txt").split("/")[-_MAX_PATH_DEPTH:]
    safe_parts = (_ILLEGAL_IN_FILE_NAME.sub("_", part) for part in parts if part)
    return "/".join(part[:_MAX_FILE_NAME_CHARACTERS] for part in safe_parts)


def _build_document_text(sentences: list[Sentence]) -> tuple[str, list[int]]:
    """Return the text and the sentence offsets, which are the original ones where possible."""
    parts: list[str] = []
    offsets, length = [], 0
    for sentence in sentences:
        offset, gap = sentence.extra.get("offset"), sentence.extra.get("gap")
        gap_length = (
            offset - length if isinstance(offset, int) and _get_document_name(sentence) else -1
        )
        if not (isinstance(gap, str) and len(gap) == gap_length):
            gap = "\n" * (gap_length if 0 <= gap_length <= _MAX_GAP_CHARACTERS else bool(parts))
        offsets.append(length + len(gap))
        parts += gap, sentence.text
        length = offsets[-1] + len(sentence.text)
    return re.sub("[\r\0]", " ", "".join(parts)), offsets


def _choose_label(role: str, original: object, used_labels: set[str]) -> str:
    """Reuse the `original` label if it is valid, or take the first free of Theme, Theme2..."""
    if (
        isinstance(original, str)
        and original.rstrip(digits) == role
        and original not in used_labels
    ):
        return original
    if role not in used_labels:
        return role
    return next(label for number in count(2) if (label := f"{role}{number}") not in used_labels)


def _get_extra_field(annotation: Annotation, name: str, expected_type: type) -> Any:
    value = annotation.extra.get(name)
    return value if isinstance(value, expected_type) else expected_type()


def _shift_spans(spans: _Spans, offset: int) -> _Spans:
    return tuple((start + offset, end + offset) for start, end in spans)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
