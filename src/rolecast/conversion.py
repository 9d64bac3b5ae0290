"""The public `write` and `convert`, which parse the text for formats that mark head words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rolecast import formats
from rolecast.data.sentence import MAX_TOKENS, Graph, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.conll.writer import TokenTable, needs_tree
from rolecast.formats.registry import FORMATS, find_format_by_extension
from rolecast.formats.sources import log_warning_counts
from rolecast.formats.tokens import get_stored_tokens
from rolecast.utils.logging import track_progress

_BATCH_SIZE = 500


def write(
    sentences: formats.Data,
    destination: str | Path | None,
    *,
    format: str | None = None,
    parser: str | None = None,
) -> None:
    """Write sentences, and log whatever the output format cannot represent.

    Args:
        sentences: The sentences, or any input that `read` accepts.
        destination: The output path. None or `-` is standard output.
        format: The output format. By default the extension of `destination` determines it.
        parser: The spaCy pipeline that finds head words for CoNLL-2009. English has a default.

    Raises:
        RolecastError: If `format` is unknown, `destination` cannot be written, or head words are
            needed for text that is not English and `parser` is None.
    """
    output_format = FORMATS.get(format) if format else find_format_by_extension(str(destination))
    if output_format and output_format.needs_trees:
        formats.validate_destination(destination, format, sentences)
        sentences = _add_heads(formats.read(sentences), parser)
    formats.write(sentences, destination, format=format)


def convert(
    data: formats.Data,
    destination: str | Path | None = None,
    *,
    format: str | None = None,
    to: str | None = None,
    column: str | None = None,
    parser: str | None = None,
) -> None:
    """Convert sentences and their annotations to another format.

    Args:
        data: Any input that `read` accepts.
        destination: The output path. None or `-` is standard output.
        format: The input format. By default it is detected for each file.
        to: The output format. By default the extension of `destination` determines it.
        column: The table column or JSON Lines field that holds raw text.
        parser: The spaCy pipeline that finds head words for CoNLL-2009. English has a default.

    Raises:
        RolecastError: If `data` cannot be read, or `destination` cannot be written.
    """
    formats.validate_destination(destination, to, data)
    sentences = formats.read(data, format=format, column=column)
    write(track_progress(sentences, "Converting"), destination, format=to, parser=parser)


def _add_heads(sentences: Iterator[Sentence], parser: str | None) -> Iterator[Sentence]:
    """Yield the sentences, parsing those that need a tree to identify their head words."""
    warnings: Counter[str] = Counter()
    while batch := list(islice(sentences, _BATCH_SIZE)):
        if indices := [index for index, sentence in enumerate(batch) if needs_tree(sentence)]:
            from rolecast.syntax.parser import load_parser  # other formats do not need NumPy

            parser = parser or _choose_default_parser([sentence.text for sentence in batch])
            graphs = load_parser(parser).parse([batch[index].text for index in indices])
            for index, graph in zip(indices, graphs, strict=True):
                batch[index] = _apply_parse(batch[index], graph, warnings)
        yield from batch
    log_warning_counts("Lost in finding head words", warnings)


def _choose_default_parser(texts: list[str]) -> str:
    from rolecast.syntax.parser import DEFAULT_PARSER
    from rolecast.text.language import is_english

    if not is_english(texts):
        raise RolecastError(
            "CoNLL-2009 marks each role's head word, which requires a parser, and these sentences "
            "do not look like English. Pass parser= with a spaCy pipeline for their language, or "
            "write conllu, webanno or brat, which mark spans."
        )
    return DEFAULT_PARSER


def _apply_parse(sentence: Sentence, graph: Graph, warnings: Counter[str]) -> Sentence:
    """Attach `graph` or, if it would replace the input's tokens, reduce each span to its head."""
    parsed = replace(sentence, graph=graph)
    stored_spans = [token.span for token in get_stored_tokens(sentence)]
    if stored_spans in ([], graph.spans) and len(graph) <= MAX_TOKENS:
        return parsed
    parser_tokens, input_tokens = TokenTable(parsed, Counter()), TokenTable(sentence, Counter())

    def find_head_span(*spans: Span) -> Span:
        candidates = [token for span in spans for token in input_tokens.find_tokens(span)]
        if not candidates:
            return spans[0]
        warnings["extent of a span, cut to its head word"] += len(candidates) > 1
        head = parser_tokens.find_head(
            [token for span in spans for token in parser_tokens.find_tokens(span)]
        )
        head_tokens = () if head is None else input_tokens.find_tokens(parser_tokens.spans[head])
        return input_tokens.spans[min(set(candidates).intersection(head_tokens) or candidates)]

    annotations = [
        replace(
            annotation,
            target=(find_head_span(*annotation.target),),
            roles=tuple(
                replace(role, spans=tuple(map(find_head_span, role.spans)))
                for role in annotation.roles
            ),
        )
        for annotation in sentence.annotations
    ]
    return replace(sentence, annotations=annotations)
