import csv
import io
from datetime import datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from rolecast import Annotation, Role, RolecastError, Sentence, convert
from rolecast.data.events import build_event_rows
from rolecast.formats import read, write
from rolecast.formats.tabular import xlsx as workbook_writer

TEXT = "Mia and Pia may give the old keys away, all rusty."
GIVING = Annotation(
    "Giving",
    ((16, 20), (34, 38)),
    (
        Role("Donor", ((0, 3),), value="Mia Roth"),
        Role("Donor", ((8, 11),)),
        Role("Theme", ((21, 24), (25, 33), (40, 49)), value="the old keys"),
        Role("Recipient"),
    ),
    confidence=0.5,
    factuality="possible",
)
ROW = {
    "id": "s1",
    "sentence": TEXT,
    "target": "give ... away",
    "frame": "Giving",
    "confidence": 0.5,
    "factuality": "possible",
    "Donor": "Mia | Pia",
    "Donor (value)": "Mia Roth |",
    "Theme": "the old keys ... all rusty",
    "Theme (value)": "the old keys",
}
OFFSETS = '{"roles": {"Theme": [[[21, 24], [25, 33], [40, 49]]]}}'


def read_cells(path):
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.values
        return [["" if cell is None else str(cell) for cell in row] for row in rows]
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, delimiter="\t" if path.suffix == ".tsv" else ","))


def test_build_event_rows_separates_fillers_and_spans():
    assert build_event_rows(Sentence(TEXT, "s1", [GIVING])) == [ROW]
    assert build_event_rows(Sentence(TEXT)) == []
    layout = {"offset": 7, "tokens": [[0, 3]], "gap": "\n"}
    assert build_event_rows(Sentence(TEXT, "s1", [GIVING], extra=layout)) == [ROW]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_write_events_includes_all_roles_and_reads_back(tmp_path, name, list_annotations):
    fall = Annotation("Motion", ((3, 7),), (Role("Source", ((8, 11),)),))
    sentences = [Sentence(TEXT, "s1", [GIVING]), Sentence("It fell off.", "s2", [fall])]
    sentences[1].extra["title"] = "It"
    write([*sentences, Sentence("No event.")], tmp_path / name, format="events")
    assert read_cells(tmp_path / name) == [
        ["id", "title", *list(ROW)[1:], "Source", "#offsets"],
        ["s1", "", *map(str, list(ROW.values())[1:]), "", OFFSETS],
        ["s2", "It", "It fell off.", "fell", "Motion", *[""] * 6, "off", ""],
    ]
    first, second = read(tmp_path / name)
    assert build_event_rows(first) == [ROW]
    assert second == sentences[1]


def annotate_first_word(sentences, *roles):
    for sentence in sentences:
        sentence.annotations = [
            Annotation("F", ((0, 2),), tuple(Role(name, ((0, 2),)) for name in roles))
        ]
        yield sentence


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "ID,day,frame,body\n7,Mon,oak,It fell. It broke."),
        ("a.jsonl", '{"ID": 7, "day": "Mon", "frame": "oak", "body": "It fell. It broke."}'),
    ],
)
def test_write_events_keeps_input_columns_with_unique_names(read_content, tmp_path, name, content):
    write(
        annotate_first_word(read_content(name, content, column="body"), "target", "day"),
        tmp_path / "b.jsonl",
    )
    convert(tmp_path / "b.jsonl", tmp_path / "out.csv", to="events")
    header, _, second = read_cells(tmp_path / "out.csv")
    assert dict(zip(header, second, strict=True)) == {
        **{"id": "7.2", "row": "7", "day": "Mon", "frame (input)": "oak"},
        **{"sentence": "It broke.", "target": "It", "frame": "F", "confidence": ""},
        **{"factuality": "", "target (role)": "It", "day (role)": "It"},
    }


def test_build_event_rows_includes_document_title(read_content):
    content = '<doc id="1" title="A &amp; "B"" x="1">\nIt fell.\n</doc>\n<doc>\nIt rose.\n</doc>'
    rows = [
        build_event_rows(sentence)[0]
        for sentence in annotate_first_word(read_content("wiki", content))
    ]
    assert [row.get("title") for row in rows] == ['A & "B"', None]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_write_events_escapes_formulas(tmp_path, name):
    sentence = Sentence("=1+1\r@2 \x0b", "#N/A", extra={"+a": "-b", "n": "-5"})
    write(annotate_first_word([sentence], "=role"), tmp_path / name, format="events")
    if name == "a.xlsx":
        sheet = openpyxl.load_workbook(tmp_path / name).active
        assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    else:
        header, row = read_cells(tmp_path / name)
        assert [cell for cell in header + row if cell.startswith(tuple("=+-@"))] == ["-5"]


def test_write_xlsx_is_reproducible_and_overflows_to_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writer, "MAX_SHEET_ROWS", 3)
    write(
        annotate_first_word(Sentence("It", str(index)) for index in range(5)),
        tmp_path / "a.xlsx",
        format="events",
    )
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert [sheet.max_row for sheet in workbook] == [3, 3, 2]
    assert workbook.properties.modified.year == 1980
    assert {member.date_time[0] for member in ZipFile(tmp_path / "a.xlsx").infolist()} == {1980}


def test_write_events_defaults_to_csv_on_standard_output(capsys, tmp_path):
    write([Sentence(TEXT, "s1", [GIVING])], None, format="events")
    (row,) = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert row == ROW | {"confidence": "0.5", "#offsets": OFFSETS}
    with pytest.raises(RolecastError, match="events are a table"):
        write([], tmp_path / "a.jsonl", format="events")


TOKENS = [
    "it",
    "It",
    "it's",
    "it’s",
    "-",
    "none",
    "|",
    "...",
    "it#2",
    "'=1",
    '"',
    "[a]*",
    "1",
    "好",
]
SEPARATORS = [" ", " ", " ", "", "  ", "\t", "\n", "\r\n", "\xa0", "\x0c", "\0", ",", ";"]
ROLE_NAMES = ["Agent", "A0", "target", "id", "row", "notes", "#offsets", "=x", "Two words"]
ROLE_NAMES += ["Agent (value)"]
VALUES = [
    None,
    "it",
    "a | b",
    "a\nb",
    "=1",
    "-4%",
    "007",
    "2.50",
    "-2.5",
    "1911-03-03",
    "1811-03-03",
]


@st.composite
def annotated_sentences(draw):
    parts = draw(st.lists(st.tuples(*map(st.sampled_from, (SEPARATORS, TOKENS))), min_size=1))
    text, token_spans = "", []
    for separator, token in parts:
        text += separator if text or len(parts) == 2 else ""
        token_spans.append((len(text), len(text) + len(token)))
        text += token
    any_span = st.sets(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted).map(tuple)
    span = st.sampled_from(token_spans) | any_span
    spans = st.sets(span, min_size=1, max_size=2).map(sorted).map(tuple)
    role = st.builds(Role, st.sampled_from(ROLE_NAMES), spans, value=st.sampled_from(VALUES))
    annotation = st.builds(
        Annotation,
        st.sampled_from(["Giving", "go.01", ""]),
        spans,
        st.lists(role, max_size=3).map(tuple),
        confidence=st.sampled_from([None, 0.0, 1e-05, 0.8731, 1.0]),
        factuality=st.sampled_from([None, "negated", "possible"]),
    )
    annotations = draw(st.lists(annotation, min_size=1, max_size=2))
    return Sentence(text, "", annotations, extra=draw(st.sampled_from([{}, {"row": "a\tb"}])))


def summarize_events(sentences):
    return [
        (
            (sentence.id, sentence.text, annotation.frame, annotation.target),
            (annotation.confidence, annotation.factuality),
            sorted((role.name, role.spans, role.value or "") for role in annotation.roles),
        )
        for sentence in sentences
        for annotation in sentence.annotations
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@settings(
    max_examples=30,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(sentences=st.lists(annotated_sentences(), min_size=1, max_size=3))
def test_events_table_round_trip(tmp_path, name, sentences):
    for index, sentence in enumerate(sentences):
        sentence.id = str(index)
    write(sentences, tmp_path / name, format="events")
    assert summarize_events(read(tmp_path / name)) == summarize_events(sentences)


def test_events_table_has_offsets_only_for_ambiguous_words(
    tmp_path, read_content, list_annotations
):
    path = tmp_path / "a.csv"
    write(read("[Bo]Seller [sold]*Sale it."), path, format="events")
    assert "#offsets" not in read_cells(path)[0]
    write(read("Bo fell, and [it]Theme [broke]*Break as it sank."), path, format="events")
    assert read_cells(path)[1][-2:] == ["it", '{"roles": {"Theme": [[[13, 15]]]}}']
    (edited,) = read_content("b.csv", path.read_bytes().replace(b",it,", b",Bo,"))
    assert list_annotations(edited) == [("Break", "broke", [("Theme", "Bo")])]


def test_pass_through_cells_keep_values_types_and_formats(tmp_path):
    typed_cells = [
        (datetime(2019, 5, 3), "d-mmm", "2019-05-03"),
        (datetime(2023, 5, 3, 8, 30), "yyyy", "2023-05-03T08:30:00"),
        (time(14, 5, 9), "h:mm", "14:05:09"),
        (timedelta(hours=36, seconds=5), "[h]:mm", "36:00:05"),
        (0.004, "0.00", "0.004"),
        (-1e-05, "General", "-1e-05"),
        (1234567.89, '$#,##0.0,,"M"', "1234567.89"),
        (501, "00000", "00501"),
        (True, "General", "true"),
        ("2019-05-03", "General", "2019-05-03"),
    ]
    workbook = openpyxl.Workbook()
    workbook.active.append(["body", "row", *"bcdefghi"])  # the last column has no name
    workbook.active.append(["It fell.", *(value for value, _, _ in typed_cells)])
    for cell, (_, number_format, _) in zip(workbook.active[2][1:], typed_cells, strict=True):
        cell.number_format = number_format
    workbook.save(tmp_path / "in.xlsx")
    write(annotate_first_word(read(tmp_path / "in.xlsx", column="body")), tmp_path / "a.jsonl")
    convert(tmp_path / "a.jsonl", tmp_path / "a.csv", to="events")
    assert read_cells(tmp_path / "a.csv")[1][2:12] == [text for _, _, text in typed_cells]
    convert(tmp_path / "a.jsonl", tmp_path / "a.xlsx", to="events")
    convert(tmp_path / "a.xlsx", tmp_path / "b.xlsx", to="events")
    for name in ("a.xlsx", "b.xlsx"):
        row = openpyxl.load_workbook(tmp_path / name).active[2][2:12]
        actual = [(cell.value, cell.number_format) for cell in row]
        assert actual == [(value, number_format) for value, number_format, _ in typed_cells]


@pytest.mark.parametrize("name", ["a.jsonl", "a.conllu", "a.csv", "a.xlsx"])
def test_large_pass_through_cell_is_written_once(read_content, tmp_path, name):
    large_cell = "x" * 100_000
    table = f"id,day,html,body\n7,Mon,{large_cell},{'It fell. ' * 100}\n8,Tue,small,It rose."
    sentences = read_content("in.csv", table, column="body")
    for sentence in annotate_first_word(sentences[1:]):  # the sentence with the cell has no event
        sentence.annotations *= 2
    is_table = name.endswith((".csv", ".xlsx"))
    write(sentences, tmp_path / name, format="events" if is_table else None)
    assert (tmp_path / name).stat().st_size < 2 * len(table)
    if name == "a.jsonl":
        first, second, *_ = read(tmp_path / name)
        assert first.extra["columns"] == {"day": "Mon", "html": large_cell}
        assert second.extra["columns"] == {"day": "Mon"}
    elif is_table:
        header, *rows = read_cells(tmp_path / name)
        indices = [index for index, column in enumerate(header) if column.startswith("html")]
        values = ["".join(row[index] for index in indices) for row in rows]
        assert values == [large_cell, *["(see the first event of 7)"] * 197, "small", "small"]
