"""Parquet files, pandas data frames and datasets as inputs."""

import subprocess
import sys
from datetime import date
from decimal import Decimal
from importlib import import_module

import pyarrow
import pytest
from pyarrow import parquet

from rolecast import RolecastError
from rolecast.formats import read
from rolecast.formats.jsonl import dumps, to_record

COLUMNS = {
    "body": ["Ann left. Bo came.", None, "seeds.txt"],
    "date": [date(2021, 5, 3), None, None],
    "price": [Decimal("1.50"), None, None],
    "score": [0.25, 1.0, float("nan")],
    "tags": [["a"], [], None],
}
FIRST_COLUMNS = {"date": "2021-05-03", "price": "1.50", "score": 0.25, "tags": ["a"]}


@pytest.fixture(
    params=["parquet", "arrow", "pandas", pytest.param("datasets", marks=pytest.mark.slow)]
)
def build_table(request, tmp_path):
    def build(columns):
        table = pyarrow.table(columns)
        if request.param == "parquet":
            parquet.write_table(table, tmp_path / "a.parquet")
            return tmp_path / "a.parquet"
        if request.param == "datasets":
            return import_module("datasets").Dataset(table)
        return table.to_pandas() if request.param == "pandas" else table

    return build


def test_read_table_passes_columns_through(build_table, caplog):
    sentences = list(read(build_table(COLUMNS), column="body"))
    assert [sentence.text for sentence in sentences] == ["Ann left.", "Bo came.", "seeds.txt"]
    assert sentences[1].extra["offset"] == 10
    assert dumps(to_record(sentences[1])["columns"]) == dumps(FIRST_COLUMNS)
    assert sentences[2].extra["columns"] == dict.fromkeys(FIRST_COLUMNS)
    assert "1 × row without text" in caplog.text


def test_read_table_uses_id_column(build_table):
    table = build_table({"ID": [7, None], "body": ["Ann left.", "Bo came."]})
    first, second = read(table, column="body")
    assert first.id == "7"
    assert second.id in ("1", "a.parquet:2")


def test_read_table_lists_columns_if_text_is_missing(build_table):
    with pytest.raises(RolecastError, match="Pass column= with one of these names: body, date"):
        list(read(build_table(COLUMNS)))


def test_read_data_frame_keeps_index_and_missing_values():
    import pandas

    frame = pandas.DataFrame(
        {
            "body": ["Ann left.", pandas.NA, 42],
            "time": pandas.to_datetime(["2021-05-03 09:30", None, None]),
        },
        index=pandas.Index([5, 6, 9], name="key"),
    )
    assert [(item.id, item.text, item.extra["columns"]) for item in read(frame, column="body")] == [
        ("5", "Ann left.", {"key": 5, "time": "2021-05-03T09:30:00"}),
        ("9", "42", {"key": 9, "time": None}),
    ]


def test_read_parquet_without_column_keeps_annotations(tmp_path):
    (seed,) = read("[Ann]Theme [left]*Departing.")
    parquet.write_table(pyarrow.Table.from_pylist([to_record(seed)]), tmp_path / "a.parquet")
    assert list(read(tmp_path / "a.parquet")) == [seed]


def test_read_names_damaged_parquet(get_read_error):
    assert "cannot be read as a Parquet file" in get_read_error("a.parquet", b"PAR1\x15\x04")


@pytest.mark.slow
def test_read_parquet_does_not_import_pandas(tmp_path):
    times = pyarrow.array([1_000_000_001], pyarrow.timestamp("ns"))
    parquet.write_table(pyarrow.table({"body": ["Hi"], "time": times}), tmp_path / "a.parquet")
    script = (
        "import sys, rolecast; (item,) = rolecast.read('a.parquet', column='body');"
        "print(item.extra['columns']['time'], 'pandas' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["1970-01-01T00:00:01", "False"]
