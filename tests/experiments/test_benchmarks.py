import json
from functools import cache
from itertools import product

import pytest
from toy import add_annotation, build_parsed_sentence, generate_treebank

import rolecast
from rolecast import Annotation, Role, Sentence
from rolecast.experiments import sense_items
from rolecast.experiments.languages import normalize_proposition
from rolecast.experiments.metrics import build_inputs, score_pseudo_labels
from rolecast.experiments.splits import load_domain_split, load_typed_split


def make_sentence(person, verb, thing):
    sentence = Sentence(f"{person} {verb} the {thing} .", all_targets=True)
    return add_annotation(sentence, "Action", verb, Who=person, What=f"the {thing}")


def collect_texts(sentences):
    return {sentence.text for sentence in sentences}


@pytest.fixture
def data_directory(tmp_path):
    people, things = ["Ann", "Bob", "She", "We"], ["tube", "flask", "gel", "plate", "water"]
    steps = [make_sentence(*words) for words in product(people, ["heated", "shook"], things)]
    duplicates = [make_sentence("ANN", "heated", "tube"), steps[-1]]
    parts = {"train": steps[5:] + duplicates, "dev": steps[:7], "test": steps[7:12] + steps[7:9]}
    (tmp_path / "domains").mkdir()
    for part, sentences in parts.items():
        rolecast.write(sentences, tmp_path / "domains" / f"wet-lab-{part}.jsonl.gz")
    return tmp_path


def test_domain_split_has_no_duplicates_and_unlabeled_pool(data_directory):
    split = load_domain_split("wet-lab", 10, 0, data_directory)
    sentences = split.seeds + split.pool + split.dev + split.test
    assert len(sentences) == len({sentence.text.lower() for sentence in sentences}) == 40
    assert not any(sentence.annotations or sentence.all_targets for sentence in split.pool)
    assert collect_texts(load_domain_split("wet-lab", 5, 0, data_directory).seeds) < collect_texts(
        split.seeds
    )
    assert collect_texts(
        load_domain_split("wet-lab", 10, 1, data_directory).seeds
    ) != collect_texts(split.seeds)


@pytest.fixture
def sparse_data_directory(tmp_path):
    """Write a set with 6 frames of 4 to 9 annotations, and as many sentences without events."""
    (tmp_path / "domains").mkdir()
    for part in ("train", "dev", "test"):
        events = [
            add_annotation(
                Sentence(f"{part} {frame} ran {index}", all_targets=True), f"F{frame}", "ran"
            )
            for frame in range(6)
            for index in range(4 + frame)
        ]
        others = [Sentence(f"{part} nothing {index}", all_targets=True) for index in range(39)]
        rolecast.write(events + others, tmp_path / "domains" / f"phee-{part}.jsonl.gz")
    return tmp_path


def test_domain_seeds_are_shortest_prefix_with_enough_events(sparse_data_directory):
    seeds = load_domain_split("phee", 10, 0, sparse_data_directory).seeds
    assert sum(bool(seed.annotations) for seed in seeds) == 10 < len(seeds)
    assert seeds[-1].annotations
    assert load_domain_split("phee", 0, 0, sparse_data_directory).seeds == []
    assert load_domain_split("phee", 40, 0, sparse_data_directory).hidden == []


def test_typed_split_has_three_seeds_for_five_most_frequent_frames(sparse_data_directory):
    split = load_typed_split("phee", 0, sparse_data_directory)
    expected_frames = ["F5", "F4", "F3", "F2", "F1"]
    assert [seed.annotations[0].frame for seed in split.seeds] == [
        frame for frame in expected_frames for _ in range(3)
    ]
    assert not any(seed.all_targets for seed in split.seeds)
    assert len(split.test) == 78
    assert all(sentence.all_targets for sentence in split.test)
    test_frames = {item.frame for sentence in split.test for item in sentence.annotations}
    assert test_frames == set(expected_frames)


@pytest.mark.slow
def test_domains_experiment_reuses_model_and_measurements(data_directory, monkeypatch):
    options = {"sets": ["wet-lab"], "sizes": [10], "draws": [0], "labeler": "shared"}
    table = rolecast.experiment(
        "domains", data_directory / "results", data_folder=data_directory, **options
    )
    saved = json.loads((data_directory / "results" / "domains.json").read_text())["measurements"]
    assert saved["wet-lab, 10 sentences, draw 0, shared, raw"]["f1"] > 90
    monkeypatch.setattr(rolecast, "train", None, raising=False)
    dev = rolecast.experiment(
        "domains", data_directory / "results", data_folder=data_directory, part="dev", **options
    )
    assert "(dev, draw 0)" in dev
    monkeypatch.setattr(rolecast, "label", None, raising=False)
    assert (
        rolecast.experiment(
            "domains", data_directory / "results", data_folder=data_directory, **options
        )
        == table
    )


@pytest.mark.slow
def test_domain_expansion_expands_pool_once(data_directory, monkeypatch):
    calls, expand = [], rolecast.expand
    monkeypatch.setattr(
        rolecast, "expand", lambda *args, **kwargs: calls.append(1) or expand(*args, **kwargs)
    )
    options = {"sets": ["wet-lab"], "sizes": [10], "draws": [0], "labeler": "shared"}
    rolecast.experiment(
        "domain-expansion",
        data_directory / "results",
        data_folder=data_directory,
        judge="shared",
        workers=1,
        **options,
    )
    saved = json.loads((data_directory / "results" / "domain-expansion.json").read_text())[
        "measurements"
    ]
    quality = saved["wet-lab, 10 sentences, draw 0, quality, judged by shared"]
    assert calls == [1] and quality["seeds"] == 10
    assert quality["all"]["made"] >= 10 and quality["all"]["f1"] > 90


@pytest.mark.slow
def test_own_data_experiment_splits_and_scores_treebank(tmp_path):
    path, output_directory = tmp_path / "data.conllu", tmp_path / "results"
    rolecast.write(generate_treebank(300, 0, heads_only=True), path)
    table = rolecast.experiment(
        "own-data", output_directory, data=[path], judge="shared", draws=[0], workers=1
    )
    assert table == (output_directory / "own-data.md").read_text()
    [metrics] = json.loads((output_directory / "own-data.json").read_text())[
        "measurements"
    ].values()
    assert metrics["shared"]["baseline"]["f1"] > 60


def test_build_inputs_keeps_only_given_labels():
    gold = add_annotation(
        build_parsed_sentence("We/we/PRON/2/nsubj ran/run/VERB/0/root"), "Run", "ran", Who="We"
    )
    gold.annotations[0].lemma, gold.all_targets = "run", True
    assert build_inputs([gold], "raw") == [Sentence("We ran")]
    for given, frame in (("targets", ""), ("frames", "Run")):
        assert build_inputs([gold], given) == [
            Sentence("We ran", "", [Annotation(frame, ((3, 6),))])
        ]


def test_score_pseudo_labels_penalizes_non_targets_but_not_omissions():
    hidden = [make_sentence("Ann", "heated", "tube"), make_sentence("Bob", "shook", "gel")]
    pseudo_labeled = add_annotation(
        make_sentence("Ann", "heated", "tube"), "Action", "tube", Who="Ann"
    )
    assert score_pseudo_labels(hidden, [pseudo_labeled])["f1"] == pytest.approx(80)
    assert score_pseudo_labels(hidden, [])["f1"] == 0


@pytest.mark.slow
def test_cross_validation_experiment_compares_estimate_with_test_score(data_directory):
    options = {"sets": ["wet-lab"], "sizes": [10], "draws": [0], "labeler": "shared"}
    table = rolecast.experiment(
        "cross-validation", data_directory / "results", data_folder=data_directory, **options
    )
    [row] = [line for line in table.splitlines() if "wet-lab" in line]
    estimate, margin, actual, error = map(float, row.split("|")[4:8])
    assert min(estimate, actual) > 50 > margin > 0
    assert error == pytest.approx(estimate - actual, abs=0.11)


def test_sense_items_are_disjoint_and_dev_has_other_verbs(monkeypatch):
    exemplars = [
        Sentence(f"We {verb} {frame} {row}", "", [Annotation(frame, ((3, 4),), lemma=verb)])
        for verb in "abcde"
        for frame, count in ((f"{verb}1", 13), (f"{verb}2", 12 if verb == "e" else 20))
        for row in range(count)
    ]
    monkeypatch.setattr(sense_items, "load_verb_exemplars", lambda: exemplars)
    monkeypatch.setattr(
        sense_items, "_group_exemplars", cache(sense_items._group_exemplars.__wrapped__)
    )
    monkeypatch.setattr(sense_items, "_VERB_COUNT", 2)
    items = sense_items.sample_sense_items(0) + sense_items.sample_sense_items(0, "dev")
    assert sorted(item.lemma for item in items) == list("abcd")
    for item in items:
        assert (
            len(collect_texts(item.seeds + item.negatives + item.same_sense + item.other_senses))
            == 26
        )
        assert {sentence.annotations[0].frame for sentence in item.seeds + item.same_sense} == {
            item.frame
        }
        assert all(sentence.annotations[0].frame != item.frame for sentence in item.other_senses)
        assert [sentence.rejected[0].frame for sentence in item.negatives] == [item.frame] * 3
    frames, lemmas = sense_items.held_out("dev")
    assert lemmas == {item.lemma for item in items[2:]} and len(frames) == 4


def test_auc_counts_unlabeled_as_zero_and_ties_as_half():
    metrics = sense_items.compute_separation(
        [{"same": [0.9, None], "other": [None, 0.5]}, {"same": [0.4], "other": [0.3]}]
    )
    assert metrics["auc"] == pytest.approx(100 * 5.5 / 9)
    assert metrics["mean_auc"] == pytest.approx((62.5 + 100) / 2)
    assert metrics["accuracy"] == 50


def test_normalize_proposition_expands_role_names_and_removes_chinese_spaces():
    words = "Tom/Tom/PROPN/3/nsubj Li/Li/PROPN/1/flat 喜歡/喜歡/VERB/0/root 貓/貓/NOUN/3/obj"
    sentence = add_annotation(build_parsed_sentence(words, "ud"), "like.01", "喜歡", A0="Tom")
    sentence.annotations[0].roles += (Role("R-AM-LOC", ((10, 11),)),)
    normalized = normalize_proposition(sentence)
    assert normalized.text == "Tom Li喜歡貓"
    assert normalized.words(normalized.graph.spans) == sentence.text
    roles = {role.name: normalized.words(role.spans) for role in normalized.annotations[0].roles}
    assert roles == {"ARG0": "Tom", "R-ARGM-LOC": "貓"}
