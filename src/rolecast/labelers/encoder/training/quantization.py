"""Rewriting an encoder's ONNX graph to multiply in int8.

No scale depends on the batch, so a sentence's embeddings do not depend on the other sentences.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from rolecast.labelers.encoder.runtime import (
    INT8_MATMUL,
    INT8_MAX,
    quantize_rows,
    quantize_weights,
)
from rolecast.utils.arrays import FloatArray

_MAX_UNQUANTIZED_EMBEDDING_SIZE = 10**6
_FINGERPRINT_LENGTH = 8  # the leading weights by which a layer is recognized in the graph
_MIN_MAGNITUDE = 1e-2
_UINT8_MAX = 255


def measure_input_ranges(
    encoder: nn.Module, token_ids: Tensor, mask: Tensor
) -> dict[bytes, FloatArray]:
    """Run calibration text through an encoder.

    Args:
        encoder: A module from token IDs and their mask to hidden states.
        token_ids: The calibration batch.
        mask: Its attention mask.

    Returns:
        The maximum magnitude of each input dimension of each linear layer, by the layer's
        leading weights.
    """
    input_ranges = {}

    def record_range(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        fingerprint = layer.weight[0, :_FINGERPRINT_LENGTH].numpy().tobytes()
        input_ranges[fingerprint] = inputs[0].abs().flatten(0, -2).amax(0).numpy()

    with ExitStack() as hooks, torch.no_grad():
        for module in encoder.requires_grad_(False).modules():
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_pre_hook(record_range))
        encoder(token_ids, mask)
    return input_ranges


def quantize_model(model: Any, input_ranges: dict[bytes, FloatArray]) -> None:
    """Quantize the linear layers and large embedding tables of an ONNX model, in place.

    Args:
        model: The `onnx.ModelProto` of an encoder.
        input_ranges: The result of `measure_input_ranges` for that encoder.
    """
    graph, rewriter = model.graph, _GraphRewriter(model.graph, input_ranges)
    for node in graph.node:
        rewriter.rewrite_node(node)
    initializers = [
        numpy_helper.from_array(np.asarray(value), name)
        for name, value in rewriter.constants.items()
    ]
    initializers += rewriter.initializers.values()
    graph.CopyFrom(
        helper.make_graph(rewriter.nodes, graph.name, graph.input, graph.output, initializers)
    )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


class _GraphRewriter:
    """Builds the quantized graph's `nodes` and `constants`, and drops replaced `initializers`."""

    def __init__(self, graph: Any, input_ranges: dict[bytes, FloatArray]) -> None:
        self.nodes: list[Any] = []
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        self.constants: dict[str, Any] = {
            "last_axis": np.array([-1]),
            "unit/zero_point": np.uint8(INT8_MAX + 1),
            "unit/scale": np.float32(1 / INT8_MAX),
        }
        self._input_ranges = input_ranges
        self._producers = {node.output[0]: node for node in graph.node}
        self._smoothing_factors: dict[str, FloatArray] = {}
        self._matmuls_without_bias: dict[str, Any] = {}

    def rewrite_node(self, node: Any) -> None:
        left, right = (*node.input, "", "")[:2]
        left_size = np.prod(self.initializers[left].dims) if left in self.initializers else 0
        if node.op_type == "Gather" and left_size > _MAX_UNQUANTIZED_EMBEDDING_SIZE:
            self._add_embedding_lookup(left, right, node.output[0])
        elif node.op_type == "MatMul" and right in self.initializers:
            is_clipped = left in self._producers and self._producers[left].op_type == "Clip"
            add_matmul = self._add_static_matmul if is_clipped else self._add_dynamic_matmul
            weight = numpy_helper.to_array(self.initializers.pop(right))
            add_matmul(left, right, weight, node.output[0])
        elif node.op_type == "Add" and left_size and right in self._matmuls_without_bias:
            matmul = self._matmuls_without_bias.pop(right)
            matmul.input.extend(["", left])  # the weight zero point, and the fused bias
            matmul.output[0] = node.output[0]
        elif node.op_type != "Clip":
            self.nodes.append(node)

    def _add_embedding_lookup(self, name: str, indices: str, output: str) -> None:
        table = numpy_helper.to_array(self.initializers.pop(name))
        self.constants[name], self.constants[f"{name}/scales"] = quantize_rows(table)
        self._add_node("Gather", [name, indices], f"{output}/quantized")
        self._add_node("Cast", [f"{output}/quantized"], f"{output}/unscaled", to=TensorProto.FLOAT)
        self._add_node("Gather", [f"{name}/scales", indices], f"{output}/scales")
        self._add_node("Mul", [f"{output}/unscaled", f"{output}/scales"], output)

    def _add_static_matmul(self, source: str, name: str, weight: FloatArray, output: str) -> None:
        """Quantize a clipped input with a fixed scale, which also performs the clipping."""
        parameters = [f"{source}/scale", f"{source}/zero_point"]
        if parameters[0] not in self.constants:
            unclipped, *bounds = self._producers[source].input
            low, high = (numpy_helper.to_array(self._producers[b].attribute[0].t) for b in bounds)
            scale = np.float32((high - low) / _UINT8_MAX)
            zero_point = np.uint8(np.round(-low / scale))
            self.constants.update(zip(parameters, (scale, zero_point), strict=True))
            self._add_node("QuantizeLinear", [unclipped, *parameters], f"{source}/quantized")
        self._add_int8_matmul(source, name, weight, parameters, output)
        self._matmuls_without_bias[output] = self.nodes[-1]

    def _add_dynamic_matmul(self, source: str, name: str, weight: FloatArray, output: str) -> None:
        """Quantize an input with a scale for each subword.

        A few outlier dimensions would use up the int8 range, so part of their magnitude is moved
        into the weights (SmoothQuant).
        """
        parameters = ["unit/scale", "unit/zero_point"]
        if source not in self._smoothing_factors:
            fingerprint = weight[:_FINGERPRINT_LENGTH, 0].tobytes()
            input_range = np.maximum(self._input_ranges[fingerprint], _MIN_MAGNITUDE)
            weight_range = np.maximum(np.abs(weight).max(1), _MIN_MAGNITUDE)
            self._smoothing_factors[source] = np.sqrt(input_range / weight_range)
            self.constants[f"{source}/smoothing"] = 1 / self._smoothing_factors[source]
            self._add_node("Mul", [source, f"{source}/smoothing"], f"{source}/smoothed")
            self._add_node("Abs", [f"{source}/smoothed"], f"{source}/abs")
            self._add_node("ReduceMax", [f"{source}/abs", "last_axis"], f"{source}/max")
            self._add_node("Reciprocal", [f"{source}/max"], f"{source}/inverse")
            self._add_node("Mul", [f"{source}/smoothed", f"{source}/inverse"], f"{source}/unit")
            self._add_node("QuantizeLinear", [f"{source}/unit", *parameters], f"{source}/quantized")
        smoothed = weight * self._smoothing_factors[source][:, None]
        self._add_int8_matmul(source, name, smoothed, parameters, f"{output}/unscaled")
        self._add_node("Mul", [f"{output}/unscaled", f"{source}/max"], output)

    def _add_int8_matmul(
        self, source: str, name: str, weight: FloatArray, parameters: list[str], output: str
    ) -> None:
        self.constants[name], self.constants[f"{name}/scales"] = quantize_weights(weight)
        input_scale, input_zero_point = parameters
        inputs = [f"{source}/quantized", name, input_scale, f"{name}/scales", input_zero_point]
        self._add_node(INT8_MATMUL, inputs, output, domain="com.microsoft")

    def _add_node(self, op_type: str, inputs: list[str], output: str, **attributes: Any) -> None:
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
