"""The base class of the tree labelers: parsing, target identification and serialization."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol, Self

import numpy as np
from threadpoolctl import threadpool_limits

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.labelers.interface import FitOptions, Given
from rolecast.labelers.predictions import build_prediction, strip_labels
from rolecast.labelers.trees.features import TokenAttributes
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings
from rolecast.labelers.trees.parsing import find_imperative_candidate, parse_normalized
from rolecast.labelers.trees.target_identification import TreeTargetIdentifier
from rolecast.labelers.trees.targets import CONFIDENCE_DIGITS, TargetBatch, flatten_annotations
from rolecast.labelers.trees.training_set import TrainingSet
from rolecast.lexicon.frame_priors import FrameCandidates, FramePriors
from rolecast.lexicon.vectors import load_pretrained_vectors
from rolecast.syntax.graph_batch import build_graph_batch
from rolecast.syntax.parser import (
    DEFAULT_PARSER,
    ensure_trees,
    load_parser,
    require_english,
    resolve_parser_name,
)

_SETTINGS_FILE = "trees.json"


class Annotator(Protocol):
    """Predicts the frames and roles of given targets. Each tree labeler supplies one."""

    @classmethod
    def learn(cls, training_set: TrainingSet, initial: Self | None, random_seed: int, /) -> Self:
        """Train an annotator.

        Args:
            training_set: The training data.
            initial: An annotator whose weights initialize training, or None.
            random_seed: The seed of the random number generator.

        Returns:
            The fitted annotator.
        """

    def predict(
        self, targets: TargetBatch, candidates: Sequence[FrameCandidates], /, *, joined: bool = True
    ) -> list[Annotation]:
        """Predict a frame and roles for each target.

        Args:
            targets: The targets.
            candidates: The candidate frames of each target, with their log-priors.
            joined: Whether spans with the same role name form one discontinuous filler.

        Returns:
            One annotation per target.
        """

    def save(self, directory: Path, /) -> None:
        """Write the annotator's files.

        Args:
            directory: The model's directory.
        """

    @classmethod
    def load(
        cls, directory: Path, frame_priors: FramePriors, embeddings: WordEmbeddings, /
    ) -> Self:
        """Return the annotator that `save` wrote.

        Args:
            directory: The model's directory.
            frame_priors: The model's frame priors.
            embeddings: The model's word embeddings.
        """


@dataclass
class TreeLabeler:
    """A `Labeler` over dependency parses. A subclass sets `annotator_class`.

    Attributes:
        annotator: The model of frames and roles.
        target_identifier: The model of targets.
        parser: The spaCy pipeline, or None if the training data came with its own trees.
        scheme: The name of the dependency label scheme.
        merge_spans: Whether spans with the same role name form one discontinuous filler.
        normalizes_text: Whether `parse_normalized` is used. Models of format 1 did not use it.
    """

    annotator_class: ClassVar[type[Annotator]]
    annotator: Annotator
    target_identifier: TreeTargetIdentifier
    parser: str | None
    scheme: str
    merge_spans: bool
    normalizes_text: bool = True

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        inventory: Inventory | None,
        start: Self | None,
        options: FitOptions,
    ) -> Self:
        """Parse the sentences and train a labeler.

        Args:
            sentences: Sentences with seeds, pseudo-labels or negatives.
            inventory: Further frames, roles and lexical units.
            start: A labeler whose parser, embeddings and weights initialize training, or None.
            options: The parser, the vectors and the random seed.

        Returns:
            The fitted labeler.

        Raises:
            RolecastError: If an option of the encoder labeler is set, or if the text is not
                English and has neither trees nor a parser.
        """
        for name in ("encoder", "steps", "fast"):
            if value := getattr(options, name):
                raise RolecastError(f"{name}= requires labeler=encoder, got {value!r}.")
        parser = resolve_parser_name(options.parser) or (start.parser if start else None)
        if not parser and not start and not all(sentence.graph for sentence in sentences):
            require_english(sentence.text for sentence in sentences)
            parser = DEFAULT_PARSER
        scheme = load_parser(parser).scheme.name if parser else None
        if start:
            scheme = scheme or start.scheme
            embeddings = start.target_identifier.embeddings
        else:
            vectors = load_pretrained_vectors(options.vectors, parser)
            embeddings = WordEmbeddings.fit(vectors.pipeline if vectors else None)
        parsed = parse_normalized(sentences, parser, scheme, _collect_initial_verbs(sentences))
        training_set = TrainingSet.from_sentences(parsed, inventory, embeddings)
        with threadpool_limits(1):
            identifier = TreeTargetIdentifier.fit(training_set, options.seed)
            initial = start.annotator if start else None
            annotator = cls.annotator_class.learn(training_set, initial, options.seed)
        scheme = training_set.targets.graphs.scheme.name
        return cls(annotator, identifier, parser, scheme, training_set.merge_spans)

    def predict(self, sentences: Sequence[Sentence], given: Given | None) -> list[Sentence]:
        """Label sentences.

        Args:
            sentences: The sentences, which are parsed if they have no graph.
            given: Which of their labels are kept, or None to label raw text.

        Returns:
            Copies of the sentences, with predicted annotations.
        """
        outputs = [strip_labels(sentence, given) for sentence in sentences]
        pending = [sentence for sentence in outputs if sentence.annotations or not given]
        if not pending:
            return outputs
        with threadpool_limits(1):
            tokens = TokenAttributes(build_graph_batch(self._parse_sentences(pending)))
            if given:
                sentence_ids, inputs = flatten_annotations(pending)
            else:
                sentence_ids, inputs = self.target_identifier.identify_targets(tokens)
            targets, indices = TargetBatch.from_annotations(tokens, sentence_ids, inputs)
            # A target that covers no token keeps this prediction, which has no roles.
            predictions = [build_prediction(item, item.frame, (), 0, False) for item in inputs]
            if len(targets):
                candidates = self._get_frame_candidates(targets, any_class=given is not None)
                annotations = self.annotator.predict(targets, candidates, joined=self.merge_spans)
                for index, annotation in zip(indices.tolist(), annotations, strict=True):
                    target_probability = 1 if given else inputs[index].confidence or 0
                    confidence = target_probability * (annotation.confidence or 0)
                    annotation.confidence = round(confidence, CONFIDENCE_DIGITS)
                    predictions[index] = annotation
        offsets = np.searchsorted(sentence_ids, np.arange(len(pending) + 1)).tolist()
        for sentence, start, end in zip(pending, offsets, offsets[1:], strict=False):
            sentence.annotations = predictions[start:end]
        return outputs

    def with_parser(self, parser: str) -> Self:
        """Return a copy that uses another parser.

        If the old parser's directory is missing and held the word vectors, they move too.

        Args:
            parser: The name or directory of a spaCy pipeline.
        """
        new_parser = resolve_parser_name(parser)
        has_parser_vectors = self.target_identifier.embeddings.pipeline == self.parser
        if new_parser and has_parser_vectors and _is_missing_directory(self.parser):
            self.target_identifier.relocate_vectors(new_parser)
        return replace(self, parser=new_parser)

    @property
    def frames(self) -> set[str]:
        """The names of the frames that it can predict."""
        priors = self.target_identifier.frame_priors
        counts = [*priors.seed_counts.values(), *priors.pseudo_label_counts.values()]
        return {frame for frame_counts in counts for frame in frame_counts}

    def likely_words(self) -> list[str]:
        """Return the lemmas of the seeds and the inventory, then those of the pseudo-labels."""
        return self.target_identifier.frame_priors.list_lemmas()

    def save(self, folder: Path) -> None:
        """Write the labeler as JSON and safetensors.

        Args:
            folder: An existing directory.
        """
        self.annotator.save(folder)
        self.target_identifier.save(folder)
        settings = {
            "parser": self.parser,
            "scheme": self.scheme,
            "joined": self.merge_spans,
            "mends": self.normalizes_text,
        }
        (folder / _SETTINGS_FILE).write_text(json.dumps(settings), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Return the labeler that `save` wrote, in any released format.

        Args:
            folder: The model's directory.
        """
        path = folder / _SETTINGS_FILE
        if not path.exists():  # format 1 stored the settings in the model's metadata
            path = folder / "model.json"
        settings = json.loads(path.read_bytes())
        identifier = TreeTargetIdentifier.load(folder)
        return cls(
            cls.annotator_class.load(folder, identifier.frame_priors, identifier.embeddings),
            identifier,
            parser=settings["parser"],
            scheme=settings["scheme"],
            merge_spans=settings.get("joined", True),
            normalizes_text=settings.get("mends", False),
        )

    def _parse_sentences(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        if _is_missing_directory(self.parser):
            raise RolecastError(
                f"This model's parser was at {self.parser}, which no longer exists. "
                "Specify where it is now with parser=."
            )
        if not self.normalizes_text:
            return ensure_trees(sentences, self.parser, self.scheme)
        verbs = self.target_identifier.frame_priors.verbs
        return parse_normalized(sentences, self.parser, self.scheme, verbs)

    def _get_frame_candidates(self, targets: TargetBatch, any_class: bool) -> list[FrameCandidates]:
        """Return each target's given frame with probability 1, or else its predicate's priors."""
        frames = [annotation.frame for annotation in targets.annotations]
        pairs = zip(targets.predicates, frames, strict=True)
        predicates = [predicate for predicate, frame in pairs if not frame]
        frame_priors = self.target_identifier.frame_priors
        candidates = iter(frame_priors.get_candidates(predicates, any_class=any_class))
        return [{frame: 0.0} if frame else next(candidates) for frame in frames]


def _collect_initial_verbs(sentences: Sequence[Sentence]) -> set[str]:
    """Return the sentence-initial targets that may be imperative verbs."""
    verbs = {
        find_imperative_candidate(sentence.text)
        for sentence in sentences
        for annotation in sentence.annotations
        if annotation.pos in (None, "VERB") and any(start == 0 for start, _ in annotation.target)
    }
    return verbs - {""}


def _is_missing_directory(pipeline: str | None) -> bool:
    return pipeline is not None and Path(pipeline).is_absolute() and not Path(pipeline).is_dir()
