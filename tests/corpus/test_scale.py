"""Lazy parsing, resumption, corrupt shards, and reproducibility across workers."""

import errno
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from toy import generate_treebank

import rolecast
from rolecast import RolecastError
from rolecast.corpus import shards
from rolecast.utils.cache import ensure_cache_root

pytestmark = pytest.mark.slow

SMALL_SHARD_SCRIPT = (
    # A test run in a shell's background job starts with SIGINT ignored.
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "import rolecast.corpus.shards as s, rolecast.cli as c; s.SHARD_SIZE = 40; c.main()"
)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch, caplog):
    monkeypatch.setattr(shards, "SHARD_SIZE", 40)
    caplog.set_level(logging.INFO, "rolecast")


@pytest.fixture
def text_path(tmp_path):
    people = ["The cook", "A sailor", "My aunt", "The twins", "Our guest", "She"]
    foods = ["onions", "bread", "fish", "plums", "rice", "letters", "cheese", "eggs"]
    modifiers = ["", " in a pan", " on Monday", " with care", " at home"]
    lines = [
        f"{person} {verb} the {food}{modifier}."
        for person, food, modifier, verb in product(
            people, foods, modifiers, ["fried", "slices", "forgot", "bought"]
        )
    ]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    return tmp_path / "text.txt"


def pop_parsed_count(caplog):
    counts = re.findall(r"Parsed (\d+) of", caplog.text)
    caplog.clear()
    return sum(map(int, counts))


def read_directory(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def run_and_kill(arguments, condition, signal_number=signal.SIGKILL):
    process = subprocess.Popen(
        [sys.executable, "-c", SMALL_SHARD_SCRIPT, *map(str, arguments)], start_new_session=True
    )
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)
    os.killpg(process.pid, signal_number)
    assert process.wait() != 0


def test_expand_parses_only_matching_sentences_once(example_directory, text_path, caplog, tmp_path):
    seeds = list(rolecast.read(example_directory / "seeds.txt"))
    options = {"method": "paper", "workers": 1}
    limited = rolecast.expand(seeds, text_path, budget=10, **options)
    assert pop_parsed_count(caplog) == 20
    lazy = rolecast.expand(seeds, text_path, **options)
    assert pop_parsed_count(caplog) == 460
    assert rolecast.expand(seeds[1::2], text_path, **options)
    assert rolecast.expand(seeds, text_path, budget=10, **options) == limited
    assert pop_parsed_count(caplog) == 0
    assert (
        rolecast.expand(seeds, rolecast.parse(text_path, tmp_path / "store", workers=1), **options)
        == lazy
    )

    text_path.write_text("The nun fried a leek.")
    assert [sentence.text for sentence in rolecast.expand(seeds, text_path, **options)] == [
        text_path.read_text()
    ]


def test_expand_output_is_independent_of_workers_shards_and_worker_loss(
    example_directory, text_path, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    seeds, outputs = example_directory / "seeds.txt", [tmp_path / f"{name}.jsonl" for name in "abc"]
    rolecast.expand(seeds, text_path, outputs[0], method="paper", workers=2)
    rolecast.cache(clear=True)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        worker_pid = next(iter(client.run(os.getpid).values()))
        arguments = [
            "expand",
            seeds,
            text_path,
            "-o",
            outputs[1],
            "--method=paper",
            "--scheduler",
            cluster.scheduler_address,
        ]
        process = subprocess.Popen([sys.executable, "-c", SMALL_SHARD_SCRIPT, *arguments])
        while not any(ensure_cache_root().glob("stores/*/*.parse.*")):
            assert process.poll() is None
            time.sleep(0.002)
        os.kill(worker_pid, signal.SIGKILL)
        assert process.wait() == 0
    monkeypatch.setattr(shards, "SHARD_SIZE", 1_000)
    rolecast.expand(seeds, text_path, outputs[2], method="paper", workers=1)
    assert outputs[0].read_bytes() == outputs[1].read_bytes() == outputs[2].read_bytes() != b""


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_parse_resumes_after_signal(text_path, tmp_path, caplog, example_directory, signal_number):
    store = tmp_path / "killed"
    run_and_kill(
        ["parse", text_path, "-o", store, "--workers", 1],
        lambda: any(store.glob("*/0*.parse.*")),
        signal_number,
    )
    with pytest.raises(RolecastError, match="unfinished"):
        rolecast.check(example_directory / "seeds.txt", store)
    rolecast.parse(text_path, store, workers=1)
    assert 0 < int(re.search(r"(\d+) were parsed now", caplog.text)[1]) < 960
    assert read_directory(store) == read_directory(
        rolecast.parse(text_path, tmp_path / "whole", workers=1)
    )


def test_label_resumes_after_kill(tmp_path, isolated_cache, monkeypatch):
    model, data, output = tmp_path / "model", tmp_path / "data.jsonl", tmp_path / "out.jsonl"
    rolecast.train(generate_treebank(40, 0), model, labeler="shared")
    rolecast.write(generate_treebank(3_000, 1), data)
    run_and_kill(
        ["label", model, data, "-o", output, "--workers", 1],
        lambda: any(isolated_cache.glob("labelled/*/[!.]*")),
    )
    assert not output.exists()
    chunks, predict = [], rolecast.Model.predict
    monkeypatch.setattr(
        rolecast.Model,
        "predict",
        lambda *positional, **options: chunks.append(1) or predict(*positional, **options),
    )
    rolecast.label(model, data, output, min_confidence=0.0, workers=1)
    assert 0 < len(chunks) < 6
    rolecast.label(model, data, tmp_path / "two.jsonl", workers=2)
    assert output.read_bytes() == (tmp_path / "two.jsonl").read_bytes()
    assert not any(isolated_cache.glob("labelled/*"))


def test_parse_keeps_finished_shards_on_full_disk(text_path, tmp_path, monkeypatch, caplog):
    write_bytes = type(text_path).write_bytes

    def write_or_fail(path, content):
        if "000005.parse" in path.name:
            write_bytes(path, content[:9])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(type(text_path), "write_bytes", write_or_fail)
        rolecast.parse(text_path, tmp_path / "store", workers=1)
    rolecast.parse(text_path, tmp_path / "store", workers=1)
    assert "760 were parsed now" in caplog.text


def test_check_rebuilds_corrupt_shard(example_directory, text_path, tmp_path, caplog):
    store = rolecast.parse(text_path, tmp_path / "store", workers=1)
    before = read_directory(store)
    [parse_path], [text_table_path] = store.glob("*/000003.parse.*"), store.glob("*/000004.text.*")
    parse_path.write_bytes(before[parse_path.relative_to(store)].replace(b"nsubj", b"xsubj"))
    rolecast.check(example_directory / "seeds.txt", store, workers=1)
    assert f"{parse_path} is damaged" in caplog.text
    assert read_directory(store) == before
    text_table_path.write_bytes(b"")
    with pytest.raises(RolecastError, match="rolecast parse"):
        rolecast.check(example_directory / "seeds.txt", store, workers=1)
    assert read_directory(rolecast.parse(text_path, store, workers=1)) == before


def test_concurrent_runs_share_cache_and_store(tmp_path):
    rolecast.write(generate_treebank(400, 1), tmp_path / "pool.conllu")

    def parse_and_expand(_):
        rolecast.parse(tmp_path / "pool.conllu", tmp_path / "store", workers=1)
        corpora = tmp_path / "pool.conllu", tmp_path / "store"
        return [
            rolecast.expand(generate_treebank(8, 0), corpus, method="paper", workers=1)
            for corpus in corpora
        ]

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(parse_and_expand, range(2))
    assert first[0] == first[1] == second[0] == second[1] != []


def test_store_detects_changed_parser_and_input(example_directory, text_path, tmp_path):
    text_path.write_text("We fried a leek.")
    store = rolecast.parse(text_path, tmp_path / "store")
    with pytest.raises(RolecastError, match="was parsed with en_core_web_md"):
        rolecast.check(example_directory / "seeds.txt", store, parser="en_core_web_lg")
    text_path.write_text("We baked a leek.")
    moved = shutil.move(rolecast.parse(text_path, store), tmp_path / "moved")
    counts = rolecast.check(example_directory / "seeds.txt", moved).occurrences
    assert (counts["fry (verb)"], counts["bake (verb)"]) == (0, 1)


def test_parse_failure_creates_no_files(text_path, tmp_path):
    with pytest.raises(RolecastError, match="is not a store"):
        rolecast.parse(text_path, tmp_path)
    text_path.write_bytes(b"caf\xe9")
    with pytest.raises(RolecastError, match="UTF-8"):
        rolecast.parse(text_path, tmp_path / "store")
    assert list(tmp_path.iterdir()) == [text_path]


def test_cache_clear_keeps_downloads(example_directory, run_cli):
    rolecast.check(example_directory / "seeds.txt", example_directory / "corpus.txt")
    assert "parses of corpus.txt" in run_cli("cache").stdout
    listing = run_cli("cache", "--clear").stdout
    assert "corpus.txt" not in listing
    assert "en_core_web_md" in listing


def test_cli_imports_no_heavy_modules():
    heavy = {"numpy", "numba", "spacy", "torch", "pyarrow"}
    code = f"import sys, rolecast.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
