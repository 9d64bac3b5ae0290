"""Opening of a corpus, from stores that `parse` wrote and from raw inputs sharded in the cache."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from rolecast import formats
from rolecast.corpus.shards import (
    FORMAT_VERSION,
    INPUT_DIRECTORY_PATTERN,
    READER_VERSION,
    CorpusInput,
    Shard,
    ShardedInput,
    open_shards,
    parse_shard_rows,
    write_shards,
)
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.discovery import compute_name_prefixes
from rolecast.syntax.parser import (
    DEFAULT_PARSER,
    compute_parser_identity,
    load_parser,
    resolve_parser_name,
)
from rolecast.utils.arrays import IntArray
from rolecast.utils.cache import create_temporary_directory, ensure_cache_directory
from rolecast.utils.files import write_text
from rolecast.utils.parallel import Workers

MANIFEST_FILE = "manifest.json"
LOCK_FILE = "store.lock"


@dataclass
class Manifest:
    """The description of a store.

    Attributes:
        parser: The name of the spaCy pipeline, or None if all trees came from treebanks.
        parser_identity: The pipeline's version and the hash of its weights.
        scheme: The label scheme of all trees.
        inputs: The directory name of each input.
        origins: The origin hash of each input that is a file, by directory name.
    """

    parser: str | None
    parser_identity: str | None
    scheme: str
    inputs: list[str]
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, store: Path) -> "Manifest | None":
        """Read the manifest of a store.

        Args:
            store: The directory of the store.

        Returns:
            The manifest, or None if the file is missing or is not a store's manifest.

        Raises:
            RolecastError: If the store has a later format version.
        """
        try:
            record = json.loads((store / MANIFEST_FILE).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                message = "was made by a later version of rolecast. Upgrade rolecast."
                raise make_file_error(store, None, message)
            if not all(map(INPUT_DIRECTORY_PATTERN.fullmatch, record["inputs"])):
                return None
            return cls(
                record["parser"],
                record["parser_identity"],
                record["scheme"],
                record["inputs"],
                record.get("origins", {}),
            )
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def write(self, store: Path) -> None:
        """Write the manifest atomically.

        Args:
            store: The directory of the store.
        """
        record = {
            "format_version": FORMAT_VERSION,
            "parser": self.parser,
            "parser_identity": self.parser_identity,
            "scheme": self.scheme,
            "inputs": self.inputs,
            "origins": self.origins,
        }
        write_text(store / MANIFEST_FILE, json.dumps(record, indent=1))


@dataclass
class Corpus:
    """The shards of all inputs of a run.

    Attributes:
        shards: The shards, in input order.
        is_lazy: For each shard, whether it is raw text whose rows are parsed on demand.
        scheme: The label scheme of all trees.
        parser: The name of the spaCy pipeline, or None if all trees came from treebanks.
    """

    shards: list[Shard]
    is_lazy: list[bool]
    scheme: str
    parser: str | None

    def parse_rows(self, rows: list[IntArray], workers: Workers) -> int:
        """Parse the requested rows that have no graph yet, and update `shards`.

        Args:
            rows: The requested rows of each shard.
            workers: The processes that parse.

        Returns:
            The number of sentences that this call parsed.
        """
        unparsed = {
            index: unparsed_rows
            for index, shard_rows in enumerate(rows)
            if len(unparsed_rows := self.shards[index].find_unparsed_rows(shard_rows))
        }
        tasks = [(self.shards[index], unparsed[index], self.parser) for index in unparsed]
        parsed_shards = workers.map(parse_shard_rows, tasks, "Parsing")
        for shard, index in zip(parsed_shards, unparsed, strict=True):
            self.shards[index] = shard
        return sum(map(len, unparsed.values()))


def open_corpus(
    data: formats.Data,
    *,
    parser: str | None = None,
    format: str | None = None,
    column: str | None = None,
    workers: Workers,
) -> Corpus:
    """Open stores and other inputs as one corpus. The other inputs are sharded into the cache.

    Args:
        data: Stores, and any inputs that `read` accepts.
        parser: The spaCy pipeline for raw text. It defaults to that of the first store that has
            one, and otherwise to `DEFAULT_PARSER`.
        format: The input format. By default it is detected for each file.
        column: The table column or JSON Lines field that holds raw text.
        workers: The processes that read the inputs.

    Returns:
        The corpus. Its raw text is not parsed yet.

    Raises:
        RolecastError: If an input cannot be read, a store is incomplete or has another parser, or
            the corpus is empty or mixes label schemes.
    """
    with open_corpus_inputs(data, format, column) as inputs:
        manifests = {
            item: _require_manifest(Path(item.name)) for item in inputs if is_store(item.name)
        }
        store_parsers = (manifest.parser for manifest in manifests.values() if manifest.parser)
        parser = resolve_parser_name(parser or next(store_parsers, None)) or DEFAULT_PARSER
        parts: list[ShardedInput] = []
        is_lazy: list[bool] = []
        for is_stored, group in groupby(inputs, manifests.__contains__):
            if is_stored:
                group_parts = [
                    part
                    for item in group
                    for part in _open_store(Path(item.name), manifests[item], parser)
                ]
            else:
                group_parts = _shard_into_cache(group, parser, workers)
            parts += group_parts
            for part in group_parts:
                is_lazy += [not is_stored and not part.treebank_scheme] * len(part.shards)
    return replace(build_corpus(parts, parser), is_lazy=is_lazy)


def open_text_corpus(
    data: formats.Data, *, format: str | None = None, column: str | None = None, workers: Workers
) -> Corpus:
    """Open a corpus for its text alone, which needs no parser.

    Args:
        data: Stores, and any inputs that `read` accepts.
        format: The input format. By default it is detected for each file.
        column: The table column or JSON Lines field that holds raw text.
        workers: The processes that read the inputs.

    Returns:
        A corpus without a scheme or a parser, in which every shard counts as raw text.

    Raises:
        RolecastError: If an input cannot be read, a store is incomplete, or the corpus is empty.
    """
    parts: list[ShardedInput] = []
    with open_corpus_inputs(data, format, column) as inputs:
        for is_stored, group in groupby(inputs, lambda item: is_store(item.name)):
            if is_stored:
                for store in (Path(item.name) for item in group):
                    parts += _open_store(store, _require_manifest(store), None)
            else:
                parts += _shard_into_cache(group, None, workers)
    shards = _collect_shards(parts)
    return Corpus(shards, [True] * len(shards), "", None)


def _shard_into_cache(
    inputs: Iterable[CorpusInput], parser: str | None, workers: Workers
) -> list[ShardedInput]:
    directories = assign_directories(inputs, ensure_cache_directory("stores"), parser)
    for directory in directories:
        ensure_cache_directory("stores", directory.name)
    return list(shard_inputs(directories, workers).values())


def _collect_shards(parts: Iterable[ShardedInput]) -> list[Shard]:
    if shards := [shard for part in parts for shard in part.shards]:
        return shards
    raise RolecastError("The corpus holds no sentence. Pass a file or directory with text.")


def build_corpus(parts: Collection[ShardedInput], parser: str) -> Corpus:
    """Combine sharded inputs.

    Args:
        parts: The shards of each input.
        parser: The spaCy pipeline for the inputs without trees.

    Returns:
        A corpus in which no shard is lazy.

    Raises:
        RolecastError: If there is no sentence, or the label schemes differ.
    """
    shards = _collect_shards(parts)
    needs_parser = any(part.shards and not part.treebank_scheme for part in parts)
    schemes = {part.treebank_scheme for part in parts if part.treebank_scheme}
    if needs_parser:
        schemes.add(load_parser(parser).scheme.name)
    if len(schemes) > 1:
        raise RolecastError(
            f"The corpus mixes the label schemes {' and '.join(sorted(schemes))}, whose trees "
            "would not match. Use one kind of input, or pass parser= with the treebank's scheme."
        )
    return Corpus(shards, [False] * len(shards), schemes.pop(), parser if needs_parser else None)


@contextmanager
def open_corpus_inputs(
    data: formats.Data, format: str | None, column: str | None
) -> Iterator[list[CorpusInput]]:
    """Convert inputs to a form that workers can open, by copying streams to temporary files.

    Args:
        data: Stores, and any inputs that `read` accepts.
        format: The input format, or None to detect it.
        column: The table column or JSON Lines field that holds raw text.

    Yields:
        The inputs. The temporary files exist until the context exits.
    """
    with ExitStack() as stack:
        inputs: list[CorpusInput] = []
        for is_stream, group in groupby(formats.iter_inputs(data, format, column), _is_stream):
            if is_stream:
                directory = stack.enter_context(create_temporary_directory())
                path = directory / f"input-{len(inputs) + 1}.jsonl"
                formats.write(formats.read(group, format=format, column=column), path)
                inputs.append(CorpusInput(str(path), is_spooled=True))
                continue
            for name in map(str, group):
                exists = os.path.exists(name)  # noqa: PTH110 (Path.exists raises on a long name)
                absolute_name = str(Path(name).absolute()) if exists else name
                inputs.append(CorpusInput(absolute_name, format, column))
        prefixes = compute_name_prefixes(item.name for item in inputs)
        yield [replace(item, name_prefix=prefixes.get(Path(item.name), "")) for item in inputs]


def assign_directories(
    inputs: Iterable[CorpusInput], root: Path, parser: str | None
) -> dict[Path, CorpusInput]:
    """Name each input's directory after its fingerprint, the reader version and the parser.

    Args:
        inputs: The inputs.
        root: A store, or the cache's directory of stores.
        parser: The spaCy pipeline for raw text, or None if the text will not be parsed.

    Returns:
        The input of each directory. The directories are not created.
    """
    directories = {}
    for item in inputs:
        name = f"{item.compute_fingerprint()}-r{READER_VERSION}"
        sentence = next(formats.read(item.name, format=item.format, column=item.column), None)
        if parser and sentence is not None and not sentence.graph:  # a treebank needs no parser
            name += f"-{compute_parser_identity(parser)}"
        directories[root / name] = item
    return directories


def shard_inputs(inputs: dict[Path, CorpusInput], workers: Workers) -> dict[Path, ShardedInput]:
    """Open the shards of each input, after writing those that are missing.

    Args:
        inputs: The result of `assign_directories`.
        workers: The processes that read the inputs.

    Returns:
        The shards in each directory.

    Raises:
        RolecastError: If an input cannot be read.
    """
    existing = {directory: open_shards(directory) for directory in inputs}
    tasks = [(inputs[directory], directory) for directory in inputs if existing[directory] is None]
    list(workers.map(write_shards, tasks, "Reading"))
    return {
        directory: part
        for directory in inputs
        if (part := existing[directory] or open_shards(directory))
    }


def is_store(path: str | Path) -> bool:
    """Return whether `parse` has written to a directory, even if it did not finish.

    Args:
        path: The directory.
    """
    directory = Path(path)
    has_lock_file = (directory / LOCK_FILE).is_file()
    if not (directory / MANIFEST_FILE).is_file():
        return has_lock_file
    has_shards = any(directory.glob("*/*.text.*.arrow"))
    return has_shards or (has_lock_file and Manifest.read(directory) is not None)


def _is_stream(item: str | Path | Sentence) -> bool:
    if isinstance(item, Sentence) or item == "-":
        return True
    return os.path.exists(item) and Path(item).is_fifo()  # noqa: PTH110


def _require_manifest(store: Path) -> Manifest:
    if manifest := Manifest.read(store):
        return manifest
    raise _make_incomplete_error(store)


def _open_store(store: Path, manifest: Manifest, parser: str | None) -> Iterator[ShardedInput]:
    if (
        parser
        and manifest.parser
        and manifest.parser_identity != (identity := compute_parser_identity(parser))
    ):
        raise make_file_error(
            store,
            None,
            f"was parsed with {manifest.parser_identity}, not {identity}. Pass parser= with the "
            "store's pipeline, or run `rolecast parse` again with this one.",
        )
    for name in manifest.inputs:
        if (part := open_shards(store / name)) is None:
            raise _make_incomplete_error(store)
        yield part


def _make_incomplete_error(store: Path) -> RolecastError:
    return make_file_error(
        store, None, "this store is unfinished or damaged. Run its `rolecast parse` command again."
    )
