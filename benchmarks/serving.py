"""Time `rolecast serve` against the library, for 16 clients and for one.

    python benchmarks/serving.py TEXT [MODEL]

Each request holds one sentence. The model runs on one thread, and times are wall time.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import json
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import islice
from statistics import median

from measuring import ROLECAST

import rolecast

CLIENT_COUNT = 16
SENTENCE_COUNT = 480
LATENCY_SENTENCE_COUNT = 100


def measure_wall_time(function, *args):
    """Return a call's result and its wall time."""
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def post_text(connection, text):
    """Return the server's result for `text`."""
    connection.request("POST", "/label", json.dumps({"texts": [text]}))
    return json.load(connection.getresponse())[0]


def post_concurrently(port, texts):
    """Return the server's results for `texts`, which `CLIENT_COUNT` clients share."""
    results = [None] * len(texts)
    pending = enumerate(texts)

    def run_client(_):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for index, text in pending:
                results[index] = post_text(connection, text)

    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        list(executor.map(run_client, range(CLIENT_COUNT)))
    return results


def main():
    """Print the throughput ratio, the number of differing results and the added latency."""
    name = sys.argv[2] if sys.argv[2:] else "propbank"
    texts = [sentence.text for sentence in islice(rolecast.read(sys.argv[1]), 50_000)]
    texts = random.Random(0).sample(texts, SENTENCE_COUNT)
    model = rolecast.load(name)
    command = [*ROLECAST, "serve", name, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)$", server.stderr.readline())[1])
            warm_up = texts[:LATENCY_SENTENCE_COUNT]
            list(model.pipe(warm_up))
            post_concurrently(port, warm_up)
            expected, pipe_time = measure_wall_time(list, model.pipe(texts))
            actual, server_time = measure_wall_time(post_concurrently, port, texts)
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                delays = [
                    measure_wall_time(post_text, connection, text)[1]
                    - measure_wall_time(model, text)[1]
                    for text in warm_up
                ]
        finally:
            server.kill()
    differences = sum(a.to_dict() != b for a, b in zip(expected, actual, strict=True))
    print(
        f"{name}: {len(texts) / server_time:.0f} sentences/s, {pipe_time / server_time:.0%} of "
        f"model.pipe; {differences} results differ; one client waits "
        f"{1000 * median(delays):.1f} ms longer (median)."
    )


if __name__ == "__main__":
    main()
