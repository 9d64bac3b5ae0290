"""Classification of a caller's inputs as paths, text, bracket notation or sentences."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from difflib import get_close_matches
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.formats import brackets
from rolecast.formats.data_frames import is_data_frame, read_data_frame
from rolecast.formats.detection import has_data_extension
from rolecast.formats.plain_text import split_field
from rolecast.formats.sources import log_warning_counts
from rolecast.text.wrapping import ends_as_sentence

Data = str | Path | Sentence | Iterable[str | Path | Sentence]

_RELEASE_NAME = re.compile(r"framenet:\S*", re.IGNORECASE)
_PATH = re.compile(r"(?:[.~]{0,2}|[A-Za-z]:)[/\\].*|\S*[/\\]\S*")
_EXTENSION = re.compile(r"\.[^\W\d]\w{0,11}\s*$")
_MIN_UNPUNCTUATED_WORDS = 4
_MISSPELLING_SIMILARITY = 0.8  # a string this similar to a file's name is a mistyped path


def iter_inputs(
    data: Data, format: str | None = None, column: str | None = None
) -> Iterator[str | Path | Sentence]:
    """Normalize a caller's inputs to paths and sentences.

    Args:
        data: One input or an iterable of inputs.
        format: "text" or "brackets" to fix how strings are read. By default it is detected.
        column: The column of raw text, if `data` is a data frame.

    Yields:
        Each path and `Sentence` unchanged, and the sentences of each string of text or of a data
        frame, in order.

    Raises:
        RolecastError: If an input has an unsupported type or invalid bracket notation.
    """
    warnings: Counter[str] = Counter()
    if is_data_frame(data):
        yield from read_data_frame(data, column, warnings)
        log_warning_counts(f"Skipped or repaired in the {type(data).__name__}", warnings)
        return
    inputs = (
        (_get_string_format(str(item), format) if is_text else None, item, f"text:{number}")
        for number, (item, is_text) in enumerate(_classify_inputs(data), 1)
    )
    for string_format, group in groupby(inputs, itemgetter(0)):
        if string_format == "brackets":
            rows = (brackets.parse_string(str(text), name, warnings) for _, text, name in group)
            yield from brackets.merge_consecutive(chain.from_iterable(rows))
        elif string_format == "text":
            for _, text, name in group:
                yield from split_field(str(text), name, warnings)
        else:
            yield from (item for _, item, _ in group)
    log_warning_counts("Skipped or repaired in the strings", warnings)


def list_input_paths(data: Data) -> list[str | Path]:
    """List the files, directories and FrameNet releases among a caller's inputs.

    Args:
        data: One input or an iterable of inputs.

    Returns:
        The paths and names. The list is empty for an iterator, which can be consumed only once.

    Raises:
        RolecastError: If an input has an unsupported type.
    """
    if not isinstance(data, str | os.PathLike | Sequence | Set):
        return []
    return [
        item
        for item, is_text in _classify_inputs(data)
        if not (is_text or isinstance(item, Sentence))
    ]


def _classify_inputs(data: Data) -> Iterator[tuple[str | Path | Sentence, bool]]:
    """Yield each input, and whether it is a string of text."""
    items = [data] if isinstance(data, str | os.PathLike | Sentence) else data
    if not isinstance(items, Iterable) or isinstance(items, bytes | dict):
        raise _make_type_error(items)
    has_text = isinstance(items, Sequence) and any(
        isinstance(item, str) and _is_text(item, among_texts=False) for item in items
    )
    for item in items:
        if isinstance(item, str):
            is_text = _is_text(item, among_texts=has_text)
            has_text |= is_text
            yield item, is_text
        elif isinstance(item, Sentence | os.PathLike):
            yield item if isinstance(item, Sentence) else Path(item), False
        else:
            raise _make_type_error(item)


def _is_text(string: str, *, among_texts: bool) -> bool:
    """Return whether `string` is text rather than a path.

    An ambiguous string is a path, so that a mistyped path raises an error instead of being labeled.
    Less evidence is required if other inputs of the same call are text (`among_texts`).
    """
    if not re.search(r"\w", string):
        return string != "-" and (among_texts or not string.strip())
    if _RELEASE_NAME.fullmatch(string) or os.path.exists(string):  # noqa: PTH110 (any length)
        return False
    if brackets.has_target(string) or "\n" in string.strip():
        return True
    words = string.split()
    if among_texts and (len(words) > 1 or "://" in string):
        is_path = _PATH.fullmatch(words[0]) and _EXTENSION.search(string)
        return not (is_path or _is_data_file_name(string))
    if _PATH.fullmatch(string) or _EXTENSION.search(string):
        return False
    if ends_as_sentence(string):
        return not _is_data_file_name(string[:-1])
    is_phrase = len(words) >= _MIN_UNPUNCTUATED_WORDS and not re.search(r"[/\\]", string)
    if not (among_texts or is_phrase):
        return False
    return not get_close_matches(string, os.listdir(), 1, _MISSPELLING_SIMILARITY)  # noqa: PTH208


def _is_data_file_name(name: str) -> bool:
    return bool(_EXTENSION.search(name)) and has_data_extension(name.rstrip())


def _get_string_format(text: str, format: str | None) -> str:
    if format in ("text", "brackets"):
        return format
    return "brackets" if brackets.has_target(text) else "text"


def _make_type_error(item: object) -> RolecastError:
    return RolecastError(
        f"Expected sentences, not {type(item).__name__}. Pass a path, a string of text or of "
        "bracket notation, a Sentence, a list of these, or a data frame."
    )
