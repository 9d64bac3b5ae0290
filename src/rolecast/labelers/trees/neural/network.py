"""The small two-tower network behind every decision of the neural tree labeler.

An example has *candidates*, such as the words that may head a role, and *labels*, such as the
roles of its frame. A candidate's hashed features and word vectors pass through one ReLU layer, a
label's pass through a linear layer, and the dot product scores the pair. A hashed linear model
over crosses of candidate and label features is added, which memorizes individual examples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rolecast.labelers.trees.neural import kernels
from rolecast.labelers.trees.serialization import Tensors
from rolecast.utils.arrays import FloatArray, IntArray, compute_offsets, expand_ranges

_TOWERS = ("row", "option")  # the stored tensor prefixes of the candidate and label towers
_EMBEDDING_INIT_RANGE = 0.07
_DENSE_INIT_RANGE = 0.175
_CROSS_INITIAL_ACCUMULATOR = 0.4
_CROSS_DROPOUT = 0.15
_DROPOUT_MASK_COUNT = 1024  # masks are sampled once, and reused
_CANDIDATES_PER_MIN_COUNT = 200_000  # `min_count` rises by 1 for each this many candidates
_INFERENCE_BATCH_SIZE = 512
_MIN_EPOCHS, _MAX_EPOCHS = 3, 40
_MIN_ENSEMBLE_SIZE, _MAX_ENSEMBLE_SIZE = 2, 6
_TINY_DATA_RATIO = 25  # data this many times smaller than the reference keeps every feature


class FeatureBlock(NamedTuple):
    """The inputs of one tower, with a row per candidate or label.

    Attributes:
        features: The hashes of sparse features.
        vector_ids: The rows of `vectors` that are concatenated to the dense input.
        vectors: A table of word embeddings.
        crosses: Hashes that are crossed with each of the other tower's.
    """

    features: IntArray
    vector_ids: IntArray
    vectors: FloatArray
    crosses: IntArray


class Batch(NamedTuple):
    """A minibatch. Its scores are flat: a matrix of candidates by labels for each example.

    Attributes:
        example_ids: The indices of the examples.
        candidate_ids: The rows of their candidates.
        label_ids: The rows of their labels.
        candidate_counts: The number of candidates of each example.
        label_counts: The number of labels of each example.
    """

    example_ids: IntArray
    candidate_ids: IntArray
    label_ids: IntArray
    candidate_counts: IntArray
    label_counts: IntArray

    def compute_score_offsets(self) -> IntArray:
        """Return the start of each candidate's scores, and the end of the last one's."""
        return compute_offsets(np.repeat(self.label_counts, self.candidate_counts))


class Examples(NamedTuple):
    """A data set for a `Network`.

    Attributes:
        candidates: The features of all candidates.
        candidate_offsets: The start of each example in `candidates`.
        labels: The features of all distinct labels.
        label_offsets: The start of each example in `label_ids`.
        label_ids: The rows of `labels` that each example may take.
    """

    candidates: FeatureBlock
    candidate_offsets: IntArray
    labels: FeatureBlock
    label_offsets: IntArray
    label_ids: IntArray

    @classmethod
    def without_labels(cls, candidates: FeatureBlock, candidate_offsets: IntArray) -> Self:
        """Return examples with one constant label, so that each candidate gets one score.

        Args:
            candidates: The features of all candidates.
            candidate_offsets: The start of each example in `candidates`.
        """
        count = len(candidate_offsets) - 1
        constant = np.ones((1, 1), np.int64)
        label = FeatureBlock(constant, constant[:, :0], candidates.vectors[:, :0], constant)
        label_ids = np.zeros(count, np.int64)
        return cls(candidates, candidate_offsets, label, np.arange(count + 1), label_ids)

    def build_batch(self, example_ids: IntArray | None = None) -> Batch:
        """Return a minibatch.

        Args:
            example_ids: The indices of its examples. The default is all examples.
        """
        ids = np.arange(len(self.candidate_offsets) - 1) if example_ids is None else example_ids
        starts, ends = self.candidate_offsets[ids], self.candidate_offsets[ids + 1]
        label_starts, label_ends = self.label_offsets[ids], self.label_offsets[ids + 1]
        candidate_ids, _ = expand_ranges(starts, ends)
        label_ids = self.label_ids[expand_ranges(label_starts, label_ends)[0]]
        return Batch(ids, candidate_ids, label_ids, ends - starts, label_ends - label_starts)


GradientFunction = Callable[[Batch, FloatArray], FloatArray]
"""Maps a minibatch and its scores to the gradient of the loss with respect to the scores."""


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of a `Network`."""

    width: int
    epochs: int
    ensemble_size: int = 1  # independently initialized networks whose scores are averaged
    batch_size: int = 32
    embedding_learning_rate: float = 0.02
    dense_learning_rate: float = 0.02
    cross_learning_rate: float = 0.05
    initial_accumulator: float = 0.03  # of Adagrad; keeps the weights of rare features small
    feature_dropout: float = 0.3
    label_dropout: float = 0.2
    hidden_dropout: float = 0.2
    min_count: int = 2  # rarer candidate features get no embedding
    reference_size: int = 5_000  # the example count for which `epochs` and `ensemble_size` hold

    def scale_to_data(self, weights: FloatArray) -> Self:
        """Return a copy with more epochs and a larger ensemble for less data, and vice versa.

        Only examples of full weight shrink the ensemble, so pseudo-labels never reduce it.

        Args:
            weights: The sample weight of each example.
        """
        ratio = self.reference_size / max(float(weights.sum()), 1)
        seed_ratio = self.reference_size / max(int((weights >= 1).sum()), 1)
        epochs = round(self.epochs * ratio**0.25)
        ensemble_size = round(self.ensemble_size * seed_ratio**0.4)
        ensemble_size = min(max(_MIN_ENSEMBLE_SIZE, ensemble_size), _MAX_ENSEMBLE_SIZE)
        return replace(
            self,
            epochs=min(max(_MIN_EPOCHS, epochs), _MAX_EPOCHS),
            ensemble_size=1 if self.ensemble_size == 1 else ensemble_size,
            min_count=1 if ratio > _TINY_DATA_RATIO else self.min_count,
        )


class Network:
    """An ensemble of two-tower networks."""

    def __init__(self, tensors: Tensors) -> None:
        """Index the feature vocabularies.

        Args:
            tensors: `crosses`, `<tower>_features` (sorted hashes), `<tower>_embeddings` and
                `<tower>_dense`. The first axis of the weights is the ensemble member.
        """
        self.tensors = tensors
        self._tables = [kernels.build_hash_table(tensors[f"{name}_features"]) for name in _TOWERS]

    @classmethod
    def fit(
        cls,
        examples: Examples,
        weights: FloatArray,
        compute_gradient: GradientFunction,
        config: TrainingConfig,
        random_seed: int,
        initial: "Network | None" = None,
    ) -> Self:
        """Train an ensemble.

        Args:
            examples: The training data.
            weights: The probability with which each example is included in an epoch.
            compute_gradient: The gradient of the loss.
            config: The hyperparameters, before they are scaled to the data.
            random_seed: The seed of the random number generator.
            initial: A network whose weights and ensemble size initialize training, or None.

        Returns:
            The fitted network.
        """
        rng = np.random.default_rng(random_seed)
        config = config.scale_to_data(weights)
        network = cls(_initialize_tensors(examples, weights, config, rng, initial))
        examples = network._index_features(examples)
        for member in network._list_members():
            member.fit(examples, weights, compute_gradient, config, rng)
        return network

    def score(self, examples: Examples) -> FloatArray:
        """Score every pair of a candidate and a label.

        Args:
            examples: The examples to score.

        Returns:
            The ensemble's mean scores, in the layout of `examples.build_batch()`.
        """
        examples, members = self._index_features(examples), self._list_members()
        example_ids = np.arange(len(examples.candidate_offsets) - 1)
        scores = [np.zeros(0, np.float32)]
        for start in range(0, len(example_ids), _INFERENCE_BATCH_SIZE):
            batch = examples.build_batch(example_ids[start : start + _INFERENCE_BATCH_SIZE])
            candidates = _gather_inputs(examples.candidates, batch.candidate_ids)
            labels = _gather_inputs(examples.labels, batch.label_ids)
            member_scores = [member.forward(batch, candidates, labels)[0] for member in members]
            scores.append(np.mean(member_scores, 0))
        return np.concatenate(scores)

    def _list_members(self) -> list["_EnsembleMember"]:
        size = len(self.tensors["crosses"])
        return [_EnsembleMember(self.tensors, index) for index in range(size)]

    def _index_features(self, examples: Examples) -> Examples:
        """Replace the feature hashes by rows of the embedding tables, or -1 if unknown."""
        candidates, labels = (
            block._replace(features=kernels.lookup_keys(table, block.features))
            for table, block in zip(
                self._tables, (examples.candidates, examples.labels), strict=True
            )
        )
        return examples._replace(candidates=candidates, labels=labels)


def _initialize_tensors(
    examples: Examples,
    weights: FloatArray,
    config: TrainingConfig,
    rng: np.random.Generator,
    initial: Network | None,
) -> Tensors:
    """Select the feature vocabularies, and draw the weights that `initial` does not supply."""
    size = len(initial.tensors["crosses"]) if initial else config.ensemble_size

    def draw_weights(row_count: int, value_range: float) -> FloatArray:
        values = rng.random((size, row_count, config.width), np.float32)
        return (values - 0.5) * np.float32(value_range)

    offsets = examples.candidate_offsets
    rows, _ = expand_ranges(offsets[:-1][weights > 0], offsets[1:][weights > 0])
    hashes, counts = np.unique(examples.candidates.features[rows], return_counts=True)
    vocabularies = (
        hashes[counts >= config.min_count + len(rows) // _CANDIDATES_PER_MIN_COUNT],
        np.unique(examples.labels.features[examples.label_ids]),
    )
    tensors: Tensors = {"crosses": np.zeros((size, kernels.CROSS_TABLE_SIZE), np.float32)}
    blocks = examples.candidates, examples.labels
    for name, block, vocabulary in zip(_TOWERS, blocks, vocabularies, strict=True):
        if initial:
            vocabulary = np.union1d(vocabulary, initial.tensors[f"{name}_features"])
        dense_width = block.vector_ids.shape[1] * block.vectors.shape[1]
        tensors[f"{name}_features"] = vocabulary
        tensors[f"{name}_embeddings"] = draw_weights(len(vocabulary), _EMBEDDING_INIT_RANGE)
        tensors[f"{name}_dense"] = draw_weights(dense_width, _DENSE_INIT_RANGE)
        if initial:
            indices = np.searchsorted(vocabulary, initial.tensors[f"{name}_features"])
            tensors[f"{name}_embeddings"][:, indices] = initial.tensors[f"{name}_embeddings"]
            tensors[f"{name}_dense"][:] = initial.tensors[f"{name}_dense"]
    if initial:
        tensors["crosses"][:] = initial.tensors["crosses"]
    return tensors


class _TowerInputs(NamedTuple):
    features: IntArray
    dense: FloatArray
    crosses: IntArray


def _gather_inputs(block: FeatureBlock, rows: IntArray) -> _TowerInputs:
    dense_width = block.vector_ids.shape[1] * block.vectors.shape[1]
    dense = block.vectors[block.vector_ids[rows]].reshape(len(rows), dense_width)
    return _TowerInputs(block.features[rows], dense, block.crosses[rows])


class _EnsembleMember:
    """Views of one member's weights. The lists hold the candidate tower, then the label tower."""

    def __init__(self, tensors: Tensors, index: int) -> None:
        self.embeddings = [tensors[f"{name}_embeddings"][index] for name in _TOWERS]
        self.dense = [tensors[f"{name}_dense"][index] for name in _TOWERS]
        self.crosses = tensors["crosses"][index]

    def forward(
        self,
        batch: Batch,
        candidates: _TowerInputs,
        labels: _TowerInputs,
        dropout_mask: FloatArray | None = None,
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the scores, and the outputs of the candidate and label towers."""
        hidden = candidates.dense @ self.dense[0]
        label_vectors = labels.dense @ self.dense[1]
        kernels.add_embeddings(self.embeddings[0], candidates.features, hidden)
        kernels.add_embeddings(self.embeddings[1], labels.features, label_vectors)
        np.maximum(hidden, 0, out=hidden)
        if dropout_mask is not None:
            hidden *= dropout_mask
        hidden[:, 0] = 1  # a constant unit, which gives each label a bias
        scores = kernels.score_pairs(
            batch.candidate_counts, batch.label_counts, hidden, label_vectors,
            candidates.crosses, labels.crosses, self.crosses,
        )  # fmt: skip
        return scores, hidden, label_vectors

    def fit(
        self,
        examples: Examples,
        weights: FloatArray,
        compute_gradient: GradientFunction,
        config: TrainingConfig,
        rng: np.random.Generator,
    ) -> None:
        """Train with Adagrad. The learning rates decay linearly to 0 in the second half."""
        initial = config.initial_accumulator
        embedding_sums = [np.full(len(table), initial, np.float32) for table in self.embeddings]
        dense_sums = [np.full(matrix.shape, initial, np.float32) for matrix in self.dense]
        cross_sums = np.full(len(self.crosses), _CROSS_INITIAL_ACCUMULATOR, np.float32)
        keep_probability = 1 - config.hidden_dropout
        is_active = rng.random((_DROPOUT_MASK_COUNT, config.width)) < keep_probability
        dropout_masks = (is_active / keep_probability).astype(np.float32)
        epochs = [np.flatnonzero(rng.random(len(weights)) < weights) for _ in range(config.epochs)]
        order = np.concatenate([rng.permutation(epoch) for epoch in epochs])

        for start in range(0, len(order), config.batch_size):
            decay = min(1, 2 * (1 - start / len(order)))
            batch = examples.build_batch(order[start : start + config.batch_size])
            candidates = _gather_inputs(examples.candidates, batch.candidate_ids)
            labels = _gather_inputs(examples.labels, batch.label_ids)
            for features, dropout in (
                (candidates.features, config.feature_dropout),
                (labels.features, config.label_dropout),
            ):
                features[rng.random(features.shape, np.float32) < dropout] = -1
            candidates.crosses[rng.random(len(candidates.crosses)) < _CROSS_DROPOUT] = 0
            mask = dropout_masks[rng.integers(_DROPOUT_MASK_COUNT, size=len(batch.candidate_ids))]

            scores, hidden, label_vectors = self.forward(batch, candidates, labels, mask)
            gradients = kernels.backpropagate_pairs(
                batch.candidate_counts, batch.label_counts, compute_gradient(batch, scores),
                hidden, label_vectors, candidates.crosses, labels.crosses,
                self.crosses, cross_sums, decay * config.cross_learning_rate,
            )  # fmt: skip
            for tower, inputs in enumerate((candidates, labels)):
                is_nonzero = kernels.update_embeddings(
                    self.embeddings[tower], embedding_sums[tower], inputs.features,
                    gradients[tower], decay * config.embedding_learning_rate,
                )  # fmt: skip
                dense_gradient = inputs.dense[is_nonzero].T @ gradients[tower][is_nonzero]
                dense_rate = decay * config.dense_learning_rate
                kernels.update_dense(
                    self.dense[tower], dense_sums[tower], dense_gradient, dense_rate
                )
