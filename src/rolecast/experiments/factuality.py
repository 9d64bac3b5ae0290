"""The factuality benchmark: F1 of "not asserted", with the targets given."""

from functools import cache
from pathlib import Path

import rolecast
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import Metrics, predict_annotations
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import require_data_file, shuffle_sentences

_SETS = ("uds", "megaveridicality", "bionlp_ge")
_COLUMNS = ("precision", "recall", "f1", "class_accuracy")


def run_factuality(run: ExperimentRun) -> None:
    """Negated and possible events against asserted ones, on UDS, MegaVeridicality and BioNLP.

    Args:
        run: The run that stores the measurements and tables.
    """
    model_name = run.config.start or "propbank"
    get_model = cache(lambda: rolecast.load(model_name))

    def measure(name: str) -> Metrics:
        part = "dev" if name.startswith("bionlp") else run.config.part  # BioNLP's test is hidden.
        directory = Path(run.config.data_folder, "factuality")
        train, held_out = (
            rolecast.read(require_data_file(directory / f"{name}-{split}.jsonl.gz"))
            for split in ("train", part)
        )
        training_texts = {sentence.text for sentence in train}
        sentences = [
            sentence
            for sentence in held_out
            if sentence.annotations and sentence.text not in training_texts
        ]
        gold = shuffle_sentences(sentences)[: run.config.limit]
        pairs = [
            (expected.factuality, actual.factuality)
            for sentences in zip(
                gold, predict_annotations(get_model(), gold, "targets"), strict=True
            )
            for expected, actual in zip(*(item.annotations for item in sentences), strict=True)
        ]
        return {"part": part, **_score_pairs(pairs)}

    rows = []
    for name in resolve_choices(run.config.sets, list(_SETS), "sets"):
        metrics = run.measure(name, measure, name)
        rows.append([name, metrics["part"], *(metrics[column] for column in _COLUMNS)])
    run.add_table(
        f"Not asserted, targets given ({model_name})",
        ["Set", "Part", "Precision", "Recall", "F1", "Right class among true positives"],
        rows,
    )


def _score_pairs(pairs: list[tuple[str | None, str | None]]) -> Metrics:
    true_positives = [expected == actual for expected, actual in pairs if expected and actual]
    gold_count = sum(bool(expected) for expected, _ in pairs)
    predicted_count = sum(bool(actual) for _, actual in pairs)
    return {
        "precision": 100 * len(true_positives) / max(predicted_count, 1),
        "recall": 100 * len(true_positives) / max(gold_count, 1),
        "f1": 200 * len(true_positives) / max(gold_count + predicted_count, 1),
        "class_accuracy": 100 * sum(true_positives) / max(len(true_positives), 1),
    }
