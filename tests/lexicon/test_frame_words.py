"""Synonyms and opposites from the bundled thesaurus."""

import pytest

from rolecast.lexicon.frame_words import find_frame_words
from rolecast.lexicon.thesaurus import Sense, Thesaurus


@pytest.mark.parametrize(
    ("seeds", "synonyms", "opposites"),
    [
        ("rise", "jump climb soar", "fall drop decline"),
        ("grow", "growth swell", "fall shrink"),
        ("marry", "wed marriage", "divorce"),
        ("hire", "recruit employ", "dismiss fire"),
        ("appoint", "appointment", "nominate dismiss"),
        ("win", "victory", "lose nominate"),
        ("buy", "purchase", "sell"),
        ("lend", "loan", "borrow"),
        ("improve", "ameliorate", "worsen"),
        ("import", "importation", "export"),
        ("sumoylate", "sumoylation autosumoylation", "desumoylate"),
        ("upregulate", "upregulation", "downregulate downregulation"),
        ("bake fry", "grill", ""),
        ("buy sell", "purchase auction", ""),
    ],
)
def test_find_frame_words_separates_synonyms_from_opposites(seeds, synonyms, opposites):
    words = find_frame_words(dict.fromkeys(seeds.split(), 1))
    assert words.synonyms.keys() >= set(synonyms.split())
    assert words.opposites.keys() >= set(opposites.split())
    assert words.synonyms.keys().isdisjoint(words.opposites)


def test_find_frame_words_omits_words_that_only_share_a_frame():
    assert find_frame_words({"marry": 1}).synonyms.keys().isdisjoint({"befriend", "date", "widow"})
    assert find_frame_words({"elect": 1}).synonyms.keys().isdisjoint({"mutiny", "depose"})


def test_cohesion_is_low_for_unrelated_seeds():
    assert find_frame_words({"rise": 2, "climb": 1, "jump": 1}).cohesion == 1
    assert find_frame_words({"wash": 1, "weigh": 1, "incubate": 1, "label": 1}).cohesion == 0.25


def test_thesaurus_round_trips(tmp_path):
    senses = [
        Sense({"open": 9, "open up": 4}, [], [], []),
        Sense({"unlock": 9}, [0], [], []),
        Sense({"close": 9}, [], [], [0]),
        Sense({"closure": 8}, [], [2], []),
    ]
    Thesaurus(senses).save(tmp_path)
    loaded = Thesaurus.load(tmp_path)
    assert loaded.senses == senses
    synonyms, opposites = loaded.find_relatives("close")
    assert (set(synonyms), set(opposites)) == ({"close", "closure"}, {"open", "open up", "unlock"})


@pytest.mark.parametrize(
    ("seed_counts", "expected"),
    [
        ({"win": 1, "receive": 1, "award": 1}, True),
        ({"wash": 2, "weigh": 1}, True),
        ({"wash": 1, "weigh": 1, "incubate": 1}, False),
    ],
)
def test_has_related_seeds(seed_counts, expected):
    assert find_frame_words(seed_counts).has_related_seeds is expected
