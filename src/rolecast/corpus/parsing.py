"""The public `parse`, which creates or updates a store of parsed sentences."""

from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from filelock import FileLock

from rolecast import formats
from rolecast.corpus.shards import CorpusInput, ShardedInput, open_shards, remove_shards
from rolecast.corpus.store import (
    LOCK_FILE,
    MANIFEST_FILE,
    Corpus,
    Manifest,
    assign_directories,
    build_corpus,
    is_store,
    open_corpus_inputs,
    shard_inputs,
)
from rolecast.errors import RolecastError, make_file_error
from rolecast.syntax.parser import DEFAULT_PARSER, compute_parser_identity, resolve_parser_name
from rolecast.utils.files import (
    has_visible_files,
    remove_files,
    remove_stale_temporaries,
    validate_output_file,
    validate_writable,
)
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers


def parse(
    text: formats.Data,
    output: str | Path,
    *,
    parser: str | None = None,
    format: str | None = None,
    column: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Path:
    """Parse every sentence into a store. A repeated call does only the missing work.

    An existing store keeps its earlier inputs, except the old text of a file that has changed.

    Args:
        text: Any input that `read` accepts.
        output: The directory of the store.
        parser: The name or directory of a spaCy pipeline. It defaults to the store's parser, and
            otherwise to `en_core_web_md`.
        format: The input format. By default it is detected for each file.
        column: The table column or JSON Lines field that holds raw text.
        workers: The number of local processes. The default is one per core.
        executor: An executor to use instead of local processes, such as a Dask client's.

    Returns:
        The path of the store.

    Raises:
        RolecastError: If `text` is unreadable or empty, `output` is unwritable or is not a store,
            or the store holds text with another parser or label scheme.
    """
    store, pool = Path(output).resolve(), Workers(workers, executor)
    is_new = not store.exists()
    if not is_new and not is_store(store) and (store.is_file() or has_visible_files(store)):
        raise make_file_error(output, None, "exists and is not a store. Choose another name.")
    validate_writable(store.parent if is_new else store, output)
    if not is_new:
        validate_output_file(store / MANIFEST_FILE)
    with open_corpus_inputs(text, format, column) as inputs:
        for item in inputs:
            if is_store(item.name):
                raise make_file_error(item.name, None, "is a store already; `parse` expects text.")
        store.mkdir(exist_ok=True)
        try:
            with FileLock(store / LOCK_FILE, preserve_lock_file=True):
                corpus, parsed_count = _update_store(
                    store, inputs, resolve_parser_name(parser), pool
                )
        except RolecastError:
            if is_new and list(store.iterdir()) == [store / LOCK_FILE]:
                remove_files(store.parent, [store / LOCK_FILE])
            raise
    total = sum(shard.size for shard in corpus.shards)
    logger.info(
        "%s holds %s sentences; %s were parsed now.", output, f"{total:,}", f"{parsed_count:,}"
    )
    return Path(output)


def _update_store(
    store: Path, inputs: list[CorpusInput], parser: str | None, workers: Workers
) -> tuple[Corpus, int]:
    """Add `inputs` to a locked store. Return its corpus and the number of new parses."""
    previous = Manifest.read(store) or Manifest(None, None, "", [])
    parser = parser or previous.parser or DEFAULT_PARSER
    directories = assign_directories(inputs, store, parser)
    origins = {
        directory.name: origin
        for directory, item in directories.items()
        if (origin := item.compute_origin(store))
    }
    fingerprints = {_get_fingerprint(directory.name) for directory in directories}
    other_names = [name for name in previous.inputs if store / name not in directories]
    superseded = [
        name
        for name in other_names
        if _get_fingerprint(name) in fingerprints or previous.origins.get(name) in origins.values()
    ]
    retained = _open_complete_inputs(
        [store / name for name in other_names if name not in superseded]
    )
    if not all(part.treebank_scheme for part in retained.values()):
        _validate_same_parser(store, previous, parser)

    new_directories = [directory for directory in directories if not directory.exists()]
    try:
        added = shard_inputs(directories, workers)
        build_corpus(added.values(), parser)  # raises if the new inputs are empty
        parts = retained | added
        corpus = build_corpus(parts.values(), parser)
    except RolecastError:
        for directory in new_directories:
            remove_shards(directory)
        raise
    parsed_count = corpus.parse_rows([np.arange(shard.size) for shard in corpus.shards], workers)

    names = [directory.name for directory in parts]
    all_origins = previous.origins | origins
    origins = {name: all_origins[name] for name in names if name in all_origins}
    identity = corpus.parser and compute_parser_identity(corpus.parser)
    Manifest(corpus.parser, identity, corpus.scheme, names, origins).write(store)

    for name in superseded:
        if _get_fingerprint(name) not in fingerprints and (part := open_shards(store / name)):
            logger.warning("%s has changed, so its new text replaces the old.", part.name)
        remove_shards(store / name)
    if retained:
        retained_count = sum(shard.size for part in retained.values() for shard in part.shards)
        logger.info("Kept the %s sentences that the store held before.", f"{retained_count:,}")
    for directory in parts:
        remove_stale_temporaries(directory)
    return corpus, parsed_count


def _get_fingerprint(directory_name: str) -> str:
    return directory_name.partition("-")[0]


def _open_complete_inputs(directories: list[Path]) -> dict[Path, ShardedInput]:
    parts = {}
    for directory in directories:
        if part := open_shards(directory):
            parts[directory] = part
        else:
            logger.warning(
                "%s has lost sentences, and is dropped. Parse its text again.", directory
            )
    return parts


def _validate_same_parser(store: Path, manifest: Manifest, parser: str) -> None:
    if manifest.parser_identity != (identity := compute_parser_identity(parser)):
        raise make_file_error(
            store,
            None,
            f"holds other text, parsed with {manifest.parser_identity}, not {identity}. "
            "Pass parser= with the store's pipeline, or write a new store.",
        )
