"""Reader for the text layer of PDF files, with PDFium."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from rolecast.data.sentence import Sentence
from rolecast.formats.documents.extraction import (
    Marker,
    import_document_library,
    remove_invisible_characters,
    split_document,
    translate_library_errors,
)
from rolecast.formats.sources import Source, UnreadableDocumentError
from rolecast.text.wrapping import ends_as_sentence

MAX_PDF_CHARACTERS = 100_000_000

_LINE_END_HYPHEN = "\ufffe"  # PDFium's replacement for a hyphen and the line break after it
_PAGE_NUMBER = re.compile(
    r"(?i)^\W*(?:page )?(\d{1,5})(?: ?(?:of|/) ?\d+)?\b\W*"
    r"|\b(\d{1,5})(?: ?(?:of|/) ?\d+)?\W*$"
)
_MIN_RUNNING_HEAD_PAGES = 3
_FULL_LINE_SHARE = 0.7  # of a page's longest line


def read_pdf(source: Source) -> Iterator[Sentence]:
    """Read a PDF file. One that is scanned or needs a password is counted in `source.warnings`.

    Args:
        source: The file.

    Yields:
        Each sentence, with the 1-based `page` on which it starts in `extra`.

    Raises:
        UnreadableDocumentError: If the file is damaged or too long, or pypdfium2 is missing.
    """
    pdfium = import_document_library("pypdfium2", source)
    with source.open_as_path() as path, translate_library_errors(source, "a PDF file"):
        try:
            document = pdfium.PdfDocument(path)
        except pdfium.PdfiumError as error:
            if error.err_code not in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise
            source.warnings[f"encrypted PDF ({source.name}). Save it without a password."] += 1
            return
        with closing(document):
            pages = list(_iter_page_lines(document, source))
    if not any(pages):
        source.warnings[f"scanned PDF, with no text layer ({source.name}). Run OCR on it."] += 1
        return
    source.warnings[f"page that is blank or scanned ({source.name})"] += pages.count([])
    source.warnings["line with a page number"] += _remove_page_numbers(pages)
    text, markers = _join_pages(pages)
    yield from split_document(source, [text], markers)


def _iter_page_lines(document: Any, source: Source) -> Iterator[list[str]]:
    character_count = 0
    for page in document:
        with closing(page):
            text = page.get_textpage().get_text_range()
        character_count += len(text)
        if character_count > MAX_PDF_CHARACTERS:
            raise UnreadableDocumentError(
                source, f"it has over {MAX_PDF_CHARACTERS:,} characters, the limit. Split it."
            )
        text = remove_invisible_characters(text).replace(_LINE_END_HYPHEN, "")
        yield [line.strip() for line in text.strip().splitlines()]


def _remove_page_numbers(pages: list[list[str]]) -> int:
    """Remove and count the first and last lines whose number increases with the page index."""
    candidates: dict[tuple[int, int], list[tuple[str, int]]] = {}
    for page_index, lines in enumerate(pages):
        for line_index in (0, -1) if len(lines) > 1 else ():
            if not ends_as_sentence(line := lines[line_index]):
                candidates[page_index, line_index] = [
                    (line.replace(match[0], ""), int(match[1] or match[2]) - page_index)
                    for match in _PAGE_NUMBER.finditer(line)
                ]
    page_counts = Counter(
        (line_index, *key) for (_, line_index), keys in candidates.items() for key in keys
    )
    # A running head that recurs, or a bare number, establishes the numbering for all pages.
    numberings = {
        (line_index, first_number)
        for (line_index, running_head, first_number), count in page_counts.items()
        if count >= _MIN_RUNNING_HEAD_PAGES or (not running_head and first_number == 1)
    }
    removed_count = 0
    for (page_index, line_index), keys in candidates.items():
        if any((line_index, first_number) in numberings for _, first_number in keys):
            del pages[page_index][line_index]
            removed_count += 1
    return removed_count


def _join_pages(pages: list[list[str]]) -> tuple[str, list[Marker]]:
    """Join pages so that a sentence can continue on the next one."""
    parts: list[str] = []
    markers: list[Marker] = []
    length = 0
    for page_number, lines in enumerate(pages, 1):
        if not lines:
            continue
        is_full_line = len(lines[0]) >= _FULL_LINE_SHARE * max(map(len, lines))
        # After a form feed, segmentation looks past a running head for the rest of the sentence.
        separator = "\n" if is_full_line or ends_as_sentence(lines[0]) else "\n\f"
        markers.append((length, {"page": page_number}))
        parts.append((separator if parts else "") + "\n".join(lines))
        length += len(parts[-1])
    return "".join(parts), markers
