"""Tests for reading and writing FrameNet XML and releases."""

import os
from pathlib import Path

import nltk
import pytest
from lxml import etree
from nltk.corpus.reader import FramenetCorpusReader

from rolecast import Role, RolecastError
from rolecast.data.sentence import Negative
from rolecast.formats import list_source_files, read, read_inventory, write
from rolecast.formats.framenet import reader as framenet
from rolecast.formats.framenet import writer as framenet_writer
from rolecast.utils import downloads
from rolecast.utils.cache import ensure_cache_root

XMLNS = f'xmlns="{framenet.NAMESPACE}"'
TEXT = "Mia handed the keys over"
# Resolved at import, before the cache is isolated. The schema is part of the FrameNet download.
SCHEMA = ensure_cache_root() / "corpora/framenet_v17/schema/fullText.xsd"


def format_label(name, start, end):
    return f'<label end="{end}" start="{start}" name="{name}"/>'


def format_annotation(*layers, target=((4, 9),), status="MANUAL", unit="hand.v"):
    names = f'luID="99" luName="{unit}" frameName="Giving"' if unit else ""
    targets = "".join(format_label("Target", *span) for span in target)
    roles = "".join(
        f'<layer rank="{rank}" name="FE">{labels}</layer>' for rank, labels in enumerate(layers, 1)
    )
    return (
        f'<annotationSet {names} status="{status}">{roles}'
        f'<layer rank="1" name="GF">{format_label("Ext", 0, 2)}</layer>'
        '<layer rank="1" name="Other"/>'
        f'<layer rank="1" name="Target">{targets}</layer></annotationSet>'
    )


def format_sentence(*annotations, text=TEXT, number=1):
    tags = f'<layer rank="1" name="PENN">{format_label("NP", 0, 2)}</layer>'
    return (
        f'<sentence ID="{number}"><text>{text}</text>'
        f'<annotationSet status="UNANN">{tags}</annotationSet>{"".join(annotations)}</sentence>'
    )


def format_document(*sentences):
    return f"<fullTextAnnotation {XMLNS}><header/>{''.join(sentences)}</fullTextAnnotation>"


def format_lexical_unit(*sentences):
    return (
        f'<lexUnit {XMLNS} name="Hand (over).v" ID="7" frame="Giving"><header><frame/></header>'
        '<valences><FE name="Donor"/></valences>'
        f"<subCorpus>{''.join(sentences)}</subCorpus></lexUnit>"
    )


@pytest.fixture
def release(write_file, tmp_path, monkeypatch):
    shared = format_sentence(format_annotation(), text="Pia handed it in", number=3)
    write_file(
        "fn/fulltext/ANC__110CYL067.xml",
        format_document(format_sentence(format_annotation(), number=1)),
    )
    write_file(
        "fn/fulltext/KBEval__MIT.xml", format_document(format_sentence(text="Dev text", number=2))
    )
    write_file(
        "fn/fulltext/Own__a.xml",
        format_document(shared, format_sentence(text=f"{TEXT.upper()} .", number=4)),
    )
    write_file(
        "fn/lu/lu7.xml",
        format_lexical_unit(
            format_sentence(format_annotation(format_label("Donor", 0, 2), unit=""), number=5),
            shared,
        ),
    )
    write_file("fn/lu/lu8.xml", format_lexical_unit())
    write_file(
        "fn/frame/Giving.xml",
        f'<frame {XMLNS} name="Giving"><definition>&lt;def-root&gt;A &lt;fen&gt;Donor&lt;/fen&gt;'
        "  gives. &lt;ex&gt;I gave.&lt;/ex&gt;&lt;/def-root&gt;</definition>"
        '<FE name="Donor" coreType="Core"><definition>Who gives.</definition></FE>'
        '<lexUnit name="gift [item].n"/></frame>',
    )
    write_file(
        "fn/frameIndex.xml", f'<frameIndex {XMLNS}><frame ID="139" name="Giving"/></frameIndex>'
    )
    write_file(
        "fn/luIndex.xml", '<luIndex><lu ID="7" name="hand (over).v" frameName="Giving"/></luIndex>'
    )
    monkeypatch.setattr(downloads, "download_resource", lambda name: tmp_path / "fn")
    return tmp_path / "fn"


def test_read_parses_discontinuous_null_and_ranked_roles(read_content, list_annotations):
    first = (
        format_label("Theme", 15, 18) + format_label("Act", 4, 9) + format_label("Theme", 11, 13)
    )
    first += '<label itype="DNI" name="Recipient"/>'
    annotated = format_annotation(
        first, format_label("Donor", 0, 1), target=[(20, 23), (4, 9)], unit="hand over.v"
    )
    (sentence,) = read_content("a.xml", format_document(format_sentence(annotated)))
    roles = [("Theme", "the keys"), ("Act", "handed"), ("Recipient", ""), ("Donor", "Mi")]
    assert list_annotations(sentence) == [("Giving", "handed over", roles)]
    (annotation,) = sentence.annotations
    assert (annotation.lemma, annotation.pos, sentence.all_targets) == ("hand over", "VERB", True)
    assert [role.name for role in annotation.overt_roles] == ["Theme", "Act"]
    assert (annotation.roles[2].extra, annotation.roles[3].rank) == ({"itype": "DNI"}, 2)


def test_read_handles_statuses_and_unannotated_sentences(read_content):
    statuses = ["UNANN", "AUTO_EDITED", "AUTO_APP"]
    *annotated, unannotated = read_content(
        "a.xml",
        format_document(
            *(format_sentence(format_annotation(status=status)) for status in statuses),
            format_sentence(),
        ),
    )
    assert [sentence.annotations[0].roles_unknown for sentence in annotated] == [True, False, False]
    assert (unannotated.annotations, unannotated.all_targets) == ([], False)


def test_read_counts_skipped_annotations_by_reason(read_content, list_annotations, caplog):
    sets = [format_annotation(), format_annotation(format_label("Donor", 0, 2))]
    sets += [
        format_annotation(target=[(20, 40)]),
        format_annotation(target=[]),
        '<annotationSet cxnID="1"/>',
    ]
    (sentence,) = read_content("a.xml", format_document(format_sentence(*sets)))
    assert list_annotations(sentence) == [("Giving", "handed", [("Donor", "Mia")])]
    for reason in (
        "of a target that already",
        "with a target outside",
        "without a target",
        "of a constr",
    ):
        assert f"1 × annotation {reason}" in caplog.text


def test_read_preserves_text(read_content):
    text = "`` I do n't , cafÃ© '' " + "word " * 250
    assert read_content("a.xml", format_document(format_sentence(text=text)))[0].text == text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("count (on).v", ("count", "VERB")),
        ("button (one's) lip.v", ("button lip", "VERB")),
        ("can_((container)).n", ("can", "NOUN")),
        ("hand_over.v", ("hand over", "VERB")),
        ("A.M. [time].adv", ("a.m.", "ADV")),
    ],
)
def test_parse_lexical_unit_removes_bracketed_text(name, expected):
    assert framenet.parse_lexical_unit(name) == expected


@pytest.mark.parametrize(
    ("part", "ids"),
    [
        ("", ["lu7:5", "1", "2", "3", "4"]),
        (":exemplars", ["lu7:5", "lu7:3"]),
        (":fulltext", ["1", "2", "3", "4"]),
        (":train", ["3"]),
        (":dev", ["2"]),
        (":test", ["1"]),
    ],
)
def test_read_selects_release_part(release, part, ids):
    uncached = list(read(f"framenet:1.7{part}"))
    assert [sentence.id for sentence in uncached] == ids
    assert list(read(f"framenet:1.7{part}")) == uncached


def test_release_cache_tracks_file_changes(release):
    path = release / "lu/lu7.xml"
    exemplar = next(read(release))
    assert list(read("framenet:1.7:exemplars")) == list(read(path))
    assert (exemplar.annotations[0].lemma, exemplar.all_targets) == ("hand", False)
    path.write_text(path.read_text().replace("Mia", "Ada"))
    os.utime(path, (1, 1))
    assert next(read(release)).text.startswith("Ada")
    assert list_source_files("framenet:1.7") == [
        release / "frameIndex.xml",
        release / "luIndex.xml",
    ]
    with pytest.raises(RolecastError, match=":train"):
        next(read("framenet:1.7:training"))


def test_read_inventory_parses_release(release):
    frame = read_inventory("framenet:1.7")["Giving"]
    assert (frame.definition, frame.lexical_units) == ("A Donor gives.", [("gift", "NOUN")])
    assert (frame.roles["Donor"].core_type, frame.roles["Donor"].definition) == (
        "Core",
        "Who gives.",
    )
    assert read_inventory(release) == read_inventory(release / "frame/Giving.xml")


def test_read_never_resolves_entities(write_file, get_read_error, release):
    external_file = write_file("own.txt", "private words")
    for entity in (f'SYSTEM "{external_file.as_uri()}"', '"inner words"'):
        content = f"<!DOCTYPE a [<!ENTITY e {entity}>]>" + format_document(
            format_sentence(text="&e;")
        )
        assert "DOCTYPE" in get_read_error("a.xml", content)
        write_file("fn/lu/lu9.xml", content)
        with pytest.raises(RolecastError, match="DOCTYPE"):
            list(read(release))


def test_read_rejects_malformed_xml(get_read_error):
    assert "line 1: this is not well-formed" in get_read_error(
        "a.xml", format_document(format_sentence())[:-5]
    )
    assert "depth" in get_read_error("a.xml", format_document("<a>" * 5000 + "</a>" * 5000))
    assert "root <book>" in get_read_error("a.xml", "<book/>")
    assert "expected an integer" in get_read_error(
        "a.xml", format_document(format_sentence(format_annotation(target=[("x", 2)])))
    )


@pytest.fixture
def sample_sentences(read_content):
    return read_content(
        "a.txt",
        "# confidence = 0.5\n# lemma = hand\n# pos = VERB\n"
        "[Mia]Donor [handed]*Giving [it & more]Theme over.[]Recipient\n"
        "[Zoë]Skipper [moored]*Mooring.\nNothing here.",
    )


def test_write_uses_ids_of_installed_release(sample_sentences, release, monkeypatch, caplog):
    monkeypatch.setattr(framenet_writer, "_find_installed_release", lambda: release)
    write(sample_sentences, release / "out.xml")
    giving = etree.parse(release / "out.xml").find(".//{*}annotationSet[@luID]")
    names = ("frameID", "luID", "luName", "status")
    assert [giving.get(name) for name in names] == ["139", "7", "hand (over).v", "AUTO_APP"]
    assert "1 frame(s) have generated IDs" in caplog.text


@pytest.mark.slow
@pytest.mark.skipif(not SCHEMA.is_file(), reason="needs rolecast download framenet:1.7")
def test_write_is_schema_valid(sample_sentences, tmp_path):
    write(sample_sentences, tmp_path / "out.xml")
    etree.XMLSchema(file=str(SCHEMA)).assertValid(etree.parse(tmp_path / "out.xml"))


def test_write_release_loads_in_nltk(sample_sentences, tmp_path, monkeypatch):
    directory = Path(tmp_path, "corpora", "own")
    directory.parent.mkdir()
    write(sample_sentences, directory, format="framenet-release")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    reader = FramenetCorpusReader(str(directory), [])
    assert len(list(reader.annotations())) == 2
    giving, mooring, unannotated = reader.doc(1).sentence
    assert giving.annotationSet[1].FE == (
        [(0, 3, "Donor"), (11, 20, "Theme")],
        {"Recipient": "INI"},
    )
    assert "Donor" in str(giving.annotationSet[1])
    assert list(mooring.annotationSet[1].frame.FE) == ["Skipper"]
    assert (mooring.targets, unannotated.targets) == ([([(4, 10)], "moored.v", "Mooring")], [])
    assert [sentence.id for sentence in read(directory)] == [
        sentence.id for sentence in sample_sentences
    ]
    (directory / "notes.txt").write_text("mine")
    write(sample_sentences[:1], directory, format="framenet-release")
    assert (directory / "notes.txt").read_text() == "mine"
    assert not (directory / "frame" / "Mooring.xml").exists()


def test_read_parses_framenet_brasil(read_content, list_annotations):
    roles = (
        format_label("Donor", 0, 2) + '<label start="-1" end="-1" name="Recipient" itype="DNI"/>'
    )
    content = format_document(format_sentence(format_annotation(roles)))
    (sentence,) = read_content(
        "a.xml", content.replace('"Target"', '"target"').replace('"FE"', '"fe"')
    )
    assert list_annotations(sentence) == [
        ("Giving", "handed", [("Donor", "Mia"), ("Recipient", "")])
    ]
    newer = format_document(format_sentence(format_annotation(roles, target=())))
    assert read_content("a.xml", newer.replace('luID="99"', 'start="4" end="9"')) == [sentence]


def test_write_release_preserves_negatives_and_fillers(sample_sentences, tmp_path, monkeypatch):
    sample_sentences[0].rejected = [Negative(((0, 3),)), Negative(((0, 3), (4, 6)), "Naming")]
    sample_sentences[0].annotations[0].factuality = "negated"
    sample_sentences[0].annotations[0].roles = (
        Role("Donor", ((0, 1),), confidence=0.5),
        Role("Donor", ((2, 3),)),
    )
    directory = tmp_path / "own"
    write(sample_sentences, directory, format="framenet-release")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    assert len(list(FramenetCorpusReader(str(directory), []).annotations())) == 2
    assert next(read(directory)) == sample_sentences[0]
