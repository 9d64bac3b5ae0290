"""A reader for WordNet's database files. It seeks by byte offset, and so starts without delay."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from rolecast.syntax.predicates import Predicate

_FILE_SUFFIXES = {"VERB": "verb", "NOUN": "noun", "ADJ": "adj", "ADV": "adv"}
_SYNSET_TYPES = {"VERB": "v", "NOUN": "n", "ADJ": "as", "ADV": "r"}
_HYPERNYM_POINTER = "@"
# Verb group, also see, antonym, entailment, cause and similar to.
_RELATED_POINTERS = {"$", "^", "!", "*", ">", "&"}
_FIELDS_PER_POINTER = 4  # symbol, synset offset, synset type, source/target


class Synset(NamedTuple):
    """One sense in WordNet.

    Attributes:
        name: A unique ID: the word class and the byte offset.
        topic: The number of the lexicographer file, such as that of the verbs of motion.
        hypernyms: The names of the direct hypernyms.
        related: The names of the synsets linked by any of `_RELATED_POINTERS`.
        definition: The gloss without its examples.
    """

    name: str
    topic: str
    hypernyms: tuple[str, ...]
    related: tuple[str, ...]
    definition: str


class WordNet:
    """An installed WordNet database."""

    def __init__(self, directory: Path) -> None:
        """Open the database lazily.

        Args:
            directory: The directory of the `index.*` and `data.*` files.
        """
        self.directory = directory

    def get_synsets(self, predicate: Predicate) -> list[Synset]:
        """Return the synsets of a word, most frequent first.

        Args:
            predicate: The lemma and word class to look up.
        """
        suffix = _FILE_SUFFIXES.get(predicate.word_class)
        if not suffix:
            return []
        index = _load_index(self.directory / f"index.{suffix}")
        fields = index.get(predicate.lemma.replace(" ", "_"), "").split()
        offsets = fields[-int(fields[1]) :] if fields else []
        return [self._read_synset(predicate.word_class, offset) for offset in offsets]

    def _read_synset(self, word_class: str, offset: str) -> Synset:
        data = _load_data(self.directory / f"data.{_FILE_SUFFIXES[word_class]}")
        line = data[int(offset) : data.index(b"\n", int(offset))].decode()
        record, _, gloss = line.partition("|")
        # The fields are: offset, topic, type, word count in hexadecimal, two fields per word,
        # pointer count, and the pointers.
        _, topic, _, word_count, *fields = record.split()
        pointer_count, *fields = fields[2 * int(word_count, 16) :]
        pointers = [
            (fields[start], word_class + fields[start + 1])
            for start in range(0, _FIELDS_PER_POINTER * int(pointer_count), _FIELDS_PER_POINTER)
            if fields[start + 2] in _SYNSET_TYPES[word_class]
        ]
        return Synset(
            name=word_class + offset,
            topic=topic,
            hypernyms=tuple(name for symbol, name in pointers if symbol == _HYPERNYM_POINTER),
            related=tuple(name for symbol, name in pointers if symbol in _RELATED_POINTERS),
            definition=gloss.partition('"')[0],
        )


@cache
def _load_data(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _load_index(path: Path) -> dict[str, str]:
    entries = (line.partition(" ") for line in path.read_text("utf-8").splitlines())
    return {lemma: entry for lemma, _, entry in entries}
