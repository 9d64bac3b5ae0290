"""The `value` of each role: its filler as one would group or sort by it."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property

from rolecast.data.events import FILLER_SEPARATOR, collapse_whitespace, format_fillers, get_context
from rolecast.data.sentence import Annotation, Role, Sentence
from rolecast.postprocessing.dates import parse_date, parse_foreign_date, parse_relative_date
from rolecast.postprocessing.documents import Document
from rolecast.postprocessing.english import PREPOSITIONS, PRONOUNS, is_past_form
from rolecast.postprocessing.lists import split_list
from rolecast.postprocessing.quantities import may_be_quantity, parse_quantity
from rolecast.text.language import is_english

_DATE_COLUMN = re.compile(
    r"(?:(?:pub|publication|publish|published|document|article)[ _-]?)?date"
    r"|(?:date[ _-]?)?published(?:[ _-]?(?:at|on))?",
    re.IGNORECASE,
)
# Words that are frequent in English and rare in other languages. They avoid a language model.
_ENGLISH_WORD = re.compile(
    r"^(?:The|This|They|She|His|It) |\b(?:the|and|with|that|from|this|they|were|which|his|she|its"
    r"|their|been|would|you|(?:is|was|of|as|for) an?)\b"
)
_COMPOUND_PREPOSITION = re.compile(
    r"(as of|prior to|because of|due to|out of|according to"
    r"|(?:starting|beginning|effective)(?! in | on | at )(?= \w+\.? ?[0-9])) "
    r"|(?:only|just|even|shortly|soon|sometime|back|well|again|already|early|late|later|earlier"
    r"|from|since|starting|beginning|coming|up)"
    r" (on|in|into|from|before|after|by|for|at) ",
    re.IGNORECASE,
)
_TIME_PREPOSITIONS = ("in", "on", "during", "since", "until")
_COMPARISONS = ("over", "under", "above", "below")
# Text after a date or an amount that does not change it.
_COMMENT = re.compile(
    r" ?\([^()]*\)?$|,? (?:when|at (?:the )?age|aged|alone|including|respectively"
    r"|onwards?|at [0-9]{1,2}:[0-9]{2})\b.*"
    r"|, (?=[a-z])(?!and |or |to )[^0-9]*$|, (?:the|an?|after|before|following|with) [^,]*$"
)
# A description that a date follows in apposition, as in "on Easter Monday, 24 April 1916".
_DAY_NAME = re.compile(
    r"[^,0-9]*\b(?:[a-zA-Z]*[Dd]ay|[Ee]ve|night|morning|month|year|later|earlier), "
)
# A noun that only repeats that its date or range is a period of time.
_PERIOD = re.compile(
    r"(?:[Tt]he )?(?:years|period|decades?) (?:(between) |from |of )?(?P<range>[0-9].*)"
    r"|(?:the )?(?:[a-z]+ of the )?(?P<season>[0-9][0-9–/-]+) (?:season|(?:fiscal|school) year)"
)
_RESPECTIVELY = re.compile(r",?(?<!\s)\s++respectively$")
_DURATION = re.compile(r"\b(?:minute|hour|day|week|month|year|decade|centurie|season)s\b")
_BOUND = re.compile(r"[Aa]t (?:least|most) ")
_QUOTED = re.compile(r"[\"“]([^\"“”]+?),?[\"”]")
# After a filler, these words show that its number is incomplete, as in "[$3] to $5 million".
_OMITTED_SUFFIX = re.compile(
    r"(?:(?<=[0-9])|(?<=entury))\s+B\.?C|(?<=[0-9])"
    r"(?<![^$£€0-9][12][0-9]{3})(?:(?:\s+(?:and|to|or)\s+|[-–])\W?[0-9.]+)?\s+(?:[mb]|tr)illion"
)
_SEPARATED_DIGITS = re.compile(r"[-−+]?[0-9]+[.,][0-9.,]+")
_OTHER_DOLLAR = re.compile(
    r"\b(?:C|CA|A|AU|NZ|HK|S|NT|MX)\$|\b(?:CAD|AUD|NZD|HKD|SGD|pesos)\b"
    r"|(?:Canadian|Australian|Zealand|Kong|Singapore|Taiwan)(?: dollar|\))"
)
_YEAR = re.compile(r"\b(?:1[0-9]|20)[0-9]{2}\b|\b(?:years?|ago)\b")
_FUTURE_MARKER = re.compile(r"\b(?:will|would|shall|to be|next|due|scheduled|expected|planned)\b")
_MAX_PARSED_CHARACTERS = 120


def add_values(sentence: Sentence, document: Document) -> Sentence:
    """Compute the value of each role.

    Args:
        sentence: A labeled sentence, whose roles already have their referents.
        document: Its context, whose current sentence is `sentence`.

    Returns:
        A copy of `sentence`. A pronoun without a referent gets no value.
    """
    normalizer = _Normalizer(sentence, document)
    annotations = []
    for annotation in sentence.annotations:
        roles = [
            role.with_value(normalizer.compute_value(role, annotation)) for role in annotation.roles
        ]
        annotations.append(replace(annotation, roles=tuple(roles)))
    return replace(sentence, annotations=annotations)


def _is_english_sentence(text: str, document: Document) -> bool:
    """Look for function words in the sentence and its context, before a language model runs."""
    if _ENGLISH_WORD.search(text):
        return True
    context = " ".join(segment.text for segment in document.recent[-3:-1])
    return (text.isascii() and len(_ENGLISH_WORD.findall(context)) > 1) or is_english([text])


class _Normalizer:
    """Computes the values of one sentence. The context is only examined when a filler needs it."""

    def __init__(self, sentence: Sentence, document: Document) -> None:
        self._sentence, self._document = sentence, document

    def compute_value(self, role: Role, annotation: Annotation) -> str | None:
        if role.referent:
            return collapse_whitespace(role.referent.text)
        text = self._sentence.text
        is_contiguous = len(role.spans) == 1
        words = collapse_whitespace(
            text[slice(*role.spans[0])] if is_contiguous else format_fillers(text, [role.spans])
        )
        if not words:
            return None
        if not self._is_english:
            # Whether "2.501" is a fraction depends on the language.
            return (
                None if _SEPARATED_DIGITS.fullmatch(words) else parse_foreign_date(words) or words
            )
        start, end = role.spans[0][0], role.spans[-1][1]
        if _OMITTED_SUFFIX.match(text, end):
            return None
        # A preposition is part of a quotation, and of a title if it is capitalized mid-sentence.
        is_title = text.endswith(('"', "“"), 0, start) or (
            start > 1 and words[0].isupper() and text[start - 2].isalnum()
        )
        is_coordinated = is_contiguous and (" and " in words or " as well as " in words)
        if match := is_coordinated and _RESPECTIVELY.search(text, start, end):
            end = match.start()
        items = split_list(text, (start, end)) if is_coordinated else []
        if len(items) < 2:
            return self._normalize_phrase(words, annotation, is_title=is_title)
        values = []
        for item in items:
            words = format_fillers(text, [(item,)])
            values.append(self._normalize_phrase(words, annotation, is_title=is_title) or words)
        return FILLER_SEPARATOR.join(values)

    def _normalize_phrase(
        self, words: str, annotation: Annotation, *, is_title: bool
    ) -> str | None:
        preposition, _, phrase = words.partition(" ")
        preposition = preposition.lower()
        if match := _COMPOUND_PREPOSITION.match(words):
            preposition, phrase = (match[1] or match[2]).lower(), words[match.end() :]
        elif preposition not in PREPOSITIONS or not phrase or _BOUND.match(words):
            preposition, phrase = "", words
        if len(words) <= _MAX_PARSED_CHARACTERS and (
            may_be_quantity(phrase) or "entur" in phrase or self._document_date
        ):
            value = self._parse_date(preposition, phrase, annotation)
            if value := value or self._parse_quantity(preposition, phrase):
                return value
        if is_title:
            phrase = words
        if phrase.lower() in PRONOUNS and not (len(phrase) > 1 and phrase.isupper()):
            return None
        if phrase[0] in '"“' and (match := _QUOTED.fullmatch(phrase)):
            return match[1]
        if phrase.endswith(("s'", "s’")) and phrase[0] not in "'‘":
            return phrase[:-1]
        return phrase.removesuffix("'s").removesuffix("’s") or phrase

    def _parse_date(self, preposition: str, phrase: str, annotation: Annotation) -> str | None:
        phrase = _strip_comment(
            f"as {phrase}" if preposition == "as" and " as " in phrase else phrase
        )
        is_between = preposition == "between"
        if (match := _PERIOD.fullmatch(phrase)) and (
            match["range"] or preposition in _TIME_PREPOSITIONS
        ):
            phrase, is_between = match["range"] or match["season"], bool(match[1])
        value = parse_date(phrase, is_between=is_between)
        if not value and preposition in _TIME_PREPOSITIONS and (match := _DAY_NAME.match(phrase)):
            value = parse_date(phrase[match.end() :])
        if not value and self._document_date:
            # Without such a preposition, "April" may be a person.
            is_time = preposition in _TIME_PREPOSITIONS or phrase.endswith("day") or " " in phrase
            is_past = is_time and self._is_recent_event(annotation)
            value = parse_relative_date(phrase, self._document_date, is_past=is_past)
        if not value or (preposition in _COMPARISONS and "/" not in value):  # "over 2000"
            return None
        if preposition == "after":
            return f"{value.rpartition('/')[2]}/.."
        return f"../{value.partition('/')[0]}" if preposition in ("before", "prior to") else value

    def _parse_quantity(self, preposition: str, phrase: str) -> str | None:
        dollar = self._dollar if "$" in phrase or "dollar" in phrase else "USD"
        phrase = _strip_comment(phrase)
        if preposition == "over" and _DURATION.search(phrase):  # "during", or "more than"
            preposition = ""
        # The preposition may be part of a qualifier, as in "over $5" and "between 3 and 5".
        qualified = (
            parse_quantity(f"{preposition} {phrase}", dollar=dollar) if preposition else None
        )
        return qualified or parse_quantity(
            phrase, is_between=preposition == "between", dollar=dollar
        )

    def _is_recent_event(self, annotation: Annotation) -> bool:
        """Test that the event is past, and that the nearby text is not about another year."""
        return (
            annotation.factuality is None
            and is_past_form(self._sentence.words(annotation.target[:1]).lower().partition(" ")[0])
            and not _FUTURE_MARKER.search(self._sentence.text)
            and not any(_YEAR.search(segment.text) for segment in self._document.recent[-3:])
        )

    @cached_property
    def _is_english(self) -> bool:
        return _is_english_sentence(self._sentence.text, self._document)

    @cached_property
    def _dollar(self) -> str:
        """The unit of "$", which has no code in a document that mentions another such currency."""
        segments = (*self._document.opening, *self._document.recent[-10:])
        return "$" if any(_OTHER_DOLLAR.search(segment.text) for segment in segments) else "USD"

    @cached_property
    def _document_date(self) -> date | None:
        for name, value in get_context(self._sentence).items():
            if isinstance(value, str) and _DATE_COLUMN.fullmatch(name):
                return _parse_document_date(collapse_whitespace(value))
        return None


def _strip_comment(phrase: str) -> str:
    if phrase.startswith("(") and phrase.endswith(")"):
        return phrase[1:-1]
    return _COMMENT.sub("", phrase)


def _parse_document_date(text: str) -> date | None:
    """Parse a full date in ISO 8601 or in English."""
    if len(text) <= _MAX_PARSED_CHARACTERS:
        with suppress(ValueError):
            return datetime.fromisoformat(parse_date(text) or text).date()
    return None
