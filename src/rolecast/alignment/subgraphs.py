"""Alignment domains and ranges (the paper's section 3.1): the subgraph around a predicate.

A *step* encodes an edge and its direction as `2 * relation_hash`, plus 1 if it leads from the
dependent to the head. A dependency path is a tuple of steps.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import BoolArray, IntArray, compute_offsets, jit_compile

MAX_NODES = 63  # the solver stores a set of nodes in one 64-bit integer
MAX_EDGES = 4 * MAX_NODES
MAX_PATH_STEPS = 12
_EXPECTED_SUBGRAPH_SIZE = 8  # sets the initial capacity of the output buffers

DependencyPath = tuple[int, ...]


class Adjacency(NamedTuple):
    """The edges of each token, in both directions, in compressed sparse row form.

    Attributes:
        offsets: The start of each token's edges in `neighbors` and `steps`.
        neighbors: The token that each edge leads to.
        steps: The step of each edge.
        is_argument: Whether each token may enter a subgraph as a dependent of the predicate.
        is_complement: Whether each token enters a subgraph with its head, as the object of a
            preposition does.
    """

    offsets: IntArray
    neighbors: IntArray
    steps: IntArray
    is_argument: BoolArray
    is_complement: BoolArray


class PathSets(NamedTuple):
    """The complex paths of each seed, in flat arrays.

    Attributes:
        offsets: The index of each seed's first path.
        step_offsets: The start of each path in `steps`.
        steps: The steps of all paths.
    """

    offsets: IntArray
    step_offsets: IntArray
    steps: IntArray

    @classmethod
    def from_lists(cls, path_lists: Sequence[Sequence[DependencyPath]]) -> Self:
        """Return the flattened form of nested paths.

        Args:
            path_lists: The complex paths of each seed.
        """
        paths = [path for path_list in path_lists for path in path_list]
        steps = np.array([step for path in paths for step in path], np.int64)
        return cls(compute_offsets(map(len, path_lists)), compute_offsets(map(len, paths)), steps)


class Subgraphs(NamedTuple):
    """A batch of subgraphs, each with its predicate as node 0.

    A subgraph that exceeds `MAX_NODES` or `MAX_EDGES` is empty.

    Attributes:
        node_offsets: The start of each subgraph in `tokens`.
        tokens: The token index of each node.
        edge_offsets: The start of each subgraph in `edges`.
        edges: Rows of head, dependent and relation hash, with node indices local to the subgraph.
    """

    node_offsets: IntArray
    tokens: IntArray
    edge_offsets: IntArray
    edges: IntArray

    def get_nodes(self, index: int) -> IntArray:
        """Return the token indices of one subgraph's nodes.

        Args:
            index: The index of the subgraph.
        """
        return self.tokens[self.node_offsets[index] : self.node_offsets[index + 1]]

    def get_edges(self, index: int) -> IntArray:
        """Return one subgraph's rows of `edges`.

        Args:
            index: The index of the subgraph.
        """
        return self.edges[self.edge_offsets[index] : self.edge_offsets[index + 1]]


def build_adjacency(graphs: GraphBatch) -> Adjacency:
    """Index the tree edges and extra edges of a batch by token.

    Args:
        graphs: The parsed sentences.

    Returns:
        The adjacency lists of all tokens.
    """
    offsets, neighbors, steps = _index_edges(
        np.concatenate([graphs.heads, graphs.extra_heads]),
        np.concatenate([np.arange(len(graphs)), graphs.extra_dependents]),
        np.concatenate([graphs.edge_labels.hashes, graphs.extra_relations.hashes]),
        len(graphs),
    )
    is_argument = ~(graphs.is_punctuation | graphs.is_auxiliary)
    is_complement = graphs.is_adposition_object | graphs.is_marker
    return Adjacency(offsets, neighbors, steps, is_argument, is_complement)


def find_complex_paths(
    adjacency: Adjacency, predicate: int, role_nodes: Sequence[int]
) -> list[DependencyPath] | None:
    """Find the shortest path to each role node that is not a direct argument of the predicate.

    Args:
        adjacency: The adjacency lists of the seed's batch.
        predicate: The token index of the predicate.
        role_nodes: The token indices of the role heads.

    Returns:
        The distinct paths, sorted, or None if a role node is not within `MAX_PATH_STEPS`.
    """
    paths: dict[int, DependencyPath] = {predicate: ()}
    queue = deque([predicate])
    required = set(role_nodes)
    while queue and not paths.keys() >= required:
        token = queue.popleft()
        for edge in range(adjacency.offsets[token], adjacency.offsets[token + 1]):
            neighbor = int(adjacency.neighbors[edge])
            if neighbor not in paths and len(paths[token]) < MAX_PATH_STEPS:
                paths[neighbor] = (*paths[token], int(adjacency.steps[edge]))
                queue.append(neighbor)
    if not paths.keys() >= required:
        return None

    def is_direct_argument(node: int) -> bool:
        return len(paths[node]) == 1 and paths[node][0] % 2 == 0 and adjacency.is_argument[node]

    return sorted({paths[node] for node in required - {predicate} if not is_direct_argument(node)})


def extract_subgraphs(
    adjacency: Adjacency, predicates: IntArray, paths: PathSets, seeds: IntArray
) -> Subgraphs:
    """Extract the subgraph around each predicate.

    Args:
        adjacency: The adjacency lists of the batch that holds the predicates.
        predicates: The token index of each predicate.
        paths: The complex paths of all seeds.
        seeds: For each predicate, the index of the seed whose paths are followed.

    Returns:
        One subgraph per predicate.
    """
    capacity = _EXPECTED_SUBGRAPH_SIZE * len(predicates) + MAX_EDGES
    while True:
        out = Subgraphs(
            node_offsets=np.zeros(len(predicates) + 1, np.int64),
            tokens=np.empty(capacity, np.int64),
            edge_offsets=np.zeros(len(predicates) + 1, np.int64),
            edges=np.empty((capacity, 3), np.int64),
        )
        if _fill_subgraphs(adjacency, predicates, paths, seeds, out):
            node_count, edge_count = out.node_offsets[-1], out.edge_offsets[-1]
            return out._replace(tokens=out.tokens[:node_count], edges=out.edges[:edge_count])
        capacity *= 2


@jit_compile()
def _index_edges(
    heads: IntArray, dependents: IntArray, relations: IntArray, token_count: int
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the `offsets`, `neighbors` and `steps` of an `Adjacency`, by counting sort."""
    offsets = np.zeros(token_count + 1, np.int64)
    for edge in range(len(heads)):
        if heads[edge] >= 0:
            offsets[heads[edge] + 1] += 1
            offsets[dependents[edge] + 1] += 1
    offsets = np.cumsum(offsets)
    cursors = offsets.copy()
    neighbors, steps = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int64)
    for is_upward in range(2):
        for edge in range(len(heads)):
            if heads[edge] >= 0:
                source = dependents[edge] if is_upward else heads[edge]
                neighbors[cursors[source]] = heads[edge] if is_upward else dependents[edge]
                steps[cursors[source]] = 2 * relations[edge] + is_upward
                cursors[source] += 1
    return offsets, neighbors, steps


@jit_compile()
def _fill_subgraphs(
    adjacency: Adjacency, predicates: IntArray, paths: PathSets, seeds: IntArray, out: Subgraphs
) -> bool:
    """Write the subgraphs to `out`, and return False if its capacity is too small."""
    offsets, neighbors, steps, is_argument, is_complement = adjacency
    node_offsets, tokens, edge_offsets, edges = out
    token_to_node = np.full(len(offsets), -1)
    node_to_token = np.empty(MAX_NODES + 1, np.int64)
    takes_complement = np.empty(MAX_NODES + 1, np.bool_)
    # The stack of the depth-first search along a path.
    stack = np.empty(MAX_PATH_STEPS + 1, np.int64)
    next_edges = np.empty(MAX_PATH_STEPS + 1, np.int64)

    def add_node(token: int, size: int, with_complement: bool) -> int:
        """Add `token` to the current subgraph of `size` nodes, and return the new size."""
        if token_to_node[token] < 0 and size <= MAX_NODES:
            node_to_token[size], token_to_node[token] = token, size
            takes_complement[size] = False
            size += 1
        if with_complement and token_to_node[token] >= 0:
            takes_complement[token_to_node[token]] = True
        return size

    for index in range(len(predicates)):
        node_start, edge_start = node_offsets[index], edge_offsets[index]
        if max(node_start, edge_start) + MAX_EDGES > len(tokens):
            return False

        # Add the predicate and its direct arguments.
        predicate = predicates[index]
        size = add_node(predicate, 0, False)
        for edge in range(offsets[predicate], offsets[predicate + 1]):
            if steps[edge] % 2 == 0 and is_argument[neighbors[edge]]:
                size = add_node(neighbors[edge], size, True)

        # Add the nodes of every acyclic walk that has the steps of one of the seed's paths.
        for path in range(paths.offsets[seeds[index]], paths.offsets[seeds[index] + 1]):
            step_start = paths.step_offsets[path]
            length = paths.step_offsets[path + 1] - step_start
            depth, stack[0], next_edges[0] = 0, predicate, offsets[predicate]
            while depth >= 0 and size <= MAX_NODES:
                edge = next_edges[depth]
                if depth == length:
                    for level in range(1, length + 1):
                        size = add_node(stack[level], size, level == length)
                    depth -= 1
                elif edge == offsets[stack[depth] + 1]:
                    depth -= 1
                else:
                    next_edges[depth] += 1
                    is_match = steps[edge] == paths.steps[step_start + depth]
                    for level in range(depth):
                        is_match &= stack[level] != neighbors[edge]
                    if is_match:
                        depth += 1
                        stack[depth], next_edges[depth] = neighbors[edge], offsets[neighbors[edge]]

        # Add the complements of arguments.
        for node in range(size):
            if takes_complement[node]:
                for edge in range(offsets[node_to_token[node]], offsets[node_to_token[node] + 1]):
                    if steps[edge] % 2 == 0 and is_complement[neighbors[edge]]:
                        size = add_node(neighbors[edge], size, False)

        # Write the nodes and the edges between them.
        edge_count = 0
        for node in range(size):
            tokens[node_start + node] = node_to_token[node]
            for edge in range(offsets[node_to_token[node]], offsets[node_to_token[node] + 1]):
                if steps[edge] % 2 == 0 and token_to_node[neighbors[edge]] >= 0:
                    if edge_count < MAX_EDGES:
                        edges[edge_start + edge_count, 0] = node
                        edges[edge_start + edge_count, 1] = token_to_node[neighbors[edge]]
                        edges[edge_start + edge_count, 2] = steps[edge] // 2
                    edge_count += 1
        for node in range(size):
            token_to_node[node_to_token[node]] = -1
        is_within_limits = size <= MAX_NODES and edge_count <= MAX_EDGES
        node_offsets[index + 1] = node_start + (size if is_within_limits else 0)
        edge_offsets[index + 1] = edge_start + (edge_count if is_within_limits else 0)
    return True
