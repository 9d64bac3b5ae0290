"""Numba kernels for the forward pass, the backward pass and the Adagrad updates of `network`."""

import numpy as np

from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, jit_compile

CROSS_TABLE_SIZE = 1 << 20
_MIN_GRADIENT = 1e-3  # most pairs are easy negatives, whose backward pass is skipped


@jit_compile()
def build_hash_table(keys: IntArray) -> IntArray:
    """Return an open-addressing hash table, with rows of a key and its index.

    Args:
        keys: Distinct hashes.
    """
    size = 4
    while size < 2 * len(keys):
        size *= 2
    table = np.full((size, 2), -1)
    for index in range(len(keys)):
        slot = keys[index] & (size - 1)
        while table[slot, 1] >= 0:
            slot = (slot + 1) & (size - 1)
        table[slot, 0], table[slot, 1] = keys[index], index
    return table


@jit_compile()
def lookup_keys(table: IntArray, keys: IntArray) -> IntArray:
    """Return the index of each key, or -1 if it is not in the table.

    Args:
        table: The output of `build_hash_table`.
        keys: A matrix of hashes.
    """
    indices = np.empty(keys.shape, np.int32)
    for row in range(keys.shape[0]):
        for column in range(keys.shape[1]):
            slot = keys[row, column] & (len(table) - 1)
            while table[slot, 1] >= 0 and table[slot, 0] != keys[row, column]:
                slot = (slot + 1) & (len(table) - 1)
            indices[row, column] = table[slot, 1]
    return indices


@jit_compile(fastmath=True)
def add_embeddings(embeddings: FloatArray, features: IntArray, out: FloatArray) -> None:
    """Add the embeddings of each row's features to `out`.

    Args:
        embeddings: The embedding table.
        features: A matrix of rows of `embeddings`. Entries of -1 are skipped.
        out: One row per row of `features`, updated in place.
    """
    for row in range(len(features)):
        for column in range(features.shape[1]):
            feature = features[row, column]
            if feature >= 0:
                for unit in range(out.shape[1]):
                    out[row, unit] += embeddings[feature, unit]


@jit_compile(inline="always")
def _hash_cross(candidate_key: int, label_key: int) -> int:
    return (candidate_key ^ label_key) & (CROSS_TABLE_SIZE - 1)


@jit_compile(fastmath=True)
def score_pairs(
    candidate_counts: IntArray, label_counts: IntArray, hidden: FloatArray,
    label_vectors: FloatArray, candidate_keys: IntArray, label_keys: IntArray, crosses: FloatArray,
) -> FloatArray:  # fmt: skip
    """Score each example's pairs of a candidate and a label.

    Args:
        candidate_counts: The number of candidates of each example.
        label_counts: The number of labels of each example.
        hidden: The output of the candidate tower.
        label_vectors: The output of the label tower.
        candidate_keys: The hashes to cross for each candidate. Entries of 0 are skipped.
        label_keys: The hashes to cross for each label.
        crosses: The weights of the crosses.

    Returns:
        A flattened matrix of candidates by labels for each example.
    """
    scores = np.empty((candidate_counts * label_counts).sum(), np.float32)
    cell, row_start, label_start = 0, 0, 0
    for example in range(len(candidate_counts)):
        for row in range(row_start, row_start + candidate_counts[example]):
            for label in range(label_start, label_start + label_counts[example]):
                score = np.float32(0)
                for unit in range(hidden.shape[1]):
                    score += hidden[row, unit] * label_vectors[label, unit]
                for i in range(candidate_keys.shape[1]):
                    for j in range(label_keys.shape[1] if candidate_keys[row, i] else 0):
                        score += crosses[_hash_cross(candidate_keys[row, i], label_keys[label, j])]
                scores[cell] = score
                cell += 1
        row_start += candidate_counts[example]
        label_start += label_counts[example]
    return scores


@jit_compile(fastmath=True)
def backpropagate_pairs(
    candidate_counts: IntArray, label_counts: IntArray, gradients: FloatArray, hidden: FloatArray,
    label_vectors: FloatArray, candidate_keys: IntArray, label_keys: IntArray, crosses: FloatArray,
    accumulators: FloatArray, learning_rate: float,
) -> tuple[FloatArray, FloatArray]:  # fmt: skip
    """Run the backward pass of `score_pairs`, and apply an Adagrad step to the crosses.

    Args:
        candidate_counts: The number of candidates of each example.
        label_counts: The number of labels of each example.
        gradients: The gradient of the loss with respect to the scores.
        hidden: The output of the candidate tower.
        label_vectors: The output of the label tower.
        candidate_keys: The hashes to cross for each candidate. Entries of 0 are skipped.
        label_keys: The hashes to cross for each label.
        crosses: The weights of the crosses, updated in place.
        accumulators: Their sums of squared gradients, updated in place.
        learning_rate: The learning rate of the crosses.

    Returns:
        The gradients with respect to the candidate tower's pre-activation and `label_vectors`.
    """
    hidden_gradients, label_gradients = np.zeros_like(hidden), np.zeros_like(label_vectors)
    cell, row_start, label_start = 0, 0, 0
    for example in range(len(candidate_counts)):
        for row in range(row_start, row_start + candidate_counts[example]):
            for label in range(label_start, label_start + label_counts[example]):
                gradient = gradients[cell]
                cell += 1
                if abs(gradient) < _MIN_GRADIENT:
                    continue
                for unit in range(hidden.shape[1]):
                    hidden_gradients[row, unit] += gradient * label_vectors[label, unit]
                for unit in range(hidden.shape[1]):
                    label_gradients[label, unit] += gradient * hidden[row, unit]
                for i in range(candidate_keys.shape[1]):
                    for j in range(label_keys.shape[1] if candidate_keys[row, i] else 0):
                        cross = _hash_cross(candidate_keys[row, i], label_keys[label, j])
                        accumulators[cross] += gradient * gradient
                        crosses[cross] -= learning_rate * gradient / np.sqrt(accumulators[cross])
            for unit in range(hidden.shape[1]):
                hidden_gradients[row, unit] *= hidden[row, unit] > 0
            hidden_gradients[row, 0] = 0  # the constant unit
        row_start += candidate_counts[example]
        label_start += label_counts[example]
    return hidden_gradients, label_gradients


@jit_compile(fastmath=True)
def update_embeddings(
    embeddings: FloatArray, accumulators: FloatArray, features: IntArray, gradients: FloatArray,
    learning_rate: float,
) -> BoolArray:  # fmt: skip
    """Apply a row-wise Adagrad step to the embeddings of the active features.

    Args:
        embeddings: The embedding table, updated in place.
        accumulators: The sum of mean squared gradients of each embedding, updated in place.
        features: A matrix of rows of `embeddings`. Entries of -1 are skipped.
        gradients: The gradient for each row of `features`.
        learning_rate: The learning rate.

    Returns:
        Whether each row of `gradients` is nonzero.
    """
    is_nonzero = np.zeros(len(features), np.bool_)
    for row in range(len(features)):
        squared_norm = np.float32(0)
        for unit in range(gradients.shape[1]):
            squared_norm += gradients[row, unit] * gradients[row, unit]
        is_nonzero[row] = squared_norm > 0
        for column in range(features.shape[1] if is_nonzero[row] else 0):
            feature = features[row, column]
            if feature >= 0:
                accumulators[feature] += squared_norm / gradients.shape[1]
                step_size = np.float32(learning_rate / np.sqrt(accumulators[feature]))
                for unit in range(gradients.shape[1]):
                    embeddings[feature, unit] -= step_size * gradients[row, unit]
    return is_nonzero


@jit_compile(fastmath=True, error_model="numpy")
def update_dense(
    weights: FloatArray, accumulators: FloatArray, gradients: FloatArray, learning_rate: float
) -> None:
    """Apply an Adagrad step to a weight matrix.

    Args:
        weights: The matrix, updated in place.
        accumulators: Its sums of squared gradients, updated in place.
        gradients: Its gradient.
        learning_rate: The learning rate.
    """
    for row in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            accumulators[row, unit] += gradients[row, unit] * gradients[row, unit]
            step = np.float32(learning_rate) * gradients[row, unit]
            weights[row, unit] -= step / np.sqrt(accumulators[row, unit])
