"""The append-only SQLite log of a review's actions, and its migrations."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rolecast.data.sentence import Annotation
from rolecast.errors import RolecastError, make_file_error
from rolecast.formats.jsonl import from_record, to_record
from rolecast.review_app.items import (
    COMPLETE_ENTRY,
    DECISION_PREFIX,
    DRAFT_PREFIX,
    MANUAL_SUFFIX,
    SENTENCE_ENTRY,
    SKIPPED_ENTRY,
    Entries,
    build_decision_entry,
    collect_seed_frames,
    compute_target_id,
    has_target_entries,
    hash_text,
)

APPLICATION_ID = int.from_bytes(b"Role")
SCHEMA_VERSION = 3
# An entry's latest row is its value, and `null` deletes it. One action's rows are undone together.
_SCHEMA = (
    """CREATE TABLE entries (
        revision INTEGER PRIMARY KEY,
        action INTEGER NOT NULL,
        key TEXT NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL
    )""",
    "CREATE INDEX entries_by_action ON entries (action)",
    "CREATE INDEX entries_by_place ON entries (key, name, revision)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)

Changes = dict[tuple[str, str], Any]
"""New entry values by sentence key and entry name. None deletes an entry."""


class ConflictError(RolecastError):
    """An action refers to an entry that has since changed."""


class Journal:
    """A key-value store with a full history. Processes can share its file; it is not thread-safe.

    Attributes:
        path: The SQLite file.
        entries: The entries by sentence key, as of the last `refresh`.
        decision_revision: The revision of the last change that was not a draft or a snapshot.
    """

    def __init__(self, path: Path, *, in_memory: bool = False) -> None:
        """Open the journal.

        Args:
            path: The SQLite file. It is created or migrated if necessary.
            in_memory: Whether to work on a copy, so that the file can be read-only.

        Raises:
            RolecastError: If the file cannot be opened, is not a journal, or has a newer format.
        """
        self.path = path
        self.entries: dict[str, Entries] = {}
        self.decision_revision = 0
        self._revision = 0
        with self._translate_errors():
            self._database = sqlite3.connect(
                ":memory:" if in_memory else path, isolation_level=None, check_same_thread=False
            )
            try:
                if in_memory:
                    with closing(sqlite3.connect(path)) as source:
                        source.backup(self._database)
                self._initialize_database()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    def refresh(self) -> set[str]:
        """Update `entries` with the rows that any process has appended.

        Returns:
            The keys of the sentences that changed.

        Raises:
            RolecastError: If the file cannot be read.
        """
        query = "SELECT revision, key, name, value FROM entries WHERE revision > ? ORDER BY 1"
        with self._translate_errors():
            rows = self._database.execute(query, (self._revision,)).fetchall()
        for revision, key, name, value_json in rows:
            self._revision = revision
            if name != SENTENCE_ENTRY and not name.startswith(DRAFT_PREFIX):
                self.decision_revision = revision
            entries = self.entries.setdefault(key, {})
            entries.pop(name, None)  # keeps the entries ordered by revision
            if (value := json.loads(value_json)) is not None:
                entries[name] = value
        return {key for _, key, _, _ in rows}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit and sync on exit.

        Yields:
            None, once other processes are locked out.

        Raises:
            RolecastError: If the file cannot be written.
        """
        with self._translate_errors(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def append(self, changes: Changes) -> int:
        """Append one action, inside a `transaction`.

        Args:
            changes: The entries that the action changes.

        Returns:
            The action's ID.
        """
        action_id = self._query_integer("SELECT coalesce(max(action), 0) + 1 FROM entries")
        self._database.executemany(
            "INSERT INTO entries (action, key, name, value) VALUES (?, ?, ?, ?)",
            [(action_id, key, name, json.dumps(value)) for (key, name), value in changes.items()],
        )
        return action_id

    def compute_inverse(self, action_id: int) -> Changes:
        """Compute the changes that undo an action. The inverse of those redoes it.

        Args:
            action_id: The action's ID.

        Returns:
            The previous value of each entry that the action changed.

        Raises:
            ConflictError: If one of the entries has changed since.
        """
        query = """
            SELECT key, name, value, (
                SELECT value FROM entries AS earlier
                WHERE (earlier.key, earlier.name) = (entries.key, entries.name)
                    AND earlier.revision < entries.revision
                ORDER BY earlier.revision DESC LIMIT 1
            ) FROM entries WHERE action = ?"""
        changes = {}
        for key, name, new_json, old_json in self._database.execute(query, (action_id,)).fetchall():
            if self.entries.get(key, {}).get(name) != json.loads(new_json):
                raise ConflictError("This has since been changed elsewhere, so it stays as it is.")
            changes[key, name] = json.loads(old_json or "null")
        return changes

    def _initialize_database(self) -> None:
        is_new = not self._query_integer("SELECT count(*) FROM sqlite_master")
        if not is_new and self._query_integer("PRAGMA application_id") != APPLICATION_ID:
            message = "this is another program's database. Pass decisions= to use another file."
            raise make_file_error(self.path, None, message)
        if self._query_integer("PRAGMA user_version") > SCHEMA_VERSION:
            message = "a newer rolecast wrote these decisions. Upgrade rolecast."
            raise make_file_error(self.path, None, message)
        # A write-ahead log needs shared memory, which does not work on network file systems.
        self._database.execute("PRAGMA journal_mode = DELETE")
        self._database.execute("PRAGMA synchronous = FULL")
        if self._query_integer("PRAGMA user_version") < SCHEMA_VERSION:
            with self.transaction():
                self._upgrade_schema()

    def _upgrade_schema(self) -> None:
        # Read the version under the write lock, as another process may have just upgraded it.
        version = self._query_integer("PRAGMA user_version")
        for statement in _SCHEMA if version < 2 else ():
            self._database.execute(statement)
        if version == 1:
            self.append(_migrate_version_1(self._database))
        elif version == 2:
            self.refresh()
            self.append(_migrate_version_2(self.entries))
        self._database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def _query_integer(self, query: str) -> int:
        return int(self._database.execute(query).fetchall()[0][0])

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            hint = "Check the disk and the directory, or pass decisions= to use another file."
            message = f"decisions cannot be stored here ({error}). {hint}"
            raise make_file_error(self.path, None, message) from error


def _migrate_version_1(database: sqlite3.Connection) -> Changes:
    """Convert the latest decisions of format version 1, whose rows were keyed by target ID."""
    query = """
        SELECT key, status, sentence, strftime('%s', decided_at) FROM decisions
        WHERE revision IN (SELECT max(revision) FROM decisions GROUP BY key) ORDER BY revision"""
    changes: Changes = {}
    seed_entry_keys: dict[str, tuple[str, str]] = {}  # by the ID of the seed's words
    for target_id, status, sentence_json, seconds in database.execute(query).fetchall():
        sentence, timestamp = from_record(json.loads(sentence_json)), float(seconds)
        key = hash_text(sentence.text)
        had_suggestion = target_id != compute_target_id(sentence.text, ())
        if (key, SENTENCE_ENTRY) not in changes or sentence.graph:
            changes[key, SENTENCE_ENTRY] = to_record(replace(sentence, annotations=[], rejected=[]))
        if status == "skipped" and not had_suggestion:
            changes[key, SKIPPED_ENTRY] = True
        elif status in ("skipped", "rejected"):
            annotation = None
            if sentence.rejected:
                annotation = Annotation(sentence.rejected[-1].frame, sentence.rejected[-1].target)
            entry = build_decision_entry(status, annotation, timestamp)
            changes[key, DECISION_PREFIX + target_id] = entry
        for index, seed in enumerate(sentence.annotations):
            words_id = compute_target_id(sentence.text, seed.target)
            if words_id in seed_entry_keys:  # two rows marked it, and the later one was exported
                del changes[seed_entry_keys[words_id]]
            seed_id = target_id if had_suggestion and index == 0 else words_id + MANUAL_SUFFIX
            entry_key = seed_entry_keys[words_id] = key, DECISION_PREFIX + seed_id
            changes[entry_key] = build_decision_entry(seed.extra["reviewed"], seed, timestamp)
    return changes


def _migrate_version_2(entries_by_key: dict[str, Entries]) -> Changes:
    """Limit each "No target" of format version 2, which covered any frame, to today's frames."""
    entry = {"frames": sorted(collect_seed_frames(entries_by_key))}
    return {
        (key, COMPLETE_ENTRY): entry
        for key, entries in entries_by_key.items()
        if COMPLETE_ENTRY in entries and not has_target_entries(entries)
    }
