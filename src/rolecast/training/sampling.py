"""Sample the corpus sentences that a teacher labels. Nothing is parsed."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rolecast.corpus.shards import Shard, read_table
from rolecast.corpus.store import Corpus
from rolecast.data.sentence import Sentence
from rolecast.model import Model
from rolecast.syntax.graph_table import table_to_graphs
from rolecast.training.inputs import SeedSet, UnlabeledCorpus
from rolecast.training.lemma_matching import LemmaMatcher
from rolecast.utils.arrays import IntArray, rank_within_segments, to_int_array
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers, load_shared_value, share_with_workers

Hits = NDArray[np.void]
"""Records of a lemma index, a text key, and the shard and row of a sentence with that lemma."""

_HIT_DTYPE = np.dtype([(name, np.int64) for name in ("lemma", "key", "shard", "row")])
_ANY_LEMMA = -1  # the lemma index of the random stratum
_MAX_PENDING_HITS = 500_000
_MIN_SAMPLE_SIZE = 10_000  # about a minute for the default teacher on two cores
_MAX_SAMPLE_SIZE = 200_000
_SENTENCES_PER_SEED = 20
_MAX_LOGGED_LEMMAS = 8


class Sample(NamedTuple):
    """Sentences sampled from a corpus.

    Attributes:
        sentences: The sentences in corpus order, with their trees if the corpus came with them.
        locations: The shard and row of each sentence.
        lemma_counts: The number of corpus sentences that contain each requested lemma.
    """

    sentences: list[Sentence]
    locations: Hits
    lemma_counts: dict[str, int]


class _StratumWeights(NamedTuple):
    """The proportions of a sample. An exhausted stratum leaves its share to the others."""

    seed_lemmas: float
    related_lemmas: float
    random: float


_FOR_PARTIAL_ANNOTATION = _StratumWeights(seed_lemmas=0.5, related_lemmas=0.3, random=0.2)
_FOR_RUNNING_TEXT = _StratumWeights(seed_lemmas=0.15, related_lemmas=0.05, random=0.8)
_FOR_DISCOVERY = _StratumWeights(seed_lemmas=0, related_lemmas=0.5, random=0.5)
_FOR_LEMMA_SEARCH = _StratumWeights(seed_lemmas=1, related_lemmas=0, random=0)


class _Query(NamedTuple):
    matcher: LemmaMatcher
    seed_lemma_count: int  # the matcher's remaining lemmas are the related ones
    weights: _StratumWeights
    excluded_keys: Collection[int]
    max_sentences: int  # 0 is no limit
    max_sentences_per_lemma: int  # 0 is no limit


def resolve_sample_size(seed_set: SeedSet, requested: int | None = None) -> int:
    """Compute the maximum number of sentences that the teacher labels.

    Args:
        seed_set: The seeds. The default size grows with their number.
        requested: The user's limit, or None for the default.

    Returns:
        The limit, where 0 means no limit.
    """
    if requested is not None:
        return requested
    return min(max(_MIN_SAMPLE_SIZE, _SENTENCES_PER_SEED * len(seed_set.seeds)), _MAX_SAMPLE_SIZE)


def sample_sentences(
    corpus: UnlabeledCorpus,
    seed_set: SeedSet,
    teacher: Model,
    sample_size: int,
    workers: Workers,
    *,
    discover: bool = False,
) -> Sample:
    """Draw a stratified sample: sentences with seed lemmas, with related lemmas, and at random.

    Args:
        corpus: The corpus to sample from.
        seed_set: The seeds.
        teacher: The model that proposes the related lemmas.
        sample_size: The maximum number of sentences, or 0 for no limit.
        workers: The processes or executor that search the shards.
        discover: Whether to favor lemmas without seeds.

    Returns:
        The sample, which depends on neither the sharding nor the workers.
    """
    seed_lemmas = sorted(seed_set.lemmas)
    related = [lemma for lemma in teacher.labeler.likely_words() if lemma not in seed_set.lemmas]
    matcher = LemmaMatcher([*seed_lemmas, *related] if seed_lemmas else [], corpus.language)
    weights = _select_weights(seed_set, discover)
    sample = _retrieve(corpus, matcher, len(seed_lemmas), weights, sample_size, workers)
    if not seed_set.is_cross_lingual:
        log_missing_lemmas([lemma for lemma in seed_lemmas if not sample.lemma_counts[lemma]])
    logger.info(
        "Sampled %s of the corpus's %s sentences for the teacher to label.",
        f"{len(sample.sentences):,}",
        f"{corpus.sentence_count:,}",
    )
    return sample


def sample_by_lemma(
    corpus: UnlabeledCorpus, matcher: LemmaMatcher, sample_size: int, workers: Workers
) -> Sample:
    """Sample only sentences that contain one of some lemmas.

    Args:
        corpus: The corpus to sample from.
        matcher: The lemmas.
        sample_size: The maximum number of sentences, or 0 for no limit.
        workers: The processes or executor that search the shards.

    Returns:
        The sample, spread evenly over the lemmas.
    """
    return _retrieve(corpus, matcher, len(matcher.lemmas), _FOR_LEMMA_SEARCH, sample_size, workers)


def read_sentences(store: Corpus, locations: Hits, omit_trees: Sequence[bool]) -> list[Sentence]:
    """Read sentences by shard and row.

    Args:
        store: The corpus.
        locations: The shard and row of each sentence, sorted by shard.
        omit_trees: For each shard, whether to return its sentences without trees.

    Returns:
        The sentences, in the order of `locations`.
    """
    sentences = []
    for shard_index in np.unique(locations["shard"]).tolist():
        shard = store.shards[shard_index]
        rows = np.array(locations["row"][locations["shard"] == shard_index])
        table = read_table(shard.text_path).take(rows)
        graphs = (
            [None] * len(rows)
            if omit_trees[shard_index]
            else table_to_graphs(shard.read_graphs(rows), store.scheme)
        )
        fields = zip(table["id"].to_pylist(), table["text"].to_pylist(), graphs, strict=True)
        sentences += [Sentence(text, id, graph=graph) for id, text, graph in fields]
    return sentences


def log_missing_lemmas(lemmas: Sequence[str]) -> None:
    """Log the first few of the lemmas that a corpus lacks.

    Args:
        lemmas: The missing lemmas. If there are none, nothing is logged.
    """
    if lemmas:
        logged, omitted = lemmas[:_MAX_LOGGED_LEMMAS], lemmas[_MAX_LOGGED_LEMMAS:]
        suffix = f" and {len(omitted):,} more" if omitted else ""
        logger.info("No occurrence in the corpus of: %s%s.", ", ".join(logged), suffix)


def _select_weights(seed_set: SeedSet, discover: bool) -> _StratumWeights:
    """Sample mostly at random if the seeds mark all targets, as seeds from running text do."""
    complete_count = sum(sentence.all_targets for sentence in seed_set.sentences)
    if seed_set.is_cross_lingual or 2 * complete_count >= len(seed_set.sentences):
        return _FOR_RUNNING_TEXT
    return _FOR_DISCOVERY if discover else _FOR_PARTIAL_ANNOTATION


def _retrieve(
    corpus: UnlabeledCorpus,
    matcher: LemmaMatcher,
    seed_lemma_count: int,
    weights: _StratumWeights,
    sample_size: int,
    workers: Workers,
) -> Sample:
    """Take each lemma's sentences in order of text hash, which is a reproducible random order."""
    excluded = to_int_array(corpus.excluded_keys)
    query = _Query(
        matcher, seed_lemma_count, weights, excluded, sample_size, corpus.max_sentences_per_lemma
    )
    hits, pending = np.zeros(0, _HIT_DTYPE), []
    counts = np.zeros(len(matcher.lemmas), np.int64)
    with share_with_workers(query) as query_path:
        tasks = [(query_path, index, shard) for index, shard in enumerate(corpus.store.shards)]
        for shard_hits, shard_counts in workers.map(_search_shard, tasks, "Searching"):
            counts += shard_counts
            pending.append(shard_hits)
            if sum(map(len, pending)) > _MAX_PENDING_HITS:
                hits, pending = _prune_hits(np.concatenate([hits, *pending]), query), []
    hits = _interleave_hits(_prune_hits(np.concatenate([hits, *pending]), query), query)
    hits = hits[np.lexsort((hits["row"], hits["shard"]))]
    lemma_counts = dict(zip(matcher.lemmas, counts.tolist(), strict=True))
    return Sample(read_sentences(corpus.store, hits, corpus.store.is_lazy), hits, lemma_counts)


def _search_shard(query_path: Path, shard_index: int, shard: Shard) -> tuple[Hits, IntArray]:
    query: _Query = load_shared_value(query_path)
    keys, texts = shard.read_keys(), read_table(shard.text_path)["text"].to_pylist()
    rows = np.flatnonzero(~np.isin(keys, np.asarray(query.excluded_keys))).tolist()
    random_stratum = [_ANY_LEMMA] if query.weights.random else []
    hits = np.array(
        [
            (lemma_index, keys[row], shard_index, row)
            for row in rows
            for lemma_index in random_stratum + query.matcher.find_lemma_indices(texts[row])
        ],
        _HIT_DTYPE,
    )
    counts = np.bincount(hits["lemma"] + 1, minlength=len(query.matcher.lemmas) + 1)[1:]
    return _prune_hits(hits, query), counts


def _prune_hits(hits: Hits, query: _Query) -> Hits:
    """Sort by lemma and key, remove duplicates, and truncate each lemma's hits at the limits."""
    hits = hits[np.lexsort((hits["row"], hits["shard"], hits["key"], hits["lemma"]))]
    is_new_key = np.diff(hits["key"], prepend=-1) != 0
    is_new_lemma = np.diff(hits["lemma"], prepend=_ANY_LEMMA - 1) != 0
    hits = hits[is_new_key | is_new_lemma]
    ranks = rank_within_segments(hits["lemma"] + 1)
    is_within_lemma_limit = ranks < (query.max_sentences_per_lemma or np.inf)
    is_within_lemma_limit |= hits["lemma"] == _ANY_LEMMA
    pruned: Hits = hits[is_within_lemma_limit & (ranks < (query.max_sentences or np.inf))]
    return pruned


def _interleave_hits(hits: Hits, query: _Query) -> Hits:
    """Select distinct sentences by round robin over lemmas, weighted by stratum."""
    hits = hits[np.lexsort((hits["lemma"], rank_within_segments(hits["lemma"] + 1)))]
    lemma_indices = hits["lemma"]
    stratum_masks = (
        (lemma_indices >= 0) & (lemma_indices < query.seed_lemma_count),
        lemma_indices >= query.seed_lemma_count,
        lemma_indices == _ANY_LEMMA,
    )
    positions = np.full(len(hits), np.inf)
    for mask, weight in zip(stratum_masks, query.weights, strict=True):
        if weight:
            positions[mask] = np.arange(1, mask.sum() + 1) / weight
    hits = hits[np.argsort(positions, kind="stable")[: np.isfinite(positions).sum()]]
    first_indices = np.sort(np.unique(hits["key"], return_index=True)[1])
    return hits[first_indices[: query.max_sentences or None]]
