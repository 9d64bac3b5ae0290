"""SALSA/TIGER XML, in which targets and roles are nodes of a constituency tree."""

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise

from rolecast.data.names import normalize_name
from rolecast.data.sentence import MAX_TOKENS, Annotation, Role, Sentence, Span
from rolecast.formats.safe_xml import Element, get_local_name, iter_elements
from rolecast.formats.sources import MalformedRecordError, Source, validate_record_length
from rolecast.formats.tokens import Token, join_tokens, store_tokens
from rolecast.formats.treebanks import map_to_universal_pos

MAX_NODES = 5 * MAX_TOKENS
_UNSET_VALUES = ("--", "<unknown>")


def read_salsa(source: Source) -> Iterator[Sentence]:
    """Read a SALSA or TIGER XML file.

    Args:
        source: The file.

    Yields:
        A sentence for each `<s>` element.

    Raises:
        RolecastError: If the XML or a tree is malformed, or a sentence exceeds a size limit.
    """
    for element in iter_elements(source, "s"):
        if get_local_name(element) == "s":
            try:
                sentence = _parse_sentence(element, source.warnings)
            except MalformedRecordError as error:
                raise source.make_error(element.sourceline, error) from None
            sentence.id = element.get("id") or f"{source.name}:{element.sourceline}"
            yield sentence


class _ConstituencyTree:
    """The text that each terminal, compound part and phrase of a sentence covers."""

    def __init__(self, sentence: Element) -> None:
        terminals = sentence.findall(".//{*}terminals/{*}t")
        phrases = sentence.findall(".//{*}nonterminals/{*}nt")
        forms = [terminal.get("word", "").strip() for terminal in terminals]
        if not forms or not all(forms):
            raise MalformedRecordError(
                "TIGER XML requires <terminals> in each <s>, and a word in each <t>."
            )
        if len(terminals) + len(phrases) > MAX_NODES:
            raise MalformedRecordError(
                f"the sentence has over {MAX_NODES:,} nodes, the limit. Split it."
            )
        self.text, spans = join_tokens(forms)
        validate_record_length(self.text)
        self.tokens = list(map(_parse_token, spans, terminals))
        # Token sets are bit masks, because phrases nest deeply and may be discontinuous.
        self._masks = {terminal.get("id"): 1 << index for index, terminal in enumerate(terminals)}
        self._part_spans = dict(self._iter_compound_parts(sentence))
        children = {
            phrase.get("id"): [edge.get("idref") for edge in phrase.iterchildren("{*}edge")]
            for phrase in phrases
        }
        try:
            for node_id in TopologicalSorter(children).static_order():
                if node_id in children:
                    self._masks[node_id] = self._combine_masks(children[node_id])
        except CycleError as error:
            raise MalformedRecordError(
                f"the phrase {error.args[1][0]} contains itself. Fix it."
            ) from None

    def __contains__(self, node_id: str) -> bool:
        return node_id in self._masks or node_id in self._part_spans

    def get_tokens(self, node_ids: list[str]) -> list[Token]:
        bits = reversed(f"{self._combine_masks(node_ids):b}")
        return [token for token, bit in zip(self.tokens, bits, strict=False) if bit == "1"]

    def get_spans(self, node_ids: list[str]) -> tuple[Span, ...]:
        """Merge spans across punctuation, which TIGER attaches to the root."""
        spans = [token.span for token in self.get_tokens(node_ids)]
        spans += [self._part_spans[node_id] for node_id in node_ids if node_id in self._part_spans]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and not any(map(str.isalnum, self.text[merged[-1][1] : start])):
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return tuple(merged)

    def _iter_compound_parts(self, sentence: Element) -> Iterator[tuple[str, Span]]:
        for compound in sentence.iterfind(".//{*}splitword"):
            for token in self.get_tokens([compound.get("idref")])[:1]:
                start, end = token.span
                parts = list(compound.iterchildren("{*}part"))
                forms = [part.get("word", "") for part in parts]
                spans = [token.span] * len(parts)
                if all(forms) and "".join(forms).lower() == self.text[start:end].lower():
                    spans = list(pairwise(accumulate(map(len, forms), initial=start)))
                yield from zip((part.get("id") for part in parts), spans, strict=True)

    def _combine_masks(self, node_ids: list[str]) -> int:
        mask = 0
        for node_id in node_ids:
            mask |= self._masks.get(node_id, 0)
        return mask


def _parse_sentence(element: Element, skipped: Counter[str]) -> Sentence:
    tree = _ConstituencyTree(element)
    sentence = Sentence(tree.text)
    for frame in element.iterfind(".//{*}frames/{*}frame"):
        target = frame.find("{*}target")
        spans = () if target is None else tree.get_spans(_get_node_ids(target))
        if not spans:
            skipped["annotation without a target"] += 1
            continue
        roles = tuple(_iter_roles(frame, tree, skipped))
        tokens = tree.get_tokens(_get_node_ids(target))
        token = tokens[0] if len(tokens) == 1 else Token(spans[0])
        lemma = (target.get("lemma") or token.lemma).lower()
        name = normalize_name(frame.get("name", ""))
        sentence.annotations.append(
            Annotation(name, spans, roles, lemma or None, token.pos or None)
        )
    skipped["flag on a frame or role"] += len(element.findall(".//{*}frames//{*}flag"))
    return store_tokens(sentence, tree.tokens)


def _iter_roles(frame: Element, tree: _ConstituencyTree, skipped: Counter[str]) -> Iterator[Role]:
    for element in frame.iterchildren("{*}fe"):
        node_ids = _get_node_ids(element)
        name = normalize_name(element.get("name", ""))
        spans = tree.get_spans(node_ids)
        is_external = any(node_id not in tree for node_id in node_ids)
        skipped["argument, or part of one, in another sentence"] += is_external
        if not name:
            skipped["role without a name"] += 1
        elif spans or not node_ids:
            yield Role(name, spans)


def _parse_token(span: Span, terminal: Element) -> Token:
    values = (terminal.get(name, "") for name in ("lemma", "pos"))
    lemma, tag = ("" if value in _UNSET_VALUES else value for value in values)
    return Token(span, lemma, map_to_universal_pos(tag) if tag else "", tag)


def _get_node_ids(element: Element) -> list[str]:
    return [node.get("idref", "") for node in element.iterchildren("{*}fenode")]
