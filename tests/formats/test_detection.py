"""Documents are detected by their content, and unsupported formats are never read as prose."""

import gzip

import pytest

from rolecast.formats import read

MAIL = "From: Ann <ann@example.org>\nSubject: Van,\n and keys\n\nAnn left.\n"
DOCUMENTS = [
    "<!DOCTYPE html>\n<html><body>Ann left.</body></html>",
    '<?xml version="1.0"?>\n<html xmlns="x"><p>Ann left.</p></html>',
    "\ufeff<P class=a>Ann&#32;left.</P>",
    MAIL,
    "From ann Mon May 3 2021\r\nReceived: by a\r\n\tfor b\r\n" + MAIL,
    r"{\rtf1\ansi \'41nn left.\par}",
    "1\n00:00:01,000 --> 00:00:03,000\nAnn left.\n",
    "WEBVTT\n\n00:01.000 --> 00:03.000\nAnn left.\n",
    gzip.compress(rb"{\rtf1 Ann left.}"),
]
UNSUPPORTED = [
    ("a Zstandard file", b"\x28\xb5\x2f\xfd\x00"),
    ("a zip file", b"\xd0\xcf\x11\xe0\x00"),
    ("a subtitles file", "[Script Info]\nTitle: Van\n"),
    ("a subtitles file", "0:00:01.000,0:00:03.000\nAnn left.\n"),
]


@pytest.mark.parametrize("name", ["a", "a.txt", "a.csv"])
@pytest.mark.parametrize("content", DOCUMENTS, ids=range(len(DOCUMENTS)))
def test_read_detects_document_by_content(read_content, name, content):
    assert [sentence.text for sentence in read_content(name, content)] == ["Ann left."]


@pytest.mark.parametrize("name", ["a", "a.txt", "a.csv"])
@pytest.mark.parametrize(("description", "content"), UNSUPPORTED, ids=range(len(UNSUPPORTED)))
def test_read_rejects_unsupported_format_by_name(get_read_error, name, description, content):
    assert f"this is {description}" in get_read_error(name, content)


def test_read_detects_html_without_leading_tag(read_content):
    assert read_content("a.html", "Smith &amp; Sons left.")[0].text == "Smith & Sons left."
    assert read_content("a.txt", "Ann left.<br>\nBo came.<br>\n")[1].text == "Bo came."


def test_read_detects_seeds_in_markdown_file(read_content, list_annotations):
    (seed,) = read_content("seeds.md", "[Ann]Theme [left]*Departing.\n")
    assert list_annotations(seed) == [("Departing", "left", [("Theme", "Ann")])]


def test_read_counts_unsupported_files_in_directory(write_file, tmp_path, caplog):
    for index, (_, content) in enumerate(UNSUPPORTED):
        write_file(f"corpus/{index}.txt", content)
    write_file("corpus/2a.txt", "Bo came.")
    assert [sentence.text for sentence in read(tmp_path / "corpus")] == ["Bo came."]
    assert "2 × file of a kind that is not read (a subtitles file" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Ann: I left.\nBo: I came.",
        "From: the board\nTo: all staff",
        "PAR1 binds it.",
        "BZh1 binds it.",
        "Use <p> here.",
    ],
)
def test_read_accepts_prose_that_resembles_markup(read_content, text):
    sentences = read_content("a.txt", text)
    assert " ".join(sentence.text for sentence in sentences).split() == text.split()
