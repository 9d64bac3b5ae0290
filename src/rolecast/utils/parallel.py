"""Parallel execution: an ordered map over local or cluster workers, and batching of live input."""

import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Any, TypeVar

from rolecast.errors import RolecastError, import_extra
from rolecast.utils.cache import create_temporary_directory
from rolecast.utils.logging import track_progress
from rolecast.utils.process import configure_process

Result = TypeVar("Result")
Item = TypeVar("Item")

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",  # loky would treat a loaded parser or model as a leak
}
_MAX_PENDING_CLUSTER_TASKS = 256
_MAX_PENDING_TASKS_PER_WORKER = 4
_WORKER_IDLE_TIMEOUT_SECONDS = 30
_SCHEDULER_TIMEOUT_SECONDS = 10
_PARENT_POLL_INTERVAL_SECONDS = 0.25
_BURST_TIMEOUT_SECONDS = 0.005


@dataclass(frozen=True)
class Workers:
    """The processes that run tasks. A task may run twice, so its writes must be idempotent.

    Attributes:
        count: The number of local processes, or None for one per core.
        executor: An executor to use instead of local processes.

    Raises:
        RolecastError: If `count` is less than 1.
    """

    count: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        """Validate `count`."""
        if self.count is not None and self.count < 1:
            raise RolecastError(f"workers must be at least 1, got {self.count}.")

    def map(
        self, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], description: str
    ) -> Iterable[Result]:
        """Call a function once per task. A single task runs in this process, unless on `executor`.

        Args:
            function: A picklable function.
            tasks: The positional arguments of each call. They are consumed lazily.
            description: The label of the progress bar.

        Returns:
            The results, lazily and in the order of `tasks`.

        Raises:
            RolecastError: During iteration, if a local worker is killed.
        """
        total = len(tasks) if isinstance(tasks, Sized) else None
        return track_progress(self._iter_results(function, iter(tasks)), description, total)

    def _iter_results(
        self, function: Callable[..., Result], tasks: Iterator[tuple[Any, ...]]
    ) -> Iterator[Result]:
        import loky
        from loky.process_executor import TerminatedWorkerError

        first_tasks = list(islice(tasks, 2))
        tasks = chain(first_tasks, tasks)
        worker_count = self.count or loky.cpu_count()
        if self.executor is None and (worker_count == 1 or len(first_tasks) < 2):
            yield from (function(*task) for task in tasks)
            return
        # Unlike multiprocessing, loky does not re-run the caller's script in each worker.
        executor = self.executor or loky.get_reusable_executor(
            worker_count,
            timeout=_WORKER_IDLE_TIMEOUT_SECONDS,
            env=_WORKER_ENVIRONMENT,
            initializer=initialize_worker,
            initargs=(os.getpid(),),
        )
        max_pending = _MAX_PENDING_TASKS_PER_WORKER * worker_count
        if self.executor:
            max_pending = _MAX_PENDING_CLUSTER_TASKS
        pending: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                pending.append(executor.submit(function, *task))
                if len(pending) >= max_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except TerminatedWorkerError as error:
            raise RolecastError(
                "A worker was killed, most likely because memory ran out. Run again with a lower "
                "workers= count; finished work is kept."
            ) from error
        finally:
            for future in pending:
                future.cancel()


def initialize_worker(parent_pid: int) -> None:
    """Configure a new worker process, and make it exit when its parent does.

    Args:
        parent_pid: The process ID of the parent.
    """
    configure_process()
    Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Poll the parent, which cannot stop its workers if it receives SIGKILL."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_POLL_INTERVAL_SECONDS)
    os._exit(1)


@contextmanager
def share_with_workers(value: object) -> Iterator[Path]:
    """Pickle a large argument to a temporary file, so that each worker loads it only once.

    Args:
        value: The object to share.

    Yields:
        The path to pass to `load_shared_value`.
    """
    with create_temporary_directory() as directory:
        path = directory / "argument"
        path.write_bytes(pickle.dumps(value))
        yield path


@lru_cache(maxsize=1)
def load_shared_value(path: Path) -> Any:
    """Return a shared object. Each process caches the most recent one.

    Args:
        path: The path from `share_with_workers`.
    """
    return pickle.loads(path.read_bytes())


@contextmanager
def open_dask_executor(address: str | None) -> Iterator[Executor | None]:
    """Connect to a Dask scheduler.

    Args:
        address: The address of the scheduler, or None.

    Yields:
        The cluster's executor, or None if `address` is None.

    Raises:
        RolecastError: If Dask is not installed, or the scheduler does not respond.
    """
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(
            address, timeout=_SCHEDULER_TIMEOUT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise RolecastError(
            f"No Dask scheduler responds at {address}. Start one with `dask scheduler`."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def iter_bursts(items: Iterator[Item], max_buffered: int) -> Iterator[Iterator[Item]]:
    """Group a blocking iterator into bursts of items that arrive without a pause.

    Args:
        items: The iterator, which a background thread consumes.
        max_buffered: The maximum number of items to read ahead.

    Yields:
        An iterator over each burst. Exhaust it before requesting the next.

    Raises:
        Exception: Whatever `items` raises, after the items that preceded the error.
    """
    queue: Queue[Item | Exception] = Queue(max_buffered)
    final_error: Exception | None = None

    def fill_queue() -> None:
        try:
            while True:
                queue.put(next(items))
        except Exception as error:  # including StopIteration
            queue.put(error)

    def iter_burst(item: Item | Exception) -> Iterator[Item]:
        nonlocal final_error
        while not isinstance(item, Exception):
            yield item
            try:
                item = queue.get(timeout=_BURST_TIMEOUT_SECONDS)
            except Empty:
                return
        final_error = item

    Thread(target=fill_queue, daemon=True).start()
    while final_error is None:
        yield iter_burst(queue.get())
    if not isinstance(final_error, StopIteration):
        raise final_error
