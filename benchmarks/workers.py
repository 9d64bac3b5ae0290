"""Time `rolecast label` on one worker and on two, and compare its memory on two input sizes.

    python benchmarks/workers.py TEXT MODEL [--sentences N]

Times are wall-clock times of the whole command. Run this on an idle machine.
"""

import argparse
from itertools import islice

from measuring import ROLECAST, run_command, use_empty_cache, write_paragraphs

import rolecast

SMALL_INPUT_DIVISOR = 4


def main():
    """Print the time and the peak memory of each run, and the speedup."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text")
    parser.add_argument("model")
    parser.add_argument("--sentences", type=int, default=12_000)
    options = parser.parse_args()
    texts = [sentence.text for sentence in islice(rolecast.read(options.text), options.sentences)]
    rolecast.load(options.model).label(list(map(rolecast.Sentence, texts[:200])))  # fills caches
    runs = [(len(texts) // SMALL_INPUT_DIVISOR, 2), (len(texts), 2), (len(texts), 1)]
    seconds, outputs = {}, {}
    with use_empty_cache() as directory:
        for sentence_count, worker_count in runs:
            path = write_paragraphs(directory / "text.txt", texts[:sentence_count])
            output = directory / f"{sentence_count}-{worker_count}.jsonl"
            result = run_command(
                *ROLECAST, "label", options.model, path, "-o", output, "--workers", worker_count
            )
            seconds[worker_count], outputs[worker_count] = result.seconds, output.read_bytes()
            print(
                f"{sentence_count:,} sentences, --workers {worker_count}: {result.seconds:.1f} s, "
                f"{result.peak_mb:.0f} MB in the largest process",
                flush=True,
            )
    print(f"Speedup: {seconds[1] / seconds[2]:.2f}. Same bytes: {outputs[1] == outputs[2]}.")


if __name__ == "__main__":
    main()
