"""The multitask training loop of the role network and the encoder, with checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from rolecast.errors import make_file_error
from rolecast.labelers.encoder.training.roles import sample_batches
from rolecast.labelers.encoder.windows import Window
from rolecast.pretraining.objectives import SupervisedObjective
from rolecast.pretraining.recipes import TrainingPhase
from rolecast.utils.files import open_output
from rolecast.utils.logging import track_progress

_LEARNING_RATE = 2e-3
_LABEL_LEARNING_RATE = 4e-3
_ENCODER_LEARNING_RATE = 7e-4
_LABEL_PARAMETERS = ("labels.residuals", "labels.features")
_WARMUP_FRACTION = 0.03
_INITIAL_LR_FACTOR = 0.05
_MUON_WEIGHT_DECAY = 0.1
_MUON_MIN_DIMENSION = 33
_MAX_GRADIENT_NORM = 500.0
_MIXTURE_TRANSITION = 0.6, 0.9  # The progress over which the early mixture becomes the late one.
_ROLE_DROPOUT = 0.4
_ROLE_DROPOUT_FRACTION = 0.25  # Of the annotations. The others keep all roles of their frame.
_CHECKPOINT_INTERVAL = 250


@dataclass
class RoleTask:
    """One source of batches in multitask training.

    Attributes:
        objective: The loss of a batch.
        windows: The full text or the exemplars of one dataset.
        batch_scale: A multiplier on the phase's batch size.
    """

    objective: SupervisedObjective
    windows: Sequence[Window]
    batch_scale: float = 1.0


def train_roles(
    modules: nn.ModuleDict,
    tasks: Sequence[RoleTask],
    phase: TrainingPhase,
    checkpoint_path: Path,
    on_progress: Callable[[float], None],
) -> None:
    """Run one training phase, resuming from its checkpoint if there is one.

    Args:
        modules: All trainable modules, including `"network"`, `"labels"` and `"encoder"`.
        tasks: The tasks, in the order of `phase.mixture`.
        phase: The hyperparameters.
        checkpoint_path: The file in which the weights are saved periodically and at the end.
        on_progress: Called before each step, and at the end, with the completed fraction.

    Raises:
        RolecastError: If the checkpoint holds other parameters than `modules`.
    """
    parameters = {name: value for name, value in modules.named_parameters() if value.requires_grad}
    optimizers = _create_optimizers(parameters)
    first_step = _load_checkpoint(checkpoint_path, parameters) if checkpoint_path.is_file() else 0
    rng = np.random.default_rng([phase.steps, first_step])
    torch.manual_seed(first_step)
    batches = [
        sample_batches(task.windows, round(phase.words_per_batch * task.batch_scale), rng)
        for task in tasks
    ]
    encoder_parameters = [value for name, value in parameters.items() if name.startswith("encoder")]
    for parameter in encoder_parameters:
        parameter.requires_grad_(phase.trains_encoder)
    modules.train()
    modules["encoder"].train(phase.trains_encoder)
    for step in track_progress(range(first_step, phase.steps), "Training roles"):
        progress = step / phase.steps
        on_progress(progress)
        for task_index in _sample_tasks(phase, progress, rng):
            windows = next(batches[task_index])
            annotation_count = sum(len(window.annotations) for window in windows)
            role_dropout = (rng.random(annotation_count) < _ROLE_DROPOUT_FRACTION) * _ROLE_DROPOUT
            tasks[task_index].objective.backward(windows, role_dropout)
        nn.utils.clip_grad_norm_(modules["network"].parameters(), _MAX_GRADIENT_NORM)
        nn.utils.clip_grad_norm_(encoder_parameters, _MAX_GRADIENT_NORM)
        _step_optimizers(optimizers, phase, progress)
        if (step + 1) % _CHECKPOINT_INTERVAL == 0 or step + 1 == phase.steps:
            _save_checkpoint(checkpoint_path, parameters, step + 1)
    on_progress(1)
    for parameter in encoder_parameters:
        parameter.requires_grad_(True)
    modules.eval()


def _sample_tasks(phase: TrainingPhase, progress: float, rng: np.random.Generator) -> list[int]:
    """Choose the task of each batch of a step, by systematic sampling from the mixture."""
    shares = np.array([np.interp(progress, _MIXTURE_TRANSITION, pair) for pair in phase.mixture])
    quantiles = (np.arange(phase.batches_per_step) + rng.random()) / phase.batches_per_step
    return list(map(int, np.searchsorted(shares.cumsum() / shares.sum(), quantiles)))


def _create_optimizers(parameters: dict[str, nn.Parameter]) -> list[torch.optim.Optimizer]:
    """Use Muon, which converges in fewer passes, for large matrices, and AdamW for the rest."""
    muon: dict[float, list[Tensor]] = {}
    adamw: dict[float, list[Tensor]] = {}
    for name, parameter in parameters.items():
        learning_rate = _ENCODER_LEARNING_RATE if name.startswith("encoder") else _LEARNING_RATE
        if name in _LABEL_PARAMETERS:
            learning_rate = _LABEL_LEARNING_RATE
        is_matrix = name.startswith(("network", "encoder.layers")) and parameter.ndim == 2
        groups = muon if is_matrix and min(parameter.shape) >= _MUON_MIN_DIMENSION else adamw
        groups.setdefault(learning_rate, []).append(parameter)

    def list_groups(groups: dict[float, list[Tensor]]) -> list[dict[str, Any]]:
        return [{"params": group, "lr": rate, "peak_lr": rate} for rate, group in groups.items()]

    return [
        torch.optim.Muon(
            list_groups(muon), weight_decay=_MUON_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(list_groups(adamw), betas=(0.9, 0.99), weight_decay=0.02, fused=True),
    ]


def _step_optimizers(
    optimizers: list[torch.optim.Optimizer], phase: TrainingPhase, progress: float
) -> None:
    factor = min(progress / _WARMUP_FRACTION + _INITIAL_LR_FACTOR, 1, phase.decay * (1 - progress))
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * phase.learning_rate_scale * factor
        optimizer.step()
        optimizer.zero_grad()


def _save_checkpoint(path: Path, parameters: dict[str, nn.Parameter], step: int) -> None:
    tensors = {name: value.detach().cpu().clone() for name, value in parameters.items()}
    with open_output(path) as stream:
        stream.write(save(tensors | {"step": torch.tensor(step)}))


def _load_checkpoint(path: Path, parameters: dict[str, nn.Parameter]) -> int:
    """Restore `parameters`, and return the number of completed steps."""
    tensors = load_file(path)
    step = int(tensors.pop("step"))
    if tensors.keys() != parameters.keys():
        raise make_file_error(
            path, None, "is a checkpoint of another architecture. Use an empty work directory."
        )
    for name, parameter in parameters.items():
        parameter.data.copy_(tensors[name])
    return step
