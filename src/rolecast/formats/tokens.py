"""The tokens of a sentence: from its tree, from the input file, or from a default tokenizer."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from rolecast.data.names import WORD_CHARACTER
from rolecast.data.sentence import Sentence, Span

TOKENS_FIELD = "tokens"
_TOKEN_PATTERN = re.compile(rf"{WORD_CHARACTER}+(?:['’.,-]{WORD_CHARACTER}+)*|[^\s\0]")


class Token(NamedTuple):
    """A token's character span and its labels, as in `Graph`. An unknown label is empty."""

    span: Span
    lemma: str = ""
    pos: str = ""
    tag: str = ""
    morph: str = ""


def join_tokens(forms: list[str]) -> tuple[str, list[Span]]:
    """Build the text of a sentence from a format that stores only tokens.

    Args:
        forms: The token strings.

    Returns:
        The forms joined by spaces, and the span of each form in that text.
    """
    starts = accumulate((len(form) + 1 for form in forms), initial=0)
    return " ".join(forms), [(start, next_start - 1) for start, next_start in pairwise(starts)]


def store_tokens(sentence: Sentence, tokens: list[Token]) -> Sentence:
    """Store tokens in `sentence.extra`, unless the default tokenizer produces the same ones.

    Args:
        sentence: A sentence without a tree. It is modified in place.
        tokens: The tokens from the input file.

    Returns:
        `sentence`.
    """
    if tokens != _tokenize(sentence):
        sentence.extra[TOKENS_FIELD] = [
            [*span, *labels] if any(labels) else [*span] for span, *labels in tokens
        ]
    return sentence


def get_tokens(sentence: Sentence) -> list[Token]:
    """Return the tokens of the tree, or else the stored tokens, or else the default ones.

    Args:
        sentence: The sentence.
    """
    if graph := sentence.graph:
        return list(map(Token, graph.spans, graph.lemmas, graph.pos, graph.tags, graph.morphs))
    return get_stored_tokens(sentence) or _tokenize(sentence)


def get_stored_tokens(sentence: Sentence) -> list[Token]:
    """Decode the `tokens` field, which holds the output of `store_tokens` or a list of strings.

    Args:
        sentence: The sentence.

    Returns:
        The tokens, or an empty list if the field is missing or does not cover the text.
    """
    entries, text = sentence.extra.get(TOKENS_FIELD), sentence.text
    tokens: list[Token] = []
    offset = 0
    for entry in entries if isinstance(entries, list) else ():
        token = _decode_token(entry, text, offset)
        if token is None:
            return []
        start, end = token.span
        is_adjacent = offset <= start < end <= len(text) and not text[offset:start].strip()
        is_contraction = tokens and tokens[-1].span == token.span
        if not (is_adjacent or is_contraction):
            return []
        tokens.append(token)
        offset = end
    return [] if text[offset:].strip() else tokens


def split_at_annotations(sentence: Sentence, word_spans: Iterable[Span]) -> list[Span]:
    """Split words wherever a target or role starts or ends inside one.

    Args:
        sentence: The annotated sentence.
        word_spans: The character spans of its words.

    Returns:
        The spans of the resulting tokens.
    """
    span_groups = [negative.target for negative in sentence.rejected]
    for annotation in sentence.annotations:
        span_groups += annotation.target, *(role.spans for role in annotation.overt_roles)
    boundaries = {offset for spans in span_groups for span in spans for offset in span}
    return [
        token_span
        for start, end in word_spans
        for token_span in pairwise(
            sorted({start, end, *boundaries.intersection(range(start, end))})
        )
    ]


def _decode_token(entry: Any, text: str, offset: int) -> Token | None:
    match entry:
        case str(form) if (start := text.find(form, offset)) >= 0:
            return Token((start, start + len(form)))
        case [int(start), int(end)]:
            return Token((start, end))
        case [int(start), int(end), str(lemma), str(pos), str(tag), str(morph)]:
            return Token((start, end), lemma, pos, tag, morph)
    return None


def _tokenize(sentence: Sentence) -> list[Token]:
    word_spans = (match.span() for match in _TOKEN_PATTERN.finditer(sentence.text))
    return list(map(Token, split_at_annotations(sentence, word_spans)))
