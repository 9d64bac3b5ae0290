"""Time `expand` from raw text: against a full parse, on ten times the text, and on two workers.

    python benchmarks/scale.py TEXT [--store STORE] [--hundred-million]

STORE is a full parse of TEXT, to measure the share of occurrences that lazy parsing finds. The
last line of the output is JSON.
"""

import argparse
import json
import math
import os
import re
from collections import Counter
from pathlib import Path

from measuring import ROLECAST, measure_spacy_time, run_command, use_empty_cache, write_paragraphs

import rolecast
from rolecast.experiments.splits import few_seeds

VERB_FREQUENCIES = range(300, 1_000)
VERB_SUFFIXES = ("", "s", "d", "ed", "ing")


def select_verbs(texts, count):
    """Return `count` seed lemmas whose frequency in `texts` is in `VERB_FREQUENCIES`."""
    word_counts = Counter(word for text in texts for word in text.split())
    lemmas = sorted({seed.annotations[0].lemma for seed in few_seeds("wide", 3, 0).seeds})
    verbs = [
        lemma
        for lemma in lemmas
        if sum(word_counts[lemma + suffix] for suffix in VERB_SUFFIXES) in VERB_FREQUENCIES
    ]
    return set(verbs[:: len(verbs) // count][:count])


def write_seeds(directory, verbs, split_seed=0):
    """Write three seeds for each of `verbs` into `directory`, and return the file's path."""
    path = directory / f"seeds-{split_seed}.jsonl"
    seeds = few_seeds("wide", 3, split_seed).seeds
    rolecast.write([seed for seed in seeds if seed.annotations[0].lemma in verbs], path)
    return path


def run_expand(seeds, *corpus):
    """Run `rolecast expand`, and return its `CommandResult`."""
    return run_command(*ROLECAST, "expand", seeds, *corpus, "-o", seeds.with_name("new.jsonl"))


def measure_corpus(files, texts, store):
    """Yield the name and value of each metric on the whole corpus and on parts of it."""
    verbs = select_verbs(texts, 20)
    sample = texts[:: len(texts) // 3_000]
    sample_share = sum(map(len, sample)) / sum(map(len, texts))
    spacy_time = (
        measure_spacy_time(sample) / sample_share / os.cpu_count()
    )  # Assumes perfect scaling.
    yield "spacy_s", spacy_time
    with use_empty_cache() as directory:
        seeds = write_seeds(directory, verbs)
        full = run_expand(seeds, *files)
        yield "expand_s", full.seconds
        yield "vs_spacy", spacy_time / full.seconds
        second = run_expand(write_seeds(directory, verbs, 1), *files)
        yield "second_run_s", second.seconds
        match = re.search(r"Parsed ([\d,]+)", second.stderr)
        yield "second_run_parsed", int(match[1].replace(",", "")) if match else 0
        if store:
            lazy_count, full_count = (
                sum(rolecast.check(seeds, corpus, budget=0).occurrences.values())
                for corpus in (files, store)
            )
            yield "found_share", lazy_count / full_count
    with use_empty_cache() as directory:
        tenth_path = write_paragraphs(directory / "tenth.txt", texts[::10])
        tenth = run_expand(write_seeds(directory, verbs), tenth_path)
        yield "tenfold_time", full.seconds / tenth.seconds
        yield "tenfold_memory", full.peak_mb / tenth.peak_mb
        yield "peak_mb", full.peak_mb
        sample_path = write_paragraphs(directory / "sample.txt", texts[1::20][:40_000])
        one_worker, two_workers = (
            run_command(
                *ROLECAST, "parse", sample_path, "-o", directory / count, "--workers", count
            )
            for count in ("1", "2")
        )
        yield "two_workers", one_worker.seconds / two_workers.seconds


def measure_hundred_million(texts):
    """Yield the time and memory of `expand` on copies of `texts` that total 100M words."""
    copy_count = math.ceil(10**8 / sum(text.count(" ") + 1 for text in texts))
    with use_empty_cache() as directory:
        # Each copy's sentences end in its index, so that they are not dropped as duplicates.
        copies = [
            write_paragraphs(
                directory / f"{index}.txt", (f"{text[:-1]} ({index})." for text in texts)
            )
            for index in range(copy_count)
        ]
        result = run_expand(write_seeds(directory, select_verbs(texts, 100)), *copies)
    yield "hundred_million_s", result.seconds
    yield "hundred_million_mb", result.peak_mb


def main():
    """Print each metric as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--hundred-million", action="store_true")
    options = parser.parse_args()
    texts = [sentence.text for sentence in rolecast.read(options.text)]
    rolecast.demo()  # Compiles the Numba kernels.
    measurements = [measure_corpus(sorted(options.text.iterdir()), texts, options.store)]
    if options.hundred_million:
        measurements.append(measure_hundred_million(texts))
    metrics = {}
    for measurement in measurements:
        for name, value in measurement:
            metrics[name] = round(value, 3)
            print(f"{name}: {metrics[name]}", flush=True)
    print(json.dumps(metrics))


if __name__ == "__main__":
    main()
