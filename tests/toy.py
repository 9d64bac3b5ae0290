"""Inline parses, and a generated treebank of a free-order language with case-marked roles."""

import random

from rolecast import Annotation, Role, Sentence
from rolecast.data.sentence import Graph

VERBS = {"dona": "Giving", "sendi": "Giving", "porta": "Carrying", "trage": "Carrying"}
ROLES = {
    "Giving": {"Nom": "Donor", "Acc": "Theme", "Dat": "Recipient", "Loc": "Place"},
    "Carrying": {"Nom": "Agent", "Acc": "Theme", "Dat": "Goal", "Loc": "Place"},
}
CASES = {"Nom": ("s", "nsubj"), "Acc": ("m", "obj"), "Dat": ("i", "obl"), "Loc": ("t", "obl")}
NOUNS = [
    first + second
    for first in ("ka", "lu", "mi", "šo", "ve", "ņa")
    for second in ("ra", "no", "ti", "pū", "de")
]


def build_parsed_sentence(description, scheme="clearnlp", extra_edges=()):
    """Parse words of the form text/lemma/POS/head/relation, with 1-based heads."""
    rows = [[*word.split("/"), ""][:6] for word in description.split()]
    spans, start = [], 0
    for form, *_ in rows:
        spans.append((start, start + len(form)))
        start += len(form) + 1
    forms, lemmas, pos, heads, relations, morphs = map(list, zip(*rows, strict=True))
    heads = [int(head) - 1 for head in heads]
    graph = Graph(scheme, spans, lemmas, pos, pos, morphs, heads, relations, list(extra_edges))
    return Sentence(" ".join(forms), graph=graph)


def add_annotation(sentence, frame, target, **roles):
    def find_span(words):
        start = f" {sentence.text} ".index(f" {words} ")
        return start, start + len(words)

    spans = tuple(Role(name, (find_span(words),)) for name, words in roles.items())
    sentence.annotations.append(Annotation(frame, tuple(map(find_span, target.split("…"))), spans))
    return sentence


def get_role_fillers(sentence, annotation=None):
    roles = (annotation or sentence.annotations[0]).overt_roles
    return {role.name: sentence.words(role.spans) for role in roles}


def generate_treebank(count, seed, *, heads_only=False, verbs=VERBS):
    rng, sentences = random.Random(seed), []
    for index in range(count):
        verb = sorted(verbs)[index % len(verbs)]
        phrases = ["verb", "Nom", "Acc", *rng.sample(["Dat", "Loc"], rng.randrange(3))]
        rng.shuffle(phrases)
        lengths = [1 if phrase == "verb" else rng.choice([1, 2]) for phrase in phrases]
        root, words, fillers = sum(lengths[: phrases.index("verb")]) + 1, [], {}
        for phrase, length, noun in zip(phrases, lengths, rng.sample(NOUNS, 5), strict=False):
            if phrase == "verb":
                words.append(f"{verb}l/{verb}/VERB/0/root")
                continue
            suffix, relation = CASES[phrase]
            if length == 2:
                words.append(f"ta{suffix}/ta/DET/{len(words) + 2}/det")
            words.append(f"{noun}{suffix}/{noun}/NOUN/{root}/{relation}/Case={phrase}")
            determiner = f"ta{suffix} " * (length == 2 and not heads_only)
            fillers[ROLES[verbs[verb]][phrase]] = f"{determiner}{noun}{suffix}"
        sentence = add_annotation(
            build_parsed_sentence(" ".join(words), "ud"), verbs[verb], f"{verb}l", **fillers
        )
        sentence.id, sentence.annotations[0].heads_only = f"{seed}-{index}", heads_only
        sentences.append(sentence)
    return sentences
