"""The senses benchmark: whether a labeler separates its seeds' sense of a verb from the others."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from scipy.stats import mannwhitneyu

import rolecast
from rolecast.data.sentence import Negative, Sentence, compute_text_key
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import Metrics, average_metric, predict_annotations
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import (
    compute_shuffle_key,
    get_lemma,
    load_verb_exemplars,
    shuffle_sentences,
)

_VERB_COUNT = 60
_SEED_COUNT = 3
_NEGATIVE_COUNT = 3
_TEST_COUNT = 10
_SETTINGS = {"seeds": "3 seeds", "negatives": "3 seeds and 3 negatives"}


@dataclass(slots=True)
class SenseItem:
    """The training and test data of one verb.

    Attributes:
        lemma: The verb.
        frame: The frame of the seeds.
        seeds: Exemplars of `frame` without lemma or part of speech, like typed seeds.
        negatives: Sentences of other frames, each with no annotation and one rejected target.
        same_sense: Test exemplars of `frame`, with one gold annotation each.
        other_senses: Test exemplars of the verb's other frames, with one gold annotation each.
    """

    lemma: str
    frame: str
    seeds: list[Sentence]
    negatives: list[Sentence]
    same_sense: list[Sentence]
    other_senses: list[Sentence]


class HeldOut(NamedTuple):
    """What must be excluded from a model's pretraining.

    Attributes:
        frames: Every frame that a draw may select for the seeds.
        lemmas: The benchmark's verbs.
    """

    frames: set[str]
    lemmas: set[str]


def run_senses(run: ExperimentRun) -> None:
    """One sense of each of 60 verbs from 3 typed seeds, with and without 3 negatives.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, labeler, rows = run.config, run.config.labeler or "default", []
    # The bundled models were pretrained on these sentences, so the default is no initial model.
    model_name = config.start or "none"
    get_initial_model = cache(lambda: "none" if model_name == "none" else rolecast.load(model_name))

    def measure(item: SenseItem, setting: str) -> Metrics:
        seeds = item.seeds + (item.negatives if setting == "negatives" else [])
        model = rolecast.train(seeds, labeler=config.labeler, start=get_initial_model())
        gold, boundary = item.same_sense + item.other_senses, len(item.same_sense)
        predicted = predict_annotations(model, gold, "raw")
        confidences = list(map(_get_target_confidence, gold, predicted))
        return {"same": confidences[:boundary], "other": confidences[boundary:]}

    for setting in resolve_choices(config.sets, list(_SETTINGS), "sets"):
        results = []
        for draw in config.draws:
            key = f"{setting}, draw {draw}, {labeler}"
            items = sample_sense_items(draw, config.part)[: config.limit]
            verbs = [run.measure(f"{item.lemma}, {key}", measure, item, setting) for item in items]
            results.append(compute_separation(verbs))
        rows.append([_SETTINGS[setting], *(average_metric(results, name) for name in results[0])])
    caption = run.caption_with_draws + ("" if config.start else ", from none")
    run.add_table(
        f"Senses from raw text, the {labeler} labeler ({caption})",
        ["Trained on", "AUC", "Mean AUC per verb", "Accuracy", "Recall", "False positive rate"],
        rows,
    )


def sample_sense_items(draw: int, part: str = "test") -> list[SenseItem]:
    """Sample a frame and sentences for each verb of the benchmark.

    Args:
        draw: The random seed. Every draw has the same verbs.
        part: `"dev"` or `"test"`, which have different verbs.

    Returns:
        One item for each verb.
    """
    return [_sample_item(lemma, draw) for lemma in _select_verbs(part)]


def held_out(*parts: str) -> HeldOut:
    """List what a pretrained model must not have seen to be scored on this benchmark.

    Args:
        *parts: `"dev"`, `"test"` or both. Defaults to `"test"`.

    Returns:
        The frames and lemmas to exclude from pretraining.
    """
    lemmas = {lemma for part in parts or ["test"] for lemma in _select_verbs(part)}
    return HeldOut({frame for lemma in lemmas for frame in _list_frequent_frames(lemma)}, lemmas)


def compute_separation(verbs: list[Metrics]) -> Metrics:
    """Measure how well confidences separate the seeds' sense from the others.

    Args:
        verbs: For each verb, its confidences on the `"same"` sense and on the `"other"` senses.
            None means that the target was not labeled.

    Returns:
        As percentages, the AUC over all verbs, the mean AUC per verb, and the accuracy, recall and
        false positive rate of labeling a target.
    """
    same = [confidence for verb in verbs for confidence in verb["same"]]
    other = [confidence for verb in verbs for confidence in verb["other"]]
    true_positives, false_positives = len(same) - same.count(None), len(other) - other.count(None)
    return {
        "auc": _compute_auc(same, other),
        "mean_auc": sum(_compute_auc(verb["same"], verb["other"]) for verb in verbs) / len(verbs),
        "accuracy": 100 * (true_positives + other.count(None)) / (len(same) + len(other)),
        "recall": 100 * true_positives / len(same),
        "false_positive_rate": 100 * false_positives / len(other),
    }


def _compute_auc(positives: list[float | None], negatives: list[float | None]) -> float:
    samples = ([confidence or 0.0 for confidence in sample] for sample in (positives, negatives))
    return float(100 * mannwhitneyu(*samples).statistic / (len(positives) * len(negatives)))


def _get_target_confidence(gold: Sentence, predicted: Sentence) -> float | None:
    gold_start, gold_end = gold.annotations[0].target[0]
    confidences = (
        annotation.confidence or 0.0
        for annotation in predicted.annotations
        if any(start < gold_end and gold_start < end for start, end in annotation.target)
    )
    return max(confidences, default=None)


def _select_verbs(part: str) -> list[str]:
    eligible = [lemma for lemma in _group_exemplars() if len(_list_frequent_frames(lemma)) >= 2]
    eligible.sort(key=lambda lemma: compute_shuffle_key(0, lemma))
    offset = {"test": 0, "dev": _VERB_COUNT}[part]
    return eligible[offset : offset + _VERB_COUNT]


def _list_frequent_frames(lemma: str) -> list[str]:
    by_frame = _group_exemplars()[lemma]
    return [frame for frame in by_frame if len(by_frame[frame]) >= _SEED_COUNT + _TEST_COUNT]


def _sample_item(lemma: str, draw: int) -> SenseItem:
    by_frame = _group_exemplars()[lemma]
    frame = min(
        _list_frequent_frames(lemma), key=lambda name: compute_shuffle_key(draw, lemma + name)
    )
    same = shuffle_sentences(by_frame[frame], draw, salt=lemma)
    others = [sentence for name in by_frame if name != frame for sentence in by_frame[name]]
    others = shuffle_sentences(others, draw, salt=lemma)
    seeds = [
        Sentence(seed.text, seed.id, [replace(seed.annotations[0], lemma=None, pos=None)])
        for seed in same[:_SEED_COUNT]
    ]
    negatives = [
        Sentence(other.text, other.id, rejected=[Negative(other.annotations[0].target, frame)])
        for other in others[:_NEGATIVE_COUNT]
    ]
    same_sense, other_senses = same[_SEED_COUNT:], others[_NEGATIVE_COUNT:]
    return SenseItem(
        lemma, frame, seeds, negatives, same_sense[:_TEST_COUNT], other_senses[:_TEST_COUNT]
    )


@cache
def _group_exemplars() -> dict[str, dict[str, list[Sentence]]]:
    """Group exemplars by verb and frame. A text occurs once per verb, so no seed is tested."""
    groups: dict[str, dict[str, list[Sentence]]] = defaultdict(lambda: defaultdict(list))
    distinct = {
        (get_lemma(sentence), compute_text_key(sentence.text)): sentence
        for sentence in load_verb_exemplars()
    }
    for (lemma, _), sentence in distinct.items():
        groups[lemma][sentence.annotations[0].frame].append(sentence)
    return groups
