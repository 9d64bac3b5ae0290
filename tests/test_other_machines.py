"""Installations, spaCy pipelines and process failures that differ from the test machine's."""

import json
import os
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest

import rolecast
from rolecast import RolecastError
from rolecast.syntax.parser import Parser
from rolecast.text.lemmatization import build_inflector
from rolecast.utils.arrays import jit_compile
from rolecast.utils.parallel import Workers

pytestmark = pytest.mark.slow


def test_workers_exit_when_parent_is_killed():
    script = (
        "import os, time; from rolecast.utils.parallel import Workers\n"
        "print(*set(Workers(2).map(os.getpid, [()] * 4, '')), flush=True)\n"
        "list(Workers(2).map(time.sleep, [(600,)] * 2, ''))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        workers = parent.stdout.readline().split()
        parent.kill()
        assert parent.communicate(timeout=60)[0] == b""  # a running worker would hold the pipe open
    assert workers


def test_workers_report_killed_worker():
    with pytest.raises(RolecastError, match="lower workers= count"):
        list(Workers(2).map(os._exit, [(1,), (1,)], ""))


def test_jit_compile_works_without_cache_directory(monkeypatch):
    from numba.core.caching import CacheImpl

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert jit_compile()(lambda value: value + 1)(1) == 2


def test_parser_error_names_missing_packages(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path)
    config, meta = tmp_path / "config.cfg", tmp_path / "meta.json"
    config.write_text(config.read_text().replace("spacy.Tokenizer.v1", "segmenter.Absent.v1"))
    with pytest.raises(RolecastError, match="cannot be loaded"):
        Parser(str(tmp_path))
    requirements = {"requirements": ["numpy>=1", "absent-segmenter>=1,<2"]}
    meta.write_text(json.dumps(json.loads(meta.read_text()) | requirements))
    with pytest.raises(RolecastError, match=r"pip install 'absent-segmenter>=1,<2'$"):
        Parser(str(tmp_path))


@pytest.mark.parametrize("language", ["en", "es", "ca"])
def test_build_inflector_inverts_only_english_rules(language):
    import spacy

    nlp = spacy.blank(language)
    lemmatizer = nlp.add_pipe("lemmatizer", config={"mode": "rule"})
    lemmatizer.lookups.add_table("lemma_rules", {"verb": [["s", ""]]})
    inflect = build_inflector(SimpleNamespace(nlp=nlp))
    assert (inflect and inflect("run")) == ({"run", "runs"} if language == "en" else None)


def test_download_finds_zipped_corpus_on_nltk_path(tmp_path, monkeypatch):
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora/wordnet.zip", "w") as archive:
        archive.writestr("wordnet/data.noun", "tiny")
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "cache"))
    assert (rolecast.download("wordnet") / "data.noun").read_text() == "tiny"
    assert (tmp_path / "corpora/wordnet.zip").is_file()


def test_parse_command_does_not_import_torch(tmp_path):
    (tmp_path / "text.txt").write_text("It rained.")
    script = (
        "import atexit, sys, rolecast.cli\n"
        "atexit.register(lambda: print('spacy' in sys.modules, 'torch' in sys.modules))\n"
        "rolecast.cli.main()"
    )
    command = [sys.executable, "-c", script, "parse", "text.txt", "-o", "store"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "True False\n"
