"""Mapping between the character spans of annotations and the nodes of dependency graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rolecast.data.sentence import Annotation, Span
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    compute_segment_ids,
    expand_ranges,
    jit_compile,
    to_int_array,
)

# Bit positions for packing several sort keys into one int64.
_SENTENCE_SHIFT = 32
_INTERNAL_SHIFT, _MISMATCH_SHIFT = 40, 16


@dataclass
class SpanNodeMap:
    """The tokens and nodes of annotations in a graph batch. A node of -1 means no token.

    Attributes:
        predicates: The head token of each annotation's target.
        target_start_indices: The first token of each annotation's target.
        target_last_indices: The last token of each annotation's target.
        span_offsets: The first role span of each annotation, followed by the span count.
        span_roles: The role name of each role span.
        start_indices: The first token of each role span.
        last_indices: The last token of each role span.
        nodes: The node whose span best matches each role span.
        mismatches: The number of characters by which each role span and its node's span differ.
    """

    predicates: IntArray
    target_start_indices: IntArray
    target_last_indices: IntArray
    span_offsets: IntArray
    span_roles: list[str]
    start_indices: IntArray
    last_indices: IntArray
    nodes: IntArray
    mismatches: IntArray

    @property
    def span_annotation_ids(self) -> IntArray:
        """The annotation of each role span."""
        return compute_segment_ids(self.span_offsets)

    @property
    def total_mismatches(self) -> IntArray:
        """The sum of `mismatches` for each annotation."""
        totals = np.bincount(self.span_annotation_ids, self.mismatches, len(self.predicates))
        return totals.astype(np.int64)


def map_spans_to_nodes(
    graphs: GraphBatch, sentence_ids: IntArray, annotations: Sequence[Annotation]
) -> SpanNodeMap:
    """Return the predicate node and the role nodes of each annotation.

    Args:
        graphs: The graphs of the annotated sentences.
        sentence_ids: The sentence of each annotation in `graphs`.
        annotations: The annotations.
    """
    predicates, target_starts, target_lasts = _map_targets(graphs, sentence_ids, annotations)
    role_spans = [
        [(role.name, span) for role in annotation.overt_roles for span in role.spans]
        for annotation in annotations
    ]
    span_offsets = compute_offsets(map(len, role_spans))
    annotation_ids = compute_segment_ids(span_offsets)
    spans = [span for row in role_spans for _, span in row]
    starts, lasts = _find_token_ranges(graphs, sentence_ids[annotation_ids], spans)

    # Each token of a span is a candidate node, unless the annotation's target has no token.
    ends = np.where(predicates[annotation_ids] < 0, starts, lasts + 1)
    candidates, span_ids = expand_ranges(starts, ends)
    candidate_predicates = predicates[annotation_ids[span_ids]]
    node_starts, node_lasts = compute_node_spans(graphs, candidates, candidate_predicates)
    character_offsets = compute_offsets(graphs.ends - graphs.starts)
    mismatches = abs(character_offsets[node_starts] - character_offsets[starts[span_ids]])
    mismatches += abs(character_offsets[node_lasts + 1] - character_offsets[lasts[span_ids] + 1])
    heads_only = to_int_array(annotation.heads_only for annotation in annotations) > 0
    mismatches[heads_only[annotation_ids[span_ids]]] = 0

    # A token whose head is inside the span, such as an article, ranks last, unless it is the head
    # of the predicate. A role that covers its own target maps to the predicate.
    candidate_heads = graphs.heads[candidates]
    is_internal = (starts[span_ids] <= candidate_heads) & (candidate_heads <= lasts[span_ids])
    is_internal &= candidates != graphs.heads[candidate_predicates]
    depths = graphs.extents[0][candidates]
    costs = (is_internal << _INTERNAL_SHIFT) + (mismatches << _MISMATCH_SHIFT) + depths
    costs[candidates == candidate_predicates] = -1
    best_indices = _select_cheapest(np.arange(len(candidates)), span_ids, costs, len(spans))
    return SpanNodeMap(
        predicates,
        target_starts,
        target_lasts,
        span_offsets,
        [name for row in role_spans for name, _ in row],
        starts,
        lasts,
        nodes=np.append(candidates, -1)[best_indices],
        mismatches=np.append(mismatches, 0)[best_indices],
    )


def compute_node_spans(
    graphs: GraphBatch, nodes: IntArray, predicates: IntArray
) -> tuple[IntArray, IntArray]:
    """Compute the span of each node: its subtree, without the predicate's branch.

    Args:
        graphs: The batch.
        nodes: The head token of each argument.
        predicates: The predicate token of each argument.

    Returns:
        The first and the last token of each span, excluding punctuation at its edges.
    """
    return _trim_subtrees(nodes, predicates, graphs.heads, graphs.extents, graphs.is_punctuation)


def _map_targets(
    graphs: GraphBatch, sentence_ids: IntArray, annotations: Sequence[Annotation]
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the shallowest, the first and the last token of each annotation's target."""
    span_offsets = compute_offsets(len(annotation.target) for annotation in annotations)
    annotation_ids = compute_segment_ids(span_offsets)
    spans = [span for annotation in annotations for span in annotation.target]
    starts, lasts = _find_token_ranges(graphs, sentence_ids[annotation_ids], spans)
    tokens, span_ids = expand_ranges(starts, lasts + 1)
    segment_ids, count = annotation_ids[span_ids], len(annotations)
    return (
        _select_cheapest(tokens, segment_ids, graphs.extents[0][tokens], count),
        _select_cheapest(tokens, segment_ids, tokens, count),
        _select_cheapest(tokens, segment_ids, -tokens, count),
    )


def _select_cheapest(
    values: IntArray, segment_ids: IntArray, costs: IntArray, segment_count: int
) -> IntArray:
    """Return the value with the lowest cost in each segment, or -1 for an empty segment."""
    order = np.lexsort((costs, segment_ids))
    segments, first_indices = np.unique(segment_ids[order], return_index=True)
    cheapest = np.full(segment_count, -1)
    cheapest[segments] = values[order[first_indices]]
    return cheapest


def _find_token_ranges(
    graphs: GraphBatch, sentence_ids: IntArray, spans: Sequence[Span]
) -> tuple[IntArray, IntArray]:
    """Return the first and last token that each span overlaps, or `(first, first - 1)` for none.

    Punctuation at the edges is excluded, unless the span has no other token.
    """
    bounds = np.array(spans, np.int64).reshape(-1, 2) + (sentence_ids[:, None] << _SENTENCE_SHIFT)
    token_shifts = graphs.sentence_ids << _SENTENCE_SHIFT
    starts = np.searchsorted(graphs.ends + token_shifts, bounds[:, 0], side="right")
    lasts = np.maximum(np.searchsorted(graphs.starts + token_shifts, bounds[:, 1]), starts) - 1
    words = np.append(np.flatnonzero(~graphs.is_punctuation), len(graphs))
    first_words = words[np.searchsorted(words, starts)]
    last_words = words[np.searchsorted(words, lasts, side="right") - 1]
    has_word = first_words <= lasts
    return np.where(has_word, first_words, starts), np.where(has_word, last_words, lasts)


@jit_compile()
def _trim_subtrees(
    nodes: IntArray,
    predicates: IntArray,
    heads: IntArray,
    extents: IntArray,
    is_punctuation: BoolArray,
) -> tuple[IntArray, IntArray]:
    start_indices, last_indices = nodes.copy(), nodes.copy()
    for index in range(len(nodes)):
        node, predicate = nodes[index], predicates[index]
        if node == predicate:
            continue
        first, last = extents[1, node], extents[2, node]
        branch = predicate  # becomes the child of `node` that dominates the predicate, or -1
        while branch >= 0 and heads[branch] != node:
            branch = heads[branch]
        excluded_first, excluded_last = predicate, predicate
        if branch >= 0 and not extents[1, branch] < node < extents[2, branch]:
            excluded_first, excluded_last = extents[1, branch], extents[2, branch]
        if node < excluded_first:
            last = min(last, excluded_first - 1)
        else:
            first = max(first, excluded_last + 1)
        while first < node and is_punctuation[first]:
            first += 1
        while last > node and is_punctuation[last]:
            last -= 1
        start_indices[index], last_indices[index] = first, last
    return start_indices, last_indices
