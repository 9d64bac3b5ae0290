"""The alignment solver, against brute force and the paper's integer linear program."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from rolecast.alignment.ilp import build_program, solve_program
from rolecast.alignment.problems import AlignmentProblems
from rolecast.alignment.solver import solve
from rolecast.alignment.subgraphs import MAX_NODES, Subgraphs

pytestmark = pytest.mark.slow  # compiles the solver


def build_subgraph(size, edges):
    """`edges` maps (head, dependent) to a relation ID."""
    rows = np.array([(*nodes, relation) for nodes, relation in edges.items()], np.int64)
    return Subgraphs(
        np.array([0, size]), np.arange(size), np.array([0, len(rows)]), rows.reshape(-1, 3)
    )


def build_problem(lex, domain_edges, range_edges):
    return AlignmentProblems(
        domains=build_subgraph(lex.shape[0], domain_edges),
        seeds=np.array([0]),
        ranges=build_subgraph(lex.shape[1], range_edges),
        lex_offsets=np.array([0, lex.size]),
        lex=lex.astype(np.float32).ravel(),
    )


@st.composite
def generate_cases(draw, max_nodes):
    """Generate arbitrary directed graphs, with multiple heads, cycles and many tied scores."""
    shape = draw(st.integers(1, max_nodes)), draw(st.integers(1, max_nodes))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))

    def generate_edges(size):
        pairs = rng.integers(size, size=(rng.integers(2 * size + 1), 2)).tolist()
        return {(head, node): int(rng.integers(2)) for head, node in pairs if head != node}

    lex = rng.random(shape) if draw(st.booleans()) else rng.integers(3, size=shape) / 2
    lex = (lex * (rng.random(shape) < 0.6)).astype(np.float32)
    domain_edges, range_edges = map(generate_edges, shape)
    return lex, domain_edges, range_edges, draw(st.sampled_from([0, 0.1, 0.55, 3]))


def score_alignment(images, lex, domain_edges, range_edges, alpha):
    lexical_score = sum(float(lex[node, image]) for node, image in enumerate(images) if image >= 0)
    match_count = sum(
        range_edges.get((images[head], images[dependent])) == relation
        for (head, dependent), relation in domain_edges.items()
    )
    return lexical_score + alpha * match_count


@settings(max_examples=300)
@given(generate_cases(5))
def test_solve_matches_brute_force_and_returns_optimal_alignment(case):
    lex, domain_edges, range_edges, alpha = case
    m, n = lex.shape
    solution = solve(build_problem(lex, domain_edges, range_edges), alpha)
    alignments = set(permutations([*range(1, n), *[-1] * (m - 1)], m - 1))
    expected = max(score_alignment((0, *images), *case) for images in alignments)
    assert solution.values[0] == pytest.approx(expected)
    images = solution.images.tolist()
    linked = [image for image in images if image >= 0]
    assert images[0] == 0
    assert len(set(linked)) == len(linked)
    assert score_alignment(images, *case) == pytest.approx(solution.values[0])


@settings(max_examples=80)
@given(generate_cases(8))
def test_solve_matches_integer_linear_program(case):
    lex, domain_edges, range_edges, alpha = case
    problem = build_problem(lex, domain_edges, range_edges)
    expected = solve_program(build_program(problem, 0, alpha))
    assert solve(problem, alpha).values[0] == pytest.approx(expected, abs=1e-5)


def test_solve_takes_one_step_for_largest_star_graph():
    lex = np.random.default_rng(0).random((MAX_NODES, MAX_NODES)).astype(np.float32)
    star = {(0, node): 0 for node in range(1, MAX_NODES)}
    solution = solve(build_problem(lex, star, star), 0.5)
    assignment = lex[1:, 1:][linear_sum_assignment(lex[1:, 1:], maximize=True)].sum(dtype=float)
    assert solution.steps[0] == 1
    assert solution.values[0] == pytest.approx(lex[0, 0] + assignment + 0.5 * (MAX_NODES - 1))


def test_solve_returns_no_solution_past_max_steps():
    lex = np.random.default_rng(1).random((9, 9))
    chain = {(node, node + 1): 0 for node in range(8)}
    problem = build_problem(lex, chain, chain)
    steps = int(solve(problem, 0.55).steps[0])
    assert steps > 1
    assert solve(problem, 0.55, max_steps=steps).values[0] > 0
    unsolved = solve(problem, 0.55, max_steps=steps - 1)
    assert unsolved.values[0] == -1
    assert set(unsolved.images) == {-1}


def test_solve_omits_link_with_zero_score():
    problem = build_problem(np.array([[1, 0], [0, 0]]), {(0, 1): 0}, {(0, 1): 1})
    assert solve(problem, 0.55).images.tolist() == [0, -1]
