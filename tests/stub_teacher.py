"""A labeler with fixed predictions, and inputs for it."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from rolecast import Annotation, Role, Sentence, labelers

SEEDS = [
    "[Ann]Buyer [bought]*Trade the van.",
    "[Bo]Buyer [took]*Trade [over]*Trade the mill [on Monday]Time.",
]
CONFIDENCES = {
    "bought": 0.9,
    "kaufte": 0.9,
    "took": 0.8,
    "übernahm": 0.8,
    "leased": 0.7,
    "got": 0.1,
}


class StubLabeler:
    """Predicts the words in `CONFIDENCES` as targets, and the first word as their Buyer."""

    text_counts = None
    interrupt_after = None

    @classmethod
    def fit(cls, sentences, inventory, start, options):
        return cls()

    def predict(self, sentences, given):
        if self.interrupt_after is not None and self.text_counts.total() >= self.interrupt_after:
            raise KeyboardInterrupt
        self.text_counts.update(sentence.text for sentence in sentences)
        return [self._label(sentence, given) for sentence in sentences]

    def _label(self, sentence, given):
        words = list(re.finditer(r"\w+", sentence.text))
        if given:
            targets = [annotation.target for annotation in sentence.annotations]
        else:
            targets = [(word.span(),) for word in words if word[0] in CONFIDENCES]
        annotations = []
        for target in targets:
            roles = (Role("Buyer", (words[0].span(),)),)
            confidence = CONFIDENCES.get(sentence.words(target), 1)
            annotations.append(Annotation("Trade", target, roles, confidence=confidence))
        return replace(sentence, annotations=annotations)

    def likely_words(self):
        return ["buy", "take over", "lease"]

    def embed_targets(self, sentences):
        words = [
            sentence.words(annotation.target)
            for sentence in sentences
            for annotation in sentence.annotations
        ]
        return np.eye(2)[[int(word[:4] in ("took", "über")) for word in words]]

    def save(self, folder):
        (folder / "stub.json").write_text("{}")

    @classmethod
    def load(cls, folder):
        return cls()


def register_stub_labeler(monkeypatch):
    monkeypatch.setitem(labelers.LABELERS, "stub", f"{__name__}:StubLabeler")
    monkeypatch.setattr(StubLabeler, "text_counts", Counter())


def generate_corpus(**verb_counts):
    return [
        Sentence(f"They {verb.replace('_', ' ')} the farm with {index} cows.", f"{verb}-{index}")
        for verb, count in verb_counts.items()
        for index in range(count)
    ]


def count_verbs(sentences):
    return Counter(sentence.id.partition("-")[0] for sentence in sentences)
