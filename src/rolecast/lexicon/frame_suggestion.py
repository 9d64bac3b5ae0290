"""Frame candidates for predicates without seeds.

This implements the four methods of the paper's section 6.2, and a log-linear model that combines
their evidence. A frame's *members* are the known predicates that evoke it.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from rolecast.errors import RolecastError
from rolecast.lexicon.vectors import WordVectors, l2_normalize_rows
from rolecast.lexicon.wordnet import Synset, WordNet
from rolecast.syntax.predicates import Predicate
from rolecast.utils.arrays import BoolArray, FloatArray, compute_offsets, to_int_array

METHODS = ("combined", "centroid", "weighted-centroid", "cohyponym", "wordnet")
COHYPONYM_THRESHOLD = 2  # the paper's τ
NO_FRAME = "no frame"

# The weight of each kind of evidence, and the constant score of `NO_FRAME`. The keys appear in the
# output of `frames`. `rolecast experiment refit` refits the values.
_WEIGHTS_WITH_WORDNET = {
    "centroid": 6.6,
    "nearest": 3.8,
    "name": 3.5,
    "size": 0.2,
    "synonyms": 1.0,
    "hypernyms": 0.8,
    "hyponyms": 0.8,
    "co-hyponyms": 0.7,
    "relatives": 0.6,
    "in its definition": 0.7,
    "defined by it": 0.5,
    "topic": 3.1,
    "definition": 3.7,
    NO_FRAME: 12.0,
}
_WEIGHTS_WITHOUT_WORDNET = {
    "centroid": 11.0,
    "nearest": 7.1,
    "name": 4.0,
    "size": 0.6,
    NO_FRAME: 10.8,
}
# A relation holds where a feature group of the query overlaps one of a known predicate.
_RELATIONS = {
    "synonyms": ("synset", "synset"),
    "hypernyms": ("hypernym", "synset"),
    "hyponyms": ("synset", "hypernym"),
    "co-hyponyms": ("hypernym", "hypernym"),
    "relatives": ("related", "synset"),
    "in its definition": ("definition", "lemma"),
    "defined by it": ("lemma", "definition"),
}
_FEATURE_GROUPS = ("synset", "hypernym", "related", "topic", "lemma", "definition")
_TAXONOMIC_RELATIONS = ("synonyms", "hypernyms", "hyponyms", "co-hyponyms")
_RELATION_SCALE = 10
_MAX_DEFINITIONS = 3  # per predicate, for its definition vector
_MIN_DEFINITION_WORD_LENGTH = 3
_WORD_PATTERN = re.compile(r"[^\W\d_]+")

FrameCounts = Mapping[Predicate, Mapping[str, float]]
"""How often each predicate was seen to evoke each frame."""


class FrameSuggester:
    """Scores frames for a predicate by its similarity to their members.

    A query that is itself a known predicate is left out of its own frames.

    Attributes:
        predicates: The known predicates, sorted.
        frames: The frame names, sorted. These are the columns of every score matrix.
        weights: The weights of the `combined` method.
    """

    def __init__(
        self, frame_counts: FrameCounts, vectors: WordVectors | None, wordnet: WordNet | None
    ) -> None:
        """Index the known predicates.

        Args:
            frame_counts: The frames of the known predicates.
            vectors: Word vectors, or None.
            wordnet: The WordNet database, or None.
        """
        self.predicates = sorted(frame_counts)
        self.frames = sorted({frame for frames in frame_counts.values() for frame in frames})
        self.vectors, self.wordnet = vectors, wordnet
        self.weights = _WEIGHTS_WITH_WORDNET if wordnet else _WEIGHTS_WITHOUT_WORDNET
        frame_ids = {frame: index for index, frame in enumerate(self.frames)}
        entries = [
            (row, frame_ids[frame], count)
            for row, predicate in enumerate(self.predicates)
            for frame, count in frame_counts[predicate].items()
        ]
        rows, columns, counts = zip(*entries, strict=True)
        shape = len(self.predicates), len(self.frames)
        self._counts = sparse.csc_array((np.array(counts, np.float32), (rows, columns)), shape)
        self._members = sparse.csc_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
        self._feature_ids: dict[str, int] = {}

    def score_frames(self, queries: Sequence[Predicate], method: str = "combined") -> FloatArray:
        """Score every frame for each query.

        Args:
            queries: The predicates to score.
            method: One of `METHODS`.

        Returns:
            A matrix of queries by frames, with -inf for a frame that is not a candidate. The
            scores of `combined` are log-probabilities.

        Raises:
            RolecastError: If `method` is unknown, or requires WordNet and there is none.
        """
        if method not in METHODS:
            raise RolecastError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
        if method == "combined":
            return self.combine_evidence(self.compute_evidence(queries))
        mask = self._build_leave_one_out_mask(queries)
        if method.endswith("centroid"):
            weights = self._counts if method == "weighted-centroid" else self._members
            cosines = self._compute_cosines(queries)
            scores = _compute_centroid_cosines(cosines, mask, weights, self._predicate_vectors)
            return np.where(scores != 0, scores, -np.inf)
        if self.wordnet is None:
            raise RolecastError(
                f"method={method} requires WordNet, which covers only English. Install it with "
                "`rolecast download wordnet`, or use method=combined."
            )
        overlaps = self._compute_overlaps(queries)
        relations = ["co-hyponyms"] if method == "cohyponym" else _TAXONOMIC_RELATIONS
        threshold = COHYPONYM_THRESHOLD if method == "cohyponym" else 0
        is_related = (sum(overlaps[relation] for relation in relations) > 0) * mask
        counts = is_related.astype(np.float32) @ self._members
        return np.where(counts > threshold, counts, -np.inf)

    def compute_evidence(self, queries: Sequence[Predicate]) -> dict[str, FloatArray]:
        """Compute the features of the `combined` method.

        Args:
            queries: The predicates to score.

        Returns:
            A matrix of queries by frames for each key of `weights` but `NO_FRAME`, and the mask
            `"empty"` of the frames whose only member is the query.
        """
        members = self._members
        mask = self._build_leave_one_out_mask(queries)
        cosines = self._compute_cosines(queries) * mask
        sizes = mask.astype(np.float32) @ members
        evidence = {
            "centroid": _compute_centroid_cosines(cosines, mask, members, self._predicate_vectors),
            "nearest": np.maximum.reduceat(cosines[:, members.indices], members.indptr[:-1], 1),
            "name": self._embed_lemmas(queries) @ self._frame_name_vectors.T,
            "size": np.log(np.maximum(sizes, 1)),
            "empty": sizes == 0,
        }
        if self.wordnet:
            # A predicate with several frames is weaker evidence for each of them.
            shares = sparse.diags_array(1 / members.sum(1)) @ members
            overlaps = self._compute_overlaps(queries)
            for relation in _RELATIONS:
                scaled_overlaps = _RELATION_SCALE * (overlaps[relation] * mask)
                evidence[relation] = np.log1p(scaled_overlaps @ shares)
            evidence["topic"] = np.sqrt((overlaps["topic"] * mask) @ members / np.maximum(sizes, 1))
            definitions = self._definition_vectors
            cosines = self._embed_definitions(queries) @ definitions.T
            evidence["definition"] = _compute_centroid_cosines(cosines, mask, members, definitions)
        return evidence

    def combine_evidence(self, evidence: dict[str, FloatArray]) -> FloatArray:
        """Apply the log-linear model.

        Args:
            evidence: The output of `compute_evidence`.

        Returns:
            Log-probabilities of queries by frames, normalized together with `NO_FRAME`.
        """
        weights = self.weights
        scores = sum(weights[name] * evidence[name] for name in weights if name != NO_FRAME)
        scores = np.where(evidence["empty"], -np.inf, scores)
        log_total = np.logaddexp(logsumexp(scores, axis=1, keepdims=True), weights[NO_FRAME])
        return np.asarray(scores - log_total, np.float32)

    def has_evidence(self, queries: Sequence[Predicate]) -> list[bool]:
        """Return whether each query has a word vector or a WordNet entry.

        Args:
            queries: The predicates to check.
        """
        return [
            bool(vector.any() or (self.wordnet and self.wordnet.get_synsets(query)))
            for query, vector in zip(queries, self._embed_lemmas(queries), strict=True)
        ]

    def find_nearest_lemmas(self, query: Predicate, frame: str, count: int = 3) -> list[str]:
        """Return the lemmas of a frame's members that are most similar to a query.

        Args:
            query: The predicate to compare with.
            frame: One of `frames`.
            count: The maximum number of lemmas.
        """
        members = self._members[:, [self.frames.index(frame)]].nonzero()[0]
        members = members[self._build_leave_one_out_mask([query])[0, members]]
        order = np.argsort(-self._compute_cosines([query])[0, members], kind="stable")
        return [self.predicates[member].lemma for member in members[order[:count]]]

    @cached_property
    def _predicate_ids(self) -> dict[Predicate, int]:
        return {predicate: index for index, predicate in enumerate(self.predicates)}

    @cached_property
    def _predicate_vectors(self) -> FloatArray:
        return self._embed_lemmas(self.predicates)

    @cached_property
    def _frame_name_vectors(self) -> FloatArray:
        return self._embed_phrases(self.frames)

    @cached_property
    def _definition_vectors(self) -> FloatArray:
        return self._embed_definitions(self.predicates)

    @cached_property
    def _predicate_features(self) -> dict[str, sparse.csr_array]:
        return self._extract_wordnet_features(self.predicates, fit_vocabulary=True)

    def _build_leave_one_out_mask(self, queries: Sequence[Predicate]) -> BoolArray:
        """Return a matrix of queries by known predicates that is False where they are equal."""
        mask = np.ones((len(queries), len(self.predicates)), bool)
        for row, query in enumerate(queries):
            if query in self._predicate_ids:
                mask[row, self._predicate_ids[query]] = False
        return mask

    def _embed_phrases(self, phrases: Sequence[str]) -> FloatArray:
        """Return the L2-normalized sum of the word vectors of each phrase."""
        if self.vectors is None or not phrases:
            width = self._predicate_vectors.shape[1] if self.vectors else 1
            return np.zeros((len(phrases), width), np.float32)
        word_lists = [_WORD_PATTERN.findall(phrase.lower()) or [""] for phrase in phrases]
        words = list(chain.from_iterable(word_lists))
        word_ids = {word: index for index, word in enumerate(dict.fromkeys(words))}
        columns = to_int_array(word_ids[word] for word in words)
        offsets = compute_offsets(map(len, word_lists))
        bags = sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets))
        return l2_normalize_rows(bags @ self.vectors.lookup(list(word_ids)))

    def _embed_lemmas(self, predicates: Sequence[Predicate]) -> FloatArray:
        return self._embed_phrases([predicate.lemma for predicate in predicates])

    def _embed_definitions(self, predicates: Sequence[Predicate]) -> FloatArray:
        definitions = [
            " ".join(chain.from_iterable(map(_split_definition, synsets[:_MAX_DEFINITIONS])))
            for synsets in self._get_synsets(predicates)
        ]
        return self._embed_phrases(definitions)

    def _compute_cosines(self, queries: Sequence[Predicate]) -> FloatArray:
        return self._embed_lemmas(queries) @ self._predicate_vectors.T

    def _get_synsets(self, predicates: Iterable[Predicate]) -> list[list[Synset]]:
        wordnet = self.wordnet
        return [wordnet.get_synsets(predicate) if wordnet else [] for predicate in predicates]

    def _extract_wordnet_features(
        self, predicates: Sequence[Predicate], fit_vocabulary: bool
    ) -> dict[str, sparse.csr_array]:
        """Return a sparse matrix per feature group, weighting each sense by its reciprocal rank."""
        entries: dict[str, list[tuple[float, int, str]]] = {group: [] for group in _FEATURE_GROUPS}
        for row, synsets in enumerate(self._get_synsets(predicates)):
            entries["lemma"].append((1, row, predicates[row].lemma))
            total = sum(1 / rank for rank in range(1, len(synsets) + 1))
            for rank, synset in enumerate(synsets, start=1):
                for group, features in (
                    ("synset", [synset.name]),
                    ("hypernym", synset.hypernyms),
                    ("related", synset.related),
                    ("topic", [synset.topic]),
                    ("definition", _split_definition(synset)),
                ):
                    entries[group] += [(1 / rank / total, row, feature) for feature in features]
        if fit_vocabulary:
            vocabulary = dict.fromkeys(feature for _, _, feature in chain(*entries.values()))
            self._feature_ids = {feature: index for index, feature in enumerate(vocabulary)}
        shape = len(predicates), len(self._feature_ids)
        matrices = {}
        for group, group_entries in entries.items():
            known_entries = [
                (weight, row, self._feature_ids[feature])
                for weight, row, feature in group_entries
                if feature in self._feature_ids
            ]
            table = np.array(known_entries).reshape(-1, 3)
            coordinates = table[:, 1:].T.astype(int)
            matrices[group] = sparse.csr_array((np.float32(table[:, 0]), coordinates), shape)
        return matrices

    def _compute_overlaps(self, queries: Sequence[Predicate]) -> dict[str, FloatArray]:
        """Return the strength of each WordNet relation, as queries by known predicates."""
        known_features = self._predicate_features  # first, because this fits the vocabulary
        query_features = self._extract_wordnet_features(queries, fit_vocabulary=False)
        relations = {**_RELATIONS, "topic": ("topic", "topic")}
        return {
            relation: (query_features[query_group] @ known_features[known_group].T).toarray()
            for relation, (query_group, known_group) in relations.items()
        }


def _compute_centroid_cosines(
    cosines: FloatArray, mask: BoolArray, weights: sparse.csc_array, vectors: FloatArray
) -> FloatArray:
    """Derive the cosines with each frame's leave-one-out centroid from those with its members."""
    centroids = weights.T @ vectors
    products = (cosines * mask) @ weights
    query_weights = (~mask * vectors.any(1)).astype(np.float32) @ weights
    # The squared norm of a centroid after the query's own vector is removed from it.
    squared_norms = (centroids * centroids).sum(1) - 2 * query_weights * products
    squared_norms = squared_norms - query_weights * query_weights
    return np.asarray(products / np.sqrt(np.maximum(squared_norms, 1e-3)), np.float32)


def _split_definition(synset: Synset) -> list[str]:
    words = _WORD_PATTERN.findall(synset.definition.lower())
    return [word for word in words if len(word) >= _MIN_DEFINITION_WORD_LENGTH]
