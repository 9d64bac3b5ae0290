"""Readers for Parquet files, pandas data frames, `datasets` datasets and Arrow tables.

Each row is read as a record of JSON Lines. pandas and `datasets` are never imported here.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, time
from pathlib import Path
from typing import Any

from rolecast.data.sentence import Sentence
from rolecast.formats.json_values import Record
from rolecast.formats.jsonl import read_record
from rolecast.formats.sources import MalformedRecordError, Source

_BATCH_ROWS = 256
_FRAME_TYPES = (
    ("pandas", "DataFrame"),
    ("datasets", "Dataset"),
    ("datasets", "IterableDataset"),
    ("pyarrow", "Table"),
)


def is_data_frame(data: object) -> bool:
    """Return whether an object is a pandas data frame, a dataset or an Arrow table.

    Args:
        data: Any object.
    """
    return any(_is_instance(data, module, name) for module, name in _FRAME_TYPES)


def read_data_frame(data: Any, column: str | None, warnings: Counter[str]) -> Iterator[Sentence]:
    """Read a table in memory.

    Args:
        data: An object that `is_data_frame` accepts.
        column: The column that holds raw text, or None if each row is a sentence.
        warnings: Counts the rows without text, and the values that are dropped.

    Yields:
        The sentences of each row. A row without an `id` is identified by its pandas index label,
        if the labels are unique, or else by its 0-based position.

    Raises:
        RolecastError: If `column` is missing, or a row is malformed.
    """
    source = Source(Path(), f"the {type(data).__name__}", "", column, warnings)
    labels = None
    if _is_instance(data, "pandas", "DataFrame"):
        labels = data.index if data.index.is_unique and data.index.nlevels == 1 else None
        rows = _iter_pandas_rows(data, source)
    elif _is_instance(data, "pyarrow", "Table"):
        rows = _iter_arrow_rows(data.to_batches(_BATCH_ROWS), source)
    else:
        rows = _iter_arrow_rows(data.with_format("arrow").iter(_BATCH_ROWS), source)
    for index, row in enumerate(rows):
        label = str(index if labels is None else labels[index])
        yield from _read_row(row, source, label, label)


def read_parquet(source: Source) -> Iterator[Sentence]:
    """Stream a Parquet file.

    Args:
        source: The file. If `source.column` is set, that column is read as raw text.

    Yields:
        The sentences of each row. Those of raw text have the file's name as `document` in `extra`.

    Raises:
        RolecastError: If the file is damaged, the column is missing, or a row is malformed.
    """
    from pyarrow import ArrowException, parquet  # slow to import

    with source.open_as_path() as path:
        try:
            with parquet.ParquetFile(path) as file:
                batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
                for number, row in enumerate(_iter_arrow_rows(batches, source), 1):
                    for sentence in _read_row(row, source, str(number), f"{source.name}:{number}"):
                        if source.column is not None:
                            sentence.extra["document"] = source.name
                        yield sentence
        except (ArrowException, OSError, UnicodeDecodeError) as error:
            message = f"it cannot be read as a Parquet file ({error}). Export it again."
            raise source.make_error(None, message) from None


def _is_instance(data: object, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _iter_pandas_rows(frame: Any, source: Source) -> Iterator[Record]:
    if index_names := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    names = list(map(str, frame.columns))
    _validate_column_names(names, source)
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS]
        for values in batch.astype(object).where(batch.notna(), None).to_numpy():
            yield dict(zip(names, values, strict=True))


def _iter_arrow_rows(batches: Iterable[Any], source: Source) -> Iterator[Record]:
    import pyarrow

    for batch in batches:
        _validate_column_names(batch.schema.names, source)
        columns = []
        for column in batch.columns:
            if getattr(column.type, "unit", None) == "ns":  # Python's types have microseconds
                if pyarrow.types.is_timestamp(column.type):
                    column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
                elif pyarrow.types.is_duration(column.type):
                    column = column.cast(pyarrow.duration("us"), safe=False)
            columns.append(column.to_pylist())
        names = batch.schema.names
        yield from (dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True))


def _validate_column_names(names: list[str], source: Source) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise source.make_error(None, f"several columns are named '{duplicates[0]}'. Rename them.")
    if (source.column or "text") not in names:
        raise source.make_error(
            None,
            f"there is no column '{source.column or 'text'}'. "
            f"Pass column= with one of these names: {', '.join(names)}.",
        )


def _read_row(row: Record, source: Source, row_label: str, default_id: str) -> Iterator[Sentence]:
    text_column = source.column or "text"
    try:
        if isinstance(row[text_column], bytes):  # some writers do not mark strings as UTF-8
            row[text_column] = row[text_column].decode()
        record = _convert_to_json(row, source.warnings)
        if record[text_column] is None:
            source.warnings["row without text"] += 1
            return
        if isinstance(record[text_column], int | float):
            record[text_column] = str(record[text_column])
        id_column = "id"
        if source.column is not None:
            id_column = next((name for name in record if name.lower() == "id"), "id")
        row_id = record.get(id_column)
        if isinstance(row_id, float) and row_id.is_integer():  # pandas, if any ID is missing
            record[id_column] = int(row_id)
        elif row_id in (None, ""):
            record[id_column] = default_id
        yield from read_record(record, source, 0)
    except (MalformedRecordError, UnicodeDecodeError) as error:
        raise source.make_error(None, f"row {row_label}: {error}") from None


def _convert_to_json(value: Any, warnings: Counter[str]) -> Any:
    """Convert a cell to JSON's types. Dates become ISO 8601 strings, and NaN becomes None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {str(key): _convert_to_json(item, warnings) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item, warnings) for item in value]
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bytes):
        warnings["binary value, which does not pass through"] += 1
        return None
    if hasattr(value, "tolist") and (converted := value.tolist()) is not value:  # NumPy
        return _convert_to_json(converted, warnings)
    return str(value)
