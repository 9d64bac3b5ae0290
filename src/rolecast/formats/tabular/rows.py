"""Header detection and row iteration for CSV, TSV and xlsx files."""

import csv
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from rolecast.data.events import EVENT_COLUMNS
from rolecast.errors import RolecastError
from rolecast.formats.sources import MAX_LINE_CHARACTERS, MalformedRecordError, Source

# A spreadsheet evaluates such a cell as a formula. Writing adds an apostrophe; reading removes it.
FORMULA_START = re.compile(r"[' ]*+(?:[\t\r]|\s*[=+\-@＝＋－＠])")
NumberedRows = Iterator[tuple[int, list[str]]]

_MAX_HEADER_ROW = 20  # titles and notes may precede the header
_SEPARATORS = ",;\t|"


@dataclass(slots=True)
class Table:
    """A delimited file, or one sheet of a workbook.

    Attributes:
        display_name: The file and sheet, for errors.
        name: The file and sheet, for IDs.
        header: The column names, up to the last named column.
        raw_rows: The rows below the header, with their 1-based numbers.
        max_width: The header's cell count including unnamed cells, or None in a workbook.
    """

    display_name: str
    name: str
    header: list[str]
    raw_rows: NumberedRows
    max_width: int | None

    def find_column(self, *names: str) -> int | None:
        """Find a column by name. An exact match takes precedence over a normalized one.

        Args:
            *names: The accepted names, in order of preference.

        Returns:
            The column's index, or None.
        """
        for header in (self.header, [normalize_column_name(name) for name in self.header]):
            for name in names:
                if name in header:
                    return header.index(name)
        return None

    def iter_rows(self) -> NumberedRows:
        """Iterate over the rows, without empty ones and repeated headers.

        Yields:
            Each row's number, and its cells padded to the header's length.

        Raises:
            RolecastError: If a row of a delimited file has more cells than the header.
        """
        width = len(self.header)
        for row_number, cells in self.raw_rows:
            padding = [""] * (width - len(cells))
            stripped = [cell.strip() for cell in cells] + padding
            if any(stripped[width:]):
                if self.max_width is not None and len(cells) > self.max_width:
                    raise RolecastError(
                        f"{self.display_name}, row {row_number}: it has more cells than the "
                        f"header's {self.max_width}. Name every column, and put quotes around a "
                        "cell that contains the separator."
                    )
            elif not any(stripped) or stripped[:width] == self.header:
                continue
            yield row_number, [_unescape_formula(cell) for cell in cells] + padding

    @contextmanager
    def locate_errors(self, row_number: int) -> Iterator[None]:
        """Add the file and row to errors that occur in the context.

        Args:
            row_number: The row being parsed.

        Raises:
            RolecastError: In place of a `MalformedRecordError`.
        """
        try:
            yield
        except MalformedRecordError as error:
            raise RolecastError(f"{self.display_name}, row {row_number}: {error}") from None


def iter_tables(
    source: Source, key_columns: list[str], hint: str, *, is_workbook: bool
) -> Iterator[Table]:
    """Find the tables of a file.

    Args:
        source: The input file.
        key_columns: The first row that contains one of these names is the header.
        hint: The advice to give if there is no such row.
        is_workbook: Whether the file is xlsx.

    Yields:
        The file's table, or one table for each sheet that has a header.

    Raises:
        RolecastError: If the file is malformed, or is not empty and has no header.
    """
    keys = {normalize_column_name(name) for name in key_columns}
    sheets: Iterable[tuple[str, NumberedRows]]
    if is_workbook:
        from rolecast.formats.tabular.xlsx import iter_sheets  # openpyxl is slow to import

        sheets = iter_sheets(source)
    else:
        sheets = [("", _iter_delimited_rows(source, keys))]
    has_table, first_row = False, None
    for title, rows in sheets:
        for _, cells in islice(rows, _MAX_HEADER_ROW):
            header = [_unescape_formula(cell).strip() for cell in cells]
            while header and not header[-1]:
                header.pop()
            first_row = first_row or header
            if _is_header(header, keys):
                has_table = True
                display_name = source.display_name + (f", sheet '{title}'" if title else "")
                name = source.name + (f":{title}" if title else "")
                yield Table(display_name, name, header, rows, None if is_workbook else len(cells))
                break
        else:
            source.warnings[f"sheet without a '{key_columns[0]}' column"] += bool(title)
    if not has_table and first_row:
        names = ", ".join(cell[:30] for cell in first_row[:12])
        message = f"no column is called '{key_columns[0]}' (found: {names}). {hint}"
        raise source.make_error(None, message)


def find_event_columns(header: list[str]) -> int | None:
    """Detect the header of an events table.

    Args:
        header: Column names.

    Returns:
        The index at which `EVENT_COLUMNS` start, or None for any other table.
    """
    if EVENT_COLUMNS[0] not in header:
        return None
    start = header.index(EVENT_COLUMNS[0])
    return start if tuple(header[start : start + len(EVENT_COLUMNS)]) == EVENT_COLUMNS else None


def normalize_column_name(name: str) -> str:
    """Normalize a column name for comparison.

    Args:
        name: A header cell.

    Returns:
        The case-folded name, with single spaces for underscores and whitespace.
    """
    return " ".join(name.casefold().replace("_", " ").split())


def _is_header(cells: Iterable[str], keys: Container[str]) -> bool:
    return any(normalize_column_name(cell) in keys for cell in cells)


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell


def _iter_delimited_rows(source: Source, keys: set[str]) -> NumberedRows:
    source.spool()
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    separator = _detect_separator(source, keys)
    # Spreadsheets quote the cells of a TSV file, and most other programs do not.
    is_quoted = separator != "\t" or _is_quoted_tsv(source)
    row_number = 0
    try:
        for row_number, cells in enumerate(_create_reader(source, separator, is_quoted), 1):
            yield row_number, cells
    except csv.Error as error:
        raise RolecastError(
            f"{source.display_name}, row {row_number + 1}: {error}. Close each quoted cell, and "
            'write a quote inside one as "".'
        ) from None


def _create_reader(source: Source, separator: str, is_quoted: bool) -> Iterator[list[str]]:
    return csv.reader(
        (line + "\n" for _, line in source.iter_lines()),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )


def _is_quoted_tsv(source: Source) -> bool:
    """Test whether the file parses with quoting, and no pair of quotes encloses a tab."""
    try:
        for cells in _create_reader(source, "\t", is_quoted=True):
            if find_event_columns(cells) is not None:  # rolecast quotes cells that contain tabs
                return True
            if any("\t" in cell for cell in cells):
                return False
    except csv.Error:
        return False
    return True


def _detect_separator(source: Source, keys: set[str]) -> str:
    """Select the separator that gives the widest header. It depends on the user's locale."""
    lines = [line for _, line in islice(source.iter_lines(), _MAX_HEADER_ROW)]
    for line in lines:
        widths = {}
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if _is_header(cells, keys):
                widths[separator] = len(cells)
        if widths:
            if max(widths.values()) > 1:
                return max(widths, key=widths.__getitem__)
            break
    return "\t" if source.name.lower().endswith(".tsv") or "\t" in "".join(lines[:1]) else ","
