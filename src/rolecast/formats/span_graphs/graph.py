"""Conversion between sentences and graphs of labeled spans.

A target is a span that is labeled with its frame. Each role is a relation from it to the filler.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rolecast.data.names import normalize_name
from rolecast.data.sentence import PSEUDO_LABEL_FIELD, Annotation, Negative, Role, Sentence, Span
from rolecast.formats.annotation_notes import apply_note, build_note
from rolecast.formats.json_values import Record, copy_fields, pop_field
from rolecast.formats.jsonl import FACTUALITIES
from rolecast.formats.losses import count_losses
from rolecast.formats.plain_text import split_record
from rolecast.formats.sources import MalformedRecordError, Source

NOTE_FIELD = "rolecast"
FILLER_LABEL = "(filler)"
UNKNOWN_FRAME_LABEL = "(target)"
CONTINUED_LABEL = "(continued)"
NEGATIVE_PREFIX = "-"
FACTUALITY_BY_LABEL = {f"({factuality})": factuality for factuality in FACTUALITIES}


class Node(NamedTuple):
    """A labeled span, with the confidence of a predicted one."""

    span: Span
    label: str
    confidence: float | None = None


class Relation(NamedTuple):
    """An arrow between two nodes, which are given by their IDs. Its label may be empty."""

    from_id: str
    to_id: str
    label: str


@dataclass(slots=True)
class SpanGraph:
    """One task of Label Studio, or one record of doccano.

    Attributes:
        text: The text, which may have several sentences.
        id: The record's ID.
        nodes: The spans by ID, with offsets in code points.
        relations: The arrows between the spans.
        fields: The user's other fields.
        note: What the tools cannot represent, if rolecast wrote the record: `fields`,
            `all_targets`, and `annotations` with the note of each target's node.
        is_exported: Whether the tool exported the labels, which makes them a person's.
    """

    text: str
    id: str = ""
    nodes: dict[str, Node] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)
    fields: Record = field(default_factory=dict)
    note: Record | None = None
    is_exported: bool = False

    def add_spans(
        self, spans: tuple[Span, ...], label: str, confidence: float | None = None
    ) -> str:
        """Add a node for each span, and link the first node to the others.

        Args:
            spans: The spans of a target or a filler.
            label: The label of the first node.
            confidence: The confidence of the first node.

        Returns:
            The ID of the first node.
        """
        first_id = str(len(self.nodes))
        self.nodes[first_id] = Node(spans[0], label, confidence)
        for span in spans[1:]:
            node_id = self.add_spans((span,), FILLER_LABEL)
            self.relations.append(Relation(first_id, node_id, CONTINUED_LABEL))
        return first_id


def build_graph(sentence: Sentence, warnings: Counter[str]) -> SpanGraph:
    """Convert a sentence to spans and relations.

    Args:
        sentence: Any sentence.
        warnings: Counts what the graph cannot represent.

    Returns:
        The graph. Annotations with the same filler share its node.
    """
    supported = ("all_targets", "rejected", "role details")
    count_losses(replace(sentence, extra={}), warnings, supported=supported)
    graph = SpanGraph(sentence.text, sentence.id)
    filler_ids: dict[tuple[tuple[Span, ...], int], str] = {}
    notes = {}
    for annotation in sentence.annotations:
        label = annotation.frame or UNKNOWN_FRAME_LABEL
        target_id = graph.add_spans(annotation.target, label, annotation.confidence)
        notes[target_id] = build_note(annotation, encodes_fillers=True)
        if annotation.factuality:
            graph.add_spans(annotation.target[:1], f"({annotation.factuality})")
        # Label Studio keeps one relation between two nodes, so a second role needs its own node.
        role_counts: Counter[tuple[Span, ...]] = Counter()
        for role in annotation.overt_roles:
            role_counts[role.spans] += 1
            if (key := (role.spans, role_counts[role.spans])) not in filler_ids:
                filler_ids[key] = graph.add_spans(role.spans, FILLER_LABEL)
            graph.relations.append(Relation(target_id, filler_ids[key], role.name))
    for negative in sentence.rejected:
        graph.add_spans(negative.target, NEGATIVE_PREFIX + negative.frame)
    graph.note = {
        "fields": sentence.extra,
        "all_targets": sentence.all_targets,
        "annotations": notes,
    }
    return graph


def read_graphs(
    source: Source,
    records: Iterator[tuple[int, int, Any]],
    parse_record: Callable[[Record, Source], SpanGraph],
) -> Iterator[Sentence]:
    """Convert the records of an export to sentences.

    Args:
        source: The file.
        records: The line number, 1-based record number and decoded JSON of each record.
        parse_record: Converts a record, which it may modify, to a graph.

    Yields:
        The sentences of each record. Those that an annotation connects stay together.

    Raises:
        RolecastError: If a record is malformed.
    """
    graphs = []
    line_number = record_number = 0
    try:
        for line_number, record_number, record in records:
            graph = parse_record(copy_fields(record, "each record"), source)
            graph.id = graph.id or f"{source.name}:{record_number}"
            _validate_relations(graph)
            graphs.append((line_number, record_number, graph))
        # A span without relations is a target if its label starts a relation anywhere in the file.
        frames = {
            graph.nodes[relation.from_id].label
            for *_, graph in graphs
            for relation in graph.relations
            if relation.label != CONTINUED_LABEL
        }
        for line_number, record_number, graph in graphs:  # noqa: B007 (for the error message)
            sentence = _build_sentence(graph, frames, source.warnings)
            parts = [] if graph.note is not None else split_record(sentence, source.warnings)
            yield from (part for _, part in parts) if len(parts) > 1 else [sentence]
    except MalformedRecordError as error:
        raise source.make_error(line_number, f"record {record_number}: {error}") from None


def list_utf16_offsets(text: str) -> list[int]:
    """Return the offset in UTF-16 units, as JavaScript counts, of each offset in code points.

    Args:
        text: The text. The last item is its length.
    """
    offsets = [0]
    for character in text:
        offsets.append(offsets[-1] + 1 + (character > "\uffff"))
    return offsets


def map_utf16_offsets(text: str) -> dict[int, int]:
    """Return the offset in code points of each valid offset in UTF-16 units.

    Args:
        text: The text.
    """
    return {units: index for index, units in enumerate(list_utf16_offsets(text))}


def _validate_relations(graph: SpanGraph) -> None:
    for relation in graph.relations:
        for node_id in (relation.from_id, relation.to_id):
            if node_id not in graph.nodes:
                raise MalformedRecordError(
                    f"a relation refers to the span {node_id[:40]}, which does not exist or has "
                    "no label. Label the span, or delete the relation."
                )


def _build_sentence(graph: SpanGraph, frames: set[str], warnings: Counter[str]) -> Sentence:
    note = dict(graph.note or {})
    sentence = Sentence(graph.text, graph.id, extra=pop_field(note, "fields", dict, {}))
    sentence.extra |= graph.fields
    notes = {}
    if graph.is_exported:
        sentence.extra.pop(PSEUDO_LABEL_FIELD, None)
    else:
        sentence.all_targets = pop_field(note, "all_targets", bool, False)
        notes = pop_field(note, "annotations", dict, {})

    spans, roles = _resolve_relations(graph, warnings)
    linked_ids = {relation.to_id for relation in graph.relations}
    continued_ids = {
        relation.to_id for relation in graph.relations if relation.label == CONTINUED_LABEL
    }
    factualities = {}
    for node_id, node in graph.nodes.items():
        label = normalize_name(node.label)
        is_frame = node.label in frames and node_id not in continued_ids
        if graph.note is not None and node_id not in linked_ids:
            is_frame = label != FILLER_LABEL
        if not spans[node_id]:
            warnings["span without text"] += 1
        elif label in FACTUALITY_BY_LABEL:
            factualities[spans[node_id][0]] = FACTUALITY_BY_LABEL[label]
        elif label.startswith(NEGATIVE_PREFIX) and not roles[node_id]:
            if node_id not in continued_ids:
                sentence.rejected.append(Negative(spans[node_id], label[1:]))
        elif roles[node_id] or is_frame:
            frame = "" if label in (UNKNOWN_FRAME_LABEL, FILLER_LABEL) else label
            annotation = Annotation(frame, spans[node_id], tuple(roles[node_id]))
            if node_id in notes:
                apply_note(notes[node_id], annotation)
            sentence.annotations.append(annotation)
        elif node_id not in linked_ids:
            warnings["span without a relation (draw one from the target to each filler)"] += 1
    for annotation in sentence.annotations if not notes else ():
        annotation.factuality = next(filter(None, map(factualities.get, annotation.target)), None)
    return sentence


def _resolve_relations(
    graph: SpanGraph, warnings: Counter[str]
) -> tuple[dict[str, tuple[Span, ...]], dict[str, list[Role]]]:
    """Return the spans of each node with its continuations, and the roles that start at it."""
    members = {node_id: [node.span] for node_id, node in graph.nodes.items()}
    for relation in graph.relations:
        if relation.label == CONTINUED_LABEL:
            members[relation.from_id].append(graph.nodes[relation.to_id].span)
    spans = {node_id: _strip_spans(items, graph.text) for node_id, items in members.items()}
    roles: dict[str, list[Role]] = {node_id: [] for node_id in graph.nodes}
    for relation in dict.fromkeys(graph.relations):
        name = normalize_name(relation.label or graph.nodes[relation.to_id].label)
        if name == FILLER_LABEL:
            warnings["relation without a label"] += 1
        elif name != CONTINUED_LABEL and spans[relation.to_id]:
            warnings[
                "relation without a label, named after its filler's label"
            ] += not relation.label
            roles[relation.from_id].append(Role(name, spans[relation.to_id]))
    return spans, roles


def _strip_spans(spans: list[Span], text: str) -> tuple[Span, ...]:
    """Remove the whitespace that a selection with the mouse often includes."""
    return tuple(
        (end - len(words.lstrip()), start + len(words.rstrip()))
        for start, end in sorted(set(spans))
        if (words := text[start:end]).strip()
    )
