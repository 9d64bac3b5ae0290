"""`check`."""

import json
from dataclasses import replace

import pytest

import rolecast
from rolecast import Annotation, Role, Sentence
from rolecast.syntax.parser import Parser

pytestmark = pytest.mark.slow

GERMAN = [
    "[Die Firma]Käufer [kaufte]*Kauf [im Frühjahr]Zeit [eine alte Mühle]Ware [auf]*Kauf.",
    "[Der Bäcker]Toter [starb]*Tod [an einem kalten Morgen]Zeit.",
    "Gestern [regnete]*Wetter es den ganzen Tag.",
]


def test_cli_check_reports_unusable_seeds_misspellings_and_missing_predicates(run_cli, tmp_path):
    (tmp_path / "seeds.txt").write_text(
        "[His back]Impactor [thudded]*Impact [against the wall]Impactee.\n"
        "It [rained]*Weather.\n[The door]impactor [thudded]*Impact.\n"
    )
    (tmp_path / "text.txt").write_text("The book thudded on the desk. We saw a thud.")
    findings = json.loads(run_cli("check", "seeds.txt", "text.txt", "--json").stdout)
    assert [(finding["seed"], finding["reason"]) for finding in findings["unusable"]] == [
        ("seeds.txt:2", "it marks no role")
    ]
    assert "also spelled Impactor" in findings["doubtful"][0]["reason"]
    assert findings["occurrences"] == {"rain (verb)": 0, "thud (verb)": 1}


def test_check_reports_misaligned_spans():
    roles = (Role("Cook", ((3, 6),)), Role("Food", ((13, 18),)))
    shifted = Sentence("🙂 Ann fried leeks today.", "a", [Annotation("Cooking", ((7, 12),), roles)])
    [finding] = rolecast.check([shifted]).unusable
    assert (finding.seed, finding.reason[:19]) == ("a", "its spans cut words")


def test_check_counts_imperatives():
    recipes = [Sentence("Fry eggs in a skillet."), Sentence("We sliced the leeks.")]
    seeds = ["[We]Cook [fried]*Cooking [some fish]Food.", "[Slice]*Cutting [tomatoes]Food thinly."]
    assert list(rolecast.check(seeds, recipes, workers=1).occurrences.values()) == [1, 1]


def test_check_other_language_without_english_parser(monkeypatch):
    monkeypatch.setattr(Parser, "parse", None)
    text = ["Die Bank hat zwei Höfe aufgekauft.", "Sein Onkel ist im Winter gestorben."]
    findings = rolecast.check(GERMAN, text, workers=1)
    assert [finding.reason for finding in findings.unusable] == ["it marks no role"]
    assert findings.occurrences == {"kaufen auf": 1, "regnen": 0, "sterben": 1}


def test_check_suggests_related_words(example_directory):
    related = rolecast.check(
        example_directory / "seeds.txt", example_directory / "corpus.txt", workers=1
    ).related
    examples = {(item.word, item.frame): item.example for item in related}
    assert examples["grill", "Cooking"] == "The judges grilled sardines in the yard."
    assert not {"bake", "walk", "sleep"} & {word for word, _ in examples}


def test_check_parses_sentence_once_for_many_targets(monkeypatch):
    parsed_texts, parse_n_best = [], Parser.parse_n_best

    def record_texts(parser, texts, *arguments):
        parsed_texts.extend(texts)
        return parse_n_best(parser, texts, *arguments)

    monkeypatch.setattr(Parser, "parse_n_best", record_texts)
    [seed] = rolecast.read(["[The old]Cook man [fried]*Cooking a leek."])
    assert rolecast.check([replace(seed, annotations=seed.annotations * 20)]).seeds == 20
    assert parsed_texts == [seed.text]
