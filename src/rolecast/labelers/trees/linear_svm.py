"""One-vs-one linear SVMs over sparse binary features, trained in bulk.

Training uses LIBLINEAR's default algorithm: dual coordinate descent on the squared hinge loss,
without a bias term. It is implemented here because a labeler has tens of thousands of tiny
problems, and the overhead of a library call would far exceed the time to solve each one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rolecast.labelers.trees.serialization import Tensors
from rolecast.utils.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    compute_segment_ids,
    expand_ranges,
    jit_compile,
)

_TOLERANCE = 0.1
_MAX_EPOCHS = 1_000
_MIN_COST = 1e-6
_MIN_STORED_WEIGHT = 1e-6
_GROUP_HASH_MULTIPLIER = 0x9E3779B97F4A7C1


class SparseFeatures(NamedTuple):
    """The binary features of a batch of examples.

    Attributes:
        offsets: The start of each example in `hashes`.
        hashes: The feature hashes.
    """

    offsets: IntArray
    hashes: IntArray

    @classmethod
    def from_arrays(cls, matrix: IntArray, example_ids: IntArray, set_hashes: IntArray) -> Self:
        """Return the union of single-valued and set-valued features.

        Args:
            matrix: The hashes of single-valued features, one row per example.
            example_ids: The example index of each entry of `set_hashes`.
            set_hashes: The hashes of the members of set-valued features.
        """
        matrix_ids = np.repeat(np.arange(len(matrix)), matrix.shape[1])
        all_ids = np.concatenate([matrix_ids, example_ids])
        hashes = np.concatenate([matrix.ravel(), set_hashes])
        offsets = compute_offsets(np.bincount(all_ids, minlength=len(matrix)))
        return cls(offsets, hashes[np.argsort(all_ids, kind="stable")])

    def select(self, example_ids: IntArray) -> "SparseFeatures":
        """Return the features of a subset of the examples.

        Args:
            example_ids: The indices of the examples.
        """
        starts, ends = self.offsets[example_ids], self.offsets[example_ids + 1]
        indices, _ = expand_ranges(starts, ends)
        return SparseFeatures(compute_offsets(ends - starts), self.hashes[indices])

    def conjoin(self, group_ids: IntArray) -> "SparseFeatures":
        """Return a copy in which examples of different groups share no features.

        Args:
            group_ids: The group of each example.
        """
        salts = group_ids[compute_segment_ids(self.offsets)] * _GROUP_HASH_MULTIPLIER
        return self._replace(hashes=self.hashes + salts)


@dataclass
class PairwiseSvm:
    """A linear SVM for each of a set of class pairs.

    The weights are grouped by feature, so that one lookup serves every pair.

    Attributes:
        pairs: Sorted rows of two class IDs. A positive decision value favors the first class.
        features: The sorted feature hashes.
        offsets: The start of each feature in `weight_pairs` and `weights`.
        weight_pairs: The pair index of each weight.
        weights: The nonzero weights.
    """

    pairs: IntArray
    features: IntArray
    offsets: IntArray
    weight_pairs: IntArray
    weights: FloatArray

    @classmethod
    def fit(
        cls, examples: SparseFeatures, classes: IntArray, costs: FloatArray, pairs: IntArray
    ) -> Self:
        """Train one SVM per pair of classes.

        Args:
            examples: The features of the training examples.
            classes: The class ID of each example.
            costs: The regularization parameter C of each example.
            pairs: Sorted rows of two class IDs.

        Returns:
            The fitted SVMs.
        """
        features, feature_ids = np.unique(examples.hashes, return_inverse=True)
        class_order = np.argsort(classes, kind="stable")
        class_offsets = compute_offsets(np.bincount(classes, minlength=pairs.max(initial=0) + 1))
        offsets, weight_pairs, weights = _fit_pairs(
            examples.offsets, feature_ids, len(features), class_order, class_offsets, costs, pairs
        )
        return cls(pairs, features, offsets, weight_pairs, weights)

    def predict(
        self, examples: SparseFeatures, candidate_offsets: IntArray, candidates: IntArray
    ) -> tuple[IntArray, FloatArray]:
        """Classify each example by majority vote among its candidate classes.

        Args:
            examples: The features of the examples.
            candidate_offsets: The start of each example in `candidates`.
            candidates: The sorted candidate classes of each example.

        Returns:
            The class of each example, or -1 if it has no candidate, and its smallest margin.
        """
        feature_ids = np.searchsorted(self.features, examples.hashes)
        is_known = np.append(self.features, 0)[feature_ids] == examples.hashes
        feature_ids = np.where(is_known & (feature_ids < len(self.features)), feature_ids, -1)
        pair_keys = (self.pairs[:, 0] << 32) + self.pairs[:, 1]
        return _predict_by_vote(
            examples.offsets, feature_ids, candidate_offsets, candidates, pair_keys,
            self.offsets, self.weight_pairs, self.weights,
        )  # fmt: skip

    def to_tensors(self) -> Tensors:
        """Return the tensors that are stored in a model."""
        return {
            "pairs": self.pairs,
            "features": self.features,
            "offsets": self.offsets,
            "weight_pairs": self.weight_pairs,
            "weights": self.weights,
        }

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> Self:
        """Return the SVMs of stored tensors.

        Args:
            tensors: The output of `to_tensors`.
        """
        names = ("pairs", "features", "offsets", "weight_pairs", "weights")
        return cls(*(tensors[name] for name in names))


@jit_compile()
def _fit_pairs(
    offsets: IntArray, features: IntArray, feature_count: int, class_order: IntArray,
    class_offsets: IntArray, costs: FloatArray, pairs: IntArray,
) -> tuple[IntArray, IntArray, FloatArray]:  # fmt: skip
    """Return the `offsets`, `weight_pairs` and `weights` of a `PairwiseSvm`."""
    np.random.seed(0)
    weights = np.zeros(feature_count)
    # Slicing gives empty lists whose element types Numba can infer.
    stored_features, stored_pairs, stored_weights = [0][:0], [0][:0], [np.float32(0)][:0]
    for pair in range(len(pairs)):
        first, second = pairs[pair]
        positives = class_order[class_offsets[first] : class_offsets[first + 1]]
        negatives = class_order[class_offsets[second] : class_offsets[second + 1]]
        examples = np.concatenate((positives, negatives))
        duals, order = np.zeros(len(examples)), np.arange(len(examples))
        for _ in range(_MAX_EPOCHS):
            np.random.shuffle(order)
            max_gradient, min_gradient = -np.inf, np.inf
            for index in order:
                example = examples[index]
                sign = 1.0 if index < len(positives) else -1.0
                diagonal = 0.5 / max(costs[example], _MIN_COST)
                decision = 0.0
                for entry in range(offsets[example], offsets[example + 1]):
                    decision += weights[features[entry]]
                gradient = sign * decision - 1 + diagonal * duals[index]
                projected = gradient if duals[index] > 0 else min(gradient, 0.0)
                max_gradient = max(max_gradient, projected)
                min_gradient = min(min_gradient, projected)
                if projected != 0:
                    curvature = offsets[example + 1] - offsets[example] + diagonal
                    delta = max(-gradient / curvature, -duals[index])
                    duals[index] += delta
                    for entry in range(offsets[example], offsets[example + 1]):
                        weights[features[entry]] += sign * delta
            if max_gradient - min_gradient <= _TOLERANCE:
                break
        for example in examples:
            for feature in features[offsets[example] : offsets[example + 1]]:
                if abs(weights[feature]) > _MIN_STORED_WEIGHT:
                    stored_features.append(feature)
                    stored_pairs.append(pair)
                    stored_weights.append(np.float32(weights[feature]))
                weights[feature] = 0

    # Group the weights by feature, with a counting sort.
    weight_offsets = np.zeros(feature_count + 1, np.int64)
    for feature in stored_features:
        weight_offsets[feature + 1] += 1
    weight_offsets = np.cumsum(weight_offsets)
    cursors, total = weight_offsets.copy(), len(stored_features)
    sorted_pairs, sorted_weights = np.empty(total, np.int32), np.empty(total, np.float32)
    for source in range(total):
        destination = cursors[stored_features[source]]
        sorted_pairs[destination], sorted_weights[destination] = (
            stored_pairs[source],
            stored_weights[source],
        )
        cursors[stored_features[source]] += 1
    return weight_offsets, sorted_pairs, sorted_weights


@jit_compile()
def _predict_by_vote(
    offsets: IntArray, features: IntArray, candidate_offsets: IntArray, candidates: IntArray,
    pair_keys: IntArray, weight_offsets: IntArray, weight_pairs: IntArray, weights: FloatArray,
) -> tuple[IntArray, FloatArray]:  # fmt: skip
    example_count = len(offsets) - 1
    predictions = np.full(example_count, -1)
    margins = np.full(example_count, np.inf, np.float32)
    decisions = np.zeros(len(pair_keys) + 1)
    for example in range(example_count):
        classes = candidates[candidate_offsets[example] : candidate_offsets[example + 1]]
        if len(classes) < 2:
            predictions[example] = classes[0] if len(classes) else -1
            continue
        active = features[offsets[example] : offsets[example + 1]]
        active = active[active >= 0]
        for feature in active:
            for entry in range(weight_offsets[feature], weight_offsets[feature + 1]):
                decisions[weight_pairs[entry]] += weights[entry]
        votes, min_margins = np.zeros(len(classes)), np.full(len(classes), np.inf)
        for first in range(len(classes)):
            for second in range(first + 1, len(classes)):
                pair_key = (classes[first] << 32) + classes[second]
                decision = decisions[np.searchsorted(pair_keys, pair_key)]
                votes[first if decision >= 0 else second] += 1
                min_margins[first] = min(min_margins[first], decision)
                min_margins[second] = min(min_margins[second], -decision)
        best = votes.argmax()
        predictions[example], margins[example] = classes[best], min_margins[best]
        for feature in active:
            for entry in range(weight_offsets[feature], weight_offsets[feature + 1]):
                decisions[weight_pairs[entry]] = 0
    return predictions, margins
