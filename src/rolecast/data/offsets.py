"""Word boundaries, and the detection of offsets that are misaligned with their text."""

import re
import unicodedata
from collections.abc import Callable

from rolecast.data.sentence import Annotation, Sentence, Span

# Thai to Burmese, Khmer and East Asian scripts do not separate all words with spaces.
UNSPACED_SCRIPT_RANGES = (
    "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\uffff\U00020000-\U0003ffff"
)
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_SCRIPT_RANGES}]")

# Units that offsets are mistakenly counted in, each with a character's width in that unit.
_WRONG_UNITS: dict[str, Callable[[str], int]] = {
    "UTF-16 units, as JavaScript does": lambda character: 1 + (character > "\uffff"),
    "each line break as CRLF": lambda character: 1 + (character == "\n"),
    "bytes": lambda character: len(character.encode(errors="replace")),
}
_MAX_EXAMPLES = 3
_FIRST_COMBINING_MARK = "\u0300"


def find_misaligned_annotations(sentence: Sentence) -> list[tuple[Annotation, str]]:
    """Find the annotations whose offsets are shifted.

    A subword span such as `[over]eat` can be deliberate, so one split word is not enough evidence.

    Args:
        sentence: An annotated sentence.

    Returns:
        Each misaligned annotation, with a message that describes the symptom and probable cause.
    """
    return [
        (annotation, message)
        for annotation in sentence.annotations
        if (message := _describe_misalignment(sentence.text, annotation))
    ]


def is_inside_word(text: str, offset: int) -> bool:
    """Test whether an offset is between two characters of one word.

    Args:
        text: The text.
        offset: An offset in `text`.

    Returns:
        True if it is. Every offset in a script without spaces counts as a word boundary.
    """
    return (
        0 < offset < len(text)
        and _is_word_character(text[offset - 1])
        and _is_word_character(text[offset])
        and not UNSPACED_CHARACTER.search(text, offset - 1, offset + 1)
    )


def _describe_misalignment(text: str, annotation: Annotation) -> str | None:
    spans = {*annotation.target, *(span for role in annotation.overt_roles for span in role.spans)}
    splitting_spans = sorted(
        (start, end) for start, end in spans if _splits_word(text, start) or _splits_word(text, end)
    )
    if not splitting_spans:
        return None
    units = (unit for unit, width in _WRONG_UNITS.items() if _is_aligned(text, spans, width))
    if unit := next(units, None):
        cause = f"They seem to count {unit}. "
    elif len(spans) > 1 and all(_omits_last_character(text, end) for _, end in spans):
        cause = "Their ends seem to be inclusive. "
    elif any(_is_shifted(text, span) for span in splitting_spans):
        cause = ""
    else:
        return None
    examples = [repr(text[start:end][:30]) for start, end in splitting_spans[:_MAX_EXAMPLES]]
    return (
        f"its spans cut words ({', '.join(examples)}). {cause}"
        "Offsets count the code points of the text from 0, and ends are exclusive."
    )


def _splits_word(text: str, offset: int) -> bool:
    """Like `is_inside_word`, but allow a split between joined words, as in `Heat30`, `heatThe`."""
    return (
        is_inside_word(text, offset)
        and text[offset - 1].isdecimal() == text[offset].isdecimal()
        and not (text[offset - 1].islower() and text[offset].isupper())
    )


def _is_shifted(text: str, span: Span) -> bool:
    """Test whether a span covers several words and misses a word boundary at both ends."""
    start, end = span
    return (
        any(map(str.isspace, text[start:end]))
        and (_splits_word(text, start) or text[start].isspace())
        and (_splits_word(text, end) or text[end - 1].isspace())
    )


def _omits_last_character(text: str, end: int) -> bool:
    return _splits_word(text, end) and not is_inside_word(text, end + 1)


def _is_aligned(text: str, spans: set[Span], get_width: Callable[[str], int]) -> bool:
    """Test whether all spans cover whole words when characters are counted by `get_width`."""
    offsets, total_width = {0: 0}, 0
    for offset, character in enumerate(text, 1):
        total_width += get_width(character)
        offsets[total_width] = offset
    return all(
        start in offsets and end in offsets and _is_whole_words(text, offsets[start], offsets[end])
        for start, end in spans
    )


def _is_whole_words(text: str, start: int, end: int) -> bool:
    words = text[start:end]
    return words == words.strip() and not (is_inside_word(text, start) or is_inside_word(text, end))


def _is_word_character(character: str) -> bool:
    return character.isalnum() or (
        character >= _FIRST_COMBINING_MARK and unicodedata.category(character)[0] == "M"
    )
