"""Lexical units, matched against word forms by learned inflection rules and without a parser."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, Self

_MIN_RULE_COUNT = 5  # distinct (form, lemma) pairs that a rule must explain
_MIN_STEM_LENGTH = 1
_MAX_CACHED_FORMS = 50_000
_MAX_WORD_DISTANCE = 6  # between consecutive words of a multiword unit


@dataclass
class Inflections:
    """A rule-based mapping from a word form to its possible lemmas.

    Attributes:
        rules: Pairs of a form's suffix and the lemma's suffix, most frequent first.
        irregular: The lemmas of forms that no rule explains.
    """

    rules: list[tuple[str, str]] = field(default_factory=list)
    irregular: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def fit(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """Induce suffix rules from examples.

        Args:
            pairs: Lowercase forms with their lemmas.

        Returns:
            Inflections that cover every pair.
        """
        distinct = sorted({(form, lemma) for form, lemma in pairs if form != lemma})
        counts = Counter(_extract_suffixes(form, lemma) for form, lemma in distinct)
        rules = [rule for rule, count in counts.most_common() if count >= _MIN_RULE_COUNT]
        return cls(rules).with_forms(distinct)

    def with_forms(self, pairs: Iterable[tuple[str, str]]) -> Self:
        """Return a copy that also covers `pairs`, as irregular forms where no rule applies.

        Args:
            pairs: Lowercase forms with their lemmas.
        """
        irregular = {form: list(lemmas) for form, lemmas in self.irregular.items()}
        for form, lemma in pairs:
            is_covered = lemma in self.get_lemma_candidates(form)
            if not is_covered and lemma not in irregular.setdefault(form, []):
                irregular[form].append(lemma)
        return type(self)(self.rules, irregular)

    def get_lemma_candidates(self, form: str) -> list[str]:
        """List the possible lemmas of a form. Most candidates are not real words.

        Args:
            form: A lowercase word form.

        Returns:
            The form itself, its irregular lemmas, and the result of each applicable rule.
        """
        if (candidates := self._cache.get(form)) is None:
            if len(self._cache) >= _MAX_CACHED_FORMS:
                self._cache.clear()
            candidates = self._cache[form] = self._compute_lemma_candidates(form)
        return candidates

    def guess_lemma(self, form: str) -> str:
        """Return the first candidate other than the form itself, or else the form.

        Args:
            form: A lowercase word form that is not in any lexicon.
        """
        candidates = self.get_lemma_candidates(form)
        return candidates[1] if len(candidates) > 1 else form

    def _compute_lemma_candidates(self, form: str) -> list[str]:
        regular = [
            form.removesuffix(form_suffix) + lemma_suffix
            for form_suffix, lemma_suffix in self._rules_by_last_letter.get(form[-1:], ())
            if form.endswith(form_suffix) and len(form) - len(form_suffix) >= _MIN_STEM_LENGTH
        ]
        return list(dict.fromkeys([form, *self.irregular.get(form, ()), *regular]))

    @cached_property
    def _cache(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def _rules_by_last_letter(self) -> dict[str, list[tuple[str, str]]]:
        rules = defaultdict(list)
        for form_suffix, lemma_suffix in self.rules:
            rules[form_suffix[-1]].append((form_suffix, lemma_suffix))
        return rules


class LexicalUnitMatch(NamedTuple):
    """An occurrence of a lexical unit: its lemma, and the indices of its words."""

    lemma: str
    word_indices: tuple[int, ...]


class _FormUnits(NamedTuple):
    """The lexical units that can start with one word form."""

    single_word_lemmas: list[str]
    second_words: frozenset[str]  # of the multiword units
    units: list[tuple[str, list[str]]]  # each lemma, with its words after the first


@dataclass
class LexicalUnits:
    """Lemmas with the frames that they evoke.

    Attributes:
        counts: Frame counts by lemma. Lemmas are lowercase, with a space between words. A count
            of 0 marks a frame that the inventory lists and no annotation has.
        inflections: The mapping from word forms to lemmas.
    """

    counts: dict[str, dict[str, float]] = field(default_factory=dict)
    inflections: Inflections = field(default_factory=Inflections)

    def add(self, lemma: str, frame: str, count: float) -> None:
        """Increase a frame count. A lemma added after the first search is not indexed.

        Args:
            lemma: The lemma of the lexical unit.
            frame: The frame that it evokes.
            count: The amount to add.
        """
        frame_counts = self.counts.setdefault(lemma, {})
        frame_counts[frame] = round(frame_counts.get(frame, 0) + count, 3)

    def find_matches(self, forms: Sequence[str], start: int) -> list[LexicalUnitMatch]:
        """Find the lexical units that start at one word. Their words may be discontinuous.

        Args:
            forms: The lowercase words of a sentence.
            start: The index of a unit's first word.

        Returns:
            One match per lexical unit.
        """
        single_word_lemmas, second_words, units = self._get_units(forms[start])
        nearby_words: set[str] = set()
        if second_words:
            for form in forms[start + 1 : start + 1 + _MAX_WORD_DISTANCE]:
                nearby_words.update(self.inflections.get_lemma_candidates(form))
        if second_words.isdisjoint(nearby_words):
            return [LexicalUnitMatch(lemma, (start,)) for lemma in single_word_lemmas]
        matches = []
        for lemma, remaining_words in units:
            if remaining_words and remaining_words[0] not in nearby_words:
                continue
            indices = [start]
            for word in remaining_words:
                if (index := self._find_next_word(forms, indices[-1] + 1, word)) is None:
                    break
                indices.append(index)
            else:
                matches.append(LexicalUnitMatch(lemma, tuple(indices)))
        return matches

    def find_exact_lemmas(self, forms: Sequence[str]) -> list[str]:
        """Return the lemmas of the lexical units that consist of exactly these words.

        Args:
            forms: The lowercase words of a target.
        """
        matches = self.find_matches(forms, 0) if forms else []
        return [lemma for lemma, indices in matches if len(indices) == len(forms)]

    def get_frame_counts(self, lemmas: Sequence[str]) -> dict[str, float]:
        """Return the count of each frame, summed over `lemmas`.

        Args:
            lemmas: The lemmas to look up. Unknown ones are ignored.
        """
        totals: dict[str, float] = {}
        for lemma in lemmas:
            for frame, count in self.counts.get(lemma, {}).items():
                totals[frame] = totals.get(frame, 0) + count
        return totals

    def select_most_frequent_lemma(
        self, lemmas: Sequence[str], frame: str | None = None
    ) -> str | None:
        """Select the lemma with the highest count.

        Args:
            lemmas: The candidates.
            frame: The frame whose counts are compared, or None to sum over all frames.

        Returns:
            The lemma, or None if no candidate is listed with `frame`.
        """
        totals = {
            lemma: sum(counts.values()) if frame is None else counts[frame]
            for lemma in lemmas
            if (counts := self.counts.get(lemma)) and (frame is None or frame in counts)
        }
        return max(totals, key=totals.__getitem__, default=None)

    def to_json(self) -> dict[str, Any]:
        """Return the record that is stored in a model."""
        rules, irregular = self.inflections.rules, self.inflections.irregular
        return {"counts": self.counts, "rules": rules, "irregular": irregular}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """Return the lexical units of a stored record.

        Args:
            record: The output of `to_json`.
        """
        rules = [(form_suffix, lemma_suffix) for form_suffix, lemma_suffix in record["rules"]]
        return cls(record["counts"], Inflections(rules, record["irregular"]))

    def _find_next_word(self, forms: Sequence[str], start: int, lemma: str) -> int | None:
        """Return the index of the first form of `lemma` within reach of `start`, or None."""
        for index in range(start, min(start + _MAX_WORD_DISTANCE, len(forms))):
            if lemma in self.inflections.get_lemma_candidates(forms[index]):
                return index
        return None

    def _get_units(self, form: str) -> _FormUnits:
        if (form_units := self._units_by_form.get(form)) is None:
            if len(self._units_by_form) >= _MAX_CACHED_FORMS:
                self._units_by_form.clear()
            units = [
                unit
                for first_word in self.inflections.get_lemma_candidates(form)
                for unit in self._units_by_first_word.get(first_word, ())
            ]
            form_units = self._units_by_form[form] = _FormUnits(
                [lemma for lemma, remaining_words in units if not remaining_words],
                frozenset(remaining_words[0] for _, remaining_words in units if remaining_words),
                units,
            )
        return form_units

    @cached_property
    def _units_by_form(self) -> dict[str, _FormUnits]:
        return {}

    @cached_property
    def _units_by_first_word(self) -> dict[str, list[tuple[str, list[str]]]]:
        units = defaultdict(list)
        for lemma in self.counts:
            first_word, *remaining_words = lemma.split(" ")
            units[first_word].append((lemma, remaining_words))
        return units


def _extract_suffixes(form: str, lemma: str) -> tuple[str, str]:
    """Return the differing suffixes with one shared letter: `baked`, `bake` gives `ed`, `e`."""
    common_prefix = takewhile(lambda pair: pair[0] == pair[1], zip(form, lemma, strict=False))
    stem_length = max(0, len(list(common_prefix)) - 1)
    return form[stem_length:], lemma[stem_length:]
