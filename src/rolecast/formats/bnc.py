"""The XML edition of the British National Corpus (BNC)."""

from collections.abc import Iterator

from rolecast.data.sentence import Sentence
from rolecast.formats.safe_xml import get_local_name, iter_elements
from rolecast.formats.sources import Source
from rolecast.text.segmentation import split_at_length_limit

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"


def read_bnc(source: Source) -> Iterator[Sentence]:
    """Read a BNC document.

    Args:
        source: The XML file.

    Yields:
        A sentence for each `<s>` element outside the header.

    Raises:
        RolecastError: If the XML is malformed.
    """
    for element in iter_elements(source, "s"):
        is_in_header = next(element.iterancestors("{*}teiHeader"), None) is not None
        if get_local_name(element) != "s" or is_in_header:
            continue
        # The tokens contain their own spaces, and may be nested in <mw>, <hi> and <corr>.
        text = "".join(token.text or "" for token in element.iter("{*}w", "{*}c")).strip()
        if not text:
            source.warnings["<s> without words"] += 1
            continue
        document_id = element.getroottree().getroot().get(_XML_ID) or source.name
        sentence_id = f"{document_id}:{element.get('n') or element.sourceline}"
        spans = split_at_length_limit(text, 0, len(text), source.warnings)
        for number, (start, end) in enumerate(spans, 1):
            yield Sentence(
                text[start:end], sentence_id if number == 1 else f"{sentence_id}.{number}"
            )
