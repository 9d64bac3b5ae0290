"""Parsing with corrections for hyphenated or ligatured words, and for English imperatives.

The parser reads a normalized copy of the text, and its spans are mapped back to the original.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from rolecast.data.sentence import Graph, Sentence, Span
from rolecast.labelers.encoder.windows import find_word_spans, normalize_word
from rolecast.syntax.parser import ensure_trees, get_parser_language, load_parser

_HYPHEN_AT_LINE_END = re.compile(r"-[ \t]*\r?\n")
_IMPERATIVE_START = re.compile(r"[A-Za-z]+(?= (?!(?:of|by)\b)\w)")
_IMPERATIVE_PREFIX = "You should "  # makes the parser expect a verb
_PREFIX_TOKEN_COUNT = 2
_FINITE_VERB_TAGS = ("VBD", "VBP", "VBZ", "MD")


class _NormalizedText(NamedTuple):
    text: str
    source_spans: list[Span]  # for each character, its span in the original text


def parse_normalized(
    sentences: Sequence[Sentence], parser: str | None, scheme: str | None, verbs: Collection[str]
) -> list[Sentence]:
    """Parse the sentences that have no graph, with this module's corrections.

    Args:
        sentences: The sentences. Their text is not changed.
        parser: The name or directory of a spaCy pipeline, or None if all sentences have graphs.
        scheme: The required dependency label scheme, or None for any.
        verbs: Lemmas that are reparsed as imperatives if they start an English sentence.

    Returns:
        Copies of the sentences, with graphs.
    """
    copies = [None if sentence.graph else _normalize_text(sentence.text) for sentence in sentences]
    inputs = [
        Sentence(copy.text) if copy else sentence
        for sentence, copy in zip(sentences, copies, strict=True)
    ]
    parsed = ensure_trees(inputs, parser, scheme)
    graphs = [sentence.graph for sentence in parsed]
    if parser and get_parser_language(parser) == "en":
        prefixed = {
            index: _IMPERATIVE_PREFIX + sentence.text[0].lower() + sentence.text[1:]
            for index, sentence in enumerate(parsed)
            if not sentences[index].graph and _is_misparsed_imperative(sentence, verbs, parser)
        }
        reparsed = load_parser(parser).parse(list(prefixed.values())) if prefixed else ()
        for index, prefixed_graph in zip(prefixed, reparsed, strict=True):
            graphs[index] = _remove_prefix(prefixed_graph) or graphs[index]
    return [
        replace(sentence, graph=_restore_spans(graph, copy) if copy and graph else graph)
        for sentence, copy, graph in zip(sentences, copies, graphs, strict=True)
    ]


def find_imperative_candidate(text: str) -> str:
    """Return the lowercase first word if it could be an imperative verb, or else "".

    Args:
        text: An English sentence.
    """
    return match[0].lower() if (match := _IMPERATIVE_START.match(text)) else ""


def _normalize_text(text: str) -> _NormalizedText | None:
    """Normalize every word and the whitespace between words. Return None if nothing changes."""
    if text.isascii() and not _HYPHEN_AT_LINE_END.search(text):
        return None
    parts: list[str] = []
    source_spans: list[Span] = []
    previous_end = 0
    for start, end in find_word_spans(text):
        word = normalize_word(text[start:end])
        is_changed = word != text[start:end] and word.isalpha()
        # The characters between words are whitespace or have zero width.
        parts += [" " * (start - previous_end), word if is_changed else text[start:end]]
        unchanged_offsets = range(previous_end, start if is_changed else end)
        source_spans += [(offset, offset + 1) for offset in unchanged_offsets]
        if is_changed:
            source_spans += [(start, end)] * len(word)
        previous_end = end
    normalized = "".join(parts)
    return None if normalized == text else _NormalizedText(normalized, source_spans)


def _restore_spans(graph: Graph, normalized: _NormalizedText) -> Graph:
    sources = normalized.source_spans
    spans = [(sources[start][0], sources[end - 1][1]) for start, end in graph.spans]
    return replace(graph, spans=spans)


def _is_misparsed_imperative(sentence: Sentence, verbs: Collection[str], parser: str) -> bool:
    """Return whether one of `verbs` comes first, untagged, and no finite clause has a subject."""
    graph = sentence.graph
    if not graph or graph.pos[0] == "VERB" or find_imperative_candidate(sentence.text) not in verbs:
        return False
    root = graph.heads.index(-1)
    subject_relations = load_parser(parser).scheme.subjects
    clause = [token for token, head in enumerate(graph.heads) if root in (token, head)]
    has_subject = any(graph.relations[token] in subject_relations for token in clause)
    is_finite = any(graph.tags[token] in _FINITE_VERB_TAGS for token in clause)
    return not (has_subject and is_finite)


def _remove_prefix(graph: Graph) -> Graph | None:
    """Remove `_IMPERATIVE_PREFIX`. Return None if it heads other tokens or precedes no verb."""
    count, length = _PREFIX_TOKEN_COUNT, len(_IMPERATIVE_PREFIX)
    if graph.pos[count] != "VERB" or any(0 <= head < count for head in graph.heads[count:]):
        return None
    return Graph(
        graph.scheme,
        [(start - length, end - length) for start, end in graph.spans[count:]],
        graph.lemmas[count:],
        graph.pos[count:],
        graph.tags[count:],
        graph.morphs[count:],
        heads=[max(head - count, -1) for head in graph.heads[count:]],
        relations=graph.relations[count:],
    )
