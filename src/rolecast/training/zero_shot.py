"""Training without seeds, from the names, definitions and words of an inventory."""

from rolecast.errors import RolecastError
from rolecast.labelers import DEFAULT_LABELER
from rolecast.model import Model
from rolecast.training.fitting import FitConfig

MAX_FRAMES = 200


def supports_zero_shot(config: FitConfig) -> bool:
    """Test whether `fit_zero_shot` accepts a configuration.

    Args:
        config: The inventory, the labeler and its options.

    Returns:
        Whether a model can be built without seeds.
    """
    return not _find_obstacle(config)


def fit_zero_shot(config: FitConfig) -> Model:
    """Build a model of English from an inventory, with the weights of the bundled FrameNet model.

    Args:
        config: The inventory, the labeler and its options.

    Returns:
        The model.

    Raises:
        RolecastError: If the inventory lists no words or too many frames, or an option selects
            another labeler or initial model.
    """
    from rolecast.labelers.encoder.labeler import EncoderLabeler
    from rolecast.labelers.encoder.training.zero_shot import build_zero_shot_model

    if obstacle := _find_obstacle(config):
        raise RolecastError(f"Training without seeds {obstacle}")
    return Model(DEFAULT_LABELER, EncoderLabeler(*build_zero_shot_model(config.inventory or {})))


def _find_obstacle(config: FitConfig) -> str:
    inventory, options = config.inventory or {}, config.options
    if not any(frame.lexical_units for frame in inventory.values()):
        return "requires frames= with a `words` column, which lists a few words for each frame."
    if len(inventory) > MAX_FRAMES:
        return f"supports up to {MAX_FRAMES} frames, got {len(inventory):,}."
    if config.requires_parse or config.initial_model or options.afresh or options.encoder:
        return "uses the bundled model, so it does not accept labeler=, start= or encoder=."
    return ""
