"""Classify whether the text asserts a target's event, negates it, or leaves it possible.

A small network reads the embeddings of the words around the target. Each word is combined with
the target and with their distance, and the results are max-pooled.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from rolecast.data.sentence import Factuality
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, compute_offsets, to_int_array
from rolecast.utils.files import verify_directory

HEADS_DIRECTORY = Path(__file__).parents[2] / "models" / "factuality"
ENCODER_KEY = "encoder_mean"  # The tensor that identifies the encoder of a bundled head.
CONTEXT_OFFSETS = np.arange(-22, 11)
CONTEXT_SIZE = len(CONTEXT_OFFSETS) + 2  # The first and last words mark questions and conditions.
_BATCH_WINDOWS = 16


class FactualityInputs(NamedTuple):
    """The network's input for a batch of targets.

    Attributes:
        words: The word embeddings of the targets' windows, concatenated.
        targets: The mean embedding of each target.
        context_rows: For each target, `CONTEXT_SIZE` rows of `words`.
        context_mask: Which of those rows lie in the target's window.
    """

    words: FloatArray
    targets: FloatArray
    context_rows: IntArray
    context_mask: BoolArray


def build_factuality_inputs(
    windows: Sequence[Window], target_indices: Sequence[Sequence[Sequence[int]]]
) -> FactualityInputs:
    """Gather the context of targets.

    Args:
        windows: Encoded windows.
        target_indices: For each window, the word indices of each of its targets.

    Returns:
        The inputs, in order of window and target.
    """
    offsets = compute_offsets(len(window.words) for window in windows)
    words = np.concatenate([window.vectors for window in windows], dtype=np.float32)
    window_ids = np.repeat(np.arange(len(windows)), [len(targets) for targets in target_indices])
    starts, lasts = offsets[window_ids, None], offsets[window_ids + 1, None] - 1
    indices = [target for targets in target_indices for target in targets]
    first_rows = starts + to_int_array(target[0] for target in indices)[:, None]
    targets = words[first_rows[:, 0]]
    for row, target in enumerate(indices):
        if len(target) > 1:
            targets[row] = words[offsets[window_ids[row]] :][list(target)].mean(0)
    rows = np.hstack([first_rows + CONTEXT_OFFSETS, starts, lasts])
    mask = (starts <= rows) & (rows <= lasts)
    return FactualityInputs(words, targets, rows.clip(starts, lasts), mask)


def run_factuality_head(weights: dict[str, Any], inputs: Any, arrays: Any = np) -> Any:
    """Run the network, in NumPy or in PyTorch.

    Args:
        weights: Its weights by name.
        inputs: `FactualityInputs`, or the same fields as tensors.
        arrays: The `numpy` or the `torch` module.

    Returns:
        For each target, the logits that it is not asserted, and that it is negated if so.
    """
    target = (inputs.targets @ weights["target"] + weights["target_bias"]).clip(min=0)
    context = (inputs.words @ weights["context"])[inputs.context_rows] + weights["positions"]
    context = (context + (target @ weights["query"])[:, None]).clip(min=0)
    pairs = context.reshape(-1, context.shape[2]) @ weights["pairs"] + weights["pairs_bias"]
    pairs = pairs.clip(min=0).reshape(context.shape) * inputs.context_mask[:, :, None]
    hidden = (arrays.amax(pairs, 1) @ weights["pooled"] + target).clip(min=0)
    return hidden @ weights["outputs"] + weights["output_bias"]


def predict_factuality(
    weights: dict[str, FloatArray], windows: Sequence[Window]
) -> list[Factuality | None]:
    """Predict the factuality of annotations.

    Args:
        weights: The network's weights.
        windows: Encoded windows, each with at least one annotation.

    Returns:
        "negated", "possible", or None for an asserted event, in order of window and annotation.
    """
    labels: list[Factuality | None] = []
    for start in range(0, len(windows), _BATCH_WINDOWS):
        batch = windows[start : start + _BATCH_WINDOWS]
        indices = [list(map(window.get_target_indices, window.annotations)) for window in batch]
        logits = run_factuality_head(weights, build_factuality_inputs(batch, indices))
        for is_not_asserted, is_negated in (logits > 0).tolist():
            labels.append(("negated" if is_negated else "possible") if is_not_asserted else None)
    return labels


def find_bundled_head(encoder_mean: FloatArray) -> dict[str, FloatArray]:
    """Find the pretrained head for an encoder.

    Args:
        encoder_mean: The backbone's `mean`, which differs between encoders.

    Returns:
        The head's weights, which are empty if the encoder is not a bundled model's.
    """
    for head in _load_bundled_heads():
        if np.array_equal(head[ENCODER_KEY], encoder_mean):
            return {name: head[name].astype(np.float32) for name in head if name != ENCODER_KEY}
    return {}


@cache
def _load_bundled_heads() -> list[dict[str, FloatArray]]:
    verify_directory(HEADS_DIRECTORY, "Install rolecast again.")
    return [load_file(path) for path in sorted(HEADS_DIRECTORY.glob("*.safetensors"))]
