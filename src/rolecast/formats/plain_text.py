"""Sentences from raw text: files with optional `<doc>` tags, table cells and long records."""

import html
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rolecast.data.events import find_large_cells
from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Annotation, Negative, Sentence, Span
from rolecast.formats.sources import Source
from rolecast.formats.tokens import TOKENS_FIELD
from rolecast.text.segmentation import iter_sentence_spans
from rolecast.text.wrapping import ends_as_sentence, estimate_wrap_width

# WikiExtractor leaves the quotes inside a title unescaped.
_ATTRIBUTE_VALUE = r"""(?:"(?:[^"\n]|"(?![ \t]*>|[ \t]+[\w:.-]+=))*+"|'[^'\n]*+'|[^\s"'<>]++)"""
_DOC_TAG = re.compile(
    rf"<(?<![^\n]<)(?:doc(?:[ \t]+[\w:.-]+ ?= ?{_ATTRIBUTE_VALUE})*+[ \t]*|/doc)>(?=[^\S\n]*$)",
    re.MULTILINE,
)
_TITLE = re.compile(r'\stitle="(.{0,1000}?)"(?=\s*>|\s+[\w-]+=")')
_MAX_BUFFERED_CHARACTERS = 300_000


def read_plain_text(source: Source) -> Iterator[Sentence]:
    """Split a text file into sentences.

    Args:
        source: The file.

    Yields:
        Each sentence, with its `offset` in the file and the `title` of its `<doc>` in `extra`.
        A `<doc>` without a title, or with that of the previous one, has its number in `doc`.

    Raises:
        RolecastError: If the file is not UTF-8 text.
    """
    for line_number, offset, text, fields in _iter_segments(source):
        previous_start = count_on_line = 0
        for start, end in iter_sentence_spans(text, source.warnings):
            if break_count := text.count("\n", previous_start, start):
                line_number += break_count
                count_on_line = 0
            previous_start = start
            count_on_line += 1
            sentence_id = f"{source.name}:{line_number}"
            if count_on_line > 1:
                sentence_id += f".{count_on_line}"
            extra = {"offset": offset + start, **fields}
            yield Sentence(text[start:end], sentence_id, [], None, False, extra)


def split_field(
    text: str, row_id: str, warnings: Counter[str], columns: dict[str, Any] | None = None
) -> Iterator[Sentence]:
    """Split the text of one table row or record into sentences.

    Args:
        text: The raw text.
        row_id: The ID of the row, which the sentence IDs start with.
        warnings: Counts what is skipped or repaired.
        columns: The row's other cells. Large ones are kept only with the first sentence.

    Yields:
        Each sentence, with `row`, `offset` and `columns` in `extra`.
    """
    spans = list(iter_sentence_spans(text, warnings))
    if not spans:
        warnings["row without text"] += 1
    for number, (start, end) in enumerate(spans, 1):
        if number == 2 and columns:
            columns = _drop_large_cells(columns, warnings)
        sentence_id = row_id if len(spans) == 1 else f"{row_id}.{number}"
        extra = {"row": row_id, "offset": start} | ({"columns": columns} if columns else {})
        yield Sentence(text[start:end], sentence_id, extra=extra)


def split_long_record(record: Sentence, warnings: Counter[str]) -> list[tuple[int, Sentence]]:
    """Split a record of over `MAX_SENTENCE_CHARACTERS` into sentences, as raw text is split.

    Args:
        record: The record to split.
        warnings: Counts the split, and whatever cannot be kept.

    Returns:
        Each sentence with its offset in `record.text`. A record within the limit is unchanged.
    """
    if len(record.text) <= MAX_SENTENCE_CHARACTERS:
        return [(0, record)]
    warnings[f"record over {MAX_SENTENCE_CHARACTERS:,} characters, split into sentences"] += 1
    return split_record(record, warnings)


def split_record(record: Sentence, warnings: Counter[str]) -> list[tuple[int, Sentence]]:
    """Split an annotated text into sentences.

    Sentences that one annotation connects stay together, if they fit `MAX_SENTENCE_CHARACTERS`.

    Args:
        record: The record to split.
        warnings: Counts whatever cannot be kept.

    Returns:
        Each sentence with its offset in `record.text`.
    """
    warnings["tree of a split record"] += record.graph is not None
    labels: list[Annotation | Negative] = [*record.annotations, *record.rejected]
    extents = [_get_extent(label) for label in labels]
    spans = _merge_connected_spans(list(iter_sentence_spans(record.text, warnings)), extents)
    fields = {name: value for name, value in record.extra.items() if name != TOKENS_FIELD}
    sentences = []
    for number, (start, end) in enumerate(spans, 1):
        if number == 2:
            columns = fields.pop("columns") if isinstance(fields.get("columns"), dict) else {}
            fields = _drop_large_cells(fields, warnings)
            if columns := _drop_large_cells(columns, warnings):
                fields["columns"] = columns
        sentence_id = f"{record.id}.{number}" if record.id else ""
        extra = ({"row": record.id} if record.id else {}) | {"offset": start} | fields
        sentences.append(
            Sentence(
                record.text[start:end], sentence_id, all_targets=record.all_targets, extra=extra
            )
        )
    starts = [start for start, _ in spans]
    for label, (start, end) in zip(labels, extents, strict=True):
        index = bisect_right(starts, start) - 1
        if index >= 0 and end <= spans[index][1]:
            _add_shifted_label(sentences[index], label, starts[index])
        else:
            warnings["annotation that fits no sentence of a split record"] += 1
            for sentence in sentences[max(index, 0) : bisect_left(starts, end)]:
                sentence.all_targets = False
    return list(zip(starts, sentences, strict=True))


def _drop_large_cells(cells: dict[str, Any], warnings: Counter[str]) -> dict[str, Any]:
    """Return the cells that are small enough to repeat in every sentence of their row."""
    large_names = set(find_large_cells(cells))
    warnings["large cell, kept only with the first sentence of its row"] += len(large_names)
    return {name: value for name, value in cells.items() if name not in large_names}


def _get_extent(label: Annotation | Negative) -> Span:
    roles = label.roles if isinstance(label, Annotation) else ()
    spans = [*label.target, *(span for role in roles for span in role.spans)]
    return min(start for start, _ in spans), max(end for _, end in spans)


def _merge_connected_spans(spans: list[Span], extents: list[Span]) -> list[Span]:
    """Merge consecutive `spans` that one of `extents` overlaps, up to the length limit."""
    pending = sorted(
        ((start, end) for start, end in extents if end - start <= MAX_SENTENCE_CHARACTERS),
        reverse=True,
    )
    merged: list[Span] = []
    connected_end = 0
    for start, end in spans:
        if merged and start < connected_end and end - merged[-1][0] <= MAX_SENTENCE_CHARACTERS:
            start = merged.pop()[0]
        merged.append((start, end))
        while pending and pending[-1][0] < end:
            connected_end = max(connected_end, pending.pop()[1])
    return merged


def _add_shifted_label(sentence: Sentence, label: Annotation | Negative, shift: int) -> None:
    if isinstance(label, Annotation):
        sentence.annotations.append(label.map_offsets(lambda offset: offset - shift))
    else:
        target = tuple((start - shift, end - shift) for start, end in label.target)
        sentence.rejected.append(Negative(target, label.frame))


def _iter_segments(source: Source) -> Iterator[tuple[int, int, str, dict[str, Any]]]:
    """Yield each document, or part of a long one, as (first line number, offset, text, fields)."""
    line_number, offset, buffered = 1, 0, ""
    document_count, previous_title = 0, ""
    fields: dict[str, Any] = {}
    for _, block in source.iter_blocks():
        text, start = buffered + block, 0
        # A separator is the span of a tag, or an empty span at which buffered text is flushed.
        separators = [tag.span() for tag in _DOC_TAG.finditer(text, len(buffered))]
        document_start = separators[-1][1] if separators else 0
        if (flush_offset := _find_flush_offset(source, text, document_start)) is not None:
            separators.append((flush_offset, flush_offset))
        for end, next_start in separators:
            yield line_number, offset + start, text[start:end], fields
            if text.startswith("</", end, next_start):
                fields = {}
            elif end < next_start:
                title_match = _TITLE.search(text, end, next_start)
                title = html.unescape(title_match[1]) if title_match else ""
                document_count += 1
                fields = {"title": title} if title else {}
                if title in ("", previous_title):
                    fields["doc"] = document_count
                previous_title = title
            line_number += text.count("\n", start, next_start)
            start = next_start
        buffered = text[start:]
        offset += start
    yield line_number, offset, buffered, fields


def _find_flush_offset(source: Source, text: str, start: int) -> int | None:
    """Return where to cut the document `text[start:]` if it is long or its pipe has paused."""
    if len(text) - start > _MAX_BUFFERED_CHARACTERS:
        return _find_last_break(text, (start + len(text)) // 2) or len(text)
    if source.pipe and source.pipe.has_paused:
        is_mid_sentence = not ends_as_sentence(text) and estimate_wrap_width(text[start:])
        return (_find_last_break(text, start) or start) if is_mid_sentence else len(text)
    return None


def _find_last_break(text: str, start: int) -> int | None:
    """Return the last offset after `start` that is unlikely to be inside a sentence."""
    for ending in (".\n\n", "\n\n", ".\n"):
        if (offset := text.rfind(ending, start)) >= 0:
            return offset + len(ending)
    return None
