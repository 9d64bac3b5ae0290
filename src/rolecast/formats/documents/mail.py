"""Reader for eml and mbox files, with the standard library's `email` and `mailbox`."""

import mailbox
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import closing
from email import message_from_bytes, policy
from email.message import EmailMessage

from rolecast.data.sentence import Sentence
from rolecast.formats.documents.extraction import (
    decode_text,
    read_document_bytes,
    remove_invisible_characters,
    split_document,
    translate_library_errors,
)
from rolecast.formats.documents.markup import extract_paragraphs
from rolecast.formats.registry import get_extension
from rolecast.formats.sources import Source, UnreadableDocumentError

_MAX_HEADER_CHARACTERS = 1_000  # a header is repeated in each sentence


def read_mail(source: Source) -> Iterator[Sentence]:
    """Read the body of a message, or of each message of a mailbox. Attachments are counted.

    Args:
        source: The file.

    Yields:
        Each sentence, with its message's `date` (ISO 8601), `sender` and `subject` in `extra`.

    Raises:
        UnreadableDocumentError: If a single message is too large, damaged or wrongly encoded.
    """
    if not source.read_head().startswith(b"From ") or get_extension(source.name) == ".eml":
        yield from _read_message(read_document_bytes(source), source)
        return
    with source.open_as_path() as path, closing(mailbox.mbox(path, create=False)) as messages:
        for number, key in enumerate(messages.iterkeys(), 1):
            try:
                yield from _read_message(messages.get_bytes(key), source, f"{number}.")
            except UnreadableDocumentError as error:
                source.warnings[f"unreadable message {number} of {error}"] += 1


def _read_message(content: bytes, source: Source, id_prefix: str = "") -> Iterator[Sentence]:
    # `email` decodes no body whose transfer encoding is followed by a space, and misreads "=\r".
    lines = content.removeprefix(BOM_UTF8).lstrip().splitlines()
    with translate_library_errors(source, "a mail file"):
        message = message_from_bytes(b"\n".join(map(bytes.rstrip, lines)), policy=policy.default)
        paragraphs = _extract_body(message, source)
        fields = _extract_headers(message)
        source.warnings["attachment of a mail"] += len(list(message.iter_attachments()))
    return split_document(source, paragraphs, [(0, fields)], id_prefix)


def _extract_body(message: EmailMessage, source: Source) -> list[str]:
    """Return the paragraphs of the plain text or, if that is missing or empty, of the HTML."""
    for subtype in ("plain", "html"):
        body = message.get_body((subtype,))
        if body is not None and isinstance(content := body.get_payload(decode=True), bytes):
            text = decode_text(content, source, body.get_content_charset())
            if subtype == "html":
                return extract_paragraphs(text, source)
            if text.strip():
                return [remove_invisible_characters(text)]
    return []


def _extract_headers(message: EmailMessage) -> dict[str, str]:
    timestamp = getattr(message["date"], "datetime", None)
    fields = {
        "date": timestamp.isoformat() if timestamp else None,
        "sender": message["from"],
        "subject": message["subject"],
    }
    return {
        # The parser decodes raw UTF-8 in an address as surrogate escapes.
        name: value.encode(errors="surrogateescape").decode(errors="replace")[
            :_MAX_HEADER_CHARACTERS
        ]
        for name, value in fields.items()
        if value
    }
