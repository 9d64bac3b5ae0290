"""Property test: fillers, spans, negatives and details survive every span-based format."""

from dataclasses import replace
from itertools import count, pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rolecast import Annotation, Role, Sentence
from rolecast.data.sentence import Negative
from rolecast.formats import read, write

WORDS = st.text("aZé🙂1,;-_=#*'[]\\<|>", min_size=1, max_size=3)
NAMES = st.sampled_from(["Agent", "Agent2", "ARG1", "C-ARG1", "go_up.01", "a\\", "कर्ता"])
CONFIDENCES = st.sampled_from([None, 0.25])
_output_ids = count()


@st.composite
def generate_sentence(draw):
    text, words = "", []
    for word in draw(st.lists(WORDS, min_size=1, max_size=8)):
        text += draw(st.sampled_from([" ", "", "  "])) if text else ""
        words.append((len(text), len(text) + len(word)))
        text += word
    targets = st.sets(st.sampled_from(words), min_size=1, max_size=2).map(sorted).map(tuple)
    annotations = []
    for target in sorted(draw(st.lists(targets, max_size=2, unique_by=lambda spans: spans[0]))):
        fillers = {}
        for start, end in pairwise(sorted(draw(st.sets(st.integers(0, len(words)))))):
            filler = fillers.setdefault((draw(NAMES), draw(st.booleans())), [])
            filler.append((words[start][0], words[end - 1][1]))
        roles = [
            Role(name, tuple(spans), confidence=draw(CONFIDENCES))
            for (name, _), spans in fillers.items()
        ]
        annotation = Annotation(draw(NAMES), target, tuple(roles), confidence=draw(CONFIDENCES))
        annotation.factuality = draw(st.sampled_from([None, "negated", "possible"]))
        annotations.append(annotation)
    rejected = draw(st.lists(st.builds(Negative, targets, NAMES | st.just("")), max_size=1))
    return Sentence(text, "s", annotations, rejected=rejected)


def extract_comparable_fields(sentence, *, with_details):
    annotations = [
        replace(annotation, roles=[replace(role, extra={}) for role in annotation.roles], extra={})
        if with_details
        else (
            annotation.frame,
            annotation.target,
            [(role.name, role.spans) for role in annotation.roles],
        )
        for annotation in sentence.annotations
    ]
    return sentence.text, annotations, sentence.rejected, sentence.all_targets


@pytest.mark.slow
@pytest.mark.parametrize(
    "format", ["conllu", "framenet", "brat", "webanno", "label-studio", "doccano"]
)
@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(written=st.lists(generate_sentence(), min_size=1, max_size=2))
def test_round_trip_preserves_annotations(tmp_path, format, written):
    for index, sentence in enumerate(written):
        sentence.extra = {"document": str(index)}  # brat does not store sentence boundaries.
    path = tmp_path / f"out{next(_output_ids)}"
    write(written, path, format=format)
    assert [
        extract_comparable_fields(sentence, with_details=format != "webanno")
        for sentence in read(path)
    ] == [
        extract_comparable_fields(sentence, with_details=format != "webanno")
        for sentence in written
    ]
