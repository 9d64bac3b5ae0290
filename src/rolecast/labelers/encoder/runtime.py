"""ONNX Runtime sessions that are configured for the local processor, and int8 weights for them."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakSet

import numpy as np
from filelock import FileLock

from rolecast.errors import RolecastError
from rolecast.utils.arrays import FloatArray
from rolecast.utils.cache import ensure_cache_directory
from rolecast.utils.files import verify_directory, write_directory

INT8_MATMUL = "MatMulIntegerToFloat"
INT8_MAX = 127

_WEIGHT_INDEX, _WEIGHT_SCALES_INDEX = 1, 3  # among the inputs of INT8_MATMUL
_MAX_PAIR_SUM = 128  # 255 * 128 is the largest multiple of 255 in an int16
_REQUANTIZED_FILENAME = "graph.onnx"
_LOG_LEVEL_ERROR = 3
_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


class Session:
    """An ONNX Runtime session that can be pickled, and used in a forked process."""

    def __init__(self, graph: Path | bytes, weights: dict[str, FloatArray] | None = None) -> None:
        """Store the graph, which each process loads on first use.

        Args:
            graph: The graph's file or its contents.
            weights: The initializers by name, for a graph that was exported without them.
        """
        self._graph, self._weights = graph, weights
        self._native: Any = None
        self._lock = Lock()
        _SESSIONS.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the arguments, without the native session."""
        return type(self), (self._graph, self._weights)

    def run(self, output_names: list[str] | None, inputs: Mapping[str, Any]) -> list[Any]:
        """Run the graph.

        Args:
            output_names: The outputs to compute, or None for all.
            inputs: An array for each input name.

        Returns:
            An array for each output.
        """
        with self._lock:
            self._native = self._native or _create_native_session(self._graph, self._weights)
        return list(self._native.run(output_names, inputs))

    def _reset_after_fork(self) -> None:
        """Leak the parent's session, whose destructor would wait for threads that are gone."""
        if self._native:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._native))
        self._native, self._lock = None, Lock()


_SESSIONS: WeakSet[Session] = WeakSet()


def _reset_sessions_after_fork() -> None:
    for session in _SESSIONS:
        session._reset_after_fork()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_sessions_after_fork)


def create_session(graph: Path | bytes, weights: dict[str, FloatArray] | None = None) -> Session:
    """Prepare an ONNX graph for inference on the CPU.

    Args:
        graph: The graph's file or its contents.
        weights: The initializers by name, for a graph that was exported without them.

    Returns:
        The session.
    """
    return Session(graph, weights)


def _create_native_session(graph: Path | bytes, weights: dict[str, FloatArray] | None) -> Any:
    import onnxruntime

    # The variable has no effect on Windows event tracing, or if the caller imported this first.
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_LEVEL_ERROR
    options.intra_op_num_threads = _get_thread_count()
    # Spinning threads would take the cores from NumPy and from the other session.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if isinstance(graph, bytes) and INT8_MATMUL.encode() in graph and not _has_int8_dot_product():
        graph = _load_requantized_graph(graph)
    if weights:
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(value) for value in weights.values()]
        options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _load_requantized_graph(graph: bytes) -> Path | bytes:
    """Cache the result of `requantize_weights`, which would otherwise double the start-up time."""
    name = f"requantized-{hashlib.sha256(graph).hexdigest()[:12]}"
    try:
        directory = ensure_cache_directory("encoders") / name
        if not directory.is_dir():
            with FileLock(directory.with_name("download.lock")):
                if not directory.is_dir():
                    with write_directory(directory, "encoder") as staging:
                        (staging / _REQUANTIZED_FILENAME).write_bytes(requantize_weights(graph))
        verify_directory(directory, "Delete this directory.")
    except (OSError, RolecastError):  # the fast models must also run without a usable cache
        return requantize_weights(graph)
    return directory / _REQUANTIZED_FILENAME


def is_gpu_available() -> bool:
    """Return whether PyTorch can use an NVIDIA GPU. Without a driver, PyTorch is not imported."""
    if not has_cuda_driver():
        return False
    import torch

    # CUDA cannot be used in a process that was forked after its initialization.
    return not torch.cuda._is_in_bad_fork() and bool(torch.cuda.is_available())


@cache
def has_cuda_driver() -> bool:
    """Return whether NVIDIA's driver is installed, and `CUDA_VISIBLE_DEVICES` allows its use."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL(_CUDA_DRIVER)
    except OSError:
        return False
    return True


def is_int8_preferred() -> bool:
    """Return whether the CPU multiplies faster in int8 than in float32."""
    return _has_cpu_feature("AVX2") or _has_int8_dot_product()


def quantize_rows(matrix: FloatArray) -> tuple[Any, FloatArray]:
    """Quantize a matrix symmetrically, with a scale for each row.

    Args:
        matrix: A float matrix.

    Returns:
        The int8 matrix, and the column of scales that restores it.
    """
    scales = np.maximum(np.abs(matrix).max(1, keepdims=True), 1e-8) / INT8_MAX
    return np.round(matrix / scales).astype(np.int8), scales


def quantize_weights(weights: FloatArray) -> tuple[Any, FloatArray]:
    """Quantize a linear layer so that its product with any uint8 input cannot overflow.

    Without VNNI, an x86 processor adds the products of two adjacent inputs in a saturating int16.
    Bounding the sum of each such pair of weights prevents saturation, and keeps about half a bit
    more than 7-bit weights would.

    Args:
        weights: An array of shape (input, output).

    Returns:
        The int8 weights, and the scale of each output.
    """
    magnitudes = np.maximum(np.abs(weights).max(0), _compute_max_pair_sums(weights))
    scales = (np.maximum(magnitudes, 1e-8) / INT8_MAX).astype(np.float32)
    return np.round(weights / scales).astype(np.int8), scales


def requantize_weights(graph: bytes) -> bytes:
    """Apply `quantize_weights` to the layers of a stored graph that could overflow.

    The fast models, and the models of earlier releases, store weights in the full int8 range.

    Args:
        graph: A serialized ONNX model.

    Returns:
        The serialized model, which is unchanged if no product can overflow.
    """
    import onnx
    from onnx.numpy_helper import from_array, to_array

    model = onnx.load_from_string(graph)
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type != INT8_MATMUL:
            continue
        weights, scales = (
            initializers[node.input[index]] for index in (_WEIGHT_INDEX, _WEIGHT_SCALES_INDEX)
        )
        values = to_array(weights).astype(np.float32)
        if _compute_max_pair_sums(values).max() > _MAX_PAIR_SUM:
            quantized, factors = quantize_weights(values)
            weights.CopyFrom(from_array(quantized, weights.name))
            scales.CopyFrom(from_array(to_array(scales) * factors, scales.name))
    return bytes(model.SerializeToString())


def _compute_max_pair_sums(weights: FloatArray) -> FloatArray:
    """Return, for each output, the largest magnitude of the sum of weights 2i and 2i + 1."""
    return np.asarray(np.abs(weights[:-1:2] + weights[1::2]).max(0, initial=0))


def _has_int8_dot_product() -> bool:
    return _has_cpu_feature("AVX512VNNI") or _has_cpu_feature("ASIMDDP")


def _has_cpu_feature(name: str) -> bool:
    return bool(np._core._multiarray_umath.__cpu_features__.get(name))  # type: ignore[attr-defined]


def _get_thread_count() -> int:
    """Return `OMP_NUM_THREADS`, or else the physical cores within the process's CPU limit."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdigit() and int(requested):
        return int(requested)
    import loky
    import psutil

    cpu_limit: int = loky.cpu_count()  # respects CPU affinity and cgroup quotas
    return min(cpu_limit, psutil.cpu_count(logical=False) or cpu_limit)
