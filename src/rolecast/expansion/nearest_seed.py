"""Find the nearest seed of each prediction, and the roles that this seed accounts for."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from rolecast.alignment.problems import CONTENT_POS
from rolecast.alignment.subgraphs import build_adjacency
from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.expansion.aligner import SCORE_DECIMALS, Aligner, Alignments
from rolecast.expansion.provenance import build_alignment_record
from rolecast.expansion.seed_graphs import SeedGraphs
from rolecast.labelers.interface import ContextualLabeler, Labeler
from rolecast.lexicon.vectors import WordVectors
from rolecast.syntax.graph_batch import GraphBatch, StringColumn, build_graph_batch
from rolecast.syntax.spans import map_spans_to_nodes
from rolecast.training.inputs import SeedSet
from rolecast.utils.arrays import FloatArray, compute_offsets, compute_segment_ids, to_int_array
from rolecast.utils.logging import track_progress

_SENTENCES_PER_BATCH = 250


class NearestSeed(NamedTuple):
    """The seed that is most similar to a prediction.

    Attributes:
        seed_index: The seed.
        score: The similarity.
        roles: The predicted roles. If there is an alignment, each has its `origin`.
        alignment: The serialized alignment, or None if there were no trees.
    """

    seed_index: int
    score: float
    roles: tuple[Role, ...]
    alignment: dict[str, Any] | None = None


class ContextualVectors:
    """A labeler's token embeddings as `WordVectors`, so that `lex` works across languages.

    Args:
        labeler: The labeler that embeds the tokens.
    """

    def __init__(self, labeler: ContextualLabeler) -> None:
        """Start with no registered tokens."""
        self._labeler = labeler
        self._tokens: dict[str, tuple[str, Span]] = {}

    def register_tokens(self, graph_batch: GraphBatch, sentences: Sequence[Sentence]) -> GraphBatch:
        """Give each content word a unique key that `lookup` accepts.

        Args:
            graph_batch: The graphs of `sentences`.
            sentences: The sentences that give the tokens their context.

        Returns:
            A copy of `graph_batch` with the keys in place of the lemmas.
        """
        codes, values = graph_batch.lemmas.codes.copy(), list(graph_batch.lemmas.values)
        for token in np.flatnonzero(graph_batch.pos.is_in(CONTENT_POS)).tolist():
            key = f"token {len(self._tokens)}"
            codes[token] = len(values)
            values.append(key)
            span = int(graph_batch.starts[token]), int(graph_batch.ends[token])
            self._tokens[key] = sentences[graph_batch.sentence_ids[token]].text, span
        registered = copy(graph_batch)
        registered.lemmas = StringColumn(codes, values)
        return registered

    def lookup(self, words: Sequence[str]) -> FloatArray:
        """Embed registered tokens in their context.

        Args:
            words: Keys from `register_tokens`.

        Returns:
            One unit vector per key.
        """
        if not words:
            return np.zeros((0, 0), np.float32)
        tokens_by_text = groupby((self._tokens[key] for key in words), key=lambda token: token[0])
        inputs = [
            Sentence(text, annotations=[Annotation("", (span,)) for _, span in tokens])
            for text, tokens in tokens_by_text
        ]
        return np.asarray(self._labeler.embed_targets(inputs), np.float32)


def find_nearest_by_alignment(
    sentences: Sequence[Sentence],
    seeds: SeedGraphs,
    seed_set: SeedSet,
    vectors: WordVectors,
    alpha: float,
) -> list[NearestSeed | None]:
    """Find each annotation's best-scoring seed, whether or not all its roles are aligned.

    Args:
        sentences: Labeled sentences with trees.
        seeds: The parsed seeds.
        seed_set: The same seeds, indexed by lexical unit.
        vectors: The source of lexical similarity.
        alpha: The weight of syntactic against lexical similarity.

    Returns:
        One item per annotation, which is None if no seed can be aligned with it.
    """
    if isinstance(vectors, ContextualVectors):
        graph_batch = vectors.register_tokens(seeds.graph_batch, seeds.sentences)
        seeds = replace(seeds, graph_batch=graph_batch)
    aligner = Aligner.from_seeds(seeds, {}, vectors, alpha)
    nearest_seeds: list[NearestSeed | None] = []
    for start in track_progress(range(0, len(sentences), _SENTENCES_PER_BATCH), "Aligning"):
        batch = sentences[start : start + _SENTENCES_PER_BATCH]
        nearest_seeds += _align_batch(batch, seeds, seed_set, aligner)
    return nearest_seeds


def find_nearest_without_trees(
    sentences: Sequence[Sentence], seed_set: SeedSet, labeler: Labeler
) -> list[NearestSeed]:
    """Find each annotation's nearest seed by the cosine of their target embeddings.

    Args:
        sentences: Labeled sentences.
        seed_set: The seeds.
        labeler: The teacher's labeler. If it has no embeddings, the Jaccard similarity of the role
            names is used.

    Returns:
        One item per annotation.
    """
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    index_lists = [seed_set.get_candidate_seeds(annotation) for annotation in annotations]
    if annotations and isinstance(labeler, ContextualLabeler):
        distinct = sorted({index for indices in index_lists for index in indices})
        seed_vectors = labeler.embed_targets([seed_set.seeds[index] for index in distinct])
        similarities = [
            seed_vectors[np.searchsorted(distinct, indices)] @ vector
            for indices, vector in zip(index_lists, labeler.embed_targets(sentences), strict=True)
        ]
    else:
        similarities = [
            np.array([_compute_role_overlap(annotation, seed_set.seeds[i]) for i in indices])
            for indices, annotation in zip(index_lists, annotations, strict=True)
        ]
    return [
        NearestSeed(indices[int(scores.argmax())], float(scores.max()), annotation.roles)
        for annotation, indices, scores in zip(annotations, index_lists, similarities, strict=True)
    ]


def _align_batch(
    sentences: Sequence[Sentence], seeds: SeedGraphs, seed_set: SeedSet, aligner: Aligner
) -> Iterator[NearestSeed | None]:
    graph_batch = build_graph_batch(sentences)
    if isinstance(aligner.vectors, ContextualVectors):
        graph_batch = aligner.vectors.register_tokens(graph_batch, sentences)
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    rows = compute_segment_ids(compute_offsets(len(sentence.annotations) for sentence in sentences))
    heads = map_spans_to_nodes(graph_batch, rows, annotations).predicates
    index_lists = [
        [
            index
            for index in seed_set.get_candidate_seeds(annotation)
            if index not in seeds.problems and head >= 0
        ]
        for annotation, head in zip(annotations, heads.tolist(), strict=True)
    ]
    offsets = compute_offsets(map(len, index_lists))
    seed_indices = to_int_array(index for indices in index_lists for index in indices)
    if not len(seed_indices):
        yield from [None] * len(annotations)
        return
    pair_heads = heads[compute_segment_ids(offsets)]
    alignments = aligner.align(graph_batch, build_adjacency(graph_batch), seed_indices, pair_heads)
    scores = alignments.scores.round(SCORE_DECIMALS)
    for annotation, (start, end) in zip(annotations, pairwise(offsets), strict=True):
        if not (scores[start:end] >= 0).any():
            yield None
            continue
        pair = int(start + scores[start:end].argmax())
        yield NearestSeed(
            int(seed_indices[pair]),
            float(scores[pair]),
            _add_role_origins(annotation, seeds, graph_batch, alignments, pair),
            build_alignment_record(seeds, graph_batch, alignments, pair, aligner.alpha),
        )


def _add_role_origins(
    annotation: Annotation,
    seeds: SeedGraphs,
    graph_batch: GraphBatch,
    alignments: Alignments,
    pair: int,
) -> tuple[Role, ...]:
    """Mark a role as projected if the seed's role of that name aligns with one of its tokens."""
    seed_index, span_map = alignments.problems.seeds[pair], seeds.span_map
    names = span_map.span_roles[slice(*span_map.span_offsets[seed_index : seed_index + 2])]
    tokens = alignments.span_tokens[slice(*alignments.span_offsets[pair : pair + 2])].tolist()

    def get_origin(role: Role) -> str:
        is_projected = any(
            name == role.name and token >= 0 and start <= graph_batch.starts[token] < end
            for name, token in zip(names, tokens, strict=True)
            for start, end in role.spans
        )
        return "projected" if is_projected else "added"

    return tuple(
        replace(role, extra=role.extra | {"origin": get_origin(role)}) for role in annotation.roles
    )


def _compute_role_overlap(annotation: Annotation, seed: Sentence) -> float:
    names = {role.name for role in annotation.overt_roles}
    seed_names = {role.name for role in seed.annotations[0].overt_roles}
    return len(names & seed_names) / len(names | seed_names) if names or seed_names else 1.0
