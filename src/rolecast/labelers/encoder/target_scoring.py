"""The two models that score whether a word is a target.

`Prototypes` needs only a few seeds. It measures a word's similarity to them, and weights that were
fitted in pretraining turn the similarities into a logit. `TargetClassifier` is trained on sentences
in which every target is annotated.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rolecast.labelers.encoder.features import (
    CONTINUATION,
    FRAMENET,
    PROPBANK,
    TokenFeatures,
    l2_normalize,
)
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, sum_by_segment, to_int_array

UNSEEN, UNSEEN_WITH_NEGATIVES, SEEN, SEEN_WITH_NEGATIVES = LEMMA_CASES = range(4)
"""Whether a seed has the word's lemma, and whether there are negatives to compare the word with."""

_BLOCK_WEIGHTS = np.array([0.6, 0.2, 0.2], np.float32)  # sense, word and context
_EXCLUDED_SIMILARITY = -2  # below every cosine
_LOG_SUPPORT_DIVISOR, _TARGET_LOGIT_DIVISOR = 4, 16  # bring these features to the cosines' range

DEFAULT_THRESHOLD = 0.38  # F1 is maximized by a threshold of about half its value
# A feature with a larger scale is regularized less.
LEMMA_SCALE = 2.0
_BIAS_SCALE = 10.0
_BLOCK_SCALES = (1.5, 5.0, 3.0)
_KERNEL_SCALE = 15.0
_AUXILIARY_TEMPERATURE = 5
_MAX_LOGIT = 20
_NEGLIGIBLE_ODDS = 0.1  # competitors with lower total odds have almost no effect


@dataclass
class Prototypes:
    """The summed features of the training examples of each lemma and frame.

    Attributes:
        keys: The lemma and frame of each prototype. The frame "" holds a lemma's negatives.
        sums: For each of `TokenFeatures.blocks`, a row per prototype.
    """

    keys: list[tuple[str, str]]
    sums: list[FloatArray]

    @classmethod
    def from_examples(cls, keys: Sequence[tuple[str, str]], blocks: Sequence[FloatArray]) -> Self:
        """Sum the examples that have the same key.

        Args:
            keys: The lemma and frame of each example.
            blocks: For each feature block, a row per example.

        Returns:
            A prototype for each distinct key.
        """
        key_ids = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        sums = [np.zeros((len(key_ids), block.shape[1]), np.float32) for block in blocks]
        for block_sums, block in zip(sums, blocks, strict=True):
            np.add.at(block_sums, [key_ids[key] for key in keys], block)
        return cls(list(key_ids), sums)

    def compute_features(
        self,
        blocks: Sequence[FloatArray],
        auxiliary_logits: FloatArray,
        lemmas: Sequence[Sequence[str]],
        frames: Sequence[str] | None = None,
    ) -> tuple[IntArray, FloatArray]:
        """Compare words with their nearest positive and negative prototypes.

        A word whose lemma has a positive prototype is compared only with that lemma's prototypes.

        Args:
            blocks: The words' feature blocks.
            auxiliary_logits: The words' auxiliary logits.
            lemmas: The candidate lemmas of each word.
            frames: For each word, "" or the frame whose seeds it is a synonym of. A synonym is
                compared only with that frame's prototypes and with the negatives of their lemmas.

        Returns:
            Each word's case among `LEMMA_CASES`, and its features for that case's weights.
        """
        block_cosines = [
            block @ centroids.T for block, centroids in zip(blocks, self._centroids, strict=True)
        ]
        cosines = np.stack(block_cosines, -1)  # by word, prototype and block
        has_lemma = np.zeros(cosines.shape[:2], bool)
        for mask, word_lemmas in zip(has_lemma, lemmas, strict=True):
            for lemma in word_lemmas:
                mask[self._rows_by_lemma.get(lemma, [])] = True
        is_seen = np.asarray((has_lemma & self._is_positive).any(1))
        is_comparable = has_lemma | ~is_seen[:, None]
        for row, frame in enumerate(frames or ()):
            if frame:
                is_comparable[row] = self._frame_masks[frame]
        positives, negatives = is_comparable & self._is_positive, is_comparable & ~self._is_positive
        similarities = cosines @ _BLOCK_WEIGHTS
        nearest_positive = np.where(positives, similarities, _EXCLUDED_SIMILARITY).argmax(1)
        nearest_negative = np.where(negatives, similarities, _EXCLUDED_SIMILARITY).argmax(1)
        has_negative = np.asarray(negatives.any(1))
        frame_cosines = [
            np.einsum("wd,wd->w", block, centroids[nearest_positive])
            for block, centroids in zip(blocks, self._frame_centroids, strict=True)
        ]
        rows = np.arange(len(lemmas))
        features = [
            np.ones(len(lemmas), np.float32),
            cosines[rows, nearest_positive],
            *frame_cosines,
            cosines[rows, nearest_negative] * has_negative[:, None],
            np.log(self._supports[nearest_positive]) / _LOG_SUPPORT_DIVISOR,
            np.minimum(auxiliary_logits[:, [FRAMENET, PROPBANK]], 0) / _TARGET_LOGIT_DIVISOR,
        ]
        return SEEN * is_seen + has_negative, np.column_stack(features)

    def find_nearest_frames(self, senses: FloatArray, frames: Collection[str] = ()) -> list[str]:
        """Find the positive prototype that is nearest to each sense embedding.

        Args:
            senses: A sense embedding per row.
            frames: The frames to choose from. By default, all.

        Returns:
            The frame of each nearest prototype.
        """
        cosines = l2_normalize(senses) @ self._centroids[0].T
        mask = self._is_positive
        if frames:
            mask = np.array([frame in frames for _, frame in self.keys])
        rows = np.where(mask, cosines, _EXCLUDED_SIMILARITY).argmax(1)
        return [self.keys[row][1] for row in rows.tolist()]

    def compute_lemma_similarity(
        self, blocks: Sequence[FloatArray], lemmas: Sequence[str], *, is_positive: bool
    ) -> float:
        """Compare one word with the prototypes of its own lemmas.

        Args:
            blocks: The word's row of each feature block.
            lemmas: Its candidate lemmas.
            is_positive: Whether to compare it with the positive prototypes or the negative ones.

        Returns:
            The highest weighted cosine, or a value below -1 if there is no such prototype.
        """
        rows = [row for lemma in lemmas for row in self._rows_by_lemma.get(lemma, ())]
        rows = [row for row in rows if self._is_positive[row] == is_positive]
        if not rows:
            return _EXCLUDED_SIMILARITY
        pairs = zip(self._centroids, blocks, strict=True)
        return float(
            (_BLOCK_WEIGHTS @ [centroids[rows] @ block for centroids, block in pairs]).max()
        )

    def count_seeds(self) -> dict[str, dict[str, float]]:
        """Return, for each frame, the approximate number of examples of each lemma."""
        counts: dict[str, dict[str, float]] = {}
        for (lemma, frame), support in zip(self.keys, self._supports.tolist(), strict=True):
            if frame:
                counts.setdefault(frame, {})[lemma] = support
        return counts

    @cached_property
    def frames(self) -> frozenset[str]:
        """The frames that have a prototype."""
        return frozenset(frame for _, frame in self.keys if frame)

    @cached_property
    def _frame_masks(self) -> dict[str, BoolArray]:
        """For each frame, which prototypes are its own or the negatives of its lemmas."""
        masks = {frame: np.zeros(len(self.keys), bool) for frame in self.frames}
        for row, (lemma, frame) in enumerate(self.keys):
            if frame:
                negatives = [
                    other for other in self._rows_by_lemma[lemma] if not self.keys[other][1]
                ]
                masks[frame][[row, *negatives]] = True
        return masks

    @cached_property
    def _rows_by_lemma(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, (lemma, _) in enumerate(self.keys):
            rows.setdefault(lemma, []).append(row)
        return rows

    @cached_property
    def _is_positive(self) -> BoolArray:
        return np.array([bool(frame) for _, frame in self.keys])

    @cached_property
    def _centroids(self) -> list[FloatArray]:
        return [l2_normalize(block_sums) for block_sums in self.sums]

    @cached_property
    def _supports(self) -> FloatArray:
        """The norm of each sense sum, which grows with the examples' count and agreement."""
        return np.asarray(np.maximum(np.linalg.norm(self.sums[0], axis=1), 1))

    @cached_property
    def _frame_centroids(self) -> list[FloatArray]:
        """For each block and prototype, the centroid of all prototypes of the same frame."""
        by_frame = Prototypes.from_examples([("", frame) for _, frame in self.keys], self.sums)
        frame_rows = {frame: row for row, (_, frame) in enumerate(by_frame.keys)}
        rows = [frame_rows[frame] for _, frame in self.keys]
        return [centroids[rows] for centroids in by_frame._centroids]


@dataclass
class TargetClassifier:
    """A kernel logistic regression that decides whether a word is a target.

    Attributes:
        lemmas: The lemmas that have their own weight.
        weights: The weights of `build_linear_features`.
        lemma_weights: The weight of each of `lemmas`, followed by 0 for all other words.
        support_vectors: Unit embeddings of words in the training data.
        support_weights: The weights of `compute_kernel`.
        competition_weights: The weights of `build_competition_features`.
        mixing_weight: The classifier's share of a word's logit. The prototypes have the rest.
        threshold: The probability from which a word is a target.
    """

    lemmas: list[str]
    weights: FloatArray
    lemma_weights: FloatArray
    support_vectors: FloatArray
    support_weights: FloatArray
    competition_weights: FloatArray
    mixing_weight: float
    threshold: float = DEFAULT_THRESHOLD

    def compute_logits(
        self, features: TokenFeatures, lemmas: Sequence[Sequence[str]]
    ) -> FloatArray:
        """Score words as targets.

        Args:
            features: The words' features.
            lemmas: The candidate lemmas of each word.

        Returns:
            A logit for each word.
        """
        groups = build_linear_features(features)
        group_ends = np.cumsum([values.shape[1] for values, _ in groups])
        group_weights = np.split(self.weights, group_ends[:-1])
        logits = sum(
            values @ (weights * scale)
            for (values, scale), weights in zip(groups, group_weights, strict=True)
        )
        logits = logits + LEMMA_SCALE * self.lemma_weights[get_lemma_ids(lemmas, self._lemma_ids)]
        logits += compute_kernel(features.blocks[1], self.support_vectors) @ self.support_weights
        competition = build_competition_features(logits, features.window_indices)
        return np.asarray(competition @ self.competition_weights)

    @cached_property
    def _lemma_ids(self) -> dict[str, int]:
        return {lemma: index for index, lemma in enumerate(self.lemmas)}


def build_linear_features(features: TokenFeatures) -> list[tuple[FloatArray, float]]:
    """Build the classifier's dense features.

    Args:
        features: The words' features.

    Returns:
        Groups of columns, each with the scale by which it is to be multiplied.
    """
    logits = features.auxiliary_logits[:, : CONTINUATION + 1]
    return [
        (np.ones((len(logits), 1), np.float32), _BIAS_SCALE),
        (np.tanh(logits / _AUXILIARY_TEMPERATURE), 1.0),
        *zip(features.blocks, _BLOCK_SCALES, strict=True),
    ]


def get_lemma_ids(lemmas: Sequence[Sequence[str]], lemma_ids: dict[str, int]) -> IntArray:
    """Look up the lemmas of words.

    Args:
        lemmas: The candidate lemmas of each word.
        lemma_ids: The vocabulary.

    Returns:
        For each word, the ID of its first lemma in the vocabulary, or -1.
    """
    return to_int_array(
        next((lemma_ids[lemma] for lemma in candidates if lemma in lemma_ids), -1)
        for candidates in lemmas
    )


def compute_kernel(words: FloatArray, support_vectors: FloatArray) -> FloatArray:
    """Compute a cubic kernel, which can separate the contexts of a single word.

    Args:
        words: Unit word embeddings.
        support_vectors: Unit word embeddings.

    Returns:
        An array of shape (word, support vector).
    """
    cosines = np.maximum(words @ support_vectors.T, 0)
    return np.asarray(_KERNEL_SCALE * cosines * cosines * cosines)


def build_competition_features(logits: FloatArray, window_indices: IntArray) -> FloatArray:
    """Build features that let a likely target suppress the other words of its window.

    Args:
        logits: The independent logit of each word.
        window_indices: The window of each word.

    Returns:
        For each word: a constant, its logit, and the log of the other words' total odds.
    """
    odds = np.exp(np.minimum(logits, _MAX_LOGIT), dtype=np.float64)
    other_odds = sum_by_segment(window_indices, odds, len(odds))[window_indices] - odds
    competition = np.log1p(np.abs(other_odds) / _NEGLIGIBLE_ODDS)
    return np.column_stack([np.ones(len(odds)), logits, competition])
