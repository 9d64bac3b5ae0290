"""Sampling and pseudo-labeling, with a teacher whose predictions are fixed."""

from dataclasses import replace

import pytest
from stub_teacher import SEEDS, StubLabeler, count_verbs, generate_corpus, register_stub_labeler
from toy import generate_treebank

import rolecast
from rolecast import Sentence
from rolecast.corpus import shards
from rolecast.syntax.parser import Parser
from rolecast.training.fitting import resolve_fit_config
from rolecast.training.inputs import SeedSet, open_unlabeled_corpus
from rolecast.training.pseudo_labeling import fit_teacher, pseudo_label
from rolecast.training.sampling import sample_sentences
from rolecast.utils.parallel import Workers

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stub_labeler_without_parser(monkeypatch):
    register_stub_labeler(monkeypatch)
    monkeypatch.setattr(Parser, "parse", None)


def label_sample(seeds, data, sample_size=0, labeler="stub", worker_count=1):
    seeds, workers = list(rolecast.read(seeds)), Workers(worker_count)
    corpus = open_unlabeled_corpus(data, seeds, workers)
    seed_set = SeedSet(seeds, corpus.language)
    teacher = fit_teacher(seed_set, resolve_fit_config(labeler, None, None))
    sample = sample_sentences(corpus, seed_set, teacher, sample_size, workers)
    return pseudo_label(teacher, sample.sentences, workers)


def test_pseudo_label_marks_sentences_with_and_without_annotations():
    labeled = label_sample(
        SEEDS, [*generate_corpus(got=1, left=1), Sentence("Ann bought the van!")]
    )
    confidences = [
        [annotation.confidence for annotation in sentence.annotations] for sentence in labeled
    ]
    assert confidences == [[0.1], []]
    assert all(sentence.all_targets and sentence.extra["model_labelled"] for sentence in labeled)


def test_sample_sentences_balances_lemmas_independently_of_sharding(monkeypatch):
    corpus = generate_corpus(bought=400, took_over=20, took=20, leased=20, left=400)
    labeled = label_sample(SEEDS, corpus, sample_size=100)
    counts = count_verbs(labeled)
    assert len(labeled) == 100
    assert counts["took_over"] == counts["leased"] == 20
    assert counts["took"] < 5 < counts["left"] < counts["bought"]
    monkeypatch.setattr(shards, "SHARD_SIZE", 70)
    assert label_sample(SEEDS, corpus + corpus, sample_size=100) == labeled


def test_sample_sentences_is_mostly_random_for_fully_annotated_seeds():
    seeds = [replace(seed, all_targets=True) for seed in rolecast.read(SEEDS)]
    labeled = label_sample(seeds, generate_corpus(bought=100, left=900), sample_size=100)
    assert count_verbs(labeled)["left"] > 65


def test_pseudo_label_resumes_and_cleans_cache(monkeypatch, isolated_cache):
    corpus = generate_corpus(bought=700, left=700)
    monkeypatch.setattr(StubLabeler, "interrupt_after", 1_000)
    with pytest.raises(KeyboardInterrupt):
        label_sample(SEEDS, corpus)
    monkeypatch.setattr(StubLabeler, "interrupt_after", None)
    assert sum(len(sentence.annotations) for sentence in label_sample(SEEDS, corpus)) == 700
    assert list(StubLabeler.text_counts.values()) == [1] * 1_400
    assert not [path for path in (isolated_cache / "labelled").rglob("*") if path.suffix != ".lock"]


def test_pseudo_label_is_independent_of_worker_count():
    seeds, corpus = generate_treebank(12, 0), generate_treebank(620, 1)
    expected = label_sample(seeds, corpus, labeler="shared", worker_count=1)
    assert label_sample(seeds, corpus, labeler="shared", worker_count=2) == expected
