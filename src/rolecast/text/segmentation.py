"""Sentence segmentation by regular expression.

A corpus is indexed by sentence before any of it is parsed, so segmentation cannot use a parser.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Span
from rolecast.text.quotations import iter_reported_quotations
from rolecast.text.wrapping import (
    CITATION,
    CLOSING_MARKS,
    OBVIOUS_WRAP,
    SENTENCE_OPENERS,
    TERMINATORS,
    UNSPACED_TERMINATORS,
    estimate_wrap_width,
    find_continuation,
)

# Abbreviations that usually precede a capital or a digit. A period before a lowercase letter never
# ends a sentence, so the abbreviations that occur there need no list.
_ABBREVIATIONS = """
    Mr Mrs Ms Messrs Mme Mlle Dr Dra Prof Sr Sra Srta Hr Fr St Ste Mt Ft Rev Hon Gen Col Lt Sgt Capt
    Maj Adm Gov Sen Rep Pres Fig Figs Vol vol Nr nr Nos Ch ch Eq Fed Pub pp vs cf Cf viz ca approx
    bzw vgl sog Abb Bd ul prof dr piem
"""
_NUMBER_ABBREVIATIONS = """
    No no Art art fig figs Sec Stat Reg Tab Tel tel al ed op Op
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec
"""
# These end a sentence only before a word that is seldom part of a name.
_NAME_ABBREVIATIONS = "Inc Corp Ltd Co Bros Jr Assn Dept Univ Ave Blvd Rd Pty Mfg"
# German writes an ordinal number with a period.
_BEFORE_ORDINAL = re.compile(
    r"(?i:\b(?:am|im|vom|zum|zur|beim|ins|der|die|das|de[mns]|[ds]eine?[mnrs]?|ihre?[mnrs]?|bis|ab"
    r"|seit)|\d\. (?:und|oder)) $"
)
_AFTER_ORDINAL = re.compile(
    r"(?:J[aä]n(?:uar|ner)|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhunderts?)\b"
)
_SECOND_ITEM = re.compile(r"\.[^.]*?(?:[,;]|\b(?:and|or|und|oder))\s2\.\s")
_MAX_LIST_ITEM_CHARACTERS = 300
_EXCERPT_COUNT, _EXCERPT_CHARACTERS = 8, 1_500
# The longest run of whole words within the length limit, or else part of one word.
_BOUNDED_RUN = re.compile(
    rf"\S(?:.{{0,{MAX_SENTENCE_CHARACTERS - 1}}}(?<=\S)(?!\S)|\S{{{MAX_SENTENCE_CHARACTERS - 1}}})",
    re.DOTALL,
)


def iter_sentence_spans(text: str, warnings: Counter[str]) -> Iterator[Span]:
    """Split a document into sentences of at most `MAX_SENTENCE_CHARACTERS`.

    A quotation of several sentences stays in one span with the clause that reports it.

    Args:
        text: The document, which may be hard-wrapped.
        warnings: Counts the sentences that are cut at the length limit.

    Yields:
        The character span of each sentence, without surrounding whitespace.
    """
    sample = _sample_text(text)
    width = estimate_wrap_width(sample)
    start = resume_offset = len(text) - len(text.lstrip())
    quotations = iter_reported_quotations(text)
    quotation_start = quotation_end = 0
    for match in _compile_boundary(bool(width), sample.islower()).finditer(text, start):
        end, next_start = match.start(match.lastindex or 0), match.end()
        if end < resume_offset:
            continue
        while quotation_end <= end:
            quotation_start, quotation_end = next(quotations, (len(text), len(text) + 1))
        if quotation_start + 1 < end and (width or "\n" not in match[0]):
            continue
        if match.lastgroup == "line":
            end -= 1
            if width and (continuation := find_continuation(text, start, end, next_start, width)):
                resume_offset = continuation
                continue
        elif match.lastgroup == "missing_space":
            if not _is_missing_space(text, start, end):
                continue
        elif (
            text[match.start() - 1].isdecimal()
            and match[0].count("\n") <= bool(width)
            and _is_ordinal(text, start, match.start(), next_start)
        ):
            continue
        while end > start and text[end - 1].isspace():
            end -= 1
        if end - start > MAX_SENTENCE_CHARACTERS:
            yield from split_at_length_limit(text, start, end, warnings)
        elif end > start:
            yield start, end
        start = next_start
    yield from split_at_length_limit(text, start, len(text.rstrip()), warnings)


def split_at_length_limit(
    text: str, start: int, end: int, warnings: Counter[str]
) -> Iterator[Span]:
    """Cut a sentence at whitespace if it is longer than `MAX_SENTENCE_CHARACTERS`.

    Args:
        text: The document.
        start: The start offset of the sentence.
        end: The exclusive end offset of the sentence.
        warnings: Counts the sentence if it is cut.

    Yields:
        Spans within the limit, without surrounding whitespace.
    """
    if end - start > MAX_SENTENCE_CHARACTERS:
        warnings[f"sentence over {MAX_SENTENCE_CHARACTERS:,} characters, cut into pieces"] += 1
    for match in _BOUNDED_RUN.finditer(text, start, max(start, end)):
        yield match.span()


def _is_missing_space(text: str, start: int, end: int) -> bool:
    """Distinguish a boundary as in `it failed.The crew` from a name as in `call http.Client`."""
    words = text[max(start, end - 60) : end - 1].split()
    next_word = text[end : end + 30].split()[0]
    return (
        len(words) > 1
        and words[-1].isalpha()
        and (next_word in SENTENCE_OPENERS or (words[-1].islower() and len(words[-1]) > 4))
    )


def _is_ordinal(text: str, start: int, period_offset: int, next_start: int) -> bool:
    """Return whether the one or two digits before a period number a list item or a German date."""
    digit_count = 2 if period_offset > 1 and text[period_offset - 2].isdecimal() else 1
    number_start = period_offset - digit_count
    if text[period_offset] != "." or (number_start and not text[number_start - 1].isspace()):
        return False
    number = int(text[number_start:period_offset])
    context = text[max(start, number_start - _MAX_LIST_ITEM_CHARACTERS) : number_start]
    search_end = period_offset + _MAX_LIST_ITEM_CHARACTERS
    return bool(
        not context.strip(" \t#>*-")
        or (number == 1 and _SECOND_ITEM.match(text, period_offset, search_end))
        or (number == 1 and context.endswith(": "))
        or f" {number - 1}. " in " " + context
        or _BEFORE_ORDINAL.search(context[-12:])
        or _AFTER_ORDINAL.match(text, next_start)
    )


def _sample_text(text: str) -> str:
    """Join evenly spaced excerpts, because a document may start with a table of contents."""
    step = len(text) // _EXCERPT_COUNT
    if step <= _EXCERPT_CHARACTERS:
        return text
    starts = range(0, len(text), step)
    return "\n\n".join(text[start : start + _EXCERPT_CHARACTERS] for start in starts)


@cache
def _compile_boundary(is_wrapped: bool, is_lowercase: bool) -> re.Pattern[str]:
    """Match from a sentence's last character to the next sentence. The last group is the gap."""
    letters = [chr(code_point) for code_point in range(0x2000)]
    upper = "".join(letter for letter in letters if letter.isupper())
    # Unicode gives Georgian letters a case, but Georgian does not capitalize sentences.
    lower = "".join(letter for letter in letters if letter.islower() and not "ა" <= letter <= "ჿ")
    non_initial = "" if is_lowercase else lower
    opener = rf"(?:{'|'.join(SENTENCE_OPENERS)})[ ,'’](?![{upper}]\.)"
    not_in_name = rf"(?<!\b[{upper}]\.)(?<!\.[^\W\d]\.){_build_lookbehinds(_NAME_ABBREVIATIONS)}"
    spaced = (
        rf"(?<=[{TERMINATORS}])(?<!\b[cpv]\.){_build_lookbehinds(_ABBREVIATIONS)}"
        rf"(?:{_build_lookbehinds(_NUMBER_ABBREVIATIONS)}|(?!\s+[\d(\[]))"
        rf"(?:{not_in_name}|(?<!\n.\.)(?<!^.\.)(?<!\b[ei]\.[ge]\.)(?=\s+{opener}))"
        rf"[{CLOSING_MARKS}]*+(?: ?{CITATION}(?![(\w]))*+(\s++)(?![{non_initial},;:.)\]])"
    )
    missing_space = (
        rf"(?<=[{lower}]{{3}}[{TERMINATORS}])(?P<missing_space>)(?=[{upper}][{lower}]++ |{opener})"
    )
    unspaced = (
        rf"(?<=[{UNSPACED_TERMINATORS}])[{UNSPACED_TERMINATORS}{CLOSING_MARKS}]*+{CITATION}*+(\s*+)"
    )
    not_wrap = f"(?!{OBVIOUS_WRAP})" if is_wrapped else ""
    line = rf"(?<=\n){not_wrap}(?P<line>\s*+)"
    # A single leading character class lets the regex engine skip to the next candidate in C.
    return re.compile(
        rf"[{TERMINATORS}{UNSPACED_TERMINATORS}\n](?:{line}|{spaced}|{missing_space}|{unspaced})"
    )


def _build_lookbehinds(abbreviations: str) -> str:
    """Build one negative lookbehind per word length, because each must have a fixed width."""
    groups = groupby(sorted(abbreviations.split(), key=len), len)
    return "".join(rf"(?<!\b(?:{'|'.join(group)})\.)" for _, group in groups)
