"""Predicates, and the search for their occurrences in dependency graphs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rolecast.data.sentence import Annotation, Span
from rolecast.syntax.graph_batch import GraphBatch, StringColumn
from rolecast.utils.arrays import IntArray, expand_ranges

WORD_CLASSES = ["VERB", "NOUN", "ADJ", "ADV", "AUX", "OTHER"]
_WORD_CLASS_BY_POS = {
    "VERB": "VERB",
    "AUX": "VERB",
    "NOUN": "NOUN",
    "PROPN": "NOUN",
    "ADJ": "ADJ",
    "ADV": "ADV",
}
_FIRST_WORD, _SECOND_WORD = 1, 2  # bit flags for a word's positions in multiword predicates


class Predicate(NamedTuple):
    """A lowercase lemma of one or more words, with one of `WORD_CLASSES`."""

    lemma: str
    word_class: str

    @property
    def pos(self) -> str | None:
        """The Universal Dependencies part of speech, or None for the class "OTHER"."""
        return None if self.word_class == "OTHER" else self.word_class

    def __str__(self) -> str:
        """Return the predicate as in "give up (verb)"."""
        return f"{self.lemma} ({self.word_class.lower()})"


@dataclass
class Occurrences:
    """The occurrences of a lexicon's predicates in a graph batch, in token order.

    Attributes:
        heads: The head token of each occurrence.
        predicates: The index of each occurrence's predicate in `Lexicon.predicates`.
        multiword: The tokens of each multiword occurrence, by its head token.
    """

    heads: IntArray
    predicates: IntArray
    multiword: dict[int, list[int]]

    def get_target_spans(self, graphs: GraphBatch, head: int) -> tuple[Span, ...]:
        """Return the character spans of an occurrence, with adjacent tokens merged.

        Args:
            graphs: The batch that was searched.
            head: The head token of the occurrence.
        """
        spans: list[Span] = []
        previous_token = None
        for token in self.multiword.get(head, [head]):
            start = spans.pop()[0] if previous_token == token - 1 else int(graphs.starts[token])
            spans.append((start, int(graphs.ends[token])))
            previous_token = token
        return tuple(spans)


class Lexicon:
    """A searchable set of predicates.

    Args:
        predicates: The predicates, which may repeat.

    Attributes:
        predicates: The distinct predicates, sorted.
        predicate_ids: The index of each predicate in `predicates`.
        has_multiword: Whether any predicate has several words.
        anchor_lemmas: The lemmas and first words. Every occurrence contains one of them.
    """

    def __init__(self, predicates: Iterable[Predicate]) -> None:
        """Index the predicates by lemma, and the multiword ones by their first two words."""
        self.predicates = sorted(set(predicates))
        self.predicate_ids = {predicate: index for index, predicate in enumerate(self.predicates)}
        lemmas = {lemma for lemma, _ in self.predicates}
        self._lemma_ids = {lemma: index for index, lemma in enumerate(lemmas)}
        # Indexed by lemma ID and word class. The last row is for unknown lemmas, whose ID is -1.
        self._id_table = np.full((len(lemmas) + 1, len(WORD_CLASSES)), -1)
        self._multiword: dict[tuple[str, str], list[tuple[list[str], int]]] = defaultdict(list)
        for (lemma, word_class), predicate_id in self.predicate_ids.items():
            self._id_table[self._lemma_ids[lemma], WORD_CLASSES.index(word_class)] = predicate_id
            if len(words := lemma.replace("-", " - ").split()) > 1:
                self._multiword[words[0], words[1]].append((words, predicate_id))
        first_words = {first_word for first_word, _ in self._multiword}
        self._word_flags = dict.fromkeys(first_words, _FIRST_WORD)
        for _, second_word in self._multiword:
            self._word_flags[second_word] = self._word_flags.get(second_word, 0) | _SECOND_WORD
        self.has_multiword = bool(self._multiword)
        self.anchor_lemmas = sorted(lemmas | first_words)

    def find_occurrences(self, graphs: GraphBatch) -> Occurrences:
        """Return every occurrence of the predicates. Of two that overlap, the longer is kept.

        Args:
            graphs: The batch to search.
        """
        word_classes = compute_word_classes(graphs)
        predicate_ids = self._id_table[graphs.lemmas.to_ids(self._lemma_ids), word_classes.codes]
        multiword: dict[int, list[int]] = {}
        used_tokens: set[int] = set()
        matches = sorted(self._match_multiword(graphs), key=lambda match: -len(match[0]))
        for tokens, predicate_id in matches:
            head = min(tokens, key=graphs.extents[0].__getitem__)
            classes = {self.predicates[predicate_id].word_class, word_classes[head]}
            is_compatible = len(classes) == 1 or classes.isdisjoint({"VERB", "AUX"})
            if is_compatible and used_tokens.isdisjoint(tokens):
                used_tokens.update(tokens)
                predicate_ids[tokens] = -1
                predicate_ids[head] = predicate_id
                multiword[head] = sorted(tokens)
        heads = np.flatnonzero(predicate_ids >= 0)
        return Occurrences(heads, predicate_ids[heads], multiword)

    def _match_multiword(self, graphs: GraphBatch) -> Iterable[tuple[list[int], int]]:
        """Yield the tokens and predicate ID of each multiword match."""
        if not self._multiword:
            return
        columns = graphs.lemmas, graphs.forms
        for first, second in self._find_word_pairs(graphs):
            word_pairs = {(left[first], right[second]) for left in columns for right in columns}
            for word_pair in sorted(word_pairs & self._multiword.keys()):
                for words, predicate_id in self._multiword[word_pair]:
                    tokens = _extend_match(graphs, [first, second], words[2:])
                    if len(set(tokens)) == len(words):
                        yield tokens, predicate_id

    def _find_word_pairs(self, graphs: GraphBatch) -> Iterable[tuple[int, int]]:
        """Pair each possible first word with the second words that follow it or depend on it."""
        flags = graphs.lemmas.to_ids(self._word_flags, 0) | graphs.forms.to_ids(self._word_flags, 0)
        first_tokens = np.flatnonzero(flags & _FIRST_WORD)
        sentence_ids = graphs.sentence_ids[first_tokens]
        second_tokens, first_indices = expand_ranges(
            graphs.offsets[sentence_ids], graphs.offsets[sentence_ids + 1]
        )
        first_tokens = first_tokens[first_indices]
        is_function_word = graphs.pos.is_in({"ADP", "ADV", "PART", "PRON"})[second_tokens]
        is_dependent = graphs.heads[second_tokens] == first_tokens
        is_dependent &= is_function_word | (second_tokens > first_tokens)
        is_second_word = flags[second_tokens] & _SECOND_WORD > 0
        mask = is_second_word & ((second_tokens == first_tokens + 1) | is_dependent)
        return zip(first_tokens[mask].tolist(), second_tokens[mask].tolist(), strict=True)


def get_word_class(pos: str) -> str:
    """Return the word class of a part of speech. "AUX" maps to "VERB".

    Args:
        pos: A Universal Dependencies part of speech.
    """
    return _WORD_CLASS_BY_POS.get(pos, "OTHER")


def compute_word_classes(graphs: GraphBatch) -> StringColumn:
    """Return each token's word class. A copula is "VERB", and only a verb's auxiliary is "AUX".

    Args:
        graphs: The batch.
    """
    codes = graphs.pos.map(lambda pos: WORD_CLASSES.index(get_word_class(pos)))
    codes[graphs.is_auxiliary & (codes == WORD_CLASSES.index("VERB"))] = WORD_CLASSES.index("AUX")
    return StringColumn(codes, WORD_CLASSES)


def extract_predicates(
    graphs: GraphBatch, heads: IntArray, annotations: Sequence[Annotation]
) -> list[Predicate]:
    """Return each annotation's predicate. Its own lemma and part of speech override the parser's.

    Args:
        graphs: The graphs of the annotated sentences.
        heads: The head token of each annotation's target.
        annotations: The annotations.
    """
    word_classes = compute_word_classes(graphs)
    predicates = []
    for head, annotation in zip(heads.tolist(), annotations, strict=True):
        lemma = annotation.lemma or " ".join(
            graphs.lemmas[token] for token in _find_target_tokens(graphs, head, annotation.target)
        )
        word_class = word_classes[head]
        if annotation.pos and not (word_class == "AUX" and annotation.pos in ("AUX", "VERB")):
            word_class = get_word_class(annotation.pos)
        predicates.append(Predicate(" ".join(lemma.lower().split()), word_class))
    return predicates


def _find_target_tokens(graphs: GraphBatch, head: int, target: Iterable[Span]) -> list[int]:
    sentence_id = graphs.sentence_ids[head]
    return [
        token
        for token in range(graphs.offsets[sentence_id], graphs.offsets[sentence_id + 1])
        if any(start < graphs.ends[token] and graphs.starts[token] < end for start, end in target)
    ]


def _extend_match(graphs: GraphBatch, tokens: list[int], words: list[str]) -> list[int]:
    """Match further `words`, each of which follows the last token or depends on a matched one."""
    sentence_end = graphs.offsets[graphs.sentence_ids[tokens[0]] + 1]
    for word in words:
        next_token = tokens[-1] + 1
        for token, head in enumerate(graphs.heads[next_token:sentence_end].tolist(), next_token):
            is_linked = token == next_token or head in tokens
            if is_linked and word in (graphs.lemmas[token], graphs.forms[token]):
                tokens.append(token)
                break
    return tokens
