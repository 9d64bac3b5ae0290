"""Proper names in English text, and the full name that a short one stands for."""

# ruff: noqa: SIM905

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from rolecast.postprocessing.anaphors import PRONOUN, parse_anaphor
from rolecast.postprocessing.documents import Document, Segment
from rolecast.postprocessing.word_statistics import NameLexicon

MALE_TITLES = frozenset(
    "Mr Sir Lord King Prince Emperor Pope Father Brother Uncle Count Tsar Sultan".split()
)
FEMALE_TITLES = frozenset(
    "Mrs Ms Miss Lady Dame Queen Princess Empress Madame Mme Sister Aunt Countess".split()
)
_TITLES = frozenset(
    """Dr Doctor Prof Professor President Senator Sen Governor Gov Mayor Minister Chancellor
    Secretary Judge Justice General Gen Colonel Col Captain Capt Admiral Lieutenant Lt Major
    Sergeant Marshal Commander Bishop Archbishop Cardinal Rev Reverend Rabbi Chairman Chairwoman
    CEO Director Officer Representative Rep Congressman Congresswoman Ambassador Premier Speaker
    Coach Commissioner Inspector Detective Executive Leader Attorney Chief""".split()
).union(MALE_TITLES, FEMALE_TITLES)
_NOBILITY = frozenset("Duke Duchess Earl Baron Baroness Marquess Marquis Viscount".split())
ORGANIZATION_SUFFIXES = frozenset(
    """Inc Corp Corporation Co Company Ltd Limited LLC plc PLC AG GmbH Group Holdings Incorporated
    Industries Systems Technologies Motors Airlines Airways International Electronics Computer
    Pharmaceuticals Enterprises Entertainment Communications Partners Software""".split()
)
_GENERATION = re.compile(r"Jr|Sr|[IVX]+")
_NOT_NAMES = frozenset(
    """I A An The He She It They We You His Her Its Their My Our Your This That These Those In On At
    January February March April May June July August September October November December Monday
    Tuesday Wednesday Thursday Friday Saturday Sunday AD BC BCE CE""".split()
)
_MONTHS_THAT_ARE_GIVEN_NAMES = ("April", "May", "June", "August")

_UPPERCASE = "".join(filter(str.isupper, map(chr, [*range(0x250), *range(0x1E00, 0x1F00)])))
_ABBREVIATION = r"(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Inc|Corp|Co|Ltd|Bros|Gen|Col|Capt|Lt|Rev|Sen|Gov|Rep)"
_WORD = (
    rf"(?:(?:[A-Z]\.)+(?!\w)|{_ABBREVIATION}\.|(?:(?:al|el)-|[dl]['’]|[ei])?[{_UPPERCASE}]"
    rf"[\w\u0300-\u036f]*(?:(?:[-&](?=[{_UPPERCASE}])|['’](?!(?:s|d|ll|m|re|ve|t)\b)"
    r"|-(?=[a-z]{2,5}\b)(?!born|based|led|made|born|era|style|owned|run|like|built|held))\w+)*)"
)
_PARTICLE = r"(?:&|de|del|della|der|den|di|da|do|dos|du|la|le|van|von|bin|ibn|ben|ter|y|zu)"
_SPACE = r"(?:[^\S\n]{1,2}|[^\S\n]?\n[^\S\n]*)"
_NICKNAME = rf"[\"“]{_WORD}[\"”]"
CAPITALIZED_RUN = re.compile(
    rf"(?<![\w-]){_WORD}(?:{_SPACE}(?:(?:{_PARTICLE}|{_NICKNAME}){_SPACE}){{0,2}}{_WORD}"
    rf"|,{_SPACE}(?:Jr|Sr|Inc|Ltd)\b\.?){{0,9}}"
)
_LINK = re.compile(r"\s+(?:of(?:\s+the)?|the)\s+")
_DISAMBIGUATION = re.compile(r" \(.*\)$|^, [\w ]+$")
_LIFE_DATES = re.compile(
    r"\([^)]*(?:\bborn\b|\d{3}[^)]*[–-][^)]*\d)[^)]*\)[^.]{0,80}\b(?:was|is)\b"
)
_TOKEN = re.compile(r"[^\s,]+")
_SENTENCE_START = re.compile(r"(?:^|[\"“‘:(\[]|``|[.!?]\s)\W*$")

# Bounds on `WordStatistics.lowercase`.
_MIN_FUNCTION_WORD_SHARE = 0.88
_MIN_COMMON_WORD_SHARE = 0.3


class Name(NamedTuple):
    """A proper name, without the job titles before it.

    Attributes:
        start: Its start offset.
        end: Its exclusive end offset.
        words: Its words, without periods at their ends and without `title`.
        title: The last title before it, such as "Mrs" or "President", or "".
        is_uncertain: Whether it is a common word whose capital letter may only mark a sentence.
    """

    start: int
    end: int
    words: tuple[str, ...]
    title: str = ""
    is_uncertain: bool = False


@lru_cache(maxsize=2048)
def find_names(text: str, lexicon: NameLexicon) -> tuple[Name, ...]:
    """Find the proper names of a sentence.

    Args:
        text: The sentence.
        lexicon: The word statistics.

    Returns:
        The names, in text order, with offsets into `text`.
    """
    names: list[Name] = []
    for run in CAPITALIZED_RUN.finditer(text):
        if not (name := _trim_run(text, *run.span(), lexicon)):
            continue
        link = _LINK.fullmatch(text, names[-1].end, name.start) if names else None
        if link and _accepts_complement(names[-1], link[0].split(), lexicon):
            first = names.pop()
            words = (*first.words, *link[0].split(), *name.words)
            name = Name(first.start, name.end, words, first.title)
        names.append(name)
    return tuple(names)


def _trim_run(text: str, start: int, end: int, lexicon: NameLexicon) -> Name | None:
    """Remove the function words, dates and titles from a run of capitalized words."""
    tokens = list(_TOKEN.finditer(text, start, end))
    words = [token[0].rstrip(".") for token in tokens]
    is_initial = bool(_SENTENCE_START.search(text, max(0, start - 4), start)) or start == 0
    first, last = 0, len(words)
    starts_work_title = text.startswith(" of ", end) and text[start - 1 : start] in ('"', "“")
    if (
        is_initial
        and not starts_work_title
        and lexicon[words[0]].lowercase > _MIN_FUNCTION_WORD_SHARE
    ):
        is_given_name = last > 1 and lexicon[words[0]].given_name > 0.5  # "Will Smith"
        first = int(not (is_given_name or words[0] in _TITLES or tokens[0][0].endswith(".")))
    while first < last and (tokens[first][0] in _NOT_NAMES or not words[first].strip("&")):
        if words[first] in _MONTHS_THAT_ARE_GIVEN_NAMES and last - first > 1:
            break
        first += 1
    while first < last - 1 and words[first].islower():
        first += 1
    if first == last:
        return None
    title, name_start = "", tokens[first].start()
    for index in range(last - 2, first - 1, -1):
        if words[index] in _TITLES and _is_title(words[first:], index - first, lexicon):
            title, first = words[index], index + 1
            is_surname_only = last - first == 1 or _GENERATION.fullmatch(words[first + 1])
            name_start = tokens[index if is_surname_only else first].start()
            break
    is_common = lexicon[words[0]].lowercase > _MIN_COMMON_WORD_SHARE
    return Name(
        name_start, end, tuple(words[first:]), title, is_initial and is_common and last == 1
    )


def _is_title(words: Sequence[str], index: int, lexicon: NameLexicon) -> bool:
    """Tell "General Grant" from "General Motors" and "Martin Luther King Jr."."""
    if words[-1] in ORGANIZATION_SUFFIXES or words[index + 1] in _TITLES:
        return False
    if _GENERATION.fullmatch(words[index + 1]) and index + 2 == len(words):
        return False
    is_abbreviation = len(words[index]) <= 3
    return is_abbreviation or lexicon[words[-1]].lowercase < 0.6


def _accepts_complement(name: Name, link: list[str], lexicon: NameLexicon) -> bool:
    """Tell "Bank of America" and "Joan of Arc" from "John Smith of Boston"."""
    last = name.words[-1]
    is_given_name = len(name.words) == 1 and lexicon[last].given_name > 0.4
    if link == ["the"] or "of" in name.words or (name.is_uncertain and last in _TITLES):
        return is_given_name
    is_common = lexicon[last].lowercase > _MIN_COMMON_WORD_SHARE and not is_person(name, lexicon)
    return is_given_name or is_common or last in _NOBILITY or bool(_GENERATION.fullmatch(last))


def is_job_title(name: Name) -> bool:
    """Return whether a name only gives an office, as "Prime Minister of Spain" does.

    Args:
        name: Any name.
    """
    head = name.words[: name.words.index("of")] if "of" in name.words else name.words
    return head[-1] in _TITLES and (len(head) == 1 or head[-1] not in MALE_TITLES)


def is_person(name: Name, lexicon: NameLexicon) -> bool:
    """Return whether a name has the form of a person's full name, or has a title.

    Args:
        name: Any name.
        lexicon: The word statistics.
    """
    if name.title or len(name.words) == 1 or name.words[-1] in ORGANIZATION_SUFFIXES:
        return bool(name.title)
    first, last = lexicon[name.words[0]], lexicon[get_surname(name)]
    if last.lowercase > _MIN_COMMON_WORD_SHARE and last.after_article > 0.3:
        return False  # "John Hancock Tower"
    if len(name.words[0]) == 1 or first.given_name > 0.37:
        return min(first.lowercase, last.lowercase + 0.3) < 0.6 or len(name.words[0]) == 1
    is_rare = first.frequency < 0.3 and first.lowercase < _MIN_COMMON_WORD_SHARE
    return is_rare and last.lowercase < _MIN_COMMON_WORD_SHARE and last.after_locative < 0.15


def get_surname(name: Name) -> str:
    """Return the last word of a name before any "Jr.", numeral or "of".

    Args:
        name: Any name.
    """
    words = [word for word in name.words if not _GENERATION.fullmatch(word)] or name.words
    links = [index for index, word in enumerate(words) if word in ("of", "the")]
    return words[links[0] - 1] if links else words[-1]


class NameIndex:
    """The names of a document, with offsets in it. Sentences are analyzed only on demand.

    Attributes:
        title: The name that is the document's heading, if there is one.
    """

    def __init__(self, document: Document, lexicon: NameLexicon) -> None:
        """Prepare lookups in the text up to the end of the current sentence.

        Args:
            document: The document.
            lexicon: The word statistics.
        """
        self._lexicon = lexicon
        recent_start = document.recent[0].offset
        opening = [segment for segment in document.opening if segment.offset < recent_start]
        self._segments = opening + document.recent
        self._names_by_word: dict[str, list[Name]] = {}
        heading, names = self._segments[0], self.get_names(self._segments[0])
        is_name = names and not _DISAMBIGUATION.sub(
            "", heading.text[names[0].end - heading.offset :]
        )
        self.title = (
            names[0] if is_name and names[0].start - heading.offset <= len("The ") else None
        )

    @cached_property
    def subject_pronoun(self) -> str:
        """In a biography whose heading is `title`, "he" or "she". In any other document, ""."""
        lead = " ".join(segment.text for segment in self._segments[1:8])
        anaphors = (parse_anaphor(word, 0) for word in PRONOUN.findall(lead))
        kinds = [anaphor.kind for anaphor in anaphors if anaphor]
        if not self.title or not _LIFE_DATES.search(lead[:400]):
            return ""
        kind = max(("he", "she"), key=kinds.count)
        return kind if kinds.count(kind) > kinds.count("it") else ""

    def is_person(self, name: Name) -> bool:
        """Return whether a name is that of the biography's subject, or looks like a person's.

        Args:
            name: A name of the document.
        """
        return is_person(name, self._lexicon) or bool(self.is_title(name) and self.subject_pronoun)

    def is_title(self, name: Name) -> bool:
        """Return whether a name has the words of `title`.

        Args:
            name: A name of the document.
        """
        return self.title is not None and name.words == self.title.words

    def get_names(self, segment: Segment) -> list[Name]:
        """Return the names of a sentence.

        Args:
            segment: A sentence of the document.
        """
        return [
            Name(segment.offset + start, segment.offset + end, words, title, is_uncertain)
            for start, end, words, title, is_uncertain in find_names(segment.text, self._lexicon)
        ]

    def find_names_with(self, word: str) -> list[Name]:
        """Return the names that contain a word, or whose acronym it is, in text order.

        Args:
            word: A word of a name.
        """
        if word not in self._names_by_word:
            self._names_by_word[word] = [
                name
                for segment in self._segments
                if word in segment.text
                for name in self.get_names(segment)
                if word in name.words or (word.isupper() and word == _abbreviate(name))
            ]
        return self._names_by_word[word]

    def find_full_name(self, name: Name) -> Name:
        """Find the full form of a name.

        Args:
            name: A name of the document.

        Returns:
            The nearest earlier occurrence of the form that introduced the same entity, or `name`
            itself if there is none or if several entities fit.
        """
        mentions = self.find_names_with(name.words[-1])
        matches = [
            full for full in mentions if full.start < name.start and self._is_short_form(name, full)
        ]
        if not matches:
            return name
        first = matches[0]
        # In a biography, the bare surname means its subject, whatever relatives it mentions.
        is_subject = first == self.title and name.words[-1] == get_surname(first)
        if not is_subject and any(not _is_same_entity(first, other) for other in matches):
            return name
        # An article on the firm Cray mentions it before its founder, Seymour Cray.
        earliest = next(other for other in mentions if other.words == name.words)
        heading = self._segments[0]
        is_in_headline = (
            earliest != self.title and earliest.start < heading.end and heading.text[-1].isalnum()
        )
        if earliest.start < first.start and not is_in_headline and self.is_person(first):
            return name
        return next(full for full in reversed(matches) if full.words == first.words)

    def _is_short_form(self, short: Name, full: Name) -> bool:
        count, lexicon = len(short.words), self._lexicon
        if count >= len(full.words) or is_job_title(full):
            return False
        is_prefix = full.words[:count] == short.words
        if is_prefix and full.words[-1] in ORGANIZATION_SUFFIXES and len(full.words) <= count + 2:
            statistics = lexicon[short.words[-1]]  # "Japan" is not "Japan Airlines".
            return not short.title and statistics.after_locative < 0.1 and not _is_demonym(short)
        if count == 1 and short.words[0] == _abbreviate(full):
            return True
        is_suffix = full.words[-count:] == short.words and (count == 1 or short.words[0].islower())
        is_surname = is_suffix or short.words == (get_surname(full),)
        if not (is_surname or (is_prefix and count == 1)) or not self.is_person(full):
            return False
        if short.words[0] != full.words[0] and {"of", "the"}.intersection(full.words):
            return False  # "Aragon" is not "Catherine of Aragon".
        first_word = lexicon[full.words[0]]
        if short.title in FEMALE_TITLES:
            return full.title in FEMALE_TITLES or first_word.she > 2 * first_word.he
        if short.title in MALE_TITLES:
            return full.title not in FEMALE_TITLES and first_word.he >= first_word.she
        return True


def _is_demonym(name: Name) -> bool:
    return name.words[-1].endswith(("an", "ish", "ese"))


def _abbreviate(name: Name) -> str:
    """Return the acronym of a name of three or more capitalized words, or else ""."""
    words = name.words[:-1] if name.words[-1] in ("Inc", "Ltd") else name.words
    initials = "".join(word[0] for word in words if word[0].isupper())
    return initials if len(initials) >= 3 else ""


def _is_same_entity(first: Name, second: Name) -> bool:
    """Return whether two full names differ at most in middle names or organization suffixes."""
    shorter, longer = sorted((list(_iter_core_words(name)) for name in (first, second)), key=len)
    return set(shorter) <= set(longer) and shorter[-1:] == longer[-1:]


def _iter_core_words(name: Name) -> Iterator[str]:
    return (word.strip('"“”') for word in name.words if word not in ORGANIZATION_SUFFIXES)
