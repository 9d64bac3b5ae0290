"""Batches of alignment problems and their solutions, in flat arrays.

The paper's lexical similarity, `lex`, is 1 for identical lemmas, the non-negative cosine for two
content words, and 0 otherwise.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from rolecast.alignment.subgraphs import Subgraphs
from rolecast.lexicon.vectors import WordVectors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    hash_texts,
    jit_compile,
)

ALPHA = 0.55  # the default weight of syntactic similarity relative to lexical similarity
CONTENT_POS = {"NOUN", "PROPN", "PRON", "VERB", "ADJ"}


class AlignmentProblems(NamedTuple):
    """A batch in which problem p aligns domain `seeds[p]` with range p.

    Attributes:
        domains: The subgraph of each seed.
        seeds: The seed index of each problem.
        ranges: The subgraph of each problem's unlabeled sentence.
        lex_offsets: The start of each problem's matrix in `lex`.
        lex: A flattened, non-negative matrix per problem, domain nodes by range nodes.
    """

    domains: Subgraphs
    seeds: IntArray
    ranges: Subgraphs
    lex_offsets: IntArray
    lex: FloatArray

    def get_lex(self, index: int) -> FloatArray:
        """Return the lexical similarities of one problem, domain nodes by range nodes.

        Args:
            index: The index of the problem.
        """
        values = self.lex[self.lex_offsets[index] : self.lex_offsets[index + 1]]
        return values.reshape(len(self.domains.get_nodes(self.seeds[index])), -1)

    def compute_normalizers(self, alpha: float) -> FloatArray:
        """Return each problem's normalizer C, with which a graph scores 1 against itself.

        Args:
            alpha: The weight of syntactic similarity.
        """
        domains, ranges = self.domains, self.ranges
        node_pairs = np.diff(domains.node_offsets)[self.seeds] * np.diff(ranges.node_offsets)
        edge_pairs = np.diff(domains.edge_offsets)[self.seeds] * np.diff(ranges.edge_offsets)
        return np.asarray(np.sqrt(np.maximum(node_pairs, 1)) + alpha * np.sqrt(edge_pairs))


class AlignmentSolutions(NamedTuple):
    """The optimal alignments of a batch of problems.

    Attributes:
        values: Each optimum before normalization; -1 if the problem exceeded a size or step limit.
        steps: The number of search steps that each problem took.
        image_offsets: The start of each problem in `images`.
        images: For each domain node of each problem, the linked range node or -1.
    """

    values: FloatArray
    steps: IntArray
    image_offsets: IntArray
    images: IntArray

    def get_images(self, index: int) -> IntArray:
        """Return the range node linked to each domain node of one problem, or -1.

        Args:
            index: The index of the problem.
        """
        return self.images[self.image_offsets[index] : self.image_offsets[index + 1]]


class NodeLemmas(NamedTuple):
    """The inputs of `lex` for the nodes of a batch of subgraphs.

    Attributes:
        lemmas: The hash of each node's lemma.
        rows: Each node's row in `vectors`, or -1 if it is not a content word.
        vectors: L2-normalized word vectors.
    """

    lemmas: IntArray
    rows: IntArray
    vectors: FloatArray


def encode_node_lemmas(graphs: GraphBatch, tokens: IntArray, vectors: WordVectors) -> NodeLemmas:
    """Hash the lemmas of `tokens` and look up their vectors, once per distinct lemma.

    Args:
        graphs: The parsed sentences.
        tokens: The token index of each node.
        vectors: The word vectors.

    Returns:
        The hash and the vector of each node.
    """
    vocabulary = graphs.lemmas.values
    codes = graphs.lemmas.codes[tokens]
    is_content = graphs.pos.is_in(CONTENT_POS)[tokens]
    is_used, needs_vector = np.zeros((2, len(vocabulary)), bool)
    is_used[codes] = True
    needs_vector[codes[is_content]] = True
    hashes = np.zeros(len(vocabulary), np.int64)
    hashes[is_used] = hash_texts(compress(vocabulary, is_used.tolist()))
    rows = np.where(is_content, (np.cumsum(needs_vector) - 1)[codes], -1)
    content_lemmas = list(compress(vocabulary, needs_vector.tolist()))
    return NodeLemmas(hashes[codes], rows, vectors.lookup(content_lemmas))


def build_problems(
    domains: Subgraphs,
    domain_lemmas: NodeLemmas,
    seeds: IntArray,
    ranges: Subgraphs,
    range_lemmas: NodeLemmas,
) -> AlignmentProblems:
    """Pair each range with a seed's domain, and compute their lexical similarities.

    Args:
        domains: The subgraph of each seed.
        domain_lemmas: The lemmas of the nodes of `domains`.
        seeds: The seed index for each range.
        ranges: The subgraphs of unlabeled sentences.
        range_lemmas: The lemmas of the nodes of `ranges`.

    Returns:
        One problem per range.
    """
    offsets = compute_offsets(np.diff(domains.node_offsets)[seeds] * np.diff(ranges.node_offsets))
    lex = np.empty(offsets[-1], np.float32)
    fill_lex(domains.node_offsets, domain_lemmas, seeds, ranges.node_offsets, range_lemmas, lex)
    return AlignmentProblems(domains, seeds, ranges, offsets, lex)


@jit_compile(fastmath=True)
def fill_lex(
    domain_offsets: IntArray,
    domain_lemmas: NodeLemmas,
    seeds: IntArray,
    range_offsets: IntArray,
    range_lemmas: NodeLemmas,
    out: FloatArray,
) -> None:
    """Compute the lexical similarity of every pair of nodes in each alignment problem.

    Args:
        domain_offsets: The node offsets of the seeds' subgraphs.
        domain_lemmas: The lemmas of those nodes.
        seeds: The seed of each problem.
        range_offsets: The node offsets of the candidates' subgraphs, one for each problem.
        range_lemmas: The lemmas of those nodes.
        out: Receives the similarities in [0, 1], by problem, domain node and range node.
    """
    # Unpack once: otherwise Numba updates the reference counts of six arrays for every cell.
    hashes, rows, vectors = domain_lemmas
    range_hashes, range_rows, range_vectors = range_lemmas
    cell = 0
    for problem in range(len(seeds)):
        for node in range(domain_offsets[seeds[problem]], domain_offsets[seeds[problem] + 1]):
            for range_node in range(range_offsets[problem], range_offsets[problem + 1]):
                cosine = np.float32(0)
                row, range_row = rows[node], range_rows[range_node]
                if hashes[node] == range_hashes[range_node]:
                    cosine = np.float32(1)
                elif row >= 0 and range_row >= 0:
                    for dimension in range(vectors.shape[1]):
                        cosine += vectors[row, dimension] * range_vectors[range_row, dimension]
                out[cell] = min(max(cosine, np.float32(0)), np.float32(1))
                cell += 1
