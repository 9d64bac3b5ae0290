import csv
import io
import unicodedata
import zipfile
from datetime import datetime, time

import openpyxl
import pytest

from rolecast import Annotation, RolecastError, Sentence
from rolecast.formats import read, read_inventory, write

ROWS = [
    ["ID", "Sentence", "Target", "Frame", "Pārdevējs", "Source", "Time", "Notes"],
    [1, "Zoë sold it, from a van, in 1998.", "sold", "Selling", "Zoë", "from a van", 1998, "ok"],
    [2, "Then she gave the shop up.", "gave ... up", "Quitting", "She", "-", None, None],
]
EXPECTED = [
    [("Selling", "sold", [("Pārdevējs", "Zoë"), ("Source", "from a van"), ("Time", "1998")])],
    [("Quitting", "gave up", [("Pārdevējs", "she")])],
]


def build_delimited(rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows(rows)
    return stream.getvalue()


def build_workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", build_delimited(ROWS)),
        ("a.csv", "\ufeffsep=;\r\n" + build_delimited(ROWS, ";")),
        (
            "a.csv",
            build_delimited([["Our seeds, May"], [], *[[*row, "", ""] for row in ROWS], [""] * 10]),
        ),
        ("a.tsv", build_delimited(ROWS, "\t")),
        ("a.txt", build_delimited(ROWS, "\t")),
        ("a.xlsx", build_workbook([["Read me"]], [["Title"], [], *ROWS])),
        ("a.xlsx", build_workbook(ROWS[:2], [ROWS[0], ROWS[2]])),
    ],
    ids=range(7),
)
def test_read_parses_role_columns(read_content, list_annotations, name, content):
    sentences = read_content(name, content)
    assert [list_annotations(sentence) for sentence in sentences] == EXPECTED
    assert [(sentence.id, sentence.extra) for sentence in sentences] == [
        ("1", {"Notes": "ok"}),
        ("2", {}),
    ]


def test_read_parses_bracket_notation_column(read_content, list_annotations):
    (sentence,) = read_content(
        "a.tsv", 'sentence\tframe\tby\n"No," [Mia]Speaker [said]*.\tSaying\tme\n'
    )
    assert (sentence.text, sentence.extra) == ('"No," Mia said.', {"by": "me"})
    assert list_annotations(sentence) == [("Saying", "said", [("Speaker", "Mia")])]


def test_read_requires_number_for_repeated_words(read_content, get_read_error):
    table = "sentence,target,frame,Agent\nThe dog chased the dog to the dogs.,chased,Chase,"
    assert "a.csv, row 2: 'dog' in column Agent occurs 2 times" in get_read_error(
        "a.csv", table + "dog"
    )
    (sentence,) = read_content("a.csv", table + "dog#2")
    assert sentence.annotations[0].roles[0].spans == ((19, 22),)


def test_read_matches_across_unicode_normal_forms(read_content, list_annotations):
    text, role = (unicodedata.normalize("NFD", word) for word in ("Zoë sold cafés.", "Pārdevējs"))
    (sentence,) = read_content("a.csv", f"sentence,target,frame,{role}\n{text},sold,Selling,Zoë")
    assert list_annotations(sentence) == [("Selling", "sold", [("Pārdevējs", text[:4])])]


def test_read_rejects_workbook_with_xml_entities(get_read_error):
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(build_workbook(ROWS))) as old,
        zipfile.ZipFile(stream, "w") as new,
    ):
        for name in old.namelist():
            entity = b'<!DOCTYPE a [<!ENTITY e "Selling">]><worksheet'
            new.writestr(name, old.read(name).replace(b"<worksheet", entity))
    assert "not a readable xlsx" in get_read_error("a.xlsx", stream.getvalue())


def test_read_matches_words_in_unspaced_script(read_content, list_annotations):
    (sentence,) = read_content("a.csv", "sentence,target,frame,Seller\n她卖了房子,卖,Selling,她")
    assert list_annotations(sentence) == [("Selling", "卖", [("Seller", "她")])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("It fell.,fell,Motion,He", "not in the sentence"),
        ("It fell.,,Motion,It", "no target"),
        ("It fell.,fell,,It", "no frame"),
        (",fell,Motion,It", "sentence is missing"),
        ("Then, it fell.,fell,Motion,it", "more cells"),
        ('"It fell.,fell,Motion,It', "Close each quoted cell"),
    ],
)
def test_read_reports_malformed_row(get_read_error, row, cause):
    message = get_read_error("a.csv", f"sentence,target,frame,Theme\n{row}")
    assert "a.csv, row 2" in message
    assert cause in message


def test_read_column_keeps_row_ids(read_content, get_read_error):
    table = 'id,Body\nr1,"It fell.\nIt broke [sic]."\nr2,\nr3,Oh.'
    sentences = read_content("a.csv", table, column="body")
    assert [(sentence.id, sentence.text) for sentence in sentences] == [
        ("r1.1", "It fell."),
        ("r1.2", "It broke [sic]."),
        ("r3", "Oh."),
    ]
    assert "found: id, Body" in get_read_error("a.csv", table)
    assert "found: id, Body" in get_read_error("a.csv", table, column="note")
    assert "not a readable xlsx" in get_read_error("a.xlsx", table)


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\t", "'="])
def test_write_csv_escapes_formulas(tmp_path, start):
    name = f"{start}SUM(A1)".strip()
    sentence = Sentence(f"{start}1 fell", name, [Annotation(name, ((4, 6),), lemma=name)])
    write([sentence], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert not any(cell.lstrip(" ").startswith(tuple("=+-@\t\r")) for cell in cells)
    assert list(read(tmp_path / "out.csv")) == [sentence]


def test_read_inventory_parses_table(write_file):
    rows = [
        ["Frame", "Role", "Core type", "Definition", "Words"],
        ["Selling", None, None, "Goods change hands.", "sell.v, Sale.n; sell off"],
        [None, "Seller", "yes", "Who sells.", None],
        ["Selling", "Time, Place", "peripheral", None, None],
    ]
    inventory = read_inventory(write_file("frames.csv", build_delimited(rows, ";")))
    assert read_inventory(write_file("frames.xlsx", build_workbook(rows))) == inventory
    frame = inventory["Selling"]
    assert frame.definition == "Goods change hands."
    assert frame.lexical_units == [("sell", "VERB"), ("sale", "NOUN"), ("sell off", "")]
    assert [(name, role.core_type, role.definition) for name, role in frame.roles.items()] == [
        ("Seller", "Core", "Who sells."),
        ("Time", "Peripheral", ""),
        ("Place", "Peripheral", ""),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", build_delimited(ROWS), "holds sentences"),
        ("a.jsonl", '{"text": "Hi"}', "holds sentences"),
        ("a.csv", "frame,role,core\nA,B,perhaps", "row 2: 'perhaps' is not a core type"),
        ("a.csv", "", "no frames"),
    ],
    ids=range(4),
)
def test_read_inventory_rejects_malformed_table(write_file, name, content, cause):
    with pytest.raises(RolecastError, match=cause):
        read_inventory(write_file(name, content))


@pytest.mark.parametrize(
    "table",
    [
        "sentence,target,frame,Theme,by\nIt [fell]*.,,Motion,It,\n",
        "sentence,target,frame,Theme\n[It]Theme [fell]*.,fell,Motion,It\n",
        "sentence,frame,Theme,by,verb\nIt [fell]*.,Motion,It,me,fell\n",
        "sentence;target;frame;Theme;Notes (a, b, c, d, e, f)\nIt fell.;fell;Motion;It;fine\n",
        "sentence,target,frame,Theme,#x,Comment\nIt fell.,fell,Motion,It,It,so it did\n",
    ],
)
def test_read_detects_role_columns(read_content, list_annotations, table):
    assert list_annotations(read_content("a.csv", table)[0]) == [
        ("Motion", "fell", [("Theme", "It")])
    ]


def test_read_treats_quoting_column_as_role(read_content, list_annotations):
    table = (
        "sentence,target,frame,Remark,Factuality\nHe said no or yes truly.,said,S,no | yes,truly"
    )
    roles = [("Remark", "no"), ("Remark", "yes"), ("Factuality", "truly")]
    assert list_annotations(read_content("a.csv", table)[0]) == [("S", "said", roles)]


def test_read_matches_displayed_cell_text(read_content, list_annotations):
    cells = {
        "$1,200": (1200, '"$"#,##0'),
        "12.50 €": (12.5, "#,##0.00\\ [$€-407]"),
        "(£3)": (-2.5, "[$£-809]0_);[Red]\\([$£-809]0\\)"),
        "100%": (1, "0%"),
        "7.5%": (0.075, "0.0%"),
        "007": (7, "000"),
        "0.3": (0.1 + 0.2, "General"),
        "9 June 2021": (datetime(2021, 6, 9), "d mmmm yyyy"),
        "Wed, Jun 09": (datetime(2021, 6, 9), "[$-409]ddd\\,\\ mmm\\ dd;@"),
        "6/9/2021": (datetime(2021, 6, 9), "mm-dd-yy"),
        "2:05 PM": (time(14, 5), "h:mm AM/PM"),
    }
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["sentence", "target", "frame", "Value"])
    for row, (words, (value, code)) in enumerate(cells.items(), 2):
        book.active.append([f"It was {words} then.", "was", "Being", value])
        book.active.cell(row, 4).number_format = code
    book.active.merge_cells(f"C2:C{row}")
    book.save(stream)
    assert [
        list_annotations(sentence) for sentence in read_content("a.xlsx", stream.getvalue())
    ] == [[("Being", "was", [("Value", words)])] for words in cells]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", ",body\nA17,It fell.", {"column 1": "A17"}),
        ("a.csv", "body,,,\nIt fell.,,A17,", {"column 3": "A17"}),
        ("a.csv", ",column 1,body\nA17,b,It fell.", {"column 1 (1)": "A17", "column 1": "b"}),
        ("a.xlsx", build_workbook([["body"], ["It fell.", 7]]), {"column 2": 7}),
        ("a.jsonl", '{"body": "It fell.", "tree": "oak", "annotations": []}', {"tree": "oak"}),
    ],
    ids=range(5),
)
def test_read_keeps_every_pass_through_column(read_content, name, content, expected):
    assert read_content(name, content, column="body")[0].extra["columns"] == expected


def test_read_rejects_unquoted_separator_and_oversized_id(get_read_error):
    assert "more cells" in get_read_error("a.csv", "id,body,\n1,Well, it fell.,", column="body")
    table = f"id,body\n{'x' * 2_001},It fell."
    assert "row 2: the id has 2,001 characters" in get_read_error("a.csv", table, column="body")


@pytest.mark.parametrize(
    ("column", "values", "bad_row"),
    [
        ("Goods", ["the vann", "the van"], 2),
        ("Goods", ["the vann"], 2),
        ("Goods", ["the van", "a vehicle", "her car"], 3),
        ("Goods", [*[""] * 1_000, "the vann"], 1_002),
        ("factuality", ["negated", "negatd"], 3),
    ],
)
def test_read_reports_typo_instead_of_dropping_column(get_read_error, column, values, bad_row):
    rows = [["sentence", column], *(["Ann [sold]*Sale the van.", value] for value in values)]
    message = get_read_error("a.csv", build_delimited(rows))
    assert f"row {bad_row}: '{values[bad_row - 2]}' in column {column}" in message
