"""Which words without a seed become targets, and what negatives do."""

import json
from functools import cache

import pytest
from encoders import predict_events

import rolecast
from rolecast import Sentence
from rolecast.data.sentence import mark_pseudo_labeled
from rolecast.utils.files import MANIFEST_FILE

pytestmark = pytest.mark.slow

SEEDS = [
    "[Wages]Measure [rose]*Rise [by 2%]Amount [in April]Time.",
    "[Output]Measure [rose]*Rise [9%]Amount [last year]Time.",
    "[Demand]Measure [increased]*Rise [by a fifth]Amount.",
    "[Ida]Spouse [married]*Marriage [a pilot]Partner [in 1950]Time.",
    "[The couple]Spouse [married]*Marriage [in 1922]Time.",
    "[The mine]Employer [hired]*Hiring [ten welders]Employee [in May]Time.",
    "[The choir]Employer [appointed]*Hiring [a conductor]Employee.",
    "[The town]Buyer [bought]*Purchase [a ferry]Item [in 1998]Time.",
    "[My aunt]Buyer [bought]*Purchase [a piano]Item.",
    "[Lund]Winner [won]*Prize [the poetry prize]Prize [in 1990]Time.",
    "[She]Winner [received]*Prize [a silver medal]Prize.",
    "[The author]Winner accepted [the award]Prize. [He]Winner was [awarded]*Prize [a cup]Prize.",
    "[The duke]Person [died]*Death [in 1702]Time.",
    "After [the queen's]Person [death]*Death, the war ended.",
]
NEGATIVES = ["Profits [soared]*- in June.", "Smoke [rose]*- by 4 feet last year."]
OPPOSITES = [
    "Wages fell by 3% in April.",
    "Output dropped 7% last year.",
    "They divorced in 1961.",
    "The mine dismissed ten welders in May.",
    "Lund lost the poetry prize in 1990.",
    "The choir nominated a conductor.",
    "The town sold a ferry in 1998.",
]
SYNONYMS = {
    "Rents jumped 7% last year.": {"jumped": "Rise"},
    "Prices went up by 3% in May.": {"went up": "Rise"},
    "The couple wed in 1931.": {"wed": "Marriage"},
    "The mine recruited six welders in June.": {"recruited": "Hiring"},
    "The city purchased a tram in 2001.": {"purchased": "Purchase"},
}


@cache
def get_model():
    return rolecast.train(SEEDS + NEGATIVES, steps=20)


def predict_frames(model, text):
    return {target: frame for target, (frame, _) in predict_events(model, text).items()}


@pytest.mark.parametrize("text", OPPOSITES)
def test_opposite_or_converse_is_no_target(text):
    assert predict_frames(get_model(), text) == {}


@pytest.mark.parametrize(("text", "expected"), SYNONYMS.items())
def test_synonym_evokes_frame_of_its_seeds(text, expected):
    assert predict_frames(get_model(), text) == expected


def test_lemma_with_only_negatives_is_no_target():
    assert predict_frames(get_model(), "Rents soar by 7% each year.") == {}


def test_negative_of_seeded_lemma_is_obeyed_and_keeps_other_sense():
    assert predict_frames(get_model(), "Smoke rose by 4 feet last year.") == {}
    assert predict_frames(get_model(), "Exports rose by 6% in July.") == {"rose": "Rise"}


def test_noun_inside_filler_is_no_second_event():
    assert predict_frames(get_model(), "He received the Gold Medal award.") == {"received": "Prize"}


def test_noun_with_other_participant_is_second_event():
    frames = predict_frames(get_model(), "The duke died after the death of his wife.")
    assert frames == {"died": "Death", "death": "Death"}


def test_likely_words_omit_opposites():
    words = set(get_model().labeler.likely_words())
    assert {"jump", "wed"} <= words
    assert words.isdisjoint({"fall", "divorce", "friend", "dismiss", "sell", "soar"})


def test_is_admissible_covers_seeds_and_synonyms_only():
    identifier = get_model().labeler.frame_model.identifier
    assert identifier.has_closed_vocabulary
    assert all(map(identifier.is_admissible, ["rose", "jumped", "went"]))
    assert not any(map(identifier.is_admissible, ["betrothed", "the", "teapot"]))


def test_saved_model_keeps_vocabulary(monkeypatch, tmp_path):
    get_model().save(tmp_path / "model")
    monkeypatch.setattr("rolecast.labelers.encoder.target_vocabulary.find_frame_words", None)
    loaded = rolecast.load(tmp_path / "model")
    for text in [*OPPOSITES[:2], *SYNONYMS, "Smoke rose by 4 feet last year."]:
        assert predict_events(loaded, text) == predict_events(get_model(), text)


def test_model_saved_without_vocabulary_gains_one(tmp_path):
    get_model().save(tmp_path / "model")
    [path] = (tmp_path / "model").rglob("frames.json")
    settings = json.loads(path.read_text("utf-8"))
    del settings["vocabulary"], settings["rejections"], settings["finder"]["nested_frames"]
    path.write_text(json.dumps(settings), "utf-8")
    (tmp_path / "model" / MANIFEST_FILE).unlink()
    loaded = rolecast.load(tmp_path / "model")
    assert predict_frames(loaded, "Wages fell by 3% in April.") == {}
    assert predict_frames(loaded, "Rents jumped 7% last year.") == {"jumped": "Rise"}


def test_student_does_not_relearn_opposites():
    texts = [*SYNONYMS, "Fares rose by 1% in May.", "It rained.", "The shop is closed on Sundays."]
    labeled = get_model().label([Sentence(text) for text in texts])
    student = rolecast.train([*rolecast.read(SEEDS), *map(mark_pseudo_labeled, labeled)], steps=1)
    assert [predict_frames(student, text) for text in OPPOSITES] == [{}] * len(OPPOSITES)
    assert predict_frames(student, "Fees jumped 5% last year.") == {"jumped": "Rise"}


def test_fully_annotated_seeds_exclude_opposites():
    rises = [
        f"[{item}]Measure [{verb}]*Rise [by 2%]Amount."
        for item in ("Wages", "Fees", "Exports", "Costs")
        for verb in ("rose", "climbed", "increased")
    ]
    seeds = list(rolecast.read(rises))
    for seed in seeds:
        seed.all_targets = True
    model = rolecast.train(seeds, steps=1)
    assert predict_frames(model, "Wages dropped by 2%.") == {}
    assert predict_frames(model, "Wages grew by 2%.") == {"grew": "Rise"}


def test_negative_is_obeyed_by_bundled_lexicon(tmp_path):
    data = ["[The cook]ARG0 [sold]*sell.01 [soup]ARG1.", "The engine is [running]*- ."]
    rolecast.train(data, tmp_path / "model", start="propbank", steps=1)
    model = rolecast.load(tmp_path / "model")
    assert "running" not in predict_frames(model, "The engine is running .")
    assert "runs" in predict_frames(model, "She runs a bakery.")
