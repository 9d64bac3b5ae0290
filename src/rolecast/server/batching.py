"""Combine concurrent requests into batches for one model."""

from collections.abc import Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock, Thread
from typing import NamedTuple, Self

from rolecast.data.sentence import Sentence
from rolecast.labelers.predictions import LabelledText
from rolecast.model import Model

MAX_PENDING_REQUESTS = 64
MAX_PENDING_CHARACTERS = 4_000_000
_MAX_BATCH_CHARACTERS = 20_000  # A batch stops growing here, so that early requests return early.


class QueueFullError(Exception):
    """Too many requests or characters are already waiting."""


class _Request(NamedTuple):
    texts: Sequence[str | Sentence]
    character_count: int
    result: Future[list[LabelledText]]


class Batcher:
    """Runs a model on one thread. A batch is whatever arrived during the previous one.

    A lone request therefore never waits for others. Use it as a context manager.
    """

    def __init__(self, model: Model) -> None:
        """Create a batcher whose thread starts on entering the context.

        Args:
            model: The model.
        """
        self.model = model
        self._queue = SimpleQueue[_Request | None]()
        self._lock = Lock()
        self._pending_requests = 0
        self._pending_characters = 0

    def __enter__(self) -> Self:
        Thread(target=self._run_batches, daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._queue.put(None)

    def label(self, texts: Sequence[str | Sentence]) -> list[LabelledText]:
        """Label texts together with those of other threads, and wait for the result.

        Args:
            texts: As for `Model.pipe`.

        Returns:
            One result per text.

        Raises:
            QueueFullError: If the request would exceed a limit on pending work.
        """
        character_count = sum(len(text if isinstance(text, str) else text.text) for text in texts)
        with self._lock:
            if (
                self._pending_requests >= MAX_PENDING_REQUESTS
                or self._pending_characters + character_count > MAX_PENDING_CHARACTERS
            ):
                raise QueueFullError
            self._pending_requests += 1
            self._pending_characters += character_count
        request = _Request(texts, character_count, Future())
        self._queue.put(request)
        try:
            return request.result.result()
        finally:
            with self._lock:
                self._pending_requests -= 1
                self._pending_characters -= character_count

    def _run_batches(self) -> None:
        batch: list[_Request] = []
        while request := self._queue.get():
            batch.append(request)
            character_count = sum(request.character_count for request in batch)
            if self._queue.empty() or character_count >= _MAX_BATCH_CHARACTERS:
                self._label_batch(batch)
                batch = []
        self._label_batch(batch)

    def _label_batch(self, batch: list[_Request]) -> None:
        try:
            results = iter(list(self.model.pipe(text for item in batch for text in item.texts)))
        except Exception as error:
            if len(batch) == 1:
                batch[0].result.set_exception(error)
            else:  # Only the request that caused the error should fail.
                for request in batch:
                    self._label_batch([request])
        else:
            for request in batch:
                request.result.set_result([next(results) for _ in request.texts])
