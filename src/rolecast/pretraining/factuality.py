"""Pretrain the factuality heads: `python -m rolecast.pretraining.factuality DIRECTORY`."""

import random
import re
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from rolecast.data.sentence import Sentence
from rolecast.formats import read
from rolecast.labelers.encoder.backbone import Backbone
from rolecast.labelers.encoder.bundled import load_bundled_base
from rolecast.labelers.encoder.factuality import CONTEXT_SIZE, ENCODER_KEY, HEADS_DIRECTORY
from rolecast.labelers.encoder.training.data import EmbeddingCache
from rolecast.labelers.encoder.training.factuality import FactualityExample, fit_factuality_head
from rolecast.labelers.encoder.windows import build_windows
from rolecast.pretraining.factuality_templates import generate_sentences
from rolecast.pretraining.recipes import RECIPES
from rolecast.utils.arrays import FloatArray
from rolecast.utils.cache import create_temporary_directory
from rolecast.utils.files import write_directory

_HIDDEN_SIZE = 128
_STEPS, _LEARNING_RATE, _DROPOUT = 2500, 2e-3, 0.25
_TEMPLATE_COUNT, _TEMPLATE_WEIGHT = 5000, 0.7
# Only 7% of BioNLP's events are not asserted, and its annotators leave many such events unmarked.
_BIONLP_WEIGHTS = {True: 1.5, False: 0.6}
_OTHER_WORD_WEIGHT = 0.2
_CUE = re.compile(
    r"(?i)\b(no\w*|never|n\w+ther|without|if|whether|\w+ould|will|may|can|to)\b|n't|\?"
)


def build_factuality_heads(data_directory: Path) -> None:
    """Train a head for each bundled encoder, and write them into the package.

    Args:
        data_directory: As for `build_examples`.
    """
    examples = build_examples(data_directory)
    with write_directory(HEADS_DIRECTORY, "base") as directory:
        for name in RECIPES:
            backbone = load_bundled_base(name).backbone
            weights = pretrain_factuality_head(backbone, examples)
            tensors = {key: value.astype(np.float16) for key, value in weights.items()}
            content = save({**tensors, ENCODER_KEY: backbone.mean})
            (directory / f"{name}.safetensors").write_bytes(content)


def build_examples(data_directory: Path) -> list[FactualityExample]:
    """Read the training sets, and add the generated sentences.

    Args:
        data_directory: Holds `NAME-train.jsonl.gz` files of targets with `factuality`.

    Returns:
        Examples whose windows are not encoded yet.
    """
    rng = random.Random(0)
    examples = []
    for path in sorted(data_directory.glob("*-train.jsonl.gz")):
        for example in _to_examples(list(read(path)), 1.0):
            if path.name.startswith("bionlp"):
                example.sample_weights[:] = [
                    _BIONLP_WEIGHTS[bool(label)] for label in example.labels
                ]
            elif not any(example.labels) and not _CUE.search(example.window.text):
                _add_asserted_word(example, rng)
            examples.append(example)
    return examples + _to_examples(list(generate_sentences(_TEMPLATE_COUNT)), _TEMPLATE_WEIGHT)


def _to_examples(sentences: list[Sentence], sample_weight: float) -> list[FactualityExample]:
    windows = build_windows(sentences)
    return [FactualityExample.from_window(window, sample_weight) for window in windows]


def _add_asserted_word(example: FactualityExample, rng: random.Random) -> None:
    """Label a random word of a plain statement as asserted, since any word may be a target."""
    example.target_indices.append([rng.randrange(len(example.window.words))])
    example.labels.append(None)
    example.sample_weights.append(_OTHER_WORD_WEIGHT)


def pretrain_factuality_head(
    backbone: Backbone, examples: list[FactualityExample]
) -> dict[str, FloatArray]:
    """Train a head from scratch.

    Args:
        backbone: The frozen encoder.
        examples: The result of `build_examples`.

    Returns:
        The head's weights.
    """
    with create_temporary_directory() as directory:
        EmbeddingCache(backbone, directory).encode([example.window for example in examples])
        return fit_factuality_head(
            _initialize_weights(len(backbone.mean)),
            examples,
            steps=_STEPS,
            learning_rate=_LEARNING_RATE,
            dropout=_DROPOUT,
            random_seed=0,
        )


def _initialize_weights(encoder_width: int) -> dict[str, FloatArray]:
    rng = np.random.default_rng(0)
    shapes = dict.fromkeys(("target", "context"), (encoder_width, _HIDDEN_SIZE))
    shapes |= dict.fromkeys(("query", "pairs", "pooled"), (_HIDDEN_SIZE, _HIDDEN_SIZE))
    shapes |= {"positions": (CONTEXT_SIZE, _HIDDEN_SIZE), "outputs": (_HIDDEN_SIZE, 2)}
    weights = {name: rng.normal(0, 0.7 / shape[0] ** 0.5, shape) for name, shape in shapes.items()}
    weights |= {name: np.zeros(_HIDDEN_SIZE) for name in ("target_bias", "pairs_bias")}
    weights["output_bias"] = np.zeros(2)
    return {name: value.astype(np.float32) for name, value in weights.items()}


if __name__ == "__main__":
    build_factuality_heads(Path(sys.argv[1]))
