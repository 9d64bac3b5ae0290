"""Tests for reading and writing CoNLL columns."""

import io

import conllu
import pytest
from udtools import Validator

from rolecast.formats import read, write


def format_columns(block):
    """Spaces stand for tabs, `~` for a space and `∅` for an empty cell."""
    lines = [line.strip() for line in block.strip().split("\n")]
    rows = [line if line.startswith("#") else "\t".join(line.split()) for line in lines]
    return "\n".join(rows).replace("~", " ").replace("∅", "") + "\n\n"


PLAIN = format_columns("""
    # sent_id = one
    # text = Mia didn't go zum Hafen.
    1 Mia Mia PROPN NNP Case=Nom 4 nsubj 4:nsubj|7:nsubj:xsubj _
    2-3 didn't _
    2 did do AUX VBD _ 4 aux 4:aux _
    3 n't not PART RB _ 4 advmod 4:advmod _
    4 go go VERB VB _ 0 root 0:root _
    4.1 went go
    5-6 zum _ _ _ _ _ _ _ _
    5 zu zu ADP IN _ 7 case 7:case _
    6 dem der DET DT _ 7 det 7:det _
    7 Hafen Hafen NOUN NN _ 4 obl 4:obl:zu|4.1:obl SpaceAfter=No
    8 . . PUNCT . _ 4 punct 4:punct _
""")
PROPBANK = format_columns("""
    # text = Boats that sank blew up
    1 Boats boat NOUN NNS _ 4 nsubj _ _ _ ARG1 ARG1
    2 that that PRON WDT _ 3 nsubj _ _ _ R-ARG1 C-ARG1
    3 sank sink VERB VBD _ 1 acl:relcl _ _ sink.01 V ARG1
    4 blew blow VERB VBD _ 0 root _ _ blow_up.06 _ V
    5 up up ADP RP _ 4 compound:prt _ _ _ _ C-V

    1 Yes yes INTJ UH _ 0 root _ _ _ ∅

    # propbank = no-up
    1 Go go VERB VB _ 0 root _ _ _ ∅
""")
CONLL2009 = format_columns("""
    1 Mia mia mia NNP NNP _ _ 2 2 SBJ SBJ _ _ A0
    2 rowed _ row VBD VBD _ _ 0 0 ROOT ROOT Y row.01 _
    3 to to to TO TO _ _ 2 2 DIR DIR _ _ _
    4 Oslo oslo oslo NNP NNP _ _ 3 3 PMOD PMOD _ _ AM-DIR
""")


def format_latvian(first="_ _ _", second="_ _ _", third="_ _ _"):
    return format_columns(f"""
        # sent_id = a-1
        # text = 10 000 brauc dziedāt
        1 10~000 10~000 NUM xn _ 2 nsubj 2:nsubj {first}
        2 brauc braukt VERB v _ 0 root 0:root {second}
        3 dziedāt dziedāt VERB v _ 2 xcomp 2:xcomp {third}
    """)


def test_read_handles_contractions_empty_nodes_and_enhanced_edges(read_content):
    (sentence,) = read_content("a.conllu", PLAIN)
    graph = sentence.graph
    forms = [sentence.words((span,)) for span in graph.spans]
    assert forms == ["Mia", "did", "n't", "go", "zum", "zum", "Hafen", "."]
    assert (sentence.id, graph.scheme, graph.morphs[:2]) == ("one", "ud", ["Case=Nom", ""])
    assert graph.heads == [3, 3, 3, -1, 6, 6, 3, 3]
    assert graph.extra_edges == [(6, 0, "nsubj:xsubj")]
    assert not sentence.all_targets


def test_read_rebuilds_missing_or_mismatched_text(read_content, caplog):
    for comment in ("# note = Mia", "# text = Pia"):
        (sentence,) = read_content("a.conllu", PLAIN.replace("# text = Mia", comment))
        assert sentence.text == "Mia didn't go zum Hafen."
    assert "1 × '# text'" in caplog.text


def test_read_parses_english_propositions(read_content, list_annotations):
    boats, yes, unannotated = read_content("a.conllu", PROPBANK)
    assert list_annotations(boats) == [
        ("sink.01", "sank", [("ARG1", "Boats"), ("R-ARG1", "that")]),
        ("blow_up.06", "blew up", [("ARG1", "Boats"), ("C-ARG1", "that"), ("ARG1", "sank")]),
    ]
    assert all(annotation.heads_only for annotation in boats.annotations)
    assert [annotation.lemma for annotation in boats.annotations] == ["sink", "blow up"]
    assert (boats.all_targets, yes.all_targets, unannotated.all_targets) == (True, True, False)


def test_read_parses_propositions_of_other_languages(read_content, list_annotations):
    content = "1 Ja ja INTJ _ _ 0 root _ _\n\n1 Mia Mia PROPN NE _ 2 nsubj _ _ A0\n"
    _, sentence = read_content(
        "de.conllu", format_columns(content + "2 rudert rudern VERB V _ 0 root Y row.01 _")
    )
    assert (sentence.id, sentence.text) == ("de.conllu:3", "Mia rudert")
    assert list_annotations(sentence) == [("row.01", "rudert", [("A0", "Mia")])]


def test_read_parses_conll2009(read_content, list_annotations):
    (sentence,) = read_content("a.txt", CONLL2009)
    assert list_annotations(sentence) == [("row.01", "rowed", [("A0", "Mia"), ("AM-DIR", "Oslo")])]
    assert sentence.annotations[0].lemma == "row"
    assert sentence.graph.pos == ["PROPN", "VERB", "ADP", "PROPN"]
    assert sentence.graph.scheme == "penn"


def test_read_detects_scheme_from_whole_file(read_content):
    german = format_columns("1 Sie sie PRON _ _ 2 sb _ _\n2 ging gehen VERB _ _ 0 ROOT _ _")
    sentences = read_content("a.conllu", format_columns("1 Ja ja INTJ _ _ 0 ROOT _ _") + german)
    assert [sentence.graph.scheme for sentence in sentences] == ["tiger", "tiger"]


def test_read_merges_latvian_repeats_across_files(write_file, tmp_path, list_annotations, caplog):
    singing = format_latvian("_ _ Performer", third="Y Singing _")
    write_file("data/a.conll2009", format_latvian() + singing)
    write_file("data/b.conll2009", format_latvian())
    write_file("data/c.conll2009", format_latvian("_ _ Theme", "Y Motion _") + singing)
    (sentence,) = read(tmp_path / "data")
    assert list_annotations(sentence) == [
        ("Motion", "brauc", [("Theme", "10 000")]),
        ("Singing", "dziedāt", [("Performer", "10 000")]),
    ]
    assert not sentence.all_targets
    assert "1 × annotation of a target that already has one" in caplog.text


@pytest.mark.parametrize(
    "content", [PLAIN, PROPBANK, CONLL2009, format_latvian(second="Y Motion _")]
)
def test_read_gives_same_sentences_for_crlf_and_rewritten_files(read_content, tmp_path, content):
    sentences = read_content("a.conll", content)
    assert (
        read_content("a.conll", "\ufeff" + content.replace("\n", " \r\n").rstrip("\r\n"))
        == sentences
    )
    for name in ("out.conllu", "out.jsonl"):
        write(sentences, tmp_path / name)
        assert list(read(tmp_path / name)) == sentences
    assert len(conllu.parse((tmp_path / "out.conllu").read_text("utf-8"))) == len(sentences)


def test_write_conll2009_marks_heads_without_comments(
    read_content, tmp_path, list_annotations, caplog
):
    (sentence,) = read_content("a.conllu", PLAIN)
    (annotated,) = read_content(
        "a.txt", "# confidence = 0.5\n[Mia]Mover didn't [go]*Motion [zum Hafen]Goal."
    )
    sentence.annotations = annotated.annotations
    write([sentence], tmp_path / "out.conll2009")
    rows = (tmp_path / "out.conll2009").read_text("utf-8").strip().split("\n")
    assert {len(row.split("\t")) for row in rows} == {15}
    (restored,) = read(tmp_path / "out.conll2009")
    assert list_annotations(restored) == [("Motion", "go", [("Mover", "Mia"), ("Goal", "Hafen")])]
    assert (restored.graph.heads, restored.graph.pos) == (sentence.graph.heads, sentence.graph.pos)
    for loss in ("machine-made", "cut to its head word", "enhanced edge", "sentence ID"):
        assert loss in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PLAIN.replace("0\troot", "1\troot"), "line 1: token 1 is its own ancestor"),
        (PLAIN.replace("0\troot", "40\troot"), "outside the sentence"),
        (PLAIN.replace("0\troot", "x\troot"), "not a number"),
        (PLAIN.replace("5-6", "5-60"), "does not fit"),
        (PLAIN.replace("\t", " "), "line 3: a token row is expected"),
        (PLAIN.rstrip() + "\n" + PLAIN, "blank line between sentences"),
        (PROPBANK.replace("sink.01", "_"), "one for each predicate"),
        (
            format_columns(
                "\n".join(f"{number} a a X _ _ 0 root _ _" for number in range(1, 1002))
            ),
            "1,000 tokens",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_read_rejects_malformed_columns(get_read_error, content, cause):
    assert cause in get_read_error("a.conllu", content)


def convert_through_jsonl(sentences, tmp_path, name="out.conllu"):
    write(sentences, tmp_path / "between.jsonl")
    write(read(tmp_path / "between.jsonl"), tmp_path / name)
    return (tmp_path / name).read_text("utf-8")


def extract_forms(content):
    return [line.split("\t")[1] for line in content.split("\n") if line[:1].isdecimal()]


def test_write_preserves_contraction_forms(read_content, tmp_path, caplog):
    (sentence,) = read_content("a.conllu", PLAIN)
    expected = ["Mia", "didn't", "did", "n't", "go", "zum", "zu", "dem", "Hafen", "."]
    assert extract_forms(convert_through_jsonl([sentence], tmp_path)) == expected
    sentence.extra = {}
    assert extract_forms(convert_through_jsonl([sentence], tmp_path))[4:7] == ["zum", "_", "_"]
    assert "2 × form of a word inside a contraction" in caplog.text


def test_read_uses_only_space_after_for_spacing(read_content):
    rows = "1 a _ _ _ _ _ _ _ CorrectSpaceAfter=No\n2 b _ _ _ _ _ _ _ Lang=en|SpaceAfter=No\n"
    assert read_content("a.conllu", format_columns(rows + "3 c _ _ _ _ _ _ _ _"))[0].text == "a bc"


@pytest.mark.parametrize(
    ("relations", "scheme"),
    [
        ("root nsubjpass auxpass dobj dobj dobj nmod case", "ud"),
        ("root dobj dobj name", "ud"),
        ("ROOT nsubj dobj", "clearnlp"),
        ("root dobj prep pobj poss case", "clearnlp"),
    ],
)
def test_read_distinguishes_ud_v1_from_clearnlp(read_content, relations, scheme):
    rows = (
        f"{number} a a X _ _ {number - 1} {name} _ _"
        for number, name in enumerate(relations.split(), 1)
    )
    assert read_content("a.conllu", format_columns("\n".join(rows)))[0].graph.scheme == scheme


def test_round_trip_preserves_tokens_without_tree(read_content, tmp_path):
    content = format_columns("""
        # sent_id = 1
        # text = New York's e-mail
        1 New~York New~York PROPN _ _ _ _ _ SpaceAfter=No
        2 's _ _ _ _ _ _ _ _
        3 e _ _ _ _ _ _ _ SpaceAfter=No
        4 -mail _ _ _ Number=Sing _ _ _ _
    """)
    assert convert_through_jsonl(read_content("a.conllu", content), tmp_path) == content
    pretokenized = read_content(
        "a.jsonl", '{"text": "the U.S. e-mail", "tokens": ["the U.S.", "e", "-mail"]}'
    )
    assert extract_forms(convert_through_jsonl(pretokenized, tmp_path)) == [
        "the U.S.",
        "e",
        "-mail",
    ]


@pytest.mark.slow
def test_write_without_roles_passes_ud_validator(read_content, tmp_path):
    bare = format_columns("1 Go go VERB _ _ 0 ROOT _ _")
    sentences = read_content("my/own file.conllu", bare + PLAIN + PLAIN)
    sentences[0].all_targets = True
    assert "global.columns" not in convert_through_jsonl(sentences, tmp_path)
    report = io.StringIO()
    state = Validator(lang="en", level=2, output=report).validate_files(
        [str(tmp_path / "out.conllu")]
    )
    assert state.passed(), report.getvalue()
    actual = [(sentence.id, sentence.all_targets) for sentence in read(tmp_path / "out.conllu")]
    assert actual == [("own file.conllu:1", True), ("one", False), ("one", False)]


def test_write_declares_added_columns(read_content, tmp_path):
    content = convert_through_jsonl(
        read_content("a.conllu", PLAIN) + read_content("b.conllu", PROPBANK), tmp_path
    )
    names = content.split("\n")[0].removeprefix("# global.columns = ").split()
    assert names[9:] == ["MISC", "ROLECAST:FRAME", "ROLECAST:ROLES1", "ROLECAST:ROLES2"]
    assert {line.count("\t") for line in content.split("\n") if line[:1].isdecimal()} == {12}
    assert conllu.parse(content)[1][2]["rolecast:frame"] == "sink.01"


def test_read_accepts_declared_columns_in_any_order(read_content, caplog):
    header = "# global.columns = FORM ID OWN:MWE DEPREL HEAD\n"
    (sentence,) = read_content(
        "a.cupt", format_columns(header + "Go 1 1:VPC root 0\non 2 1 advmod 1")
    )
    assert (sentence.text, sentence.graph.heads, sentence.annotations) == ("Go on", [-1, 0], [])
    assert "column that is not read (OWN:MWE)" in caplog.text


@pytest.mark.parametrize(("spans", "words"), [("A0:1-2", "Old Mia"), ("_", "Mia")])
def test_read_parses_universal_propositions_v2(
    read_content, get_read_error, list_annotations, spans, words
):
    header = "# global.columns = ID FORM UP:PRED UP:ARGHEADS UP:ARGSPANS\n"
    content = format_columns(f"{header}1 Old _ _ _\n2 Mia _ _ _\n3 rows row.01 A0:2 {spans}")
    (sentence,) = read_content("a.txt", content)
    assert list_annotations(sentence) == [("row.01", "rows", [("A0", words)])]
    assert sentence.annotations[0].heads_only == (spans == "_")
    assert "Use --format conllu" in get_read_error("a.txt", content, format="conll2009")
    assert "2.0 file has no words" in get_read_error("a.conllup", content.replace("FORM", "X"))
    assert "tokens of this sentence" in get_read_error("a.conllup", content.replace("A0:", "A0:9"))


def test_read_parses_finnish_propbank(read_content, list_annotations):
    content = format_columns("""
        # sentence-text: Mia souti ja lauloi
        1 Mia Mia PROPN N _ 2 nsubj 2:PBArg_0|4:PBArgM_tmp|4:nsubj _
        2 souti soutaa VERB V _ 0 root _ PBSENSE=soutaa.1
        3 ja ja CONJ C _ 2 cc _ _
        4 lauloi laulaa VERB V _ 2 conj _ PBSENSE=laulaa.1|SpaceAfter=No
    """)
    (sentence,) = read_content("a.conllu", content)
    assert list_annotations(sentence) == [
        ("soutaa.1", "souti", [("ARG0", "Mia")]),
        ("laulaa.1", "lauloi", [("ARGM-TMP", "Mia")]),
    ]
    assert sentence.graph.extra_edges == [(3, 0, "nsubj")]


def test_read_parses_conll2008(read_content, list_annotations):
    content = format_columns("""
        1 Sea-dogs sea-dog NNS _ Sea sea NN 3 HMOD _ _
        2 _ _ _ _ - - HYPH 1 HYPH _ _
        3 _ _ _ _ dogs dog NNS 4 SBJ _ A0
        4 row row VBP _ row row VBP 0 ROOT row.01 _
    """)
    (sentence,) = read_content("a.conll", content)
    assert (sentence.text, sentence.graph.heads) == ("Sea-dogs row", [2, 0, 3, -1])
    assert list_annotations(sentence) == [("row.01", "row", [("A0", "dogs")])]


def test_read_merges_sesame_repeats(read_content, list_annotations):
    def format_block(*ends):
        rows = enumerate(zip(["old", "mia", "rows"], ends, strict=True), 1)
        return format_columns(
            "\n".join(
                f"{number} {word} _ {word} _ NN 7 _ _ _ _ _ {end}" for number, (word, end) in rows
            )
        )

    content = format_block("_ _ B-Driver", "_ _ I-Driver", "row.v Rowing O")
    (sentence,) = read_content(
        "a.conll", content + format_block("old.a Age O", "_ _ S-Entity", "_ _ O")
    )
    assert list_annotations(sentence) == [
        ("Age", "old", [("Entity", "mia")]),
        ("Rowing", "rows", [("Driver", "old mia")]),
    ]
    assert (sentence.annotations[1].lemma, sentence.annotations[1].pos) == ("row", "VERB")


def test_round_trip_handles_reserved_cell_values(read_content, tmp_path, list_annotations, caplog):
    header = "# global.columns = ID FORM DEPS UP:PRED\n"
    (sentence,) = read_content("a.conllup", format_columns(f"{header}1 Go Y go.01"))
    assert list_annotations(sentence) == [("go.01", "Go", [])]
    sentence.annotations[0].frame = "_"
    assert list_annotations(
        read_content("b.conllu", convert_through_jsonl([sentence], tmp_path))[0]
    ) == [("", "Go", [])]
    assert "1 × frame that is named _" in caplog.text
