import hashlib
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rolecast
from rolecast.utils import downloads


@pytest.fixture
def requested_packages(tmp_path, monkeypatch):
    """Mock conda-forge with one package, which has a world-writable file."""
    packages = []

    async def fetch_and_extract(package, directory):
        packages.append(package)
        config = directory / "site-packages/xx_core_toy_sm/config.cfg"
        config.parent.mkdir(parents=True)
        config.write_text("[nlp]")
        config.chmod(0o666)

    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path))
    monkeypatch.setattr(downloads, "_fetch_and_extract", fetch_and_extract)
    return packages


def test_download_runs_once_and_removes_write_permission_of_others(requested_packages):
    directory = rolecast.download("xx_core_toy_sm")
    assert (directory / "config.cfg").stat().st_mode & 0o777 == 0o644
    assert rolecast.download("xx_core_toy_sm") == directory
    assert len(requested_packages) == 1


def test_download_of_package_without_pipeline_leaves_nothing(requested_packages, tmp_path):
    with pytest.raises(rolecast.RolecastError, match="does not hold xx_core_other_sm"):
        rolecast.download("xx_core_other_sm")
    assert [path.name for path in (tmp_path / "pipelines").iterdir() if path.is_dir()] == []


@pytest.fixture
def publish_package(tmp_path, monkeypatch):
    """Serve a conda channel on localhost, and return a function that sets its package's hash."""
    channel_directory = tmp_path / "server" / "noarch"
    channel_directory.mkdir(parents=True)
    (tmp_path / "config.cfg").write_text("[nlp]")
    archive = channel_directory / "spacy-model-xx_core_toy_sm-3.8.0-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        tar.add(tmp_path / "config.cfg", "site-packages/xx_core_toy_sm/config.cfg")

    def publish(sha256=hashlib.sha256(archive.read_bytes()).hexdigest()):  # noqa: B008
        record = {"name": "spacy-model-xx_core_toy_sm", "version": "3.8.0", "build": "0"}
        record |= {"build_number": 0, "depends": [], "subdir": "noarch", "sha256": sha256}
        index = {"info": {"subdir": "noarch"}, "packages": {archive.name: record}}
        (channel_directory / "repodata.json").write_text(json.dumps(index))

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(downloads, "_CHANNEL", f"http://127.0.0.1:{server.server_port}/server")
        yield publish
        server.shutdown()


def test_download_extracts_package_with_matching_sha256(publish_package):
    publish_package()
    assert (rolecast.download("xx_core_toy_sm") / "config.cfg").read_text() == "[nlp]"


@pytest.mark.parametrize("sha256, message", [("0" * 64, "expected 0{64}"), (None, "no SHA-256")])
def test_download_rejects_package_without_matching_sha256(
    publish_package, tmp_path, sha256, message
):
    publish_package(sha256)
    with pytest.raises(rolecast.RolecastError, match=message):
        rolecast.download("xx_core_toy_sm")
    assert not any(path.is_dir() for path in (tmp_path / "cache" / "pipelines").iterdir())


@pytest.mark.slow
def test_download_of_bundled_model_prepares_encoder():
    assert (rolecast.download("propbank") / "encoder.onnx").is_file()
