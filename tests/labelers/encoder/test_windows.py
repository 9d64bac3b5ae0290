"""Tokenization and windows, and the offsets that the labeler returns for unusual text."""

from itertools import pairwise

import numpy as np
import pytest
from encoders import SEEDS, extract_labels, get_tiny_model
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecast
from rolecast import Annotation, Role, Sentence
from rolecast.labelers.encoder.backbone import Backbone
from rolecast.labelers.encoder.windows import (
    MAX_WORDS,
    Window,
    find_word_spans,
    normalize_lemma,
    split_windows,
)

UNUSUAL_CHARACTERS = [*"🙂\ud800\u00ad\u200b\u200dﬁ´ﷺİ", "小明", "e\u0301", "\0"]
WORDS = ["mia", "gave", "up", "baked", "the keys", "n't", "co-", "-\n", "''", ",", " ", "\t"]
fragments = st.sampled_from(UNUSUAL_CHARACTERS + WORDS) | st.just(" ") | st.text(max_size=2)
texts = st.lists(fragments, max_size=25).map("".join)


@pytest.mark.slow
@settings(max_examples=60)
@given(texts)
def test_predict_returns_spans_on_word_boundaries(text):
    words = find_word_spans(text)
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    every_word = Sentence(text, annotations=[Annotation("", (word,)) for word in words])
    (from_text,), (from_targets,) = (
        get_tiny_model().label([every_word], mode) for mode in (None, "targets")
    )
    assert from_text.text == from_targets.text == text
    assert [annotation.target for annotation in from_targets.annotations] == [
        (word,) for word in words
    ]
    for annotation in from_text.annotations + from_targets.annotations:
        assert annotation.frame and 0 <= annotation.confidence <= 1
        for spans in (annotation.target, *(role.spans for role in annotation.roles)):
            assert all(start in starts and end in ends and start < end for start, end in spans)
            assert all(left[1] <= right[0] for left, right in pairwise(spans))


@given(texts)
def test_find_word_spans_keeps_every_letter(text):
    words = find_word_spans(text)
    assert all(left[1] <= right[0] for left, right in pairwise(words))
    joined = "".join(text[start:end] for start, end in words)
    assert [*filter(str.isalnum, joined)] == [*filter(str.isalnum, text)]
    assert len(normalize_lemma(text.replace("_", "x")).split()) == len(
        find_word_spans(text.replace("_", "x"))
    )
    detokenized, spans = Window(text, words).detokenize()
    assert len(spans) == len(words) and all(start < end <= len(detokenized) for start, end in spans)


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("re\u00adpaired the ﬂoor", ["repaired", "the", "floor"]),
        ("re\u00ad\npaired, chop-\r\n  ped", ["repaired", ",", "chopped"]),
        ("well-known \u200bname\ufeff", ["well", "-", "known", "name"]),
        ("Omar\u2060 sold\u200d it", ["omar", "sold", "it"]),
        ("She didn’t", ["she", "did", "n't"]),
        ("他买书", ["他", "买", "书"]),
    ],
)
def test_get_forms_normalizes_words(text, forms):
    assert Window(text, find_word_spans(text)).get_forms() == forms


def test_detokenize_removes_treebank_spacing():
    spaced = "`` I do n't ,  she 's said . ''"
    assert Window(spaced, find_word_spans(spaced)).detokenize()[0] == "\"I don't, she's said.\""


@pytest.mark.parametrize("word_count", [0, 1, MAX_WORDS, MAX_WORDS + 1, 300, 2000])
def test_split_windows_centers_each_word_once(word_count):
    text = "a " * word_count
    windows = split_windows(text)
    centered = [window.words[index] for window, center in windows for index in center]
    assert centered == find_word_spans(text)
    assert all(len(window.words) <= MAX_WORDS for window, _ in windows)


@pytest.mark.slow
def test_predict_returns_nothing_for_text_without_words():
    empty = [Sentence(text) for text in ("", "  ", "?!…", "🙂🙂", "\ud800", "\u200b")]
    assert get_tiny_model().label(empty) == empty
    assert get_tiny_model().label(empty[:1], "frames") == empty[:1]


@pytest.mark.slow
def test_predict_gives_zero_confidence_to_unlabelable_targets():
    wordless_target = Sentence("  mia", annotations=[Annotation("Giving", ((0, 1),))])
    unknown = Sentence("mia flew", annotations=[Annotation("Flying", ((4, 8),))])
    *unlabeled, last = get_tiny_model().label([wordless_target, unknown, SEEDS[0]], "frames")
    assert extract_labels(unlabeled) == extract_labels([wordless_target, unknown])
    assert [sentence.annotations[0].confidence for sentence in unlabeled] == [0, 0]
    assert extract_labels([last]) == extract_labels(SEEDS[:1])


@pytest.mark.slow
def test_train_accepts_any_character():
    seeds = [
        Sentence(
            f"mia ga{character}ve it",
            annotations=[
                Annotation(
                    f"Giving{character}",
                    ((4, 8 + len(character)),),
                    (Role(f"A{character}", ((0, 3),)),),
                )
            ],
        )
        for character in UNUSUAL_CHARACTERS
    ]
    predictions = rolecast.train(seeds, start=get_tiny_model(), steps=2).label(seeds, "frames")
    assert all(sentence.annotations[0].confidence > 0 for sentence in predictions)


@pytest.mark.slow
def test_predict_limits_words_per_batch(monkeypatch):
    word_counts, encode = [], Backbone.encode

    def record_word_count(backbone, windows):
        word_counts.append(sum(len(window.words) for window in windows))
        encode(backbone, windows)

    model = get_tiny_model()
    monkeypatch.setattr(Backbone, "encode", record_word_count)
    long_sentences = [Sentence(f"{'.' * 99} " * 99) for _ in range(3)] + SEEDS
    monkeypatch.setattr("rolecast.labelers.encoder.labeler._BATCH_CHARACTERS", 5000)
    assert model.label(long_sentences)[3:] == model.label(SEEDS)
    assert max(word_counts) <= sum(
        len(window.words) for window, _ in split_windows(long_sentences[0].text)
    )


@pytest.mark.slow
def test_embed_targets_preserves_order():
    wordless_target = Sentence(" mia", annotations=[Annotation("Giving", ((0, 1),))])
    vectors = get_tiny_model().labeler.embed_targets(
        [SEEDS[0], SEEDS[9], wordless_target, SEEDS[0]]
    )
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 0, 1], abs=1e-5)
    assert vectors[0] @ vectors[3] > 0.999 > vectors[0] @ vectors[1]


@given(st.lists(st.sampled_from([*"anNtTsdé_1-'`.“— ", "re", "ll", "n't"]), max_size=12))
def test_plain_text_is_tokenized_like_any_other(parts):
    text = "".join(parts)
    # An invisible character is no token, and selects the general pattern.
    assert find_word_spans(text) == find_word_spans(text + "\u200b")
