"""Select which of a teacher's predictions are kept, with at most k per seed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from rolecast.data.sentence import Annotation, Sentence
from rolecast.expansion.nearest_seed import NearestSeed
from rolecast.expansion.provenance import build_source_record
from rolecast.training.inputs import SeedSet

_CANDIDATES_PER_K = 3  # oversampling, because the nearest seeds are not known before parsing
_UNSEEN_LEMMA_QUOTA_PER_K = 4
_REPEATED_PATTERN_DISCOUNT = 0.7
_NO_ROLE_DISCOUNT = 0.3


class Candidate(NamedTuple):
    """A sentence with the predictions that passed the threshold.

    Attributes:
        sentence: The sentence. It has `all_targets` only if no prediction was dropped.
        sample_index: Its position in the sample.
    """

    sentence: Sentence
    sample_index: int


def keep_annotations(sentence: Sentence, annotations: list[Annotation]) -> Sentence:
    """Restrict a pseudo-labeled sentence to some of its annotations.

    Args:
        sentence: The sentence.
        annotations: The annotations to keep, or their replacements.

    Returns:
        A copy. If an annotation was dropped, it is no longer marked as completely labeled.
    """
    if len(annotations) == len(sentence.annotations):
        return replace(sentence, annotations=annotations)
    return replace(sentence, annotations=annotations, all_targets=False, extra={})


def select_candidates(
    labeled: Sequence[Sentence], seed_set: SeedSet, k: int, min_confidence: float
) -> list[Candidate]:
    """Preselect the sentences to parse and align.

    Args:
        labeled: The teacher's output, with lemmas.
        seed_set: The seeds.
        k: The maximum number of annotations per seed.
        min_confidence: The threshold for predictions.

    Returns:
        The candidates, best first.
    """
    candidates = []
    for sample_index, sentence in enumerate(labeled):
        annotations = [
            annotation
            for annotation in sentence.annotations
            if annotation.frame in seed_set.by_frame
            and (annotation.confidence or 0) >= min_confidence
        ]
        if annotations:
            candidates.append(Candidate(keep_annotations(sentence, annotations), sample_index))
    counts: Counter[tuple[str, str]] = Counter()
    selected = []
    for candidate in _rank_candidates(candidates):
        is_within_quota = False
        for annotation in candidate.sentence.annotations:
            lexical_unit = annotation.lemma or "", annotation.frame
            if lexical_unit not in seed_set.by_lexical_unit:
                lexical_unit = "", annotation.frame  # a frame's unseen lemmas share one quota
            counts[lexical_unit] += 1
            quota = _CANDIDATES_PER_K * k * len(seed_set.get_candidate_seeds(annotation))
            is_within_quota |= counts[lexical_unit] <= quota
        if is_within_quota:
            selected.append(candidate)
    return selected


def select_annotations(
    sentences: Sequence[Sentence],
    nearest_seeds: Sequence[Sequence[NearestSeed]],
    seed_set: SeedSet,
    k: int,
) -> list[Sentence]:
    """Fill each seed's quota, and record the seed in each annotation's `source`.

    Sentences whose annotations all fit go first, because they also supply negative targets.

    Args:
        sentences: The candidates, best first.
        nearest_seeds: The nearest seed of each annotation of each sentence.
        seed_set: The seeds.
        k: The maximum number of annotations per seed.

    Returns:
        The sentences with their selected annotations, ordered by seed and rank.
    """
    quotas = _Quotas(seed_set.lemmas, k)
    ranks: dict[int, dict[int, int]] = {}  # by sentence index and annotation index
    for requires_complete in (True, False):
        for index, sentence in enumerate(sentences):
            pairs = list(zip(sentence.annotations, nearest_seeds[index], strict=True))
            if index in ranks:
                continue
            if requires_complete and not (sentence.all_targets and quotas.can_add(pairs)):
                continue
            ranks[index] = {
                position: quotas.add(*pair)
                for position, pair in enumerate(pairs)
                if quotas.can_add([pair])
            }

    def get_sort_key(index: int) -> tuple[int, int]:
        return min(
            (nearest_seeds[index][position].seed_index, rank)
            for position, rank in ranks[index].items()
        )

    def attach_source(index: int, position: int) -> Annotation:
        seed_index, score, roles, alignment = nearest_seeds[index][position]
        rank = ranks[index][position]
        source = build_source_record(seed_set.seeds[seed_index], score, rank, alignment)
        return replace(sentences[index].annotations[position], roles=roles, source=source)

    selected = []
    for index in sorted((index for index in ranks if ranks[index]), key=get_sort_key):
        annotations = [attach_source(index, position) for position in ranks[index]]
        selected.append(keep_annotations(sentences[index], annotations))
    return selected


def _rank_candidates(candidates: list[Candidate]) -> list[Candidate]:
    """Sort by mean confidence, discounting role patterns that a more confident prediction has."""
    scores: dict[int, list[float]] = {candidate.sample_index: [] for candidate in candidates}
    pattern_counts: Counter[tuple[str | None, ...]] = Counter()
    predictions = [
        (annotation, index) for sentence, index in candidates for annotation in sentence.annotations
    ]
    for annotation, index in sorted(predictions, key=lambda pair: -(pair[0].confidence or 0)):
        role_names = [role.name for role in annotation.overt_roles]
        pattern = annotation.lemma, annotation.frame, *role_names
        score = (annotation.confidence or 0) * _REPEATED_PATTERN_DISCOUNT ** pattern_counts[pattern]
        scores[index].append(score if role_names else score * _NO_ROLE_DISCOUNT)
        pattern_counts[pattern] += 1
    return sorted(candidates, key=lambda candidate: -fmean(scores[candidate.sample_index]))


class _Quotas:
    """Counts the selected annotations per seed index, and per lemma without seeds."""

    def __init__(self, seed_lemmas: set[str], k: int) -> None:
        self._seed_lemmas = seed_lemmas
        self._k = k
        self._counts: Counter[int | str] = Counter()

    def can_add(self, pairs: list[tuple[Annotation, NearestSeed]]) -> bool:
        requested = Counter(key for pair in pairs for key in self._get_keys(*pair))
        return all(
            self._counts[key] + count <= self._get_limit(key) for key, count in requested.items()
        )

    def add(self, annotation: Annotation, nearest: NearestSeed) -> int:
        """Count an annotation, and return its rank among those of its seed."""
        self._counts.update(self._get_keys(annotation, nearest))
        return self._counts[nearest.seed_index]

    def _get_keys(self, annotation: Annotation, nearest: NearestSeed) -> list[int | str]:
        lemma = annotation.lemma or ""
        return [nearest.seed_index] if lemma in self._seed_lemmas else [nearest.seed_index, lemma]

    def _get_limit(self, key: int | str) -> int:
        return self._k * _UNSEEN_LEMMA_QUOTA_PER_K if isinstance(key, str) else self._k
