"""Conversion of parsed, annotated sentences to the tree labelers' training data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rolecast.data.inventory import Inventory, collect_core_types
from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.labelers.trees.neural.embeddings import WordEmbeddings
from rolecast.labelers.trees.targets import TargetBatch
from rolecast.lexicon.frame_priors import FramePriors
from rolecast.lexicon.vectors import PipelineVectors
from rolecast.syntax.parser import get_parser_language
from rolecast.utils.arrays import BoolArray, FloatArray, IntArray, to_int_array

# Exemplars are selected to illustrate a sense or a pattern, so their frequencies are biased. They
# are down-weighted when there are enough full-text annotations to estimate the true frequencies.
_MIN_FULL_TEXT_ANNOTATIONS = 2_000
_EXEMPLAR_SAMPLE_WEIGHT = 0.3
_EXEMPLAR_PRIOR_COUNT = 0.02


@dataclass
class TrainingSet:
    """The training data of a target identifier and an annotator.

    Attributes:
        targets: The annotations, followed by one without roles for each frame that a negative
            leaves possible.
        sample_weights: A weight in [0, 1] for each of `targets`.
        frames: The core type of each role of each frame.
        frame_priors: The frame counts of each predicate.
        embeddings: The word embeddings.
        has_all_targets: Whether each sentence has all of its targets annotated.
        positive_tokens: The tokens that are positive examples for target identification.
        negative_tokens: The tokens for which negatives exclude every frame.
        merge_spans: Whether spans with the same role name mostly form one discontinuous filler.
    """

    targets: TargetBatch
    sample_weights: FloatArray
    frames: dict[str, dict[str, str]]
    frame_priors: FramePriors
    embeddings: WordEmbeddings
    has_all_targets: BoolArray
    positive_tokens: IntArray
    negative_tokens: IntArray
    merge_spans: bool

    @classmethod
    def from_sentences(
        cls, sentences: Sequence[Sentence], inventory: Inventory | None, embeddings: WordEmbeddings
    ) -> Self:
        """Build the training set.

        Args:
            sentences: Sentences with graphs, and with seeds, pseudo-labels or negatives.
            inventory: Further frames, roles and lexical units.
            embeddings: The word embeddings.

        Returns:
            The training set.

        Raises:
            RolecastError: If no annotation's target covers a token.
        """
        targets = TargetBatch.from_sentences(sentences)
        if not len(targets):
            raise RolecastError("There is nothing to train on: no target covers a word.")
        has_all_targets = np.array([sentence.all_targets for sentence in sentences])
        is_seed = np.array([not annotation.is_predicted for annotation in targets.annotations])
        is_full_text = has_all_targets[targets.sentence_ids] & is_seed
        is_exemplar = is_seed & ~is_full_text & (is_full_text.sum() >= _MIN_FULL_TEXT_ANNOTATIONS)
        is_positive = has_all_targets[targets.sentence_ids] | (is_seed & ~is_exemplar)
        pipeline = embeddings.pipeline
        frame_priors = FramePriors.fit(
            targets.predicates,
            targets.annotations,
            inventory,
            PipelineVectors(pipeline) if pipeline else None,
            is_english=pipeline is not None and get_parser_language(pipeline) == "en",
            weights=np.where(is_exemplar, _EXEMPLAR_PRIOR_COUNT, 1).tolist(),
        )
        negative_tokens, sentence_ids, implied = _resolve_negatives(
            sentences, targets, frame_priors
        )
        all_targets = targets
        if implied:
            sentence_ids = np.append(targets.sentence_ids, sentence_ids)
            annotations = targets.annotations + implied
            all_targets, _ = TargetBatch.from_annotations(targets.tokens, sentence_ids, annotations)
        weights = np.where(is_exemplar, _EXEMPLAR_SAMPLE_WEIGHT, 1)
        return cls(
            targets=all_targets,
            sample_weights=np.append(weights, np.ones(len(implied))).astype(np.float32),
            frames=collect_core_types(sentences, inventory),
            frame_priors=frame_priors,
            embeddings=embeddings,
            has_all_targets=has_all_targets,
            positive_tokens=targets.heads[is_positive],
            negative_tokens=negative_tokens,
            merge_spans=_should_merge_spans(targets.annotations),
        )


def _resolve_negatives(
    sentences: Sequence[Sentence], targets: TargetBatch, frame_priors: FramePriors
) -> tuple[IntArray, IntArray, list[Annotation]]:
    """Return the tokens with no possible frame, then implied annotations and their sentences.

    A word rejected for one frame may still evoke one of its other frames, which become implied
    annotations, unless the sentence is fully annotated.
    """
    sentence_ids = to_int_array(
        index for index, sentence in enumerate(sentences) for _ in sentence.rejected
    )
    rejections = [
        Annotation("" if sentence.is_fully_annotated else frame, target)
        for sentence in sentences
        for target, frame in sentence.rejected
    ]
    negatives, _ = TargetBatch.from_annotations(targets.tokens, sentence_ids, rejections)
    indices_by_head: dict[int, list[int]] = {}
    for index in np.flatnonzero(~np.isin(negatives.heads, targets.heads)).tolist():
        indices_by_head.setdefault(int(negatives.heads[index]), []).append(index)

    negative_tokens, implied_sentence_ids, implied = [], [], []
    for head, indices in indices_by_head.items():
        rejected_frames = {negatives.annotations[index].frame for index in indices}
        known_frames = frame_priors.get_frame_counts(negatives.predicates[indices[0]]).keys()
        remaining_frames = [] if "" in rejected_frames else sorted(known_frames - rejected_frames)
        if not remaining_frames:
            negative_tokens.append(head)
        template = replace(negatives.annotations[indices[0]], roles_unknown=True)
        for frame in remaining_frames:
            implied_sentence_ids.append(int(targets.graphs.sentence_ids[head]))
            implied.append(replace(template, frame=frame, confidence=1 / len(remaining_frames)))
    return to_int_array(negative_tokens), to_int_array(implied_sentence_ids), implied


def _should_merge_spans(annotations: Sequence[Annotation]) -> bool:
    """Return whether discontinuous fillers are at least as frequent as repeated roles."""
    extra_span_count = extra_filler_count = 0
    for annotation in annotations:
        roles = annotation.overt_roles
        extra_span_count += sum(len(role.spans) - 1 for role in roles)
        extra_filler_count += len(roles) - len({role.name for role in roles})
    return extra_span_count >= extra_filler_count
