"""Reading speed against NLTK's FrameNet reader and the `conllu` package, in one run.

    python benchmarks/reading.py --conllu TREEBANK.conllu [--text DIRECTORY] [--every N]

Times are CPU seconds of this process, so other work on the machine matters less. Every reader
streams: none keeps its sentences. The last line is JSON.
"""

import argparse
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import conllu
import nltk
from nltk.corpus.reader import FramenetCorpusReader

from rolecast import download
from rolecast.formats import read


def measure_cpu_time(
    name: str, sentences: Callable[[], Iterable[object]], repeats: int = 1
) -> float:
    """Return the minimum CPU time of `repeats` passes over a reader's sentences."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        sentence_count = sum(1 for _ in sentences())
        times.append(time.process_time() - start)
    print(f"{name:<28}{sentence_count:>10,} sentences{min(times):>9.2f} s", flush=True)
    return min(times)


def iter_nltk_exemplars(reader: FramenetCorpusReader, units: list[int]) -> Iterator[object]:
    """Yield the exemplars of `units` with NLTK."""
    for unit_id in units:
        unit = reader.lu(unit_id)
        yield from unit.exemplars
        del unit["exemplars"], unit["subCorpus"]  # NLTK would otherwise retain them in memory.


def benchmark_framenet(every: int) -> dict[str, float]:
    """Time reading the lexical unit files of FrameNet, one in `every`, against NLTK."""
    release = download("framenet:1.7")
    with TemporaryDirectory() as temporary_directory:
        # Both read the same copies: NLTK rejects shared files and hard links.
        sample = Path(temporary_directory, "corpora", "sample")
        for subdirectory in ("frame", "lu"):
            (sample / subdirectory).mkdir(parents=True)
        for path in [*release.glob("*.xml"), *release.glob("frame/*.xml")]:
            shutil.copyfile(path, sample / path.relative_to(release))
        nltk.data.path.append(temporary_directory)
        reader = FramenetCorpusReader(str(sample), [])
        units = sorted(unit.ID for unit in reader.lus())[::every]  # Loads the frames, untimed.
        units = [unit_id for unit_id in units if (release / f"lu/lu{unit_id}.xml").is_file()]
        for unit_id in units:
            shutil.copyfile(release / f"lu/lu{unit_id}.xml", sample / f"lu/lu{unit_id}.xml")
        os.environ["ROLECAST_CACHE"] = str(Path(temporary_directory, "cache"))
        cold = measure_cpu_time("FrameNet, rolecast cold", lambda: read(sample))
        cached = measure_cpu_time("FrameNet, rolecast cached", lambda: read(sample), 3)
        baseline = measure_cpu_time("FrameNet, NLTK", lambda: iter_nltk_exemplars(reader, units))
    return {
        "units": len(units),
        "cold_vs_nltk": baseline / cold,
        "cached_vs_nltk": baseline / cached,
    }


def iter_conllu_sentences(path: Path) -> Iterator[object]:
    """Yield the sentences of `path` with the conllu package."""
    with path.open(encoding="utf-8") as stream:
        yield from conllu.parse_incr(stream)


def main() -> None:
    """Print the timings of the readers."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--conllu", type=Path, required=True, help="a plain CoNLL-U file")
    parser.add_argument("--text", type=Path, help="raw text to split: a file or directory")
    parser.add_argument("--every", type=int, default=10, help="read every Nth lexical unit")
    options = parser.parse_args()
    conllu_seconds = measure_cpu_time("CoNLL-U, rolecast", lambda: read(options.conllu), 5)
    metrics = {
        "vs_conllu": measure_cpu_time(
            "CoNLL-U, conllu", lambda: iter_conllu_sentences(options.conllu), 5
        )
        / conllu_seconds
    }
    if options.text:
        metrics["text_seconds"] = measure_cpu_time("Raw text, rolecast", lambda: read(options.text))
    metrics |= benchmark_framenet(options.every)
    print(json.dumps({name: round(value, 2) for name, value in metrics.items()}))


if __name__ == "__main__":
    main()
