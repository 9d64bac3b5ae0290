"""Which words without a seed may evoke which frames."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from rolecast.lexicon.frame_words import find_frame_words
from rolecast.lexicon.lexical_units import Inflections

_MAX_FRAMES_PER_LEMMA = 4
_MIN_COHESION, _MIN_OPPOSITE_MARGIN = 0.4, 0.25
_MIN_BROAD_LEMMAS = 6  # fewer lemmas cannot show that a frame's seeds have many meanings
_MIN_UNRELATED_LEMMAS = 3
_HYPHENATED_PREFIXES = ("up", "down", "over", "under")  # up-regulated


class VocabularyMatch(NamedTuple):
    """What the vocabulary says about a word.

    Attributes:
        synonym_scores: The score of each frame whose seeds it is a synonym of.
        opposite_frames: The frames whose seeds it is an opposite of.
        word_count: The length of the matched lemma, which is 2 for `went up`.
    """

    synonym_scores: dict[str, float]
    opposite_frames: frozenset[str]
    word_count: int = 1


@dataclass(frozen=True)
class TargetVocabulary:
    """The synonyms and opposites of a model's seeds. An empty vocabulary restricts nothing.

    Attributes:
        closed_frames: The frames that only their seeds' lemmas and `synonyms` may evoke.
        synonyms: For each lemma, its score in (0, 1] as a synonym of each frame's seeds.
        opposites: For each lemma, the frames that it never evokes.
    """

    closed_frames: frozenset[str] = frozenset()
    synonyms: dict[str, dict[str, float]] = field(default_factory=dict)
    opposites: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_seeds(cls, seed_counts: Mapping[str, Mapping[str, float]], *, close: bool) -> Self:
        """Look up the relatives of seeds in the bundled thesaurus.

        A frame whose seeds have many unrelated meanings, such as Action, is not restricted. One
        with only a few seeds, of which no two are related, excludes only their opposites.

        Args:
            seed_counts: For each frame, the positive number of seeds of each lemma.
            close: Whether to admit only synonyms. Otherwise, only opposites are excluded.

        Returns:
            The vocabulary.
        """
        closed_frames = set()
        synonyms: dict[str, dict[str, float]] = defaultdict(dict)
        opposites: dict[str, list[str]] = defaultdict(list)
        for frame, counts in seed_counts.items():
            words = find_frame_words(counts)
            for lemma, score in words.synonyms.items():
                synonyms[lemma][frame] = score
            if words.cohesion < _MIN_COHESION and len(counts) >= _MIN_BROAD_LEMMAS:
                continue
            for lemma, margin in words.opposites.items():
                if margin >= _MIN_OPPOSITE_MARGIN:
                    opposites[lemma].append(frame)
            if close and (words.has_related_seeds or len(counts) < _MIN_UNRELATED_LEMMAS):
                closed_frames.add(frame)
        best_synonyms = {
            lemma: dict(sorted(scores.items(), key=lambda item: -item[1])[:_MAX_FRAMES_PER_LEMMA])
            for lemma, scores in sorted(synonyms.items())
            if closed_frames or lemma in opposites
        }
        return cls(frozenset(closed_frames), best_synonyms, dict(sorted(opposites.items())))

    def admits(self, lemma: str, frame: str) -> bool:
        """Test whether a lemma without a seed may evoke a frame.

        Args:
            lemma: The lowercase lemma.
            frame: The frame's name.

        Returns:
            Whether it is a synonym of a closed frame's seeds, or no opposite of another frame's.
        """
        if frame in self.closed_frames:
            return frame in self.synonyms.get(lemma, ())
        return frame not in self.opposites.get(lemma, ())

    def match_word(
        self, forms: Sequence[str], index: int, inflections: Inflections
    ) -> VocabularyMatch | None:
        """Look up a word, preferring a lemma that includes the next word.

        Args:
            forms: The forms of a window's words.
            index: The index of the word.
            inflections: The rules that map forms to lemmas.

        Returns:
            The match, or None if the word is neither a synonym nor an opposite.
        """
        form, following = forms[index], forms[index + 1 : index + 3]
        lemmas = inflections.get_lemma_candidates(form)
        match = None
        if form in _HYPHENATED_PREFIXES and len(following) == 2 and following[0] == "-":
            match = self._match_lemmas(inflections.get_lemma_candidates(form + following[1]), 3)
        elif following and following[0] in self._second_words:
            match = self._match_lemmas([f"{lemma} {following[0]}" for lemma in lemmas], 2)
        return match or self._match_lemmas(lemmas, 1)

    def is_reversed(self, forms: Sequence[str], index: int, inflections: Inflections) -> bool:
        """Test whether a word is the stem of a hyphenated opposite, such as `de-activated`.

        Args:
            forms: The forms of a window's words.
            index: The index of the word.
            inflections: The rules that map forms to lemmas.

        Returns:
            Whether it is.
        """
        if index < 2 or forms[index - 1] != "-":
            return False
        lemmas = inflections.get_lemma_candidates(forms[index - 2] + forms[index])
        match = self._match_lemmas(lemmas, 1)
        return bool(match and not match.synonym_scores)

    def list_first_words(self) -> set[str]:
        """Return the lemmas of the words at which `match_word` can find a synonym."""
        first_words = {lemma.partition(" ")[0] for lemma in self.synonyms}
        return first_words | {
            prefix
            for prefix in _HYPHENATED_PREFIXES
            if any(word.startswith(prefix) for word in first_words)
        }

    def to_json(self) -> dict[str, Any]:
        """Return the stored representation."""
        return {
            "closed_frames": sorted(self.closed_frames),
            "synonyms": self.synonyms,
            "opposites": self.opposites,
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """Read a stored vocabulary.

        Args:
            record: The result of `to_json`.

        Returns:
            The vocabulary.
        """
        return cls(frozenset(record["closed_frames"]), record["synonyms"], record["opposites"])

    def _match_lemmas(self, lemmas: Sequence[str], word_count: int) -> VocabularyMatch | None:
        """Merge a form's candidate lemmas. If they disagree on a frame, the form is an opposite."""
        listed = [lemma for lemma in lemmas if lemma in self.synonyms or lemma in self.opposites]
        if not listed:
            return None
        opposite_frames = frozenset(
            frame for lemma in listed for frame in self.opposites.get(lemma, ())
        )
        scores: dict[str, float] = {}
        for lemma in listed:
            for frame, score in self.synonyms.get(lemma, {}).items():
                if frame not in opposite_frames:
                    scores[frame] = max(score, scores.get(frame, 0))
        return VocabularyMatch(scores, opposite_frames, word_count)

    @cached_property
    def _second_words(self) -> set[str]:
        return {lemma.partition(" ")[2] for lemma in (*self.synonyms, *self.opposites)} - {""}
