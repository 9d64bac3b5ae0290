"""Time raw text to roles on one core, against spaCy's parse.

    python benchmarks/full_parser.py TEXT [MODEL...] [--sentences N] [--allennlp] [--cold-start]

Times are CPU time without loading. spaCy and the models take turns on each batch, so that a change
in the machine's load affects all of them.

AllenNLP's design runs `bert-base-cased` once for each predicate. That baseline gets rolecast's
runtime, precision, batching and sentences, and as many predicates as the measured model found.
Its predicate identification and output layer are not timed.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import sys
from collections import Counter

from measuring import ROLECAST, measure_cpu_time, measure_spacy_time, run_command, sample_passages

import rolecast
from rolecast.labelers.encoder.backbone import Backbone, EncoderSpec
from rolecast.labelers.encoder.bundled import BUNDLED_MODEL_NAMES
from rolecast.labelers.encoder.windows import split_windows
from rolecast.model import DEFAULT_BATCH_SIZE, iter_batches
from rolecast.syntax.parser import DEFAULT_PARSER

BASELINE = EncoderSpec(
    "google-bert/bert-base-cased", "cd5ef92a9fb2f889e972770a36d4ed042daf221e", 12
)
WARM_UP_SENTENCES = 300  # enough to load every lazily loaded part of a model
BASELINE_STRIDE = 10  # The baseline is timed on every tenth sentence.
COLD_START_RUNS = 3


def build_first_window(text):
    """Return the first encoder window of `text`."""
    return split_windows(text)[0][0]


def measure_baseline_time(sentences):
    """Return the CPU time of one encoder pass for each annotation of `sentences`."""
    backbone = Backbone(BASELINE)
    backbone.encode([build_first_window("It warms up.")])
    # A backbone encodes duplicate windows once, so each round has one predicate per sentence.
    round_count = max(len(sentence.annotations) for sentence in sentences)
    total = 0.0
    for index in range(round_count):
        texts = [sentence.text for sentence in sentences if len(sentence.annotations) > index]
        total += measure_cpu_time(backbone.encode, list(map(build_first_window, texts)))
    return total


def measure_cold_start(*command):
    """Return the shortest wall time of several runs of `command`."""
    return min(run_command(*command).seconds for _ in range(COLD_START_RUNS))


def measure_interleaved(models, sentences):
    """Return the CPU time of "spaCy" and of each of `models` on `sentences`, by name."""
    times = Counter()
    for batch in iter_batches(iter(sentences), DEFAULT_BATCH_SIZE):
        texts = [sentence.text for sentence in batch]
        for name, model in models.items():
            times[name] += measure_cpu_time(model.label, batch)
        times["spaCy"] += measure_spacy_time(texts)
    return times


def main():
    """Print a line for spaCy and for each model."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("models", nargs="*", default=BUNDLED_MODEL_NAMES)
    parser.add_argument("--sentences", type=int, default=2000)
    parser.add_argument("--allennlp", action="store_true", help="Time AllenNLP's design too.")
    parser.add_argument("--cold-start", action="store_true", help="Time one sentence's command.")
    options = parser.parse_args()
    sample = sample_passages(options.text, WARM_UP_SENTENCES + options.sentences)
    warm_up, sentences = sample[:WARM_UP_SENTENCES], sample[WARM_UP_SENTENCES:]
    models = {name: rolecast.load(name) for name in options.models}
    measure_interleaved(models, warm_up)
    times = measure_interleaved(models, sentences)
    word_count = sum(len(sentence.text.split()) for sentence in sentences)
    for name in ("spaCy", *models):
        cells = [
            f"{len(sentences) / times[name]:.0f} sentences/s",
            f"{word_count / times[name]:.0f} words/s",
            f"{times['spaCy'] / times[name]:.2f} times spaCy",
        ]
        if options.allennlp and name in models:
            predictions = models[name].label(sentences[::BASELINE_STRIDE])
            baseline_time = BASELINE_STRIDE * measure_baseline_time(predictions)
            cells.append(f"{baseline_time / times[name]:.1f} times AllenNLP's design")
        if options.cold_start:
            command = [*ROLECAST, "label", name, "It rained, so Ann sold the van."]
            if name not in models:
                script = f"import spacy; spacy.load({str(rolecast.download(DEFAULT_PARSER))!r})"
                command = [sys.executable, "-c", script]
            cells.append(f"cold start {measure_cold_start(*command):.2f} s")
        print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
