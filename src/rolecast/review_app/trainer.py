"""The active-learning loop, which retrains a labeler whenever the decisions change."""

import os
import random
import threading
from itertools import count
from pathlib import Path
from typing import Any

from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.review_app.estimator import BackgroundEstimator
from rolecast.review_app.export import collect_reviewed_sentences, collect_table_overrides
from rolecast.review_app.renaming import Rename, apply_renames
from rolecast.review_app.repository import ReviewRepository
from rolecast.review_app.worker import (
    MIN_SEED_COUNT,
    BackgroundTrainingConfig,
    TrainingWorker,
    count_missing_seeds,
)

SAMPLE_SIZE = 50_000  # unlabeled sentences, sampled again after each training
# Until this many sentences are decided, those with a suggestion come first. The labeler then has so
# few words that the most typical sentences rarely have one.
_WARMUP_SENTENCE_COUNT = 20
_SAMPLE_BATCH_SIZE = 500  # limits how long the repository's lock is held


class BackgroundTrainer:
    """A thread that drives a `TrainingWorker`. It never writes to the journal."""

    def __init__(self, repository: ReviewRepository, config: BackgroundTrainingConfig) -> None:
        """Start the thread.

        Args:
            repository: The source of the training data, which receives the suggestions.
            config: The training settings.
        """
        self._repository = repository
        self._config = config
        self._worker = TrainingWorker(config)
        self._estimator = BackgroundEstimator(config)
        self._is_closed = False
        self._save_state: dict[str, Any] = {"status": "none"}
        self._saved_revision = 0
        self._state: dict[str, Any] = {
            "activity": "idle",
            "missingSeedCount": 0 if config.fit_zero_shot else MIN_SEED_COUNT,
            "exampleCount": 0,
        }
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        repository.changed.set()
        self._thread.start()

    def get_state(self) -> dict[str, Any]:
        """Report the trainer's progress.

        Returns:
            JSON for the page's status line.
        """
        is_outdated = self._saved_revision != self._repository.journal.decision_revision
        return self._state | {
            "save": self._save_state | {"isOutdated": is_outdated},
            "estimate": self._estimator.get_state(),
        }

    def request_save(self) -> None:
        """Schedule saving a model of all decisions so far, and its events table.

        Raises:
            RolecastError: If there are too few seeds to train on.
        """
        self._validate_seed_count()
        self._save_state = {"status": "saving"}
        self._repository.changed.set()

    def close(self) -> None:
        """Stop the threads, and kill the worker processes."""
        self._is_closed = True
        self._repository.changed.set()
        self._worker.close()
        self._thread.join()
        self._estimator.close()

    def _validate_seed_count(self) -> None:
        if self._state["missingSeedCount"]:
            raise RolecastError(
                f"There is no model yet. It needs {MIN_SEED_COUNT} seeds with roles."
            )

    def _run_loop(self) -> None:
        repository = self._repository
        last_inputs = None
        while repository.changed.wait() and not self._is_closed:
            repository.changed.clear()
            should_save = self._save_state["status"] == "saving"
            with repository.lock:
                renames, frozen_keys = repository.renames, repository.collect_frozen_keys()
                revision = repository.journal.decision_revision
                entries_by_key = {
                    key: dict(entries) for key, entries in repository.journal.entries.items()
                }
            seeds = [apply_renames(seed, renames) for seed in self._config.seeds]
            examples = seeds + collect_reviewed_sentences(entries_by_key)
            if not self._config.fit_zero_shot:
                self._state["missingSeedCount"] = count_missing_seeds(examples)
            if should_save:
                self._saved_revision = revision
                self._save_outputs(examples, seeds + collect_table_overrides(entries_by_key))
            if (examples, renames) != last_inputs and not self._state["missingSeedCount"]:
                self._update_suggestions(examples, renames, frozen_keys)
            self._estimator.request_estimate(examples)
            last_inputs = examples, renames  # a failed training is not retried on the same data

    def _update_suggestions(
        self, examples: list[Sentence], renames: list[Rename], frozen_keys: set[str]
    ) -> None:
        self._state |= {"activity": "training", "error": None}
        try:
            predictions = self._worker.suggest_sentences(
                examples, self._sample_records(frozen_keys)
            )
            if len(examples) - len(self._config.seeds) < _WARMUP_SENTENCE_COUNT:
                predictions.sort(key=lambda sentence: not sentence.annotations)
            with self._repository.lock:
                if renames == self._repository.renames:  # otherwise their names are stale
                    self._repository.set_predictions(predictions)
            self._state |= {
                "exampleCount": len(examples),
                "rankedCount": len(predictions),
                "suggestedCount": sum(bool(sentence.annotations) for sentence in predictions),
            }
        except Exception as error:  # the thread must survive, or the page would wait forever
            self._state["error"] = str(error)
        self._state["activity"] = "idle"

    def _save_outputs(self, examples: list[Sentence], overrides: list[Sentence]) -> None:
        state: dict[str, Any] = {"status": "saved"}
        paths: tuple[Path, ...] = ()
        try:
            self._validate_seed_count()
            model_path, table_path = paths = _find_unused_paths(self._config.output_prefix)
            self._worker.save_outputs(examples, overrides, model_path, table_path)
        except Exception as error:  # as in `_update_suggestions`
            state = {"status": "failed", "error": str(error)}
        # Unlike `Path.exists`, this does not raise in an inaccessible directory.
        self._save_state = state | {"paths": [str(path) for path in paths if os.path.lexists(path)]}

    def _sample_records(self, excluded_keys: set[str]) -> list[str]:
        """Return the JSON of a random sample of the input."""
        index = self._repository.index
        all_ids = range(1, index.sentence_count + 1)
        rng = random.Random(self._repository.order_version)
        sampled_ids = rng.sample(all_ids, min(SAMPLE_SIZE, len(all_ids)))
        records = []
        for start in range(0, len(sampled_ids), _SAMPLE_BATCH_SIZE):
            with self._repository.lock:
                batch = index.get_input_records(sampled_ids[start : start + _SAMPLE_BATCH_SIZE])
            records += [record for key, record in batch if key not in excluded_keys]
        return records


def _find_unused_paths(prefix: Path) -> tuple[Path, Path]:
    """Return new paths for a model and a table, as the user may have edited an earlier table."""
    for version in count(1):
        suffix = f"-{version}" if version > 1 else ""
        paths = Path(f"{prefix}.model{suffix}"), Path(f"{prefix}.events{suffix}.csv")
        if not any(path.exists() for path in paths):
            break
    return paths
