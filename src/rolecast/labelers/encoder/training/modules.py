"""The PyTorch modules, and the device and precision in which they train.

The attribute names of layers are tensor names in stored models, so they must not change.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rolecast.data.inventory import Inventory
from rolecast.labelers.encoder.components import NetworkConfig
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.windows import MAX_WORDS
from rolecast.utils.arrays import FloatArray

MASKED_SCORE = -1e4

_MAX_DISTANCE = 12  # words further from the target share one position embedding
_FORWARD_LSTM, _BACKWARD_LSTM = "onward", "backward"  # stored tensor names
_MAX_CORE_RANK = 4
_MAX_LABEL_FEATURES = 6
_MAX_DEFINITION_WORDS = 18


@cache
def get_device() -> torch.device:
    """Return the CUDA device if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_device(array: Any) -> Tensor:
    """Move data to the training device.

    Args:
        array: A NumPy array or a tensor.

    Returns:
        A tensor, which shares memory with `array` where it can.
    """
    return torch.as_tensor(array, device=get_device())


def use_mixed_precision(*, recurrent: bool = True) -> AbstractContextManager[object]:
    """Autocast to bfloat16, if the device supports it natively.

    Args:
        recurrent: Whether the block runs an LSTM. CUDA would run it in float16, in which small
            gradients underflow, so autocasting is then disabled.

    Returns:
        The autocast context manager.
    """
    enabled = _has_bfloat16() and not (recurrent and get_device().type == "cuda")
    return torch.autocast(get_device().type, torch.bfloat16, enabled=enabled)


def _has_bfloat16() -> bool:
    """Check for native support, because emulated bfloat16 is slower than float32."""
    if get_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def get_weights(module: nn.Module) -> dict[str, FloatArray]:
    """Copy a module's weights to NumPy.

    Args:
        module: Any module. On a GPU, an LSTM's weights are views of one buffer.

    Returns:
        An independent array for each tensor name.
    """
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def load_weights(module: nn.Module, weights: dict[str, FloatArray]) -> None:
    """Set a module's weights.

    Args:
        module: The module to modify.
        weights: An array for each of its tensor names.
    """
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


class RoleNetwork(nn.Module):
    """A BiLSTM that scores every span in every role of a target's frame.

    Attributes:
        dropout: The dropout rate of hidden states.
        word_dropout: The probability that a word's embedding is zeroed in training.
    """

    def __init__(self, config: NetworkConfig) -> None:
        """Create the layers with random weights.

        Args:
            config: The layer sizes.
        """
        super().__init__()
        self.dropout = self.word_dropout = 0.0
        encoder_width, width, role_width = config.encoder_width, config.width, config.role_width
        self.from_word = nn.Linear(encoder_width, width)
        self.word_layer = None
        if config.word_layer_width:
            self.word_layer = nn.Sequential(
                nn.Linear(encoder_width, config.word_layer_width),
                nn.GELU(),
                nn.Linear(config.word_layer_width, width),
            )
        self.from_target = nn.Linear(encoder_width, 2 * width)
        self.from_frame = nn.Linear(role_width, width)
        self.distances = nn.Embedding(2 * _MAX_DISTANCE + 1, width)
        nn.init.normal_(self.distances.weight, std=0.3)
        self.recurrent = nn.ModuleList(_BiLSTM(width) for _ in range(config.recurrent_layers))
        self.to_parts = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * role_width))
        self.to_edges = nn.Linear(width, role_width)
        self.inside = nn.Linear(width, 1)
        self.widths = nn.Parameter(torch.full((MAX_WORDS,), -4.0))  # a bias for each span length

    def forward(
        self,
        words: Tensor,
        window_indices: Tensor,
        lengths: Tensor,
        target_mask: Tensor,
        frames: Tensor,
        roles: Tensor,
    ) -> Tensor:
        """Score spans. A word that is outside every role contributes a score of 0.

        Args:
            words: Padded embeddings of shape (window, word, encoder width).
            window_indices: The window of each annotation.
            lengths: The word count of each annotation's window.
            target_mask: Indicators of shape (annotation, word).
            frames: The frame vector of each annotation.
            roles: Role vectors of shape (annotation, role, role width).

        Returns:
            Scores of shape (annotation, role, first word, last word).
        """
        positions = torch.arange(words.shape[1], device=words.device)
        words = self._apply_dropout(words)
        states = self._condition_on_targets(words, window_indices, target_mask, positions)
        states = states + self.from_frame(frames)[:, None]
        for layer in self.recurrent:
            states = states + layer(self._apply_dropout(states), lengths, positions)
        # A role scores a span by its first word, its last word, its words' mean and their sum.
        parts = nn.functional.gelu(self.to_parts(self._apply_dropout(states))).chunk(4, dim=-1)
        first, last, averaged, summed = ((roles @ part.transpose(1, 2)).float() for part in parts)
        # The other terms are shared by all roles.
        starts, ends = self.to_edges(states).chunk(2, dim=-1)
        shared = (starts @ ends.transpose(1, 2)).float() / (self.to_edges.out_features // 2)
        summed = (summed + self.inside(states).transpose(1, 2).float()) / 4
        extents = positions - positions[:, None]
        is_valid = (extents >= 0) & (positions < lengths[:, None, None])
        shared = (shared + self.widths[extents.abs()]).masked_fill(~is_valid, MASKED_SCORE)
        # A sum over a span is a difference of prefix sums.
        summed_prefix, averaged_prefix = summed.cumsum(-1), averaged.cumsum(-1)
        scores = (first - summed_prefix + summed)[..., None] + (last + summed_prefix)[..., None, :]
        totals = averaged_prefix[..., None, :] - (averaged_prefix - averaged)[..., None]
        return torch.as_tensor(scores + shared[:, None] + totals * (1 / (extents.abs() + 1)))

    def _condition_on_targets(
        self, words: Tensor, window_indices: Tensor, target_mask: Tensor, positions: Tensor
    ) -> Tensor:
        """Gate and shift each word's state by the target's embedding, and add its position."""
        one_hot = nn.functional.one_hot(window_indices, words.shape[0]).to(target_mask.dtype)
        pooling = one_hot[:, :, None] * (target_mask / target_mask.sum(1, keepdim=True))[:, None]
        targets = pooling.flatten(1) @ words.flatten(0, 1)
        gate, shift = self.from_target(targets)[:, None].chunk(2, dim=-1)
        if self.training and self.word_dropout:
            words = words * (torch.rand_like(words[..., :1]) >= self.word_dropout)
        states = self.from_word(words)
        if self.word_layer:
            states = states + self.word_layer(words)
        distances = (positions - target_mask.argmax(1, keepdim=True)) * (target_mask == 0)
        embeddings = self.distances(distances.clamp(-_MAX_DISTANCE, _MAX_DISTANCE) + _MAX_DISTANCE)
        return torch.as_tensor(states[window_indices] * (1 + gate.tanh()) + shift / 2 + embeddings)

    def _apply_dropout(self, values: Tensor) -> Tensor:
        """Use one mask for all words of a row, because random numbers are slow on a CPU."""
        if not self.training:
            return values
        mask = torch.rand((len(values), 1, values.shape[-1]), device=values.device) >= self.dropout
        return values * (mask / (1 - self.dropout)).to(values.dtype)


class _BiLSTM(nn.Module):
    """A bidirectional LSTM over padded rows. PyTorch's own needs packing, which is slow."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        for name in (_FORWARD_LSTM, _BACKWARD_LSTM):
            self.add_module(name, nn.LSTM(width, width // 2, batch_first=True))
        self.out = nn.Linear(width, width)

    def forward(self, states: Tensor, lengths: Tensor, positions: Tensor) -> Tensor:
        forward_lstm, backward_lstm = map(self.get_submodule, (_FORWARD_LSTM, _BACKWARD_LSTM))
        states = self.norm(states)
        # These flat indices reverse the words of each row, and leave its padding at the end.
        is_word = positions < lengths[:, None]
        reversal = torch.where(is_word, lengths[:, None] - 1 - positions, positions)
        rows = torch.arange(states.shape[0], device=positions.device)
        reversal = reversal + rows[:, None] * positions.shape[0]
        backward = backward_lstm(nn.functional.embedding(reversal, states.flatten(0, 1)))[0]
        backward = nn.functional.embedding(reversal, backward.flatten(0, 1))
        return torch.as_tensor(self.out(torch.cat([forward_lstm(states)[0], backward], dim=-1)))


@dataclass(frozen=True, slots=True)
class LabelDescription:
    """What is known about a frame or role without examples.

    Attributes:
        features: Categorical features that it may share with other labels.
        name: Its name as ordinary words.
        definition: The start of its definition, or "".
    """

    features: list[str]
    name: str
    definition: str


def describe_labels(labels: LabelSet, inventory: Inventory) -> list[LabelDescription]:
    """Describe frames and roles.

    Args:
        labels: The labels.
        inventory: The source of their definitions.

    Returns:
        A description for each row of the table of label vectors.
    """
    frames = []
    roles = [
        _describe_label(_build_role_features(role, "common", 0), role, "")
        for role in labels.common_roles
    ]
    for frame, core_types in labels.frames.items():
        entry = inventory.get(frame)
        frame_features, role_features = build_label_features(core_types)
        frames.append(_describe_label(frame_features, frame, entry.definition if entry else ""))
        for role, features in role_features.items():
            definition = entry.roles[role].definition if entry and role in entry.roles else ""
            roles.append(_describe_label(features, role, definition))
    return frames + roles


def build_label_features(core_types: dict[str, str]) -> tuple[list[str], dict[str, list[str]]]:
    """Build the features of a frame and its roles. Stored models name their rows by these strings.

    Args:
        core_types: The core type of each role of the frame.

    Returns:
        The frame's features, and the features of each role.
    """
    # Frames with the same core roles tend to realize them in the same way.
    frame_features = [f"has {role}" for role in core_types if core_types[role] == "Core"]
    role_features = {}
    ranks: Counter[str] = Counter()  # inventories tend to list a frame's subject first
    for role, core_type in core_types.items():
        ranks[core_type] = min(ranks[core_type] + 1, _MAX_CORE_RANK if core_type == "Core" else 0)
        role_features[role] = _build_role_features(role, core_type, ranks[core_type])
    return frame_features, role_features


def _build_role_features(name: str, core_type: str, rank: int) -> list[str]:
    ending = name.rsplit("_")[-1].lower()[-2:]
    name_features = [f"name {name}", f"name {name} {core_type}", f"ending {ending} {core_type}"]
    return [*name_features, f"rank {core_type} {rank}", f"type {core_type}"]


def _describe_label(features: list[str], name: str, definition: str) -> LabelDescription:
    readable_name = name.rstrip("0123456789").removesuffix(".").replace("_", " ").lower() or name
    definition_words = definition.replace("_", " ").split()[:_MAX_DEFINITION_WORDS]
    return LabelDescription(features, readable_name, " ".join(definition_words))


class LabelEmbeddings(nn.Module):
    """Frame and role vectors: sums of feature embeddings, projected texts and a residual.

    Attributes:
        label_dropout: The probability that each part of a description is hidden in training, so
            that a user's label can do without it.
        feature_ids: The row of each feature.
    """

    def __init__(
        self,
        descriptions: Sequence[LabelDescription],
        encode_names: Callable[[list[str]], FloatArray],
        config: NetworkConfig,
        features: Iterable[str] = (),
    ) -> None:
        """Encode the labels' texts, and create the layers.

        Args:
            descriptions: The description of each label.
            encode_names: A function that embeds names and definitions.
            config: The layer sizes.
            features: The features of a pretrained model, which keep their rows.
        """
        super().__init__()
        self.label_dropout = 0.0
        new_features = (
            feature for label in descriptions for feature in label.features[:_MAX_LABEL_FEATURES]
        )
        texts = (text for label in descriptions for text in (label.name, label.definition))
        self.feature_ids = build_vocabulary(["", *features, *new_features])
        text_ids = build_vocabulary(["", *texts])
        # Each row holds the IDs of a name, a definition and the features. The ID 0 is padding.
        input_ids = np.zeros((len(descriptions), 2 + _MAX_LABEL_FEATURES), np.int64)
        for row, label in zip(input_ids, descriptions, strict=True):
            ids = [self.feature_ids[feature] for feature in label.features[:_MAX_LABEL_FEATURES]]
            row[: 2 + len(ids)] = text_ids[label.name], text_ids[label.definition], *ids
        text_vectors = np.zeros((len(text_ids), config.encoder_width), np.float32)
        text_vectors[1:] = encode_names(list(text_ids)[1:])
        text_vectors /= np.maximum(np.linalg.norm(text_vectors, axis=1, keepdims=True), 1e-6)
        self.input_ids = nn.Buffer(torch.from_numpy(input_ids), persistent=False)
        self.text_vectors = nn.Buffer(torch.from_numpy(text_vectors), persistent=False)
        # These start at zero, so that untrained rows add no noise.
        self.residuals = nn.Parameter(torch.zeros(len(input_ids), config.role_width))
        self.features = nn.Parameter(torch.zeros(len(self.feature_ids), config.role_width))
        self.from_name = nn.Linear(config.encoder_width, config.role_width)
        self.from_definition = nn.Linear(config.encoder_width, config.role_width, bias=False)

    def forward(self, label_ids: Tensor) -> Tensor:
        """Embed labels.

        Args:
            label_ids: Indices of labels, in any shape.

        Returns:
            A vector for each index.
        """
        distinct_ids, inverse = torch.unique(label_ids, return_inverse=True)
        ids, residuals = self.input_ids[distinct_ids], self.residuals[distinct_ids]
        if self.training and self.label_dropout:
            ids = ids * (torch.rand(ids.shape, device=ids.device) >= self.label_dropout)
            keep_mask = torch.rand((len(residuals), 1), device=ids.device) >= self.label_dropout
            residuals = residuals * keep_mask
            ids[:, 1:2] *= keep_mask  # the definition would identify the label too
        features = nn.functional.embedding(ids[:, 2:], self.features, padding_idx=0).sum(1)
        texts = self.from_name(self.text_vectors[ids[:, 0]])
        texts = texts + self.from_definition(self.text_vectors[ids[:, 1]])
        return nn.functional.embedding(inverse, residuals + features + texts)

    def get_shared_weights(self) -> dict[str, FloatArray]:
        """Return the weights that apply to any label, which become `BaseModel.label_encoder`."""
        return {name: value for name, value in get_weights(self).items() if name != "residuals"}

    @torch.no_grad()
    def load_pretrained(
        self, shared_weights: dict[str, FloatArray], vectors: dict[int, FloatArray]
    ) -> None:
        """Initialize from a pretrained model.

        Args:
            shared_weights: Its `label_encoder`.
            vectors: Its vectors for the labels that it has, by their index here.
        """
        for name, parameter in self.named_parameters():
            if name in shared_weights:
                parameter[: len(shared_weights[name])] = torch.tensor(shared_weights[name])
        if vectors:
            rows, pretrained = list(vectors), torch.tensor(np.array(list(vectors.values())))
            self.residuals[rows] += pretrained - self.compute_table()[rows]

    @torch.no_grad()
    def compute_table(self) -> Tensor:
        """Return the vector of every label, and leave the module in evaluation mode."""
        label_ids = torch.arange(len(self.input_ids), device=self.input_ids.device)
        return torch.as_tensor(self.eval()(label_ids))


def build_vocabulary(names: Iterable[str]) -> dict[str, int]:
    """Assign IDs to strings.

    Args:
        names: Strings, which may repeat.

    Returns:
        The ID of each distinct string, in order of first occurrence.
    """
    return {name: index for index, name in enumerate(dict.fromkeys(names))}
