"""Writers for CoNLL-U, with roles in CoNLL-U Plus columns, and for CoNLL-2009."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from io import TextIOWrapper
from itertools import groupby
from typing import Any, TextIO

from rolecast.data.sentence import Annotation, Graph, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.annotation_notes import build_note, has_unique_role_names
from rolecast.formats.conll.blocks import (
    CONLLU_COLUMNS,
    CONTRACTIONS_FIELD,
    DEPS,
    EMPTY_CELLS,
    FRAME_COLUMN,
    LEMMA,
    MISC,
    ROLES_COLUMN,
    UNKNOWN_FRAME,
    find_overlapping_tokens,
)
from rolecast.formats.conll.roles import TARGET_LABELS
from rolecast.formats.jsonl import dumps, to_record
from rolecast.formats.losses import count_losses
from rolecast.formats.tokens import TOKENS_FIELD, get_stored_tokens, get_tokens
from rolecast.utils.files import open_temporary_file

_ILLEGAL_IN_CELL = re.compile(r"[\t\n\r\v\f\0\x1c-\x1e\x85\u2028\u2029]")
_ILLEGAL_IN_SENTENCE_ID = re.compile(r"[\s/\0]")


class TokenTable:
    """The tokens of a sentence, with lookups from character spans to token indices.

    Args:
        sentence: The sentence.
        losses: Counts of what columns cannot represent, updated in place.

    Attributes:
        tokens: The tokens of its tree, those of the input, or those of a simple tokenizer.
        spans: The span of each token.
        forms: The form of each token, which differs from the text in a contraction.
        contractions: The last token index of each contraction, by its first.
        predicates: The annotations by the head token of their target, in text order.
    """

    def __init__(self, sentence: Sentence, losses: Counter[str]) -> None:
        """Tokenize the sentence, and assign each annotation to a token."""
        self.sentence = sentence
        self.losses = losses
        self.tokens = get_tokens(sentence)
        self.spans = [token.span for token in self.tokens]
        self.forms = [sentence.text[start:end] for start, end in self.spans]
        self.contractions: dict[int, int] = {}
        self._restore_contractions()
        predicates: dict[int, Annotation] = {}
        for annotation in sentence.annotations:
            head = self.find_head(
                [index for span in annotation.target for index in self.find_tokens(span)]
            )
            if head is None or head in predicates:
                losses["annotation whose target has no token to itself"] += 1
            else:
                predicates[head] = annotation
        self.predicates = dict(sorted(predicates.items()))

    def find_tokens(self, span: Span) -> list[int]:
        """Return the indices of the tokens that overlap a span.

        Args:
            span: Character offsets in the sentence.
        """
        return list(find_overlapping_tokens(self.spans, span))

    def find_head(self, indices: list[int]) -> int | None:
        """Find the head among some tokens.

        Args:
            indices: The token indices.

        Returns:
            The index nearest the root, preferring words to punctuation, or the first index if the
            sentence has no tree. None if `indices` is empty.
        """
        if self.sentence.graph is None:
            return min(indices, default=None)
        return min(
            indices,
            key=lambda index: (self.tokens[index].pos == "PUNCT", self._depths[index]),
            default=None,
        )

    def get_extent(self, indices: list[int]) -> Span:
        """Return the span from the first of some tokens to the last.

        Args:
            indices: The token indices, in ascending order.
        """
        return self.spans[indices[0]][0], self.spans[indices[-1]][1]

    @cached_property
    def _depths(self) -> dict[int, int]:
        assert self.sentence.graph is not None
        heads, depths = self.sentence.graph.heads, {-1: 0}
        for index in range(len(heads)):
            path = [index]
            while path[-1] not in depths:
                path.append(heads[path[-1]])
            for child in reversed(path[:-1]):
                depths[child] = depths[heads[child]] + 1
        return depths

    def _restore_contractions(self) -> None:
        """Restore forms that are not in the text, such as "zu" and "dem" for "zum"."""
        records = self.sentence.extra.get(CONTRACTIONS_FIELD)
        forms_by_span = {}
        for record in records if isinstance(records, list) else ():
            match record:
                case [int(start), int(end), *forms]:
                    forms_by_span[start, end] = list(map(str, forms))
        for span, group in groupby(self.spans):
            word_count = len(list(group))
            if word_count > 1 and len(forms_by_span.get(span, ())) != word_count:
                self.losses["form of a word inside a contraction"] += word_count
                forms_by_span[span] = ["_"] * word_count
        for span, forms in forms_by_span.items():
            indices = self.find_tokens(span)
            if len(indices) == len(forms) > 0 and self.get_extent(indices) == span:
                self.contractions[indices[0]] = indices[-1]
                self.forms[indices[0] : indices[-1] + 1] = forms


def needs_tree(sentence: Sentence) -> bool:
    """Return whether a sentence has no tree, but a multiword span whose head must be found.

    Args:
        sentence: A sentence that is to be written as CoNLL-2009.
    """
    if sentence.graph is not None or not sentence.annotations:
        return False
    table = TokenTable(sentence, Counter())
    return any(_count_multiword_spans(table, annotation) for annotation in sentence.annotations)


def write_conllu(sentences: Iterable[Sentence], stream: TextIO, losses: Counter[str]) -> None:
    """Write sentences as CoNLL-U, or as CoNLL-U Plus if any has an annotation.

    The column count and the use of DEPS depend on all sentences, so rows are buffered in a
    temporary file until the input ends.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        losses: Counts of what the format cannot represent, updated in place.
    """
    max_predicates, is_enhanced = 0, False
    used_ids: set[str] = set()
    preserved_fields = {CONTRACTIONS_FIELD, "rejected", "role details"}
    with open_temporary_file() as file, TextIOWrapper(file, "utf-8", newline="\n") as buffer:
        for table in _iter_tables(sentences, losses, preserved_fields):
            graph = table.sentence.graph
            max_predicates = max(max_predicates, len(table.predicates))
            is_enhanced |= bool(graph and graph.extra_edges)
            comments = _build_id_comments(table.sentence.id, used_ids) | _build_comments(table)
            buffer.writelines(f"# {name} = {value}\n" for name, value in comments.items())
            buffer.writelines(_format_conllu_rows(table))
        buffer.seek(0)
        stream.writelines(_finalize_lines(buffer, max_predicates, is_enhanced))


def write_conll2009(sentences: Iterable[Sentence], stream: TextIO, losses: Counter[str]) -> None:
    """Write sentences as CoNLL-2009, without comments, which INCEpTION's reader rejects.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        losses: Counts of what the format cannot represent, updated in place.

    Raises:
        RolecastError: If a sentence has a multiword span and no tree.
    """
    for table in _iter_tables(sentences, losses, set()):
        if needs_tree(table.sentence):
            raise RolecastError(
                f"CoNLL-2009 marks a role's head word, and '{table.sentence.text[:60]}' has no "
                "tree in which to find it. `rolecast convert` parses such sentences; or write "
                "conllu, webanno or brat, which mark spans."
            )
        _count_conll2009_losses(table)
        columns = [
            _format_role_column(table, annotation) for annotation in table.predicates.values()
        ]
        for index in range(len(table.spans)):
            token_id, form, lemma, pos, tag, morph, head, relation = _format_syntax(table, index)
            predicate_flag = "Y" if index in table.predicates else ""
            cells = [token_id, form, lemma, lemma, tag or pos, pos, morph, morph, head, head]
            cells += [relation, relation, predicate_flag, _format_frame(table, index)]
            stream.write(_format_row(cells + [column[index] for column in columns]))
        stream.write("\n")


def _iter_tables(
    sentences: Iterable[Sentence], losses: Counter[str], preserved_fields: set[str]
) -> Iterator[TokenTable]:
    for sentence in sentences:
        preserved = preserved_fields | {"tree", "all_targets"}
        if sentence.graph is None and get_stored_tokens(sentence):
            preserved.add(TOKENS_FIELD)
        count_losses(sentence, losses, supported=preserved)
        table = TokenTable(sentence, losses)
        if table.spans:
            yield table
        else:
            losses["empty sentence"] += 1


def _build_id_comments(sentence_id: str, used_ids: set[str]) -> dict[str, str]:
    """Make a unique `sent_id` without spaces or slashes, as UD requires, and keep the original."""
    unique_id = _ILLEGAL_IN_SENTENCE_ID.sub("_", sentence_id)
    while not unique_id or unique_id in used_ids:
        unique_id += f"{'.' if unique_id else ''}{len(used_ids) + 1}"
    used_ids.add(unique_id)
    original_id = _ILLEGAL_IN_CELL.sub(" ", sentence_id).strip()
    if original_id in ("", unique_id):
        return {"sent_id": unique_id}
    return {"sent_id": unique_id, "given_id": original_id}


def _build_comments(table: TokenTable) -> dict[str, str]:
    sentence = table.sentence
    single_line = _ILLEGAL_IN_CELL.sub(" ", sentence.text)
    text = single_line.strip()
    indent = len(single_line) - len(single_line.lstrip())
    table.losses["line break or tab in a text, or space at its edge"] += text != sentence.text
    comments = {"text": text}
    if sentence.graph is not None and sentence.graph.scheme != "ud":
        comments["scheme"] = sentence.graph.scheme
    comments["all_targets"] = dumps(sentence.all_targets)
    rejected = []
    for negative in sentence.rejected:
        shifted = (
            (max(start - indent, 0), min(end - indent, len(text))) for start, end in negative.target
        )
        if target := tuple((start, end) for start, end in shifted if start < end):
            rejected.append(negative._replace(target=target))
    if rejected:
        comments["rejected"] = dumps(to_record(Sentence(text, rejected=rejected))["rejected"])
    for index, annotation in table.predicates.items():
        if note := _build_predicate_note(table, index, annotation):
            comments[f"predicate {index + 1}"] = dumps(note)
    return comments


def _build_predicate_note(table: TokenTable, index: int, annotation: Annotation) -> dict[str, Any]:
    """Return the fields of an annotation that the reader cannot derive from the columns."""
    token = table.tokens[index]
    implied = {"pos": token.pos, "heads_only": True}
    if len(annotation.target) == 1 and len(table.find_tokens(annotation.target[0])) == 1:
        implied["lemma"] = token.lemma.lower()
    # The reader makes a filler of each head, but one filler of all spans with the same name.
    if annotation.heads_only:
        encodes_fillers = all(len(role.spans) == 1 for role in annotation.overt_roles)
    else:
        encodes_fillers = has_unique_role_names(annotation)
    note = build_note(annotation, encodes_fillers=encodes_fillers)
    return {name: value for name, value in note.items() if implied.get(name) != value}


def _format_conllu_rows(table: TokenTable) -> Iterator[str]:
    columns = [
        _format_role_column(table, annotation, as_spans=not annotation.heads_only, with_target=True)
        for annotation in table.predicates.values()
    ]
    deps = _format_deps_column(table)
    last_contracted = -1
    for index in range(len(table.spans)):
        if index in table.contractions:
            last_contracted = table.contractions[index]
            start, end = table.get_extent([index, last_contracted])
            cells = [f"{index + 1}-{last_contracted + 1}", table.sentence.text[start:end]]
            yield _format_row(
                [*cells, *[""] * (MISC - LEMMA), _format_misc(table, last_contracted)]
            )
        misc = _format_misc(table, index) if index > last_contracted else ""
        cells = [*_format_syntax(table, index), deps[index], misc, _format_frame(table, index)]
        yield _format_row(cells + [column[index] for column in columns])
    yield "\n"


def _finalize_lines(lines: Iterable[str], max_predicates: int, is_enhanced: bool) -> Iterator[str]:
    """Declare the columns, and pad or truncate every row to their number."""
    names = list(CONLLU_COLUMNS)
    if max_predicates:
        names += FRAME_COLUMN, *(f"{ROLES_COLUMN}{index + 1}" for index in range(max_predicates))
        yield f"# global.columns = {' '.join(names)}\n"
    implied_comment = f"# all_targets = {dumps(max_predicates > 0)}\n"
    for line in lines:
        if line[0].isdecimal():
            cells = line[:-1].split("\t")[: len(names)]
            if not is_enhanced:
                cells[DEPS] = "_"
            yield "\t".join(cells) + "\t_" * (len(names) - len(cells)) + "\n"
        elif line != implied_comment:
            yield line


def _format_syntax(table: TokenTable, index: int) -> list[str]:
    """Return the cells from ID to DEPREL."""
    graph = table.sentence.graph
    arc = [str(graph.heads[index] + 1), _get_relation(graph, index)] if graph else ["", ""]
    return [str(index + 1), table.forms[index], *table.tokens[index][1:], *arc]


def _get_relation(graph: Graph, index: int) -> str:
    relation = graph.relations[index]
    return "root" if (graph.scheme, relation) == ("ud", "ROOT") else relation  # spaCy has "ROOT".


def _format_deps_column(table: TokenTable) -> list[str]:
    graph = table.sentence.graph
    if graph is None:
        return [""] * len(table.spans)
    edges = [{(head, _get_relation(graph, index))} for index, head in enumerate(graph.heads)]
    for head, child, relation in graph.extra_edges:
        edges[child].add((head, relation))
    return ["|".join(f"{head + 1}:{name}" for head, name in sorted(incoming)) for incoming in edges]


def _format_misc(table: TokenTable, index: int) -> str:
    spans = table.spans
    is_attached = index + 1 < len(spans) and spans[index + 1][0] == spans[index][1]
    return "SpaceAfter=No" if is_attached else ""


def _format_frame(table: TokenTable, index: int) -> str:
    if index not in table.predicates:
        return ""
    name = table.predicates[index].frame.strip()
    table.losses["frame that is named _ or ?"] += name in ("_", UNKNOWN_FRAME)
    return UNKNOWN_FRAME if name in EMPTY_CELLS else name


def _format_role_column(
    table: TokenTable, annotation: Annotation, *, as_spans: bool = False, with_target: bool = False
) -> list[str]:
    """Return a cell per token, with BIO labels if `as_spans` and otherwise labels on heads."""
    losses = table.losses
    labeled_spans = [("V", span) for span in annotation.target] if with_target else []
    for role in annotation.overt_roles:
        if "|" in role.name or role.name in ("_", *TARGET_LABELS):
            losses["role that is named V, C-V or _, or has | in its name"] += 1
        else:
            labeled_spans += [(role.name, span) for span in role.spans]
    cells: list[list[str]] = [[] for _ in table.spans]
    for name, span in dict.fromkeys(labeled_spans):
        indices = table.find_tokens(span)
        head = table.find_head(indices)
        if head is None:
            losses["span that holds no token"] += 1
        elif not as_spans:
            cells[head].append(name)
        elif any(label[2:] == name for index in indices for label in cells[index]):
            losses["span that overlaps another of its role"] += 1
        else:
            losses["span edge that is not a token's edge"] += table.get_extent(indices) != span
            for index in indices:
                cells[index].append(f"{'B' if index == indices[0] else 'I'}-{name}")
    return ["|".join(labels) for labels in cells]


def _format_row(cells: list[str]) -> str:
    return "\t".join(_ILLEGAL_IN_CELL.sub(" ", cell).strip() or "_" for cell in cells) + "\n"


def _count_multiword_spans(table: TokenTable, annotation: Annotation) -> int:
    """Count the target and the role spans that cover more than one surface token."""
    role_spans = ((span,) for role in annotation.overt_roles for span in role.spans)
    return sum(
        len({table.spans[index] for span in spans for index in table.find_tokens(span)}) > 1
        for spans in (annotation.target, *role_spans)
    )


def _count_conll2009_losses(table: TokenTable) -> None:
    sentence, losses = table.sentence, table.losses
    losses["sentence ID"] += bool(sentence.id)
    losses["spacing of a text"] += sentence.words(tuple(table.spans)) != sentence.text
    losses["enhanced edge"] += len(sentence.graph.extra_edges) if sentence.graph else 0
    losses["mark that a sentence may have further targets"] += not sentence.all_targets
    for index, annotation in table.predicates.items():
        note = _build_predicate_note(table, index, replace(annotation, roles=()))
        if note.keys() & {"confidence", "source"}:
            losses["mark that an annotation is machine-made (confidence and source)"] += 1
        losses.update(f'field "{name}"' for name in note if name not in ("confidence", "source"))
        discontinuous_count = sum(len(role.spans) > 1 for role in annotation.overt_roles)
        losses["link between the spans of a discontinuous role"] += discontinuous_count
        losses["extent of a span, cut to its head word"] += _count_multiword_spans(
            table, annotation
        )
