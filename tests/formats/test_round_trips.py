"""Property tests: writing and then reading preserves all that each format can represent."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rolecast import Annotation, Role, RolecastError, Sentence
from rolecast.data.sentence import Negative
from rolecast.formats import read, write
from rolecast.formats.detection import detect_format
from rolecast.formats.registry import FORMATS
from rolecast.formats.sources import Source

pytestmark = pytest.mark.slow

quick_settings = settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = st.text("aZé好🙂1.,;-_=#*'\"[]{}\\<&|", min_size=1, max_size=4)
NAMES = st.sampled_from(
    ["Agent", "ARGM-TMP", "go.01", "Pārdevējs", "Two words", "a{b}", "कर्ता", "卖家"]
)


@st.composite
def random_sentences(draw, gaps, seed_format=False):
    """With `seed_format`, add negatives, `all_targets` and repeated roles."""
    text, words = "", []
    for word in draw(st.lists(WORDS, min_size=1, max_size=7)):
        text += draw(st.sampled_from(gaps)) if text else ""
        words.append((len(text), len(text) + len(word)))
        text += word
    annotations = []
    for target in sorted(draw(st.sets(st.sampled_from(words), max_size=2))):
        boundaries = sorted(draw(st.sets(st.integers(0, len(words)), max_size=4)))
        parts = {}
        for first, after in pairwise(boundaries):
            filler = draw(st.integers(0, seed_format))
            parts.setdefault((draw(NAMES), filler), []).append(
                (words[first][0], words[after - 1][1])
            )
        confidence = draw(st.sampled_from([None, 0.0, 0.125, 1.0]))
        annotations.append(
            Annotation(
                draw(NAMES),
                (target,),
                tuple(Role(name, tuple(spans)) for (name, _), spans in parts.items()),
                draw(st.sampled_from([None, "go", "Give up", "1"])),
                draw(st.sampled_from([None, "VERB", "AUX"])),
                roles_unknown=not parts and draw(st.booleans()),
                confidence=confidence,
                source={"seed": "s, 1", "score": 0.5} if confidence else None,
                factuality=draw(st.sampled_from([None, "negated", "possible"])),
            )
        )
    sentence = Sentence(text, draw(WORDS), annotations)
    if seed_format:
        sentence.all_targets = draw(st.booleans())
        sentence.rejected = [
            Negative((target,), draw(st.just("") | NAMES))
            for target in sorted(draw(st.sets(st.sampled_from(words), max_size=2)))
        ]
    return sentence


@pytest.mark.parametrize(
    "name", ["a.jsonl.gz", "a.txt", "a.csv", "a.tsv", "a.xlsx", "a.xml", "a.conllu"]
)
@quick_settings
@given(data=st.data())
def test_write_then_read_preserves_sentences(tmp_path, name, data):
    gaps = [" ", "", "  ", "\xa0"] + ([] if name == "a.conllu" else ["\n", "\r\n", "\t", "\u2028"])
    generated = data.draw(
        st.lists(random_sentences(gaps, name not in ("a.xml", "a.conllu")), max_size=3)
    )
    written = [
        replace(sentence, id=f"{sentence.id}{number}") for number, sentence in enumerate(generated)
    ]
    write(written, tmp_path / name)
    assert list(read(tmp_path / name)) == written


@pytest.mark.parametrize(
    "format",
    [
        name
        for name, spec in FORMATS.items()
        if spec.read and spec.write and spec.output != "directory"
    ],
)
@settings(quick_settings, max_examples=10)
@given(written=st.lists(random_sentences([" "]), min_size=1, max_size=2))
def test_detect_format_recognizes_output_without_extension(tmp_path, format, written):
    if FORMATS[format].needs_trees:  # the head of a multi-token span requires a tree
        written = [replace(sentence, annotations=[]) for sentence in written]
    write([replace(sentence, id="") for sentence in written], tmp_path / "out", format=format)
    assert detect_format(Source.from_path(tmp_path / "out")) == format


@pytest.mark.parametrize(
    "format", ["text", "brackets", "jsonl", "csv", "tsv", "conllu", "conll2009"]
)
@quick_settings
@given(
    parts=st.lists(
        st.sampled_from(
            [*'[]*\\{}",\t\n .Aa#²', "sentence", "target", "1\ta\t_\t_\t_\t_\t0", "\t_" * 3, "\tY"]
        )
    )
)
def test_read_random_input_succeeds_or_names_file(read_content, format, parts):
    try:
        sentences = read_content("noise", "".join(parts), format=format)
    except RolecastError as error:
        assert "noise" in str(error)
    else:
        assert all(sentence.id for sentence in sentences)
