"""Dependencies send no telemetry, and commands write only to the caches and the output."""

import os
import subprocess
import sys

import pytest

import rolecast

pytestmark = pytest.mark.slow

SEEDS = "[Ann]Cook [baked]*Cooking [a pie]Food.\n[We]Cook [fried]*Cooking [three fish]Food.\n"


def run_python(*arguments, cwd=None, **variables):
    """Run Python without the opt-out variables that this process has set, and return stdout."""
    inherited = ("PATH", "PYTHONPATH", "OMP_NUM_THREADS", "SYSTEMROOT")
    environment = {name: os.environ[name] for name in inherited if name in os.environ}
    environment |= {name: str(value) for name, value in variables.items()}
    process = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_train_and_label_write_only_to_caches_and_output(tmp_path):
    rolecast.download("propbank")  # so that the subprocesses find the encoder in the cache
    home, temporary, working = (tmp_path / name for name in ("home", "temporary", "working"))
    for directory in (home, temporary, working):
        directory.mkdir()
    (working / "seeds.txt").write_text(SEEDS)
    (working / "text.txt").write_text("Bo baked a cake.\n")
    variables = {"HOME": home, "TMPDIR": temporary, "ROLECAST_CACHE": os.environ["ROLECAST_CACHE"]}

    for command in ("train seeds.txt --steps 2 -o model", "label model text.txt -o labeled.jsonl"):
        run_python("-m", "rolecast", *command.split(), cwd=working, **variables)

    assert list(home.rglob("*")) == []
    assert [path for path in temporary.rglob("*") if not path.is_dir()] == []
    outputs = {path.name for path in working.iterdir()} - {"seeds.txt", "text.txt"}
    assert outputs == {"model", "labeled.jsonl"}


@pytest.mark.parametrize("variable", ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"])
def test_import_disables_telemetry_unless_caller_set_variable(variable):
    # A worker imports only the module of its task, so any submodule must have this effect.
    script = f"import os, rolecast.errors; print(os.environ['{variable}'])"
    assert run_python("-c", script).strip() == "1"
    assert run_python("-c", script, **{variable: "0"}).strip() == "0"


def test_import_disables_telemetry_of_hub_imported_earlier():
    script = "import huggingface_hub.constants as c, rolecast; print(c.HF_HUB_DISABLE_TELEMETRY)"
    assert run_python("-c", script).strip() == "True"
