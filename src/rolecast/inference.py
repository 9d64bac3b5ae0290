"""Label a stream of sentences on worker processes, in chunks that a rerun can reuse."""

import hashlib
import json
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import astuple, dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from rolecast import __version__, formats
from rolecast.conversion import write
from rolecast.data.sentence import Sentence
from rolecast.formats.jsonl import from_record, to_record
from rolecast.labelers.encoder.runtime import has_cuda_driver
from rolecast.labelers.encoder.shared_embeddings import bind_shared_directory
from rolecast.model import (
    DEFAULT_BATCH_SIZE,
    Model,
    iter_batches,
    load,
    resolve_model_source,
    validate_prediction_options,
)
from rolecast.postprocessing import postprocess_sentences
from rolecast.postprocessing.documents import Document
from rolecast.syntax.parser import resolve_parser_name
from rolecast.utils.cache import ensure_cache_directory
from rolecast.utils.files import is_stream, validate_output_file, write_text
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers, iter_bursts
from rolecast.utils.process import use_single_thread

Chunk = list[Sentence]

_MAX_BURST_SIZE = 4 * DEFAULT_BATCH_SIZE
_GPU_WORKER_COUNT = 2  # each holds a CUDA context and a copy of the encoder


@dataclass(frozen=True)
class _PredictionConfig:
    given: str | None
    parser: str | None = None
    min_confidence: float = 0.0
    postprocess: bool = False
    references: bool = False

    def predict_chunk(self, model: Model, chunk: Chunk, document: Document) -> Chunk:
        model = model.with_parser(self.parser)
        predictions = model.predict(chunk, self.given, min_confidence=self.min_confidence)
        if not self.postprocess:
            return predictions
        config = model.configure_postprocessing(self.given, self.references)
        return list(postprocess_sentences(predictions, config, document.copy()))


class _ChunkTask:
    """Labels one chunk on a worker, and caches the result in `chunk_directory` if that is set."""

    def __init__(
        self,
        source: str | Path,
        config: _PredictionConfig,
        single_thread: bool,
        chunk_directory: Path | None,
    ) -> None:
        self.source = source
        self.model_key = _compute_model_key(source)
        self.config = config
        self.single_thread = single_thread
        self.chunk_directory = chunk_directory

    def __call__(self, chunk: Chunk, document: Document) -> Chunk:
        if self.chunk_directory is None:
            return self._predict_chunk(chunk, document)
        records = list(map(to_record, chunk))
        key = _hash_json([self.model_key, astuple(self.config), vars(document), records])
        path = self.chunk_directory / f"{key}.json"
        with suppress(FileNotFoundError, ValueError):
            return list(map(from_record, json.loads(path.read_bytes())))
        predictions = self._predict_chunk(chunk, document)
        self.chunk_directory.mkdir(0o700, exist_ok=True)  # A concurrent run may have removed it.
        write_text(path, json.dumps(list(map(to_record, predictions))))
        return predictions

    def _predict_chunk(self, chunk: Chunk, document: Document) -> Chunk:
        with use_single_thread() if self.single_thread else nullcontext():
            model = _load_cached_model(self.source, self.model_key)
            return self.config.predict_chunk(model, chunk, document)


def label(
    model: str | Path | Model,
    data: formats.Data,
    output: str | Path | None = None,
    *,
    given: str | None = None,
    min_confidence: float = 0,
    references: bool = True,
    parser: str | None = None,
    format: str | None = None,
    to: str | None = None,
    column: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Sentence]:
    """Label sentences with frames and roles. An interrupted run into a file resumes when repeated.

    Args:
        model: A directory or a bundled model's name, which runs on the workers, or a loaded
            `Model`, which runs in this process.
        data: Anything that `rolecast.read` accepts.
        output: The file to write, "-" for standard output, or None to return the sentences.
        given: "targets" or "frames" to keep those of the input, or None to predict them.
        min_confidence: Annotations and roles with a lower confidence are omitted.
        references: Whether pronouns, definite phrases and short names get a `referent`.
        parser: A spaCy pipeline that replaces the parser of a tree labeler.
        format: The input format. By default it is detected.
        to: The output format. By default it follows from the extension of `output`.
        column: The column of a table or of JSON Lines that holds raw text.
        workers: The number of processes. The default is one per core, or two on a GPU.
        executor: An executor, such as Dask's, to use in place of local processes.

    Returns:
        An iterator over the labeled sentences, which is empty if `output` is set.

    Raises:
        RolecastError: If the model or the input cannot be read, an option is invalid, or
            `output` cannot be written.
    """
    validate_prediction_options(given, min_confidence)
    config = _PredictionConfig(
        given,
        resolve_parser_name(parser),
        float(min_confidence),
        postprocess=True,
        references=references,
    )
    worker_pool = Workers(workers, executor)
    source = model if isinstance(model, Model) else resolve_model_source(model)
    if output is not None:
        formats.validate_destination(output, to, data)
        if Path(output).is_file():
            validate_output_file(output, [source, config.parser])
    sentences = formats.read(data, format=format, column=column)
    is_piped = any(path == "-" or is_stream(path) for path in formats.list_input_paths(data))
    bursts = iter_bursts(sentences, _MAX_BURST_SIZE) if is_piped else [sentences]

    chunk_directory = None
    if not isinstance(source, Model):
        if output is not None and output != "-" and not is_stream(output) and not is_piped:
            chunk_directory = _ensure_chunk_directory(Path(output).resolve())
        task = _ChunkTask(source, config, workers == 1, chunk_directory)
        worker_pool = _limit_gpu_workers(worker_pool, source)

    def iter_predictions() -> Iterator[Chunk]:
        document = Document()
        for burst in bursts:
            tasks = _attach_context(iter_batches(burst, DEFAULT_BATCH_SIZE), document)
            if isinstance(source, Model):
                yield from (config.predict_chunk(source, *arguments) for arguments in tasks)
            else:
                yield from worker_pool.map(task, tasks, "Labeling")
            if output == "-":
                sys.stdout.flush()  # The input has paused, perhaps to wait for this output.

    predictions = _log_summary(iter_predictions(), config)
    if output is None:
        return predictions
    with _retain_chunks(chunk_directory) if chunk_directory else nullcontext():
        write(predictions, output, format=to, parser=parser)
    return iter(())


def predict_resumably(
    model_directory: Path, sentences: Iterable[Sentence], given: str | None, workers: Workers
) -> list[Sentence]:
    """Label parsed sentences on the workers, caching each chunk until all are done.

    Args:
        model_directory: A saved model. A rerun resumes if its files are unchanged.
        sentences: The sentences to label.
        given: "targets", "frames", or None to identify the targets too.
        workers: The processes or executor that label the chunks.

    Returns:
        The labeled sentences, in input order.
    """
    chunk_directory = _ensure_chunk_directory(model_directory)
    task = _ChunkTask(
        model_directory, _PredictionConfig(given), workers.count == 1, chunk_directory
    )
    workers = _limit_gpu_workers(workers, model_directory)
    chunks = iter_batches(iter(sentences), DEFAULT_BATCH_SIZE)
    with _retain_chunks(chunk_directory):
        tasks = ((chunk, Document()) for chunk in chunks)
        predictions = workers.map(bind_shared_directory(task), tasks, "Labeling")
        return [sentence for chunk in predictions for sentence in chunk]


def _limit_gpu_workers(workers: Workers, source: str | Path) -> Workers:
    """Replace the default of one worker per core, which could exhaust a GPU's memory."""
    if workers.count or workers.executor or not has_cuda_driver():
        return workers
    from rolecast.labelers.encoder.labeler import EncoderLabeler

    labeler = _load_cached_model(source, _compute_model_key(source)).labeler
    uses_gpu = isinstance(labeler, EncoderLabeler) and labeler.base.backbone.uses_gpu
    return Workers(_GPU_WORKER_COUNT) if uses_gpu else workers


def _attach_context(
    chunks: Iterable[Chunk], document: Document
) -> Iterator[tuple[Chunk, Document]]:
    """Pair each chunk with a copy of the state of `document` before it, and advance `document`."""
    for chunk in chunks:
        context = document.copy()
        for sentence in chunk:
            document.advance(sentence)
        yield chunk, context


def _log_summary(chunks: Iterable[Chunk], config: _PredictionConfig) -> Iterator[Sentence]:
    """Yield the sentences of `chunks`, and then log their counts."""
    sentence_count = 0
    factuality_counts = Counter[str | None]()
    for chunk in chunks:
        sentence_count += len(chunk)
        factuality_counts.update(
            annotation.factuality for sentence in chunk for annotation in sentence.annotations
        )
        yield from chunk
    annotation_count = factuality_counts.total()
    logger.info(f"Predicted {annotation_count:,} annotations in {sentence_count:,} sentences.")
    negated, possible = factuality_counts["negated"], factuality_counts["possible"]
    if negated or possible:
        logger.info(
            f"The text does not assert {negated + possible:,} of them: {negated:,} negated and "
            f"{possible:,} possible. See their factuality."
        )
    if not sentence_count or annotation_count:
        return
    if config.min_confidence:
        logger.warning("Nothing was found with a confidence of %s or more.", config.min_confidence)
    elif config.given:
        logger.warning("The input marks no target, so given=%r has nothing to label.", config.given)
    else:
        logger.warning("No word is a predicate that the model knows, or fits one of its frames.")


@lru_cache(maxsize=1)
def _load_cached_model(source: str | Path, model_key: str) -> Model:
    return load(source)


def _compute_model_key(source: str | Path) -> str:
    """Return a cache key that changes when the model's files do."""
    files = sorted(source.glob("[!.]*")) if isinstance(source, Path) else []
    modification_times = [(path.name, path.lstat().st_mtime_ns) for path in files]
    return _hash_json([__version__, str(source), modification_times])


def _ensure_chunk_directory(path: Path) -> Path:
    return ensure_cache_directory("labelled", _hash_json(str(path)))


@contextmanager
def _retain_chunks(chunk_directory: Path) -> Iterator[None]:
    """Delete the cached chunks on success, unless another run is still using them.

    Each run holds a lock file of its own, which the operating system releases if it is killed.
    """
    with FileLock(chunk_directory / f".{uuid.uuid4().hex}.lock"):
        yield
    with suppress(OSError, Timeout):
        for lock_path in chunk_directory.glob(".*.lock"):
            with FileLock(lock_path, blocking=False):
                pass
            lock_path.unlink(missing_ok=True)
        for chunk_path in chunk_directory.glob("*.json"):
            chunk_path.unlink()
        chunk_directory.rmdir()


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
