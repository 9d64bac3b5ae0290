"""The protocols that labelers implement. Higher layers depend only on these."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, Self, runtime_checkable

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.utils.arrays import FloatArray

Given = Literal["targets", "frames"]


@dataclass(frozen=True, slots=True)
class FitOptions:
    """Training options. A labeler rejects those that are set and do not apply to it.

    Attributes:
        afresh: Train from scratch, rather than from a bundled base model.
        fast: Start from the small base model.
        multilingual: Start from the multilingual base model, whatever the seeds' language.
        parser: The spaCy pipeline of a tree labeler.
        vectors: The word vectors of a tree labeler.
        encoder: The hub name or directory of a BERT-like encoder.
        steps: The number of optimizer steps. By default it grows with the data.
        seed: The random seed.
    """

    afresh: bool = False
    fast: bool = False
    multilingual: bool = False
    parser: str | None = None
    vectors: str | None = None
    encoder: str | None = None
    steps: int | None = None
    seed: int = 0


class Labeler(Protocol):
    """A trainable model of targets, frames and roles."""

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        inventory: Inventory | None,
        start: Self | None,
        options: FitOptions,
    ) -> Self:
        """Train a labeler.

        Args:
            sentences: Sentences with seeds, pseudo-labels and negatives.
            inventory: Frames, roles and lexical units to add to those of `sentences`.
            start: A labeler that initializes training. It is not modified.
            options: The training options.

        Returns:
            The trained labeler.
        """

    def predict(self, sentences: Sequence[Sentence], given: Given | None) -> list[Sentence]:
        """Label sentences.

        Args:
            sentences: The input sentences, which are not modified.
            given: The gold labels to keep. If it is set, each input annotation gets exactly one
                prediction, in order. If it is `None`, the labeler also identifies the targets.

        Returns:
            Copies of `sentences` whose annotations are the predictions.
        """

    def likely_words(self) -> list[str]:
        """Return lowercase lemmas that may evoke a frame: the seeds' first, then related ones."""

    def save(self, folder: Path) -> None:
        """Write the labeler as JSON and safetensors.

        Args:
            folder: An existing output directory.
        """

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load a labeler that any release saved.

        Args:
            folder: The directory that `save` wrote.

        Returns:
            The labeler.
        """


@runtime_checkable
class FrameListingLabeler(Protocol):
    """A labeler that can list its frames."""

    @property
    def frames(self) -> Collection[str]:
        """The names of the frames that it can predict."""


@runtime_checkable
class ContextualLabeler(Protocol):
    """A labeler that has contextual embeddings of targets."""

    def embed_targets(self, sentences: Sequence[Sentence]) -> FloatArray:
        """Embed the target of each annotation.

        Args:
            sentences: Annotated sentences.

        Returns:
            A unit vector for each annotation, in order.
        """


@runtime_checkable
class ParsingLabeler(Protocol):
    """A labeler over dependency parses. Only these accept the options `parser` and `vectors`."""

    def with_parser(self, parser: str) -> Self:
        """Replace the parser.

        Args:
            parser: The name or directory of a spaCy pipeline.

        Returns:
            A labeler with the same weights that parses with `parser`.
        """
