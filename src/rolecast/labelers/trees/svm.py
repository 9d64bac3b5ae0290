"""The paper's labeler (section 4.2), selected with `labeler="paper"`.

SVMs classify the frame, identify role nodes and classify their roles. The features are those of
the paper's Tables 1 and 2, which follow Johansson and Nugues.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import log_expit

from rolecast.data.sentence import Annotation
from rolecast.errors import RolecastError
from rolecast.labelers.trees.features import TokenAttributes, combine_hashes, gather, hash_features
from rolecast.labelers.trees.labeler import TreeLabeler
from rolecast.labelers.trees.linear_svm import PairwiseSvm, SparseFeatures
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings
from rolecast.labelers.trees.serialization import load_weights, save_weights
from rolecast.labelers.trees.targets import TargetBatch, TargetPaths, compute_paths
from rolecast.labelers.trees.training_set import TrainingSet
from rolecast.labelers.weighting import compute_sample_weights
from rolecast.lexicon.frame_priors import FrameCandidates, FramePriors
from rolecast.syntax.spans import compute_node_spans
from rolecast.utils.arrays import FloatArray, IntArray, compute_offsets, expand_ranges, to_int_array

_IDENTIFICATION_COST = 0.1
_MAX_PSEUDO_LABEL_RATIO = 4.0
_MARGIN_SCALE = 4
_RELATION_SALT, _LEMMA_SALT = 1, 2  # keep the two set-valued features apart


@dataclass
class SvmAnnotator:
    """An `Annotator` of three stages of one-vs-one SVMs.

    Attributes:
        frames: The frame names. A frame's index is its class ID.
        roles: The role names of each frame. Their flattened indices are the class IDs.
        heads_only: Whether the training data marked only head words.
        frame_classifier: Selects the frame.
        role_identifier: Separates role nodes of frame f (class 2f + 1) from others (class 2f).
        role_classifier: Selects the role of a role node.
    """

    frames: list[str]
    roles: list[list[str]]
    heads_only: bool
    frame_classifier: PairwiseSvm
    role_identifier: PairwiseSvm
    role_classifier: PairwiseSvm

    @classmethod
    def learn(cls, training_set: TrainingSet, initial: Self | None, random_seed: int) -> Self:
        """Train with the default settings of `train`.

        Args:
            training_set: The training data.
            initial: Must be None.
            random_seed: Unused, because training is deterministic.

        Returns:
            The fitted annotator.

        Raises:
            RolecastError: If `initial` is given.
        """
        if initial:
            raise RolecastError("labeler=paper cannot start from a model. Omit start=.")
        return cls.train(training_set.targets)

    @classmethod
    def train(
        cls,
        targets: TargetBatch,
        *,
        weighted: bool = True,
        competing_frames: Iterable[Iterable[str]] = (),
    ) -> Self:
        """Train the three stages.

        Args:
            targets: The training annotations.
            weighted: If False, a pseudo-label has the weight of a seed, as in the paper.
            competing_frames: Sets of frames to discriminate, besides those that share a predicate.

        Returns:
            The fitted annotator.
        """
        annotations, span_map = targets.annotations, targets.span_map
        weights = compute_sample_weights(annotations, _MAX_PSEUDO_LABEL_RATIO)
        weights = weights if weighted else np.ones_like(weights)

        frames = sorted({annotation.frame for annotation in annotations})
        frame_ids = {frame: index for index, frame in enumerate(frames)}
        gold_frames = to_int_array(frame_ids[annotation.frame] for annotation in annotations)
        frames_by_predicate: dict[str, set[int]] = {}
        for predicate, frame_id in zip(targets.predicates, gold_frames.tolist(), strict=True):
            frames_by_predicate.setdefault(str(predicate), set()).add(frame_id)
        frame_sets = [sorted(frame_set) for frame_set in frames_by_predicate.values()]
        frame_sets += [_to_sorted_ids(frame_set, frame_ids) for frame_set in competing_frames]
        frame_classifier = PairwiseSvm.fit(
            _build_frame_features(targets), gold_frames, weights, _list_pairs(frame_sets)
        )

        paths = _find_role_candidates(targets)
        paths = paths.select(~targets.roles_unknown[paths.target_ids])
        features = _build_role_features(targets, paths).conjoin(gold_frames[paths.target_ids])
        costs = weights[paths.target_ids]
        role_rows = paths.find_role_heads(span_map)
        is_candidate = role_rows >= 0
        role_rows = role_rows[is_candidate]
        classes = 2 * gold_frames[paths.target_ids]
        classes[role_rows] += 1
        pairs = np.arange(2 * len(frames)).reshape(-1, 2)
        role_identifier = PairwiseSvm.fit(features, classes, _IDENTIFICATION_COST * costs, pairs)

        span_frames = gold_frames[span_map.span_annotation_ids].tolist()
        span_roles = list(zip(span_frames, span_map.span_roles, strict=True))
        role_ids = {role: index for index, role in enumerate(sorted(set(span_roles)))}
        roles: list[list[str]] = [[] for _ in frames]
        for frame_id, name in role_ids:
            roles[frame_id].append(name)
        classes = to_int_array(role_ids[role] for role in span_roles)[is_candidate]
        offsets = compute_offsets(map(len, roles))
        pairs = _list_pairs(map(range, offsets, offsets[1:]))
        role_classifier = PairwiseSvm.fit(
            features.select(role_rows), classes, costs[role_rows], pairs
        )

        heads_only = all(
            annotation.heads_only for annotation in annotations if annotation.overt_roles
        )
        return cls(frames, roles, heads_only, frame_classifier, role_identifier, role_classifier)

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
        frame_ids = {frame: index for index, frame in enumerate(self.frames)}
        frames, log_confidences = self._classify_frames(targets, candidates, frame_ids)
        target_frames = to_int_array(frame_ids.get(frame, -1) for frame in frames)

        paths = _find_role_candidates(targets)
        paths = paths.select(target_frames[paths.target_ids] >= 0)
        row_frames = target_frames[paths.target_ids]
        features = _build_role_features(targets, paths).conjoin(row_frames)
        class_lists = _list_class_ranges(2 * row_frames, 2 * row_frames + 2)
        classes, margins = self.role_identifier.predict(features, *class_lists)
        log_confidences += np.bincount(paths.target_ids, _to_log_confidence(margins), len(targets))

        rows = np.flatnonzero(classes % 2)
        offsets = compute_offsets(map(len, self.roles))
        class_lists = _list_class_ranges(offsets[row_frames[rows]], offsets[row_frames[rows] + 1])
        role_ids, margins = self.role_classifier.predict(features.select(rows), *class_lists)
        target_ids = paths.target_ids[rows]
        log_confidences += np.bincount(target_ids, _to_log_confidence(margins), len(targets))

        has_role = role_ids >= 0
        target_ids, nodes = target_ids[has_role], paths.nodes[rows[has_role]]
        spans = nodes, nodes
        if not self.heads_only:
            spans = compute_node_spans(targets.graphs, nodes, targets.heads[target_ids])
        role_names = [name for frame_roles in self.roles for name in frame_roles]
        names = [role_names[role_id] for role_id in role_ids[has_role].tolist()]
        roles = targets.build_roles(target_ids, names, *spans)
        confidences = np.exp(log_confidences)
        return targets.build_predictions(frames, roles, confidences, self.heads_only, joined)

    def save(self, directory: Path) -> None:
        """Write `labeler.json` and `labeler.safetensors`.

        Args:
            directory: The model's directory.
        """
        settings = {"frames": self.frames, "roles": self.roles, "heads_only": self.heads_only}
        groups = {
            "framing": self.frame_classifier.to_tensors(),
            "recognition": self.role_identifier.to_tensors(),
            "naming": self.role_classifier.to_tensors(),
        }
        save_weights(directory / "labeler", settings, groups)

    @classmethod
    def load(cls, directory: Path, frame_priors: FramePriors, embeddings: WordEmbeddings) -> Self:
        """Return the annotator that `save` wrote.

        Args:
            directory: The model's directory.
            frame_priors: Unused.
            embeddings: Unused.
        """
        settings, groups = load_weights(directory / "labeler")
        return cls(
            frames=settings["frames"],
            roles=settings["roles"],
            heads_only=settings["heads_only"],
            frame_classifier=PairwiseSvm.from_tensors(groups["framing"]),
            role_identifier=PairwiseSvm.from_tensors(groups["recognition"]),
            role_classifier=PairwiseSvm.from_tensors(groups["naming"]),
        )

    def _classify_frames(
        self, targets: TargetBatch, candidates: Sequence[FrameCandidates], frame_ids: dict[str, int]
    ) -> tuple[list[str], FloatArray]:
        """Return frames and log-confidences: by vote if each pair has an SVM, or else by prior."""
        trained_pairs = set(map(tuple, self.frame_classifier.pairs.tolist()))
        class_lists = [_to_sorted_ids(priors, frame_ids) for priors in candidates]
        class_lists = [
            classes if len(classes) > 1 and trained_pairs >= set(combinations(classes, 2)) else []
            for classes in class_lists
        ]
        predictions, margins = self.frame_classifier.predict(
            _build_frame_features(targets),
            compute_offsets(map(len, class_lists)),
            to_int_array(frame_id for classes in class_lists for frame_id in classes),
        )
        frames = [
            self.frames[frame_id]
            if frame_id >= 0
            else max(priors, key=priors.__getitem__, default="")
            for frame_id, priors in zip(predictions.tolist(), candidates, strict=True)
        ]
        log_priors = [
            priors.get(frame, 0) for frame, priors in zip(frames, candidates, strict=True)
        ]
        return frames, np.where(predictions >= 0, _to_log_confidence(margins), log_priors)


class SvmTreeLabeler(TreeLabeler):
    """The tree labeler that uses `SvmAnnotator`."""

    annotator_class = SvmAnnotator


def _find_role_candidates(targets: TargetBatch) -> TargetPaths:
    paths = compute_paths(targets)
    return paths.select(paths.is_adjacent(targets.graphs))


def _build_frame_features(targets: TargetBatch) -> SparseFeatures:
    tokens, graphs, heads = targets.tokens, targets.graphs, targets.heads
    attributes = {  # the keys are part of the model format: see `hash_features`
        "lemma": targets.predicate_hashes,
        "form": graphs.forms.hashes[heads],
        "voice": graphs.is_passive[heads],
        "parent": gather(graphs.lemmas.hashes, graphs.heads[heads]),
    }
    relations = _collect_dependent_features(tokens, heads, graphs.relations.hashes, _RELATION_SALT)
    lemmas = _collect_dependent_features(tokens, heads, graphs.lemmas.hashes, _LEMMA_SALT)
    matrix = hash_features(attributes, " ".join(attributes))
    return SparseFeatures.from_arrays(matrix, *np.hstack([relations, lemmas]))


def _build_role_features(targets: TargetBatch, paths: TargetPaths) -> SparseFeatures:
    tokens, graphs = targets.tokens, targets.graphs
    nodes, predicates = paths.nodes, targets.heads[paths.target_ids]
    starts, ends = tokens.find_argument_ranges(nodes)
    dependents = np.append(tokens.arguments, -1)
    leftmost = dependents[np.where(starts < ends, starts, -1)]
    rightmost = dependents[np.where(starts < ends, ends - 1, -1)]
    lemmas, tags, relations = graphs.lemmas.hashes, graphs.tags.hashes, graphs.relations.hashes
    attributes = {  # the keys are part of the model format: see `hash_features`
        "predicate": targets.predicate_hashes[paths.target_ids],
        "predicate_tag": tags[predicates],
        "voice": graphs.is_passive[predicates],
        "position": np.sign(nodes - predicates),
        "word": lemmas[nodes],
        "tag": tags[nodes],
        "leftmost": gather(lemmas, leftmost),
        "leftmost_tag": gather(tags, leftmost),
        "rightmost": gather(lemmas, rightmost),
        "rightmost_tag": gather(tags, rightmost),
        "path": np.where(paths.extra_relations != 0, paths.extra_relations, paths.hashes),
        "parent_has_object": gather(tokens.objects >= 0, graphs.heads[predicates]),
    }
    set_features = _collect_dependent_features(tokens, predicates, relations, _RELATION_SALT)
    matrix = hash_features(attributes, " ".join(attributes))
    return SparseFeatures.from_arrays(matrix, *set_features)


def _collect_dependent_features(
    tokens: TokenAttributes, heads: IntArray, values: IntArray, salt: int
) -> IntArray:
    """Return two rows: an index into `heads`, and each distinct hashed value of its dependents."""
    indices, example_ids = expand_ranges(*tokens.find_argument_ranges(heads))
    hashes = combine_hashes(salt, values)[tokens.arguments[indices]]
    _, distinct = np.unique(hashes + example_ids, return_index=True)
    return np.stack([example_ids[distinct], hashes[distinct]])


def _to_sorted_ids(frames: Iterable[str], frame_ids: dict[str, int]) -> list[int]:
    return sorted(frame_ids[frame] for frame in frames if frame in frame_ids)


def _list_pairs(class_sets: Iterable[Iterable[int]]) -> IntArray:
    """Return the pairs of classes that share a set. Only those need an SVM."""
    pairs = sorted({pair for classes in class_sets for pair in combinations(classes, 2)})
    return np.array(pairs, np.int64).reshape(-1, 2)


def _list_class_ranges(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Return the offsets and values of candidate classes that are given as ranges."""
    return compute_offsets(ends - starts), expand_ranges(starts, ends)[0]


def _to_log_confidence(margins: FloatArray) -> FloatArray:
    """Map margins to uncalibrated log-probabilities, which serve only to rank annotations."""
    return np.asarray(log_expit(_MARGIN_SCALE * margins))
