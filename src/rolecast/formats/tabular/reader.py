"""Readers for tables of sentences: seed tables, events tables, and a column of raw text."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from rolecast.data.events import (
    EVENT_COLUMNS,
    NUMBER_FORMATS_FIELD,
    OFFSETS_COLUMN,
    find_value_columns,
)
from rolecast.data.names import normalize_name
from rolecast.data.sentence import Annotation, Negative, Role, Sentence
from rolecast.formats import brackets
from rolecast.formats.bracket_notation import parse_line
from rolecast.formats.json_values import loads
from rolecast.formats.jsonl import FACTUALITIES, validate_row_id
from rolecast.formats.plain_text import split_field
from rolecast.formats.sources import FileHead, MalformedRecordError, Source, validate_record_length
from rolecast.formats.tabular.cells import TypedCell, get_value_text
from rolecast.formats.tabular.rows import (
    Table,
    find_event_columns,
    iter_tables,
    normalize_column_name,
)
from rolecast.formats.tabular.spans import (
    find_fillers,
    find_spans,
    is_blank,
    parse_offsets,
    quotes_sentence,
    resolve_fillers,
    resolve_values,
)

_SENTENCE_COLUMN = re.compile(r'(?:^|[\t,;])"?sentence"?(?:[\t,;]\S|$)', re.IGNORECASE)
_NOTE_COLUMN = re.compile(r"(?:notes?|comments?|remarks?|annotator)(?: ?[(:].*)?")
_NEGATIVE_FRAME = re.compile(r"[-–—−]\s*(.*)", re.DOTALL)
_MISSING_SENTENCE = "the sentence is missing. Write it in every row that annotates it."
# A column is a role if, in a sample of rows, a larger fraction of its cells quote their sentences.
_ROLE_QUOTE_RATE = 0.2
_NOTE_QUOTE_RATE = 0.5  # for a column that is named like a note
_SAMPLE_ROWS = 1_000


def is_csv(head: FileHead) -> bool:
    """Detect a delimited table.

    Args:
        head: The start of a file.

    Returns:
        True if the extension names no format and the first line is a suitable header.
    """
    if head.extension_format:
        return False
    line = head.first_line
    return head.source.column in re.split(r'"?[\t,;]"?', line) or bool(
        _SENTENCE_COLUMN.search(line) and re.search(r"(?i)\b(id|target|frame)\b", line)
    )


def is_tsv(head: FileHead) -> bool:
    """Detect a tab-separated table.

    Args:
        head: The start of a file.

    Returns:
        True if `is_csv` accepts it and the first line contains a tab.
    """
    return "\t" in head.first_line and is_csv(head)


def read_delimited(source: Source) -> Iterator[Sentence]:
    """Read a CSV or TSV file.

    Args:
        source: The input file. If `source.column` is set, that column is read as raw text.

    Returns:
        An iterator over its sentences, which raises `RolecastError` at a malformed row.
    """
    return _read_tables(source, is_workbook=False)


def read_workbook(source: Source) -> Iterator[Sentence]:
    """Read all visible sheets of an xlsx file.

    Args:
        source: The input file. If `source.column` is set, that column is read as raw text.

    Returns:
        An iterator over its sentences, which raises `RolecastError` at a malformed row.
    """
    return _read_tables(source, is_workbook=True)


def _read_tables(source: Source, *, is_workbook: bool) -> Iterator[Sentence]:
    if source.column is not None:
        hint = "Pass column= with one of these names."
        for table in iter_tables(source, [source.column], hint, is_workbook=is_workbook):
            yield from _read_raw_text(table, source.column, source)
        return
    hint = "Name the column of sentences 'sentence', or pass column= to read one as raw text."
    for table in iter_tables(source, ["sentence", "text"], hint, is_workbook=is_workbook):
        if (start := find_event_columns(table.header)) is not None:
            yield from _parse_rows(table, table.iter_rows(), _EventParser(table, start))
        else:
            rows = table.iter_rows()
            sample = list(islice(rows, _SAMPLE_ROWS))
            parser = _SeedParser(table, [cells for _, cells in sample])
            yield from _parse_rows(table, chain(sample, rows), parser)
            brackets.validate_ambiguous_names(parser.ambiguous_names, source)


def _read_raw_text(table: Table, column: str, source: Source) -> Iterator[Sentence]:
    text_index = table.find_column(column, normalize_column_name(column))
    assert text_index is not None
    id_index = table.find_column("id")
    pass_through = _PassThroughColumns(table.header, {text_index, id_index})
    for row_number, cells in table.iter_rows():
        row_id = f"{table.name}:{row_number}"
        if id_index is not None:
            row_id = get_value_text(cells[id_index]) or row_id
            with table.locate_errors(row_number):
                validate_row_id(row_id)
        columns, number_formats = pass_through.read_values(cells)
        for sentence in split_field(str(cells[text_index]), row_id, source.warnings, columns):
            if number_formats:
                sentence.extra[NUMBER_FORMATS_FIELD] = number_formats
            yield sentence


def _parse_rows(
    table: Table, rows: Iterator[tuple[int, list[str]]], parser: "_EventParser | _SeedParser"
) -> Iterator[Sentence]:
    def parse_row(row: tuple[int, list[str]]) -> tuple[Sentence, str]:
        row_number, cells = row
        with table.locate_errors(row_number):
            return parser.parse_row(cells), f"{table.name}:{row_number}"

    return brackets.merge_consecutive(map(parse_row, rows))


class _PassThroughColumns:
    """The columns that are copied to the output. An unnamed one is called `column N`."""

    def __init__(self, header: list[str], excluded: set[int | None]) -> None:
        self.excluded = excluded
        self._header = header
        self._names: dict[int, str] = {}
        self._used_names: set[str] = set()
        for index, name in enumerate(map(normalize_name, header)):
            if name and index not in excluded:
                self._add_name(index, name)

    def read_values(self, cells: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """Return a row's values and number formats, by column name."""
        values, number_formats = {}, {}
        for index, cell in enumerate(cells):
            is_named = index < len(self._header) and self._header[index]
            if index in self.excluded or not (is_named or cell.strip()):
                continue
            name = self._names.get(index) or self._add_name(index, f"column {index + 1}")
            values[name] = cell.to_json() if isinstance(cell, TypedCell) else cell
            if isinstance(cell, TypedCell) and cell.number_format != "General":
                number_formats[name] = cell.number_format
        return values, number_formats

    def read_fields(self, cells: list[str]) -> dict[str, Any]:
        """Return a row's non-empty values as the extra fields of a sentence."""
        values, number_formats = self.read_values(cells)
        fields = {}
        for name, value in values.items():
            stripped = value.strip() if isinstance(value, str) else value
            if stripped != "":
                fields[name] = stripped
        return fields | ({NUMBER_FORMATS_FIELD: number_formats} if number_formats else {})

    def _add_name(self, index: int, name: str) -> str:
        while name in self._used_names:
            name = f"{name} ({index + 1})"
        self._used_names.add(name)
        self._names[index] = name
        return name


class _EventParser:
    """Parses the rows of an events table whose `EVENT_COLUMNS` begin at index `start`."""

    def __init__(self, table: Table, start: int) -> None:
        self.indices = {name: index for index, name in enumerate(EVENT_COLUMNS, start)}
        for name in ("id", OFFSETS_COLUMN):
            if (index := table.find_column(name)) is not None:
                self.indices[name] = index
        self.value_indices = {
            role_index: value_index
            for role_index, value_index in find_value_columns(table.header).items()
            if role_index > start and role_index not in self.indices.values()
        }
        reserved_indices = {*self.indices.values(), *self.value_indices.values()}
        self.roles = {
            index: _get_role_name(name, table.header[:index])
            for index, name in enumerate(table.header)
            if index > start and name and index not in reserved_indices
        }
        self.pass_through = _PassThroughColumns(table.header, {*reserved_indices, *self.roles})

    def parse_row(self, cells: list[str]) -> Sentence:
        row = {name: cells[index].strip() for name, index in self.indices.items()}
        offsets_cell = row.get(OFFSETS_COLUMN, "")
        text, target_entry, role_entries, value_entries = parse_offsets(
            offsets_cell, row["sentence"]
        )
        if not text:
            raise MalformedRecordError(_MISSING_SENTENCE)
        validate_record_length(text)
        sentence = Sentence(text, extra=self.pass_through.read_fields(cells))
        targets = resolve_fillers(row["target"], text, target_entry) or []
        if len(targets) == 1:
            sentence.annotations = [Annotation("", targets[0])]
        elif row["target"]:
            sentence.annotations = [Annotation("", find_spans(row["target"], text, "target"))]
        _set_frame(sentence, normalize_name(row["frame"]))
        roles = []
        for index, name in self.roles.items():
            cell = cells[index].strip()
            if cell or name in role_entries:
                fillers = resolve_fillers(cell, text, role_entries.get(name))
                fillers = fillers or find_fillers(cell, text, name)
                value_index = self.value_indices.get(index)
                value_cell = "" if value_index is None else get_value_text(cells[value_index])
                values = resolve_values(value_cell, len(fillers), value_entries.get(name))
                roles += [
                    Role(name, spans, value=value)
                    for spans, value in zip(fillers, values, strict=True)
                ]
        if roles:
            _add_roles(sentence, roles, requires_frame=False)
        _apply_metadata(sentence, cells, self.indices)
        return sentence


class _SeedParser:
    """Parses the rows of a seed table. A column is a known field, a role, or passes through."""

    def __init__(self, table: Table, sample: list[list[str]]) -> None:
        self.header = table.header
        self.ambiguous_names: set[str] = set()
        self.has_sentence_column = table.find_column("sentence") is not None
        self.indices = self._find_known_columns(table, sample)
        self.roles: dict[int, str] = {}
        self.pass_through = _PassThroughColumns(table.header, set(self.indices.values()))
        reserved_indices = {*self.indices.values(), *find_value_columns(table.header).values()}
        self.unclassified = [
            index
            for index, name in enumerate(table.header)
            if name and not name.startswith("#") and index not in reserved_indices
        ]
        self._classify_columns(sample)

    def parse_row(self, cells: list[str]) -> Sentence:
        row = {name: cells[index].strip() for name, index in self.indices.items()}
        if not row["sentence"]:
            raise MalformedRecordError(_MISSING_SENTENCE)
        may_have_target = "target" in row or "]*" in row["sentence"]
        if may_have_target and any(cells[index] for index in self.unclassified):
            self._classify_columns([cells])
        sentence = self._parse_sentence(row["sentence"], self.ambiguous_names)
        text = sentence.text
        if row.get("target") and not (sentence.annotations or sentence.rejected):
            sentence.annotations = [Annotation("", find_spans(row["target"], text, "target"))]
        _set_frame(sentence, normalize_name(row.get("frame", "")))
        roles = [
            Role(name, spans)
            for index, name in self.roles.items()
            for spans in find_fillers(cells[index].strip(), text, name)
        ]
        if roles:
            _add_roles(sentence, roles)
        sentence.extra = self.pass_through.read_fields(cells)
        _apply_metadata(sentence, cells, self.indices)
        return sentence

    def _find_known_columns(self, table: Table, sample: list[list[str]]) -> dict[str, int]:
        names = ("frame", *brackets.METADATA_TYPES)
        indices = {name: table.find_column(name, normalize_column_name(name)) for name in names}
        indices["sentence"] = table.find_column("sentence" if self.has_sentence_column else "text")
        indices["target"] = table.find_column("target", "predicate")
        if indices["confidence"] is None:  # then "source" is a role or a pass-through column
            indices["source"] = None
        if (factuality_index := indices["factuality"]) is not None:
            values = {cells[factuality_index].strip().lower() for cells in sample} - {""}
            if values and values.isdisjoint(FACTUALITIES):
                indices["factuality"] = None
        return {name: index for name, index in indices.items() if index is not None}

    def _classify_columns(self, rows: list[list[str]]) -> None:
        """Decide which columns are roles. One that is blank in `rows` stays unclassified."""
        sample = [(cells, *self._get_text_and_target(cells)) for cells in rows]
        for index in list(self.unclassified):
            is_role = self._is_role_column(index, sample)
            if is_role is not None:
                self.unclassified.remove(index)
            if is_role:
                self.roles[index] = normalize_name(self.header[index]).removesuffix(" (role)")
                self.pass_through.excluded.add(index)

    def _is_role_column(self, index: int, sample: list[tuple[list[str], str, str]]) -> bool | None:
        has_target_column = "target" in self.indices
        is_note_name = _NOTE_COLUMN.fullmatch(normalize_column_name(self.header[index]))
        if has_target_column and not is_note_name:
            return True
        quotes = [
            quotes_sentence(cell, text, target)
            for cells, text, target in sample
            if (target or has_target_column) and not is_blank(cell := cells[index].strip(), text)
        ]
        if not quotes:
            return None
        return sum(quotes) / len(quotes) > (_NOTE_QUOTE_RATE if is_note_name else _ROLE_QUOTE_RATE)

    def _get_text_and_target(self, cells: list[str]) -> tuple[str, str]:
        """Return a row's sentence without brackets, and the words of its bracketed target."""
        cell = cells[self.indices["sentence"]]
        try:
            sentence = self._parse_sentence(cell.strip(), None)
        except MalformedRecordError:  # `parse_row` reports it, with the row number
            return cell, ""
        targets = [sentence.words(annotation.target) for annotation in sentence.annotations]
        return sentence.text, "".join(targets)

    def _parse_sentence(self, cell: str, ambiguous_names: set[str] | None) -> Sentence:
        if self.has_sentence_column:
            is_bracket_notation = "]*" in cell or "target" not in self.indices
        else:
            is_bracket_notation = brackets.has_target(cell)
        if is_bracket_notation:
            return parse_line(cell, ambiguous_names)
        validate_record_length(cell)
        return Sentence(cell)


def _get_role_name(column_name: str, earlier_names: list[str]) -> str:
    """Remove the suffixes that made a role's column name unique in an events table."""
    name = normalize_name(column_name)
    while name.endswith(" (role)"):
        name = name.removesuffix(" (role)")
        if name not in earlier_names:
            break
    return name


def _set_frame(sentence: Sentence, frame: str) -> None:
    """Apply a row's frame cell. A leading dash turns the annotation into a negative."""
    negative = _NEGATIVE_FRAME.fullmatch(frame)
    if not frame or (negative and sentence.rejected and not sentence.annotations):
        return
    if not sentence.annotations:
        raise MalformedRecordError(
            "there is a frame but no target. Give the target's words in a column 'target', "
            "or mark them in the sentence, as in [gave]*."
        )
    (annotation,) = sentence.annotations
    if annotation.frame not in ("", frame):
        raise MalformedRecordError(
            f"the sentence has the frame {annotation.frame}, but the frame column has {frame}. "
            "Make them agree."
        )
    if negative and not annotation.frame:
        sentence.rejected.append(Negative(annotation.target, negative[1]))
        sentence.annotations = []
        if annotation.roles:
            _add_roles(sentence, list(annotation.roles))  # raises, because a negative has none
    annotation.frame = frame


def _add_roles(sentence: Sentence, roles: list[Role], *, requires_frame: bool = True) -> None:
    if not sentence.annotations:
        raise MalformedRecordError(
            "a negative (the frame -) has no roles. Remove them."
            if sentence.rejected
            else "there are roles but no target. Give the words that evoke the frame."
        )
    (annotation,) = sentence.annotations
    if requires_frame and not annotation.frame:
        raise MalformedRecordError("there are roles but no frame. Name it in a column 'frame'.")
    annotation.roles += tuple(role for role in roles if role not in annotation.roles)


def _apply_metadata(sentence: Sentence, cells: list[str], indices: Mapping[str, int]) -> None:
    metadata = {
        name: _parse_metadata_cell(name, cell)
        for name, index in indices.items()
        if name in brackets.METADATA_TYPES and (cell := get_value_text(cells[index]))
    }
    factuality = metadata.get("factuality", "")
    if factuality and factuality not in FACTUALITIES:
        raise MalformedRecordError(
            f"'{factuality[:60]}' in column factuality is not {' or '.join(FACTUALITIES)}. "
            "Correct it or, if the column holds something else, rename the column."
        )
    brackets.apply_metadata(metadata, sentence)


def _parse_metadata_cell(name: str, cell: str) -> Any:
    """Convert a cell to its field's type. `yes`, `0,5` and `50%` are accepted."""
    field_type, lowercase = brackets.METADATA_TYPES[name], cell.lower()
    if field_type is str:
        return lowercase if name == "factuality" else cell
    if field_type is bool and lowercase in ("yes", "no", "1", "0"):
        return lowercase in ("yes", "1")
    try:
        value = loads(cell if field_type is dict else lowercase.replace(",", ".").removesuffix("%"))
    except MalformedRecordError:
        return cell  # `apply_metadata` reports the expected type
    return value / 100 if cell.endswith("%") and isinstance(value, int | float) else value
