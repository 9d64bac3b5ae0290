"""Accuracy on real data. Each minimum is less than 5 points below the current score."""

from pathlib import Path

import pytest

import rolecast
from rolecast.experiments.config import DEFAULT_DATA_DIRECTORY
from rolecast.experiments.metrics import compute_metrics, predict_annotations
from rolecast.experiments.splits import load_domain_split, shuffle_sentences

DATA_DIRECTORY = Path(__file__).parents[1] / DEFAULT_DATA_DIRECTORY
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not DATA_DIRECTORY.is_dir(), reason=f"needs the benchmark data in {DEFAULT_DATA_DIRECTORY}"
    ),
]


def assert_min_scores(model, gold, *, target_f1, raw_f1, frames_given_f1):
    raw = compute_metrics(gold, predict_annotations(model, gold, "raw"))
    frames_given = compute_metrics(gold, predict_annotations(model, gold, "frames"))
    assert raw["target_f1"] >= target_f1
    assert raw["f1"] >= raw_f1
    assert frames_given["f1"] >= frames_given_f1


def test_default_labeler_learns_wet_lab_from_20_sentences():
    split = load_domain_split("wet-lab", 20, 0, DATA_DIRECTORY)
    model = rolecast.train(split.seeds)
    assert_min_scores(model, split.dev[:200], target_f1=78, raw_f1=38, frames_given_f1=44.5)


def test_bundled_propbank_model_labels_web_text():
    gold = shuffle_sentences(rolecast.read(DATA_DIRECTORY / "propbank-spans" / "ewt-dev.jsonl.gz"))
    model = rolecast.load("propbank")
    assert_min_scores(model, gold[:150], target_f1=92, raw_f1=77, frames_given_f1=84)
