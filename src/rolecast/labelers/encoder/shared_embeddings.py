"""Passing the embeddings that a teacher's workers compute to the training of its student."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from rolecast.labelers.encoder.backbone import Backbone
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray, compute_offsets
from rolecast.utils.files import open_output

Result = TypeVar("Result")

_KEY_SIZE = 8  # in bytes
_INDEX_DTYPE = np.dtype([("key", f"V{_KEY_SIZE}"), ("word_count", np.int64)])
_SHARED_DIRECTORY: ContextVar[Path | None] = ContextVar("shared_directory", default=None)


@contextmanager
def share_embeddings(directory: Path | None) -> Iterator[None]:
    """Make prediction write its embeddings to a directory, and training read them from it.

    Args:
        directory: An existing directory, or None to share nothing.

    Yields:
        Nothing. The setting applies to the current thread until the block ends.
    """
    token = _SHARED_DIRECTORY.set(directory)
    try:
        yield
    finally:
        _SHARED_DIRECTORY.reset(token)


def bind_shared_directory(function: Callable[..., Result]) -> Callable[..., Result]:
    """Carry the current `share_embeddings` setting over to other processes.

    Args:
        function: A picklable function.

    Returns:
        A picklable function that calls `function` under that setting.
    """
    return partial(_call_with_directory, _SHARED_DIRECTORY.get(), function)


def _call_with_directory(
    directory: Path | None, function: Callable[..., Result], *args: object
) -> Result:
    with share_embeddings(directory):
        return function(*args)


def write_shared_embeddings(backbone: Backbone, windows: Sequence[Window]) -> None:
    """Store the vectors of windows, if a `share_embeddings` block is active.

    Args:
        backbone: The encoder that computed them.
        windows: Encoded windows.
    """
    if windows and (directory := _SHARED_DIRECTORY.get()):
        keys = list(map(compute_window_key, windows))
        stem = f"{_identify_backbone(backbone)}-{hashlib.sha256(b''.join(keys)).hexdigest()[:32]}"
        arrays = [window.vectors for window in windows]
        write_shard(directory / f"{stem}.npy", arrays)
        # The index is written last, and marks the shard as complete.
        with open_output(directory / f"{stem}.index") as stream:
            np.save(stream, np.array(list(zip(keys, map(len, arrays), strict=True)), _INDEX_DTYPE))


def read_shared_embeddings(backbone: Backbone) -> dict[bytes, FloatArray]:
    """Map the stored vectors into memory.

    Args:
        backbone: The encoder whose vectors to read.

    Returns:
        The float16 vectors of each window, by `compute_window_key`. The result is empty outside a
        `share_embeddings` block.
    """
    vectors: dict[bytes, FloatArray] = {}
    if directory := _SHARED_DIRECTORY.get():
        for path in sorted(directory.glob(f"{_identify_backbone(backbone)}-*.index")):
            index = np.load(path)
            arrays = read_shard(path.with_suffix(".npy"), index["word_count"].tolist())
            vectors.update(zip(index["key"].tolist(), arrays, strict=True))
    return vectors


def write_shard(path: Path, arrays: Sequence[FloatArray]) -> None:
    """Write arrays of one width as float16.

    Args:
        path: The output file.
        arrays: At least one array.
    """
    with open_output(path) as stream:
        np.save(stream, np.concatenate(arrays, dtype=np.float16))


def read_shard(path: Path, row_counts: Sequence[int]) -> list[FloatArray]:
    """Map arrays into memory.

    Args:
        path: A file that `write_shard` wrote.
        row_counts: The length of each of its arrays.

    Returns:
        The read-only arrays.
    """
    return np.split(np.asarray(np.load(path, mmap_mode="r")), compute_offsets(row_counts)[1:-1])


def compute_window_key(window: Window) -> bytes:
    """Return a hash of all that determines a window's vectors.

    Args:
        window: Any window.
    """
    return compute_cache_key(repr(window.detokenize()))


def compute_cache_key(text: str) -> bytes:
    """Return a short hash.

    Args:
        text: Any text.
    """
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=_KEY_SIZE).digest()


def _identify_backbone(backbone: Backbone) -> str:
    """Hash the standardization statistics, which no two encoders share."""
    return hashlib.sha256(backbone.mean.tobytes() + backbone.std.tobytes()).hexdigest()[:12]
