"""GUM and GAP, as JSON Lines of documents with character spans."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rolecast.data.sentence import Span


class GoldAnaphor(NamedTuple):
    """A pronoun or noun phrase with what its corpus says about it.

    Attributes:
        span: Its offsets in the document.
        names: The spans of the names in its cluster.
        wrong_names: In GAP, the marked names that it does not refer to.
    """

    span: Span
    names: list[Span]
    wrong_names: list[Span]


@dataclass(frozen=True)
class GoldDocument:
    """A document with coreference annotation.

    Attributes:
        text: The raw text.
        anaphors: The annotated mentions, in text order.
        genre: The genre. That of GAP is "wikipedia".
    """

    text: str
    anaphors: list[GoldAnaphor]
    genre: str


def read_gold_documents(directory: Path, name: str) -> list[GoldDocument]:
    """Read one split of a corpus.

    Args:
        directory: The directory of the corpora.
        name: The file name without ".jsonl.gz", such as "gum-test".

    Returns:
        The documents.
    """
    with gzip.open(directory / f"{name}.jsonl.gz") as lines:
        records = [json.loads(line) for line in lines]
    return [
        GoldDocument(record["text"], sorted(_list_anaphors(record)), record["genre"])
        for record in records
    ]


def overlaps_any(span: Span, others: list[Span]) -> bool:
    """Return whether a span shares a character with one of several others.

    Args:
        span: A span.
        others: The spans to compare it with.
    """
    return any(span[0] < end and start < span[1] for start, end in others)


def _list_anaphors(record: dict[str, Any]) -> list[GoldAnaphor]:
    if candidates := record.get("candidates"):
        right, wrong = (
            [tuple(item["span"]) for item in candidates if item["is_referent"] == is_referent]
            for is_referent in (True, False)
        )
        return [GoldAnaphor(tuple(record["pronoun"]), right, wrong)]
    anaphors = []
    for cluster in record["clusters"]:
        names = [tuple(mention["name_span"]) for mention in cluster if "name_span" in mention]
        anaphors += [GoldAnaphor(tuple(mention["span"]), names, []) for mention in cluster]
    return anaphors
