"""Writers for seed tables and events tables, as CSV, TSV or xlsx."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import TextIOWrapper
from typing import Any, BinaryIO, TextIO

from rolecast.data.events import (
    OFFSETS_COLUMN,
    Event,
    build_event,
    build_event_header,
    find_large_cells,
    get_context,
    get_number_formats,
)
from rolecast.data.sentence import Annotation, Negative, Sentence
from rolecast.formats.brackets import format_sentence
from rolecast.formats.json_values import dumps
from rolecast.formats.jsonl import DETAIL_TYPES
from rolecast.formats.tabular.cells import MAX_CELL_CHARACTERS, TypedCell, build_value_cell
from rolecast.formats.tabular.rows import FORMULA_START
from rolecast.formats.tabular.spans import build_offsets
from rolecast.utils.files import open_temporary_file

# Takes sentences and a warning counter, and yields the header and then the data rows.
_RowBuilder = Callable[[Iterable[Sentence], Counter[str]], Iterator[list[Any]]]
_NUMBER_OR_DASH = re.compile(r"-|[-+]?\d+(?:\.\d+)?")


def _iter_seed_rows(sentences: Iterable[Sentence], warnings: Counter[str]) -> Iterator[list[Any]]:
    """Yield a row in bracket notation for each annotation and negative."""
    metadata_columns = [*DETAIL_TYPES, "all_targets"]
    yield ["id", "sentence", "frame", *metadata_columns]
    for sentence in sentences:
        for label, line, metadata in format_sentence(sentence, warnings):
            frame = "-" if isinstance(label, Negative) else label and label.frame
            yield [sentence.id, line, frame, *map(metadata.get, metadata_columns)]


def _iter_event_rows(
    sentences: Iterable[Sentence], warnings: Counter[str], *, is_workbook: bool = False
) -> Iterator[list[Any]]:
    """Yield a row for each annotation. The header depends on all rows, which wait on disk."""
    context_names: dict[str, None] = {}
    role_columns: dict[str, bool] = {}
    has_offsets = False
    with open_temporary_file() as file, TextIOWrapper(file, "ascii") as buffer:
        for sentence, annotation, context in _iter_annotations(sentences, warnings):
            if is_workbook:
                context = _split_long_cells(context)
            event = build_event(sentence.text, annotation)
            offsets = build_offsets(sentence.text, annotation)
            context_names |= dict.fromkeys(context)
            for name in event.roles:
                role_columns[name] = role_columns.get(name, False) or name in event.values
            has_offsets |= bool(offsets)
            record = [sentence.id, context, get_number_formats(sentence), event, offsets]
            buffer.write(json.dumps(record) + "\n")
        header = build_event_header(context_names, role_columns)
        yield [*header, OFFSETS_COLUMN] if has_offsets else header
        buffer.seek(0)
        for line in buffer:
            sentence_id, context, number_formats, cells, offsets = json.loads(line)
            event = Event(*cells)
            if is_workbook:
                for name, value in event.values.items():
                    event.values[name] = value and build_value_cell(value)
            for name in number_formats.keys() & context.keys():
                context[name] = TypedCell.from_json(context[name], number_formats[name])
            row = [sentence_id, *map(context.get, context_names), *event.fixed_cells]
            row += event.get_role_cells(role_columns)
            yield [*row, offsets or None] if has_offsets else row


def _iter_annotations(
    sentences: Iterable[Sentence], warnings: Counter[str]
) -> Iterator[tuple[Sentence, Annotation, dict[str, Any]]]:
    """Yield each annotation with its pass-through cells.

    An input row's large cells go to its first annotation. The later ones get a reference.
    """
    previous_row_id = None
    large_cells: dict[str, Any] = {}
    for sentence in sentences:
        warnings["negative"] += len(sentence.rejected)
        context = get_context(sentence)
        row_id = sentence.extra.get("row")
        if row_id is None or row_id != previous_row_id:
            large_cells = {}
        previous_row_id = row_id
        large_cells = {name: value for name, value in large_cells.items() if name not in context}
        large_cells |= {name: context[name] for name in find_large_cells(context)}
        for annotation in sentence.annotations:
            confidences = (role.confidence is not None for role in annotation.roles)
            warnings["role's confidence"] += sum(confidences)
            warnings["referent's offsets"] += sum(bool(role.referent) for role in annotation.roles)
            yield sentence, annotation, context | large_cells
            reference = f"(see the first event of {row_id or sentence.id})"
            large_cells = dict.fromkeys(large_cells, reference)


def _split_long_cells(context: dict[str, Any]) -> dict[str, Any]:
    """Continue a value that exceeds the xlsx cell limit in further columns."""
    part_length = MAX_CELL_CHARACTERS - 1  # one character is reserved for a formula escape
    cells = {}
    for name, value in context.items():
        text = dumps(value) if isinstance(value, list | dict) else value
        if not isinstance(text, str) or len(text) <= MAX_CELL_CHARACTERS:
            cells[name] = value
            continue
        for part, start in enumerate(range(0, len(text), part_length), 1):
            cells[f"{name} (part {part})" if start else name] = text[start : start + part_length]
    return cells


def _write_delimited(
    build_rows: _RowBuilder,
    separator: str,
    sentences: Iterable[Sentence],
    stream: TextIO,
    warnings: Counter[str],
) -> None:
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
    for row in build_rows(sentences, warnings):
        writer.writerow([None if value is None else _format_cell(value) for value in row])


def _format_cell(value: Any) -> str:
    if isinstance(value, TypedCell):
        return value.to_text()
    if not isinstance(value, str):
        return dumps(value)
    text = value.replace("\0", " ")
    if "\r" in text:  # `csv` does not quote it before Python 3.13
        text = re.sub(r"\r\n?", "\n", text)
    is_formula = FORMULA_START.match(text) and not _NUMBER_OR_DASH.fullmatch(text)
    return f"'{text}" if is_formula else text


def _write_workbook(
    build_rows: _RowBuilder, sentences: Iterable[Sentence], output: BinaryIO, warnings: Counter[str]
) -> None:
    from rolecast.formats.tabular.xlsx import write_rows  # openpyxl is slow to import

    write_rows(build_rows(sentences, warnings), output, warnings)


# The registry's writers, each with the signature (sentences, output, warnings).
write_csv = partial(_write_delimited, _iter_seed_rows, ",")
write_tsv = partial(_write_delimited, _iter_seed_rows, "\t")
write_xlsx = partial(_write_workbook, _iter_seed_rows)
write_events_csv = partial(_write_delimited, _iter_event_rows, ",")
write_events_tsv = partial(_write_delimited, _iter_event_rows, "\t")
write_events_xlsx = partial(_write_workbook, partial(_iter_event_rows, is_workbook=True))
