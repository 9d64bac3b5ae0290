"""The merged state of a review's input, journal and model suggestions, and the input's loader."""

import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextvars import copy_context
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.review_app.index import ReviewIndex
from rolecast.review_app.items import (
    COMPLETE_ENTRY,
    SENTENCE_ENTRY,
    ReviewItem,
    assign_target_ids,
    collect_seed_frames,
    find_new_frames,
    has_target_entries,
    hash_text,
    list_edited_keys,
)
from rolecast.review_app.journal import Journal
from rolecast.review_app.renaming import GLOBAL_KEY, apply_renames, get_renames
from rolecast.training.active_learning import score_uncertainty
from rolecast.utils.logging import logger

FIRST_BATCH_SIZE = 2000
_BATCH_SIZE = 200
_SENTENCES_PER_YIELD = 50
_YIELD_SECONDS = 0.001


class _Prediction(NamedTuple):
    sentence: Sentence
    priority: float


class ReviewRepository:
    """Builds review items, and keeps the index consistent with their sources.

    Attributes:
        journal: The journal of decisions.
        index: The index of all sentences.
        lock: Must be held while the repository, its journal or its index is used.
        changed: Set whenever the training data may have changed.
        order_version: Incremented whenever the labeler reorders the sentences.
        displayed_keys: The key of the sentence in each browser tab, by tab ID.
        renames: The renames that are in effect, oldest first.
        seed_frames: The frames of all seeds in the journal.
    """

    def __init__(self, journal: Journal) -> None:
        """Index the sentences that the journal contains.

        Args:
            journal: The journal of decisions.
        """
        self.journal = journal
        self.index = ReviewIndex()
        self.lock = threading.RLock()
        self.changed = threading.Event()
        self.order_version = 0
        self.displayed_keys: dict[str, str] = {}
        self._line_count = 0
        self._predictions: dict[str, _Prediction] = {}
        journal.refresh()
        self.renames = get_renames(journal.entries)
        self.seed_frames = collect_seed_frames(journal.entries)
        self._reindex(list_edited_keys(journal.entries))

    def close(self) -> None:
        """Delete the index."""
        self.index.close()

    def get_item(self, key: str) -> ReviewItem:
        """Build the item of a sentence that must exist.

        Args:
            key: The sentence key.

        Returns:
            The item.

        Raises:
            RolecastError: If neither the input nor the journal has the sentence.
        """
        if item := self.find_item(key):
            return item
        raise RolecastError("This sentence is not in the file under review. Reload the page.")

    def find_item(self, key: str) -> ReviewItem | None:
        """Build the item of a sentence, if it exists.

        Args:
            key: The sentence key.

        Returns:
            The item, or None if neither the input nor the journal has the sentence.
        """
        entries = self.journal.entries.get(key, {})
        sentence = self.get_prediction(key)
        if not sentence and (sentence := self.index.get_input_sentence(key)):
            sentence = apply_renames(sentence, self.renames)
        if not sentence and SENTENCE_ENTRY not in entries:
            return None
        return ReviewItem.from_entries(key, entries, sentence, self.seed_frames)

    def get_prediction(self, key: str) -> Sentence | None:
        """Get the labeler's output for a sentence.

        Args:
            key: The sentence key.

        Returns:
            The labeled sentence, or None if the labeler has not ranked it.
        """
        return self._predictions[key].sentence if key in self._predictions else None

    def restore_prediction(self, key: str, sentence: Sentence | None) -> None:
        """Reinstate the labeler's output that a tab displays, which a restart may have lost.

        Args:
            key: The sentence key.
            sentence: The labeled sentence, or None if the tab displays no such output.
        """
        if sentence == self.get_prediction(key):
            return
        old_prediction = self._predictions.pop(key, None)
        if sentence and hash_text(sentence.text) == key:
            priority = old_prediction.priority if old_prediction else 0
            self._predictions[key] = _Prediction(sentence, priority)
        self._reindex([key])

    def collect_frozen_keys(self) -> set[str]:
        """Collect the sentences that get no new suggestions.

        Returns:
            The keys of the edited sentences, except the empty ones that a new frame has reopened.
        """
        entries = self.journal.entries
        return {
            key
            for key in list_edited_keys(entries)
            if has_target_entries(entries[key])
            or not find_new_frames(entries[key], self.seed_frames)
        }

    def add_input_sentence(self, sentence: Sentence, priority: float) -> None:
        """Add a sentence of the input, merging it with any earlier one that has the same text.

        Args:
            sentence: The sentence.
            priority: Its active-learning score.
        """
        key = hash_text(sentence.text)
        if duplicate := self.index.get_input_sentence(key):
            merged = assign_target_ids(sentence.text, duplicate.annotations + sentence.annotations)
            graph = duplicate.graph or sentence.graph
            sentence = replace(duplicate, annotations=list(merged.values()), graph=graph)
        self._line_count += 1
        self.index.set_input_sentence(key, sentence, self._line_count, priority)
        entries = self.journal.entries.get(key, {})
        sentence = apply_renames(sentence, self.renames)
        self.index.update_item(ReviewItem.from_entries(key, entries, sentence, self.seed_frames))

    def refresh(self) -> None:
        """Apply the journal changes that any process has committed."""
        changed_keys = self.journal.refresh() - {GLOBAL_KEY}
        if (
            changed_keys
            and (frames := collect_seed_frames(self.journal.entries)) != self.seed_frames
        ):
            self.seed_frames = frames
            changed_keys |= {
                key for key, entries in self.journal.entries.items() if COMPLETE_ENTRY in entries
            }
        old_renames, self.renames = self.renames, get_renames(self.journal.entries)
        if old_renames != self.renames:
            renames = old_renames + self.renames
            frames = {name for rename in renames for name in (rename.frame, rename.new_name)}
            changed_keys |= {*self.index.find_keys_by_frame(frames), *self._predictions}
            # An undone rename cannot be reversed in the predictions, so they are discarded.
            added_renames = self.renames[len(old_renames) :]
            self._predictions = {
                key: _Prediction(apply_renames(sentence, added_renames), priority)
                for key, (sentence, priority) in self._predictions.items()
                if added_renames
            }
        self._reindex(changed_keys)
        if changed_keys:
            self.changed.set()

    def set_predictions(self, sentences: list[Sentence]) -> None:
        """Replace the labeler's suggestions, except in displayed or frozen sentences.

        Args:
            sentences: The labeled sentences, most informative first.
        """
        frozen_keys = {*self.displayed_keys.values(), *self.collect_frozen_keys()}
        old_predictions = self._predictions
        self._predictions = {
            key: old_predictions[key] for key in frozen_keys & set(old_predictions)
        }
        for rank, sentence in enumerate(sentences):
            if (key := hash_text(sentence.text)) not in frozen_keys:
                self._predictions[key] = _Prediction(sentence, len(sentences) - rank)
        self._reindex((old_predictions.keys() | self._predictions.keys()) - frozen_keys)
        self.order_version += 1

    def _reindex(self, keys: Iterable[str]) -> None:
        for key in keys:
            if item := self.find_item(key):
                prediction = self._predictions.get(key)
                self.index.update_item(item, prediction.priority if prediction else 0)


class InputLoader:
    """Loads the first batch of the input synchronously, and the rest in a background thread.

    Attributes:
        is_raw_text: Whether no sentence so far has had an annotation.
        is_loading: Whether there may be more sentences.
        error: The message of the error that stopped the loading, or "".
        thread: The background thread.
    """

    def __init__(self, repository: ReviewRepository, sentences: Iterable[Sentence]) -> None:
        """Load the first batch, and start the thread.

        Args:
            repository: The repository to load into.
            sentences: The input.
        """
        self._repository = repository
        self._sentences = iter(sentences)
        self._target_counts: Counter[str] = Counter()
        self._is_closed = False
        self.is_raw_text = True
        self.error = ""
        self.is_loading = self._load_batch(FIRST_BATCH_SIZE)
        self.thread = threading.Thread(
            target=copy_context().run, args=[self._load_remaining], daemon=True
        )
        self.thread.start()

    def close(self) -> None:
        """Stop adding sentences to the repository."""
        with self._repository.lock:
            self._is_closed = True

    def _load_remaining(self) -> None:
        try:
            while self.is_loading and self._load_batch(_BATCH_SIZE):
                pass
        except (RolecastError, OSError, sqlite3.Error) as error:
            self.error = f"The rest of the input cannot be read. {error}"
            logger.warning(self.error)
        finally:
            self.is_loading = False

    def _load_batch(self, batch_size: int) -> bool:
        """Load up to `batch_size` sentences, and return whether there may be more."""
        batch: list[Sentence] = []
        try:
            batch.extend(islice(self._sentences, batch_size))
        finally:  # the sentences before a malformed line can still be reviewed
            self.is_raw_text &= not any(sentence.annotations for sentence in batch)
            priorities = score_uncertainty(batch, self._target_counts)
            for index, (sentence, priority) in enumerate(zip(batch, priorities, strict=True)):
                if index % _SENTENCES_PER_YIELD == 0:
                    time.sleep(_YIELD_SECONDS)  # locks are not fair, so let waiting requests in
                with self._repository.lock:
                    if not self._is_closed:
                        self._repository.add_input_sentence(sentence, priority)
        return len(batch) == batch_size and not self._is_closed
