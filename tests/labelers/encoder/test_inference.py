"""Predictions do not depend on the batch, the process or the runtime that computes them."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from encoders import extract_labels

import rolecast
from rolecast import Sentence
from rolecast.labelers.encoder import backbone, labeler, runtime
from rolecast.utils.parallel import Workers

pytestmark = pytest.mark.slow

CORPUS_PATH = Path(rolecast.__file__).parent / "example" / "corpus.txt"
UNUSUAL_TEXTS = [
    "Go",
    "Run",
    "Ann co-founded a firm, and gave it up.",
    "Bob re-elected a mayor, and let us down.",
    "They sold " + "a red van, " * 40 + "and then left.",
]
FORK_SCRIPT = """
import gc, os, sys
import rolecast
from rolecast.labelers.encoder import backbone, components

model = rolecast.load("propbank:fast")
expected = model.label(["Ann sold the van."])
if not os.fork():
    is_equal = model.label(["Ann sold the van."]) == expected
    backbone._load_session_and_tokenizer.cache_clear()
    components._load_role_session.cache_clear()
    gc.collect()
    sys.exit(0 if is_equal else 1)
assert os.wait()[1] == 0
assert model.label(["Ann sold the van."]) == expected
"""


def read_sample(sentence_count):
    texts = [sentence.text for sentence in rolecast.read(CORPUS_PATH)][:sentence_count]
    return [Sentence(text) for text in texts + UNUSUAL_TEXTS]


@pytest.mark.parametrize("name", ["framenet:1.7:fast", "propbank"])
@pytest.mark.parametrize("given", [None, "targets"])
def test_prediction_is_bit_identical_alone_and_in_batch(name, given, monkeypatch):
    monkeypatch.setattr(labeler, "round", lambda value, _: value, raising=False)
    model, sentences = rolecast.load(name).labeler, read_sample(12)
    if given:
        sentences = model.predict(sentences, None)
    expected = [model.predict([sentence], given)[0] for sentence in sentences]
    assert sum(len(sentence.annotations) for sentence in expected) > len(sentences)
    assert model.predict(sentences, given) == expected


def test_given_frames_are_not_scored(monkeypatch):
    model = rolecast.load("propbank:fast")
    monkeypatch.delattr(labeler, "predict_frames")
    (sentence,) = model.label(["Ann [sold]*{sell.01} the van."], "frames")
    assert [role.name for role in sentence.annotations[0].roles] == ["ARG0", "ARG1"]


def test_used_model_can_be_pickled():
    model, sentences = rolecast.load("propbank:fast"), read_sample(3)
    expected = model.label(sentences)
    assert pickle.loads(pickle.dumps(model)).label(sentences) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
def test_used_model_works_in_forked_child():
    environment = {**os.environ, "OMP_NUM_THREADS": "2"}  # a single thread needs no thread pool
    subprocess.run([sys.executable, "-c", FORK_SCRIPT], env=environment, check=True, timeout=120)


def test_fast_model_runs_without_usable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "file"))
    graph, _ = rolecast.load("propbank:fast").labeler.base.backbone.source
    assert runtime._load_requantized_graph(graph) == runtime.requantize_weights(graph)


def test_pytorch_sessions_agree_with_onnx_runtime(monkeypatch):
    """Without a GPU, the same code runs on PyTorch's CPU device."""
    model = rolecast.load("propbank")
    sentences = [Sentence("Ann sold the van to Bob."), Sentence("Sue said that it rained today.")]
    expected = model.label(sentences)
    monkeypatch.setattr(backbone, "is_gpu_available", lambda: True)
    monkeypatch.setattr("rolecast.labelers.encoder.training.torch_sessions._BATCH_TOKENS", 32)
    monkeypatch.delattr(runtime.Session, "run")
    predictions = model.labeler.predict(sentences, None)
    assert extract_labels(predictions) == extract_labels(expected)
    assert predictions[0].annotations[0].confidence == pytest.approx(
        expected[0].annotations[0].confidence, abs=0.02
    )
    assert model.labeler.predict(sentences[1:], None) == predictions[1:]


@pytest.mark.parametrize(
    ("name", "requested", "expected"),
    [("propbank", None, 2), ("propbank", 5, 5), ("propbank:fast", None, None)],
)
def test_gpu_limits_default_worker_count(name, requested, expected, monkeypatch):
    counts = []
    monkeypatch.setattr("rolecast.inference.has_cuda_driver", lambda: True)
    monkeypatch.setattr(backbone, "is_gpu_available", lambda: True)
    monkeypatch.setattr(Workers, "map", lambda self, *_: counts.append(self.count) or [])
    list(rolecast.label(name, ["Ann sold the van."], workers=requested))
    assert counts == [expected]
