"""The opposites benchmark: whether seeds for a rise also find falls, and the reverse."""

from collections.abc import Sequence
from itertools import permutations

import rolecast
from rolecast.data.sentence import Sentence
from rolecast.experiments.metrics import Metrics, average_metric, predict_annotations
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import load_typed_split

_SET_NAME = "crude-oil"
_FRAMES = ("Movement up gain", "Movement down loss")
_SEED_COUNT = 10
_COLUMN_TITLES = {"found": "Seeded frame found", "opposite": "Opposite frame marked"}


def run_opposites(run: ExperimentRun) -> None:
    """Rises and falls in oil news, each from 10 typed seeds: how many of the other are marked.

    Args:
        run: The run that stores the measurements and tables.
    """
    config, labeler = run.config, run.config.labeler or "default"

    def measure(frame: str, opposite_frame: str, draw: int, key: str) -> Metrics:
        split = load_typed_split(
            _SET_NAME, draw, config.data_folder, frames=_FRAMES, seeds_per_frame=_SEED_COUNT
        )
        seeds = [seed for seed in split.seeds if seed.annotations[0].frame == frame]
        model = run.load_or_train(
            key, lambda: rolecast.train(seeds, labeler=config.labeler, start=config.start)
        )
        gold = config.select_gold(split)
        predicted = predict_annotations(model, gold, "raw")
        return {
            "found": compute_marked_percentage(gold, predicted, frame),
            "opposite": compute_marked_percentage(gold, predicted, opposite_frame),
        }

    results: dict[str, list[Metrics]] = {frame: [] for frame in _FRAMES}
    for frame, opposite_frame in permutations(_FRAMES):
        for draw in config.draws:
            key = f"{frame}, draw {draw}, {labeler}"
            results[frame].append(run.measure(key, measure, frame, opposite_frame, draw, key))
    results["Mean"] = [result for frame in _FRAMES for result in results[frame]]
    run.add_table(
        f"Percent of gold targets, from raw text, the {labeler} labeler ({run.caption_with_draws})",
        ["Seeds", *_COLUMN_TITLES.values()],
        [
            [name, *(average_metric(group, metric) for metric in _COLUMN_TITLES)]
            for name, group in results.items()
        ],
    )


def compute_marked_percentage(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], frame: str
) -> float:
    """Compute how many of a frame's gold targets overlap a predicted target.

    Args:
        gold: The gold sentences.
        predicted: The same sentences, as a model of one frame labeled them.
        frame: The gold frame.

    Returns:
        The percentage, which is 0 if `frame` has no gold target.
    """
    is_marked = [
        any(
            start < other_end and other_start < end
            for start, end in annotation.target
            for prediction in labeled.annotations
            for other_start, other_end in prediction.target
        )
        for sentence, labeled in zip(gold, predicted, strict=True)
        for annotation in sentence.annotations
        if annotation.frame == frame
    ]
    return 100 * sum(is_marked) / max(len(is_marked), 1)
