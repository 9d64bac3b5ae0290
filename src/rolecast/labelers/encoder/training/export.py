"""Loading pretrained encoders, merging their LoRA adapters, and exporting modules to ONNX."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
import torch
from onnx import TensorProto
from safetensors import SafetensorError
from torch import Tensor, nn

from rolecast.errors import RolecastError
from rolecast.labelers.encoder.backbone import EncoderFiles, EncoderSpec
from rolecast.labelers.encoder.components import NetworkConfig
from rolecast.labelers.encoder.runtime import quantize_rows
from rolecast.labelers.encoder.training.modules import RoleNetwork
from rolecast.labelers.encoder.training.quantization import measure_input_ranges, quantize_model
from rolecast.utils.arrays import FloatArray

_LORA_FACTORS = ("inputs", "outputs")  # stored tensor names
_MAX_SUBWORDS = 512
_RESERVED_POSITIONS = 2  # RoBERTa and similar models use two position embeddings for padding
_CALIBRATION_TEXTS = [
    "The board said on Monday that it would not sell the 3 mills, which lost $4.5 million in 1998.",
    "Stir gently (about 10 min) and leave it to cool; why didn't anyone tell her? I'm not sure!",
    "Nachdem sie angekommen war, schrieb Zoë einen Brief. 他昨天买了一本书。",
]


def load_encoder(spec: EncoderSpec) -> tuple[Any, Any]:
    """Load a hub encoder, and merge its adapter.

    Args:
        spec: The encoder.

    Returns:
        The transformers model and its tokenizer.

    Raises:
        RolecastError: If the encoder cannot be downloaded or used.
    """
    model, tokenizer = load_pretrained(spec.name, spec.revision, spec.layer_count)
    merge_adapter(spec.adapter, model)
    return model, tokenizer


def load_pretrained(name: str, revision: str | None, layer_count: int) -> tuple[Any, Any]:
    """Load the lowest layers of a BERT-like encoder.

    Args:
        name: A hub name or a directory.
        revision: The commit hash of a hub encoder.
        layer_count: The maximum number of layers to keep.

    Returns:
        The transformers model, in float32, and its tokenizer.

    Raises:
        RolecastError: If the encoder cannot be downloaded or used.
    """
    import transformers

    try:
        with _suppress_transformers_output(transformers.logging):
            config = transformers.AutoConfig.from_pretrained(name, revision=revision)
            if config.is_encoder_decoder:
                raise ValueError("it has a decoder.")
            config.num_hidden_layers = min(layer_count, config.num_hidden_layers)
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[:layer_count]
            if not Path(name).is_dir():
                _download_weights(name, revision)
            model = transformers.AutoModel.from_pretrained(
                name, revision=revision, config=config, attn_implementation="eager"
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise ValueError("it has no tokenizer that gives offsets.")
    except (OSError, ValueError, AttributeError, RuntimeError, SafetensorError) as error:
        raise _build_load_error(name, error) from error
    return model.float().eval(), tokenizer


def resolve_revision(name: str) -> str:
    """Pin a hub encoder.

    Args:
        name: The repository name.

    Returns:
        The hash of its latest commit.

    Raises:
        RolecastError: If the repository cannot be reached.
    """
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except (OSError, ValueError) as error:
        raise _build_load_error(name, error) from error


def _download_weights(name: str, revision: str | None) -> None:
    """Fetch the weights first, because transformers reports a failed download as a missing file."""
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    filename = constants.SAFETENSORS_SINGLE_FILE
    if try_to_load_from_cache(name, filename, revision=revision) is not None:
        return  # the file is cached, or is known not to exist
    try:
        hf_hub_download(name, filename, revision=revision)
    except errors.RemoteEntryNotFoundError:
        return  # the repository stores its weights in another format
    except Exception as error:  # the HTTP client's errors share no base class with OSError
        raise RolecastError(
            f"The download of the encoder '{name}' did not finish: {_summarize_error(error)}. "
            f"Check the network connection and the free space in {constants.HF_HUB_CACHE}, "
            "then run the same command again."
        ) from error


def _build_load_error(name: str, error: Exception) -> RolecastError:
    return RolecastError(
        f"Could not load the encoder '{name}': {_summarize_error(error)}. Check the network "
        "connection, or set encoder= to the hub name or the directory of a BERT-like model."
    )


def _summarize_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def _suppress_transformers_output(logging: Any) -> Iterator[None]:
    """Keep transformers from warning about the layers that are deliberately not loaded."""
    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


def get_linear_layers(model: Any) -> dict[str, nn.Linear]:
    """Find the layers that an adapter changes.

    Args:
        model: A transformers model.

    Returns:
        The linear layers of its transformer blocks, by name.
    """
    modules = model.encoder.named_modules()
    return {name: module for name, module in modules if type(module) is nn.Linear}


def pack_adapter(factors: dict[str, tuple[FloatArray, FloatArray]]) -> bytes:
    """Serialize LoRA weights in int8.

    Args:
        factors: For each layer name, arrays of shape (rank, inputs) and (rank, outputs).

    Returns:
        The contents of a safetensors file.
    """
    tensors = {}
    for name, pair in factors.items():
        for factor, matrix in zip(_LORA_FACTORS, pair, strict=True):
            tensors[f"{name}/{factor}"], tensors[f"{name}/{factor}:scales"] = quantize_rows(matrix)
    return bytes(safetensors.numpy.save(tensors))


@torch.no_grad()
def merge_adapter(adapter: bytes, model: Any) -> None:
    """Add LoRA weights into a model's layers, so that they cost no inference time.

    Args:
        adapter: The result of `pack_adapter`, or no bytes.
        model: The transformers model to modify.
    """
    if not adapter:
        return
    tensors = safetensors.numpy.load(adapter)
    for name, layer in get_linear_layers(model).items():
        keys = [f"{name}/{factor}" for factor in _LORA_FACTORS]
        inputs, outputs = (tensors[key] * tensors[f"{key}:scales"] for key in keys)
        layer.weight += torch.from_numpy(np.asarray(outputs.T @ inputs, np.float32))


def export_role_network(config: NetworkConfig) -> bytes:
    """Export the role network without its weights, so that a model stores them only once.

    Args:
        config: The layer sizes.

    Returns:
        An ONNX graph that expects each weight as an external initializer.
    """
    with torch.random.fork_rng():
        network = RoleNetwork(config).eval()
        for weight in network.parameters():
            nn.init.normal_(weight)  # the exporter would merge equal weights
    inputs = {  # `BaseModel.score_spans` uses these names
        "words": (torch.zeros(2, 5, config.encoder_width), ["passage", "word"]),
        "passages": (torch.tensor([0, 1, 1]), ["row"]),
        "lengths": (torch.tensor([5, 4, 4]), ["row"]),
        "on_target": (torch.eye(3, 5), ["row", "word"]),
        "frames": (torch.zeros(3, config.role_width), ["row"]),
        "roles": (torch.zeros(3, 4, config.role_width), ["row", "role"]),
    }
    model = _export_module(network, inputs, with_weights=False)
    del model.graph.input[len(inputs) :]
    for name, weight in network.state_dict().items():
        tensor = model.graph.initializer.add(
            name=name, dims=weight.shape, data_type=TensorProto.FLOAT
        )
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="given-at-run-time")
    return bytes(model.SerializeToString())


def export_encoder(model: Any, tokenizer: Any, *, int8: bool = False) -> EncoderFiles:
    """Export a transformers encoder.

    Args:
        model: The transformers model.
        tokenizer: Its tokenizer.
        int8: Whether to quantize the graph.

    Returns:
        The ONNX graph and the tokenizer's JSON.
    """
    return export_encoder_module(HiddenStates(model), tokenizer, get_max_length(model), int8=int8)


def get_max_length(model: Any) -> int:
    """Return the maximum number of subwords that are encoded together.

    Args:
        model: A transformers model.
    """
    return int(min(_MAX_SUBWORDS, model.config.max_position_embeddings - _RESERVED_POSITIONS))


def configure_tokenizer(tokenizer: Any, max_length: int) -> Any:
    """Set up a tokenizer for `Backbone`.

    Args:
        tokenizer: A transformers tokenizer.
        max_length: The number of subwords past which the rest of a text overflows.

    Returns:
        Its `tokenizers.Tokenizer`, without padding.
    """
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(max_length)
    return backend


def export_encoder_module(
    encoder: nn.Module, tokenizer: Any, max_length: int, *, int8: bool
) -> EncoderFiles:
    """Export any encoder module.

    Args:
        encoder: A module from token IDs and their mask to hidden states.
        tokenizer: Its transformers tokenizer.
        max_length: The maximum number of subwords that the module accepts.
        int8: Whether to quantize the graph.

    Returns:
        The ONNX graph and the tokenizer's JSON.
    """
    sample = tokenizer(
        _CALIBRATION_TEXTS,
        padding=True,
        truncation=True,
        max_length=max_length,
        return_tensors="pt",
    )
    token_ids, mask, axes = sample["input_ids"], sample["attention_mask"], ["row", "piece"]
    inputs = {"pieces": (token_ids, axes), "mask": (mask, axes)}  # `Backbone` uses these names
    model = _export_module(encoder.eval(), inputs, with_weights=True)
    if int8:
        quantize_model(model, measure_input_ranges(encoder, token_ids, mask))
    tokenizer_json = configure_tokenizer(tokenizer, max_length).to_str()
    return bytes(model.SerializeToString()), tokenizer_json.encode()


class HiddenStates(nn.Module):
    """Wraps a transformers model as a function from token IDs to its last hidden states."""

    def __init__(self, model: Any) -> None:
        """Wrap a model.

        Args:
            model: A transformers model.
        """
        super().__init__()
        self.model = model

    def forward(self, token_ids: Tensor, mask: Tensor) -> Tensor:
        """Encode a batch.

        Args:
            token_ids: IDs of shape (text, subword).
            mask: The attention mask.

        Returns:
            States of shape (text, subword, width).
        """
        return torch.as_tensor(self.model(input_ids=token_ids, attention_mask=mask)[0])


def _export_module(
    module: nn.Module, inputs: dict[str, tuple[Tensor, list[str]]], *, with_weights: bool
) -> onnx.ModelProto:
    """Trace a module. `inputs` gives each input's example and the names of its dynamic axes."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module,
            tuple(example for example, _ in inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: dict(enumerate(axes)) for name, (_, axes) in inputs.items()},
            export_params=with_weights,
            do_constant_folding=with_weights,
            opset_version=20,
            # The newer exporter cannot keep an LSTM's length dynamic. This one is deprecated, so
            # pyproject.toml has an upper bound on PyTorch.
            dynamo=False,
        )
    return onnx.load_from_string(stream.getvalue())
