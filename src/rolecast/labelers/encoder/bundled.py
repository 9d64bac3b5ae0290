"""The models in the package. Each base model comes with FrameNet's frames and PropBank's."""

from functools import cache
from pathlib import Path

from rolecast.labelers.encoder.backbone import EncoderSpec
from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.labeler import EncoderLabeler
from rolecast.labelers.encoder.serialization import load_base_model, load_frame_model
from rolecast.utils.files import verify_directory

MODELS_DIRECTORY = Path(__file__).parents[2] / "models"
SCHEMAS = {"framenet": "framenet:1.7", "propbank": "propbank"}
"""The public model name of each schema."""

_BASE_SUFFIXES = {"english": "", "multilingual": ":multilingual", "fast": ":fast"}
_BUNDLED_MODELS = {
    name + suffix: (base_name, schema)
    for base_name, suffix in _BASE_SUFFIXES.items()
    for schema, name in SCHEMAS.items()
}
BUNDLED_MODEL_NAMES = tuple(_BUNDLED_MODELS)


def load_bundled_labeler(name: str) -> EncoderLabeler:
    """Load a bundled model.

    Args:
        name: One of `BUNDLED_MODEL_NAMES`.

    Returns:
        The labeler, whose weights are shared with other calls.
    """
    base_name, schema = _BUNDLED_MODELS[name]
    return EncoderLabeler(load_bundled_base(base_name), load_bundled_frames(base_name, schema))


def uses_english_encoder(labeler: object) -> bool:
    """Return whether a labeler has the encoder of the bundled English base model.

    Args:
        labeler: Any labeler.
    """
    source = labeler.base.backbone.source if isinstance(labeler, EncoderLabeler) else None
    if not (isinstance(source, EncoderSpec) and source.adapter):
        return False
    return source == load_bundled_base("english").backbone.source


@cache
def load_bundled_base(base_name: str) -> BaseModel:
    """Load the frame-independent weights of a bundled model.

    Args:
        base_name: "english", "multilingual" or "fast".

    Returns:
        The cached base model.

    Raises:
        RolecastError: If its files are damaged.
    """
    verify_directory(MODELS_DIRECTORY / base_name, "Install rolecast again.")
    return load_base_model(MODELS_DIRECTORY / base_name)


@cache
def load_bundled_frames(base_name: str, schema: str) -> FrameModel:
    """Load the frames of a bundled model.

    Args:
        base_name: "english", "multilingual" or "fast".
        schema: A key of `SCHEMAS`.

    Returns:
        The cached frame model.
    """
    return load_frame_model(MODELS_DIRECTORY / base_name / schema)
