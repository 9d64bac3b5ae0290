"""Mapping from the words in a table cell to spans of the sentence.

Typed cells are matched leniently. Cells of an events table are first matched exactly. Where their
words do not determine the spans, the row's `#offsets` cell holds a JSON object with these keys:

- `target` and `roles` (by name): the spans of each filler;
- `sentence`: the exact text, if it has characters that a cell does not preserve;
- `values` (by role name): the value of each filler, if the value cell does not preserve them.

Each key is optional, and is ignored once the user edits the cell that it describes.
"""

import re
import unicodedata
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from rolecast.data.events import (
    FILLER_SEPARATOR,
    OFFSETS_COLUMN,
    SPAN_SEPARATOR,
    Filler,
    collapse_whitespace,
    format_fillers,
    format_values,
    group_fillers,
    group_values,
    has_line_break,
)
from rolecast.data.offsets import is_inside_word
from rolecast.data.rendering import replace_unprintable
from rolecast.data.sentence import Annotation, Span
from rolecast.formats.json_values import Record, loads, parse_spans, pop_field
from rolecast.formats.sources import MalformedRecordError

_NULL_VALUES = ("", "-", "–", "—", "n/a", "na", "#n/a", "null", "none")
_TYPED_FILLER_SEPARATOR = re.compile(r"\|")
_TYPED_SPAN_SEPARATOR = re.compile(r"\.\.\.|…")
_NUMBERED_OCCURRENCE = re.compile(r"(.*\S)\s*#([1-9]\d{0,3})", re.DOTALL)
_QUOTE_PATTERNS = dict.fromkeys("'’‘", "['’‘]") | dict.fromkeys('"“”„', '["“”„]')
_MIN_TYPO_SIMILARITY = 0.8
_MAX_TYPO_WORDS = 12


def is_blank(cell: str, text: str) -> bool:
    """Test whether a cell means "no filler".

    Args:
        cell: The stripped cell.
        text: The sentence's text.

    Returns:
        True for an empty cell or a placeholder such as `-`, unless it is a word of `text`.
    """
    return cell.casefold() in _NULL_VALUES and not (
        cell.isalpha() and _find_occurrences(cell, text)
    )


def quotes_sentence(cell: str, text: str, target: str) -> bool:
    """Test whether a cell looks like a role filler.

    Args:
        cell: The stripped cell.
        text: The sentence's text.
        target: The target's words, which do not count.

    Returns:
        True if the cell's words occur in `text`, or differ from a phrase of it by a typo.
    """
    if cell.casefold() == target.casefold():
        return False
    fillers = _split_cell(cell, text, _TYPED_FILLER_SEPARATOR)
    parts = (
        part for filler in fillers for part in _split_cell(filler, text, _TYPED_SPAN_SEPARATOR)
    )
    if all(_find_candidates(part, text) for part in parts):
        return True
    return _find_similar_phrase(cell, text) not in (None, target.casefold())


def find_fillers(cell: str, text: str, column: str) -> list[Filler]:
    """Find the fillers of a typed role cell, in which `a | b` is two fillers.

    Args:
        cell: The stripped cell.
        text: The sentence's text.
        column: The column's name, for errors.

    Returns:
        The spans of each filler; empty if the cell is blank.

    Raises:
        MalformedRecordError: If some words are not in `text`, or are ambiguous.
    """
    if is_blank(cell, text):
        return []
    fillers = _split_cell(cell, text, _TYPED_FILLER_SEPARATOR)
    return [find_spans(filler, text, column) for filler in fillers]


def find_spans(words: str, text: str, column: str) -> Filler:
    """Find one typed target or filler. `a ... b` is two spans, and `dog#2` is the second `dog`.

    Args:
        words: The typed words.
        text: The sentence's text.
        column: The column's name, for errors.

    Returns:
        The sorted spans.

    Raises:
        MalformedRecordError: If some words are not in `text`, or are ambiguous.
    """
    parts = _split_cell(words, text, _TYPED_SPAN_SEPARATOR)
    return tuple(sorted({_find_span(part, text, column) for part in parts}))


def build_offsets(text: str, annotation: Annotation) -> Record:
    """Build the `#offsets` cell of an annotation.

    Args:
        text: The sentence's text.
        annotation: The annotation that the row describes.

    Returns:
        The cell's JSON object, which is empty if the row's words determine all spans.
    """
    single_line = collapse_whitespace(text) if has_line_break(text) else text
    is_altered = replace_unprintable(single_line) != single_line
    offsets: Record = {"sentence": text} if is_altered or text != single_line.strip() else {}
    if is_altered or _is_ambiguous([annotation.target], text):
        offsets["target"] = [annotation.target]
    for name, fillers in group_fillers(annotation).items():
        if is_altered or _is_ambiguous(fillers, text):
            offsets.setdefault("roles", {})[name] = fillers
    for name, values in group_values(annotation).items():
        cell = replace_unprintable(format_values(values) or "").strip()
        if resolve_values(cell, len(values), None) != values:
            offsets.setdefault("values", {})[name] = values
    return offsets


def parse_offsets(cell: str, sentence_cell: str) -> tuple[str, Any, Record, Record]:
    """Parse an `#offsets` cell.

    Args:
        cell: The stripped cell, which may be empty.
        sentence_cell: The row's stripped `sentence` cell.

    Returns:
        The sentence's text, the target's entry, and the entries of the roles and of their values.

    Raises:
        MalformedRecordError: If `cell` is not a JSON object of the expected shape.
    """
    if not cell:
        return sentence_cell, None, {}, {}
    with suppress(MalformedRecordError):
        offsets = loads(cell)
        if isinstance(offsets, dict):
            text = pop_field(offsets, "sentence", str, sentence_cell)
            if not _has_same_words(text, sentence_cell):
                text = sentence_cell
            roles, values = (pop_field(offsets, key, dict, {}) for key in ("roles", "values"))
            return text, offsets.get("target"), roles, values
    raise MalformedRecordError(
        f"the cell in column {OFFSETS_COLUMN} is not valid. Restore or clear it."
    )


def resolve_fillers(cell: str, text: str, entry: Any) -> list[Filler] | None:
    """Find the fillers of an unedited cell of an events table.

    Args:
        cell: The stripped target or role cell.
        text: The sentence's text.
        entry: The cell's entry from `parse_offsets`, or None.

    Returns:
        The spans of each filler, or None if the cell is blank or must be matched as a typed one.
    """
    if entry:
        with suppress(MalformedRecordError, TypeError):  # the sentence was edited
            fillers = [parse_spans(pairs, text, OFFSETS_COLUMN) for pairs in entry]
            if _has_same_words(format_fillers(text, fillers), cell):
                return fillers
    if cell.casefold() in _NULL_VALUES:
        return None
    if span := _find_exact_span(cell, text):
        return [(span,)]
    fillers = []
    for words in cell.split(FILLER_SEPARATOR):
        spans = [_find_exact_span(part, text) for part in words.split(SPAN_SEPARATOR)]
        if not all(spans):
            return None
        fillers.append(tuple(sorted({span for span in spans if span})))
    return fillers


def resolve_values(cell: str, filler_count: int, entry: Any) -> list[str | None]:
    """Split a value cell of an events table.

    Args:
        cell: The stripped value cell.
        filler_count: The number of fillers in the role's cell.
        entry: The cell's entry from `parse_offsets`, or None.

    Returns:
        The value of each filler. All are None if the cell has another number of values.
    """
    values: list[str | None]
    if (
        isinstance(entry, list)
        and all(isinstance(value, str | None) for value in entry)
        and _has_same_words(format_values(entry) or "", cell)
    ):
        values = entry
    else:
        parts = [cell] if filler_count == 1 else cell.split(FILLER_SEPARATOR.strip())
        values = [part.strip() or None for part in parts]
    return values if len(values) == filler_count else [None] * filler_count


def _split_cell(cell: str, text: str, separator: re.Pattern[str]) -> list[str]:
    """Split at `separator`, unless the whole cell occurs in `text`."""
    parts = separator.split(cell)
    if len(parts) == 1 or _find_occurrences(cell, text):
        return [cell]
    return [part.strip() for part in parts if part.strip()] or [cell]


def _find_span(words: str, text: str, column: str) -> Span:
    spans = _find_candidates(words, text)
    if not spans:
        hint = ""
        if any(map(str.isdigit, words)):
            hint = "A spreadsheet reformats numbers and dates unless their cells are Text. "
        raise MalformedRecordError(
            f"'{words[:60]}' in column {column} is not in the sentence. {hint}Copy the words "
            "exactly or, if the column is not a role, put # before its name."
        )
    if len(spans) > 1:
        raise MalformedRecordError(
            f"'{words}' in column {column} occurs {len(spans)} times in the sentence, so it is "
            f"ambiguous. Write '{words}#1' for the first, '{words}#2' for the second, and so on."
        )
    return spans[0]


def _find_candidates(words: str, text: str) -> list[Span]:
    """Find the occurrences of `words`, or the one that a suffix such as `#2` selects."""
    spans = _find_occurrences(words, text)
    if not spans and (match := _NUMBERED_OCCURRENCE.fullmatch(words)):
        index = int(match[2]) - 1
        return _find_occurrences(match[1], text, ignore_case=True)[index : index + 1]
    return spans


def _find_occurrences(words: str, text: str, *, ignore_case: bool = False) -> list[Span]:
    """Match whole words, case-sensitively first. Spreadsheets autocorrect case and quotes."""
    if not words or len(words) > len(text):
        return []
    words = unicodedata.normalize("NFC" if unicodedata.is_normalized("NFC", text) else "NFD", words)
    pattern = r"\s+".join(
        "".join(_QUOTE_PATTERNS.get(character) or re.escape(character) for character in word)
        for word in words.split()
    )
    for flags in (re.IGNORECASE,) if ignore_case else (re.NOFLAG, re.IGNORECASE):
        matches = (match.span(1) for match in re.finditer(f"(?=({pattern}))", text, flags))
        if spans := [span for span in matches if _is_at_word_boundaries(text, span)]:
            return spans
    return []


def _find_similar_phrase(words: str, text: str) -> str | None:
    """Find the case-folded phrase of `text` that differs from a few words only by a typo."""
    query = re.findall(r"\w+", words.casefold())
    if not 0 < len(query) <= _MAX_TYPO_WORDS:
        return None
    tokens = re.findall(r"\w+", text.casefold())
    phrases = {
        " ".join(tokens[start : start + length])
        for length in range(max(1, len(query) - 1), len(query) + 2)
        for start in range(len(tokens))
    }
    matches = get_close_matches(" ".join(query), phrases, n=1, cutoff=_MIN_TYPO_SIMILARITY)
    return matches[0] if matches else None


def _find_exact_span(words: str, text: str) -> Span | None:
    """Find the exact whole-word occurrence of `words`, if there is only one."""
    match = None
    start = text.find(words) if words else -1
    while start >= 0:
        span = start, start + len(words)
        if _is_at_word_boundaries(text, span):
            if match:
                return None
            match = span
        start = text.find(words, start + 1)
    return match


def _is_at_word_boundaries(text: str, span: Span) -> bool:
    return not (is_inside_word(text, span[0]) or is_inside_word(text, span[1]))


def _is_ambiguous(fillers: list[Filler], text: str) -> bool:
    return resolve_fillers(format_fillers(text, fillers).strip(), text, None) != fillers


def _has_same_words(first: str, second: str) -> bool:
    return replace_unprintable(first).split() == replace_unprintable(second).split()
