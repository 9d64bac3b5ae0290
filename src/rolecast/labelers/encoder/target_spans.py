"""The extent of a target: which neighbors of a found word belong to it, as in `trade war`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rolecast.labelers.encoder.features import CONTINUATION, TokenFeatures
from rolecast.labelers.encoder.target_identification import TargetMatch
from rolecast.utils.arrays import FloatArray

PRIOR_LOGIT = -3.0
"""The logit that a neighbor joins a target, if it resembles no neighbor in the training data."""

_MAX_ADDED_WORDS = 6  # on each side
_AUXILIARY_TEMPERATURE = 5
# The prior variance of each term of the kernel.
_BIAS_VARIANCE = 2
_EDGE_VARIANCE, _NEIGHBOR_VARIANCE, _PAIR_VARIANCE = 10, 15, 20
_FORM_VARIANCE, _FORM_PAIR_VARIANCE = 2, 8
_STEM_LENGTH, _MAX_FORM_LENGTH = 5, 16


class Boundaries(NamedTuple):
    """Pairs of a word in a target (the edge) and an adjacent word (the neighbor).

    Attributes:
        directions: -1 if the neighbor precedes the edge, and otherwise 1.
        edges: The unit embedding of each edge.
        neighbors: The unit embedding of each neighbor.
        cues: The auxiliary logits of both words, and features of their spelling.
        forms: The stem of each edge and the form of its neighbor.
    """

    directions: FloatArray
    edges: FloatArray
    neighbors: FloatArray
    cues: FloatArray
    forms: NDArray[np.str_]

    @classmethod
    def from_window(
        cls, features: TokenFeatures, window_index: int, pairs: Sequence[tuple[int, int]]
    ) -> Self:
        """Describe boundaries within one window.

        Args:
            features: The features of one or more windows.
            window_index: The index of the window.
            pairs: The word indices of each edge and its neighbor.

        Returns:
            A row for each pair.
        """
        window, offset = features.windows[window_index], features.offsets[window_index]
        edges, neighbors = map(list, zip(*pairs, strict=True))
        forms = list(zip(window.get_forms(edges), window.get_forms(neighbors), strict=True))
        spelling = []
        for pair, pair_forms in zip(pairs, forms, strict=True):
            is_unspaced = window.words[min(pair)][1] == window.words[max(pair)][0]
            spelling.append([pair_forms[1].isalnum(), is_unspaced and "-" in pair_forms])
        rows = offset + np.array([edges, neighbors])
        logits = features.auxiliary_logits[rows, : CONTINUATION + 1] / _AUXILIARY_TEMPERATURE
        return cls(
            directions=np.subtract(neighbors, edges).astype(np.float32),
            edges=features.blocks[1][rows[0]],
            neighbors=features.blocks[1][rows[1]],
            cues=np.hstack([*np.tanh(logits), spelling], dtype=np.float32),
            forms=np.array(
                [(edge[:_STEM_LENGTH], word[:_MAX_FORM_LENGTH]) for edge, word in forms]
            ),
        )

    def compute_kernel(self, other: "Boundaries") -> FloatArray:
        """Compare boundaries. Those on different sides of a target share only a bias.

        Args:
            other: The boundaries to compare with.

        Returns:
            An array with a row for each of these boundaries and a column for each of `other`.
        """
        edges, neighbors = self.edges @ other.edges.T, self.neighbors @ other.neighbors.T
        same_forms = self.forms[:, None] == other.forms
        similarities = (
            _BIAS_VARIANCE
            + _EDGE_VARIANCE * edges
            + _NEIGHBOR_VARIANCE * neighbors
            + _PAIR_VARIANCE * np.maximum(edges, 0) * np.maximum(neighbors, 0)
            + self.cues @ other.cues.T
            + same_forms[..., 1] * (_FORM_VARIANCE + _FORM_PAIR_VARIANCE * same_forms[..., 0])
        )
        same_side = self.directions[:, None] == other.directions
        return np.asarray(_BIAS_VARIANCE + same_side * similarities, np.float32)


@dataclass(frozen=True)
class SpanModel:
    """A kernel logistic regression that decides whether a target extends over a boundary.

    Attributes:
        support: The boundaries in and around the training targets.
        weights: The weight of each of them.
    """

    support: Boundaries
    weights: FloatArray

    def extend_targets(
        self, features: TokenFeatures, matches: Sequence[TargetMatch]
    ) -> list[TargetMatch]:
        """Add the most probable run of words on each side of each target.

        Args:
            features: The features of the targets' windows.
            matches: The words that were found. A target may absorb a less probable one.

        Returns:
            The targets in order of window and word. Each probability includes the extent's.
        """
        targets, used_words = [], dict[int, set[int]]()
        for match in sorted(matches, key=lambda match: -match.probability):
            window_index, indices = match.window_index, match.word_indices
            used = used_words.setdefault(window_index, set())
            if not used.isdisjoint(indices):
                continue
            before, start_probability = self._find_run(features, window_index, indices[0], -1, used)
            after, end_probability = self._find_run(features, window_index, indices[-1], 1, used)
            indices = (*reversed(before), *indices, *after)
            used.update(indices)
            probability = match.probability * start_probability * end_probability
            targets.append(match._replace(word_indices=indices, probability=probability))
        return sorted(targets)

    def _find_run(
        self, features: TokenFeatures, window_index: int, edge: int, direction: int, used: set[int]
    ) -> tuple[list[int], float]:
        run, best_length, best_probability, remaining = list[int](), 0, 0.0, 1.0
        while remaining > best_probability:  # `remaining` is the probability of all longer runs
            neighbor, joins = edge + direction, 0.0
            is_free = (
                0 <= neighbor < len(features.windows[window_index].words) and neighbor not in used
            )
            if is_free and len(run) < _MAX_ADDED_WORDS:
                boundary = Boundaries.from_window(features, window_index, [(edge, neighbor)])
                logit = PRIOR_LOGIT + boundary.compute_kernel(self.support)[0] @ self.weights
                joins = float(1 + np.tanh(logit / 2)) / 2
            if remaining * (1 - joins) > best_probability:
                best_length, best_probability = len(run), remaining * (1 - joins)
            run.append(neighbor)
            edge, remaining = neighbor, remaining * joins
        return run[:best_length], best_probability
