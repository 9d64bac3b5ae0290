"""Logging and progress reporting, so that the library never prints.

Summaries go to the `rolecast` logger. Long loops go through `track_progress`, which shows nothing
until a caller, such as the command line, sets `progress_tracker`.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Tracker = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

logger = logging.getLogger("rolecast")
logger.addHandler(logging.NullHandler())
progress_tracker: ContextVar[Tracker | None] = ContextVar("progress_tracker", default=None)


def track_progress(
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterable[Item]:
    """Report the progress of a loop to `progress_tracker`, if it is set.

    Args:
        items: The loop's items.
        description: The label of the progress bar.
        total: The number of items, if `items` has no length.

    Returns:
        The same items.
    """
    tracker = progress_tracker.get()
    if tracker is None:
        return items
    return tracker(items, description, len(items) if isinstance(items, Sized) else total)


@contextmanager
def suppress_logging() -> Iterator[None]:
    """Suppress the summaries of a nested run, which would be mistaken for the outer run's."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
