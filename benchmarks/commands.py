"""Time every command and its library function, on small and large input, against a baseline.

    python benchmarks/commands.py TEXT [--size small|large] [--labeler NAME]

Times are CPU time. A command's time includes starting Python and loading models, and a function's
time does not. The last line of the output is JSON.
"""

import argparse
import json
import sys
from functools import partial
from itertools import islice

from measuring import (
    ROLECAST,
    measure_cpu_time,
    measure_spacy_time,
    run_command,
    use_empty_cache,
    write_paragraphs,
)
from nltk.corpus.reader import WordNetCorpusReader

import rolecast
from rolecast.experiments.splits import few_seeds

# The few-seeds benchmark, its seeds per verb, and the number of raw sentences.
SIZES = {"small": ("narrow", 3, 500), "large": ("wide", 2, 15_000)}
MINIMAL_TYPER_APP = "import typer; typer.run(lambda name: None)"
HELP_RUNS = 7


def measure_json_time(*paths):
    """Return the CPU time of decoding the JSON Lines files in `paths`."""
    return measure_cpu_time(
        lambda: [json.loads(line) for path in paths for line in path.open("rb")]
    )


def look_up_hypernyms(seeds):
    """Look up the hypernyms of the seeds' verbs with NLTK, as the paper's WordNet count needs."""
    import nltk

    directory = rolecast.download("wordnet")
    nltk.data.path.append(str(directory.parent))

    class EnglishWordNet(WordNetCorpusReader):
        def map_wn(self, version="wordnet"):
            return None

    reader = EnglishWordNet(str(directory), None)
    for lemma in {seed.annotations[0].lemma for seed in seeds}:
        for synset in reader.synsets(lemma, "v"):
            synset.hypernyms()


def measure_commands(directory, sentences, texts, labeler):
    """Return the timings of each command, with `sentences` as seeds and `texts` as the corpus."""
    seeds, store, model = directory / "seeds.jsonl", directory / "store", directory / "model"
    expanded, labeled = directory / "expanded.jsonl", directory / "labeled.jsonl"
    text = write_paragraphs(directory / "text.txt", texts)
    rolecast.write(sentences, seeds)
    parse_text = ("spaCy on the text", measure_spacy_time(texts))
    parse_seeds = ("spaCy on the seeds", measure_spacy_time([seed.text for seed in sentences]))
    parse_both = ("spaCy on the seeds and the text", parse_text[1] + parse_seeds[1])
    one_worker = ["--workers", "1"]
    timings = {}

    def add_timing(name, baseline, arguments, function):
        timings[name] = {
            "baseline": baseline[0],
            "baseline_s": baseline[1],
            "command_s": measure_cpu_time(run_command, *ROLECAST, name.split()[0], *arguments),
            "function_s": measure_cpu_time(function),
        }

    add_timing(
        "parse",
        parse_text,
        [text, "-o", store, *one_worker],
        lambda: rolecast.parse(text, directory / "second-store", workers=1),
    )
    add_timing("check", parse_seeds, [seeds], lambda: rolecast.check(seeds))
    for method, options in {"paper": {}, "verified": {"labeler": labeler}}.items():
        flags = [f"--{name}={value}" for name, value in options.items()]
        add_timing(
            f"expand {method}",
            parse_both,
            [seeds, store, "-o", expanded, "--method", method, *one_worker, *flags],
            partial(rolecast.expand, seeds, store, expanded, method=method, workers=1, **options),
        )
    add_timing(
        "train",
        parse_seeds,
        [seeds, "-o", model, "--labeler", labeler],
        lambda: rolecast.train(seeds, model, labeler=labeler),
    )
    add_timing(
        "label",
        parse_text,
        [model, text, "-o", labeled, *one_worker],
        partial(rolecast.label, rolecast.load(model), text, labeled),
    )
    last_id = list(rolecast.read(expanded))[-1].id
    add_timing(
        "explain",
        ("json.loads", measure_json_time(expanded)),
        [expanded, last_id],
        lambda: rolecast.explain(expanded, last_id),
    )
    add_timing(
        "evaluate",
        ("json.loads", measure_json_time(labeled, labeled)),
        [labeled, labeled],
        lambda: rolecast.evaluate(labeled, labeled),
    )
    copy = directory / "copy.jsonl"
    add_timing(
        "convert",
        ("json.loads", measure_json_time(labeled)),
        [labeled, "-o", copy],
        lambda: rolecast.convert(labeled, copy),
    )
    add_timing(
        "frames",
        ("NLTK's WordNet lookups", measure_cpu_time(look_up_hypernyms, sentences)),
        [seeds, "sprint"],
        lambda: rolecast.frames(seeds, ["sprint"]),
    )
    return timings


def print_timings(size, timings):
    """Print the result of `measure_commands` as a table."""
    print(f"\n{size:<16}{'command':>9}{'function':>10}{'baseline':>10}  speed against baseline")
    for name, row in timings.items():
        command, function, baseline = row["command_s"], row["function_s"], row["baseline_s"]
        print(
            f"{name:<16}{command:>8.2f}s{function:>9.2f}s{baseline:>9.2f}s  "
            f"{baseline / command:.2f}x, {baseline / function:.2f}x {row['baseline']}",
            flush=True,
        )


def main():
    """Time `--help`, and then every command at each size."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("--size", choices=SIZES, help="Default: both.")
    parser.add_argument("--labeler", default="encoder")
    options = parser.parse_args()
    texts = [sentence.text for sentence in islice(rolecast.read(options.text), 100_000, 115_000)]
    rolecast.demo()  # Compiles the Numba kernels.
    help_time, typer_time = (
        min(measure_cpu_time(run_command, *command, "--help") for _ in range(HELP_RUNS))
        for command in (ROLECAST, [sys.executable, "-c", MINIMAL_TYPER_APP])
    )
    print(f"--help takes {help_time:.2f} s, and a one-command Typer app {typer_time:.2f} s.")
    metrics = {"help_ratio": help_time / typer_time}
    for size in [options.size] if options.size else SIZES:
        benchmark, seeds_per_verb, text_count = SIZES[size]
        seeds = few_seeds(benchmark, seeds_per_verb, 0).seeds
        with use_empty_cache() as directory:
            metrics[size] = measure_commands(directory, seeds, texts[:text_count], options.labeler)
        print_timings(size, metrics[size])
    print(json.dumps(metrics))


if __name__ == "__main__":
    main()
