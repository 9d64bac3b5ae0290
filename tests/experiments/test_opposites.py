"""The opposites benchmark."""

from types import SimpleNamespace

import rolecast
from rolecast import Annotation, Sentence
from rolecast.experiments import opposites

FRAMES = {"rose": "Movement up gain", "fell": "Movement down loss"}


def test_opposites_experiment_scores_each_frame_against_the_other(monkeypatch, tmp_path):
    (tmp_path / "domains").mkdir()
    for part in ("train", "dev", "test"):
        sentences = [
            Sentence(f"Oil {verb} {index} {part}", annotations=[Annotation(frame, ((4, 8),))])
            for verb, frame in FRAMES.items()
            for index in range(12)
        ]
        rolecast.write(sentences, tmp_path / "domains" / f"crude-oil-{part}.jsonl.gz")

    def train(seeds, **_):
        assert len(seeds) == 10
        [verb] = {seed.words(seed.annotations[0].target) for seed in seeds}
        return SimpleNamespace(verb=verb)

    def predict(model, gold, given):
        """Mark the seeds' verb, and every verb of the sentences with the index 0, 1 or 2."""
        return [
            sentence
            if model.verb in sentence.text or int(sentence.text.split()[2]) < 3
            else Sentence(sentence.text)
            for sentence in gold
        ]

    monkeypatch.setattr(rolecast, "train", train, raising=False)
    monkeypatch.setattr(opposites.ExperimentRun, "load_or_train", lambda _, key, fit: fit())
    monkeypatch.setattr(opposites, "predict_annotations", predict)
    table = rolecast.experiment("opposites", tmp_path / "results", data_folder=tmp_path, draws=[0])
    assert table.count("| 100.0 | 25.0 |") == 3
