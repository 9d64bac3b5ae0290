import json
import shutil

import pytest

import rolecast
from rolecast import RolecastError, Sentence
from rolecast.experiments import provenance
from rolecast.experiments.config import ExperimentConfig
from rolecast.experiments.run import ExperimentRun
from rolecast.utils.parallel import Workers


@pytest.fixture
def measure_point(tmp_path):
    """A function that measures one grid point, and returns its call count and staleness."""
    calls = []

    def compute():
        calls.append(1)
        return {"calls": len(calls)}

    def measure(fingerprint="one", keep_stale=False, data=(), **options):
        run = ExperimentRun(
            "trial",
            tmp_path,
            (),
            data,
            Workers(1),
            ExperimentConfig(**options),
            fingerprint,
            keep_stale,
        )
        run.add_table("Calls", ["Calls"], [[run.measure("point", compute)["calls"]]])
        return int(run.tables[0].split("|")[-2]), "Stale" in (tmp_path / "trial.md").read_text()

    return measure


def test_measurement_is_cached_until_fingerprint_changes(measure_point):
    assert measure_point() == measure_point() == (1, False)
    assert measure_point("two", keep_stale=True) == (1, True)
    assert measure_point("two") == (2, False)


def test_measurement_depends_on_settings_and_data(measure_point, tmp_path):
    settings = [{}, {"part": "dev"}, {"limit": 5}, {"start": "base"}]
    assert [measure_point(**options)[0] for options in settings * 2] == [1, 2, 3, 4] * 2
    data = tmp_path / "data.txt"
    counts = []
    for text in ("old", "old", "new"):
        data.write_text(text)
        counts.append(measure_point(data=[data])[0])
    assert counts == [5, 5, 6]


def test_results_without_fingerprint_are_stale_and_other_files_are_rejected(
    measure_point, tmp_path
):
    path = tmp_path / "trial.json"
    path.write_text(json.dumps({"inputs": [], "measurements": {"point": {"calls": 7}}}))
    assert measure_point(keep_stale=True) == (7, True)
    path.write_text("[1]")
    with pytest.raises(RolecastError, match="not a results file"):
        measure_point()
    assert path.read_text() == "[1]"


def test_artifact_is_shared_by_parts_but_not_by_fingerprints(tmp_path):
    def load_text(text, fingerprint, part="test"):
        run = ExperimentRun(
            "trial", tmp_path, (), (), Workers(1), ExperimentConfig(part=part), fingerprint, True
        )
        return run.load_or_annotate("output", lambda: [Sentence(text)])[0].text

    assert load_text("first", "one") == load_text("second", "one", "dev") == "first"
    assert load_text("third", "two") == "third"
    shutil.rmtree(tmp_path / "trial-work")
    assert load_text("fourth", "two") == "fourth"


@pytest.mark.parametrize(
    ("name", "text", "is_relevant"),
    [
        ("model.py", "size = 2", True),
        ("model.py", '"""Another docstring."""\nsize   =  1  # A comment.', False),
        ("models/english/weights.safetensors", "new", True),
        ("models/fast/weights.safetensors", "new", True),
        ("models/multilingual/weights.safetensors", "new", False),
        ("cli/label.py", "size = 2", False),
        ("review_app/page.css", "p {}", False),
        ("expansion/select.py", "size = 2", False),
        ("experiments/helper.py", "size = 2", True),
        ("experiments/other.py", "size = 2", False),
    ],
)
def test_fingerprint_depends_only_on_relevant_files(tmp_path, monkeypatch, name, text, is_relevant):
    def write_and_hash(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return provenance.compute_fingerprint(
            "rolecast.experiments.current",
            uses_expansion=False,
            model_names="propbank:fast",
            inputs=[],
        )

    monkeypatch.setattr(provenance, "PACKAGE_DIRECTORY", tmp_path)
    write_and_hash("experiments/current.py", "from rolecast.experiments import helper")
    assert (write_and_hash("model.py", "size = 1") != write_and_hash(name, text)) == is_relevant


@pytest.mark.slow
def test_experiment_errors_list_valid_choices(tmp_path):
    with pytest.raises(RolecastError, match=r"alpha +Figure 4"):
        rolecast.experiment("figure-99")
    with pytest.raises(RolecastError, match=r"does not accept sizes=. It accepts part="):
        rolecast.experiment("propbank", tmp_path, sizes=[20])
    with pytest.raises(
        RolecastError, match=r"sets must be one of wet-lab, phee, .*, got 'dry-lab'"
    ):
        rolecast.experiment("domains", tmp_path, sets=["dry-lab"], data_folder=tmp_path)
    with pytest.raises(RolecastError, match="data_folder="):
        rolecast.experiment("domains", tmp_path, data_folder=tmp_path)
