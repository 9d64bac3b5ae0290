"""The names that an anaphor may stand for, and the features by which they are ranked."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from rolecast.labelers.encoder.windows import MAX_WORDS, Window, find_word_spans
from rolecast.postprocessing.anaphors import (
    CASES,
    COMPANY_NOUNS,
    NOUN_KINDS,
    PERSON_NOUNS,
    PRONOUN,
    PRONOUN_KINDS,
    Anaphor,
    parse_anaphor,
)
from rolecast.postprocessing.documents import Document, Segment
from rolecast.postprocessing.names import (
    FEMALE_TITLES,
    MALE_TITLES,
    ORGANIZATION_SUFFIXES,
    Name,
    NameIndex,
    get_surname,
    is_job_title,
    is_person,
)
from rolecast.postprocessing.word_statistics import NameLexicon
from rolecast.utils.arrays import FloatArray

MAX_CANDIDATES = 20

_CONTEXT_CHARACTERS = 2_500
_MAX_NEAREST_NAMES, _MAX_FOLLOWING_NAMES = 12, 3
_WINDOW_STEP_WORDS = 32
_OPPOSITE_KINDS = {"he": "she", "she": "he", "it": "he", "they": "he"}
_PREVIOUS_WORD = re.compile(r"(\w+|\S)\s*$")
_NEXT_WORD = re.compile(r"\s*(['’]s\b|\w+|\S)")
_DEFINITION = re.compile(r"(?:\b(?:is|was|are|were)|^,) (?:an?|the|one) ")
_WORD_CLASSES = (
    *(",", ".", "(", ")", "and or", "'s ’s ' ’", '" “ ” `', "; : - – —", "of", "by", "to", "with"),
    *("in at near", "for from on against about into", "the", "a an", "that", "but so then"),
    *("when while after before because although though if until since where", "as like"),
    *("who whom whose", "which", "is are", "was were", "has have had", "said says told wrote"),
    "will would could can may might should must did does",
    "his her their its",
    "son daughter wife husband brother sister father mother friend married",
)
_CLASS_INDICES = {
    word: index for index, words in enumerate(_WORD_CLASSES) for word in words.split()
}
_OPEN_CLASSES = tuple(map(re.compile, ("", "[a-z]+ed", "[a-z]+ing", "[a-z]+s", "[a-z]+", r"\d+")))
_CLASS_COUNT = len(_WORD_CLASSES) + len(_OPEN_CLASSES)


class Candidate(NamedTuple):
    """A mention that may be an anaphor's antecedent.

    Attributes:
        name: The mention.
        full_name: The full form of `name`. Mentions of one entity share its `words`.
    """

    name: Name
    full_name: Name


class _Entity(NamedTuple):
    mentions: list[Name]
    next_pronouns: Counter[str]
    features: list[float]


class Discourse:
    """The names and pronouns up to the end of a document's current sentence.

    Attributes:
        names: The document's names.
        lexicon: The word statistics.
    """

    def __init__(self, document: Document, lexicon: NameLexicon) -> None:
        """Prepare the analysis of a document, which happens on demand.

        Args:
            document: The document. It must not advance while this object is in use.
            lexicon: The word statistics.
        """
        self.names = NameIndex(document, lexicon)
        self.lexicon = lexicon
        self._document = document
        self._segments = list(
            takewhile(
                lambda segment: document.offset - segment.end < _CONTEXT_CHARACTERS,
                reversed(document.recent),
            )
        )[::-1]
        self._starts = [segment.offset for segment in self._segments]
        self._entities: dict[tuple[str, ...], _Entity] = {}

    @cached_property
    def _text(self) -> str:
        """The nearby sentences at their original distances."""
        ends = [self._starts[0], *(segment.end for segment in self._segments)]
        return "".join(
            " " * (segment.offset - end) + segment.text
            for segment, end in zip(self._segments, ends, strict=False)
        )

    @cached_property
    def _nearby_names(self) -> list[Name]:
        return [name for segment in self._segments for name in self.names.get_names(segment)]

    @cached_property
    def pronouns(self) -> list[Anaphor]:
        """The third-person pronouns of the nearby sentences, in text order."""
        matches = PRONOUN.finditer(self._text)
        anaphors = (parse_anaphor(match[0], self._starts[0] + match.start()) for match in matches)
        return [anaphor for anaphor in anaphors if anaphor]

    def get_text(self, start: int, end: int) -> str:
        """Return the text between two offsets, as far as it is in the context.

        Args:
            start: An offset in the document.
            end: The exclusive end offset.
        """
        if end > (origin := self._starts[0]):
            return self._text[max(0, start - origin) : end - origin]
        segment = self._find_segment(end - 1)
        return segment.text[max(0, start - segment.offset) : end - segment.offset]

    def _find_segment(self, offset: int) -> Segment:
        """Return the last sentence that starts at or before `offset`."""
        recent = self._document.recent
        segments = recent if offset >= recent[0].offset else self._document.opening
        return segments[max(0, bisect_right(segments, offset, key=lambda item: item.offset) - 1)]

    def list_candidates(self, anaphor: Anaphor) -> list[Candidate]:
        """Select the nearest names, and the most prominent of the more distant ones.

        Args:
            anaphor: An anaphor in one of the nearby sentences.

        Returns:
            At most `MAX_CANDIDATES` mentions, in text order.
        """
        sentence_end = self._find_segment(anaphor.start).end
        preceding = [name for name in self._nearby_names if name.end <= anaphor.start]
        following = [
            name for name in self._nearby_names if anaphor.end <= name.start < sentence_end
        ]
        selected = preceding[-_MAX_NEAREST_NAMES:] + following[:_MAX_FOLLOWING_NAMES]
        topics = [self.names.title] if self.names.title else []
        topics += [
            name
            for segment in self._document.opening[:2]
            for name in self.names.get_names(segment)[:1]
        ]
        counts = Counter(name.words[-1] for name in preceding)
        distant = sorted(
            preceding[:-_MAX_NEAREST_NAMES],
            key=lambda name: (
                counts[name.words[-1]] * (0.1 + self._score_fit(name, anaphor)),
                name,
            ),
            reverse=True,
        )
        seen = {name.words for name in selected}
        for name in topics + distant:
            if name.words not in seen and name.end <= anaphor.start:
                seen.add(name.words)
                selected.append(name)
        return [
            Candidate(name, self.names.find_full_name(name))
            for name in sorted(selected[:MAX_CANDIDATES])
        ]

    def has_person_noun(self, anaphor: Anaphor, start: int) -> bool:
        """Return whether a noun such as "father" precedes a form of "he" or "she" that it suits.

        Args:
            anaphor: Any anaphor.
            start: The offset in the document at which the search starts.
        """
        pattern = PERSON_NOUNS.get(anaphor.kind)
        return bool(pattern and pattern.search(self.get_text(start, anaphor.start)))

    def find_chain_link(self, anaphor: Anaphor) -> Anaphor | None:
        """Find the previous form of "he" or "she", if no other person is mentioned after it.

        Args:
            anaphor: An anaphor in one of the nearby sentences.

        Returns:
            The pronoun, which almost always has the same referent, or None.
        """
        earlier = self._list_pronouns(anaphor.kind, anaphor.start - 400, anaphor.start)
        if not earlier or anaphor.kind not in PERSON_NOUNS or anaphor.case == "object":
            return None
        start = self._find_segment(earlier[-1].start).offset
        names = (name for name in self._nearby_names if start <= name.start < anaphor.start)
        has_rival = any(self._score_fit(name, anaphor) > 0.35 for name in names)
        return None if has_rival or self.has_person_noun(anaphor, start) else earlier[-1]

    def build_window(self, anaphor: Anaphor) -> tuple[Window, int]:
        """Select the words that the encoder reads for an anaphor.

        Args:
            anaphor: An anaphor in one of the nearby sentences.

        Returns:
            The window, which ends with the anaphor's sentence or at least 32 words after the
            anaphor, and the offset of its text in the document.
        """
        origin, words = self._starts[0], list[tuple[int, int]]()
        for segment in reversed(self._segments[: bisect_right(self._starts, anaphor.start)]):
            shift = segment.offset - origin
            spans = [(shift + start, shift + end) for start, end in find_word_spans(segment.text)]
            if not words:
                index = bisect_left(spans, (anaphor.start - origin, 0))
                del spans[(index // _WINDOW_STEP_WORDS + 2) * _WINDOW_STEP_WORDS :]
            words[:0] = spans
            if len(words) >= MAX_WORDS:
                break
        return Window(self._text, words[-MAX_WORDS:]), origin

    def extract_features(self, anaphor: Anaphor, candidates: list[Candidate]) -> FloatArray:
        """Describe each way to resolve an anaphor. The bundled weights fix the columns' order.

        Args:
            anaphor: An anaphor in one of the nearby sentences.
            candidates: The result of `list_candidates`, which must not be empty.

        Returns:
            A row for "none of these names", and then a row for each candidate.
        """
        fits = [self._score_fit(candidate.full_name, anaphor) for candidate in candidates]
        rows = [
            [
                1,
                *self._describe_mention(candidate.name),
                *self._get_entity(candidate.full_name).features,
                *self._describe_agreement(candidate, anaphor),
                *self._describe_distance(candidate, anaphor),
                *self._describe_competition(index, candidates, fits, anaphor),
            ]
            for index, candidate in enumerate(candidates)
        ]
        shared = self._describe_anaphor(anaphor)
        features = np.zeros((len(rows) + 1, len(rows[0]) + len(shared)), np.float32)
        features[1:, : -len(shared)] = rows
        features[:, -len(shared) :] = shared
        return features

    def _score_fit(self, name: Name, anaphor: Anaphor) -> float:
        """Estimate from word statistics alone how well a name suits the anaphor's kind."""
        first, last = self.lexicon[name.words[0]], self.lexicon[name.words[-1]]
        person = max(is_person(name, self.lexicon), first.given_name, 2 * last.subject)
        if len(name.words) == 1 and first.frequency < 0.15:
            person = max(person, 0.7)
        person = min(person, 1) * (1 - last.after_article)
        if anaphor.kind in ("he", "she"):
            opposite: float = getattr(first, _OPPOSITE_KINDS[anaphor.kind])
            return person * (1 - opposite * (len(name.words) > 1 or first.given_name > 0.35))
        return person if anaphor.kind == "person" else 1 - person

    def _describe_surroundings(self, start: int, end: int) -> list[float]:
        segment = self._find_segment(start)
        position = start - segment.offset
        before = segment.text[max(0, position - 300) : position]
        previous_word = _PREVIOUS_WORD.search(before[-20:])
        next_word = _NEXT_WORD.match(segment.text, end - segment.offset)
        return [
            *_encode_word_class(previous_word[1] if previous_word else ""),
            *_encode_word_class(next_word[1] if next_word else ""),
            _scale(position / 5),
            before.count("(") > before.count(")"),
            (before.count('"') + before.count("``") + before.count("''")) % 2
            or before.count("“") > before.count("”"),
            before.count(",") == 0,
            before.count(",") == 1 and before.endswith(", "),
        ]

    def _describe_anaphor(self, anaphor: Anaphor) -> list[float]:
        sentence_start = self._find_segment(anaphor.start).offset
        earlier = self._list_pronouns(anaphor.kind, 0, anaphor.start)
        return [
            *(anaphor.kind == kind for kind in (*PRONOUN_KINDS, *NOUN_KINDS, "")),
            anaphor.kind in ("he", "she"),
            *(anaphor.case == case for case in CASES),
            *self._describe_surroundings(anaphor.start, anaphor.end),
            bool(earlier) and earlier[-1].start >= sentence_start,
            bool(earlier) and anaphor.start - earlier[-1].start < 250,
            self.has_person_noun(anaphor, anaphor.start - 200),
        ]

    def _describe_mention(self, name: Name) -> list[float]:
        segment = self._find_segment(name.start)
        return [
            *self._describe_surroundings(name.start, name.end),
            name.is_uncertain,
            bool(name.title),
            len(name.words) == 1,
            len(name.words) > 3,
            self.names.get_names(segment)[0] == name,
            name.end - name.start == len(segment.text),
        ]

    def _get_entity(self, name: Name) -> _Entity:
        if name.words in self._entities:
            return self._entities[name.words]
        words = {name.words[0], get_surname(name)}
        found = {other for word in words for other in self.names.find_names_with(word)}
        mentions = sorted(other for other in found if set(other.words) <= set(name.words))
        starts = {mention.start for mention in mentions}
        next_pronouns = Counter(
            kind for start, kind in self._pronouns_after_names if start in starts
        )
        title = self.names.title
        features = [
            *self.lexicon[name.words[0]],
            *self.lexicon[get_surname(name)],
            is_person(name, self.lexicon),
            is_job_title(name),
            name.words[-1] in ORGANIZATION_SUFFIXES,
            name.words[0].isupper(),
            name.words[-1].endswith("s"),
            name.words[-1].endswith(("an", "ish", "ese")),
            "of" in name.words,
            title is not None and set(title.words) <= set(name.words),
            mentions[0].start - self._document.opening[0].offset < 5,
            _scale(len(mentions) - 1),
            _scale(
                sum(
                    mention.start == self._find_segment(mention.start).offset
                    for mention in mentions
                )
            ),
            any(mention.words == (get_surname(name),) for mention in mentions) and len(words) > 1,
            all(mention.is_uncertain for mention in mentions),
        ]
        entity = self._entities[name.words] = _Entity(mentions, next_pronouns, features)
        return entity

    @cached_property
    def _pronouns_after_names(self) -> list[tuple[int, str]]:
        """The start of each name that a pronoun follows before another name, with its kind."""
        mentions = sorted(
            [(name.start, "") for name in self._nearby_names]
            + [(pronoun.start, pronoun.kind) for pronoun in self.pronouns]
        )
        return [
            (start, next_kind)
            for (start, kind), (next_start, next_kind) in pairwise(mentions)
            if next_kind and not kind and next_start - start < 150
        ]

    def _describe_agreement(self, candidate: Candidate, anaphor: Anaphor) -> list[float]:
        name, kind = candidate.full_name, anaphor.kind
        entity = self._get_entity(name)
        first, last = self.lexicon[name.words[0]], self.lexicon[get_surname(name)]
        opposite = _OPPOSITE_KINDS.get(kind, "")
        sign = (kind == "she") - (kind == "he")
        titles = {name.title, candidate.name.title}
        features = [
            *(getattr(word, field, 0) for word in (first, last) for field in (kind, opposite)),
            sign * (first.she - first.he) * (len(name.words) > 1 or first.given_name > 0.35),
            sign * (bool(titles & FEMALE_TITLES) - bool(titles & MALE_TITLES)),
            sign * name.words[0].endswith(("a", "ie", "ine", "elle", "ette", "een", "lyn")),
            sign * name.words[0].endswith(("o", "us", "k", "d", "r", "m")),
            _scale(entity.next_pronouns[kind]),
            _scale(entity.next_pronouns[opposite]),
        ]
        return [*features, *self.find_noun_evidence(name, anaphor)]

    def find_noun_evidence(self, name: Name, anaphor: Anaphor) -> list[bool]:
        """Look for text that says that a name denotes what a definite phrase's noun does.

        Args:
            name: A full name.
            anaphor: Any anaphor. A pronoun has no evidence.

        Returns:
            Whether the noun is in the name, precedes it or defines it, and whether the noun and
            the name both denote companies.
        """
        if not anaphor.noun:
            return [False] * 4
        nouns = COMPANY_NOUNS if anaphor.noun in COMPANY_NOUNS else [anaphor.noun]
        noun = re.compile(rf"\b(?:{'|'.join(nouns)})\b", re.IGNORECASE)
        mentions = self._get_entity(name).mentions
        earlier = [mention for mention in mentions if mention.end <= anaphor.start]
        is_defined = is_apposition = False
        for mention in earlier[:3] + earlier[-2:]:
            segment = self._find_segment(mention.start)
            start, end = mention.start - segment.offset, mention.end - segment.offset
            is_apposition |= bool(noun.search(segment.text, max(0, start - 25), start))
            if match := noun.search(
                segment.text, end, min(end + 250, anaphor.start - segment.offset)
            ):
                is_defined |= bool(_DEFINITION.search(segment.text[end : match.start()]))
        is_head = anaphor.noun in map(str.lower, name.words)
        is_company = anaphor.noun in COMPANY_NOUNS and name.words[-1] in ORGANIZATION_SUFFIXES
        return [is_head, is_apposition, is_defined, is_company]

    def _describe_distance(self, candidate: Candidate, anaphor: Anaphor) -> list[float]:
        name = candidate.name
        start, end = sorted((name.end, anaphor.start))
        between = self.get_text(start, end)
        sentence_count = bisect_right(self._starts, end) - bisect_right(self._starts, start - 1)
        same_kind = self._list_pronouns(anaphor.kind, start, end)
        segment = self._find_segment(name.start)
        mentions = self._get_entity(candidate.full_name).mentions
        before = self._list_pronouns(anaphor.kind, segment.offset, min(name.start, anaphor.start))
        return [
            name.start > anaphor.start,
            _scale((end - start) / 5),
            end - start < 20,
            end - start > 600,
            *(min(sentence_count, 3) == count for count in range(4)),
            _scale(between.count(",")) * (sentence_count == 0),
            " and " in between and sentence_count == 0,
            _scale(len(same_kind)),
            any(pronoun.case == "subject" for pronoun in same_kind),
            bool(same_kind) and same_kind[0].start < segment.end,
            _scale(len(self._list_pronouns(_OPPOSITE_KINDS.get(anaphor.kind, ""), start, end))),
            bool(before),
            any(pronoun.case == "subject" for pronoun in before),
            bool(self._list_pronouns(anaphor.kind, 0, min(mentions[0].start, anaphor.start))),
            any(name.start < mention.start < anaphor.start for mention in mentions),
            any(anaphor.start < mention.start < anaphor.start + 60 for mention in mentions),
            mentions[0] == name,
            self.has_person_noun(anaphor, max(name.end, anaphor.start - 200)),
        ]

    def _describe_competition(
        self, index: int, candidates: list[Candidate], fits: list[float], anaphor: Anaphor
    ) -> list[float]:
        name, full_name = candidates[index]
        sentence_start = self._find_segment(name.start).offset
        rivals = [
            (other.name.start, fit)
            for other, fit in zip(candidates, fits, strict=True)
            if other.full_name.words != full_name.words and other.name.start < anaphor.start
        ]
        return [
            fits[index],
            _scale(sum(name.start < start for start, _ in rivals)),
            _scale(2 * sum(fit for start, fit in rivals if name.start < start)),
            max((fit for start, fit in rivals if name.start < start), default=0),
            max((fit for start, fit in rivals if sentence_start <= start < name.start), default=0),
            max((fit for _, fit in rivals), default=0),
        ]

    def _list_pronouns(self, kind: str, start: int, end: int) -> list[Anaphor]:
        return [item for item in self.pronouns if item.kind == kind and start <= item.start < end]


def _scale(count: float) -> float:
    return math.log1p(count) / 2


def _encode_word_class(word: str) -> list[float]:
    index = _CLASS_INDICES.get(word.lower())
    if index is None:
        matches = (index for index, pattern in enumerate(_OPEN_CLASSES) if pattern.fullmatch(word))
        index = len(_WORD_CLASSES) + next(matches, len(_OPEN_CLASSES))
    return [0.0] * index + [1.0] + [0.0] * (_CLASS_COUNT - index)
