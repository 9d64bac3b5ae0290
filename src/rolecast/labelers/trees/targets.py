"""Batches of targets in parsed sentences, and the dependency paths that lead from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rolecast.data.sentence import Annotation, Role, Sentence
from rolecast.labelers.predictions import build_prediction
from rolecast.labelers.trees.features import TokenAttributes
from rolecast.syntax.graph_batch import GraphBatch, build_graph_batch
from rolecast.syntax.predicates import Predicate, extract_predicates
from rolecast.syntax.spans import SpanNodeMap, map_spans_to_nodes
from rolecast.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    expand_ranges,
    hash_text,
    jit_compile,
    to_int_array,
)

CONFIDENCE_DIGITS = 4
_DISCONNECTED = 99  # the `up_steps` of a token that is in another tree than the target
_STEP_HASH_MULTIPLIER = 1_000_003
_DIRECTION_HASH_MULTIPLIER = 7_919


@dataclass
class TargetBatch:
    """Annotations whose targets and roles are mapped to the tokens of a graph batch.

    Attributes:
        tokens: The attributes of the batch's tokens.
        annotations: The annotations. Each target covers at least one token.
        span_map: The mapping of their spans to tokens.
        predicates: The lemma and word class of each target.
    """

    tokens: TokenAttributes
    annotations: list[Annotation]
    span_map: SpanNodeMap
    predicates: list[Predicate]

    @classmethod
    def from_sentences(cls, sentences: Sequence[Sentence]) -> Self:
        """Return the batch of all annotations whose target covers a token.

        Args:
            sentences: Sentences that have graphs.
        """
        tokens = TokenAttributes(build_graph_batch(sentences))
        return cls.from_annotations(tokens, *flatten_annotations(sentences))[0]

    @classmethod
    def from_annotations(
        cls, tokens: TokenAttributes, sentence_ids: IntArray, annotations: list[Annotation]
    ) -> tuple[Self, IntArray]:
        """Map annotations to tokens, omitting those whose target covers no token.

        Args:
            tokens: The attributes of the parsed sentences.
            sentence_ids: The sentence index of each annotation.
            annotations: The annotations to map.

        Returns:
            The batch, and the indices in `annotations` of those that it holds.
        """
        span_map = map_spans_to_nodes(tokens.graphs, sentence_ids, annotations)
        indices = np.flatnonzero(span_map.predicates >= 0)
        if len(indices) < len(annotations):
            annotations = [annotations[index] for index in indices]
            span_map = map_spans_to_nodes(tokens.graphs, sentence_ids[indices], annotations)
        predicates = extract_predicates(tokens.graphs, span_map.predicates, annotations)
        return cls(tokens, annotations, span_map, predicates), indices

    def __len__(self) -> int:
        """Return the number of targets."""
        return len(self.annotations)

    @property
    def graphs(self) -> GraphBatch:
        """The parsed sentences."""
        return self.tokens.graphs

    @property
    def heads(self) -> IntArray:
        """The head token of each target."""
        return self.span_map.predicates

    @property
    def sentence_ids(self) -> IntArray:
        """The sentence index of each target."""
        return self.graphs.sentence_ids[self.heads]

    @cached_property
    def predicate_hashes(self) -> IntArray:
        """The hash of each target's lemma and word class."""
        return to_int_array(hash_text(str(predicate)) for predicate in self.predicates)

    @cached_property
    def roles_unknown(self) -> BoolArray:
        """Whether each target's roles are unannotated."""
        return np.fromiter((annotation.roles_unknown for annotation in self.annotations), bool)

    def build_roles(
        self,
        target_ids: IntArray,
        names: Iterable[str],
        start_indices: IntArray,
        last_indices: IntArray,
        probabilities: FloatArray | None = None,
    ) -> list[tuple[Role, ...]]:
        """Convert token spans to roles with one character span each.

        Args:
            target_ids: The target index of each span.
            names: The role name of each span.
            start_indices: The first token of each span.
            last_indices: The last token of each span, inclusive.
            probabilities: The confidence of each span, if the labeler has one.

        Returns:
            The roles of each target, in text order.
        """
        starts = self.graphs.starts[start_indices].tolist()
        ends = self.graphs.ends[last_indices].tolist()
        confidences = [None] * len(target_ids)
        if probabilities is not None:
            confidences = probabilities.astype(float).round(CONFIDENCE_DIGITS).tolist()
        spans = zip(starts, ends, target_ids.tolist(), names, confidences, strict=True)
        roles: list[list[Role]] = [[] for _ in self.annotations]
        for start, end, target_id, name, confidence in sorted(spans, key=lambda span: span[:4]):
            roles[target_id].append(Role(name, ((start, end),), confidence=confidence))
        return list(map(tuple, roles))

    def build_predictions(
        self,
        frames: Sequence[str],
        roles: Sequence[tuple[Role, ...]],
        confidences: FloatArray,
        heads_only: bool,
        merge_spans: bool,
    ) -> list[Annotation]:
        """Build the predicted annotation of each target.

        Args:
            frames: The frame of each target, or "" for none.
            roles: The output of `build_roles`.
            confidences: The confidence of each annotation.
            heads_only: Whether the roles mark only head words.
            merge_spans: Whether spans with the same role name form one discontinuous filler.

        Returns:
            One annotation per target.
        """
        roles = list(map(_merge_role_spans, roles)) if merge_spans else roles
        return [
            build_prediction(annotation, frame, frame_roles, confidence if frame else 0, heads_only)
            for annotation, frame, frame_roles, confidence in zip(
                self.annotations, frames, roles, confidences.tolist(), strict=True
            )
        ]


class TargetPaths(NamedTuple):
    """Dependency paths for (target, token) pairs, sorted by target and then by token.

    Attributes:
        target_ids: The target index of each pair.
        nodes: The token index of each pair.
        up_steps: The number of edges from the target up to the lowest common ancestor.
        down_steps: The number of edges from that ancestor down to the token.
        hashes: A hash of the relations on the path.
        ancestors: The lowest common ancestor.
        extra_relations: The relation hash of an extra edge from the target to the token, or 0.
    """

    target_ids: IntArray
    nodes: IntArray
    up_steps: IntArray
    down_steps: IntArray
    hashes: IntArray
    ancestors: IntArray
    extra_relations: IntArray

    def select(self, mask: BoolArray) -> "TargetPaths":
        """Return a subset of the pairs.

        Args:
            mask: Whether to include each pair.
        """
        indices = np.flatnonzero(mask)
        return TargetPaths(*(column[indices] for column in self))

    def find_role_heads(self, span_map: SpanNodeMap) -> IntArray:
        """Return the index of the pair for each annotated role span's head, or -1.

        Args:
            span_map: The spans of the targets that these paths lead from.
        """
        keys = _pack_pairs(span_map.span_annotation_ids, span_map.nodes)
        return _find_sorted(_pack_pairs(self.target_ids, self.nodes), keys)

    def is_adjacent(self, graphs: GraphBatch) -> BoolArray:
        """Return whether each token is the target, or a neighbor of it other than an auxiliary.

        Args:
            graphs: The parsed sentences.
        """
        lengths = self.up_steps + self.down_steps
        is_neighbor = (lengths == 1) & ~graphs.is_auxiliary[self.nodes]
        return np.asarray(is_neighbor | (lengths == 0) | (self.extra_relations != 0))


def compute_paths(targets: TargetBatch) -> TargetPaths:
    """Compute the path from each target to every token of its sentence except punctuation.

    Args:
        targets: The targets.

    Returns:
        The paths, including the empty one from each target to itself.
    """
    graphs, sentence_ids = targets.graphs, targets.sentence_ids
    nodes, target_ids = expand_ranges(
        graphs.offsets[sentence_ids], graphs.offsets[sentence_ids + 1]
    )
    predicates = targets.heads[target_ids]
    mask = ~graphs.is_punctuation[nodes] | (nodes == predicates)
    nodes, target_ids, predicates = nodes[mask], target_ids[mask], predicates[mask]
    up_steps, down_steps, hashes, ancestors = _trace_paths(
        predicates, nodes, graphs.heads, graphs.extents[0], graphs.relations.hashes
    )
    extra_edges = _pack_pairs(graphs.extra_heads, graphs.extra_dependents)
    order = np.argsort(extra_edges)
    edge_indices = _find_sorted(extra_edges[order], _pack_pairs(predicates, nodes))
    extra_relations = np.append(graphs.extra_relations.hashes[order], 0)[edge_indices]
    return TargetPaths(target_ids, nodes, up_steps, down_steps, hashes, ancestors, extra_relations)


def flatten_annotations(sentences: Sequence[Sentence]) -> tuple[IntArray, list[Annotation]]:
    """Return the sentence index of every annotation, and the annotations.

    Args:
        sentences: Annotated sentences.
    """
    sentence_ids = to_int_array(
        index for index, sentence in enumerate(sentences) for _ in sentence.annotations
    )
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    return sentence_ids, annotations


def _merge_role_spans(roles: tuple[Role, ...]) -> tuple[Role, ...]:
    """Merge roles of the same name into one, whose confidence is the product of theirs."""
    merged: dict[str, Role] = {}
    for role in roles:
        first = merged.setdefault(role.name, role)
        if first is not role:
            first.spans += role.spans
            if first.confidence is not None and role.confidence is not None:
                first.confidence = round(first.confidence * role.confidence, CONFIDENCE_DIGITS)
    return tuple(merged.values())


def _pack_pairs(high: IntArray, low: IntArray) -> IntArray:
    return (high << 32) + low


def _find_sorted(sorted_keys: IntArray, queries: IntArray) -> IntArray:
    """Return the index of each query in `sorted_keys`, or -1."""
    indices = np.searchsorted(sorted_keys, queries)
    return np.where(np.append(sorted_keys, -1)[indices] == queries, indices, -1)


@jit_compile()
def _trace_paths(
    predicates: IntArray, nodes: IntArray, heads: IntArray, depths: IntArray, relations: IntArray
) -> IntArray:
    """Return four rows: the `up_steps`, `down_steps`, `hashes` and `ancestors` of the pairs."""
    paths = np.zeros((4, len(nodes)), np.int64)
    for pair in range(len(nodes)):
        source, destination = predicates[pair], nodes[pair]
        up_steps, down_steps, up_hash, down_hash = 0, 0, 0, 0
        # Ascend from the deeper end until the ends meet or both are roots, whose head is -1.
        while source != destination and heads[source] + heads[destination] > -2:
            if depths[source] > depths[destination]:
                up_steps += 1
                up_hash = up_hash * _STEP_HASH_MULTIPLIER + relations[source]
                source = heads[source]
            else:
                down_steps += 1
                down_hash = down_hash * _STEP_HASH_MULTIPLIER + relations[destination]
                destination = heads[destination]
        paths[0, pair] = up_steps if source == destination else _DISCONNECTED
        paths[1, pair] = down_steps
        paths[2, pair] = up_hash * _DIRECTION_HASH_MULTIPLIER + down_hash
        paths[3, pair] = source
    return paths
