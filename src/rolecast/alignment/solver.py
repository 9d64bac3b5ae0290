"""Exact branch and bound (the paper's section 3.4), with a linear assignment as the upper bound.

The predicates are always linked, so an edge incident to a predicate only adds alpha to the score
of a single link. Any other pair of edges with the same relation is an *edge match*: a quadratic
term that scores alpha if both the heads and the dependents are linked. The relaxation credits each
edge match to the link of its dependents and solves the linear assignment. If the resulting
alignment satisfies every credited edge match, it is optimal for its branch. Otherwise the search
branches on whether the heads of a violated edge match are linked.
"""

import numpy as np

from rolecast.alignment.problems import AlignmentProblems, AlignmentSolutions
from rolecast.alignment.subgraphs import MAX_EDGES, MAX_NODES
from rolecast.utils.arrays import compute_offsets, jit_compile

MAX_STEPS = 100_000
_TOLERANCE = 1e-9
_BUFFER_SIZE = MAX_NODES + 1


def solve(
    problems: AlignmentProblems, alpha: float, max_steps: int = MAX_STEPS
) -> AlignmentSolutions:
    """Find the optimal alignment of each problem.

    Args:
        problems: A batch of alignment problems.
        alpha: The weight of syntactic similarity.
        max_steps: The number of search steps after which a problem is left unsolved.

    Returns:
        The solutions, with a value of -1 for each unsolved problem.
    """
    problem_count = len(problems.seeds)
    image_offsets = compute_offsets(np.diff(problems.domains.node_offsets)[problems.seeds])
    solutions = AlignmentSolutions(
        values=np.full(problem_count, -1.0),
        steps=np.zeros(problem_count, np.int64),
        image_offsets=image_offsets,
        images=np.full(image_offsets[-1], -1),
    )
    _solve_batch(problems, float(alpha), max_steps, solutions)
    return solutions


@jit_compile()
def _solve_batch(
    problems: AlignmentProblems, alpha: float, max_steps: int, out: AlignmentSolutions
) -> None:
    # Node 0 is the predicate, whose link is fixed, so 0 also means "no node". As in the paper, a
    # domain has m nodes and a range has n. Numba inlines the inner functions, which share the
    # following buffers, so that solving a problem allocates nothing.
    domains, seeds, ranges, lex_offsets, lex = problems
    domain_edges, range_edges = domains.edges, ranges.edges
    link_scores = np.empty((_BUFFER_SIZE, _BUFFER_SIZE))
    # Columns: domain head, range head, domain dependent, range dependent.
    matches = np.empty((MAX_EDGES * MAX_EDGES, 4), np.int64)
    # The search stack. For each branch and domain node, a bit set of the allowed range nodes.
    allowed = np.empty((_BUFFER_SIZE + 1, _BUFFER_SIZE), np.int64)
    images, best_images = np.empty(_BUFFER_SIZE, np.int64), np.empty(_BUFFER_SIZE, np.int64)
    # The relation of each range node's edge from and to the predicate, and the remaining edges.
    from_root, to_root = np.empty(_BUFFER_SIZE, np.int64), np.empty(_BUFFER_SIZE, np.int64)
    inner_edges = np.empty(MAX_EDGES + 1, np.int64)
    # The state of the Hungarian method.
    weights, slack = np.empty((_BUFFER_SIZE, _BUFFER_SIZE)), np.empty(_BUFFER_SIZE)
    row_duals, column_duals = np.empty(_BUFFER_SIZE), np.empty(_BUFFER_SIZE)
    assigned_rows, predecessors = np.empty(_BUFFER_SIZE, np.int64), np.empty(_BUFFER_SIZE, np.int64)

    def load_problem(problem: int, m: int, n: int) -> int:
        """Fill `link_scores` and `matches`, and return the number of edge matches."""
        # Branch-free where possible, because the CPU cannot predict these conditions.
        seed, inner_count = seeds[problem], 0
        for image in range(n):
            from_root[image], to_root[image] = -1, -1
        for range_edge in range(ranges.edge_offsets[problem], ranges.edge_offsets[problem + 1]):
            head, dependent = range_edges[range_edge, 0], range_edges[range_edge, 1]
            from_root[dependent if head == 0 else 0] = range_edges[range_edge, 2]
            to_root[head if dependent == 0 else 0] = range_edges[range_edge, 2]
            inner_edges[inner_count] = range_edge
            inner_count += (head != 0) & (dependent != 0)
        lex_start = lex_offsets[problem]
        for node in range(m):
            for image in range(n):
                link_scores[node, image] = lex[lex_start + node * n + image]
        count = 0
        for edge in range(domains.edge_offsets[seed], domains.edge_offsets[seed + 1]):
            head, dependent = domain_edges[edge, 0], domain_edges[edge, 1]
            relation = domain_edges[edge, 2]
            if head == 0:
                for image in range(1, n):
                    link_scores[dependent, image] += alpha * (from_root[image] == relation)
            elif dependent == 0:
                for image in range(1, n):
                    link_scores[head, image] += alpha * (to_root[image] == relation)
            else:
                for index in range(inner_count):
                    range_edge = inner_edges[index]
                    matches[count, 0], matches[count, 1] = head, range_edges[range_edge, 0]
                    matches[count, 2], matches[count, 3] = dependent, range_edges[range_edge, 1]
                    count += range_edges[range_edge, 2] == relation
        return count

    def augment_assignment(row: int, column_count: int) -> None:
        """Assign a column to `row` along the shortest augmenting path."""
        assigned_rows[0], current_column, visited = row, 0, 0
        for column in range(1, column_count):
            slack[column] = np.inf
        while assigned_rows[current_column] != 0:
            visited |= 1 << current_column
            current_row, min_slack, next_column = assigned_rows[current_column], np.inf, 0
            for column in range(1, column_count):
                if not visited >> column & 1:
                    cost = row_duals[current_row] + column_duals[column]
                    cost -= weights[current_row, column]
                    if cost < slack[column]:
                        slack[column], predecessors[column] = cost, current_column
                    if slack[column] < min_slack:
                        min_slack, next_column = slack[column], column
            for column in range(column_count):
                if visited >> column & 1:
                    row_duals[assigned_rows[column]] -= min_slack
                    column_duals[column] += min_slack
                else:
                    slack[column] -= min_slack
            current_column = next_column
        while current_column != 0:
            assigned_rows[current_column] = assigned_rows[predecessors[current_column]]
            current_column = predecessors[current_column]

    def solve_assignment(row_count: int, column_count: int) -> None:
        """Fill `assigned_rows` to maximize `weights`. Requires row_count <= column_count."""
        for column in range(column_count):
            assigned_rows[column], column_duals[column] = 0, 0.0
        unassigned = 0
        for row in range(1, row_count):
            max_weight, best_column = weights[row, 1], 1
            for column in range(2, column_count):
                if weights[row, column] > max_weight:
                    max_weight, best_column = weights[row, column], column
            row_duals[row] = max_weight
            if max_weight > 0 and assigned_rows[best_column] == 0:
                assigned_rows[best_column] = row
            elif max_weight > 0:
                unassigned |= 1 << row
        for row in range(1, row_count):
            if unassigned >> row & 1:
                augment_assignment(row, column_count)

    def solve_relaxation(top: int, m: int, n: int, match_count: int) -> float:
        """Return the upper bound of branch `top`, and fill `images` with its alignment."""
        transposed = m > n
        for node in range(1, m):
            images[node] = 0
            for image in range(1, n):
                weight = link_scores[node, image] if allowed[top, node] >> image & 1 else 0.0
                weights[image if transposed else node, node if transposed else image] = weight
        for match in range(match_count):
            node, image = matches[match, 2], matches[match, 3]
            heads_allowed = allowed[top, matches[match, 0]] >> matches[match, 1]
            if heads_allowed & allowed[top, node] >> image & 1:
                weights[image if transposed else node, node if transposed else image] += alpha
        solve_assignment(min(m, n), max(m, n))
        bound = 0.0
        for column in range(1, max(m, n)):
            row = assigned_rows[column]
            if row != 0 and weights[row, column] > 0:
                bound += weights[row, column]
                images[column if transposed else row] = row if transposed else column
        return bound

    def score_alignment(top: int, m: int, match_count: int) -> tuple[float, int]:
        """Link the unlinked heads in `images`; return its score and a violated match or -1."""
        score, used_images, violated, matched_nodes = 0.0, 0, -1, 0
        for node in range(1, m):
            used_images |= 1 << images[node]
        for match in range(match_count):
            head, image = matches[match, 0], matches[match, 1]
            if images[matches[match, 2]] == matches[match, 3] and allowed[top, head] >> image & 1:
                if images[head] == 0 and not used_images >> image & 1:
                    images[head] = image
                    used_images |= 1 << image
                violated = violated if images[head] == image else match
        for match in range(match_count):
            head, dependent = matches[match, 0], matches[match, 2]
            if images[head] == matches[match, 1] and images[dependent] == matches[match, 3]:
                score += alpha
                matched_nodes |= 1 << head | 1 << dependent
        for node in range(1, m):
            image = images[node]
            if image != 0 and (link_scores[node, image] > 0 or matched_nodes >> node & 1):
                score += link_scores[node, image]
            else:  # a link that adds nothing to the score is no evidence for a role
                images[node] = 0
        return score, violated

    for problem in range(len(seeds)):
        m = out.image_offsets[problem + 1] - out.image_offsets[problem]
        n = ranges.node_offsets[problem + 1] - ranges.node_offsets[problem]
        if m == 0 or n == 0:
            continue
        match_count = load_problem(problem, m, n)
        match_count = match_count if alpha > 0 else 0
        for node in range(1, m):
            allowed[0, node], best_images[node] = -1, 0  # -1 has every bit set
        best_score, top, steps = 0.0, 0, 0
        while top >= 0 and steps < max_steps:
            steps += 1
            bound = solve_relaxation(top, m, n, match_count)
            violated = -1
            if bound > best_score + _TOLERANCE:
                score, violated = score_alignment(top, m, match_count)
                if score > best_score + _TOLERANCE:
                    best_score = score
                    for node in range(1, m):
                        best_images[node] = images[node]
            if violated < 0 or bound <= best_score + _TOLERANCE:
                top -= 1
                continue
            # Push the branch that links the two heads, and forbid that link in the current one.
            head, image_bit = matches[violated, 0], 1 << matches[violated, 1]
            for node in range(1, m):
                allowed[top + 1, node] = allowed[top, node] & ~image_bit
            allowed[top + 1, head] = image_bit
            allowed[top, head] &= ~image_bit
            top += 1
        out.steps[problem] = steps
        if top < 0:
            out.values[problem] = link_scores[0, 0] + best_score
            start = out.image_offsets[problem]
            out.images[start] = 0
            for node in range(1, m):
                out.images[start + node] = best_images[node] if best_images[node] != 0 else -1
