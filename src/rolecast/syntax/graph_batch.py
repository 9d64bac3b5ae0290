"""A batch of dependency graphs in flat arrays, for vectorized and compiled code."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa

from rolecast.data.sentence import Graph, Sentence
from rolecast.syntax.graph_table import graphs_to_table
from rolecast.syntax.schemes import SCHEMES
from rolecast.utils.arrays import (
    BoolArray,
    IntArray,
    compute_segment_ids,
    hash_text,
    hash_texts,
    jit_compile,
    to_int_array,
)


@dataclass
class StringColumn:
    """A dictionary-encoded string for each token.

    Attributes:
        codes: For each token, an index into `values`.
        values: The strings.
    """

    codes: IntArray
    values: list[str]

    def __getitem__(self, token: int) -> str:
        """Return the string of `token`."""
        return self.values[int(self.codes[token])]

    def map(self, function: Callable[[str], int]) -> IntArray:
        """Return an integer for each token.

        Args:
            function: Converts a string to an integer. It is called once per item of `values`.
        """
        return to_int_array(map(function, self.values))[self.codes]

    def to_ids(self, ids: Mapping[str, int], default: int = -1) -> IntArray:
        """Return the ID of each token's string.

        Args:
            ids: The ID of each known string.
            default: The ID of any other string.
        """
        return to_int_array(map(ids.get, self.values, repeat(default)))[self.codes]

    def is_in(self, strings: Container[str]) -> BoolArray:
        """Return a mask of the tokens that have one of some strings.

        Args:
            strings: The strings to match.
        """
        return np.fromiter(map(strings.__contains__, self.values), bool)[self.codes]

    @cached_property
    def hashes(self) -> IntArray:
        """The hash of each token's string."""
        return hash_texts(self.values)[self.codes]


class GraphBatch:
    """Dependency graphs whose tokens are numbered consecutively across sentences.

    Args:
        table: A table from `graphs_to_table`.
        scheme: The name of its label scheme.

    Attributes:
        scheme: The label scheme.
        offsets: The first token of each sentence, followed by the token count.
        sentence_ids: The sentence of each token.
        starts: The character offset of each token within its sentence.
        ends: The exclusive end offset of each token within its sentence.
        heads: The head of each token, or -1 for a root.
        lemmas: The lowercase lemma of each token.
        pos: The Universal Dependencies part of speech of each token.
        relations: The relation of each token to its head.
        extra_heads: The head of each extra edge.
        extra_dependents: The dependent of each extra edge.
        extra_relations: The relation of each extra edge.
    """

    def __init__(self, table: pa.Table, scheme: str) -> None:
        """Decode the columns that every caller needs. The others are decoded on first use."""
        self._table = table
        self.scheme = SCHEMES[scheme]
        self.offsets = self._read_offsets("head")
        self.sentence_ids = compute_segment_ids(self.offsets)
        self.starts = self._read_integers("start")
        self.ends = self._read_integers("end")
        heads = self._read_integers("head")
        self.heads = np.where(heads < 0, -1, heads + self.offsets[self.sentence_ids])
        self.lemmas = self._read_strings("lemma")
        self.pos = self._read_strings("pos")
        self.relations = self._read_strings("relation")
        first_tokens = self.offsets[compute_segment_ids(self._read_offsets("edge_head"))]
        self.extra_heads = self._read_integers("edge_head") + first_tokens
        self.extra_dependents = self._read_integers("edge_dependent") + first_tokens
        self.extra_relations = self._read_strings("edge_relation")

    @classmethod
    def from_graphs(cls, texts: Sequence[str], graphs: Sequence[Graph]) -> "GraphBatch":
        """Return the batch of some graphs.

        Args:
            texts: The text of each sentence.
            graphs: At least one graph, all in one label scheme.
        """
        return cls(graphs_to_table(texts, graphs), graphs[0].scheme)

    def __len__(self) -> int:
        """Return the number of tokens."""
        return len(self.heads)

    @cached_property
    def forms(self) -> StringColumn:
        """The lowercase form of each token."""
        return self._read_strings("form")

    @cached_property
    def tags(self) -> StringColumn:
        """The treebank-specific part-of-speech tag of each token."""
        return self._read_strings("tag")

    @cached_property
    def morphs(self) -> StringColumn:
        """The morphological features of each token, as in "Case=Nom|Number=Sing"."""
        return self._read_strings("morph")

    @cached_property
    def edge_labels(self) -> StringColumn:
        """The relations, with the morphological case appended to the case-dependent ones."""
        if not self.scheme.case_dependent:
            return self.relations
        cases = self.get_morph_feature("Case")
        has_case = self.relations.is_in(self.scheme.case_dependent) & ~cases.is_in({""})
        # Encode each (relation, case) pair as one integer, in which case 0 is no case.
        radix = len(cases.values) + 1
        encoded = self.relations.codes * radix + np.where(has_case, cases.codes + 1, 0)
        pairs, codes = np.unique(encoded, return_inverse=True)
        labels = [
            self.relations.values[relation] + (f":{cases.values[case - 1].lower()}" if case else "")
            for relation, case in (divmod(pair, radix) for pair in pairs.tolist())
        ]
        return StringColumn(codes, labels)

    @cached_property
    def edge_names(self) -> dict[int, str]:
        """The label of every tree edge and extra edge, by its hash."""
        labels = self.edge_labels.values + self.extra_relations.values
        return {hash_text(label): label for label in labels}

    @cached_property
    def is_punctuation(self) -> BoolArray:
        """Whether each token is punctuation or whitespace."""
        return self.pos.is_in({"PUNCT", "SPACE"})

    @cached_property
    def is_auxiliary(self) -> BoolArray:
        """Whether each token is the auxiliary of another."""
        return self.relations.is_in(self.scheme.auxiliaries)

    @cached_property
    def is_adposition_object(self) -> BoolArray:
        """Whether each token is the object of an adposition that heads its phrase."""
        has_relation = self.relations.is_in(self.scheme.adposition_objects)
        has_adposition_head = self.pos.is_in({"ADP", "SCONJ", "PART", "VERB"})[self.heads]
        return has_relation & has_adposition_head & ~self.pos.is_in({"DET", "ADJ"})

    @cached_property
    def is_marker(self) -> BoolArray:
        """Whether each token is an adposition or conjunction that marks its head."""
        return self.relations.is_in(self.scheme.markers)

    @cached_property
    def is_passive(self) -> BoolArray:
        """Whether each token is passive, by its dependents or its morphology."""
        has_marker = self.find_first_child(self.relations.is_in(self.scheme.passive_markers)) >= 0
        return has_marker | self.get_morph_feature("Voice").is_in({"Pass"})

    @cached_property
    def extents(self) -> IntArray:
        """Three rows: each token's depth, and the first and last token of its subtree."""
        return _compute_extents(self.heads)

    def get_morph_feature(self, feature: str) -> StringColumn:
        """Return each token's value of a morphological feature, or "" if it has none.

        Args:
            feature: The name of the feature, such as "Case".
        """
        values = []
        for morph in self.morphs.values:
            pairs = (pair for pair in morph.split("|") if pair.startswith(f"{feature}="))
            values.append(next(pairs, "").partition("=")[2])
        return StringColumn(self.morphs.codes, values)

    def find_first_child(self, mask: BoolArray) -> IntArray:
        """Return each token's first child among some tokens, or -1.

        Args:
            mask: Whether each token counts as a child.
        """
        children = np.flatnonzero(mask & (self.heads >= 0))
        parents, first_indices = np.unique(self.heads[children], return_index=True)
        first_children = np.full(len(self), -1)
        first_children[parents] = children[first_indices]
        return first_children

    def _read_integers(self, name: str) -> IntArray:
        return np.array(self._table[name].combine_chunks().flatten().to_numpy(), np.int64)

    def _read_offsets(self, name: str) -> IntArray:
        offsets = np.array(self._table[name].combine_chunks().offsets.to_numpy(), np.int64)
        return offsets - int(offsets[0])

    def _read_strings(self, name: str) -> StringColumn:
        encoded = self._table[name].combine_chunks().flatten()
        codes = encoded.indices.to_numpy()
        is_used = np.bincount(codes, minlength=len(encoded.dictionary)) > 0
        values = encoded.dictionary.filter(is_used).to_numpy(zero_copy_only=False).tolist()
        return StringColumn((np.cumsum(is_used) - 1)[codes], values)


def build_graph_batch(sentences: Sequence[Sentence]) -> GraphBatch:
    """Return the batch of some sentences' graphs.

    Args:
        sentences: At least one sentence. All must have graphs in one label scheme.
    """
    graphs = [sentence.graph for sentence in sentences if sentence.graph is not None]
    return GraphBatch.from_graphs([sentence.text for sentence in sentences], graphs)


@jit_compile()
def _compute_extents(heads: IntArray) -> IntArray:
    extents = np.zeros((3, len(heads)), np.int64)
    for token in range(len(heads)):
        extents[1, token] = extents[2, token] = token
    for token in range(len(heads)):
        ancestor = heads[token]
        while ancestor >= 0:
            extents[0, token] += 1
            extents[1, ancestor] = min(extents[1, ancestor], token)
            extents[2, ancestor] = max(extents[2, ancestor], token)
            ancestor = heads[ancestor]
    return extents
