"""Annotations as rows of an events table, which has a column for each role."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rolecast.data.sentence import Annotation, Sentence, Span

EVENT_COLUMNS = ("sentence", "target", "frame", "confidence", "factuality")
OFFSETS_COLUMN = "#offsets"
FILLER_SEPARATOR = " | "
SPAN_SEPARATOR = " ... "
VALUE_SUFFIX = " (value)"
NUMBER_FORMATS_FIELD = "number_formats"
MAX_REPEATED_CHARACTERS = 2_000

Filler = tuple[Span, ...]

_LINE_BREAK = re.compile(r"[\n-\r\x1c-\x1e\x85\u2028\u2029]")


class Event(NamedTuple):
    """The cells of one annotation, in groups because an input column and a role can share a name.

    Attributes:
        fixed_cells: The cells of `EVENT_COLUMNS`.
        roles: The text of each filled role, by name.
        values: The value cell of each role that has a value column, or None if the cell is empty.
    """

    fixed_cells: tuple[Any, ...]
    roles: dict[str, str]
    values: dict[str, str | None]

    def get_role_cells(self, columns: Mapping[str, bool]) -> list[str | None]:
        """Get the cells that follow `EVENT_COLUMNS`.

        Args:
            columns: The table's role names, each with whether it has a value column.

        Returns:
            The text of each role, followed by its value if it has a value column.
        """
        cells = []
        for name, has_value_column in columns.items():
            cells.append(self.roles.get(name))
            if has_value_column:
                cells.append(self.values.get(name))
        return cells


def build_event_rows(sentence: Sentence) -> list[dict[str, Any]]:
    """Build the rows of a sentence.

    Args:
        sentence: An annotated sentence.

    Returns:
        One row for each annotation, by column name. Roles that are not filled have no key.
    """
    context = get_context(sentence)
    rows = []
    for annotation in sentence.annotations:
        event = build_event(sentence.text, annotation)
        columns = {name: name in event.values for name in event.roles}
        cells = [sentence.id, *context.values(), *event.fixed_cells, *event.get_role_cells(columns)]
        rows.append(dict(zip(build_event_header(context, columns), cells, strict=True)))
    return rows


def build_event(text: str, annotation: Annotation) -> Event:
    """Build the cells that describe an annotation.

    Args:
        text: The sentence's text.
        annotation: One of its annotations.

    Returns:
        The annotation's cells. A role has a value column if it is predicted or has a value.
    """
    sentence = collapse_whitespace(text) if has_line_break(text) else text
    target = _format_spans(text, annotation.target)
    roles = group_fillers(annotation)
    return Event(
        (sentence, target, annotation.frame, annotation.confidence, annotation.factuality),
        {name: format_fillers(text, fillers) for name, fillers in roles.items()},
        {
            name: format_values(values)
            for name, values in group_values(annotation).items()
            if annotation.is_predicted or any(values)
        },
    )


def build_event_header(context: Iterable[str], roles: Mapping[str, bool]) -> list[str]:
    """Build the header of an events table.

    Args:
        context: The names of the pass-through columns.
        roles: The role names, each with whether it has a value column.

    Returns:
        Unique column names. A name that is already in use gets ` (input)` or ` (role)` appended.
    """
    used_names = {"id", *EVENT_COLUMNS, OFFSETS_COLUMN}
    header = ["id"]
    for name in context:
        while name in used_names:
            name += " (input)"
        used_names.add(name)
        header.append(name)
    header += EVENT_COLUMNS
    for name, has_value_column in roles.items():
        while name.endswith(VALUE_SUFFIX) or not used_names.isdisjoint((name, name + VALUE_SUFFIX)):
            name += " (role)"
        used_names.add(name)
        header += (name, name + VALUE_SUFFIX) if has_value_column else (name,)
    return header


def find_value_columns(header: list[str]) -> dict[int, int]:
    """Find the value columns of a table.

    Args:
        header: The column names.

    Returns:
        The index of the column `X (value)`, by the index of the column `X`.
    """
    indices = {name: index for index, name in enumerate(header)}
    return {
        index: indices[name + VALUE_SUFFIX]
        for name, index in indices.items()
        if name + VALUE_SUFFIX in indices
    }


def get_context(sentence: Sentence) -> dict[str, Any]:
    """Get the values that pass through from the input to a sentence's events.

    Args:
        sentence: Any sentence.

    Returns:
        The user's fields and the cells of the input row, by column name.
    """
    context = {
        name: value for name, value in sentence.extra.items() if not _is_internal_field(name, value)
    }
    if isinstance(context.get("columns"), dict):
        for name, value in context.pop("columns").items():
            context[f"{name} (input)" if name in context else name] = value
    return context


def get_number_formats(sentence: Sentence) -> dict[str, str]:
    """Get the xlsx number formats of a sentence's pass-through cells.

    Args:
        sentence: Any sentence.

    Returns:
        Format codes, by the column names that `get_context` uses.
    """
    fields = sentence.extra
    number_formats = fields.get(NUMBER_FORMATS_FIELD)
    if not isinstance(number_formats, dict):
        return {}
    if not isinstance(fields.get("columns"), dict):
        return number_formats
    field_names = {name for name, value in fields.items() if not _is_internal_field(name, value)}
    field_names.remove("columns")
    return {
        f"{name} (input)" if name in field_names else name: code
        for name, code in number_formats.items()
    }


def find_large_cells(cells: dict[str, Any]) -> list[str]:
    """Find the cells of a row that are too large to repeat in each of its sentences or events.

    Args:
        cells: Values by column name.

    Returns:
        The names of the largest cells, without which the others fit `MAX_REPEATED_CHARACTERS`.
    """
    sizes = {name: len(name) + len(str(value)) for name, value in cells.items()}
    total_size = sum(sizes.values())
    large_cells = []
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if total_size <= MAX_REPEATED_CHARACTERS:
            break
        large_cells.append(name)
        total_size -= sizes[name]
    return large_cells


def group_fillers(annotation: Annotation) -> dict[str, list[Filler]]:
    """Group an annotation's overt roles by name.

    Args:
        annotation: Any annotation.

    Returns:
        The fillers of each role, in text order.
    """
    fillers: dict[str, list[Filler]] = {}
    for role in sorted(annotation.overt_roles, key=lambda role: role.spans):
        fillers.setdefault(role.name, []).append(role.spans)
    return fillers


def group_values(annotation: Annotation) -> dict[str, list[str | None]]:
    """Group the values of an annotation's overt roles by role name.

    Args:
        annotation: Any annotation.

    Returns:
        The value of each filler, in the order of `group_fillers`.
    """
    values: dict[str, list[str | None]] = {}
    for role in sorted(annotation.overt_roles, key=lambda role: role.spans):
        values.setdefault(role.name, []).append(role.value)
    return values


def format_values(values: list[str | None]) -> str | None:
    """Format the values of one role as a cell.

    Args:
        values: The value of each filler.

    Returns:
        The values joined by `FILLER_SEPARATOR`, or None if no filler has one.
    """
    if not any(values):
        return None
    return collapse_whitespace(FILLER_SEPARATOR.join([value or "" for value in values]))


def collapse_whitespace(text: str) -> str:
    """Strip `text`, and replace each run of whitespace with one space.

    Args:
        text: Any text.

    Returns:
        The text on one line.
    """
    return " ".join(text.split())


def has_line_break(text: str) -> bool:
    """Test for the characters at which `str.splitlines` splits.

    Args:
        text: Any text.

    Returns:
        Whether `text` contains one.
    """
    return _LINE_BREAK.search(text) is not None


def format_fillers(text: str, fillers: list[Filler]) -> str:
    """Format the fillers of one role as a cell.

    Args:
        text: The sentence's text.
        fillers: The spans of each filler.

    Returns:
        The fillers' words, joined by `FILLER_SEPARATOR`.
    """
    return FILLER_SEPARATOR.join([_format_spans(text, spans) for spans in fillers])


def _format_spans(text: str, spans: Filler) -> str:
    """Join spans with `SPAN_SEPARATOR`, or with a space if their gap is only whitespace."""
    words, previous_end = "", None
    for start, end in spans:
        if previous_end is not None:
            gap = text[previous_end:start]
            words += SPAN_SEPARATOR if gap.strip() else gap
        words += text[start:end]
        previous_end = end
    return collapse_whitespace(words)


def _is_internal_field(name: str, value: Any) -> bool:
    """Test whether a reader set the field. A user's field of the same name has another type."""
    if name == "gap":
        return isinstance(value, str) and not value.strip()
    if name == "offset":
        return isinstance(value, int)
    container_fields = ("tokens", "contractions", "rejected", NUMBER_FORMATS_FIELD)
    return name in container_fields and isinstance(value, list | dict)
