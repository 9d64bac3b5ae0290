"""Negatives, unlabeled sentences and misaligned offsets in seed files."""

import json

import pytest

from rolecast import Annotation, Role, RolecastError, Sentence
from rolecast.data.offsets import find_misaligned_annotations
from rolecast.data.sentence import Negative
from rolecast.formats import read_annotated, write
from rolecast.formats.jsonl import from_record, to_record

SEED = "[Mia]Donor [gave]*Giving [the keys]Theme.\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "It [gave]*- way.\nIt [gave]*-Giving [way]*-Giving."),
        (
            "a.csv",
            "sentence,target,frame,Donor\nIt gave way.,gave,-,\nIt gave way.,gave…way,-Giving,-",
        ),
        ("a.tsv", "sentence\tframe\nIt [gave]* way.\t–\nIt [gave]*-Giving [way]*-Giving.\t"),
        (
            "a.jsonl",
            '{"text": "It gave way.", "rejected": [{"target": [[3, 7]]},'
            '{"frame": "Giving", "target": [[3, 7], [8, 11]]}]}',
        ),
    ],
)
def test_read_annotated_parses_negatives(write_file, name, content):
    _, sentence = read_annotated([SEED, write_file(name, content)])
    assert (sentence.text, sentence.annotations, sentence.extra) == ("It gave way.", [], {})
    assert sentence.rejected == [Negative(((3, 7),)), Negative(((3, 7), (8, 11)), "Giving")]


def test_read_rejects_negative_with_roles(get_read_error):
    assert "has no roles" in get_read_error("a.txt", "[It]Donor [gave]*- way.")
    assert "has no roles" in get_read_error(
        "a.csv", "sentence,target,frame,Donor\nIt gave.,gave,-,It"
    )


def test_read_treats_hyphen_before_lowercase_as_text(read_content):
    (sentence,) = read_content("a.brackets", "She [co]*-founded it.")
    assert (sentence.text, sentence.rejected) == ("She co-founded it.", [])


@pytest.mark.parametrize(
    ("rejected", "factuality", "confidence"),
    [(True, "CT+", "high"), (["spam"], 3, 85), ([], {"a": 1}, True), ([{"target": "x"}], "", [1])],
)
def test_read_preserves_user_fields_with_reserved_names(
    read_content, rejected, factuality, confidence
):
    role = {"name": "Theme", "spans": [[0, 2]], "confidence": confidence}
    annotation = {"frame": "F", "target": [[3, 7]], "roles": [role], "factuality": factuality}
    record = {"id": "1", "text": "It fell.", "annotations": [annotation], "rejected": rejected}
    (sentence,) = read_content("a.jsonl", json.dumps(record))
    assert to_record(sentence) == record
    (fall,) = sentence.annotations
    assert (sentence.rejected, fall.factuality, fall.roles[0].confidence) == ([], None, None)


def test_record_round_trip_keeps_negative_fields_and_prefixes_conflicts():
    record = {"text": "It", "annotations": [], "rejected": [{"target": [[0, 2]], "by": "me"}]}
    assert from_record(record).rejected == [Negative(((0, 2),))]
    assert to_record(from_record(record)) == record
    conflicting = Sentence("It", extra={"rejected": "spam"}, rejected=[Negative(((0, 2),))])
    conflicting.extra["tree"] = "oak"
    assert from_record(to_record(conflicting)).extra == {"own_rejected": "spam", "own_tree": "oak"}


def test_warnings_count_unused_and_unwritten_fields(read_content, tmp_path, caplog):
    role = {"name": "Theme", "spans": [[0, 2]], "confidence": 0.25}
    annotation = {"target": [[3, 7]], "roles": [role], "factuality": "negeted"}
    sentences = read_content(
        "a.jsonl", json.dumps({"text": "It fell.", "annotations": [annotation]})
    )
    assert sentences[0].annotations[0].roles[0].confidence == 0.25
    write(sentences, tmp_path / "a.csv")
    assert '1 × "factuality" that is not negated or possible' in caplog.text
    assert "1 × role's confidence" in caplog.text


def test_read_annotated_keeps_and_logs_unlabeled_sentences(write_file, caplog):
    seeds = write_file("seeds.txt", "It rained.\nIt poured.\n" * 10 + SEED)
    assert len(read_annotated(seeds)) == 21
    assert "training ignores: 20 (the first: seeds.txt:1)" in caplog.text


def test_read_annotated_accepts_empty_files_and_sentences_without_events(write_file):
    no_events = write_file("b.txt", "# id = b\n# all_targets = true\nIt rained.")
    empty = [
        write_file("a.jsonl", ""),
        write_file("a.txt", ""),
        write_file("a.csv", "id,sentence,frame\n"),
    ]
    sentences = read_annotated([SEED, no_events, *empty])
    assert [sentence.all_targets for sentence in sentences] == [False, True]


def build_sentence(text, target, *roles):
    annotation = Annotation("F", (target,), tuple(Role("R", (span,)) for span in roles))
    return Sentence(text, "s1", [annotation], all_targets=True)


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        (build_sentence("🙂 Ida sold the van today.", (7, 11), (3, 6)), "UTF-16"),
        (build_sentence("Ida sold 🙂 vans.", (4, 8), (12, 16)), "UTF-16"),
        (build_sentence("Hi\nIda sold vans.", (8, 12)), "CRLF"),
        (build_sentence("Zoë traded vans.", (5, 11), (0, 4)), "bytes"),
        (build_sentence("Ida sold vans.", (4, 7), (0, 2)), "inclusive"),
        (build_sentence("Ida sold the van today.", (6, 10)), "'ld t'"),
    ],
)
def test_read_annotated_drops_misaligned_annotations(sentence, cause, caplog):
    ((_, message),) = find_misaligned_annotations(sentence)
    assert cause in message
    assert len(read_annotated([SEED, sentence])) == 1
    assert "s1: its spans cut words" in caplog.text
    assert len(read_annotated([SEED, sentence], keep_misaligned=True)) == 2
    with pytest.raises(RolecastError, match="s1: its spans cut words"):
        read_annotated([sentence])


@pytest.mark.parametrize(
    "sentence",
    [
        build_sentence("They overate.", (9, 12), (5, 9), (0, 4)),
        build_sentence("Der Gebrauchtwagenkaufpreis fiel.", (18, 22), (13, 18)),
        build_sentence("她昨天 卖了房子", (4, 5), (1, 5)),
        build_sentence("Heat gently30 secondsThen stop", (0, 4), (11, 21)),
    ],
)
def test_find_misaligned_annotations_accepts_subword_spans(sentence):
    assert find_misaligned_annotations(sentence) == []
