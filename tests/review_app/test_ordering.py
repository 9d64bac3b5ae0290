"""The active-learning order of the sentences under review."""

from collections import Counter

import pytest
from review_app import fake_labeler
from review_app.examples import build_seed, build_suggestion
from toy import generate_treebank

import rolecast
from rolecast import Sentence
from rolecast.training.active_learning import score_uncertainty, suggest_sentences


def test_score_uncertainty_prefers_low_confidence_and_new_words():
    sentences = [
        build_suggestion(f"It {word}.", word, confidence=confidence, Who="It")
        for word, confidence in (("sang", 0.4), ("sang", 0.3), ("hummed", 0.5), ("fell", 1))
    ]
    scores = score_uncertainty([*sentences, Sentence("Many other new words here.")], Counter())
    assert sorted(range(5), key=lambda index: -scores[index]) == [1, 2, 0, 3, 4]


@pytest.mark.slow
def test_suggest_sentences_finds_rare_events_and_likely_misses():
    examples = [build_seed("Ann sang a song to the children.", "sang", "Song", Who="Ann")]
    model = fake_labeler.fit_model(examples)
    model.labeler.likely_words = lambda: ["sing"]
    unlabeled = [Sentence(f"Item {index} is here.") for index in range(50)]
    unlabeled += [Sentence("Bob sings."), Sentence("Cy sang.")]
    ranked = suggest_sentences(model, examples, unlabeled, 4)
    assert [sentence.text for sentence in ranked] == ["Cy sang.", "Bob sings."]


@pytest.mark.slow
def test_suggest_sentences_ranks_typical_and_diverse_sentences_first():
    examples = [build_seed("Ann sang a song.", "sang", "Song", Who="Ann")]
    templates = "We sang in the hall at {}.", "The choir sang {} old hymns."
    texts = [template.format(index) for template in templates for index in (1, 2, 3)]
    unlabeled = [Sentence(text) for text in ("Zed sang oddly!", *texts)]
    first, second, *_, last = suggest_sentences(
        fake_labeler.fit_model(examples), examples, unlabeled
    )
    assert [sentence.text[:3] for sentence in (first, second, last)] == ["We ", "The", "Zed"]


@pytest.mark.slow
def test_review_order_experiment_simulates_review_and_resumes(tmp_path, monkeypatch):
    (tmp_path / "domains").mkdir()
    for random_seed, split in enumerate(("train", "dev", "test")):
        path = tmp_path / "domains" / f"phee-{split}.jsonl.gz"
        rolecast.write(generate_treebank(40, random_seed), path)
    monkeypatch.setattr(
        rolecast, "train", lambda seeds, **_: fake_labeler.fit_model(seeds), raising=False
    )
    monkeypatch.setattr(
        rolecast, "label", lambda model, inputs, **_: model.label(inputs), raising=False
    )
    options = {"sets": ["phee"], "sizes": [9], "draws": [0], "rounds": 2, "data_folder": tmp_path}
    table = rolecast.experiment("review-order", tmp_path / "results", **options)
    assert "| 9 sentences in our order | 9.0 | 9.0 |" in table
    assert "| 27 random sentences | 27.0 |" in table
    monkeypatch.setattr(rolecast, "train", None)
    assert rolecast.experiment("review-order", tmp_path / "results", **options) == table
