"""Run `expand` on the bundled example."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path

from rolecast.data.sentence import Sentence
from rolecast.errors import make_file_error
from rolecast.expansion.pipeline import expand
from rolecast.syntax.parser import DEFAULT_PARSER

_EXAMPLE_FILES = ("seeds.txt", "corpus.txt")


def demo(folder: str | Path | None = None) -> list[Sentence]:
    """Expand the bundled example of 20 seeds and a page of text.

    Args:
        folder: A directory into which `seeds.txt` and `corpus.txt` are copied first.

    Returns:
        The sentences that received annotations.

    Raises:
        RolecastError: If `folder` already has a file of either name.
    """
    with as_file(files("rolecast") / "example") as example_directory:
        if folder is not None:
            _copy_example(example_directory, Path(folder))
        seeds, corpus = (example_directory / name for name in _EXAMPLE_FILES)
        # The parser's small vectors avoid a download of the large ones.
        return expand(seeds, corpus, vectors=DEFAULT_PARSER)


def _copy_example(source: Path, destination: Path) -> None:
    for name in _EXAMPLE_FILES:
        if (destination / name).exists():
            message = "exists already. Choose another directory."
            raise make_file_error(destination / name, None, message)
    destination.mkdir(parents=True, exist_ok=True)
    for name in _EXAMPLE_FILES:
        shutil.copyfile(source / name, destination / name)
