"""Typed xlsx cells: their values, and the text that a spreadsheet displays for them.

Typing `$40`, `100%` or a date stores a number and a number format. This module implements the
common format codes of ECMA-376 (part 1, 18.8.31), as English Excel displays them.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any, Self

MAX_CELL_CHARACTERS = 32_767

_MAX_FORMAT_CHARACTERS = 255  # Excel's limit
_FORMAT_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|[0#?][0#?,]*(?:\.[0#?]*)?|\.[0#?]+'
    r"|y+|m+|d+|h+|s+|.",
    re.IGNORECASE | re.DOTALL,
)
_DIGIT_PLACEHOLDER = re.compile(r"\.?[0#?]")
_DURATION = re.compile(r"(-?)(\d{1,8}):(\d\d):(\d\d(?:\.\d+)?)")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_LOCALE_FORMATS = {"mm-dd-yy": "m/d/yyyy"}  # the built-in date format that depends on the locale
_PLAIN_NUMBER = re.compile(r"-?(?=[0-9.]{1,15}$)[0-9]+(?:\.[0-9]+)?")  # xlsx keeps 15 digits
_FULL_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MIN_XLSX_DATE = "1900-03-01"  # spreadsheets disagree on earlier serial dates, or reject them
_DECIMAL_CONTEXT = Context(prec=1_000, rounding=ROUND_HALF_UP)


class TypedCell(str):
    """The displayed text of a number, date or boolean cell.

    Attributes:
        value: The cell's unrounded value.
        number_format: The cell's format code.
    """

    value: Any
    number_format: str

    def __new__(cls, value: Any, number_format: str) -> Self:
        """Create the cell, with the text that `number_format` displays for `value`."""
        cell = super().__new__(cls, _format_value(value, number_format))
        cell.value, cell.number_format = value, number_format
        return cell

    @classmethod
    def from_json(cls, value: Any, number_format: Any) -> Any:
        """Invert `to_json`.

        Args:
            value: The JSON value.
            number_format: The cell's format code.

        Returns:
            The cell, or `value` itself if `to_json` cannot have produced it.
        """
        if not isinstance(number_format, str):
            return value
        if isinstance(value, int | float):
            return cls(value, number_format)
        if isinstance(value, str) and (match := _DURATION.fullmatch(value)):
            sign, hours, minutes, seconds = match.groups()
            duration = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
            return cls(-duration if sign else duration, number_format)
        with suppress(TypeError, ValueError):
            timestamp = datetime.fromisoformat(value)
            if not timestamp.tzinfo:  # xlsx has no time zones
                return cls(timestamp, number_format)
        return value

    def to_json(self) -> Any:
        """Return a number or boolean unchanged, and a date, time or duration as ISO 8601 text."""
        value = self.value
        if isinstance(value, timedelta):
            hours, remainder = divmod(abs(value), timedelta(hours=1))
            sign = "-" if value < timedelta() else ""
            return f"{sign}{hours:02}:{str(remainder).partition(':')[2]}"
        if isinstance(value, date | time):
            return value.isoformat().removesuffix("T00:00:00")
        return value

    def to_text(self) -> str:
        """Return the unrounded value as text. A code such as `00501` keeps its leading zeros."""
        is_zero_padded = isinstance(self.value, int) and set(self.number_format) == {"0"}
        return str(self if is_zero_padded or isinstance(self.value, bool) else self.to_json())


def build_value_cell(value: str) -> str:
    """Convert the text of a value column to an xlsx cell.

    Args:
        value: The value of a role.

    Returns:
        A `TypedCell` for a full date or a plain number that xlsx stores exactly, or else `value`.
    """
    if _PLAIN_NUMBER.fullmatch(value):
        cell = TypedCell(float(value) if "." in value else int(value), "General")
        return cell if cell.to_text() == value else value
    if _FULL_DATE.fullmatch(value) and value >= _MIN_XLSX_DATE:
        with suppress(ValueError):
            return TypedCell(date.fromisoformat(value), "yyyy-mm-dd")
    return value


def read_cell(value: Any, number_format: str | None) -> str:
    """Convert an openpyxl cell to a string.

    Args:
        value: The cell's value.
        number_format: The cell's format code.

    Returns:
        A plain string for a text cell or an empty one, and otherwise a `TypedCell`.
    """
    if value is None or isinstance(value, str):
        return (value or "").replace("_x000D_", "").replace("\r\n", "\n")
    if isinstance(value, date | time) and number_format in (None, "General"):
        number_format = "h:mm:ss" if isinstance(value, time) else "yyyy-mm-dd"
    return TypedCell(value, number_format or "General")


def get_value_text(cell: str) -> str:
    """Get a cell's unrounded value as text.

    Args:
        cell: A plain string or a `TypedCell`.

    Returns:
        The value, without surrounding whitespace.
    """
    return cell.to_text() if isinstance(cell, TypedCell) else cell.strip()


def _format_value(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _format_number(value, _parse_sections(number_format))
    if isinstance(value, date | time):
        return _format_datetime(value, _parse_sections(number_format)[0])
    if isinstance(value, timedelta):
        total_minutes, seconds = divmod(round(value.total_seconds()), 60)
        hours, minutes = divmod(total_minutes, 60)
        return f"{hours}:{minutes:02}" + (f":{seconds:02}" if "s" in number_format else "")
    return str(value)


@lru_cache(maxsize=256)
def _parse_sections(number_format: str) -> list[list[str]]:
    """Tokenize the sections for positive numbers and, if present, negative numbers and zero."""
    code = _LOCALE_FORMATS.get(number_format, number_format)[:_MAX_FORMAT_CHARACTERS]
    sections: list[list[str]] = [[]]
    for token in _FORMAT_TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _format_number(value: float, sections: list[list[str]]) -> str:
    general = str(int(value)) if value % 1 == 0 else f"{value:.15g}"
    section_index = 1 if value < 0 else 2 if value == 0 else 0
    has_section = section_index < len(sections) and "@" not in sections[section_index]
    tokens = sections[section_index if has_section else 0]
    placeholders = [
        token for token in tokens if _DIGIT_PLACEHOLDER.match(token) or token.lower() == "general"
    ]
    if len(placeholders) != 1 or not Decimal(general).is_finite():  # text, fraction or exponent
        return general
    (placeholder,) = placeholders
    digits = general.lstrip("-")
    if placeholder.lower() != "general":
        digits = _format_digits(Decimal(digits) * 100 ** tokens.count("%"), placeholder)
    parts = [digits if token == placeholder else _format_literal(token) for token in tokens]
    sign = "-" if value < 0 and not has_section else ""
    return sign + "".join(parts).strip()


def _format_digits(value: Decimal, placeholder: str) -> str:
    integer_pattern, _, fraction_pattern = placeholder.partition(".")
    unscaled_pattern = integer_pattern.rstrip(",")
    value /= 1000 ** (len(integer_pattern) - len(unscaled_pattern))  # per trailing comma
    rounded = _DECIMAL_CONTEXT.quantize(value, Decimal(1).scaleb(-len(fraction_pattern)))
    grouping = "," if "," in unscaled_pattern else ""
    integer, _, fraction = f"{rounded:{grouping}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(fraction_pattern.count("0"), "0")
    return integer.zfill(integer_pattern.count("0")) + (f".{fraction}" if fraction else "")


def _format_datetime(value: date | time, tokens: list[str]) -> str:
    if isinstance(value, time):
        value = datetime.combine(date(1900, 1, 1), value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    hour = (value.hour % 12 or 12) if "am/pm" in codes else value.hour
    month, weekday = _MONTHS.split()[value.month - 1], _WEEKDAYS.split()[value.weekday()]
    fields = {
        **{"y": f"{value:%y}", "yy": f"{value:%y}", "yyyy": f"{value.year}"},
        **{"m": f"{value.month}", "mm": f"{value:%m}", "mmm": month[:3], "mmmm": month},
        **{"d": f"{value.day}", "dd": f"{value:%d}", "ddd": weekday[:3], "dddd": weekday},
        **{"h": f"{hour}", "hh": f"{hour:02}", "s": f"{value.second}", "ss": f"{value:%S}"},
        "am/pm": "AM" if value.hour < 12 else "PM",
    }
    text = ""
    for index, (token, code) in enumerate(zip(tokens, codes, strict=True)):
        if code in ("m", "mm"):  # minutes after hours or before seconds, and otherwise the month
            previous = next((other for other in reversed(codes[:index]) if other in fields), "")
            following = next((other for other in codes[index + 1 :] if other in fields), "")
            if previous.startswith("h") or following.startswith("s"):
                text += f"{value.minute:0{len(code)}}"
                continue
        text += fields.get(code) or _format_literal(token)
    return text.strip()


def _format_literal(token: str) -> str:
    if token.startswith("[$"):  # a currency symbol and its locale
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # a color, or padding
        return ""
    return token.strip('"') if token[0] == '"' else token[-1]
