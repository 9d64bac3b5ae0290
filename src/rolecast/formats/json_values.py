"""JSON encoding and decoding within rolecast's limits, and typed access to fields."""

import json
import re
from typing import Any

from rolecast.data.sentence import Span
from rolecast.formats.sources import MalformedRecordError

MAX_JSON_DEPTH = 50
Record = dict[str, Any]

_TYPE_DESCRIPTIONS = {
    str: "a string",
    bool: "true or false",
    float: "a number",
    int: "an integer",
    dict: "an object",
    list: "a list",
}
_DEPTH_MESSAGE = f"the JSON is nested more than {MAX_JSON_DEPTH} deep, which is the limit."
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_UNICODE_LINE_BREAKS = "\x85\u2028\u2029"
_NON_DELIMITERS = bytes(code for code in range(256) if code not in b'[]{}"')
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def dumps(value: Any) -> str:
    """Encode a value as one line of JSON.

    Args:
        value: A JSON-serializable value.

    Returns:
        The line. Non-ASCII characters are unescaped, except for Unicode line breaks.
    """
    line = _encode(value)
    if not line.isascii():
        for line_break in _UNICODE_LINE_BREAKS:
            if line_break in line:
                line = line.replace(line_break, f"\\u{ord(line_break):04x}")
    return line


def loads(line: str) -> Any:
    """Decode one JSON value.

    Args:
        line: The JSON text.

    Returns:
        The decoded value.

    Raises:
        MalformedRecordError: If `line` is invalid, has a lone surrogate, or exceeds a limit.
    """
    try:
        value = json.loads(line)
        if "\\u" in line and _SURROGATE_ESCAPE.search(line):
            dumps(value).encode()
    except json.JSONDecodeError as error:
        raise MalformedRecordError(
            f"this is not JSON ({error.msg}, column {error.colno}). "
            "JSON Lines has one complete object on each line."
        ) from None
    except UnicodeEncodeError:
        raise MalformedRecordError("a \\u escape is a lone surrogate. Fix or remove it.") from None
    except ValueError:
        raise MalformedRecordError("a number has too many digits. Put it in quotes.") from None
    except RecursionError:
        raise MalformedRecordError(_DEPTH_MESSAGE) from None
    if len(line) > 2 * MAX_JSON_DEPTH and _exceeds_max_depth(line):
        raise MalformedRecordError(_DEPTH_MESSAGE)
    return value


def copy_fields(value: Any, description: str) -> Record:
    """Copy a JSON object, so that `pop_field` can consume it.

    Args:
        value: A decoded JSON value.
        description: What to call `value` in an error, such as "each role".

    Returns:
        A shallow copy.

    Raises:
        MalformedRecordError: If `value` is not an object.
    """
    if not isinstance(value, dict):
        raise MalformedRecordError(f"{description} must be a JSON object, in braces.")
    return value.copy()


def pop_field(fields: Record, name: str, expected_type: type, default: Any = None) -> Any:
    """Remove a field and check its type.

    Args:
        fields: The object to modify.
        name: The field's name.
        expected_type: The field's type. An integer is accepted for `float`.
        default: The result if the field is absent or null.

    Returns:
        The field's value, or `default`.

    Raises:
        MalformedRecordError: If the value has another type.
    """
    value = fields.pop(name, None)
    if value is None:
        return default
    if type(value) is not expected_type and (expected_type, type(value)) != (float, int):
        raise MalformedRecordError(
            f'"{name}" must be {_TYPE_DESCRIPTIONS[expected_type]}, not {dumps(value)[:40]}.'
        )
    return value


def parse_spans(pairs: list[Any], text: str, description: str) -> tuple[Span, ...]:
    """Convert a list of `[start, end]` pairs to spans.

    Args:
        pairs: The decoded list.
        text: The text that the offsets refer to.
        description: What to call the spans' owner in an error.

    Returns:
        The distinct spans, sorted.

    Raises:
        MalformedRecordError: If `parse_span` rejects a pair.
    """
    if len(pairs) == 1:
        return (parse_span(pairs[0], text, description),)
    return tuple(sorted({parse_span(pair, text, description) for pair in pairs}))


def parse_span(pair: Any, text: str, description: str) -> Span:
    """Convert a `[start, end]` pair to a span.

    Args:
        pair: The decoded pair. Floats such as 9.0, which data frames write, are accepted.
        text: The text that the offsets refer to.
        description: What to call the span's owner in an error.

    Returns:
        The span.

    Raises:
        MalformedRecordError: If `pair` is not two integers, or is empty or outside `text`.
    """
    try:
        raw_start, raw_end = pair
        start, end = int(raw_start), int(raw_end)
        is_valid = start == raw_start and end == raw_end
    except (TypeError, ValueError, OverflowError):
        is_valid = False
    if not is_valid:
        raise MalformedRecordError(
            f"{description} must be a list of [start, end] pairs, such as [[9, 16]]."
        )
    if not 0 <= start < end <= len(text):
        raise MalformedRecordError(
            f"{description} has the span [{start}, {end}], which is empty or outside the text's "
            f"{len(text)} characters. Offsets count code points from 0; ends are exclusive."
        )
    return start, end


def _exceeds_max_depth(line: str) -> bool:
    """Measure valid JSON's depth from its brackets, which is much faster than traversing it."""
    if line.count("[") + line.count("{") <= MAX_JSON_DEPTH:
        return False
    unescaped = line.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    delimiters = unescaped.translate(_BRACES_TO_BRACKETS, _NON_DELIMITERS).replace(b'""', b"")
    brackets = b"".join(delimiters.split(b'"')[::2])  # those outside strings
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)
