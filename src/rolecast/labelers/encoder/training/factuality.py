"""Train the factuality head, from scratch or on a user's `factuality` labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rolecast.data.sentence import Factuality
from rolecast.labelers.encoder.factuality import (
    FactualityInputs,
    build_factuality_inputs,
    predict_factuality,
    run_factuality_head,
)
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray

_BATCH_WINDOWS = 48
_WARMUP_SHARE = 0.05
_MAX_FINETUNING_ROUNDS, _MIN_ROUND_STEPS = 8, 15
_FINETUNING_RATE, _FINETUNING_DROPOUT = 2e-4, 0.1
_LABEL_TARGETS: dict[Factuality | None, tuple[float, float]] = {
    None: (0, 0),
    "possible": (1, 0),
    "negated": (1, 1),
}


class FactualityExample(NamedTuple):
    """A window with the factuality of some of its targets.

    Attributes:
        window: The encoded window.
        target_indices: The word indices of each target.
        labels: The factuality of each target.
        sample_weights: The weight of each target in the loss.
    """

    window: Window
    target_indices: list[list[int]]
    labels: list[Factuality | None]
    sample_weights: list[float]

    @classmethod
    def from_window(cls, window: Window, sample_weight: float = 1.0) -> Self:
        """Return the example of a window's annotations.

        Args:
            window: A window with annotations.
            sample_weight: The weight of each of them.
        """
        target_indices = list(map(window.get_target_indices, window.annotations))
        labels = [annotation.factuality for annotation in window.annotations]
        return cls(window, target_indices, labels, [sample_weight] * len(labels))


def fit_factuality_head(
    weights: dict[str, FloatArray],
    examples: Sequence[FactualityExample],
    *,
    steps: int,
    learning_rate: float,
    dropout: float,
    random_seed: int,
) -> dict[str, FloatArray]:
    """Minimize the cross-entropy of both outputs with AdamW.

    Args:
        weights: The initial weights, which are not modified.
        examples: The training set.
        steps: The number of batches.
        learning_rate: The peak of a triangular schedule.
        dropout: The share of embedding dimensions that is zeroed in each batch.
        random_seed: Seeds the order of examples and the dropout.

    Returns:
        The trained weights.
    """
    parameters = {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}
    optimizer = torch.optim.AdamW(parameters.values(), learning_rate, weight_decay=0.05)
    rng = np.random.default_rng(random_seed)
    order: list[int] = []
    for step in range(steps):
        progress = (step + 0.5) / steps
        schedule = min(progress / _WARMUP_SHARE, (1 - progress) / (1 - _WARMUP_SHARE))
        optimizer.param_groups[0]["lr"] = learning_rate * schedule
        order = order or rng.permutation(len(examples)).tolist()
        batch, order = [examples[index] for index in order[:_BATCH_WINDOWS]], order[_BATCH_WINDOWS:]
        optimizer.zero_grad()
        torch.autograd.backward(_compute_loss(parameters, batch, dropout, rng))
        optimizer.step()
    return {name: parameter.detach().numpy() for name, parameter in parameters.items()}


def _compute_loss(
    parameters: dict[str, Tensor],
    batch: list[FactualityExample],
    dropout: float,
    rng: np.random.Generator,
) -> Tensor:
    inputs = build_factuality_inputs(
        [example.window for example in batch], [example.target_indices for example in batch]
    )
    for embeddings in (inputs.words, inputs.targets):
        embeddings *= (rng.random(embeddings.shape[1]) >= dropout) / np.float32(1 - dropout)
    tensors = FactualityInputs._make(map(torch.from_numpy, inputs))
    logits = run_factuality_head(parameters, tensors, torch)
    labels = [_LABEL_TARGETS[label] for example in batch for label in example.labels]
    targets = torch.tensor(labels, dtype=torch.float32)
    sample_weights = torch.tensor([weight for item in batch for weight in item.sample_weights])
    # The second output is trained only on events that are not asserted.
    loss_weights = torch.stack([sample_weights, sample_weights * targets[:, 0] / 2], 1)
    return functional.binary_cross_entropy_with_logits(logits, targets, loss_weights)


def finetune_factuality_head(
    weights: dict[str, FloatArray], windows: Sequence[Window], random_seed: int
) -> dict[str, FloatArray]:
    """Adapt the head to the seeds, if they have `factuality` labels that it gets wrong.

    Once any seed has a label, seeds without one count as asserted.

    Args:
        weights: The pretrained weights, which are empty if the encoder has no head.
        windows: Encoded windows with seeds and pseudo-labels.
        random_seed: As for `fit_factuality_head`.

    Returns:
        The new weights, or `weights` if there is nothing to learn.
    """
    seed_windows = [
        replace(window, annotations=seeds)
        for window in windows
        if (seeds := [seed for seed in window.annotations if not seed.is_predicted])
    ]
    examples = [FactualityExample.from_window(window) for window in seed_windows]
    labels = [label for example in examples for label in example.labels]
    if not (weights and any(labels)):
        return weights
    # Stopping as soon as the seeds are right preserves what the head knows of other constructions.
    for _ in range(_MAX_FINETUNING_ROUNDS):
        if labels == predict_factuality(weights, seed_windows):
            break
        weights = fit_factuality_head(
            weights,
            examples,
            steps=max(_MIN_ROUND_STEPS, len(examples) // _BATCH_WINDOWS),
            learning_rate=_FINETUNING_RATE,
            dropout=_FINETUNING_DROPOUT,
            random_seed=random_seed,
        )
    return weights
