"""Training the role network and the label vectors: the loss, the batches and the optimizer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.components import BaseModel
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.role_decoding import (
    LENGTH_MULTIPLE,
    MAX_SCORE,
    MIN_SCORE,
    RoleBatch,
    Segment,
    build_level_weights,
    compute_marginals,
    compute_outside_weights,
    has_conflict,
    iter_window_batches,
    pad_word_vectors,
)
from rolecast.labelers.encoder.training.initialization import Initialization
from rolecast.labelers.encoder.training.modules import (
    MASKED_SCORE,
    LabelEmbeddings,
    RoleNetwork,
    describe_labels,
    get_device,
    get_weights,
    load_weights,
    to_device,
    use_mixed_precision,
)
from rolecast.labelers.encoder.windows import Window
from rolecast.labelers.interface import FitOptions
from rolecast.utils.arrays import FloatArray
from rolecast.utils.logging import track_progress

_BATCH_WORDS, _TYPICAL_BATCH_ANNOTATIONS = 300, 16
_ROW_MULTIPLE, _ROLE_MULTIPLE = 2, 8
# Windows that are sorted by length together, per word of a batch. A higher value gives less
# padding, and less variety within a batch.
_BUCKET_FACTOR = 4
_FORCED_SPAN_SCORE = 25.0  # makes a span almost certain
_ROLE_DROPOUT = 0.1

# The default step count is a sum of square roots of annotation counts, with these factors.
_SEED_STEP_FACTOR, _PSEUDO_LABEL_STEP_FACTOR, _FAST_PSEUDO_LABEL_STEP_FACTOR = 15, 8, 24
_FROM_SCRATCH_STEP_MULTIPLIER, _SPANS_TO_HEADS_STEP_MULTIPLIER = 2, 4

# Only seeds are used in these fractions of the steps, at the start and at the end.
_WARMUP_FRACTION, _FINAL_FRACTION = 0.05, 0.2
_PSEUDO_LABEL_BATCH_PROBABILITY = 0.8  # in between
# Dropout multipliers for pseudo-labels. Noise lets a student surpass its teacher, but a fast
# student lacks the capacity for that, so noise would only slow it down.
_STUDENT_NOISE, _FAST_STUDENT_NOISE = 1.45, 0.3

_PROBE_BATCH_COUNT = 8
_ERROR_RATE_RANGE = (0.3, 0.6)  # over which the adaptation strength rises from 0 to 1
_HALF_STRENGTH_SEED_COUNT = 2000


class _OptimizerConfig(NamedTuple):
    network_lr: float
    projection_lr: float
    embedding_lr: float
    dropout: float
    word_dropout: float


# Fine-tuning interpolates geometrically between the first two, by the adaptation strength.
_LOW_LR = _OptimizerConfig(1e-4, 1e-5, 1e-4, 0.15, 0.01)
_HIGH_LR = _OptimizerConfig(1.5e-3, 3e-4, 5e-4, 0.4, 0.15)
_FROM_SCRATCH = _OptimizerConfig(2e-3, 2e-3, 4e-3, 0.3, 0.05)


@dataclass
class RoleTrainer:
    """Computes the gradient of the semi-Markov cross-entropy.

    Attributes:
        network: The role network.
        labels: The labels of the training data.
        label_embeddings: The vectors of those labels, and possibly of others.
        label_offset: The index in `label_embeddings` at which `labels` start.
        domain_embedding: A vector that is added to each frame's, for data with its own conventions.
    """

    network: RoleNetwork
    labels: LabelSet
    label_embeddings: LabelEmbeddings
    label_offset: int = 0
    domain_embedding: Tensor | float = 0.0

    def backward(
        self, windows: Sequence[Window], sample_weights: FloatArray, role_dropout: FloatArray
    ) -> None:
        """Accumulate the gradient for a batch.

        Args:
            windows: Encoded, annotated windows.
            sample_weights: The weight of each annotation.
            role_dropout: As for `build_batch`.
        """
        scores, errors = self.compute_errors(windows, self.build_batch(windows, role_dropout))
        torch.autograd.backward(scores, errors * to_device(sample_weights)[:, None, None, None])

    def build_batch(self, windows: Sequence[Window], role_dropout: FloatArray) -> RoleBatch:
        """Build a batch in which frames randomly lack roles.

        This trains the network to leave a phrase unlabeled, rather than give it the nearest role.

        Args:
            windows: Annotated windows.
            role_dropout: For each annotation, the probability that each of its roles is masked.

        Returns:
            The batch.
        """
        batch = RoleBatch.from_windows(windows, self.labels)
        rates = np.resize(role_dropout, len(batch.frame_ids))[:, None]
        batch.role_mask &= torch.rand(batch.role_ids.shape).numpy() >= rates
        batch.nested_mask &= batch.role_mask
        return batch

    def compute_scores(self, batch: RoleBatch, words: Tensor) -> Tensor:
        """Run the role network.

        Args:
            batch: The targets, frames and roles.
            words: The padded word embeddings of the batch's windows.

        Returns:
            Scores of shape (annotation, role, first word, last word).
        """
        row_count, role_count = batch.role_ids.shape
        length = batch.target_mask.shape[1]
        # Kernels are compiled for each shape, so padding to fewer distinct shapes is faster.
        rows = np.minimum(np.arange(row_count + -row_count % _ROW_MULTIPLE), row_count - 1)
        word_padding, window_padding = -length % LENGTH_MULTIPLE, -len(words) % _ROW_MULTIPLE
        label_ids = np.column_stack([batch.frame_ids, batch.role_ids])[rows] + self.label_offset
        label_ids = np.pad(label_ids, ((0, 0), (0, -role_count % _ROLE_MULTIPLE)), "edge")
        vectors = self.label_embeddings(to_device(label_ids))
        words = nn.functional.pad(words, (0, 0, 0, word_padding, 0, window_padding))
        target_mask = np.pad(batch.target_mask, ((0, 0), (0, word_padding)))
        arrays = batch.window_indices, batch.lengths, target_mask
        inputs = [to_device(array[rows]) for array in arrays]
        with use_mixed_precision():
            frames, roles = vectors[:, 0] + self.domain_embedding, vectors[:, 1:]
            scores = self.network(words, *inputs, frames, roles)
        return torch.as_tensor(scores)[:row_count, :role_count, :length, :length]

    def compute_errors(
        self, windows: Sequence[Window], batch: RoleBatch, words: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Compare the network's span probabilities with the annotations.

        Args:
            windows: Annotated windows.
            batch: The batch of their annotations.
            words: Their padded word embeddings. By default, the windows' `vectors`.

        Returns:
            The span scores, and the gradient of the cross-entropy with respect to them.
        """
        if words is None:
            words = to_device(pad_word_vectors(windows)).float()
        scores = self.compute_scores(batch, words)
        errors = compute_span_probabilities(scores, batch)
        errors[self.get_gold_indices(windows, batch)] -= 1
        for row, (window, annotation) in enumerate(_list_rows(windows)):
            if self._has_latent_spans(annotation):
                heads = self._build_gold_segments(window, annotation, batch, row)
                constrained = _constrain_to_heads(
                    scores[row].numpy(force=True), heads, batch.target_mask[row]
                )
                rows = slice(row, row + 1)
                masks = batch.role_mask[rows], batch.nested_mask[rows]
                errors[rows] -= to_device(compute_marginals(constrained[None], *masks))
        return scores, errors

    def get_gold_indices(self, windows: Sequence[Window], batch: RoleBatch) -> tuple[Tensor, ...]:
        """Locate the annotated spans among the scores.

        Args:
            windows: Annotated windows.
            batch: The batch of their annotations.

        Returns:
            An index tensor for each of the scores' four axes.
        """
        indices = [
            (row, *segment)
            for row, (window, annotation) in enumerate(_list_rows(windows))
            if not self._has_latent_spans(annotation)
            for segment in self._build_gold_segments(window, annotation, batch, row)
        ]
        return to_device(np.array(indices, np.int64).reshape(-1, 4)).unbind(1)

    def _has_latent_spans(self, annotation: Annotation) -> bool:
        return annotation.heads_only and not self.labels.heads_only

    def _build_gold_segments(
        self, window: Window, annotation: Annotation, batch: RoleBatch, row: int
    ) -> list[Segment]:
        """Map roles to words. Of two that overlap on one nesting level, only the first is kept."""
        names = self.labels.get_role_names(annotation.frame)
        segments, is_nested = list[Segment](), batch.nested_mask[row].tolist()
        for role in annotation.overt_roles:
            if role.name not in names:
                continue
            for indices in filter(None, map(window.find_overlapping_words, role.spans)):
                segment = Segment(names.index(role.name), indices[0], indices[-1])
                if not has_conflict(segment, segments, is_nested):
                    segments.append(segment)
        return [segment for segment in segments if batch.role_mask[row, segment.role]]


def compute_span_probabilities(scores: Tensor, batch: RoleBatch) -> Tensor:
    """Compute what `compute_marginals` does, but move only sums over roles off the device.

    Args:
        scores: The span scores.
        batch: The batch that was scored.

    Returns:
        The marginal probability of each span in each role, without a gradient.
    """
    odds = scores.detach().clamp(MIN_SCORE, MAX_SCORE).exp_().flatten(2)
    levels = to_device(build_level_weights(batch.role_mask, batch.nested_mask))
    outside = compute_outside_weights((levels @ odds).cpu().numpy(), scores.shape[-1])
    return odds.mul_(levels.mT @ to_device(outside)).view(scores.shape)


def _list_rows(windows: Sequence[Window]) -> list[tuple[Window, Annotation]]:
    return [(window, annotation) for window in windows for annotation in window.annotations]


def _constrain_to_heads(
    scores: FloatArray, heads: list[Segment], target_mask: FloatArray
) -> FloatArray:
    """Force one span around each head, which crosses neither the target nor another head."""
    constrained = np.full_like(scores, MASKED_SCORE)
    barriers = [-1, len(target_mask), *np.flatnonzero(target_mask), *(head.first for head in heads)]
    for role, first, last in heads:
        min_start = max(barrier for barrier in barriers if barrier < first) + 1
        max_end = min(barrier for barrier in barriers if barrier > last)
        spans = role, slice(min_start, first + 1), slice(last, max_end)
        constrained[spans] = scores[spans] - scores[spans].max() + _FORCED_SPAN_SCORE
    return constrained


def sample_batches(
    windows: Sequence[Window], batch_words: int, rng: np.random.Generator
) -> Iterator[list[Window]]:
    """Shuffle and batch windows, epoch after epoch, without end.

    Args:
        windows: Annotated windows.
        batch_words: The approximate batch size in words, counting a window once per annotation.
        rng: The source of randomness.

    Yields:
        Batches of windows of similar length.
    """
    bucket_size = _BUCKET_FACTOR * batch_words
    while True:
        order = rng.permutation(len(windows))
        for start in range(0, len(order), bucket_size):
            bucket = [windows[index] for index in order[start : start + bucket_size]]
            batches = list(iter_window_batches(bucket, batch_words))
            yield from (batches[index] for index in rng.permutation(len(batches)))


def compute_lr_factor(progress: float, warmup_fraction: float = 0.04) -> float:
    """Compute a schedule with linear warmup, and linear decay over the last two thirds.

    Args:
        progress: The fraction of the steps that are done.
        warmup_fraction: The fraction of the steps that the warmup takes.

    Returns:
        The multiplier on the peak learning rate.
    """
    return min(progress / warmup_fraction + 0.05, 1, 1.5 * (1 - progress))


def compute_default_steps(
    annotations: Sequence[Annotation], labels: LabelSet, initial: Initialization, is_fast: bool
) -> int:
    """Choose a step count. More data gets more steps, but fewer epochs.

    Args:
        annotations: The training annotations.
        labels: The new model's labels.
        initial: The pretrained state.
        is_fast: Whether a fast model is trained.

    Returns:
        The number of optimizer steps.
    """
    pseudo_count = sum(annotation.is_predicted for annotation in annotations)
    pseudo_factor = _FAST_PSEUDO_LABEL_STEP_FACTOR if is_fast else _PSEUDO_LABEL_STEP_FACTOR
    steps = _SEED_STEP_FACTOR * math.sqrt(len(annotations) - pseudo_count)
    steps += pseudo_factor * math.sqrt(pseudo_count)
    if not initial.base.role_weights:
        steps *= _FROM_SCRATCH_STEP_MULTIPLIER
    elif labels.heads_only and not (initial.inherited and initial.inherited.labels.heads_only):
        steps *= _SPANS_TO_HEADS_STEP_MULTIPLIER
    return round(steps)


def fit_roles(
    windows: Sequence[Window],
    labels: LabelSet,
    inventory: Inventory,
    initial: Initialization,
    encode_names: Callable[[list[str]], FloatArray],
    steps: int,
    options: FitOptions,
) -> tuple[BaseModel, FloatArray, float]:
    """Fine-tune the role network and the label vectors.

    Args:
        windows: Encoded training windows.
        labels: The new model's labels.
        inventory: The source of the labels' definitions.
        initial: The pretrained state.
        encode_names: A function that embeds names and definitions.
        steps: The number of optimizer steps.
        options: The training options.

    Returns:
        The fine-tuned base model, the table of label vectors, and the adaptation strength.
    """
    base = initial.base
    network = RoleNetwork(base.config)
    if base.role_weights:
        load_weights(network, base.role_weights)
    pretrained = _collect_pretrained_vectors(labels, initial)
    descriptions = [
        replace(description, name="", definition="") if row in pretrained else description
        for row, description in enumerate(describe_labels(labels, inventory))
    ]
    embeddings = LabelEmbeddings(descriptions, encode_names, base.config, base.label_features)
    embeddings.load_pretrained(base.label_encoder, pretrained)
    trainer = RoleTrainer(network.to(get_device()), labels, embeddings.to(get_device()))
    strength = _run_training(trainer, windows, steps, options, from_scratch=not base.role_weights)
    finetuned = replace(
        base,
        role_weights=get_weights(network),
        label_features=list(embeddings.feature_ids),
        label_encoder=embeddings.get_shared_weights(),
    )
    return finetuned, embeddings.compute_table().cpu().numpy(), strength


def _collect_pretrained_vectors(labels: LabelSet, initial: Initialization) -> dict[int, FloatArray]:
    """Return the pretrained vectors of the frames and roles that have one, by their new row."""
    vectors, role_offset = {}, len(labels.frames)
    if initial.inherited:
        inherited_roles = initial.inherited.label_vectors[len(initial.inherited.labels.frames) :]
        vectors = dict(enumerate(inherited_roles[: len(labels.common_roles)], role_offset))
    for frame, roles in labels.frames.items():
        if model := initial.find_reference(frame, list(roles)):
            vectors[labels.frame_ids[frame]] = model.label_vectors[model.labels.frame_ids[frame]]
            old_ids, new_ids = model.labels.get_role_ids(frame), labels.get_role_ids(frame)
            for role in roles.keys() & old_ids.keys():
                old_row = len(model.labels.frames) + old_ids[role]
                vectors[role_offset + new_ids[role]] = model.label_vectors[old_row]
    return vectors


def _run_training(
    trainer: RoleTrainer,
    windows: Sequence[Window],
    steps: int,
    options: FitOptions,
    *,
    from_scratch: bool,
) -> float:
    """Run the optimizer, and return the adaptation strength."""
    network, embeddings = trainer.network, trainer.label_embeddings
    seeds = _select_role_examples(windows, trainer.labels, is_predicted=False)
    pseudo_labeled = _select_role_examples(windows, trainer.labels, is_predicted=True)
    seeds = seeds or pseudo_labeled
    if not seeds:
        return 0
    rng = np.random.default_rng(options.seed)
    seed_batches = sample_batches(seeds, _BATCH_WORDS, rng)
    pseudo_label_batches = sample_batches(pseudo_labeled, _BATCH_WORDS, rng)
    strength, config = 1.0, _FROM_SCRATCH
    if not from_scratch:
        probe_batches = list(islice(seed_batches, _PROBE_BATCH_COUNT))
        strength = _estimate_adaptation_strength(trainer, probe_batches, len(_list_rows(seeds)))
        bounds = zip(_LOW_LR, _HIGH_LR, strict=True)
        config = _OptimizerConfig(*(low * (high / low) ** strength for low, high in bounds))
    groups = [
        list(network.parameters()),
        [*embeddings.from_name.parameters(), *embeddings.from_definition.parameters()],
        [embeddings.residuals, embeddings.features],
    ]
    learning_rates = config.network_lr, config.projection_lr, config.embedding_lr
    optimizer = torch.optim.AdamW(
        [{"params": group} for group in groups], betas=(0.9, 0.98), weight_decay=0, fused=True
    )
    student_noise = _FAST_STUDENT_NOISE if options.fast else _STUDENT_NOISE
    network.train()
    network.word_dropout = config.word_dropout
    for step in track_progress(range(steps), "Training"):
        progress = step / steps
        uses_pseudo_labels = (
            bool(pseudo_labeled)
            and _WARMUP_FRACTION < progress < 1 - _FINAL_FRACTION
            and rng.random() < _PSEUDO_LABEL_BATCH_PROBABILITY
        )
        batch = next(pseudo_label_batches if uses_pseudo_labels else seed_batches)
        network.dropout = config.dropout * (student_noise if uses_pseudo_labels else 1)
        confidences = [annotation.confidence or 1 for _, annotation in _list_rows(batch)]
        sample_weights = np.array(confidences, np.float32) / _TYPICAL_BATCH_ANNOTATIONS
        trainer.backward(batch, sample_weights, np.full(len(confidences), _ROLE_DROPOUT))
        for group, learning_rate in zip(optimizer.param_groups, learning_rates, strict=True):
            group["lr"] = learning_rate * compute_lr_factor(progress)
        # The network is frozen at first, so that the errors of untrained roles do not damage it.
        optimizer.param_groups[0]["lr"] *= min(1, max(0, progress / _WARMUP_FRACTION - 1))
        optimizer.step()
        optimizer.zero_grad()
    return strength


def _estimate_adaptation_strength(
    trainer: RoleTrainer, batches: list[list[Window]], seed_count: int
) -> float:
    """Adapt more if the pretrained network is wrong about the seeds, or if there are many."""
    total_error = role_count = 0.0
    with torch.no_grad():
        for windows in batches:
            batch = RoleBatch.from_windows(windows, trainer.labels)
            _, errors = trainer.compute_errors(windows, batch)
            total_error += float(errors.abs().sum())
            role_count += sum(len(annotation.overt_roles) for _, annotation in _list_rows(windows))
    error_rate = total_error / (2 * role_count + 1)
    strength = float(np.interp(error_rate, _ERROR_RATE_RANGE, (0, 1)))
    return max(strength, seed_count / (seed_count + _HALF_STRENGTH_SEED_COUNT))


def _select_role_examples(
    windows: Sequence[Window], labels: LabelSet, *, is_predicted: bool
) -> list[Window]:
    """Select the seeds, or the pseudo-labels, whose roles are annotated in a usable form."""

    def is_selected(annotation: Annotation) -> bool:
        has_unusable_spans = (
            labels.heads_only and not annotation.heads_only and annotation.overt_roles
        )
        is_usable = not (has_unusable_spans or annotation.roles_unknown)
        return is_usable and annotation.is_predicted == is_predicted

    return [
        replace(window, annotations=annotations)
        for window in windows
        if (annotations := list(filter(is_selected, window.annotations)))
    ]
