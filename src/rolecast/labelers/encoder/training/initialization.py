"""Choosing what fine-tuning starts from: a trained model, a bundled model or a bare encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rolecast.errors import RolecastError
from rolecast.labelers.encoder.backbone import Backbone, EncoderSpec
from rolecast.labelers.encoder.bundled import SCHEMAS, load_bundled_base, load_bundled_frames
from rolecast.labelers.encoder.components import BaseModel, FrameModel, NetworkConfig
from rolecast.labelers.encoder.training import export
from rolecast.labelers.encoder.windows import Window
from rolecast.labelers.interface import FitOptions
from rolecast.lexicon.lexical_units import Inflections
from rolecast.text.language import is_english
from rolecast.utils.logging import logger

_LAYER_COUNT = 8  # higher layers specialize in the pretraining task, and encode less syntax
_STANDARDIZATION_WINDOWS = 500


@dataclass(frozen=True)
class Initialization:
    """The pretrained state that fine-tuning starts from.

    Attributes:
        base: The initial frame-independent weights.
        inherited: Frames that the new model keeps in addition to the training data's.
        references: Models whose frames initialize the new frames of the same name. Those of a
            bundled base model are FrameNet's and then PropBank's.
        inflections: The rules that map word forms to lemmas.
    """

    base: BaseModel
    inherited: FrameModel | None
    references: Sequence[FrameModel]
    inflections: Inflections

    def find_reference(self, frame: str, roles: Sequence[str]) -> FrameModel | None:
        """Find pretrained weights for a frame.

        Names can coincide, so half of the roles must match too, unless the frame is inherited.

        Args:
            frame: The frame's name.
            roles: The names of its roles.

        Returns:
            The first of `references` that has the frame, if any.
        """
        for model in self.references:
            if frame in model.labels.frames:
                shared_roles = set(roles) & set(model.labels.get_role_names(frame))
                if model is self.inherited or 2 * len(shared_roles) >= len(roles):
                    return model
        return None


def select_initialization(
    initial_model: tuple[BaseModel, FrameModel] | None,
    options: FitOptions,
    windows: Sequence[Window],
) -> Initialization:
    """Choose the pretrained state for a training run.

    Args:
        initial_model: The model to continue from, if any.
        options: The training options.
        windows: The training windows, whose language selects the bundled base model.

    Returns:
        The initialization.

    Raises:
        RolecastError: If the options conflict, or `options.encoder` cannot be loaded.
    """
    if initial_model and options.encoder:
        raise RolecastError(
            f"encoder={options.encoder} cannot be combined with start=, "
            "because the initial model has its own encoder."
        )
    if initial_model:
        return _initialize_from_model(*initial_model, windows)
    base_name = "fast" if options.fast else "english"
    texts = (window.text for window in windows)
    if not options.encoder and (options.multilingual or not is_english(texts)):
        if options.fast:
            raise RolecastError(
                "fast=True requires English text: the fast models are English only."
            )
        logger.info("The text is not English, so training starts from the multilingual base model.")
        base_name = "multilingual"
    base = load_bundled_base(base_name)
    references = [load_bundled_frames(base_name, schema) for schema in SCHEMAS]
    inflections = references[0].identifier.lexical_units.inflections
    if not (options.afresh or options.encoder):
        return Initialization(base, None, references, inflections)
    backbone = base.backbone
    if options.encoder:
        sample = windows[:_STANDARDIZATION_WINDOWS]
        backbone = _load_backbone(options.encoder).fit_standardization(sample)
    config = NetworkConfig(len(backbone.mean), word_layer_width=0)
    untrained = replace(
        base,
        backbone=backbone,
        config=config,
        role_graph=export.export_role_network(config),
        role_weights={},
        label_features=[],
        label_encoder={},
        sense_head={},
        factuality_head={} if options.encoder else base.factuality_head,
    )
    return Initialization(untrained, None, [], inflections)


def _initialize_from_model(
    base: BaseModel, model: FrameModel, windows: Sequence[Window]
) -> Initialization:
    """Inherit the model's frames, unless it is pretrained and most seeds have other frames."""
    frames = [annotation.frame for window in windows for annotation in window.annotations]
    known_count = sum(frame in model.labels.frames for frame in frames)
    is_inherited = not model.identifier.is_pretrained or 2 * known_count >= len(frames)
    inflections = model.identifier.lexical_units.inflections
    return Initialization(base, model if is_inherited else None, [model], inflections)


def _load_backbone(name: str) -> Backbone:
    """Pin a hub encoder to a revision. Copy a local one, since its directory may change."""
    if Path(name).is_dir():
        return Backbone(export.export_encoder(*export.load_pretrained(name, None, _LAYER_COUNT)))
    return Backbone(EncoderSpec(name, export.resolve_revision(name), _LAYER_COUNT, int8=False))
