"""A simulation of active learning in the review page, with gold labels as the decisions."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate

import rolecast
from rolecast.data.sentence import Annotation, Negative, Sentence
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import (
    Metrics,
    add_mean_group,
    average_metric,
    build_inputs,
    compute_metrics,
    predict_annotations,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import DOMAIN_SETS, load_domain_split
from rolecast.training.active_learning import suggest_sentences

_DEFAULT_SIZE = 100
_DEFAULT_ROUNDS = 4
_LARGE_BASELINE_FACTOR = 3
_METRICS = ("sentences", "decisions", "f1")


def run_review_order(run: ExperimentRun) -> None:
    """Sentences reviewed in the review page's order, against random sentences.

    Reviewing a sentence takes one decision for each of its targets and each rejected suggestion,
    so there is also a row for an equal number of decisions.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, rows = run.config, []
    for size in config.sizes or [_DEFAULT_SIZE]:
        results_by_set = {
            name: [_SimulatedReview(run, name, size, draw).measure() for draw in config.draws]
            for name in resolve_choices(config.sets, DOMAIN_SETS, "sets")
        }
        rows += [
            [name, strategy, *(average_metric(results, strategy, metric) for metric in _METRICS)]
            for name, results in add_mean_group(results_by_set).items()
            for strategy in results[0]
        ]
    run.add_table(
        f"The {config.labeler or 'default'} labeler after a review ({run.caption_with_draws})",
        ["Set", "Selection", "Sentences", "Decisions", "Role F1, raw"],
        rows,
    )


class _SimulatedReview:
    """One draw. It starts from as many random sentences as each round then adds."""

    def __init__(self, run: ExperimentRun, name: str, size: int, draw: int) -> None:
        self.run, self.size, self.draw = run, size, draw
        self.split = load_domain_split(name, 0, draw, run.config.data_folder)
        self.key = f"{name}, draw {draw}, {run.config.labeler or 'default'}"
        self.rounds = run.config.rounds or _DEFAULT_ROUNDS

    def measure(self) -> Metrics:
        size, large_size = self.size, _LARGE_BASELINE_FACTOR * self.size
        get_reviewed = cache(self._simulate_rounds)
        key = f"the page's order to {size} in {self.rounds} rounds"

        def truncate_by_decisions() -> list[Sentence]:
            totals = accumulate(map(_count_decisions, get_reviewed()))
            return get_reviewed()[: max(1, sum(total <= size for total in totals))]

        def score_random(count: int) -> Metrics:
            return self._score(f"{count} random", lambda: self.split.hidden[:count])

        return {
            f"{size} random sentences": score_random(size),
            f"{size} sentences in our order": self._score(key, get_reviewed),
            f"{size} decisions in our order": self._score(
                f"{key}, by decisions", truncate_by_decisions
            ),
            f"{large_size} random sentences": score_random(large_size),
        }

    def _simulate_rounds(self) -> list[Sentence]:
        batch_count = self.rounds + 1
        totals = [max(1, self.size * batch // batch_count) for batch in range(1, batch_count + 1)]
        reviewed = self.split.hidden[: totals[0]]
        for total in totals[1:]:
            key = f"{self.key}, to {total} of {self.size} in {self.rounds} rounds"
            reviewed += self.run.load_or_annotate(key, partial(self._review_batch, reviewed, total))
        return reviewed

    def _review_batch(self, reviewed: list[Sentence], total: int) -> list[Sentence]:
        """Train on `reviewed`, and review suggestions until there are `total` sentences."""
        remaining = {sentence.text: sentence for sentence in self.split.hidden}
        for sentence in reviewed:
            del remaining[sentence.text]
        unlabeled = build_inputs(remaining.values(), "raw")
        random.Random(f"{self.draw} {total}").shuffle(unlabeled)
        suggestions = suggest_sentences(self._train(reviewed), reviewed, unlabeled)
        return [
            _review_sentence(suggestion, remaining[suggestion.text])
            for suggestion in suggestions[: total - len(reviewed)]
        ]

    def _score(self, key: str, get_seeds: Callable[[], list[Sentence]]) -> Metrics:
        def measure() -> Metrics:
            seeds, gold = get_seeds(), self.run.config.select_gold(self.split)
            predicted = predict_annotations(self._train(seeds), gold, "raw")
            counts = {"sentences": len(seeds), "decisions": sum(map(_count_decisions, seeds))}
            return compute_metrics(gold, predicted) | counts

        return self.run.measure(f"{self.key}, {key}", measure)

    def _train(self, seeds: list[Sentence]) -> "rolecast.Model":
        return rolecast.train(seeds, labeler=self.run.config.labeler, start=self.run.config.start)


def _review_sentence(suggestion: Sentence, gold: Sentence) -> Sentence:
    """Correct the suggested annotations that overlap a gold target, and reject the others."""
    gold_offsets = set[int]().union(*map(_collect_target_offsets, gold.annotations))
    rejected = [
        Negative(annotation.target, annotation.frame)
        for annotation in suggestion.annotations
        if gold_offsets.isdisjoint(_collect_target_offsets(annotation))
    ]
    return replace(gold, rejected=rejected)


def _collect_target_offsets(annotation: Annotation) -> set[int]:
    return {offset for span in annotation.target for offset in range(*span)}


def _count_decisions(sentence: Sentence) -> int:
    return max(1, len(sentence.annotations) + len(sentence.rejected))
