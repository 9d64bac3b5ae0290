"""The labeler registry. Labelers are imported on first use, because their imports are slow."""

from pkgutil import resolve_name

from rolecast.errors import RolecastError
from rolecast.labelers.interface import Labeler

LABELERS = {
    "encoder": "rolecast.labelers.encoder.labeler:EncoderLabeler",
    "shared": "rolecast.labelers.trees.neural.labeler:NeuralTreeLabeler",
    "paper": "rolecast.labelers.trees.svm:SvmTreeLabeler",
}
DEFAULT_LABELER = "encoder"
DEFAULT_TREE_LABELER = "shared"


def get_labeler_class(name: str) -> type[Labeler]:
    """Import the class of a registered labeler.

    Args:
        name: A key of `LABELERS`.

    Returns:
        The labeler's class.

    Raises:
        RolecastError: If `name` is not registered.
    """
    if name not in LABELERS:
        raise RolecastError(f"labeler must be one of {', '.join(LABELERS)}, got '{name}'.")
    labeler_class: type[Labeler] = resolve_name(LABELERS[name])
    return labeler_class
