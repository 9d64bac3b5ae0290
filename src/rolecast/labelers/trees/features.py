"""Feature hashing, and the token attributes from which features are built."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import BoolArray, IntArray, hash_text

_HASH_MULTIPLIER = np.int64(-0x61C8864680B583EB)  # 2**64 divided by the golden ratio
_HASH_SHIFT = 29
_BUCKET_BOUNDS = [0, 1, 2, 3, 5, 8, 13]
_SUFFIX_LENGTH = 3
_PREFIX_LENGTH = 4


def combine_hashes(*parts: Any) -> IntArray:
    """Hash several arrays into one, element by element.

    Args:
        *parts: Broadcastable hashes, small integers or booleans.

    Returns:
        An array of 64-bit hashes.
    """
    hashes: IntArray = np.zeros(1, np.int64)
    for part in parts:
        hashes = (hashes + part + 1) * _HASH_MULTIPLIER
        hashes = hashes ^ (hashes >> _HASH_SHIFT)
    return hashes


def hash_features(attributes: Mapping[str, Any], templates: str) -> IntArray:
    """Instantiate feature templates.

    The text of a template is hashed into its features, so attribute names are part of the model
    format: renaming one makes stored models score wrongly without an error.

    Args:
        attributes: One array per attribute, with one value per example.
        templates: Whitespace-separated templates. `a+b` is the conjunction of two attributes.

    Returns:
        A matrix of feature hashes, examples by templates.
    """
    columns = [
        combine_hashes(hash_text(template), *(attributes[name] for name in template.split("+")))
        for template in templates.split()
    ]
    return np.stack(columns, axis=1)


def gather(values: IntArray | BoolArray, tokens: IntArray) -> IntArray:
    """Return `values[tokens]`, with 0 for a missing token.

    Args:
        values: One value per token.
        tokens: Token indices, or -1 for a missing token.
    """
    return np.where(tokens >= 0, values[tokens], 0)


def bucketize(values: IntArray) -> IntArray:
    """Return the signed index of each value's bucket. Buckets widen with magnitude.

    Args:
        values: Lengths or signed distances.
    """
    return np.sign(values) * np.searchsorted(_BUCKET_BOUNDS, abs(values))


class TokenAttributes:
    """Lazily computed syntactic attributes of every token in a batch.

    A missing token has the index -1, and a missing lemma has the hash 0.
    """

    def __init__(self, graphs: GraphBatch) -> None:
        """Wrap a batch.

        Args:
            graphs: The parsed sentences.
        """
        self.graphs = graphs
        self._indices = np.arange(len(graphs))

    @cached_property
    def subjects(self) -> IntArray:
        """The subject of each token."""
        return self._find_dependents(self.graphs.scheme.subjects)

    @cached_property
    def objects(self) -> IntArray:
        """The direct object of each token."""
        return self._find_dependents(self.graphs.scheme.objects)

    @cached_property
    def particle_lemmas(self) -> IntArray:
        """The lemma hash of each token's verb particle."""
        particles = self._find_dependents(self.graphs.scheme.particles)
        return gather(self.graphs.lemmas.hashes, particles)

    @cached_property
    def auxiliary_lemmas(self) -> IntArray:
        """The lemma hash of each token's auxiliary."""
        auxiliaries = self.graphs.find_first_child(self.graphs.is_auxiliary)
        return gather(self.graphs.lemmas.hashes, auxiliaries)

    @cached_property
    def content_words(self) -> IntArray:
        """The content word of each token's phrase: a preposition's object, or else the token."""
        objects = self.graphs.find_first_child(self.graphs.is_adposition_object)
        return np.where(objects >= 0, objects, self._indices)

    @cached_property
    def marker_lemmas(self) -> IntArray:
        """The lemma hash of the preposition or conjunction that introduces each token's phrase."""
        graphs = self.graphs
        is_own_marker = (self.content_words != self._indices) | graphs.pos.is_in({"ADP"})
        markers = np.where(is_own_marker, self._indices, graphs.find_first_child(graphs.is_marker))
        return gather(graphs.lemmas.hashes, markers)

    @cached_property
    def cases(self) -> IntArray:
        """The hash of each token's morphological case."""
        return self.graphs.get_morph_feature("Case").hashes

    @cached_property
    def suffixes(self) -> IntArray:
        """The hash of the last letters of each token's form."""
        return self.graphs.forms.map(lambda form: hash_text(form[-_SUFFIX_LENGTH:]))

    @cached_property
    def prefixes(self) -> IntArray:
        """The hash of the first letters of each token's lemma."""
        return self.graphs.lemmas.map(lambda lemma: hash_text(lemma[:_PREFIX_LENGTH]))

    @cached_property
    def arguments(self) -> IntArray:
        """All dependents other than punctuation and auxiliaries, sorted by head."""
        graphs = self.graphs
        tokens = np.flatnonzero((graphs.heads >= 0) & ~graphs.is_punctuation & ~graphs.is_auxiliary)
        return tokens[np.argsort(graphs.heads[tokens], kind="stable")]

    @cached_property
    def siblings(self) -> IntArray:
        """Two rows: the previous and the next argument of each token's head."""
        left, right = self.arguments[:-1], self.arguments[1:]
        has_same_head = self.graphs.heads[left] == self.graphs.heads[right]
        left, right = left[has_same_head], right[has_same_head]
        siblings = np.full((2, len(self.graphs)), -1)
        siblings[0, right] = left
        siblings[1, left] = right
        return siblings

    @cached_property
    def valencies(self) -> IntArray:
        """An order-independent hash of the relations of each token's right dependents."""
        graphs = self.graphs
        dependents = self.arguments[self.arguments > graphs.heads[self.arguments]]
        dependents = dependents[~graphs.pos.is_in({"CCONJ", "ADV"})[dependents]]
        dependents = dependents[~graphs.relations.is_in(graphs.scheme.conjuncts)[dependents]]
        relations = graphs.relations.hashes[dependents]
        return np.bincount(graphs.heads[dependents], relations, len(graphs)).astype(np.int64)

    def shift_indices(self, tokens: IntArray, distance: IntArray | int) -> IntArray:
        """Return `tokens + distance`, or -1 where that is outside the token's sentence.

        Args:
            tokens: Token indices.
            distance: A signed distance for all tokens, or one per token.
        """
        shifted = np.clip(tokens + distance, 0, len(self.graphs) - 1)
        sentence_ids = self.graphs.sentence_ids
        is_valid = (shifted == tokens + distance) & (sentence_ids[shifted] == sentence_ids[tokens])
        return np.where(is_valid, shifted, -1)

    def find_argument_ranges(self, tokens: IntArray) -> tuple[IntArray, IntArray]:
        """Return the start and end of each token's dependents in `arguments`.

        Args:
            tokens: Token indices.
        """
        heads = self.graphs.heads[self.arguments]
        return np.searchsorted(heads, tokens), np.searchsorted(heads, tokens, side="right")

    def _find_dependents(self, relations: frozenset[str]) -> IntArray:
        """Return each token's dependent by one of `relations`, preferring tree edges."""
        graphs = self.graphs
        by_extra_edge = np.full(len(graphs), -1)
        is_match = graphs.extra_relations.is_in(relations)
        by_extra_edge[graphs.extra_heads[is_match]] = graphs.extra_dependents[is_match]
        by_tree_edge = graphs.find_first_child(graphs.relations.is_in(relations))
        return np.where(by_tree_edge >= 0, by_tree_edge, by_extra_edge)
