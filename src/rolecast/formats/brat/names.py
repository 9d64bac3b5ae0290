"""Reversible escapes that make frame and role names legal in brat.

brat accepts only `[A-Za-z0-9_-]` in a type, and reads the trailing digits of an argument label as
the filler's number. Any other character is written `_xHHHH_`, and a role that ends in a digit
gets a final `_`. Unescaping needs no table, so an `.ann` file keeps its names when it is copied.
"""

import re

DEFAULT_ENTITY_TYPE = "Entity"
UNKNOWN_FRAME_TYPE = "Unknown_frame"
REJECTED_TYPE = "Rejected"
_RESERVED_TYPES = (DEFAULT_ENTITY_TYPE, UNKNOWN_FRAME_TYPE, REJECTED_TYPE)

_ESCAPE_LOOKALIKE = r"_(?=x[0-9A-F]{4})"
_ILLEGAL_IN_TYPE = re.compile(rf"[^A-Za-z0-9_-]|\A-|{_ESCAPE_LOOKALIKE}")
_ILLEGAL_IN_ROLE = re.compile(rf"{_ILLEGAL_IN_TYPE.pattern}|(?<=[0-9])_\Z")
_ILLEGAL_IN_VALUE = re.compile(rf"[\s\0,|<>]|{_ESCAPE_LOOKALIKE}")
_ESCAPE = re.compile(r"_x((?:10|[1-9A-F])[0-9A-F]{4}|(?!D[89A-F])[0-9A-F]{4})_")
_ROLE_ESCAPE = re.compile(rf"{_ESCAPE.pattern}|(?<=[0-9])_\Z")


def escape_type(name: str) -> str:
    """Escape the name of an entity type or an attribute.

    Args:
        name: The name in rolecast.

    Returns:
        The name in brat.
    """
    return _ILLEGAL_IN_TYPE.sub(_escape_match, name) or "_"


def escape_frame(name: str) -> str:
    """Escape a frame name, so that it also differs from the types that rolecast reserves.

    Args:
        name: The frame name, or "" for an unknown frame.

    Returns:
        The event type.
    """
    if name in _RESERVED_TYPES:
        return re.sub(".", _escape_match, name, count=1)
    return escape_type(name) if name else UNKNOWN_FRAME_TYPE


def escape_role(name: str) -> str:
    """Escape a role name.

    Args:
        name: The role name.

    Returns:
        The argument label of the role's first filler, which never ends in a digit.
    """
    label = _ILLEGAL_IN_ROLE.sub(_escape_match, name) or "_"
    return f"{label}_" if label[-1].isdigit() else label


def escape_value(value: str) -> str:
    """Escape an attribute value.

    Args:
        value: The value.

    Returns:
        The value without the characters that are syntax in `annotation.conf`.
    """
    return _ILLEGAL_IN_VALUE.sub(_escape_match, value)


def unescape_name(name: str) -> str:
    """Reverse `escape_type` or `escape_value`.

    Args:
        name: A type or an attribute value in brat.

    Returns:
        The name in rolecast.
    """
    return _ESCAPE.sub(_unescape_match, name)


def unescape_frame(event_type: str) -> str:
    """Reverse `escape_frame`.

    Args:
        event_type: An event type.

    Returns:
        The frame name, or "" for an unknown frame.
    """
    return "" if event_type == UNKNOWN_FRAME_TYPE else unescape_name(event_type)


def unescape_role(label: str) -> str:
    """Reverse `escape_role`.

    Args:
        label: An argument label without a filler number.

    Returns:
        The role name.
    """
    return _ROLE_ESCAPE.sub(_unescape_match, label)


def _escape_match(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"


def _unescape_match(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else ""
