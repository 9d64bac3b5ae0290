"""Readers for the visible text of HTML, Markdown and RTF."""

import re
from collections.abc import Iterator

from inscriptis.css_profiles import STRICT_CSS_PROFILE
from inscriptis.html_engine import Inscriptis
from inscriptis.html_properties import Display
from inscriptis.model.config import ParserConfig
from inscriptis.model.html_element import HtmlElement
from lxml import etree, html
from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin
from striprtf.striprtf import rtf_to_text

from rolecast.data.sentence import Sentence
from rolecast.formats.documents.extraction import (
    decode_text,
    read_document_bytes,
    remove_invisible_characters,
    split_document,
    translate_library_errors,
)
from rolecast.formats.sources import Source

# inscriptis would draw bullets, and set table cells side by side, which interleaves their lines.
_LAYOUT_TAGS = ("table", "caption", "tr", "td", "th", "ul", "ol", "li")
_HIDDEN_TAGS = ("noscript", "svg", "select", "iframe", "rt")
_STYLES = (
    STRICT_CSS_PROFILE
    | {
        tag: HtmlElement(
            display=Display.block, whitespace=style.whitespace, margin_before=1, margin_after=1
        )
        for tag, style in STRICT_CSS_PROFILE.items()
        if style.display == Display.block
    }
    | {tag: HtmlElement(display=Display.none) for tag in _HIDDEN_TAGS}
)
_BLANK_LINES = re.compile(r"\n\s*\n")
_MARKDOWN = MarkdownIt().enable(["table", "strikethrough"]).use(front_matter_plugin)


def read_html(source: Source) -> Iterator[Sentence]:
    """Read an HTML page. Nothing that it links or embeds is opened.

    Args:
        source: The file.

    Returns:
        An iterator over the sentences of its visible text.

    Raises:
        UnreadableDocumentError: If the file is too large, too deeply nested or wrongly encoded.
    """
    markup = decode_text(read_document_bytes(source), source)
    return split_document(source, extract_paragraphs(markup, source))


def read_markdown(source: Source) -> Iterator[Sentence]:
    """Read CommonMark with tables. YAML front matter is not text.

    Args:
        source: The file.

    Returns:
        An iterator over the sentences of its rendered text.

    Raises:
        UnreadableDocumentError: If the file is too large, too deeply nested or wrongly encoded.
    """
    markup = _MARKDOWN.render(decode_text(read_document_bytes(source), source, "utf-8"))
    return split_document(source, extract_paragraphs(markup, source))


def read_rtf(source: Source) -> Iterator[Sentence]:
    """Read an RTF document.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        UnreadableDocumentError: If the file is too large or damaged.
    """
    markup = decode_text(read_document_bytes(source), source, "utf-8")
    with translate_library_errors(source, "an RTF file"):
        text = rtf_to_text(markup)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16")  # RTF escapes UTF-16 units
    return split_document(source, filter(str.strip, remove_invisible_characters(text).split("\n")))


def extract_paragraphs(markup: str, source: Source) -> list[str]:
    """Extract the visible text of HTML.

    Args:
        markup: A page or a fragment.
        source: The file, for errors.

    Returns:
        The text of each block element, such as a paragraph, a list item or a table cell.

    Raises:
        UnreadableDocumentError: If the elements are nested too deeply.
    """
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_pis=True)
    with translate_library_errors(source, "HTML"):
        root = etree.fromstring(markup.encode(), parser)
        if fatal_errors := parser.error_log.filter_from_fatals():  # the tree is truncated
            raise ValueError(fatal_errors[0].message.strip())
        if root is None:
            return []
        for element in root.iter(*_LAYOUT_TAGS):
            element.tag = "div"
        text = Inscriptis(root, ParserConfig(css=_STYLES)).get_text()
    paragraphs = map(str.strip, _BLANK_LINES.split(remove_invisible_characters(text)))
    return list(filter(None, paragraphs))
