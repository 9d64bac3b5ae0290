"""PropBank frame files: rolesets as an inventory, and their examples as sentences."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from rolecast.data.inventory import Frame, Inventory, RoleType
from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Annotation, Role, Sentence
from rolecast.formats.safe_xml import SAFE_OPTIONS, Element
from rolecast.formats.sources import Source

MAX_FILE_BYTES = 10_000_000
_PARTS_OF_SPEECH = {"v": "VERB", "n": "NOUN", "j": "ADJ"}


def read_rolesets(files: Iterable[Path]) -> Inventory:
    """Read the rolesets of several frame files.

    Args:
        files: The frame files.

    Returns:
        The frames by roleset ID.
    """
    return {
        name: frame for path in files for name, frame in read_frames(Source.from_path(path)).items()
    }


def read_examples(files: Iterable[Path]) -> Iterator[Sentence]:
    """Read the examples of several frame files.

    Args:
        files: The frame files.

    Returns:
        The sentences that `read_propbank` yields for each file.
    """
    return chain.from_iterable(read_propbank(Source.from_path(path)) for path in files)


def read_frames(source: Source) -> Inventory:
    """Read the rolesets of one frame file.

    Args:
        source: The frame file.

    Returns:
        The frames by roleset ID. Numbered arguments are the core roles.

    Raises:
        RolecastError: If the file is larger than `MAX_FILE_BYTES`.
    """
    return {roleset.get("id"): _build_frame(roleset) for roleset in _parse_rolesets(source)}


def read_propbank(source: Source) -> Iterator[Sentence]:
    """Read the examples of one frame file.

    Args:
        source: The frame file.

    Yields:
        Each example whose word numbers match the words that it quotes.

    Raises:
        RolecastError: If the file is larger than `MAX_FILE_BYTES`.
    """
    for roleset in _parse_rolesets(source):
        for example in roleset.iterfind("example"):
            if sentence := _parse_example(example, roleset.get("id")):
                yield sentence
            else:
                source.warnings["example whose word numbers are missing or wrong"] += 1


def _parse_rolesets(source: Source) -> list[Element]:
    from lxml import etree

    with source.open() as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise source.make_error(
            None, f"it has over {MAX_FILE_BYTES:,} bytes, a frame file's limit."
        )
    # The files declare a DTD, which is never fetched, and a few are not well-formed.
    parser = etree.XMLParser(recover=True, **SAFE_OPTIONS)
    root = None
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(content, parser)
    if root is None or parser.error_log.filter_from_errors():
        source.warnings["frame file that is not well-formed, read as far as it could be"] += 1
    return [] if root is None else list(root.iterfind(".//roleset[@id]"))


def _build_frame(roleset: Element) -> Frame:
    roles = {
        f"ARG{role.get('n')}": RoleType("Core", role.get("descr", ""))
        for role in roleset.iterfind("roles/role")
        if role.get("n", "").isdigit()
    }
    return Frame(roles, roleset.get("name", ""), _parse_lexical_units(roleset))


def _parse_lexical_units(roleset: Element) -> list[tuple[str, str]]:
    # Files before PropBank 3, and those of other languages, have no aliases.
    if roleset.find("aliases") is None and (lemma := roleset.getparent().get("lemma")):
        return [(lemma.replace("_", " "), "")]
    return [
        (alias.text.replace("_", " "), _PARTS_OF_SPEECH[alias.get("pos")])
        for alias in roleset.iterfind("aliases/alias")
        if alias.text and alias.get("pos") in _PARTS_OF_SPEECH
    ]


def _parse_example(example: Element, frame: str) -> Sentence | None:
    text = example.findtext("text") or ""
    relation = example.find("propbank/rel")
    if relation is None or not relation.text or len(text) > MAX_SENTENCE_CHARACTERS:
        return None
    word_spans = [word.span() for word in re.finditer(r"\S+", text)]
    arguments = example.findall("propbank/arg")
    roles = []
    try:
        target = tuple(word_spans[int(index)] for index in relation.get("relloc", "?").split())
        for argument in arguments:
            start = word_spans[int(argument.get("start"))][0]
            end = word_spans[int(argument.get("end"))][1]
            if start >= end or not argument.attrib["type"].strip():
                return None
            roles.append(Role(argument.attrib["type"], ((start, end),)))
    except (ValueError, TypeError, LookupError):
        return None
    sentence = Sentence(text, frame, [Annotation(frame, target, tuple(roles))])
    quoted = [(element.text or "").split() for element in (relation, *arguments)]
    actual = [sentence.words(spans).split() for spans in (target, *(role.spans for role in roles))]
    return sentence if target and quoted == actual else None
