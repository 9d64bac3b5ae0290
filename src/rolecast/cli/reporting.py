"""Progress bars, summaries and error messages on standard error."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer

from rolecast.utils.logging import logger, progress_tracker

# `name=`, `name=value` and `name="value"` as separate words, or a message's opening `name must`.
_PARAMETER = re.compile(
    r"""(?<![^\s(`])(?P<name>[a-z_]+)=(?P<quote>["']?)(?P<value>[\w:-]*(?:\.\w+)*)(?P=quote)"""
    r"|\A(?P<subject>[a-z_]+)(?= must )"
)


def translate_parameter_names(message: str, app: typer.Typer) -> str:
    """Rewrite the Python parameters in a message as flags: `fast=True` becomes `--fast`.

    Args:
        message: An error or log message of the library.
        app: The application whose options give the flags.

    Returns:
        The message for the terminal.
    """

    def translate(match: re.Match[str]) -> str:
        flag = _collect_flags(app).get(match["name"] or match["subject"])
        if flag is None:
            return match[0]
        if match["value"] == "False":
            return flag.replace("--", "--no-")
        return flag if match["value"] in (None, "", "True") else f"{flag} {match['value']}"

    return _PARAMETER.sub(translate, message)


@cache
def _collect_flags(app: typer.Typer) -> dict[str | None, str]:
    return {
        parameter.name: parameter.opts[0]
        for command in typer.main.get_group(app).commands.values()
        for parameter in command.params
        if parameter.opts[0].startswith("-")
    }


@contextmanager
def report_to_stderr(app: typer.Typer) -> Iterator[None]:
    """Show the library's log messages and progress for the duration of a command.

    Args:
        app: As for `translate_parameter_names`.
    """
    from tqdm import tqdm

    class TqdmHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tqdm.write(translate_parameter_names(record.getMessage(), app), file=sys.stderr)

    def create_bar(items: Iterable[Any], description: str, total: int | None) -> Iterable[Any]:
        return tqdm(items, description, total, leave=False, disable=None, unit="")

    handler = TqdmHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    token = progress_tracker.set(create_bar)
    try:
        yield
    finally:
        progress_tracker.reset(token)
        logger.removeHandler(handler)
