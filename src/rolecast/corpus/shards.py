"""Shards: Arrow files that hold a few thousand sentences, their parses and their word index.

Each input of a corpus has a directory of shards, named after the input's fingerprint. Each file
name contains the file's checksum, so concurrent writers need no lock and corruption is detected.
"""

import hashlib
import json
import os
import re
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rolecast import formats
from rolecast.data.sentence import Sentence, compute_text_key
from rolecast.errors import make_file_error
from rolecast.formats.discovery import SourceNames
from rolecast.formats.reader import read_input
from rolecast.syntax.graph_table import graphs_to_table
from rolecast.syntax.parser import load_parser
from rolecast.utils.arrays import IntArray, compute_offsets, expand_ranges
from rolecast.utils.files import (
    hash_file,
    remove_files,
    remove_stale_temporaries,
    write_atomically,
    write_text,
)
from rolecast.utils.logging import logger

FORMAT_VERSION = 1
READER_VERSION = 4  # increment it when the same input is read as different sentences
SHARD_SIZE = 4_000
INDEX_FILE = "index.json"
_TABLE_FILE_PATTERN = re.compile(r"\d{6,}\.(?:text|parse|words)\.[0-9a-f]{8}\.arrow")
INPUT_FILE_PATTERN = re.compile(f"{_TABLE_FILE_PATTERN.pattern}|{re.escape(INDEX_FILE)}")
# The fingerprint, the reader version (absent in release 0.1.0) and the parser identity.
INPUT_DIRECTORY_PATTERN = re.compile(r"[0-9a-f]{20}(?:-r\d+)?(?:-[^/\\]+-[0-9a-f]{8})?")
_DIGEST_LENGTH = 20
_WORD_SEPARATOR = r"[^\p{L}\p{N}\p{M}]+"


@dataclass(frozen=True)
class Shard:
    """The files of one shard. A row is the index of a sentence within its shard.

    Attributes:
        text_path: The table with the ID, text and text key of each sentence.
        size: The number of sentences.
        parse_paths: The tables of graphs. Each covers some of the rows.
        word_index_path: The inverted index from word forms to rows, if it has been built.
    """

    text_path: Path
    size: int
    parse_paths: tuple[Path, ...] = ()
    word_index_path: Path | None = None

    def read_keys(self) -> IntArray:
        """Return the text key of each sentence."""
        return np.array(read_table(self.text_path)["key"].to_numpy(), np.int64)

    def find_unparsed_rows(self, rows: IntArray) -> IntArray:
        """Return the rows that have no graph yet.

        Args:
            rows: The rows to check.
        """
        is_parsed = np.zeros(self.size, bool)
        for path in self.parse_paths:
            is_parsed[read_table(path)["row"].to_numpy()] = True
        return rows[~is_parsed[rows]]

    def read_graphs(self, rows: IntArray) -> pa.Table:
        """Return the graph table of some rows, in the order of `rows`.

        Args:
            rows: Parsed rows.
        """
        table, indices = self.read_all_graphs(rows)
        return table.take(indices)

    def read_all_graphs(self, rows: IntArray) -> tuple[pa.Table, IntArray]:
        """Read every graph of the shard.

        Args:
            rows: Parsed rows to locate.

        Returns:
            The graph table, and the index in it of each of `rows`.
        """
        table = pa.concat_tables(map(read_table, self.parse_paths))
        index_by_row = np.zeros(self.size, np.int64)
        index_by_row[table["row"].to_numpy()] = np.arange(len(table))
        return table.combine_chunks(), index_by_row[rows]

    def search_words(self, terms: pa.Array) -> tuple[IntArray, IntArray]:
        """Look up terms in the word index, which must have been built.

        Args:
            terms: Terms from `to_index_terms`.

        Returns:
            For each match, the row and the index in `terms`.
        """
        assert self.word_index_path
        table = read_table(self.word_index_path)
        term_indices = pc.index_in(table["word"], terms)
        postings = table["rows"].filter(term_indices.is_valid()).combine_chunks()
        posting_ids = pc.list_parent_indices(postings).to_numpy()
        matched_terms = term_indices.drop_null().to_numpy()[posting_ids]
        return postings.flatten().to_numpy().astype(np.int64), matched_terms.astype(np.int64)


@dataclass(frozen=True)
class CorpusInput:
    """One input of a corpus, in a form that a worker process can open.

    Attributes:
        name: The absolute path, or the name of a FrameNet release.
        format: The input format, or None to detect it.
        column: The table column or JSON Lines field that holds raw text.
        is_spooled: Whether `name` is a temporary copy of a stream.
        name_prefix: Distinguishes its sentence IDs from those of an input with the same name.
    """

    name: str
    format: str | None = None
    column: str | None = None
    is_spooled: bool = False
    name_prefix: str = ""

    def compute_fingerprint(self) -> str:
        """Return a hash of the input's content and of the options that affect its shards."""
        file_name = self.name_prefix + Path(self.name).name
        settings = [FORMAT_VERSION, SHARD_SIZE, self.format, self.column, file_name]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for path in formats.list_source_files(self.name):
            digest.update(path.name.encode() + bytes.fromhex(hash_file(path)))
        return digest.hexdigest()[:_DIGEST_LENGTH]

    def compute_origin(self, store: Path) -> str | None:
        """Identify the input across content changes, without revealing its path.

        Args:
            store: The directory of the store.

        Returns:
            A hash of the column and of the path relative to `store`, or None for a stream.
        """
        if self.is_spooled:
            return None
        path = self.name
        with suppress(ValueError):  # on another Windows drive
            path = os.path.relpath(Path(path).resolve(), store)
        return hashlib.sha256(json.dumps([path, self.column]).encode()).hexdigest()[:_DIGEST_LENGTH]


@dataclass(frozen=True)
class ShardedInput:
    """The shards of one input.

    Attributes:
        name: The input's file name.
        shards: The shards, in input order.
        treebank_scheme: The label scheme of the input's own trees, or None for raw text.
    """

    name: str
    shards: list[Shard]
    treebank_scheme: str | None


def write_shards(corpus_input: CorpusInput, directory: Path) -> None:
    """Read an input and write its shards. The index file is written last, and marks completion.

    Args:
        corpus_input: The input.
        directory: The input's directory, which is created if necessary.

    Raises:
        RolecastError: If the input cannot be read, or mixes label schemes or trees and raw text.
    """
    directory.mkdir(exist_ok=True)
    names = SourceNames({Path(corpus_input.name): corpus_input.name_prefix})
    records = read_input(corpus_input.name, corpus_input.format, corpus_input.column, names)
    sentences = (sentence for sentence in records if sentence.text.strip())
    shard_sizes: dict[str, int] = {}
    schemes: set[str | None] = set()
    while batch := list(islice(sentences, SHARD_SIZE)):
        schemes |= {sentence.graph.scheme if sentence.graph else None for sentence in batch}
        if len(schemes) > 1:
            raise make_file_error(
                corpus_input.name,
                None,
                "its sentences do not all have trees of one label scheme. Pass each kind as a "
                "separate corpus.",
            )
        texts = [_unwrap_text(sentence) for sentence in batch]
        keys = pa.array(map(compute_text_key, texts), pa.int64())
        table = pa.table({"id": [sentence.id for sentence in batch], "text": texts, "key": keys})
        shard = Shard(_write_table(directory, f"{len(shard_sizes):06d}.text", table), len(batch))
        if graphs := [sentence.graph for sentence in batch if sentence.graph]:
            _write_graphs(shard, np.arange(len(batch)), graphs_to_table(texts, graphs))
        shard_sizes[shard.text_path.name] = shard.size
    scheme = next(iter(schemes), None)
    index = {"name": Path(corpus_input.name).name, "scheme": scheme, "shards": shard_sizes}
    write_text(directory / INDEX_FILE, json.dumps(index, indent=1))


def open_shards(directory: Path) -> ShardedInput | None:
    """Open the shards of an input. Corrupt files are logged and deleted, so that they are rebuilt.

    Args:
        directory: The input's directory.

    Returns:
        The shards, or None if the directory is incomplete and the input must be read again.
    """
    try:
        index = json.loads((directory / INDEX_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    paths = defaultdict(list)
    for path in _list_table_files(directory):
        if _has_valid_checksum(path):
            shard_id, table_type, _ = path.name.split(".", 2)
            paths[shard_id, table_type].append(path)
        else:
            logger.warning("%s is damaged, and will be rebuilt.", path)
            path.unlink(missing_ok=True)
    shards = []
    for file_name, size in index["shards"].items():
        text_path, shard_id = directory / file_name, file_name.partition(".")[0]
        parse_paths = tuple(paths[shard_id, "parse"])
        if text_path not in paths[shard_id, "text"] or (index["scheme"] and not parse_paths):
            return None
        word_index_path = next(iter(paths[shard_id, "words"]), None)
        shards.append(Shard(text_path, size, parse_paths, word_index_path))
    return ShardedInput(index["name"], shards, index["scheme"])


def remove_shards(directory: Path) -> None:
    """Delete an input's shards, and its directory if no other file remains.

    Args:
        directory: The input's directory.
    """
    remove_stale_temporaries(directory)
    remove_files(directory.parent, [directory / INDEX_FILE, *_list_table_files(directory)])


def parse_shard_rows(shard: Shard, rows: IntArray, parser: str) -> Shard:
    """Parse sentences of a shard, and store their graphs.

    Args:
        shard: The shard.
        rows: The rows to parse.
        parser: The name of a spaCy pipeline.

    Returns:
        The shard with the new graph table.
    """
    texts = read_table(shard.text_path)["text"].take(rows).to_pylist()
    return _write_graphs(shard, rows, graphs_to_table(texts, load_parser(parser).parse(texts)))


def build_word_index(shard: Shard) -> Shard:
    """Build and store the inverted index from lowercase words to rows.

    Args:
        shard: The shard.

    Returns:
        The shard with its word index.
    """
    texts = read_table(shard.text_path)["text"].combine_chunks()
    tokens = pc.utf8_split_whitespace(pc.utf8_lower(texts))
    token_types = tokens.flatten().dictionary_encode()
    # Splitting at punctuation is slow, so it runs once per distinct whitespace token.
    words_by_type = pc.split_pattern_regex(token_types.dictionary, _WORD_SEPARATOR)
    words = words_by_type.flatten().dictionary_encode()
    type_offsets = words_by_type.offsets.to_numpy().astype(np.int64)
    type_ids = token_types.indices.to_numpy()
    word_indices, token_indices = expand_ranges(type_offsets[type_ids], type_offsets[type_ids + 1])
    rows = pc.list_parent_indices(tokens).to_numpy()[token_indices]

    # Encode each (word, row) pair as one integer, to sort and deduplicate the pairs.
    pairs = np.sort(words.indices.to_numpy()[word_indices].astype(np.int64) * shard.size + rows)
    word_ids, posting_rows = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], shard.size)
    offsets = compute_offsets(np.bincount(word_ids, minlength=len(words.dictionary)))
    postings = pa.ListArray.from_arrays(
        pa.array(offsets, pa.int32()), pa.array(posting_rows, pa.uint16())
    )
    table = pa.table({"word": words.dictionary, "rows": postings})
    return replace(shard, word_index_path=_write_shard_table(shard, "words", table))


def to_index_terms(forms: list[str]) -> list[str]:
    """Return the term under which each form is indexed: its longest lowercase alphanumeric run.

    Args:
        forms: Word forms.
    """
    words = pc.split_pattern_regex(pc.utf8_lower(pa.array(forms, pa.string())), _WORD_SEPARATOR)
    return [max(form_words, key=len) for form_words in words.to_pylist()]


def read_table(path: Path) -> pa.Table:
    """Return a memory-mapped table.

    Args:
        path: A file of a shard from `open_shards`, which has verified its checksum.
    """
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def _write_table(directory: Path, stem: str, table: pa.Table) -> Path:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    content = sink.getvalue()
    path = directory / f"{stem}.{zlib.crc32(content):08x}.arrow"
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return path


def _write_shard_table(shard: Shard, table_type: str, table: pa.Table) -> Path:
    shard_id = shard.text_path.name.partition(".")[0]
    return _write_table(shard.text_path.parent, f"{shard_id}.{table_type}", table)


def _write_graphs(shard: Shard, rows: IntArray, graphs: pa.Table) -> Shard:
    table = graphs.append_column("row", pa.array(rows, pa.int32()))
    return replace(
        shard, parse_paths=(*shard.parse_paths, _write_shard_table(shard, "parse", table))
    )


def _has_valid_checksum(path: Path) -> bool:
    try:
        with pa.memory_map(str(path)) as file:
            return path.name.endswith(f".{zlib.crc32(file.read_buffer()):08x}.arrow")
    except FileNotFoundError:
        return False


def _list_table_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*") if _TABLE_FILE_PATTERN.fullmatch(path.name))


def _unwrap_text(sentence: Sentence) -> str:
    """Remove the hard wrapping from a sentence that was segmented from raw text."""
    if "\n" in sentence.text and "offset" in sentence.extra and not sentence.graph:
        return " ".join(sentence.text.split())
    return sentence.text
