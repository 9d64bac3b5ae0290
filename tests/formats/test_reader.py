"""Reading of directories, archives and long records, and writing of output files."""

import gzip
import io
import json
import shutil
import subprocess
import sys
import tarfile

import pytest

import rolecast
from rolecast import Annotation, Role, RolecastError, Sentence
from rolecast.formats import list_source_files, read, read_annotated, validate_destination, write

SEED = "[Mia]Donor [gave]*Giving [the keys]Theme.\n"


def test_read_directory_sorts_files_and_skips_non_data(write_file, tmp_path, caplog):
    expected_files = [
        write_file("c/a/z.txt.gz", gzip.compress(b"One.")),
        write_file("c/b.jsonl", '{"text": "Two."}'),
    ]
    for name in ("README.md", ".hidden.txt", "~$b.xlsx", "a.png", "m/model.json"):
        write_file(f"c/{name}", "Not this.")
    assert [sentence.id for sentence in read(tmp_path / "c")] == ["a/z.txt:1", "b.jsonl:1"]
    assert list_source_files(tmp_path / "c") == expected_files
    assert "1 × file of a kind that is not read (.png)" in caplog.text
    archive = shutil.make_archive(tmp_path / "c", "xztar", tmp_path / "c")
    assert list(read(archive)) == list(read(tmp_path / "c"))


def test_read_rejects_archive_member_outside_directory(get_read_error):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("../outside.txt"))
    assert "lies outside it" in get_read_error("a.tar", stream.getvalue())


def test_read_accepts_stdin_and_sentence_objects(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(SEED.encode()))))
    sentence = Sentence("Hi")
    seed, passed = read(["-", sentence])
    assert (seed.id, seed.annotations[0].frame) == ("stdin:1", "Giving")
    assert passed is sentence


def test_read_annotated_warns_about_case_variants(write_file, caplog):
    read_annotated(write_file("a.txt", SEED + "[Pia]donor [gave]*Giving.\nI [gave]*GIVING."))
    assert "'Giving' and 'GIVING' count as two frames" in caplog.text
    assert "'Donor' and 'donor' count as two roles of Giving" in caplog.text


def test_read_format_overrides_detection(read_content, get_read_error):
    assert read_content("a.txt", SEED, format="text")[0].text == SEED.strip()
    assert "Choose bnc, brackets" in get_read_error("a.txt", SEED, format="yaml")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "Mia gave the keys.", "is raw text, but annotated sentences are expected"),
        ("a.jsonl", '{"text": "Hi"}', "none of its 1 sentences is annotated"),
        ("a.jsonl", "", "is empty"),
        ("a.html", "<p>Ann left.</p>", "is an HTML file"),
        ("store/manifest.json", "{}", "is a parsed store, but"),
        ("model/model.json", "{}", "is a trained model, but"),
    ],
)
def test_read_annotated_rejects_unannotated_input(write_file, tmp_path, name, content, message):
    write_file(name, content)
    with pytest.raises(RolecastError, match=message):
        read_annotated(tmp_path / name.split("/")[0])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.doc", "no format"),
        ("absent/out.jsonl", "directory does not exist"),
        ("in/../in/seeds.txt", "one of the inputs"),
    ],
)
def test_validate_destination_rejects_invalid_path(write_file, tmp_path, name, cause):
    seeds = write_file("in/seeds.txt", SEED)
    for inputs in ([seeds], ("It rained.", str(seeds)), seeds.parent):
        with pytest.raises(RolecastError, match=cause):
            validate_destination(tmp_path / name, inputs=inputs)


def test_convert_failure_keeps_existing_output(write_file, tmp_path):
    seeds, output = (
        write_file("seeds.txt", SEED * 2 + "[broken]*A [x"),
        write_file("out.jsonl", "old"),
    )
    for data in (seeds, tmp_path / "absent.txt"):
        with pytest.raises(RolecastError):
            rolecast.convert(data, output)
    assert output.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [output, seeds]


def test_write_gzip_is_reproducible(tmp_path):
    for name in ("a.jsonl.gz", "b.jsonl.gz"):
        write([Sentence("Hi")], tmp_path / name)
    assert (tmp_path / "a.jsonl.gz").read_bytes() == (tmp_path / "b.jsonl.gz").read_bytes()


def test_write_logs_losses(read_content, tmp_path, caplog):
    roles = [{"name": "A", "spans": [[0, 3]]}, {"name": "B", "spans": [[2, 5]]}]
    roles.append({"name": "C", "spans": [[0, 1]], "rank": 2})
    record = {
        "text": "a b c d",
        "genre": "x",
        "annotations": [{"target": [[6, 7]], "roles": roles}],
    }
    write(read_content("a.jsonl", json.dumps(record)), tmp_path / "out.txt")
    for loss in ('field "genre"', "span that crosses another", "role of rank 2"):
        assert f"1 × {loss}" in caplog.text


@pytest.mark.slow
def test_convert_command_imports_no_heavy_modules():
    script = (
        "import sys; from rolecast.cli import app; app(['convert', '-'], standalone_mode=False); "
        "assert not {'spacy', 'lxml', 'openpyxl', 'pyarrow', 'filelock'} & set(sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], input=SEED, text=True, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["text"] == "Mia gave the keys."


def test_read_skips_licenses_only_beside_annotated_data(write_file, tmp_path, caplog):
    names = ["LICENSEE.txt", "SALE.txt", "SOFTWARE_LICENSE.txt", "license.txt"]
    for name in names:
        write_file(f"contracts/{name}", "Ek signed.")
    ids = [sentence.id for sentence in read(tmp_path / "contracts")]
    assert ids == [f"{name}:1" for name in names]
    write_file("data/seeds.txt", SEED)
    write_file("data/X-LICENSE.txt", "All rights reserved.")
    assert [sentence.id for sentence in read(tmp_path / "data")] == ["seeds.txt:1"]
    assert "1 × documentation of the data (X-LICENSE.txt)" in caplog.text


def test_read_gives_same_named_files_distinct_ids(write_file, tmp_path):
    paths = [
        write_file(name, "Ek rowed.") for name in ("x/a/n.txt", "y/a/n.txt", "b/n.txt", "b/m.txt")
    ]
    expected = ["x/a/n.txt:1", "y/a/n.txt:1", "b/n.txt:1", "m.txt:1"]
    assert [sentence.id for sentence in read(paths)] == expected
    directories = [tmp_path / "x/a", tmp_path / "y/a"]
    assert [sentence.id for sentence in read(directories)] == expected[:2]
    archives = [shutil.make_archive(path, "tar", path) for path in directories]
    assert len({sentence.id for sentence in read(iter(paths + archives))}) == 6


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.brackets", None])
def test_read_splits_long_record(write_file, caplog, name):
    text = " ".join(["Ek sold the ferry."] * 700)
    content = {"a.jsonl": json.dumps({"text": text}), "a.csv": f"text\n{text}"}.get(name, text)
    sentences = list(read(write_file(name, content) if name else Sentence(text, "r")))
    assert [sentence.text for sentence in sentences] == ["Ek sold the ferry."] * 700
    assert len({sentence.id for sentence in sentences}) == 700
    assert sentences[1].extra["offset"] == 19
    assert "1 × record over 10,000 characters, split into sentences" in caplog.text


def test_read_keeps_large_fields_only_with_first_sentence():
    text, fields = " ".join(["Ek sold the ferry."] * 700), {"year": 1974, "html": "x" * 50_000}
    first, second, *_ = read(Sentence(text, "r", extra=fields | {"columns": fields}))
    assert first.extra == {"row": "r", "offset": 0, **fields, "columns": fields}
    assert second.extra == {"row": "r", "offset": 19, "year": 1974, "columns": {"year": 1974}}


def test_read_keeps_annotations_of_long_record(list_annotations, caplog):
    text = " ".join(["Ek sold the ferry."] * 700)
    across_sentences = Annotation("Sale", ((22, 26),), (Role("Goods", ((46, 55),)),))
    too_wide = Annotation("Sale", ((3, 7),), (Role("Goods", ((len(text) - 6, len(text) - 1),)),))
    sentences = list(read(Sentence(text, "r", [across_sentences, too_wide])))
    assert len(sentences) == 699
    assert list_annotations(sentences[1]) == [("Sale", "sold", [("Goods", "the ferry")])]
    assert "1 × annotation that fits no sentence" in caplog.text
