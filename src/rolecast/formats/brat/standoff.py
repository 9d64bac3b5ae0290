"""Parsing of brat `.ann` files, and alignment of their offsets with the text."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Span
from rolecast.formats.sources import MalformedRecordError, Source

_OFFSETS = re.compile(r"[0-9]{1,12} [0-9]{1,12}(?:;[0-9]{1,12} [0-9]{1,12})*")
_SKIPPED_LINE_TYPES = {"R": "relation", "*": "equivalence", "N": "normalization"}
_MAX_TRIMMED_SPACES = 100  # An editor may have stripped trailing spaces from a quote.
_NON_BMP = "\U00010000-\U0010ffff"
# Characters that a tool may have counted twice: line ends as CRLF, and UTF-16 surrogate pairs.
_DOUBLE_WIDTH_CLASSES = ("", "\n", _NON_BMP, f"\n{_NON_BMP}")


@dataclass(slots=True)
class TextBound:
    """A `T` line: an entity or a trigger.

    Attributes:
        line_number: The line in the `.ann` file.
        type: The entity or event type, still escaped.
        spans: The offsets in the document.
        quote: The text that the line quotes, if any.
    """

    line_number: int
    type: str
    spans: tuple[Span, ...]
    quote: str | None


class BratEvent(NamedTuple):
    """An `E` line.

    Attributes:
        line_number: The line in the `.ann` file.
        type: The event type, still escaped.
        trigger_id: The ID of the trigger's text-bound.
        arguments: The label of each argument, and the ID of its text-bound or event.
    """

    line_number: int
    type: str
    trigger_id: str
    arguments: list[tuple[str, str]]


@dataclass(slots=True)
class Standoff:
    """The content of an `.ann` file.

    Attributes:
        text_bounds: Entities and triggers by ID.
        events: Events by ID.
        attributes: Attribute names and values, by the ID that they are attached to.
        notes: Annotator notes, by the ID that they are attached to.
    """

    text_bounds: dict[str, TextBound] = field(default_factory=dict)
    events: dict[str, BratEvent] = field(default_factory=dict)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)


def read_standoff(source: Source, text: str) -> Standoff:
    """Read an `.ann` file.

    Args:
        source: The `.ann` file.
        text: The document, with LF line ends and no byte-order mark.

    Returns:
        The annotations, with code point offsets into `text`.

    Raises:
        RolecastError: If a line is malformed, refers to a missing ID, or does not match `text`.
    """
    standoff = Standoff()
    for line_number, line in source.iter_lines():
        try:
            if line.strip():
                _add_line(standoff, line.lstrip("\ufeff "), line_number, source)
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None
    for line_number, _, trigger_id, arguments in standoff.events.values():
        if trigger_id not in standoff.text_bounds:
            raise source.make_error(line_number, f"the trigger {trigger_id} has no line. Add it.")
        for _, argument_id in arguments:
            if argument_id not in standoff.text_bounds and argument_id not in standoff.events:
                raise source.make_error(
                    line_number, f"the argument {argument_id} has no line. Add it."
                )
    _align_offsets(list(standoff.text_bounds.values()), text, source)
    return standoff


def _add_line(standoff: Standoff, line: str, line_number: int, source: Source) -> None:
    line_id, _, remainder = line.partition("\t")
    content, _, tail = remainder.partition("\t")
    line_type = line_id[:1]
    fields = content.split()
    if line_id in standoff.text_bounds or line_id in standoff.events:
        raise MalformedRecordError(f"{line_id} is used twice. Give each line a unique ID.")
    if line_type == "T" and _OFFSETS.fullmatch(offsets := " ".join(fields[1:])):
        spans = tuple((int(start), int(end)) for start, end in map(str.split, offsets.split(";")))
        quote = tail if tail.strip() else None
        standoff.text_bounds[line_id] = TextBound(
            line_number, normalize_name(fields[0]), spans, quote
        )
    elif line_type == "E" and fields and all(":" in item[1:-1] for item in fields):
        pairs = (item.rsplit(":", 1) for item in fields)
        trigger, *arguments = [(normalize_name(label), reference) for label, reference in pairs]
        standoff.events[line_id] = BratEvent(line_number, *trigger, arguments)
    elif line_type in ("A", "M") and len(fields) >= 2:
        standoff.attributes.setdefault(fields[1], {})[fields[0]] = " ".join(fields[2:])
    elif line_type == "#" and len(fields) == 2:
        standoff.notes.setdefault(fields[1], []).append(tail.strip())
    elif line_type in _SKIPPED_LINE_TYPES and fields:
        source.warnings[_SKIPPED_LINE_TYPES[line_type]] += 1
    else:
        raise MalformedRecordError(
            "this is not a brat annotation. Expected an ID, a tab and its content, such as "
            "'T1<tab>Person 0 3<tab>Mia' or 'E1<tab>Giving:T2 Donor:T1'."
        )


def _align_offsets(text_bounds: list[TextBound], text: str, source: Source) -> None:
    """Convert offsets in place, by the first counting convention under which all quotes match."""
    last_mismatch = None
    for character_class, bom_length in product(_DOUBLE_WIDTH_CLASSES, (0, 1)):
        matches = re.finditer(f"[{character_class}]", text) if character_class else ()
        extra_units = [match.start() + index for index, match in enumerate(matches)]
        aligned_spans = []
        for bound in text_bounds:
            offsets = [offset - bom_length for span in bound.spans for offset in span]
            offsets = [offset - bisect_left(extra_units, offset) for offset in offsets]
            spans = tuple(zip(offsets[::2], offsets[1::2], strict=True))
            if not _matches_quote(spans, bound.quote, text):
                if last_mismatch is None or bound.line_number > last_mismatch.line_number:
                    last_mismatch = bound
                break
            aligned_spans.append(spans)
        else:
            for bound, spans in zip(text_bounds, aligned_spans, strict=True):
                bound.spans = spans
            return
    assert last_mismatch is not None
    actual = " ".join(text[start:end][:40] for start, end in last_mismatch.spans[:5])
    raise source.make_error(
        last_mismatch.line_number,
        f"the line quotes {(last_mismatch.quote or '')[:40]!r}, but the text has {actual!r} at its "
        "offsets. Use the .txt file as it was when it was annotated.",
    )


def _matches_quote(spans: tuple[Span, ...], quote: str | None, text: str) -> bool:
    if not all(0 <= start <= end <= len(text) for start, end in spans):
        return False
    if quote is None:
        return True
    if sum(end - start for start, end in spans) > len(quote) + _MAX_TRIMMED_SPACES:
        return False
    actual = " ".join(text[start:end] for start, end in spans)
    return actual.replace("\n", " ").rstrip() == quote.rstrip()
