"""`frames`, predicate lists and discovery."""

import json
import logging

import numpy as np
import pytest
from toy import get_role_fillers

import rolecast
from rolecast import Annotation, RolecastError, Sentence
from rolecast.lexicon.frame_suggestion import FrameSuggester
from rolecast.lexicon.wordnet import WordNet
from rolecast.syntax.predicates import Predicate


@pytest.fixture
def no_wordnet(monkeypatch):
    monkeypatch.setattr("rolecast.lexicon.frame_priors.find_installed_wordnet", lambda: None)


def make_verb(lemma):
    return Predicate(lemma, "VERB")


@pytest.mark.slow
def test_cli_frames_ranks_candidates_and_reports_unknown_word(run_cli, example_directory):
    grill, carve, nonsense = json.loads(
        run_cli(
            "frames", example_directory / "seeds.txt", "grill", "Carve.v", "qzxjqv", "--json"
        ).stdout
    )
    assert grill["candidates"][0]["frame"] == "Cooking"
    assert carve["candidates"][0]["frame"] == "Cutting"
    assert "chop" in carve["candidates"][0]["like"]
    assert not nonsense["candidates"]
    assert "no word vector" in nonsense["problem"]


@pytest.mark.slow
def test_frames_without_wordnet_names_download_command(example_directory, no_wordnet):
    with pytest.raises(RolecastError, match="rolecast download wordnet"):
        rolecast.frames(example_directory / "seeds.txt", ["grill"], method="wordnet")


@pytest.mark.parametrize("method", ["paper", "verified"])
@pytest.mark.slow
def test_expand_annotates_listed_predicate_without_seeds(
    example_directory, tmp_path, method, caplog
):
    caplog.set_level(logging.INFO, "rolecast")
    (tmp_path / "verbs.txt").write_bytes("\ufeffGrill \r\n\r\nqzxjqv\r\n".encode())
    [expanded] = rolecast.expand(
        example_directory / "seeds.txt",
        example_directory / "corpus.txt",
        predicates=tmp_path / "verbs.txt",
        method=method,
        labeler="shared",
    )
    assert (expanded.annotations[0].lemma, expanded.annotations[0].frame) == ("grill", "Cooking")
    assert get_role_fillers(expanded) == {
        "Cook": "The judges",
        "Food": "sardines",
        "Place": "in the yard",
    }
    assert "qzxjqv" in caplog.text


@pytest.mark.slow
def test_expand_with_discover_ranks_lexical_units(example_directory):
    annotations = [
        sentence.annotations[0]
        for sentence in rolecast.expand(
            example_directory / "seeds.txt",
            example_directory / "corpus.txt",
            discover=True,
            labeler="shared",
        )
    ]
    assert ("grill", "Cooking") in [
        (annotation.lemma, annotation.frame) for annotation in annotations
    ]
    assert not {"bake", "sleep", "watch"} & {annotation.lemma for annotation in annotations}
    assert annotations[0].extra["unit_rank"] == 1


@pytest.mark.slow
def test_expand_finds_listed_verb_as_imperative(example_directory):
    corpus = [Sentence("Grill sardines in the yard."), Sentence("The grill is hot.")]
    options = {"predicates": ["grill"], "labeler": "shared", "min_confidence": 0}
    [expanded] = rolecast.expand(example_directory / "seeds.txt", corpus, **options)
    assert expanded.words(expanded.annotations[0].target) == "Grill"


@pytest.mark.slow
def test_frames_does_not_parse_seeds_with_lemma_and_pos(monkeypatch):
    monkeypatch.setattr("rolecast.syntax.parser.Parser.parse", None)
    seeds = [
        Sentence(
            f"We {verb} the fish.", annotations=[Annotation(frame, ((3, 7),), (), verb, "VERB")]
        )
        for verb, frame in (("bake", "Cooking"), ("sell", "Trade"))
    ]
    assert rolecast.frames(seeds, ["roast"])[0].candidates[0].frame == "Cooking"


def test_centroid_excludes_scored_word():
    class Vectors:
        def lookup(self, words):
            table = {"a": [1, 0], "b": [0, 1], "c": [0.6, 0.8]}
            return np.array([table.get(word, [0, 0]) for word in words], np.float32)

    suggester = FrameSuggester(
        {make_verb("a"): {"F": 3}, make_verb("b"): {"F": 1}, make_verb("c"): {"F": 5, "G": 1}},
        Vectors(),
        None,
    )
    assert suggester.score_frames([make_verb("c")], "centroid")[0] == pytest.approx(
        [1.4 / 2**0.5, -np.inf]
    )
    assert suggester.score_frames([make_verb("c")], "weighted-centroid")[0, 0] == pytest.approx(
        2.6 / 10**0.5
    )


def test_wordnet_scores_count_related_synsets(tmp_path):
    synsets = [
        (["move"], None),
        (["run", "dash"], 0),
        (["sprint"], 1),
        (["walk"], 0),
        (["hop"], 0),
        (["eat"], None),
    ]
    data, index = "", ""
    for position, (words, hypernym) in enumerate(synsets):
        pointers = "000" if hypernym is None else f"001 @ {100 * hypernym:08d} v 0000"
        word_field = " ".join(f"{word} 0" for word in words)
        data += (
            f"{100 * position:08d} 38 v {len(words):02x} {word_field} {pointers} | to act".ljust(99)
            + "\n"
        )
        index += "".join(f"{word} v 1 1 @ 1 0 {100 * position:08d}  \n" for word in words)
    (tmp_path / "data.verb").write_text(data, newline="\n")
    (tmp_path / "index.verb").write_text(index)
    lexical_units = {
        make_verb(word): {"Motion": 1} for word in ("move", "dash", "sprint", "walk", "hop")
    }
    suggester = FrameSuggester(
        {**lexical_units, make_verb("eat"): {"Eating": 1}}, None, WordNet(tmp_path)
    )
    assert suggester.score_frames([make_verb("run")], "wordnet").tolist() == [[-np.inf, 5]]
    assert suggester.score_frames([make_verb("run")], "cohyponym").tolist() == [[-np.inf, 3]]
    assert suggester.score_frames([make_verb("run")]).argmax() == 1
