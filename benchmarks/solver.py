"""Compare the alignment solver with lp_solve and HiGHS on real pairs, with one thread each.

    python benchmarks/solver.py [--output DIRECTORY]

The pairs are the wide benchmark's seeds against FrameNet's sentences. lp_solve is called as a
library (Debian: lp-solve; conda-forge: lp_solve), and only its `solve` is timed. Times are CPU
time. The last line of the output is JSON.
"""

import argparse
import ctypes
import ctypes.util
import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from rolecast.alignment.ilp import build_program, solve_program
from rolecast.alignment.problems import ALPHA
from rolecast.alignment.solver import solve
from rolecast.alignment.subgraphs import build_adjacency
from rolecast.expansion.aligner import Aligner
from rolecast.expansion.config import DEFAULT_CANDIDATE_FRAMES, DEFAULT_K
from rolecast.expansion.unseen_predicates import select_candidate_seeds
from rolecast.experiments.run import ExperimentRun, plot_lines
from rolecast.experiments.trial import Trial
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.parallel import Workers

LP_SOLVE_PAIR_COUNT = 10_000
HIGHS_PAIR_COUNT = 500
PAIRS_PER_DOMAIN_SIZE = 100
DOMAIN_SIZES = range(2, 13)
LP_SOLVE_LESS_OR_EQUAL = 1


class Comparison(NamedTuple):
    """Mean microseconds per pair, and the number of pairs whose optima differ."""

    solver_us: float
    baseline_us: float
    disagreement_count: int


def load_lp_solve():
    """Load lp_solve's shared library, or exit."""
    paths = [os.environ.get("LP_SOLVE_LIBRARY"), "/usr/lib/lp_solve/liblpsolve55.so"]
    path = next((path for path in paths if path and Path(path).exists()), None)
    path = path or ctypes.util.find_library("lpsolve55")
    if not path:
        sys.exit("Install lp_solve's library, or set LP_SOLVE_LIBRARY to its path.")
    library = ctypes.CDLL(path)
    library.make_lp.restype = ctypes.c_void_p
    library.get_objective.restype = ctypes.c_double
    return library


def run_lp_solve(library, program):
    """Return the optimum of `program`, and the seconds that solving took."""

    def to_one_based_array(row):
        return (ctypes.c_double * (len(row) + 1))(0, *row)

    model = ctypes.c_void_p(library.make_lp(0, len(program.objective)))
    library.set_verbose(model, 0)
    library.set_obj_fn(model, to_one_based_array(program.objective))
    library.set_add_rowmode(model, 1)
    for row, limit in zip(program.constraints, program.limits, strict=True):
        coefficients = to_one_based_array(row)
        library.add_constraint(model, coefficients, LP_SOLVE_LESS_OR_EQUAL, ctypes.c_double(limit))
    library.set_add_rowmode(model, 0)
    for column in range(len(program.objective)):
        library.set_binary(model, column + 1, 1)
    library.set_maxim(model)
    _, seconds = time_call(library.solve, model)
    optimum = library.get_objective(model)
    library.delete_lp(model)
    return optimum, seconds


def time_call(function, *arguments):
    """Return the result of a call, and its CPU seconds."""
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def compare_solvers(problems, run_baseline):
    """Time the solver and a baseline, which returns a program's optimum and its seconds."""
    count = len(problems.seeds)
    solutions, seconds = time_call(solve, problems, ALPHA)
    results = [run_baseline(build_program(problems, index, ALPHA)) for index in range(count)]
    optima, baseline_seconds = np.array(results).T
    disagreement_count = int(np.count_nonzero(abs(optima - solutions.values) > 1e-5))
    return Comparison(1e6 * seconds / count, 1e6 * baseline_seconds.mean(), disagreement_count)


def time_search(context, aligner):
    """Return the microseconds per pair of a full search of the corpus."""
    result, seconds = time_call(context.search_neighbors, aligner, DEFAULT_K)
    return 1e6 * seconds / result.pair_count


def time_unseen_verb_search(context):
    """Time the search for every fifth verb, after removing that verb's seeds."""
    seeds = context.seed_graphs
    unseen = set(sorted(set(seeds.predicates))[::5])
    pairs = zip(seeds.sentences, seeds.predicates, strict=True)
    context = context.with_seeds([seed for seed, predicate in pairs if predicate not in unseen])
    candidates = select_candidate_seeds(context, sorted(unseen), DEFAULT_CANDIDATE_FRAMES)
    aligner = Aligner.from_seeds(context.seed_graphs, candidates, context.vectors, ALPHA)
    return time_search(context, aligner)


def main():
    """Run the benchmark, plot time against domain size, and print the metrics."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("results"))
    output_directory = parser.parse_args().output
    output_directory.mkdir(exist_ok=True)
    lp_solve = partial(run_lp_solve, load_lp_solve())
    run = ExperimentRun("solver", output_directory, (), (), Workers())
    context = Trial.from_few_seeds(run, "wide", 2, 0).job
    context.workers = Workers(1)
    candidates = context.group_seeds_by_predicate()
    aligner = Aligner.from_seeds(context.seed_graphs, candidates, context.vectors, ALPHA)
    shard_rows = zip(context.corpus.shards, context.parse_matching_rows(None), strict=True)
    tables = [shard.read_graphs(rows) for shard, rows in shard_rows]
    graphs = GraphBatch(pa.concat_tables(tables), context.corpus.scheme)
    matches, adjacency = aligner.lexicon.find_occurrences(graphs), build_adjacency(graphs)
    seeds, occurrences = aligner.enumerate_pairs(matches.predicates)

    def build_problems(pair_indices):
        heads = matches.heads[occurrences[pair_indices]]
        return aligner.align(graphs, adjacency, seeds[pair_indices], heads).problems

    all_problems = build_problems(np.arange(len(seeds)))
    solutions, seconds = time_call(solve, all_problems, ALPHA)
    time_search(context, aligner)  # warm-up, which loads the compiled code
    search_us = time_search(context, aligner)
    shuffled = np.random.default_rng(0).permutation(len(seeds))
    vs_lp_solve = compare_solvers(build_problems(shuffled[:LP_SOLVE_PAIR_COUNT]), lp_solve)
    highs = partial(time_call, solve_program)
    vs_highs = compare_solvers(build_problems(shuffled[:HIGHS_PAIR_COUNT]), highs)

    sizes = np.diff(all_problems.domains.node_offsets)[seeds]
    samples = [shuffled[sizes[shuffled] == size][:PAIRS_PER_DOMAIN_SIZE] for size in DOMAIN_SIZES]
    by_size = [compare_solvers(build_problems(sample), lp_solve) for sample in samples]
    series = {
        "lp_solve": [comparison.baseline_us for comparison in by_size],
        "rolecast": [comparison.solver_us for comparison in by_size],
    }
    axis_labels = "Nodes in the alignment domain", "Mean microseconds per pair"
    plot_path = output_directory / "figure-3.png"
    plot_lines(plot_path, axis_labels, DOMAIN_SIZES, series, logarithmic=True)

    comparisons = [vs_lp_solve, vs_highs, *by_size]
    metrics = {
        "pairs": len(seeds),
        "mean_domain": sizes.mean(),
        "mean_range": np.diff(all_problems.ranges.node_offsets).mean(),
        "kernel_us": 1e6 * seconds / len(seeds),
        "kernel_us_on_sample": vs_lp_solve.solver_us,
        "lp_solve_us": vs_lp_solve.baseline_us,
        "highs_us": vs_highs.baseline_us,
        "scan_us": search_us,
        "scan_share_of_lp_solve": search_us / vs_lp_solve.baseline_us,
        "unknown_verb_scan_us": time_unseen_verb_search(context),
        "most_steps": int(solutions.steps.max()),
        "at_cap": int((solutions.values < 0).sum()),
        "vs_lp_solve": vs_lp_solve.baseline_us / vs_lp_solve.solver_us,
        "vs_highs": vs_highs.baseline_us / vs_highs.solver_us,
        "disagreements": sum(comparison.disagreement_count for comparison in comparisons),
    }
    print(f"Time against domain size: {plot_path}")
    print(json.dumps({name: round(value, 3) for name, value in metrics.items()}))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
