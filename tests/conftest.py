import os
import subprocess
import sys
from importlib.resources import files

import pytest
from hypothesis import settings

import rolecast
from rolecast.utils.cache import ensure_cache_directory

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Tests run in parallel, so more threads would only compete for the cores.
os.environ["OMP_NUM_THREADS"] = "1"

DOWNLOAD_DIRECTORIES = [ensure_cache_directory(section) for section in ("pipelines", "encoders")]

KITCHEN = [
    "[Ann]Cook [baked]*Cooking [a pie]Food [in the oven]Place.",
    "[The chef]Cook [baked]*Cooking [some bread]Food.",
    "[We]Cook [fried]*Cooking [three fish]Food [in a pan]Place.",
    "[Her brother]Cook [fried]*Cooking [an onion]Food.",
    "[Tom]Cutter [sliced]*Cutting [the ham]Item.",
    "[They]Cutter [chopped]*Cutting [two leeks]Item.",
]


def create_isolated_cache(factory, monkeypatch):
    directory = factory.mktemp("cache")
    for section in DOWNLOAD_DIRECTORIES:
        (directory / section.name).symlink_to(section)
    monkeypatch.setenv("ROLECAST_CACHE", str(directory))
    return directory


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path_factory, monkeypatch):
    """Give each test a cache with the downloaded pipelines and encoders, and no parses."""
    return create_isolated_cache(tmp_path_factory, monkeypatch)


@pytest.fixture(scope="session")
def kitchen_model(tmp_path_factory):
    """Return the directory of a small English `shared` model. Copy it before modifying it."""
    directory = tmp_path_factory.mktemp("kitchen") / "model"
    with pytest.MonkeyPatch.context() as monkeypatch:
        create_isolated_cache(tmp_path_factory, monkeypatch)
        rolecast.train(KITCHEN, directory, labeler="shared")
    return directory


@pytest.fixture
def example_directory():
    return files("rolecast") / "example"


@pytest.fixture
def run_cli(tmp_path):
    """Return a function that runs `rolecast` in a subprocess, in `tmp_path`."""

    def run_command(*arguments, fails=False, stdin=None):
        process = subprocess.run(
            [sys.executable, "-m", "rolecast", *map(str, arguments)],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (process.returncode != 0) == fails, process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run_command
