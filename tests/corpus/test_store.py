"""Updating an existing store."""

import json
import logging
import os
import threading

import pytest
from toy import generate_treebank

import rolecast
from rolecast import RolecastError
from rolecast.corpus.shards import READER_VERSION, read_table
from rolecast.corpus.store import open_corpus
from rolecast.utils.parallel import Workers

pytestmark = pytest.mark.slow


def read_corpus_texts(data):
    shards = open_corpus(data, workers=Workers(1)).shards
    return [text for shard in shards for text in read_table(shard.text_path)["text"].to_pylist()]


@pytest.fixture
def news_files(tmp_path):
    """Two files with the same name, each with one sentence."""
    paths = [tmp_path / year / "news.txt" for year in ("2001", "2002")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(f"It rained in {path.parent.name}.")
    return paths


def test_open_corpus_gives_same_named_files_distinct_ids(news_files):
    shards = open_corpus(news_files, workers=Workers(1)).shards
    ids = [read_table(shard.text_path)["id"].to_pylist() for shard in shards]
    assert ids == [["2001/news.txt:1"], ["2002/news.txt:1"]]


def test_parse_adds_inputs_and_replaces_changed_file(news_files, tmp_path, caplog):
    caplog.set_level(logging.INFO, "rolecast")
    store = tmp_path / "store"
    for data in (*news_files, "We typed this one.", news_files[1]):
        rolecast.parse(data, store, workers=1)
    assert "3 sentences; 0 were parsed now" in caplog.text
    news_files[0].write_text("It snowed.")
    rolecast.parse(news_files[0], store, workers=1)
    assert read_corpus_texts(store) == ["We typed this one.", "It rained in 2002.", "It snowed."]
    assert "news.txt has changed" in caplog.text
    assert len(list(store.glob("*/"))) == 3


def test_parse_keeps_text_of_first_release_store(news_files, tmp_path):
    store = rolecast.parse(news_files[0], tmp_path / "store")
    manifest = json.loads((store / "manifest.json").read_text())
    del manifest["origins"]
    (name,) = manifest["inputs"]
    old_directory = (store / name).rename(store / name.replace(f"-r{READER_VERSION}", ""))
    (store / "manifest.json").write_text(json.dumps(manifest | {"inputs": [old_directory.name]}))
    for path in news_files[::-1]:
        rolecast.parse(path, store)
        assert sorted(read_corpus_texts(store)) == ["It rained in 2001.", "It rained in 2002."]
    assert not old_directory.exists()


def test_parse_keeps_user_files_in_store(news_files, tmp_path):
    store = rolecast.parse(news_files[0], tmp_path / "store")
    (input_directory,) = store.glob("*/")
    (store / "site").mkdir()
    user_files = [
        store / "site/index.json",
        store / ".partial-notes",
        input_directory / "2001.arrow",
    ]
    for path in user_files:
        path.write_text("{}")
    news_files[0].write_text("It snowed.")
    assert read_corpus_texts(rolecast.parse(news_files[0], store)) == ["It snowed."]
    assert all(path.read_text() == "{}" for path in user_files)


def test_parse_rejects_foreign_directory(news_files, tmp_path):
    for name in ("store.lock", "manifest.json"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(RolecastError, match="is not a store"):
        rolecast.parse(news_files[0], tmp_path)


def test_parse_failure_leaves_store_unchanged(news_files, tmp_path):
    store = rolecast.parse(news_files[0], tmp_path / "store")
    before = sorted(store.rglob("*"))
    with pytest.raises(RolecastError, match="mixes the label schemes"):
        rolecast.parse(generate_treebank(3, 0), store)
    with pytest.raises(RolecastError, match="holds other text, parsed with en_core_web_md"):
        rolecast.parse(news_files[1], store, parser="en_core_web_lg")
    assert sorted(store.rglob("*")) == before


def test_open_corpus_reads_named_pipe_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["It rained."], daemon=True).start()
    assert read_corpus_texts(pipe) == ["It rained."]
