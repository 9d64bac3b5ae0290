"""The paper's semantic space (section 4.3), built from the user's corpus."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rolecast.lexicon.vectors import l2_normalize_rows
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import FloatArray, IntArray, to_int_array

_WINDOW_SIZE = 5
_MAX_CONTEXT_WORDS = 2_000
_MAX_VOCABULARY_SIZE = 50_000  # rarer words have too few contexts for a useful vector


@dataclass
class CooccurrenceSpace:
    """Word vectors whose dimensions are the most frequent context words.

    Attributes:
        word_ids: The row of each lemma in `ratios`.
        ratios: One row per lemma, and a last row of zeros for unknown words.
    """

    word_ids: dict[str, int]
    ratios: sparse.csr_array

    def lookup(self, words: Sequence[str]) -> FloatArray:
        """Look up word vectors.

        Args:
            words: The lemmas to look up.

        Returns:
            An L2-normalized row per word, or zeros for an unknown word.
        """
        rows = to_int_array(self.word_ids.get(word, -1) for word in words)
        return l2_normalize_rows(self.ratios[rows].toarray())


def build_cooccurrence_space(iter_batches: Callable[[], Iterable[GraphBatch]]) -> CooccurrenceSpace:
    """Build vectors of p(context word | word) / p(context word) in two passes over a corpus.

    Args:
        iter_batches: Returns a new iterable over the parsed corpus on each call.

    Returns:
        The vectors of the corpus's most frequent lemmas.
    """
    frequencies: Counter[str] = Counter()
    for graphs in iter_batches():
        lemma_counts = np.bincount(graphs.lemmas.codes[~graphs.is_punctuation]).tolist()
        frequencies.update(dict(zip(graphs.lemmas.values, lemma_counts, strict=False)))
    ranked = sorted(+frequencies, key=lambda word: (-frequencies[word], word))
    vocabulary = ranked[:_MAX_VOCABULARY_SIZE]
    word_ids = {word: rank for rank, word in enumerate(vocabulary)}
    context_count = min(_MAX_CONTEXT_WORDS, len(vocabulary))
    shape = len(vocabulary) + 1, context_count

    counts = sparse.csr_array(shape, dtype=np.int64)
    for graphs in iter_batches():
        pairs = _find_cooccurrences(graphs, word_ids)
        pairs = pairs[:, pairs[1] < context_count]
        counts += sparse.csr_array((np.ones(pairs.shape[1], np.int64), tuple(pairs)), shape)
    # Cosine similarity ignores a row's scale, so rows are not divided by the word's frequency.
    context_frequencies = np.array([frequencies[word] for word in vocabulary[:context_count]])
    ratios = counts.multiply(1 / context_frequencies).tocsr().astype(np.float32)
    return CooccurrenceSpace(word_ids, ratios)


def _find_cooccurrences(graphs: GraphBatch, word_ids: dict[str, int]) -> IntArray:
    """Return two rows, word IDs and context IDs, for the pairs within a window of one sentence."""
    token_ids = graphs.lemmas.to_ids(word_ids)[~graphs.is_punctuation]
    sentence_ids = graphs.sentence_ids[~graphs.is_punctuation]
    all_pairs = []
    for distance in range(1, _WINDOW_SIZE + 1):
        pairs = np.stack([token_ids[:-distance], token_ids[distance:]])
        is_same_sentence = sentence_ids[:-distance] == sentence_ids[distance:]
        pairs = pairs[:, is_same_sentence & (pairs.min(0) >= 0)]
        all_pairs += [pairs, pairs[::-1]]
    return np.concatenate(all_pairs, axis=1)
