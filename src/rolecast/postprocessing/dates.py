"""Dates and ranges of dates, as ISO 8601 text to the precision that the words give.

General date parsers fill in missing fields from the clock, and take about 1 ms a phrase. These
patterns match a whole phrase or nothing. Month names in other languages come from Babel.
"""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from rolecast.postprocessing.quantities import parse_number

_MONTH_NAMES = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ORDINAL_NAMES = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth twenty-first
""".split()  # noqa: SIM905
_MONTHS = {name[:3].lower(): number for number, name in enumerate(_MONTH_NAMES, 1)}
_MONTH = rf"(?:{'|'.join(_MONTH_NAMES)}|(?:{'|'.join(_MONTHS)}|sept)\.?)"
_WEEKDAY = f"(?:{'|'.join(_WEEKDAY_NAMES)})"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>1[0-9]{3}|2[01][0-9]{2}|(?<=[a-z,] )[1-9][0-9]{2})"
_CLOCK = (
    r"(?:[0-9]{1,2}(?:[:.][0-9]{2})? ?[ap]\.?m\.?|[0-9]{1,2}:[0-9]{2}|noon|midnight|dawn)"
    r"(?: [a-z]{3})?"
)
# Words that select a part of a date, which then still holds at its own precision.
_PART = (
    r"(?:(?:the|about|around|approximately|circa|ca?\.|at least|as (?:early|late|recently) as"
    rf"|early|late|mid|year|Q[1-4]|christmas|easter|thanksgiving"
    rf"|{_WEEKDAY},?|{_CLOCK}(?: on|,)|(?:spring|summer|autumn|fall)(?: of)?"
    r"|(?:beginning|start|middle|end|close|course|morning|afternoon|evening|night|month"
    r"|(?:first|second|third|fourth|last|latter) (?:half|quarter|week|months?|decades?)) of)[ -])*"
)
_POINT_PATTERNS = [
    re.compile(_PART + pattern, re.IGNORECASE)
    for pattern in (
        _YEAR,
        rf"(?:{_DAY}(?: of |[ -]))?(?P<month>{_MONTH})(?:(?:,? | of |-){_YEAR})?",
        rf"(?P<month>{_MONTH}) (?:the )?{_DAY}(?:(?:, ?| ){_YEAR})?",
        _DAY,
    )
]
_YEAR_WITH_ERA = re.compile(rf"(?i:{_PART})(?:AD ([0-9]{{1,4}})|([0-9]{{1,4}}) (?:AD|CE))")
_YEAR_FIRST = re.compile(r"([12][0-9]{3})([-/.])([01]?[0-9])\2([0-3]?[0-9])")
_YEAR_LAST = re.compile(r"([0-3]?[0-9])([-/.])([0-3]?[0-9])\2([12][0-9]{3})")
_DECADE = re.compile(rf"{_PART}((?:1[0-9]|20)[1-9]0|20[0-9]0)['’]?s", re.IGNORECASE)
_CENTURY = re.compile(
    rf"{_PART}(?:([12]?[0-9])(?:st|nd|rd|th)|({'|'.join(_ORDINAL_NAMES)}))[ -]century(?: AD| CE)?",
    re.IGNORECASE,
)
_CENTURY_PAIR = re.compile(r"(.*(?:st|nd|rd|th)) (?:and|to) (.*) centur(?:y|ies)")
_SHORT_YEAR_RANGE = re.compile(rf"{_PART}(1[0-9]|20)([0-9]{{2}}) ?([-–/]) ?([0-9]{{1,2}})", re.I)
_DATE_SUFFIXES = ("0s", "0's", "0’s", "entury", "enturies", " AD", " CE")
_RANGE_SEPARATOR = re.compile(r" (?:to|until|till|through) | ?[-–—] ?")
_BETWEEN_SEPARATOR = re.compile(r" and | ?[-–—] ?")
_RELATIVE_DAYS = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_RELATIVE_PERIOD = re.compile(r"(?:(?:early|earlier|late|later) )?(last|this|next) (year|month)")
_PERIODS_AGO = re.compile(r"(.+) (year|month|day)s? ago")
_NAMED_WEEKDAY = re.compile(
    rf"(?:early |late )?({_WEEKDAY})(?: morning| afternoon| evening| night)?"
)

_OTHER_LOCALES = "ca cs da de el es fi fr hr hu id it lt lv nb nl pl pt ro ru sk sv tr uk"
# Only words that locate an event at the date, unlike "vor" or "après".
_OTHER_PREFIX = (
    r"(?:(?:am|im|in|jahre?|le|en|el|il|nel|em|no|a|op|den|i|w|v|в|у|año|ano|l['’]an) )*"
)
_OTHER_DATE = re.compile(
    rf"{_OTHER_PREFIX}(?:(?:([0-3]?[0-9])(?:\.|er|º)? (?:de )?)?([^\W\d]+) (?:del? )?)??"
    r"(1[0-9]{3}|20[0-9]{2})(?: (?:года|году|року|році|roku))?",
    re.IGNORECASE,
)


class _Point(NamedTuple):
    """The fields of a date, each 0 if the words omit it."""

    year: int = 0
    month: int = 0
    day: int = 0

    def to_iso(self) -> str | None:
        """Format the date, or return None if it has no year or is not in the calendar."""
        if self.month or not self.day:
            with suppress(ValueError):
                full_date = date(self.year, self.month or 1, self.day or 1).isoformat()
                return full_date[: 10 if self.day else 7 if self.month else 4]
        return None


def parse_date(words: str, *, is_between: bool = False) -> str | None:
    """Parse an English date that states its year.

    Args:
        words: The phrase without its preposition, with single spaces.
        is_between: Whether the preposition is "between", so that "and" separates a range.

    Returns:
        A date such as `1911-03-03`, `2004-09` or `1994`, a range such as `1990/1995`, or None.
    """
    if not (words[-1:].isdigit() or words.endswith(_DATE_SUFFIXES)):
        return None
    if interval := _parse_interval(words):
        return "/".join(interval)
    if point := _parse_point(words):
        return point.to_iso()
    if match := _CENTURY_PAIR.fullmatch(words):
        return _parse_range(f"{match[1]} century", f"{match[2]} century")
    for separator in (_BETWEEN_SEPARATOR if is_between else _RANGE_SEPARATOR).finditer(words):
        if value := _parse_range(words[: separator.start()], words[separator.end() :]):
            return value
    return None


def parse_relative_date(words: str, document_date: date, *, is_past: bool) -> str | None:
    """Parse an English date that is relative to the day of writing.

    Args:
        words: The phrase without its preposition, with single spaces.
        document_date: The day on which the document was written.
        is_past: Whether the event is known to be recent, so that a weekday or a date without a
            year means the latest such day.

    Returns:
        The date, or None if `words` is not such a phrase or is ambiguous.
    """
    words = words.lower()
    if words in _RELATIVE_DAYS:
        return _shift_date(document_date, "day", _RELATIVE_DAYS[words])
    if match := _RELATIVE_PERIOD.fullmatch(words):
        return _shift_date(document_date, match[2], ("last", "this", "next").index(match[1]) - 1)
    if match := _PERIODS_AGO.fullmatch(words):
        count = 1 if match[1] == "a" else parse_number(match[1])
        is_valid = count is not None and count == int(count)
        return _shift_date(document_date, match[2], -int(count or 0)) if is_valid else None
    if not is_past:
        return None
    if match := _NAMED_WEEKDAY.fullmatch(words):
        day_count = (document_date.weekday() - _WEEKDAY_NAMES.index(match[1])) % 7
        return _shift_date(document_date, "day", -day_count)
    if (point := _parse_point(words)) and point.month and not point.year:
        is_last_year = point[1:] > (document_date.month, document_date.day)
        return point._replace(year=document_date.year - is_last_year).to_iso()
    return None


def parse_foreign_date(words: str) -> str | None:
    """Parse a date in a language other than English, without knowing which.

    Args:
        words: The whole phrase, with single spaces, such as "am 3. März 1911".

    Returns:
        The date, or None unless `words` is a year, or a date with an unambiguous month name.
    """
    if not (match := _OTHER_DATE.fullmatch(words)):
        return None
    day, month_name, year = match.groups()
    month = _load_foreign_months().get(month_name.lower()) if month_name else 0
    return None if month is None else _Point(int(year), month, int(day or 0)).to_iso()


def is_date_like(words: str) -> bool:
    """Test for an English date, with or without a year.

    Args:
        words: The phrase without its preposition, with single spaces.

    Returns:
        Whether `words` is an absolute or a relative date.
    """
    arbitrary_date = date(2000, 12, 31)
    return bool(parse_date(words) or parse_relative_date(words, arbitrary_date, is_past=True))


def _parse_point(words: str) -> _Point | None:
    if match := _YEAR_WITH_ERA.fullmatch(words):
        return _Point(int(match[1] or match[2]))
    for pattern in _POINT_PATTERNS:
        if match := pattern.fullmatch(words):
            fields = match.groupdict()
            month = _MONTHS[fields["month"][:3].lower()] if "month" in fields else 0
            year = int(fields.get("year") or 0)
            if 0 < year < 1000 and not month:  # "about 300" is more often an amount
                return None
            return _Point(year, month, int(fields.get("day") or 0))
    if match := _YEAR_FIRST.fullmatch(words):
        return _Point(int(match[1]), int(match[3]), int(match[4]))
    if match := _YEAR_LAST.fullmatch(words):
        month, day = sorted((int(match[1]), int(match[3])))
        if month and (day > 12 or day == month):  # otherwise the order depends on the locale
            return _Point(int(match[4]), month, day)
    return None


def _parse_interval(words: str) -> tuple[str, str] | None:
    """Parse a decade, a century or an abbreviated range into its first and last years."""
    if match := _DECADE.fullmatch(words):
        first_year, last_year = int(match[1]), int(match[1]) + 9
    elif match := _CENTURY.fullmatch(words):
        last_year = 100 * (
            int(match[1]) if match[1] else _ORDINAL_NAMES.index(match[2].lower()) + 1
        )
        first_year = last_year - 99
    elif match := _SHORT_YEAR_RANGE.fullmatch(words):
        first_year = int(match[1] + match[2])
        last_year = int(str(first_year)[: -len(match[4])] + match[4])
        if match[3] != "–" and int(match[4]) <= 12:  # "2004-09" may be a month
            return None
    else:
        return None
    return (f"{first_year:04}", f"{last_year:04}") if 0 < first_year < last_year else None


def _parse_range(start_words: str, end_words: str) -> str | None:
    """Parse two dates, which may share fields as in "3 to 5 May 1911" and "May 3-5, 1911"."""
    start, end = _parse_point(start_words), _parse_point(end_words)
    if start and start.day and start.month and not end:
        end = _parse_point(f"{_MONTH_NAMES[start.month - 1]} {end_words}")
    if start and end and not start.year and (end.day if start.day else end.month):
        start = _Point(end.year, start.month or end.month, start.day)
    first = start.to_iso() if start else (_parse_interval(start_words) or (None, None))[0]
    last = end.to_iso() if end else (_parse_interval(end_words) or (None, None))[1]
    return f"{first}/{last}" if first and last and first < last else None


def _shift_date(origin: date, unit: str, count: int) -> str | None:
    """Add `count` units to `origin`, and format the result to the precision of `unit`."""
    if unit == "day":
        with suppress(OverflowError):
            return (origin + timedelta(count)).isoformat()
        return None
    if abs(count) >= origin.year:
        return None
    if unit == "year":
        return _Point(origin.year + count).to_iso()
    year, month_index = divmod(12 * origin.year + origin.month - 1 + count, 12)
    return _Point(year, month_index + 1).to_iso()


@cache
def _load_foreign_months() -> dict[str, int]:
    """Map month names to numbers, except those whose meaning depends on the language."""
    from babel.dates import get_month_names

    numbers: dict[str, set[int]] = {}
    for locale in _OTHER_LOCALES.split():
        for context in ("format", "stand-alone"):
            for number, name in get_month_names("wide", context, locale).items():
                numbers.setdefault(name.lower(), set()).add(number)
    return {name: min(options) for name, options in numbers.items() if len(options) == 1}
