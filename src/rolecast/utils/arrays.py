"""Array type aliases, and operations on ragged arrays.

A ragged array is stored flat. Its segments are described either by offsets (the start of each
segment, followed by the total length) or by segment IDs (the segment of each element).
"""

import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.signedinteger[Any]]
FloatArray = NDArray[np.floating[Any]]
BoolArray = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])


def jit_compile(**options: Any) -> Callable[[Function], Function]:
    """Create a Numba `njit` decorator that caches on disk and releases the GIL.

    Numba's cache misses changes in other files: touch the caller's file after changing a callee.

    Args:
        **options: Further options for `numba.njit`.

    Returns:
        The decorator.
    """
    from numba import njit

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # Neither the package nor the home directory is writable.
            return cast(Function, njit(nogil=True, **options)(function))

    return decorate


def to_int_array(values: Iterable[int]) -> IntArray:
    """Return an int64 array.

    Args:
        values: Its elements.
    """
    return np.fromiter(values, np.int64)


def hash_text(text: str) -> int:
    """Return a CRC-32, which unlike `hash` is the same in every process.

    Args:
        text: The string to hash. The empty string hashes to 0.
    """
    return zlib.crc32(text.encode())


def hash_texts(texts: Iterable[str]) -> IntArray:
    """Return `hash_text` of each string, without a Python call per string.

    Args:
        texts: The strings to hash.
    """
    return to_int_array(map(zlib.crc32, map(str.encode, texts)))


def sum_by_segment(segment_ids: IntArray, values: FloatArray, min_length: int) -> FloatArray:
    """Return the float64 sum of each segment.

    Args:
        segment_ids: The segment of each element.
        values: The elements.
        min_length: The result is padded with zeros to this length.
    """
    return np.asarray(np.bincount(segment_ids, values, min_length), np.float64)


def compute_offsets(lengths: Iterable[int] | IntArray) -> IntArray:
    """Return the offsets of consecutive segments.

    Args:
        lengths: The length of each segment.
    """
    counts = lengths if isinstance(lengths, np.ndarray) else to_int_array(lengths)
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def compute_segment_ids(offsets: IntArray) -> IntArray:
    """Return the segment of each element.

    Args:
        offsets: The result of `compute_offsets`.
    """
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def expand_ranges(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Concatenate integer ranges.

    Args:
        starts: The first value of each range.
        ends: The exclusive end of each range.

    Returns:
        All values of all ranges, and for each value the index of its range.
    """
    offsets = compute_offsets(ends - starts)
    segment_ids = compute_segment_ids(offsets)
    return np.arange(offsets[-1]) + (starts - offsets[:-1])[segment_ids], segment_ids


def rank_within_segments(segment_ids: IntArray) -> IntArray:
    """Return each element's 0-based position in its segment.

    Args:
        segment_ids: The segment of each element, in ascending order.
    """
    return np.arange(len(segment_ids)) - np.searchsorted(segment_ids, segment_ids)
