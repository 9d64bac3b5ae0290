"""Safe output: files appear atomically, and only files that rolecast wrote are ever replaced.

A file is replaced when the user names it as the output. An output directory has a manifest of the
files that rolecast manages, with their hashes, and any other file in it is left alone.
"""

import errno
import hashlib
import io
import json
import os
import platform
import re
import shutil
import stat
import tempfile
import uuid
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from rolecast.errors import make_file_error

MANIFEST_FILE = "rolecast-files.json"
TEMPORARY_PREFIX = ".partial-"

_TEMPORARY_NAME = re.compile(
    re.escape(TEMPORARY_PREFIX) + r"(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}-.*"
)
# In these artifacts a changed file is corrupt. In any other, it is a user's edit.
_IMMUTABLE_ARTIFACTS = ("model", "base", "encoder", "download")
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def hash_file(path: Path) -> str:
    """Return a file's SHA-256 in hexadecimal.

    Args:
        path: The file.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# Temporary files


@contextmanager
def name_write_errors(path: str | Path) -> Iterator[None]:
    """Set `filename` on out-of-space errors, which a failed `write` raises without one.

    The innermost block wins, unless it names a temporary path that the user never sees.

    Args:
        path: The file or directory that the block writes to.
    """
    try:
        yield
    except OSError as error:
        if error.errno in _NO_SPACE_ERRNOS:
            # Closing a file after a failed write raises a second error, chained to the first.
            filename = error.filename or getattr(error.__context__, "filename", None)
            is_temporary = filename is None or TEMPORARY_PREFIX in str(filename)
            error.filename = str(path) if is_temporary else filename
        raise


@contextmanager
def reserve_temporary_path(directory: Path, name: str) -> Iterator[Path]:
    """Reserve a path that names its process, and delete whatever is there when the block ends.

    Args:
        directory: The parent directory.
        name: The end of the file name.

    Yields:
        A path that does not exist yet.
    """
    _remove_stale_temporaries_once(directory)
    owner = f"{_get_host_id()}-{os.getpid()}"
    path = directory / f"{TEMPORARY_PREFIX}{owner}-{uuid.uuid4().hex[:8]}-{name[-50:]}"
    try:
        with name_write_errors(directory):
            yield path
    finally:
        _remove_path(path)


def remove_stale_temporaries(directory: Path) -> None:
    """Delete the temporary files of processes on this host that have ended.

    Args:
        directory: The directory to clean. Subdirectories are not searched.
    """
    for path in directory.glob(f"{TEMPORARY_PREFIX}*"):
        match = _TEMPORARY_NAME.fullmatch(path.name)
        if match and match["host"] == _get_host_id():
            import psutil

            if not psutil.pid_exists(int(match["pid"])):
                _remove_path(path)


# Listing a store's directory for each of its shards would take quadratic time.
_remove_stale_temporaries_once = cache(remove_stale_temporaries)


@cache
def _get_host_id() -> str:
    """Identify the PID namespace too, since containers can share a host name."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition(":")[2]
    return f"{zlib.crc32(f'{platform.node()} {namespace}'.encode()):08x}"


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


class _TemporaryFileIO(io.FileIO):
    def write(self, data: Any, /) -> int:
        with name_write_errors(tempfile.gettempdir()):
            return super().write(data)


@contextmanager
def open_temporary_file() -> Iterator[BinaryIO]:
    """Open an anonymous file whose out-of-space errors name the temporary directory.

    Yields:
        A binary stream for reading and writing.
    """
    with (
        tempfile.TemporaryFile() as file,
        io.BufferedRandom(_TemporaryFileIO(file.fileno(), "r+", closefd=False)) as stream,
    ):
        yield stream


# Output files


def validate_output_file(destination: str | Path | None, inputs: object = ()) -> None:
    """Check an output file before any long computation.

    Args:
        destination: The output file. None and "-" mean standard output.
        inputs: A path, or nested lists and tuples of paths, which must not be overwritten. A
            directory stands for its files, and values that are not paths are ignored.

    Raises:
        RolecastError: If `destination` is a directory, is one of `inputs`, or is not writable.
    """
    if destination is None or str(destination) == "-":
        return
    path = Path(destination)
    if path.is_dir():
        raise make_file_error(path, None, "this is a directory. Name a file, such as out.jsonl.")
    if path.is_file() and any(_is_part_of(path, source) for source in _iter_paths(inputs)):
        raise make_file_error(path, None, "this is one of the inputs. Write to another file.")
    if not is_stream(path):
        _validate_not_read_only(path)
        validate_writable(_resolve_path(path).parent, destination)


def validate_writable(directory: Path, destination: str | Path) -> None:
    """Check that files can be created in a directory.

    Args:
        directory: The directory.
        destination: The output that will be created there, for the error message.

    Raises:
        RolecastError: If `directory` is missing or not writable.
    """
    _validate_directory_exists(directory, destination)
    _validate_not_read_only(directory)
    remove_stale_temporaries(directory)
    try:
        with reserve_temporary_path(directory, "probe") as probe:
            probe.touch()
    except OSError as error:
        message = f"cannot be written ({error.strerror}). Choose another path."
        raise make_file_error(destination, None, message) from None


def is_stream(destination: str | Path) -> bool:
    """Return whether a path is a device, pipe or open descriptor, which cannot be replaced.

    Args:
        destination: The path.
    """
    path = Path(destination)
    return _parse_descriptor(path) is not None or path.is_char_device() or path.is_fifo()


@contextmanager
def open_output(destination: str | Path) -> Iterator[BinaryIO]:
    """Open a file that appears when the block succeeds, or a stream to append to.

    Args:
        destination: A file, or a stream such as `/dev/stdout`.

    Yields:
        A binary stream for writing.
    """
    path = Path(destination)
    if not is_stream(path):
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as stream:
            yield stream
        return
    descriptor = _parse_descriptor(path)
    with (
        name_write_errors(destination),
        path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream,
    ):
        yield stream


def write_text(destination: str | Path, text: str) -> None:
    """Write UTF-8 text through `open_output`.

    Args:
        destination: A file or a stream.
        text: The content.
    """
    with open_output(destination) as stream:
        stream.write(text.encode())


@contextmanager
def write_atomically(destination: str | Path) -> Iterator[Path]:
    """Rename a temporary file to `destination` when the block succeeds.

    Args:
        destination: A file, whose mode is preserved if it exists, or a stream to copy to.

    Yields:
        The path to write.

    Raises:
        RolecastError: If `destination` is read-only, or its directory is missing.
    """
    if is_stream(destination):
        with tempfile.TemporaryDirectory() as directory, name_write_errors(directory):
            temporary_path = Path(directory, Path(destination).name)
            yield temporary_path
            with temporary_path.open("rb") as source, open_output(destination) as stream:
                shutil.copyfileobj(source, stream)
        return
    path = _resolve_path(destination)
    _validate_directory_exists(path.parent, destination)
    _validate_not_read_only(path)
    with (
        reserve_temporary_path(path.parent, path.name) as temporary_path,
        name_write_errors(destination),
    ):
        if path.is_file():
            temporary_path.touch(0o600)  # The file that it replaces may be private.
        yield temporary_path
        _replace_file(path, temporary_path)


def _replace_file(path: Path, new_path: Path) -> None:
    with suppress(OSError):  # `path` does not exist, or the file system has no modes.
        status = path.stat()
        new_path.chmod(stat.S_IMODE(status.st_mode))
        if hasattr(os, "chown"):
            os.chown(new_path, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    new_path.replace(path)


def _validate_directory_exists(directory: Path, destination: str | Path) -> None:
    if not directory.is_dir():
        raise make_file_error(destination, None, "its directory does not exist. Create it first.")


def _validate_not_read_only(path: Path) -> None:
    # The mode is checked too, because `os.access` is always true for the superuser.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise make_file_error(path, None, "is read-only. Make it writable, or choose another path.")


def _resolve_path(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _parse_descriptor(path: Path) -> int | None:
    """Return the file descriptor that a path such as `/dev/fd/3`, or a link to one, names."""
    candidates = [path, path.parent / path.readlink()] if path.is_symlink() else [path]
    for candidate in candidates:
        absolute = candidate.absolute().as_posix()
        if match := _DESCRIPTOR_PATH.fullmatch(absolute):
            return int(match[1])
        if absolute in _STANDARD_DESCRIPTORS:
            return _STANDARD_DESCRIPTORS[absolute]
    return None


def _iter_paths(inputs: object) -> Iterator[Path]:
    if isinstance(inputs, str | os.PathLike):
        yield Path("/dev/stdin" if inputs == "-" else inputs)
    elif isinstance(inputs, list | tuple | set):
        for item in inputs:
            yield from _iter_paths(item)


def _is_part_of(path: Path, source: Path, *, recursive: bool = True) -> bool:
    """Return whether `path` is the input `source`, or with `recursive` one of its files."""
    with suppress(OSError, ValueError):  # `source` may be text, or a name such as framenet:1.7.
        real_path, real_source = _resolve_path(path), _resolve_path(source)
        if recursive and source.is_dir() and real_path.is_relative_to(real_source):
            managed_files = read_managed_files(source)
            name = real_path.relative_to(real_source).as_posix()
            return not managed_files or name == MANIFEST_FILE or name in managed_files
        return source.samefile(path)
    return False


# Output directories


def validate_output_directory(
    directory: str | Path,
    artifact_type: str,
    inputs: object = (),
    *,
    legacy_files: Collection[str] = (),
) -> None:
    """Check an output directory before any long computation.

    Args:
        directory: The directory that `write_directory` will fill.
        artifact_type: What it will hold, such as "model".
        inputs: As for `validate_output_file`.
        legacy_files: As for `read_managed_files`.

    Raises:
        RolecastError: If `directory` holds something else, is one of `inputs`, has edits that
            would be overwritten, or is not writable.
    """
    path = _resolve_path(directory)
    if not path.exists():
        validate_writable(path.parent, directory)
        return
    hashes = read_managed_files(path, artifact_type, legacy_files=legacy_files)
    if path.is_file() or (not hashes and has_visible_files(path)):
        message = f"exists and is not a {artifact_type}. Choose another name."
        raise make_file_error(directory, None, message)
    files = {path / name: sha256 for name, sha256 in hashes.items() if (path / name).is_file()}
    for source in _iter_paths(inputs):
        if any(_is_part_of(output, source, recursive=False) for output in [path, *files]):
            message = "this is one of the inputs. Write to another directory."
            raise make_file_error(directory, None, message)
    for file, sha256 in files.items():
        _validate_not_read_only(file)
        if artifact_type not in _IMMUTABLE_ARTIFACTS and hash_file(file) != sha256:
            message = "has changed since rolecast wrote it. Write to another directory."
            raise make_file_error(file, None, message)
    validate_writable(path, directory)


@contextmanager
def write_directory(
    directory: str | Path, artifact_type: str, *, legacy_files: Collection[str] = ()
) -> Iterator[Path]:
    """Move a temporary directory's files into `directory` when the block succeeds.

    They replace the managed files of an earlier artifact of the same type. Other files remain.

    Args:
        directory: The output directory.
        artifact_type: What it holds, such as "model". The manifest records it.
        legacy_files: As for `read_managed_files`.

    Yields:
        The empty directory to fill.

    Raises:
        RolecastError: If `validate_output_directory` fails, or a new file would replace a user's.
    """
    validate_output_directory(directory, artifact_type, legacy_files=legacy_files)
    path = _resolve_path(directory)
    exists = path.is_dir()
    parent = path if exists else path.parent
    with reserve_temporary_path(parent, path.name) as staging, name_write_errors(directory):
        staging.mkdir(0o700 if exists else 0o777)
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        hashes = {file.relative_to(staging).as_posix(): hash_file(file) for file in files}
        hashes.pop(MANIFEST_FILE, None)
        if path.is_dir():
            old_hashes = read_managed_files(path, artifact_type, legacy_files=legacy_files)
            _merge_directory(staging, path, artifact_type, old_hashes, hashes)
        else:
            _write_manifest(staging, artifact_type, hashes)
            staging.rename(path)


def _merge_directory(
    staging: Path,
    directory: Path,
    artifact_type: str,
    old_hashes: dict[str, str],
    new_hashes: dict[str, str],
) -> None:
    for name in new_hashes:
        if name not in old_hashes and os.path.lexists(directory / name):
            _write_manifest(staging, artifact_type, new_hashes)
            backup = staging.replace(
                tempfile.mkdtemp(prefix=f"new-{artifact_type}-", dir=directory)
            )
            message = f"is not part of the old {artifact_type}. The new one is in {backup}."
            raise make_file_error(directory / name, None, message)
    # The manifest is written first, so that a crash leaves no unmanaged file and is detected.
    _write_manifest(directory, artifact_type, old_hashes | new_hashes)
    for source in sorted(staging.rglob("*")):
        destination = directory / source.relative_to(staging)
        if source.is_dir():
            destination.mkdir(exist_ok=True)
        else:
            _replace_file(destination, source)
    obsolete = {name: sha256 for name, sha256 in old_hashes.items() if name not in new_hashes}
    remove_unchanged_files(directory, obsolete)
    _write_manifest(directory, artifact_type, new_hashes)


def _write_manifest(directory: Path, artifact_type: str, hashes: dict[str, str]) -> None:
    manifest = {"kind": artifact_type, "sha256": hashes}
    write_text(directory / MANIFEST_FILE, json.dumps(manifest, indent=1))


def has_visible_files(directory: Path) -> bool:
    """Return whether a directory holds more than hidden entries such as `.git`.

    Args:
        directory: The directory.
    """
    return any(directory.glob("[!.]*"))


def read_managed_files(
    directory: Path, artifact_type: str | None = None, *, legacy_files: Collection[str] = ()
) -> dict[str, str]:
    """Read a directory's manifest.

    Args:
        directory: The directory.
        artifact_type: The type that the manifest must record, or None for any.
        legacy_files: The files to treat as managed if there is no readable manifest. Release
            0.1.0 wrote none.

    Returns:
        The SHA-256 of each managed file, by relative path.
    """
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        hashes = {str(name): str(sha256) for name, sha256 in manifest["sha256"].items()}
        escapes = any(Path(name).anchor or ".." in Path(name).parts for name in hashes)
        return hashes if not escapes and artifact_type in (None, manifest["kind"]) else {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        names = (name for name in legacy_files if (directory / name).is_file())
        return {name: hash_file(directory / name) for name in names}


def verify_directory(
    directory: str | Path, hint: str, *, editable_files: Collection[str] = ()
) -> None:
    """Check a directory's files against its manifest, if it has one.

    Args:
        directory: The directory.
        hint: The remedy, for the error message.
        editable_files: Files that the user may change or delete.

    Raises:
        RolecastError: If the manifest is unreadable, or a file is missing or has changed.
    """
    path = Path(directory)
    hashes = read_managed_files(path)
    if not hashes and (path / MANIFEST_FILE).exists():
        message = f"is damaged: {MANIFEST_FILE} cannot be read. {hint}"
        raise make_file_error(directory, None, message)
    for name, sha256 in hashes.items():
        if name in editable_files:
            continue
        if not (path / name).is_file():
            raise make_file_error(directory, None, f"is damaged: {name} is missing. {hint}")
        if hash_file(path / name) != sha256:
            raise make_file_error(directory, None, f"is damaged: {name} has changed. {hint}")


def remove_unchanged_files(directory: Path, hashes: dict[str, str]) -> None:
    """Delete the files that still have the given hashes.

    Args:
        directory: The directory that holds them.
        hashes: The expected SHA-256 of each file, by relative path.
    """
    expected = {directory / name: sha256 for name, sha256 in hashes.items()}
    files = [path for path in expected if path.is_file() and hash_file(path) == expected[path]]
    remove_files(directory, files)


def remove_files(root: Path, files: Collection[Path]) -> None:
    """Delete files, and the directories that this leaves empty.

    Args:
        root: A directory above all of `files`, which is not deleted.
        files: The files.
    """
    for file in files:
        file.unlink(missing_ok=True)
    parents = {parent for file in files for parent in file.relative_to(root).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            (root / parent).rmdir()
