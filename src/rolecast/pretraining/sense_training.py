"""Training of the sense head, which maps word vectors to sense embeddings and auxiliary logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rolecast.labelers.encoder import features
from rolecast.labelers.encoder.frame_classification import compute_lexicon_priors
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.training.modules import (
    get_device,
    get_weights,
    to_device,
    use_mixed_precision,
)
from rolecast.labelers.encoder.training.roles import compute_lr_factor
from rolecast.labelers.encoder.windows import Window
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import FloatArray, IntArray
from rolecast.utils.logging import track_progress

UNKNOWN_LABEL = -1

_HIDDEN_WIDTH = 640
_SENSE_WIDTH = 192
_DESCRIPTION_WIDTH = 96
_TARGETS_PER_BATCH = 256
_WORDS_PER_BATCH = 384
_SAMPLED_FRAME_COUNT = 1300
_FULL_TEXT_WEIGHT = 3.0  # Of sampling a full-text target, relative to an exemplar.
_SAMPLED_LOSS_WEIGHT = 0.5
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.2
_DROPOUT = 0.2
_DROPOUT_MASK_COUNT = 32  # The rows of a batch share this many masks.
_SENSE_STD = 0.4  # The learning rate for new frames in fine-tuning assumes this scale.
_WITHIN_SHRINKAGE = 3
_BETWEEN_SHRINKAGE = 0.02


@dataclass
class SenseExamples:
    """One dataset's training examples for the sense head.

    Attributes:
        target_vectors: The mean word vector of each annotated target.
        lemma_ids: The ID of each target's lemma and part of speech.
        frame_ids: The gold frame of each target.
        candidate_frames: The frames that the lexicon lists for each target, padded with -1.
        priors: The log prior of each candidate frame.
        sampling_probabilities: The probability of sampling each target.
        word_vectors: The vector of each word of the full text.
        auxiliary_labels: For each of those words and each auxiliary task, 1, 0 or `UNKNOWN_LABEL`.
        description_vectors: The encoded name and definition of each frame.
    """

    target_vectors: FloatArray
    lemma_ids: IntArray
    frame_ids: IntArray
    candidate_frames: IntArray
    priors: FloatArray
    sampling_probabilities: FloatArray
    word_vectors: FloatArray
    auxiliary_labels: FloatArray
    description_vectors: FloatArray

    @classmethod
    def from_windows(
        cls,
        dataset_name: str,
        labels: LabelSet,
        units: LexicalUnits,
        full_text: Sequence[Window],
        exemplars: Sequence[Window],
        description_vectors: FloatArray,
    ) -> Self:
        """Collect the examples of a dataset.

        Args:
            dataset_name: `"framenet"` or `"propbank"`.
            labels: The dataset's label set.
            units: The dataset's lexicon.
            full_text: Encoded windows in which every target is annotated.
            exemplars: Encoded windows in which one target is annotated.
            description_vectors: The encoded name and definition of each frame.

        Returns:
            The examples.
        """
        vectors, lemmas, frame_ids, frame_counts, weights = [], [], [], [], []
        for index, window in enumerate([*full_text, *exemplars]):
            is_full_text = index < len(full_text)
            for annotation in window.annotations:
                vectors.append(window.vectors[window.get_target_indices(annotation)].mean(0))
                lemmas.append(f"{annotation.lemma} {annotation.pos}")
                frame_ids.append(labels.frame_ids[annotation.frame])
                weights.append(_FULL_TEXT_WEIGHT if is_full_text else 1.0)
                # A full-text target is left out of its own prior. Exemplars cover the senses of
                # a word evenly, so their prior is uniform.
                counts = units.get_frame_counts(
                    units.find_exact_lemmas(window.get_target_forms(annotation))
                )
                counts[annotation.frame] = max(0, counts.get(annotation.frame, 0) - 1)
                frame_counts.append(counts if is_full_text else dict.fromkeys(counts, 0))
        candidate_frames, priors = compute_lexicon_priors(frame_counts, labels.frame_ids)
        return cls(
            np.stack(vectors),
            np.unique(lemmas, return_inverse=True)[1],
            np.array(frame_ids),
            candidate_frames,
            priors,
            np.array(weights) / sum(weights),
            np.concatenate([window.vectors for window in full_text]),
            np.concatenate([build_auxiliary_labels(dataset_name, window) for window in full_text]),
            description_vectors,
        )

    def exclude_frames(self, frame_ids: Sequence[int]) -> Self:
        """Hold frames out of training.

        Args:
            frame_ids: The frames to hold out.

        Returns:
            A copy in which the targets of these frames are never sampled.
        """
        weights = self.sampling_probabilities * ~np.isin(self.frame_ids, frame_ids)
        return replace(self, sampling_probabilities=weights / weights.sum())


def build_auxiliary_labels(dataset_name: str, window: Window) -> FloatArray:
    """Derive the labels of the auxiliary tasks from a fully annotated window.

    Args:
        dataset_name: `"framenet"` or `"propbank"`. Only PropBank labels verbs and factuality.
        window: A window in which every target is annotated.

    Returns:
        For each word and auxiliary task, 1, 0 or `UNKNOWN_LABEL`.
    """
    labels = np.full((len(window.words), len(features.AUXILIARY_TASKS)), UNKNOWN_LABEL, np.float32)
    target_task = features.AUXILIARY_TASKS.index(dataset_name)
    labels[:, target_task] = 0
    if dataset_name == "propbank":
        labels[:, [features.CONTINUATION, features.VERB]] = 0
    for annotation in window.annotations:
        first_word, *other_words = window.get_target_indices(annotation)
        labels[first_word, target_task] = 1
        labels[other_words, features.CONTINUATION] = 1
        if dataset_name == "propbank":
            role_names = {role.name for role in annotation.roles}
            labels[first_word, features.VERB] = annotation.pos == "VERB"
            labels[first_word, features.NEGATED] = "ARGM-NEG" in role_names
            labels[first_word, features.POSSIBLE] = "ARGM-MOD" in role_names
    return labels


def compute_auxiliary_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Compute the binary cross-entropy of the auxiliary tasks.

    Args:
        logits: The predicted logits.
        labels: 1, 0 or `UNKNOWN_LABEL` for each logit.

    Returns:
        The loss, summed over the known labels.
    """
    return nn.functional.binary_cross_entropy_with_logits(
        logits.float(), labels.clamp(min=0), (labels != UNKNOWN_LABEL).float(), reduction="sum"
    )


def train_sense_head(
    datasets: Sequence[SenseExamples], steps: int
) -> tuple[dict[str, FloatArray], list[FloatArray]]:
    """Train one sense head jointly with a frame classifier for each dataset.

    Args:
        datasets: The examples of each dataset. The first also determines the final scaling.
        steps: The number of optimizer steps.

    Returns:
        The weights of the sense head, and each dataset's frame weights, whose last column is
        the bias.
    """
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    input_width = datasets[0].word_vectors.shape[1]
    output_width = _SENSE_WIDTH + len(features.AUXILIARY_TASKS)
    weights = nn.ParameterDict(
        {
            "hidden": torch.randn(input_width, _HIDDEN_WIDTH) * 0.5 / input_width**0.5,
            "hidden_bias": torch.zeros(_HIDDEN_WIDTH),
            "outputs": torch.randn(_HIDDEN_WIDTH, output_width) * 0.5 / _HIDDEN_WIDTH**0.5,
            "output_bias": torch.zeros(output_width),
        }
    )
    embeddings = nn.ModuleList(_FrameEmbeddings(data.description_vectors) for data in datasets)
    modules = nn.ModuleList([weights, embeddings]).to(get_device())
    optimizer = torch.optim.AdamW(modules.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    batches = [
        rng.choice(len(data.frame_ids), (steps, _TARGETS_PER_BATCH), p=data.sampling_probabilities)
        for data in datasets
    ]
    for step in track_progress(range(steps), "Training senses"):
        progress = step / steps
        learning_rate = _LEARNING_RATE * compute_lr_factor(progress) * (1 - progress) ** 0.5
        optimizer.param_groups[0]["lr"] = learning_rate
        for data, frame_embeddings, target_rows in zip(datasets, embeddings, batches, strict=True):
            with use_mixed_precision(recurrent=False):
                loss = _compute_loss(dict(weights), frame_embeddings, data, target_rows[step], rng)
            torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        frame_weights = [
            frame_embeddings(to_device(np.arange(len(data.description_vectors)))).cpu().numpy()
            for data, frame_embeddings in zip(datasets, embeddings, strict=True)
        ]
    sense_head = get_weights(weights)
    _transform_sense_space(sense_head, frame_weights, datasets[0])
    return sense_head, frame_weights


class _FrameEmbeddings(nn.Module):
    """A weight vector and a bias for each frame. Descriptions help frames with few examples."""

    def __init__(self, description_vectors: FloatArray) -> None:
        super().__init__()
        centered = torch.from_numpy(description_vectors - description_vectors.mean(0))
        components = torch.linalg.eigh(centered.T @ centered)[1][:, -_DESCRIPTION_WIDTH:]
        self.descriptions = nn.Buffer(nn.functional.normalize(centered @ components))
        shape = len(description_vectors), _SENSE_WIDTH + 1
        self.residuals = nn.Embedding(*shape, _weight=torch.zeros(shape))
        self.projection = nn.Linear(_DESCRIPTION_WIDTH, _SENSE_WIDTH + 1, bias=False)

    def forward(self, frame_ids: Tensor) -> Tensor:
        weights = self.residuals(frame_ids) + self.projection(self.descriptions[frame_ids])
        return torch.as_tensor(weights)


def _compute_loss(
    weights: dict[str, Tensor],
    frame_embeddings: nn.Module,
    data: SenseExamples,
    target_rows: IntArray,
    rng: np.random.Generator,
) -> Tensor:
    """Return the frame loss of the targets plus the auxiliary loss of random full-text words."""
    word_rows = rng.integers(len(data.word_vectors), size=_WORDS_PER_BATCH)
    vectors = np.concatenate([data.target_vectors[target_rows], data.word_vectors[word_rows]])
    inputs, target_count = to_device(vectors).float(), len(target_rows)

    def sample_dropout_mask(width: int) -> Tensor:
        is_active = rng.random((_DROPOUT_MASK_COUNT, width), np.float32) >= _DROPOUT
        return (to_device(is_active) / (1 - _DROPOUT)).repeat(len(inputs) // _DROPOUT_MASK_COUNT, 1)

    inputs = inputs * sample_dropout_mask(inputs.shape[1])
    hidden_mask = sample_dropout_mask(_HIDDEN_WIDTH)
    senses, logits = features.run_sense_head(weights, inputs, torch, hidden_mask)
    auxiliary_labels = to_device(data.auxiliary_labels[word_rows])
    auxiliary_loss = compute_auxiliary_loss(logits[target_count:], auxiliary_labels)

    # A softmax over sampled frames serves unseen words, and one over the candidates known words.
    candidates, gold = data.candidate_frames[target_rows], data.frame_ids[target_rows]
    sampled = rng.permutation(len(data.description_vectors))[:_SAMPLED_FRAME_COUNT]
    scored_frames = np.union1d(sampled, np.maximum(candidates, 0))
    frame_weights = frame_embeddings(to_device(scored_frames))
    scores = (senses[:target_count] @ frame_weights[:, :-1].T).float() + frame_weights[:, -1]
    candidate_scores = scores.gather(1, to_device(np.searchsorted(scored_frames, candidates)))
    candidate_scores = candidate_scores + to_device(data.priors[target_rows])
    sampled_loss = _SAMPLED_LOSS_WEIGHT * nn.functional.cross_entropy(
        scores, to_device(np.searchsorted(scored_frames, gold))
    )
    candidate_loss = nn.functional.cross_entropy(
        candidate_scores, to_device((candidates == gold[:, None]).argmax(1))
    )
    return sampled_loss + candidate_loss + auxiliary_loss / target_count


def _transform_sense_space(
    weights: dict[str, FloatArray], frame_weights: list[FloatArray], data: SenseExamples
) -> None:
    """Change basis in place, so cosines separate a word's senses. Frame scores are unchanged."""
    rows = np.flatnonzero(data.sampling_probabilities)
    senses = features.run_sense_head(weights, data.target_vectors[rows].astype(np.float32))[0]
    mean = senses.mean(0)
    transform = _fit_discriminant(senses, data.lemma_ids[rows], data.frame_ids[rows])
    weights["outputs"][:, :_SENSE_WIDTH] = weights["outputs"][:, :_SENSE_WIDTH] @ transform
    weights["output_bias"][:_SENSE_WIDTH] = (
        weights["output_bias"][:_SENSE_WIDTH] - mean
    ) @ transform
    for table in frame_weights:
        table[:, -1] += table[:, :-1] @ mean
        table[:, :-1] = table[:, :-1] @ np.linalg.inv(transform).T


def _fit_discriminant(senses: FloatArray, lemma_ids: IntArray, frame_ids: IntArray) -> FloatArray:
    """Fit a linear discriminant of the variance between a lemma's frames against that within."""

    def compute_group_means(*keys: IntArray) -> FloatArray:
        _, groups, sizes = np.unique(
            np.transpose(keys), axis=0, return_inverse=True, return_counts=True
        )
        sums = np.zeros((len(sizes), senses.shape[1]))
        np.add.at(sums, groups.ravel(), senses)
        return np.asarray((sums / sizes[:, None])[groups.ravel()])

    def compute_axes(rows: FloatArray, shrinkage: float) -> tuple[FloatArray, FloatArray]:
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        return axes, np.sqrt(variances + shrinkage * variances.mean() + 1e-6)

    unit_means = compute_group_means(lemma_ids, frame_ids)
    within_axes, within_std = compute_axes(senses - unit_means, _WITHIN_SHRINKAGE)
    whitening = within_axes / within_std
    differences = (unit_means - compute_group_means(lemma_ids)) @ whitening
    between_axes, between_std = compute_axes(differences, _BETWEEN_SHRINKAGE)
    transform = whitening @ (between_axes * between_std)
    return np.asarray(transform / (senses @ transform).std(0).mean() * _SENSE_STD, np.float32)
