import json
import pickle
import shutil

import pytest
import spacy
from spacy import displacy
from spacy.tokens import Doc, DocBin

pytestmark = pytest.mark.slow

TEXT = "It was late. Zoë fried two eggs. Bo sliced the cheese."
FRIED = ("Cooking", "fried", {"Cook": "Zoë", "Food": "two eggs"})
SLICED = ("Cutting", "sliced", {"Cutter": "Bo", "Item": "the cheese"})


def build_pipeline(model):
    nlp = spacy.blank("en")
    nlp.add_pipe("rolecast", config={"model": str(model)})
    return nlp


@pytest.fixture(scope="module")
def nlp(kitchen_model):
    return build_pipeline(kitchen_model)


def get_frames(doc):
    return [
        (
            frame.name,
            frame.target[0].text,
            {name: spans[0].text for name, spans in frame.roles.items()},
        )
        for frame in doc._.frames
    ]


def test_saved_pipeline_includes_model_without_user_files(kitchen_model, tmp_path):
    shutil.copytree(kitchen_model, tmp_path / "model")
    (tmp_path / "model" / ".env").write_text("private")
    build_pipeline(tmp_path / "model").to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "model")
    loaded = spacy.load(tmp_path / "pipeline")
    loaded.add_pipe("sentencizer", first=True)
    assert list(map(get_frames, loaded.pipe(["", TEXT, " "]))) == [[], [FRIED, SLICED], []]
    assert not list((tmp_path / "pipeline").rglob(".env"))


def test_component_adds_spans_for_displacy_and_keeps_other_spans(nlp):
    doc = nlp.make_doc("Zoë fried two eggs.")
    doc.spans["sc"] = [doc.char_span(0, 3, "PERSON")]
    doc = nlp(nlp(doc))
    assert [(span.label_, span.text) for span in doc.spans["sc"]] == [
        ("PERSON", "Zoë"), ("Cooking", "fried"), ("Cook", "Zoë"), ("Food", "two eggs"),
    ]  # fmt: skip
    assert "Cooking" in displacy.render(doc, style="span")


def test_frames_survive_serialization(nlp):
    doc = nlp(TEXT)
    record = json.loads(json.dumps(doc.to_json(underscore=["frames"])))
    stored = DocBin(docs=[doc], store_user_data=True).to_bytes()
    [from_bin] = DocBin(store_user_data=True).from_bytes(stored).get_docs(nlp.vocab)
    for copy in (
        Doc(nlp.vocab).from_json(record),
        Doc(nlp.vocab).from_bytes(doc.to_bytes()),
        from_bin,
    ):
        assert get_frames(copy) == [FRIED, SLICED]
        assert len(copy.spans["sc"]) == 6


def test_frames_follow_words_when_docs_are_sliced_and_joined(nlp):
    doc = nlp(TEXT)
    assert get_frames(Doc.from_docs([nlp("Bo sliced the cheese."), doc])) == [SLICED, FRIED, SLICED]
    late, fried, sliced, sliced_mid_sentence = (
        doc[start:end].as_doc(copy_user_data=True)
        for start, end in ((0, 4), (4, 9), (9, 14), (5, 9))
    )
    assert list(map(get_frames, (late, fried, sliced))) == [[], [FRIED], [SLICED]]
    assert get_frames(Doc.from_docs([sliced, late, fried])) == [SLICED, FRIED]
    assert get_frames(Doc.from_docs([late, sliced_mid_sentence])) == [
        ("Cooking", "fried", {"Food": "two eggs"})
    ]


def test_doc_saved_by_first_release_keeps_frames(nlp):
    doc = nlp.make_doc("Zoë fried two eggs.")
    doc.user_data["rolecast"] = [
        ("Cooking", [(4, 9)], [("Cook", [(0, 3)]), ("Food", [(10, 18)])], 1)
    ]
    assert get_frames(Doc(nlp.vocab).from_bytes(doc.to_bytes())) == [FRIED]


def test_pickled_component_excludes_model(nlp):
    """`nlp.pipe(n_process=2)` pickles the component where processes are spawned."""
    nlp(TEXT)
    payload = pickle.dumps(nlp.get_pipe("rolecast"))
    assert len(payload) < 1_000
    assert get_frames(pickle.loads(payload)(nlp.make_doc(TEXT))) == [FRIED, SLICED]


def test_component_loads_bundled_model_by_name():
    assert get_frames(build_pipeline("propbank")("Ann sold the van.")) == [
        ("sell.01", "sold", {"ARG0": "Ann", "ARG1": "the van"})
    ]
