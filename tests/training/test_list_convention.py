from dataclasses import replace

import pytest

import rolecast
from rolecast.data.rendering import render_sentence
from rolecast.training.list_convention import merge_coordination

NO_LIST = "[Bo]Buyer [bought]*Purchase [a kiln]Item."
SPLIT_LIST = "[Bo]Buyer [bought]*Purchase [ropes]Item and [nets]Item#2."
WHOLE_LIST = "[Bo]Buyer [bought]*Purchase [ropes and nets]Item."


def read_seeds(*lines, all_targets=False):
    return [replace(next(iter(rolecast.read(line))), all_targets=all_targets) for line in lines]


@pytest.mark.parametrize(
    ("lines", "all_targets", "expected"),
    [
        ([NO_LIST], False, True),
        ([NO_LIST], True, False),
        ([SPLIT_LIST], True, True),
        ([NO_LIST, WHOLE_LIST], False, False),
        ([SPLIT_LIST, WHOLE_LIST], False, False),
    ],
)
def test_training_data_decides_convention(lines, all_targets, expected):
    seeds = read_seeds(*lines, all_targets=all_targets)
    assert merge_coordination(seeds, None).splits_lists == expected


def test_initial_model_decides_when_seeds_have_no_list():
    initial_model = rolecast.Model("encoder", labeler=None)
    assert not merge_coordination(read_seeds(NO_LIST), initial_model).splits_lists
    assert merge_coordination(read_seeds(SPLIT_LIST), initial_model).splits_lists


def test_only_typed_seeds_are_merged():
    (merged,) = merge_coordination(read_seeds(SPLIT_LIST), None).sentences
    assert render_sentence(merged) == WHOLE_LIST
    corpus = read_seeds(SPLIT_LIST, all_targets=True)
    assert merge_coordination(corpus, None).sentences == corpus


@pytest.mark.slow
@pytest.mark.parametrize("splits_lists", [False, True])
def test_convention_is_stored(tmp_path, splits_lists):
    replace(rolecast.load("propbank:fast"), splits_lists=splits_lists).save(tmp_path / "model")
    assert rolecast.load(tmp_path / "model").splits_lists == splits_lists


@pytest.mark.slow
def test_bundled_model_splits_values_events_and_quotations():
    model = rolecast.load("propbank:fast")
    (row,) = model("The camp bought ropes, lamps and nets.").rows()
    assert row["ARG1"] == "ropes, lamps and nets"
    assert row["ARG1 (value)"] == "ropes | lamps | nets"
    rows = model("Rents rose 3% in 2019 and 5% in 2020.").rows()
    rows = [row for row in rows if row["target"] == "rose"]
    assert [(row["ARG2 (value)"], row["ARGM-TMP (value)"]) for row in rows] == [
        ("3%", "2019"),
        ("5%", "2020"),
    ]
    rows = model("“The well ran dry. No rain came,” the warden told reporters.").rows()
    assert [row["ARG1"] for row in rows if row["target"] == "told"] == [
        "The well ran dry. No rain came"
    ]
