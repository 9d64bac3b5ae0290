"""Fine-tuning a pretrained model on a user's annotations."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from rolecast.data.inventory import Inventory, collect_core_types
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.labels import LabelSet, find_discontinuous_roles, find_nested_roles
from rolecast.labelers.encoder.target_identification import TargetIdentifier
from rolecast.labelers.encoder.target_spans import SpanModel
from rolecast.labelers.encoder.training.data import (
    EmbeddingCache,
    LabeledWindow,
    augment_fillers,
    build_labeled_windows,
)
from rolecast.labelers.encoder.training.factuality import finetune_factuality_head
from rolecast.labelers.encoder.training.initialization import Initialization, select_initialization
from rolecast.labelers.encoder.training.roles import compute_default_steps, fit_roles
from rolecast.labelers.encoder.training.spans import fit_span_model
from rolecast.labelers.encoder.training.target_classifier import sample_windows
from rolecast.labelers.encoder.training.targets import fit_identifier
from rolecast.labelers.encoder.windows import Window
from rolecast.labelers.interface import FitOptions
from rolecast.utils.cache import create_temporary_directory
from rolecast.utils.logging import logger

# With fewer head-only roles, the pretrained network's spans around those heads are more accurate.
_MIN_ROLES_TO_PREDICT_HEADS = 1000


def finetune_model(
    sentences: Sequence[Sentence],
    inventory: Inventory,
    initial_model: tuple[BaseModel, FrameModel] | None,
    options: FitOptions,
) -> tuple[BaseModel, FrameModel]:
    """Train the target identifier and the role network.

    Args:
        sentences: Sentences with seeds, pseudo-labels and negatives.
        inventory: Frames, roles and lexical units to add to those of `sentences`.
        initial_model: The model to continue from, if any. It is not modified.
        options: The training options.

    Returns:
        The fine-tuned base model and its frames.

    Raises:
        RolecastError: If the options are invalid, or no target overlaps a word.
    """
    if options.steps is not None and options.steps < 1:
        raise RolecastError(f"steps must be 1 or more, got {options.steps}.")
    if not 0 <= options.seed < 2**64:
        raise RolecastError(f"seed must be in [0, 2**64), got {options.seed}.")
    labeled_windows = build_labeled_windows(sentences)
    windows = [labeled.window for labeled in labeled_windows]
    annotations = [annotation for window in windows for annotation in window.annotations]
    if not annotations:
        raise RolecastError("There is nothing to train on: no target covers a word.")
    initial = select_initialization(initial_model, options, windows)
    labels = _build_label_set(sentences, annotations, inventory, initial)
    steps = options.steps or compute_default_steps(annotations, labels, initial, options.fast)
    logger.info("Training on %s annotations for %s steps.", f"{len(annotations):,}", f"{steps:,}")
    variants = build_labeled_windows(augment_fillers(sentences, options.seed))
    windows += [labeled.window for labeled in variants]
    with create_temporary_directory() as directory, torch.random.fork_rng():
        cache = EmbeddingCache(initial.base.backbone, directory)
        unused = _find_unused_windows(labeled_windows)
        cache.encode([window for window in windows if window not in unused])
        # Seed only now, because converting an encoder on first use consumes random numbers.
        torch.manual_seed(options.seed)
        identifier, likely_words = fit_identifier(labeled_windows, labels, inventory, initial)
        span_model = _fit_or_inherit_span_model(labeled_windows, initial)
        base, label_vectors, strength = fit_roles(
            windows, labels, inventory, initial, cache.encode_names, steps, options
        )
        seed_windows = [labeled.window for labeled in labeled_windows]
        head = finetune_factuality_head(base.factuality_head, seed_windows, options.seed)
        base = replace(base, factuality_head=head)
    inherited_strength = initial.inherited.adaptation_strength if initial.inherited else 0
    return base, FrameModel(
        labels,
        label_vectors,
        identifier,
        steps,
        likely_words=likely_words,
        adaptation_strength=round(max(strength, inherited_strength), 3),
        span_model=span_model,
        min_joint_probability=_compute_min_joint_probability(identifier),
        frame_aliases=initial.inherited.frame_aliases if initial.inherited else {},
        rejected_frames=initial.inherited.rejected_frames if initial.inherited else [],
    )


def _fit_or_inherit_span_model(
    windows: Sequence[LabeledWindow], initial: Initialization
) -> SpanModel | None:
    if initial.inherited and initial.inherited.identifier.auxiliary_lemmas:
        return initial.inherited.span_model  # a pretrained lexicon has its own multiword units
    span_model = fit_span_model([labeled.window for labeled in windows], initial.base.sense_head)
    return span_model or (initial.inherited.span_model if initial.inherited else None)


def _compute_min_joint_probability(identifier: TargetIdentifier) -> float:
    """Only fully annotated sentences show that an unsure frame is often none of the frames."""
    if not identifier.classifier:
        return 0.0
    return round(identifier.classifier_weight * identifier.classifier.threshold, 3)


def _find_unused_windows(windows: Sequence[LabeledWindow]) -> set[Window]:
    """Find the pseudo-labeled windows without targets that the classifier does not sample."""
    empty_windows = {
        labeled.window
        for labeled in windows
        if not (labeled.is_fully_annotated or labeled.negatives or labeled.window.annotations)
    }
    return empty_windows - {labeled.window for labeled in sample_windows(windows)}


def _build_label_set(
    sentences: Sequence[Sentence],
    annotations: list[Annotation],
    inventory: Inventory,
    initial: Initialization,
) -> LabelSet:
    """Merge the inherited labels with those of the training data and the inventory."""
    inherited = initial.inherited.labels if initial.inherited else LabelSet({})
    frames = {frame: dict(roles) for frame, roles in inherited.frames.items()}
    for frame, new_roles in collect_core_types(sentences, inventory).items():
        roles = frames.setdefault(frame, {})
        for role, core_type in new_roles.items():
            if core_type or role not in inherited.common_roles:
                roles[role] = core_type or roles.get(role, "")
    is_head = [annotation.heads_only for annotation in annotations for _ in annotation.overt_roles]
    predicts_spans = bool(initial.base.role_weights) and not inherited.heads_only
    heads_only = 2 * sum(is_head) > len(is_head) and (
        not predicts_spans or sum(is_head) >= _MIN_ROLES_TO_PREDICT_HEADS
    )
    if heads_only and not all(is_head):
        logger.warning(
            "Most roles are annotated as heads, so annotations with spans train only their frames."
        )
    nested = {*inherited.nested_roles, *find_nested_roles(annotations)}
    discontinuous = {*inherited.discontinuous_roles, *find_discontinuous_roles(annotations)}
    return LabelSet(
        frames, inherited.common_roles, sorted(nested), sorted(discontinuous), heads_only
    )
