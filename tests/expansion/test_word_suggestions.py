"""The words that `check` and `discover=True` suggest."""

import pytest

import rolecast

pytestmark = pytest.mark.slow

SEEDS = [
    "[Wages]Measure [rose]*Rise [by 2%]Amount.",
    "[Output]Measure [increased]*Rise [by 9%]Amount.",
    "[Demand]Measure [climbed]*Rise [by 5%]Amount.",
    "Profits [soared]*- in June.",
]
CORPUS = [
    f"{subject} {verb} by 3%."
    for subject in ("Rents", "Exports")
    for verb in ("rose", "jumped", "grew", "soared", "fell", "dropped", "decreased", "fluctuated")
]


def test_check_suggests_synonyms_only():
    words = {item.word for item in rolecast.check(SEEDS, CORPUS, workers=1).related}
    assert words and words <= {"jump", "grow"}


@pytest.mark.parametrize("options", [{"method": "paper"}, {"labeler": "shared"}])
def test_discover_proposes_synonyms_only(options):
    expanded = rolecast.expand(SEEDS, CORPUS, discover=True, workers=1, **options)
    lemmas = {annotation.lemma for sentence in expanded for annotation in sentence.annotations}
    assert lemmas and lemmas <= {"jump", "grow"}
