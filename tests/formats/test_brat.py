"""Tests for reading and writing brat collections."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecast import Sentence
from rolecast.data.sentence import Negative
from rolecast.formats import read, read_annotated, write
from rolecast.formats.brat import names as brat_names
from rolecast.formats.brat import reader as brat

TEXT = "Zoë 🙂 rowed home. She gave Mia and Pia the oars back.\n\nThey did not sing to thank her.\n"


def format_bound(name, bound_type, *pieces, text=TEXT):
    offsets = ";".join(f"{text.index(piece)} {text.index(piece) + len(piece)}" for piece in pieces)
    return f"{name}\t{bound_type} {offsets}\t{' '.join(pieces)}\n"


def format_standoff(text=TEXT):
    bounds = [
        ("T1", "Person", "Zoë"),
        ("T2", "Giving", "gave", "back"),
        ("T3", "Person", "Mia "),
        ("T4", "Person", "Pia"),
        ("T5", "Thing", "the oars"),
        ("T6", "Singing", "sing"),
        ("T7", "Thanking", "thank"),
        ("T8", "Place", "home"),
    ]
    return "".join(format_bound(*fields, text=text) for fields in bounds) + (
        "E1\tGiving:T2 Donor:T1 Recipient:T3 Recipient2:T4 ARG2:T5\n"
        "E2\tSinging:T6 Purpose:E3\nE3\tThanking:T7 \n"
        "A1\tNegation E2\nA2\tTense E1 past\nR1\tLives Arg1:T1 Arg2:T8\n"
        "#1\tAnnotatorNotes E1\tA loan?\n"
    )


@pytest.fixture
def write_document(write_file):
    def write_files(text=TEXT, annotations=None):
        write_file("in/boats.txt", text)
        return write_file("in/boats.ann", format_standoff() if annotations is None else annotations)

    return write_files


def test_read_parses_events_and_counts_skipped_lines(write_document, list_annotations, caplog):
    rowed, gave, sing = read(write_document().parent)
    assert [sentence.id for sentence in (rowed, gave, sing)] == [
        f"boats.txt:{line}" for line in (1, 1.2, 3)
    ]
    assert list_annotations(gave) == [
        ("Giving", "gave back", [("Recipient", "Mia"), ("Recipient", "Pia"), ("ARG2", "the oars")])
    ]
    assert list_annotations(sing) == [
        ("Singing", "sing", [("Purpose", "thank")]),
        ("Thanking", "thank", []),
    ]
    assert [annotation.factuality for annotation in sing.annotations] == ["negated", None]
    assert rowed.all_targets
    for reason in ("argument in another sentence", "event as an argument", "relation", "entity"):
        assert f"1 × {reason}" in caplog.text


def test_round_trip_through_jsonl_preserves_document(write_document, tmp_path):
    sentences = read_annotated(write_document().with_suffix(".txt"))
    write(sentences, tmp_path / "between.jsonl")
    write(read(tmp_path / "between.jsonl"), tmp_path / "out", format="brat")
    assert (tmp_path / "out/boats.txt").read_text("utf-8") == TEXT
    written = (tmp_path / "out/boats.ann").read_text("utf-8")
    for line in format_standoff().split("\n")[:7]:
        assert line.partition("\t")[2] + "\n" in written
    assert list(read(tmp_path / "out/boats.ann")) == sentences
    assert "Singing\tPurpose*:<ANY>" in (tmp_path / "out/annotation.conf").read_text()


@pytest.mark.parametrize(
    "annotated_text",
    [TEXT, TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT.replace("🙂", "##")],
    ids=["lf", "crlf", "bom", "utf-16"],
)
def test_read_detects_offset_convention(write_document, annotated_text):
    expected = list(read(write_document()))
    windows = "\ufeff" + TEXT.replace("\n", "\r\n")
    assert (
        list(read(write_document(windows, format_standoff(annotated_text).replace("\n", "\r\n"))))
        == expected
    )


def test_read_never_splits_inside_argument(write_document, list_annotations):
    text = "We met Go. Team today. Bye."
    bounds = format_bound("T1", "Meeting", "met", text=text) + format_bound(
        "T2", "Org", "Go. Team", text=text
    )
    first, _ = read(write_document(text, bounds + "E1\tMeeting:T1 Party:T2"))
    assert list_annotations(first) == [("Meeting", "met", [("Party", "Go. Team")])]


def test_read_leaves_all_targets_unset_without_events(write_document):
    assert [sentence.all_targets for sentence in read(write_document(annotations=""))] == [
        False
    ] * 3


def test_round_trip_preserves_numbered_roles(read_content, tmp_path, list_annotations):
    sentences = read_content("a.txt", "[Mia]Party [met]*Meeting [Pia]Party2.")
    write(sentences, tmp_path / "out", format="brat")
    assert list(map(list_annotations, read(tmp_path / "out"))) == list(
        map(list_annotations, sentences)
    )


def test_write_keeps_documents_distinct_and_inside_directory(tmp_path):
    names = ["../../up.txt", "/root.txt", "a.txt", "b.txt", "a.txt"]
    sentences = [Sentence("Go.", extra={"document": name, "offset": 10**9}) for name in names]
    sentences[0].rejected = [Negative(((0, 2),), "Motion"), Negative(((0, 2),))]
    write(sentences, tmp_path / "out", format="brat")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    restored = list(read(tmp_path / "out"))
    assert [sentence.text for sentence in restored] == ["Go."] * 5
    assert restored[0].rejected == sentences[0].rejected


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ("T1\tPerson 0 3\tMia\n", "line 1: the line quotes 'Mia', but the text has 'Zoë'"),
        ("T1\tPerson 0 3\tZoë\nE1\tRowing:T2\n", "line 2: the trigger T2 has no line"),
        ("T1\tPerson 0 3\tZoë\nE1\tRowing:T1 Rower:E9\n", "the argument E9 has no line"),
        ("T1\tPerson 0 3\tZoë\n" * 2, "T1 is used twice"),
        ("T1 Person 0 3 Zoë\n", "an ID, a tab and its content"),
    ],
    ids=lambda value: value[-20:],
)
def test_read_rejects_malformed_annotations(write_file, get_read_error, annotations, cause):
    write_file("a.txt", TEXT)
    assert cause in get_read_error("a.ann", annotations)


def test_read_rejects_missing_or_oversized_text(write_file, get_read_error, monkeypatch):
    assert ".txt file of the same name" in get_read_error("a.ann", format_standoff())
    write_file("a.txt", TEXT)
    monkeypatch.setattr(brat, "MAX_DOCUMENT_CHARACTERS", 50)
    assert "over 50 characters" in get_read_error("a.ann", format_standoff())


@given(st.text("ax_-.:, Ü🙂02E", min_size=1) | st.sampled_from(["Entity", "_x002E_", "_x0041."]))
def test_escapes_are_legal_and_reversible(name):
    event_type, label = brat_names.escape_frame(name), brat_names.escape_role(name)
    assert re.fullmatch(r"\w[\w-]*", event_type, re.ASCII)
    assert re.fullmatch(r"[\w-]*[A-Za-z_-]", label, re.ASCII)
    assert brat_names.unescape_frame(event_type) == brat_names.unescape_role(label) == name
    assert brat_names.unescape_name(brat_names.escape_value(name)) == name


def test_write_escapes_names_and_read_restores_them(read_content, tmp_path, list_annotations):
    sentences = read_content("a.txt", "[Ann]ARG0 and [Bo]ARG0 [sold]*sell.01 [it]Käufer.")
    write(sentences, tmp_path / "out", format="brat")
    configuration = tmp_path / "out/annotation.conf"
    assert "sell_x002E_01\tARG0_*:<ANY>, K_x00E4_ufer*:<ANY>" in configuration.read_text()
    assert "sell_x002E_01 | sell.01" in (tmp_path / "out/visual.conf").read_text("utf-8")
    configuration.unlink()
    assert list(map(list_annotations, read(tmp_path / "out"))) == list(
        map(list_annotations, sentences)
    )


@pytest.mark.parametrize(
    ("labels", "declared", "expected"),
    [
        ("Party1 Party2", "", "Party Party"),
        ("Arg1 Arg2", "Arg*:<ANY>", "Arg Arg"),
        ("ARG0 ARG1", "", "ARG0 ARG1"),
        ("Partner_1 Partner_2", "", "Partner_1 Partner_2"),
        ("Party1 Party2", "Party1*:<ANY>, Party2*:<ANY>", "Party1 Party2"),  # As 0.2.0 wrote it.
    ],
)
def test_read_strips_filler_numbers(write_file, write_document, labels, declared, expected):
    write_file(
        "annotation.conf", f"[relations]\nR\tArg1:A, Arg2:A\n[events]\ngive.01\t{declared}\n"
    )
    bounds = (
        format_bound("T1", "give.01", "gave")
        + format_bound("T2", "A", "Mia")
        + format_bound("T3", "A", "Pia")
    )
    event = "E1\tgive.01:T1 {}:T2 {}:T3".format(*labels.split())
    (annotation,) = list(read(write_document(annotations=bounds + event)))[1].annotations
    assert annotation.frame == "give.01"
    assert [role.name for role in annotation.roles] == expected.split()
