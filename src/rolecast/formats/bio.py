"""BIO tags for each predicate, in the shape of AllenNLP's semantic role labeler."""

import re
from bisect import bisect_left, bisect_right
from itertools import groupby
from typing import Any

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.formats.tokens import get_stored_tokens, get_tokens

_CLITIC = re.compile(r"(?i)(?<=\w)(?:n['’]t|['’](?:s|re|ve|ll|d|m))$")


def to_allennlp(sentence: Sentence) -> dict[str, Any]:
    """Convert a sentence to AllenNLP's output.

    Args:
        sentence: An annotated sentence.

    Returns:
        A dict with "words", and "verbs", which has a "verb", a "description" and one of the
        "tags" per word for each annotation.
    """
    word_spans = _split_words(sentence)
    words = [sentence.text[start:end] for start, end in word_spans]
    verbs = []
    for annotation in sentence.annotations:
        tags = _tag_words(word_spans, annotation)
        verb = sentence.words(annotation.target)
        verbs.append({"verb": verb, "description": _describe_tags(words, tags), "tags": tags})
    return {"verbs": verbs, "words": words}


def _split_words(sentence: Sentence) -> list[Span]:
    """Return the input's own tokens, or else default ones with clitics split off."""
    spans = [token.span for token in get_tokens(sentence)]
    if sentence.graph or get_stored_tokens(sentence):
        return spans
    word_spans = []
    for start, end in spans:
        clitic = _CLITIC.search(sentence.text[start:end])
        split = start + clitic.start() if clitic else end
        word_spans += [(start, split), (split, end)] if clitic else [(start, end)]
    return word_spans


def _tag_words(word_spans: list[Span], annotation: Annotation) -> list[str]:
    """Tag the target, and then the roles from longest to shortest, never overwriting a tag."""
    roles = sorted(annotation.overt_roles, key=lambda role: role.spans[0][0] - role.spans[-1][1])
    tags = ["O"] * len(word_spans)
    for name, spans in [("V", annotation.target), *((role.name, role.spans) for role in roles)]:
        indices = sorted({index for span in spans for index in _find_words(word_spans, span)})
        label, previous = name, None
        for index in (index for index in indices if tags[index] == "O"):
            if previous is not None and index > previous + 1:
                label = f"C-{name}"  # PropBank's label for the rest of a discontinuous argument.
            tags[index] = f"I-{label}" if previous == index - 1 else f"B-{label}"
            previous = index
    return tags


def _find_words(word_spans: list[Span], span: Span) -> range:
    first = bisect_right(word_spans, span[0], key=lambda word: word[1])
    return range(first, bisect_left(word_spans, span[1], key=lambda word: word[0]))


def _describe_tags(words: list[str], tags: list[str]) -> str:
    """Render tags as `[ARG0: Ann] [V: sold] [ARG1: the van] .`."""
    chunk_starts = [0] * len(tags)
    for index, tag in enumerate(tags):
        chunk_starts[index] = chunk_starts[index - 1] if tag.startswith("I-") else index
    parts = []
    for start, indices in groupby(range(len(words)), chunk_starts.__getitem__):
        text = " ".join(words[index] for index in indices)
        parts.append(text if tags[start] == "O" else f"[{tags[start][2:]}: {text}]")
    return " ".join(parts)
