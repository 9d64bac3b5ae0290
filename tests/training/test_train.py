"""`train`, with a labeler that records its training data and options."""

import pytest

import rolecast
from rolecast import Annotation, Role, RolecastError
from rolecast.labelers import LABELERS
from rolecast.labelers.predictions import strip_labels

SEEDS = ["[Ann]Cook [baked]*Cooking [a pie]Food.", "[We]Cook [baked]*Cooking [the rolls]Food."]


class RecordingLabeler:
    """Predicts Cooking for `baked` and `fried`, with the preceding text as the Cook."""

    def __init__(self, sentences, options):
        self.sentences = sentences
        self.options = options

    @classmethod
    def fit(cls, sentences, inventory, start, options):
        return cls(sentences, options)

    def predict(self, sentences, given):
        predictions = [strip_labels(sentence, None) for sentence in sentences]
        for sentence in predictions:
            if (start := max(map(sentence.text.find, ("baked", "fried")))) > 0:
                target, roles = ((start, start + 5),), (Role("Cook", ((0, start - 1),)),)
                sentence.annotations = [Annotation("Cooking", target, roles, confidence=0.9)]
        return predictions

    def likely_words(self):
        return ["bake", "fry"]


@pytest.fixture(autouse=True)
def recording_labeler_as_default(monkeypatch):
    monkeypatch.setitem(LABELERS, "encoder", f"{__name__}:RecordingLabeler")


@pytest.fixture
def corpus_options(tmp_path):
    cooks = ["The chef", "Her brother", "They", "The twins", "My aunt"]
    rows = [f"{cook} {verb} the fish." for cook in cooks for verb in ("baked", "fried")]
    (tmp_path / "corpus.csv").write_text("\n".join(["body", *rows, "The rain stopped."]))
    return {"corpus": [tmp_path / "corpus.csv"], "column": "body", "workers": 1}


@pytest.mark.slow
@pytest.mark.parametrize("fast", [False, True])
def test_train_with_corpus_omits_excluded_sentences(corpus_options, fast):
    exclude = iter(["They baked the fish."])
    student = rolecast.train(SEEDS, exclude=exclude, fast=fast, **corpus_options).labeler
    is_predicted = [
        [annotation.is_predicted for annotation in sentence.annotations]
        for sentence in student.sentences
    ]
    assert sorted(is_predicted) == [[], [False], [False], *[[True]] * 9]
    assert "They baked the fish." not in [sentence.text for sentence in student.sentences]
    assert (student.options.fast, student.options.afresh) == (fast, False)


@pytest.mark.slow
def test_train_selects_multilingual_base_for_cross_lingual_input(corpus_options, monkeypatch):
    multilingual_flags, original_fit = [], RecordingLabeler.fit

    def record_fit(sentences, inventory, start, options):
        multilingual_flags.append(options.multilingual)
        return original_fit(sentences, inventory, start, options)

    monkeypatch.setattr(RecordingLabeler, "fit", record_fit)
    german = [rolecast.Sentence("Meine Tante hat gestern einen Kuchen für die Nachbarn gebacken.")]
    rolecast.train(SEEDS, corpus=german, workers=1)
    rolecast.expand(SEEDS, german, workers=1)
    rolecast.train(SEEDS, **corpus_options)
    assert multilingual_flags == [True, True, True, False, False]
    with pytest.raises(RolecastError, match="fast=True requires English"):
        rolecast.train(SEEDS, corpus=german, fast=True, workers=1)


@pytest.mark.slow
def test_train_tree_labeler_learns_new_lemmas_from_default_teacher(corpus_options):
    [row] = rolecast.train(SEEDS, labeler="shared", **corpus_options)("Bo fried an egg.").rows()
    assert (row["frame"], row["Cook"]) == ("Cooking", "Bo")


def test_train_encoder_from_scratch_ignores_parser():
    options = rolecast.train(SEEDS, start="none", labeler="encoder", parser="x").labeler.options
    assert (options.afresh, options.parser) == (True, None)


def test_train_rejects_conflicting_options(corpus_options):
    with pytest.raises(RolecastError, match="fast=True requires corpus="):
        rolecast.train(SEEDS, fast=True)
    with pytest.raises(RolecastError, match="requires the encoder labeler, got 'shared'"):
        rolecast.train(SEEDS, fast=True, labeler="shared", **corpus_options)
    with pytest.raises(RolecastError, match="cannot start from"):
        rolecast.train(SEEDS, labeler="paper", start=rolecast.train(SEEDS))
