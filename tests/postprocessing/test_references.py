import csv
import re
from dataclasses import replace

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecast
from rolecast import Annotation, Model, Role, Sentence, inference
from rolecast.experiments.coreference_data import GoldAnaphor, GoldDocument
from rolecast.experiments.references import score_references
from rolecast.review_app.worker import BackgroundTrainingConfig, _Session

LEAD = "Marit Oduya was a Norwegian chemist. "
BIOGRAPHY = "Clark Ashton Smith\n\nClark Ashton Smith (1893–1961) was a poet. He wrote tales. "
ARTICLE = (
    "Alan Turing\n\nAlan Turing was a mathematician. Turing studied logic in Cambridge. "
    "He built a machine. He wrote a famous paper. "
)


class PhraseLabeler:
    """Labels each match of a pattern as a filler."""

    def __init__(self, pattern):
        self.pattern = pattern

    def predict(self, sentences, given):
        return [replace(sentence, annotations=self._annotate(sentence)) for sentence in sentences]

    def save(self, directory):
        (directory / "pattern.txt").write_text(self.pattern)

    def _annotate(self, sentence):
        matches = re.finditer(self.pattern, sentence.text)
        roles = tuple(Role("Agent", (match.span(),), confidence=1) for match in matches)
        return [Annotation("Event", ((0, 1),), roles, confidence=1)] if roles else []


def build_model(pattern):
    return Model("phrases", PhraseLabeler(pattern))


def list_referents(sentences):
    return [
        role.referent
        for sentence in sentences
        for annotation in sentence.annotations
        for role in annotation.roles
    ]


def resolve_last(text, filler):
    """Return the name that the last occurrence of `filler` refers to, or None."""
    referent = list_referents([build_model(rf"\b{re.escape(filler)}(?!\w)")(text)])[-1]
    assert referent is None or text[slice(*referent.span)] == referent.text
    return referent and referent.text


@pytest.mark.parametrize(
    ("text", "filler", "expected"),
    [
        ("Alan Turing was a logician. Turing died in 1954.", "Turing", "Alan Turing"),
        ("Alan Turing was a logician. It was written by Turing.", "by Turing", "Alan Turing"),
        ("Alan Turing was a logician. Turing's paper appeared.", "Turing's", "Alan Turing"),
        ("US President Barack Obama spoke. Then Mr. Obama left.", "Mr. Obama", "Barack Obama"),
        (
            "The deal with Kestrel Systems Inc. closed. Kestrel grew.",
            "Kestrel",
            "Kestrel Systems Inc.",
        ),
        (
            "The World Health Organization (WHO) met. The WHO agreed.",
            "The WHO",
            "World Health Organization",
        ),
        (
            "Ludwig van Beethoven wrote the piece. Beethoven was deaf.",
            "Beethoven",
            "Ludwig van Beethoven",
        ),
        ("Alan Turing\n\nHis father was Julius Turing. Turing ran.", "Turing", "Alan Turing"),
        (BIOGRAPHY + "Smith married in 1954.", "Smith", "Clark Ashton Smith"),
        ("Julius Turing and Alan Turing met. Turing ran.", "Turing", None),
        ("Alan Turing was a logician. Mrs. Turing wrote a book.", "Mrs. Turing", None),
        ("George Washington spoke. The army met in Washington.", "in Washington", None),
        ("The team flew to South Africa. Africa is large.", "Africa", None),
        ("The flight was with Japan Airlines. Japan is far.", "Japan", None),
        ("Cray\n\nCray was founded by Seymour Cray. Cray grew.", "Cray", None),
        ("John Quincy Adams was the son of John Adams.", "John Adams", None),
        ("The prize went to Marit Oduya, who thanked the jury.", "who", "Marit Oduya"),
        ("They sued Kestrel Systems, which denied the claim.", "which", "Kestrel Systems"),
        ("They met the son of John Adams, who was a lawyer.", "who", None),
    ],
)
def test_short_names_and_relative_pronouns(text, filler, expected):
    assert resolve_last(text, filler) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "filler", "expected"),
    [
        (LEAD + "She won the prize in 1911.", "She", "Marit Oduya"),
        (LEAD + "Oduya sold her patent in 1911.", "her", "Marit Oduya"),
        (LEAD + "Oduya taught herself Greek.", "herself", "Marit Oduya"),
        (ARTICLE + "He worked on the problem for a long time. " * 25, "He", "Alan Turing"),
        (
            "Kestrel Systems is a software company. The company was sold in 2004.",
            "The company",
            "Kestrel Systems",
        ),
        (BIOGRAPHY + "Smith found a home that was an escape. She died in 1964.", "She", None),
        ("The price rose in the spring. He sold the farm.", "He", None),
        ("Ann Lee and Bob Ray met in the spring. They married.", "They", None),
        ("Marit Oduya er kjemiker og bor i Oslo. Marit Oduya arbeider her hver dag.", "her", None),
    ],
)
def test_pronouns_and_definite_phrases(text, filler, expected):
    assert resolve_last(text, filler) == expected


def test_references_do_not_cross_documents(tmp_path):
    texts = ["Alan Turing was a logician.", "Turing died in the summer."]
    (tmp_path / "joined.txt").write_text(" ".join(texts))
    (tmp_path / "split.txt").write_text("".join(f"<doc>\n{text}\n</doc>\n" for text in texts))
    model = build_model("^Turing")
    assert list_referents(model.label(tmp_path / "joined.txt"))[0].span == (0, 11)
    assert list_referents(model.label(tmp_path / "split.txt")) == [None]
    assert list_referents(model.pipe(texts)) == [None]


def test_references_can_be_disabled():
    model = build_model("^Turing")
    assert list_referents([model(ARTICLE)]) != [None]
    assert list_referents([model(ARTICLE, references=False)]) == [None]


@pytest.mark.slow
def test_chunk_size_does_not_change_referents(tmp_path, monkeypatch):
    path = tmp_path / "article.txt"
    path.write_text(ARTICLE + "The weather was cold that year. " * 700 + "Turing left. He ran.")
    model = build_model(r"^Turing|\bHe\b")
    expected = list_referents([model(path.read_text())])
    assert expected[-2].text == "Alan Turing"
    for size in (1, 3, 500):
        monkeypatch.setattr(inference, "DEFAULT_BATCH_SIZE", size)
        assert list_referents(rolecast.label(model, path)) == expected


WORDS = [
    *("Ann Lee", "Lee", "Mr.", "King", "of", "the", "The", "he", "She", "who", ",", ".", "\n\n"),
    *("(", "J.", "Jr.", "van", "&", "Inc.", "May", "É", "'s", '"', "III", "company"),
]


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.sampled_from(WORDS), max_size=25))
def test_referent_span_matches_its_text(words):
    text = "This is the story. " + " ".join(words)
    for referent in filter(None, list_referents([build_model(r"the company|\w+")(text)])):
        assert text[slice(*referent.span)] == referent.text


@pytest.mark.slow
def test_label_command_resolves_references_by_default(run_cli, tmp_path):
    (tmp_path / "in.txt").write_text(LEAD + "She won the prize in 1911.")
    assert '"referent"' in run_cli("label", "propbank:fast", "in.txt").stdout
    assert '"referent"' not in run_cli("label", "propbank:fast", "in.txt", "--no-references").stdout


@pytest.mark.slow
@pytest.mark.parametrize("has_sentences", [False, True])
def test_component_resolves_references_within_each_doc(has_sentences):
    nlp = spacy.blank("en")
    if has_sentences:
        nlp.add_pipe("sentencizer")
    nlp.add_pipe("rolecast", config={"model": "propbank"})
    first, second = nlp.pipe([LEAD + "She won the prize.", "She won the prize."])
    assert first._.frames[-1].referents == {"ARG0": [first[:2]]}
    assert second._.frames[-1].referents == {}


def test_benchmark_counts_wrong_and_missing_referents():
    text = "Ann met Eva. She ran. She sat. She left."
    anaphors = [GoldAnaphor((start, start + 3), [(0, 3)], []) for start in (13, 22, 31)]
    referents = [rolecast.Referent("Ann", (0, 3), 1), rolecast.Referent("Eva", (8, 11), 1), None]
    roles = tuple(
        Role("Agent", (anaphor.span,), referent=referent)
        for anaphor, referent in zip(anaphors, referents, strict=True)
    )
    result = Sentence(text, annotations=[Annotation("Event", ((4, 7),), roles)])
    metrics = score_references([GoldDocument(text, anaphors, "news")], [result])
    assert (metrics["he, she precision"], round(metrics["he, she recall"])) == (50, 33)


def test_review_table_has_referents(tmp_path):
    config = BackgroundTrainingConfig(
        lambda examples: build_model("^Turing"), lambda: rolecast.read([ARTICLE]), tmp_path, []
    )
    _Session(config).save_outputs([], [], tmp_path / "model", tmp_path / "events.csv")
    [row] = csv.DictReader((tmp_path / "events.csv").read_text("utf-8-sig").splitlines())
    assert (row["Agent"], row["Agent (value)"]) == ("Turing", "Alan Turing")
