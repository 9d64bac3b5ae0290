"""Augmented sentences annotate the same words as their originals."""

import pytest
from encoders import extract_labels, replace_annotations
from hypothesis import given
from hypothesis import strategies as st

import rolecast
from rolecast import Annotation, Role, Sentence
from rolecast.pretraining.augmentation import (
    change_case,
    convert_to_imperative,
    remove_stranded_prepositions,
)


def parse_line(line):
    return replace_annotations(rolecast.read([line]), pos="VERB")[0]


def assert_equals_line(sentence, line):
    expected = parse_line(line)
    assert sentence.text == expected.text
    assert extract_labels([sentence]) == extract_labels([expected])


@pytest.mark.parametrize(
    ("variant", "line"),
    [
        (0, "[ana's son]A [sold]*F [the van]B"),
        (1, "[Ana's Son]A [Sold]*F [the Van]B"),
        (3, "[ANA'S SON]A [SOLD]*F [THE VAN]B"),
    ],
)
def test_change_case_applies_each_variant(variant, line):
    assert_equals_line(change_case(parse_line("[Ana's son]A [sold]*F [the van]B"), variant), line)


@given(st.text("aB ßİﬁŉ'", min_size=1), st.text("aB ßİ", min_size=1), st.integers(0, 3))
def test_change_case_preserves_offsets_when_letters_change_length(first, second, variant):
    target, role = ((0, len(first)),), ((len(first) + 1, len(first) + 1 + len(second)),)
    annotation = Annotation("F", target, (Role("A", role),))
    augmented = change_case(Sentence(f"{first} {second}", annotations=[annotation]), variant)
    assert augmented.annotations == [annotation]
    assert [augmented.words(spans).casefold() for spans in (target, role)] == [
        first.casefold(),
        second.casefold(),
    ]


@pytest.mark.parametrize(
    ("drop_determiner", "line"),
    [(False, "[Fry]*F [the eggs]B [in a pan]C."), (True, "[Fry]*F [eggs]B [in a pan]C.")],
)
def test_imperative_keeps_roles_after_verb(drop_determiner, line):
    sentence = parse_line("[Ana]A wants to [fry]*F [the eggs]B [in a pan]C, she says.")
    assert_equals_line(convert_to_imperative(sentence, drop_determiner=drop_determiner), line)


def test_imperative_keeps_discontinuous_target():
    sentence = parse_line("[We]A must [pick]*F [the keys]B [up]*F now.")
    assert_equals_line(
        convert_to_imperative(sentence, drop_determiner=True), "[Pick]*F [the keys]B [up]*F."
    )


@pytest.mark.parametrize("line", ["[Ana]A [fried]*F [eggs]B.", "[Ana]A wants to [sleep]*F."])
def test_imperative_requires_infinitive_followed_by_role(line):
    assert convert_to_imperative(parse_line(line), drop_determiner=False) is None


def test_remove_stranded_prepositions_keeps_single_span_roles():
    stranded = parse_line("[The van]A was [paid]*F [for]A [up]B [with]C.")
    assert_equals_line(
        remove_stranded_prepositions(stranded), "[The van]A was [paid]*F for [up]B [with]C."
    )
