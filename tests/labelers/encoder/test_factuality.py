import json
import logging

import pytest
from safetensors.numpy import load_file, save_file

import rolecast
from rolecast.pretraining.factuality_templates import generate_sentences

CASES = {
    "Nobody [rented]* the barn.": "negated",
    "Her second novel failed to [win]* the prize.": "negated",
    "The judge blocked the [sale]* of the farm.": "negated",
    "There was no significant [drop]* in attendance.": "negated",
    "The museum plans to [borrow]* two statues.": "possible",
    "If the river [floods]* the road, we will walk.": "possible",
    "Did the mayor [resign]*?": "possible",
    "She managed to [win]* the prize.": None,
    "Although she had no money, she [founded]* a school.": None,
    "The [sale]* of the farm took place in June.": None,
}


def predict_factualities(model, lines):
    return [sentence.annotations[0].factuality for sentence in model.label(list(lines), "targets")]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["propbank", "propbank:fast", "propbank:multilingual"])
def test_bundled_model_classifies_implicatives_determiners_and_nouns(name):
    assert dict(zip(CASES, predict_factualities(rolecast.load(name), CASES), strict=True)) == CASES


@pytest.mark.slow
def test_stored_model_without_head_gets_bundled_head(tmp_path):
    rolecast.load("propbank:fast").save(tmp_path)
    tensors = load_file(tmp_path / "core.safetensors")
    other_tensors = {name: tensors[name] for name in tensors if not name.startswith("factuality/")}
    assert len(other_tensors) < len(tensors)
    save_file(other_tensors, tmp_path / "core.safetensors")
    (tmp_path / "rolecast-files.json").unlink()
    assert predict_factualities(rolecast.load(tmp_path), CASES) == list(CASES.values())


@pytest.mark.slow
def test_seed_factuality_teaches_new_cue_and_keeps_known_ones(tmp_path):
    buyers = ["Ann", "The bank", "A farmer", "The city"]
    lines = [f"[{buyer}]Buyer [bought]*Purchase [the mill]Item." for buyer in buyers]
    for buyer in buyers:
        lines += ["# factuality = possible", f"On paper, [{buyer}]Buyer [bought]*Purchase a ship."]
    (tmp_path / "seeds.txt").write_text("\n".join(lines))
    inputs = {
        "On paper, Bo [bought]* two shops.": "possible",
        "Bo [bought]* two shops.": None,
        "Bo failed to [buy]* two shops.": "negated",
    }
    assert predict_factualities(rolecast.load("propbank"), inputs)[0] is None
    rolecast.train(tmp_path / "seeds.txt", tmp_path / "model", steps=1)
    assert predict_factualities(rolecast.load(tmp_path / "model"), inputs) == list(inputs.values())


@pytest.mark.slow
def test_label_counts_events_that_are_not_asserted(caplog):
    caplog.set_level(logging.INFO, "rolecast")
    list(rolecast.label("propbank:fast", list(CASES), given="targets", workers=1))
    assert "does not assert 7 of them: 4 negated and 3 possible" in caplog.text


@pytest.mark.slow
def test_format_2_confidence_scale_is_applied(tmp_path):
    model = rolecast.load("propbank:fast")
    model.save(tmp_path)
    settings = json.loads((tmp_path / "frames.json").read_text())
    del settings["own"]["confidence_map"]
    settings["own"]["role_trust"] = 0.5
    (tmp_path / "frames.json").write_text(json.dumps(settings))
    (tmp_path / "rolecast-files.json").unlink()
    [full], [scaled] = (item("Ann left.").annotations for item in (model, rolecast.load(tmp_path)))
    assert scaled.confidence == pytest.approx(full.confidence / 2, abs=1e-4)


def test_generated_sentences_have_word_targets_and_no_template_markup():
    sentences = list(generate_sentences(500))
    annotations = [(item, annotation) for item in sentences for annotation in item.annotations]
    assert {annotation.factuality for _, annotation in annotations} == {None, "negated", "possible"}
    assert all(sentence.words(annotation.target).isalpha() for sentence, annotation in annotations)
    assert not set("()[]<>{}|") & set("".join(sentence.text for sentence in sentences))
