"""The integer linear program of the paper's section 3.3, which is the solver's test oracle."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from rolecast.alignment.problems import AlignmentProblems
from rolecast.utils.arrays import FloatArray


class Program(NamedTuple):
    """Maximize `objective @ z` over binary z, subject to `constraints @ z <= limits`."""

    objective: FloatArray
    constraints: FloatArray
    limits: FloatArray


def build_program(problems: AlignmentProblems, index: int, alpha: float) -> Program:
    """State one alignment problem as an integer linear program.

    Args:
        problems: A batch of alignment problems.
        index: The index of the problem in the batch.
        alpha: The weight of syntactic similarity.

    Returns:
        A program whose variables are the paper's x_ij in row-major order, followed by each y_ijkl
        that has a nonzero weight.
    """
    lex = problems.get_lex(index)
    links = np.arange(lex.size).reshape(lex.shape)
    domain_edges = problems.domains.get_edges(problems.seeds[index]).tolist()
    range_edges = problems.ranges.get_edges(index).tolist()
    link_pairs = [
        (links[head, range_head], links[dependent, range_dependent])
        for head, dependent, relation in domain_edges
        for range_head, range_dependent, range_relation in range_edges
        if relation == range_relation
    ]
    # A row is its coefficients by variable, and its upper limit. Each node has at most one link.
    rows = [(dict.fromkeys(node_links, 1), 1) for node_links in (*links.T, *links)]
    for y, (x_ij, x_kl) in enumerate(link_pairs, start=lex.size):  # y = x_ij * x_kl
        rows += [({y: 1, x_ij: -1}, 0), ({y: 1, x_kl: -1}, 0), ({y: -1, x_ij: 1, x_kl: 1}, 1)]
    rows.append(({0: -1}, -1))  # the predicates are linked
    constraints = np.zeros((len(rows), lex.size + len(link_pairs)))
    for row, (coefficients, _) in enumerate(rows):
        constraints[row, list(coefficients)] = list(coefficients.values())
    objective = np.concatenate([lex.ravel(), np.full(len(link_pairs), alpha)])
    return Program(objective, constraints, np.array([limit for _, limit in rows], float))


def solve_program(program: Program) -> float:
    """Solve a program exactly with HiGHS.

    Args:
        program: The program to solve.

    Returns:
        The maximum of its objective.
    """
    result = milp(
        -program.objective,
        constraints=LinearConstraint(program.constraints, ub=program.limits),
        integrality=np.ones(len(program.objective)),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return float(-result.fun)
