"""Reader for a JSON array whose items are JSON Lines records."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rolecast.data.sentence import Sentence
from rolecast.formats.json_values import MAX_JSON_DEPTH, loads
from rolecast.formats.jsonl import read_record
from rolecast.formats.sources import MalformedRecordError, Source

MAX_ARRAY_BYTES = 200_000_000  # the array is loaded into memory, because it may be a single line
_WHITESPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def read(source: Source) -> Iterator[Sentence]:
    """Read a JSON array of records.

    Args:
        source: The input file.

    Yields:
        The sentences of each record.

    Raises:
        RolecastError: If the file exceeds `MAX_ARRAY_BYTES`, or it or a record is malformed.
    """
    for line_number, record_number, record in iter_records(source):
        try:
            yield from read_record(record, source, record_number)
        except MalformedRecordError as error:
            raise source.make_error(line_number, f"record {record_number}: {error}") from None


def iter_records(source: Source) -> Iterator[tuple[int, int, Any]]:
    """Decode the objects of a JSON array.

    Args:
        source: The input file.

    Yields:
        The line number, the 1-based record number and the object.

    Raises:
        RolecastError: If the file exceeds `MAX_ARRAY_BYTES`, or is not an array of objects.
    """
    text = _read_text(source)
    line_number, previous_start = 1, 0
    for record_number, (start, end) in enumerate(_iter_item_spans(text, source), 1):
        line_number += text.count("\n", previous_start, start)
        previous_start = start
        try:
            if text[start] != "{":
                raise MalformedRecordError(
                    'it must be a JSON object, such as {"text": "Mia sang."}.'
                )
            record = loads(text[start:end])
        except MalformedRecordError as error:
            raise source.make_error(line_number, f"record {record_number}: {error}") from None
        yield line_number, record_number, record


def _read_text(source: Source) -> str:
    with source.open() as stream:
        content = stream.read(MAX_ARRAY_BYTES + 1)
    if len(content) > MAX_ARRAY_BYTES:
        raise source.make_error(
            None,
            f"the array has over {MAX_ARRAY_BYTES:,} bytes, the limit. Save it as JSON Lines, "
            "which has no size limit: jq -c '.[]' IN.json > OUT.jsonl",
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise source.make_error(line_number, "this is not UTF-8 text. Save it as UTF-8.") from None


def _iter_item_spans(text: str, source: Source) -> Iterator[tuple[int, int]]:
    offset = _skip_whitespace(text, 0)
    try:
        offset = _skip_delimiter(text, offset, "[")
        while not text.startswith("]", offset):
            _, end = _DECODER.raw_decode(text, offset)
            yield offset, end
            offset = _skip_whitespace(text, end)
            if not text.startswith("]", offset):
                offset = _skip_delimiter(text, offset, ",")
        offset = _skip_delimiter(text, offset, "]")
        if offset < len(text):
            raise json.JSONDecodeError("Extra data", text, offset)
    except json.JSONDecodeError as error:
        message = f"this is not a JSON array ({error.msg}, column {error.colno})."
        raise source.make_error(error.lineno, message) from None
    except (ValueError, RecursionError):
        message = f"a number is too long, or the JSON is nested over {MAX_JSON_DEPTH} deep."
        raise source.make_error(_get_line_number(text, offset), message) from None


def _skip_delimiter(text: str, offset: int, delimiter: str) -> int:
    if not text.startswith(delimiter, offset):
        raise json.JSONDecodeError(f"Expecting '{delimiter}'", text, offset)
    return _skip_whitespace(text, offset + 1)


def _skip_whitespace(text: str, offset: int) -> int:
    match = _WHITESPACE.match(text, offset)
    assert match is not None
    return match.end()


def _get_line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
