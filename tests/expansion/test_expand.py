"""`expand` and `explain` with real parsers and tree labelers."""

import json
import logging
from collections import Counter
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import pytest
from toy import add_annotation, build_parsed_sentence, generate_treebank, get_role_fillers

import rolecast
from rolecast import RolecastError, Sentence
from rolecast.data.sentence import Negative

expand = partial(rolecast.expand, labeler="shared", workers=1)

pytestmark = pytest.mark.slow

SEED = "[His back]Impactor [thudded]*Impact [against the wall]Impactee.\n"


def build_saw_sentence(subject, *rest):
    return build_parsed_sentence(
        " ".join([f"{subject}/{subject}/NOUN/2/nsubj saw/see/VERB/0/root", *rest]), "ud"
    )


def test_cli_expands_and_explains_example_of_paper(run_cli, tmp_path):
    (tmp_path / "seeds.txt").write_text(SEED)
    corpus = "Zoë's 🙂 mug thudded against the front of the cage. It thudded.\n"
    corpus += "his back THUDDED against the wall\n"
    run_cli("expand", "seeds.txt", "-", "-o", "new.jsonl", "--method", "paper", stdin=corpus)
    [expanded] = rolecast.read(tmp_path / "new.jsonl")
    assert get_role_fillers(expanded)["Impactee"] == "against the front of the cage"
    assert expanded.words(expanded.annotations[0].target) == "thudded"
    source = expanded.annotations[0].source
    assert (source["seed"], source["rank"]) == ("seeds.txt:1", 1)

    explanation = run_cli("explain", "new.jsonl", expanded.id, "--svg", "why.svg").stdout
    assert "lex 1.00  against ↔ against" in explanation
    assert "against ─pobj→ wall ↔ against ─pobj→ front" in explanation
    assert f"= {source['score']:.4f}" in explanation
    assert "front" in set(ElementTree.parse(tmp_path / "why.svg").getroot().itertext())
    assert expanded.id in run_cli("explain", "new.jsonl", "nothing", fails=True).stderr


def test_projection_assigns_occurrence_to_best_seed_before_top_k():
    without_object = add_annotation(build_saw_sentence("ann"), "Seeing", "saw", Seer="ann")
    with_object = add_annotation(
        build_saw_sentence("bo", "it/it/NOUN/2/obj"), "Seeing", "saw", Seer="bo", Seen="it"
    )
    corpus = [
        build_saw_sentence("cy", "it/it/NOUN/2/obj"),
        build_saw_sentence("di", "us/us/NOUN/2/obj"),
    ]
    expanded = expand(
        [without_object, with_object], corpus, method="paper", k=1, vectors="cooccurrence"
    )
    assert [get_role_fillers(sentence) for sentence in expanded] == [{"Seer": "cy", "Seen": "it"}]


def test_projection_requires_every_role():
    seed = add_annotation(
        build_saw_sentence("bo", "it/it/NOUN/2/obj"), "Seeing", "saw", Seer="bo", Seen="it"
    )
    assert expand([seed], [build_saw_sentence("cy")], method="paper") == []


def test_projection_scores_identical_graph_as_one():
    seed = add_annotation(
        build_saw_sentence("bo", "well/well/ADV/2/advmod"), "Seeing", "saw", Seer="bo"
    )
    [expanded] = expand(
        [seed],
        [build_saw_sentence("bo", "well/well/ADV/2/advmod", "too/too/ADV/3/advmod")],
        method="paper",
    )
    assert expanded.annotations[0].source["score"] == 1


@pytest.mark.parametrize("method", ["paper", "verified"])
def test_expand_omits_seeds_excluded_sentences_and_duplicates(method):
    seeds, corpus = generate_treebank(16, 0), generate_treebank(60, 1)
    uppercase = [Sentence(f"“{sentence.text.upper()}”") for sentence in corpus[:20]]
    expanded = expand(seeds, seeds + corpus + corpus, method=method, exclude=uppercase, k=50)
    texts = [sentence.text for sentence in expanded]
    assert len(texts) == len(set(texts)) > 20
    assert set(texts) <= {sentence.text for sentence in corpus[20:]}


@pytest.mark.parametrize("heads_only", [False, True])
def test_expand_adds_roles_that_seed_lacks(heads_only, tmp_path):
    seeds = generate_treebank(60, 0, heads_only=heads_only, verbs={"dona": "Giving"})
    two_role_seed = next(
        sentence
        for sentence in generate_treebank(9, 2, heads_only=heads_only, verbs={"sendi": "Giving"})
        if len(get_role_fillers(sentence)) == 2
    )
    corpus = generate_treebank(12, 3, heads_only=heads_only, verbs={"sendi": "Giving"})
    expand([*seeds, two_role_seed], corpus, tmp_path / "new.jsonl", k=20)
    expanded, gold_by_id = (
        list(rolecast.read(tmp_path / "new.jsonl")),
        {sentence.id: sentence for sentence in corpus},
    )
    assert len(expanded) >= 10
    assert all(
        get_role_fillers(sentence) == get_role_fillers(gold_by_id[sentence.id]) and sentence.graph
        for sentence in expanded
    )
    assert all(sentence.annotations[0].heads_only == heads_only for sentence in expanded)
    complete = next(sentence for sentence in expanded if "Recipient" in get_role_fillers(sentence))
    origins = {
        (role.name, role.extra["origin"])
        for sentence in expanded
        for role in sentence.annotations[0].roles
    }
    assert {("Donor", "projected"), ("Recipient", "added")} <= origins
    assert ("Recipient", "projected") not in origins
    assert "(added by the labeler)" in str(*rolecast.explain(tmp_path / "new.jsonl", complete.id))


def test_expand_applies_k_and_min_confidence(caplog):
    seeds, corpus = generate_treebank(16, 0), generate_treebank(200, 1)
    annotations = [
        sentence.annotations[0] for sentence in expand(seeds, corpus, k=2, min_confidence=0.5)
    ]
    assert {annotation.source["rank"] for annotation in annotations} == {1, 2}
    assert max(Counter(annotation.source["seed"] for annotation in annotations).values()) == 2
    assert min(annotation.confidence for annotation in annotations) >= 0.5


def test_expand_report_gives_margin_and_false_targets(caplog):
    caplog.set_level(logging.INFO, "rolecast")
    seeds = generate_treebank(24, 0)
    [other] = generate_treebank(1, 5)
    negative = replace(other, annotations=[], rejected=[Negative(other.annotations[0].target)])
    expand([*seeds, negative], generate_treebank(100, 1), report=True)
    assert "On 24 held-out seeds, labeled from raw text" in caplog.text
    assert "the shared labeler: role F1 goes from" in caplog.text
    assert caplog.text.count("±") == 1
    assert "False targets: 1 without and 1 with." in caplog.text


def test_cli_expand_reads_seed_files_of_different_formats(run_cli, tmp_path):
    (tmp_path / "seeds.txt").write_text(SEED)
    (tmp_path / "more.csv").write_text("sentence,target,frame,Cook\nAnn fried it.,fried,Fry,Ann\n")
    corpus = "A mug thudded against the cage. Bo fried a leek."
    arguments = ["seeds.txt", "-", "--seeds", "more.csv", "--method", "paper"]
    lines = run_cli("expand", *arguments, stdin=corpus).stdout.splitlines()
    assert [json.loads(line)["annotations"][0]["frame"] for line in lines] == ["Impact", "Fry"]


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl"])
def test_expand_splits_excluded_records_like_corpus(name, example_directory, tmp_path, caplog):
    caplog.set_level(logging.INFO, "rolecast")
    two_sentences = "Her aunt baked a tart on Monday. His son fried the leeks."
    (tmp_path / "all.csv").write_text(
        f"id,body\n1,{two_sentences}\n2,The twins peeled six plums.\n"
    )
    (tmp_path / "test.csv").write_text(f"id,body\n1,{two_sentences}\n")
    (tmp_path / "test.jsonl").write_text(json.dumps({"text": two_sentences}))
    options = {"column": "body", "exclude": tmp_path / name, "method": "paper"}
    expanded = expand(example_directory / "seeds.txt", tmp_path / "all.csv", **options)
    assert [sentence.text for sentence in expanded] == ["The twins peeled six plums."]
    assert "Excluded 2 of the corpus's sentences" in caplog.text


@pytest.mark.parametrize("option", ["frames", "predicates", "exclude"])
def test_expand_never_overwrites_input(option, example_directory, tmp_path):
    (path := tmp_path / "mine.csv").write_text("grill")
    with pytest.raises(RolecastError, match="one of the inputs"):
        expand(
            example_directory / "seeds.txt",
            example_directory / "corpus.txt",
            path,
            **{option: path},
        )
    assert path.read_text() == "grill"


def test_projection_handles_nouns_adjectives_and_multiword_predicates(tmp_path):
    (tmp_path / "seeds.txt").write_text(
        "[Their]Agent [refusal]*Refusing [of the offer]Thing hurt.\n"
        "We want a [cold]*Temperature [drink]Thing.\n"
        "[She]Agent [gave up]*Quitting [the job]Thing.\n"
    )
    corpus = [
        "His refusal of the prize surprised us.",
        "They ate a cold supper.",
        "He gave the fight up.",
        "He gave the dog a bone.",
    ]
    expanded = expand(tmp_path / "seeds.txt", map(Sentence, corpus), method="paper")
    assert [
        (sentence.words(sentence.annotations[0].target), get_role_fillers(sentence)["Thing"])
        for sentence in expanded
    ] == [
        ("refusal", "of the prize"),
        ("cold", "supper"),
        ("gave up", "the fight"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"method": "best"}, "verified or paper"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"pool": -1}, "pool must be"),
        ({"labeler": "best"}, "labeler must be one of"),
        ({"vectors": "contextual"}, "no contextual vectors"),
        ({"workers": 0}, "workers must be at least 1"),
        ({"predicates": []}, "is empty"),
        ({"parser": "no such"}, "neither a directory nor"),
    ],
)
def test_expand_with_invalid_option_writes_no_output(options, message, example_directory, tmp_path):
    with pytest.raises(RolecastError, match=message):
        expand(
            example_directory / "seeds.txt",
            example_directory / "corpus.txt",
            tmp_path / "new.jsonl",
            **options,
        )
    assert not list(tmp_path.iterdir())


def test_expand_rejects_inputs_that_cannot_be_aligned(example_directory):
    with pytest.raises(RolecastError, match="raw text"):
        expand(example_directory / "corpus.txt", example_directory / "seeds.txt")
    with pytest.raises(RolecastError, match="ud trees are needed"):
        expand(example_directory / "seeds.txt", generate_treebank(4, 0), method="paper")
    with pytest.raises(RolecastError, match="do not look like English"):
        expand(generate_treebank(20, 0), example_directory / "corpus.txt", method="paper")
    with pytest.raises(RolecastError, match="No seed can be used"):
        expand(
            [add_annotation(build_saw_sentence("bo"), "Seeing", "saw")],
            [build_saw_sentence("cy")],
            method="paper",
        )


def test_explain_escapes_markup_and_control_characters(tmp_path):
    seed = add_annotation(build_saw_sentence("<b>&\x1b"), "<Seeing>", "saw", Seer="<b>&\x1b")
    [expanded] = expand([seed], [replace(build_saw_sentence("<script>"), id="s")], method="paper")
    [explanation] = rolecast.explain([expanded], "s", svg=tmp_path / "why.svg")
    assert "<script>" in set(ElementTree.parse(tmp_path / "why.svg").getroot().itertext())
    assert "\x1b" not in str(explanation)
    assert "&lt;script&gt;" in expanded._repr_html_()


def test_expand_omits_reviewed_sentences():
    seeds, corpus = generate_treebank(16, 0), generate_treebank(40, 1)
    first, second, *_ = expand(seeds, corpus)
    accepted = replace(first, annotations=[replace(first.annotations[0], confidence=None)])
    second_round = expand([*seeds, accepted, replace(second, annotations=[])], corpus)
    assert second_round
    assert not {first.text, second.text} & {sentence.text for sentence in second_round}
