"""The paper's self-training controls, which rank a seed's neighbors without the alignment."""

from dataclasses import replace

import numpy as np

from rolecast.alignment.problems import ALPHA, NodeLemmas, encode_node_lemmas, fill_lex
from rolecast.alignment.subgraphs import Adjacency
from rolecast.data.sentence import Sentence
from rolecast.expansion.aligner import Aligner
from rolecast.expansion.neighbor_search import Neighbors
from rolecast.experiments.trial import Trial
from rolecast.labelers.trees.features import combine_hashes
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import FloatArray, IntArray, jit_compile, rank_within_segments

_RANDOM_RESOLUTION = 1_000_000


class _RandomRanker(Aligner):
    """Scores each pair by a hash, which is independent of sharding."""

    def score_pairs(
        self, graphs: GraphBatch, adjacency: Adjacency, seeds: IntArray, heads: IntArray
    ) -> FloatArray:
        sentence_ids = graphs.sentence_ids[heads]
        first_words = graphs.forms.hashes[graphs.offsets[sentence_ids]]
        lengths = np.diff(graphs.offsets)[sentence_ids]
        hashes = combine_hashes(seeds, first_words, graphs.starts[heads], lengths)
        return np.asarray(hashes % _RANDOM_RESOLUTION / _RANDOM_RESOLUTION)


class _WordSimilarityRanker(Aligner):
    """The measure of Malik et al.: the mean of each word's best match with the same POS tag."""

    seed_words: tuple[IntArray, IntArray, NodeLemmas]

    def score_pairs(
        self, graphs: GraphBatch, adjacency: Adjacency, seeds: IntArray, heads: IntArray
    ) -> FloatArray:
        words = self.encode_words(graphs)
        return _compute_word_similarity(seeds, *self.seed_words, graphs.sentence_ids[heads], *words)

    def encode_words(self, graphs: GraphBatch) -> tuple[IntArray, IntArray, NodeLemmas]:
        """Return the sentence offsets, parts of speech and lemmas of the non-punctuation tokens."""
        tokens = np.flatnonzero(~graphs.is_punctuation)
        offsets = np.searchsorted(tokens, graphs.offsets)
        return offsets, graphs.pos.hashes[tokens], encode_node_lemmas(graphs, tokens, self.vectors)


def select_control_neighbors(trial: Trial, k: int, *, by_word_similarity: bool) -> list[Sentence]:
    """Select occurrences of each strict seed's predicate from the pool.

    Args:
        trial: The seeds and the pool.
        k: The number of occurrences for each seed.
        by_word_similarity: Whether to rank occurrences by word similarity instead of at random.

    Returns:
        One sentence for each occurrence. Its annotation has the target, and the rank in `source`.
    """
    context = trial.job
    context.strict = True
    seeds = context.seed_graphs
    ranker_class = _WordSimilarityRanker if by_word_similarity else _RandomRanker
    candidate_seeds = context.group_seeds_by_predicate()
    ranker = ranker_class.from_seeds(seeds, candidate_seeds, context.vectors, ALPHA)
    if isinstance(ranker, _WordSimilarityRanker):
        ranker.seed_words = ranker.encode_words(seeds.graph_batch)
    matches = context.search_neighbors(ranker, k).matches
    neighbors = Neighbors.from_matches(context.corpus, matches, seeds, ranker)
    texts = neighbors.sentences["text"].to_pylist()
    ranks = (rank_within_segments(matches["seed"]) + 1).tolist()
    return [
        Sentence(text, annotations=[replace(annotation, source={"rank": rank})])
        for text, annotation, rank in zip(texts, neighbors.annotations, ranks, strict=True)
    ]


@jit_compile(fastmath=True)
def _compute_word_similarity(
    seeds: IntArray, seed_offsets: IntArray, seed_pos: IntArray, seed_lemmas: NodeLemmas,
    sentences: IntArray, offsets: IntArray, pos: IntArray, lemmas: NodeLemmas,
) -> FloatArray:  # fmt: skip
    scores = np.zeros(len(seeds))
    for pair in range(len(seeds)):
        seed, sentence = seeds[pair], sentences[pair]
        seed_tags = seed_pos[seed_offsets[seed] : seed_offsets[seed + 1]]
        tags = pos[offsets[sentence] : offsets[sentence + 1]]
        lex = np.empty(len(seed_tags) * len(tags), np.float32)
        word_range = offsets[sentence : sentence + 2]
        fill_lex(seed_offsets, seed_lemmas, seeds[pair : pair + 1], word_range, lemmas, lex)
        best_for_seed, best_for_sentence = np.zeros(len(seed_tags)), np.zeros(len(tags))
        for seed_word in range(len(seed_tags)):
            for word in range(len(tags)):
                if seed_tags[seed_word] == tags[word]:
                    similarity = lex[seed_word * len(tags) + word]
                    best_for_seed[seed_word] = max(best_for_seed[seed_word], similarity)
                    best_for_sentence[word] = max(best_for_sentence[word], similarity)
        total = best_for_seed.sum() + best_for_sentence.sum()
        scores[pair] = total / (len(seed_tags) + len(tags))
    return scores
