"""Which English words mean what the seeds of a frame mean, and which mean the opposite."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from rolecast.lexicon.thesaurus import Relatives, load_thesaurus, merge_by_maximum

_MIN_SYNONYM_SCORE, _MIN_OPPOSITE_SCORE = 0.3, 0.15
_MIN_COHESION_SCORE, _MIN_CONVERSE_SCORE = 0.6, 0.7
_DERIVATION_SCORE = 0.8
_MIN_STEM_LENGTH = 5
_DERIVATIONAL_SUFFIX = re.compile(r"(?:ation|ate|ion|ment|ed|ing|e)$")
_STEM_SUFFIXES = ("", "e", "ate", "ation", "ion", "ment")
_PRESERVING_PREFIXES = ("auto", "co", "re")
_REVERSING_PREFIXES = ("de", "dis", "un")
_PREFIX_PAIRS = (("up", "down"), ("over", "under"), ("hyper", "hypo"))


class FrameWords(NamedTuple):
    """The lemmas that are related to one frame's seeds.

    Attributes:
        synonyms: The lemmas that may mean what a seed means, each with a score in (0, 1].
        opposites: The lemmas that are nearer to an antonym or a converse of a seed than to a seed,
            each with the difference of those scores.
        cohesion: The largest share of the seeds that are synonyms of one seed. It is low for a
            frame such as Action, whose seeds have many meanings.
        has_related_seeds: Whether two seeds have the same lemma or are even loose synonyms.
    """

    synonyms: dict[str, float]
    opposites: dict[str, float]
    cohesion: float
    has_related_seeds: bool


def find_frame_words(seed_counts: Mapping[str, float]) -> FrameWords:
    """Look up the synonyms and opposites of a frame's seeds in the bundled thesaurus.

    Args:
        seed_counts: The positive number of seeds of each lowercase lemma.

    Returns:
        The related lemmas, without those of `seed_counts`.
    """
    relatives = {lemma: _find_relatives(lemma) for lemma in seed_counts}
    synonym_scores = merge_by_maximum(
        pair for related in relatives.values() for pair in related.synonyms.items()
    )
    opposite_scores = merge_by_maximum(
        pair for related in relatives.values() for pair in _iter_opposites(related, relatives)
    )
    for lemma, score in load_thesaurus().find_siblings(_select_distinct(relatives)).items():
        if lemma not in opposite_scores:
            synonym_scores[lemma] = max(score, synonym_scores.get(lemma, 0))
    opposites = {
        lemma: score - synonym_scores.get(lemma, 0)
        for lemma, score in opposite_scores.items()
        if score >= max(_MIN_OPPOSITE_SCORE, synonym_scores.get(lemma, 0))
        and lemma not in seed_counts
    }
    synonyms = {
        lemma: round(score, 2)
        for lemma, score in synonym_scores.items()
        if score >= _MIN_SYNONYM_SCORE and lemma not in opposites and lemma not in seed_counts
    }
    largest_cluster = max(
        sum(
            count
            for lemma, count in seed_counts.items()
            if lemma == center or related.synonyms.get(lemma, 0) >= _MIN_COHESION_SCORE
        )
        for center, related in relatives.items()
    )
    cohesion = largest_cluster / sum(seed_counts.values())
    has_related_seeds = any(round(count) > 1 for count in seed_counts.values()) or any(
        related.synonyms.get(other, 0) >= _MIN_SYNONYM_SCORE
        for lemma, related in relatives.items()
        for other in seed_counts.keys() - {lemma}
    )
    return FrameWords(synonyms, opposites, cohesion, has_related_seeds)


def _select_distinct(seed_relatives: dict[str, Relatives]) -> list[str]:
    """Keep one seed lemma of each group of close synonyms."""
    distinct: list[str] = []
    for lemma, (synonyms, _) in seed_relatives.items():
        scores = (
            max(synonyms.get(other, 0), seed_relatives[other].synonyms.get(lemma, 0))
            for other in distinct
        )
        if max(scores, default=0) < _MIN_COHESION_SCORE:
            distinct.append(lemma)
    return distinct


def _iter_opposites(
    related: Relatives, seed_relatives: dict[str, Relatives]
) -> Iterator[tuple[str, float]]:
    """Yield one seed's opposites, except the synonyms of an opposite that is a seed too."""
    permitted = {
        synonym
        for lemma, (synonyms, _) in seed_relatives.items()
        if related.opposites.get(lemma, 0)
        > max(_MIN_CONVERSE_SCORE, related.synonyms.get(lemma, 0))
        for synonym, score in synonyms.items()
        if score >= _MIN_CONVERSE_SCORE
    }
    return (pair for pair in related.opposites.items() if pair[0] not in permitted)


@lru_cache(maxsize=1024)
def _find_relatives(lemma: str) -> Relatives:
    """Add relatives by affix, since the thesaurus lacks most technical terms."""
    thesaurus = load_thesaurus()
    lemma = lemma.replace(" - ", "")  # up-regulate
    synonyms, opposites = thesaurus.find_relatives(lemma)
    for derived in _iter_derivations(lemma):
        if lemma not in thesaurus or derived not in thesaurus:
            synonyms.setdefault(derived, _DERIVATION_SCORE)
        for prefix in _PRESERVING_PREFIXES:
            if prefix + derived not in thesaurus:  # as `recover` and `resign` are
                synonyms.setdefault(prefix + derived, _DERIVATION_SCORE)
        for reversal in _iter_reversals(derived):
            if reversal not in synonyms:
                opposites.setdefault(reversal, _DERIVATION_SCORE)
    return Relatives(synonyms, opposites)


def _iter_derivations(lemma: str) -> Iterator[str]:
    """Yield `lemma`, and strings among which are its noun and its verb."""
    yield lemma
    stem = _DERIVATIONAL_SUFFIX.sub("", lemma)
    if len(stem) >= _MIN_STEM_LENGTH and stem.isalpha():
        yield from (stem + suffix for suffix in _STEM_SUFFIXES)


def _iter_reversals(lemma: str) -> Iterator[str]:
    yield from (prefix + lemma for prefix in _REVERSING_PREFIXES)
    for pair in _PREFIX_PAIRS:
        for prefix, opposite in (pair, pair[::-1]):
            if lemma.startswith(prefix):
                yield opposite + lemma.removeprefix(prefix)
