import subprocess
import sys

import pytest

from rolecast.cli import app
from rolecast.cli.reporting import translate_parameter_names


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("fast=True requires corpus=.", "--fast requires --corpus."),
        ("Pass labeler='shared' or start=\"none\".", "Pass --labeler shared or --from none."),
        ("Use frames=framenet:1.7.", "Use --frames framenet:1.7."),
        ("Pass learn=False.", "Pass --no-learn."),
        ("min_confidence must be in [0, 1], got 2.", "--min-confidence must be in [0, 1], got 2."),
        ("a?format=csv has size=3 in 'to=x'.", "a?format=csv has size=3 in 'to=x'."),
    ],
)
def test_messages_name_flags_instead_of_parameters(message, expected):
    assert translate_parameter_names(message, app) == expected


@pytest.mark.slow
def test_invalid_option_is_reported_with_flag_and_value(run_cli):
    process = run_cli("label", "propbank", "It rained.", "--min-confidence", 2, fails=True)
    assert process.stderr == "Error: --min-confidence must be in [0, 1], got 2.0.\n"


@pytest.mark.slow
def test_cli_import_loads_no_heavy_library():
    script = "import sys, rolecast.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "numpy", "spacy", "torch"} & set(modules)
