"""Invented suggestions in the format that `expand` writes."""

from rolecast import Annotation, Role, Sentence
from rolecast.formats.jsonl import to_record

BALL = "The ball thudded into the net."
EMOJI = "🎉 👩‍🚀 The old crate thudded onto the deck at dawn."
SALE = "Mira sold her bicycle."
TRAY = "The tray fell, hit the tiles and broke."


def find_spans(text, words):
    start = text.index(words)
    return ((start, start + len(words)),)


def build_seed(text, target, frame, lemma=None, **fillers):
    roles = tuple(Role(name, find_spans(text, words)) for name, words in fillers.items())
    return Sentence(text, annotations=[Annotation(frame, find_spans(text, target), roles, lemma)])


SEED = build_seed(
    "A branch thudded against the roof.",
    "thudded",
    "Impact",
    "thud",
    Impactor="A branch",
    Impactee="against the roof",
)


def build_suggestion(text, target, frame="Impact", lemma="thud", confidence=0.5, **fillers):
    sentence = build_seed(text, target, frame, lemma, **fillers)
    annotation = sentence.annotations[0]
    annotation.confidence = confidence
    annotation.source = {"seed": "s1", "score": 0.75, "rank": 1, "seed_sentence": to_record(SEED)}
    for role in annotation.roles:
        role.extra["origin"] = "projected"
    return sentence


def build_suggestions():
    return [
        build_suggestion(
            BALL, "thudded", confidence=0.6, Impactor="The ball", Impactee="into the net"
        ),
        build_suggestion(
            EMOJI, "thudded", confidence=0.29, Impactor="crate", Impactee="onto the deck"
        ),
        build_suggestion(SALE, "sold", "Selling", "sell", 0.9, Seller="Mira", Goods="her bicycle"),
    ]


def build_tray_suggestions():
    """Return two suggestions for one text, as separate sentences."""
    return [
        build_suggestion(TRAY, "fell", "Falling", "fall", Theme="The tray"),
        build_suggestion(TRAY, "hit", lemma="hit", Impactee="the tiles"),
    ]


def get_fillers(sentence, index=0):
    return {role.name: sentence.words(role.spans) for role in sentence.annotations[index].roles}


def get_targets(sentence):
    return [(seed.frame, sentence.words(seed.target)) for seed in sentence.annotations]
