import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from rolecast import Annotation, Role, RolecastError, Sentence, evaluate
from rolecast.cli import app
from rolecast.data.inventory import Frame, RoleType
from rolecast.data.sentence import Graph, Negative
from rolecast.evaluation.scoring import count

TEXT = "The dog chased the dog, today."
FRAMES = {
    "Chase": Frame({"Agent": RoleType("Core"), "Theme": RoleType("Core"), "Time": RoleType()})
}
GRAPH = Graph(
    "ud",
    [(0, 3), (4, 7), (8, 14), (15, 18), (19, 22), (22, 23), (24, 29), (29, 30)],
    *[[""] * 8] * 4,
    heads=[1, 2, -1, 4, 2, 2, 2, 2],
    relations=[""] * 8,
)


def make_annotation(frame="Chase", target=((8, 14),), **roles):
    return Annotation(frame, target, tuple(Role(name, spans) for name, spans in roles.items()))


def make_sentences(*annotations, text=TEXT, **fields):
    return [Sentence(text, annotations=list(annotations), **fields)]


GOLD = make_annotation(Agent=((0, 7),), Theme=((15, 22),), Time=((24, 29),), Place=())
PARTLY_CORRECT = make_annotation(Agent=((0, 7),), Theme=((19, 22),))


def test_spans_scorer_ignores_edge_punctuation_and_null_instantiations():
    padded = make_annotation(Agent=((0, 8),), Theme=((15, 23),), Time=((22, 30),))
    assert count(TEXT, GOLD, padded) == (3, 3, 3, True)
    assert count(TEXT, GOLD, PARTLY_CORRECT) == (1, 2, 3, False)
    assert count(TEXT, GOLD, None) == (0, 0, 3, False)


def test_count_matches_no_roles_of_incorrect_frame():
    assert count(TEXT, GOLD, replace(GOLD, frame="Follow")) == (0, 3, 3, False)


def test_sesame_scorer_requires_all_spans_and_halves_non_core_roles():
    gold = make_annotation(Agent=((0, 7), (15, 22)), Time=((24, 29),))
    predicted = make_annotation(Agent=((0, 7),), Time=((24, 29),))
    assert count(TEXT, gold, predicted) == (2, 2, 3, False)
    assert count(TEXT, gold, predicted, "sesame", frames=FRAMES) == (0.5, 1.5, 1.5, False)
    with pytest.raises(RolecastError, match=r"lacks 1 .*'Follow'"):
        evaluate(
            make_sentences(make_annotation("Follow")),
            make_sentences(gold),
            scorer="sesame",
            frames=FRAMES,
        )


def test_evaluate_uses_heads_scorer_for_head_only_gold():
    gold = make_sentences(
        replace(make_annotation(Agent=((4, 7),), Theme=((19, 22),)), heads_only=True), graph=GRAPH
    )
    report = evaluate(gold, make_sentences(PARTLY_CORRECT))
    assert report.f1 == 100 and "scorer:heads" in report.signature
    with pytest.raises(RolecastError, match="only the heads"):
        evaluate(gold, gold, scorer="spans")


def test_evaluate_reports_overall_and_grouped_scores():
    report = evaluate(make_sentences(GOLD), make_sentences(PARTLY_CORRECT))
    assert (report.precision, report.f1, report.exact_match) == (50, 40, 0)
    assert report.frame_accuracy == 100 and report.targets is None
    assert (report.by_role["Agent"].f1, report.by_role["Time"].recall) == (100, 0)
    assert report.by_frame["Chase"].gold == 3


def test_evaluate_ignores_order_and_repeated_sentences():
    second = make_annotation("Animal", ((0, 3), (4, 7)))
    gold = make_sentences(GOLD) + make_sentences(GOLD, text=TEXT + "!") + make_sentences(second)
    predicted = make_sentences(GOLD, text=TEXT + "!") + make_sentences(
        replace(second, target=((0, 7),)), GOLD
    )
    report = evaluate(gold, predicted)
    assert report.exact_match == 100 and report.annotations == 3
    assert report.signature == evaluate(gold[::-1], predicted).signature


def test_evaluate_counts_spurious_targets_only_with_all_targets():
    predicted = make_sentences(GOLD, make_annotation("Animal", ((4, 7),), Animal=((4, 7),)))
    assert evaluate(make_sentences(GOLD), predicted).precision == 100
    report = evaluate(make_sentences(GOLD, all_targets=True), predicted)
    assert (report.precision, report.targets.precision, report.targets.recall) == (75, 50, 100)


def test_evaluate_skips_unknown_roles():
    without_roles = replace(make_annotation(target=((4, 7),)), roles_unknown=True)
    report = evaluate(
        make_sentences(GOLD, without_roles),
        make_sentences(GOLD, replace(PARTLY_CORRECT, target=((4, 7),))),
    )
    assert (report.f1, report.exact_match, report.annotations) == (100, 100, 2)


def test_sesame_scorer_counts_predictions_for_unknown_roles_as_false():
    without_roles = replace(make_annotation(target=((4, 7),)), roles_unknown=True)
    predicted = make_sentences(
        GOLD, make_annotation(target=((4, 7),), Agent=((0, 3),), Time=((24, 29),))
    )
    report = evaluate(
        make_sentences(GOLD, without_roles), predicted, scorer="sesame", frames=FRAMES
    )
    assert (report.precision, report.recall) == (100 * 2.5 / 4, 100)


def test_sesame_scorer_merges_roles_with_same_name():
    split_roles = [Role("Agent", (span,)) for span in [(15, 22), (0, 7)]]
    predicted = replace(GOLD, roles=tuple(split_roles))
    gold = make_annotation(Agent=((0, 7), (15, 22)))
    assert count(TEXT, gold, predicted, "sesame", frames=FRAMES) == (1, 1, 1, True)


def test_evaluate_ignores_duplicate_annotations():
    expected = evaluate(make_sentences(GOLD, all_targets=True), make_sentences(PARTLY_CORRECT))
    without_roles = replace(make_annotation(), roles_unknown=True)
    assert (
        evaluate(
            make_sentences(without_roles, GOLD, GOLD, all_targets=True) * 2,
            make_sentences(PARTLY_CORRECT),
        )
        == expected
    )
    assert (
        evaluate(
            make_sentences(GOLD, all_targets=True),
            make_sentences(PARTLY_CORRECT, PARTLY_CORRECT) * 2,
        )
        == expected
    )


def test_evaluate_pairs_closest_annotations_of_same_target():
    annotations = [GOLD, PARTLY_CORRECT, replace(GOLD, frame="Follow")]
    assert (
        evaluate(make_sentences(*annotations), make_sentences(*annotations[::-1])).exact_match
        == 100
    )
    report = evaluate(make_sentences(*annotations), make_sentences(PARTLY_CORRECT))
    assert (report.precision, report.annotations) == (100, 3)


def test_evaluate_counts_prediction_on_negative_as_false():
    predicted = make_sentences(GOLD, make_annotation("Animal", ((4, 7),), Animal=((4, 7),)))
    for frame, precision in [("", 75), ("Animal", 75), ("Pet", 100)]:
        gold = make_sentences(GOLD, rejected=[Negative(((4, 7),), frame)])
        assert evaluate(gold, predicted).precision == precision


def test_evaluate_reports_framed_targets_and_calibration_error():
    gold = make_sentences(
        GOLD,
        make_annotation("Animal", ((4, 7),)),
        make_annotation("Day", ((24, 29),)),
        all_targets=True,
    )
    predicted = make_sentences(
        replace(PARTLY_CORRECT, confidence=0.92),  # Role F1 is 0.4.
        replace(make_annotation("Animal", ((4, 7),)), confidence=0.98),  # Correct, with no roles.
        replace(make_annotation("Night", ((24, 29),)), confidence=0.3),
        replace(make_annotation("Animal", ((19, 22),)), confidence=0.1),
    )
    report = evaluate(gold, predicted)
    assert (report.targets.f1, report.targets_with_frames.f1) == (600 / 7, 400 / 7)
    assert report.calibration_error == pytest.approx((0.5 + 0.3 + 0.1) / 4)
    assert evaluate(gold, gold).calibration_error is None


@pytest.mark.parametrize(
    ("gold", "scorer", "message"),
    [
        (make_sentences(GOLD, text=TEXT.upper()), None, "not for this gold"),
        (make_sentences(), None, "no annotations"),
        (make_sentences(GOLD), "bleu", "scorer must be one of .* got 'bleu'"),
    ],
)
def test_evaluate_rejects_invalid_input(gold, scorer, message):
    with pytest.raises(RolecastError, match=message):
        evaluate(gold, make_sentences(GOLD), scorer=scorer)


def test_evaluate_compares_two_systems():
    texts = [f"{TEXT} {index}" for index in range(12)]
    gold = [Sentence(text, annotations=[GOLD]) for text in texts]
    worse = [Sentence(text, annotations=[PARTLY_CORRECT]) for text in texts]
    assert set(evaluate(gold, worse, worse).p_values.values()) == {1}
    report = evaluate(gold, gold, worse)
    assert report.other.f1 == 40
    assert report.p_values["f1"] < 0.01 and report.p_values["frame_accuracy"] == 1
    assert report.p_values["exact_match"] == pytest.approx(2 / 2**12)


def test_report_to_dict_has_stable_keys():
    gold = make_sentences(GOLD, all_targets=True)
    report = evaluate(gold, make_sentences(PARTLY_CORRECT), gold).to_dict()
    assert " ".join(report) == (
        "frame_accuracy precision recall f1 exact_match annotations targets by_frame by_role "
        "signature other p_values targets_with_frames calibration_error"
    )
    assert report["by_frame"] == {
        "Chase": {"precision": 50, "recall": 100 / 3, "f1": 40, "gold": 3}
    }
    assert report["other"]["f1"] == report["targets_with_frames"]["f1"] == 100


def test_evaluate_command_prints_table_and_json(tmp_path):
    role = {"name": "Agent", "spans": [[0, 7]]}
    record = {"text": TEXT, "annotations": [{"frame": "C", "target": [[8, 14]], "roles": [role]}]}
    path = tmp_path / "gold.jsonl"
    path.write_text(json.dumps(record) + "\n")
    table = CliRunner().invoke(app, ["evaluate", *[str(path)] * 3, "--details"]).stdout
    assert "1.0000" in table and "Agent" in table and "scorer:spans" in table
    result = CliRunner().invoke(app, ["evaluate", str(path), str(path), "--json"])
    assert json.loads(result.stdout)["by_role"]["Agent"]["f1"] == 100
