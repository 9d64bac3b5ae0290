"""Writers for schema-valid FrameNet full-text XML, as one file or as a release directory."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple, TextIO

from lxml import etree

from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.annotation_notes import build_note, has_unique_role_names
from rolecast.formats.framenet.reader import (
    NAMESPACE,
    NOTE_LABEL,
    PARTS_OF_SPEECH,
    REJECTED_LAYER,
    SOME_TARGETS_LAYER,
    parse_lexical_unit,
)
from rolecast.formats.jsonl import dumps
from rolecast.formats.losses import count_losses
from rolecast.formats.safe_xml import Element, iter_elements
from rolecast.formats.sources import Source
from rolecast.utils import downloads
from rolecast.utils.logging import logger

_MIN_GENERATED_ID = 10_000_000  # Far above the IDs of the releases.
_MAX_RANK = 3
_DOCUMENT = {"ID": "1", "name": "annotations", "description": "Written by rolecast"}
_CORPUS = _DOCUMENT | {"name": "rolecast"}
_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SUFFIX_BY_POS = {pos: suffix for suffix, pos in reversed(PARTS_OF_SPEECH.items())}
_SUFFIX_BY_POS |= {"AUX": "v", "PROPN": "n"}
_NULL_INSTANTIATION_TYPES = ("APos", "CNI", "INI", "DNI", "INC")
_PRESERVED_FIELDS = {"rank", "null", "itype", "all_targets", "rejected", "role details"}
_ILLEGAL_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _FrameUsage(NamedTuple):
    """The names that occur with one frame in a document."""

    roles: set[str]
    lexical_units: set[str]


@dataclass(slots=True)
class _IdRegistry:
    """The frame and lexical unit IDs of a release. Other names get an ID from their hash."""

    frames: dict[str, int] = field(default_factory=dict)
    units: dict[tuple[str, str | None, str | None], tuple[int, str]] = field(default_factory=dict)

    @classmethod
    def from_installed_release(cls) -> "_IdRegistry":
        """Load the IDs of FrameNet 1.7 if it is installed. This never starts a download."""
        registry = cls()
        directory = _find_installed_release()
        if directory is None:
            return registry
        for frame in iter_elements(Source.from_path(directory / "frameIndex.xml"), "frame"):
            if frame.get("ID"):
                registry.frames[frame.get("name")] = int(frame.get("ID"))
        for unit in iter_elements(Source.from_path(directory / "luIndex.xml"), "lu"):
            if unit.get("ID"):
                key = unit.get("frameName"), *parse_lexical_unit(unit.get("name"))
                registry.units.setdefault(key, (int(unit.get("ID")), unit.get("name")))
        return registry

    def get_frame_id(self, name: str) -> int:
        return self.frames.get(name) or _generate_id(name)

    def get_lexical_unit(self, frame: str, name: str) -> tuple[int, str]:
        """Return the ID, and the name with any bracketed text that it has in the release."""
        return self.units.get((frame, *parse_lexical_unit(name))) or (
            _generate_id(frame, name),
            name,
        )


def write_framenet(sentences: Iterable[Sentence], stream: TextIO, losses: Counter[str]) -> None:
    """Write sentences as one full-text document, with FrameNet 1.7's IDs if it is installed.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        losses: Counts of what the format cannot represent, updated in place.
    """
    registry = _IdRegistry.from_installed_release()
    usage_by_frame = _write_document(sentences, stream, losses, registry)
    if unknown_frames := usage_by_frame.keys() - registry.frames.keys():
        logger.warning(
            "%d frame(s) have generated IDs, because %s. NLTK looks frames up by ID; "
            "--to framenet-release writes a directory that it loads as it is.",
            len(unknown_frames),
            "FrameNet 1.7 lacks them"
            if registry.frames
            else "FrameNet 1.7 is not installed (rolecast download framenet:1.7)",
        )


def write_release(sentences: Iterable[Sentence], directory: Path, losses: Counter[str]) -> None:
    """Write sentences with frame files and indexes, so that NLTK can load custom frames.

    Args:
        sentences: The sentences to write.
        directory: The empty output directory.
        losses: Counts of what the format cannot represent, updated in place.

    Raises:
        RolecastError: If a frame name cannot be used as a file name.
    """
    for subdirectory in ("fulltext", "frame", "lu"):
        (directory / subdirectory).mkdir()
    document_path = directory / "fulltext" / f"{_CORPUS['name']}__{_DOCUMENT['name']}.xml"
    with document_path.open("w", encoding="utf-8", newline="\n") as stream:
        usage_by_frame = _write_document(sentences, stream, losses, _IdRegistry())
    indexes = {
        name: etree.Element(name, xmlns=NAMESPACE)
        for name in ("frameIndex", "luIndex", "fulltextIndex", "semTypes")
    }
    indexes["frRelation"] = etree.Element("frameRelations", xmlns=NAMESPACE)
    _add_corpus(indexes["fulltextIndex"])
    for name, usage in sorted(usage_by_frame.items()):
        _write_frame_files(name, usage, directory, indexes)
    for name, index in indexes.items():
        _write_xml(index, directory / f"{name}.xml")


def _write_frame_files(
    name: str, usage: _FrameUsage, directory: Path, indexes: dict[str, Element]
) -> None:
    """Write the files of a frame and its lexical units, and add them to `indexes`."""
    if not name or name.startswith(".") or set(name) & set("/\\:"):
        raise RolecastError(f"The frame '{name}' cannot name a file of a release. Rename it.")
    frame_id = str(_generate_id(name))
    etree.SubElement(indexes["frameIndex"], "frame", ID=frame_id, name=name)
    frame = _add_definition(etree.Element("frame", xmlns=NAMESPACE, ID=frame_id, name=name))
    for role in sorted(usage.roles):
        attributes = {"ID": str(_generate_id(name, role)), "name": role, "abbrev": role}
        _add_definition(etree.SubElement(frame, "FE", attributes, coreType="Core"))
    for unit in sorted(usage.lexical_units):
        attributes = {"ID": str(_generate_id(name, unit)), "name": unit, "status": "Created"}
        pos = unit.rpartition(".")[2].upper()
        _add_definition(etree.SubElement(frame, "lexUnit", attributes, POS=pos))
        etree.SubElement(indexes["luIndex"], "lu", attributes, frameID=frame_id, frameName=name)
        exemplars = etree.Element("lexUnit", attributes, xmlns=NAMESPACE, POS=pos, frame=name)
        _write_xml(_add_definition(exemplars), directory / "lu" / f"lu{attributes['ID']}.xml")
    _write_xml(frame, directory / "frame" / f"{name}.xml")


def _write_document(
    sentences: Iterable[Sentence], stream: TextIO, losses: Counter[str], registry: _IdRegistry
) -> dict[str, _FrameUsage]:
    header = etree.Element("header")
    _add_corpus(header)
    stream.write(
        f'{_XML_DECLARATION}<fullTextAnnotation xmlns="{NAMESPACE}">\n{_serialize(header)}'
    )
    usage_by_frame: dict[str, _FrameUsage] = {}
    set_ids = map(str, count(1))
    for sentence_number, sentence in enumerate(sentences, 1):
        count_losses(sentence, losses, supported=_PRESERVED_FIELDS)
        element = _build_sentence_element(sentence, sentence_number, losses)
        _add_sentence_layers(
            etree.SubElement(element, "annotationSet", status="UNANN", ID=next(set_ids)), sentence
        )
        for annotation in sentence.annotations:
            frame = _sanitize(annotation.frame)
            unit_name = _format_lexical_unit(sentence, annotation, losses)
            unit_id, unit_name = registry.get_lexical_unit(frame, unit_name)
            status = "AUTO_APP" if annotation.is_predicted else "MANUAL"
            attributes = {
                "luID": str(unit_id),
                "luName": unit_name,
                "frameName": frame,
                "frameID": str(registry.get_frame_id(frame)),
                "ID": next(set_ids),
                "status": "UNANN" if annotation.roles_unknown else status,
            }
            _add_annotation_layers(
                etree.SubElement(element, "annotationSet", attributes), annotation
            )
            usage = usage_by_frame.setdefault(frame, _FrameUsage(set(), set()))
            usage.roles.update(_sanitize(role.name) for role in annotation.roles)
            usage.lexical_units.add(unit_name)
        stream.write(_serialize(element))
    stream.write("</fullTextAnnotation>\n")
    return usage_by_frame


def _build_sentence_element(sentence: Sentence, number: int, losses: Counter[str]) -> Element:
    element = etree.Element("sentence", corpID="1", docID="1", sentNo=str(number), paragNo="1")
    element.set("aPos", "0")
    element.set("ID", str(number))
    if sentence.id:
        element.set("externalID", _sanitize(sentence.id))
    text = etree.SubElement(element, "text")
    text.text = _sanitize(sentence.text)
    losses["control character that XML forbids, now a space"] += text.text != sentence.text
    return element


def _format_lexical_unit(sentence: Sentence, annotation: Annotation, losses: Counter[str]) -> str:
    pos = annotation.pos
    if pos is None and sentence.graph is not None:
        tokens = zip(sentence.graph.spans, sentence.graph.pos, strict=True)
        pos = next((tag for (_, end), tag in tokens if end > annotation.target[0][0]), None)
    losses["unknown part of speech, written as .v"] += pos is None
    lemma = annotation.lemma or sentence.words(annotation.target).lower()
    return _sanitize(f"{lemma}.{_SUFFIX_BY_POS.get(pos or 'VERB', 'idio')}")


def _add_sentence_layers(annotation_set: Element, sentence: Sentence) -> None:
    _add_layer(annotation_set, "PENN")  # NLTK requires the part-of-speech layer, even if empty.
    if sentence.annotations and not sentence.all_targets:
        _add_layer(annotation_set, SOME_TARGETS_LAYER)
    for negative in sentence.rejected:
        layer = _add_layer(annotation_set, REJECTED_LAYER)
        for span in negative.target:
            _add_label(layer, _sanitize(negative.frame), span)


def _add_annotation_layers(annotation_set: Element, annotation: Annotation) -> None:
    target_layer = _add_layer(annotation_set, "Target")
    for span in annotation.target:
        _add_label(target_layer, "Target", span)
    max_rank = min(max((role.rank for role in annotation.roles), default=1), _MAX_RANK)
    for rank in range(1, max_rank + 1):
        roles = [role for role in annotation.roles if min(role.rank, _MAX_RANK) == rank]
        _add_roles(_add_layer(annotation_set, "FE", rank), roles, annotation_set.get("frameName"))
    for name in ("GF", "PT"):  # NLTK cannot print an annotation without these layers.
        _add_layer(annotation_set, name)
    # The note holds what luName and status do not imply. "" overrides a placeholder in luName.
    lemma, pos = parse_lexical_unit(annotation_set.get("luName"))
    implied = {"lemma": lemma, "pos": pos, "roles_unknown": True}
    fields = {"lemma": "", "pos": ""} | build_note(
        annotation, encodes_fillers=has_unique_role_names(annotation)
    )
    if note := {name: value for name, value in fields.items() if implied.get(name) != value}:
        label = _add_label(_add_layer(annotation_set, "Other"), NOTE_LABEL, annotation.target[0])
        label.set("cBy", _sanitize(dumps(note)))


def _add_roles(layer: Element, roles: list[Role], frame: str) -> None:
    written = set()
    for role in roles:
        for span in role.spans or [None]:
            if span and (role.name, span) in written:  # NLTK rejects duplicate labels.
                continue
            written.add((role.name, span))
            label = _add_label(layer, _sanitize(role.name), span)
            label.set("feID", str(_generate_id(frame, role.name)))
            if span is None:
                null_type = role.extra.get("itype")
                label.set("itype", null_type if null_type in _NULL_INSTANTIATION_TYPES else "INI")


def _add_corpus(parent: Element) -> None:
    etree.SubElement(etree.SubElement(parent, "corpus", _CORPUS), "document", _DOCUMENT)


def _add_layer(parent: Element, name: str, rank: int = 1) -> Element:
    return etree.SubElement(parent, "layer", rank=str(rank), name=name)


def _add_label(layer: Element, name: str, span: Span | None) -> Element:
    offsets = {"start": str(span[0]), "end": str(span[1] - 1)} if span else {}
    return etree.SubElement(layer, "label", offsets, name=name)


def _add_definition(element: Element) -> Element:
    etree.SubElement(element, "definition").text = " "
    return element


def _generate_id(*names: str) -> int:
    return _MIN_GENERATED_ID + zlib.crc32("\n".join(names).encode()) % (2**31 - _MIN_GENERATED_ID)


def _find_installed_release() -> Path | None:
    return downloads.find_installed_corpus("framenet:1.7")


def _sanitize(text: str) -> str:
    return _ILLEGAL_IN_XML.sub(" ", text)


def _serialize(element: Element) -> str:
    return str(etree.tostring(element, encoding="unicode", pretty_print=True))


def _write_xml(root: Element, path: Path) -> None:
    path.write_text(_XML_DECLARATION + _serialize(root), encoding="utf-8", newline="\n")
