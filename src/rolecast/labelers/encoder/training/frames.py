"""Fitting the frame classifier."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.components import BaseModel
from rolecast.labelers.encoder.features import TokenFeatures, l2_normalize
from rolecast.labelers.encoder.frame_classification import UNIT_SCALE, compute_lexicon_priors
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.training.initialization import Initialization
from rolecast.labelers.encoder.windows import Window, find_word_spans
from rolecast.utils.arrays import FloatArray

_BATCH_SIZE, _MIN_STEPS, _EXTRA_EPOCHS = 256, 120, 4
_WEIGHT_LR, _NEW_WEIGHT_LR, _SCALAR_LR = 0.005, 0.002, 0.05
_PRIOR_PRECISION = 30.0  # of the weights, around their initial values
_DEFAULT_BONUS, _MAX_INHERITED_BONUS = 5.0, 8
_RUNNING_TEXT_BONUS = 2.0  # a word that was merely seen with a frame may well evoke others
_PSEUDO_LABEL_WEIGHT = 0.1
_MAX_NEGATIVE_PROBABILITY = 0.99  # keeps the loss of a negative finite

# Multipliers on the groups of `build_frame_features`. A larger one is regularized less.
_PRETRAINED_GROUP_SCALES = (1.0, 1.0, 1.0, 0.0, 0.0)
_NEW_GROUP_SCALES = (0.0, 5.5, 2.5, 2.0, 1.2)
# The prior of the logit per unit of cosine between a frame's description and each group.
_DESCRIPTION_MEANS = (0.0, 0.0, 4.0, 4.0, 6.0)
_DESCRIPTION_DEVIATIONS = (0.0, 0.0, 2.0, 2.0, 8.0)
_FREQUENCY_EXPONENT = 0.5  # of a frame's count in its prior probability
_DEFINITION_WEIGHT, _MAX_DEFINITION_WORDS = 0.5, 30  # against 1 for the name
_NAME_SEPARATOR = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+")


class FrameExample(NamedTuple):
    """A target that evokes its frame, or that was rejected for it.

    Attributes:
        annotation: The target and frame.
        is_negative: Whether the frame was rejected.
        frame_counts: The lexicon's counts for the target's lemma, including this example.
    """

    annotation: Annotation
    is_negative: bool
    frame_counts: dict[str, float]


def initialize_frame_weights(
    labels: LabelSet,
    inventory: Inventory,
    initial: Initialization,
    replaced_frames: dict[str, str],
    feature_count: int,
) -> FloatArray:
    """Copy pretrained frame weights where they apply.

    Args:
        labels: The new model's labels.
        inventory: The user's inventory.
        initial: The pretrained state.
        replaced_frames: For a new frame, the inherited frame whose words it takes over.
        feature_count: The number of frame features.

    Returns:
        A row of weights for each frame, which is zero if the frame has no pretrained weights.
    """
    weights = np.zeros((len(labels.frames), feature_count), np.float32)
    for row, (frame, roles) in zip(weights, labels.frames.items(), strict=True):
        # A single pretrained frame would outscore the new ones, but a whole inventory is balanced.
        reference = initial.find_reference(frame, list(roles))
        if reference and (reference is initial.inherited or frame in inventory):
            pretrained = reference.identifier.frame_weights[reference.labels.frame_ids[frame]]
            row[: len(pretrained)] = pretrained
    for frame, replaced_frame in replaced_frames.items():
        if not weights[labels.frame_ids[frame]].any():
            weights[labels.frame_ids[frame]] = weights[labels.frame_ids[replaced_frame]]
    return weights


def split_label_name(name: str) -> str:
    """Turn the name of a frame or role into ordinary words.

    Args:
        name: A name such as `Justice.ArrestJailDetain` or `Commerce_buy`.

    Returns:
        Its distinct lowercase words, joined by spaces.
    """
    return " ".join(dict.fromkeys(_NAME_SEPARATOR.sub(" ", name).lower().split()))


def fit_frame_weights(
    examples: Sequence[FrameExample],
    features: FloatArray,
    weights: FloatArray,
    labels: LabelSet,
    inventory: Inventory,
    initial: Initialization,
    *,
    is_running_text: bool,
) -> tuple[FloatArray, float]:
    """Fit a softmax regression over frames.

    Unless some frames have pretrained weights, a frame's name and definition are its prior, so that
    it is predicted where the target or the words around it resemble them. How far they are trusted
    is fitted too.

    Args:
        examples: The training examples. Those without a listed frame are skipped.
        features: The frame features of each example.
        weights: The initial weights, which are also the mean of their prior.
        labels: The new model's labels.
        inventory: The source of the frames' definitions.
        initial: The pretrained state.
        is_running_text: Whether all seeds come from fully annotated sentences, rather than being
            chosen as typical of their frames.

    Returns:
        The fitted weights and lexicon bonus.
    """
    lists_words = any(frame.lexical_units for frame in inventory.values())
    initial_bonus = _RUNNING_TEXT_BONUS if is_running_text and not lists_words else _DEFAULT_BONUS
    if initial.inherited:
        initial_bonus = min(initial.inherited.identifier.lexicon_bonus, _MAX_INHERITED_BONUS)
    if len(weights) == 1:
        return weights, initial_bonus
    usable = [i for i, example in enumerate(examples) if example.annotation.frame in labels.frames]
    examples, inputs = [examples[index] for index in usable], torch.from_numpy(features[usable])
    counts = [_get_leave_one_out_counts(example) for example in examples]
    listed_ids, priors = map(torch.from_numpy, compute_lexicon_priors(counts, labels.frame_ids))
    gold_ids = torch.tensor([labels.frame_ids[example.annotation.frame] for example in examples])
    is_negative = torch.tensor([example.is_negative for example in examples])
    sample_weights = torch.tensor(
        [_PSEUDO_LABEL_WEIGHT if example.annotation.is_predicted else 1 for example in examples]
    )
    word_width = initial.base.config.encoder_width
    sense_width = (weights.shape[1] - 1) // 2 - word_width
    widths = torch.tensor([sense_width, 1, word_width, sense_width, word_width])
    is_new = not weights[:, :sense_width].any()  # pretrained weights are in the first group
    group_scales = _NEW_GROUP_SCALES if is_new else _PRETRAINED_GROUP_SCALES
    scales = torch.tensor(group_scales).repeat_interleave(widths)
    frozen, descriptions = torch.tensor(weights), torch.zeros(weights.shape)
    if is_new and not initial.inherited:
        words, senses = embed_descriptions(list(labels.frames), inventory, initial.base)
        descriptions[:, sense_width + 1 :] = torch.tensor(np.hstack([words, senses, words]))
        frame_counts = torch.bincount(gold_ids, sample_weights * ~is_negative, len(weights))
        frozen[:, sense_width] = _FREQUENCY_EXPONENT * frame_counts.clamp(min=1).log()
    # Only frames with examples are updated, which keeps a large inventory fast.
    trained_ids = torch.unique(gold_ids)
    delta = torch.zeros((len(trained_ids), weights.shape[1]), requires_grad=True)
    bonus = torch.tensor(float(initial_bonus), requires_grad=True)
    trust = torch.zeros(len(widths), requires_grad=True)  # in standard deviations of its prior

    def compute_description_scales() -> torch.Tensor:
        slopes = torch.tensor(_DESCRIPTION_MEANS) + trust * torch.tensor(_DESCRIPTION_DEVIATIONS)
        return slopes.clamp(min=0).repeat_interleave(widths) / UNIT_SCALE

    optimizer = torch.optim.Adam([{"params": [delta]}, {"params": [bonus, trust]}])
    learning_rates = _NEW_WEIGHT_LR if is_new else _WEIGHT_LR, _SCALAR_LR
    steps = _MIN_STEPS + _EXTRA_EPOCHS * len(examples) // _BATCH_SIZE
    for step in range(steps):
        rows = torch.randperm(len(examples))[:_BATCH_SIZE]
        batch = inputs[rows]
        logits = (batch @ frozen.T).index_add(1, trained_ids, batch @ (delta * scales).T)
        if is_new:
            logits = logits + (batch * compute_description_scales()) @ descriptions.T
        lexicon_terms = torch.where(listed_ids[rows] >= 0, priors[rows] + bonus, 0)
        logits = logits.scatter_add(1, listed_ids[rows].clamp(min=0), lexicon_terms)
        log_gold = logits.log_softmax(1).gather(1, gold_ids[rows, None])[:, 0]
        log_other = torch.log1p(-_MAX_NEGATIVE_PROBABILITY * log_gold.exp())
        log_likelihoods = torch.where(is_negative[rows], log_other, log_gold)
        penalty = _PRIOR_PRECISION * delta.square().sum() + (bonus - initial_bonus) ** 2 / 2
        penalty = penalty + trust.square().sum()
        loss = penalty / 2 - (log_likelihoods * sample_weights[rows]).mean() * len(examples)
        torch.autograd.backward(loss)
        for group, learning_rate in zip(optimizer.param_groups, learning_rates, strict=True):
            group["lr"] = learning_rate * (1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()
    fitted = frozen.index_add(0, trained_ids, delta * scales)
    fitted = fitted + descriptions * compute_description_scales()
    return fitted.detach().numpy(), round(bonus.item(), 3)


def embed_descriptions(
    frames: Sequence[str], inventory: Inventory, base: BaseModel
) -> tuple[FloatArray, FloatArray]:
    """Embed the names and definitions of frames in the same spaces as targets.

    Args:
        frames: The frames' names.
        inventory: The source of their definitions.
        base: The encoder and its sense head.

    Returns:
        A unit word embedding and a unit sense embedding for each frame.
    """
    sources = [(row, 1.0, split_label_name(frame)) for row, frame in enumerate(frames)]
    sources += [
        (row, _DEFINITION_WEIGHT, inventory[frame].definition.replace("_", " "))
        for row, frame in enumerate(frames)
        if frame in inventory and inventory[frame].definition
    ]
    texts = [f"the {text}" for _, _, text in sources]  # the article makes a name a phrase
    windows = [Window(text, find_word_spans(text)[:_MAX_DEFINITION_WORDS]) for text in texts]
    base.backbone.encode(windows)
    senses, words = [], []
    for window in windows:
        sense_block, word_block, _ = TokenFeatures([window], base.sense_head).blocks
        senses.append(sense_block[1:].sum(0))
        words.append(word_block[1:].sum(0))
    pooling = np.zeros((len(frames), len(sources)), np.float32)
    for column, (row, weight, _) in enumerate(sources):
        pooling[row, column] = weight
    pooled_words, pooled_senses = (
        pooling @ l2_normalize(np.array(part)) for part in (words, senses)
    )
    return l2_normalize(pooled_words), l2_normalize(pooled_senses)


def _get_leave_one_out_counts(example: FrameExample) -> dict[str, float]:
    """Remove a seed's own count, which would leak its label."""
    counts, frame = dict(example.frame_counts), example.annotation.frame
    if not (example.is_negative or example.annotation.is_predicted) and frame in counts:
        counts[frame] -= 1
        if counts[frame] <= 0:
            del counts[frame]
    return counts
