import subprocess
import sys

import pytest

from rolecast.errors import RolecastError
from rolecast.utils import files
from rolecast.utils.files import reserve_temporary_path


def write_model(directory, legacy_files=(), **contents):
    with files.write_directory(directory, "model", legacy_files=legacy_files) as staging:
        for name, text in contents.items():
            path = staging / name.replace("_", "/")
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)


def read_contents(directory):
    paths = (
        path for path in directory.rglob("*") if path.is_file() and path.name != files.MANIFEST_FILE
    )
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def test_write_directory_keeps_user_files(tmp_path):
    model = tmp_path / "model"
    write_model(model, weights="1", old_part="1", kept_part="1", edited="1")
    (model / ".git").mkdir()
    user_files = {".git/HEAD": "a", ".env": "b", "model.md": "c", "kept/notes": "d", "edited": "e"}
    for name, text in user_files.items():
        (model / name).write_text(text)
    (model / "weights").chmod(0o600)
    write_model(model, weights="2", new_part="2")
    assert read_contents(model) == {**user_files, "weights": "2", "new/part": "2"}
    assert not (model / "old").exists()
    assert (model / "weights").stat().st_mode & 0o777 == 0o600
    files.verify_directory(model, "")


def test_write_directory_without_manifest_replaces_only_legacy_files(tmp_path):
    (tmp_path / "weights").write_text("1")
    (tmp_path / "lexicon.csv").write_text("mine")
    with pytest.raises(RolecastError, match="is not a model"):
        write_model(tmp_path, tensors="2")
    write_model(tmp_path, legacy_files=["weights", "absent"], tensors="2")
    assert read_contents(tmp_path) == {"lexicon.csv": "mine", "tensors": "2"}
    with pytest.raises(RolecastError, match="is not a release"):
        files.validate_output_directory(tmp_path, "release")


def test_write_directory_keeps_both_files_on_name_conflict(tmp_path):
    write_model(tmp_path, weights="1")
    (tmp_path / "extra").write_text("mine")
    with pytest.raises(RolecastError, match="The new one is in"):
        write_model(tmp_path, weights="2", extra="2")
    assert sorted(read_contents(tmp_path).values()) == ["1", "2", "2", "mine"]
    files.verify_directory(tmp_path, "")


def test_manifest_cannot_list_files_outside_directory(tmp_path):
    write_model(tmp_path / "model", weights="1")
    manifest = tmp_path / "model" / files.MANIFEST_FILE
    manifest.write_text(manifest.read_text().replace("weights", "../mine"))
    assert files.read_managed_files(tmp_path / "model") == {}


def test_verify_directory_reports_changed_file_and_allows_overwrite(tmp_path):
    write_model(tmp_path, weights="1")
    (tmp_path / "weights").write_text("7")
    with pytest.raises(RolecastError, match=r"weights has changed\. Train"):
        files.verify_directory(tmp_path, "Train it again.")
    write_model(tmp_path, weights="2")
    files.verify_directory(tmp_path, "")


def test_validate_output_directory_rejects_edited_data(tmp_path):
    with files.write_directory(tmp_path, "brat collection") as staging:
        (staging / "a.ann").write_text("ours")
    files.validate_output_directory(tmp_path, "brat collection")
    (tmp_path / "a.ann").write_text("corrected")
    with pytest.raises(RolecastError, match=r"a\.ann: has changed"):
        files.validate_output_directory(tmp_path, "brat collection")


def test_validate_output_file_rejects_inputs_and_read_only_files(tmp_path):
    path = tmp_path / "frames.csv"
    path.write_text("mine")
    (tmp_path / "link").symlink_to(path)
    for inputs in (path, [None, ("framenet:1.7", "long " * 999, str(tmp_path / "link"))], tmp_path):
        with pytest.raises(RolecastError, match="one of the inputs"):
            files.validate_output_file(path, inputs)
    with pytest.raises(RolecastError, match="directory does not exist"):
        files.validate_output_file(tmp_path / "no" / "out")
    path.chmod(0o444)
    for write in (files.validate_output_file, lambda path: files.write_text(path, "new")):
        with pytest.raises(RolecastError, match="read-only"):
            write(path)
    path.chmod(0o640)
    files.write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_output_to_open_descriptor_appends(tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    with log.open("a") as stream:
        files.write_text(f"/dev/fd/{stream.fileno()}", "new\n")
        with files.write_atomically(f"/dev/fd/{stream.fileno()}") as staging:
            staging.write_text("more\n")
    assert log.read_text() == "old\nnew\nmore\n"


def test_only_temporaries_of_dead_processes_are_removed(tmp_path):
    script = (
        "import os, sys; from rolecast.utils.files import write_atomically\n"
        "with write_atomically(sys.argv[1]) as path: path.touch(); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=False)
    (stale_path,) = tmp_path.iterdir()
    (tmp_path / ".partial-mine").touch()
    with reserve_temporary_path(tmp_path, "running") as active_path:
        active_path.touch()
        files.validate_output_file(tmp_path / "out")
        assert set(tmp_path.iterdir()) == {active_path, tmp_path / ".partial-mine"}
    assert stale_path.name.startswith(".partial-")
