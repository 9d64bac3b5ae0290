"""Readers for numbered tokens in columns: CoNLL-U, CoNLL-2008, CoNLL-2009 and their variants.

Each layout is normalized to the CoNLL-U columns, followed by its frame and role columns. In the
functions that handle another layout, literal indices refer to the columns of that layout.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice

from rolecast.data.sentence import Annotation, Edge, Graph, Sentence, Span
from rolecast.formats.conll.blocks import (
    CONTRACTIONS_FIELD,
    DEPREL,
    DEPS,
    EMPTY_CELLS,
    FRAME,
    HEAD,
    ID,
    LEMMA,
    MISC,
    UNKNOWN_FRAME,
    Block,
    Row,
    align_words,
    iter_blocks,
)
from rolecast.formats.conll.roles import (
    FINNISH_ROLE_PREFIX,
    FINNISH_SENSE_PREFIX,
    parse_conllu_annotations,
    parse_sesame_annotations,
)
from rolecast.formats.jsonl import from_record, loads
from rolecast.formats.sources import FileHead, MalformedRecordError, Source
from rolecast.formats.tokens import Token, store_tokens
from rolecast.formats.treebanks import SCHEMES, detect_scheme, map_to_universal_pos, validate_heads

_SCHEME_SAMPLE_SIZE = 100  # A single sentence may have no distinctive relation.
_MAX_ID_DIGITS = 9
_FIRST_TOKEN_ROW = re.compile(r"[01](?:[-.]\d+)?(?:\t[^\t]*){7,}")
_COLUMN_DECLARATION = re.compile(r"^#\s*global\.columns\s*=", re.MULTILINE)
_SESAME_LABEL = re.compile(r"O|[BIS]-.+")
_AnnotationParser = Callable[[Block, list[Span], Counter[str]], list[Annotation]]


def is_conllu(head: FileHead) -> bool:
    """Return whether a file has the columns of CoNLL-U or CoNLL-U Plus.

    Args:
        head: The start of the file.
    """
    return _detect_layout(head) == "conllu"


def is_conll2008(head: FileHead) -> bool:
    """Return whether a file has the columns of CoNLL-2008.

    Args:
        head: The start of the file.
    """
    return _detect_layout(head) == "conll2008"


def is_conll2009(head: FileHead) -> bool:
    """Return whether a file has the columns of CoNLL-2009.

    Args:
        head: The start of the file.
    """
    return _detect_layout(head) == "conll2009"


def is_latvian(head: FileHead) -> bool:
    """Return whether a file has the columns of Latvian FrameNet.

    Args:
        head: The start of the file.
    """
    return _detect_layout(head) == "latvian"


def is_sesame(head: FileHead) -> bool:
    """Return whether a file has the columns of open-sesame.

    Args:
        head: The start of the file.
    """
    return _detect_layout(head) == "sesame"


def _detect_layout(head: FileHead) -> str | None:
    """Detect the layout from the rows, because extensions are shared between layouts."""
    if _COLUMN_DECLARATION.search(head.text.partition("\n\n")[0]):
        return "conllu"
    starts_with_token = head.extension_format in ("", "tsv") and _FIRST_TOKEN_ROW.fullmatch(
        head.first_line
    )
    if not starts_with_token and head.extension_format not in ("conllu", "conll2009"):
        return None
    rows = [line.rstrip().split("\t") for line in head.lines]
    rows = [row for row in rows if row[ID].isdecimal() and len(row) > MISC]
    if not rows:
        return "conllu"
    if all(map(_is_sesame_row, rows)):
        return "sesame"
    if not all(row[HEAD].isdecimal() for row in rows):
        if all(row[8].isdecimal() and row[9][:1].isalpha() for row in rows):  # HEAD and DEPREL.
            return "conll2008"
        if all(map(_is_conll2009_row, rows)):
            return "conll2009"
    # Latvian FrameNet has "Y", the frame and the role in place of MISC.
    tails = [row[MISC:] for row in rows if len(row) >= MISC + 3]
    if tails and (
        any(tail[0] == "Y" for tail in tails) or all(tail == ["_"] * 3 for tail in tails)
    ):
        return "latvian"
    return "conllu"


def _is_sesame_row(row: Row) -> bool:
    if len(row) != 15:
        return False
    sentence_number, features, role = row[6], row[7], row[14]
    return sentence_number.isdecimal() and features == "_" and bool(_SESAME_LABEL.fullmatch(role))


def _is_conll2009_row(row: Row) -> bool:
    has_predicate_flag = len(row) >= 13 and row[12] in ("Y", *EMPTY_CELLS)
    return has_predicate_flag and all(head.isdecimal() or head in EMPTY_CELLS for head in row[8:10])


def read_conllu(source: Source) -> Iterator[Sentence]:
    """Read CoNLL-U, CoNLL-U Plus, Universal Propositions or Finnish PropBank.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        RolecastError: If a row or a tree is malformed.
    """
    return _read_sentences(source, _normalize_conllu, min_columns=10)


def read_conll2008(source: Source) -> Iterator[Sentence]:
    """Read a CoNLL-2008 file.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        RolecastError: If a row or a tree is malformed.
    """
    return _read_sentences(source, _normalize_conll2008, min_columns=10)


def read_conll2009(source: Source) -> Iterator[Sentence]:
    """Read a CoNLL-2009 file.

    Args:
        source: The file.

    Returns:
        An iterator over its sentences.

    Raises:
        RolecastError: If a row or a tree is malformed.
    """
    return _read_sentences(source, _normalize_conll2009, min_columns=13)


def read_latvian(source: Source) -> Iterator[Sentence]:
    """Read a Latvian FrameNet file, which repeats a sentence for each annotation.

    Args:
        source: The file.

    Returns:
        An iterator over the repeated sentences, for `merge_repeats`.

    Raises:
        RolecastError: If a row or a tree is malformed.
    """
    return _read_sentences(source, _normalize_latvian, min_columns=12)


def read_sesame(source: Source) -> Iterator[Sentence]:
    """Read an open-sesame file, which repeats a sentence for each annotation.

    Args:
        source: The file.

    Yields:
        The sentences, with consecutive repeats merged.

    Raises:
        RolecastError: If a row or a tree is malformed.
    """
    sentences = _read_sentences(source, _normalize_sesame, parse_sesame_annotations, min_columns=15)
    for _, repeats in groupby(sentences, lambda sentence: sentence.text):
        yield from merge_repeats(repeats, source.warnings)


def merge_repeats(sentences: Iterable[Sentence], skipped: Counter[str]) -> Iterator[Sentence]:
    """Merge sentences that have the same text.

    Args:
        sentences: The sentences, all of which are held in memory.
        skipped: Counts of skipped input, updated in place.

    Yields:
        The first sentence with each text, holding the first annotation of each target.
    """
    merged: dict[str, tuple[Sentence, dict[tuple[Span, ...], Annotation]]] = {}
    for sentence in sentences:
        _, by_target = merged.setdefault(sentence.text, (sentence, {}))
        for annotation in sentence.annotations:
            if by_target.setdefault(annotation.target, annotation) is not annotation:
                skipped["annotation of a target that already has one"] += 1
    for sentence, by_target in merged.values():
        sentence.annotations = [by_target[target] for target in sorted(by_target)]
        yield sentence


def _normalize_conllu(block: Block) -> Block:
    # Outside English, Universal Propositions 1.0 has "Y" and the frame in place of DEPS and MISC.
    if not block.has_propositions and any(row[DEPS] == "Y" for row in block.rows):
        block.rows = [[*row[:DEPS], "_", "_", *row[MISC:]] for row in block.rows]
    has_roles = len(block.rows[0]) > FRAME or any(
        FINNISH_SENSE_PREFIX in row[MISC] for row in block.rows
    )
    declared = block.comments.get("all_targets")
    block.all_targets = declared == "true" or (
        has_roles and declared != "false" and block.comments.get("propbank") != "no-up"
    )
    return block


def _normalize_latvian(block: Block) -> Block:
    block.rows = [[*row[:MISC], "_", *row[FRAME:]] for row in block.rows]
    return block


def _normalize_conll2008(block: Block) -> Block:
    """Use the split tokens. FORM is "_" on those that continue a word, as in entry-level."""
    rows = block.rows
    block.all_targets = len(rows[0]) > FRAME
    for index, row in enumerate(rows):
        form, lemma, tag, head, relation = row[5:10]
        if form in EMPTY_CELLS:
            form, lemma, tag = row[1:4]
        next_row = rows[index + 1] if index + 1 < len(rows) else row
        misc = "SpaceAfter=No" if next_row[1] == "_" and next_row[5] != "_" else "_"
        pos = map_to_universal_pos(tag)
        rows[index] = [row[ID], form, lemma, pos, tag, "_", head, relation, "_", misc, *row[FRAME:]]
    return block


def _normalize_conll2009(block: Block) -> Block:
    block.all_targets = len(block.rows[0]) > 13
    for index, row in enumerate(block.rows):
        # Each gold column is followed by a predicted one, which replaces an empty gold cell.
        lemma, tag, morph, head, relation = (
            row[column + (row[column] in EMPTY_CELLS)] for column in range(2, 12, 2)
        )
        frame = row[13] if len(row) > 13 else "_"
        if row[12] == "Y" and frame in EMPTY_CELLS:
            frame = UNKNOWN_FRAME
        pos = map_to_universal_pos(tag, pos=row[5])
        block.rows[index] = [*row[:2], lemma, pos, tag, morph, head, relation, "_", "_", frame]
        block.rows[index] += row[14:]
    return block


def _normalize_sesame(block: Block) -> Block:
    for index, row in enumerate(block.rows):
        lemma, tag, head, relation = row[3], row[5], row[9], row[11]
        pos = map_to_universal_pos(tag)
        block.rows[index] = [*row[:2], lemma, pos, tag, "_", head, relation, "_", "_", *row[12:15]]
    return block


def _read_sentences(
    source: Source,
    normalize: Callable[[Block], Block],
    parse_annotations: _AnnotationParser = parse_conllu_annotations,
    *,
    min_columns: int,
) -> Iterator[Sentence]:
    blocks = map(
        normalize, iter_blocks(source, min_columns, is_conllu=normalize is _normalize_conllu)
    )
    sample = list(islice(blocks, _SCHEME_SAMPLE_SIZE))
    scheme = detect_scheme(row[DEPREL] for block in sample for row in block.rows)
    for block in chain(sample, blocks):
        try:
            yield _build_sentence(block, scheme, source, parse_annotations)
        except MalformedRecordError as error:
            raise source.make_error(block.line_number, error) from None


def _build_sentence(
    block: Block, scheme: str, source: Source, parse_annotations: _AnnotationParser
) -> Sentence:
    comments = block.comments
    text, spans, contractions = align_words(block)
    is_rebuilt = comments.get("text", text) != text
    if is_rebuilt:
        source.warnings["'# text' that does not match its tokens, rebuilt from the tokens"] += 1
    if comments.get("scheme") in SCHEMES:
        scheme = comments["scheme"]
    sentence = Sentence(
        text,
        comments.get("given_id") or comments.get("sent_id") or f"{source.name}:{block.line_number}",
        parse_annotations(block, spans, source.warnings),
        _build_graph(block.rows, spans, scheme),
        block.all_targets,
        {CONTRACTIONS_FIELD: contractions} if contractions else {},
    )
    if "rejected" in comments and is_rebuilt:
        source.warnings["'# rejected' of a text that has changed"] += 1
    elif "rejected" in comments:
        record = {"text": text, "rejected": loads(comments["rejected"])}
        sentence.rejected = from_record(record).rejected
    if sentence.graph is None:
        pairs = zip(spans, block.rows, strict=True)
        store_tokens(
            sentence, [Token(span, *_decode_cells(row[LEMMA:HEAD])) for span, row in pairs]
        )
    return sentence


def _build_graph(rows: list[Row], spans: list[Span], scheme: str) -> Graph | None:
    _, forms, lemmas, pos, tags, morphs, heads, relations, deps, *_ = zip(*rows, strict=False)
    if all(head in EMPTY_CELLS for head in heads):
        return None
    if not all(head.isdecimal() and len(head) < _MAX_ID_DIGITS for head in heads):
        raise MalformedRecordError(
            "a token's HEAD is not a number. Give every token a head, or none."
        )
    head_indices = [int(head) - 1 for head in heads]
    validate_heads(head_indices)
    return Graph(
        scheme,
        spans,
        [
            form if lemma in EMPTY_CELLS else lemma
            for form, lemma in zip(forms, lemmas, strict=True)
        ],
        _decode_cells(pos),
        _decode_cells(tags),
        _decode_cells(morphs),
        head_indices,
        _decode_cells(relations),
        _parse_extra_edges(deps, heads),
    )


def _decode_cells(cells: Iterable[str]) -> list[str]:
    return ["" if cell == "_" else cell for cell in cells]


def _parse_extra_edges(deps: tuple[str, ...], heads: tuple[str, ...]) -> list[Edge]:
    """Return the enhanced edges that give a word another parent, except those of empty nodes."""
    edges = []
    for child, cell in enumerate(deps):
        for edge in cell.split("|"):
            head, _, relation = edge.partition(":")
            if head != heads[child] and relation and head.isdecimal():
                parent = int(head[:_MAX_ID_DIGITS]) - 1
                if parent >= len(heads):
                    raise MalformedRecordError(
                        f"DEPS of token {child + 1} points outside the sentence."
                    )
                if parent not in (-1, child) and not relation.startswith(FINNISH_ROLE_PREFIX):
                    edges.append((parent, child, relation))
    return edges
