"""The bundled English models on realistic text."""

import pytest
from encoders import extract_labels, predict_events

import rolecast
from rolecast import Sentence

pytestmark = pytest.mark.slow

FRAMENET = [
    "[Lena]Agent [broke]*Cause_to_fragment [the vase]Whole_patient.",
    "[Pirates]Assailant [Attack]*Attack [Cargo Ship]Victim",
    "[THE NURSE]Agent [REPLACED]*Replacing [THE BANDAGE]Old.",
    "[omar]Seller [sold]*Commerce_sell [his bicycle]Goods",
    "[Boil]*Apply_heat [noodles]Food [in a large pot]Container.",
    "[Chop]*Cutting [onions]Item [into rings]Pieces.",
    "[The school]Buyer [pur\u00adchased]*Commerce_buy [a piano]Goods.",
    "[Omar]Seller \u200b[sold]*Commerce_sell [his bicycle]Goods.",
    "[The porter]Agent [ﬁlled]*Filling [the bucket]Goal.",
    "[The girl]Speaker was [singing]*Communication_manner [a lullaby]Message.",
    "[She]Surrenderer [gave]*Surrendering_possession [the farm]Theme [up]*Surrendering_possession.",
]
PROPBANK = [
    "[Lena]ARG0 [broke]*{break.01} [the vase]ARG1.",
    "[Pirates]ARG0 [Attack]*{attack.01} [Cargo Ship]ARG1",
    "[THE NURSE]ARG0 [REPLACED]*{replace.01} [THE BANDAGE]ARG1.",
    "[Boil]*{boil.01} [noodles]ARG1 [in a large pot]{ARGM-LOC}.",
    "[The cook]ARG0 [chop-\\nped]*{chop.01} [the leeks]ARG1.",
    "[The porter]ARG0 [ﬁlled]*{fill.01} [the bucket]ARG1.",
    "[Lena]ARG0 did [not]{ARGM-NEG} [sell]*{sell.01} [the boat]ARG1.",
    "[Lena]ARG0 [may]{ARGM-MOD} [sell]*{sell.01} [the boat]ARG1.",
]
CASES = [("framenet:1.7", line) for line in FRAMENET] + [("propbank", line) for line in PROPBANK]
parametrize_models = pytest.mark.parametrize("name", ["framenet:1.7", "propbank"])


@pytest.mark.parametrize(("name", "line"), CASES)
def test_bundled_model_labels_raw_text(name, line):
    sentences = list(rolecast.read([line]))
    ((expected,),), (predictions,) = (
        extract_labels(sentences),
        extract_labels(rolecast.load(name).label(sentences)),
    )
    assert expected in predictions


@pytest.mark.parametrize(("name", "line"), [*CASES[:4], *CASES[len(FRAMENET) :]])
def test_fast_model_needs_no_download(name, line, tmp_path, monkeypatch):
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path))
    test_bundled_model_labels_raw_text(f"{name}:fast", line)
    assert all(path.name.startswith("requantized-") for path in tmp_path.glob("encoders/*/"))


@pytest.mark.parametrize(
    ("text", "verb"),
    [("The meals were paid for.", "paid"), ("Which train did he wait for?", "wait")],
)
def test_framenet_omits_stranded_preposition(text, verb):
    _, roles = predict_events(rolecast.load("framenet:1.7"), text)[verb]
    assert roles and not any(words.endswith("for") for words in roles.values())


@parametrize_models
def test_predict_selects_lemma_that_has_the_frame(name):
    lemmas = [
        annotation.lemma
        for annotation in rolecast.load(name)("They are singing a hymn.").annotations
    ]
    assert "sing" in lemmas and "singe" not in lemmas


def test_propbank_labels_unseen_verb():
    assert predict_events(rolecast.load("propbank"), "The goblin zorbs the lantern.") == {
        "zorbs": ("zorb.01", {"ARG0": "The goblin", "ARG1": "the lantern"})
    }


@parametrize_models
def test_predict_is_independent_of_batch(name):
    model, sentences = rolecast.load(name), list(rolecast.read(FRAMENET + PROPBANK))
    together, alone = model.label(sentences), [model.label([sentence])[0] for sentence in sentences]
    assert extract_labels(together) == extract_labels(alone)
    batched, single = (
        [annotation.confidence for sentence in labeled for annotation in sentence.annotations]
        for labeled in (together, alone)
    )
    assert batched == pytest.approx(single, abs=0.02)


@pytest.mark.parametrize(
    "prefix", ["the red one, " * 500, "x9Qz" * 200 + " , "], ids=["many words", "a huge word"]
)
def test_predict_labels_end_of_long_sentence(prefix):
    text = f"{prefix}and then Lena sold the boat to Omar."
    start = text.rindex("sold")
    target = rolecast.Annotation("", ((start, start + len("sold")),))
    (sentence,) = rolecast.load("propbank").label([Sentence(text, annotations=[target])], "targets")
    (annotation,) = sentence.annotations
    roles = {role.name: sentence.words(role.spans) for role in annotation.roles}
    assert annotation.frame == "sell.01"
    assert roles.items() >= {"ARG0": "Lena", "ARG1": "the boat", "ARG2": "to Omar"}.items()


LONG_LIST = "the old mill in Leeds, two warehouses near the port, a fleet of trucks, " * 12


@pytest.mark.parametrize(
    ("text", "verb", "role", "expected"),
    [
        (f"The firm bought {LONG_LIST}and then sold the boat.", "sold", "ARG0", "The firm"),
        (f"Lena sold {LONG_LIST}and a boat to Omar.", "sold", "ARG2", "to Omar"),
    ],
    ids=["subject", "recipient"],
)
def test_predict_finds_distant_role_in_long_sentence(text, verb, role, expected):
    _, roles = predict_events(rolecast.load("propbank"), text)[verb]
    assert roles[role] == expected
