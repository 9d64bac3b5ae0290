"""Write the `*-0.2.0*` fixtures. Run in this directory, with release 0.2.0 (c0dea79) installed.

The networks are narrowed to keep the files small. The file layout is the release's own.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from rolecast.labelers.trees.shared import frame_model, role_model
from rolecast.records.graph import Graph

import rolecast
from rolecast import Annotation, Negative, Role, Sentence
from rolecast.labelers.trees import finder, labeler

SCHEDULES = {
    finder: ["_RECIPE"],
    frame_model: ["FIT", "SENSES"],
    role_model: ["ARGUMENTS", "BOUNDARIES"],
}


def shrink_networks():
    for module, names in SCHEDULES.items():
        for name in names:
            setattr(module, name, replace(getattr(module, name), width=8, members=1))
    labeler.pretrained = lambda name, parser: None  # no word vectors


def build_training_data():
    """Seeds, an ambiguous lemma, a pseudo-label and a negative: each fills a part of the model."""
    extra = [
        "[sam]Heater [baked]*Heating [in the sun]Place",
        "[mia]Cook [fried]*Cooking [a fish]Food",
    ]
    ambiguous, pseudo_labeled = rolecast.read(extra)
    pseudo_labeled.annotations[0].confidence = 0.9
    negative = Sentence("the map gave way", rejected=[Negative(((8, 12),))])
    return [*rolecast.read("seeds.txt"), ambiguous, pseudo_labeled, negative]


def build_sentence_with_every_field():
    roles = (
        Role("Cook", ((0, 3),), extra={"note": "name"}, confidence=0.75),
        Role("Food", ((10, 14), (15, 20)), rank=2),
        Role("Place"),
    )
    annotation = Annotation(
        "Cooking", ((4, 9),), roles, "bake", "VERB", heads_only=True, roles_unknown=True,
        confidence=0.5, source={"seed": "s1"}, extra={"batch": 7}, factuality="possible",
    )  # fmt: skip
    graph = Graph(
        "ud",
        [(0, 3), (4, 9), (10, 14), (15, 20)],
        ["Zoë", "bake", "warm", "roll"],
        ["PROPN", "VERB", "ADJ", "NOUN"],
        ["NNP", "VBD", "JJ", "NNS"],
        ["Number=Sing", "Tense=Past", "Degree=Pos", "Number=Plur"],
        heads=[1, -1, 3, 1],
        relations=["nsubj", "root", "amod", "obj"],
    )
    rejected = [Negative(((15, 20),), "Moving"), Negative(((10, 14),))]
    extra = {"page": 3, "tree": "oak"}
    return Sentence("Zoë baked warm rolls", "s2", [annotation], graph, True, extra, rejected)


def write_fixtures(temporary_directory):
    shrink_networks()
    sentences = build_training_data()
    for name in ("shared", "paper"):
        model = rolecast.train(sentences, temporary_directory / name, labeler=name)
        rolecast.write(model.label(sentences[9:18], "frames"), f"{name}-0.2.0-answers.jsonl")
        inputs = [Sentence(sentence.text) for sentence in sentences[-6:]]
        rolecast.write(model.label(inputs), f"{name}-0.2.0-raw.jsonl")
        shutil.make_archive(f"{name}-0.2.0-model", "zip", temporary_directory / name)
    rolecast.parse("corpus.txt", temporary_directory / "store")
    shutil.make_archive("store-0.2.0", "zip", temporary_directory / "store")
    rolecast.write([build_sentence_with_every_field()], "sentence-0.2.0.jsonl")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_fixtures(Path(directory))
