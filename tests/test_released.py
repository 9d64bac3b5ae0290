"""Files of earlier releases load completely. The scripts in `released/` wrote the fixtures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from toy import generate_treebank

import rolecast
from rolecast.corpus.shards import read_table
from rolecast.corpus.store import open_corpus
from rolecast.syntax.graph_table import table_to_graphs
from rolecast.utils.parallel import Workers

FIXTURE_DIRECTORY = Path(__file__).parent / "released"
all_models = pytest.mark.parametrize(
    "name", ["paper", "shared", "encoder", "encoder-2", "paper-0.2.0", "shared-0.2.0"]
)


def unpack_fixture(name, directory):
    if (FIXTURE_DIRECTORY / name).is_dir():
        shutil.copytree(FIXTURE_DIRECTORY / name, directory / name)
    else:
        shutil.unpack_archive(FIXTURE_DIRECTORY / f"{name}.zip", directory / name)
    return directory / name


def list_labels(sentences):
    return [
        (
            annotation.frame,
            annotation.target,
            sorted((role.name, role.spans) for role in annotation.roles),
        )
        for sentence in sentences
        for annotation in sentence.annotations
    ]


@pytest.mark.slow
@all_models
def test_model_reproduces_predictions_and_survives_resaving(name, tmp_path):
    expected = list(rolecast.read(FIXTURE_DIRECTORY / f"{name}-answers.jsonl"))
    model = rolecast.load(unpack_fixture(f"{name}-model", tmp_path))
    assert len(list_labels(expected)) == 9
    for given in ("frames", "targets", None):
        assert list_labels(model.label(expected, given)) == list_labels(expected)
    model.save(tmp_path / "resaved")
    assert rolecast.load(tmp_path / "resaved").label(expected) == model.label(expected)


@pytest.mark.slow
@all_models
def test_train_into_model_directory_replaces_only_model_files(name, tmp_path):
    directory = unpack_fixture(f"{name}-model", tmp_path)
    (directory / "lexicon.csv").write_text("user data")
    rolecast.train(generate_treebank(8, 0), directory, labeler="paper")
    reference_directory = tmp_path / "reference"
    rolecast.train(generate_treebank(8, 0), reference_directory, labeler="paper")
    assert {path.name for path in directory.iterdir()} == {
        "lexicon.csv",
        *(path.name for path in reference_directory.iterdir()),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["paper-0.2.0", "shared-0.2.0"])
def test_tree_model_reproduces_confidences_on_raw_text(name, tmp_path):
    """Confidences change if a hashed feature template does, even where the labels do not."""
    expected = list(rolecast.read(FIXTURE_DIRECTORY / f"{name}-raw.jsonl"))
    model = rolecast.load(unpack_fixture(f"{name}-model", tmp_path))
    actual = model.label([rolecast.Sentence(sentence.text) for sentence in expected])

    def list_confidences(sentences):
        return [
            item.confidence
            for sentence in sentences
            for annotation in sentence.annotations
            for item in (annotation, *annotation.roles)
        ]

    assert list_labels(actual) == list_labels(expected)
    assert list_confidences(actual) == pytest.approx(list_confidences(expected), abs=5e-4)


def test_jsonl_with_every_field_round_trips(tmp_path):
    path = FIXTURE_DIRECTORY / "sentence-0.2.0.jsonl"
    [sentence] = rolecast.read(path)
    [annotation] = sentence.annotations
    assert (annotation.lemma, annotation.pos, annotation.factuality) == ("bake", "VERB", "possible")
    assert (annotation.heads_only, annotation.roles_unknown) == (True, True)
    assert (annotation.confidence, annotation.source) == (0.5, {"seed": "s1"})
    assert annotation.extra == {"batch": 7}
    assert [(role.rank, role.confidence) for role in annotation.roles] == [
        (1, 0.75),
        (2, None),
        (1, None),
    ]
    assert [negative.frame for negative in sentence.rejected] == ["Moving", ""]
    assert sentence.all_targets
    assert sentence.graph.heads == [1, -1, 3, 1]
    rolecast.write([sentence], tmp_path / "copy.jsonl")
    assert (tmp_path / "copy.jsonl").read_bytes() == path.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["store", "store-0.2.0"])
def test_store_loads_all_sentences_and_trees(name, tmp_path):
    corpus = open_corpus(unpack_fixture(name, tmp_path), workers=Workers(1))
    (shard,) = corpus.shards
    assert read_table(shard.text_path)["text"].to_pylist() == (
        (FIXTURE_DIRECTORY / "corpus.txt").read_text(encoding="utf-8").splitlines()
    )
    graphs = table_to_graphs(shard.read_graphs(np.arange(shard.size)), corpus.scheme)
    roots = [graph.lemmas[graph.heads.index(-1)] for graph in graphs]
    assert roots == ["give", "bake", "rain", "bake"]
