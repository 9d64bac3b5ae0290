"""Label Studio's JSON tasks, with labeled spans and relations, and its labeling configuration."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO
from xml.sax.saxutils import quoteattr

from rolecast.data.sentence import Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.discovery import LABELING_CONFIG_FILE
from rolecast.formats.json_array import iter_records
from rolecast.formats.json_values import Record, copy_fields, dumps, parse_span, pop_field
from rolecast.formats.sources import FileHead, MalformedRecordError, Source
from rolecast.formats.span_graphs.graph import (
    CONTINUED_LABEL,
    FACTUALITY_BY_LABEL,
    FILLER_LABEL,
    NEGATIVE_PREFIX,
    NOTE_FIELD,
    Node,
    Relation,
    SpanGraph,
    build_graph,
    map_utf16_offsets,
    read_graphs,
)
from rolecast.utils.logging import logger

TASKS_FILE = "tasks.json"
_MODEL_VERSION = "rolecast"
_IGNORED_IN_QUOTE = re.compile(r"\s|\\n")  # the editor escapes the line breaks of a span's text


def is_label_studio(head: FileHead) -> bool:
    """Detect an array of tasks.

    Args:
        head: The start of a file.

    Returns:
        True if the first record has the object `data`, and no text of its own.
    """
    with suppress(RolecastError, StopIteration):
        *_, task = next(iter_records(head.source))
        return isinstance(task.get("data"), dict) and (head.source.column or "text") not in task
    return False


def read_label_studio(source: Source) -> Iterator[Sentence]:
    """Read Label Studio's JSON export, or a file from `write_tasks`.

    Args:
        source: The file. `source.column` selects the field of `data` that holds the text.

    Returns:
        An iterator over its sentences, which raises `RolecastError` at a malformed task.
    """
    return read_graphs(source, iter_records(source), _parse_task)


def write_project(sentences: Iterable[Sentence], directory: Path, warnings: Counter[str]) -> None:
    """Write the tasks, and a labeling configuration that declares their frames and roles.

    Args:
        sentences: The sentences to write.
        directory: The output directory.
        warnings: Counts what the format cannot represent.
    """
    with (directory / TASKS_FILE).open("w", encoding="utf-8", newline="\n") as stream:
        config = _write_task_array(sentences, stream, warnings)
    (directory / LABELING_CONFIG_FILE).write_text(config, encoding="utf-8", newline="\n")


def write_tasks(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> None:
    """Write the tasks alone, for a project that is already configured.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        warnings: Counts what the format cannot represent.
    """
    _write_task_array(sentences, stream, warnings)
    logger.info(
        "A new project also needs a labeling configuration. To get it, convert these tasks with "
        "--to label-studio and a directory as the output."
    )


def _write_task_array(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> str:
    """Write a task for each sentence, and return the labeling configuration."""
    labels: set[str] = set()
    roles: set[str] = set()
    stream.write("[")
    for index, sentence in enumerate(sentences):
        graph = build_graph(sentence, warnings)
        labels.update(node.label for node in graph.nodes.values())
        roles.update(relation.label for relation in graph.relations)
        task: Record = {"data": {"text": graph.text, "id": graph.id, NOTE_FIELD: graph.note}}
        completion: Record = {"result": _build_result(graph)}
        if graph.nodes and not sentence.is_pseudo_labeled:
            task["annotations"] = [completion]
        else:
            scores = [node.confidence for node in graph.nodes.values()]
            if scores := [score for score in scores if score is not None]:
                completion["score"] = min(scores)
            task["predictions"] = [{"model_version": _MODEL_VERSION} | completion]
        stream.write(f"{',' if index else ''}\n{dumps(task)}")
    stream.write("\n]\n")
    return _build_config(labels, roles)


def _build_result(graph: SpanGraph) -> list[Record]:
    result: list[Record] = []
    for node_id, ((start, end), label, confidence) in graph.nodes.items():
        value = {"start": start, "end": end, "text": graph.text[start:end], "labels": [label]}
        result.append(
            {"id": node_id, "from_name": "label", "to_name": "text", "type": "labels"}
            | {"value": value}
            | ({} if confidence is None else {"score": confidence})
        )
    return result + [
        {"type": "relation", "from_id": from_id, "to_id": to_id}
        | {"direction": "right", "labels": [label]}
        for from_id, to_id, label in graph.relations
    ]


def _build_config(labels: set[str], roles: set[str]) -> str:
    fixed_labels = [FILLER_LABEL, NEGATIVE_PREFIX, *FACTUALITY_BY_LABEL]
    label_names = [*sorted(labels.difference(fixed_labels)), *fixed_labels]
    role_names = [*sorted(roles - {CONTINUED_LABEL}), CONTINUED_LABEL]
    lines = [
        "<View>",
        '  <Text name="text" value="$text"/>',
        '  <Labels name="label" toName="text">',
        *(f"    <Label value={quoteattr(name)}/>" for name in label_names),
        "  </Labels>",
        "  <Relations>",
        *(f"    <Relation value={quoteattr(name)}/>" for name in role_names),
        "  </Relations>",
        "</View>",
    ]
    return "\n".join(lines) + "\n"


def _parse_task(task: Record, source: Source) -> SpanGraph:
    data = pop_field(task, "data", dict)
    if data is None:
        raise MalformedRecordError('there is no "data". Export the tasks as JSON, not JSON-MIN.')
    note = pop_field(data, NOTE_FIELD, dict)
    completion, is_exported = _select_completion(task, note is not None, source.warnings)
    items = [copy_fields(item, "each result") for item in pop_field(completion, "result", list, ())]
    regions = [item for item in items if item.get("type") == "labels"]
    text = pop_field(data, _find_text_field(data, regions, source.column), str, "")
    task_id = data.pop("id", None)
    task_id = task.get("id", "") if task_id is None else task_id
    graph = SpanGraph(text, str(task_id), fields=data, note=note, is_exported=is_exported)

    for index, region in enumerate(regions):
        value = copy_fields(region.get("value"), 'the "value" of a span')
        if (span := _parse_region_span(value, text)) is None:
            raise MalformedRecordError(
                f"the span {dumps(value.get('text'))[:60]} is not at its offsets in the text, "
                f"{value['start']} to {value['end']}. Select it again."
            )
        if labels := _pop_labels(value):
            node_id = str(region.get("id", f"span {index}"))
            source.warnings["further label of a span"] += len(labels) - (node_id not in graph.nodes)
            graph.nodes.setdefault(node_id, Node(span, labels[0]))
        else:
            source.warnings["span without a label"] += 1
    for item in items:
        if item.get("type") == "relation":
            from_id, to_id = str(item.get("from_id")), str(item.get("to_id"))
            if item.get("direction") == "left":
                from_id, to_id = to_id, from_id
            labels = _pop_labels(item) or [""]
            graph.relations += (Relation(from_id, to_id, label) for label in labels)
        elif item.get("type") != "labels":
            source.warnings[f"result of the type {dumps(item.get('type'))[:40]}"] += 1
    return graph


def _pop_labels(fields: Record) -> list[str]:
    labels = pop_field(fields, "labels", list, [])
    if not all(isinstance(label, str) for label in labels):
        raise MalformedRecordError('"labels" must be a list of strings.')
    return list(filter(str.strip, labels))


def _select_completion(task: Record, has_note: bool, warnings: Counter[str]) -> tuple[Record, bool]:
    """Return the annotation or prediction to read, and whether a person submitted it."""
    annotations = [
        copy_fields(annotation, "each annotation")
        for annotation in pop_field(task, "annotations", list, ())
    ]
    submitted = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    warnings["annotation that its annotator skipped"] += len(annotations) - len(submitted)
    if submitted:
        warnings["annotation of a task that has a later one or a ground truth"] += (
            len(submitted) - 1
        )
        selected = max(
            reversed(submitted),
            key=lambda item: (bool(item.get("ground_truth")), str(item.get("updated_at", ""))),
        )
        return selected, "id" in selected or "completed_by" in selected
    predictions = pop_field(task, "predictions", list, ())
    for prediction in predictions if has_note and not annotations else ():
        if isinstance(prediction, dict) and prediction.get("model_version") == _MODEL_VERSION:
            return prediction, False
    warnings["task with a prediction but no annotation, read as text"] += bool(predictions)
    return {}, True


def _find_text_field(data: Record, regions: list[Record], column: str | None) -> str:
    """Find the field that the spans refer to. Only the project's configuration names it."""
    names = [name for name, value in data.items() if isinstance(value, str) and name != "id"]
    if (column or "text") in names:
        return column or "text"
    values = [copy_fields(region.get("value"), 'the "value" of a span') for region in regions]
    candidates = [
        name
        for name in names
        if all(
            _IGNORED_IN_QUOTE.sub("", str(value.get("text", "")))
            in _IGNORED_IN_QUOTE.sub("", data[name])
            for value in values
        )
    ]
    if column is None and candidates:
        return max(candidates, key=lambda name: len(data[name]))
    raise MalformedRecordError(
        f"the task's data has no text in the field '{column or 'text'}'. "
        f"Its text fields are: {', '.join(names) or 'none'}."
    )


def _parse_region_span(value: Record, text: str) -> Span | None:
    """Return the span at which the text has the region's quote, in code points or UTF-16 units."""
    pair: Any = value.get("start"), value.get("end")
    if not all(isinstance(offset, int | float) and offset % 1 == 0 for offset in pair):
        raise MalformedRecordError(
            'a span has no integers as "start" and "end". Only spans in a <Text> tag are read.'
        )
    pair, quote = (int(pair[0]), int(pair[1])), value.get("text")

    def has_quote(start: int, end: int) -> bool:
        return _IGNORED_IN_QUOTE.sub("", text[start:end]) == _IGNORED_IN_QUOTE.sub("", str(quote))

    if quote is not None and not has_quote(*pair):
        offsets = map_utf16_offsets(text)
        pair = offsets.get(pair[0], 0), offsets.get(pair[1], 0)
        if not has_quote(*pair):
            return None
    return parse_span(pair, text, "a result")
