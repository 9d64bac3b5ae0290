"""Inversion of spaCy's lemmatizers."""

from types import SimpleNamespace

import pytest

from rolecast.syntax.parser import DEFAULT_PARSER, load_parser
from rolecast.text.lemmatization import build_inflector


@pytest.mark.parametrize(
    ("lemma", "forms"),
    [
        ("give", "gave given giving gives"),
        ("thud", "thudded"),
        ("carry", "carries"),
        ("be", "is were"),
    ],
)
@pytest.mark.slow
def test_build_inflector_inverts_rules(lemma, forms):
    assert build_inflector(load_parser(DEFAULT_PARSER))(lemma) >= set(forms.split())


@pytest.mark.slow
def test_build_inflector_inverts_edit_trees():
    import spacy
    from spacy.training import Example

    nlp = spacy.blank("de")
    nlp.add_pipe("trainable_lemmatizer", config={"min_tree_freq": 1})
    doc = nlp.make_doc("gespielt ging Häuser")
    nlp.initialize(lambda: [Example.from_dict(doc, {"lemmas": ["spielen", "gehen", "Haus"]})])
    inflect = build_inflector(SimpleNamespace(nlp=nlp))
    assert "gemacht" in inflect("machen")
    assert "ging" in inflect("gehen")
    assert "mäuser" in inflect("maus")
