"""Corpus statistics that tell names from common words, and people from places."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from rolecast.utils.arrays import FloatArray

_FILENAME = "words.safetensors"
_UINT8_MAX = 255


class WordStatistics(NamedTuple):
    """Smoothed shares in [0, 1] of a word's occurrences. All but the first two count only names.

    Attributes:
        lowercase: Written in lowercase, among the occurrences that do not start a sentence.
        frequency: The logarithm of the number of occurrences, scaled.
        he: The next pronoun is a form of "he", among the occurrences that a pronoun follows.
        she: The same for "she".
        it: The same for "it".
        they: The same for "they".
        after_article: The name follows "the".
        after_locative: The name follows "in" or "at".
        given_name: It precedes a surname, among the distinct names that contain it.
        subject: The name precedes "'s", "who" or a verb in the past tense.
    """

    lowercase: float = 0.0
    frequency: float = 0.0
    he: float = 0.0
    she: float = 0.0
    it: float = 0.0
    they: float = 0.0
    after_article: float = 0.0
    after_locative: float = 0.0
    given_name: float = 0.0
    subject: float = 0.0


class NameLexicon:
    """The `WordStatistics` of each word, whatever its letter case."""

    def __init__(self, words: Sequence[str], statistics: FloatArray) -> None:
        """Index the words.

        Args:
            words: Lowercase words.
            statistics: A row for each word, with a column for each field of `WordStatistics`.
        """
        self._rows = dict(zip(words, range(len(words)), strict=True))
        self._statistics = statistics

    def __getitem__(self, word: str) -> WordStatistics:
        row = self._rows.get(word.lower().rstrip("."))
        return WordStatistics() if row is None else WordStatistics(*self._statistics[row].tolist())

    def save(self, directory: Path) -> None:
        """Write the lexicon with 8-bit precision.

        Args:
            directory: An existing output directory.
        """
        arrays = {
            "words": np.frombuffer("\n".join(self._rows).encode(), np.uint8),
            "statistics": np.round(self._statistics * _UINT8_MAX).astype(np.uint8),
        }
        save_file(arrays, directory / _FILENAME)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read a lexicon.

        Args:
            directory: The directory that `save` wrote to.

        Returns:
            The lexicon.
        """
        arrays = load_file(directory / _FILENAME)
        words = arrays["words"].tobytes().decode().split("\n")
        return cls(words, arrays["statistics"] / np.float32(_UINT8_MAX))
