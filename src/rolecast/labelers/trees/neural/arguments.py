"""Candidates for the head word of a role: pruning, features and gold labels."""

import numpy as np

from rolecast.labelers.trees.features import bucketize, combine_hashes, gather, hash_features
from rolecast.labelers.trees.neural.embeddings import get_lemma_ids
from rolecast.labelers.trees.neural.network import FeatureBlock
from rolecast.labelers.trees.targets import TargetBatch, TargetPaths, compute_paths
from rolecast.syntax.spans import compute_node_spans
from rolecast.utils.arrays import FloatArray, IntArray

_MIN_ROLE_RATE = 0.01  # a path type that leads to a role less often is pruned
_MAX_PATH_TYPE_STEPS = 5
_MAX_SHAPE_STEPS = 4

# The template strings are part of the model format: see `hash_features`.
_TEMPLATES = """
    path path+side+voice shape+side function function+voice function+voice+has_object
    function+marker function+marker+voice+has_object marker marker+content_pos function+case
    function+case+marker relation+pos+side tag lemma content content_tag content_suffix
    content_prefix function+content_pos first first_tag+last_tag last before after before_tag
    after_tag length relation+length gap gap+relation gap+pos+side previous next relation+previous
    relation+next previous_marker next_marker own_subject+own_auxiliary+tag+relation determiner
    parent_relation+parent_pos+shape parent+shape turn+shape+relation turn_relation+shape+relation
    turn_has_object+path path+has_subject understood+shape+relation marker+shape predicate
    predicate+function+marker predicate_tag+voice predicate_tag+path predicate_relation
    predicate_class+function valency+voice valency+function has_subject+has_object+voice particle
    auxiliary+predicate_tag frame frame+function+marker
"""
_CROSS_TEMPLATES = """
    function+marker+case+voice predicate+function+marker+case frame+function+has_object marker
    content shape
"""


def select_path_types(targets: TargetBatch) -> IntArray:
    """Return the hashes of the path types that lead to a role often enough to be candidates.

    Args:
        targets: The training annotations.
    """
    paths = compute_paths(targets)
    role_rows = paths.find_role_heads(targets.span_map)
    path_types, type_ids, counts = np.unique(
        _hash_path_types(targets, paths), return_inverse=True, return_counts=True
    )
    role_counts = np.bincount(type_ids[role_rows[role_rows >= 0]], minlength=len(path_types))
    return np.asarray(path_types[role_counts > _MIN_ROLE_RATE * counts])


def find_argument_candidates(targets: TargetBatch, path_types: IntArray) -> TargetPaths:
    """Return the paths to the tokens that are adjacent to a target or have a listed path type.

    Args:
        targets: The targets.
        path_types: The output of `select_path_types`.
    """
    paths = compute_paths(targets)
    has_listed_type = np.isin(_hash_path_types(targets, paths), path_types)
    return paths.select(paths.is_adjacent(targets.graphs) | has_listed_type)


def build_argument_features(
    targets: TargetBatch, paths: TargetPaths, frame_hashes: IntArray, vectors: FloatArray
) -> FeatureBlock:
    """Describe each candidate and its relation to the target.

    Args:
        targets: The targets.
        paths: The candidates.
        frame_hashes: The hash of each target's frame.
        vectors: The embeddings of `targets.graphs.lemmas.values`.

    Returns:
        One row per candidate.
    """
    tokens, graphs = targets.tokens, targets.graphs
    nodes, predicates = paths.nodes, targets.heads[paths.target_ids]
    lemmas, relations = graphs.lemmas.hashes, graphs.relations.hashes
    forms, tags, pos = graphs.forms.hashes, graphs.tags.hashes, graphs.pos.hashes
    starts, lasts = compute_node_spans(graphs, nodes, predicates)
    before, after = tokens.shift_indices(starts, -1), tokens.shift_indices(lasts, 1)
    content_words, parents = tokens.content_words[nodes], graphs.heads[nodes]
    previous_siblings, next_siblings = tokens.siblings[:, nodes]
    sides = np.sign(nodes - predicates)
    is_child = (paths.up_steps == 0) & (paths.down_steps == 1)
    direct_relations = np.where(is_child, relations[nodes], paths.extra_relations)
    up_steps, down_steps = np.minimum([paths.up_steps, paths.down_steps], _MAX_SHAPE_STEPS)
    determiners = graphs.find_first_child(graphs.pos.is_in({"DET", "PRON", "NUM"}))
    tree_subjects = graphs.find_first_child(graphs.relations.is_in(graphs.scheme.subjects))
    attributes = {
        "path": paths.hashes,
        "shape": up_steps * (_MAX_SHAPE_STEPS + 1) + down_steps,
        "side": sides,
        "function": np.where(direct_relations != 0, direct_relations, paths.hashes * 3),
        "understood": paths.extra_relations,
        "relation": relations[nodes],
        "marker": tokens.marker_lemmas[nodes],
        "case": tokens.cases[content_words],
        "lemma": lemmas[nodes],
        "tag": tags[nodes],
        "pos": pos[nodes],
        "content": lemmas[content_words],
        "content_pos": pos[content_words],
        "content_tag": tags[content_words],
        "content_suffix": tokens.suffixes[content_words],
        "content_prefix": tokens.prefixes[content_words],
        "determiner": gather(lemmas, determiners[content_words]),
        "own_subject": tree_subjects[nodes] >= 0,
        "own_auxiliary": tokens.auxiliary_lemmas[nodes],
        "first": forms[starts],
        "last": forms[lasts],
        "first_tag": tags[starts],
        "last_tag": tags[lasts],
        "before": gather(forms, before),
        "after": gather(forms, after),
        "before_tag": gather(tags, before),
        "after_tag": gather(tags, after),
        "length": bucketize(lasts - starts),
        "gap": bucketize(np.where(sides < 0, lasts, starts) - predicates),
        "previous": gather(relations, previous_siblings),
        "next": gather(relations, next_siblings),
        "previous_marker": gather(tokens.marker_lemmas, previous_siblings),
        "next_marker": gather(tokens.marker_lemmas, next_siblings),
        "parent": gather(lemmas, parents),
        "parent_pos": gather(pos, parents),
        "parent_relation": gather(relations, parents),
        "turn": lemmas[paths.ancestors],
        "turn_relation": relations[paths.ancestors],
        "turn_has_object": tokens.objects[paths.ancestors] >= 0,
        "predicate": targets.predicate_hashes[paths.target_ids],
        "predicate_tag": tags[predicates],
        "predicate_class": pos[predicates],
        "predicate_relation": relations[predicates],
        "voice": graphs.is_passive[predicates],
        "has_subject": tokens.subjects[predicates] >= 0,
        "has_object": tokens.objects[predicates] >= 0,
        "valency": tokens.valencies[predicates],
        "particle": tokens.particle_lemmas[predicates],
        "auxiliary": tokens.auxiliary_lemmas[predicates],
        "frame": frame_hashes[paths.target_ids],
    }
    return FeatureBlock(
        features=hash_features(attributes, _TEMPLATES),
        vector_ids=get_lemma_ids(graphs, np.stack([content_words, predicates], axis=1)),
        vectors=vectors,
        crosses=hash_features(attributes, _CROSS_TEMPLATES),
    )


def build_gold_matching(
    targets: TargetBatch, paths: TargetPaths, span_roles: IntArray
) -> tuple[IntArray, IntArray]:
    """Assign the annotated roles to candidates.

    Args:
        targets: The training annotations.
        paths: The candidates.
        span_roles: The index of each annotated span's role among the roles of its frame.

    Returns:
        The `gold_roles` and `is_repeat` of `build_matching_gradient`.
    """
    rows = paths.find_role_heads(targets.span_map)
    gold_roles = np.full(len(paths.nodes), -1)
    gold_roles[rows[rows >= 0]] = span_roles[rows >= 0]
    # Of the spans of one role, all but the one nearest to the predicate are repeats.
    rows = np.flatnonzero(gold_roles >= 0)
    distances = (2 * paths.up_steps + paths.down_steps)[rows]
    rows = rows[np.lexsort((distances, gold_roles[rows], paths.target_ids[rows]))]
    is_repeat = np.zeros(len(gold_roles), np.int64)
    is_repeat[rows[1:]] = np.diff(combine_hashes(paths.target_ids[rows], gold_roles[rows])) == 0
    return gold_roles, is_repeat


def _hash_path_types(targets: TargetBatch, paths: TargetPaths) -> IntArray:
    """Hash each path's lengths up and down, its direction in the text and its last relation."""
    up_steps, down_steps = np.minimum([paths.up_steps, paths.down_steps], _MAX_PATH_TYPE_STEPS)
    sides = np.sign(paths.nodes - targets.heads[paths.target_ids])
    return combine_hashes(up_steps, down_steps, sides, targets.graphs.relations.hashes[paths.nodes])
