"""Parsers for the frame and role columns of the CoNLL-U family and of open-sesame."""

import re
from collections import Counter

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Annotation, Role, Span
from rolecast.formats.annotation_notes import apply_note
from rolecast.formats.conll.blocks import (
    DEPS,
    EMPTY_CELLS,
    FIRST_ROLE,
    FRAME,
    ID,
    LEMMA,
    MISC,
    UNKNOWN_FRAME,
    UPOS,
    Block,
    Row,
)
from rolecast.formats.framenet.reader import parse_lexical_unit
from rolecast.formats.jsonl import loads
from rolecast.formats.sources import MalformedRecordError

TARGET_LABELS = ("V", "C-V")
FINNISH_SENSE_PREFIX = "PBSENSE="
FINNISH_ROLE_PREFIX = "PBArg"
_SESAME_LEXICAL_UNIT, _SESAME_FRAME, _SESAME_ROLE = range(10, 13)
_PROPOSITION_ARGUMENT = re.compile(r"(\S.*):([0-9]{1,9})(?:-([0-9]{1,9}))?")
_TokenLabels = list[tuple[int, str]]  # Token index and label.


def parse_conllu_annotations(
    block: Block, spans: list[Span], skipped: Counter[str]
) -> list[Annotation]:
    """Parse the annotations of a block in any CoNLL-U variant.

    Args:
        block: A normalized block.
        spans: The span of each word.
        skipped: Counts of skipped input, updated in place.

    Returns:
        An annotation for each predicate.

    Raises:
        MalformedRecordError: If the role columns are inconsistent.
    """
    if block.has_propositions:
        return _parse_propositions(block.rows, spans)
    if any(
        FINNISH_SENSE_PREFIX in row[MISC] or FINNISH_ROLE_PREFIX in row[DEPS] for row in block.rows
    ):
        return _parse_finnish_propbank(block.rows, spans, skipped)
    return _parse_role_columns(block, spans)


def parse_sesame_annotations(
    block: Block, spans: list[Span], skipped: Counter[str]
) -> list[Annotation]:
    """Parse the annotation of an open-sesame block.

    Args:
        block: A normalized block.
        spans: The span of each word.
        skipped: Counts of skipped input, updated in place.

    Returns:
        One annotation, or none if the block has no target.

    Raises:
        MalformedRecordError: If the BIO labels are invalid.
    """
    rows = block.rows
    target = [
        index for index, row in enumerate(rows) if row[_SESAME_LEXICAL_UNIT] not in EMPTY_CELLS
    ]
    labels = [(index, normalize_name(row[_SESAME_ROLE])) for index, row in enumerate(rows)]
    spans_by_role = _decode_bio(labels, spans)
    if not target:
        skipped["annotation without a target"] += bool(spans_by_role)
        return []
    frame = rows[target[0]][_SESAME_FRAME]
    return [
        Annotation(
            "" if frame in EMPTY_CELLS else normalize_name(frame),
            tuple(spans[index] for index in target),
            tuple(Role(name, tuple(role_spans)) for name, role_spans in spans_by_role.items()),
            *parse_lexical_unit(rows[target[0]][_SESAME_LEXICAL_UNIT]),
            roles_unknown=frame in EMPTY_CELLS and not spans_by_role,
        )
    ]


def _parse_role_columns(block: Block, spans: list[Span]) -> list[Annotation]:
    """Parse a frame column that is followed by a role column for each predicate."""
    rows = block.rows
    predicates = [
        index
        for index, row in enumerate(rows)
        if len(row) > FRAME and row[FRAME] not in EMPTY_CELLS
    ]
    roles_unknown = all(len(row) <= FIRST_ROLE for row in rows)
    if not roles_unknown:
        _validate_role_columns(rows, len(predicates))
    annotations = []
    for column, predicate in enumerate(predicates, FIRST_ROLE):
        cells = [] if roles_unknown else [row[column] for row in rows]
        labels = [
            (index, normalize_name(label))
            for index, cell in enumerate(cells)
            if cell not in EMPTY_CELLS
            for label in cell.split("|")
            if label.strip()
        ]
        is_bio = any(label == "B-V" for _, label in labels)
        build_annotation = _build_span_annotation if is_bio else _build_head_annotation
        annotation = build_annotation(rows, spans, predicate, rows[predicate][FRAME], labels)
        annotation.roles_unknown = roles_unknown
        if note := block.comments.get(f"predicate {predicate + 1}"):
            apply_note(loads(note), annotation)
        annotations.append(annotation)
    return annotations


def _validate_role_columns(rows: list[Row], predicate_count: int) -> None:
    column_count = FIRST_ROLE + predicate_count
    for row in rows:
        is_short = predicate_count and len(row) < column_count
        if is_short or any(cell not in EMPTY_CELLS for cell in row[column_count:]):
            raise MalformedRecordError(
                f"the sentence has {predicate_count} predicate(s), but token {row[ID]} has "
                f"{max(len(row) - FIRST_ROLE, 0)} role column(s). There must be one for each "
                "predicate."
            )


def _parse_propositions(rows: list[Row], spans: list[Span]) -> list[Annotation]:
    """Parse Universal Propositions 2.0, which lists `A0:1` or `A0:1-2` in the predicate's row."""
    annotations = []
    for predicate, row in enumerate(rows):
        frame, argument_heads, argument_spans = row[FRAME : FRAME + 3]
        if frame in EMPTY_CELLS:
            continue
        heads_only = argument_spans in EMPTY_CELLS
        cell = argument_heads if heads_only else argument_spans
        roles = []
        for argument in () if cell in EMPTY_CELLS else cell.split("|"):
            match = _PROPOSITION_ARGUMENT.fullmatch(argument.strip())
            first, last = (int(match[2]), int(match[3] or match[2])) if match else (0, 0)
            if not match or not 1 <= first <= last <= len(rows):
                raise MalformedRecordError(
                    f"'{argument[:40]}' on token {row[ID]} must be a role and tokens of this "
                    "sentence, such as A0:1 or A0:1-2."
                )
            roles.append(
                Role(normalize_name(match[1]), ((spans[first - 1][0], spans[last - 1][1]),))
            )
        annotation = _build_head_annotation(rows, spans, predicate, frame, [])
        annotation.roles = tuple(roles)
        annotation.heads_only = heads_only and bool(roles)
        annotations.append(annotation)
    return annotations


def _parse_finnish_propbank(
    rows: list[Row], spans: list[Span], skipped: Counter[str]
) -> list[Annotation]:
    """Parse `PBSENSE=alkaa.1` in MISC, and `3:PBArg_1` or `3:PBArgM_tmp` in DEPS."""
    labels_by_head: dict[str, _TokenLabels] = {}
    for index, row in enumerate(rows):
        for edge in row[DEPS].split("|"):
            head, _, name = edge.partition(f":{FINNISH_ROLE_PREFIX}")
            if name:
                role = "ARG" + name.removeprefix("_").replace("_", "-").upper()
                labels_by_head.setdefault(head, []).append((index, role))
    annotations = []
    for index, row in enumerate(rows):
        for item in row[MISC].split("|"):
            if item.startswith(FINNISH_SENSE_PREFIX):
                frame = item.removeprefix(FINNISH_SENSE_PREFIX)
                labels = labels_by_head.pop(row[ID], [])
                annotations.append(_build_head_annotation(rows, spans, index, frame, labels))
    skipped["argument of a word that has no PBSENSE"] += sum(map(len, labels_by_head.values()))
    return annotations


def _build_head_annotation(
    rows: list[Row], spans: list[Span], predicate: int, frame: str, labels: _TokenLabels
) -> Annotation:
    target = sorted({predicate, *(index for index, label in labels if label in TARGET_LABELS)})
    return Annotation(
        _parse_frame(frame),
        tuple(sorted({spans[index] for index in target})),
        tuple(
            Role(label, (spans[index],)) for index, label in labels if label not in TARGET_LABELS
        ),
        *_get_lemma_and_pos(rows, target, predicate),
        heads_only=True,
    )


def _build_span_annotation(
    rows: list[Row], spans: list[Span], predicate: int, frame: str, labels: _TokenLabels
) -> Annotation:
    target = [index for index, label in labels if label[2:] == "V"]
    spans_by_role = {
        name: tuple(dict.fromkeys(role_spans))
        for name, role_spans in _decode_bio(labels, spans).items()
    }
    target_spans = spans_by_role.pop("V")
    roles = tuple(Role(name, role_spans) for name, role_spans in spans_by_role.items())
    lemma, pos = _get_lemma_and_pos(rows, target, predicate)
    return Annotation(_parse_frame(frame), target_spans, roles, lemma, pos)


def _parse_frame(cell: str) -> str:
    return "" if cell == UNKNOWN_FRAME else normalize_name(cell)


def _get_lemma_and_pos(
    rows: list[Row], target: list[int], predicate: int
) -> tuple[str | None, str | None]:
    lemmas = [rows[index][LEMMA] for index in target]
    lemma = None if set(lemmas) & set(EMPTY_CELLS) else " ".join(lemmas).lower()
    pos = rows[predicate][UPOS]
    return lemma, None if pos in EMPTY_CELLS else pos


def _decode_bio(labels: _TokenLabels, spans: list[Span]) -> dict[str, list[Span]]:
    spans_by_role: dict[str, list[Span]] = {}
    for index, label in labels:
        name = label[2:]
        if label.startswith(("B-", "S-")) and name:
            spans_by_role.setdefault(name, []).append(spans[index])
        elif label.startswith("I-") and name in spans_by_role:
            spans_by_role[name][-1] = spans_by_role[name][-1][0], spans[index][1]
        elif label != "O":
            raise MalformedRecordError(
                f"'{label}' on token {index + 1} must be B-Role, or I-Role after one."
            )
    return spans_by_role
