"""Streaming XML parsing without entity resolution or network access."""

from collections.abc import Iterator
from typing import Any

from rolecast.formats.sources import Source

Element = Any  # lxml has no type hints
SAFE_OPTIONS = {"resolve_entities": False, "no_network": True, "load_dtd": False}


def iter_elements(source: Source, *tags: str) -> Iterator[Element]:
    """Stream selected elements. Each is cleared after use, so memory use stays constant.

    Args:
        source: The XML file.
        *tags: The local names of the elements to yield, in any namespace.

    Yields:
        Each matching element, and finally the root.

    Raises:
        RolecastError: If the XML is malformed, has a DOCTYPE, or exceeds libxml2's nesting limit
            of 256.
    """
    from lxml import etree

    with source.open() as stream:
        events = etree.iterparse(
            stream,
            tag=[f"{{*}}{tag}" for tag in tags],
            remove_comments=True,
            remove_pis=True,
            **SAFE_OPTIONS,
        )
        try:
            for index, (_, element) in enumerate(events):
                if index == 0:
                    _reject_doctype(element, source)
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        except etree.XMLSyntaxError as error:
            message = f"this is not well-formed XML ({error.msg}). Correct it."
            raise source.make_error(error.lineno or None, message) from None
        _reject_doctype(events.root, source)
        yield events.root


def get_local_name(element: Element) -> str:
    """Return an element's tag without its namespace.

    Args:
        element: An lxml element.
    """
    return str(element.tag).rpartition("}")[2]


def _reject_doctype(element: Element, source: Source) -> None:
    """Reject a DOCTYPE, because an unresolved entity would shift every later offset."""
    if element.getroottree().docinfo.doctype:
        raise source.make_error(
            None, "it has a DOCTYPE, and entities are never resolved. Remove the DOCTYPE."
        )
