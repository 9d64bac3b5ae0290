"""bz2 and xz around inputs and outputs, and the limit on their expansion."""

import bz2
import io
import lzma
import random
import sys
import tarfile

import pytest

from rolecast import RolecastError, Sentence
from rolecast.formats import compression, read, write

pytestmark = pytest.mark.parametrize(
    ("extension", "compress"), [(".bz2", bz2.compress), (".xz", lzma.compress)]
)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx"])
def test_compressed_output_reads_back(tmp_path, extension, compress, name):
    path = tmp_path / (name + extension)
    write([Sentence("Ann left.")], path)
    assert path.read_bytes()[:3] == compress(b"")[:3]
    (sentence,) = read(path)
    assert (sentence.text, sentence.id.partition(":")[0]) == ("Ann left.", name)


def test_read_decompresses_standard_input(monkeypatch, extension, compress):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(compress(b"<p>Ann left."))))
    assert [sentence.text for sentence in read("-")] == ["Ann left."]


def test_read_names_damaged_file(get_read_error, extension, compress):
    content = compress(b"Ann left.")
    assert "is damaged" in get_read_error("a" + extension, content[:-8])
    assert "is damaged" in get_read_error("a" + extension, content[:12] + bytes(40))


def test_read_limits_expansion(monkeypatch, write_file, extension, compress):
    monkeypatch.setattr(compression, "UNCHECKED_BYTES", 50_000)
    monkeypatch.setattr(compression, "MAX_RATIO", 5)
    repetitive = b"Ann left.\n" * 40_000
    with pytest.raises(RolecastError, match="unpacks to over 50,000 bytes"):
        next(read(write_file("a.txt" + extension, compress(repetitive))))

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as members:
        members.add(write_file("a.txt", repetitive), "a.txt")
    with pytest.raises(RolecastError, match="unpacks to over"):
        next(read(write_file("a.tar" + extension, compress(archive.getvalue()))))

    varied = random.Random(0).randbytes(30_000).hex("\n", 30).encode()
    assert len(list(read(write_file("b.txt" + extension, compress(varied))))) == 1_000
    with pytest.raises(RolecastError, match="unpacks to over"):
        list(read(write_file("c.txt" + extension, compress(varied + repetitive))))
