"""Align seeds with predicate occurrences: the labeling stage of the paper's Algorithm 1."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rolecast.alignment.problems import (
    AlignmentProblems,
    AlignmentSolutions,
    NodeLemmas,
    build_problems,
    encode_node_lemmas,
)
from rolecast.alignment.solver import solve
from rolecast.alignment.subgraphs import (
    Adjacency,
    PathSets,
    Subgraphs,
    build_adjacency,
    extract_subgraphs,
)
from rolecast.expansion.seed_graphs import SeedGraphs
from rolecast.lexicon.vectors import WordVectors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.predicates import Lexicon, Predicate
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, compute_offsets, expand_ranges

SCORE_DECIMALS = 6  # scores are compared after rounding, so that summation order breaks no tie
_PAIRS_PER_BATCH = 100_000
_INCOMPLETE_SCORE = -1
_UNSOLVED_SCORE = -2


class Alignments(NamedTuple):
    """The optimal alignments of a batch of pairs of a seed and an occurrence.

    Attributes:
        problems: The solver's input.
        solutions: The solver's output.
        scores: The normalized score of each pair, which is negative if the solver gave up.
        span_offsets: The range of each pair in `span_tokens`.
        span_tokens: The token that each role span of the seed is aligned with, or -1.
    """

    problems: AlignmentProblems
    solutions: AlignmentSolutions
    scores: FloatArray
    span_offsets: IntArray
    span_tokens: IntArray

    @property
    def covers_all_roles(self) -> BoolArray:
        """For each pair, whether it was solved and every role of the seed is aligned."""
        is_unaligned = (self.span_tokens < 0).astype(np.int64)
        unaligned_counts = np.diff(compute_offsets(is_unaligned)[self.span_offsets])
        return np.asarray((unaligned_counts == 0) & (self.scores >= 0))


class BestSeeds(NamedTuple):
    """The best seed of each occurrence.

    Attributes:
        seed_indices: The best seed of each occurrence, or -1.
        scores: The score of that seed.
        pair_count: The number of pairs that were compared.
        unsolved_count: The number of pairs that were too large to solve.
    """

    seed_indices: IntArray
    scores: FloatArray
    pair_count: int
    unsolved_count: int


@dataclass
class Aligner:
    """The seeds in the compact form that is sent to workers.

    Attributes:
        lexicon: The predicates to search for.
        candidate_offsets: The range of each predicate in `candidate_seeds`.
        candidate_seeds: The seed indices that each predicate's occurrences are compared with.
        domains: The alignment domain of each seed.
        domain_lemmas: The lemmas and vectors of the domains' nodes.
        paths: The complex paths of each seed.
        span_offsets: The range of each seed in `span_nodes`.
        span_nodes: The domain node of each role span.
        vectors: The source of lexical similarity.
        alpha: The weight of syntactic against lexical similarity.
    """

    lexicon: Lexicon
    candidate_offsets: IntArray
    candidate_seeds: IntArray
    domains: Subgraphs
    domain_lemmas: NodeLemmas
    paths: PathSets
    span_offsets: IntArray
    span_nodes: IntArray
    vectors: WordVectors
    alpha: float

    @classmethod
    def from_seeds(
        cls,
        seeds: SeedGraphs,
        candidate_seeds: dict[Predicate, list[int]],
        vectors: WordVectors,
        alpha: float,
    ) -> Self:
        """Build an aligner.

        Args:
            seeds: The parsed seeds.
            candidate_seeds: The seed indices that each predicate's occurrences are compared with.
            vectors: The source of lexical similarity.
            alpha: The weight of syntactic against lexical similarity.

        Returns:
            The aligner.
        """
        lexicon = Lexicon(candidate_seeds)
        index_lists = [candidate_seeds[predicate] for predicate in lexicon.predicates]
        return cls(
            lexicon,
            compute_offsets(map(len, index_lists)),
            np.array([index for indices in index_lists for index in indices], np.int64),
            seeds.domains,
            encode_node_lemmas(seeds.graph_batch, seeds.domains.tokens, vectors),
            seeds.paths,
            seeds.span_map.span_offsets,
            seeds.span_nodes,
            vectors,
            alpha,
        )

    def enumerate_pairs(self, predicate_ids: IntArray) -> tuple[IntArray, IntArray]:
        """Pair each occurrence with each candidate seed of its predicate.

        Args:
            predicate_ids: The lexicon's predicate ID for each occurrence.

        Returns:
            The seed index and the occurrence index of every pair.
        """
        positions, occurrence_indices = expand_ranges(
            self.candidate_offsets[predicate_ids], self.candidate_offsets[predicate_ids + 1]
        )
        return self.candidate_seeds[positions], occurrence_indices

    def align(
        self, graph_batch: GraphBatch, adjacency: Adjacency, seed_indices: IntArray, heads: IntArray
    ) -> Alignments:
        """Solve the alignment of each pair exactly.

        Args:
            graph_batch: The graphs that contain the occurrences.
            adjacency: The adjacency lists of `graph_batch`.
            seed_indices: The seed of each pair.
            heads: The token of each pair's occurrence.

        Returns:
            The optimal alignments.
        """
        ranges = extract_subgraphs(adjacency, heads, self.paths, seed_indices)
        lemmas = encode_node_lemmas(graph_batch, ranges.tokens, self.vectors)
        problems = build_problems(self.domains, self.domain_lemmas, seed_indices, ranges, lemmas)
        solutions = solve(problems, self.alpha)
        starts, ends = self.span_offsets[seed_indices], self.span_offsets[seed_indices + 1]
        spans, pair_ids = expand_ranges(starts, ends)
        images = solutions.images[solutions.image_offsets[pair_ids] + self.span_nodes[spans]]
        nodes = np.where(images < 0, -1, ranges.node_offsets[pair_ids] + images)
        span_tokens = np.append(ranges.tokens, -1)[nodes]
        scores = solutions.values / problems.compute_normalizers(self.alpha)
        return Alignments(problems, solutions, scores, compute_offsets(ends - starts), span_tokens)

    def score_pairs(
        self, graph_batch: GraphBatch, adjacency: Adjacency, seed_indices: IntArray, heads: IntArray
    ) -> FloatArray:
        """Score pairs for projection. The experiments' baselines override this.

        Args:
            graph_batch: The graphs that contain the occurrences.
            adjacency: The adjacency lists of `graph_batch`.
            seed_indices: The seed of each pair.
            heads: The token of each pair's occurrence.

        Returns:
            The score of each pair, which is negative if the seed's roles cannot be projected.
        """
        alignments = self.align(graph_batch, adjacency, seed_indices, heads)
        failure_scores = np.where(alignments.scores < 0, _UNSOLVED_SCORE, _INCOMPLETE_SCORE)
        return np.where(alignments.covers_all_roles, alignments.scores, failure_scores)

    def find_best_seeds(
        self, graph_batch: GraphBatch, heads: IntArray, predicate_ids: IntArray
    ) -> BestSeeds:
        """Find each occurrence's best seed among those whose alignment covers every role.

        Args:
            graph_batch: The graphs that contain the occurrences.
            heads: The token of each occurrence.
            predicate_ids: The lexicon's predicate ID for each occurrence.

        Returns:
            The best seeds. A tie goes to the first candidate.
        """
        adjacency = build_adjacency(graph_batch)
        best_seeds, best_scores = np.full(len(heads), -1), np.full(len(heads), -1.0)
        unsolved_count = 0
        pair_offsets = compute_offsets(np.diff(self.candidate_offsets)[predicate_ids])
        batch_starts = np.flatnonzero(np.diff(pair_offsets[:-1] // _PAIRS_PER_BATCH)) + 1
        for batch in np.split(np.arange(len(heads)), batch_starts):
            seed_indices, positions = self.enumerate_pairs(predicate_ids[batch])
            occurrences = batch[positions]
            scores = self.score_pairs(graph_batch, adjacency, seed_indices, heads[occurrences])
            scores = scores.round(SCORE_DECIMALS)
            unsolved_count += int((scores == _UNSOLVED_SCORE).sum())
            np.maximum.at(best_scores, occurrences, scores)
            best_pairs = np.flatnonzero((scores == best_scores[occurrences]) & (scores >= 0))
            best_pairs = best_pairs[np.diff(occurrences[best_pairs], prepend=-1) > 0]
            best_seeds[occurrences[best_pairs]] = seed_indices[best_pairs]
        return BestSeeds(best_seeds, best_scores, int(pair_offsets[-1]), unsolved_count)
