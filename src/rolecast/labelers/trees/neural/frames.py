"""Frame classification from priors and from features of a target's context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rolecast.labelers.trees.features import TokenAttributes, combine_hashes, gather, hash_features
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings, get_lemma_ids
from rolecast.labelers.trees.neural.network import Examples, FeatureBlock, Network, TrainingConfig
from rolecast.labelers.trees.neural.probabilities import (
    argmax_by_segment,
    build_softmax_gradient,
    softmax_by_segment,
)
from rolecast.labelers.trees.targets import TargetBatch
from rolecast.lexicon.frame_priors import FrameCandidates, FramePriors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_offsets,
    compute_segment_ids,
    expand_ranges,
    hash_text,
    rank_within_segments,
    to_int_array,
)

_CONTEXT_CONFIG = TrainingConfig(width=64, epochs=6, dense_learning_rate=0.03)
_SENSE_CONFIG = TrainingConfig(width=64, epochs=6)
_NEGATIVE_SAMPLE_COUNT = 24
_MAX_CORE_ROLES = 4  # used as features of a frame
_MAX_DEPENDENTS = 4  # used as features of a target
_CONTEXT_RADIUS = 12  # tokens on each side that form the bag of words
_CONTEXT_WEIGHT = 0.7  # of the context score relative to the prior, for a predicate without seeds
_SEEDED_WEIGHT = 0.5  # of the context score and the prior relative to the sense score

# The template strings are part of the model format: see `hash_features`.
_UNLEXICALIZED_TEMPLATES = """
    tag+voice relation relation+parent parent_pos+relation valency+voice
    has_subject+has_object+voice particle subject object subject_tag object_tag before after
    before_tag+after_tag after+after_next marker auxiliary
"""
_LEXICALIZED_TEMPLATES = """
    lemma lemma+tag form lemma+relation lemma+parent lemma+voice lemma+has_object lemma+valency
    lemma+particle lemma+subject lemma+object lemma+before lemma+after lemma+before_tag
    lemma+after_tag lemma+marker lemma+after+after_next
"""
_EMBEDDED_LEXICALIZED_COUNT = 3  # the first lexicalized templates also get embeddings


class FrameTable:
    """The frames as labels, described by their names, core roles and predicates."""

    def __init__(
        self,
        frames: dict[str, dict[str, str]],
        frame_priors: FramePriors,
        embeddings: WordEmbeddings,
    ) -> None:
        """Index the frames.

        Args:
            frames: The core type of each role of each frame.
            frame_priors: The predicates of each frame.
            embeddings: The word embeddings.
        """
        self._frames = {**frames, "": {}}  # "" stands for any unknown frame
        self._frame_priors, self._embeddings = frame_priors, embeddings
        self.frame_ids = {frame: index for index, frame in enumerate(self._frames)}

    @cached_property
    def labels(self) -> FeatureBlock:
        """The features of each frame."""
        names = list(self._frames)
        name_hashes = combine_hashes(to_int_array(map(hash_text, names)))[:, None]
        core_hashes = np.zeros((len(names), _MAX_CORE_ROLES), np.int64)
        for row, roles in enumerate(self._frames.values()):
            core_roles = [role for role, core_type in roles.items() if core_type in ("Core", "")]
            for column, role in enumerate(core_roles[:_MAX_CORE_ROLES]):
                core_hashes[row, column] = hash_text(role)
        features = np.hstack([name_hashes, combine_hashes(core_hashes)])
        vector_ids = np.arange(len(names))[:, None]
        return FeatureBlock(features, vector_ids, self._embed_frames(names), name_hashes)

    def flatten_candidates(
        self, candidates: Sequence[FrameCandidates]
    ) -> tuple[IntArray, IntArray]:
        """Return the offsets and frame IDs of each target's candidates.

        Args:
            candidates: The candidate frames of each target.
        """
        unknown_id = self.frame_ids[""]
        frame_ids = to_int_array(
            self.frame_ids.get(frame, unknown_id) for frames in candidates for frame in frames
        )
        return compute_offsets(map(len, candidates)), frame_ids

    def build_examples(
        self, contexts: FeatureBlock, offsets: IntArray, frame_ids: IntArray
    ) -> Examples:
        """Return one example per target.

        Args:
            contexts: The output of `build_context_features`.
            offsets: The start of each target in `frame_ids`.
            frame_ids: The frames to score.
        """
        return Examples(contexts, np.arange(len(offsets)), self.labels, offsets, frame_ids)

    def _embed_frames(self, names: list[str]) -> FloatArray:
        """Return the mean embedding of each frame's name and predicates."""
        seed_counts, embed_names = self._frame_priors.seed_counts, self._embeddings.embed_names
        predicates = sorted(seed_counts)
        entries = [
            (self.frame_ids[frame], column)
            for column, predicate in enumerate(predicates)
            for frame in seed_counts[predicate]
        ]
        shape = len(names), len(predicates)
        members = sparse.csr_array((np.ones(len(entries), np.float32), np.array(entries).T), shape)
        lemmas = [predicate.lemma for predicate in predicates]
        sums = members @ embed_names(lemmas) + embed_names(names)
        return np.asarray(sums / (members.sum(1)[:, None] + 1), np.float32)


@dataclass
class FrameModel:
    """A frame classifier.

    Attributes:
        table: The frames.
        context_network: Scores a frame without the target's lemma, so it covers unseen words.
        sense_network: Discriminates the frames of one lemma.
    """

    table: FrameTable
    context_network: Network
    sense_network: Network

    @classmethod
    def fit(
        cls,
        targets: TargetBatch,
        weights: FloatArray,
        candidates: Sequence[FrameCandidates],
        table: FrameTable,
        vectors: FloatArray,
        random_seed: int,
    ) -> Self:
        """Train both networks.

        Args:
            targets: The training annotations.
            weights: The sample weight of each target.
            candidates: The candidate frames of each target.
            table: The frames.
            vectors: The embeddings of `targets.graphs.lemmas.values`.
            random_seed: The seed of the random number generator.

        Returns:
            The fitted model.
        """
        tokens, heads = targets.tokens, targets.heads
        gold = to_int_array(table.frame_ids[annotation.frame] for annotation in targets.annotations)
        # Negatives are sampled from the prior, so the context score excludes the prior.
        rng = np.random.default_rng(random_seed)
        probabilities = weights / weights.sum(dtype=float)
        negatives = rng.choice(gold, (len(gold), _NEGATIVE_SAMPLE_COUNT), p=probabilities)
        offsets = np.arange(len(gold) + 1) * (_NEGATIVE_SAMPLE_COUNT + 1)
        contexts = build_context_features(tokens, heads, vectors)
        examples = table.build_examples(
            contexts, offsets, np.column_stack([gold, negatives]).ravel()
        )
        gradient = build_softmax_gradient(np.zeros_like(gold))
        context_network = Network.fit(examples, weights, gradient, _CONTEXT_CONFIG, random_seed)

        offsets, frame_ids = table.flatten_candidates(candidates)
        is_gold = frame_ids == gold[compute_segment_ids(offsets)]
        gold_indices = argmax_by_segment(offsets, is_gold.astype(np.float32))
        sense_weights = weights * (is_gold[gold_indices] & (np.diff(offsets) > 1))
        contexts = build_context_features(tokens, heads, vectors, targets.predicate_hashes)
        examples = table.build_examples(contexts, offsets, frame_ids)
        gradient = build_softmax_gradient(gold_indices - offsets[:-1])
        sense_network = Network.fit(examples, sense_weights, gradient, _SENSE_CONFIG, random_seed)
        return cls(table, context_network, sense_network)

    def predict(
        self,
        targets: TargetBatch,
        candidates: Sequence[FrameCandidates],
        has_seeds: BoolArray,
        vectors: FloatArray,
    ) -> tuple[list[str], FloatArray]:
        """Select a frame for each target.

        Args:
            targets: The targets.
            candidates: The candidate frames of each target, with their log-priors.
            has_seeds: Whether `sense_network` was trained on the frames of each target's predicate.
            vectors: The embeddings of `targets.graphs.lemmas.values`.

        Returns:
            Each target's frame, or "" if it has no candidate, and the frame's probability.
        """
        candidates = [priors or {"": 0.0} for priors in candidates]
        offsets, frame_ids = self.table.flatten_candidates(candidates)
        log_priors = np.array([p for priors in candidates for p in priors.values()], np.float32)

        def score_frames(network: Network, hashes: IntArray | None) -> FloatArray:
            contexts = build_context_features(targets.tokens, targets.heads, vectors, hashes)
            return network.score(self.table.build_examples(contexts, offsets, frame_ids))

        context_scores = score_frames(self.context_network, None)
        sense_scores = score_frames(self.sense_network, targets.predicate_hashes)
        scores = np.where(
            has_seeds[compute_segment_ids(offsets)],
            sense_scores + _SEEDED_WEIGHT * (context_scores + log_priors),
            _CONTEXT_WEIGHT * context_scores + log_priors,
        )
        probabilities = softmax_by_segment(offsets, scores)
        best = argmax_by_segment(offsets, probabilities)
        total_priors = np.minimum(np.add.reduceat(np.exp(log_priors), offsets[:-1]), 1)
        names = [frame for priors in candidates for frame in priors]
        return [names[index] for index in best.tolist()], probabilities[best] * total_priors


def build_context_features(
    tokens: TokenAttributes,
    heads: IntArray,
    vectors: FloatArray,
    predicate_hashes: IntArray | None = None,
) -> FeatureBlock:
    """Describe the context of each target, for target identification and frame classification.

    Args:
        tokens: The attributes of the parsed sentences.
        heads: The head token of each target.
        vectors: The embeddings of `tokens.graphs.lemmas.values`.
        predicate_hashes: The hash of each target's predicate, or None for unlexicalized features.

    Returns:
        One row per target.
    """
    graphs = tokens.graphs
    lemmas, tags, relations = graphs.lemmas.hashes, graphs.tags.hashes, graphs.relations.hashes
    subjects, objects, parents = tokens.subjects[heads], tokens.objects[heads], graphs.heads[heads]
    before, after = tokens.shift_indices(heads, -1), tokens.shift_indices(heads, 1)
    attributes: dict[str, IntArray | BoolArray] = {
        "tag": tags[heads],
        "form": graphs.forms.hashes[heads],
        "voice": graphs.is_passive[heads],
        "relation": relations[heads],
        "parent": gather(lemmas, parents),
        "parent_pos": gather(graphs.pos.hashes, parents),
        "valency": tokens.valencies[heads],
        "particle": tokens.particle_lemmas[heads],
        "marker": tokens.marker_lemmas[heads],
        "auxiliary": tokens.auxiliary_lemmas[heads],
        "has_subject": subjects >= 0,
        "has_object": objects >= 0,
        "subject": gather(lemmas, subjects),
        "object": gather(lemmas, objects),
        "subject_tag": gather(tags, subjects),
        "object_tag": gather(tags, objects),
        "before": gather(lemmas, before),
        "after": gather(lemmas, after),
        "after_next": gather(lemmas, tokens.shift_indices(heads, 2)),
        "before_tag": gather(tags, before),
        "after_tag": gather(tags, after),
    }
    dependents = _find_nearest_dependents(tokens, heads)
    dependent_relations = gather(relations, dependents)
    markers, cases = gather(tokens.marker_lemmas, dependents), gather(tokens.cases, dependents)
    functions = combine_hashes(dependent_relations, markers, cases)
    fillers = combine_hashes(dependent_relations, gather(lemmas[tokens.content_words], dependents))
    features = np.hstack([hash_features(attributes, _UNLEXICALIZED_TEMPLATES), functions, fillers])

    # The dense input is the bag of words, the oblique dependents, and then single words.
    is_oblique = (dependents >= 0) & (dependents != subjects[:, None])
    is_oblique &= dependents != objects[:, None]
    obliques = np.where(is_oblique, tokens.content_words[dependents], -1)
    oblique_vectors = vectors[get_lemma_ids(graphs, obliques)].sum(1) / 2
    table = np.vstack([_embed_windows(graphs, heads, vectors), oblique_vectors, vectors])
    words = [subjects, objects, parents] + ([] if predicate_hashes is None else [heads])
    lemma_ids = get_lemma_ids(graphs, np.stack(words, axis=1))
    word_rows = np.where(lemma_ids < 0, -1, lemma_ids + 2 * len(heads))
    target_ids = np.arange(len(heads))
    vector_ids = np.column_stack([target_ids, len(heads) + target_ids, word_rows])
    if predicate_hashes is None:
        return FeatureBlock(features, vector_ids, table, features[:, :0])

    lexicalized = hash_features({**attributes, "lemma": predicate_hashes}, _LEXICALIZED_TEMPLATES)
    conjunctions = [combine_hashes(predicate_hashes[:, None], x) for x in (functions, fillers)]
    features = np.hstack([features, lexicalized[:, :_EMBEDDED_LEXICALIZED_COUNT]])
    return FeatureBlock(features, vector_ids, table, np.hstack([lexicalized, *conjunctions]))


def _find_nearest_dependents(tokens: TokenAttributes, heads: IntArray) -> IntArray:
    """Return each head's `_MAX_DEPENDENTS` nearest dependents, padded with -1."""
    indices, target_ids = expand_ranges(*tokens.find_argument_ranges(heads))
    dependents = tokens.arguments[indices]
    distances = abs(dependents - heads[target_ids] - 1)  # from the next token, to favor the right
    dependents = dependents[np.lexsort((distances, target_ids))]
    ranks = rank_within_segments(target_ids)
    mask = ranks < _MAX_DEPENDENTS
    nearest = np.full((len(heads), _MAX_DEPENDENTS), -1)
    nearest[target_ids[mask], ranks[mask]] = dependents[mask]
    return nearest


def _embed_windows(graphs: GraphBatch, heads: IntArray, vectors: FloatArray) -> FloatArray:
    """Return a bag-of-words embedding of the content words around each head."""
    if not len(heads):
        return vectors[:0]
    sentence_ids = graphs.sentence_ids[heads]
    starts = np.maximum(heads - _CONTEXT_RADIUS, graphs.offsets[sentence_ids])
    ends = np.minimum(heads + _CONTEXT_RADIUS + 1, graphs.offsets[sentence_ids + 1])
    window, target_ids = expand_ranges(starts, ends)
    is_used = graphs.pos.is_in({"NOUN", "VERB", "ADJ"})[window] & (window != heads[target_ids])
    lemma_ids = get_lemma_ids(graphs, np.where(is_used, window, -1))
    sums: FloatArray = np.add.reduceat(vectors[lemma_ids], compute_offsets(ends - starts)[:-1])
    sums /= np.sqrt(np.bincount(target_ids, is_used, len(heads)) + 1, dtype=np.float32)[:, None]
    return sums
