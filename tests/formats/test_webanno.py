"""Tests for reading and writing WebAnno TSV."""

import pytest

from rolecast.formats import read, write

HEADER = """#FORMAT=WebAnno TSV 3.3
#T_SP=webanno.custom.Thing|
#T_SP=webanno.custom.Event|sure|ROLE_webanno.custom.Event:who_webanno.custom.EventLink|webanno.custom.Thing|frame
#T_RL=webanno.custom.Knows|value|BT_webanno.custom.Thing

"""
BODY = r"""
#Sentence.id=first
#Text=Mia 🙂 handed in
#Text=old oars
1-1 0-3 Mia * _ _ _ _ _ _
1-2 4-6 🙂 _ _ _ _ _ _ _
1-3 7-13 handed _ yes[1]|no[2] Donor;Theme;Place[1]|_[2] 1-1;1-5[3];2-1|* Hand\_in[1]|*[2] _ _
1-4 14-16 in _ yes[1] Donor;Theme;Place[1] 1-1;1-5[3];2-1 Hand\_in[1] _ _
1-5 17-20 old *[3] _ _ _ _ _ _
1-6 21-25 oars _ _ _ _ _ _ _
1-6.1 21-24 oar *[3] _ _ _ _ _ _

#Text=Here!
2-1 26-31 Here! * * _ * - _ _
"""
TSV = HEADER + "\n".join(
    line if line.startswith("#") else "\t".join(line.split()) for line in BODY.split("\n")
)


def test_read_parses_slots_of_custom_layers(read_content, list_annotations, caplog):
    first, second = read_content("a.tsv", TSV)
    assert (first.id, first.text) == ("first", "Mia 🙂 handed in\nold oars")
    assert list_annotations(first) == [
        ("Hand_in", "handed in", [("Donor", "Mia"), ("Theme", "old oar")]),
        ("", "handed", []),
    ]
    assert (second.annotations, second.rejected) == ([], [(((0, 5),), "")])
    assert "1 × argument in another sentence" in caplog.text
    assert "fills none (Knows)" in caplog.text
    assert read_content("a.tsv", "\ufeff" + TSV.replace("\n", "\t\r\n")) == [first, second]


def test_write_uses_builtin_layers(read_content, tmp_path, caplog):
    seed = "# id = s\n# confidence = 0.5\n[🙂 Mia]Agent [gave]*Give_up it [up]*Give_up"
    write(read_content("a.txt", seed) * 2, tmp_path / "out.tsv", format="webanno")
    header, body = (tmp_path / "out.tsv").read_text("utf-8").split("\n\n\n")
    assert ".SemPred:arguments_" in header
    first, second = body.split("\n\n")
    assert [line.split("\t")[:7] for line in first.split("\n")] == [
        ["#Sentence.id=s"],
        ["#Text=🙂 Mia gave it up"],
        ["1-1", "0-2", "🙂", "*[2]", "_", "_", "_"],
        ["1-2", "3-6", "Mia", "*[2]", "_", "_", "_"],
        [
            "1-3",
            "7-11",
            "gave",
            "_",
            "(target continued);Agent[3]",
            "1-5[1];1-1[2]",
            r"Give\_up[3]",
        ],
        ["1-4", "12-14", "it", "_", "_", "_", "_"],
        ["1-5", "15-17", "up", "*[1]", "_", "_", "_"],
    ]
    assert "2-1\t18-20\t🙂\t*[5]" in second
    assert "2 × mark that an annotation is machine-made" in caplog.text


def test_round_trip_preserves_tokens(read_content, tmp_path):
    write(read_content("a.tsv", TSV), tmp_path / "out.tsv", format="webanno")
    assert list(read(tmp_path / "out.tsv"))[1].extra == {"tokens": [[0, 5]]}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("7-13", "6-12", "line 7: token 1-3 is 'handed'"),
        ("1-5[3];2-1", "1-5[9];2-1", "points to 1-5, which has no span"),
        ("Donor;Theme;", "Donor;", "2 role(s) for 3 filler(s)"),
        ("\t_\t_\n1-2", "\n1-2", "line 10: after a line '#Text='"),
        ("TSV 3.3", "TSV 4", "WebAnno TSV 3 starts with"),
    ],
)
def test_read_rejects_malformed_files(get_read_error, old, new, cause):
    assert cause in get_read_error("a.tsv", TSV.replace(old, new))
