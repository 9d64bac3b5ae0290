"""The frozen pretrained encoder, which embeds each word of a window, and its ONNX cache."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from rolecast.data.sentence import Span
from rolecast.labelers.encoder.runtime import create_session, is_gpu_available, is_int8_preferred
from rolecast.labelers.encoder.windows import Window, find_word_spans
from rolecast.utils.arrays import FloatArray, to_int_array
from rolecast.utils.cache import ensure_cache_directory
from rolecast.utils.files import verify_directory, write_directory
from rolecast.utils.logging import logger

GRAPH_FILENAME = "encoder.onnx"
TOKENIZER_FILENAME = "tokenizer.json"

_BATCH_SUBWORDS = 256  # a larger batch does not fit in the CPU cache
_MAX_CACHED_WINDOWS = 4_000  # about 300 MB
_NAME_BATCH_SIZE = 2048
_NAME_PREFIX = "the "  # makes a label's name a phrase
_STD_OFFSET = 0.05

EncoderFiles = tuple[bytes, bytes]
"""A serialized ONNX graph and its tokenizer's JSON."""

EncodeFunction = Callable[[Sequence[Window]], None]
"""A function that sets the `vectors` of windows."""

_WindowText = tuple[str, tuple[Span, ...]]
_ENCODING_CACHES: ContextVar[dict[object, dict[_WindowText, FloatArray]] | None] = ContextVar(
    "encoding_caches", default=None
)


class EncoderSpec(NamedTuple):
    """An encoder on the Hugging Face Hub.

    Attributes:
        name: The repository name.
        revision: The commit hash.
        layer_count: How many of the lowest layers are used.
        int8: Whether to quantize the encoder on processors where that is faster.
        adapter: Packed LoRA weights to merge into the encoder, if any.
    """

    name: str
    revision: str
    layer_count: int
    int8: bool = True
    adapter: bytes = b""


@dataclass(frozen=True)
class Backbone:
    """An encoder with standardized outputs. Fine-tuning never changes it.

    Attributes:
        source: A hub encoder, or the files of one that the model stores.
        mean: The mean that is subtracted from each word embedding.
        std: The standard deviation by which each word embedding is then divided.
    """

    source: EncoderSpec | EncoderFiles
    mean: FloatArray = field(default_factory=lambda: np.zeros(1, np.float32))
    std: FloatArray = field(default_factory=lambda: np.ones(1, np.float32))

    @property
    def uses_gpu(self) -> bool:
        """Whether inference runs on a GPU. A stored encoder exists only as a graph for the CPU."""
        return isinstance(self.source, EncoderSpec) and is_gpu_available()

    def fit_standardization(self, windows: Sequence[Window]) -> "Backbone":
        """Estimate `mean` and `std`.

        Args:
            windows: A sample of text.

        Returns:
            A copy of the backbone with the new statistics.
        """
        mean, std = compute_mean_std(windows, Backbone(self.source).encode)
        return replace(self, mean=mean, std=std)

    def encode(self, windows: Sequence[Window]) -> None:
        """Set the `vectors` of windows. Identical windows are encoded once.

        A window's vectors do not depend on the other windows.

        Args:
            windows: The windows to encode.
        """
        duplicates: dict[_WindowText, list[Window]] = {}
        for window in windows:
            text, word_spans = window.detokenize()
            duplicates.setdefault((text, tuple(word_spans)), []).append(window)
        for key, vectors in self._iter_cached_vectors(list(duplicates)):
            vectors -= self.mean
            vectors /= self.std
            for window in duplicates[key]:
                window.vectors = vectors

    def _iter_cached_vectors(
        self, keys: list[_WindowText]
    ) -> Iterator[tuple[_WindowText, FloatArray]]:
        """Like `_iter_vectors`, but read and fill the cache of a `cache_encodings` block."""
        if (caches := _ENCODING_CACHES.get()) is None:
            yield from self._iter_vectors(keys)
            return
        cache = caches.setdefault(self.source, {})
        yield from ((key, cache[key].copy()) for key in keys if key in cache)
        for key, vectors in self._iter_vectors([key for key in keys if key not in cache]):
            if len(cache) < _MAX_CACHED_WINDOWS:
                cache[key] = vectors.copy()
            yield key, vectors

    def _iter_vectors(self, keys: list[_WindowText]) -> Iterator[tuple[_WindowText, FloatArray]]:
        """Yield each window's word embeddings before standardization, in any order."""
        session, tokenizer = _load_session_and_tokenizer(self.source, self.uses_gpu)
        encodings = [tokenizer.encode(text) for text, _ in keys]
        for index, states in _iter_states(session, [encoding.ids for encoding in encodings]):
            offsets = encodings[index].offsets
            # Subwords past the encoder's limit, as in a very long URL, are encoded separately.
            for overflow in encodings[index].overflowing:
                ((_, overflow_states),) = _iter_states(session, [overflow.ids])
                states = np.concatenate([states, overflow_states])
                offsets += overflow.offsets
            yield keys[index], compute_pooling_weights(keys[index][1], offsets) @ states

    def encode_names(self, names: Sequence[str]) -> FloatArray:
        """Embed the names or definitions of labels.

        Args:
            names: Short texts.

        Returns:
            A vector for each text.
        """
        return compute_name_vectors(names, self.encode, len(self.mean))


@contextmanager
def cache_encodings() -> Iterator[None]:
    """Keep the encoder's output in memory, for several models that read the same sentences.

    Yields:
        Nothing. The cache applies to the current thread until the outermost block ends, and does
        not change any result.
    """
    caches = _ENCODING_CACHES.get()
    token = _ENCODING_CACHES.set({} if caches is None else caches)
    try:
        yield
    finally:
        _ENCODING_CACHES.reset(token)


def compute_mean_std(
    windows: Sequence[Window], encode: EncodeFunction
) -> tuple[FloatArray, FloatArray]:
    """Compute the statistics that keep an encoder's outlier dimensions from dominating.

    Args:
        windows: A sample of text, which is not modified.
        encode: The encoder.

    Returns:
        The mean and the smoothed standard deviation of each dimension.
    """
    copies = [Window(window.text, window.words) for window in windows]
    encode(copies)
    vectors = np.concatenate([window.vectors for window in copies], dtype=np.float32)
    return vectors.mean(0), vectors.std(0) + _STD_OFFSET


def compute_name_vectors(names: Sequence[str], encode: EncodeFunction, width: int) -> FloatArray:
    """Embed each name or definition as the mean of its words' embeddings within a phrase.

    Args:
        names: Short texts.
        encode: The encoder.
        width: The encoder's output width.

    Returns:
        An array of shape (name, `width`).
    """
    vectors = []
    for start in range(0, len(names), _NAME_BATCH_SIZE):
        texts = [_NAME_PREFIX + name for name in names[start : start + _NAME_BATCH_SIZE]]
        windows = [Window(text, find_word_spans(text)) for text in texts]
        encode(windows)
        for window in windows:
            name_vectors = window.vectors[1:] if len(window.words) > 1 else window.vectors
            vectors.append(name_vectors.mean(0, np.float32))
    return np.array(vectors, np.float32).reshape(len(names), width)


def compute_pooling_weights(words: Sequence[Span], subwords: Sequence[Span]) -> FloatArray:
    """Compute the matrix that averages subword states into word embeddings.

    Args:
        words: The character spans of the words.
        subwords: The character spans of the subwords.

    Returns:
        An array of shape (word, subword), uniform over the subwords that overlap each word.
    """
    word_spans, subword_spans = (
        to_int_array(chain.from_iterable(spans)).reshape(-1, 2) for spans in (words, subwords)
    )
    overlaps = (subword_spans[:, 0] < word_spans[:, 1:]) & (word_spans[:, :1] < subword_spans[:, 1])
    return np.asarray(overlaps / np.maximum(overlaps.sum(1, keepdims=True), 1), np.float32)


def prepare_encoder(spec: EncoderSpec) -> Path:
    """Download a hub encoder and convert it to ONNX, unless it is cached.

    Args:
        spec: The encoder.

    Returns:
        The cache directory that holds its graph and tokenizer.

    Raises:
        RolecastError: If the download fails, or the cached files are damaged.
    """
    int8 = spec.int8 and is_int8_preferred()
    precision = "int8" if int8 else "32"  # not "8", which earlier releases gave full-range weights
    short_name = spec.name.rpartition("/")[2]
    cache_key = f"{short_name}-{spec.revision[:12]}-{spec.layer_count}x{precision}"
    if spec.adapter:
        cache_key += f"-{hashlib.sha256(spec.adapter).hexdigest()[:12]}"
    directory = ensure_cache_directory("encoders") / cache_key
    if not directory.is_dir():
        with FileLock(directory.with_name("download.lock")):
            if not directory.is_dir():
                logger.info("Downloading and converting the encoder %s for first use.", spec.name)
                from rolecast.labelers.encoder.training import export  # imports PyTorch

                files = export.export_encoder(*export.load_encoder(spec), int8=int8)
                with write_directory(directory, "encoder") as temporary_directory:
                    write_encoder_files(files, temporary_directory)
    verify_directory(directory, "Delete this directory, and the encoder will be converted again.")
    return directory


def write_encoder_files(files: EncoderFiles, directory: Path) -> None:
    """Write an encoder's graph and tokenizer.

    Args:
        files: Their contents.
        directory: An existing output directory.
    """
    graph, tokenizer = files
    (directory / GRAPH_FILENAME).write_bytes(graph)
    (directory / TOKENIZER_FILENAME).write_bytes(tokenizer)


def read_encoder_files(directory: Path) -> EncoderFiles:
    """Read an encoder's graph and tokenizer.

    Args:
        directory: The directory that `write_encoder_files` wrote to.

    Returns:
        Their contents.
    """
    return (directory / GRAPH_FILENAME).read_bytes(), (directory / TOKENIZER_FILENAME).read_bytes()


@lru_cache(maxsize=3)
def _load_session_and_tokenizer(
    source: EncoderSpec | EncoderFiles, uses_gpu: bool
) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    if not isinstance(source, EncoderSpec):
        graph, tokenizer = source
        return create_session(graph), Tokenizer.from_buffer(tokenizer)
    if uses_gpu:
        from rolecast.labelers.encoder.training.torch_sessions import TorchEncoderSession

        session = TorchEncoderSession(source)
        return session, session.tokenizer
    directory = prepare_encoder(source)
    tokenizer_path = str(directory / TOKENIZER_FILENAME)
    return create_session(directory / GRAPH_FILENAME), Tokenizer.from_file(tokenizer_path)


def _iter_states(session: Any, token_ids: Sequence[list[int]]) -> Iterator[tuple[int, FloatArray]]:
    """Yield the index of each text with its states, of shape (subword, width)."""
    # A batch holds texts of one length, because padding costs time and changes the rounding.
    indices_by_length: dict[int, list[int]] = {}
    for index, ids in enumerate(token_ids):
        indices_by_length.setdefault(len(ids), []).append(index)
    for length, indices in indices_by_length.items():
        batch_size = _BATCH_SUBWORDS // max(1, length) + 1
        for start in range(0, len(indices), batch_size):
            batch = indices[start : start + batch_size]
            ids_array = np.array([token_ids[index] or [0] for index in batch], np.int64)
            (states,) = session.run(None, {"pieces": ids_array, "mask": np.ones_like(ids_array)})
            yield from zip(batch, states[:, :length], strict=True)
