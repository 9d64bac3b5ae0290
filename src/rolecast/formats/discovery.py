"""Discovery and naming of the files to read in a directory or archive."""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.compression import strip_compression_extension
from rolecast.formats.detection import detect_format, has_data_extension
from rolecast.formats.registry import FORMATS, find_format_by_extension
from rolecast.formats.sources import Pipe, Source
from rolecast.utils.files import MANIFEST_FILE

LABELING_CONFIG_FILE = "labeling-config.xml"  # written beside the tasks of Label Studio

# The files that identify rolecast's own output directories, which hold no input.
_ARTIFACT_MARKERS = {"manifest.json": "a parsed store", "model.json": "a trained model"}
_ARCHIVE_EXTENSIONS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_README_NAME = re.compile(r"readme(?:\.(?:txt|text|md))?", re.IGNORECASE)
_LICENSE_NAME = re.compile(r"(?i:copying|licen[cs]e)(?:\.(?:txt|text|md))?|.*LICEN[CS]E.*")


class SourceNames:
    """Gives each file of one read a distinct name, which its sentence IDs start with.

    Args:
        prefixes: The name prefix of each input, from `compute_name_prefixes`.
    """

    def __init__(self, prefixes: dict[Path, str]) -> None:
        """Start with no name assigned."""
        self._prefixes = prefixes
        self._locations: dict[str, str] = {}

    def assign_names(self, item: str | Path, sources: Iterable[Source]) -> Iterator[Source]:
        """Rename the sources whose name another file has.

        Args:
            item: The input that `sources` belong to.
            sources: The sources, which are modified in place.

        Yields:
            Each source.
        """
        prefix = self._prefixes.get(Path(item), "")
        for source in sources:
            location = os.path.abspath(source.display_name)  # noqa: PTH100
            parents = list(Path(location).parts[1 : -len(Path(source.name).parts)])
            name = prefix + source.name
            # Members of archives and paths from an iterator have no precomputed prefix.
            while self._locations.setdefault(name, location) != location:
                name = f"{parents.pop() if parents else len(self._locations)}/{name}"
            source.name = name
            yield source


def compute_name_prefixes(items: Iterable[str | Path]) -> dict[Path, str]:
    """Find the fewest parent directories that make the file names of several inputs distinct.

    Args:
        items: The input files and directories.

    Returns:
        A prefix such as "2001/" for each input that shares a file name with another.
    """
    paths = {Path(item): Path(os.path.abspath(item)) for item in items}  # noqa: PTH100
    if len(paths) < 2:
        return {}
    file_names: dict[Path, set[str]] = {}
    parents: dict[Path, list[str]] = {}
    for path in filter(os.path.exists, paths.values()):
        directory = path if path.is_dir() else path.parent
        members = _walk_directory(path, Counter()) if path.is_dir() else [path]
        file_names[path] = {member.relative_to(directory).as_posix() for member in members}
        parents[path] = list(directory.parts[1:])
    prefixes = dict.fromkeys(file_names, "")
    while True:
        counts = Counter(prefixes[path] + name for path in prefixes for name in file_names[path])
        colliding = [
            path
            for path, prefix in prefixes.items()
            if parents[path] and any(counts[prefix + name] > 1 for name in file_names[path])
        ]
        if not colliding:
            return {item: prefixes[path] for item, path in paths.items() if prefixes.get(path)}
        for path in colliding:
            prefixes[path] = f"{parents[path].pop()}/{prefixes[path]}"


def iter_sources(item: str | Path, column: str | None, warnings: Counter[str]) -> Iterator[Source]:
    """Expand one input into the files to read.

    Args:
        item: A file, directory, tar archive, named pipe, or `-` for standard input.
        column: The table column or JSON Lines field that holds raw text.
        warnings: Counts the skipped files. Each source shares it.

    Yields:
        Each source. An archive member or a pipe is valid only until the iterator advances.

    Raises:
        RolecastError: If `item` does not exist, has no readable file or cannot be unpacked.
    """
    path, is_stdin = Path(item), str(item) == "-"
    if is_stdin or (os.path.exists(path) and path.is_fifo()):  # noqa: PTH110
        with ExitStack() as stack:
            stream = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
            spool_path = Path(stack.enter_context(TemporaryDirectory()), "stdin")
            yield Source(spool_path, "standard input", "stdin", column, warnings, Pipe(stream))
        return
    for file in list_data_files(path, warnings):
        if _is_archive(file):
            yield from _iter_archive_sources(file, column, warnings)
        else:
            name = file.name if file == path else file.relative_to(path).as_posix()
            yield Source(file, str(file), strip_compression_extension(name), column, warnings)


def list_data_files(path: Path, warnings: Counter[str]) -> list[Path]:
    """List the readable files of an input.

    Args:
        path: A file, or a directory to search recursively.
        warnings: Counts the skipped files.

    Returns:
        The files, sorted by name.

    Raises:
        RolecastError: If `path` does not exist, is a store or a model, or has no readable file.
    """
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        hint = " If it is a sentence, end it with a full stop." if " " in path.name else ""
        message = f"there is no such file or directory. Check the name.{hint}"
        raise make_file_error(path, None, message)
    if not path.is_dir():
        return [path]
    if artifact := _describe_artifact(path):
        message = f"this is {artifact}, but a file or directory of sentences is expected here."
        raise make_file_error(path, None, message)
    paths = _drop_documentation(list(_walk_directory(path, warnings)), warnings)
    if not paths:
        message = "the directory holds no text, document, table or annotation file to read."
        raise make_file_error(path, None, message)
    return paths


def list_paired_files(path: Path) -> list[Path]:
    """Return a file and its companion, if it has one, such as the `.txt` of a brat `.ann` file.

    Args:
        path: The primary file.
    """
    format = find_format_by_extension(path.name)
    extension = format.companion_extension if format else ""
    if extension and path.with_suffix(extension).is_file():
        return [path, path.with_suffix(extension)]
    return [path]


def find_primary_file(path: Path) -> Path | None:
    """Return the file whose companion a file is, such as the `.ann` of a brat `.txt`, or None.

    Args:
        path: The possible companion.
    """
    candidates = (
        path.with_suffix(extension)
        for format in FORMATS.values()
        if format.companion_extension and format.companion_extension == path.suffix
        for extension in format.extensions.split()
    )
    return next(filter(Path.is_file, candidates), None)


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVE_EXTENSIONS)


def _iter_archive_sources(
    archive: Path, column: str | None, warnings: Counter[str]
) -> Iterator[Source]:
    with TemporaryDirectory() as directory:
        _extract_archive(archive, Path(directory), warnings)
        for file in _drop_documentation(list(_walk_directory(Path(directory), warnings)), warnings):
            name = file.relative_to(directory).as_posix()
            yield Source(
                file, f"{archive}/{name}", strip_compression_extension(name), column, warnings
            )


def _extract_archive(archive: Path, directory: Path, warnings: Counter[str]) -> None:
    """Extract only the regular files. `extractall(filter=...)` requires Python 3.11.4."""
    import tarfile

    try:
        with (
            Source.from_path(archive).open() as stream,
            tarfile.open(fileobj=stream, mode="r|") as members,
        ):
            for member in members:
                path = (directory / member.name.lstrip("/")).resolve()
                if not path.is_relative_to(directory.resolve()):
                    raise tarfile.TarError(f"{member.name} lies outside it")
                if member.isfile() and (content := members.extractfile(member)):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                elif not member.isdir():
                    warnings["link or device in an archive"] += 1
    except (tarfile.TarError, OSError) as error:
        raise make_file_error(archive, None, f"it cannot be unpacked ({error}).") from None


def _walk_directory(directory: Path, warnings: Counter[str]) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "~$")):
            warnings["hidden file or directory"] += 1
        elif path.is_dir():
            if artifact := _describe_artifact(path):
                warnings[f"directory that is {artifact}"] += 1
            elif not directory.resolve().is_relative_to(path.resolve()):  # avoids a symlink cycle
                yield from _walk_directory(path, warnings)
        elif path.name in (MANIFEST_FILE, LABELING_CONFIG_FILE) or find_primary_file(path):
            continue
        elif path.is_file() and (has_data_extension(path.name) or _is_archive(path)):
            yield path
        else:
            warnings[f"file of a kind that is not read ({path.suffix or path.name})"] += 1


def _drop_documentation(paths: list[Path], warnings: Counter[str]) -> list[Path]:
    """Drop READMEs beside other files, and licenses beside data that is not raw text."""
    readmes = {path for path in paths if _README_NAME.fullmatch(path.name)}
    licenses = {path for path in paths if _LICENSE_NAME.fullmatch(path.name) and _is_raw_text(path)}
    data_paths = [path for path in paths if path not in readmes and path not in licenses]
    if not data_paths:
        return paths
    is_text_corpus = bool(licenses) and any(map(_is_raw_text, data_paths))
    dropped = readmes if is_text_corpus else readmes | licenses
    warnings.update(f"documentation of the data ({path.name})" for path in sorted(dropped))
    return [path for path in paths if path not in dropped]


def _is_raw_text(path: Path) -> bool:
    try:
        if _is_archive(path):
            return False
        return bool(FORMATS[detect_format(Source.from_path(path))].unannotated_name)
    except RolecastError:  # reported when the file is read
        return False


def _describe_artifact(directory: Path) -> str | None:
    for file_name, description in _ARTIFACT_MARKERS.items():
        if (directory / file_name).is_file():
            return description
    return None
