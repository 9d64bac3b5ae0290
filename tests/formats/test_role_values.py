import csv
import json
from dataclasses import replace
from datetime import datetime

import openpyxl
import pytest

from rolecast import Annotation, Referent, Role, Sentence
from rolecast.data.events import build_event_rows
from rolecast.formats import read, write


def build_sentence(text="She bought a\n  cart.", value="a cart"):
    referent = Referent("Marit Oduya", (100, 111), 0.9)
    roles = (
        Role("Buyer", ((0, 3),), referent=referent, value="Marit Oduya"),
        Role("Item", ((11, len(text) - 1),), value=value),
    )
    return Sentence(text, "1", [Annotation("Purchase", ((4, 10),), roles, confidence=0.5)])


@pytest.mark.parametrize("format", ["jsonl", "conllu", "brat"])
def test_referent_and_value_round_trip(tmp_path, format):
    sentence = build_sentence("She bought a cart.")
    write([sentence], tmp_path / "output", format=format)
    (actual,) = read(tmp_path / "output")
    roles = tuple(replace(role, extra={}) for role in actual.annotations[0].roles)
    assert roles == sentence.annotations[0].roles


@pytest.mark.parametrize(
    "fields",
    [
        {"value": 0, "referent": "entity-7"},
        {"value": "", "referent": None},
        {"value": "high", "referent": {"text": "Bo", "span": [0, 2], "confidence": 1, "id": 7}},
        {"value": {"amount": 3}, "referent": {"text": "Bo", "span": "0-2", "confidence": 1}},
    ],
)
def test_user_fields_with_reserved_names_are_preserved(tmp_path, read_content, fields):
    role = {"name": "Agent", "spans": [[0, 2]]} | fields
    annotation = {"frame": "Motion", "target": [[3, 6]], "roles": [role]}
    record = {"id": "1", "text": "Bo ran.", "annotations": [annotation]}
    write(read_content("input.jsonl", json.dumps(record)), tmp_path / "output.jsonl")
    assert json.loads((tmp_path / "output.jsonl").read_text()) == record


def test_value_column_follows_role_and_cells_have_no_line_breaks(tmp_path):
    sentence = build_sentence()
    (row,) = build_event_rows(sentence)
    assert row["sentence"] == "She bought a cart."
    assert list(row.items())[-4:] == [
        ("Buyer", "She"),
        ("Buyer (value)", "Marit Oduya"),
        ("Item", "a cart"),
        ("Item (value)", "a cart"),
    ]
    write([sentence], tmp_path / "events.csv", format="events")
    assert len((tmp_path / "events.csv").read_text().splitlines()) == 2
    (actual,) = read(tmp_path / "events.csv")
    assert actual.text == sentence.text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1911-03-03", datetime(1911, 3, 3)),
        ("2500000", 2_500_000),
        ("-0.25", -0.25),
        *((text, text) for text in ("2004-09", "1811-03-03", "2020-02-30", "007", "4%", "9" * 16)),
    ],
)
def test_xlsx_types_full_dates_and_plain_numbers(tmp_path, value, expected):
    write([build_sentence(value=value)], tmp_path / "events.xlsx", format="events")
    header, row = openpyxl.load_workbook(tmp_path / "events.xlsx").active.values
    assert row[header.index("Item (value)")] == expected


def test_value_columns_are_not_roles_after_columns_are_deleted(tmp_path, list_annotations):
    (row,) = build_event_rows(build_sentence())
    del row["confidence"]
    with (tmp_path / "seeds.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([row.keys(), row.values()])
    (actual,) = read(tmp_path / "seeds.csv")
    assert list_annotations(actual) == [
        ("Purchase", "bought", [("Buyer", "She"), ("Item", "a cart")])
    ]
