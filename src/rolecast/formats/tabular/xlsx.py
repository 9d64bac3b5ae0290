"""Reading and writing the rows of xlsx workbooks, with openpyxl."""

import errno
import math
import os
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from tempfile import gettempdir
from typing import IO, Any, BinaryIO
from warnings import catch_warnings
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from lxml.etree import SerialisationError
from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.writer.excel import ExcelWriter

from rolecast.data.rendering import replace_unprintable
from rolecast.errors import RolecastError
from rolecast.formats.json_values import dumps
from rolecast.formats.sources import Source
from rolecast.formats.tabular.cells import MAX_CELL_CHARACTERS, TypedCell, read_cell
from rolecast.formats.tabular.rows import FORMULA_START, NumberedRows
from rolecast.utils.files import open_temporary_file

MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384

_INTEGER_LIMIT = 10**15  # a spreadsheet keeps 15 significant digits
_ZIP_EPOCH = datetime(1980, 1, 1)
_MERGED_RANGE = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)[\"']")
_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 100


def iter_sheets(source: Source) -> Iterator[tuple[str, NumberedRows]]:
    """Read a workbook.

    Args:
        source: The input file, whose warnings count hidden sheets.

    Yields:
        The title and rows of each visible sheet. Cells are converted by `read_cell`.

    Raises:
        RolecastError: If the file is not a valid workbook.
    """
    with source.open() as stream:
        # openpyxl warns about styles that it does not support.
        with _translate_read_errors(source), catch_warnings(action="ignore"):
            workbook = load_workbook(stream, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _iter_rows(sheet, source)
            else:
                source.warnings["hidden sheet"] += 1


def write_rows(rows: Iterator[list[Any]], output: BinaryIO, warnings: Counter[str]) -> None:
    """Write a workbook reproducibly. No string is stored as a formula.

    Args:
        rows: The header, then the data rows. Rows beyond `MAX_SHEET_ROWS` go to further sheets.
        output: The output stream.
        warnings: Counts the cells that are truncated.

    Raises:
        RolecastError: If the header has more than `MAX_SHEET_COLUMNS` columns.
        OSError: If a temporary file cannot be written.
    """
    header = next(rows)
    if len(header) > MAX_SHEET_COLUMNS:
        raise RolecastError(
            f"The table has {len(header):,} columns, and the xlsx limit is {MAX_SHEET_COLUMNS:,}. "
            "Write a .csv file."
        )
    with _translate_write_errors(), open_temporary_file() as archive:
        workbook = _build_workbook(header, rows, warnings)
        ExcelWriter(workbook, ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1)).save()
        # `zipfile` uses another layout on an unseekable stream, so `output` only gets a copy.
        with open_temporary_file() as reproducible_archive:
            _copy_without_timestamps(archive, reproducible_archive)
            reproducible_archive.seek(0)
            shutil.copyfileobj(reproducible_archive, output)


def _iter_rows(sheet: Any, source: Source) -> NumberedRows:
    """Yield a sheet's rows. A cell that is merged across rows appears in each of them."""
    sheet.reset_dimensions()  # some programs store wrong dimensions
    with _translate_read_errors(source):
        merged_ranges = _find_merged_ranges(sheet)
        merged_cells: dict[int, tuple[int, str]] = {}  # the last row and the cell, by column
        for row_number, row in enumerate(sheet.iter_rows(), 1):
            cells = [read_cell(cell.value, cell.number_format) for cell in row]
            if any(cells):
                for column, (last_row, cell) in merged_cells.items():
                    if row_number <= last_row:
                        cells += [""] * (column + 1 - len(cells))
                        cells[column] = cell
            for column, cell in enumerate(cells if merged_ranges else ()):
                if last_row := merged_ranges.get((row_number, column), 0):
                    merged_cells[column] = last_row, cell
            yield row_number, cells


def _find_merged_ranges(sheet: Any) -> dict[tuple[int, int], int]:
    """Map each merged range's first cell to its last row. Read-only sheets do not expose these."""
    last_rows, buffer = {}, b""
    with sheet._get_source() as xml:
        while chunk := xml.read(_CHUNK_BYTES):
            buffer = buffer[-_OVERLAP_BYTES:] + chunk
            for reference in _MERGED_RANGE.findall(buffer):
                column, first_row, _, last_row = range_boundaries(reference.decode())
                last_rows[first_row, column - 1] = last_row
    return last_rows


def _build_workbook(header: list[Any], rows: Iterator[list[Any]], warnings: Counter[str]) -> Any:
    workbook = Workbook(write_only=True)
    workbook.properties.created = workbook.properties.modified = _ZIP_EPOCH
    sheet = _add_sheet(workbook, header, warnings)
    try:
        for index, row in enumerate(rows):
            if index and index % (MAX_SHEET_ROWS - 1) == 0:
                sheet = _add_sheet(workbook, header, warnings)
            sheet.append([_build_cell(sheet, value, warnings) for value in row])
    except BaseException:
        for sheet in workbook.worksheets:  # an open sheet raises when it is garbage-collected
            sheet.close()
        raise
    return workbook


def _add_sheet(workbook: Any, header: list[Any], warnings: Counter[str]) -> Any:
    sheet = workbook.create_sheet(f"Sheet{len(workbook.worksheets) + 1}")
    sheet.freeze_panes = "A2"
    sheet.append([_build_cell(sheet, name, warnings) for name in header])
    return sheet


def _build_cell(sheet: Any, value: Any, warnings: Counter[str]) -> Any:
    if isinstance(value, TypedCell):
        cell = WriteOnlyCell(sheet, value.value)
        cell.number_format = replace_unprintable(value.number_format)
        return cell
    if value is None or value == "":
        return None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int) and abs(value) < _INTEGER_LIMIT:
        return value
    text = value if isinstance(value, str) else dumps(value)
    if not text.isprintable():
        text = "\n".join(map(replace_unprintable, text.split("\n")))
    if text.startswith("'") and FORMULA_START.match(text):  # reading removes one apostrophe
        text = f"'{text}"
    if len(text) > MAX_CELL_CHARACTERS:
        warnings[f"end of a cell over {MAX_CELL_CHARACTERS:,} characters"] += 1
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # otherwise `=1+1` is stored as a formula, and `#N/A` as an error
    return cell


def _copy_without_timestamps(source: IO[bytes], destination: IO[bytes]) -> None:
    with ZipFile(source) as input_archive, ZipFile(destination, "w") as output_archive:
        for member in input_archive.infolist():
            info = ZipInfo(member.filename)
            info.compress_type, info.file_size = ZIP_DEFLATED, member.file_size
            with input_archive.open(member) as content, output_archive.open(info, "w") as copy:
                shutil.copyfileobj(content, copy)


@contextmanager
def _translate_read_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, LookupError, ValueError, SyntaxError, OSError) as error:
        message = f"this is not a readable xlsx workbook ({error}). Save it again as .xlsx."
        raise source.make_error(None, message) from None


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    """Raise `OSError` for a failed write of the temporary files that openpyxl writes with lxml."""
    try:
        yield
    except SerialisationError as error:
        code = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
        raise OSError(code, os.strerror(code), gettempdir()) from error
