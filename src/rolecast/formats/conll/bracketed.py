"""Readers for bracketed role columns: CoNLL-2005, CoNLL-2012 (OntoNotes) and PropBank's variant."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.formats.conll.blocks import Row, validate_row_count
from rolecast.formats.conll.roles import TARGET_LABELS
from rolecast.formats.sources import FileHead, MalformedRecordError, Source, validate_record_length
from rolecast.formats.tokens import Token, join_tokens, store_tokens
from rolecast.formats.treebanks import map_to_universal_pos

MAX_NESTING = 20
_DETECTION_ROW_COUNT = 200
_EMPTY_CELL = "-"
# CoNLL-2012 column indices. The role columns are among the optional ones.
_PART, _WORD_NUMBER, _WORD, _TAG, _PARSE, _LEMMA, _SENSE, _FIRST_OPTIONAL = range(1, 9)
_DOCUMENT_MARKER = re.compile(r"#\s*(begin|end) document")
_SEPARATOR = re.compile(r"[ \t]+")  # A word may contain other white space.
# `(A0*`, `*)` or `(V*)`. DKPro Core writes `(A0)`, and CoNLL-2004 closes with `*A0)`.
_BRACKET_CELL = re.compile(r"((?:\([^()*\s]++)*+)(?:\*|(?=\)))((?:[^()*]*+\))*+)")
_TARGET_BRACKET = re.compile(r"\(V[*()]")
_PENN_TAG = re.compile(r"[A-Z$]{2,4}|[^\w\s*]{1,2}|-[LR]RB-")
_SKIPPED_PREDICATE = "predicate without a column of roles that has V"
_Bracket = tuple[int, int, str]  # First token index, last token index and label.


def is_conll2012(head: FileHead) -> bool:
    """Return whether a file has the columns of CoNLL-2012.

    Args:
        head: The start of the file.
    """
    rows = _split_first_rows(head)
    return bool(rows) and all(map(_is_conll2012_row, rows))


def is_conll2005(head: FileHead) -> bool:
    """Return whether most lines of a file have a bracket cell, and one marks a predicate.

    Args:
        head: The start of the file.
    """
    rows = _split_first_rows(head)
    bracket_rows = [row for row in rows if any(map(_is_bracket_cell, row[1:]))]
    return len(bracket_rows) > len(rows) / 2 and any(
        _TARGET_BRACKET.search(cell) for row in bracket_rows for cell in row[1:]
    )


def read_conll2012(source: Source) -> Iterator[Sentence]:
    """Read a CoNLL-2012 file.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        RolecastError: If a row or a bracket is malformed, or the file has no words.
    """
    return _read_sentences(source, _parse_conll2012, has_comments=True)


def read_conll2005(source: Source) -> Iterator[Sentence]:
    """Read a CoNLL-2005 file. It has no comments, because `#` occurs as a word.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        RolecastError: If a row or a bracket is malformed, or the file has no words.
    """
    return _read_sentences(source, _parse_conll2005, has_comments=False)


def _split_first_rows(head: FileHead) -> list[Row]:
    return [_SEPARATOR.split(line.strip()) for line in head.lines[:_DETECTION_ROW_COUNT]]


def _is_bracket_cell(cell: str) -> bool:
    return "*" in cell and bool(_BRACKET_CELL.fullmatch(cell))


def _is_conll2012_row(row: Row) -> bool:
    if len(row) < _FIRST_OPTIONAL or not (row[_PART].isdecimal() and row[_WORD_NUMBER].isdecimal()):
        return False
    if row[_PARSE] == _EMPTY_CELL:
        return any(map(_is_bracket_cell, row[_FIRST_OPTIONAL:]))
    return _is_bracket_cell(row[_PARSE])


def _read_sentences(
    source: Source, parse_rows: Callable[[list[Row], Counter[str]], Sentence], *, has_comments: bool
) -> Iterator[Sentence]:
    rows: list[Row] = []
    first_line_number = 0
    for line_number, line in chain(source.iter_lines(), [(0, "")]):
        line = line.strip(" \t\ufeff")
        try:
            if line and not _DOCUMENT_MARKER.match(line):
                if not (has_comments and line.startswith("#")):
                    first_line_number = first_line_number if rows else line_number
                    _add_row(rows, _SEPARATOR.split(line))
            elif rows:
                line_number = first_line_number  # Errors in a sentence name its first line.
                sentence = parse_rows(rows, source.warnings)
                sentence.id = f"{source.name}:{first_line_number}"
                yield sentence
                rows = []
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None


def _add_row(rows: list[Row], row: Row) -> None:
    if rows and len(row) != len(rows[0]):
        raise MalformedRecordError(
            f"this row has {len(row)} columns, but its sentence's first has {len(rows[0])}. "
            "Give each the same number, and put a blank line between sentences."
        )
    rows.append(row)
    validate_row_count(len(rows))


def _parse_conll2012(rows: list[Row], skipped: Counter[str]) -> Sentence:
    if not all(len(row) >= _FIRST_OPTIONAL and row[_WORD_NUMBER].isdecimal() for row in rows):
        raise MalformedRecordError(
            "CoNLL-2012 columns are expected here: document, part, word number, word, tag, parse, "
            "lemma, sense and more."
        )
    if any(row[_WORD_NUMBER] == "0" for row in rows[1:]):
        raise MalformedRecordError(
            "a second sentence starts inside this one. Put a blank line before it."
        )
    if all(row[_WORD] == "[WORD]" for row in rows):
        raise MalformedRecordError(
            "this is a CoNLL-2012 skeleton, which has no words. Fill them in from OntoNotes or "
            "the treebank, with the scripts that came with it."
        )
    text, spans = join_tokens([row[_WORD] for row in rows])
    tokens = []
    for span, row in zip(spans, rows, strict=True):
        lemma = "" if row[_LEMMA] == _EMPTY_CELL else row[_LEMMA]
        tokens.append(Token(span, lemma, map_to_universal_pos(row[_TAG]), row[_TAG]))
    senses = [row[_SENSE] for row in rows]
    sentence = _build_sentence(
        text, rows, tokens, senses, _find_role_columns(rows, _FIRST_OPTIONAL)
    )
    predicate_count = sum(sense != _EMPTY_CELL for sense in senses)
    skipped[_SKIPPED_PREDICATE] += max(predicate_count - len(sentence.annotations), 0)
    return sentence


def _parse_conll2005(rows: list[Row], skipped: Counter[str]) -> Sentence:
    """Parse rows of the word, optional columns, an optional sense, the lemma and the roles."""
    role_columns = _find_role_columns(rows, 1)
    lemma_column = (role_columns[0] if role_columns else len(rows[0])) - 1
    if lemma_column == 0:
        raise MalformedRecordError(
            "this is a CoNLL-2005 props file, which has no words. Add them as the first column."
        )
    senses = [row[lemma_column - 1] for row in rows]
    has_senses = lemma_column > 1 and all(
        sense in (_EMPTY_CELL, "XX") or sense.isdecimal() for sense in senses
    )
    if not has_senses:
        senses = [_EMPTY_CELL] * len(rows)
    tag_column = _find_tag_column(rows, lemma_column - has_senses)
    if not role_columns:
        skipped[_SKIPPED_PREDICATE] += sum(row[lemma_column] != _EMPTY_CELL for row in rows)
    text, spans = join_tokens([row[0] for row in rows])
    tokens = []
    for span, row in zip(spans, rows, strict=True):
        lemma = "" if row[lemma_column] == _EMPTY_CELL else row[lemma_column]
        if tag_column:
            tokens.append(
                Token(span, lemma, map_to_universal_pos(row[tag_column]), row[tag_column])
            )
        else:
            tokens.append(Token(span, lemma, "VERB" if lemma else ""))
    return _build_sentence(text, rows, tokens, senses, role_columns)


def _find_tag_column(rows: list[Row], end_column: int) -> int | None:
    for column in range(1, end_column):
        if all(_PENN_TAG.fullmatch(row[column]) for row in rows):
            return column
    return None


def _find_role_columns(rows: list[Row], start_column: int) -> list[int]:
    """Find the columns with a V bracket. Parses and named entities have brackets too."""
    return [
        column
        for column in range(start_column, len(rows[0]))
        if any(_TARGET_BRACKET.search(row[column]) for row in rows)
    ]


def _build_sentence(
    text: str, rows: list[Row], tokens: list[Token], senses: list[str], role_columns: list[int]
) -> Sentence:
    validate_record_length(text)
    annotations = [
        _build_annotation(_parse_brackets([row[column] for row in rows]), tokens, senses)
        for column in role_columns
    ]
    return store_tokens(Sentence(text, "", annotations, all_targets=True), tokens)


def _build_annotation(
    brackets: list[_Bracket], tokens: list[Token], senses: list[str]
) -> Annotation:
    target_indices: list[int] = []
    target_spans: list[Span] = []
    roles = []
    for first, last, label in brackets:
        span = tokens[first].span[0], tokens[last].span[1]
        if label in TARGET_LABELS:
            target_indices += range(first, last + 1)
            target_spans.append(span)
        else:
            roles.append(Role(normalize_name(label), (span,)))
    predicate = max(
        target_indices, key=lambda index: (senses[index] != _EMPTY_CELL, bool(tokens[index].lemma))
    )
    lemma, sense = tokens[predicate].lemma, senses[predicate]
    frame = lemma
    if sense != _EMPTY_CELL:
        frame = sense if "." in sense else f"{lemma}.{sense}"
    return Annotation(
        normalize_name(frame),
        tuple(dict.fromkeys(target_spans)),
        tuple(roles),
        lemma.replace("_", " ").lower() or None,
        tokens[predicate].pos or None,
    )


def _parse_brackets(cells: list[str]) -> list[_Bracket]:
    brackets: list[_Bracket] = []
    stack: list[tuple[int, str]] = []
    for index, cell in enumerate(cells):
        if cell == "*":
            continue
        match = _BRACKET_CELL.fullmatch(cell)
        if not match:
            raise MalformedRecordError(
                f"'{cell[:40]}' on word {index + 1} must be like (A0*, *, *) or (V*)."
            )
        stack += [(index, label) for label in match[1].split("(")[1:]]
        if len(stack) > MAX_NESTING:
            raise MalformedRecordError(
                f"roles are nested more than {MAX_NESTING} deep, which is the limit."
            )
        for _ in range(match[2].count(")")):
            if not stack:
                raise MalformedRecordError(
                    f"word {index + 1} closes a role that is not open. Fix it."
                )
            first, label = stack.pop()
            brackets.append((first, index, label))
    if stack:
        raise MalformedRecordError(f"the role {stack[-1][1]} is never closed. End it with *).")
    return sorted(brackets)
