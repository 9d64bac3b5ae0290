"""Streaming input from pipes, and streaming output."""

import io
import os
import select
import sys

import pytest

from rolecast import Sentence
from rolecast.formats import read, write


@pytest.fixture
def write_stdin(monkeypatch):
    """Return a function that writes to standard input. A read that would block raises instead."""
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(read_descriptor, False)
    original_select = select.select
    monkeypatch.setattr(
        select,
        "select",
        lambda readers, writers, errors, timeout: original_select(
            readers, writers, errors, timeout
        ),
    )
    with open(read_descriptor) as stdin, open(write_descriptor, "wb", buffering=0) as writer:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda text: writer.write(text.encode()) if text else writer.close()


@pytest.mark.parametrize(
    ("lines", "texts"),
    [
        (["It rained.\n", "mia gave the keys\r\n"], ["It rained.", "mia gave the keys"]),
        (['{"text": "Zoë"}\n', '\n{"text": "Åsa"}\n'], ["Zoë", "Åsa"]),
    ],
)
def test_read_yields_each_piped_line_immediately(write_stdin, lines, texts):
    sentences = read("-")
    for line, text in zip(lines, texts, strict=True):
        write_stdin(line)
        assert next(sentences).text == text
    write_stdin("")
    assert list(sentences) == []


def test_read_keeps_wrapped_sentence_across_pause(write_stdin):
    sentences = read("-")
    start = "The ferry left the harbour before dawn and took\nthe mail to the outer islands.\n"
    write_stdin(start + "Nobody on board had seen the captain since the\n")
    assert next(sentences).text == start.strip()
    write_stdin("storm.\n")
    second = next(sentences)
    assert second.text == "Nobody on board had seen the captain since the\nstorm."
    assert (second.id, second.extra["offset"]) == ("stdin:3", len(start))


def test_read_detects_piped_table(write_stdin, list_annotations):
    write_stdin("sentence\ttarget\tframe\nIt fell.\tfell\tMotion\n")
    write_stdin("")
    assert [list_annotations(sentence) for sentence in read("-")] == [[("Motion", "fell", [])]]


def test_write_flushes_each_sentence(monkeypatch):
    output = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output))

    def generate_sentences():
        yield Sentence("One")
        yield Sentence(f"{len(output.getvalue().splitlines())} before")

    write(generate_sentences(), "-")
    assert b"1 before" in output.getvalue()


def test_write_appends_to_file_descriptor(write_file):
    log_path = write_file("log", "earlier\n")
    with log_path.open("a") as stream:
        write([Sentence("Hi", "1")], f"/dev/fd/{stream.fileno()}", format="csv")
    assert log_path.read_text().startswith("earlier\nid,sentence")
