"""Target identification: which words evoke one of the model's frames."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rolecast.labelers.encoder.features import CONTINUATION, FRAMENET, VERB, TokenFeatures
from rolecast.labelers.encoder.labels import FALLBACK_FRAME, LabelSet
from rolecast.labelers.encoder.target_scoring import (
    DEFAULT_THRESHOLD,
    SEEN,
    SEEN_WITH_NEGATIVES,
    UNSEEN,
    Prototypes,
    TargetClassifier,
)
from rolecast.labelers.encoder.target_vocabulary import TargetVocabulary
from rolecast.labelers.encoder.windows import Window
from rolecast.lexicon.lexical_units import LexicalUnitMatch, LexicalUnits
from rolecast.utils.arrays import BoolArray, FloatArray

CLOSED_LEXICON_BONUS = 100.0
"""A `lexicon_bonus` that restricts a listed word to its listed frames."""

_BATCH_WORDS = 2048
_MIN_LOGIT = -30.0
_PROTOTYPE_THRESHOLD = 0.5  # below this probability, even a seed's lemma mostly has another sense
# In a closed frame, for a lemma without negatives: "won the case" resembles "won the prize".
_NO_NEGATIVES_THRESHOLD = 0.6
_MAX_TYPED_CLASSIFIER_WEIGHT = 0.5
_MIN_REJECTION_SIMILARITY = 0.75

# The prototypes' weights were fitted for arbitrary words, so a close synonym of a seed gets a bonus
# on its logit. The bonus is interpolated between these scores.
_SYNONYM_SCORES, _SYNONYM_BONUSES = (0.3, 0.55), (-0.3, 0.5)

# FrameNet's full text leaves many verbs unannotated, so a clear verb gets a minimum target logit.
_CLEAR_VERB_LOGIT = 1
_CLEAR_VERB_TARGET_LOGIT = -0.4

# The continuation logit that a word needs to join a target as its particle.
_PARTICLE_LOGIT_PHRASAL_VERB = -1.0  # the pair is a known phrasal verb
_PARTICLE_LOGIT_TARGET = 0  # the particle scores as a target itself
_PARTICLE_LOGIT_WITH_CLASSIFIER = 1.0
_PARTICLE_LOGIT_DEFAULT = 2.5

# The continuation logit that the last word of a multiword lexical unit needs.
_MULTIWORD_LOGIT_AUXILIARY = -2  # the unit is contiguous, and is in `auxiliary_lemmas`
_MULTIWORD_LOGIT_AMBIGUOUS = 2  # it is contiguous, and its first word is a more frequent unit
_MULTIWORD_LOGIT_UNRIVALED = -2.5  # it is a seed's, and its first word is no unit by itself
_MULTIWORD_LOGIT_DEFAULT = 0

_PREFIXED_WORD = re.compile(r"(?i:co|de|re|un|pre)-[^\W\d]+")
_PREFIXED_WORD_LENGTH = 3  # in tokens: prefix, hyphen and stem


class TargetMatch(NamedTuple):
    """A predicted target.

    Attributes:
        window_index: The index of its window.
        word_indices: The indices of its words in that window.
        probability: The probability that it is a target.
        frame: The frame of a word that is a target as a synonym of that frame's seeds, or "".
    """

    window_index: int
    word_indices: tuple[int, ...]
    probability: float
    frame: str = ""


class _Candidates(NamedTuple):
    """For each word: whether it may be a target, and its frame, bonus and length as a synonym."""

    mask: BoolArray
    frames: list[str]
    bonuses: FloatArray
    word_counts: list[int]


@dataclass
class TargetIdentifier:
    """The lexicon and weights that decide targets and their frames.

    A word's target logit comes from up to three sources: the prototypes, the classifier, and an
    auxiliary logit of the base model.

    Attributes:
        lexical_units: The frame counts of each known lemma.
        frame_weights: A row per frame, over the first columns of `build_frame_features`.
        lexicon_bonus: What is added to the logits of the frames that are listed for a word.
        prototypes: The seeds' prototypes.
        classifier: The classifier, if there were fully annotated sentences to train it on.
        auxiliary_index: Which of `AUXILIARY_TASKS` gives the base model's target logit.
        auxiliary_lemmas: The lemmas for which that logit is used.
        open_vocabulary: Whether to use it for every word, as a multilingual model must.
        attaches_particles: Whether a verb takes a particle even if the lexicon lacks the pair.
        phrasal_verbs: Verb and particle pairs that are then attached on weaker evidence.
        vocabulary: The synonyms and opposites of the seeds.
        rejections: The negatives that the other sources would accept, with a row for each. A word
            of the same lemma that resembles one is no target.
        nested_frames: The frames of which a seed has its target inside another's role.
    """

    lexical_units: LexicalUnits
    frame_weights: FloatArray
    lexicon_bonus: float
    prototypes: Prototypes | None = None
    classifier: TargetClassifier | None = None
    auxiliary_index: int = FRAMENET
    auxiliary_lemmas: list[str] = field(default_factory=list)
    open_vocabulary: bool = False
    attaches_particles: bool = False
    phrasal_verbs: list[str] = field(default_factory=list)
    vocabulary: TargetVocabulary = field(default_factory=TargetVocabulary)
    rejections: Prototypes | None = None
    nested_frames: list[str] = field(default_factory=list)

    @property
    def is_pretrained(self) -> bool:
        """Whether only the base model's auxiliary logit decides, as in a bundled model."""
        return bool(self.auxiliary_lemmas) and not (self.prototypes or self.classifier)

    @property
    def classifier_weight(self) -> float:
        """The classifier's share of a word's logit, which is 0 if there is no classifier."""
        return self.classifier.mixing_weight if self.classifier else 0

    @property
    def has_typed_seeds(self) -> bool:
        """Whether similarity to the seeds decides, for lack of fully annotated sentences."""
        return bool(self.prototypes) and self.classifier_weight <= _MAX_TYPED_CLASSIFIER_WEIGHT

    @property
    def has_closed_vocabulary(self) -> bool:
        """Whether every target starts with a word that the lexicon or the vocabulary lists."""
        return self._has_only_closed_frames and not (self.auxiliary_lemmas or self.open_vocabulary)

    @cached_property
    def unnested_frames(self) -> frozenset[str]:
        """The frames of typed seeds that show no target inside a filler of the same frame."""
        frames = self.prototypes.frames if self.prototypes and self.has_typed_seeds else frozenset()
        return frames.difference(self.nested_frames)

    def is_admissible(self, form: str) -> bool:
        """Test whether a target can start with a word, without encoding it.

        Args:
            form: The word's form, as `Window.get_forms` returns it.

        Returns:
            False only if `has_closed_vocabulary` and no listed lemma starts with the word. The
            stem of `co-founded` counts as its start.
        """
        lemmas = self.lexical_units.inflections.get_lemma_candidates(form)
        return not (self.has_closed_vocabulary and self._first_words.isdisjoint(lemmas))

    def find_targets(
        self,
        features: TokenFeatures,
        similarity_weights: FloatArray,
        labels: LabelSet,
        *,
        logit_bonus: float = 0,
    ) -> list[TargetMatch]:
        """Find the targets in a batch of windows.

        Args:
            features: The features of one or more windows.
            similarity_weights: For each lemma case, the weights of the prototype features.
            labels: The model's labels.
            logit_bonus: What to add to each word's target logit.

        Returns:
            The targets in order of window and word.
        """
        logits, offsets = features.auxiliary_logits, features.offsets.tolist()
        forms = [window.get_forms() for window in features.windows]
        matches = [
            self._match_lexical_units(window_forms, index, logits[offset:, CONTINUATION])
            for window_forms, offset in zip(forms, offsets, strict=False)
            for index in range(len(window_forms))
        ]
        lemmas = [[match.lemma for match in word_matches] for word_matches in matches]
        candidates = self._select_candidates(features, forms, lemmas)
        target_logits, thresholds = self._score_words(
            features, lemmas, candidates, similarity_weights, labels
        )
        probabilities = 1 / (1 + np.exp(-np.maximum(target_logits + logit_bonus, _MIN_LOGIT)))
        is_target = probabilities >= thresholds
        particle_thresholds = np.where(
            is_target,
            _PARTICLE_LOGIT_TARGET,
            _PARTICLE_LOGIT_WITH_CLASSIFIER if self.classifier else _PARTICLE_LOGIT_DEFAULT,
        )
        targets, used_rows = [], set[int]()
        for row in np.flatnonzero(is_target).tolist():
            window_index = int(features.window_indices[row])
            start, end = offsets[window_index : window_index + 2]
            if row in used_rows or not any(map(str.isalnum, forms[window_index][row - start])):
                continue
            if self._is_rejected(features, row, lemmas[row]):
                continue
            indices = tuple(range(row - start, row - start + candidates.word_counts[row]))
            if matches[row]:
                indices = matches[row][0].word_indices
            if self.attaches_particles and len(indices) == 1:
                indices += self._find_particle(
                    forms[window_index],
                    indices[0],
                    logits[start:end],
                    particle_thresholds[start:end],
                )
            indices = _extend_over_prefix(features.windows[window_index], indices)
            if start + indices[0] in used_rows:
                continue
            used_rows.update(start + index for index in indices)
            probability = float(probabilities[row])
            targets.append(TargetMatch(window_index, indices, probability, candidates.frames[row]))
        return targets

    def _select_candidates(
        self, features: TokenFeatures, forms: list[list[str]], lemmas: list[list[str]]
    ) -> _Candidates:
        """Exclude the words without a seed that do not mean what the seeds mean."""
        count = len(lemmas)
        candidates = _Candidates(np.ones(count, bool), [""] * count, np.zeros(count), [1] * count)
        vocabulary, inflections = self.vocabulary, self.lexical_units.inflections
        if not (self.prototypes and (vocabulary.closed_frames or vocabulary.opposites)):
            return candidates
        senses, nearest_frames = features.blocks[0], []
        if not self._has_only_closed_frames:
            nearest_frames = self.prototypes.find_nearest_frames(senses)
        words = ((window_forms, i) for window_forms in forms for i in range(len(window_forms)))
        for row, (window_forms, index) in enumerate(words):
            if vocabulary.is_reversed(window_forms, index, inflections):
                candidates.mask[row] = False
                continue
            if lemmas[row]:
                continue
            match = vocabulary.match_word(window_forms, index, inflections)
            is_open = nearest_frames and nearest_frames[row] not in vocabulary.closed_frames
            if is_open and not (match and nearest_frames[row] in match.opposite_frames):
                continue
            if not (match and (scores := match.synonym_scores)):
                candidates.mask[row] = False
                continue
            frame = next(iter(scores))
            if len(scores) > 1:
                [frame] = self.prototypes.find_nearest_frames(senses[row : row + 1], scores)
            candidates.frames[row], candidates.word_counts[row] = frame, match.word_count
            candidates.bonuses[row] = np.interp(scores[frame], _SYNONYM_SCORES, _SYNONYM_BONUSES)
        return candidates

    def _is_rejected(self, features: TokenFeatures, row: int, lemmas: list[str]) -> bool:
        """Test whether a word's lemma has only negatives, or the word resembles a rejection."""
        if lemmas and not any(self.lexical_units.counts[lemma] for lemma in lemmas):
            return True
        if not self.rejections:
            return False
        blocks = [block[row] for block in features.blocks]
        threshold = _MIN_REJECTION_SIMILARITY
        if self.prototypes:
            seeds = self.prototypes.compute_lemma_similarity(blocks, lemmas, is_positive=True)
            threshold = max(threshold, seeds)
        similarity = self.rejections.compute_lemma_similarity(blocks, lemmas, is_positive=False)
        return similarity >= threshold

    def _score_words(
        self,
        features: TokenFeatures,
        lemmas: list[list[str]],
        candidates: _Candidates,
        similarity_weights: FloatArray,
        labels: LabelSet,
    ) -> tuple[FloatArray, FloatArray]:
        """Return each word's target logit, and the probability threshold that applies to it."""
        logits = np.full(len(lemmas), _MIN_LOGIT)
        thresholds = np.full(len(lemmas), _PROTOTYPE_THRESHOLD)
        cases = np.full(len(lemmas), UNSEEN)
        if self.prototypes and self.classifier_weight < 1:
            candidate_rows = np.flatnonzero(candidates.mask)
            for start in range(0, len(candidate_rows), _BATCH_WORDS):
                rows = candidate_rows[start : start + _BATCH_WORDS]
                blocks = [block[rows] for block in features.blocks]
                cases[rows], similarities = self.prototypes.compute_features(
                    blocks,
                    features.auxiliary_logits[rows],
                    [lemmas[row] for row in rows],
                    [candidates.frames[row] for row in rows],
                )
                logits[rows] = (similarities * similarity_weights[cases[rows]]).sum(1)
            logits += candidates.bonuses
            for row in np.flatnonzero(cases == SEEN).tolist():
                frames = self.lexical_units.get_frame_counts(lemmas[row])
                if self.vocabulary.closed_frames.issuperset(frames):
                    thresholds[row] = _NO_NEGATIVES_THRESHOLD
        if self.classifier:
            classifier_logits = self.classifier.compute_logits(features, lemmas)
            logits += self.classifier_weight * (classifier_logits - logits)
            thresholds += self.classifier_weight * (self.classifier.threshold - thresholds)
        logits[~candidates.mask] = _MIN_LOGIT
        if self.auxiliary_lemmas or self.open_vocabulary:
            verb_logits = features.auxiliary_logits[:, VERB]
            floors = np.where(verb_logits > _CLEAR_VERB_LOGIT, _CLEAR_VERB_TARGET_LOGIT, _MIN_LOGIT)
            base_logits = np.maximum(features.auxiliary_logits[:, self.auxiliary_index], floors)
            is_listed = np.array([not self._auxiliary_lemma_set.isdisjoint(row) for row in lemmas])
            has_fallback = (verb_logits > 0) & (FALLBACK_FRAME in labels.frames)
            is_eligible = is_listed | self.open_vocabulary | has_fallback
            uses_base = is_eligible & (cases != SEEN_WITH_NEGATIVES) & (base_logits > logits)
            logits[uses_base] = base_logits[uses_base]
            thresholds[uses_base] = DEFAULT_THRESHOLD
        return logits, thresholds

    def _match_lexical_units(
        self, forms: Sequence[str], index: int, continuation_logits: FloatArray
    ) -> list[LexicalUnitMatch]:
        """Return the longest plausible lexical units that start at word `index`."""
        matches = self.lexical_units.find_matches(forms, index)
        single_word_lemmas = [lemma for lemma, indices in matches if len(indices) == 1]
        if len(single_word_lemmas) == len(matches):
            return matches
        single_word_frames = self.lexical_units.get_frame_counts(single_word_lemmas)

        def is_plausible(lemma: str, indices: tuple[int, ...]) -> bool:
            if len(indices) == 1:
                return True
            min_logit: float = _MULTIWORD_LOGIT_DEFAULT
            if not (single_word_frames or lemma in self._auxiliary_lemma_set):
                min_logit = _MULTIWORD_LOGIT_UNRIVALED
            if indices[-1] - index < len(indices):  # the words are contiguous
                count = sum(self.lexical_units.counts[lemma].values())
                if not single_word_frames or count > sum(single_word_frames.values()):
                    return True
                is_listed = lemma in self._auxiliary_lemma_set
                min_logit = _MULTIWORD_LOGIT_AUXILIARY if is_listed else _MULTIWORD_LOGIT_AMBIGUOUS
            return bool(continuation_logits[indices[-1]] > min_logit)

        plausible = [match for match in matches if is_plausible(*match)]
        longest = max((match.word_indices for match in plausible), key=len, default=())
        return [match for match in plausible if match.word_indices == longest]

    def _find_particle(
        self, forms: Sequence[str], verb_index: int, logits: FloatArray, thresholds: FloatArray
    ) -> tuple[int, ...]:
        """Return the index of the verb's particle, if one comes before the next verb."""
        if logits[verb_index, VERB] <= 0:
            return ()
        for index in range(verb_index + 1, len(logits)):
            threshold = thresholds[index]
            if index == verb_index + 1 and self._phrasal_units.find_exact_lemmas(
                forms[verb_index : index + 1]
            ):
                threshold = _PARTICLE_LOGIT_PHRASAL_VERB
            if logits[index, CONTINUATION] > threshold and forms[index].isalpha():
                return (index,)
            if logits[index, VERB] > 0:
                break
        return ()

    @cached_property
    def _has_only_closed_frames(self) -> bool:
        return (
            self.prototypes is not None and self.prototypes.frames <= self.vocabulary.closed_frames
        )

    @cached_property
    def _first_words(self) -> set[str]:
        counts = self.lexical_units.counts
        first_words = {lemma.partition(" ")[0] for lemma in counts if counts[lemma]}
        return first_words | self.vocabulary.list_first_words()

    @cached_property
    def _phrasal_units(self) -> LexicalUnits:
        return LexicalUnits(
            {lemma: {} for lemma in self.phrasal_verbs}, self.lexical_units.inflections
        )

    @cached_property
    def _auxiliary_lemma_set(self) -> set[str]:
        return set(self.auxiliary_lemmas)


def _extend_over_prefix(window: Window, indices: tuple[int, ...]) -> tuple[int, ...]:
    """Make `co-founded` one target, whether its prefix or its stem was found."""
    if len(indices) > 1:
        return indices
    for first in (indices[0], indices[0] - _PREFIXED_WORD_LENGTH + 1):
        last = first + _PREFIXED_WORD_LENGTH - 1
        if first >= 0 and last < len(window.words):
            start, end = window.words[first][0], window.words[last][1]
            if _PREFIXED_WORD.fullmatch(window.text, start, end):
                return tuple(range(first, last + 1))
    return indices
