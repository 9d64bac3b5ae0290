"""Long targets, frames that differ by their participants, and models without seeds."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from encoders import predict_events

import rolecast
from rolecast import Annotation, RolecastError, Sentence
from rolecast.data.inventory import Frame, RoleType
from rolecast.labelers.encoder.training.kernel_regression import KernelRegression
from rolecast.training.active_learning import suggest_sentences

INVENTORY = """frame,role,definition,words
Founding,"Founder, Organization, Date",Someone starts an organization.,"found, establish"
Takeover,"Buyer, Asset, Date",Someone buys a company.,"buy, purchase, acquire"
"""


def build_frame(*words):
    return Frame({"Agent": RoleType()}, lexical_units=[(word, "") for word in words])


def list_events(model, text):
    return {target: frame for target, (frame, _) in predict_events(model, text).items()}


@cache
def get_breach_model():
    seeds = [
        "[The bank]Victim suffered a [data breach]*Breach in May.",
        "A [security breach]*Breach hit [the hospital]Victim.",
        "[The airline]Victim disclosed a [data leak]*Breach on Monday.",
        "The [privacy breach]*Breach at [the clinic]Victim lasted a week.",
        "[The shop]Victim admitted a [security leak]*Breach.",
    ]
    complete = [replace(seed, all_targets=True) for seed in rolecast.read(seeds)]
    return rolecast.train(complete, steps=1)


@pytest.fixture(scope="module")
def zero_shot_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("zero_shot")
    (directory / "frames.csv").write_text(INVENTORY)
    rolecast.train(frames=directory / "frames.csv", output=directory / "model")
    return rolecast.load(directory / "model")


def test_held_out_logits_approximate_refitting():
    rng = np.random.default_rng(0)
    features, groups = rng.normal(size=(60, 8)), np.arange(60) // 3
    labels = (features[:, 0] + rng.normal(size=60) > 0).astype(float)
    kernel = features @ features.T
    regression = KernelRegression.fit(kernel, labels)
    expected = np.zeros(60)
    for group in range(20):
        kept = groups != group
        refitted = KernelRegression.fit(kernel[np.ix_(kept, kept)], labels[kept])
        expected[~kept] = kernel[np.ix_(~kept, kept)] @ refitted.coefficients
    error = np.abs(regression.compute_held_out_logits(groups) - expected).mean()
    assert error < 0.2 * np.abs(regression.logits - expected).mean()


@pytest.mark.slow
def test_target_extends_to_unseen_phrase_after_saving(tmp_path):
    get_breach_model().save(tmp_path / "model")
    text = "The school reported a privacy leak in June."
    for model in (get_breach_model(), rolecast.load(tmp_path / "model")):
        assert list_events(model, text) == {"privacy leak": "Breach"}


@pytest.mark.slow
def test_discontinuous_target_is_found_around_long_object():
    seeds = [
        "[The farm]Employer [took]*Hiring [on]*Hiring [two pickers]Employee.",
        "[The inn]Employer [took]*Hiring [her]Employee [on]*Hiring as a cook.",
    ]
    model = rolecast.train(seeds, steps=1)
    assert list_events(model, "The mill took four boys on in April.") == {"took on": "Hiring"}
    assert list_events(model, "She took the bus on Friday.") == {}


@pytest.mark.slow
def test_frame_is_chosen_by_participant_that_resembles_its_name():
    seeds = [
        "[Turnover]Item [grew]*Revenue last year.",
        "[The margin]Item [grew]*Profit last year.",
        "[The workforce]Item [grew]*Employment last year.",
    ]
    model = rolecast.train(seeds, steps=1)
    for subject, frame in [("Revenues", "Revenue"), ("Profits", "Profit"), ("Jobs", "Employment")]:
        assert list_events(model, f"{subject} grew in March.") == {"grew": frame}


@pytest.mark.slow
def test_zero_shot_model_uses_names_of_inventory(zero_shot_model):
    assert zero_shot_model.labeler.frames == {"Founding", "Takeover"}
    assert predict_events(zero_shot_model, "Two nurses founded the charity in 1952.") == {
        "founded": (
            "Founding",
            {"Founder": "Two nurses", "Organization": "the charity", "Date": "in 1952"},
        )
    }
    assert predict_events(zero_shot_model, "The mill was acquired by a rival.") == {
        "acquired": ("Takeover", {"Asset": "The mill", "Buyer": "by a rival"})
    }


@pytest.mark.slow
def test_zero_shot_model_rejects_other_senses(zero_shot_model):
    assert predict_events(zero_shot_model, "She found her keys under the sofa.") == {}


@pytest.mark.slow
def test_zero_shot_model_labels_roles_of_given_frame(zero_shot_model):
    sentence = Sentence("Norda bought a mill.", annotations=[Annotation("Takeover", ((6, 12),))])
    (labeled,) = zero_shot_model.predict([sentence], "frames")
    assert [role.name for role in labeled.annotations[0].roles] == ["Buyer", "Asset"]


@pytest.mark.slow
def test_zero_shot_model_suggests_before_any_review(zero_shot_model):
    suggestions = suggest_sentences(zero_shot_model, [], [Sentence("Norda bought a mill.")])
    assert [item.frame for item in suggestions[0].annotations] == ["Takeover"]


@pytest.mark.slow
def test_zero_shot_model_teaches_student_on_corpus(tmp_path):
    texts = [
        f"{buyer} bought {goods}." for buyer in ("Ann", "The firm") for goods in ("a mill", "it")
    ]
    (tmp_path / "text.txt").write_text("\n\n".join(texts))
    frames = {"Takeover": Frame({"Buyer": RoleType(), "Asset": RoleType()}, "", [("buy", "")])}
    model = rolecast.train(frames=frames, corpus=tmp_path / "text.txt", steps=2, workers=1)
    assert model.labeler.steps == 2
    assert list_events(model, "The bank bought a farm.") == {"bought": "Takeover"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass seeds, or an inventory as frames="),
        ({"frames": {"Sale": build_frame()}}, "`words` column"),
        ({"frames": {"Sale": build_frame("sell")}, "start": "none"}, "does not accept"),
        ({"frames": {f"F{index}": build_frame("sell") for index in range(201)}}, "got 201"),
    ],
)
def test_training_without_seeds_names_what_is_missing(options, message):
    with pytest.raises(RolecastError, match=message):
        rolecast.train(**options)
