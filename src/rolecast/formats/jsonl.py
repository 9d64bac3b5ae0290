"""JSON Lines with one sentence per line: the only lossless format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO, get_args

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Annotation, Factuality, Graph, Negative, Referent, Role, Sentence
from rolecast.formats.json_values import Record, copy_fields, parse_span, parse_spans, pop_field
from rolecast.formats.json_values import dumps as dumps
from rolecast.formats.json_values import loads as loads
from rolecast.formats.plain_text import split_field
from rolecast.formats.sources import FileHead, MalformedRecordError, Source, validate_record_length
from rolecast.formats.treebanks import SCHEMES, validate_heads

# An annotation's fields other than its frame, target and roles. Other formats store them too.
DETAIL_TYPES: dict[str, type] = {
    "lemma": str,
    "pos": str,
    "heads_only": bool,
    "roles_unknown": bool,
    "confidence": float,
    "source": dict,
    "factuality": str,
}
FACTUALITIES = get_args(Factuality)
MAX_ROW_ID_CHARACTERS = 2_000

_LABEL_FIELDS = ("annotations", "tree", "rejected", "all_targets")
# A user's field can have one of these names. It passes through unless it has the expected value.
_EXPECTED_VALUES = {
    "rejected": "a list of targets in the text",
    "factuality": " or ".join(FACTUALITIES),
    "confidence": "a number from 0 to 1",
    "referent": "an object with a text, a span and a confidence",
    "value": "a string",
}


def is_jsonl(head: FileHead) -> bool:
    """Detect JSON Lines.

    Args:
        head: The start of a file.

    Returns:
        True if the extension names no format and the first line starts a JSON object.
    """
    return not head.extension_format and bool(re.match(r'\s*\{\s*"', head.first_line))


def read(source: Source) -> Iterator[Sentence]:
    """Read JSON Lines.

    Args:
        source: The input file.

    Yields:
        The sentences of each line.

    Raises:
        RolecastError: If a line is malformed.
    """
    for line_number, line in source.iter_lines():
        if line and not line.isspace():
            try:
                # Concatenated files contain byte-order marks.
                yield from read_record(loads(line.removeprefix("\ufeff")), source, line_number)
            except MalformedRecordError as error:
                raise source.make_error(line_number, error) from None


def read_record(record: Any, source: Source, record_number: int) -> Iterable[Sentence]:
    """Convert one record of a file to sentences.

    Args:
        record: The decoded record.
        source: The input file.
        record_number: The record's 1-based position, for its default ID.

    Returns:
        The record's sentence or, if `source.column` is set, the sentences of that field.

    Raises:
        MalformedRecordError: If the record is malformed.
    """
    if source.column is not None:
        return _split_row(copy_fields(record, "each line"), source, source.column, record_number)
    sentence = from_record(record, source.warnings)
    sentence.id = sentence.id or f"{source.name}:{record_number}"
    return (sentence,)


def write(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> None:
    """Write JSON Lines.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        warnings: Unused, because the format is lossless.
    """
    for sentence in sentences:
        stream.write(dumps(to_record(sentence)) + "\n")


def to_record(sentence: Sentence) -> Record:
    """Serialize a sentence.

    Args:
        sentence: Any sentence.

    Returns:
        Its JSON Lines record.
    """
    record: Record = {"id": sentence.id} if sentence.id else {}
    record["text"] = sentence.text
    record["annotations"] = list(map(annotation_to_record, sentence.annotations))
    extra = sentence.extra
    if sentence.rejected:
        input_records = _parse_negatives(extra.get("rejected"), sentence.text)
        if input_records:
            extra = {name: value for name, value in extra.items() if name != "rejected"}
        record["rejected"] = [
            input_records.get(negative) or _negative_to_record(negative)
            for negative in sentence.rejected
        ]
    if sentence.all_targets:
        record["all_targets"] = True
    if sentence.graph is not None:
        record["tree"] = _graph_to_record(sentence.graph)
    return _add_extra_fields(record, extra, ("text", *_LABEL_FIELDS)) if extra else record


def from_record(record: Record, warnings: Counter[str] | None = None) -> Sentence:
    """Deserialize a sentence.

    Args:
        record: A JSON Lines record.
        warnings: Counts the fields that have a reserved name but pass through unused.

    Returns:
        The sentence, with unrecognized fields in `extra`.

    Raises:
        MalformedRecordError: If `record` is not a valid sentence.
    """
    fields = copy_fields(record, "each line")
    if "text" not in fields:
        raise MalformedRecordError(
            f'there is no "text" among the fields ({", ".join(fields)}). '
            "If another field holds raw text, pass column= to select it."
        )
    text = pop_field(fields, "text", str, "")
    validate_record_length(text)
    tree = pop_field(fields, "tree", dict)
    sentence = Sentence(
        text,
        id=_parse_id(fields.pop("id", None)),
        annotations=[
            annotation_from_record(entry, text, warnings)
            for entry in pop_field(fields, "annotations", list, ())
        ],
        graph=_graph_from_record(tree, text) if tree else None,
        all_targets=pop_field(fields, "all_targets", bool, False),
        extra=fields,
    )
    if "rejected" in fields:
        negatives = _parse_negatives(fields["rejected"], text)
        sentence.rejected = list(negatives)
        if not negatives:
            _count_unused_field(fields, "rejected", warnings)
        elif all(entry.keys() <= {"frame", "target"} for entry in negatives.values()):
            del fields["rejected"]  # otherwise it stays in `extra` to preserve its other fields
    return sentence


def annotation_to_record(annotation: Annotation) -> Record:
    """Serialize an annotation.

    Args:
        annotation: Any annotation.

    Returns:
        An item of a record's "annotations".
    """
    details = get_annotation_details(annotation)
    record: Record = {"frame": annotation.frame} if annotation.frame else {}
    for name in ("lemma", "pos"):
        if name in details:
            record[name] = details.pop(name)
    record["target"] = [*map(list, annotation.target)]
    record["roles"] = [*map(_role_to_record, annotation.roles)]
    record |= details
    return _add_extra_fields(record, annotation.extra) if annotation.extra else record


def annotation_from_record(
    record: Any, text: str, warnings: Counter[str] | None = None
) -> Annotation:
    """Deserialize an annotation.

    Args:
        record: An item of a record's "annotations".
        text: The sentence's text.
        warnings: Counts the fields that have a reserved name but pass through unused.

    Returns:
        The annotation, with unrecognized fields in `extra`.

    Raises:
        MalformedRecordError: If `record` is not a valid annotation of `text`.
    """
    fields = copy_fields(record, "each annotation")
    target = parse_spans(pop_field(fields, "target", list, ()), text, '"target"')
    if not target:
        raise MalformedRecordError(
            'an annotation has no "target". Give its offsets, such as [[9, 16]].'
        )
    role_records = pop_field(fields, "roles", list, ())
    roles = tuple([_role_from_record(entry, text, warnings) for entry in role_records])
    frame = normalize_name(pop_field(fields, "frame", str, ""))
    annotation = Annotation(frame, target, roles, extra=fields)
    if fields:
        pop_annotation_details(fields, annotation)
        _count_unused_field(fields, "factuality", warnings)
    return annotation


def get_annotation_details(annotation: Annotation) -> Record:
    """Serialize the fields of `DETAIL_TYPES`.

    Args:
        annotation: Any annotation.

    Returns:
        The fields that are set.
    """
    details = {
        "lemma": annotation.lemma or None,
        "pos": annotation.pos or None,
        "heads_only": annotation.heads_only or None,
        "roles_unknown": annotation.roles_unknown or None,
        "confidence": annotation.confidence,
        "source": annotation.source,
        "factuality": annotation.factuality or None,
    }
    return {name: value for name, value in details.items() if value is not None}


def pop_annotation_details(fields: Any, annotation: Annotation) -> Annotation:
    """Move the fields of `DETAIL_TYPES` from a JSON object to an annotation.

    Args:
        fields: The object. Other fields, and an unknown factuality, remain in it.
        annotation: The annotation to update.

    Returns:
        `annotation`.

    Raises:
        MalformedRecordError: If `fields` is not an object, or a value is invalid.
    """
    if not isinstance(fields, dict):
        raise MalformedRecordError("an annotation's details must be a JSON object, in braces.")
    annotation.lemma = pop_field(fields, "lemma", str, annotation.lemma) or None
    annotation.pos = pop_field(fields, "pos", str, annotation.pos) or None
    annotation.heads_only = pop_field(fields, "heads_only", bool, annotation.heads_only)
    annotation.roles_unknown = pop_field(fields, "roles_unknown", bool, annotation.roles_unknown)
    annotation.confidence = pop_field(fields, "confidence", float, annotation.confidence)
    annotation.source = pop_field(fields, "source", dict, annotation.source)
    if fields.get("factuality") in FACTUALITIES:
        annotation.factuality = fields.pop("factuality")
    if annotation.confidence is not None and not _is_probability(annotation.confidence):
        raise MalformedRecordError(f'"confidence" must be in [0, 1], got {annotation.confidence}.')
    return annotation


def get_role_details(role: Role) -> Record:
    """Serialize a role's confidence, referent and value.

    Args:
        role: Any role.

    Returns:
        The fields that are set.
    """
    details: Record = {} if role.confidence is None else {"confidence": role.confidence}
    if role.referent:
        details["referent"] = role.referent._asdict() | {"span": list(role.referent.span)}
    if role.value:
        details["value"] = role.value
    return details


def pop_role_details(fields: Record, role: Role) -> Role:
    """Move a confidence, a referent and a value from a JSON object to a role.

    Args:
        fields: The object. A field with one of these names but another shape remains in it.
        role: The role to update.

    Returns:
        `role`.
    """
    if _is_probability(fields.get("confidence")):
        role.confidence = fields.pop("confidence")
    match fields.get("referent"):
        case {"text": str(text), "span": [int(start), int(end)], "confidence": confidence, **rest}:
            if not rest and _is_probability(confidence):
                role.referent = Referent(text, (start, end), confidence)
                del fields["referent"]
    if isinstance(fields.get("value"), str) and fields["value"]:
        role.value = fields.pop("value")
    return role


def validate_row_id(row_id: str) -> None:
    """Check that an ID is short enough to repeat in each sentence of its row.

    Args:
        row_id: The ID of a row of raw text.

    Raises:
        MalformedRecordError: If it exceeds `MAX_ROW_ID_CHARACTERS`.
    """
    if len(row_id) > MAX_ROW_ID_CHARACTERS:
        raise MalformedRecordError(
            f"the id has {len(row_id):,} characters, and the limit is {MAX_ROW_ID_CHARACTERS:,}. "
            "Rename the column if it holds something else."
        )


def _role_to_record(role: Role) -> Record:
    record: Record = {"name": role.name, "spans": [*map(list, role.spans)]}
    if role.rank != 1:
        record["rank"] = role.rank
    record |= get_role_details(role)
    return _add_extra_fields(record, role.extra) if role.extra else record


def _role_from_record(record: Any, text: str, warnings: Counter[str] | None) -> Role:
    fields = copy_fields(record, "each role")
    name = normalize_name(pop_field(fields, "name", str, ""))
    if not name:
        raise MalformedRecordError(
            'a role has no "name". Write {"name": "Agent", "spans": [[0, 3]]}.'
        )
    if "spans" not in fields and fields.keys() & {"span", "start", "end", "text"}:
        raise MalformedRecordError(
            f'role {name} has no "spans". Give its offsets as "spans": [[0, 3]].'
        )
    spans = parse_spans(pop_field(fields, "spans", list, ()), text, "role " + name)
    role = Role(name, spans, extra=fields)
    if fields:
        role.rank = pop_field(fields, "rank", int, 1)
        pop_role_details(fields, role)
        for field_name in ("confidence", "referent", "value"):
            _count_unused_field(fields, field_name, warnings)
    return role


def _negative_to_record(negative: Negative) -> Record:
    record: Record = {"frame": negative.frame} if negative.frame else {}
    return record | {"target": [list(span) for span in negative.target]}


def _parse_negatives(records: Any, text: str) -> dict[Negative, Record]:
    """Map each negative to its record. The result is empty if `records` holds something else."""
    try:
        parsed = [(annotation_from_record(record, text), record) for record in records]
    except (MalformedRecordError, TypeError):
        return {}
    return {Negative(annotation.target, annotation.frame): record for annotation, record in parsed}


def _graph_to_record(graph: Graph) -> Record:
    columns = (graph.lemmas, graph.pos, graph.tags, graph.morphs, graph.heads, graph.relations)
    tokens = [[*span, *values] for span, *values in zip(graph.spans, *columns, strict=True)]
    record: Record = {"scheme": graph.scheme, "tokens": tokens}
    if graph.extra_edges:
        record["extra_edges"] = [list(edge) for edge in graph.extra_edges]
    return record


def _graph_from_record(record: Record, text: str) -> Graph:
    fields = dict(record)
    graph = Graph(pop_field(fields, "scheme", str), [], [], [], [], [], [], [])
    if graph.scheme not in SCHEMES:
        raise MalformedRecordError(
            f'the "scheme" of a "tree" must be one of {", ".join(SCHEMES)}, got {graph.scheme!r}.'
        )
    for token in pop_field(fields, "tokens", list, []):
        match token:
            case [start, end, str(lemma), str(pos), str(tag), str(morph), int(head), str(relation)]:
                graph.spans.append(parse_span((start, end), text, "a token"))
                graph.lemmas.append(lemma)
                graph.pos.append(pos)
                graph.tags.append(tag)
                graph.morphs.append(morph)
                graph.heads.append(head)
                graph.relations.append(relation)
            case _:
                raise MalformedRecordError(
                    "each token must be [start, end, lemma, pos, tag, morph, head, relation]."
                )
    validate_heads(graph.heads)
    indices = range(len(graph))
    for edge in pop_field(fields, "extra_edges", list, []):
        match edge:
            case [int(head), int(child), str(relation)] if head in indices and child in indices:
                graph.extra_edges.append((head, child, relation))
            case _:
                raise MalformedRecordError(
                    "each extra edge must be [head, dependent, relation], with token indices."
                )
    return graph


def _split_row(
    fields: Record, source: Source, column: str, record_number: int
) -> Iterator[Sentence]:
    """Split the raw text in the field `column` into sentences, which keep the other fields."""
    if column not in fields:
        raise MalformedRecordError(
            f"there is no field '{column}'. Choose from: {', '.join(fields)}."
        )
    text = pop_field(fields, column, str, "")
    id_field = next((name for name in fields if name.lower() == "id"), "id")
    row_id = _parse_id(fields.pop(id_field, None)) or f"{source.name}:{record_number}"
    validate_row_id(row_id)
    fields.pop("all_targets", None)
    columns = {
        name: value
        for name, value in fields.items()
        if not (name in _LABEL_FIELDS and isinstance(value, list | dict))
    }
    return split_field(text, row_id, source.warnings, columns)


def _parse_id(value: Any) -> str:
    if isinstance(value, (list, dict)):
        raise MalformedRecordError('"id" must be a string or a number.')
    return "" if value is None else str(value)


def _is_probability(value: Any) -> bool:
    return isinstance(value, float | int) and not isinstance(value, bool) and 0 <= value <= 1


def _count_unused_field(fields: Record, name: str, warnings: Counter[str] | None) -> None:
    if warnings is not None and fields.get(name):
        warnings[f'"{name}" that is not {_EXPECTED_VALUES[name]}: kept, but not used'] += 1


def _add_extra_fields(record: Record, extra: Record, reserved: tuple[str, ...] = ()) -> Record:
    """Add pass-through fields to `record`. One whose name conflicts gets the prefix `own_`."""
    for name, value in extra.items():
        has_conflict = (name in record and value) if name in _EXPECTED_VALUES else name in reserved
        record.setdefault(f"own_{name}" if has_conflict else name, value)
    return record
