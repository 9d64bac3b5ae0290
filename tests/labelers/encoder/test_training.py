"""Training the encoder labeler from scratch on a tiny encoder, and saving the result."""

from dataclasses import replace

import pytest
import torch
from encoders import (
    PATTERNS,
    SEEDS,
    build_seeds,
    extract_labels,
    get_tiny_model,
    read_files,
    replace_annotations,
    train_tiny_model,
    write_encoder,
)

import rolecast
from rolecast import Annotation, Role, RolecastError, Sentence
from rolecast.labelers.encoder.training import modules, roles

pytestmark = pytest.mark.slow

HEADS = replace_annotations(
    rolecast.read(["[mia]Agent [gave]*Giving a [book]Theme"]), heads_only=True
)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("given", ["frames", "targets"])
def test_train_fits_every_annotation_pattern(pattern, given):
    seeds = build_seeds(pattern)
    assert extract_labels(get_tiny_model().label(seeds, given)) == extract_labels(seeds)


def test_predict_separates_fillers_and_merges_discontinuous_spans():
    inputs = [build_seeds("several fillers")[0], build_seeds("discontinuous role")[0]]
    meeting, saying = (
        sentence.annotations[0] for sentence in get_tiny_model().label(inputs, "frames")
    )
    assert [(role.name, len(role.spans)) for role in meeting.roles] == [("Party", 1), ("Party", 1)]
    assert [len(role.spans) for role in saying.roles if role.name == "Message"] == [2]


def test_save_includes_local_encoder_and_round_trips(tmp_path):
    get_tiny_model().save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} == {
        ".json",
        ".md",
        ".safetensors",
        ".onnx",
    }
    loaded = rolecast.load(tmp_path / "model")
    for given in (None, "targets", "frames"):
        assert loaded.label(SEEDS, given) == get_tiny_model().label(SEEDS, given)
    loaded.save(tmp_path / "again")
    assert read_files(tmp_path / "again") == read_files(tmp_path / "model")


@pytest.mark.parametrize("name", ["core.safetensors", "frames.json", "roles.onnx", "encoder.onnx"])
def test_load_rejects_damaged_file(name, tmp_path):
    get_tiny_model().save(tmp_path / "model")
    path = tmp_path / "model" / name
    path.write_bytes(path.read_bytes()[:-2] + b"xx")
    with pytest.raises(RolecastError, match=f"damaged: {name}"):
        rolecast.load(tmp_path / "model")


def test_train_is_deterministic_for_a_random_seed(tmp_path):
    for name, seed in (("first", 0), ("second", 0), ("other", 1)):
        train_tiny_model(SEEDS, tmp_path / name, steps=3, seed=seed)
    assert read_files(tmp_path / "first") == read_files(tmp_path / "second")
    assert read_files(tmp_path / "first") != read_files(tmp_path / "other")


def test_train_inherits_frames_without_modifying_initial_model(tmp_path):
    get_tiny_model().save(tmp_path / "before")
    new_seeds = list(rolecast.read(["[mia]Agent [took]*Fetching [a book]Item [from sam]Source"]))
    finetuned = rolecast.train(new_seeds, start=get_tiny_model(), steps=40)
    assert extract_labels(finetuned.label(new_seeds, "frames")) == extract_labels(new_seeds)
    assert (
        finetuned.label(build_seeds("several fillers"), "targets")[0].annotations[0].frame
        == "Meeting"
    )
    get_tiny_model().save(tmp_path / "after")
    assert read_files(tmp_path / "before") == read_files(tmp_path / "after")


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_train_converges_in_float32_and_bfloat16(has_bfloat16, monkeypatch):
    dtypes = set()

    def record_dtype(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and module.out_features == 1:
            dtypes.add(output.dtype)

    monkeypatch.setattr(modules, "_has_bfloat16", lambda: has_bfloat16)
    # oneDNN has no LSTM in bfloat16 for a processor that lacks it.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    with torch.nn.modules.module.register_module_forward_hook(record_dtype):
        model = train_tiny_model(SEEDS[:1], steps=20)
    assert (torch.bfloat16 in dtypes) == has_bfloat16
    assert extract_labels(model.label(SEEDS[:1], "frames")) == extract_labels(SEEDS[:1])


def test_save_handles_lstm_weights_that_share_a_buffer(monkeypatch, tmp_path):
    """On a GPU, cuDNN stores an LSTM's weights as views of one buffer."""
    lstms = []

    class FlattenedNetwork(roles.RoleNetwork):
        def __init__(self, config):
            super().__init__(config)
            for lstm in (layer for layer in self.modules() if isinstance(layer, torch.nn.LSTM)):
                weights = list(lstm.parameters())
                buffer = torch.cat([weight.detach().flatten() for weight in weights])
                views = buffer.split([weight.numel() for weight in weights])
                for weight, view in zip(weights, views, strict=True):
                    weight.data = view.view_as(weight)
                lstms.append(lstm)

    expected_model = rolecast.train(SEEDS, start=get_tiny_model(), steps=3)
    monkeypatch.setattr(roles, "RoleNetwork", FlattenedNetwork)
    rolecast.train(SEEDS, tmp_path / "model", start=get_tiny_model(), steps=3)
    buffers = [
        {weight.untyped_storage().data_ptr() for weight in lstm.parameters()} for lstm in lstms
    ]
    assert {len(pointers) for pointers in buffers} == {1}
    assert rolecast.load(tmp_path / "model").label(SEEDS, "frames") == expected_model.label(
        SEEDS, "frames"
    )


def test_train_from_scratch_on_heads_predicts_heads():
    predictions = train_tiny_model(HEADS, steps=20).label(
        replace_annotations(HEADS, heads_only=False), "frames"
    )
    assert extract_labels(predictions) == extract_labels(HEADS)
    assert predictions[0].annotations[0].heads_only


def test_train_ignores_roles_of_annotations_with_unknown_roles():
    seeds = SEEDS[:1]
    without_roles = replace_annotations(seeds, roles=(), roles_unknown=True) * 10
    assert extract_labels(
        train_tiny_model(seeds + without_roles, steps=20).label(seeds, "frames")
    ) == extract_labels(seeds)


def test_train_prefers_gold_label_to_pseudo_label():
    seeds = SEEDS[:1]
    pseudo_labeled = replace_annotations(seeds, frame="Taking", confidence=0.9) * 10
    assert extract_labels(
        train_tiny_model(seeds + pseudo_labeled, steps=20).label(seeds, "targets")
    ) == extract_labels(seeds)


@pytest.mark.parametrize("model_type", ["roberta", "distilbert"])
def test_train_supports_other_encoder_architectures(model_type, tmp_path):
    encoder = write_encoder(tmp_path, model_type, max_position_embeddings=40)
    model = rolecast.train(SEEDS[:1], encoder=encoder, steps=20)
    long_sentences = list(rolecast.read(["the old map , " * 20 + "[mia]Agent [gave]*Giving"]))
    assert extract_labels(model.label(SEEDS[:1], "frames")) == extract_labels(SEEDS[:1])
    past_max_length = [
        replace(long_sentences[0], text=long_sentences[0].text.replace("gave", "took")),
        long_sentences[0],
    ]
    took, gave = model.labeler.embed_targets(past_max_length)
    assert took @ gave < 0.99


def test_train_rejects_invalid_input(tmp_path):
    wordless_target = Sentence(
        "  mia", annotations=[Annotation("A", ((0, 1),), (Role("B", ((2, 5),)),))]
    )
    damaged = write_encoder(tmp_path / "damaged")
    (tmp_path / "damaged" / "model.safetensors").write_bytes(b"truncated")
    for seeds, options, message in [
        ([wordless_target], {}, "no target covers a word"),
        (SEEDS, {"encoder": str(tmp_path)}, "Could not load the encoder"),
        (SEEDS, {"encoder": str(tmp_path / "missing")}, "Could not load the encoder"),
        (SEEDS, {"encoder": damaged}, "Could not load the encoder"),
        (SEEDS, {"steps": 0}, "1 or more"),
        (SEEDS, {"seed": -1}, "seed"),
        (SEEDS, {"start": get_tiny_model(), "encoder": damaged}, "its own encoder"),
    ]:
        with pytest.raises(RolecastError, match=message):
            rolecast.train(seeds, **options)


@pytest.mark.slow
def test_student_confidence_has_range_of_teacher():
    pseudo_labeled = []
    for index, seed in enumerate(SEEDS[:9] * 10):
        variant = replace(seed, text=seed.text + " ." * (1 + index // 9))
        pseudo_labeled += replace_annotations([variant], confidence=0.2 + 0.7 * index / 89)
    model = train_tiny_model(SEEDS[:9] + pseudo_labeled, steps=30)
    predictions = model.predict(pseudo_labeled)
    confidences = [item.confidence for sentence in predictions for item in sentence.annotations]
    assert min(confidences) == pytest.approx(0.2, abs=0.1)
    assert max(confidences) == pytest.approx(0.9, abs=0.1)
