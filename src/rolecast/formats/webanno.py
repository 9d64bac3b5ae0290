"""WebAnno TSV 3, the format of INCEpTION and WebAnno.

The reader takes any span with slots for an annotation. The writer uses INCEpTION's built-in
layers: a SemPred span for each target, with slots that SemArg spans fill.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, count
from typing import TextIO

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Annotation, Negative, Role, Sentence, Span
from rolecast.formats.conll.blocks import Row, find_overlapping_tokens, validate_row_count
from rolecast.formats.jsonl import get_annotation_details
from rolecast.formats.losses import count_losses
from rolecast.formats.sources import MalformedRecordError, Source, validate_record_length
from rolecast.formats.tokens import (
    TOKENS_FIELD,
    Token,
    get_tokens,
    split_at_annotations,
    store_tokens,
)

# WebAnno spans are contiguous, so each further span of a role or target is a slot.
_CONTINUATION_SUFFIX = " (continued)"
_TARGET_CONTINUATION = "(target continued)"
_NEGATIVE_PREFIX = "-"  # Precedes the rejected frame, or stands alone for all frames.
_ABSENT, _UNSET = "_", "*"
_TOKEN_COLUMN_COUNT = 3  # Token ID, offsets and form.
_ANY_LAYER = "uima.tcas.Annotation"
_FRAME_FEATURES = ("category", "frame", "framename", "type", "label", "value")

_FORMAT_LINE = re.compile(r"#FORMAT=WebAnno TSV 3\.\d+\s*")
_TOKEN_ROW = re.compile(r"\d+-\d+(?:\.\d+)?\t([0-9]{1,12})-([0-9]{1,12})\t")
_VALUE_WITH_ID = re.compile(r"(.*)(?<!\\)\[([0-9]{1,12})\]", re.DOTALL)
_STACK_SEPARATOR = re.compile(r"(?<!\\)\|")
_SLOT_SEPARATOR = re.compile(r"(?<!\\);")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTROL_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_RESERVED_CHARACTERS = re.compile(r"[\\\[\]|_;*]|->")
_TEXT_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\r": "\\r", "\0": " "})
_ID_ESCAPES = _TEXT_ESCAPES | {ord("\n"): "\\n"}

_TYPES = "de.tudarmstadt.ukp.dkpro.core.api.semantics.type"
_HEADER = (
    "#FORMAT=WebAnno TSV 3.3\n"
    f"#T_SP={_TYPES}.SemArg|\n"
    f"#T_SP={_TYPES}.SemPred|ROLE_{_TYPES}.SemPred:arguments_{_TYPES}.SemArgLink|{_TYPES}.SemArg"
    "|category\n\n"
)


@dataclass(slots=True)
class _Layer:
    """A layer that the header declares."""

    name: str
    is_span: bool
    start_column: int
    end_column: int
    frame_column: int | None = None
    slots: list[tuple[int, str]] = field(default_factory=list)  # Role column and filler layer.

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def can_link_to(self, other: "_Layer") -> bool:
        return other.is_span and any(name in (other.name, _ANY_LAYER) for _, name in self.slots)


@dataclass(slots=True)
class _LayerSpan:
    """One span on a layer."""

    layer: _Layer
    id: int  # 0 if the file assigns none.
    token_id: str  # The first token, as in "1-3".
    span: Span
    values: dict[int, str]  # Escaped values by column.

    @property
    def frame(self) -> str:
        """The value of the frame feature, or the layer's name if it has no such feature."""
        if self.layer.frame_column is None:
            return self.layer.short_name
        return _decode_value(self.values[self.layer.frame_column])

    def iter_links(self) -> Iterator[tuple[str, str, str, int]]:
        """Yield the role of each slot, with the layer name, token ID and span ID of its filler."""
        for column, layer_name in self.layer.slots:
            if self.values[column + 1] in (_ABSENT, _UNSET):
                continue
            names = _SLOT_SEPARATOR.split(self.values[column])
            fillers = _SLOT_SEPARATOR.split(self.values[column + 1])
            if len(names) != len(fillers):
                raise MalformedRecordError(
                    f"token {self.token_id} has {len(names)} role(s) for {len(fillers)} filler(s). "
                    "Export the document again."
                )
            for name, filler in zip(names, fillers, strict=True):
                if filler not in (_ABSENT, _UNSET):
                    yield _decode_value(name), layer_name, *_split_span_id(filler)


@dataclass(slots=True)
class _SentenceBlock:
    """The lines of one sentence."""

    line_number: int = 0
    id: str = ""
    text_lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def add_line(self, line: str, column_count: int) -> None:
        if line.startswith("#Text="):
            self.text_lines.append(_unescape(line.removeprefix("#Text=").rstrip("\t")))
        elif line.startswith("#Sentence.id="):
            self.id = _unescape(line.partition("=")[2].strip())
        elif not line.startswith("#"):
            row = line.rstrip(" ").split("\t")
            if not self.text_lines or not _TOKEN_ROW.match(line) or len(row) < column_count:
                raise MalformedRecordError(
                    "after a line '#Text=', a token row is expected here: its number (1-1), its "
                    f"offsets (0-3), its text and the {column_count - _TOKEN_COLUMN_COUNT} columns "
                    "that the header declares."
                )
            self.rows.append(row)
        validate_row_count(len(self.rows) + len(self.text_lines))


def read_webanno(source: Source) -> Iterator[Sentence]:
    """Read a WebAnno TSV 3 file.

    Args:
        source: The file, which may be several concatenated exports.

    Yields:
        The sentences, with an annotation or a negative for each span of a layer with slots.

    Raises:
        RolecastError: If the file is malformed, or a sentence exceeds a size limit.
    """
    layers: list[_Layer] = []
    span_ids: set[int] = set()
    for block in _iter_blocks(source, layers):
        try:
            sentence, span_ids = _parse_sentence(block, layers, span_ids, source.warnings)
        except MalformedRecordError as error:
            raise source.make_error(block.line_number, error) from None
        sentence.id = block.id or f"{source.name}:{block.line_number}"
        yield sentence
    source.warnings.update(
        f"layer that has no slots and fills none ({layer.short_name})"
        for layer in layers
        if not layer.slots and not any(other.can_link_to(layer) for other in layers)
    )


def _iter_blocks(source: Source, layers: list[_Layer]) -> Iterator[_SentenceBlock]:
    """Yield the lines of each sentence, and keep `layers` equal to the current header."""
    block = _SentenceBlock()
    has_format_line = in_body = False
    for line_number, line in chain(source.iter_lines(), [(0, "")]):
        column_count = layers[-1].end_column if layers else _TOKEN_COLUMN_COUNT
        try:
            if not line.strip():
                if block.rows:
                    yield block
                    block = _SentenceBlock()
            elif _FORMAT_LINE.fullmatch(line.lstrip("\ufeff")):
                layers.clear()  # Concatenated files each have a header.
                has_format_line, in_body = True, False
            elif not has_format_line:
                raise MalformedRecordError("WebAnno TSV 3 starts with '#FORMAT=WebAnno TSV 3.3'.")
            elif line.startswith("#T_") and not in_body:
                layers.append(_parse_layer(line.rstrip(), column_count))
            else:
                if block.rows and line.startswith("#"):
                    yield block
                    block = _SentenceBlock()
                in_body = True
                block.line_number = block.line_number or line_number
                block.add_line(line, column_count)
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None
    if block.text_lines:
        raise source.make_error(
            block.line_number, "this sentence has no tokens. The file may be truncated."
        )


def _parse_layer(line: str, start_column: int) -> _Layer:
    """Parse a line such as `#T_SP=Frame|name|ROLE_Frame:roles_Link|Filler`."""
    layer_type, _, declaration = line.partition("=")
    name, *features = [part for part in declaration.split("|") if part] or [""]
    layer = _Layer(name, layer_type == "#T_SP", start_column, start_column + max(len(features), 1))
    value_columns: dict[str, int] = {}
    columns = enumerate(features if layer.is_span else (), start_column)
    for column, feature in columns:
        if not feature.startswith("ROLE_"):
            value_columns[feature.lower()] = column
        elif filler_column := next(columns, None):
            layer.slots.append((column, filler_column[1]))
        else:
            raise MalformedRecordError(
                "a slot feature must be followed by the layer of its fillers."
            )
    candidates = (*_FRAME_FEATURES, *value_columns)
    layer.frame_column = next(
        (value_columns[key] for key in candidates if key in value_columns), None
    )
    return layer


def _parse_sentence(
    block: _SentenceBlock, layers: list[_Layer], previous_span_ids: set[int], skipped: Counter[str]
) -> tuple[Sentence, set[int]]:
    """Return the sentence and its span IDs, which are `previous_span_ids` of the next call."""
    text = "\n".join(block.text_lines)
    validate_record_length(text)
    token_spans = _compute_token_spans(block.rows, text)
    sentence = Sentence(text[: max(end for _, end in token_spans)])
    layer_spans = [
        span for layer in layers for span in _parse_layer_spans(layer, block.rows, token_spans)
    ]
    by_id = {span.id: span for span in layer_spans if span.id}
    by_token = {(span.layer.name, span.token_id): span for span in reversed(layer_spans)}
    token_ids = {row[0] for row in block.rows}
    for target in layer_spans:
        if not target.layer.slots:
            continue
        if target.id in previous_span_ids or target.span[0] == target.span[1]:
            skipped["target that is empty, or continues from the previous sentence"] += 1
            continue
        fillers = []
        for name, layer_name, token_id, span_id in target.iter_links():
            filler = by_id.get(span_id) if span_id else by_token.get((layer_name, token_id))
            if token_id not in token_ids:
                skipped["argument in another sentence"] += 1
            elif filler is None:
                raise MalformedRecordError(
                    f"a slot of token {target.token_id} points to {token_id}, which has no span."
                )
            elif not normalize_name(name):
                skipped["slot without a role name"] += 1
            else:
                fillers.append((normalize_name(name), filler.span))
        _add_annotation(sentence, target, fillers)
    tokens = [
        Token(span)
        for span, row in zip(token_spans, block.rows, strict=True)
        if "." not in row[0] and span[0] < span[1]  # IDs such as 1-6.1 are subtokens.
    ]
    return store_tokens(sentence, tokens), set(by_id)


def _compute_token_spans(rows: list[Row], text: str) -> list[Span]:
    """Convert UTF-16 offsets in the document to code point offsets in `text`."""
    offsets = [index for index, char in enumerate(text) for _ in range(1 + (char > "\uffff"))]
    offsets.append(len(text))
    sentence_start = int(rows[0][1].partition("-")[0])
    spans = []
    for token_id, extent, form, *_ in rows:
        start, end = (int(offset) - sentence_start for offset in extent.split("-"))
        actual = text[offsets[start] : offsets[end]] if 0 <= start <= end < len(offsets) else None
        if actual is None or actual.split() not in (form.split(), _unescape(form).split()):
            raise MalformedRecordError(
                f"token {token_id} is {form[:40]!r}, but '#Text=' does not have that at the "
                f"offsets {extent}. Export the document again."
            )
        spans.append((offsets[start], offsets[end]))
    return spans


def _parse_layer_spans(layer: _Layer, rows: list[Row], token_spans: list[Span]) -> list[_LayerSpan]:
    layer_spans: list[_LayerSpan] = []
    by_id: dict[int, _LayerSpan] = {}
    filler_columns = {column + 1 for column, _ in layer.slots}  # These hold IDs of other spans.
    for row, span in zip(rows if layer.is_span else (), token_spans, strict=False):
        cells = row[layer.start_column : layer.end_column]
        if all(cell == _ABSENT for cell in cells):
            continue
        stacks = [_STACK_SEPARATOR.split(cell) for cell in cells]
        for level in range(max(map(len, stacks))):
            values, span_id = {}, 0
            for column, stack in enumerate(stacks, layer.start_column):
                values[column] = stack[level] if level < len(stack) else _ABSENT
                if column not in filler_columns:
                    values[column], value_id = _split_span_id(values[column])
                    span_id = span_id or value_id
            if existing := by_id.get(span_id):
                existing.span = min(existing.span[0], span[0]), max(existing.span[1], span[1])
            else:
                layer_spans.append(_LayerSpan(layer, span_id, row[0], span, values))
                if span_id:
                    by_id[span_id] = layer_spans[-1]
    return layer_spans


def _add_annotation(sentence: Sentence, target: _LayerSpan, slots: list[tuple[str, Span]]) -> None:
    target_spans = {target.span}
    fillers: list[tuple[str, set[Span]]] = []
    last_filler: dict[str, set[Span]] = {}
    for slot_name, span in slots:
        spans = {span} if span[0] < span[1] else set()
        role_name = slot_name.removesuffix(_CONTINUATION_SUFFIX)
        if slot_name == _TARGET_CONTINUATION:
            target_spans |= spans
        elif slot_name != role_name and role_name in last_filler:
            last_filler[role_name] |= spans
        else:
            last_filler[role_name] = spans
            fillers.append((role_name, spans))
    frame = normalize_name(target.frame)
    sorted_target = tuple(sorted(target_spans))
    if frame.startswith(_NEGATIVE_PREFIX):
        rejected_frame = frame.removeprefix(_NEGATIVE_PREFIX).strip()
        sentence.rejected.append(Negative(sorted_target, rejected_frame))
    else:
        roles = tuple(Role(name, tuple(sorted(spans))) for name, spans in fillers)
        sentence.annotations.append(Annotation(frame, sorted_target, roles))


def write_webanno(sentences: Iterable[Sentence], stream: TextIO, losses: Counter[str]) -> None:
    """Write sentences as one WebAnno TSV 3.3 document.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        losses: Counts of what the format cannot represent, updated in place.
    """
    stream.write(_HEADER)
    span_ids, sentence_numbers = count(1), count(1)
    document_offset = 0
    for sentence in sentences:
        _count_webanno_losses(sentence, losses)
        unique_spans = dict.fromkeys(token.span for token in get_tokens(sentence))
        spans = split_at_annotations(sentence, unique_spans)
        spans = [(start, end) for start, end in spans if sentence.text[start:end].strip()]
        if not spans:
            losses["empty sentence"] += 1
            continue
        text_start = spans[0][0]
        text = sentence.text[text_start : spans[-1][1]]
        losses["space at the edge of a text"] += text != sentence.text
        stream.write("\n")
        if sentence.id:
            stream.write(f"#Sentence.id={sentence.id.translate(_ID_ESCAPES)}\n")
        stream.writelines(f"#Text={line}\n" for line in text.translate(_TEXT_ESCAPES).split("\n"))
        utf16_lengths = (1 + (char > "\uffff") for char in text)
        offsets = list(accumulate(utf16_lengths, initial=document_offset))
        columns = _LayerColumns(next(sentence_numbers), spans, span_ids, losses)
        for target, frame in sentence.rejected:
            columns.add_predicate(_NEGATIVE_PREFIX + frame, target, [])
        for annotation in sentence.annotations:
            columns.add_predicate(annotation.frame, annotation.target, annotation.overt_roles)
        for index, (start, end) in enumerate(spans):
            extent = f"{offsets[start - text_start]}-{offsets[end - text_start]}"
            row = [columns.format_token_id(index), extent, _escape(sentence.text[start:end])]
            stream.write("\t".join(row + columns.format_cells(index)) + "\t\n")
        document_offset = offsets[-1] + 1


class _LayerColumns:
    """The four layer columns of a sentence: SemArg, and SemPred's roles, fillers and category."""

    def __init__(
        self,
        sentence_number: int,
        token_spans: list[Span],
        span_ids: Iterator[int],
        losses: Counter[str],
    ) -> None:
        self.sentence_number = sentence_number
        self.token_spans = token_spans
        self.span_ids = span_ids
        self.losses = losses
        self.stacks: list[list[list[str]]] = [[[], [], [], []] for _ in token_spans]
        self.argument_references: dict[range, str] = {}

    def add_predicate(self, frame: str, target: tuple[Span, ...], roles: list[Role]) -> None:
        target_ranges = self._find_token_ranges(target)
        if not target_ranges:
            return
        slots = [(_TARGET_CONTINUATION, tokens) for tokens in target_ranges[1:]]
        for role in roles:
            for position, tokens in enumerate(self._find_token_ranges(role.spans)):
                slots.append((role.name + (_CONTINUATION_SUFFIX if position else ""), tokens))
        names = ";".join(_escape(name) for name, _ in slots) or _ABSENT
        fillers = ";".join(self._add_argument(tokens) for _, tokens in slots) or _UNSET
        suffix = f"[{next(self.span_ids)}]"
        values = names + suffix, fillers, (_escape(frame) or _UNSET) + suffix
        for index in target_ranges[0]:
            for stack, value in zip(self.stacks[index][1:], values, strict=True):
                stack.append(value)

    def format_token_id(self, index: int) -> str:
        return f"{self.sentence_number}-{index + 1}"

    def format_cells(self, index: int) -> list[str]:
        return ["|".join(stack) or _ABSENT for stack in self.stacks[index]]

    def _add_argument(self, tokens: range) -> str:
        """Add a SemArg span unless it exists, and return the reference to it."""
        if tokens not in self.argument_references:
            suffix = f"[{next(self.span_ids)}]"
            self.argument_references[tokens] = self.format_token_id(tokens[0]) + suffix
            for index in tokens:
                self.stacks[index][0].append(_UNSET + suffix)
        return self.argument_references[tokens]

    def _find_token_ranges(self, spans: tuple[Span, ...]) -> list[range]:
        ranges = [find_overlapping_tokens(self.token_spans, span) for span in spans]
        self.losses["span that holds no token"] += sum(not tokens for tokens in ranges)
        return [tokens for tokens in ranges if tokens]


def _count_webanno_losses(sentence: Sentence, losses: Counter[str]) -> None:
    count_losses(sentence, losses, supported={"rejected", TOKENS_FIELD})
    for annotation in sentence.annotations:
        if annotation.is_predicted:
            losses["mark that an annotation is machine-made (confidence and source)"] += 1
        field_names = get_annotation_details(annotation).keys() - {"confidence", "source"}
        losses.update(f'field "{name}"' for name in sorted(field_names))


def _escape(value: str) -> str:
    escaped = _RESERVED_CHARACTERS.sub(r"\\\g<0>", value)
    if value.endswith("\\"):  # Readers would treat the next separator as escaped.
        escaped += " "
    return escaped.replace("\t", "\\t").replace("\n", "\\n").replace("\r", " ")


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROL_ESCAPES.get(match[1], match[1]), text)


def _decode_value(value: str) -> str:
    return "" if value in (_ABSENT, _UNSET) else _unescape(value)


def _split_span_id(value: str) -> tuple[str, int]:
    match = _VALUE_WITH_ID.fullmatch(value)
    return (match[1], int(match[2])) if match else (value, 0)
