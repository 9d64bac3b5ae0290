"""Strings as inputs. A misspelled path is never read as text."""

import pytest

from rolecast import RolecastError, Sentence
from rolecast.formats import list_input_paths, read, read_annotated, write

SEED = "[Mia]Donor [gave]*Giving [the keys]Theme"


@pytest.fixture(autouse=True)
def _use_temporary_working_directory(tmp_path, monkeypatch, write_file):
    monkeypatch.chdir(tmp_path)
    write_file("all the annual reports/a.txt", "From a file.")
    write_file("corpus/a.txt", "From a file.")


@pytest.mark.parametrize(
    ("data", "texts"),
    [
        ("It rained. We left.", ["It rained.", "We left."]),
        ("mia gave the keys to mark", ["mia gave the keys to mark"]),
        (
            ["lol", "It rained.", "", "50/50 odds", "..."],
            ["lol", "It rained.", "50/50 odds", "..."],
        ),
        (iter(["下雨了。", "ok"]), ["下雨了。", "ok"]),
        (("It rained.", "corpus", Sentence("Hi")), ["It rained.", "From a file.", "Hi"]),
        ("**[Mon]** It rained.", ["**[Mon]** It rained."]),
        ("", []),
    ],
)
def test_read_accepts_text_strings(data, texts):
    assert [sentence.text for sentence in read(data)] == texts


def test_read_accepts_bracket_notation_strings(list_annotations):
    gave, left = read_annotated([SEED, "Mia gave [the keys]*Key", "She [left]*- a tip."])
    assert [frame for frame, _, _ in list_annotations(gave)] == ["Giving", "Key"]
    assert left.rejected == [(((4, 8),), "")]
    assert [sentence.text for sentence in read(SEED, format="text")] == [SEED]
    with pytest.raises(RolecastError, match=r"'\[Mia \[gave\]\*Giving', line 1: .* never closed"):
        read_annotated("[Mia [gave]*Giving")


@pytest.mark.parametrize(
    "name", ["corpsu", "seeds.txxt", "my own new seeds.txt", "data/seeds", "seeds.csv.", "~/a"]
)
def test_read_rejects_misspelled_path(name):
    for data in (name, [name], ["It rained.", name]):
        with pytest.raises(RolecastError, match="no such file"):
            list(read(data))


def test_read_rejects_misspelled_path_with_spaces():
    for name in ("all the anual reports", "my corpus"):
        with pytest.raises(RolecastError, match="no such file"):
            list(read([name]))


@pytest.mark.parametrize("data", [None, [7], {"text": "Hi"}, [["It rained."]], b"It rained."])
def test_read_rejects_unsupported_types(data):
    with pytest.raises(RolecastError, match="Expected sentences"):
        list(read(data))


def test_write_does_not_consume_iterator_during_validation():
    class Progress:
        sentences = iter([Sentence("Hi")])

        def __iter__(self):
            return self.sentences

    write(Progress(), "out.jsonl")
    assert [sentence.text for sentence in read("out.jsonl")] == ["Hi"]
    assert list_input_paths(("corpus", "It rained.", Sentence("Hi"))) == ["corpus"]
