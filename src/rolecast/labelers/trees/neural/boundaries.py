"""Candidates and features for the first and last token of the span around a role's head.

The head's subtree is a feature, not a constraint. For role head h, example 2h selects the first
token and example 2h + 1 selects the last.
"""

from typing import NamedTuple

import numpy as np

from rolecast.labelers.trees.features import bucketize, combine_hashes, gather, hash_features
from rolecast.labelers.trees.neural.network import Examples, FeatureBlock
from rolecast.labelers.trees.targets import TargetBatch
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.spans import compute_node_spans
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, compute_offsets, expand_ranges

# The template strings are part of the model format: see `hash_features`. "inner" and "kept" refer
# to the token and phrase just inside the boundary, "outer" and "dropped" to those just outside.
_TEMPLATES = """
    side+beyond side+beyond+at_limit side+beyond+relation+direction side+length
    side+length+relation side+at_limit+limit_kind side+at_limit+limit_kind+overshoot
    side+room+limit_kind side+inner side+outer side+inner_tag side+outer_tag
    side+inner_tag+outer_tag side+outer_tag+further_tag side+further side+inner_tag+nearer_tag
    side+outer+overshoot side+outer_tag+overshoot side+dropped+overshoot
    side+dropped+dropped_word+overshoot side+dropped+dropped_depth+overshoot
    side+dropped+outer+overshoot side+dropped+relation+overshoot
    side+dropped+dropped_size+overshoot side+dropped+dropped_parent_pos+overshoot
    side+dropped+role+overshoot side+dropped_word+role+overshoot side+kept+overshoot
    side+kept+kept_word+overshoot side+kept+relation+overshoot side+kept+kept_place
    side+whole+overshoot side+commas+overshoot side+quotes side+verbs+overshoot+pos
    side+role+overshoot side+head+overshoot side+head+length side+path+overshoot
    side+direction+outer+at_limit side+dropped_word+predicate+overshoot
"""


class RoleHeads(NamedTuple):
    """The head tokens of roles, sorted by target and then by token.

    Attributes:
        target_ids: The target index of each role.
        nodes: The head token of each role.
        role_ids: The row of each role in the `RoleTable`.
    """

    target_ids: IntArray
    nodes: IntArray
    role_ids: IntArray


class _Limits(NamedTuple):
    """Token indices for each example."""

    subtree: IntArray  # the boundary of the head's subtree
    hard: IntArray  # the farthest candidate: before the sentence's end, the target or another head
    soft: IntArray  # as `hard`, but before the whole subtree of another head
    kinds: IntArray  # bit flags: whether `hard` is at the sentence's end, and at the target


def build_boundary_examples(
    targets: TargetBatch, heads: RoleHeads, roles: FeatureBlock, vectors: FloatArray
) -> tuple[Examples, IntArray]:
    """List and describe the candidate boundaries of each role's span.

    A span includes neither the head of another role nor, unless the role is on it, the target.

    Args:
        targets: The targets.
        heads: The role heads.
        roles: The features of the `RoleTable`.
        vectors: The embeddings of `targets.graphs.lemmas.values`.

    Returns:
        Two examples per role head, and the token index of each candidate.
    """
    tokens, graphs = targets.tokens, targets.graphs
    limits = _compute_limits(targets, heads)
    boundaries, example_ids = expand_ranges(
        interleave(limits.hard[::2], heads.nodes), interleave(heads.nodes, limits.hard[1::2]) + 1
    )
    mask = ~graphs.is_punctuation[boundaries] | (boundaries == heads.nodes[example_ids // 2])
    boundaries, example_ids = boundaries[mask], example_ids[mask]
    head_ids = example_ids // 2
    sides = example_ids % 2 * 2 - 1  # -1 for the start of a span, and 1 for its end
    nodes, predicates = heads.nodes[head_ids], targets.heads[heads.target_ids[head_ids]]
    depths, subtree_starts, subtree_lasts = graphs.extents
    tags, forms, pos = graphs.tags.hashes, graphs.forms.hashes, graphs.pos.hashes
    relations, lemmas, parents = graphs.relations.hashes, graphs.lemmas.hashes, graphs.heads

    outer = tokens.shift_indices(boundaries, sides)
    second_outer = tokens.shift_indices(boundaries, 2 * sides)
    next_words = _find_next_words(graphs, boundaries, sides)
    outer_words = tokens.shift_indices(boundaries, next_words - boundaries)
    # The heads of the largest phrases just outside and just inside the boundary.
    outer_phrases = _find_maximal_phrases(graphs, outer_words, boundaries, sides)
    barriers = np.where(outer_words < 0, nodes, outer_words)
    inner_phrases = _find_maximal_phrases(graphs, boundaries, barriers, -sides, nodes)

    def count_inside(is_match: BoolArray) -> IntArray:
        """Count the matching tokens from the head, exclusive, to the boundary, inclusive."""
        cumulative = compute_offsets(is_match.astype(np.int64))
        starts = np.minimum(boundaries, nodes) + (sides > 0)
        ends = np.maximum(boundaries, nodes) + (sides > 0)
        return np.asarray(cumulative[ends] - cumulative[starts])

    past_subtree = (boundaries - limits.subtree[example_ids]) * sides
    soft_limits = limits.soft[example_ids]
    own_subtree_edges = np.where(sides > 0, subtree_lasts[boundaries], subtree_starts[boundaries])
    has_outer_parent = (parents[boundaries] - boundaries) * sides > 0
    attributes = {
        "side": sides,
        "beyond": bucketize(past_subtree),
        "overshoot": np.sign(past_subtree),
        "length": bucketize(abs(boundaries - nodes)),
        "direction": np.sign(nodes - predicates),
        "at_limit": (next_words - limits.hard[example_ids]) * sides > 0,
        "room": np.clip((next_words - soft_limits) * sides, -1, 1)
        + ((boundaries - soft_limits) * sides > 0),
        "limit_kind": limits.kinds[example_ids],
        "inner": forms[boundaries],
        "outer": gather(forms, outer),
        "further": gather(forms, second_outer),
        "inner_tag": tags[boundaries],
        "nearer_tag": gather(tags, tokens.shift_indices(boundaries, -sides)),
        "outer_tag": gather(tags, outer),
        "further_tag": gather(tags, second_outer),
        "dropped": gather(relations, outer_phrases),
        "dropped_word": gather(forms, outer_words),
        "dropped_depth": np.clip(gather(depths, outer_phrases) - depths[nodes], -2, 4),
        "dropped_size": bucketize(gather(subtree_lasts - subtree_starts, outer_phrases)),
        "dropped_parent_pos": gather(pos, np.where(outer_phrases < 0, -1, parents[outer_phrases])),
        "kept": relations[inner_phrases],
        "kept_word": lemmas[inner_phrases],
        "kept_place": (parents[inner_phrases] == predicates)
        + 2 * (parents[inner_phrases] == parents[nodes])
        + 4 * (inner_phrases == nodes),
        "whole": (own_subtree_edges == boundaries) + 2 * has_outer_parent,
        "commas": np.minimum(count_inside(graphs.forms.is_in(set(",;:–—"))), 3),
        "quotes": count_inside(graphs.lemmas.is_in(set('"“”()'))) % 2,
        "verbs": np.minimum(count_inside(graphs.pos.is_in({"VERB", "AUX"})), 2),
        "relation": relations[nodes],
        "pos": pos[nodes],
        "head": lemmas[nodes],
        "path": combine_hashes(
            relations[predicates], parents[predicates] == nodes, parents[nodes] == predicates
        ),
        "predicate": targets.predicate_hashes[heads.target_ids[head_ids]],
        "role": roles.features[heads.role_ids[head_ids], 0],
    }
    empty = np.zeros((len(boundaries), 0), np.int64)
    candidates = FeatureBlock(hash_features(attributes, _TEMPLATES), empty, vectors[:, :0], empty)
    offsets = compute_offsets(np.bincount(example_ids, minlength=2 * len(heads.nodes)))
    return Examples.without_labels(candidates, offsets), boundaries


def interleave(starts: IntArray, lasts: IntArray) -> IntArray:
    """Return one value per boundary example.

    Args:
        starts: A value for the start of each role's span.
        lasts: A value for the end of each role's span.
    """
    return np.stack([starts, lasts], axis=1).ravel()


def _compute_limits(targets: TargetBatch, heads: RoleHeads) -> _Limits:
    graphs, span_map = targets.graphs, targets.span_map
    nodes, predicates = heads.nodes, targets.heads[heads.target_ids]
    subtree_starts, subtree_lasts = compute_node_spans(graphs, nodes, predicates)
    sentence_ids = graphs.sentence_ids[nodes]
    lower, upper = graphs.offsets[sentence_ids], graphs.offsets[sentence_ids + 1] - 1
    sentence_limits = interleave(lower, upper)

    after_target = np.minimum(span_map.target_last_indices[heads.target_ids] + 1, nodes)
    before_target = np.maximum(span_map.target_start_indices[heads.target_ids] - 1, nodes)
    lower = np.where(predicates < nodes, after_target, lower)
    upper = np.where(predicates > nodes, before_target, upper)
    target_limits = interleave(lower, upper)

    # Consecutive roles of one target limit each other.
    left = np.flatnonzero((np.diff(heads.target_ids) == 0) & (np.diff(nodes) > 0))
    right = left + 1
    soft_lower, soft_upper = lower.copy(), upper.copy()
    soft_lower[right] = np.maximum(lower[right], subtree_lasts[left] + 1)
    soft_upper[left] = np.minimum(upper[left], subtree_starts[right] - 1)
    lower[right] = np.maximum(lower[right], nodes[left] + 1)
    upper[left] = np.minimum(upper[left], nodes[right] - 1)
    hard = interleave(lower, upper)
    kinds = 2 * (hard == sentence_limits) + (hard == target_limits)
    subtree = interleave(subtree_starts, subtree_lasts)
    return _Limits(subtree, hard, interleave(soft_lower, soft_upper), kinds)


def _find_next_words(graphs: GraphBatch, tokens: IntArray, directions: IntArray) -> IntArray:
    """Return the next token that is not punctuation, which may be outside the sentence."""
    words = np.concatenate([[-1], np.flatnonzero(~graphs.is_punctuation), [len(graphs)]])
    following = words[np.searchsorted(words, tokens, side="right")]
    preceding = words[np.searchsorted(words, tokens) - 1]
    return np.where(directions > 0, following, preceding)


def _find_maximal_phrases(
    graphs: GraphBatch,
    tokens: IntArray,
    barriers: IntArray,
    sides: IntArray,
    stop_tokens: IntArray | int = -1,
) -> IntArray:
    """Ascend from each token, up to its stop token, while the subtree is beyond its barrier."""
    _, subtree_starts, subtree_lasts = graphs.extents
    tokens = tokens.copy()
    stops = np.broadcast_to(stop_tokens, tokens.shape)
    active = np.flatnonzero((tokens >= 0) & (tokens != stops))
    while len(active):
        parents = graphs.heads[tokens[active]]
        nearest = np.where(sides[active] > 0, subtree_starts[parents], subtree_lasts[parents])
        can_ascend = (parents >= 0) & ((nearest - barriers[active]) * sides[active] > 0)
        active = active[can_ascend]
        tokens[active] = parents[can_ascend]
        active = active[tokens[active] != stops[active]]
    return tokens
