"""Head words in CoNLL-2009 output."""

import pytest

import rolecast
from rolecast import RolecastError, conversion, formats

SEED = "[The old baker]Seller [sold]*Selling [fresh rye rolls]Goods."


def read_roles(path):
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]
    return [(row[1], row[14]) for row in rows if row[14] != "_"]


@pytest.mark.slow
def test_convert_marks_role_heads(tmp_path):
    conversion.convert(SEED, tmp_path / "out.conll2009")
    assert read_roles(tmp_path / "out.conll2009") == [("baker", "Seller"), ("rolls", "Goods")]


@pytest.mark.slow
def test_label_marks_role_heads(tmp_path, kitchen_model):
    text = "The old chef baked some bread."
    rolecast.label(kitchen_model, text, tmp_path / "out", to="conll2009", workers=1)
    assert read_roles(tmp_path / "out") == [("chef", "Cook"), ("bread", "Food")]


@pytest.mark.slow
def test_write_keeps_input_tokens(tmp_path):
    (sentence,) = formats.read(SEED)
    sentence.extra["tokens"] = ["The", "old baker", "sold", "fresh", "rye rolls", "."]
    conversion.write([sentence], tmp_path / "out", format="conll2009")
    assert read_roles(tmp_path / "out") == [("old baker", "Seller"), ("rye rolls", "Goods")]


@pytest.mark.slow
def test_convert_requires_parser_for_other_languages(tmp_path):
    german = "[Der alte Bäcker]Seller [verkaufte]*Selling [frische Brötchen]Goods an die Nachbarn."
    with pytest.raises(RolecastError, match="parser="):
        conversion.convert(german, tmp_path / "out.conll2009")
    with pytest.raises(RolecastError, match="has no tree"):
        formats.write(formats.read(SEED), tmp_path / "out.conll2009")
    assert not list(tmp_path.iterdir())


def test_convert_needs_no_parser_for_single_word_roles(tmp_path):
    conversion.convert(
        "[Jörg]Seller [verkaufte]*Selling [Brötchen]Goods.", tmp_path / "out.conll2009"
    )
    assert read_roles(tmp_path / "out.conll2009") == [("Jörg", "Seller"), ("Brötchen", "Goods")]
