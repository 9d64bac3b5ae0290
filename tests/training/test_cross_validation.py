"""Folds, `evaluate` with a model or with cross-validation, and the warning about empty roles."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest
from encoders import SEEDS as ENCODER_SEEDS
from encoders import get_tiny_model
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import rolecast
from rolecast import Annotation, Role, RolecastError, Sentence, labelers
from rolecast.cli import app
from rolecast.labelers.encoder import backbone
from rolecast.training.cross_validation import predict_held_out, split_curve_folds, split_folds
from rolecast.training.role_coverage import warn_of_empty_roles


class MemorizingLabeler:
    """Labels the target words that it was trained on, and the first word as their Agent."""

    def __init__(self, sentences):
        self.texts = {sentence.text for sentence in sentences}
        self.frames = {
            sentence.words(annotation.target): annotation.frame
            for sentence in sentences
            for annotation in sentence.annotations
        }

    @classmethod
    def fit(cls, sentences, inventory, start, options):
        assert not any(sentence.is_pseudo_labeled for sentence in sentences)
        return cls(sentences)

    def predict(self, sentences, given):
        assert not any(
            sentence.annotations or sentence.text in self.texts for sentence in sentences
        )
        return [replace(sentence, annotations=self._label(sentence.text)) for sentence in sentences]

    def _label(self, text):
        roles = (Role("Agent", ((0, text.index(" ")),)),)
        return [
            Annotation(self.frames[word[0]], (word.span(),), roles, confidence=0.5)
            for word in re.finditer(r"\w+", text)
            if word[0] in self.frames
        ]


@pytest.fixture(autouse=True)
def register_labeler(monkeypatch):
    monkeypatch.setitem(labelers.LABELERS, "memorizing", f"{__name__}:MemorizingLabeler")


def build_lines(**verb_counts):
    return [
        f"[Ann]Agent [{verb}]*{verb.title()} on day {index}."
        for verb, count in verb_counts.items()
        for index in range(count)
    ]


def collect_texts(sentences):
    return {sentence.text for sentence in sentences}


@settings(max_examples=25)
@given(st.lists(st.integers(2, 9), min_size=3, max_size=6), st.randoms(use_true_random=False))
def test_folds_hold_out_each_sentence_once_in_any_input_order(counts, rng):
    verb_counts = {f"verb{index}": count for index, count in enumerate(counts)}
    seeds = list(rolecast.read(build_lines(**verb_counts)))
    seeds.append(replace(seeds[0], text=seeds[0].text.upper()))
    folds = split_folds(seeds)
    for point_folds in [folds, *split_curve_folds(folds)]:
        held_out = [sentence.text for fold in point_folds for sentence in fold.held_out]
        assert sorted(held_out) == sorted(collect_texts(seeds))
        for training, scored in point_folds:
            training_texts = {text.lower() for text in collect_texts(training)}
            assert not any(sentence.text.lower() in training_texts for sentence in scored)
    for fold in folds:
        assert len({sentence.annotations[0].frame for sentence in fold.training}) == len(counts)
    shuffled_folds = split_folds(rng.sample(seeds, len(seeds)))
    assert [collect_texts(fold.held_out) for fold in shuffled_folds] == [
        collect_texts(fold.held_out) for fold in folds
    ]


def test_large_seed_set_has_one_fold():
    [seed] = rolecast.read(build_lines(sang=1))
    [fold] = split_folds([replace(seed, text=f"{seed.text} {index}") for index in range(1800)])
    assert (len(fold.training), len(fold.held_out)) == (1500, 300)


def test_cross_validation_scores_unseen_seeds_and_omits_pseudo_labels(tmp_path):
    seeds = list(rolecast.read(build_lines(sang=9, ran=9, hid=1, fled=1)))
    [leak] = rolecast.read(["[Bo]Agent [hid]*Hid."])
    leak.annotations[0].confidence = 0.9
    options = {"cross_validate": True, "labeler": "memorizing"}
    report = rolecast.evaluate([*seeds, leak], **options, html=tmp_path / "report.html")
    diagnostics = report.diagnostics
    assert (report.precision, report.recall, report.annotations) == (100, 90, 20)
    assert {error.target_text for error in diagnostics.errors} == {"hid", "fled"}
    assert any("too few to learn or to measure: Fled, Hid." in text for text in diagnostics.advice)
    assert "neither trained on nor scored: 1." in diagnostics.notes[-1]
    assert list(diagnostics.learning_curve) == [4, 8, 16]
    assert diagnostics.learning_curve[16].f1 == report.f1
    assert "Learning curve" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert rolecast.evaluate(seeds, **options).diagnostics.learning_curve == {}


def test_cli_prints_margins_errors_limits_and_advice(tmp_path):
    (path := tmp_path / "seeds.txt").write_text("\n".join(build_lines(sang=9, hid=1)))
    arguments = ["evaluate", str(path), "--cross-validate", "--labeler", "memorizing"]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert re.search(r"Role F1 +94\.74 +± \d", output)
    assert re.search(r"\n  Agent +9 +100 +100 +100 +± \d", output)
    assert "Missed target 'hid'.\n  Gold       [Ann]Agent [hid]*Hid on day 0." in output
    assert "10 of the 10 sentences do not mark every target" in output
    assert "What to do next\n- Give each frame at least 3 seeds." in output
    assert "- To measure false targets, mark every target" in output
    report = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (report["recall"], len(report["diagnostics"]["errors"])) == (90, 1)


def test_model_gets_same_scores_as_its_predictions():
    model = rolecast.train(build_lines(sang=1), labeler="memorizing")
    gold = ["[Bo]Agent [sang]*Sang [a hymn]Song.", "[Cy]Agent [ran]*Ran."]
    report = rolecast.evaluate(gold, model=model)
    assert (report.precision, round(report.recall)) == (100, 33)
    assert len(report.diagnostics.errors) == 2
    assert replace(report, diagnostics=None) == rolecast.evaluate(gold, model.label(gold))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"model": "propbank", "cross_validate": True}, "exactly one of"),
        ({"model": "propbank", "other": []}, "A second system"),
        ({"model": "propbank", "start": "none"}, "start= requires cross_validate=True"),
        ({"cross_validate": True}, "at least 5 distinct sentences with a frame and a role, got 4"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(RolecastError, match=message):
        rolecast.evaluate(build_lines(sang=4) * 2, **options)


@pytest.mark.slow
def test_cached_encodings_are_computed_once_and_change_nothing(monkeypatch):
    model, iter_vectors, counts = get_tiny_model(), backbone.Backbone._iter_vectors, Counter()
    seeds = ENCODER_SEEDS[:5]
    expected = model.predict(seeds)

    def count_and_encode(self, keys):
        counts.update(keys)
        return iter_vectors(self, keys)

    def fit_model(sentences):
        assert all(prediction in expected for prediction in model.predict(sentences))
        return model

    monkeypatch.setattr(backbone.Backbone, "_iter_vectors", count_and_encode)
    predict_held_out(split_folds(seeds), fit_model)
    assert list(counts.values()) == [1] * len(seeds)


@pytest.mark.parametrize(("filled_count", "is_warned"), [(105, True), (150, False)])
def test_role_that_predictions_often_leave_empty_is_logged(caplog, filled_count, is_warned):
    [seed] = rolecast.read(["[Rain]Cause [caused]*Causing [floods]Effect."])
    without_cause = replace(seed.annotations[0], roles=seed.annotations[0].roles[1:])
    predictions = [seed] * filled_count
    predictions += [Sentence(seed.text, annotations=[without_cause])] * (170 - filled_count)
    warn_of_empty_roles([seed] * 4, predictions)
    expected = "Cause is empty in 65 of 170 predictions of Causing, although 4 of its 4 seeds"
    assert [message.startswith(expected) for message in caplog.messages] == [True] * is_warned
