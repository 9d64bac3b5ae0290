"""What the document readers share: bounded input, decoding, errors and sentence splitting."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from types import ModuleType
from typing import Any

from w3lib.encoding import html_to_unicode

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError, import_extra
from rolecast.formats.sources import Source, UnreadableDocumentError
from rolecast.text.segmentation import iter_sentence_spans

MAX_DOCUMENT_BYTES = 100_000_000
PARAGRAPH_SEPARATOR = "\n\n"

Marker = tuple[int, dict[str, Any]]
"""An offset in the extracted text, and the fields of the sentences that start from there on."""

# Byte-order marks, soft hyphens and zero-width spaces would split the words that contain them.
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\xad\u200b\ufeff"))


def import_document_library(module: str, source: Source) -> ModuleType:
    """Import a library of the `documents` extra.

    Args:
        module: The module's name.
        source: The file that needs it.

    Returns:
        The module.

    Raises:
        UnreadableDocumentError: If it is not installed. The message gives the install command.
    """
    try:
        return import_extra(module, "documents")
    except RolecastError as error:
        raise UnreadableDocumentError(source, str(error)) from None


def read_document_bytes(source: Source) -> bytes:
    """Read a whole document.

    Args:
        source: The file.

    Returns:
        Its decompressed content.

    Raises:
        UnreadableDocumentError: If it exceeds `MAX_DOCUMENT_BYTES`.
    """
    with source.open() as stream:
        content = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise UnreadableDocumentError(
            source, f"it has over {MAX_DOCUMENT_BYTES:,} bytes, which is the limit. Split it."
        )
    return content


def decode_text(content: bytes, source: Source, charset: str | None = None) -> str:
    """Decode text as a browser does, but reject invalid bytes.

    Args:
        content: The bytes.
        source: The file, for errors.
        charset: The encoding that applies without a byte-order mark. By default, it is the one
            that an HTML `meta` element declares, or else the one that w3lib detects.

    Returns:
        The text, with LF line endings.

    Raises:
        UnreadableDocumentError: If `content` is not valid in its encoding.
    """
    encoding, text = html_to_unicode(f"charset={charset}" if charset else None, content)
    if "\0" in text or ("\ufffd" in text and "\ufffd" not in content.decode(encoding, "ignore")):
        raise UnreadableDocumentError(
            source, f"this is not {encoding.upper()} text. Save it as UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def remove_invisible_characters(text: str) -> str:
    """Return a text without soft hyphens, zero-width spaces, byte-order marks and NULs.

    Args:
        text: Extracted text.
    """
    return text.translate(_INVISIBLE_CHARACTERS)


@contextmanager
def translate_library_errors(source: Source, description: str) -> Iterator[None]:
    """Report a library's failure as a damaged document. The libraries raise arbitrary types.

    Args:
        source: The file.
        description: The expected format, as in "a docx file".

    Raises:
        UnreadableDocumentError: If the block raises an exception other than `RolecastError`.
    """
    try:
        yield
    except RolecastError:
        raise
    except Exception as error:
        cause = str(error)[:200].rstrip(".") or type(error).__name__
        raise UnreadableDocumentError(
            source, f"it cannot be read as {description} ({cause}). Open it and save it again."
        ) from None


def split_document(
    source: Source, paragraphs: Iterable[str], markers: Sequence[Marker] = (), id_prefix: str = ""
) -> Iterator[Sentence]:
    """Split extracted text into sentences.

    Args:
        source: The file.
        paragraphs: The parts that no sentence crosses. The extracted text is these parts, joined
            by `PARAGRAPH_SEPARATOR`.
        markers: The fields of each page or cue, sorted by offset.
        id_prefix: Precedes the sentence number in each ID.

    Yields:
        Each sentence, with `document`, `offset` and the fields of its marker in `extra`.
    """
    offset = sentence_count = 0
    for paragraph in paragraphs:
        for start, end in iter_sentence_spans(paragraph, source.warnings):
            sentence_count += 1
            extra = {"document": source.name, "offset": offset + start}
            if marker_count := bisect_right(markers, offset + start, key=itemgetter(0)):
                extra |= markers[marker_count - 1][1]
            sentence_id = f"{source.name}:{id_prefix}{sentence_count}"
            yield Sentence(paragraph[start:end], sentence_id, extra=extra)
        offset += len(paragraph) + len(PARAGRAPH_SEPARATOR)
    if not sentence_count:
        source.warnings[f"document without text ({source.name})"] += 1
