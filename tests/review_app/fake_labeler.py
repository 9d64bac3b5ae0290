"""A labeler that trains instantly: it memorizes target words, and labels the first word's role."""

import os
import re
import time
from dataclasses import replace
from functools import partial

from rolecast import Annotation, Role, Sentence, formats
from rolecast.model import Model
from rolecast.review_app.worker import BackgroundTrainingConfig

CORPUS = [
    *("Ann sang.", "Bob danced.", "Cy hummed.", "It rained."),
    *("Di sang.", "Ed danced and sang.", "Flo hummed.", "Gus hummed twice."),
]


class FakeLabeler:
    def __init__(self, examples):
        self.seeds = {
            example.words(seed.target): seed for example in examples for seed in example.annotations
        }
        for example in examples:
            for spans, frame in example.rejected:
                seed = self.seeds.get(example.words(spans))
                if seed and seed.frame == frame:
                    del self.seeds[example.words(spans)]

    def likely_words(self):
        return []

    def predict(self, sentences, given):
        return [
            replace(sentence, annotations=list(self._iter_annotations(sentence.text)))
            for sentence in sentences
        ]

    def save(self, directory):
        frames = {seed.frame for seed in self.seeds.values()}
        if "Hanging" in frames:
            time.sleep(600)
        (directory / "words.txt").write_text(" ".join(sorted(self.seeds)))

    def _iter_annotations(self, text):
        for match in re.finditer(r"\w+", text):
            if seed := self.seeds.get(match[0]):
                role = Role(seed.roles[0].name, ((0, text.index(" ")),))
                for frame in seed.frame.split("+"):  # "A+B" predicts two frames on one word
                    yield Annotation(frame, (match.span(),), (role,), confidence=0.5)


def fit_model(examples):
    """Train the labeler. Some frame names trigger failures."""
    frames = {seed.frame for example in examples for seed in example.annotations}
    if "Crashing" in frames:
        os._exit(1)
    if "Threads" in frames:
        raise ValueError(f"{os.environ['OMP_NUM_THREADS']} threads")
    if "SlowFold" in frames and len(examples) < 5:  # true of a fold, and not of all five seeds
        time.sleep(600)
    if "Failing" in frames:
        raise ValueError("training failed")
    return Model("fake", FakeLabeler(examples))


def build_corpus():
    return [Sentence(text, str(index)) for index, text in enumerate(CORPUS)]


def build_config(output_directory, seeds=()):
    read_corpus = partial(formats.read, build_corpus())
    output_prefix = output_directory / "corpus.txt"
    return BackgroundTrainingConfig(fit_model, read_corpus, output_prefix, list(seeds))
