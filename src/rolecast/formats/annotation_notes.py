"""JSON notes that carry the annotation fields which a file format cannot represent.

Writers put a note in a comment or attribute that other tools ignore.
"""

from dataclasses import replace
from typing import Any

from rolecast.data.sentence import Annotation, Role, Span
from rolecast.formats.jsonl import (
    get_annotation_details,
    get_role_details,
    pop_annotation_details,
    pop_role_details,
)
from rolecast.formats.sources import MalformedRecordError


def build_note(annotation: Annotation, *, encodes_fillers: bool) -> dict[str, Any]:
    """Build the note of an annotation.

    Args:
        annotation: The annotation to describe.
        encodes_fillers: Whether the format itself records which spans form one filler.

    Returns:
        The optional fields of the annotation. Where needed, "roles" lists the span indices,
        confidence, referent and value of each filler.
    """
    note = get_annotation_details(annotation)
    roles = annotation.overt_roles
    if not encodes_fillers or any(map(get_role_details, roles)):
        span_indices = {key: index for index, key in enumerate(_sort_role_spans(roles))}
        note["roles"] = [
            {"pieces": [span_indices[span, role.name] for span in role.spans]}
            | get_role_details(role)
            for role in roles
        ]
    return note


def apply_note(note: Any, annotation: Annotation) -> Annotation:
    """Restore the fields that a note holds.

    Args:
        note: The decoded JSON of a note from `build_note`.
        annotation: The annotation to update in place.

    Returns:
        `annotation`.

    Raises:
        MalformedRecordError: If `note` has an invalid structure or value.
    """
    pop_annotation_details(note, annotation)
    if "roles" in note and (fillers := _regroup_fillers(note["roles"], annotation.overt_roles)):
        other_roles = (role for role in annotation.roles if not role.spans or role.rank != 1)
        annotation.roles = (*fillers, *other_roles)
    return annotation


def has_unique_role_names(annotation: Annotation) -> bool:
    """Return whether no role has more than one filler.

    Args:
        annotation: The annotation whose overt roles are checked.
    """
    roles = annotation.overt_roles
    return len({role.name for role in roles}) == len(roles)


def _sort_role_spans(roles: list[Role]) -> list[tuple[Span, str]]:
    return sorted({(span, role.name) for role in roles for span in role.spans})


def _regroup_fillers(records: Any, roles: list[Role]) -> list[Role]:
    """Group spans as `records` specifies, or return [] if `roles` were edited and do not match."""
    role_spans = _sort_role_spans(roles)
    roles_by_span = {(span, role.name): role for role in roles for span in role.spans}
    fillers, used_spans = [], set()
    for record in records if isinstance(records, list) else [None]:
        indices, details = _parse_filler_record(record)
        selected = sorted({role_spans[index] for index in indices if 0 <= index < len(role_spans)})
        if len(selected) != len(indices) or len({name for _, name in selected}) != 1:
            return []
        spans = tuple(span for span, _ in selected)
        filler = replace(roles_by_span[selected[0]], spans=spans, confidence=None)
        fillers.append(pop_role_details(details, filler))
        used_spans.update(selected)
    return fillers if len(used_spans) == len(role_spans) else []


def _parse_filler_record(record: Any) -> tuple[list[int], dict[Any, Any]]:
    match record:
        case {"pieces": [*indices], **fields} if set(map(type, indices)) == {int}:
            confidence = fields.get("confidence")
        case _:
            raise MalformedRecordError(
                'the "roles" of a note must have the form [{"pieces": [0, 1]}].'
            )
    if confidence is None or (isinstance(confidence, int | float) and 0 <= confidence <= 1):
        return indices, {str(name): value for name, value in fields.items()}
    raise MalformedRecordError(
        f'the "confidence" of a role must be in [0, 1], got {confidence!r:.40}.'
    )
