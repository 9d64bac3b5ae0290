"""The paper's method: project each seed's roles onto its k nearest neighbors (section 3.5)."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rolecast.data.sentence import Role, Sentence
from rolecast.errors import RolecastError
from rolecast.expansion.aligner import Aligner
from rolecast.expansion.config import ExpansionConfig
from rolecast.expansion.context import AlignmentContext
from rolecast.expansion.neighbor_search import Matches, Neighbors
from rolecast.expansion.provenance import build_alignment_record, build_source_record
from rolecast.expansion.seed_graphs import SeedGraphs
from rolecast.expansion.unseen_predicates import discover_predicates, select_candidate_seeds
from rolecast.expansion.word_suggestions import SuggestionFilter
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.graph_table import table_to_graphs
from rolecast.syntax.predicates import Predicate
from rolecast.syntax.spans import compute_node_spans, map_spans_to_nodes
from rolecast.training.sampling import log_missing_lemmas
from rolecast.utils.arrays import IntArray, expand_ranges, rank_within_segments, to_int_array
from rolecast.utils.logging import logger


def expand_by_projection(
    context: AlignmentContext, predicates: list[Predicate] | None, config: ExpansionConfig
) -> list[Sentence]:
    """Annotate corpus sentences by graph alignment alone.

    Args:
        context: The seeds and the corpus.
        predicates: The predicates to annotate, or None for those of the seeds.
        config: The options of `expand`.

    Returns:
        The annotated sentences, ordered by seed and rank.

    Raises:
        RolecastError: If there are no trees, or no seed is usable.
    """
    if config.discover:
        candidate_seeds = _discover_candidate_seeds(context, config.candidate_frame_count)
    elif predicates is None:
        candidate_seeds = context.group_seeds_by_predicate()
    else:
        candidate_seeds = select_candidate_seeds(context, predicates, config.candidate_frame_count)
    seeds = context.seed_graphs
    _require_usable_seeds(seeds)
    aligner = Aligner.from_seeds(seeds, candidate_seeds, context.vectors, config.alpha)
    result = context.search_neighbors(aligner, config.k)
    logger.info("Aligned %s pairs of a seed and an occurrence.", f"{result.pair_count:,}")
    if result.unsolved_count:
        logger.info("Skipped %s pairs that were too large to solve.", f"{result.unsolved_count:,}")
    sentences = []
    if len(result.matches):
        matches = _select_top_matches(result.matches, config.k)
        neighbors = Neighbors.from_matches(context.corpus, matches, seeds, aligner)
        sentences = _build_sentences(context, neighbors, config.alpha)

    counts = zip(aligner.lexicon.predicates, result.occurrence_counts.tolist(), strict=True)
    log_missing_lemmas([predicate.lemma for predicate, count in counts if not count])
    annotation_count = sum(len(sentence.annotations) for sentence in sentences)
    occurrence_count = int(result.occurrence_counts.sum())
    logger.info(
        "Projected %s annotations, from %s occurrences.",
        f"{annotation_count:,}",
        f"{occurrence_count:,}",
    )
    if occurrence_count and not sentences:
        logger.warning("No occurrence aligns with every role of a seed. Add seeds or more text.")
    return sentences


def _discover_candidate_seeds(
    context: AlignmentContext, frame_count: int
) -> dict[Predicate, list[int]]:
    """Find predicates without seeds, each with the seeds of the frames that it may evoke."""
    suggestion_filter, seeds = SuggestionFilter.from_context(context), context.seed_set.seeds
    predicates = discover_predicates(context, suggestion_filter)
    admitted = {
        predicate: [
            index
            for index in indices
            if suggestion_filter.admits(predicate.lemma, seeds[index].annotations[0].frame)
        ]
        for predicate, indices in select_candidate_seeds(context, predicates, frame_count).items()
    }
    return {predicate: indices for predicate, indices in admitted.items() if indices}


def _require_usable_seeds(seeds: SeedGraphs) -> None:
    usable_count = len(seeds.usable_indices)
    if not usable_count:
        reason = Counter(seeds.problems.values()).most_common(1)[0][0]
        raise RolecastError(f"No seed can be used (for example, {reason}). Run `rolecast check`.")
    hint = " `rolecast check` lists the others." if seeds.problems else ""
    logger.info(
        "%s of %s seeds are usable.%s", f"{usable_count:,}", f"{len(seeds.sentences):,}", hint
    )


def _select_top_matches(matches: Matches, k: int) -> Matches:
    """Keep each seed's k best matches over all predicates, sorted by seed and rank."""
    order = np.lexsort((matches["token"], matches["key"], -matches["score"], matches["seed"]))
    return matches[order[rank_within_segments(matches["seed"][order]) < k]]


def _build_sentences(
    context: AlignmentContext, neighbors: Neighbors, alpha: float
) -> list[Sentence]:
    """Annotate the neighbors, and merge those that are in the same sentence."""
    seeds, corpus = context.seed_graphs, context.corpus
    table, matches = neighbors.sentences, neighbors.matches
    # The output includes only trees that no parser can reproduce.
    graphs = [None] * len(matches) if corpus.parser else table_to_graphs(table, corpus.scheme)
    ids, texts = table["id"].to_pylist(), table["text"].to_pylist()
    roles = _project_roles(seeds, neighbors)
    ranks = (rank_within_segments(matches["seed"]) + 1).tolist()
    by_key: dict[int, Sentence] = {}
    for pair, (key, seed_index, score) in enumerate(matches[["key", "seed", "score"]].tolist()):
        alignment = build_alignment_record(
            seeds, neighbors.graph_batch, neighbors.alignments, pair, alpha
        )
        annotation = replace(
            neighbors.annotations[pair],
            roles=roles[pair],
            confidence=round(min(score, 1), 4),
            source=build_source_record(seeds.sentences[seed_index], score, ranks[pair], alignment),
        )
        sentence = by_key.setdefault(key, Sentence(texts[pair], ids[pair], graph=graphs[pair]))
        sentence.annotations.append(annotation)
    return list(by_key.values())


def _project_roles(seeds: SeedGraphs, neighbors: Neighbors) -> list[tuple[Role, ...]]:
    """Give each role of a seed the span of the node that it is aligned with."""
    graph_batch, annotations = neighbors.graph_batch, neighbors.annotations
    offsets, seed_indices = seeds.span_map.span_offsets, neighbors.alignments.problems.seeds
    spans, pair_ids = expand_ranges(offsets[seed_indices], offsets[seed_indices + 1])
    is_aligned = neighbors.alignments.span_tokens >= 0
    spans, pair_ids = spans[is_aligned], pair_ids[is_aligned]
    nodes = neighbors.alignments.span_tokens[is_aligned]
    heads = map_spans_to_nodes(graph_batch, np.arange(len(annotations)), annotations).predicates
    first_tokens, last_tokens = _compute_role_extents(graph_batch, nodes, pair_ids, heads)
    is_head_only = to_int_array(annotation.heads_only for annotation in annotations)[pair_ids] > 0
    starts = graph_batch.starts[np.where(is_head_only, nodes, first_tokens)].tolist()
    ends = graph_batch.ends[np.where(is_head_only, nodes, last_tokens)].tolist()
    names = [seeds.span_map.span_roles[span] for span in spans.tolist()]
    roles: list[list[Role]] = [[] for _ in annotations]
    for start, end, pair, name in sorted(zip(starts, ends, pair_ids.tolist(), names, strict=True)):
        roles[pair].append(Role(name, ((start, end),)))
    return list(map(tuple, roles))


def _compute_role_extents(
    graph_batch: GraphBatch, nodes: IntArray, pair_ids: IntArray, heads: IntArray
) -> tuple[IntArray, IntArray]:
    """Return each node's first and last token, truncated at any role that is nested in it."""
    first_tokens, last_tokens = compute_node_spans(graph_batch, nodes, heads[pair_ids])
    pair_offsets = np.searchsorted(pair_ids, np.arange(len(heads) + 1))
    inner, outer = expand_ranges(pair_offsets[pair_ids], pair_offsets[pair_ids + 1])
    depths = graph_batch.extents[0]
    is_nested = (first_tokens[outer] <= nodes[inner]) & (nodes[inner] <= last_tokens[outer])
    is_nested &= depths[nodes[inner]] > depths[nodes[outer]]
    is_right = is_nested & (first_tokens[inner] > nodes[outer])
    is_left = is_nested & (last_tokens[inner] < nodes[outer])
    right_limits, left_limits = first_tokens[inner[is_right]] - 1, last_tokens[inner[is_left]] + 1
    np.minimum.at(last_tokens, outer[is_right], right_limits)
    np.maximum.at(first_tokens, outer[is_left], left_limits)
    return first_tokens, last_tokens
