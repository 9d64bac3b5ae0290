"""The location of the cache. Its directories are private, because it holds copies of corpora."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from rolecast.errors import RolecastError
from rolecast.utils.files import reserve_temporary_path


def get_cache_path() -> Path:
    """Return the cache's root directory, which may not exist yet."""
    return Path(os.environ.get("ROLECAST_CACHE") or user_cache_path("rolecast"))


def is_default_cache() -> bool:
    """Return whether `ROLECAST_CACHE` is unset."""
    return not os.environ.get("ROLECAST_CACHE")


def ensure_cache_root() -> Path:
    """Create the cache's root directory. One that the user created keeps its mode.

    Returns:
        The directory.

    Raises:
        RolecastError: If it cannot be created.
    """
    root = _ensure_private_directory(get_cache_path())
    if is_default_cache() and root.stat().st_mode & 0o077:
        with suppress(OSError):
            root.chmod(0o700)
    return root


def ensure_cache_directory(section: str, *names: str) -> Path:
    """Create a directory in the cache.

    `rolecast cache --clear` deletes its files only if `write_directory` wrote them, or if their
    names match the section's pattern in `rolecast.cache_management`.

    Args:
        section: A top-level directory of the cache, such as "stores".
        *names: The path below it.

    Returns:
        The directory.

    Raises:
        RolecastError: If it cannot be created.
    """
    directory = ensure_cache_root()
    for name in (section, *names):
        directory = _ensure_private_directory(directory / name)
    return directory


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Create a directory in the cache that is deleted after the block, or after a crash.

    Yields:
        The directory.
    """
    with reserve_temporary_path(ensure_cache_root(), "scratch") as directory:
        yield _ensure_private_directory(directory)


def _ensure_private_directory(directory: Path) -> Path:
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RolecastError(
            f"The cache directory {directory} cannot be created ({error.strerror}). "
            "Set ROLECAST_CACHE to a writable directory."
        ) from None
    return directory
