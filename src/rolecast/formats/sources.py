"""Input files and pipes, as the readers of all formats see them."""

import codecs
import io
import re
import select
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.compression import (
    DecompressedStream,
    detect_compression,
    strip_compression_extension,
)
from rolecast.utils.files import name_write_errors
from rolecast.utils.logging import logger

MAX_LINE_CHARACTERS = 20_000_000
HEAD_BYTES = 1 << 15
_CHUNK_BYTES = 1 << 18
_ONLY_COMMENTS = re.compile(rb"(?:#[ \t][^\n]*+\n|\s)*+")
# A producer that writes single lines expects prompt responses. One that writes whole blocks, such
# as `zcat`, gets a longer timeout, so that its text is split as the same text in a file would be.
_LINE_TIMEOUT_SECONDS = 0.01
_BLOCK_TIMEOUT_SECONDS = 1.0
_MIN_BLOCK_BYTES = 4096


class MalformedRecordError(RolecastError, ValueError):
    """A record is invalid. The reader that catches this error adds the file name and line."""


class UnreadableDocumentError(RolecastError):
    """A document cannot be read. In a directory or an archive, it is counted and skipped.

    Args:
        source: The file.
        message: The cause and the remedy.
    """

    def __init__(self, source: "Source", message: str) -> None:
        """Start the message with the name of the file."""
        super().__init__(str(source.make_error(None, message)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a `RolecastError`, so that a worker process can raise it."""
        return RolecastError, self.args


class Pipe:
    """A byte stream whose reads return early when the producer pauses after a line.

    Args:
        stream: The stream to read, such as standard input.

    Attributes:
        has_ended: Whether the end of the stream was reached.
        has_paused: Whether the last read returned early because the producer paused.
    """

    def __init__(self, stream: BinaryIO) -> None:
        """Wrap the unbuffered stream, because `select` cannot see buffered bytes."""
        self._stream: Any = getattr(stream, "raw", stream)
        self._buffer = b""
        self._timeout = _LINE_TIMEOUT_SECONDS
        self.has_ended = False
        self.has_paused = False

    def read(self, size: int) -> bytes:
        """Consume bytes from the stream.

        Args:
            size: The maximum number of bytes.

        Returns:
            `size` bytes, or fewer at the end of the stream or at a pause.
        """
        data = self.peek(size)
        self._buffer = self._buffer[len(data) :]
        return data

    def peek(self, size: int, *, wait_for_more: bool = False) -> bytes:
        """Return the bytes that `read` would return, without consuming them.

        Args:
            size: The maximum number of bytes.
            wait_for_more: Whether to block until there is more data than the last peek returned.
        """
        data = bytearray(self._buffer)
        self.has_paused = False
        while len(data) < size and not self.has_ended:
            if data.endswith(b"\n") and not wait_for_more and not self._wait_until_readable():
                self.has_paused = True
                break
            while (chunk := self._stream.read(size - len(data))) is None:  # a non-blocking stream
                select.select([self._stream], [], [])
            if len(chunk) >= _MIN_BLOCK_BYTES:
                self._timeout = _BLOCK_TIMEOUT_SECONDS
            self.has_ended = not chunk
            wait_for_more = False
            data += chunk
        self._buffer = bytes(data)
        return self._buffer[:size]

    def _wait_until_readable(self) -> bool:
        try:
            if select.select([self._stream], [], [], self._timeout)[0]:
                return True
        except (OSError, ValueError):  # a pipe on Windows, or an in-memory stream
            return bool(self._stream.seekable())
        self._timeout = _LINE_TIMEOUT_SECONDS
        return False


@dataclass(slots=True)
class Source:
    """One input file or pipe, which may be compressed with gzip, bz2 or xz.

    Attributes:
        path: The file to read. For a pipe, the file that `spool` creates.
        display_name: The name in error messages.
        name: The name in sentence IDs. It is never an absolute path.
        column: The table column or JSON Lines field that holds raw text.
        warnings: Counts what the reader skips or repairs.
        pipe: The pipe that supplies the bytes, until `spool` has copied them to `path`.
    """

    path: Path
    display_name: str
    name: str
    column: str | None = None
    warnings: Counter[str] = field(default_factory=Counter)
    pipe: Pipe | None = None
    _is_ratio_checked: bool = field(default=False, init=False, repr=False, compare=False)

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        """Return the source for a single file.

        Args:
            path: The file.
        """
        return cls(path, str(path), strip_compression_extension(path.name))

    def make_error(self, line: int | None, message: object) -> RolecastError:
        """Return an error that names this source.

        Args:
            line: The 1-based line number, if the error has one.
            message: The cause and the remedy, or an exception that states them.
        """
        return make_file_error(self.display_name, line, str(message))

    def spool(self) -> None:
        """Copy a pipe to `path`, so that it can be read more than once. A file is unaffected."""
        if self.pipe:
            with name_write_errors(self.path), self.path.open("wb") as file:
                file.writelines(self._iter_chunks())
            self.pipe = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the source. A pipe is spooled first.

        Yields:
            The decompressed byte stream.

        Raises:
            RolecastError: If compressed data is damaged, or expands beyond the limit.
        """
        self.spool()
        with self.path.open("rb") as file:
            if compression := detect_compression(file.peek()):
                stream = DecompressedStream(file, compression, partial(self.make_error, None))
                if not self._is_ratio_checked:
                    stream.validate_ratio()
                    self._is_ratio_checked = True
                with io.BufferedReader(stream) as buffered_stream:
                    yield buffered_stream
            else:
                yield file

    @contextmanager
    def open_as_path(self) -> Iterator[Path]:
        """Provide the source as a file, for a library that needs random access.

        Yields:
            `path` or, if that is compressed, a temporary file with the decompressed data.

        Raises:
            RolecastError: If compressed data is damaged, or expands beyond the limit.
        """
        with self.open() as stream:
            if not isinstance(getattr(stream, "raw", None), DecompressedStream):
                yield self.path
                return
            with TemporaryDirectory() as directory:
                path = Path(directory, "decompressed")
                with name_write_errors(path), path.open("wb") as file:
                    shutil.copyfileobj(stream, file)
                yield path

    def read_head(self) -> bytes:
        """Return the first `HEAD_BYTES` bytes or, for a pipe, those that have arrived so far."""
        if self.pipe:
            head = self.pipe.peek(HEAD_BYTES)
            while self.pipe.has_paused and _ONLY_COMMENTS.fullmatch(head):
                head = self.pipe.peek(HEAD_BYTES, wait_for_more=True)
            if not detect_compression(head):
                return head
        with self.open() as stream:
            return stream.read(HEAD_BYTES)

    def iter_blocks(self) -> Iterator[tuple[int, str]]:
        """Decode the source in blocks of complete lines.

        Yields:
            The number of a block's first line, and the block. Every line ends in LF.

        Raises:
            RolecastError: If the source is not UTF-8, or a line reaches `MAX_LINE_CHARACTERS`.
        """
        # Invalid bytes are decoded as surrogates, so that the error can name their line.
        utf8_decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
        decoder = io.IncrementalNewlineDecoder(utf8_decoder, translate=True)
        line_number, partial_line = 1, ""
        for chunk in chain(self._iter_chunks(), [b""]):
            decoded = decoder.decode(chunk, final=not chunk)
            self._validate_chunk(decoded, line_number, len(partial_line))
            text = partial_line + decoded
            if not chunk and text and not text.endswith("\n"):
                text += "\n"
            end = text.rfind("\n") + 1
            block, partial_line = text[:end], text[end:]
            if block:
                yield line_number, block
                line_number += block.count("\n")

    def iter_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each 1-based line number with its line, without the line ending."""
        for line_number, block in self.iter_blocks():
            yield from enumerate(block[:-1].split("\n"), line_number)

    def _iter_chunks(self) -> Iterator[bytes]:
        with nullcontext(self.pipe) if self.pipe else self.open() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk

    def _validate_chunk(self, text: str, line_number: int, column_offset: int) -> None:
        """Validate decoded `text` that starts `column_offset` characters into a line."""
        invalid_offset = text.find("\0")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            invalid_offset = error.start
        if invalid_offset >= 0:
            raise self.make_error(
                line_number + text.count("\n", 0, invalid_offset),
                "this is not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8' or xlsx).",
            )
        # Only the first line can span several chunks.
        if column_offset + len(text.partition("\n")[0]) >= MAX_LINE_CHARACTERS:
            raise self.make_error(
                line_number,
                f"the line reaches the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Break it into paragraphs or sentences.",
            )


@dataclass(slots=True)
class FileHead:
    """The start of a file, which a format's `recognize` function inspects.

    Attributes:
        source: The file.
        text: The decoded start, with LF line endings and without leading whitespace.
        lines: The complete lines of `text` that are not blank and do not start with `#`.
        extension_format: The name of the format that the file extension indicates, or "".
    """

    source: Source
    text: str
    lines: list[str]
    extension_format: str

    @property
    def first_line(self) -> str:
        """The first of `lines`, or "" if there is none."""
        return self.lines[0] if self.lines else ""


def validate_record_length(text: str) -> None:
    """Check the length of a record. `read` splits a valid record that is too long for a sentence.

    Args:
        text: The text of the record.

    Raises:
        MalformedRecordError: If `text` is longer than `MAX_LINE_CHARACTERS`.
    """
    if len(text) > MAX_LINE_CHARACTERS:
        raise MalformedRecordError(
            f"the record has {len(text):,} characters, and the limit is "
            f"{MAX_LINE_CHARACTERS:,}. Split it."
        )


def log_warning_counts(heading: str, counts: Counter[str]) -> None:
    """Log one warning that lists the positive counts, if there are any.

    Args:
        heading: The first line of the warning.
        counts: The number of occurrences of each reason.
    """
    if positive_counts := +counts:
        lines = (f"  {count:,} × {reason}" for reason, count in positive_counts.most_common())
        logger.warning("%s:\n%s", heading, "\n".join(lines))
