"""Reader for Word documents, with mammoth."""

from collections.abc import Iterator
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from rolecast.data.sentence import Sentence
from rolecast.formats.documents.extraction import (
    import_document_library,
    split_document,
    translate_library_errors,
)
from rolecast.formats.documents.markup import extract_paragraphs
from rolecast.formats.sources import Source, UnreadableDocumentError

# mammoth builds a DOM, whose memory grows with the number of tags.
MAX_XML_BYTES = 50_000_000
MAX_XML_TAGS = 2_000_000

_XML_PADDING = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"  # byte-order marks and whitespace
_CHUNK_BYTES = 1 << 16


def read_docx(source: Source) -> Iterator[Sentence]:
    """Read the body, tables and notes of a Word document, with tracked changes accepted.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        UnreadableDocumentError: If the file is damaged or exceeds a limit, or mammoth is missing.
    """
    mammoth = import_document_library("mammoth", source)
    with source.open_as_path() as path, translate_library_errors(source, "a docx file"):
        with ZipFile(path) as archive:
            _validate_size(archive, source)
        with path.open("rb") as file:
            markup = mammoth.convert_to_html(
                file,
                convert_image=lambda image: [],
                include_embedded_style_map=False,
                external_file_access=False,
            ).value
    markup = markup.replace(">↑</a>", "></a>")  # mammoth's link from a note to its reference
    return split_document(source, extract_paragraphs(markup, source))


def _validate_size(archive: ZipFile, source: Source) -> None:
    """Measure the XML parts, which may have any name. Images are never unpacked."""
    byte_count = tag_count = 0
    for member in archive.infolist():
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # unpacked without a size bound
            raise ValueError(f"{member.filename} is not compressed with deflate")
        with archive.open(member) as part:
            chunk = part.read(_CHUNK_BYTES)
            if chunk.lstrip(_XML_PADDING)[:1] not in (b"<", b""):
                continue
            byte_count += member.file_size
            while chunk:
                tag_count += chunk.count(b"<")
                if byte_count > MAX_XML_BYTES or tag_count > MAX_XML_TAGS:
                    raise UnreadableDocumentError(
                        source,
                        f"its XML unpacks past the limit of {MAX_XML_BYTES:,} bytes or "
                        f"{MAX_XML_TAGS:,} tags. Split it, or save its text as .txt.",
                    )
                chunk = part.read(_CHUNK_BYTES)
