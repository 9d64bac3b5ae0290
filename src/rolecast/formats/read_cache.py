"""A JSON Lines cache of parsed XML files, which is valid while the files are unchanged."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rolecast.errors import RolecastError
from rolecast.utils.cache import ensure_cache_directory, get_cache_path
from rolecast.utils.files import validate_writable, write_atomically
from rolecast.utils.logging import track_progress

_CACHE_VERSION = 3  # increment it when the output of a cached reader changes


def read_cached_rows(directory: Path, read_file: Callable[[Path], Any]) -> Iterator[Any]:
    """Read every XML file of a directory, from the cache if possible.

    Args:
        directory: The directory of XML files.
        read_file: Converts one file to a JSON-serializable value.

    Yields:
        The value of each file, in order of file name.
    """
    with os.scandir(directory) as entries:
        file_stats = sorted(
            (entry.name, (stat := entry.stat()).st_size, stat.st_mtime_ns)
            for entry in entries
            if entry.name.endswith(".xml") and not entry.name.startswith(".")
        )
    key = json.dumps([_CACHE_VERSION, str(directory.resolve()), file_stats])
    digest = hashlib.sha256(key.encode()).hexdigest()[:20]
    cache_path = get_cache_path() / "read" / f"{directory.name}-{digest}.jsonl"
    if cache_path.is_file():
        with cache_path.open(encoding="ascii") as lines:
            yield from map(json.loads, lines)
        return
    description = f"Reading {directory.parent.name}/{directory.name}"
    names = track_progress([name for name, _, _ in file_stats], description)
    rows = (read_file(directory / name) for name in names)
    try:
        validate_writable(ensure_cache_directory("read"), cache_path)
    except RolecastError:  # the cache is optional
        yield from rows
        return
    with (
        write_atomically(cache_path) as temporary_path,
        temporary_path.open("w", encoding="ascii") as stream,
    ):
        for row in rows:
            stream.write(json.dumps(row, separators=(",", ":")) + "\n")
            yield row
