"""Fine-tuning the bundled English model on a few seeds."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from encoders import predict_events, read_files, replace_annotations

import rolecast
from rolecast import Sentence
from rolecast.data.inventory import Frame, RoleType
from rolecast.labelers.encoder.backbone import Backbone

pytestmark = pytest.mark.slow

SEEDS = list(
    rolecast.read(
        [
            "[The bank]Buyer [acquired]*Takeover [a rival]Firm [in 2019]Time.",
            "[Norda]Buyer [acquired]*Takeover [two factories]Firm.",
            "[The publisher]Buyer [bought]*Takeover [the magazine]Firm [last year]Time.",
            "[The airline]Buyer [bought]*Takeover [a smaller carrier]Firm.",
            "[The poet]Person [died]*Passing [in Lisbon]Place.",
            "[Her uncle]Person [died]*Passing [in 1984]Time.",
        ]
    )
)
NEGATIVES = list(
    rolecast.read(
        [
            "She [acquired]*- a taste for jazz.",
            "He [acquired]*- a reputation for rudeness.",
            "The boy [acquired]*- a habit of lying.",
        ]
    )
)
WITHOUT_TARGETS = [Sentence(sentence.text, all_targets=True) for sentence in NEGATIVES]
EVENT = "The brewery acquired a competitor in 2004."
TAKEOVER = ("Takeover", {"Buyer": "The brewery", "Firm": "a competitor", "Time": "in 2004"})
OTHER_SENSES = ["He acquired a taste for olives.", "The town acquired a nickname in 1990."]


@cache
def get_finetuned_model():
    return rolecast.train(SEEDS)


def sum_confidences(model, texts):
    labeled = model.label([Sentence(text) for text in texts])
    return sum(annotation.confidence for sentence in labeled for annotation in sentence.annotations)


def test_finetune_generalizes_from_few_seeds():
    assert predict_events(get_finetuned_model(), EVENT) == {"acquired": TAKEOVER}
    assert predict_events(get_finetuned_model(), "Two miners die in Chile.") == {
        "die": ("Passing", {"Person": "Two miners", "Place": "in Chile"})
    }


def test_finetune_generalizes_from_active_to_passive():
    assert predict_events(get_finetuned_model(), "Two factories were acquired by the bank.") == {
        "acquired": ("Takeover", {"Firm": "Two factories", "Buyer": "by the bank"})
    }


@pytest.mark.parametrize("text", ["The cat has four legs.", "It rained all day.", "We sang songs."])
def test_predict_finds_no_target_in_unrelated_text(text):
    assert predict_events(get_finetuned_model(), text) == {}


def test_predict_leaves_unrelated_phrase_unlabeled():
    events = predict_events(
        get_finetuned_model(), "In spite of the protests, the bank bought the mill."
    )
    assert events == {"bought": ("Takeover", {"Buyer": "the bank", "Firm": "the mill"})}


def test_negatives_suppress_other_senses_and_keep_events():
    model = rolecast.train(SEEDS + NEGATIVES)
    assert sum_confidences(model, OTHER_SENSES) == 0
    assert sum_confidences(get_finetuned_model(), OTHER_SENSES) > 0
    assert predict_events(model, EVENT) == {"acquired": TAKEOVER}


@pytest.mark.parametrize("all_targets", [False, True])
def test_negative_for_a_frame_does_not_favor_other_frames(all_targets):
    """A negative rejects both frames of a lemma only in a fully annotated sentence."""
    seeds = SEEDS + list(rolecast.read(["[He]Person [acquired]*Passing it."] * all_targets))
    inputs = [
        replace(sentence, annotations=[replace(sentence.annotations[0], frame="")])
        for sentence in SEEDS
    ]

    def predict_frames(frame):
        negatives = [
            replace(sentence, all_targets=all_targets, rejected=[negative._replace(frame=frame)])
            for sentence in NEGATIVES
            for negative in sentence.rejected
        ]
        predictions = rolecast.train(seeds + negatives, steps=2).label(inputs, "targets")
        return [
            (annotation.frame, annotation.confidence)
            for sentence in predictions
            for annotation in sentence.annotations
        ]

    assert predict_frames("Takeover") == predict_frames("")


def test_fully_annotated_sentences_train_classifier_that_round_trips(tmp_path):
    fully_annotated = [replace(sentence, all_targets=True) for sentence in SEEDS]
    baseline = rolecast.train(fully_annotated, steps=2)
    model = rolecast.train(fully_annotated + WITHOUT_TARGETS, tmp_path / "model", steps=2)
    assert sum_confidences(model, OTHER_SENSES) < sum_confidences(baseline, OTHER_SENSES)
    assert list(predict_events(model, EVENT)) == ["acquired"]
    inputs = [Sentence(text) for text in (EVENT, *OTHER_SENSES)]
    assert rolecast.load(tmp_path / "model").label(inputs) == model.label(inputs)


def test_fully_annotated_sentences_give_negatives_beside_partial_seeds():
    baseline, model = (rolecast.train(SEEDS + extra, steps=2) for extra in ([], WITHOUT_TARGETS))
    assert sum_confidences(model, OTHER_SENSES) < sum_confidences(baseline, OTHER_SENSES)


@pytest.mark.parametrize(
    ("verb", "factuality"), [("bought", None), ("did not buy", "negated"), ("may buy", "possible")]
)
def test_predict_sets_factuality(verb, factuality):
    (annotation,) = get_finetuned_model()(f"The firm {verb} the mill.").annotations
    assert (annotation.frame, annotation.factuality) == ("Takeover", factuality)


def test_predict_gives_each_role_a_confidence():
    (annotation,) = get_finetuned_model()(EVENT).annotations
    confidences = sorted(role.confidence for role in annotation.roles)
    assert 0.3 < confidences[0] < confidences[-1] <= 1


def test_inventory_adds_lexical_units_and_roles():
    roles = {"Seller": RoleType("Core"), "Goods": RoleType("Core"), "Buyer": RoleType("Core")}
    inventory = {"Sale": Frame(roles, "A seller sells goods to a buyer.", [("sell", "VERB")])}
    model = rolecast.train(SEEDS, frames=inventory)
    assert predict_events(model, "The farmer sold his tractor.") == {
        "sold": ("Sale", {"Seller": "The farmer", "Goods": "his tractor"})
    }
    assert predict_events(model, EVENT) == {"acquired": TAKEOVER}


def test_finetune_on_heads_predicts_spans():
    lines = [
        "The [bank]Buyer [acquired]*Takeover a small [rival]Firm in [2019]Time.",
        "A Danish [group]Buyer [acquired]*Takeover two [factories]Firm.",
        "The [publisher]Buyer [bought]*Takeover the [magazine]Firm in [May]Time.",
    ]
    model = rolecast.train(replace_annotations(rolecast.read(lines), heads_only=True))
    assert predict_events(model, EVENT) == {"acquired": TAKEOVER}
    assert not model(EVENT).annotations[0].heads_only


def test_finetune_is_deterministic_and_round_trips(monkeypatch, tmp_path):
    encode = Backbone.encode

    def encode_first_time(backbone, windows):
        """Converting an encoder consumes random numbers."""
        monkeypatch.setattr(Backbone, "encode", encode)
        torch.rand(1)
        encode(backbone, windows)

    get_finetuned_model().save(tmp_path / "first")
    monkeypatch.setattr(Backbone, "encode", encode_first_time)
    rolecast.train(SEEDS, tmp_path / "second")
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")
    assert "encoder.onnx" not in read_files(tmp_path / "first")
    assert list(rolecast.label(tmp_path / "first", SEEDS)) == get_finetuned_model().label(SEEDS)


def test_finetune_on_new_frames_drops_bundled_frames_without_modifying_them():
    text = "Omar sold his bicycle."
    before = rolecast.load("framenet:1.7")(text)
    model = rolecast.train(SEEDS, start="framenet:1.7", steps=10)
    assert "Commerce_sell" in {annotation.frame for annotation in before.annotations}
    assert {annotation.frame for annotation in model(text).annotations} <= {"Takeover", "Passing"}
    assert model.label(SEEDS[:1], "frames")[0].annotations[0].roles
    assert rolecast.load("framenet:1.7")(text) == before


def test_finetune_from_bundled_model_predicts_seed_frames():
    predictions = rolecast.train(SEEDS, start="framenet:1.7", steps=2).label(SEEDS, "targets")
    frames = [sentence.annotations[0].frame for sentence in predictions]
    assert frames == ["Takeover"] * 4 + ["Passing"] * 2


def test_new_frame_replaces_bundled_frame_of_its_lemma():
    seeds = [
        "[Ann]Donor [gave]*Giving [a book]Theme [to Sam]Recipient.",
        "[They]Donor [donated]*Giving [blood]Theme.",
        "[The firm]Buyer [bought]*Takeover [the mill]Asset.",
    ]
    model = rolecast.train(seeds, start="framenet:1.7", steps=2)
    predictions = model("The bank bought it. Sam slept.")
    assert {"Takeover", "Sleep"} <= {annotation.frame for annotation in predictions.annotations}


def test_likely_words_lists_seed_lemmas_before_related_lemmas():
    words = get_finetuned_model().labeler.likely_words()
    assert words[:3] == ["acquire", "buy", "die"]
    assert {"purchase", "perish"} <= set(words[3:])
