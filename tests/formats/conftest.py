"""Fixtures that write and read small files in a temporary directory."""

import logging

import pytest

from rolecast import RolecastError
from rolecast.formats import read
from rolecast.formats.framenet import writer as framenet_writer


@pytest.fixture(autouse=True)
def _isolate_framenet_and_capture_logs(monkeypatch, caplog):
    monkeypatch.setattr(framenet_writer, "_find_installed_release", lambda: None)
    caplog.set_level(logging.INFO, "rolecast")


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes a file from text or bytes."""

    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.fixture
def read_content(write_file):
    """Return a function that writes a file and returns its sentences."""
    return lambda name, content, **options: list(read(write_file(name, content), **options))


@pytest.fixture
def get_read_error(read_content):
    """Return a function that reads a malformed file and returns the error message."""

    def get_error_message(name, content, **options):
        with pytest.raises(RolecastError) as error:
            read_content(name, content, **options)
        return str(error.value)

    return get_error_message


@pytest.fixture
def list_annotations():
    """Return a function that lists each annotation's frame, target words and role words."""
    return lambda sentence: [
        (
            annotation.frame,
            sentence.words(annotation.target),
            [(role.name, sentence.words(role.spans)) for role in annotation.roles],
        )
        for annotation in sentence.annotations
    ]
