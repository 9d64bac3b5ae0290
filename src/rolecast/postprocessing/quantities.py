"""English numbers, money, percentages and measures, as a plain number with its code or unit.

Currency and unit names come from Babel's copy of the Unicode CLDR, and text2num reads number words.
"""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from text_to_num import text2num

from rolecast.postprocessing.english import NUMBER_WORDS, has_clause

_SCALE_EXPONENTS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
# Without a currency, these letters are units or parts of names.
_MONEY_SCALE_EXPONENTS = {"k": 3, "m": 6, "mn": 6, "mln": 6, "b": 9, "bn": 9, "bln": 9, "tn": 12}
_SCALE = "|".join(_SCALE_EXPONENTS)
_NUMBER_WORD = rf"(?:{'|'.join(sorted(NUMBER_WORDS))}|{_SCALE})\b"
_DIGITS = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6}|[1-9][0-9]{0,20}|0|(?=\.[0-9]))(?:\.[0-9]{1,12})?"
_NUMBER = (
    rf"(?:{_DIGITS}(?![0-9])|(?i:(?:half a|an?) (?=(?:{_SCALE})\b){_NUMBER_WORD}"
    rf"|(?!{_SCALE}){_NUMBER_WORD}"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and ){_NUMBER_WORD})*))"
)
_SYMBOL = r"(?:[A-Z]{1,3} ?|U\.S\. ?)?[$£€¥₹₩₪₱₫₽₺₦]|[A-Z]{3}"
_AMOUNT = re.compile(
    rf"(?P<sign>[-−+])?(?:(?P<symbol>{_SYMBOL}) ?)?(?P<number>{_NUMBER})"
    rf"(?:[ -]?(?P<scale>(?i:{_SCALE}))\b"
    rf"|(?(symbol) ?(?P<money_scale>(?i:{'|'.join(_MONEY_SCALE_EXPONENTS)}))\b|(?!)))?"
)
_QUALIFIERS = {
    "": "about, around, approximately, roughly, nearly, almost, some, just, only, exactly, a mere, "
    "an estimated, a reported, an additional, a further, another, "
    "a record, very close to, closer to, close to, age, aged, the age of",
    ">": "more than, over, above, greater than, in excess of, upwards of, well over, just over",
    "<": "less than, fewer than, under, below, just under",
    ">=": "at least, no less than, no fewer than",
    "<=": "at most, up to, no more than, as much as, as many as, as high as",
}
_OPERATORS = {
    phrase: operator for operator, phrases in _QUALIFIERS.items() for phrase in phrases.split(", ")
}
_MEASURE_NOUNS = """
    price cost sum value fee profit loss budget rate level average total speed height length width
    depth diameter distance weight area altitude temperature period population increase lifetime
    term span maximum minimum peak high low capacity mass volume salary fine amount margin majority
"""
_QUALIFIER = re.compile(
    rf"({'|'.join(sorted(_OPERATORS, key=len, reverse=True))}) "
    r"|(?:the|its|his|her|their) (?:next|last|first|past|previous|usual|current|remaining) "
    rf"|(?:an?|the) (?:[a-z-]+ )?(?:{'|'.join(_MEASURE_NOUNS.split())}) of ",
    re.IGNORECASE,
)
_RANGE_SEPARATOR = re.compile(r"%?(?: to | ?[-–—] ?)")
_BETWEEN_SEPARATOR = re.compile(r"%?(?: and | ?[-–—] ?)")
_BOUND_SUFFIXES = {" or more": ">=", " or less": "<=", " or fewer": "<="}
_MAX_UNIT_WORDS = 4
_DIGIT = re.compile(r"[0-9]")
_NUMERALS = NUMBER_WORDS | _SCALE_EXPONENTS.keys()
_COUNTED_NOUN = re.compile(
    r"(?!(?:and|or|to|point|in|out)\b)"
    r"(?:[a-z][a-z-]+|[A-Z][a-z]+(?:ans?|ists|ish|ese|is|ics))(?: [^ ,]+){0,6}"
)
_ADVERB = re.compile(r"[a-z]+ly|long|wide|high|tall|deep|away|apart")
_RATE = re.compile(r"(?:per|an?) ([a-z]+)")
_REDUNDANT_SUFFIX = re.compile(r"in (?:cash|stock|shares|total|all)|old|of age|worldwide|overall")

_CLDR_UNITS = """
    length-kilometer length-meter length-centimeter length-millimeter length-micrometer
    length-nanometer length-mile length-yard length-foot length-nautical-mile area-square-kilometer
    area-square-meter area-square-mile area-square-foot area-hectare mass-tonne mass-kilogram
    mass-gram mass-milligram mass-microgram mass-ounce volume-liter volume-milliliter
    volume-cubic-meter speed-kilometer-per-hour speed-mile-per-hour speed-meter-per-second
    power-watt power-kilowatt power-megawatt power-gigawatt energy-kilowatt-hour
    temperature-celsius temperature-fahrenheit
"""
# CLDR qualifies these names with a country, or spells them differently.
_EXTRA_UNITS = {
    "%": "%, percent, per cent, pct",
    "USD": "dollar, dollars, U.S. dollars",
    "GBP": "pounds sterling",
    "JPY": "yen",
    "CNY": "yuan, renminbi",
    "t": "tonne, tonnes",
    "°C": "° C",
    "°F": "° F",
    **{
        f"{name}s": f"{name}, {name}s"
        for name in ("minute", "hour", "day", "week", "month", "year", "decade", "percentage point")
    },
    **{name: name for name in ("seconds", "centuries", "inches", "acres", "tons", "barrels")},
    # These names are shared by several currencies, so they get no code.
    **{name: name for name in ("pounds", "pesos", "francs", "rupees", "cents", "pence", "kroner")},
}
_EXTRA_SYMBOLS = {
    "US$": "USD",
    "USD$": "USD",
    "U.S.$": "USD",
    "C$": "CAD",
    "AU$": "AUD",
    "S$": "SGD",
    "¥": "¥",
}


class _Amount(NamedTuple):
    """A number at the start of a phrase, with the words that follow it."""

    number: Decimal
    exponent: int
    currency: str
    is_spelled_out: bool
    rest: str


def may_be_quantity(words: str) -> bool:
    """Test quickly for a number.

    Args:
        words: Any phrase.

    Returns:
        Whether `words` contains a digit or an English number word.
    """
    return _DIGIT.search(words) is not None or not _NUMERALS.isdisjoint(
        words.lower().replace("-", " ").split()
    )


def parse_quantity(words: str, *, is_between: bool = False, dollar: str = "USD") -> str | None:
    """Parse an English amount or a range of amounts.

    Args:
        words: The phrase without its preposition, with single spaces.
        is_between: Whether the preposition is "between", so that "and" separates a range.
        dollar: The unit of an unqualified "$" or "dollars".

    Returns:
        A value such as `2500000 USD`, `4%`, `>12 km`, `3-5%` or `1200 workers`, or None.
    """
    if words.lower() in ("one", "one day"):  # usually a pronoun and an adverb
        return None
    operator = ""
    while match := _QUALIFIER.match(words):
        operator, words = (
            operator or _OPERATORS.get((match[1] or "").lower(), ""),
            words[match.end() :],
        )
    low = high = _parse_amount(words, dollar)
    if low is None or high is None:
        return None
    separator = (_BETWEEN_SEPARATOR if is_between else _RANGE_SEPARATOR).match(low.rest)
    if separator and (end := _parse_amount(low.rest[separator.end() :], dollar)):
        high = end
    numbers = _format_range(low, high) if high is not low else _format_amount(low)
    if numbers is None or (low.currency and high.currency not in ("", low.currency)):
        return None
    unit, rest = _split_unit(high.rest, dollar)
    if rest in _BOUND_SUFFIXES:
        operator, rest = _BOUND_SUFFIXES[rest], ""
    if currency := low.currency or high.currency:
        if unit and unit != currency and not (currency == dollar and unit.isupper()):
            return None
        unit = unit or currency
    suffix = _format_suffix(rest, unit)
    is_count = suffix and not unit
    if suffix is None or (is_count and high.is_spelled_out and high.number < 100):
        return None
    if numbers == "1" and unit.islower() and unit.endswith("s") and "/" not in unit:
        unit = unit.removesuffix("s")
    return operator + numbers + (unit if unit in ("", "%") else f" {unit}") + suffix


def parse_number(words: str) -> Decimal | None:
    """Parse a number without a unit.

    Args:
        words: Digits or English number words, such as "2.5 million" or "forty-two".

    Returns:
        The number, or None if `words` is anything else.
    """
    amount = _parse_amount(words, "USD")
    if amount is None or amount.currency or amount.rest:
        return None
    return amount.number.scaleb(amount.exponent)


def _parse_amount(words: str, dollar: str) -> _Amount | None:
    if not (match := _AMOUNT.match(words)) or not (number_text := match["number"].lower()):
        return None
    currency = ""
    if symbol := (match["symbol"] or "").replace(" ", ""):
        currency = dollar if symbol == "$" else _load_currency_symbols().get(symbol, "")
        if not currency:
            return None
    is_spelled_out = number_text[0].isalpha()
    number = _parse_number_words(number_text) if is_spelled_out else None
    if not is_spelled_out:
        number = Decimal(number_text.replace(",", ""))
    if number is None:
        return None
    scale = (match["scale"] or match["money_scale"] or "").lower()
    exponent = _SCALE_EXPONENTS.get(scale) or _MONEY_SCALE_EXPONENTS.get(scale, 0)
    number = -number if match["sign"] in ("-", "−") else number
    rest = words[match.end() :]
    if not scale and 0 < number < 100 and rest.startswith(" and a half "):
        number, rest = number + Decimal("0.5"), rest.removeprefix(" and a half")
    return _Amount(number, exponent, currency, is_spelled_out, rest)


def _parse_number_words(words: str) -> Decimal | None:
    divisor = 2 if words.startswith("half ") else 1
    with suppress(ValueError):
        return Decimal(text2num(re.sub(r"^(?:half )?an? ", "one ", words), "en")) / divisor
    return None


def _format_amount(amount: _Amount) -> str:
    return f"{amount.number.scaleb(amount.exponent).normalize() + 0:f}"


def _format_range(low: _Amount, high: _Amount) -> str | None:
    """Format a rising range. In "2 to 3 million", the scale applies to both ends."""
    if not low.exponent and low.number < high.number:
        low = low._replace(exponent=high.exponent)
    if not 0 <= low.number.scaleb(low.exponent) < high.number.scaleb(high.exponent):
        return None
    return f"{_format_amount(low)}-{_format_amount(high)}"


def _split_unit(rest: str, dollar: str) -> tuple[str, str]:
    """Split the words after a number into the longest known unit and the remainder."""
    if not rest:
        return "", ""
    words, units = rest.removeprefix(" ").split(" "), _load_units()
    if rest.startswith("-") and len(rest) > 3 and rest[1:] in units:  # "30-minute"
        return units[rest[1:]], ""
    for count in range(min(_MAX_UNIT_WORDS, len(words)), 0, -1):
        name = " ".join(words[:count])
        if unit := units.get(name):
            remainder = "".join(f" {word}" for word in words[count:])
            return dollar if name in ("dollar", "dollars") else unit, remainder
    return "", rest


def _format_suffix(rest: str, unit: str) -> str | None:
    """Return the words that the value keeps after its unit, or None if they rule out a value."""
    if not rest:
        return ""
    words = rest.removeprefix(" ")
    if words == rest or may_be_quantity(words):
        return None
    if not unit:
        return rest if _COUNTED_NOUN.fullmatch(words) else None
    if _ADVERB.fullmatch(words):
        return rest
    if has_clause(words.split()):
        return None
    if _REDUNDANT_SUFFIX.fullmatch(words):
        return ""
    if match := _RATE.fullmatch(words):
        return f" per {match[1]}"
    is_substance = unit == "%" and _COUNTED_NOUN.fullmatch(words)
    return (
        rest if is_substance or words.startswith(("of ", "in ", "per ", "each", "from ")) else None
    )


@cache
def _load_currency_symbols() -> dict[str, str]:
    """Map symbols and ISO 4217 codes to codes. "¥" stays, because it is the yen or the yuan."""
    from babel import Locale
    from babel.core import get_global

    codes = {
        code
        for currencies in get_global("territory_currencies").values()
        for code, _, end_date, is_tender in currencies
        if is_tender and end_date is None
    }
    symbols = {symbol: code for code, symbol in Locale("en").currency_symbols.items()}
    return symbols | {code: code for code in codes} | _EXTRA_SYMBOLS


@cache
def _load_units() -> dict[str, str]:
    """Map each spelling of a currency or a unit to its code or symbol."""
    from babel import Locale
    from babel.numbers import get_currency_name
    from babel.units import format_unit

    english = Locale("en")
    units = dict(_load_currency_symbols())
    for code in map(str, english.currencies):
        units |= {get_currency_name(code, count, english): code for count in (1, 2)}
    units |= {"Euro": "EUR", "Euros": "EUR"}
    for unit in _CLDR_UNITS.split():
        symbol = format_unit(2, unit, "short", locale=english).removeprefix("2").strip()
        units[symbol] = symbol
        for count in (1, 2):
            name = format_unit(count, unit, "long", locale=english).partition(" ")[2]
            british_name = re.sub(r"(?<=met|lit)er", "re", name)
            units[name] = units[british_name] = symbol
    for symbol, names in _EXTRA_UNITS.items():
        units |= dict.fromkeys(names.split(", "), symbol)
    return units
