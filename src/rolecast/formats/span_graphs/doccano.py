"""doccano's JSON Lines for sequence labeling with relations."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TextIO

from rolecast.data.sentence import Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats import json_array
from rolecast.formats.json_values import Record, copy_fields, dumps, loads, parse_span, pop_field
from rolecast.formats.sources import FileHead, MalformedRecordError, Source
from rolecast.formats.span_graphs.graph import (
    NOTE_FIELD,
    Node,
    Relation,
    SpanGraph,
    build_graph,
    list_utf16_offsets,
    map_utf16_offsets,
    read_graphs,
)

_COMMENTS_FIELD = "Comments"  # every export has it


def is_doccano(head: FileHead) -> bool:
    """Detect doccano's records of entities and relations.

    Args:
        head: The start of a file.

    Returns:
        True if the first record has doccano's fields, and no column of raw text was selected.
    """
    if head.source.column is not None:
        return False
    with suppress(RolecastError, StopIteration):
        if head.text.startswith("{") and ("\n" in head.text or head.source.pipe):
            record = loads(head.first_line)
        else:  # an array, or a first line that may be longer than the head
            *_, record = next(_iter_records(head.source))
        match record:
            case {"annotations": _}:
                return False
            case {"text": str(), "entities": [] | [{"start_offset": _}, *_], "relations": list()}:
                return True
    return False


def read_doccano(source: Source) -> Iterator[Sentence]:
    """Read an export of doccano, or a file from `write_doccano`.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences, which raises `RolecastError` at a malformed record.
    """
    return read_graphs(source, _iter_records(source), _parse_record)


def write_doccano(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> None:
    """Write a record for each sentence, with offsets in UTF-16 units, as doccano counts them.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        warnings: Counts what the format cannot represent.
    """
    for sentence in sentences:
        graph = build_graph(sentence, warnings)
        offsets = list_utf16_offsets(graph.text)
        # doccano imports through a data frame, so a field that some records lack becomes NaN.
        record = {
            "id": graph.id,
            "text": graph.text,
            "entities": [
                {
                    "id": int(node_id),
                    "label": node.label,
                    "start_offset": offsets[node.span[0]],
                    "end_offset": offsets[node.span[1]],
                }
                for node_id, node in graph.nodes.items()
            ],
            "relations": [
                {"id": index, "from_id": int(from_id), "to_id": int(to_id), "type": label}
                for index, (from_id, to_id, label) in enumerate(graph.relations)
            ],
            NOTE_FIELD: graph.note,
        }
        stream.write(dumps(record) + "\n")


def _iter_records(source: Source) -> Iterator[tuple[int, int, Any]]:
    if source.read_head().removeprefix(BOM_UTF8).lstrip().startswith(b"["):
        yield from json_array.iter_records(source)
        return
    lines = ((number, line) for number, line in source.iter_lines() if line.strip())
    for record_number, (line_number, line) in enumerate(lines, 1):
        try:
            record = loads(line.removeprefix("\ufeff"))
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None
        yield line_number, record_number, record


def _parse_record(record: Record, source: Source) -> SpanGraph:
    record_id = record.pop("id", None)
    if "text" not in record:
        raise MalformedRecordError('there is no "text". Export the dataset as JSONL.')
    graph = SpanGraph(
        pop_field(record, "text", str, ""),
        "" if record_id is None else str(record_id),
        note=pop_field(record, NOTE_FIELD, dict),
        is_exported=_COMMENTS_FIELD in record,
        fields=record,
    )
    if not record.get(_COMMENTS_FIELD):
        record.pop(_COMMENTS_FIELD, None)
    entities = [
        copy_fields(entity, "each entity") for entity in pop_field(record, "entities", list, ())
    ]
    for index, (entity, span) in enumerate(
        zip(entities, _parse_spans(entities, graph), strict=True)
    ):
        label = pop_field(entity, "label", str, "")
        if not label.strip():
            raise MalformedRecordError('an entity has no "label".')
        node_id = str(entity.get("id", f"entity {index}"))
        if node_id in graph.nodes:
            raise MalformedRecordError(f"several entities have the id {node_id[:40]}.")
        graph.nodes[node_id] = Node(span, label)
    for item in pop_field(record, "relations", list, ()):
        fields = copy_fields(item, "each relation")
        label = pop_field(fields, "type", str, "")
        graph.relations.append(
            Relation(str(fields.get("from_id")), str(fields.get("to_id")), label)
        )
    return graph


def _parse_spans(entities: list[Record], graph: SpanGraph) -> list[Span]:
    """Convert offsets from doccano's UTF-16 units, unless a script wrote them in code points."""
    text = graph.text
    pairs: list[Any] = [
        (pop_field(entity, "start_offset", float), pop_field(entity, "end_offset", float))
        for entity in entities
    ]
    if max(text, default="") > "\uffff":
        offsets = map_utf16_offsets(text)
        converted = [(offsets.get(start, start), offsets.get(end, end)) for start, end in pairs]
        is_code_points = _are_whole_words(pairs, text) and not _are_whole_words(converted, text)
        if graph.note is not None or not is_code_points:
            pairs = converted
    return [parse_span(pair, text, "an entity") for pair in pairs]


def _are_whole_words(pairs: list[Any], text: str) -> bool:
    return all(
        isinstance(offset, int)
        and 0 <= offset <= len(text)
        and not (0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum())
        for pair in pairs
        for offset in pair
    )
