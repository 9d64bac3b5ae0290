"""Atomic writing of sentences, in any output format."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.compression import open_compressor
from rolecast.formats.discovery import list_paired_files
from rolecast.formats.inputs import Data, list_input_paths
from rolecast.formats.reader import read
from rolecast.formats.registry import (
    FORMATS,
    Format,
    find_format_by_extension,
    get_extension,
    get_output_format,
    import_function,
)
from rolecast.formats.sources import log_warning_counts
from rolecast.utils.files import (
    is_stream,
    name_write_errors,
    open_output,
    validate_output_directory,
    validate_output_file,
    write_directory,
)

_STANDARD_OUTPUT = Path("/dev/stdout")


def write(sentences: Data, destination: str | Path | None, *, format: str | None = None) -> None:
    """Write sentences, and log the information that the format cannot represent.

    Args:
        sentences: Anything that `read` accepts.
        destination: The output path, or None or "-" for standard output.
        format: The output format's name. By default, the extension of `destination` selects it.

    Raises:
        RolecastError: If `validate_destination` fails, or an input cannot be read.
    """
    validate_destination(destination, format, sentences)
    output_format = _resolve_format(destination, format)
    warnings: Counter[str] = Counter()
    with _open_destination(destination, output_format) as output:
        stream = read(sentences)
        if _is_stream(destination):
            stream = _flush_after_each(stream, output)
        import_function(output_format.write)(stream, output, warnings)
    heading = f"Lost in writing {output_format.name} (JSON Lines keeps everything)"
    log_warning_counts(heading, warnings)


def validate_destination(
    destination: str | Path | None, format: str | None = None, inputs: Data = ()
) -> None:
    """Check an output before any long-running work starts.

    Args:
        destination: The output path, or None or "-" for standard output.
        format: The output format's name. By default, the extension of `destination` selects it.
        inputs: The inputs, which must not be overwritten.

    Raises:
        RolecastError: If the format is unknown, or `destination` is unsuitable for the format, is
            not writable, or is one of `inputs`.
    """
    output_format = _resolve_format(destination, format)
    name = output_format.name
    paths = [path for item in list_input_paths(inputs) for path in list_paired_files(Path(item))]
    protected = ["-" if str(path) == "-" else path for path in paths]
    if output_format.output == "directory":
        if _is_stream(destination):
            raise RolecastError(f"{name} is written as a directory. Give an output path.")
        validate_output_directory(str(destination), _get_artifact_type(output_format), protected)
    elif not _is_standard_output(destination):
        validate_output_file(destination, protected)
    elif output_format.output == "bytes" and sys.stdout.isatty():
        raise RolecastError(f"{name} is a binary format. Give an output path.")
    elif _STANDARD_OUTPUT.is_file():  # with `>> input`, reading would never reach the end
        files = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113
        validate_output_file(_STANDARD_OUTPUT, files)


def _resolve_format(destination: str | Path | None, format: str | None) -> Format:
    path = str(destination)
    extension = get_extension(path)
    if format is not None:
        if format == "events" and extension in (".jsonl", ".json", ".xls"):
            raise make_file_error(path, None, "events are a table. Use .csv, .tsv or .xlsx.")
        if format == "label-studio" and _is_stream(destination):
            extension = ".json"
        variant = format + extension  # such as "events.xlsx"
        return get_output_format(variant if variant in FORMATS else format)
    output_format = find_format_by_extension(path)
    if output_format is None and _is_stream(destination):
        return FORMATS["jsonl"]
    if extension == ".txt":
        return FORMATS["brackets"]
    if output_format is None or not output_format.write:
        extensions = sorted(
            candidate.extensions.split()[0]
            for candidate in FORMATS.values()
            if candidate.write and candidate.extensions
        )
        hint = f"Use {', '.join(extensions)} or .txt (brackets)."
        raise make_file_error(
            path, None, f"the extension names no format that can be written. {hint}"
        )
    return output_format


def _get_artifact_type(format: Format) -> str:
    """Return the type that is stored in an output directory's file list."""
    return f"{format.name} folder"


def _is_standard_output(destination: str | Path | None) -> bool:
    return destination is None or str(destination) == "-"


def _is_stream(destination: str | Path | None) -> bool:
    return _is_standard_output(destination) or is_stream(str(destination))


def _flush_after_each(sentences: Iterator[Sentence], output: IO[Any]) -> Iterator[Sentence]:
    """Flush `output` before requesting the next sentence, which may block on input."""
    for sentence in sentences:
        yield sentence
        output.flush()


@contextmanager
def _open_destination(destination: str | Path | None, format: Format) -> Iterator[Any]:
    """Open the text stream, binary stream or directory that the format's writer expects."""
    path = str(destination)
    if format.output == "directory":
        with write_directory(path, _get_artifact_type(format)) as directory:
            yield directory
    elif _is_standard_output(destination):
        if isinstance(sys.stdout, io.TextIOWrapper):  # false in a notebook
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        with name_write_errors("standard output"):
            yield sys.stdout.buffer if format.output == "bytes" else sys.stdout
            sys.stdout.flush()
    else:
        with ExitStack() as stack:
            output: Any = stack.enter_context(open_output(path))
            if compressor := open_compressor(path, output):
                output = stack.enter_context(compressor)
            if format.output == "text":
                encoding = "utf-8" if is_stream(path) else format.encoding
                output = stack.enter_context(io.TextIOWrapper(output, encoding, newline="\n"))
            yield output
