"""The exports of Label Studio and doccano, and the files that they import."""

import json

import pytest
from lxml import etree

from rolecast import Annotation, Role, Sentence
from rolecast.data.sentence import Negative, mark_pseudo_labeled
from rolecast.formats import read, write

TEXT = "🙂 Ann sold the van. It rained. Bo sold."
SALE = ("Sale", "sold", [("Seller", "Ann"), ("Goods", "the van")])


def build_region(region_id, start, end, label, shift=0):
    value = {"start": start + shift, "end": end + shift, "text": TEXT[start:end], "labels": [label]}
    return {"id": region_id, "type": "labels", "from_name": "a", "to_name": "b", "value": value}


def build_result(shift=0):
    return [
        build_region("a", 2, 6, "Person", shift),
        build_region("b", 6, 10, "Sale", shift),
        build_region("c", 11, 18, "Goods", shift),
        build_region("d", 31, 33, "Person", shift),
        build_region("e", 34, 38, "Sale", shift),
        {
            "type": "relation",
            "from_id": "a",
            "to_id": "b",
            "direction": "left",
            "labels": ["Seller"],
        },
        {"type": "relation", "from_id": "b", "to_id": "c", "direction": "right"},
    ]


def build_export(result, **fields):
    annotations = [
        {"id": 1, "result": [], "updated_at": "2021-01-01"},
        {"id": 2, "result": result, "updated_at": "2021-01-02"},
        {"id": 3, "result": [], "updated_at": "2021-01-03", "was_cancelled": True},
    ]
    data = {"source": "news", "body": TEXT} | fields
    return json.dumps([{"id": 7, "data": data, "annotations": annotations, "predictions": [4]}])


def build_prediction():
    roles = (Role("Seller", ((2, 5),), confidence=0.5), Role("A<&>", ((11, 14), (15, 18))))
    annotation = Annotation("Sale", ((6, 10),), roles, confidence=0.75, factuality="negated")
    sentence = Sentence(TEXT, "s", [annotation], extra={"page": 2})
    sentence.rejected = [Negative(((23, 29),), "Sale")]
    return mark_pseudo_labeled(sentence)


def assert_is_manual_copy_of_prediction(sentence):
    roles = (Role("Seller", ((2, 5),)), Role("A<&>", ((11, 14), (15, 18))))
    assert sentence.annotations == [Annotation("Sale", ((6, 10),), roles, factuality="negated")]
    assert sentence.rejected == [Negative(((23, 29),), "Sale")]
    assert (sentence.id, sentence.extra, sentence.all_targets) == ("s", {"page": 2}, False)


@pytest.mark.parametrize("shift", [0, 1], ids=["code points", "UTF-16"])
def test_read_label_studio_export(read_content, list_annotations, caplog, shift):
    sentences = read_content("a.json", build_export(build_result(shift)))
    assert list(map(list_annotations, sentences)) == [[SALE], [], [("Sale", "sold", [])]]
    assert sentences[2].extra == {"row": "7", "offset": 31, "source": "news"}
    assert "1 × span without a relation" in caplog.text
    assert "1 × annotation of a task that has a later one" in caplog.text


def test_read_label_studio_rejects_inconsistent_result(get_read_error):
    assert "record 1: the span" in get_read_error("a.json", build_export(build_result(3)))
    assert "the span a, which does not" in get_read_error(
        "a.json", build_export(build_result()[1:])
    )


@pytest.mark.parametrize("padding", ["", " Yes." * 7_000], ids=["short", "longer than the head"])
@pytest.mark.parametrize("shift", [0, 1], ids=["code points", "UTF-16"])
def test_read_doccano_export(read_content, list_annotations, shift, padding):
    entities = [
        {"id": start, "label": label, "start_offset": start + shift, "end_offset": end + shift}
        for start, end, label in [(2, 5, "Person"), (6, 10, "Sale"), (11, 18, "Thing")]
    ]
    relations = [
        {"from_id": 6, "to_id": 2, "type": "Seller"},
        {"from_id": 6, "to_id": 11, "type": "Goods"},
    ]
    record = {"text": TEXT + padding, "entities": entities, "relations": relations, "Comments": []}
    assert list_annotations(read_content("a.jsonl", json.dumps(record) + "\n")[0]) == [SALE]
    if not padding:
        for content in (json.dumps([record], indent=1), json.dumps(dict(reversed(record.items())))):
            assert list_annotations(read_content("a.json", content + "\n")[0]) == [SALE]


def test_read_keeps_similar_records_as_json(read_content):
    record = {"text": "Hi", "data": {"a": 1}, "entities": ["Ann"], "relations": []}
    for content in (record, [record]):
        assert read_content("a.json", json.dumps(content))[0].extra["entities"] == ["Ann"]


def test_write_label_studio_declares_every_label(tmp_path, read_content):
    write([build_prediction()], tmp_path / "out", format="label-studio")
    (task,) = json.loads((tmp_path / "out/tasks.json").read_bytes())
    config = etree.parse(tmp_path / "out/labeling-config.xml")
    (prediction,) = task["predictions"]
    assert prediction["score"] == 0.75
    for item in prediction["result"]:
        path = "//Relation/@value" if item["type"] == "relation" else "//Label/@value"
        assert item.get("value", item)["labels"][0] in config.xpath(path)
    assert list(read(tmp_path / "out")) == [build_prediction()]

    task["annotations"] = [{"id": 1, "completed_by": 1, "result": prediction["result"]}]
    assert_is_manual_copy_of_prediction(*read_content("export.json", json.dumps([task])))


def test_write_label_studio_to_file_or_standard_output(tmp_path, capsys):
    write([build_prediction()], tmp_path / "a.json", format="label-studio")
    write([build_prediction()], None, format="label-studio")
    assert capsys.readouterr().out == (tmp_path / "a.json").read_text("utf-8")


def test_write_doccano_counts_utf16_units(tmp_path, read_content):
    write([build_prediction()], tmp_path / "a.jsonl", format="doccano")
    record = json.loads((tmp_path / "a.jsonl").read_bytes())
    assert record["entities"][0] == {"id": 0, "label": "Sale", "start_offset": 7, "end_offset": 11}
    assert list(read(tmp_path / "a.jsonl")) == [build_prediction()]

    record["Comments"] = []
    assert_is_manual_copy_of_prediction(*read_content("export.jsonl", json.dumps(record)))
