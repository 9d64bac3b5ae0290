"""Word vectors, and a fast reader for those of spaCy pipelines."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numpy as np

from rolecast.errors import RolecastError
from rolecast.syntax.parser import DEFAULT_PARSER, resolve_parser_name
from rolecast.utils.arrays import FloatArray, to_int_array
from rolecast.utils.downloads import resolve_pipeline_directory

# The default parser's table is pruned, and maps most verbs to the vector of another word.
DEFAULT_VECTORS = "en_core_web_lg"


class WordVectors(Protocol):
    """A source of word vectors."""

    def lookup(self, words: Sequence[str]) -> FloatArray:
        """Look up word vectors.

        Args:
            words: The words to look up.

        Returns:
            An L2-normalized row per word, or zeros for a word without a vector.
        """


@dataclass(frozen=True)
class PipelineVectors:
    """The pretrained vectors of a spaCy pipeline.

    Attributes:
        pipeline: The name or directory of the pipeline.
    """

    pipeline: str

    def lookup(self, words: Sequence[str]) -> FloatArray:
        """Look up word vectors, trying the capitalized form of a word that is missing.

        Args:
            words: The words to look up.

        Returns:
            An L2-normalized row per word, or zeros for a word without a vector.
        """
        from spacy.strings import hash_string  # type: ignore[attr-defined]

        table = _load_table(self.pipeline)
        if floret := _load_floret_vectors(self.pipeline):
            return l2_normalize_rows(floret.get_batch(list(words)).reshape(-1, table.shape[1]))
        get_row = _load_row_index(self.pipeline).get
        rows = to_int_array(get_row(hash_string(word), -1) for word in words)
        for index in np.flatnonzero(rows < 0).tolist():
            rows[index] = get_row(hash_string(words[index].capitalize()), -1)
        vectors = l2_normalize_rows(table[rows])
        vectors[rows < 0] = 0
        return vectors

    def get_most_frequent(self, count: int) -> FloatArray:
        """Return the first rows of the table, which spaCy orders by frequency, L2-normalized.

        Args:
            count: The maximum number of rows.
        """
        return l2_normalize_rows(_load_table(self.pipeline)[:count])


def load_pretrained_vectors(name: str | None, parser: str | None) -> PipelineVectors | None:
    """Load the vectors of the pipeline `name`, or else the default vectors for `parser`.

    Args:
        name: The name or directory of a spaCy pipeline, or None.
        parser: The pipeline that parses the text, or None.

    Returns:
        The vectors, or None if `name` is None and `parser` has none.

    Raises:
        RolecastError: If the pipeline `name` has no vectors.
    """
    default = DEFAULT_VECTORS if parser == DEFAULT_PARSER else parser
    pipeline = resolve_parser_name(name) or default
    if pipeline and _load_table(pipeline).size:
        return PipelineVectors(pipeline)
    if name:
        raise RolecastError(
            f"The pipeline {name} has no word vectors. Try vectors={DEFAULT_VECTORS}."
        )
    return None


def l2_normalize_rows(matrix: FloatArray) -> FloatArray:
    """Scale each row to length 1.

    Args:
        matrix: A two-dimensional array.

    Returns:
        A float32 copy, in which rows of zeros are unchanged.
    """
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    return np.asarray(matrix / np.maximum(norms, 1e-12), np.float32)


@cache
def _load_table(pipeline: str) -> FloatArray:
    """Memory-map the vector table, so that workers share it and read only the rows in use."""
    path = resolve_pipeline_directory(pipeline) / "vocab" / "vectors"
    return np.asarray(np.load(path, mmap_mode="r"))


@cache
def _load_row_index(pipeline: str) -> dict[int, int]:
    """Load the mapping from spaCy's string hashes to rows of the table."""
    import srsly

    path = resolve_pipeline_directory(pipeline) / "vocab" / "key2row"
    row_index: dict[int, int] = srsly.read_msgpack(path)
    return row_index


@cache
def _load_floret_vectors(pipeline: str) -> Any:
    """Load spaCy's `Vectors` for a floret (subword) table, or return None for any other table."""
    from spacy.strings import StringStore
    from spacy.vectors import Vectors

    directory = resolve_pipeline_directory(pipeline) / "vocab"
    if json.loads((directory / "vectors.cfg").read_bytes()).get("mode") != "floret":
        return None
    return Vectors(strings=StringStore()).from_disk(directory, exclude=["strings"])
