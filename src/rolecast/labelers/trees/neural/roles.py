"""Role labeling for targets with known frames: head words by joint matching, then their spans."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rolecast.data.inventory import MIN_FRAMES_FOR_SHARED_ROLES
from rolecast.data.sentence import Role
from rolecast.labelers.trees.features import hash_features
from rolecast.labelers.trees.neural.arguments import (
    build_argument_features,
    build_gold_matching,
    find_argument_candidates,
    select_path_types,
)
from rolecast.labelers.trees.neural.boundaries import RoleHeads, build_boundary_examples, interleave
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings, split_name
from rolecast.labelers.trees.neural.network import Examples, FeatureBlock, Network, TrainingConfig
from rolecast.labelers.trees.neural.probabilities import (
    argmax_by_segment,
    build_matching_gradient,
    build_softmax_gradient,
    compute_matching_marginals,
    softmax_by_segment,
)
from rolecast.labelers.trees.targets import TargetBatch, TargetPaths
from rolecast.utils.arrays import (
    FloatArray,
    IntArray,
    compute_offsets,
    compute_segment_ids,
    expand_ranges,
    hash_text,
    sum_by_segment,
    to_int_array,
)

_HEAD_CONFIG = TrainingConfig(
    width=128,
    epochs=10,
    ensemble_size=3,
    batch_size=16,
    embedding_learning_rate=0.01,
    dense_learning_rate=0.01,
    cross_learning_rate=0.2,
    feature_dropout=0.2,
)
_BOUNDARY_CONFIG = TrainingConfig(
    width=32,
    epochs=6,
    batch_size=64,
    initial_accumulator=0.01,
    feature_dropout=0.2,
    label_dropout=0,
    min_count=3,
    reference_size=20_000,
)
_ROLE_THRESHOLD = 0.33
_MAX_ROLE_RANK = 4
_REPEAT_LABEL = "\0repeat"

# The template strings are part of the model format: see `hash_features`.
_TEMPLATES = """
    name frame+name core core+name first_word last_word core+ending core+cores name+core_set
    core+rank core+rank+cores
"""
_CROSS_TEMPLATES = "frame+name name"


class RoleTable:
    """The roles of all frames as labels, with features that similar roles share.

    A frame's labels are its roles, followed by the label that scores repeating a role.

    Attributes:
        offsets: The first row of each frame.
        names: The role name of each row.
        role_ids: The row of each pair of a frame name and a role name.
    """

    def __init__(self, frames: dict[str, dict[str, str]], embeddings: WordEmbeddings) -> None:
        """Index the roles.

        Args:
            frames: The core type of each role of each frame.
            embeddings: The word embeddings.
        """
        # "" stands for any unknown frame. It has the roles common to all frames, if there are many.
        names = next(iter(frames.values())) if len(frames) >= MIN_FRAMES_FOR_SHARED_ROLES else {}
        common = {name: "" for name in names if all(name in roles for roles in frames.values())}
        frames = {**frames, "": common}
        self._embeddings = embeddings
        self._frame_ids = {frame: index for index, frame in enumerate(frames)}
        self._rows = [
            row for frame, roles in frames.items() for row in _describe_roles(frame, roles)
        ]
        self.offsets = compute_offsets(len(roles) + 1 for roles in frames.values())
        self.names = [row["name"] for row in self._rows]
        self.role_ids = {(row["frame"], row["name"]): index for index, row in enumerate(self._rows)}

    @cached_property
    def labels(self) -> FeatureBlock:
        """The features of each row."""
        attributes = {
            key: to_int_array(hash_text(row[key]) for row in self._rows) for key in self._rows[0]
        }
        distinct_names, name_ids = np.unique(np.array(self.names, object), return_inverse=True)
        return FeatureBlock(
            features=hash_features(attributes, _TEMPLATES),
            vector_ids=name_ids[:, None],
            vectors=self._embeddings.embed_names(distinct_names.tolist()),
            crosses=hash_features(attributes, _CROSS_TEMPLATES),
        )

    def get_row_ranges(self, frames: Sequence[str]) -> tuple[IntArray, IntArray]:
        """Return the start and end of each frame's rows.

        Args:
            frames: Frame names, which may be unknown.
        """
        unknown_id = self._frame_ids[""]
        frame_ids = to_int_array(self._frame_ids.get(frame, unknown_id) for frame in frames)
        return self.offsets[frame_ids], self.offsets[frame_ids + 1]

    def build_examples(
        self, targets: TargetBatch, paths: TargetPaths, frames: Sequence[str], vectors: FloatArray
    ) -> Examples:
        """Return one example per target, which pairs its candidates with its frame's labels.

        Args:
            targets: The targets.
            paths: The candidates for role heads.
            frames: The frame of each target.
            vectors: The embeddings of `targets.graphs.lemmas.values`.
        """
        frame_hashes = to_int_array(map(hash_text, frames))
        candidates = build_argument_features(targets, paths, frame_hashes, vectors)
        offsets = compute_offsets(np.bincount(paths.target_ids, minlength=len(targets)))
        starts, ends = self.get_row_ranges(frames)
        label_ids, _ = expand_ranges(starts, ends)
        return Examples(candidates, offsets, self.labels, compute_offsets(ends - starts), label_ids)


@dataclass
class RoleModel:
    """A role labeler.

    Attributes:
        table: The roles.
        path_types: The hashes of the path types that lead to candidates.
        head_network: Scores a candidate as the head of a role.
        boundary_network: Scores span boundaries. None if the data marked only head words.
    """

    table: RoleTable
    path_types: IntArray
    head_network: Network
    boundary_network: Network | None

    @classmethod
    def fit(
        cls,
        targets: TargetBatch,
        weights: FloatArray,
        table: RoleTable,
        vectors: FloatArray,
        initial: "RoleModel | None",
        random_seed: int,
    ) -> Self:
        """Train both networks.

        Args:
            targets: The training annotations.
            weights: The sample weight of each target.
            table: The roles.
            vectors: The embeddings of `targets.graphs.lemmas.values`.
            initial: A model whose weights initialize training, or None.
            random_seed: The seed of the random number generator.

        Returns:
            The fitted model.
        """
        span_map, target_ids = targets.span_map, targets.span_map.span_annotation_ids
        frames = [annotation.frame for annotation in targets.annotations]
        role_ids = to_int_array(
            table.role_ids[frames[target_id], name]
            for target_id, name in zip(target_ids.tolist(), span_map.span_roles, strict=True)
        )
        path_types = select_path_types(targets)
        if initial:
            path_types = np.union1d(path_types, initial.path_types)
        paths = find_argument_candidates(targets, path_types)
        frame_starts, _ = table.get_row_ranges(frames)
        matching = build_gold_matching(targets, paths, role_ids - frame_starts[target_ids])
        head_network = Network.fit(
            table.build_examples(targets, paths, frames, vectors),
            weights,
            build_matching_gradient(*matching),
            _HEAD_CONFIG,
            random_seed,
            initial.head_network if initial else None,
        )

        has_spans = np.array([not annotation.heads_only for annotation in targets.annotations])
        spans = np.flatnonzero((span_map.nodes >= 0) & has_spans[target_ids])
        if not len(spans):
            return cls(table, path_types, head_network, None)
        spans = spans[np.lexsort((span_map.nodes[spans], target_ids[spans]))]
        heads = RoleHeads(target_ids[spans], span_map.nodes[spans], role_ids[spans])
        examples, boundaries = build_boundary_examples(targets, heads, table.labels, vectors)
        offsets = examples.candidate_offsets
        gold_boundaries = interleave(span_map.start_indices[spans], span_map.last_indices[spans])
        errors = abs(boundaries - gold_boundaries[compute_segment_ids(offsets)])
        gold_indices = argmax_by_segment(offsets, -errors)
        is_informative = (errors[gold_indices] == 0) & (np.diff(offsets) > 1)
        boundary_network = Network.fit(
            examples,
            np.repeat(weights[heads.target_ids], 2) * is_informative,
            build_softmax_gradient(gold_indices - offsets[:-1]),
            _BOUNDARY_CONFIG,
            random_seed,
            initial.boundary_network if initial else None,
        )
        return cls(table, path_types, head_network, boundary_network)

    def predict(
        self, targets: TargetBatch, frames: Sequence[str], vectors: FloatArray
    ) -> tuple[list[tuple[Role, ...]], FloatArray]:
        """Label the roles of each target.

        Args:
            targets: The targets.
            frames: The frame of each target.
            vectors: The embeddings of `targets.graphs.lemmas.values`.

        Returns:
            Each target's roles, and the log-probability that all heads and boundaries are correct.
        """
        heads, probabilities, log_probabilities = self._predict_heads(targets, frames, vectors)
        starts, lasts = heads.nodes, heads.nodes
        if self.boundary_network and len(heads.nodes):
            examples, tokens = build_boundary_examples(targets, heads, self.table.labels, vectors)
            offsets = examples.candidate_offsets
            distributions = softmax_by_segment(offsets, self.boundary_network.score(examples))
            best = argmax_by_segment(offsets, distributions)
            starts, lasts = tokens[best].reshape(-1, 2).T
            probabilities *= distributions[best].reshape(-1, 2).prod(1)
            target_ids = np.repeat(heads.target_ids, 2)
            log_probabilities += sum_by_segment(
                target_ids, np.log(distributions[best]), len(targets)
            )
        names = [self.table.names[role_id] for role_id in heads.role_ids.tolist()]
        roles = targets.build_roles(heads.target_ids, names, starts, lasts, probabilities)
        return roles, log_probabilities

    def _predict_heads(
        self, targets: TargetBatch, frames: Sequence[str], vectors: FloatArray
    ) -> tuple[RoleHeads, FloatArray, FloatArray]:
        """Return the role heads, their probabilities, and each target's log-probability."""
        paths = find_argument_candidates(targets, self.path_types)
        examples = self.table.build_examples(targets, paths, frames, vectors)
        batch = examples.build_batch()
        offsets = batch.compute_score_offsets()
        marginals = compute_matching_marginals(batch, self.head_network.score(examples))
        marginals[offsets[1:] - 1] = 0  # the repeat label is not a role
        maxima = np.maximum.reduceat(marginals, offsets[:-1])
        no_role_probabilities = np.maximum(1 - np.add.reduceat(marginals, offsets[:-1]), 1e-6)
        is_role = maxima > _ROLE_THRESHOLD
        decision_probabilities = np.where(is_role, maxima, no_role_probabilities)
        totals = sum_by_segment(paths.target_ids, np.log(decision_probabilities), len(targets))

        # Select the first maximal label of each candidate above the threshold, without sorting.
        is_maximal = marginals == np.repeat(np.where(is_role, maxima, -1), np.diff(offsets))
        cells = np.flatnonzero(is_maximal)
        cell_rows = np.searchsorted(offsets, cells, side="right") - 1
        rows, first_indices = np.unique(cell_rows, return_index=True)
        target_ids = paths.target_ids[rows]
        frame_starts, _ = self.table.get_row_ranges(frames)
        role_ids = frame_starts[target_ids] + cells[first_indices] - offsets[rows]
        return RoleHeads(target_ids, paths.nodes[rows], role_ids), maxima[rows], totals


def _describe_roles(frame: str, roles: dict[str, str]) -> Iterator[dict[str, str]]:
    """Yield the feature attributes of each of a frame's labels."""
    core_roles = sorted(name for name, core_type in roles.items() if core_type == "Core")
    ranks: Counter[str] = Counter()
    for name, core_type in [*roles.items(), (_REPEAT_LABEL, _REPEAT_LABEL)]:
        words = split_name(name) or [name]
        yield {
            "frame": frame,
            "name": name,
            "core": core_type,
            "first_word": words[0],
            "last_word": words[-1],
            "ending": name[-2:],
            "cores": str(len(core_roles)),
            "core_set": " ".join(core_roles),
            "rank": str(min(ranks[core_type], _MAX_ROLE_RANK)),  # inventories list the agent first
        }
        ranks[core_type] += 1
