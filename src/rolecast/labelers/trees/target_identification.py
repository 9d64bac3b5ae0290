"""Target identification: which words of a parsed sentence evoke a frame."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from rolecast.data.sentence import Annotation
from rolecast.labelers.trees.features import TokenAttributes
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings
from rolecast.labelers.trees.neural.frames import build_context_features
from rolecast.labelers.trees.neural.network import Batch, Examples, Network, TrainingConfig
from rolecast.labelers.trees.serialization import Tensors, load_weights, save_weights
from rolecast.labelers.trees.training_set import TrainingSet
from rolecast.lexicon.frame_priors import FramePriors
from rolecast.lexicon.vectors import PipelineVectors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.predicates import Lexicon, Occurrences, Predicate, compute_word_classes
from rolecast.utils.arrays import FloatArray, IntArray, hash_text, to_int_array

_CONFIG = TrainingConfig(width=32, epochs=4, batch_size=64, feature_dropout=0.2, label_dropout=0)
_TARGET_THRESHOLD = 0.4
_UNKNOWN_VERB_THRESHOLD = 0.5  # on the total probability of the verb's suggested frames


@dataclass
class TreeTargetIdentifier:
    """Finds occurrences of known predicates, and filters them with an optional classifier.

    With a broad inventory, an unknown verb is also a target if it probably evokes a known frame.

    Attributes:
        frame_priors: The known predicates and their frames.
        embeddings: The word embeddings.
        network: The classifier, or None if the training data had no negative examples.
    """

    frame_priors: FramePriors
    embeddings: WordEmbeddings
    network: Network | None = None

    @classmethod
    def fit(cls, training_set: TrainingSet, random_seed: int) -> Self:
        """Train on the negatives and on the sentences that have all targets annotated.

        Args:
            training_set: The training data.
            random_seed: The seed of the random number generator.

        Returns:
            The fitted identifier.
        """
        identifier = cls(training_set.frame_priors, training_set.embeddings)
        if not training_set.has_all_targets.any() and not len(training_set.negative_tokens):
            return identifier
        tokens = training_set.targets.tokens
        matches = identifier._lexicon.find_occurrences(tokens.graphs)
        is_target = np.isin(matches.heads, training_set.positive_tokens)
        has_label = is_target | np.isin(matches.heads, training_set.negative_tokens)
        has_label |= training_set.has_all_targets[tokens.graphs.sentence_ids[matches.heads]]
        labels = is_target[has_label].astype(np.float32)
        if labels.all():
            return identifier

        def compute_gradient(batch: Batch, scores: FloatArray) -> FloatArray:
            return np.asarray(expit(scores) - labels[batch.example_ids])

        matches = replace(
            matches, heads=matches.heads[has_label], predicates=matches.predicates[has_label]
        )
        examples = identifier._build_examples(tokens, matches)
        weights = np.ones_like(labels)
        identifier.network = Network.fit(examples, weights, compute_gradient, _CONFIG, random_seed)
        return identifier

    def identify_targets(self, tokens: TokenAttributes) -> tuple[IntArray, list[Annotation]]:
        """Find the targets in a batch.

        Args:
            tokens: The attributes of the parsed sentences.

        Returns:
            The sentence index of each target, and its annotation. That has no frame, and its
            confidence is the probability that the word is a target.
        """
        graphs = tokens.graphs
        matches = self._lexicon.find_occurrences(graphs)
        probabilities = np.ones(len(graphs))
        if self.network:
            scores = self.network.score(self._build_examples(tokens, matches))
            probabilities[matches.heads] = expit(scores)
        predicates = {
            head: self._lexicon.predicates[index]
            for head, index in zip(matches.heads.tolist(), matches.predicates.tolist(), strict=True)
            if not self.network or probabilities[head] > _TARGET_THRESHOLD
        }
        if self.frame_priors.is_broad:
            predicates |= self._find_unknown_verbs(graphs, matches)
        heads = sorted(predicates)
        annotations = [
            Annotation(
                "",
                matches.get_target_spans(graphs, head),
                lemma=predicates[head].lemma,
                pos=predicates[head].pos,
                confidence=float(probabilities[head]),
            )
            for head in heads
        ]
        return graphs.sentence_ids[to_int_array(heads)], annotations

    def relocate_vectors(self, pipeline: str) -> None:
        """Read the word vectors from another copy of the same pipeline.

        Args:
            pipeline: The new name or directory of the pipeline.
        """
        self.embeddings.relocate(pipeline)
        self.frame_priors.vectors = PipelineVectors(pipeline)

    def save(self, directory: Path) -> None:
        """Write `lexicon.json` and `lexicon.safetensors`.

        Args:
            directory: The model's directory.
        """
        settings = {"senses": self.frame_priors.to_json(), "vectors": self.embeddings.pipeline}
        groups: dict[str, Tensors] = {
            "words": {"projection": self.embeddings.projection},
            "finder": self.network.tensors if self.network else {},
        }
        save_weights(directory / "lexicon", settings, groups)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Return the identifier that `save` wrote.

        Args:
            directory: The model's directory.
        """
        settings, groups = load_weights(directory / "lexicon")
        embeddings = WordEmbeddings(settings["vectors"], groups["words"]["projection"])
        network = Network(groups["finder"]) if groups["finder"] else None
        return cls(FramePriors.from_json(settings["senses"]), embeddings, network)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon([*self.frame_priors.seed_counts, *self.frame_priors.pseudo_label_counts])

    @cached_property
    def _predicate_hashes(self) -> IntArray:
        return to_int_array(hash_text(str(predicate)) for predicate in self._lexicon.predicates)

    def _build_examples(self, tokens: TokenAttributes, matches: Occurrences) -> Examples:
        vectors = self.embeddings.embed_words(tokens.graphs.lemmas.values)
        hashes = self._predicate_hashes[matches.predicates]
        candidates = build_context_features(tokens, matches.heads, vectors, hashes)
        return Examples.without_labels(candidates, np.arange(len(matches.heads) + 1))

    def _find_unknown_verbs(self, graphs: GraphBatch, matches: Occurrences) -> dict[int, Predicate]:
        """Return, by token, the verbs outside `matches` that probably evoke a known frame."""
        is_unknown = compute_word_classes(graphs).is_in({"VERB"}) & graphs.pos.is_in({"VERB"})
        is_unknown[matches.heads] = False
        is_unknown[[token for tokens in matches.multiword.values() for token in tokens]] = False
        heads = np.flatnonzero(is_unknown).tolist()
        verbs = [Predicate(graphs.lemmas[head], "VERB") for head in heads]
        candidates = self.frame_priors.get_candidates(verbs)
        return {
            head: verb
            for head, verb, priors in zip(heads, verbs, candidates, strict=True)
            if sum(map(math.exp, priors.values())) >= _UNKNOWN_VERB_THRESHOLD
        }
