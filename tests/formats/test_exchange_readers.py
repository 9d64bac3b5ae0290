"""Tests for read-only exchange formats, and for those that are rejected by name."""

import json
import tarfile

import pytest

from rolecast import RolecastError
from rolecast.formats import json_array, read, read_inventory, write

ONTONOTES = """#begin document (dock/1); part 000
dock/1 0 0 Old     JJ  (TOP(S(NP* -     -  - - *        (ARG0* *       (3
dock/1 0 1 Mia     NNP *)         -     -  - - (PERSON) *)     (ARG0*) 3)
dock/1 0 2 gave    VBD (VP*       give  08 - - *        (V*)   *       -
dock/1 0 3 rowing  VBG (S(VP*))   row   01 - - *        (ARG1*) (V*)   -
dock/1 0 4 up      RP  (PRT*)))   -     -  - - *        (C-V*) *       -

dock/1 0 0 Oh!     UH  (TOP*)     -     -  - - *        -

#end document
"""
CONLL2005 = """
#     *      #   (S(NP*  -  -     (A0*
2     *      CD  *)      -  -     *)
sank  *      VBD (VP*    01 sink  (V*)
in    *      IN  (PP*    -  -     (AM-LOC*
Oslo  (LOC*) NNP *)))    -  -     *)
"""
SALSA = """<?xml version="1.0" encoding="ISO-8859-1"?>
<corpus><head/><body><s id="s1"><graph><terminals>
<t id="a" word="Jörg" pos="NE"/><t id="b" word="gab" lemma="geben" pos="VVFIN"/>
<t id="c" word="alte" pos="ADJA"/><t id="d" word="," pos="$,"/><t id="e" word="Ruder" pos="NN"/>
<t id="f" word="ab" pos="PTKVZ"/><t id="g" word="Bootskauf" pos="NN"/></terminals><nonterminals>
<nt id="top"><edge idref="np"/></nt><nt id="np"><edge idref="c"/><edge idref="e"/></nt>
</nonterminals></graph><sem><splitwords><splitword idref="g">
<part id="g1" word="Boots"/><part id="g2" word="kauf"/></splitword></splitwords><frames>
<frame name="Giving"><target lemma="abgeben"><fenode idref="f"/><fenode idref="b"/></target>
<fe name="Donor"><fenode idref="a"/></fe><fe name="Theme"><fenode idref="top"/></fe>
<fe name="Recipient"/><fe name="Place"><fenode idref="s0_4"/></fe></frame>
<frame name="Buying"><target><fenode idref="g2"/></target>
<fe name="Goods"><fenode idref="g1"/></fe></frame></frames></sem></s></body></corpus>
"""
FRAMESET = """<?xml version="1.0"?><!DOCTYPE frameset PUBLIC "-//PB//EN" "frameset.dtd">
<frameset><predicate lemma="row"><roleset id="row.01" name="move by oars">
<aliases><alias pos="v">row</alias><alias pos="n">rowing</alias></aliases>
<roles><role n="0" descr="rower"/><role n="m" descr="where"/></roles>
<example><text>Mia rowed</text><propbank><rel relloc="1">rowed</rel>
<arg type="ARG0" start="0" end="0">Mia</arg></propbank></example>
<example><text>We row</text><propbank><rel relloc="?">row</rel></propbank></example>
</roleset></predicate></frameset>
"""


@pytest.mark.parametrize("name", ["a.gold_conll", "a.conll", "a.txt"])
def test_read_parses_ontonotes(read_content, list_annotations, name):
    first, second = read_content(name, ONTONOTES)
    assert list_annotations(first) == [
        ("give.08", "gave up", [("ARG0", "Old Mia"), ("ARG1", "rowing")]),
        ("row.01", "rowing", [("ARG0", "Mia")]),
    ]
    assert (second.text, second.annotations, second.all_targets) == ("Oh!", [], True)
    tabbed = "\r\n".join("\t".join(line.split()) for line in ONTONOTES.split("\n")[1:])
    assert list(map(list_annotations, read_content(name, tabbed))) == [list_annotations(first), []]


def test_convert_keeps_ontonotes_tokens_and_tags(read_content, tmp_path):
    write(read_content("a.conll", ONTONOTES), tmp_path / "out.conllu")
    assert "\n1\tOh!\t_\tINTJ\tUH\t" in (tmp_path / "out.conllu").read_text()


def test_read_parses_conll2005(read_content, list_annotations):
    (sentence,) = read_content("a.txt", CONLL2005)
    assert list_annotations(sentence) == [
        ("sink.01", "sank", [("A0", "# 2"), ("AM-LOC", "in Oslo")])
    ]
    (minimal,) = read_content("b.txt", "Mia - (A0*)\nsang sing (V*)\n")
    assert list_annotations(minimal) == [("sing", "sang", [("A0", "Mia")])]


def test_read_parses_salsa(read_content, list_annotations, caplog):
    (sentence,) = read_content("a.xml", SALSA.encode("latin-1"))
    assert list_annotations(sentence) == [
        ("Giving", "gab ab", [("Donor", "Jörg"), ("Theme", "alte , Ruder"), ("Recipient", "")]),
        ("Buying", "kauf", [("Goods", "Boots")]),
    ]
    assert (sentence.id, sentence.annotations[0].lemma) == ("s1", "abgeben")
    assert len(sentence.annotations[0].roles[1].spans) == 1
    assert "1 × argument, or part of one, in another sentence" in caplog.text


@pytest.mark.parametrize("indent", [None, 1])
def test_read_treats_json_array_like_jsonl(read_content, indent):
    records = [{"id": 7, "text": "Go. Now!", "annotations": [{"target": [[0, 2]]}]}, {"text": "]"}]
    lines = "\n".join(map(json.dumps, records))
    for column in (None, "text"):
        expected = read_content("a.json", lines, column=column)
        assert read_content("a.json", json.dumps(records, indent=indent), column=column) == expected


def test_read_limits_json_array_size_but_not_line_length(read_content, get_read_error, monkeypatch):
    content = json.dumps([{"text": "a" * 9_000}] * 120)
    assert len(read_content("a.json", content)) == 120
    monkeypatch.setattr(json_array, "MAX_ARRAY_BYTES", 1_000)
    assert "Save it as JSON Lines" in get_read_error("a.json", content)


def test_read_inventory_accepts_propbank_file_directory_and_archive(
    write_file, tmp_path, list_annotations, caplog
):
    path = write_file("frames/row.xml", FRAMESET)
    (frame,) = read_inventory(path).values()
    assert {name: role.definition for name, role in frame.roles.items()} == {"ARG0": "rower"}
    assert frame.lexical_units == [("row", "VERB"), ("rowing", "NOUN")]
    assert list(map(list_annotations, read(path))) == [[("row.01", "rowed", [("ARG0", "Mia")])]]
    write_file("frames/old.xml", '<frameset><predicate lemma="moor_up"><roleset id="moor.01">')
    with tarfile.open(tmp_path / "frames.tar.xz", "w:xz") as archive:
        archive.add(path.parent, "frames")
    inventory = read_inventory(path.parent)
    assert (inventory["row.01"], inventory["moor.01"].lexical_units) == (frame, [("moor up", "")])
    assert read_inventory(tmp_path / "frames.tar.xz") == inventory
    assert "1 × frame file that is not well-formed" in caplog.text


def test_read_inventory_rejects_directory_of_sentences(write_file):
    with pytest.raises(RolecastError, match="lists no frames"):
        read_inventory(write_file("data/a.conll", ONTONOTES).parent)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.conll",
            ONTONOTES.replace("(ARG1*)", "(ARG1*"),
            "line 2: the role ARG1 is never closed",
        ),
        ("a.conll", ONTONOTES.replace("(ARG1*)", "*)"), "closes a role that is not open"),
        ("a.conll", ONTONOTES.replace("(ARG1*)", "(A" * 21 + "*"), "more than 20 deep"),
        ("a.conll", ONTONOTES.replace("(ARG1*)", "(\xa0*)"), "must be like (A0*"),
        ("a.conll", ONTONOTES.replace(" 3)", ""), "line 3: this row has 13 columns"),
        ("a.gold_skel", "d 0 0 [WORD] UH (TOP*) - - - - * -\n", "CoNLL-2012 skeleton"),
        ("a.txt", "- (A0*)\nsing (V*)\n", "CoNLL-2005 props file"),
        ("a.xml", SALSA.replace('idref="c"', 'idref="top"'), "contains itself"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2: this is not a JSON array"),
        ("a.json", '[{"text": "a"},\n3]', "line 2: record 2: it must be a JSON object"),
        ("a.json", '[{"text": ' + "[" * 100_000, "nested over 50 deep"),
        ("a.xmi", '<?xml version="1.0"?><xmi:XMI xmlns:xmi="x"/>', "UIMA CAS XMI"),
        ("a.json", '{\n "%TYPES": {}}', "UIMA CAS JSON"),
        ("a.tsv", " # webanno.custom.Thing | value\n#id=1\n#text=a\n1-1\ta\tO\n", "WebAnno TSV 2"),
        ("a.naf", '<NAF version="v3">\n<nafHeader/></NAF>', "NAF"),
        ("a.xml", "<corpus><documents></documents></corpus>", "FrameNet 1.3"),
        ("a.prop", "wsj/a.mrg 0 1 gold row.01 ----- 0:1-ARG0 1:0-rel\n", "PropBank pointer"),
    ],
    ids=lambda value: value[-20:],
)
def test_read_error_names_cause_or_format(get_read_error, name, content, cause):
    assert cause in get_read_error(name, content)
