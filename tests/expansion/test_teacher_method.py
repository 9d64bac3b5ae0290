"""The default method of `expand`, with a teacher whose predictions are fixed."""

import json

import pytest
from stub_teacher import SEEDS, count_verbs, generate_corpus, register_stub_labeler
from toy import add_annotation, build_parsed_sentence

import rolecast
from rolecast import Sentence
from rolecast.syntax.parser import Parser

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stub_labeler(monkeypatch):
    register_stub_labeler(monkeypatch)


@pytest.fixture
def no_parsing(monkeypatch):
    monkeypatch.setattr(Parser, "parse", None)


def expand(seeds, corpus, *output, **options):
    return rolecast.expand(seeds, corpus, *output, labeler="stub", workers=1, **options)


def test_expand_parses_only_candidates_and_aligns_related_lemmas(caplog):
    caplog.set_level("INFO", "rolecast")
    expanded = expand(SEEDS, generate_corpus(bought=50, leased=1, left=50), k=2)
    assert "Parsed 7 of the corpus's 101 sentences" in caplog.text
    assert count_verbs(expanded) == {"bought": 2, "leased": 1}
    assert all("alignment" in sentence.annotations[0].source for sentence in expanded)


def test_expand_keeps_prediction_that_lacks_role_of_seed():
    seed = build_parsed_sentence("bo/bo/NOUN/2/nsubj bought/buy/VERB/0/root it/it/NOUN/2/obj", "ud")
    add_annotation(seed, "Trade", "bought", Buyer="bo", Goods="it")
    [expanded] = expand(
        [seed], [build_parsed_sentence("cy/cy/NOUN/2/nsubj bought/buy/VERB/0/root", "ud")]
    )
    assert [role.extra["origin"] for role in expanded.annotations[0].roles] == ["projected"]
    assert len(expanded.annotations[0].source["alignment"]["links"]) == 2


def test_expand_sets_all_targets_only_if_no_prediction_is_dropped():
    complete, truncated = "We bought a barn and leased a field.", "We bought a hen and got an egg."
    expanded = {sentence.text: sentence for sentence in expand(SEEDS, [complete, truncated])}
    assert (len(expanded[complete].annotations), expanded[complete].all_targets) == (2, True)
    assert (len(expanded[truncated].annotations), expanded[truncated].all_targets) == (1, False)


def test_expand_omits_sentence_with_rejected_target():
    corpus = ["She bought some time.", "She bought a hat."]
    assert [
        sentence.text for sentence in expand([*SEEDS, "She [bought]*- some time."], corpus)
    ] == corpus[1:]


def test_expand_warns_if_no_prediction_reaches_threshold(caplog):
    assert expand(SEEDS, generate_corpus(got=3)) == []
    assert "No prediction reached min_confidence=0.15" in caplog.text


def test_expand_with_discover_keeps_only_unseen_lemmas():
    [expanded] = expand(SEEDS, generate_corpus(bought=2, leased=1), discover=True)
    assert (expanded.annotations[0].lemma, expanded.annotations[0].extra) == (
        "lease",
        {"unit_rank": 1},
    )


GERMAN = [
    Sentence("Erna kaufte gestern einen großen Garten am Fluss.", "a"),
    Sentence("Otto übernahm im Sommer die Werkstatt seines Vaters.", "b"),
    Sentence("Die Kinder haben den ganzen Abend gesungen.", "c"),
]


def test_expand_across_languages_finds_nearest_seed_without_alignment(no_parsing, tmp_path):
    expand(SEEDS, GERMAN, tmp_path / "new.jsonl")
    lines = (tmp_path / "new.jsonl").read_text().splitlines()
    sources = [json.loads(line)["annotations"][0]["source"] for line in lines]
    assert [source["seed_sentence"]["text"][:3] for source in sources] == ["Ann", "Bo "]
    assert not any("alignment" in source for source in sources)
    assert "[Bo]Buyer" in str(*rolecast.explain(tmp_path / "new.jsonl", "b"))
    with pytest.raises(rolecast.RolecastError, match="nothing to draw"):
        rolecast.explain(tmp_path / "new.jsonl", "b", svg=tmp_path / "why.svg")


def test_expand_rejects_tree_teacher_for_other_language():
    with pytest.raises(rolecast.RolecastError, match="do not look like English"):
        rolecast.expand(SEEDS, GERMAN, labeler="shared")


def test_expand_finds_listed_predicate_without_parser(no_parsing):
    [expanded] = expand(SEEDS, GERMAN, predicates=["singen"])
    assert expanded.words(expanded.annotations[0].target) == "gesungen"


def test_expand_aligns_two_languages_with_contextual_vectors():
    seed = build_parsed_sentence(
        "they/they/PRON/2/nsubj bought/buy/VERB/0/root that/that/PRON/2/obj", "ud"
    )
    add_annotation(seed, "Trade", "bought", Buyer="they")
    german = build_parsed_sentence(
        "sie/sie/PRON/2/nsubj kaufte/kaufen/VERB/0/root Äpfel/Apfel/NOUN/2/obj", "ud"
    )
    [expanded] = expand([seed], [german])
    assert [lex for _, _, lex in expanded.annotations[0].source["alignment"]["links"]] == [1, 1, 1]
