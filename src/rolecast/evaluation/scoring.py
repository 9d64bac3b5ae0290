"""The `spans`, `heads` and `sesame` scorers, applied to one annotation at a time."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Graph, Span
from rolecast.errors import RolecastError

SCORERS = ("spans", "heads", "sesame")
NON_CORE_WEIGHT = 0.5

Item = tuple[str, str, tuple[Span, ...]]
"""The unit that is scored as correct or incorrect: a frame, a role name and its spans."""


class Counts(NamedTuple):
    """The weighted item counts of one annotation.

    Attributes:
        matched: The weight of the predicted items that are also gold items.
        predicted: The weight of all predicted items.
        gold: The weight of all gold items.
        exact: Whether the frame and every role are correct.
    """

    matched: float
    predicted: float
    gold: float
    exact: bool


def count(
    text: str,
    gold: Annotation | None,
    predicted: Annotation | None,
    scorer: str = "spans",
    *,
    frames: Inventory | None = None,
    graph: Graph | None = None,
) -> Counts:
    """Score one predicted annotation against its gold annotation.

    Args:
        text: The text of the sentence.
        gold: The gold annotation, or None for a spurious target.
        predicted: The predicted annotation, or None for a missed target.
        scorer: `"spans"`, `"heads"` or `"sesame"`.
        frames: The inventory from which `"sesame"` reads core types.
        graph: The dependency graph with which `"heads"` reduces multiword roles to their heads.

    Returns:
        The matched, predicted and gold counts, and whether the match is exact.

    Raises:
        RolecastError: If `scorer` is unknown, or it needs `frames` or `graph` and that is None.
    """
    gold_items = extract_items(text, gold, scorer, frames, graph)
    predicted_items = extract_items(text, predicted, scorer, frames, graph)
    return Counts(
        matched=sum(weight for item, weight in predicted_items.items() if item in gold_items),
        predicted=sum(predicted_items.values()),
        gold=sum(gold_items.values()),
        exact=has_same_frame(gold, predicted) and gold_items == predicted_items,
    )


def extract_items(
    text: str,
    annotation: Annotation | None,
    scorer: str,
    frames: Inventory | None,
    graph: Graph | None,
) -> dict[Item, float]:
    """Convert the overt roles of an annotation to the items that a scorer compares.

    Args:
        text: The text of the sentence.
        annotation: The annotation. None has no items.
        scorer: `"spans"`, `"heads"` or `"sesame"`.
        frames: The inventory from which `"sesame"` reads core types.
        graph: The dependency graph with which `"heads"` reduces multiword roles to their heads.

    Returns:
        The weight of each item.

    Raises:
        RolecastError: If `scorer` is unknown, or it needs `frames` or `graph` and that is None.
    """
    validate_scorer(scorer)
    if annotation is None:
        return {}
    frame = annotation.frame
    spans_by_role: defaultdict[str, set[Span]] = defaultdict(set)
    for role in annotation.overt_roles:
        spans_by_role[role.name].update(role.spans)
    if scorer == "sesame":
        return {
            (frame, name, tuple(sorted(spans))): _get_sesame_weight(frames, frame, name)
            for name, spans in spans_by_role.items()
        }
    reduce_to_head = scorer == "heads" and not annotation.heads_only
    items: dict[Item, float] = {}
    for name, spans in spans_by_role.items():
        for span in spans:
            scored_span = _find_head_span(text, span, graph) if reduce_to_head else span
            items[frame, name, (trim_span(text, scored_span),)] = 1.0
    return items


def validate_scorer(scorer: str) -> None:
    """Check the name of a scorer.

    Args:
        scorer: The name to check.

    Raises:
        RolecastError: If `scorer` is not in `SCORERS`.
    """
    if scorer not in SCORERS:
        raise RolecastError(f"scorer must be one of {', '.join(SCORERS)}, got '{scorer}'.")


def has_same_frame(gold: Annotation | None, predicted: Annotation | None) -> bool:
    """Compare the frames of two annotations.

    Args:
        gold: The gold annotation, or None for a spurious target.
        predicted: The predicted annotation, or None for a missed target.

    Returns:
        Whether both annotations exist and have the same frame.
    """
    return gold is not None and predicted is not None and gold.frame == predicted.frame


def has_multiword_roles(text: str, annotations: Iterable[Annotation]) -> bool:
    """Check whether the `heads` scorer needs a dependency graph for some annotations.

    Args:
        text: The text of the sentence.
        annotations: Annotations of that sentence.

    Returns:
        Whether any role span has several words and is not already reduced to its head.
    """
    return any(
        _is_multiword(text, span)
        for annotation in annotations
        if not annotation.heads_only
        for role in annotation.overt_roles
        for span in role.spans
    )


def trim_span(text: str, span: Span) -> Span:
    """Remove white space and punctuation from both ends of a span.

    Args:
        text: The text that `span` indexes.
        span: The start and end offsets.

    Returns:
        The trimmed span, or `span` itself if trimming would leave it empty.
    """
    start, end = span[0], min(span[1], len(text))
    while start < end and _is_ignored(text[start]):
        start += 1
    while start < end and _is_ignored(text[end - 1]):
        end -= 1
    return (start, end) if start < end else span


@cache
def _is_ignored(character: str) -> bool:
    # Unicode classifies the backtick as a symbol, but treebanks use it as a quotation mark.
    return character.isspace() or character == "`" or unicodedata.category(character)[0] == "P"


def _is_multiword(text: str, span: Span) -> bool:
    start, end = trim_span(text, span)
    return len(text[start:end].split()) > 1


def _find_head_span(text: str, span: Span, graph: Graph | None) -> Span:
    """Return the span of the token in `span` that is nearest to the root."""
    if graph is None:
        if _is_multiword(text, span):
            raise RolecastError(
                f"The heads scorer needs a dependency tree to find the head of "
                f"'{text[slice(*span)]}'. Pass scorer=spans, or use data with trees."
            )
        return span
    start, end = trim_span(text, span)
    tokens = [
        token
        for token, (token_start, token_end) in enumerate(graph.spans)
        if token_start < end and start < token_end
    ]
    if not tokens:
        return span
    return graph.spans[min(tokens, key=lambda token: _compute_depth(graph, token))]


def _compute_depth(graph: Graph, token: int) -> int:
    depth = 0
    while graph.heads[token] >= 0 and depth < len(graph):
        token, depth = graph.heads[token], depth + 1
    return depth


def _get_sesame_weight(frames: Inventory | None, frame: str, role: str) -> float:
    if frames is None:
        raise RolecastError("scorer=sesame requires frames=, the inventory of core types.")
    role_type = frames[frame].roles.get(role) if frame in frames else None
    return 1.0 if role_type is not None and role_type.core_type == "Core" else NON_CORE_WEIGHT
