"""Map seeds onto dependency graphs (section 3.1 of the paper), and find the unusable ones."""

from dataclasses import dataclass, replace

import numpy as np

from rolecast.alignment.subgraphs import (
    MAX_NODES,
    DependencyPath,
    PathSets,
    Subgraphs,
    build_adjacency,
    extract_subgraphs,
    find_complex_paths,
)
from rolecast.data.sentence import Annotation, Sentence
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.graph_table import graphs_to_table
from rolecast.syntax.parser import load_parser
from rolecast.syntax.predicates import Predicate, extract_predicates
from rolecast.syntax.spans import SpanNodeMap, map_spans_to_nodes
from rolecast.utils.arrays import IntArray, compute_offsets, compute_segment_ids, to_int_array
from rolecast.utils.logging import track_progress

_N_BEST_PARSES = 8


@dataclass
class SeedGraphs:
    """Parsed seeds with their alignment domains.

    Attributes:
        sentences: One sentence per seed, with a tree and a single annotation.
        graph_batch: One graph per seed.
        predicates: The predicate of each seed.
        span_map: The token that heads each target and role span.
        paths: The complex paths from each target to its roles.
        domains: The subgraph of each seed that is aligned.
        span_nodes: The node of each role span within its seed's domain.
        problems: The reason why a seed is unusable, by seed index.
    """

    sentences: list[Sentence]
    graph_batch: GraphBatch
    predicates: list[Predicate]
    span_map: SpanNodeMap
    paths: PathSets
    domains: Subgraphs
    span_nodes: IntArray
    problems: dict[int, str]

    @property
    def annotations(self) -> list[Annotation]:
        """The annotation of each seed."""
        return [sentence.annotations[0] for sentence in self.sentences]

    @property
    def usable_indices(self) -> list[int]:
        """The indices of the seeds that can be aligned."""
        return [index for index in range(len(self.sentences)) if index not in self.problems]


def select_best_parses(seeds: list[Sentence], parser: str) -> list[Sentence]:
    """Select from each seed's n best parses the one whose nodes match its roles most closely.

    Args:
        seeds: Sentences with their best parse and one annotation each.
        parser: The spaCy pipeline that produces the alternative parses.

    Returns:
        The seeds with the selected trees.
    """
    mismatched_indices = np.flatnonzero(_map_seed_spans(seeds)[1].total_mismatches).tolist()
    if not mismatched_indices:
        return seeds
    mismatched = [seeds[index] for index in mismatched_indices]
    graphs = {seed.text: seed.graph for seed in mismatched if seed.graph}
    n_best = load_parser(parser).parse_n_best(list(graphs), list(graphs.values()), _N_BEST_PARSES)
    n_best_by_text = dict(
        zip(graphs, track_progress(n_best, "Trying other parses", len(graphs)), strict=True)
    )
    candidate_lists = [
        [seed, *(replace(seed, graph=graph) for graph in n_best_by_text[seed.text])]
        for seed in mismatched
    ]
    all_candidates = [candidate for candidates in candidate_lists for candidate in candidates]
    costs = _map_seed_spans(all_candidates)[1].total_mismatches
    offsets = compute_offsets(map(len, candidate_lists))
    selected = list(seeds)
    for index, candidates, start in zip(mismatched_indices, candidate_lists, offsets, strict=False):
        selected[index] = candidates[int(costs[start : start + len(candidates)].argmin())]
    return selected


def build_seed_graphs(seeds: list[Sentence], *, strict: bool = False) -> SeedGraphs:
    """Extract the alignment domain of each seed.

    Args:
        seeds: Sentences with a tree and one annotation each.
        strict: Whether to apply the paper's rule that each role is exactly the span of a node.

    Returns:
        The graphs of all seeds, including the unusable ones.
    """
    graph_batch, span_map = _map_seed_spans(seeds)
    annotations = [seed.annotations[0] for seed in seeds]
    adjacency = build_adjacency(graph_batch)
    heads = np.maximum(span_map.predicates, 0)
    problems: dict[int, str] = {}
    path_lists: list[list[DependencyPath]] = []
    for index, annotation in enumerate(annotations):
        spans = slice(*span_map.span_offsets[index : index + 2])
        problem = get_annotation_problem(annotation) or _get_span_problem(span_map, index, strict)
        paths = None
        if problem is None:
            paths = find_complex_paths(adjacency, int(heads[index]), span_map.nodes[spans].tolist())
        if paths is None:
            problems[index] = problem or "the parse does not connect every role with the target"
        path_lists.append(paths or [])

    path_sets = PathSets.from_lists(path_lists)
    domains = extract_subgraphs(adjacency, heads, path_sets, np.arange(len(seeds)))
    for index in np.flatnonzero(np.diff(domains.node_offsets) == 0).tolist():
        problems.setdefault(index, f"more than {MAX_NODES} words depend on its target")
    node_by_token = np.full(len(graph_batch) + 1, -1)
    domain_starts = domains.node_offsets[compute_segment_ids(domains.node_offsets)]
    node_by_token[domains.tokens] = np.arange(len(domains.tokens)) - domain_starts
    predicates = extract_predicates(graph_batch, heads, annotations)
    span_nodes = node_by_token[span_map.nodes]
    return SeedGraphs(
        seeds, graph_batch, predicates, span_map, path_sets, domains, span_nodes, problems
    )


def get_annotation_problem(annotation: Annotation) -> str | None:
    """Check what can be checked of a seed without a tree.

    Args:
        annotation: The seed's annotation.

    Returns:
        The reason why it cannot be projected, or None.
    """
    if not annotation.frame:
        return "it names no frame"
    return None if annotation.overt_roles else "it marks no role"


def _get_span_problem(span_map: SpanNodeMap, seed_index: int, strict: bool) -> str | None:
    if span_map.predicates[seed_index] < 0:
        return "its target holds no word"
    for span in range(*span_map.span_offsets[seed_index : seed_index + 2]):
        name, mismatch = span_map.span_roles[span], span_map.mismatches[span]
        if span_map.nodes[span] < 0:
            return f"its role {name} holds no word"
        if strict and mismatch:
            return f"its role {name} is no subtree of the parse ({mismatch} characters differ)"
    return None


def _map_seed_spans(seeds: list[Sentence]) -> tuple[GraphBatch, SpanNodeMap]:
    """Batch one graph per seed. A tree that several seeds share is converted only once."""
    distinct = {id(seed.graph): (seed.text, seed.graph) for seed in seeds if seed.graph}
    texts, graphs = zip(*distinct.values(), strict=True)
    row_by_graph_id = {graph_id: row for row, graph_id in enumerate(distinct)}
    rows = to_int_array(row_by_graph_id[id(seed.graph)] for seed in seeds)
    graph_batch = GraphBatch(graphs_to_table(texts, graphs).take(rows), graphs[0].scheme)
    annotations = [seed.annotations[0] for seed in seeds]
    return graph_batch, map_spans_to_nodes(graph_batch, np.arange(len(seeds)), annotations)
