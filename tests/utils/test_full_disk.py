"""An out-of-space error names the file or directory that could not be written."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from toy import generate_treebank

import rolecast

resource = pytest.importorskip("resource")
MAX_FILE_BYTES = 2_000


@contextmanager
def expect_write_error():
    """Limit the size of every file, which makes `write` fail as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="File too large") as error_info:
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, limits[1]))
        try:
            yield error_info
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("name", "format"), [("out.jsonl", None), ("out.jsonl.gz", None), ("out", "brat")]
)
def test_write_error_names_output(name, format, tmp_path):
    with expect_write_error() as error_info:
        rolecast.formats.write(generate_treebank(300, 0), tmp_path / name, format=format)
    assert error_info.value.filename == str(tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "format"), [("out.conllu", None), ("out.csv", "events"), ("out.xlsx", None)]
)
def test_write_error_names_temporary_directory(name, format, tmp_path):
    with expect_write_error() as error_info:
        rolecast.formats.write(generate_treebank(300, 0), tmp_path / name, format=format)
    assert error_info.value.filename == tempfile.gettempdir()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_write_error_names_device():
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        rolecast.formats.write(generate_treebank(2, 0), "/dev/full")


@pytest.mark.slow
def test_write_error_names_model_directory_or_cache(kitchen_model, tmp_path, isolated_cache):
    model, sentences = rolecast.load(kitchen_model), ["Ann baked a pie."] * 50
    model.label(sentences)  # loads the compiled code before files are limited
    with expect_write_error() as error_info:
        model.save(tmp_path / "model")
    assert error_info.value.filename == str(tmp_path / "model")
    with expect_write_error() as error_info:
        rolecast.label(kitchen_model, sentences, tmp_path / "out.jsonl", workers=1)
    assert Path(error_info.value.filename).is_relative_to(isolated_cache / "labelled")
    with expect_write_error() as error_info:
        rolecast.check(["[Ann]Cook [baked]*Cooking."], generate_treebank(50, 0), workers=1)
    assert Path(error_info.value.filename).is_relative_to(isolated_cache)
