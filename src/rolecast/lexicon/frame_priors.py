"""The frames that a predicate may evoke, and their probabilities before context is considered."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation
from rolecast.lexicon.frame_suggestion import FrameSuggester
from rolecast.lexicon.vectors import PipelineVectors, WordVectors
from rolecast.lexicon.wordnet import WordNet
from rolecast.syntax.predicates import Predicate, get_word_class
from rolecast.utils.downloads import download_resource, find_installed_wordnet

MAX_FRAME_CANDIDATES = 5  # suggested for a predicate without seeds
_SMOOTHING_COUNT = 0.3
_SUGGESTION_PSEUDO_COUNT = 3.0  # the weight of suggestions, measured in pseudo-labels
_SUGGESTION_BATCH_SIZE = 500
# The "no frame" score was fitted on FrameNet. A much smaller inventory usually lacks the correct
# frame, and the nearest wrong one scores as high. From about this many verb frames, half of the
# accepted unknown verbs get a correct frame (`rolecast experiment refit`).
_MIN_BROAD_VERB_FRAMES = 300

FrameCandidates = dict[str, float]
"""Log-probabilities by frame. Without seeds they sum to less than 1, leaving "no frame"."""

_CountsByPredicate = dict[Predicate, dict[str, float]]


@dataclass
class FramePriors:
    """Prior probabilities of frames by predicate, with suggestions for unseen predicates.

    Attributes:
        seed_counts: Frame counts of the predicates in the seeds or the inventory. A count of 0
            marks a frame that only the inventory lists.
        pseudo_label_counts: Frame counts of the other predicates, from pseudo-labels.
        vectors: The word vectors used for suggestions, if any.
        is_english: Whether the predicates are English.
        uses_wordnet: Whether suggestions use WordNet. This is fixed by `fit`, so that installing
            WordNet later changes no prediction.
    """

    seed_counts: _CountsByPredicate
    pseudo_label_counts: _CountsByPredicate
    vectors: WordVectors | None
    is_english: bool
    uses_wordnet: bool
    _suggestion_cache: dict[Predicate, FrameCandidates] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        predicates: Sequence[Predicate],
        annotations: Sequence[Annotation],
        inventory: Inventory | None,
        vectors: WordVectors | None,
        is_english: bool,
        weights: Iterable[float] | None = None,
    ) -> Self:
        """Count the frames of each predicate.

        Args:
            predicates: The predicate of each annotation.
            annotations: Seeds and pseudo-labels. A pseudo-label counts as its confidence.
            inventory: Frames whose lexical units are added with a count of 0.
            vectors: The word vectors used for suggestions.
            is_english: Whether WordNet applies, if it is installed.
            weights: The count of each annotation that is a seed. The default is 1.

        Returns:
            The fitted priors.
        """
        seed_counts: _CountsByPredicate = defaultdict(dict)
        pseudo_label_counts: _CountsByPredicate = defaultdict(dict)
        for name, frame in (inventory or {}).items():
            for lemma, pos in frame.lexical_units:
                seed_counts[Predicate(lemma.lower(), get_word_class(pos))][name] = 0
        weights = [1.0] * len(annotations) if weights is None else weights
        examples = list(zip(predicates, annotations, weights, strict=True))
        seeded = {predicate for predicate, annotation, _ in examples if not annotation.is_predicted}
        seeded.update(seed_counts)
        for predicate, annotation, weight in examples:
            table = seed_counts if predicate in seeded or not seeded else pseudo_label_counts
            count = (annotation.confidence or 0) if annotation.is_predicted else weight
            table[predicate][annotation.frame] = table[predicate].get(annotation.frame, 0) + count
        uses_wordnet = is_english and find_installed_wordnet() is not None
        return cls(dict(seed_counts), dict(pseudo_label_counts), vectors, is_english, uses_wordnet)

    @cached_property
    def verbs(self) -> set[str]:
        """The lemmas of all known verbs."""
        predicates = (*self.seed_counts, *self.pseudo_label_counts)
        return {predicate.lemma for predicate in predicates if predicate.word_class == "VERB"}

    @cached_property
    def is_broad(self) -> bool:
        """Whether there are enough frames that an unknown verb probably evokes one of them."""
        verb_frames = {
            frame
            for predicate, counts in self.seed_counts.items()
            if predicate.word_class == "VERB"
            for frame in counts
        }
        return len(verb_frames) >= _MIN_BROAD_VERB_FRAMES

    @cached_property
    def suggester(self) -> FrameSuggester:
        """The scorer of frames for predicates without seeds."""
        wordnet = WordNet(download_resource("wordnet")) if self.uses_wordnet else None
        return FrameSuggester(self.seed_counts, self.vectors, wordnet)

    def get_frame_counts(self, predicate: Predicate) -> dict[str, float]:
        """Return a predicate's frame counts from the seeds, or else from the pseudo-labels.

        Args:
            predicate: The predicate to look up. An unknown one has no counts.
        """
        return self.seed_counts.get(predicate) or self.pseudo_label_counts.get(predicate, {})

    def list_lemmas(self) -> list[str]:
        """Return the lemmas of the seeds and the inventory, then those of the pseudo-labels."""
        predicates = [*sorted(self.seed_counts), *sorted(self.pseudo_label_counts)]
        return list(dict.fromkeys(predicate.lemma for predicate in predicates))

    def get_candidates(
        self, predicates: Sequence[Predicate], *, any_class: bool = False
    ) -> list[FrameCandidates]:
        """Get the candidate frames of each predicate.

        Args:
            predicates: The predicates to look up.
            any_class: Whether a predicate without seeds uses those of the same lemma in another
                word class.

        Returns:
            Smoothed relative frequencies for a predicate with seeds, and otherwise suggestions.
        """
        seeded: dict[Predicate, FrameCandidates] = {}
        for predicate in set(predicates):
            fallback = self._seed_counts_by_lemma.get(predicate.lemma) if any_class else None
            if counts := self.seed_counts.get(predicate) or fallback:
                total = sum(counts.values()) + _SMOOTHING_COUNT * len(counts)
                seeded[predicate] = {
                    frame: math.log((count + _SMOOTHING_COUNT) / total)
                    for frame, count in sorted(counts.items())
                }
        uncached = sorted(set(predicates) - seeded.keys() - self._suggestion_cache.keys())
        for start in range(0, len(uncached), _SUGGESTION_BATCH_SIZE):
            self._cache_suggestions(uncached[start : start + _SUGGESTION_BATCH_SIZE])
        return [
            seeded.get(predicate) or self._suggestion_cache[predicate] for predicate in predicates
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the record that is stored in a model."""
        return {
            "seeded": _serialize_counts(self.seed_counts),
            "made": _serialize_counts(self.pseudo_label_counts),
            "vectors": self.vectors.pipeline if isinstance(self.vectors, PipelineVectors) else None,
            "english": self.is_english,
            "wordnet": self.uses_wordnet,
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """Return the priors of a stored record.

        Args:
            record: The output of `to_json`, in any released format.
        """
        return cls(
            seed_counts=_deserialize_counts(record["seeded"]),
            pseudo_label_counts=_deserialize_counts(record["made"]),
            vectors=PipelineVectors(record["vectors"]) if record["vectors"] else None,
            is_english=record["english"],
            uses_wordnet=record.get("wordnet", False),
        )

    @cached_property
    def _seed_counts_by_lemma(self) -> dict[str, dict[str, float]]:
        return {predicate.lemma: counts for predicate, counts in sorted(self.seed_counts.items())}

    def _cache_suggestions(self, predicates: list[Predicate]) -> None:
        """Cache each predicate's top suggestions, interpolated with its pseudo-label counts."""
        frames = self.suggester.frames
        all_scores = self.suggester.score_frames(predicates)
        for predicate, scores in zip(predicates, all_scores, strict=True):
            top_indices = np.argsort(-scores, kind="stable")[:MAX_FRAME_CANDIDATES].tolist()
            # Rounding makes the result independent of the other predicates in the batch.
            priors = {frames[i]: math.exp(round(float(scores[i]), 2)) for i in top_indices}
            counts = self.pseudo_label_counts.get(predicate, {})
            if total := sum(counts.values()):
                priors = {
                    frame: (_SUGGESTION_PSEUDO_COUNT * priors.get(frame, 0) + counts.get(frame, 0))
                    / (_SUGGESTION_PSEUDO_COUNT + total)
                    for frame in priors | counts
                }
            self._suggestion_cache[predicate] = {
                frame: math.log(prior) for frame, prior in priors.items() if prior > 0
            }


def _serialize_counts(table: _CountsByPredicate) -> list[list[Any]]:
    return [
        [predicate.lemma, predicate.word_class, counts]
        for predicate, counts in sorted(table.items())
    ]


def _deserialize_counts(rows: list[list[Any]]) -> _CountsByPredicate:
    return {Predicate(lemma, word_class): counts for lemma, word_class, counts in rows}
