"""Trainable PyTorch encoders, which compute the same word vectors as the exported `Backbone`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from rolecast.labelers.encoder.backbone import (
    Backbone,
    EncoderSpec,
    compute_mean_std,
    compute_name_vectors,
    compute_pooling_weights,
)
from rolecast.labelers.encoder.training import export
from rolecast.labelers.encoder.training.modules import get_device, to_device, use_mixed_precision
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray, IntArray, to_int_array
from rolecast.utils.logging import track_progress

_BATCH_SIZE = 256
_MAX_SUBWORDS = 510
_PADDING_MULTIPLE = 8
_LORA_RANK = 32
_ACTIVATION_LIMIT = 6.0
_CLIPPING_WARMUP = 0.12  # The fraction of the steps over which clipping is phased in.
_MASK_PENALTY = 1e4

WindowKey = tuple[str, tuple[tuple[int, int], ...]]


def get_window_key(window: Window) -> WindowKey:
    """Identify a window by its content.

    Args:
        window: The window.

    Returns:
        A hashable key that is equal for copies of the window.
    """
    return window.text, tuple(window.words)


class TrainableEncoder(nn.Module):
    """Base class of the encoders. A subclass's `forward` maps subword IDs and a mask to states.

    Attributes:
        tokenizer: The Hugging Face tokenizer.
        width: The dimension of a word vector.
        mean: The mean that is subtracted from each word vector.
        std: The standard deviation by which each word vector is then divided.
    """

    def __init__(self, tokenizer: Any, width: int) -> None:
        """Create an encoder that does not yet standardize its vectors.

        Args:
            tokenizer: A fast Hugging Face tokenizer. Its padding and truncation are reconfigured.
            width: The dimension of a word vector.
        """
        super().__init__()
        self.tokenizer, self.width = tokenizer, width
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.enable_truncation(_MAX_SUBWORDS)
        self.mean, self.std = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self._token_cache: dict[WindowKey, tuple[IntArray, FloatArray]] = {}

    def export_backbone(self) -> Backbone:
        """Convert the encoder for inference.

        Returns:
            A backbone with the current weights and standardization.

        Raises:
            NotImplementedError: If a subclass does not override this method.
        """
        raise NotImplementedError

    def set_progress(self, progress: float) -> None:
        """Update any schedule that depends on training progress. The default has none.

        Args:
            progress: The completed fraction of the current training phase.
        """

    def embed_words(self, windows: Sequence[Window]) -> Tensor:
        """Compute differentiable word vectors.

        Args:
            windows: One batch of windows.

        Returns:
            The standardized vectors, padded to the shape (windows, words, width).
        """
        tokenized = list(map(self._tokenize, windows))
        word_count, subword_count = np.max([weights.shape for _, weights in tokenized], 0)
        padded_length = subword_count + -subword_count % _PADDING_MULTIPLE
        token_ids, mask = np.zeros((2, len(windows), padded_length), np.int64)
        pooling = np.zeros((len(windows), word_count, padded_length), np.float32)
        for row, (ids, weights) in enumerate(tokenized):
            token_ids[row, : len(ids)] = ids
            mask[row, : len(ids)] = 1
            pooling[row, : len(weights), : len(ids)] = weights
        with use_mixed_precision(recurrent=False):
            states = self(to_device(token_ids), to_device(mask))
        return torch.as_tensor((to_device(pooling) @ states.float() - self.mean) / self.std)

    @torch.no_grad()
    def encode(self, windows: Sequence[Window]) -> None:
        """Store half-precision word vectors in each window's `vectors`.

        Args:
            windows: Any number of windows, which are modified in place.
        """
        by_length = sorted(windows, key=lambda window: len(window.words))
        for start in track_progress(range(0, len(by_length), _BATCH_SIZE), "Encoding"):
            batch = by_length[start : start + _BATCH_SIZE]
            vectors = self.embed_words(batch).half().cpu().numpy()
            for window, padded in zip(batch, vectors, strict=True):
                window.vectors = padded[: len(window.words)]

    def encode_names(self, names: Sequence[str]) -> FloatArray:
        """Encode short texts, such as the names and definitions of labels.

        Args:
            names: The texts.

        Returns:
            One vector for each text.
        """
        return compute_name_vectors(names, self.encode, self.width)

    def fit_standardization(self, sample: Sequence[Window]) -> tuple[FloatArray, FloatArray]:
        """Estimate `mean` and `std` again.

        Args:
            sample: The windows from which to estimate them.

        Returns:
            The scale and shift that map the newly standardized vectors to the previous ones.
        """
        old_mean, old_std = self._get_standardization()
        self._set_standardization(np.zeros(1, np.float32), np.ones(1, np.float32))
        mean, std = compute_mean_std(sample, self.encode)
        self._set_standardization(mean, std)
        return std / old_std, (mean - old_mean) / old_std

    def _get_standardization(self) -> tuple[FloatArray, FloatArray]:
        return self.mean.cpu().numpy().copy(), self.std.cpu().numpy().copy()

    def _set_standardization(self, mean: FloatArray, std: FloatArray) -> None:
        self.mean.copy_(torch.tensor(mean))
        self.std.copy_(torch.tensor(std))

    def _tokenize(self, window: Window) -> tuple[IntArray, FloatArray]:
        """Return the subword IDs, and the weights that pool subwords into words."""
        key = get_window_key(window)
        if key not in self._token_cache:
            text, spans = window.detokenize()
            encoding = self.tokenizer.backend_tokenizer.encode(text)
            weights = compute_pooling_weights(spans, encoding.offsets)
            self._token_cache[key] = to_int_array(encoding.ids), weights
        return self._token_cache[key]


class LoraEncoder(TrainableEncoder):
    """A frozen transformer with a trainable low-rank adapter (LoRA) on each linear layer."""

    def __init__(self, spec: EncoderSpec) -> None:
        """Load the transformer, and attach adapters whose initial output is zero.

        Args:
            spec: The transformer to load.
        """
        model, tokenizer = export.load_encoder(spec)
        super().__init__(tokenizer, model.config.hidden_size)
        self.spec, self.model = spec, model.requires_grad_(False)
        self.adapters = nn.ModuleList(map(_LoraLayer, export.get_linear_layers(model).values()))

    @classmethod
    def from_backbone(cls, backbone: Backbone) -> Self:
        """Load the encoder of a pretrained model, for inference only.

        Args:
            backbone: A backbone whose source is an `EncoderSpec`.

        Returns:
            The encoder, on the training device and in evaluation mode.
        """
        assert isinstance(backbone.source, EncoderSpec)
        encoder = cls(backbone.source)
        encoder._set_standardization(backbone.mean, backbone.std)
        return encoder.to(get_device()).eval()

    def forward(self, token_ids: Tensor, mask: Tensor) -> Tensor:
        """Run the transformer.

        Args:
            token_ids: Padded subword IDs.
            mask: 1 for subwords and 0 for padding.

        Returns:
            The last hidden state of each subword.
        """
        return torch.as_tensor(self.model(input_ids=token_ids, attention_mask=mask)[0])

    @torch.no_grad()
    def embed_words_without_adapters(self, windows: Sequence[Window]) -> Tensor:
        """Compute the word vectors of the original transformer, without dropout.

        Args:
            windows: One batch of windows.

        Returns:
            The vectors, in the shape that `embed_words` returns.
        """
        was_training = self.training
        self.eval()._enable_adapters(False)
        vectors = self.embed_words(windows)
        self.train(was_training)._enable_adapters(True)
        return vectors

    def export_backbone(self) -> Backbone:
        """Convert the encoder for inference.

        Returns:
            A backbone that refers to the original transformer and holds the adapters' weights.
        """
        adapters = cast(Iterable[_LoraLayer], self.adapters)
        factors = {
            name: (adapter.down.numpy(force=True), adapter.up.numpy(force=True))
            for name, adapter in zip(export.get_linear_layers(self.model), adapters, strict=True)
        }
        spec = self.spec._replace(adapter=export.pack_adapter(factors))
        return Backbone(spec, *self._get_standardization())

    def _enable_adapters(self, is_enabled: bool) -> None:
        for adapter in cast(Iterable[_LoraLayer], self.adapters):
            adapter.is_enabled = is_enabled


class _LoraLayer(nn.Module):
    """A low-rank update that a forward hook adds to the output of a linear layer."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.is_enabled = True
        width = linear.in_features
        self.down = nn.Parameter(torch.randn(_LORA_RANK, width) / width**0.5)
        self.up = nn.Parameter(torch.zeros(_LORA_RANK, linear.out_features))
        linear.register_forward_hook(self._add_update)

    def _add_update(self, _: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + inputs[0] @ self.down.T @ self.up if self.is_enabled else output


class ClippedEncoder(TrainableEncoder):
    """The fast model's encoder: the first layers of a small BERT, adapted for int8 inference.

    The input of every linear layer is clipped to a fixed range, so quantization needs no scale
    at run time. Clipping is phased in during training, starting from the unmodified BERT.
    """

    def __init__(self, spec: EncoderSpec) -> None:
        """Load the BERT, and freeze its subword embeddings.

        Args:
            spec: The BERT to load.
        """
        bert, tokenizer = export.load_encoder(spec)
        super().__init__(tokenizer, bert.config.hidden_size)
        source = bert.embeddings
        self.token_embeddings = source.word_embeddings.requires_grad_(False)
        positions = source.position_embeddings.weight + source.token_type_embeddings.weight[0]
        self.position_embeddings = nn.Parameter(positions.detach())
        self.norm = source.LayerNorm
        self.layers = nn.ModuleList(map(_ClippedLayer, bert.encoder.layer))
        self.clipping_strength = 0.0

    def forward(self, token_ids: Tensor, mask: Tensor) -> Tensor:
        """Run the transformer.

        Args:
            token_ids: Padded subword IDs.
            mask: 1 for subwords and 0 for padding.

        Returns:
            The last hidden state of each subword.
        """
        states = self.token_embeddings(token_ids) + self.position_embeddings[: token_ids.shape[1]]
        states = self.norm(states)
        attention_bias = (mask[:, None, None] - 1) * _MASK_PENALTY
        for layer in self.layers:
            states = layer(states, attention_bias, self.clipping_strength)
        return torch.as_tensor(states)

    def set_progress(self, progress: float) -> None:
        """Raise the clipping strength linearly from 0 to 1 early in training.

        Args:
            progress: The completed fraction of the current training phase.
        """
        self.clipping_strength = min(1.0, progress / _CLIPPING_WARMUP)

    def export_backbone(self) -> Backbone:
        """Convert the encoder for inference. This moves it to the CPU.

        Returns:
            A backbone that holds the int8 ONNX graph and the tokenizer.
        """
        max_length = len(self.position_embeddings)
        files = export.export_encoder_module(self.cpu(), self.tokenizer, max_length, int8=True)
        return Backbone(files, *self._get_standardization())


class _ClippedLayer(nn.Module):
    """A BERT layer whose linear inputs are clipped, and whose GELU becomes a clipped ReLU."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention = layer.attention.self
        self.head_count = attention.num_attention_heads
        self.head_width = attention.attention_head_size
        self.query, self.key, self.value = attention.query, attention.key, attention.value
        self.attention_output = layer.attention.output.dense
        self.attention_norm = layer.attention.output.LayerNorm
        self.up, self.down = layer.intermediate.dense, layer.output.dense
        self.output_norm = layer.output.LayerNorm

    def forward(self, states: Tensor, attention_bias: Tensor, strength: float) -> Tensor:
        def clip(values: Tensor, *, activate: bool = False) -> Tensor:
            minimum = 0.0 if activate else -_ACTIVATION_LIMIT
            clipped = nn.functional.hardtanh(values, minimum, _ACTIVATION_LIMIT)
            if strength == 1:
                return clipped
            return (nn.functional.gelu(values) if activate else values).lerp(clipped, strength)

        inputs, shape = clip(states), (states.shape[0], -1, self.head_count, self.head_width)
        query, key, value = (
            projection(inputs).view(shape).transpose(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) / self.head_width**0.5 + attention_bias
        context = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        states = self.attention_norm(states + self.attention_output(clip(context)))
        hidden = clip(self.up(clip(states)), activate=True)
        return torch.as_tensor(self.output_norm(states + self.down(hidden)))
