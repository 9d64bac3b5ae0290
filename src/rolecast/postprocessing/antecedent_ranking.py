"""The bundled networks that rank the candidate antecedents of an anaphor."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from rolecast.labelers.encoder.bundled import MODELS_DIRECTORY
from rolecast.labelers.encoder.windows import Window
from rolecast.postprocessing.anaphors import Anaphor
from rolecast.postprocessing.antecedents import Candidate
from rolecast.postprocessing.names import Name
from rolecast.postprocessing.word_statistics import NameLexicon
from rolecast.utils.arrays import FloatArray
from rolecast.utils.files import verify_directory

REFERENCES_DIRECTORY = MODELS_DIRECTORY / "references"
SURFACE_RANKER = "surface"
"""The ranker that needs no encoder."""
ENCODER_RANKER = "english"
"""The ranker that also reads embeddings. It has the name of the base model that computes them."""


@dataclass(frozen=True)
class Ranker:
    """An ensemble of networks with one hidden layer.

    Attributes:
        weights: The arrays by name. The first axis of each is the member of the ensemble.
    """

    weights: dict[str, FloatArray]

    def predict(self, features: FloatArray, vectors: FloatArray | None = None) -> FloatArray:
        """Compute the probability of each way to resolve an anaphor.

        Args:
            features: The result of `Discourse.extract_features`.
            vectors: The result of `pool_mentions`, unless this is the `SURFACE_RANKER`.

        Returns:
            A probability for each row of `features`.
        """
        weights = self.weights
        hidden = features @ weights["features"] + weights["bias"]
        linear = features @ weights["linear"]
        if vectors is not None:
            pairs = (vectors @ weights["key"]) * (vectors[:1] @ weights["query"])
            hidden += pairs @ weights["pairs"] + vectors @ weights["mention"]
            linear += (vectors * vectors[:1]) @ weights["similarity"]
        scores = (np.maximum(hidden, 0) @ weights["output"] + linear)[:, :, 0]
        exponentials = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray((exponentials / exponentials.sum(1, keepdims=True)).mean(0))


def pool_mentions(
    window: Window, origin: int, anaphor: Anaphor, candidates: list[Candidate]
) -> FloatArray:
    """Average the word embeddings of each mention.

    Args:
        window: An encoded window that contains `anaphor`.
        origin: The offset of the window's text in the document.
        anaphor: The anaphor.
        candidates: Its candidate antecedents.

    Returns:
        A row for the anaphor, and then one for each candidate, which is zero outside the window.
    """
    mentions: list[Anaphor | Name] = [anaphor, *(candidate.name for candidate in candidates)]
    vectors = np.zeros((len(mentions), window.vectors.shape[1]), np.float32)
    for row, mention in enumerate(mentions):
        if words := window.find_overlapping_words((mention.start - origin, mention.end - origin)):
            vectors[row] = window.vectors[words.start : words.stop].mean(0)
    return vectors


def get_ranker_path(directory: Path, name: str) -> Path:
    """Return the path of a ranker's weights.

    Args:
        directory: The directory of the reference model.
        name: `SURFACE_RANKER` or `ENCODER_RANKER`.
    """
    return directory / f"{name}.safetensors"


@cache
def load_ranker(name: str) -> Ranker:
    """Return a bundled ranker.

    Args:
        name: `SURFACE_RANKER` or `ENCODER_RANKER`.
    """
    arrays = load_file(get_ranker_path(REFERENCES_DIRECTORY, name))
    return Ranker({key: array.astype(np.float32) for key, array in arrays.items()})


@cache
def load_name_lexicon() -> NameLexicon:
    """Return the bundled word statistics.

    Raises:
        RolecastError: If the files of the reference model are damaged.
    """
    verify_directory(REFERENCES_DIRECTORY, "Install rolecast again.")
    return NameLexicon.load(REFERENCES_DIRECTORY)
