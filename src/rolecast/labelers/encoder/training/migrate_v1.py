"""Loading an encoder model of format version 1, whose networks are special cases of today's."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file

from rolecast.labelers.encoder.backbone import Backbone, EncoderFiles
from rolecast.labelers.encoder.bundled import load_bundled_base, load_bundled_frames
from rolecast.labelers.encoder.components import BaseModel, FrameModel, NetworkConfig
from rolecast.labelers.encoder.features import AUXILIARY_TASKS, FRAMENET
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.serialization import V1_SETTINGS_FILENAME
from rolecast.labelers.encoder.target_identification import CLOSED_LEXICON_BONUS, TargetIdentifier
from rolecast.labelers.encoder.training.export import export_encoder, export_role_network
from rolecast.labelers.encoder.training.modules import (
    RoleNetwork,
    build_label_features,
    build_vocabulary,
)
from rolecast.labelers.encoder.windows import normalize_lemma
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import FloatArray

_LISTED_WORD_LOGIT = 5.0  # version 1 treats every word of its lexicon as a target


def load_v1_model(directory: Path) -> tuple[BaseModel, FrameModel]:
    """Convert a stored model in memory.

    Args:
        directory: A model directory of format version 1.

    Returns:
        The equivalent base model and frames.
    """
    settings = json.loads((directory / V1_SETTINGS_FILENAME).read_bytes())
    tensors = load_file(directory / "encoder.safetensors")
    weights = {
        name.removeprefix("network."): value.float().numpy()
        for name, value in tensors.items()
        if name.startswith("network.")
    }
    recipe, frames = settings["recipe"], settings["labels"]["frames"]
    config = NetworkConfig(
        len(weights["centre"]), recipe["width"], recipe["role_width"], recipe["recurrent_layers"], 0
    )
    encoder_files = _convert_encoder(directory / "pretrained", tensors)
    base = BaseModel(
        backbone=Backbone(encoder_files, mean=weights["centre"], std=weights["spread"]),
        config=config,
        role_graph=export_role_network(config),
        role_weights={name: weights[name] for name in RoleNetwork(config).state_dict()},
        label_features=[],
        label_encoder={},
        sense_head=_convert_sense_head(weights, config.width),
        similarity_weights=load_bundled_base("english").similarity_weights,
    )
    name_vectors = weights["frame_readings"]
    frame_vectors = weights["frames.weight"] + name_vectors @ weights["to_reading.weight"]
    frame_weights = np.column_stack([frame_vectors, name_vectors @ weights["to_reading.bias"]])
    units = _convert_lexicon(settings["labels"]["lexicon"])
    identifier = TargetIdentifier(
        units, frame_weights, CLOSED_LEXICON_BONUS, auxiliary_lemmas=list(units.counts)
    )
    role_names = sorted({role for roles in frames.values() for role in roles})
    heads_only = settings["labels"]["heads_only"]
    labels = LabelSet(frames, discontinuous_roles=role_names, heads_only=heads_only)
    vectors = _convert_label_vectors(frames, weights)
    steps = settings["steps"]
    return base, FrameModel(labels, vectors, identifier, steps, likely_words=list(units.counts))


def _convert_encoder(config_directory: Path, tensors: dict[str, Any]) -> EncoderFiles:
    import transformers

    config = transformers.AutoConfig.from_pretrained(config_directory, local_files_only=True)
    auto_model: Any = transformers.AutoModel
    model = auto_model.from_config(config, attn_implementation="eager").float()
    model.pooler = None
    model.load_state_dict({name: tensors[f"backbone.model.{name}"] for name in model.state_dict()})
    tokenizer = transformers.AutoTokenizer.from_pretrained(config_directory, local_files_only=True)
    return export_encoder(model, tokenizer)


def _convert_sense_head(weights: dict[str, FloatArray], width: int) -> dict[str, FloatArray]:
    """Add an identity output layer, with a constant target logit."""
    output_width = width + len(AUXILIARY_TASKS)
    output_bias = np.zeros(output_width, np.float32)
    output_bias[width + FRAMENET] = _LISTED_WORD_LOGIT
    return {
        "hidden": weights["to_sense.0.weight"].T,
        "hidden_bias": weights["to_sense.0.bias"],
        "outputs": np.eye(width, output_width, dtype=np.float32),
        "output_bias": output_bias,
    }


def _convert_lexicon(lexicon: dict[str, dict[str, float]]) -> LexicalUnits:
    """Convert the keys `lemma sell`, and those like `form sold` that no lemma already matches."""
    inflections = load_bundled_frames("english", "framenet").identifier.lexical_units.inflections
    counts: dict[str, dict[str, float]] = {}
    for prefix in ("lemma ", "form "):
        converted = LexicalUnits(dict(counts), inflections)
        for key, frame_counts in lexicon.items():
            lemma = normalize_lemma(key.removeprefix(prefix))
            if key.startswith(prefix) and lemma and not converted.find_exact_lemmas(lemma.split()):
                counts[lemma] = frame_counts
    return LexicalUnits(counts, inflections)


def _convert_label_vectors(
    frames: dict[str, dict[str, str]], weights: dict[str, FloatArray]
) -> FloatArray:
    """Sum each label's feature embeddings, whose rows are in order of first occurrence."""
    frame_labels, role_labels, role_names = [], [], []
    for frame, core_types in frames.items():
        frame_features, role_features = build_label_features(core_types)
        frame_labels.append([f"frame {frame}", *frame_features])
        for role, features in role_features.items():
            role_labels.append([f"role {frame} {role}", *features])
            role_names.append(role)
    labels, embeddings = frame_labels + role_labels, weights["features.weight"]
    feature_ids = build_vocabulary(["", *(feature for label in labels for feature in label)])
    rows = [[feature_ids[feature] for feature in label] for label in labels]
    vectors = np.array([embeddings[label_rows].sum(0) for label_rows in rows])
    name_ids = build_vocabulary(role_names)
    name_vectors = weights["name_readings"][[name_ids[name] for name in role_names]]
    vectors[len(frames) :] += (
        name_vectors @ weights["from_name.weight"].T + weights["from_name.bias"]
    )
    return vectors
