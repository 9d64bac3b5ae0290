"""The neural tree labeler: a frame model and a role model over the same word embeddings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from rolecast.data.sentence import Annotation
from rolecast.labelers.trees.labeler import TreeLabeler
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings
from rolecast.labelers.trees.neural.frames import FrameModel, FrameTable
from rolecast.labelers.trees.neural.network import Network
from rolecast.labelers.trees.neural.roles import RoleModel, RoleTable
from rolecast.labelers.trees.serialization import Tensors, load_weights, save_weights
from rolecast.labelers.trees.targets import TargetBatch
from rolecast.labelers.trees.training_set import TrainingSet
from rolecast.labelers.weighting import compute_sample_weights
from rolecast.lexicon.frame_priors import FrameCandidates, FramePriors


@dataclass
class NeuralAnnotator:
    """An `Annotator` whose networks are shared by all frames.

    Attributes:
        frames: The core type of each role of each frame.
        frame_priors: The frame counts of each predicate.
        embeddings: The word embeddings.
        frame_model: The frame classifier.
        role_model: The role labeler.
    """

    frames: dict[str, dict[str, str]]
    frame_priors: FramePriors
    embeddings: WordEmbeddings
    frame_model: FrameModel
    role_model: RoleModel

    @classmethod
    def learn(cls, training_set: TrainingSet, initial: Self | None, random_seed: int) -> Self:
        """Train the frame model and the role model.

        Args:
            training_set: The training data.
            initial: An annotator whose role model initializes training, or None.
            random_seed: The seed of the random number generator.

        Returns:
            The fitted annotator.
        """
        targets, frames = training_set.targets, training_set.frames
        frame_priors, embeddings = training_set.frame_priors, training_set.embeddings
        # The total weight of pseudo-labels is not capped, because the teacher is a stronger model.
        weights = (
            compute_sample_weights(targets.annotations, math.inf) * training_set.sample_weights
        )
        vectors = embeddings.embed_words(targets.graphs.lemmas.values)
        candidates = [
            frame_priors.seed_counts.get(predicate) or {annotation.frame: 0}
            for predicate, annotation in zip(targets.predicates, targets.annotations, strict=True)
        ]
        frame_table = FrameTable(frames, frame_priors, embeddings)
        frame_model = FrameModel.fit(
            targets, weights, candidates, frame_table, vectors, random_seed
        )
        role_model = RoleModel.fit(
            targets,
            weights * ~targets.roles_unknown,
            RoleTable(frames, embeddings),
            vectors,
            initial.role_model if initial else None,
            random_seed,
        )
        return cls(frames, frame_priors, embeddings, frame_model, role_model)

    def predict(
        self, targets: TargetBatch, candidates: Sequence[FrameCandidates], *, joined: bool = True
    ) -> list[Annotation]:
        """Predict a frame and roles for each target.

        Args:
            targets: The targets.
            candidates: The candidate frames of each target, with their log-priors.
            joined: Whether spans with the same role name form one discontinuous filler.

        Returns:
            One annotation per target.
        """
        vectors = self.embeddings.embed_words(targets.graphs.lemmas.values)
        # A predicate with only pseudo-labels also has suggested frames, which the sense network
        # was never trained to discriminate.
        seed_counts = self.frame_priors.seed_counts
        has_seeds = np.array([predicate in seed_counts for predicate in targets.predicates], bool)
        frames, probabilities = self.frame_model.predict(targets, candidates, has_seeds, vectors)
        roles, role_log_probabilities = self.role_model.predict(targets, frames, vectors)
        confidences = probabilities * np.exp(role_log_probabilities)
        heads_only = self.role_model.boundary_network is None
        return targets.build_predictions(frames, roles, confidences, heads_only, joined)

    def save(self, directory: Path) -> None:
        """Write `labeler.json` and `labeler.safetensors`.

        Args:
            directory: The model's directory.
        """
        boundary_network = self.role_model.boundary_network
        groups: dict[str, Tensors] = {
            "tables": {"places": self.role_model.path_types},
            "fit": self.frame_model.context_network.tensors,
            "senses": self.frame_model.sense_network.tensors,
            "arguments": self.role_model.head_network.tensors,
            "boundaries": boundary_network.tensors if boundary_network else {},
        }
        save_weights(directory / "labeler", {"frames": self.frames}, groups)

    @classmethod
    def load(cls, directory: Path, frame_priors: FramePriors, embeddings: WordEmbeddings) -> Self:
        """Return the annotator that `save` wrote.

        Args:
            directory: The model's directory.
            frame_priors: The model's frame priors.
            embeddings: The model's word embeddings.
        """
        settings, groups = load_weights(directory / "labeler")
        frames = settings["frames"]
        frame_model = FrameModel(
            table=FrameTable(frames, frame_priors, embeddings),
            context_network=Network(groups["fit"]),
            sense_network=Network(groups["senses"]),
        )
        role_model = RoleModel(
            table=RoleTable(frames, embeddings),
            path_types=groups["tables"]["places"],
            head_network=Network(groups["arguments"]),
            boundary_network=Network(groups["boundaries"]) if groups["boundaries"] else None,
        )
        return cls(frames, frame_priors, embeddings, frame_model, role_model)


class NeuralTreeLabeler(TreeLabeler):
    """The tree labeler that uses `NeuralAnnotator`."""

    annotator_class = NeuralAnnotator
