"""Find each seed's nearest neighbors in a corpus: the selection stage of Algorithm 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rolecast.alignment.subgraphs import build_adjacency
from rolecast.corpus.shards import Shard, read_table
from rolecast.corpus.store import Corpus
from rolecast.data.sentence import Annotation
from rolecast.expansion.aligner import Aligner, Alignments
from rolecast.expansion.seed_graphs import SeedGraphs
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.predicates import Lexicon
from rolecast.utils.arrays import BoolArray, IntArray, rank_within_segments
from rolecast.utils.parallel import Workers, load_shared_value, share_with_workers

Matches = NDArray[np.void]
"""Records of an occurrence's location, text key and predicate, and its best seed and score."""

_MATCH_DTYPE = np.dtype(
    [(name, np.int64) for name in ("shard", "row", "token", "key", "predicate", "seed")]
    + [("score", np.float64)]
)
_MAX_PENDING_MATCHES = 500_000
_MAX_PREFILTER_LEMMAS = 1_000  # more lemmas match most sentences, so a prefilter saves nothing


@dataclass
class SearchResult:
    """The result of searching a shard or a corpus.

    Attributes:
        matches: The matches. For a corpus, they are sorted by seed, predicate and descending score.
        occurrence_counts: The number of occurrences of each predicate.
        pair_count: The number of pairs of a seed and an occurrence that were compared.
        unsolved_count: The number of pairs that were too large to solve.
    """

    matches: Matches
    occurrence_counts: IntArray
    pair_count: int = 0
    unsolved_count: int = 0


@dataclass
class Neighbors:
    """The sentences and alignments of some matches, with one item per match.

    Attributes:
        matches: The matches.
        sentences: A table with the ID, text and graph of each sentence.
        graph_batch: The graphs of `sentences`.
        annotations: Each target with its seed's frame, and no roles yet.
        alignments: The alignment of each match with its seed.
    """

    matches: Matches
    sentences: pa.Table
    graph_batch: GraphBatch
    annotations: list[Annotation]
    alignments: Alignments

    @classmethod
    def from_matches(
        cls, corpus: Corpus, matches: Matches, seeds: SeedGraphs, aligner: Aligner
    ) -> Self:
        """Read the matched sentences, and recompute their alignments.

        Args:
            corpus: The corpus that was searched.
            matches: At least one match.
            seeds: The parsed seeds.
            aligner: The aligner that found the matches.

        Returns:
            The neighbors, in the order of `matches`.
        """
        sentences = _read_matched_sentences(corpus, matches)
        graph_batch = GraphBatch(sentences, corpus.scheme)
        heads = graph_batch.offsets[:-1] + matches["token"]
        occurrences = aligner.lexicon.find_occurrences(graph_batch)
        seed_annotations = seeds.annotations
        annotations = [
            Annotation(
                seed_annotations[seed_index].frame,
                occurrences.get_target_spans(graph_batch, head),
                lemma=aligner.lexicon.predicates[predicate_id].lemma,
                pos=aligner.lexicon.predicates[predicate_id].pos,
                heads_only=seed_annotations[seed_index].heads_only,
            )
            for head, seed_index, predicate_id in zip(
                heads.tolist(), matches["seed"].tolist(), matches["predicate"].tolist(), strict=True
            )
        ]
        adjacency = build_adjacency(graph_batch)
        alignments = aligner.align(graph_batch, adjacency, np.array(matches["seed"]), heads)
        return cls(matches, sentences, graph_batch, annotations, alignments)


def search_corpus(
    corpus: Corpus, rows: list[IntArray], aligner: Aligner, k: int, workers: Workers
) -> SearchResult:
    """Assign each occurrence to its best seed, and keep each seed's best occurrences.

    Args:
        corpus: The corpus.
        rows: The parsed rows of each shard to search.
        aligner: The seeds and predicates to compare.
        k: The number of occurrences to keep for each pair of a seed and a predicate.
        workers: The processes or executor that search the shards.

    Returns:
        The matches and counts, which depend on neither the sharding nor the workers.
    """
    occurrence_counts = np.zeros(len(aligner.lexicon.predicates), np.int64)
    result = SearchResult(np.zeros(0, _MATCH_DTYPE), occurrence_counts)
    pending: list[Matches] = []
    with share_with_workers(aligner) as aligner_path:
        tasks = [
            (aligner_path, shard_index, shard, shard_rows, corpus.scheme)
            for shard_index, (shard, shard_rows) in enumerate(zip(corpus.shards, rows, strict=True))
            if len(shard_rows)
        ]
        for shard_result in workers.map(_search_shard, tasks, "Aligning"):
            result.occurrence_counts += shard_result.occurrence_counts
            result.pair_count += shard_result.pair_count
            result.unsolved_count += shard_result.unsolved_count
            pending.append(shard_result.matches)
            if sum(map(len, pending)) > _MAX_PENDING_MATCHES:
                result.matches = _prune_matches(np.concatenate([result.matches, *pending]), k)
                pending = []
    result.matches = _prune_matches(np.concatenate([result.matches, *pending]), k)
    return result


def _prune_matches(matches: Matches, k: int) -> Matches:
    """Keep the top k per seed and predicate. Text keys break ties independently of sharding."""
    order = np.argsort(matches["key"] - matches["token"])
    order = order[np.argsort(-matches["score"][order], kind="stable")]
    group_ids = ((matches["seed"] << 32) + matches["predicate"])[order]
    by_group = np.argsort(group_ids, kind="stable")
    is_top_k = rank_within_segments(group_ids[by_group]) < k
    return matches[order[by_group[is_top_k]]]


def _search_shard(
    aligner_path: Path, shard_index: int, shard: Shard, rows: IntArray, scheme: str
) -> SearchResult:
    aligner: Aligner = load_shared_value(aligner_path)
    graph_batch, row_by_graph = _read_candidate_graphs(shard, rows, scheme, aligner.lexicon)
    occurrences = aligner.lexicon.find_occurrences(graph_batch)
    is_requested = row_by_graph[graph_batch.sentence_ids[occurrences.heads]] >= 0
    heads, predicate_ids = occurrences.heads[is_requested], occurrences.predicates[is_requested]
    best = aligner.find_best_seeds(graph_batch, heads, predicate_ids)
    sentence_ids = graph_batch.sentence_ids[heads]
    matches = np.zeros(len(heads), _MATCH_DTYPE)
    matches["shard"] = shard_index
    matches["row"] = row_by_graph[sentence_ids]
    matches["token"] = heads - graph_batch.offsets[sentence_ids]
    matches["key"] = shard.read_keys()[matches["row"]]
    matches["predicate"] = predicate_ids
    matches["seed"] = best.seed_indices
    matches["score"] = best.scores
    counts = np.bincount(predicate_ids, minlength=len(aligner.lexicon.predicates))
    matches = matches[best.seed_indices >= 0]
    return SearchResult(matches, counts, best.pair_count, best.unsolved_count)


def _read_candidate_graphs(
    shard: Shard, rows: IntArray, scheme: str, lexicon: Lexicon
) -> tuple[GraphBatch, IntArray]:
    """Return graphs that may contain a predicate, and each graph's row, or -1 if not in `rows`."""
    table, positions = shard.read_all_graphs(rows)
    row_by_graph = np.full(len(table), -1)
    row_by_graph[positions] = rows
    mask = row_by_graph >= 0
    if len(lexicon.anchor_lemmas) < _MAX_PREFILTER_LEMMAS:
        mask &= _contains_anchor(table, lexicon)
    if mask.mean() > 0.5:  # keeping the other graphs is cheaper than copying these
        return GraphBatch(table, scheme), row_by_graph
    return GraphBatch(table.filter(mask), scheme), row_by_graph[mask]


def _contains_anchor(table: pa.Table, lexicon: Lexicon) -> BoolArray:
    anchors = pa.array(lexicon.anchor_lemmas, pa.string())
    mask: BoolArray = np.zeros(len(table), bool)
    for name in ("lemma", "form") if lexicon.has_multiword else ("lemma",):
        column = table[name].combine_chunks()
        is_anchor = pc.is_in(column.values.dictionary, anchors).to_numpy(zero_copy_only=False)
        token_rows = pc.list_parent_indices(column).to_numpy()
        mask[token_rows[is_anchor[column.flatten().indices.to_numpy()]]] = True
    return mask


def _read_matched_sentences(corpus: Corpus, matches: Matches) -> pa.Table:
    by_shard = np.argsort(matches["shard"], kind="stable")
    shard_starts = np.flatnonzero(np.diff(matches["shard"][by_shard])) + 1
    tables = []
    for indices in np.split(by_shard, shard_starts):
        shard, rows = corpus.shards[matches["shard"][indices[0]]], matches["row"][indices]
        texts = read_table(shard.text_path).take(rows)
        table = shard.read_graphs(rows).append_column("id", texts["id"])
        tables.append(table.append_column("text", texts["text"]))
    return pa.concat_tables(tables).combine_chunks().take(np.argsort(by_shard))
