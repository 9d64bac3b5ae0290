import pytest
from toy import generate_treebank

import rolecast
from rolecast.corpus.store import open_corpus
from rolecast.formats.read_cache import read_cached_rows
from rolecast.utils import cache
from rolecast.utils.files import write_directory
from rolecast.utils.parallel import Workers

USER_FILES = [
    "labelled/2020/done.json",
    "stores/paris/index.json",
    "stores/stock.csv",
    "read/list.jsonl",
    "models/mine/model.json",
    "corpora/wordnet/data.noun",
    "pipelines/en_core_web_sm/config.cfg",
    "encoders/mine/weights",
    "channel/4.json",
    ".partial-draft/notes",
]


def list_files(directory):
    return {
        path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()
    }


def create_files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def test_cache_clear_deletes_only_managed_files(tmp_path, monkeypatch):
    root = tmp_path / "project"
    monkeypatch.setenv("ROLECAST_CACHE", str(root))
    create_files(root, [*USER_FILES, f"labelled/{'a' * 32}/{'b' * 32}.json"])
    store_directory = (
        open_corpus(generate_treebank(3, 0), workers=Workers(1)).shards[0].text_path.parent
    )
    create_files(tmp_path, ["lu/one.xml"])
    assert list(read_cached_rows(tmp_path / "lu", lambda path: path.name)) == ["one.xml"]
    with write_directory(cache.ensure_cache_directory("encoders") / "tiny", "encoder") as staging:
        create_files(staging, ["weights"])
    for directory in (root / "labelled" / f"judge-{'c' * 32}", root / "models" / "trained"):
        with write_directory(directory, "model") as staging:
            create_files(staging, ["weights"])
    model_files = {f"models/trained/{name}" for name in list_files(root / "models" / "trained")}
    user_files = {*USER_FILES, f"stores/{store_directory.name}/notes.md", "encoders/tiny/notes.md"}
    create_files(root, user_files)
    user_files |= model_files
    assert store_directory.stat().st_mode & 0o777 == 0o700

    rolecast.cache(clear=True)
    assert list_files(root) - user_files == {
        "encoders/tiny/weights",
        "encoders/tiny/rolecast-files.json",
    }
    remaining = rolecast.cache(clear=True, downloads=True)
    assert list_files(root) == user_files
    assert {entry.what for entry in remaining} == {"not known to be rolecast's"}


def test_default_cache_is_private_and_clears_legacy_downloads(tmp_path, monkeypatch):
    monkeypatch.delenv("ROLECAST_CACHE")
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / name)
    create_files(tmp_path / "rolecast", ["corpora/wordnet/data.noun", "corpora/mine/a.txt"])
    assert cache.ensure_cache_root() == tmp_path / "rolecast"
    assert cache.ensure_cache_root().stat().st_mode & 0o777 == 0o700
    rolecast.cache(clear=True, downloads=True)
    assert list_files(tmp_path / "rolecast") == {"corpora/mine/a.txt"}


def test_unwritable_cache_allows_reading_and_reports_parsing_error(tmp_path, monkeypatch):
    create_files(tmp_path, ["file", "lu/one.xml"])
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "file" / "cache"))
    assert list(read_cached_rows(tmp_path / "lu", lambda path: path.name)) == ["one.xml"]
    with pytest.raises(rolecast.RolecastError, match="Set ROLECAST_CACHE"):
        open_corpus(generate_treebank(3, 0), workers=Workers(1))
