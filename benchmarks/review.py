"""Measure how long the review page takes to open, to advance, and to train on a decision.

    python benchmarks/review.py [--sizes 100 100000] [--decisions 60]
    python benchmarks/review.py --learning [--labeler NAME] [--data-folder DIRECTORY]

The benchmark runs the real command and drives Chromium, which must be on PATH. The first form opens
files of invented suggestions. The second reviews the domain benchmark's wet-lab text from 50 seeds.
"""

import argparse
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

from rolecast import Annotation, Role, Sentence, formats
from rolecast.experiments.config import DEFAULT_DATA_DIRECTORY
from rolecast.experiments.splits import load_domain_split
from rolecast.formats.jsonl import to_record

SEED_COUNT = 50
ROUND_COUNT = 3
VERB_COUNT = 2000
FRAME_COUNT = 500
DECISION_INTERVAL_SECONDS = 2
REPAINT_SECONDS = 0.2  # without this pause, the last repaint is charged to the next key
PAGE_TIMEOUT_MS = 600_000
# Times the key press, the write to disk, the next suggestion and the frame that displays it.
TIME_DECISION_SCRIPT = """async () => {
  const getCounts = () => document.querySelector("#status-counts").textContent;
  const initialCounts = getCounts(), start = performance.now();
  const key = document.querySelector("#sentence .target") ? "a" : "r";
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await new Promise((resolve) =>
    new MutationObserver(resolve).observe(document.body, { attributeFilter: ["aria-busy"] }));
  await new Promise(requestAnimationFrame);
  if (getCounts() === initialCounts) throw new Error("The page did not advance.");
  return performance.now() - start;
}"""


def _build_sentence(index: int, verb_id: int) -> Sentence:
    text = f"Crate {index:07} thudded against the wall of the shed while the others were at lunch."
    roles = (Role("Impactor", ((0, 13),)), Role("Impactee", ((22, 50),)))
    annotation = Annotation(f"Frame_{verb_id % FRAME_COUNT}", ((14, 21),), roles, f"verb{verb_id}")
    return Sentence(text, str(index), [annotation])


def _generate_suggestions(count: int) -> Iterator[Sentence]:
    rng = random.Random(0)
    for index in range(count):
        verb_id = rng.randrange(VERB_COUNT)
        sentence = _build_sentence(index, verb_id)
        sentence.annotations[0].confidence = rng.random()
        sentence.annotations[0].source = {
            "seed": str(verb_id),
            "score": rng.random(),
            "rank": 1,
            "seed_sentence": to_record(_build_sentence(verb_id, verb_id)),
        }
        yield sentence


def _open_page(arguments: list[str], browser: Browser, stack: ExitStack) -> tuple[Page, float]:
    """Start a review, and return its page and the seconds until the first sentence."""
    page = stack.enter_context(browser.new_context()).new_page()
    page.set_default_timeout(PAGE_TIMEOUT_MS)
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "rolecast", "review", *arguments, "--port", "0"]
    server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    url_matches = (re.search(r"http://\S+", line) for line in server.stderr)
    page.goto(next(filter(None, url_matches))[0])
    page.wait_for_selector("#sentence .token")
    return page, time.perf_counter() - start_time


def _fetch_state(page: Page) -> dict[str, Any]:
    return page.evaluate("fetch('/api/state').then((response) => response.json())")


def _time_decision(page: Page) -> float:
    time.sleep(REPAINT_SECONDS)
    return page.evaluate(TIME_DECISION_SCRIPT)


def _format_latencies(latencies: list[float]) -> str:
    percentile_95 = statistics.quantiles(latencies, n=20)[-1]
    return f"{statistics.median(latencies):.0f} ms | {percentile_95:.0f} ms"


def _benchmark_sizes(options: argparse.Namespace, directory: Path, browser: Browser) -> None:
    print("| Suggestions | First suggestion | All read | Next, median | Next, 95th percentile |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for size in options.sizes:
        input_path = directory / f"{size}.jsonl"
        formats.write(_generate_suggestions(size), input_path)
        with ExitStack() as stack:
            page, open_seconds = _open_page([str(input_path)], browser, stack)
            open_time, latencies = time.perf_counter(), []
            while _fetch_state(page)["loadedCount"] is not None:
                latencies.append(_time_decision(page))
            load_seconds = open_seconds + time.perf_counter() - open_time
            latencies += [_time_decision(page) for _ in range(options.decisions)]
        durations = f"{open_seconds:.1f} s | {load_seconds:.1f} s"
        print(f"| {size:,} | {durations} | {_format_latencies(latencies)} |")


def _benchmark_training(options: argparse.Namespace, directory: Path, browser: Browser) -> None:
    """Decide continuously for `ROUND_COUNT` trainings, so that the trainer is never idle."""
    split = load_domain_split("wet-lab", SEED_COUNT, 0, options.data_folder)
    seeds_path, corpus_path = directory / "seeds.jsonl", directory / "corpus.jsonl"
    formats.write(split.seeds, seeds_path)
    formats.write(split.pool, corpus_path)
    arguments = [str(corpus_path), "--seeds", str(seeds_path)]
    arguments += ["--labeler", options.labeler] if options.labeler else []
    with ExitStack() as stack:
        page, _ = _open_page(arguments, browser, stack)
        latencies, delays, round_count = [], [], 0
        first_decision_times: dict[str, float] = {}  # by the sentence's URL
        while round_count < ROUND_COUNT:
            time.sleep(DECISION_INTERVAL_SECONDS)
            first_decision_times.setdefault(page.url, time.perf_counter())
            latencies.append(_time_decision(page))
            state = _fetch_state(page)
            if error := state["trainer"].get("error"):
                sys.exit(error)
            round_count = state["orderVersion"]
            trained_count = max(0, state["trainer"]["exampleCount"] - SEED_COUNT)
            decision_times = list(first_decision_times.values())[len(delays) : trained_count]
            delays += [time.perf_counter() - decision_time for decision_time in decision_times]
    print("| Decisions | Next, median | Next, 95th percentile | Trained, median | Trained, max |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    delay_cells = f"{statistics.median(delays):.0f} s | {max(delays):.0f} s"
    print(f"| {len(latencies)} | {_format_latencies(latencies)} | {delay_cells} |")


def main() -> None:
    """Run the selected benchmark, and print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--decisions", type=int, default=60)
    parser.add_argument("--learning", action="store_true")
    parser.add_argument("--labeler")
    parser.add_argument("--data-folder", default=DEFAULT_DATA_DIRECTORY)
    options = parser.parse_args()
    run_benchmark = _benchmark_training if options.learning else _benchmark_sizes
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        run_benchmark(options, Path(directory), browser)


if __name__ == "__main__":
    main()
