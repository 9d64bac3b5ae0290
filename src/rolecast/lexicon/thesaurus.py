"""The synonyms and opposites of English predicates, from a bundled graph of word senses.

FrameNet has one frame for *rise* and *fall*, and for *marry* and *divorce*, so the pretrained sense
embeddings cannot separate them. WordNet's and PropBank's relations can.
"""

import json
import lzma
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from rolecast.utils.files import verify_directory

THESAURUS_DIRECTORY = Path(__file__).parents[1] / "models" / "thesaurus"
MAX_TYPICALITY = 9

_FILENAME = "senses.json.xz"
# A path's score is the product of its edges' weights and of the typicality of its two end senses.
_HYPONYM_WEIGHT, _EQUIVALENT_WEIGHT, _HYPERNYM_WEIGHT = 0.8, 0.8, 0.45
_ANTONYM_HYPERNYM_WEIGHT = 0.6
_SIBLING_WEIGHT = 0.7
_MAX_SIBLINGS = 60  # a hypernym with more hyponyms, such as `change`, has almost no meaning
_MAX_PATH_LENGTH = 3
_MIN_PATH_SCORE = 0.1

_Key = TypeVar("_Key", int, str)


class Sense(NamedTuple):
    """A WordNet synset or a PropBank roleset. Senses refer to each other by index.

    Attributes:
        lemmas: Its lemmas, each with how typical this sense is of it, from 1 to `MAX_TYPICALITY`.
        hypernyms: The more general senses.
        equivalents: The same meaning in another word class or diathesis.
        antonyms: Opposites, converses and reversals.
    """

    lemmas: dict[str, int]
    hypernyms: list[int]
    equivalents: list[int]
    antonyms: list[int]


class Relatives(NamedTuple):
    """The lemmas that are related to one lemma, each with a score in (0, 1].

    Attributes:
        synonyms: Synonyms, derivations, hyponyms and direct hypernyms, including the lemma itself.
        opposites: Antonyms, and their synonyms, derivations and hyponyms.
    """

    synonyms: dict[str, float]
    opposites: dict[str, float]


class Thesaurus:
    """A graph of word senses.

    Args:
        senses: The nodes. An equivalent or an antonym must be listed by only one of its two senses.
    """

    def __init__(self, senses: list[Sense]) -> None:
        """Index the senses by lemma, and add the reverse of each edge."""
        self.senses = senses
        self._by_lemma: dict[str, list[int]] = defaultdict(list)
        self._hypernyms = {index: sense.hypernyms for index, sense in enumerate(senses)}
        self._hyponyms: dict[int, list[int]] = defaultdict(list)
        self._equivalents: dict[int, list[int]] = defaultdict(list)
        self._antonyms: dict[int, list[int]] = defaultdict(list)
        for index, sense in enumerate(senses):
            for lemma in sense.lemmas:
                self._by_lemma[lemma].append(index)
            for hypernym in sense.hypernyms:
                self._hyponyms[hypernym].append(index)
            for edges, others in (
                (self._equivalents, sense.equivalents),
                (self._antonyms, sense.antonyms),
            ):
                for other in others:
                    edges[index].append(other)
                    edges[other].append(index)

    def __contains__(self, lemma: str) -> bool:
        """Return whether `lemma` has a sense."""
        return lemma in self._by_lemma

    def find_relatives(self, lemma: str) -> Relatives:
        """Score the synonyms and opposites of a lemma.

        Args:
            lemma: A lowercase lemma, with a space between its words.

        Returns:
            Its relatives, which are empty for an unknown lemma.
        """
        own = self._score_senses(lemma)
        equivalent = merge_by_maximum(
            [*own.items(), *_follow_edges(own, self._equivalents, _EQUIVALENT_WEIGHT)]
        )
        general = _follow_edges(equivalent, self._hypernyms, _HYPERNYM_WEIGHT)
        # The antonyms of `increase` are opposites of its hyponyms too.
        anchors = merge_by_maximum(
            [*equivalent.items(), *_follow_edges(equivalent, self._hypernyms, _HYPONYM_WEIGHT)]
        )
        antonyms = merge_by_maximum(_follow_edges(anchors, self._antonyms, 1))
        # A hypernym of both a sense and its antonym, such as `change`, implies neither.
        neutral = _follow_edges(antonyms, self._hypernyms, _ANTONYM_HYPERNYM_WEIGHT)
        similar = self._spread_scores(own)
        indirect = _follow_edges(similar, self._antonyms, 1)
        return Relatives(
            self._score_lemmas([*similar.items(), *general]),
            self._score_lemmas([*self._spread_scores(antonyms).items(), *neutral, *indirect]),
        )

    def find_siblings(self, lemmas: Iterable[str]) -> dict[str, float]:
        """Generalize from several lemmas: *bake* and *fry* are ways to cook, and so is *grill*.

        Args:
            lemmas: Lemmas that are not synonyms of each other.

        Returns:
            The scores of the hypernyms that two of them share, and of those hypernyms' hyponyms.
        """
        supports: dict[int, list[float]] = defaultdict(list)
        for lemma in lemmas:
            hypernyms = _follow_edges(self._score_senses(lemma), self._hypernyms, _SIBLING_WEIGHT)
            for index, score in merge_by_maximum(hypernyms).items():
                supports[index].append(score)
        shared = {
            index: sorted(scores)[-2]
            for index, scores in supports.items()
            if len(scores) > 1 and len(self._hyponyms[index]) <= _MAX_SIBLINGS
        }
        return self._score_lemmas(self._spread_scores(shared).items())

    def _score_senses(self, lemma: str) -> dict[int, float]:
        return {
            index: self.senses[index].lemmas[lemma] / MAX_TYPICALITY
            for index in self._by_lemma.get(lemma, ())
        }

    def _spread_scores(self, initial: dict[int, float]) -> dict[int, float]:
        """Score each sense by its best path of hyponym and equivalent edges from `initial`."""
        scores, frontier = dict(initial), initial
        for _ in range(_MAX_PATH_LENGTH):
            reached = merge_by_maximum(
                [
                    *_follow_edges(frontier, self._hyponyms, _HYPONYM_WEIGHT),
                    *_follow_edges(frontier, self._equivalents, _EQUIVALENT_WEIGHT),
                ]
            )
            frontier = {
                index: score
                for index, score in reached.items()
                if score > scores.get(index, _MIN_PATH_SCORE)
            }
            scores |= frontier
        return scores

    def _score_lemmas(self, scores: Iterable[tuple[int, float]]) -> dict[str, float]:
        return merge_by_maximum(
            (lemma, score * typicality / MAX_TYPICALITY)
            for index, score in scores
            for lemma, typicality in self.senses[index].lemmas.items()
        )

    def save(self, directory: Path) -> None:
        """Write the graph by columns, with relative indices, which compress best.

        Args:
            directory: An existing output directory.
        """
        columns = [
            ["|".join(sense.lemmas) for sense in self.senses],
            ["".join(map(str, sense.lemmas.values())) for sense in self.senses],
            *(
                [[other - index for other in others] for index, others in enumerate(column)]
                for column in list(zip(*self.senses, strict=True))[1:]
            ),
        ]
        content = json.dumps(columns, separators=(",", ":")).encode()
        (directory / _FILENAME).write_bytes(lzma.compress(content, preset=9 | lzma.PRESET_EXTREME))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read a graph.

        Args:
            directory: The directory that `save` wrote to.

        Returns:
            The thesaurus.
        """
        columns = json.loads(lzma.decompress((directory / _FILENAME).read_bytes()))
        return cls(
            [
                Sense(
                    dict(zip(lemmas.split("|"), map(int, typicalities), strict=True)),
                    *([index + offset for offset in offsets] for offsets in edges),
                )
                for index, (lemmas, typicalities, *edges) in enumerate(zip(*columns, strict=True))
            ]
        )


@cache
def load_thesaurus() -> Thesaurus:
    """Load the bundled thesaurus.

    Returns:
        The cached thesaurus.

    Raises:
        RolecastError: If its files are damaged.
    """
    verify_directory(THESAURUS_DIRECTORY, "Install rolecast again.")
    return Thesaurus.load(THESAURUS_DIRECTORY)


def _follow_edges(
    scores: dict[int, float], edges: Mapping[int, list[int]], weight: float
) -> Iterator[tuple[int, float]]:
    return (
        (other, score * weight) for index, score in scores.items() for other in edges.get(index, ())
    )


def merge_by_maximum(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    """Collect scores by key.

    Args:
        pairs: Keys, which may repeat, with positive scores.

    Returns:
        The highest score of each key.
    """
    merged: dict[_Key, float] = {}
    for key, score in pairs:
        merged[key] = max(score, merged.get(key, 0))
    return merged
