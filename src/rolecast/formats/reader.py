"""Reading of paths, strings and `Sentence` objects as one stream of sentences."""

import gc
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from rolecast.data.inventory import collect_core_types
from rolecast.data.names import warn_about_similar_names
from rolecast.data.offsets import find_misaligned_annotations
from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Sentence
from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.detection import UnsupportedFormatError, detect_format
from rolecast.formats.discovery import (
    SourceNames,
    compute_name_prefixes,
    find_primary_file,
    iter_sources,
    list_data_files,
    list_paired_files,
)
from rolecast.formats.inputs import Data, iter_inputs, list_input_paths
from rolecast.formats.plain_text import split_long_record
from rolecast.formats.registry import Format, get_input_format, import_function
from rolecast.formats.sources import Source, UnreadableDocumentError, log_warning_counts
from rolecast.utils.logging import logger

if TYPE_CHECKING:
    from rolecast.formats.framenet.release import Release

_MAX_LISTED_PROBLEMS = 10
_EXCERPT_CHARACTERS = 40
_EXPECTED_INPUT = (
    "annotated sentences are expected here: bracket notation, JSON Lines, a spreadsheet, CoNLL "
    "columns with roles, or FrameNet. For example: [Mia]Donor [gave]*Giving [the keys]Theme."
)


def read(data: Data, *, format: str | None = None, column: str | None = None) -> Iterator[Sentence]:
    """Stream sentences from files, directories, standard input, FrameNet releases or strings.

    A record of over 10,000 characters is split into sentences. Whatever is skipped or repaired is
    counted in a logged warning.

    Args:
        data: A path, `-` for standard input, a `framenet:` name, a string, a `Sentence`, or an
            iterable of these. A string that cannot be a path is text or bracket notation. Or
            a pandas `DataFrame`, a `datasets.Dataset` or an Arrow table.
        format: The input format. By default it is detected for each file.
        column: The table column or JSON Lines field that holds raw text.

    Yields:
        The sentences, in input order.

    Raises:
        RolecastError: If an input is missing, malformed or in an unsupported format.
    """
    names = SourceNames(compute_name_prefixes(list_input_paths(data)))
    warnings: Counter[str] = Counter()
    for item in iter_inputs(data, format, column):
        if isinstance(item, Sentence):
            yield from _split_long_records([item], warnings)
        else:
            yield from read_input(item, format, column, names)
    log_warning_counts("Skipped or repaired in the sentences", warnings)


def read_annotated(
    data: Data, *, format: str | None = None, keep_misaligned: bool = False
) -> list[Sentence]:
    """Read seeds, training data or gold data.

    Args:
        data: The inputs, as for `read`.
        format: The input format. By default it is detected for each file.
        keep_misaligned: Whether to keep annotations whose offsets are shifted, so that their spans
            cut words. By default they are dropped and listed in a warning.

    Returns:
        The sentences, in input order.

    Raises:
        RolecastError: If an input cannot be read or has no annotation, or if every annotation is
            misaligned.
    """
    sentences: list[Sentence] = []
    release_sentence_ids: set[int] = set()  # a release's few shifted spans are published data
    empty_inputs: list[str | Path] = []
    names = SourceNames(compute_name_prefixes(list_input_paths(data)))
    warnings: Counter[str] = Counter()
    for item in iter_inputs(data, format):
        if isinstance(item, Sentence):
            sentences += _split_long_records([item], warnings)
            continue
        item_sentences = _read_annotated_input(item, format, names)
        sentences += item_sentences
        if not item_sentences:  # `expand` may write an empty file
            empty_inputs.append(item)
        if _find_release(item):
            release_sentence_ids.update(map(id, item_sentences))
    log_warning_counts("Skipped or repaired in the sentences", warnings)

    if empty_inputs and not sentences:
        raise make_file_error(empty_inputs[0], None, f"it is empty, but {_EXPECTED_INPUT}")
    if not any(sentence.annotations for sentence in sentences):
        raise RolecastError(f"No sentence has an annotation, but {_EXPECTED_INPUT}")
    if not keep_misaligned:
        sentences = _drop_misaligned(sentences, release_sentence_ids)
    log_warning_counts("Skipped", Counter(f"empty input ({item})" for item in empty_inputs))
    _log_unlabeled(sentence for sentence in sentences if id(sentence) not in release_sentence_ids)
    frames = collect_core_types(sentences, None)
    warn_about_similar_names(frames, "frames")
    for frame, roles in frames.items():
        warn_about_similar_names(roles, f"roles of {frame}")
    return sentences


def read_input(
    item: str | Path,
    format: str | None,
    column: str | None,
    names: SourceNames,
    *,
    annotated: bool = False,
) -> Iterator[Sentence]:
    """Stream the sentences of one input.

    Args:
        item: A file, directory, archive, pipe or FrameNet release.
        format: The input format, or None to detect it for each file.
        column: The table column or JSON Lines field that holds raw text.
        names: Assigns the file names that sentence IDs start with.
        annotated: Whether to reject a file whose format cannot hold annotations.

    Yields:
        The sentences, in input order.

    Raises:
        RolecastError: If the input is missing, malformed or in an unsupported format.
    """
    requested_format = None if format is None else get_input_format(format)
    warnings: Counter[str] = Counter()
    if release := _find_release(item):
        yield from release.read_sentences(warnings)
    else:
        sources = names.assign_names(item, iter_sources(item, column, warnings))
        for file_format, pairs in groupby(
            _detect_formats(sources, requested_format), itemgetter(0)
        ):
            records = chain.from_iterable(
                _read_source(source, file_format, item) for _, source in pairs
            )
            description = file_format.unannotated_name
            if annotated and description and not Path(item).is_dir() and any(records):
                raise make_file_error(item, None, f"this is {description}, but {_EXPECTED_INPUT}")
            if file_format.merge:
                records = import_function(file_format.merge)(records, warnings)
            yield from _split_long_records(records, warnings)
    display_name = "standard input" if item == "-" else item
    log_warning_counts(f"Skipped or repaired in {display_name}", warnings)


def list_source_files(source: str | Path) -> list[Path]:
    """List the files whose content determines what `read` returns for an input.

    Args:
        source: A file, directory, FrameNet release or `-`.

    Returns:
        The files that `read` opens or, for a FrameNet release, a few that identify it.

    Raises:
        RolecastError: If `source` does not exist, or is a directory without readable files.
    """
    if release := _find_release(source):
        return release.list_identifying_files()
    paths = [] if source == "-" else list_data_files(Path(source), Counter())
    return [paired_path for path in paths for paired_path in list_paired_files(path)]


def _find_release(name: str | Path) -> "Release | None":
    if not str(name).lower().startswith("framenet:") and not os.path.isdir(name):  # noqa: PTH112
        return None
    from rolecast.formats.framenet.release import find_release  # slow to import

    return find_release(name)


def _resolve_format(source: Source, requested_format: Format | None) -> Format:
    if source.pipe and requested_format:
        source.read_head()  # spools the pipe if it is compressed
    format = requested_format or get_input_format(detect_format(source))
    if source.pipe and not format.is_streaming:
        source.spool()
        return _resolve_format(source, requested_format)  # detect again, from a complete head
    return format


def _detect_formats(
    sources: Iterator[Source], requested_format: Format | None
) -> Iterator[tuple[Format, Source]]:
    """Pair sources with formats. Unsupported members of a directory or archive are counted."""
    first_error, has_readable_source = None, False
    for source in sources:
        try:
            format = _resolve_format(source, requested_format)
        except UnsupportedFormatError as error:
            first_error = first_error or error
            source.warnings[f"file of a kind that is not read ({error.description})"] += 1
        else:
            has_readable_source = True
            yield format, source
    if first_error and not has_readable_source:
        raise first_error


def _read_source(source: Source, format: Format, item: str | Path) -> Iterator[Sentence]:
    """Read one file of an input. An unreadable document in a directory or archive is counted."""
    try:
        yield from import_function(format.read)(source)
    except UnreadableDocumentError as error:
        if source.display_name in (str(Path(item)), "standard input"):
            raise
        source.warnings[f"unreadable document, {error}"] += 1


def _split_long_records(records: Iterable[Sentence], warnings: Counter[str]) -> Iterator[Sentence]:
    for record in records:
        if len(record.text) <= MAX_SENTENCE_CHARACTERS:
            yield record
        else:
            yield from (sentence for _, sentence in split_long_record(record, warnings))


def _read_annotated_input(
    item: str | Path, format: str | None, names: SourceNames
) -> list[Sentence]:
    path = find_primary_file(Path(item)) or item
    with _disable_garbage_collection():
        sentences = list(read_input(path, format, None, names, annotated=True))
    if sentences and not any(map(_is_labeled, sentences)):
        cause = f"none of its {len(sentences):,} sentences is annotated"
        raise make_file_error(item, None, f"{cause}, but {_EXPECTED_INPUT}")
    return sentences


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Pause cycle collection, which doubles the time to build a large list of sentences."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_labeled(sentence: Sentence) -> bool:
    return bool(sentence.annotations or sentence.rejected or sentence.all_targets)


def _describe_sentence(sentence: Sentence) -> str:
    return sentence.id or repr(sentence.text[:_EXCERPT_CHARACTERS])


def _drop_misaligned(sentences: list[Sentence], exempt_ids: set[int]) -> list[Sentence]:
    """Drop misaligned annotations, except in the sentences whose `id()` is in `exempt_ids`."""
    filtered, problems = [], []
    for sentence in sentences:
        if id(sentence) in exempt_ids or not (misaligned := find_misaligned_annotations(sentence)):
            filtered.append(sentence)
            continue
        problems += [f"  {_describe_sentence(sentence)}: {message}" for _, message in misaligned]
        misaligned_ids = {id(annotation) for annotation, _ in misaligned}
        aligned = [
            annotation
            for annotation in sentence.annotations
            if id(annotation) not in misaligned_ids
        ]
        if aligned or sentence.rejected:
            filtered.append(replace(sentence, annotations=aligned, all_targets=False))
    if problems:
        listing = "\n".join(problems[:_MAX_LISTED_PROBLEMS])
        if len(problems) > _MAX_LISTED_PROBLEMS:
            listing += f"\n  and {len(problems) - _MAX_LISTED_PROBLEMS:,} more"
        if not any(sentence.annotations for sentence in filtered):
            raise RolecastError(f"Every annotation has shifted offsets:\n{listing}")
        logger.warning("Dropped annotations whose offsets are shifted:\n%s", listing)
    return filtered


def _log_unlabeled(sentences: Iterable[Sentence]) -> None:
    if unlabeled := [sentence for sentence in sentences if not _is_labeled(sentence)]:
        logger.info(
            "Unlabeled sentences, which training ignores: %s (the first: %s). To label a word as "
            "no event, write [word]*-.",
            f"{len(unlabeled):,}",
            _describe_sentence(unlabeled[0]),
        )
