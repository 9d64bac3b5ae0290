"""ONNX Runtime sessions with int8 weights and CPU limits, and failed encoder downloads."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from rolecast import RolecastError
from rolecast.labelers.encoder import runtime

WIDTH = 64
EXTREME_WEIGHTS = np.full((WIDTH, 2), 127, np.int8)


def build_matmul_graph(weights=EXTREME_WEIGHTS):
    constants = {
        "weights": weights,
        "input_scale": np.array(1, np.float32),
        "weight_scales": np.ones(weights.shape[1], np.float32),
        "input_zero_point": np.array(0, np.uint8),
    }
    graph = helper.make_graph(
        [helper.make_node(runtime.INT8_MATMUL, ["x", *constants], ["y"], domain="com.microsoft")],
        "matmul",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [None, WIDTH])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, None])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def test_stored_full_range_weights_do_not_overflow():
    inputs = {"x": np.full((1, WIDTH), 255, np.uint8)}
    (product,) = runtime.create_session(build_matmul_graph()).run(None, inputs)
    assert product[0] == pytest.approx([WIDTH * 255 * 127] * 2, rel=0.01)


@pytest.mark.parametrize("row_count", [1, 5])
def test_quantized_weights_give_exact_products_for_extreme_inputs(row_count):
    generator = np.random.default_rng(0)
    weights, _ = runtime.quantize_weights(generator.normal(size=(WIDTH, 40)).astype(np.float32))
    assert np.abs(weights).max() > 63  # more precise than 7 bits
    graph = build_matmul_graph(weights)
    assert runtime.requantize_weights(graph) == graph
    session = runtime.create_session(graph)
    for inputs in (np.full((row_count, WIDTH), 255), 255 * (weights.T[:row_count] > 0)):
        (product,) = session.run(None, {"x": inputs.astype(np.uint8)})
        assert product.tolist() == (inputs @ weights.astype(int)).tolist()


@pytest.mark.parametrize(("variable", "expected"), [("", 3), ("0", 3), ("5", 5)])
def test_thread_count_respects_cpu_limit(variable, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("loky.cpu_count", lambda: 3)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 64)
    options = runtime._create_native_session(build_matmul_graph(), None).get_session_options()
    assert options.intra_op_num_threads == expected


@pytest.mark.slow
def test_interrupted_download_names_cause_and_remedy(monkeypatch):
    import transformers

    from rolecast.labelers.encoder.training.export import load_pretrained

    def interrupt_download(*args, **kwargs):
        raise RuntimeError("peer closed connection")

    config = transformers.BertConfig()
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", lambda *_, **__: config)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", interrupt_download)
    with pytest.raises(RolecastError, match=r"did not finish: peer closed connection.*again"):
        load_pretrained("example/encoder", "0" * 40, 1)
