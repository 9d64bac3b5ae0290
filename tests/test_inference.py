import csv
import json
import subprocess
import sys
from pathlib import Path
from threading import Timer

import pytest
from toy import generate_treebank

import rolecast
from rolecast import RolecastError


@pytest.fixture(scope="module")
def toy_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy") / "model"
    rolecast.train(generate_treebank(8, 0), directory, labeler="shared")
    return directory


@pytest.mark.slow
def test_label_streams_output_for_each_stdin_line(kitchen_model):
    arguments = [sys.executable, "-m", "rolecast", "label", kitchen_model, "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        (watchdog := Timer(120, process.kill)).start()  # A failure must not hang the suite.
        records = []
        for line in ("Nothing is here.", "The dog sliced the dog."):
            print(line, file=process.stdin, flush=True)
            records.append(json.loads(process.stdout.readline()))
        # Close the consumer while the command is still waiting for input.
        process.stdout.close()
        print("Ann baked a pie.", file=process.stdin, flush=True)
        stderr = process.stderr.read()
        watchdog.cancel()
    assert "Traceback" not in stderr and "Fatal" not in stderr
    assert records[0]["annotations"] == []
    roles = records[1]["annotations"][0]["roles"]
    assert [role["spans"] for role in roles] == [[[0, 7]], [[15, 22]]]


@pytest.mark.slow
def test_label_to_events_keeps_input_columns(kitchen_model, tmp_path):
    (tmp_path / "in.csv").write_text("author,text\nzoe,It rained. Zoë baked a cake.\n")
    rolecast.label(
        kitchen_model, tmp_path / "in.csv", tmp_path / "out.csv", column="text", to="events"
    )
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as table:
        [row] = csv.DictReader(table)
    assert [row[key] for key in ("author", "target", "Cook", "Food")] == [
        "zoe",
        "baked",
        "Zoë",
        "a cake",
    ]


@pytest.mark.slow
def test_min_confidence_filters_annotations_and_roles(toy_model):
    gold = generate_treebank(40, 1)
    annotations = [sentence.annotations[0] for sentence in rolecast.label(toy_model, gold)]
    threshold = sorted(annotation.confidence for annotation in annotations)[20]
    filtered = list(rolecast.label(toy_model, gold, min_confidence=threshold))
    assert len(filtered) == 40
    assert [
        annotation.confidence for sentence in filtered for annotation in sentence.annotations
    ] == [annotation.confidence for annotation in annotations if annotation.confidence >= threshold]
    assert all(0 < role.confidence <= 1 for annotation in annotations for role in annotation.roles)

    class FixedLabeler:
        def predict(self, sentences, given):
            roles = tuple(
                rolecast.Role(str(confidence), ((0, 1),), confidence=confidence)
                for confidence in (0.4, 0.6, None)
            )
            annotation = rolecast.Annotation("F", ((2, 3),), roles, confidence=0.7)
            return [rolecast.Sentence("a b", annotations=[annotation])]

    [annotation] = rolecast.Model("", FixedLabeler())("a b", min_confidence=0.5).annotations
    assert [role.name for role in annotation.roles] == ["0.6", "None"]
    with pytest.raises(RolecastError, match=r"min_confidence must be in .*, got 80"):
        rolecast.label(toy_model, gold, min_confidence=80)


@pytest.mark.slow
def test_label_refuses_to_overwrite_inputs(toy_model, tmp_path):
    data = tmp_path / "data.jsonl"
    rolecast.write(generate_treebank(2, 1), data)
    for inputs, output in (((data,), data), ([str(data)], data), (data, toy_model / "model.json")):
        with pytest.raises(RolecastError, match="one of the inputs"):
            rolecast.label(toy_model, inputs, output, to="jsonl")


@pytest.mark.slow
def test_label_rerun_reuses_finished_chunks(toy_model, tmp_path, monkeypatch, isolated_cache):
    monkeypatch.setattr("rolecast.inference.DEFAULT_BATCH_SIZE", 2)
    gold, chunk_ids, predict = generate_treebank(10, 1), [], rolecast.Model.predict
    expected = list(rolecast.label(toy_model, gold, workers=1))

    def predict_and_interrupt(model, chunk, *arguments, **options):
        chunk_ids.append(chunk[0].id)
        if len(chunk_ids) == 3:
            raise KeyboardInterrupt
        return predict(model, chunk, *arguments, **options)

    monkeypatch.setattr(rolecast.Model, "predict", predict_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        rolecast.label(toy_model, gold, tmp_path / "out.jsonl", workers=1)
    rolecast.label(toy_model, gold, tmp_path / "out.jsonl", workers=1)
    assert chunk_ids == ["1-0", "1-2", "1-4", "1-4", "1-6", "1-8"]
    assert [sentence.annotations for sentence in rolecast.read(tmp_path / "out.jsonl")] == [
        sentence.annotations for sentence in expected
    ]
    assert not any((isolated_cache / "labelled").iterdir())


@pytest.mark.slow
def test_label_keeps_chunks_of_concurrent_run_into_same_output(
    toy_model, tmp_path, monkeypatch, isolated_cache
):
    monkeypatch.setattr("rolecast.inference.DEFAULT_BATCH_SIZE", 2)
    sentences, output = generate_treebank(6, 1), tmp_path / "out.jsonl"

    def iter_sentences_around_second_run():
        yield from sentences[:4]
        chunk_paths = set(isolated_cache.glob("labelled/*/*.json"))
        rolecast.label(toy_model, generate_treebank(2, 2), output, workers=1)
        assert len(chunk_paths) == 2 and all(path.exists() for path in chunk_paths)
        yield from sentences[4:]

    rolecast.label(toy_model, iter_sentences_around_second_run(), output, workers=1)
    assert [sentence.id for sentence in rolecast.read(output)] == [
        sentence.id for sentence in sentences
    ]
    assert not any((isolated_cache / "labelled").iterdir())


@pytest.mark.slow
def test_encoder_model_runs_without_parser_or_pytorch(tmp_path):
    rolecast.load(Path(__file__).parent / "released" / "encoder-model").save(tmp_path / "model")
    program = """if True:
        import sys, rolecast
        [sentence] = rolecast.label(sys.argv[1], "mia baked the keys.", workers=1)
        print(sentence.annotations[0].frame, *sys.modules)
    """
    arguments = [sys.executable, "-c", program, tmp_path / "model"]
    frame, *modules = subprocess.check_output(arguments, text=True).split()
    assert frame == "Cooking"
    assert not {"spacy", "numba", "scipy", "torch"} & set(modules)
