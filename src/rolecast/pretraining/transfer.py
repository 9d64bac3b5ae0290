"""Transfer of weights between encoders, through a linear map between their word vectors."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from rolecast.labelers.encoder.features import AUXILIARY_TASKS
from rolecast.labelers.encoder.windows import Window
from rolecast.pretraining.encoders import TrainableEncoder
from rolecast.utils.arrays import FloatArray

Weights = dict[str, FloatArray]

# The stored names of the linear layers whose input is an encoder vector.
_INPUT_LAYERS = ("from_word", "word_layer.0", "from_target", "from_name", "from_definition")
_RIDGE_PENALTY = 0.02  # Relative to the mean diagonal of the Gram matrix.


def fit_encoder_map(
    source: TrainableEncoder, target: TrainableEncoder, sample: Sequence[Window]
) -> FloatArray:
    """Fit a linear map from one encoder's word vectors to another's.

    Args:
        source: The encoder of the input vectors.
        target: The encoder of the output vectors.
        sample: The windows to fit on. They are not modified.

    Returns:
        A matrix of shape (source width, target width).
    """

    def encode_sample(encoder: TrainableEncoder) -> FloatArray:
        copies = [Window(window.text, window.words) for window in sample]
        encoder.encode(copies)
        return np.concatenate([window.vectors for window in copies], dtype=np.float32)

    return fit_linear_map(encode_sample(source), encode_sample(target))


def fit_linear_map(inputs: FloatArray, outputs: FloatArray) -> FloatArray:
    """Fit a linear map by ridge regression.

    Args:
        inputs: One input vector per row.
        outputs: The corresponding output vectors.

    Returns:
        The matrix for which `inputs @ matrix` approximates `outputs`.
    """
    gram = inputs.T @ inputs
    ridge = _RIDGE_PENALTY * gram.diagonal().mean() * np.eye(len(gram), dtype=np.float32)
    return np.asarray(np.linalg.solve(gram + ridge, inputs.T @ outputs))


def fold_linear_map(weights: Weights, mapping: FloatArray) -> Weights:
    """Fold a linear map into the layers that take encoder vectors.

    Args:
        weights: The weights of the role network or of the label encoder.
        mapping: The map from the new encoder's vectors to those that `weights` expect.

    Returns:
        Weights that take the new encoder's vectors.
    """
    return {
        name: value @ mapping.T if name.removesuffix(".weight") in _INPUT_LAYERS else value
        for name, value in weights.items()
    }


def fold_scale_and_shift(weights: Weights, scale: FloatArray, shift: FloatArray) -> Weights:
    """Fold an elementwise affine map into the layers that take encoder vectors.

    Args:
        weights: The weights of the role network.
        scale: The factor of each dimension.
        shift: The offset of each dimension.

    Returns:
        Weights that give for `x` what `weights` give for `x * scale + shift`.
    """
    biases = {
        f"{name}.bias": weights[f"{name}.bias"] + weights[f"{name}.weight"] @ shift
        for name in _INPUT_LAYERS
        if f"{name}.bias" in weights
    }
    return fold_linear_map(weights, np.diag(scale)) | biases


def merge_sense_heads(native: Weights, transferred: Weights, mapping: FloatArray) -> Weights:
    """Ensemble two sense heads as one network.

    The transferred head was trained on more examples and the native one on the actual vectors, so
    their errors differ.

    Args:
        native: The head that was trained on the new encoder.
        transferred: The head that was trained on another encoder.
        mapping: The map from the new encoder's vectors to that other encoder's.

    Returns:
        A head that concatenates the two sense embeddings and averages the auxiliary logits.
    """
    heads, task_count = (native, transferred), len(AUXILIARY_TASKS)
    sense_weights = block_diag(*(head["outputs"][:, :-task_count] for head in heads))
    task_weights = np.vstack([head["outputs"][:, -task_count:] for head in heads]) / 2
    sense_biases = [head["output_bias"][:-task_count] for head in heads]
    task_bias = np.mean([head["output_bias"] for head in heads], 0)[-task_count:]
    return {
        "hidden": np.hstack([native["hidden"], mapping @ transferred["hidden"]]),
        "hidden_bias": np.concatenate([head["hidden_bias"] for head in heads]),
        "outputs": np.hstack([sense_weights, task_weights]),
        "output_bias": np.concatenate([*sense_biases, task_bias]),
    }


def merge_frame_weights(native: FloatArray, transferred: FloatArray) -> FloatArray:
    """Ensemble the frame weights of the two heads that `merge_sense_heads` merges.

    Args:
        native: The frame weights of the native head, with the bias as the last column.
        transferred: The frame weights of the transferred head.

    Returns:
        Frame weights that give the mean of the two scores.
    """
    bias = native[:, -1:] + transferred[:, -1:]
    return np.hstack([native[:, :-1], transferred[:, :-1], bias]) / 2
