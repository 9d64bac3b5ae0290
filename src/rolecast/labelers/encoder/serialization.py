"""Saving and loading an encoder labeler as JSON, safetensors and ONNX.

Every string key here is part of the stored format, and must not change.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from rolecast.labelers.encoder.backbone import (
    Backbone,
    EncoderFiles,
    EncoderSpec,
    read_encoder_files,
    write_encoder_files,
)
from rolecast.labelers.encoder.components import BaseModel, FrameModel, NetworkConfig
from rolecast.labelers.encoder.factuality import find_bundled_head
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.runtime import quantize_rows
from rolecast.labelers.encoder.target_identification import TargetIdentifier
from rolecast.labelers.encoder.target_scoring import DEFAULT_THRESHOLD, Prototypes, TargetClassifier
from rolecast.labelers.encoder.target_spans import Boundaries, SpanModel
from rolecast.labelers.encoder.target_vocabulary import TargetVocabulary
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import FloatArray

FRAMES_STEM = "frames"
V1_SETTINGS_FILENAME = "encoder.json"

_BASE_STEM = "core"
_ROLE_GRAPH_FILENAME = "roles.onnx"
_ADAPTER_FILENAME = "adapter.safetensors"
_SCALES_SUFFIX = ":scales"
_MAX_UNQUANTIZED_SIZE = 100_000  # elements of a table


def save_base_model(base: BaseModel, directory: Path, *, compact: bool = False) -> None:
    """Write the frame-independent weights.

    Args:
        base: The model.
        directory: An existing output directory.
        compact: Whether to store the weights as float16.
    """
    backbone, source, config = base.backbone, base.backbone.source, base.config
    encoder = None
    if isinstance(source, EncoderSpec):
        encoder = {
            "name": source.name,
            "revision": source.revision,
            "layers": source.layer_count,
            "eight_bits": source.int8,
        }
        if source.adapter:
            (directory / _ADAPTER_FILENAME).write_bytes(source.adapter)
    else:
        write_encoder_files(source, directory)
    (directory / _ROLE_GRAPH_FILENAME).write_bytes(base.role_graph)
    groups = {
        "roles": base.role_weights,
        "label_reader": base.label_encoder,
        "senses": base.sense_head,
        "factuality": base.factuality_head,
    }
    tensors = {
        f"{group}/{name}": value.astype(np.float16) if compact else value
        for group, weights in groups.items()
        for name, value in weights.items()
    }
    tensors |= {
        "centre": backbone.mean,
        "spread": backbone.std,
        "likeness": base.similarity_weights,
    }
    settings = {
        "encoder": encoder,
        "shape": {
            "encoder_width": config.encoder_width,
            "width": config.width,
            "role_width": config.role_width,
            "recurrent_layers": config.recurrent_layers,
            "word_layer": config.word_layer_width,
        },
        "features": base.label_features,
    }
    _write_files(directory / _BASE_STEM, settings, tensors)


def load_base_model(directory: Path) -> BaseModel:
    """Read the frame-independent weights.

    Args:
        directory: The directory that `save_base_model` wrote to.

    Returns:
        The model, with float32 weights.
    """
    settings, tensors = _read_files(directory / _BASE_STEM)
    source: EncoderSpec | EncoderFiles
    if stored := settings["encoder"]:
        adapter_path = directory / _ADAPTER_FILENAME
        adapter = adapter_path.read_bytes() if adapter_path.is_file() else b""
        source = EncoderSpec(
            stored["name"], stored["revision"], stored["layers"], stored["eight_bits"], adapter
        )
    else:
        source = read_encoder_files(directory)
    stored = settings["shape"]
    return BaseModel(
        backbone=Backbone(source, mean=tensors["centre"], std=tensors["spread"]),
        config=NetworkConfig(
            encoder_width=stored["encoder_width"],
            width=stored["width"],
            role_width=stored["role_width"],
            recurrent_layers=stored["recurrent_layers"],
            word_layer_width=stored["word_layer"],
        ),
        role_graph=(directory / _ROLE_GRAPH_FILENAME).read_bytes(),
        role_weights=_select_group(tensors, "roles"),
        label_features=settings["features"],
        label_encoder=_select_group(tensors, "label_reader"),
        sense_head=_select_group(tensors, "senses"),
        similarity_weights=tensors["likeness"],
        factuality_head=_select_group(tensors, "factuality")
        or find_bundled_head(tensors["centre"]),
    )


def save_frame_model(model: FrameModel, stem: Path, *, compact: bool = False) -> None:
    """Write a set of frames and their weights.

    Args:
        model: The model.
        stem: The path of the output files, without a suffix.
        compact: Whether to store large tables as int8.
    """
    labels, identifier = model.labels, model.identifier
    prototypes, classifier = identifier.prototypes, identifier.classifier
    tensors: dict[str, Any] = {"vectors": model.label_vectors, "frames": identifier.frame_weights}
    for name, table in list(tensors.items()):
        if compact and table.size > _MAX_UNQUANTIZED_SIZE:
            tensors[name], tensors[name + _SCALES_SUFFIX] = quantize_rows(table)
    if prototypes:
        tensors |= {f"prototypes/{block}": sums for block, sums in enumerate(prototypes.sums)}
    if rejections := identifier.rejections:
        tensors |= {f"rejections/{block}": rows for block, rows in enumerate(rejections.sums)}
    if span_model := model.span_model:
        tensors |= {
            "spans/directions": span_model.support.directions,
            "spans/edges": span_model.support.edges,
            "spans/neighbors": span_model.support.neighbors,
            "spans/cues": span_model.support.cues,
            "spans/weights": span_model.weights,
        }
    classifier_settings = None
    if classifier:
        tensors |= {
            "classifier/weights": classifier.weights,
            "classifier/lemma_weights": classifier.lemma_weights,
            "classifier/landmarks": classifier.support_vectors,
            "classifier/landmark_weights": classifier.support_weights,
            "classifier/rivalry": classifier.competition_weights,
        }
        classifier_settings = {
            "lemmas": classifier.lemmas,
            "trust": classifier.mixing_weight,
            "least_chance": classifier.threshold,
        }
    settings = {
        "labels": {
            "frames": labels.frames,
            "common": labels.common_roles,
            "inner": labels.nested_roles,
            "in_pieces": labels.discontinuous_roles,
            "heads_only": labels.heads_only,
        },
        "units": identifier.lexical_units.to_json(),
        "prototypes": prototypes.keys if prototypes else None,
        "rejections": rejections.keys if rejections else None,
        "vocabulary": identifier.vocabulary.to_json(),
        "classifier": classifier_settings,
        "finder": {
            "listed_bonus": identifier.lexicon_bonus,
            "cue": identifier.auxiliary_index,
            "cued": identifier.auxiliary_lemmas,
            "cues_any_word": identifier.open_vocabulary,
            "takes_particles": identifier.attaches_particles,
            "phrasal": identifier.phrasal_verbs,
            "nested_frames": identifier.nested_frames,
        },
        "own": {
            "steps": model.steps,
            "confidence_map": model.confidence_map,
            "likely_words": model.likely_words,
            "boldness": model.adaptation_strength,
            "span_forms": span_model.support.forms.tolist() if span_model else None,
            "min_joint_probability": model.min_joint_probability,
            "frame_aliases": model.frame_aliases,
            "rejected_frames": model.rejected_frames,
            "requires_role": model.requires_role,
        },
    }
    _write_files(stem, settings, tensors)


def load_frame_model(stem: Path, *, is_english: bool = False) -> FrameModel:
    """Read a set of frames and their weights.

    Args:
        stem: The path that was passed to `save_frame_model`.
        is_english: `BaseModel.is_english`, to build the vocabulary if the model has none.

    Returns:
        The model, with float32 weights.
    """
    settings, tensors = _read_files(stem)
    labels, stored = settings["labels"], settings["own"]
    return FrameModel(
        labels=LabelSet(
            frames=labels["frames"],
            common_roles=labels["common"],
            nested_roles=labels["inner"],
            discontinuous_roles=labels["in_pieces"],
            heads_only=labels["heads_only"],
        ),
        label_vectors=tensors["vectors"],
        identifier=_build_identifier(settings, tensors, is_english),
        steps=stored["steps"],
        confidence_map=_read_confidence_map(stored),
        likely_words=stored["likely_words"],
        adaptation_strength=stored["boldness"],
        span_model=_build_span_model(stored.get("span_forms"), _select_group(tensors, "spans")),
        min_joint_probability=stored.get("min_joint_probability", 0.0),
        frame_aliases=stored.get("frame_aliases", {}),
        rejected_frames=stored.get("rejected_frames", []),
        requires_role=stored.get("requires_role", False),
    )


def _read_confidence_map(stored: dict[str, Any]) -> list[list[float]] | None:
    """Format 2 stored a multiplier, which is a map of two points."""
    scale = stored.get("role_trust", 1)
    return stored.get("confidence_map") if scale == 1 else [[0, 1], [0, scale]]


def _build_span_model(
    forms: list[list[str]] | None, tensors: dict[str, FloatArray]
) -> SpanModel | None:
    if not forms:
        return None
    support = Boundaries(
        directions=tensors["directions"],
        edges=tensors["edges"],
        neighbors=tensors["neighbors"],
        cues=tensors["cues"],
        forms=np.array(forms),
    )
    return SpanModel(support, tensors["weights"])


def _build_identifier(
    settings: dict[str, Any], tensors: dict[str, FloatArray], is_english: bool
) -> TargetIdentifier:
    """Build the identifier. Some stored models lack the keys that are read with a default."""
    classifier = None
    if stored := settings["classifier"]:
        classifier = TargetClassifier(
            lemmas=stored["lemmas"],
            weights=tensors["classifier/weights"],
            lemma_weights=tensors["classifier/lemma_weights"],
            support_vectors=tensors["classifier/landmarks"],
            support_weights=tensors["classifier/landmark_weights"],
            competition_weights=tensors["classifier/rivalry"],
            mixing_weight=stored["trust"],
            threshold=stored.get("least_chance", DEFAULT_THRESHOLD),
        )
    stored = settings["finder"]
    identifier = TargetIdentifier(
        lexical_units=LexicalUnits.from_json(settings["units"]),
        frame_weights=tensors["frames"],
        lexicon_bonus=stored["listed_bonus"],
        prototypes=_read_prototypes("prototypes", settings, tensors),
        classifier=classifier,
        auxiliary_index=stored["cue"],
        auxiliary_lemmas=stored["cued"],
        open_vocabulary=stored["cues_any_word"],
        attaches_particles=stored["takes_particles"],
        phrasal_verbs=stored.get("phrasal", []),
        rejections=_read_prototypes("rejections", settings, tensors),
        nested_frames=stored.get("nested_frames", []),
    )
    if "vocabulary" in settings:
        identifier.vocabulary = TargetVocabulary.from_json(settings["vocabulary"])
    elif identifier.prototypes:
        identifier.vocabulary = TargetVocabulary.from_seeds(
            identifier.prototypes.count_seeds(), close=is_english and identifier.has_typed_seeds
        )
    return identifier


def _read_prototypes(
    name: str, settings: dict[str, Any], tensors: dict[str, FloatArray]
) -> Prototypes | None:
    keys = [(lemma, frame) for lemma, frame in settings.get(name) or ()]
    sums = [value for _, value in sorted(_select_group(tensors, name).items())]
    return Prototypes(keys, sums) if keys else None


def _select_group(tensors: dict[str, FloatArray], group: str) -> dict[str, FloatArray]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def _write_files(stem: Path, settings: dict[str, Any], tensors: dict[str, Any]) -> None:
    contiguous = {name: np.ascontiguousarray(value) for name, value in tensors.items()}
    stem.with_suffix(".safetensors").write_bytes(save(contiguous))
    stem.with_suffix(".json").write_text(json.dumps(settings, separators=(",", ":")), "utf-8")


def _read_files(stem: Path) -> tuple[dict[str, Any], dict[str, FloatArray]]:
    stored = load_file(stem.with_suffix(".safetensors"))
    tensors = {name: value.astype(np.float32, copy=False) for name, value in stored.items()}
    for name in stored:
        if name.endswith(_SCALES_SUFFIX):
            tensors[name.removesuffix(_SCALES_SUFFIX)] *= tensors.pop(name)
    return json.loads(stem.with_suffix(".json").read_bytes()), tensors
