"""Timing and workspace helpers for the benchmarks."""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import spacy

import rolecast
from rolecast.syntax.parser import DEFAULT_PARSER
from rolecast.utils.cache import ensure_cache_directory

ROLECAST = [sys.executable, "-m", "rolecast"]
POLL_SECONDS = 0.2
MAX_READ_SENTENCES, PASSAGE_LENGTH = 100_000, 5


class CommandResult(NamedTuple):
    """Wall time, peak memory of the largest process, and standard error of a command."""

    seconds: float
    peak_mb: float
    stderr: str


def measure_cpu_time(function, *args, **kwargs):
    """Return the CPU time of a call, including the child processes that it waits for."""
    start = _get_cpu_seconds()
    function(*args, **kwargs)
    return _get_cpu_seconds() - start


def _get_cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def run_command(*command):
    """Run `command` and return its `CommandResult`. Exit if it fails."""
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    while True:
        with suppress(subprocess.TimeoutExpired):
            _, stderr = process.communicate(timeout=POLL_SECONDS)
            break
        with suppress(psutil.NoSuchProcess):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, *(child.memory_info().rss for child in processes))
    if process.returncode:
        sys.exit(stderr)
    return CommandResult(time.perf_counter() - start, peak_bytes / 1e6, stderr)


@cache
def _load_spacy():
    return spacy.load(rolecast.download(DEFAULT_PARSER), exclude=["ner"])


def measure_spacy_time(texts):
    """Return the CPU time of spaCy's default pipeline without NER, excluding loading."""
    nlp = _load_spacy()
    return measure_cpu_time(lambda: sum(1 for _ in nlp.pipe(texts)))


@contextmanager
def use_empty_cache():
    """Yield a temporary directory that is also a cache with the downloads and no parses."""
    previous_cache = os.environ.get("ROLECAST_CACHE", "")
    with TemporaryDirectory() as directory:
        for section in ("pipelines", "corpora", "encoders", "read"):
            Path(directory, section).symlink_to(ensure_cache_directory(section))
        os.environ["ROLECAST_CACHE"] = directory
        try:
            yield Path(directory)
        finally:
            os.environ["ROLECAST_CACHE"] = previous_cache


def write_paragraphs(path, texts):
    """Write each of `texts` to `path` as a paragraph, and return `path`."""
    path.write_text("".join(" ".join(text.split()) + "\n\n" for text in texts), encoding="utf-8")
    return path


def sample_passages(path, sentence_count):
    """Return random runs of consecutive sentences, so that pronouns keep their context."""
    sentences = list(islice(rolecast.read(path), MAX_READ_SENTENCES))
    starts = range(0, len(sentences), PASSAGE_LENGTH)
    passage_count = min(len(starts), sentence_count // PASSAGE_LENGTH)
    return [
        sentence
        for start in random.Random(0).sample(starts, passage_count)
        for sentence in sentences[start : start + PASSAGE_LENGTH]
    ]
