"""Calling, saving and loading a model."""

import pickle
import shutil
from importlib.metadata import version
from itertools import count, islice

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import generate_treebank

import rolecast
from rolecast import RolecastError
from rolecast.utils.downloads import resolve_pipeline_directory


@pytest.fixture(scope="module")
def model(kitchen_model):
    return rolecast.load(kitchen_model)


@pytest.mark.slow
def test_call_returns_offsets_into_whole_text(model):
    result = model("It rained 🙂.\n\nZoë baked a cake. Bo sliced it.")
    assert [result.words(annotation.target) for annotation in result.annotations] == [
        "baked",
        "sliced",
    ]
    assert [result.words(role.spans) for role in result.annotations[1].roles] == ["Bo", "it"]
    row = result.rows()[0]
    assert [row[key] for key in ("sentence", "target", "frame", "Cook", "Food")] == [
        "Zoë baked a cake.", "baked", "Cooking", "Zoë", "a cake",
    ]  # fmt: skip


TEXT_FRAGMENTS = [
    "Ann baked a pie.",
    "notes.txt",
    "-",
    " ",
    "\r\n",
    "\n\n",
    "[x]*Y",
    "é🙂",
    "\u2028",
]


@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=4).map(" ".join), max_size=4))
@pytest.mark.slow
def test_pipe_returns_one_result_per_text_and_opens_no_file(model, texts):
    results = list(model.pipe(texts, batch_size=2))
    assert [result.text for result in results] == texts
    for result in results:
        targets = [result.words(annotation.target) for annotation in result.annotations]
        assert set(targets) <= {"baked"}
        assert targets == [row["target"] for row in result.rows()]


@pytest.mark.slow
def test_pipe_consumes_input_lazily(model):
    texts = (f"Ann baked {pie_count} pies." for pie_count in count(2))
    results = islice(model.pipe(texts, batch_size=2), 3)
    assert [result.rows()[0]["Food"] for result in results] == ["2 pies", "3 pies", "4 pies"]


@pytest.mark.slow
def test_label_accepts_strings_and_bracket_notation(model):
    assert model.label("Ann baked a pie.")[0].annotations[0].frame == "Cooking"
    [sentence] = model.label(["Ann [minced]*Cutting a leek."], "frames")
    assert [role.name for role in sentence.annotations[0].roles] == ["Cutter", "Item"]


@pytest.mark.parametrize("value", [None, b"Ann baked.", ["Ann baked."], float("nan")])
@pytest.mark.slow
def test_call_rejects_non_string_and_names_its_type(model, value):
    with pytest.raises(RolecastError, match=type(value).__name__):
        model(value)


@pytest.mark.slow
def test_package_exposes_public_names():
    assert {"formats", "load", "train", "__version__"} <= set(dir(rolecast))
    assert all(getattr(rolecast, name) for name in rolecast.__all__)
    assert rolecast.formats.read is rolecast.read
    assert rolecast.__version__ == version("rolecast")


@pytest.mark.slow
def test_train_with_vectors_selects_tree_labeler():
    assert rolecast.train(generate_treebank(8, 0), vectors="en_core_web_md").kind == "shared"


@pytest.mark.slow
def test_train_into_existing_model_keeps_user_files(tmp_path):
    directory = tmp_path / "model"
    rolecast.train(generate_treebank(8, 0), directory, labeler="shared")
    user_files = [directory / name for name in (".env", "model.md", "lexicon.csv", ".git/HEAD")]
    (directory / ".git").mkdir()
    for path in user_files:
        path.write_text("mine")
    rolecast.train(generate_treebank(8, 0), directory, labeler="paper")
    assert rolecast.load(directory).kind == "paper"
    assert {path.read_text() for path in user_files} == {"mine"}


def test_train_validates_output_before_reading_data(tmp_path):
    (tmp_path / "frames.csv").write_text("frame,role\nGiving,Donor\n")
    for output in (tmp_path / "frames.csv", tmp_path, tmp_path / "no" / "model"):
        with pytest.raises(RolecastError, match=r"is not a model|does not exist"):
            rolecast.train("missing.txt", output, frames=tmp_path / "frames.csv", labeler="paper")


@pytest.mark.slow
def test_load_detects_changed_bit_in_weights(tmp_path):
    rolecast.train(generate_treebank(8, 0), tmp_path / "model", labeler="paper")
    weights = tmp_path / "model" / "labeler.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(RolecastError, match=r"damaged: labeler\.safetensors"):
        rolecast.load(tmp_path / "model")


def test_load_of_unknown_name_suggests_remedy(tmp_path):
    with pytest.raises(RolecastError, match=r"no model here.*propbank"):
        rolecast.load(tmp_path / "nothing")
    with pytest.raises(RolecastError, match=r"rolecast train framenet:1\.5"):
        rolecast.load("framenet:1.5")


@pytest.mark.slow
def test_installing_wordnet_does_not_change_predictions(kitchen_model, isolated_cache):
    inputs = ["Ann [roasted]* a duck."]
    before = rolecast.load(kitchen_model).label(inputs, "targets")
    wordnet = isolated_cache / "corpora" / "wordnet"
    wordnet.mkdir(parents=True)
    (wordnet / "index.verb").write_text("roast v 1 0 1 0 00000000\nslice v 1 0 1 0 00000000\n")
    (wordnet / "data.verb").write_text("00000000 35 v 02 roast 0 slice 0 000 | cut up\n")
    assert rolecast.load(kitchen_model).label(inputs, "targets") == before

    seeds = ["[Tom]Cutter [sliced]*Cutting [the ham]Item."]
    with_wordnet = rolecast.train(seeds, labeler="paper")
    expected = with_wordnet.label(inputs, "targets")
    assert with_wordnet.labeler.target_identifier.frame_priors.suggester.wordnet
    assert pickle.loads(pickle.dumps(with_wordnet)).label(inputs, "targets") == expected


@pytest.mark.slow
def test_label_accepts_new_location_of_moved_parser(tmp_path):
    (tmp_path / "old").mkdir()
    for part in resolve_pipeline_directory("en_core_web_md").iterdir():
        (tmp_path / "old" / part.name).symlink_to(part)
    seeds, text = ["[Ann]Cook [baked]*Cooking [a pie]Food."], "Bo baked some rolls."
    before = rolecast.train(seeds, tmp_path / "model", parser=str(tmp_path / "old")).label(text)
    shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.raises(RolecastError, match="where it is now with parser="):
        list(rolecast.label(tmp_path / "model", text))
    with pytest.raises(RolecastError, match="not those that this model was trained with"):
        list(rolecast.label(tmp_path / "model", text, parser="en_core_web_lg"))
    assert list(rolecast.label(tmp_path / "model", text, parser="en_core_web_md")) == before


@pytest.mark.slow
def test_pipe_treats_missing_values_as_empty_and_rejects_whole_table(model):
    table = pandas.DataFrame({"body": ["Bo baked a pie.", None, float("nan"), pandas.NA]})
    assert [len(result.rows()) for result in model.pipe(table["body"])] == [1, 0, 0, 0]
    with pytest.raises(RolecastError, match="texts must be one column, got a DataFrame"):
        model.pipe(table)


@pytest.mark.slow
def test_token_list_gets_one_tag_per_input_token(model):
    tokens = ["Bo", "baked", "Ann's", "pie", "."]
    [result] = model.pipe([tokens])
    assert result.to_allennlp() == model(tokens).to_allennlp()
    assert result.to_allennlp()["words"] == tokens
    assert result.to_allennlp()["verbs"][0]["tags"] == ["B-Cook", "B-V", "B-Food", "I-Food", "O"]
