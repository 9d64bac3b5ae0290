"""The low-priority process that trains the review's labeler, and runs or cross-validates it."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import loky
import psutil
from loky.process_executor import ShutdownExecutorError

from rolecast import formats
from rolecast.data.sentence import Negative, Sentence, has_overlap
from rolecast.errors import RolecastError
from rolecast.evaluation.diagnostics import Estimate
from rolecast.evaluation.evaluator import Evaluator
from rolecast.formats.jsonl import from_record
from rolecast.model import Model
from rolecast.postprocessing import postprocess_sentences
from rolecast.training.active_learning import suggest_sentences
from rolecast.training.cross_validation import predict_held_out, split_folds
from rolecast.utils.parallel import initialize_worker

MIN_SEED_COUNT = 3
_BATCH_SIZE = 256
_NICENESS_INCREMENT = 10
_MAX_NICENESS = 19


@dataclass(frozen=True)
class BackgroundTrainingConfig:
    """The settings of the background training. They must be picklable.

    Attributes:
        fit_model: Trains a model on a list of examples.
        read_corpus: Reads the input again, or None if it is a stream.
        output_prefix: The prefix of the paths of saved models and events tables.
        seeds: Examples to train on in addition to the decisions.
        fit_zero_shot: Builds the model to use below `MIN_SEED_COUNT` seeds, if there is one.
    """

    fit_model: Callable[[list[Sentence]], Model]
    read_corpus: Callable[[], Iterator[Sentence]] | None
    output_prefix: Path
    seeds: list[Sentence] = field(default_factory=list)
    fit_zero_shot: Callable[[], Model] | None = None


def count_missing_seeds(examples: list[Sentence]) -> int:
    """Count the seeds that training still needs.

    Args:
        examples: The training data.

    Returns:
        How many more annotations with a role are needed to reach `MIN_SEED_COUNT`.
    """
    count = sum(bool(seed.overt_roles) for example in examples for seed in example.annotations)
    return max(0, MIN_SEED_COUNT - count)


class TrainingWorker:
    """A loky process that starts on first use, restarts after a crash and exits with its parent."""

    def __init__(
        self, config: BackgroundTrainingConfig, *, has_lowest_priority: bool = False
    ) -> None:
        """Create the worker without starting its process.

        Args:
            config: The training settings.
            has_lowest_priority: Whether to use one thread, and yield the CPU to other workers.
        """
        self._has_lowest_priority = has_lowest_priority
        self._config = config
        self._executor: loky.ProcessPoolExecutor | None = None
        self._lock = threading.Lock()  # `close` is called from another thread
        self._is_closed = False

    def suggest_sentences(self, examples: list[Sentence], records: list[str]) -> list[Sentence]:
        """Train a model, and label the sentences that are most worth reviewing.

        Args:
            examples: The training data.
            records: The JSON of a random sample of unlabeled sentences.

        Returns:
            The labeled sentences, most informative first.

        Raises:
            RolecastError: If training or labeling fails, or the process ends.
        """
        predictions: list[Sentence] = self._call(_Session.suggest_sentences, examples, records)
        return predictions

    def estimate_scores(self, seeds: list[Sentence]) -> Estimate:
        """Cross-validate, as `evaluate` does.

        Args:
            seeds: The training data, without pseudo-labels.

        Returns:
            The role scores from raw text.

        Raises:
            RolecastError: If training or labeling fails, or the process ends.
        """
        estimate: Estimate = self._call(_Session.estimate_scores, seeds)
        return estimate

    def save_outputs(
        self,
        examples: list[Sentence],
        overrides: list[Sentence],
        model_path: Path,
        table_path: Path,
    ) -> None:
        """Train and save a model, and write the events table if the input can be read again.

        Args:
            examples: The training data.
            overrides: The sentences whose seeds and negatives override the model in the table.
            model_path: The model's output directory.
            table_path: The table's output file.

        Raises:
            RolecastError: If training or writing fails, or the process ends.
        """
        self._call(_Session.save_outputs, examples, overrides, model_path, table_path)

    def close(self) -> None:
        """Kill the process, even during training."""
        self._is_closed = True
        self._stop_process()

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if self._executor is None:
                self._start_process()
            return self._run_task(_call_session, method, *arguments)
        except (BrokenExecutor, ShutdownExecutorError, OSError, psutil.Error):
            self._stop_process()
            raise RolecastError("The training process ended, perhaps for lack of memory.") from None

    def _run_task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if self._is_closed:
                raise RolecastError("The review has stopped.")
            if self._executor is None:
                self._executor = loky.ProcessPoolExecutor(
                    max_workers=1,
                    initializer=initialize_worker,
                    initargs=(os.getpid(),),
                    env=_build_environment(self._has_lowest_priority),
                )
            future = self._executor.submit(function, *arguments)
        return future.result()

    def _start_process(self) -> None:
        # Threads inherit the priority when they start, so lower it before NumPy is imported.
        process = psutil.Process(self._run_task(os.getpid))
        if sys.platform == "win32":
            priorities = psutil.BELOW_NORMAL_PRIORITY_CLASS, psutil.IDLE_PRIORITY_CLASS
        else:
            priorities = min(process.nice() + _NICENESS_INCREMENT, _MAX_NICENESS), _MAX_NICENESS
        process.nice(priorities[self._has_lowest_priority])
        self._run_task(signal.signal, signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl+C
        self._run_task(_create_session, self._config)

    def _stop_process(self) -> None:
        with self._lock:
            executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)


def _build_environment(is_single_threaded: bool) -> dict[str, str]:
    # A low priority alone does not keep the page responsive, so one CPU is left to the server.
    thread_count = os.environ.get("OMP_NUM_THREADS", str(max(1, loky.cpu_count() - 1)))
    return {
        "OMP_NUM_THREADS": "1" if is_single_threaded else thread_count,
        # loky would treat a loaded model as a memory leak, and restart the process without it.
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    }


class _Session:
    """The state of the worker process: its settings, and the last model with its training data."""

    def __init__(self, config: BackgroundTrainingConfig) -> None:
        self._config = config
        self._examples: list[Sentence] = []
        self._model: Model | None = None

    def suggest_sentences(self, examples: list[Sentence], records: list[str]) -> list[Sentence]:
        unlabeled_sample = [from_record(json.loads(record)) for record in records]
        return suggest_sentences(self._get_or_fit_model(examples), examples, unlabeled_sample)

    def estimate_scores(self, seeds: list[Sentence]) -> Estimate:
        folds = split_folds(seeds)
        evaluator = Evaluator(sentence for fold in folds for sentence in fold.held_out)
        (counts,) = evaluator.count_matches(predict_held_out(folds, self._config.fit_model))
        return Estimate.from_counts(counts.role_counts)

    def save_outputs(
        self,
        examples: list[Sentence],
        overrides: list[Sentence],
        model_path: Path,
        table_path: Path,
    ) -> None:
        model = self._get_or_fit_model(examples)
        # The slow step comes first, so that an interrupted save leaves no model without its table.
        if read_corpus := self._config.read_corpus:
            predictions = _label_corpus(model, read_corpus(), overrides)
            sentences = postprocess_sentences(predictions, model.configure_postprocessing())
            formats.write(sentences, table_path, format="events")
        model.save(model_path)

    def _get_or_fit_model(self, examples: list[Sentence]) -> Model:
        """Training is never incremental, so that an undone decision has no effect."""
        if self._model is None or self._examples != examples:
            self._model = None  # frees its memory before training
            if self._config.fit_zero_shot and count_missing_seeds(examples):
                self._model = self._config.fit_zero_shot()
            else:
                self._model = self._config.fit_model(examples)
            self._examples = examples
        return self._model


_session: _Session  # defined only in the worker process


def _create_session(config: BackgroundTrainingConfig) -> None:
    global _session
    _session = _Session(config)


def _call_session(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(_session, *arguments)
    except (RolecastError, OSError) as error:
        raise RolecastError(str(error)) from None
    except Exception as error:
        raise RolecastError(repr(error)) from None


def _label_corpus(
    model: Model, corpus: Iterator[Sentence], overrides: list[Sentence]
) -> Iterator[Sentence]:
    overrides_by_text = {sentence.text: sentence for sentence in overrides}
    while batch := list(islice(corpus, _BATCH_SIZE)):
        for predicted in model.predict(batch):
            reviewed = overrides_by_text.get(predicted.text)
            yield _apply_decisions(predicted, reviewed) if reviewed else predicted


def _apply_decisions(predicted: Sentence, reviewed: Sentence) -> Sentence:
    """Combine the user's seeds with the predictions that no decision contradicts."""
    # A seed replaces the predictions of any frame on its words.
    negatives = [*reviewed.rejected, *(Negative(seed.target) for seed in reviewed.annotations)]
    annotations = list(reviewed.annotations)
    for prediction in [] if reviewed.all_targets else predicted.annotations:
        if not any(
            frame in ("", prediction.frame) and has_overlap(prediction.target, spans)
            for spans, frame in negatives
        ):
            annotations.append(prediction)
    annotations.sort(key=lambda annotation: annotation.target)
    return replace(predicted, annotations=annotations)
