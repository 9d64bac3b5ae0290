"""The cascade skips the encoder for sentences without a likely target, and changes no answer."""

from functools import cache

import pytest

import rolecast
from rolecast import Sentence
from rolecast.labelers.encoder.backbone import Backbone
from rolecast.labelers.encoder.cascade import Cascade

pytestmark = pytest.mark.slow

SEEDS = [
    "[The town]Buyer [bought]*Purchase [a ferry]Item.",
    "[Mia]Buyer [purchased]*Purchase [two goats]Item.",
    "[The bank]Buyer [acquired]*Purchase [a rival]Item.",
    "[Ann]Founder [founded]*Founding [a school]Organization.",
    "[The monks]Founder [established]*Founding [a brewery]Organization.",
]
EVENTS = [
    "After a long and bitter debate in the council, the town bought a second ferry for the lake.",
    "After a long and bitter debate in the council, the town obtained a second ferry for the lake.",
    "Two years after the end of the war, the sisters co-founded a small school in the old mill.",
    "It rained, " * 50 + "and then Mia bought a boat.",
]
NON_EVENTS = [
    "The river is wide and slow, and its banks are green.",
    "The old man took a long walk along the river, and then he made his way home in the rain.",
]


@cache
def get_labeler():
    return rolecast.train(SEEDS, steps=2).labeler


def predict_texts(labeler, texts):
    return labeler.predict([Sentence(text) for text in texts], None)


def test_cascade_keeps_seeded_words_and_synonyms(monkeypatch):
    predictions = predict_texts(get_labeler(), EVENTS + NON_EVENTS)
    assert [len(sentence.annotations) for sentence in predictions] == [1, 1, 1, 1, 0, 0]
    assert predictions == [predict_texts(get_labeler(), [text])[0] for text in EVENTS + NON_EVENTS]
    monkeypatch.setattr(
        Cascade, "select_windows", lambda _, windows, centers: [True] * len(windows)
    )
    assert predict_texts(get_labeler(), EVENTS + NON_EVENTS) == predictions


def test_cascade_does_not_encode_sentences_without_events(monkeypatch):
    labeler, encode, word_counts = get_labeler(), Backbone.encode, []

    def count_and_encode(self, windows):
        word_counts.extend(len(window.words) for window in windows)
        encode(self, windows)

    monkeypatch.setattr(Backbone, "encode", count_and_encode)
    predict_texts(labeler, NON_EVENTS)
    assert max(word_counts, default=0) < 10  # only snippets


def test_cascade_selects_every_window_for_open_vocabulary():
    labeler = rolecast.load("propbank:fast").labeler
    assert predict_texts(labeler, ["The river is wide."])[0].annotations
