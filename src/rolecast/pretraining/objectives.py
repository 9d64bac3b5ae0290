"""The losses of role training: supervised, and by distillation from the English model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.features import AUXILIARY_TASKS
from rolecast.labelers.encoder.labels import FALLBACK_FRAME, LabelSet
from rolecast.labelers.encoder.role_decoding import RoleBatch
from rolecast.labelers.encoder.training.modules import to_device
from rolecast.labelers.encoder.training.roles import RoleTrainer, compute_span_probabilities
from rolecast.labelers.encoder.windows import Window
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.pretraining.encoders import TrainableEncoder, WindowKey, get_window_key
from rolecast.pretraining.sense_training import UNKNOWN_LABEL, compute_auxiliary_loss
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray

# Relative to the cross-entropy of an annotation's roles.
_FRAME_LOSS_WEIGHT = 0.5
_AUXILIARY_LOSS_WEIGHT = 0.5
_FRAME_BOTTLENECK_WIDTH = 192
_GOLD_WEIGHT = 0.4  # Of the gold roles in the distillation labels. The teacher has the rest.
_MAX_EXTRA_TARGETS = 2
_MAX_SAMPLED_WORDS = 8


class FeatureDistillationLoss(nn.Module):
    """The error of reconstructing reference word vectors linearly from the encoder's.

    Attributes:
        embed_reference: The function that computes the reference vectors of a batch.
    """

    def __init__(
        self,
        embed_reference: Callable[[Sequence[Window]], Tensor],
        width: int,
        reference_width: int,
        weight: float,
    ) -> None:
        """Create the projection, which starts as the identity if the widths are equal.

        Args:
            embed_reference: The function that computes the reference vectors of a batch.
            width: The dimension of the encoder's vectors.
            reference_width: The dimension of the reference vectors.
            weight: A multiplier on the loss.
        """
        super().__init__()
        self.embed_reference, self.weight = embed_reference, weight
        self.projection = nn.Linear(width, reference_width)
        if width == reference_width:
            nn.init.eye_(self.projection.weight)

    def forward(self, windows: Sequence[Window], vectors: Tensor, reference: Tensor) -> Tensor:
        """Compute the loss of a batch.

        Args:
            windows: The batch.
            vectors: The encoder's word vectors.
            reference: The reference word vectors.

        Returns:
            The weighted squared error, summed over words.
        """
        lengths = np.array([len(window.words) for window in windows])
        return self.weight * _compute_squared_error(self.projection(vectors), reference, lengths)


class SenseLoss(nn.Module):
    """Temporary heads that train the encoder on one dataset's frames and auxiliary tasks.

    The model's own sense head is trained afterwards, on the finished encoder.
    """

    def __init__(
        self,
        width: int,
        labels: LabelSet,
        held_out_frames: Collection[str],
        auxiliary_labels: dict[WindowKey, FloatArray],
    ) -> None:
        """Create the heads.

        Args:
            width: The dimension of the encoder's vectors.
            labels: The dataset's label set.
            held_out_frames: Frames whose annotations are left out of the frame loss.
            auxiliary_labels: The auxiliary labels of each full-text window.
        """
        super().__init__()
        self.auxiliary_labels = auxiliary_labels
        self.auxiliary_head = nn.Linear(width, len(AUXILIARY_TASKS))
        self.frame_head = nn.Sequential(
            nn.Linear(width, _FRAME_BOTTLENECK_WIDTH),
            nn.Linear(_FRAME_BOTTLENECK_WIDTH, len(labels.frames)),
        )
        self.is_trained = np.array(
            [frame != FALLBACK_FRAME and frame not in held_out_frames for frame in labels.frames]
        )

    def forward(self, windows: Sequence[Window], vectors: Tensor, batch: RoleBatch) -> Tensor:
        """Compute the loss of a batch.

        Args:
            windows: The windows of the batch.
            vectors: The encoder's word vectors.
            batch: The role network's inputs, with one row per annotation.

        Returns:
            The weighted sum of the frame loss and the auxiliary loss.
        """
        rows = np.flatnonzero(self.is_trained[batch.frame_ids] & _get_gold_mask(windows))
        target_mask = batch.target_mask[rows]
        pooling = to_device(target_mask / target_mask.sum(1)[:, None])
        targets = (vectors[to_device(batch.window_indices[rows])] * pooling[..., None]).sum(1)
        frame_ids = to_device(batch.frame_ids[rows]).long()
        frame_loss = _FRAME_LOSS_WEIGHT * nn.functional.cross_entropy(
            self.frame_head(targets), frame_ids, reduction="sum"
        )
        labels = np.full((*vectors.shape[:2], len(AUXILIARY_TASKS)), UNKNOWN_LABEL, np.float32)
        for row, window in zip(labels, windows, strict=True):
            key = get_window_key(window)
            row[: len(window.words)] = self.auxiliary_labels.get(key, UNKNOWN_LABEL)
        auxiliary_loss = compute_auxiliary_loss(self.auxiliary_head(vectors), to_device(labels))
        return frame_loss + _AUXILIARY_LOSS_WEIGHT * auxiliary_loss


@dataclass
class SupervisedObjective:
    """The role loss on gold annotations, plus the encoder's losses when it is being trained.

    Attributes:
        trainer: The role network with one dataset's labels.
        encoder: The encoder under the role network.
        feature_loss: The loss that keeps the encoder close to its reference.
        sense_loss: The loss on the dataset's frames and auxiliary tasks.
    """

    trainer: RoleTrainer
    encoder: TrainableEncoder
    feature_loss: FeatureDistillationLoss
    sense_loss: SenseLoss

    def backward(self, windows: Sequence[Window], role_dropout: FloatArray) -> None:
        """Accumulate the gradients of one batch.

        Args:
            windows: The batch.
            role_dropout: For each annotation, the probability of dropping each role of its frame.
        """
        batch = self.trainer.build_batch(windows, role_dropout)
        vectors = self.encoder.embed_words(windows)
        scores, score_gradients = self.trainer.compute_errors(windows, batch, vectors)
        loss = (scores * score_gradients).sum()
        if vectors.requires_grad:
            loss += self.feature_loss(windows, vectors, self.feature_loss.embed_reference(windows))
            loss += self.sense_loss(windows, vectors, batch)
        torch.autograd.backward(loss)


@dataclass
class DistillationObjective(SupervisedObjective):
    """The loss of a student against a teacher's word vectors, hidden states and span probabilities.

    The reference of `feature_loss` is the teacher's encoder.

    Attributes:
        teacher: The teacher's role network, which shares the student's label embeddings.
        lexical_units: If given, the lexicon from which extra targets are sampled for the teacher
            to label. They share the cost of encoding their window.
        rng: The generator that samples the extra targets.
    """

    teacher: RoleTrainer
    lexical_units: LexicalUnits | None
    rng: Random = field(default_factory=lambda: Random(0))

    def backward(self, windows: Sequence[Window], role_dropout: FloatArray) -> None:
        """Accumulate the gradients of one batch.

        Args:
            windows: The batch.
            role_dropout: For each annotation, the probability of dropping each role of its frame.
        """
        windows = [
            replace(window, annotations=window.annotations + self._sample_extra_targets(window))
            for window in windows
        ]
        batch = self.trainer.build_batch(windows, role_dropout)
        teacher_vectors = self.feature_loss.embed_reference(windows)
        vectors = self.encoder.embed_words(windows)
        # Forking the generator gives the teacher and the student the same label dropout.
        with torch.no_grad(), torch.random.fork_rng():
            _, soft_labels, teacher_states = _run_network(self.teacher, batch, teacher_vectors)
        scores, probabilities, states = _run_network(self.trainer, batch, vectors)
        soft_labels[to_device(_get_gold_mask(windows))] *= 1 - _GOLD_WEIGHT
        soft_labels[self.trainer.get_gold_indices(windows, batch)] += _GOLD_WEIGHT
        loss = (scores * (probabilities - soft_labels)).sum()
        loss = loss + self.sense_loss(windows, vectors, batch)
        loss += self.feature_loss(windows, vectors, teacher_vectors)
        loss = loss + _compute_squared_error(states, teacher_states, batch.lengths)
        torch.autograd.backward(loss)

    def _sample_extra_targets(self, window: Window) -> list[Annotation]:
        """Sample unannotated words of the lexicon, each with its most frequent frame."""
        annotated_spans = {annotation.target[0] for annotation in window.annotations}
        units, word_count = self.lexical_units, len(window.words)
        targets: list[Annotation] = []
        for index in self.rng.sample(range(word_count), min(word_count, _MAX_SAMPLED_WORDS)):
            if not units or len(targets) == _MAX_EXTRA_TARGETS:
                break
            frame_counts = units.get_frame_counts(
                units.find_exact_lemmas(window.get_forms([index]))
            )
            if frame_counts and window.words[index] not in annotated_spans:
                frame = max(frame_counts, key=frame_counts.__getitem__)
                targets.append(Annotation(frame, (window.words[index],), confidence=1.0))
        return targets


def _run_network(
    trainer: RoleTrainer, batch: RoleBatch, vectors: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the span scores, the span probabilities and the role-independent hidden states."""
    outputs: list[Tensor] = []
    with trainer.network.to_parts.register_forward_hook(lambda *call: outputs.append(call[-1])):
        scores = trainer.compute_scores(batch, vectors)
    probabilities = compute_span_probabilities(scores, batch)
    unpadded = outputs[0][: len(probabilities), : probabilities.shape[-1]]
    return scores, probabilities, nn.functional.gelu(unpadded)


def _get_gold_mask(windows: Sequence[Window]) -> BoolArray:
    return np.array(
        [annotation.confidence is None for window in windows for annotation in window.annotations]
    )


def _compute_squared_error(predicted: Tensor, expected: Tensor, lengths: IntArray) -> Tensor:
    """Return the mean squared error of each word, summed over the words that are not padding."""
    word_mask = to_device(np.arange(expected.shape[1]) < lengths[:, None])
    errors = (predicted - expected.to(predicted.dtype)).square().mean(-1)
    return (errors * word_mask).float().sum()
