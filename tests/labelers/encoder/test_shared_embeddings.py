"""`train --corpus` encodes its sample once, and needs no parser."""

from collections import Counter

import pytest
from encoders import SEEDS, get_tiny_model

import rolecast
from rolecast.data.sentence import Sentence, mark_pseudo_labeled
from rolecast.labelers.encoder.backbone import Backbone

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("chunk_size", [500, 2], ids=["in-process", "worker-tasks"])
def test_self_training_encodes_each_sentence_once_without_parser(chunk_size, tmp_path, monkeypatch):
    initial_model, encode, counts = get_tiny_model(), Backbone.encode, Counter()
    texts = [f"Mia baked {count} pies in the oven." for count in range(2, 7)]
    (tmp_path / "corpus.txt").write_text("\n\n".join(texts))

    def count_and_encode(self, windows):
        counts.update(window.text for window in windows)
        encode(self, windows)

    monkeypatch.setattr(Backbone, "encode", count_and_encode)
    monkeypatch.setattr("rolecast.training.pseudo_labeling.DEFAULT_BATCH_SIZE", chunk_size)
    monkeypatch.delattr("rolecast.syntax.parser.resolve_pipeline_directory")
    rolecast.train(SEEDS, start=initial_model, corpus=tmp_path / "corpus.txt", steps=1, workers=1)
    assert [counts[text] for text in texts] == [1] * len(texts)


def test_student_does_not_encode_empty_sentences_that_it_does_not_sample(monkeypatch):
    initial_model, encode, encoded_texts = get_tiny_model(), Backbone.encode, set()
    texts = {f"It was {count} past noon." for count in range(40)}

    def record_and_encode(self, windows):
        encoded_texts.update(window.text for window in windows)
        encode(self, windows)

    monkeypatch.setattr(Backbone, "encode", record_and_encode)
    monkeypatch.setattr("rolecast.labelers.encoder.training.target_classifier._MAX_WORDS", 200)
    empty = [mark_pseudo_labeled(Sentence(text)) for text in sorted(texts)]
    rolecast.train([*rolecast.read(SEEDS), *empty], start=initial_model, steps=1)
    assert 0 < len(texts & encoded_texts) < len(texts)
