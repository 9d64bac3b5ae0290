"""A temporary SQLite index for filtering, searching and ordering the sentences under review."""

import json
import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from rolecast.data.names import WORD_CHARACTER
from rolecast.data.sentence import Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.jsonl import from_record, to_record
from rolecast.review_app.items import SEED_STATUSES, STATUSES, ReviewItem

ORDERS = ("informative", "confident", "file")
MAX_COUNT = 10_000  # counting stops here, so that navigation takes constant time
_STATUS_GROUPS = {"all": STATUSES, "decided": (*SEED_STATUSES, "rejected", "empty")}
_NO_LINE_NUMBER = 2**62  # sorts the sentences that are only in the journal last
_PUNCTUATION_TO_ASCII = str.maketrans("‘’ʼ׳“”״‐‑–", "''''\"\"\"---", "ـ")
# `targets` has one row for each target, draft and sentence without targets. Its last columns are
# the ascending sort values of the `ORDERS`. Only `confident` varies within a sentence.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE sentences (
        id INTEGER PRIMARY KEY, key UNIQUE, line_number, priority, folded_text, record
    );
    CREATE TABLE targets (
        sentence_id INTEGER, target_id, status, frame, lemma, confidence_percent, labels,
        informative, confident, file
    );
    CREATE TABLE search_hits (
        search_key, sentence_id INTEGER, PRIMARY KEY (search_key, sentence_id)
    ) WITHOUT ROWID;
    CREATE INDEX targets_by_sentence ON targets (sentence_id);
""" + "".join(
    f"CREATE INDEX by_{order} ON targets (status, {order}, sentence_id);" for order in ORDERS
)
_HAS_KEY = "sentence_id = (SELECT id FROM sentences WHERE key = ?)"
_JSON_VALUES = "(SELECT value FROM json_each(?))"

Label = tuple[str, str]
"""A frame and one of its roles, or a frame and ""."""


@dataclass(frozen=True, slots=True)
class Filters:
    """The selection and order of the sentences in a browser tab.

    Attributes:
        order: One of `ORDERS`.
        status: One of `STATUSES`, "decided" or "all".
        frame: A frame name, or "" for any.
        lemma: A predicate lemma, or "" for any.
        text: A search query, or "".
        whole_words: Whether `text` matches only at word boundaries.
        min_percent: The minimum confidence, in percent.
        max_percent: The maximum confidence, in percent.

    Raises:
        RolecastError: If `order` or `status` is unknown.
    """

    order: str = "informative"
    status: str = "pending"
    frame: str = ""
    lemma: str = ""
    text: str = ""
    whole_words: bool = False
    min_percent: float = 0
    max_percent: float = 100

    def __post_init__(self) -> None:
        """Validate `order` and `status`, which become part of SQL queries."""
        for name, choices in (("order", ORDERS), ("status", (*STATUSES, *_STATUS_GROUPS))):
            if (value := getattr(self, name)) not in choices:
                raise RolecastError(f"{name} must be one of {', '.join(choices)}, got {value!r}.")


class _TargetRow(NamedTuple):
    target_id: str
    status: str
    frame: str = ""
    lemma: str = ""
    confidence_percent: int | None = None
    labels_json: str = "[]"


class Position(NamedTuple):
    """A stop in an order: the targets of one sentence that have the same sort value.

    Attributes:
        sort_value: The value in the order's column.
        sentence_id: The sentence's ID, which breaks ties.
        key: The sentence key.
    """

    sort_value: float
    sentence_id: int
    key: str


class ReviewIndex:
    """An index in a temporary file, which SQLite deletes even after a kill. Not thread-safe.

    Attributes:
        sentence_count: The number of sentences. Their IDs range from 1 to this number.
        status_counts: The number of targets with each status.
        lemma_counts: The number of targets with each case-folded lemma.
        label_counts: The number of uses of each label in suggestions and seeds.
    """

    def __init__(self) -> None:
        """Create an empty index."""
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._database.create_function("matches_query", 3, _matches_query, deterministic=True)
        self._last_searched_ids: dict[str, int] = {}
        self.sentence_count = 0
        self.status_counts: Counter[str] = Counter()
        self.lemma_counts: Counter[str] = Counter()
        self.label_counts: Counter[Label] = Counter()

    def close(self) -> None:
        """Close and delete the database."""
        self._database.close()

    def get_input_sentence(self, key: str) -> Sentence | None:
        """Load a sentence as it was read.

        Args:
            key: The sentence key.

        Returns:
            The sentence, or None if it is not in the input.
        """
        record_json = self._query_value("SELECT record FROM sentences WHERE key = ?", key)
        return from_record(json.loads(record_json)) if record_json else None

    def set_input_sentence(
        self, key: str, sentence: Sentence, line_number: int, priority: float
    ) -> None:
        """Store a sentence of the input. A duplicate keeps its earliest position in each order.

        Args:
            key: The sentence key.
            sentence: The sentence.
            line_number: Its position in the input.
            priority: Its active-learning score. Higher scores come first.
        """
        sentence_id, _, _ = self._get_or_create_sentence(key, sentence.text)
        self._database.execute(
            "UPDATE sentences SET line_number = min(line_number, ?), priority = max(priority, ?), "
            "record = ? WHERE id = ?",
            (line_number, priority, json.dumps(to_record(sentence)), sentence_id),
        )

    def update_item(self, item: ReviewItem, extra_priority: float = 0) -> None:
        """Replace the index rows of an item's targets.

        Args:
            item: The item.
            extra_priority: The labeler's score, which is added to the score from the input.
        """
        sentence = item.sentence
        sentence_id, line_number, priority = self._get_or_create_sentence(item.key, sentence.text)
        delete = "DELETE FROM targets WHERE sentence_id = ? RETURNING status, lemma, labels"
        for status, lemma, labels_json in self._database.execute(delete, (sentence_id,)).fetchall():
            self._update_counts(status, lemma, labels_json, -1)
        insert = "INSERT INTO targets VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        for row in _iter_target_rows(item):
            self._update_counts(row.status, row.lemma, row.labels_json, 1)
            target = item.targets.get(row.target_id)
            confidence = target and target.suggestion and target.suggestion.confidence
            sort_values = -priority - extra_priority, -(confidence or 0), line_number
            self._database.execute(insert, (sentence_id, *row, *sort_values))

    def get_position(self, order: str, key: str, target_id: str) -> Position | None:
        """Locate a target in an order.

        Args:
            order: One of `ORDERS`.
            key: The sentence key.
            target_id: The target's ID. If it is unknown, the sentence's first position is used.

        Returns:
            The position, or None if the sentence is unknown.
        """
        query = (
            f"SELECT {order}, sentence_id FROM targets WHERE {_HAS_KEY} ORDER BY target_id != ?, 1"
        )
        row = self._database.execute(query, (key, target_id)).fetchone()
        return Position(row[0], row[1], key) if row else None

    def find_adjacent_position(
        self, filters: Filters, start: Position | None, step: int
    ) -> Position | None:
        """Find the next or previous match, wrapping around at the ends.

        Args:
            filters: The selection and order.
            start: The position to start from, or None to find the first match.
            step: -1 for the previous match, and otherwise the next.

        Returns:
            Its position, or None if nothing matches.
        """
        condition, parameters = self._build_condition(filters)
        operator, direction = ("<", "DESC") if step < 0 else (">", "ASC")
        if start:
            condition += f" AND ({filters.order}, sentence_id) {operator} (?, ?)"
            parameters += start.sort_value, start.sentence_id
        query = f"""
            SELECT sort_value, id, key FROM sentences JOIN (
                SELECT {filters.order} AS sort_value, sentence_id FROM targets WHERE {condition}
                ORDER BY 1 {direction}, 2 {direction} LIMIT 1
            ) ON id = sentence_id"""
        if row := self._database.execute(query, parameters).fetchone():
            return Position(*row)
        return self.find_adjacent_position(filters, None, step) if start else None

    def count_positions(self, filters: Filters, last: Position | None = None) -> int:
        """Count the matching positions.

        Args:
            filters: The selection and order.
            last: The last position to count, or None to count all.

        Returns:
            The count, which is at most `MAX_COUNT + 1`.
        """
        condition, parameters = self._build_condition(filters)
        if last:
            condition += f" AND ({filters.order}, sentence_id) <= (?, ?)"
            parameters += last.sort_value, last.sentence_id
        columns = f"{filters.order}, sentence_id"
        query = f"SELECT DISTINCT {columns} FROM targets WHERE {condition} LIMIT {MAX_COUNT + 1}"
        return int(self._query_value(f"SELECT count(*) FROM ({query})", *parameters))

    def find_matching_targets(self, filters: Filters, key: str) -> dict[str, float]:
        """Find the matching targets of one sentence.

        Args:
            filters: The selection and order.
            key: The sentence key.

        Returns:
            The sort values by target ID, in ascending order and then in text order. The ID ""
            stands for the sentence itself.
        """
        condition, parameters = self._build_condition(filters)
        query = (
            f"SELECT target_id, {filters.order} FROM targets INDEXED BY targets_by_sentence "
            f"WHERE {_HAS_KEY} AND {condition} ORDER BY 2, rowid"
        )
        return dict(self._database.execute(query, (key, *parameters)))

    def find_keys_by_frame(self, frames: Iterable[str]) -> list[str]:
        """Find the sentences that have a target of any of some frames.

        Args:
            frames: The frame names. Case is ignored.

        Returns:
            The sentence keys.
        """
        query = (
            "SELECT DISTINCT key FROM targets JOIN sentences ON id = sentence_id "
            f"WHERE frame IN {_JSON_VALUES}"
        )
        return self._query_column(query, json.dumps([frame.casefold() for frame in frames]))

    def find_frames_by_lemma(self, lemmas: Iterable[str], statuses: Iterable[str]) -> list[str]:
        """Find the frames that are in use for any of some lemmas.

        Args:
            lemmas: The lemmas. Case is ignored.
            statuses: The statuses of the targets to consider.

        Returns:
            The frame names, most frequent first.
        """
        query = (
            f"SELECT json_extract(labels, '$[0][0]') FROM targets WHERE status IN {_JSON_VALUES} "
            f"AND lemma IN {_JSON_VALUES} AND labels != '[]' GROUP BY 1 ORDER BY count(*) DESC"
        )
        folded_lemmas = [lemma.casefold() for lemma in lemmas]
        return self._query_column(query, json.dumps(list(statuses)), json.dumps(folded_lemmas))

    def get_input_records(self, sentence_ids: list[int]) -> list[tuple[str, str]]:
        """Load sentences of the input without parsing them.

        Args:
            sentence_ids: The sentence IDs. Those that are not in the input are ignored.

        Returns:
            The key and the JSON of each sentence.
        """
        query = f"SELECT key, record FROM sentences WHERE id IN {_JSON_VALUES} AND record NOT NULL"
        return self._database.execute(query, (json.dumps(sentence_ids),)).fetchall()

    def _get_or_create_sentence(self, key: str, text: str) -> tuple[int, int, float]:
        """Return the sentence's ID, line number and priority."""
        query = "SELECT id, line_number, priority FROM sentences WHERE key = ?"
        if row := self._database.execute(query, (key,)).fetchone():
            return row[0], row[1], row[2]
        self.sentence_count += 1
        row = self.sentence_count, key, _NO_LINE_NUMBER, 0, fold_text(text)
        self._database.execute("INSERT INTO sentences VALUES (?, ?, ?, ?, ?, NULL)", row)
        return self.sentence_count, _NO_LINE_NUMBER, 0

    def _update_counts(self, status: str, lemma: str, labels_json: str, increment: int) -> None:
        self.status_counts[status] += increment
        self.lemma_counts[lemma] += increment
        for frame, role in json.loads(labels_json):
            self.label_counts[frame, role] += increment

    def _build_condition(self, filters: Filters) -> tuple[str, tuple[Any, ...]]:
        """Return a WHERE condition on `targets`, and its parameters."""
        statuses = _STATUS_GROUPS.get(filters.status, (filters.status,))
        terms = [f"status IN ({', '.join('?' * len(statuses))})"]
        parameters: list[Any] = list(statuses)
        for column, value in (("frame", filters.frame), ("lemma", filters.lemma)):
            if value:
                terms.append(f"{column} = ?")
                parameters.append(value.casefold())
        if filters.min_percent > 0 or filters.max_percent < 100:
            # A manual annotation has full confidence, as in training.
            terms.append("coalesce(confidence_percent, 100) BETWEEN ? AND ?")
            parameters += filters.min_percent, filters.max_percent
        if fold_text(filters.text).strip():
            terms.append(
                "sentence_id IN (SELECT sentence_id FROM search_hits WHERE search_key = ?)"
            )
            parameters.append(self._update_search_hits(filters.text, filters.whole_words))
        return " AND ".join(terms), tuple(parameters)

    def _update_search_hits(self, query: str, whole_words: bool) -> str:
        """Search the sentences added since the last search for `query`, and return its key."""
        search_key = f"{whole_words} {query}"
        last_searched_id = self._last_searched_ids.get(search_key, 0)
        longest_word = max(fold_text(query).split(), key=len)  # a fast filter before the regex
        self._database.execute(
            "INSERT INTO search_hits SELECT ?, id FROM sentences "
            "WHERE id > ? AND instr(folded_text, ?) AND matches_query(folded_text, ?, ?)",
            (search_key, last_searched_id, longest_word, query, whole_words),
        )
        self._last_searched_ids[search_key] = self.sentence_count
        return search_key

    def _query_value(self, query: str, *parameters: Any) -> Any:
        row = self._database.execute(query, parameters).fetchone()
        return row and row[0]

    def _query_column(self, query: str, *parameters: Any) -> list[str]:
        return [value for (value,) in self._database.execute(query, parameters)]


def _iter_target_rows(item: ReviewItem) -> Iterator[_TargetRow]:
    if not item.targets or (item.new_frames and not item.has_open_target):
        yield _TargetRow("", item.status)
    for target in item.targets.values():
        form, annotation = target.form, target.current_annotation
        lemma = form["lemma"] or item.sentence.words(form["target"])
        filter_values = form["frame"].casefold(), lemma.casefold(), target.confidence_percent
        labels = []
        if annotation and annotation.frame and target.status != "rejected":
            role_names = [role.name for role in annotation.roles]
            labels = [(annotation.frame, name) for name in ("", *role_names)]
        yield _TargetRow(target.id, target.status, *filter_values, json.dumps(labels))
        if target.drafts:
            yield _TargetRow(target.id, "draft", *filter_values)


def fold_text(text: str) -> str:
    """Normalize text for searching.

    Args:
        text: The text.

    Returns:
        The text in lower case, without accents and vowel marks, and with ASCII quotes and dashes.
    """
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


def find_match_spans(text: str, query: str, whole_words: bool) -> list[Span]:
    """Find the matches of a search query.

    Args:
        text: The original text.
        query: The query, as typed.
        whole_words: Whether to match only at word boundaries.

    Returns:
        The spans of the matches in `text`.
    """
    offsets = [offset for offset, character in enumerate(text) for _ in _fold_character(character)]
    offsets.append(len(text))
    return [
        (offsets[match.start()], max(offsets[match.end()], offsets[match.end() - 1] + 1))
        for match in _compile_query(query, whole_words).finditer(fold_text(text))
        if match[0]
    ]


def _matches_query(folded_text: str, query: str, whole_words: bool) -> bool:
    return bool(_compile_query(query, whole_words).search(folded_text))


@lru_cache(maxsize=16)
def _compile_query(query: str, whole_words: bool) -> re.Pattern[str]:
    """Compile a pattern for folded text, in which any white space matches any other."""
    pattern = r"\s+".join(map(re.escape, fold_text(query).split()))
    if whole_words:
        pattern = f"(?<!{WORD_CHARACTER}){pattern}(?!{WORD_CHARACTER})"
    return re.compile(pattern)


@cache
def _fold_character(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character).casefold()
    return "".join(
        part
        for part in decomposed.translate(_PUNCTUATION_TO_ASCII)
        if not unicodedata.combining(part) and unicodedata.category(part) != "Cf"
    )
