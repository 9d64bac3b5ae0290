"""Resolve training options into a `FitConfig`, and fit a model with any labeler."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rolecast import formats
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.labelers import DEFAULT_LABELER, DEFAULT_TREE_LABELER, get_labeler_class
from rolecast.labelers.interface import FitOptions, ParsingLabeler
from rolecast.model import Model, load
from rolecast.training.list_convention import merge_coordination
from rolecast.utils.logging import logger

Start = str | Path | Model | None
"""The public `start` option: a model or its name, None for the bundled base, or "none"."""

_FROM_SCRATCH = "none"


@dataclass(frozen=True)
class FitConfig:
    """Everything that `fit_model` needs besides the sentences.

    Attributes:
        labeler_name: A key of `LABELERS`.
        inventory: The frames and their roles, if the user supplied them.
        initial_model: The model to fine-tune. With None, the labeler starts from its bundled
            base unless `options.afresh` is set.
        options: The options that are passed to the labeler.
    """

    labeler_name: str
    inventory: Inventory | None
    initial_model: Model | None
    options: FitOptions

    @property
    def requires_parse(self) -> bool:
        """Whether the labeler reads dependency trees."""
        return issubclass(get_labeler_class(self.labeler_name), ParsingLabeler)


def resolve_fit_config(
    labeler: str | None,
    start: Start,
    inventory: Inventory | None,
    options: FitOptions | None = None,
    *,
    default_labeler: str = DEFAULT_LABELER,
) -> FitConfig:
    """Load the initial model and select the labeler.

    Args:
        labeler: The requested labeler, or None for that of `start`.
        start: The public `start` option.
        inventory: The frames and their roles.
        options: The labeler's options. `afresh` is set from `start`.
        default_labeler: The labeler to use if neither `labeler` nor `start` selects one.

    Returns:
        The resolved configuration.

    Raises:
        RolecastError: If `start` cannot be loaded, or has a different labeler than `labeler`.
    """
    initial_model = load_initial_model(start)
    if initial_model and labeler not in (None, initial_model.kind):
        raise RolecastError(
            f"labeler={labeler!r} cannot start from a model of the labeler "
            f"{initial_model.kind!r}. Omit labeler= or start=."
        )
    labeler_name = labeler or (initial_model.kind if initial_model else default_labeler)
    options = replace(options or FitOptions(), afresh=start == _FROM_SCRATCH)
    return FitConfig(labeler_name, inventory, initial_model, options)


def infer_default_labeler(options: FitOptions) -> str:
    """Select the labeler that can use the options that are set.

    Args:
        options: The labeler's options.

    Returns:
        The default tree labeler if only tree options are set, and otherwise the default labeler.
    """
    has_tree_options = options.parser or options.vectors
    has_encoder_options = options.encoder or options.steps
    return DEFAULT_TREE_LABELER if has_tree_options and not has_encoder_options else DEFAULT_LABELER


def load_initial_model(start: Start) -> Model | None:
    """Load the model that the `start` option names.

    Args:
        start: The public `start` option.

    Returns:
        The model, or None if `start` is None or "none".

    Raises:
        RolecastError: If `start` names no valid model.
    """
    if start is None or start == _FROM_SCRATCH:
        return None
    return start if isinstance(start, Model) else load(start)


def resolve_inventory(frames: str | Path | Inventory | None) -> Inventory | None:
    """Read the inventory that the `frames` option names.

    Args:
        frames: A path or name to read. An inventory or None is returned unchanged.

    Returns:
        The inventory, or None.

    Raises:
        RolecastError: If `frames` cannot be read.
    """
    return formats.read_inventory(frames) if isinstance(frames, str | Path) else frames


def fit_model(sentences: Iterable[Sentence], config: FitConfig) -> Model:
    """Fit a model on seeds, pseudo-labels and negatives.

    Args:
        sentences: The training sentences.
        config: The labeler and its options.

    Returns:
        The fitted model.

    Raises:
        RolecastError: If no annotation has both a frame and a role.
    """
    options = config.options
    if (options.parser or options.vectors) and not config.requires_parse:
        logger.info(
            "The %s labeler uses no parse, so it ignores parser= and vectors=.", config.labeler_name
        )
        options = replace(options, parser=None, vectors=None)
    examples = [
        sentence
        for sentence in map(_drop_unusable_annotations, sentences)
        if sentence.annotations or sentence.all_targets or sentence.rejected
    ]
    annotations = (annotation for sentence in examples for annotation in sentence.annotations)
    if not any(annotation.overt_roles for annotation in annotations):
        raise RolecastError("There is nothing to train on: no annotation has a frame and a role.")
    initial_labeler = config.initial_model.labeler if config.initial_model else None
    labeler_class = get_labeler_class(config.labeler_name)
    examples, splits_lists = merge_coordination(examples, config.initial_model)
    labeler = labeler_class.fit(examples, config.inventory, initial_labeler, options)
    return Model(config.labeler_name, labeler, splits_lists)


def fit_from_options(
    sentences: Iterable[Sentence], *, labeler: str | None, inventory: Inventory | None, start: Start
) -> Model:
    """Resolve options and fit a model, in a worker process that cannot receive a loaded model.

    Args:
        sentences: The training sentences.
        labeler: The requested labeler, or None for that of `start` or the default.
        inventory: The frames and their roles.
        start: The public `start` option.

    Returns:
        The fitted model.

    Raises:
        RolecastError: If the options conflict, or there is nothing to train on.
    """
    return fit_model(sentences, resolve_fit_config(labeler, start, inventory))


def _drop_unusable_annotations(sentence: Sentence) -> Sentence:
    """Remove annotations without a frame, and predictions that a negative overrules."""

    def is_rejected(annotation: Annotation) -> bool:
        return annotation.is_predicted and any(
            target == annotation.target and frame in ("", annotation.frame)
            for target, frame in sentence.rejected
        )

    with_frame = [annotation for annotation in sentence.annotations if annotation.frame]
    return replace(
        sentence,
        annotations=[annotation for annotation in with_frame if not is_rejected(annotation)],
        all_targets=sentence.all_targets and len(with_frame) == len(sentence.annotations),
    )
