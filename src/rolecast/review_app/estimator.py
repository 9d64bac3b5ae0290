"""Cross-validation of the review's decisions, beside the training that it must not delay."""

import threading
from typing import Any

from rolecast.data.sentence import Sentence
from rolecast.review_app.worker import BackgroundTrainingConfig, TrainingWorker
from rolecast.training.cross_validation import (
    MIN_ANNOTATED_SENTENCES,
    count_annotated_sentences,
    select_gold_sentences,
)


class BackgroundEstimator:
    """A thread that drives a second worker, which has one thread and the lowest priority.

    An estimate takes five trainings. In the trainer's worker it would either delay the suggestions
    or, if each decision canceled it, never finish.
    """

    def __init__(self, config: BackgroundTrainingConfig) -> None:
        """Start the thread. The worker's process starts with the first estimate.

        Args:
            config: The training settings.
        """
        self._worker = TrainingWorker(config, has_lowest_priority=True)
        self._requested = threading.Event()
        self._seeds: list[Sentence] = []
        self._missing_count = MIN_ANNOTATED_SENTENCES
        self._completed: tuple[list[Sentence], dict[str, Any]] = [], {}
        self._is_closed = False
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()

    def request_estimate(self, examples: list[Sentence]) -> None:
        """Schedule an estimate. One that is running finishes first; one that waits is replaced.

        Args:
            examples: The training data.
        """
        seeds = select_gold_sentences(examples)
        self._missing_count = max(0, MIN_ANNOTATED_SENTENCES - count_annotated_sentences(seeds))
        if seeds != self._seeds:
            self._seeds = seeds
            self._requested.set()

    def get_state(self) -> dict[str, Any]:
        """Report the latest estimate.

        Returns:
            JSON for the page's status line.
        """
        if self._missing_count:
            return {"missingSentenceCount": self._missing_count}
        seeds, result = self._completed
        return result | {"isRunning": seeds is not self._seeds}

    def close(self) -> None:
        """Stop the thread, and kill the worker process."""
        self._is_closed = True
        self._requested.set()
        self._worker.close()
        self._thread.join()

    def _run_loop(self) -> None:
        while self._requested.wait():
            self._requested.clear()
            if self._is_closed:
                return
            seeds = self._seeds
            self._completed = seeds, {} if self._missing_count else self._compute_result(seeds)

    def _compute_result(self, seeds: list[Sentence]) -> dict[str, Any]:
        try:
            estimate = self._worker.estimate_scores(seeds)
        except Exception as error:  # the thread must survive, to try again after a decision
            return {"error": str(error)}
        return estimate.to_dict() | {
            "sentenceCount": len(seeds),
            "marksAllTargets": all(sentence.all_targets for sentence in seeds),
        }
