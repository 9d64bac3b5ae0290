"""Sentence blocks of CoNLL files, and the alignment of their tokens with the text."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any

from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Span
from rolecast.formats.sources import MalformedRecordError, Source, validate_record_length

Row = list[str]
EMPTY_CELLS = ("_", "")
UNKNOWN_FRAME = "?"
CONTRACTIONS_FIELD = "contractions"
FRAME_COLUMN = "ROLECAST:FRAME"
ROLES_COLUMN = "ROLECAST:ROLES"
CONLLU_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
# Column indices of a normalized row. A role column for each predicate follows FRAME.
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC, FRAME, FIRST_ROLE = range(12)

_PROPOSITION_COLUMNS = ("UP:PRED", "UP:ARGHEADS", "UP:ARGSPANS")
# Spellings on the Universal Propositions website.
_COLUMN_ALIASES = {"UP:PREDS": "UP:PRED", "FEAT": "FEATS"}
_SurfaceToken = tuple[Row, list[str]]  # The row and, for a contraction, the forms of its words.


@dataclass(slots=True)
class Block:
    """The lines of one sentence.

    Attributes:
        line_number: The first line in the file.
        comments: The values of `# name = value` lines.
        rows: One row per word. After normalization, rows start with `CONLLU_COLUMNS`.
        contractions: The multiword token rows, by the ID of their first word.
        all_targets: Whether every predicate is annotated.
        has_propositions: Whether the columns of Universal Propositions 2.0 follow MISC.
    """

    line_number: int
    comments: dict[str, str] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    contractions: dict[str, Row] = field(default_factory=dict)
    all_targets: bool = False
    has_propositions: bool = False


class _ColumnDeclaration:
    """The `# global.columns` line of CoNLL-U Plus, which maps rows to CoNLL-U column order."""

    def __init__(self, names: list[str], skipped: Counter[str]) -> None:
        indices = {
            _COLUMN_ALIASES.get(name, name): index
            for index, name in enumerate(map(str.upper, names))
        }
        self.column_count = len(names)
        self.has_propositions = "UP:PRED" in indices
        if not indices.keys() >= {"ID", "FORM"}:
            raise MalformedRecordError(
                "this Universal Propositions 2.0 file has no words. Join it with its treebank, "
                "by up2/merge_ud_up.py of that project's tools."
                if self.has_propositions
                else "this CoNLL-U Plus file declares no ID or no FORM. Add those columns."
            )
        selected = list(CONLLU_COLUMNS)
        if self.has_propositions:
            selected += _PROPOSITION_COLUMNS
        elif FRAME_COLUMN in indices:
            selected += FRAME_COLUMN, *(name for name in indices if name.startswith(ROLES_COLUMN))
        self.order = [indices.pop(name, None) for name in selected]
        skipped.update(f"column that is not read ({name})" for name in indices)

    def reorder_row(self, row: Row) -> Row:
        if len(row) < self.column_count or any(row[self.column_count :]):
            raise MalformedRecordError(
                f"'# global.columns' names {self.column_count} columns, but this line has "
                f"{len(row)}. Separate them by tabs, and write _ in an empty one."
            )
        return ["_" if index is None else row[index] for index in self.order]


def iter_blocks(source: Source, min_columns: int, *, is_conllu: bool) -> Iterator[Block]:
    """Split a file of numbered tokens into sentences.

    Args:
        source: The file.
        min_columns: The minimum number of columns in a word's row.
        is_conllu: Whether a `# global.columns` line is allowed.

    Yields:
        A block for each sentence.

    Raises:
        RolecastError: If a line is malformed, or a sentence has too many rows.
    """
    block, declaration = Block(1), None
    for line_number, line in chain(source.iter_lines(), [(0, "")]):
        try:
            if not line.strip():
                if block.rows:
                    block.has_propositions = bool(declaration and declaration.has_propositions)
                    yield block
                block = Block(line_number + 1)
            elif line[0] in "#\ufeff" and line.lstrip("\ufeff").startswith("#"):
                name, value = _parse_comment(line.partition("#")[2])
                block.comments[name] = value
                if name == "global.columns":
                    if not is_conllu:
                        raise MalformedRecordError(
                            "this line is CoNLL-U Plus. Use --format conllu."
                        )
                    if block.rows:
                        raise MalformedRecordError(
                            "'# global.columns' must come before a sentence's rows."
                        )
                    names = value.split()
                    is_standard = tuple(names) == CONLLU_COLUMNS
                    declaration = (
                        None if is_standard else _ColumnDeclaration(names, source.warnings)
                    )
            else:
                row = line.rstrip(" ").split("\t")  # Forms may contain spaces.
                _add_row(block, declaration.reorder_row(row) if declaration else row, min_columns)
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None


def validate_row_count(row_count: int) -> None:
    """Check the size of a sentence in a column format.

    Args:
        row_count: The number of rows read so far.

    Raises:
        MalformedRecordError: If `row_count` exceeds `MAX_SENTENCE_CHARACTERS`.
    """
    if row_count > MAX_SENTENCE_CHARACTERS:
        raise MalformedRecordError(
            f"the sentence has over {MAX_SENTENCE_CHARACTERS:,} rows, the limit. "
            "Put a blank line between sentences."
        )


def _parse_comment(content: str) -> tuple[str, str]:
    if content.startswith(" sentence-text:"):  # Predates `# text` in UD.
        return "text", content.partition(":")[2].strip()
    name, _, value = content.partition("=")
    return name.strip(), value.strip()


def _add_row(block: Block, row: Row, min_columns: int) -> None:
    token_id = row[ID]
    if token_id == str(len(block.rows) + 1) and len(row) >= min_columns:
        block.rows.append(row)
        validate_row_count(len(block.rows))
    elif len(row) > 1 and "-" in token_id and token_id.replace("-", "", 1).isdecimal():
        block.contractions[token_id.partition("-")[0]] = row
    elif token_id.isdecimal() and len(row) >= min_columns:
        raise MalformedRecordError(
            f"expected token {len(block.rows) + 1}, got {token_id}. Number the tokens "
            "from 1, and put a blank line between sentences."
        )
    elif "." not in token_id or not token_id.replace(".", "", 1).isdecimal():  # Not an empty node.
        raise MalformedRecordError(
            f"a token row is expected here: its number and {min_columns - 1} or more further "
            f"columns, separated by tabs. This line has {len(row)}."
        )


def align_words(block: Block) -> tuple[str, list[Span], list[list[Any]]]:
    """Locate the words of a block in its text.

    Args:
        block: A normalized block.

    Returns:
        The text, the span of each word, and `[start, end, *forms]` for each contraction. The text
        is rebuilt from the tokens if the `# text` comment is missing or does not match them.

    Raises:
        MalformedRecordError: If a form is empty, a range is invalid, or the text is too long.
    """
    tokens = _collect_surface_tokens(block)
    text = block.comments.get("text")
    if text is None or not (spans := _find_word_spans(text, tokens)):
        text = "".join(row[FORM].strip() + _get_space_after(row) for row, _ in tokens).rstrip()
        spans = _find_word_spans(text, tokens)
    validate_record_length(text)
    word_indices = accumulate((len(forms) or 1 for _, forms in tokens), initial=0)
    contractions = [
        [spans[index][0], spans[index + len(forms) - 1][1], *forms]
        for index, (_, forms) in zip(word_indices, tokens, strict=False)
        if forms and set(forms) != {"_"}
    ]
    return text, spans, contractions


def find_overlapping_tokens(token_spans: list[Span], span: Span) -> range:
    """Find the tokens that overlap a span.

    Args:
        token_spans: The spans of all tokens, in text order.
        span: The character span to look up.

    Returns:
        The token indices, which may be empty.
    """
    start_index = bisect_right(token_spans, span[0], key=itemgetter(1))
    return range(start_index, bisect_left(token_spans, span[1], key=itemgetter(0)))


def _get_space_after(row: Row) -> str:
    return "" if len(row) > MISC and "SpaceAfter=No" in row[MISC].split("|") else " "


def _collect_surface_tokens(block: Block) -> list[_SurfaceToken]:
    rows = block.rows
    tokens: list[_SurfaceToken] = []
    index = 0
    while index < len(rows):
        contraction = block.contractions.get(rows[index][ID])
        if contraction is None:
            tokens.append((rows[index], []))
            index += 1
            continue
        end_index = int(contraction[ID].partition("-")[2][:9] or 0)
        if not index < end_index <= len(rows):
            raise MalformedRecordError(
                f"the range {contraction[ID]} does not fit the sentence's tokens."
            )
        tokens.append((contraction, [row[FORM] for row in rows[index:end_index]]))
        index = end_index
    return tokens


def _find_word_spans(text: str, tokens: list[_SurfaceToken]) -> list[Span]:
    """Return the span of each word, or [] if the tokens do not match `text`."""
    spans: list[Span] = []
    end = 0
    for row, word_forms in tokens:
        form = row[FORM].strip()
        if not form:
            raise MalformedRecordError(f"token {row[ID]} has no FORM. Fill it in.")
        start = text.find(form, end)
        if start < 0 or (start > end and not text[end:start].isspace()):
            return []
        end = start + len(form)
        if not word_forms:
            spans.append((start, end))
        elif all(word_forms) and "".join(word_forms) == form:  # "didn't" is "did" + "n't".
            spans += pairwise(accumulate(map(len, word_forms), initial=start))
        else:  # "zum" is "zu" + "dem", and both words get its span.
            spans += [(start, end)] * len(word_forms)
    return spans
