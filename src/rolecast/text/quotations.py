"""Direct speech that contains a sentence boundary, and must stay with its reporting clause."""

import re
from collections.abc import Iterator

from rolecast.data.sentence import Span

_MAX_QUOTATION_CHARACTERS = 1_500

# A quotation has no blank line. A straight or single mark opens before a word and closes after one.
_QUOTED_TEXT = r"(?:[^\n{}]++|\n(?![^\S\n]*\n)(?![\"“‘]))"
_QUOTATION = re.compile(
    r"[\"“„«‘'](?:"
    + "|".join(
        rf"(?<={opening})(?<!\w.){after_opening}(?:{_QUOTED_TEXT.format(marks)}{apostrophe})"
        rf"++{closing}(?:(?!\w)|(?<=[,.?!].))"
        for opening, after_opening, marks, apostrophe, closing in (
            ('"', r"(?=[\w.…\[('‘¿¡])", '"', "", r'(?<!\s)"'),
            ("“", "", "“”", "", "”"),
            ("„", "", "„“”", "", "[“”]"),
            ("«", "", "«»", "", "»"),
            ("‘", "", "‘’", r"|(?<=\w)’", "’"),
            ("'", "(?=[A-Z])", "'", r"|(?<=\w)'", r"(?<!\s)'"),
        )
    )
    + ")"
)
_INNER_BOUNDARY = re.compile(r"[.!?…](?<!\b[A-Z]\.)[)\"”’']?\s+\W?\w")
_SPEECH_VERBS = """
    said says asked asks told tells replied replies added adds answered wrote writes shouted cried
    exclaimed demanded wondered whispered yelled screamed called warned recalled explained insisted
    inquired muttered snapped declared continued
"""
_NAME = r"(?:[A-Z][\w.’'-]*\s+){1,4}"
# After "?" or "!", a capital usually starts a sentence, but not in `“Who?” Ines asked.`
_REPORTING_CLAUSE = re.compile(
    rf"[^\S\n]+(?!(?:He|She|They|It|We|The|Then|But|And)\b){_NAME}"
    rf"(?:{'|'.join(_SPEECH_VERBS.split())})\b(?!\s+(?:that|nothing|it|he|she|they)\b)"
)
_CONTINUATION = re.compile(r",?\s+(?:[–—-]\s+)?[a-zà-ÿа-я]|,\s")


def iter_quotations(text: str) -> Iterator[Span]:
    """Find the quotations that have several sentences, or end in a question or an exclamation.

    Args:
        text: A sentence or a document.

    Yields:
        The span of each such quotation, with its quotation marks.
    """
    for match in _QUOTATION.finditer(text):
        quotation = match[0]
        if len(quotation) <= _MAX_QUOTATION_CHARACTERS and (
            quotation[-2] in "?!" or has_several_sentences(quotation)
        ):
            yield match.span()


def has_several_sentences(quotation: str) -> bool:
    """Test for a sentence terminator between words.

    Args:
        quotation: The text of a quotation.

    Returns:
        Whether it appears to contain a sentence boundary.
    """
    return _INNER_BOUNDARY.search(quotation) is not None


def iter_reported_quotations(text: str) -> Iterator[Span]:
    """Find the ranges in which a sentence boundary would part a quotation from its speaker.

    Args:
        text: A document.

    Yields:
        Ranges in text order. A quotation that stands alone has none, so it is split as usual.
    """
    for start, end in iter_quotations(text):
        is_question = text[end - 2] in "?!"
        if is_question and _REPORTING_CLAUSE.match(text, end):
            yield start, end + 1
        elif text[end - 2] == "," or _CONTINUATION.match(text, end) or _is_introduced(text, start):
            yield start, end


def _is_introduced(text: str, start: int) -> bool:
    """Test whether a sentence is in progress at a quotation's opening mark."""
    prefix = text[max(0, start - 4) : start]
    if prefix.count("\n") > 1 or not (stripped := prefix.rstrip()):
        return False
    return stripped[-1] in ",:" or (stripped[-1].islower() and "\n" not in prefix)
