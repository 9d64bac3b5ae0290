"""Pretrained word vectors, reduced in dimension for the networks."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from rolecast.errors import RolecastError
from rolecast.lexicon.vectors import PipelineVectors, l2_normalize_rows
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.utils.arrays import FloatArray, IntArray, compute_offsets

_WIDTH = 128
_NORM = 3.0
_PCA_SAMPLE_SIZE = 20_000
_WHITENING_EXPONENT = 0.25  # 0.5 would whiten fully
_WORD_PATTERN = re.compile(r"[^\W\d_]+")


class WordEmbeddings:
    """Pretrained vectors, centered and projected onto their principal components."""

    def __init__(self, pipeline: str | None, projection: FloatArray) -> None:
        """Wrap a fitted projection.

        Args:
            pipeline: The spaCy pipeline that holds the vectors, or None for embeddings of width 0.
            projection: The mean vector, followed by one row per component.
        """
        self.pipeline = pipeline
        self.projection = projection

    @classmethod
    def fit(cls, pipeline: str | None) -> Self:
        """Return embeddings whose projection is fitted on the most frequent words.

        Args:
            pipeline: The spaCy pipeline that holds the vectors, or None.
        """
        if pipeline is None:
            return cls(None, np.zeros((1, 0), np.float32))
        sample = PipelineVectors(pipeline).get_most_frequent(_PCA_SAMPLE_SIZE)
        centered = sample - sample.mean(0)
        variances, components = np.linalg.eigh(centered.T @ centered / len(sample))
        scaled = components / np.maximum(variances, 1e-9) ** _WHITENING_EXPONENT
        top_components = scaled[:, ::-1][:, :_WIDTH].T
        return cls(pipeline, np.vstack([sample.mean(0), top_components]).astype(np.float32))

    def relocate(self, pipeline: str) -> None:
        """Read the vectors from another copy of the same pipeline.

        Args:
            pipeline: The new name or directory of the pipeline.

        Raises:
            RolecastError: If its vectors are not those that the projection was fitted on.
        """
        self._vectors = self._load_vectors(pipeline)
        self.pipeline = pipeline

    def embed_words(self, words: Sequence[str]) -> FloatArray:
        """Return one row per word, and a last row of zeros that the index -1 selects.

        Args:
            words: The words to embed. One without a vector gets zeros.
        """
        mean, components = self.projection[0], self.projection[1:]
        embeddings = np.zeros((len(words) + 1, len(components)), np.float32)
        if self._vectors:
            vectors = self._vectors.lookup(words)
            rows = np.flatnonzero(vectors.any(1))
            embeddings[rows] = l2_normalize_rows((vectors[rows] - mean) @ components.T)
        return embeddings * np.float32(_NORM)

    def embed_names(self, names: Sequence[str]) -> FloatArray:
        """Return the sum of each name's word embeddings, divided by the root of their count.

        Args:
            names: Frame names, role names or lemmas, such as `Body_part`.
        """
        word_lists = [split_name(name) or [""] for name in names]
        vectors = self.embed_words([word for words in word_lists for word in words])[:-1]
        offsets = compute_offsets(map(len, word_lists))
        sums = np.add.reduceat(vectors, offsets[:-1])
        return np.asarray(sums / np.sqrt(np.diff(offsets))[:, None], np.float32)

    @cached_property
    def _vectors(self) -> PipelineVectors | None:
        return None if self.pipeline is None else self._load_vectors(self.pipeline)

    def _load_vectors(self, pipeline: str) -> PipelineVectors:
        """Load the vectors, using the stored mean as a fingerprint of the table."""
        vectors = PipelineVectors(pipeline)
        sample, mean = vectors.get_most_frequent(_PCA_SAMPLE_SIZE), self.projection[0]
        if sample.shape[1:] != mean.shape or not np.allclose(sample.mean(0), mean, atol=1e-4):
            raise RolecastError(
                f"The word vectors of {pipeline} are not those that this model was trained with. "
                "Use the original pipeline, or train the model again."
            )
        return vectors


def split_name(name: str) -> list[str]:
    """Return the lowercase alphabetic words of a name.

    Args:
        name: A frame or role name, such as `Body_part`.
    """
    return _WORD_PATTERN.findall(name.lower())


def get_lemma_ids(graphs: GraphBatch, tokens: IntArray) -> IntArray:
    """Return each token's index in `graphs.lemmas.values`, or -1 for a missing token.

    Args:
        graphs: The parsed sentences.
        tokens: Token indices, or -1 for a missing token.
    """
    return np.where(tokens >= 0, graphs.lemmas.codes[tokens], -1)
