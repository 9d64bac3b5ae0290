"""Selection of the corpus sentences that a run uses, so that only those are parsed."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from rolecast.corpus.shards import build_word_index, to_index_terms
from rolecast.corpus.store import Corpus
from rolecast.syntax.parser import load_parser
from rolecast.text.lemmatization import Inflector, build_inflector
from rolecast.utils.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    expand_ranges,
    rank_within_segments,
    to_int_array,
)
from rolecast.utils.parallel import Workers

DEFAULT_MAX_SENTENCES_PER_LEMMA = 1_000
_MAX_UNPRUNED_MATCHES = 2_000_000


def select_rows(
    corpus: Corpus,
    lemmas: Sequence[str] | None,
    excluded_keys: Collection[int],
    max_sentences_per_lemma: int,
    workers: Workers,
) -> list[IntArray]:
    """Select the distinct sentences that may contain some lemmas.

    Lazy shards are filtered by word form, if the lemmatizer can be inverted. Each lemma keeps its
    sentences with the lowest text keys, which are an unbiased and reproducible sample.

    Args:
        corpus: The corpus. Missing word indexes are built.
        lemmas: The lemmas to search for, or None to select every distinct sentence.
        excluded_keys: The text keys of sentences to omit.
        max_sentences_per_lemma: The limit for lazy shards, or 0 for none.
        workers: The processes that build word indexes.

    Returns:
        The selected rows of each shard.
    """
    keys = np.concatenate([shard.read_keys() for shard in corpus.shards])
    mask = np.zeros(len(keys), bool)
    mask[np.unique(keys, return_index=True)[1]] = True
    mask &= ~np.isin(keys, to_int_array(excluded_keys))
    inflect = None
    if corpus.parser and any(corpus.is_lazy):
        inflect = build_inflector(load_parser(corpus.parser))
    if inflect and lemmas is not None:
        _ensure_word_indexes(corpus, workers)
        terms = [_build_search_terms(lemma, inflect) for lemma in lemmas]
        is_match = _match_lemmas(corpus, terms, keys, mask, max_sentences_per_lemma)
        is_lazy = np.repeat(corpus.is_lazy, [shard.size for shard in corpus.shards])
        mask &= is_match | ~is_lazy
    return _split_by_shard(corpus, mask)


def sample_rows(corpus: Corpus, count: int) -> list[IntArray]:
    """Sample the distinct sentences with the lowest text keys.

    Args:
        corpus: The corpus.
        count: The maximum number of sentences.

    Returns:
        The sampled rows of each shard.
    """
    keys = np.concatenate([shard.read_keys() for shard in corpus.shards])
    mask = np.zeros(len(keys), bool)
    mask[np.unique(keys, return_index=True)[1][:count]] = True
    return _split_by_shard(corpus, mask)


def _ensure_word_indexes(corpus: Corpus, workers: Workers) -> None:
    indices = [
        index
        for index, shard in enumerate(corpus.shards)
        if corpus.is_lazy[index] and not shard.word_index_path
    ]
    tasks = [(corpus.shards[index],) for index in indices]
    for shard, index in zip(workers.map(build_word_index, tasks, "Indexing"), indices, strict=True):
        corpus.shards[index] = shard


def _build_search_terms(lemma: str, inflect: Inflector) -> set[str]:
    """Return the index terms for the forms of the longest word of `lemma`."""
    longest_word = max(lemma.replace("-", " ").split() or [lemma], key=len)
    return set(to_index_terms(sorted(inflect(longest_word))))


def _match_lemmas(
    corpus: Corpus, terms: list[set[str]], keys: IntArray, is_eligible: BoolArray, limit: int
) -> BoolArray:
    """Return a mask of the lazy shards' sentences with a term, up to `limit` per lemma."""
    lemmas_by_term: dict[str, list[int]] = {}
    for lemma_id, lemma_terms in enumerate(terms):
        for term in lemma_terms:
            lemmas_by_term.setdefault(term, []).append(lemma_id)
    query = pa.array(list(lemmas_by_term), pa.string())
    offsets = compute_offsets(map(len, lemmas_by_term.values()))
    lemma_ids = to_int_array(lemma_id for ids in lemmas_by_term.values() for lemma_id in ids)

    # An array of matches has two rows: lemma IDs, and sentence indices in the whole corpus.
    def prune_matches(arrays: list[IntArray]) -> IntArray:
        matches = np.concatenate(arrays, axis=1)
        matches = matches[:, np.lexsort((keys[matches[1]], matches[0]))]
        matches = matches[:, np.diff(matches, prepend=-1).any(0)]  # deduplicate
        return matches[:, rank_within_segments(matches[0]) < limit]

    mask, shard_start = np.zeros(len(keys), bool), 0
    pruned, unpruned = np.zeros((2, 0), np.int64), []
    for shard, is_lazy in zip(corpus.shards, corpus.is_lazy, strict=True):
        if is_lazy:
            rows, term_ids = shard.search_words(query)
            lemma_indices, hit_indices = expand_ranges(offsets[term_ids], offsets[term_ids + 1])
            matches = np.stack([lemma_ids[lemma_indices], rows[hit_indices] + shard_start])
            if limit:
                unpruned.append(matches[:, is_eligible[matches[1]]])
            else:
                mask[matches[1]] = True
        if sum(matches.shape[1] for matches in unpruned) > _MAX_UNPRUNED_MATCHES:
            pruned, unpruned = prune_matches([pruned, *unpruned]), []
        shard_start += shard.size
    mask[prune_matches([pruned, *unpruned])[1]] = True
    return mask


def _split_by_shard(corpus: Corpus, mask: BoolArray) -> list[IntArray]:
    offsets = compute_offsets(shard.size for shard in corpus.shards)
    return [np.flatnonzero(shard_mask) for shard_mask in np.split(mask, offsets[1:-1])]
