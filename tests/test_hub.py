import huggingface_hub
import pytest
from huggingface_hub import ModelCard

import rolecast
from rolecast.hub import render_card

pytestmark = pytest.mark.slow


@pytest.fixture
def requested_files(kitchen_model, monkeypatch, tmp_path):
    """Mock a hub whose only repository, `ann/kitchen`, holds the kitchen model."""
    filenames = []

    def download_file(repository, filename, revision):
        filenames.append(filename)
        if repository != "ann/kitchen":
            raise OSError("404 Repository Not Found")
        link = tmp_path / "snapshot" / filename
        link.parent.mkdir(exist_ok=True)
        if not link.exists():
            link.symlink_to(kitchen_model / filename)
        return str(link)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    monkeypatch.chdir(tmp_path)
    return filenames


def test_load_downloads_model_unless_local_directory_has_name(requested_files, tmp_path):
    model = rolecast.load("ann/kitchen")
    assert model("Bo baked a pie.").rows()[0]["Food"] == "a pie"
    (tmp_path / "ann").mkdir()
    model.save("ann/kitchen")
    requested_files.clear()
    assert rolecast.load("ann/kitchen").frames == ["Cooking", "Cutting"]
    for name in ("./ann/missing", tmp_path / "missing"):
        with pytest.raises(rolecast.RolecastError, match="no model here"):
            rolecast.load(name)
    assert requested_files == []


def test_load_of_missing_repository_names_both_causes(requested_files):
    with pytest.raises(rolecast.RolecastError, match=r"no model here.*hub \(404"):
        rolecast.load("ann/missing")


def test_save_writes_card_and_keeps_edited_card(kitchen_model, tmp_path):
    model, card = rolecast.load(kitchen_model), tmp_path / "README.md"
    model.save(tmp_path)
    assert ModelCard.load(card).data.library_name == "rolecast"
    assert "    Cooking\n    Cutting\n" in card.read_text()
    card.write_text("Edited.")
    for _ in range(2):
        rolecast.load(tmp_path).save(tmp_path)
        assert card.read_text() == "Edited."


def test_card_quotes_frame_names_literally():
    assert "\n    <b>{x} # y\n" in render_card("encoder", ["<b>{x}\n# y"])
