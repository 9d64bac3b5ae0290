"""Files in bracket notation: one annotation per line, with comments and metadata lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

from rolecast.data.sentence import Annotation, Negative, Sentence
from rolecast.formats.bracket_notation import format_line, parse_line
from rolecast.formats.json_values import dumps, loads, pop_field
from rolecast.formats.jsonl import (
    DETAIL_TYPES,
    FACTUALITIES,
    get_annotation_details,
    pop_annotation_details,
)
from rolecast.formats.losses import count_losses
from rolecast.formats.sources import FileHead, MalformedRecordError, Source

METADATA_TYPES: dict[str, type] = {"id": str, "all_targets": bool, **DETAIL_TYPES}

_METADATA_LINE = re.compile(rf"#\s*({'|'.join(METADATA_TYPES)})\s*=\s*(.*)")
_HASHTAG = re.compile(r"#\w")
_WORDS = r"\[(?=[^\[\]]*[^\W\d_])[^\[\]]++\]"
# Excludes Markdown's `*[Mon]*` and `**[Mon]**`, and a formula's `a[i]*b`.
_TARGET = re.compile(rf"(?<![*a-z\\]){_WORDS}\*(?!\*)|(?<!\*){_WORDS}\*(?:[^\W\d_a-z]\w|\{{)")
_TARGET_WITH_FRAME = re.compile(r"\]\*(?:[^\W\d_a-z]|\{|-(?!\w)|\w+\.\d)")
_ROLE = re.compile(r"[^\[\]\d]\](?:[A-Z]\w|\{)")
_OTHER_FORMAT = re.compile(r'\{\s*"|\[\s*\{|<[?a-zA-Z]|[^\[\]]*\b(?i:sentence)"?(?:[\t,;]\S|$)')


def is_bracket_notation(head: FileHead) -> bool:
    """Detect bracket notation, as opposed to prose that contains `[sic]`, `[T]he` or `[1]`.

    Args:
        head: The start of a file.

    Returns:
        True if the file starts with an ID line, or enough of its lines have a target.
    """
    if head.extension_format not in ("", "markdown") or head.first_line.count("\t") > 2:
        return False
    if head.text.startswith("# id =") and "\t" not in head.first_line:
        return True
    if _OTHER_FORMAT.match(head.first_line):
        return False
    lines = head.lines + [line for line in head.text.split("\n") if _HASHTAG.match(line)]
    bracketed = [line for line in lines if "]" in line]
    # A line with several roles counts even if the user omitted the target's asterisk.
    seeds = [line for line in bracketed if has_target(line) or len(_ROLE.findall(line)) > 1]
    with_frame = [line for line in seeds if _TARGET_WITH_FRAME.search(line)]
    return (
        len(seeds) > len(lines) / 2
        or (len(with_frame) > len(lines) / 10 and len(seeds) > len(bracketed) / 2)
        or (len(seeds) == len(bracketed) and any(map(_ROLE.search, with_frame)))
    )


def has_target(text: str) -> bool:
    """Test whether a string marks a target in bracket notation.

    Args:
        text: Any string.

    Returns:
        True if it does.
    """
    return "]*" in text and bool(_TARGET.search(text) or _ROLE.search(text))


def read(source: Source) -> Iterator[Sentence]:
    """Read a file in bracket notation.

    Args:
        source: The input file.

    Returns:
        An iterator over its sentences, which raises `RolecastError` at a malformed line.
    """
    return merge_consecutive(_parse_lines(source.iter_lines(), source))


def parse_string(text: str, name: str, warnings: Counter[str]) -> Iterator[tuple[Sentence, str]]:
    """Parse a string in bracket notation.

    Args:
        text: One or more lines.
        name: The prefix of default IDs.
        warnings: Counts the lines that are skipped.

    Returns:
        The input for `merge_consecutive`, which raises `RolecastError` at a malformed line.
    """
    source = Source(Path(), f"'{text.strip()[:40]}'", name, None, warnings)
    return _parse_lines(enumerate(re.split(r"\r?\n", text), 1), source)


def merge_consecutive(rows: Iterable[tuple[Sentence, str]]) -> Iterator[Sentence]:
    """Merge consecutive rows that have the same text and ID.

    Args:
        rows: The sentence of each line or table row, with the ID to use if it has none.

    Yields:
        The merged sentences.
    """
    current, explicit_id = None, ""
    for sentence, default_id in rows:
        has_labels = sentence.annotations or sentence.rejected
        if current and has_labels and (sentence.text, sentence.id) == (current.text, explicit_id):
            current.annotations += sentence.annotations
            current.rejected += sentence.rejected
            current.all_targets |= sentence.all_targets
            continue
        if current:
            yield current
        current, explicit_id = sentence, sentence.id
        current.id = explicit_id or default_id
    if current:
        yield current


def apply_metadata(metadata: dict[str, Any], sentence: Sentence) -> None:
    """Move the fields of `METADATA_TYPES` to a sentence and its annotation.

    Args:
        metadata: Field values by name. The dictionary is consumed.
        sentence: The sentence of one line or table row.

    Raises:
        MalformedRecordError: If a value is invalid.
    """
    sentence.id = metadata.pop("id", "")
    sentence.all_targets = pop_field(metadata, "all_targets", bool, False)
    for annotation in sentence.annotations:
        pop_annotation_details(metadata, annotation)


def validate_ambiguous_names(names: set[str], source: Source) -> None:
    """Report unbraced names in scripts without spaces, which may include the text after them.

    Args:
        names: The names that `parse_line` collected.
        source: The input file, whose warnings count each name.

    Raises:
        RolecastError: If one name is a prefix of another.
    """
    for name, next_name in pairwise(sorted(names)):
        if next_name.startswith(name):
            raise source.make_error(
                None,
                f"'{next_name}' may be the name '{name}' and words of the sentence. Put names in "
                f"braces: ]{{{name}}}{next_name.removeprefix(name)} or ]{{{next_name}}}.",
            )
    for name in sorted(names):
        source.warnings[f"name read as all of '{name}'; mark its end with braces: ]{{{name}}}"] += 1


def write(sentences: Iterable[Sentence], stream: TextIO, warnings: Counter[str]) -> None:
    """Write a file in bracket notation.

    Args:
        sentences: The sentences to write.
        stream: The output stream.
        warnings: Counts what the format cannot represent.
    """
    defaults = {"id": ""}  # an ID in the first line identifies the format, even without brackets
    for sentence in sentences:
        for _, line, metadata in format_sentence(sentence, warnings):
            for name, value in (defaults | metadata).items():
                stream.write(f"# {name} = {_format_metadata_value(value)}\n")
            stream.write(line + "\n\n")
            defaults = {}


def format_sentence(
    sentence: Sentence, warnings: Counter[str]
) -> Iterator[tuple[Annotation | Negative | None, str, dict[str, Any]]]:
    """Serialize a sentence as lines of bracket notation.

    Args:
        sentence: Any sentence.
        warnings: Counts what the notation cannot represent.

    Yields:
        Each annotation and negative, or None if there is neither, with its line and metadata.
    """
    count_losses(sentence, warnings, supported={"null", "rejected", "all_targets"})
    if not sentence.text.strip():
        warnings["empty sentence"] += 1
        return
    metadata: dict[str, Any] = {"id": sentence.id} if sentence.id else {}
    if sentence.all_targets:
        metadata["all_targets"] = True
    labels: list[Annotation | Negative | None] = [*sentence.annotations, *sentence.rejected]
    for label in labels or [None]:
        details = get_annotation_details(label) if isinstance(label, Annotation) else {}
        yield label, format_line(sentence.text, label, warnings), metadata | details


def _parse_lines(
    lines: Iterable[tuple[int, str]], source: Source
) -> Iterator[tuple[Sentence, str]]:
    metadata: dict[str, Any] = {}
    ambiguous_names: set[str] = set()
    for line_number, line in lines:
        line = line.strip(" \t\ufeff")
        try:
            if match := _METADATA_LINE.fullmatch(line):
                name, value = match.groups()
                metadata[name] = _parse_metadata_value(name, value)
                if name == "factuality" and metadata[name] not in FACTUALITIES:
                    source.warnings[f"factuality that is not {' or '.join(FACTUALITIES)}"] += 1
            elif line.startswith("#") and not (_HASHTAG.match(line) and has_target(line)):
                if has_target(line) or _HASHTAG.match(line):
                    source.warnings["line read as a comment; start it with \\# if it is text"] += 1
            elif line.strip():
                sentence = parse_line(line, None if "id" in metadata else ambiguous_names)
                apply_metadata(metadata, sentence)
                metadata = {}
                yield sentence, f"{source.name}:{line_number}"
        except MalformedRecordError as error:
            raise source.make_error(line_number, error) from None
    validate_ambiguous_names(ambiguous_names, source)


def _format_metadata_value(value: Any) -> str:
    is_bare = isinstance(value, str) and value.isprintable() and value == value.strip(' "')
    return str(value) if is_bare else dumps(value)


def _parse_metadata_value(name: str, text: str) -> Any:
    is_bare = METADATA_TYPES[name] is str and not text.startswith('"')
    return text if is_bare else loads(text)
