"""Per-word features for target identification and frame classification."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.windows import MAX_WORDS, Window
from rolecast.utils.arrays import FloatArray, IntArray, compute_offsets, compute_segment_ids

AUXILIARY_TASKS = ("framenet", "propbank", "verb", "continues", "negated", "possible")
"""The sense head's binary outputs: whether the word is a target in each schema, a verb, or a
non-initial word of a target; and whether its event is negated or merely possible."""

FRAMENET, PROPBANK, VERB, CONTINUATION, NEGATED, POSSIBLE = range(len(AUXILIARY_TASKS))

_BATCH_WORDS = 128  # a larger batch does not fit in the CPU cache
_CONTEXT_DECAY = 3  # in words
_DISTANCES = np.abs(np.arange(MAX_WORDS) - np.arange(MAX_WORDS)[:, None])
_CONTEXT_WEIGHTS = (np.exp(-_DISTANCES / _CONTEXT_DECAY) * (_DISTANCES > 0)).astype(np.float32)


def run_sense_head(
    weights: dict[str, Any], words: Any, array_module: Any = np, dropout_mask: Any = 1
) -> Any:
    """Apply the sense head, a two-layer MLP over word embeddings.

    Args:
        weights: The head's weights by tensor name.
        words: Embeddings of shape (word, encoder width).
        array_module: `numpy`, or `torch` in training.
        dropout_mask: A multiplier on the hidden layer.

    Returns:
        The sense embedding of each word, and its logits for `AUXILIARY_TASKS`.
    """
    hidden = words @ weights["hidden"] + weights["hidden_bias"]
    gate = array_module.tanh(hidden * (0.7978846 + 0.0356774 * hidden * hidden))
    activations = 0.5 * dropout_mask * hidden * (1 + gate)  # the tanh approximation of GELU
    outputs = activations @ weights["outputs"] + weights["output_bias"]
    return outputs[:, : -len(AUXILIARY_TASKS)], outputs[:, -len(AUXILIARY_TASKS) :]


@dataclass
class TokenFeatures:
    """Lazily computed features, with a row for each word of each window.

    Attributes:
        windows: Encoded windows.
        sense_head: The sense head's weights. If there are none, a word's sense embedding is its
            word embedding and its auxiliary logits are 0.
    """

    windows: Sequence[Window]
    sense_head: dict[str, FloatArray]

    @cached_property
    def offsets(self) -> IntArray:
        """The first row of each window, followed by the row count."""
        return compute_offsets(len(window.words) for window in self.windows)

    @cached_property
    def window_indices(self) -> IntArray:
        """The window of each row."""
        return compute_segment_ids(self.offsets)

    @cached_property
    def word_vectors(self) -> FloatArray:
        """The encoder's embedding of each word."""
        return np.concatenate([window.vectors for window in self.windows], dtype=np.float32)

    @property
    def auxiliary_logits(self) -> FloatArray:
        """The logits of each word for `AUXILIARY_TASKS`."""
        return self._sense_head_outputs[1]

    @cached_property
    def blocks(self) -> list[FloatArray]:
        """Unit vectors of each word's sense, of the word itself, and of its context."""
        contexts = [
            _CONTEXT_WEIGHTS[: len(vectors), : len(vectors)] @ vectors
            for vectors in np.split(self.word_vectors, self.offsets[1:-1])
        ]
        blocks = self._sense_head_outputs[0], self.word_vectors, np.concatenate(contexts)
        return [l2_normalize(block) for block in blocks]

    def locate_target(
        self, window_index: int, annotation: Annotation
    ) -> tuple[list[str], list[int]]:
        """Find the words of a target.

        Args:
            window_index: The index of the target's window.
            annotation: The target's annotation.

        Returns:
            The forms of its words, and their rows.
        """
        window, offset = self.windows[window_index], int(self.offsets[window_index])
        indices = window.get_target_indices(annotation)
        return window.get_forms(indices), [offset + index for index in indices]

    def list_targets(self) -> list[tuple[Annotation, list[str], list[int]]]:
        """Return each annotation of the windows, with the forms and rows of its target."""
        return [
            (annotation, *self.locate_target(window_index, annotation))
            for window_index, window in enumerate(self.windows)
            for annotation in window.annotations
        ]

    def pool_targets(self, targets: Sequence[Sequence[int]]) -> tuple[FloatArray, FloatArray]:
        """Embed targets of one or more words.

        Args:
            targets: The rows of each target.

        Returns:
            The sense embedding of each target, and its mean word embedding.
        """
        first_rows = [rows[0] for rows in targets]
        senses, words = self._sense_head_outputs[0][first_rows], self.word_vectors[first_rows]
        if multiword := [index for index, rows in enumerate(targets) if len(rows) > 1]:
            words[multiword] = [self.word_vectors[list(targets[i])].mean(0) for i in multiword]
            senses[multiword] = self._apply_sense_head(words[multiword])[0]
        return senses, words

    @cached_property
    def _sense_head_outputs(self) -> tuple[FloatArray, FloatArray]:
        return self._apply_sense_head(self.word_vectors)

    def _apply_sense_head(self, words: FloatArray) -> tuple[FloatArray, FloatArray]:
        if not self.sense_head:
            return words, np.zeros((len(words), len(AUXILIARY_TASKS)), np.float32)
        if len(words) <= _BATCH_WORDS:
            senses, logits = run_sense_head(self.sense_head, words)
            return senses, logits
        outputs = [
            run_sense_head(self.sense_head, words[start : start + _BATCH_WORDS])
            for start in range(0, len(words), _BATCH_WORDS)
        ]
        senses, logits = map(np.concatenate, zip(*outputs, strict=True))
        return senses, logits


def l2_normalize(vectors: FloatArray) -> FloatArray:
    """Scale vectors to unit length.

    Args:
        vectors: Vectors along the last axis.

    Returns:
        The scaled vectors. Zero vectors stay zero.
    """
    norms = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(norms, 1e-6))
