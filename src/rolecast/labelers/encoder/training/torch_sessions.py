"""Inference through PyTorch, which replaces ONNX Runtime's sessions where there is a GPU.

CUDA selects a kernel by the shapes of its inputs, and kernels round differently. So each batch is
filled up to a size that depends only on the length of its texts.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from rolecast.labelers.encoder.backbone import EncoderSpec
from rolecast.labelers.encoder.components import NetworkConfig
from rolecast.labelers.encoder.training import export
from rolecast.labelers.encoder.training.modules import (
    RoleNetwork,
    get_device,
    load_weights,
    to_device,
)
from rolecast.utils.arrays import FloatArray

_BATCH_TOKENS = 1024  # at least the size of the callers' batches
_ROLE_MULTIPLE = 64


class TorchEncoderSession:
    """Runs a hub encoder in float32, with the inputs and outputs of its ONNX graph.

    Attributes:
        tokenizer: The encoder's `tokenizers.Tokenizer`.
    """

    def __init__(self, spec: EncoderSpec) -> None:
        """Load the encoder onto the training device.

        Args:
            spec: The encoder.

        Raises:
            RolecastError: If it cannot be downloaded or used.
        """
        with torch.random.fork_rng():
            model, tokenizer = export.load_encoder(spec)
        self.tokenizer = export.configure_tokenizer(tokenizer, export.get_max_length(model))
        self._module = export.HiddenStates(model).to(get_device())

    def run(self, output_names: None, inputs: Mapping[str, Any]) -> list[FloatArray]:
        """Encode a batch.

        Args:
            output_names: Unused, as there is one output.
            inputs: The token IDs as "pieces", and their "mask".

        Returns:
            The states, as the only item.
        """
        row_count, length = inputs["pieces"].shape
        arrays = [_fill_batch(inputs[name], length) for name in ("pieces", "mask")]
        return [_run_module(self._module, arrays)[:row_count].numpy(force=True)]


class TorchRoleSession:
    """Runs the role network, with the inputs and outputs of its ONNX graph."""

    def __init__(self, config: NetworkConfig, weights: dict[str, FloatArray]) -> None:
        """Load the network onto the training device.

        Args:
            config: The layer sizes.
            weights: The weights by tensor name.
        """
        with torch.random.fork_rng():
            self._module = RoleNetwork(config).eval()
        load_weights(self._module, weights)
        self._module.to(get_device())

    def run(self, output_names: None, inputs: Mapping[str, Any]) -> list[FloatArray]:
        """Score spans.

        Args:
            output_names: Unused, as there is one output.
            inputs: The arguments of `RoleNetwork.forward`, in order, under the graph's names.

        Returns:
            The scores, as the only item.
        """
        row_count, role_count, _ = inputs["roles"].shape
        roles = np.pad(inputs["roles"], [(0, 0), (0, -role_count % _ROLE_MULTIPLE), (0, 0)])
        length = inputs["words"].shape[1]
        arrays = [_fill_batch(array, length) for array in {**inputs, "roles": roles}.values()]
        return [_run_module(self._module, arrays)[:row_count, :role_count].numpy(force=True)]


def _fill_batch(array: Any, length: int) -> Any:
    """Repeat the last row until the batch has the standard size for texts of `length` tokens."""
    batch_size = _BATCH_TOKENS // length + 1
    return np.concatenate([array, array[-1:].repeat(-len(array) % batch_size, 0)])


def _run_module(module: torch.nn.Module, arrays: list[Any]) -> torch.Tensor:
    # By default cuDNN would run the LSTM in TF32, which has only 10 bits of mantissa.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return torch.as_tensor(module(*map(to_device, arrays)))
