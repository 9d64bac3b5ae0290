"""Margins, error analysis, advice and the HTML report, on fixed predictions."""

import json
import random
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import rolecast
from rolecast import Annotation, Role, RolecastError, Sentence
from rolecast.evaluation.advice import build_advice
from rolecast.evaluation.diagnostics import Estimate
from rolecast.evaluation.margins import compute_difference_margin, compute_margins
from rolecast.evaluation.metrics import compute_scores

SALE = "[Ann]Seller [sold]*Sale [the van]Goods"


def build_sentences(lines, confidence=None, all_targets=True):
    """Parse brackets, and number the texts so that they are distinct."""
    sentences = []
    for index, line in enumerate(lines):
        text = f"{line} on day {index}."
        [sentence] = rolecast.read([text]) if "[" in line else [Sentence(text)]
        annotations = [
            replace(
                annotation,
                confidence=confidence,
                roles=tuple(replace(role, confidence=confidence) for role in annotation.roles),
            )
            for annotation in sentence.annotations
        ]
        sentences.append(replace(sentence, annotations=annotations, all_targets=all_targets))
    return sentences


@pytest.fixture
def diagnose(tmp_path):
    def diagnose(gold, predicted, confidence=0.5, all_targets=True):
        return rolecast.evaluate(
            build_sentences(gold, all_targets=all_targets),
            build_sentences(predicted, confidence),
            html=tmp_path / "report.html",
        ).diagnostics

    return diagnose


def test_margins_cover_true_f1_of_clustered_samples():
    rng = random.Random(0)

    def sample_counts():
        role_count = rng.randint(1, 5)  # a missed target loses all its roles together
        return (role_count, role_count, role_count) if rng.random() < 0.6 else (0, 0, role_count)

    samples = [[sample_counts() for _ in range(50)] for _ in range(400)]
    covered = [abs(compute_scores(rows).f1 - 75) <= compute_margins(rows)["f1"] for rows in samples]
    assert 0.9 < sum(covered) / len(covered) < 0.99


def test_margin_of_few_correct_items_is_wide():
    assert compute_margins([(1, 1, 1)] * 3)["f1"] == pytest.approx(33.5, abs=0.1)


def test_difference_margin_is_paired():
    rows = [(1, 1, 1), (0, 1, 1)] * 10
    assert compute_difference_margin(rows, rows) == 0
    assert compute_difference_margin(rows, rows[::-1]) == pytest.approx(43.8, abs=0.1)


@pytest.mark.parametrize(
    ("predicted", "kind", "description", "cost", "advice"),
    [
        ("Ann sold the van", "missed_target", "Missed target 'sold'.", 2, "variety of target"),
        (
            "[Ann]Seller [sold the]*Sale van",
            "target_span",
            "The target is 'sold the' instead of 'sold'.",
            3,
            "Mark the targets of Sale by one rule",
        ),
        (
            "[Ann]Seller sold the [van]*Sale",
            "target_span",
            "The target is 'van' instead of 'sold'.",
            3,
            "Mark the targets of Sale by one rule",
        ),
        (
            "[Ann]Seller [sold]*Gift the van",
            "frame",
            "The frame is Gift instead of Sale.",
            3,
            "contrast Gift and Sale",
        ),
        ("[Ann]Seller [sold]*Sale the van", "roles", "Goods is missing.", 1, "that fill Goods"),
        (
            "[Ann]Seller [sold]*Sale the [van]Goods",
            "roles",
            "Goods has an inexact span.",
            2,
            "Mark Goods of Sale by one rule",
        ),
        (
            "[Ann]Buyer [sold]*Sale [the van]Goods",
            "roles",
            "Seller is labeled Buyer.",
            2,
            "contrast Seller with Buyer",
        ),
    ],
)
def test_repeated_error_is_classified_and_gets_advice(
    diagnose, predicted, kind, description, cost, advice
):
    diagnostics = diagnose([SALE] * 3, [predicted, predicted, SALE])
    errors = [(error.kind, error.description, error.cost) for error in diagnostics.errors]
    assert errors == [(kind, description, cost)] * 2
    [text] = diagnostics.advice
    assert advice in text
    assert diagnose([SALE] * 3, [predicted, SALE, SALE]).advice == []


def test_extra_role_is_reported_without_recall(diagnose):
    diagnostics = diagnose(["[Ann]Seller [sold]*Sale the van"] * 2, [SALE] * 2)
    assert diagnostics.errors[0].description == "Goods is extra."
    assert "mark Goods wherever it occurs" in diagnostics.advice[0]
    assert diagnostics.roles["Sale"]["Goods"].format_cells()[:3] == ["0", "0", "-"]
    assert diagnostics.role_confusions == {("Seller", "Seller"): 2, ("", "Goods"): 2}


def test_false_targets_are_scored_only_where_gold_marks_every_target(diagnose):
    gold, predicted = [SALE, *["It sold out"] * 2], [SALE, *["[It]Seller [sold]*Sale out"] * 2]
    complete = diagnose(gold, predicted)
    assert complete.frame_confusions == {("Sale", "Sale"): 1, ("", "Sale"): 2}
    assert (complete.frames["Sale"].precision, complete.notes) == (50, [])
    assert "Add negatives, or fully annotated sentences, for 'sold' (2)" in complete.advice[0]

    typed = diagnose(gold, predicted, all_targets=False)
    assert (typed.errors, typed.frames["Sale"].precision) == ([], 100)
    assert "3 of the 3 sentences do not mark every target" in typed.notes[0]
    assert "could not be scored: 2, such as 'sold' (2)" in typed.notes[0]
    assert "To measure false targets" in typed.advice[0]


@pytest.mark.parametrize(("confidence", "expected"), [(0.95, [True, False]), (0.5, [False, False])])
def test_only_confident_contradiction_is_suspect(diagnose, confidence, expected):
    gold = ["[Ann]Seller [sold]*Sale the [van]Goods", "[Ann]Goods [sold]*Sale [the van]Seller"]
    diagnostics = diagnose(gold, [SALE, SALE], confidence)
    assert [error.is_suspect for error in diagnostics.errors] == expected
    assert any("mislabeled" in text for text in diagnostics.advice) == expected[0]


def test_threshold_curve_drops_unconfident_predictions(tmp_path):
    gold = build_sentences([SALE, "It sold out"])
    lines = [SALE, "[It]Seller [sold]*Sale out"]
    predicted = [build_sentences(lines, 0.75)[0], build_sentences(lines, 0.25)[1]]
    diagnostics = rolecast.evaluate(gold, predicted, html=tmp_path / "report.html").diagnostics
    precisions = {key: round(value.precision) for key, value in diagnostics.threshold_curve.items()}
    assert precisions == {0: 67, 0.1: 67, 0.2: 67, 0.3: 100, 0.4: 100, 0.5: 100, 0.6: 100, 0.7: 100}
    assert "minimum confidence of 0.3: precision rises from 67 to 100" in diagnostics.advice[-1]


@pytest.mark.parametrize(("middle_f1", "expected"), [(60, "likely to help"), (78, "within the")])
def test_advice_on_seed_count_follows_last_step_of_curve(diagnose, middle_f1, expected):
    diagnostics = diagnose([SALE], [SALE])
    for size, f1 in ((10, 30), (20, middle_f1), (40, 80)):
        diagnostics.learning_curve[size] = Estimate(f1, f1, f1, margin=5, gold=90, predicted=90)
    [text] = build_advice(diagnostics)
    assert expected in text


def test_json_has_diagnostics_only_on_request(tmp_path):
    gold, predicted = build_sentences([SALE]), build_sentences(["Ann sold the van"])
    plain = rolecast.evaluate(gold, predicted).to_dict()
    report = rolecast.evaluate(gold, predicted, html=tmp_path / "report.html")
    detailed = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert detailed.pop("diagnostics")["errors"][0]["gold"] == f"{SALE} on day 0."
    assert detailed == plain


def test_html_keeps_user_text_as_text_and_loads_nothing(tmp_path):
    markup = '"><script>&amp;</svg>'
    gold, predicted = [], []
    for index in range(30):  # more names than a confusion matrix has rows
        name = f"{markup}{index // 2}"
        annotation = Annotation(name, ((0, 9),), (Role(name, ((10, 20),)),))
        gold.append(Sentence(f"{markup} \x00{index}", markup, [annotation], all_targets=True))
        prediction = replace(annotation, roles=(Role(markup, ((10, 20),)),), confidence=0.9)
        predicted.append(replace(gold[-1], annotations=[prediction]))
    rolecast.evaluate(gold, predicted, html=tmp_path / "report.html")

    tags, attribute_names, texts, parser = [], set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: (
        tags.append(tag),
        attribute_names.update(dict(attributes)),
    )
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert (tags.count("svg"), tags.count("article"), tags.count("script")) == (3, 30, 0)
    assert "src" not in attribute_names
    assert {f"{markup}14", "(others)"} <= set(texts)
    assert "\x00" not in "".join(texts)


def test_html_never_overwrites_data(tmp_path):
    (path := tmp_path / "predicted.jsonl").write_text("mine")
    with pytest.raises(RolecastError, match=r"html must name a file that ends in \.html"):
        rolecast.evaluate([SALE], cross_validate=True, html=path)
    assert path.read_text() == "mine"
