"""gzip, bz2 and xz around any format, with a limit on the expansion of bz2 and xz."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from rolecast.errors import RolecastError

# Beyond `UNCHECKED_BYTES`, bz2 and xz data may be at most `MAX_RATIO` times its compressed size.
# Prose has a ratio of 3 to 5. gzip needs no limit, because its format allows about 1,000 at most.
UNCHECKED_BYTES = 64_000_000
MAX_RATIO = 200

_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
)
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}
_EXTENSION = re.compile(r"\.(?:gz|bz2|xz)\Z", re.IGNORECASE)
_CHUNK_BYTES = 1 << 18


class DecompressedStream(io.RawIOBase):
    """A seekable stream whose reads raise `RolecastError` at damaged or oversized data.

    Args:
        file: The compressed file.
        compression: The result of `detect_compression`.
        make_error: Creates an error that names the file, from a message.
    """

    def __init__(
        self, file: BinaryIO, compression: str, make_error: Callable[[str], RolecastError]
    ) -> None:
        """Open the decompressor."""
        self._file = file
        self._compression = compression
        self._make_error = make_error
        self._stream = _OPENERS[compression](file)

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move within the decompressed data.

        Args:
            offset: The number of bytes from `whence`.
            whence: `io.SEEK_SET`, `io.SEEK_CUR` or `io.SEEK_END`.

        Returns:
            The new offset from the start.
        """
        with self._translate_errors():
            return int(self._stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        """Decompress the next chunk.

        Args:
            buffer: The writable buffer to fill.

        Returns:
            The number of bytes, which is 0 at the end.

        Raises:
            RolecastError: If the data is damaged, or expands beyond the limit.
        """
        with self._translate_errors():
            size: int = self._stream.readinto(memoryview(buffer)[:_CHUNK_BYTES])
        limit = max(UNCHECKED_BYTES, MAX_RATIO * self._file.tell())
        if self._compression != "gzip" and self._stream.tell() > limit:
            raise self._make_error(
                f"the {self._compression} data unpacks to over {UNCHECKED_BYTES:,} bytes and over "
                f"{MAX_RATIO} times its size, which is the limit. If you trust it, decompress it."
            )
        return size

    def validate_ratio(self) -> None:
        """Check the start of the data against the limit, before any of it is processed."""
        if self._compression != "gzip":
            while self._file.tell() * MAX_RATIO <= UNCHECKED_BYTES and self.read(_CHUNK_BYTES):
                pass
            self.seek(0)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise self._make_error(
                f"the {self._compression} file is damaged ({error}). Download or copy it again."
            ) from None
        except MemoryError:  # an xz header can request a dictionary of 4 GB
            raise self._make_error("there is not enough memory to decompress it.") from None


def detect_compression(head: bytes) -> str | None:
    """Return "gzip", "bz2" or "xz", or None for data that is not compressed.

    Args:
        head: The first 10 bytes of the data, or more.
    """
    match = _SIGNATURE.match(head)
    return match.lastgroup if match else None


def strip_compression_extension(name: str) -> str:
    """Return a file name without a final `.gz`, `.bz2` or `.xz`.

    Args:
        name: The file name or path.
    """
    return _EXTENSION.sub("", name)


def open_compressor(name: str, output: BinaryIO) -> io.BufferedIOBase | None:
    """Open the compressor that a file's extension selects.

    Args:
        name: The file name or path.
        output: The stream that receives the compressed bytes.

    Returns:
        The stream to write to, or None if the extension names no compression.
    """
    if name.lower().endswith(".gz"):  # no name or timestamp, for reproducible bytes
        return gzip.GzipFile("", "wb", compresslevel=6, fileobj=output, mtime=0)
    if name.lower().endswith(".bz2"):
        return bz2.BZ2File(output, "wb")
    return lzma.LZMAFile(output, "wb") if name.lower().endswith(".xz") else None
