"""Reader for brat events: a `.txt` file, and an `.ann` file of the same name with offsets."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string import digits
from typing import Any

from rolecast.data.sentence import (
    MAX_SENTENCE_CHARACTERS,
    Annotation,
    Factuality,
    Negative,
    Role,
    Sentence,
    Span,
)
from rolecast.formats.annotation_notes import apply_note
from rolecast.formats.brat.names import REJECTED_TYPE, unescape_frame, unescape_name, unescape_role
from rolecast.formats.brat.standoff import BratEvent, Standoff, read_standoff
from rolecast.formats.jsonl import loads
from rolecast.formats.sources import MalformedRecordError, Source, validate_record_length
from rolecast.text.segmentation import iter_sentence_spans

MAX_DOCUMENT_CHARACTERS = 10_000_000
CONFIGURATION_FILE = "annotation.conf"
REJECTED_FRAME_ATTRIBUTE = "Frame"
NOTE_PREFIX = "rolecast "
# The attribute names of the BioNLP shared tasks.
FACTUALITY_BY_ATTRIBUTE: dict[str, Factuality] = {"Negation": "negated", "Speculation": "possible"}
# Labels whose number is part of the role name: ARG1, C-A0, Partner_2. ARG1_2 is not one.
_NUMBERED_ROLE = re.compile(r"(?i:(?:[CR]-)?A(?:RG)?[0-9])|.*[^0-9][-_.][0-9]+")
_EVENTS_SECTION = re.compile(r"^[ \t]*\[events\](.*?)(?=^[ \t]*\[|\Z)", re.MULTILINE | re.DOTALL)
_DECLARED_ROLE = re.compile(r"(?<![^\s,])([^\s,:?*+{]++)[?*+]?(?:\{[-0-9]*\})?:")


def read_brat(source: Source) -> Iterator[Sentence]:
    """Read one brat document.

    Args:
        source: Either its `.ann` file or its `.txt` file.

    Yields:
        The sentences of the text, with an annotation for each event.

    Raises:
        RolecastError: If one of the two files is missing or malformed, or exceeds a size limit.
    """
    annotation_source = _find_sibling(source, ".ann")
    text_source = _find_sibling(source, ".txt")
    text = _read_text(text_source)
    standoff = read_standoff(annotation_source, text)
    document = _DocumentReader(text_source, text, standoff)
    base_labels = _strip_filler_numbers(standoff, annotation_source.path)
    for event_id, event in standoff.events.items():
        try:
            document.add_event(event_id, event, base_labels)
        except MalformedRecordError as error:
            raise annotation_source.make_error(event.line_number, error) from None
    document.add_negatives()
    for sentence in document.sentences:
        sentence.all_targets = document.is_complete
        sentence.annotations.sort(key=lambda annotation: annotation.target)
        yield sentence


class _DocumentReader:
    """Splits a document into sentences, and assigns its events to them."""

    def __init__(self, source: Source, text: str, standoff: Standoff) -> None:
        self.text = text
        self.standoff = standoff
        self.skipped = source.warnings
        self.is_complete = bool(standoff.events)  # Without events it may be unannotated.
        events, bounds = standoff.events.values(), standoff.text_bounds
        used_ids = {event.trigger_id for event in events}
        used_ids |= {argument_id for event in events for _, argument_id in event.arguments}
        self.negative_ids = [
            bound_id
            for bound_id, bound in bounds.items()
            if bound.type == REJECTED_TYPE and bound_id not in used_ids
        ]
        used_ids.update(self.negative_ids)
        self.spans = {
            bound_id: _strip_spans(bound.spans, text)
            for bound_id, bound in bounds.items()
            if bound_id in used_ids
        }
        self.skipped["entity that is in no event"] += len(bounds) - len(self.spans)
        for name, by_owner in (("attribute", standoff.attributes), ("note", standoff.notes)):
            unused_ids = by_owner.keys() - standoff.events - set(self.negative_ids)
            self.skipped[f"{name} that is not on an event"] += sum(
                len(by_owner[owner_id]) for owner_id in unused_ids
            )
        # Merging keeps sentence boundaries out of triggers and arguments.
        extents = [(spans[0][0], spans[-1][1]) for spans in self.spans.values() if spans]
        segments = _merge_overlapping([*iter_sentence_spans(text, source.warnings), *extents])
        self.sentence_starts = [start for start, _ in segments]
        self.sentences = list(_build_sentences(source, text, segments))

    def add_event(self, event_id: str, event: BratEvent, base_labels: dict[str, str]) -> None:
        if not self.spans[event.trigger_id]:
            self.skipped["event whose trigger has no text"] += 1
            return
        sentence, target = self._locate_spans(self.spans[event.trigger_id])
        annotation = Annotation(unescape_frame(event.type), target)
        annotation.extra = self._compute_margins(event.trigger_id)
        roles = []
        for label, argument_id in event.arguments:
            spans, extra = self._resolve_argument(argument_id)
            if not spans:
                self.skipped["argument that has no text"] += 1
                continue
            role_name = unescape_role(base_labels[label])
            if base_labels[label] != label:
                extra["label"] = label
            argument_sentence, relative_spans = self._locate_spans(spans)
            if argument_sentence is sentence:
                roles.append(Role(role_name, relative_spans, extra=extra))
            else:
                self.skipped["argument in another sentence, which is not used in training"] += 1
                quotes = [[start, self.text[start:end]] for start, end in spans]
                record = {"name": role_name, "quotes": quotes} | extra
                annotation.extra.setdefault("elsewhere", []).append(record)
        annotation.roles = tuple(roles)
        self._apply_attributes_and_notes(event_id, annotation)
        sentence.annotations.append(annotation)

    def add_negatives(self) -> None:
        for bound_id in filter(self.spans.get, self.negative_ids):
            sentence, target = self._locate_spans(self.spans[bound_id])
            frame = self.standoff.attributes.get(bound_id, {}).get(REJECTED_FRAME_ATTRIBUTE, "")
            sentence.rejected.append(Negative(target, unescape_name(frame)))

    def _resolve_argument(self, argument_id: str) -> tuple[tuple[Span, ...], dict[str, Any]]:
        """Return the spans of an argument, and the `extra` fields of its role."""
        if event := self.standoff.events.get(argument_id):
            self.skipped["event as an argument, replaced by its trigger"] += 1
            return self.spans[event.trigger_id], {"event": unescape_name(event.type)}
        entity_type = unescape_name(self.standoff.text_bounds[argument_id].type)
        return self.spans[argument_id], {"entity": entity_type} | self._compute_margins(argument_id)

    def _compute_margins(self, bound_id: str) -> dict[str, Any]:
        """Record the white space stripped from a text-bound, which the writer restores."""
        original, stripped = self.standoff.text_bounds[bound_id].spans, self.spans[bound_id]
        if not stripped:
            return {}
        margins = [stripped[0][0] - min(original)[0], max(original)[1] - stripped[-1][1]]
        return {"margins": margins} if any(margins) else {}

    def _apply_attributes_and_notes(self, event_id: str, annotation: Annotation) -> None:
        for name, value in self.standoff.attributes.get(event_id, {}).items():
            if name in FACTUALITY_BY_ATTRIBUTE and not value and not annotation.factuality:
                annotation.factuality = FACTUALITY_BY_ATTRIBUTE[name]
            else:
                attributes = annotation.extra.setdefault("attributes", {})
                attributes[unescape_name(name)] = unescape_name(value)
        for note in self.standoff.notes.get(event_id, ()):
            # The writer collapses white space, so the prefix is compared in that form.
            if " ".join(note.split()).startswith(NOTE_PREFIX + "{"):
                fields = loads(note[note.index("{") :])
                self.is_complete &= fields.get("all_targets") is not False
                apply_note(fields, annotation)
            else:
                annotation.extra.setdefault("notes", []).append(note)

    def _locate_spans(self, spans: tuple[Span, ...]) -> tuple[Sentence, tuple[Span, ...]]:
        """Return the sentence that contains document spans, and their offsets in it."""
        index = bisect_right(self.sentence_starts, spans[0][0]) - 1
        offset = self.sentence_starts[index]
        return self.sentences[index], tuple((start - offset, end - offset) for start, end in spans)


def _find_sibling(source: Source, suffix: str) -> Source:
    candidates = map(source.path.with_suffix, (suffix, suffix.upper()))
    path = next(filter(Path.is_file, candidates), None)
    if path is None or source.path.suffix.lower() not in (".ann", ".txt"):
        raise source.make_error(
            None,
            "brat annotations refer to a text. Keep them in a file that ends in .ann, with "
            "the .txt file of the same name beside it.",
        )
    display_name = source.display_name.rpartition(".")[0] + suffix
    name = source.name.rpartition(".")[0] + suffix
    return replace(source, path=path, display_name=display_name, name=name)


def _read_text(source: Source) -> str:
    blocks, character_count = [], 0
    for _, block in source.iter_blocks():
        blocks.append(block)
        character_count += len(block)
        if character_count > MAX_DOCUMENT_CHARACTERS:
            raise source.make_error(
                None, f"it has over {MAX_DOCUMENT_CHARACTERS:,} characters, the limit. Split it."
            )
    return "".join(blocks)


def _strip_filler_numbers(standoff: Standoff, document_path: Path) -> dict[str, str]:
    """Map each argument label to the label without its filler number (Theme1 to Theme)."""
    labels = {label: label for event in standoff.events.values() for label, _ in event.arguments}
    stems = {label: stem for label in labels if (stem := label.rstrip(digits)) not in ("", label)}
    declared = _read_declared_roles(document_path) if stems else set()
    known = labels.keys() | declared
    return labels | {
        label: stem
        for label, stem in stems.items()
        if label not in declared and (stem in known or not _NUMBERED_ROLE.fullmatch(label))
    }


def _read_declared_roles(document_path: Path) -> set[str]:
    """Read the event roles of the nearest `annotation.conf` above a document, as brat does."""
    for directory in document_path.absolute().parents:
        if (path := directory / CONFIGURATION_FILE).is_file():
            sections = _EVENTS_SECTION.findall(_read_text(Source.from_path(path)))
            return set(_DECLARED_ROLE.findall("\n".join(sections)))
    return set()


def _strip_spans(spans: tuple[Span, ...], text: str) -> tuple[Span, ...]:
    """Remove white space at the edges of spans, and drop those that become empty."""
    stripped = []
    for start, end in _merge_overlapping(list(spans)):
        if end - start > MAX_SENTENCE_CHARACTERS:  # Copying many such spans would be slow.
            stripped.append((start, end))
        elif (content := text[start:end]).strip():
            stripped.append((end - len(content.lstrip()), start + len(content.rstrip())))
    return tuple(stripped)


def _merge_overlapping(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _build_sentences(source: Source, text: str, segments: list[Span]) -> Iterator[Sentence]:
    line_number, previous_start, previous_end = 1, 0, 0
    count_by_line: Counter[int] = Counter()
    for start, end in segments:
        line_number += text.count("\n", previous_start, start)
        count_by_line[line_number] += 1
        try:
            validate_record_length(text[start:end])
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None
        sentence_id = f"{source.name}:{line_number}"
        if count_by_line[line_number] > 1:
            sentence_id += f".{count_by_line[line_number]}"
        extra = {"document": source.name, "offset": start}
        if (gap := text[previous_end:start]).strip("\n"):
            extra["gap"] = gap
        yield Sentence(text[start:end], sentence_id, extra=extra)
        previous_start, previous_end = start, end
