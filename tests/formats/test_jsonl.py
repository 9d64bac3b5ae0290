import json

import pytest

from rolecast.formats.jsonl import from_record, to_record

RECORD = {
    "id": "s1",
    "text": "Zoë sold 🙂 it.",
    "annotations": [
        {
            "frame": "Selling",
            "target": [[4, 8]],
            "roles": [{"name": "Goods", "spans": [[11, 13]], "sure": False}],
            "confidence": 0.0,
            "source": {"seed": "a", "score": 0.5, "rank": 1},
            "by": "me",
        }
    ],
    "genre": ["chat"],
}


def build_line(**annotation):
    return json.dumps({"text": "It fell.", "annotations": [{"target": [[3, 7]]} | annotation]})


def build_tree_line(*heads):
    tokens = [[0, 2, "it", "PRON", "", "", head, "dep"] for head in heads]
    return json.dumps({"text": "It", "tree": {"scheme": "ud", "tokens": tokens}})


def test_record_round_trip_keeps_unknown_fields(list_annotations):
    sentence = from_record(RECORD)
    assert list_annotations(sentence) == [("Selling", "sold", [("Goods", "it")])]
    assert to_record(sentence) == RECORD


def test_read_jsonl_defaults_optional_fields(read_content):
    first, second = read_content("a.jsonl", f'{{"text": "Hi", "id": 7}}\n\n{build_line()}')
    assert (first.id, second.id, second.annotations[0].frame) == ("7", "a.jsonl:3", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{'text': 1}", "not JSON"),
        ("[1]", "must be a JSON object"),
        ('{"body": "Hi"}', "column="),
        ('{"text": 5}', "must be a string"),
        ('{"text": "\\ud83d"}', "lone surrogate"),
        ("[" * 100_000, "nested"),
        ('{"text": "", "a": ' + "[" * 60 + "]" * 60 + "}", "nested"),
        (build_line(target=[3, 7]), "pairs"),
        (build_line(target=[[3, 70]]), "outside the text"),
        (build_line(target=[]), 'no "target"'),
        (build_line(roles=[{"name": "Theme", "start": 0, "end": 2}]), 'no "spans"'),
        (build_line(confidence=7), "must be in [0, 1], got 7"),
        (build_tree_line(1, 0), "cycle"),
        (build_tree_line(-1, 5), "outside the sentence"),
    ],
    ids=lambda value: value[:20],
)
def test_read_jsonl_reports_malformed_line(get_read_error, content, cause):
    message = get_read_error("a.jsonl", f"{build_line()}\n{content}")
    assert "a.jsonl, line 2" in message
    assert cause in message


def test_read_jsonl_column_keeps_row_ids(read_content):
    rows = '{"ID": 4, "body": "It fell. It broke."}\n{"ID": 5, "body": null}\n{"body": "Oh."}'
    sentences = read_content("a.jsonl", rows, column="body")
    assert [(sentence.id, sentence.text, sentence.extra["row"]) for sentence in sentences] == [
        ("4.1", "It fell.", "4"),
        ("4.2", "It broke.", "4"),
        ("a.jsonl:3", "Oh.", "a.jsonl:3"),
    ]


def test_read_brackets_parses_annotations(read_content, list_annotations):
    fall, chase, month = read_content(
        "seeds.txt",
        "# My seeds\n"
        "[The crate]Theme [fell]*fall.01 [off the \\[red\\] cart]ARGM-DIR.\n"
        "[The dog]Agent [chased]*Cotheme [the dog]Theme.\n"
        "The dog [chased]*Other the dog.[]Goal\n\n"
        "[[May]*Month]Unit [came]Part, [ then ]{Next time} [went]Part\n",
    )
    assert (fall.id, fall.text) == ("seeds.txt:2", "The crate fell off the [red] cart.")
    assert list_annotations(fall) == [
        ("fall.01", "fell", [("Theme", "The crate"), ("ARGM-DIR", "off the [red] cart")])
    ]
    assert [role.spans for role in chase.annotations[0].roles] == [((0, 7),), ((15, 22),)]
    assert list_annotations(chase)[1] == ("Other", "chased", [("Goal", "")])
    assert list_annotations(month) == [
        ("Month", "May", [("Unit", "May"), ("Part", "came went"), ("Next time", "then")])
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[Mia]Donor [gave]Giving", "no word is marked as the target"),
        ("[Mia] Donor [gave]*Giving", "has no name"),
        ("[Mia [gave]*Giving", "never closed"),
        ("Mia]Donor [gave]*Giving", "closes nothing"),
        ("[gave]*Giving and [took]*Taking", "several frames"),
        ("[" * 5000 + "a]*B", "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_read_brackets_reports_malformed_line(get_read_error, content, cause):
    message = get_read_error("seeds.txt", f"It [fell]*Motion.\n{content}")
    assert "seeds.txt, line 2" in message
    assert cause in message


def test_read_brackets_parses_numbered_fillers(read_content, list_annotations):
    (sentence,) = read_content(
        "a.txt", "[Mia]Donor and [Pia]Donor#2 [gave]*Giving it [both]Donor#2."
    )
    assert list_annotations(sentence) == [
        ("Giving", "gave", [("Donor", "Mia"), ("Donor", "Pia both")])
    ]


def test_read_brackets_ends_name_at_unspaced_script(
    read_content, get_read_error, list_annotations, caplog
):
    (sentence,) = read_content("a.txt", "[她]Seller今天[卖]*Selling了[房子]商品。")
    assert sentence.text == "她今天卖了房子。"
    assert list_annotations(sentence) == [("Selling", "卖", [("Seller", "她"), ("商品", "房子")])]
    assert "]{商品}" in caplog.text
    assert "]{卖家}今天" in get_read_error("a.txt", "[她]卖家[卖]*销售\n[他]卖家今天[卖]*销售")


def test_read_brackets_accepts_leading_hashtag(read_content, caplog):
    sentences = read_content("a.txt", "#sale It [went]*Motion.\n# It [fell]*Motion.\n# Notes")
    assert [sentence.text for sentence in sentences] == ["#sale It went."]
    assert "1 × line read as a comment" in caplog.text


def test_read_jsonl_ignores_brackets_in_strings_for_depth(read_content):
    text = '\\"[{' * 60
    assert read_content("a.jsonl", json.dumps({"text": text, "a": [[]] * 60}))[0].text == text
