"""Pretraining on toy datasets with a tiny encoder."""

from dataclasses import replace
from itertools import count, product

import pytest
import torch
from encoders import extract_labels, read_files, replace_annotations, write_encoder
from safetensors.torch import save_file

import rolecast
from rolecast import RolecastError
from rolecast.data.inventory import Frame, RoleType
from rolecast.data.sentence import compute_text_key
from rolecast.labelers.encoder.backbone import GRAPH_FILENAME, EncoderSpec, prepare_encoder
from rolecast.labelers.encoder.components import NetworkConfig
from rolecast.labelers.encoder.labeler import EncoderLabeler
from rolecast.labelers.encoder.serialization import load_base_model, load_frame_model
from rolecast.lexicon.lexical_units import Inflections
from rolecast.pretraining import builder, role_training
from rolecast.pretraining.builder import ModelBuilder, StudentBuilder, save_bundled_model
from rolecast.pretraining.data import Dataset, exclude_frames_and_lemmas
from rolecast.pretraining.recipes import Recipe, TrainingPhase

pytestmark = pytest.mark.slow

WIDTH = 96
NETWORK = NetworkConfig(WIDTH, 40, 16, recurrent_layers=1, word_layer_width=8)


def find_frame_name(stem, *, is_held_out):
    """Find a name whose hash does or does not hold the frame out for similarity fitting."""
    names = (f"{stem}{suffix}" for suffix in count())
    interval = builder._HELD_OUT_FRAME_INTERVAL
    return next(name for name in names if (compute_text_key(name) % interval == 0) == is_held_out)


def make_dataset(name, frames, roles):
    """Make a dataset in which both frames are senses of one verb."""
    fillers = list(product(["mia", "sam", "ann"], ["the keys", "a book", "the old map", "his hat"]))
    lines = [
        f"[{agent}]{roles[0]} [gave]*{{{frame}}} [{theme}]{roles[1]} {ending}"
        for frame, ending in zip(frames, ["to sam .", "up ."], strict=True)
        for agent, theme in fillers
    ]
    exemplars = replace_annotations(rolecast.read(lines), lemma="give", pos="VERB")
    full_text = [replace(sentence, all_targets=True) for sentence in exemplars]
    role_types = {role: RoleType("Core") for role in roles}
    inventory = {frame: Frame(role_types, "gave a book", [("give", "VERB")]) for frame in frames}
    return Dataset(name, inventory, full_text, exemplars, Inflections([], {"gave": ["give"]}))


FRAMES = [
    find_frame_name("Giving", is_held_out=True),
    find_frame_name("Quitting", is_held_out=False),
]
DATASETS = [
    make_dataset("framenet", FRAMES, ["Agent", "Theme"]),
    make_dataset("propbank", ["give.01", "give.02"], ["ARG0", "ARG1"]),
]


def make_phase(steps, **options):
    return TrainingPhase(steps, words_per_batch=60, **options)


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """A tiny recipe, with a cache that shares no encoders with the user's."""
    monkeypatch.setenv("ROLECAST_CACHE", str(tmp_path / "cache"))
    spec = EncoderSpec(write_encoder(tmp_path / "tiny", width=WIDTH), "main", 1)
    phases = make_phase(60), make_phase(6, learning_rate_scale=0.3, trains_encoder=True)
    return Recipe(spec, phases, 12, NETWORK)


def build_and_save(recipe, work_directory, output_directory):
    builder_class = StudentBuilder if recipe.is_student else ModelBuilder
    base, frame_models = builder_class(recipe, DATASETS, work_directory).build()
    save_bundled_model(base, frame_models, output_directory)


def assert_predicts_training_roles(directory):
    for dataset in DATASETS:
        frame_model = load_frame_model(directory / dataset.name)
        model = rolecast.Model("encoder", EncoderLabeler(load_base_model(directory), frame_model))
        gold = dataset.exemplars[::6]
        assert extract_labels(model.label(gold, "frames")) == extract_labels(gold)


def test_build_resumes_from_checkpoint_and_saves_loadable_model(recipe, monkeypatch, tmp_path):
    progress_values, sample_tasks = [], role_training._sample_tasks

    def interrupt_once(phase, progress, rng):
        progress_values.append(progress)
        if progress > 0.5 and not (tmp_path / "interrupted").exists():
            (tmp_path / "interrupted").touch()
            progress_values.clear()
            raise KeyboardInterrupt
        return sample_tasks(phase, progress, rng)

    monkeypatch.setattr(role_training, "_sample_tasks", interrupt_once)
    monkeypatch.setattr(role_training, "_CHECKPOINT_INTERVAL", 15)
    with pytest.raises(KeyboardInterrupt):
        build_and_save(recipe, tmp_path / "work/toy", tmp_path / "base")
    build_and_save(recipe, tmp_path / "work/toy", tmp_path / "base")
    assert progress_values[0] == 0.5
    assert_predicts_training_roles(tmp_path / "base")

    progress_values.clear()
    monkeypatch.delattr(builder, "train_sense_head")
    build_and_save(recipe, tmp_path / "work/toy", tmp_path / "rebuilt")
    assert not progress_values
    assert read_files(tmp_path / "rebuilt") == read_files(tmp_path / "base")


def test_build_rejects_checkpoint_with_other_parameters(recipe, tmp_path):
    save_file({"step": torch.tensor(60), "other": torch.zeros(1)}, tmp_path / "roles-1.safetensors")
    with pytest.raises(RolecastError, match="checkpoint of another architecture"):
        ModelBuilder(recipe, DATASETS, tmp_path).build()


def test_student_distills_english_model_and_stores_its_encoder(recipe, monkeypatch, tmp_path):
    english = tmp_path / "english"
    build_and_save(recipe, tmp_path / "work/english", english)
    monkeypatch.setattr(builder, "load_bundled_base", lambda _: load_base_model(english))
    monkeypatch.setattr(
        builder, "load_bundled_frames", lambda _, name: load_frame_model(english / name)
    )
    spec = EncoderSpec(write_encoder(tmp_path / "small", width=128), "main", 1)
    network = replace(NETWORK, encoder_width=128, word_layer_width=0)
    student = Recipe(spec, (make_phase(50, trains_encoder=True),), 12, network, is_student=True)
    build_and_save(student, tmp_path / "work/fast", tmp_path / "base")
    assert GRAPH_FILENAME in read_files(tmp_path / "base")
    assert_predicts_training_roles(tmp_path / "base")


def test_saved_backbone_matches_fine_tuned_encoder(recipe, tmp_path):
    spec = recipe.encoder._replace(int8=False)
    phases = (make_phase(10, learning_rate_scale=5, trains_encoder=True),)
    recipe = replace(recipe, encoder=spec, phases=phases)
    model_builder = ModelBuilder(recipe, DATASETS, tmp_path / "work")
    save_bundled_model(model_builder.build()[0], {}, tmp_path / "base")
    saved, texts = load_base_model(tmp_path / "base").backbone, ["mia gave a book"]
    expected = model_builder.encoder.encode_names(texts)
    saved_error = abs(saved.encode_names(texts) - expected).mean()
    error_without_adapter = abs(replace(saved, source=spec).encode_names(texts) - expected).mean()
    assert saved_error < error_without_adapter / 5


def test_prepare_encoder_reports_damaged_cache(recipe):
    (prepare_encoder(recipe.encoder) / GRAPH_FILENAME).write_bytes(b"truncated")
    with pytest.raises(RolecastError, match=r"damaged.*Delete"):
        prepare_encoder(recipe.encoder)


def test_exclude_frames_and_lemmas_removes_their_sentences():
    filtered = exclude_frames_and_lemmas(DATASETS[0], FRAMES[:1], [])
    sentences = filtered.full_text + filtered.exemplars
    frames = {annotation.frame for sentence in sentences for annotation in sentence.annotations}
    assert frames == set(filtered.inventory) == {FRAMES[1]}
    assert not exclude_frames_and_lemmas(DATASETS[1], [], ["give"]).exemplars
