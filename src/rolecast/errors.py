"""Errors in the user's input or options."""

from importlib import import_module
from pathlib import Path
from types import ModuleType


class RolecastError(Exception):
    """An error in the input or the options. The message gives the cause and the remedy."""


def make_file_error(path: str | Path, line: int | None, message: str) -> RolecastError:
    """Create an error whose message starts with a location.

    Args:
        path: The file or directory that caused the error.
        line: The 1-based line number, or None if the error concerns the whole file.
        message: The cause and the remedy.

    Returns:
        The error, for the caller to raise.
    """
    location = f"{path}" if line is None else f"{path}, line {line}"
    return RolecastError(f"{location}: {message}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that is installed only with an optional extra.

    Args:
        module: The module's dotted name.
        extra: The name of the extra that installs it.

    Returns:
        The module.

    Raises:
        RolecastError: If it is not installed. The message gives the install command.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise RolecastError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In a clone of rolecast, run: pip install ".[{extra}]"'
        ) from error
