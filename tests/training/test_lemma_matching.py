"""Finding lemmas in raw text."""

import pytest

from rolecast import Sentence
from rolecast.training.lemma_matching import LemmaMatcher


@pytest.mark.parametrize(
    ("language", "lemma", "text", "expected"),
    [
        ("en", "buy", "Bought, or buying?", ["Bought", "buying"]),
        ("en", "sing", "She was singing.", ["singing"]),
        ("en", "cut", "Cutting boards.", ["Cutting"]),
        ("en", "give up", "He gave it up, and gave thanks.", ["gave up"]),
        ("en", "die", "A diet.", []),
        ("zh", "收购", "公司收购了工厂。", ["收购"]),
    ],
)
def test_lemma_matcher_finds_inflected_forms(language, lemma, text, expected):
    targets = LemmaMatcher([lemma], language).find_targets(text)
    assert [Sentence(text).words(target) for target, _ in targets] == expected
