"""Fill, list and clear the cache."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rolecast.corpus.shards import INDEX_FILE, INPUT_DIRECTORY_PATTERN, INPUT_FILE_PATTERN
from rolecast.utils.cache import get_cache_path, is_default_cache
from rolecast.utils.downloads import NLTK_CORPORA, PIPELINE_NAME, download_resource
from rolecast.utils.files import (
    MANIFEST_FILE,
    read_managed_files,
    remove_files,
    remove_stale_temporaries,
    remove_unchanged_files,
)
from rolecast.utils.logging import logger


class _Section(NamedTuple):
    """A top-level directory of the cache.

    Attributes:
        description: What an entry is.
        is_download: Whether clearing it requires `downloads=True`.
        pattern: Matches rolecast's files that are in no manifest. Other files are not deleted,
            since `ROLECAST_CACHE` may name a directory with the user's own files.
        legacy_pattern: Matches downloads of release 0.1.0. It applies only in the default cache,
            where no one else can have created them.
    """

    description: str
    is_download: bool = False
    pattern: str | None = None
    legacy_pattern: str | None = None


_SHARD = rf"{INPUT_DIRECTORY_PATTERN.pattern}/(?:{INPUT_FILE_PATTERN.pattern})"
_TEACHER = "judge-[0-9a-f]{32}"
_SECTIONS = {
    "stores": _Section(
        "parses",
        pattern=rf"{_SHARD}|framenet-1\.7-.+-[0-9a-f]{{8}}/(?:{_SHARD}|manifest\.json|store\.lock)",
    ),
    "labelled": _Section(
        "an unfinished run",
        pattern=rf"[0-9a-f]{{32}}/\.?[0-9a-f]{{32}}\.(?:json|lock)|{_TEACHER}\.(?:jsonl|lock)",
    ),
    "read": _Section("FrameNet, as read", pattern=r"\w+-[0-9a-f]{20}\.jsonl"),
    "pipelines": _Section("a download", True, legacy_pattern=rf"(?:{PIPELINE_NAME.pattern})/.+"),
    "corpora": _Section(
        "a download", True, legacy_pattern=rf"(?:{'|'.join(NLTK_CORPORA.values())})/.+"
    ),
    "encoders": _Section("a download", True),
    "channel": _Section(
        "an index",
        True,
        r"[0-9a-f]{8}\.(?:json|info\.json|lock|shards-cache-v1)|shards-v1/[0-9a-f]{64}\.msgpack",
    ),
    "models": _Section(
        "a built model",
        True,
        r"framenet-1\.[57]-v1/(?:model\.json|(?:lexicon|labeler)\.(?:json|safetensors))",
    ),
}
# Temporary files of release 0.1.0, whose names do not identify a process.
_LEGACY_TEMPORARIES = (".partial-????????/argument", ".partial-????????/input-[0-9]*.jsonl")


class CacheEntry(NamedTuple):
    """A file or directory in the cache.

    Attributes:
        path: Its path.
        size: Its size in bytes.
        what: A description.
    """

    path: Path
    size: int
    what: str


def download(name: str) -> Path:
    """Download ahead of time what a command would download on first use.

    Args:
        name: "framenet:1.7", "framenet:1.5", "wordnet", a spaCy pipeline, or a bundled model for
            its encoder. "framenet:1.7" means the data; that model uses the encoder of "propbank".

    Returns:
        The directory that holds it.

    Raises:
        RolecastError: If `name` is unknown, or the download fails.
    """
    from rolecast.labelers.encoder import backbone, bundled

    if name.lower() in NLTK_CORPORA or name.lower() not in bundled.BUNDLED_MODEL_NAMES:
        return download_resource(name)
    source = bundled.load_bundled_labeler(name.lower()).base.backbone.source
    if isinstance(source, backbone.EncoderSpec):
        return backbone.prepare_encoder(source)
    return bundled.MODELS_DIRECTORY


def cache(*, clear: bool = False, downloads: bool = False) -> list[CacheEntry]:
    """List the cache, or clear it. Only files that rolecast wrote are deleted.

    Args:
        clear: Delete parses and unfinished runs first.
        downloads: With `clear`, delete downloads too.

    Returns:
        The entries that remain.
    """
    root = get_cache_path()
    if not clear:
        return list(_iter_entries(root))
    size_before = sum(entry.size for entry in _iter_entries(root))
    remove_stale_temporaries(root)
    remove_files(root, [file for pattern in _LEGACY_TEMPORARIES for file in root.glob(pattern)])
    for name, section in _SECTIONS.items():
        # Downloads behind a symbolic link are shared with another cache.
        if not section.is_download or (downloads and not (root / name).is_symlink()):
            _clear_section(root / name, section)
    entries = list(_iter_entries(root))
    logger.info("Deleted %.1f MB.", (size_before - sum(entry.size for entry in entries)) / 10**6)
    return entries


def _clear_section(directory: Path, section: _Section) -> None:
    remove_stale_temporaries(directory)
    for entry in sorted(directory.glob("*")):
        if entry.is_symlink():
            continue
        if hashes := _read_entry_manifest(entry):
            remove_unchanged_files(entry, hashes)
            remove_files(directory, [entry / MANIFEST_FILE])
        else:
            for subdirectory in [entry, *entry.glob("*/")]:
                remove_stale_temporaries(subdirectory)
            remove_files(directory, _match_files(entry, section))


def _read_entry_manifest(entry: Path) -> dict[str, str]:
    if re.fullmatch(_TEACHER, entry.name):  # Any other model in the cache is the user's.
        return read_managed_files(entry, "model")
    return read_managed_files(entry, "download") or read_managed_files(entry, "encoder")


def _match_files(entry: Path, section: _Section) -> list[Path]:
    pattern = section.pattern or (section.legacy_pattern if is_default_cache() else None)
    return [
        file
        for file in _list_files(entry)
        if pattern and re.fullmatch(pattern, file.relative_to(entry.parent).as_posix())
    ]


def _iter_entries(root: Path) -> Iterator[CacheEntry]:
    for name, section in _SECTIONS.items():
        for path in sorted((root / name).glob("*")):
            if size := sum(file.stat().st_size for file in _list_files(path)):
                yield CacheEntry(path, size, _describe_entry(path, section))


def _describe_entry(path: Path, section: _Section) -> str:
    if not (_read_entry_manifest(path) or _match_files(path, section)):
        return "not known to be rolecast's"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return f"{section.description} of {json.loads((path / INDEX_FILE).read_bytes())['name']}"
    return section.description


def _list_files(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]
