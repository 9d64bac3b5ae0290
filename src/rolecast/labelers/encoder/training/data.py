"""Preparing training data: labeled windows, augmented sentences and cached embeddings."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.labelers.encoder.backbone import Backbone
from rolecast.labelers.encoder.shared_embeddings import (
    compute_cache_key,
    compute_window_key,
    read_shard,
    read_shared_embeddings,
    write_shard,
)
from rolecast.labelers.encoder.windows import Window, find_target_window, split_windows
from rolecast.utils.arrays import FloatArray
from rolecast.utils.logging import track_progress

_MAX_VARIANTS_PER_SEED, _MAX_VARIANTS = 5, 600
_SWAP_PROBABILITY = 0.6
_SHARD_SIZE = 1024

_FillerType = tuple[str, str, bool]
"""A frame, a role, and whether the filler precedes the target, where its wording differs."""


@dataclass
class LabeledWindow:
    """A training window, with what is known about its words that are not targets.

    Attributes:
        window: The window and its annotations.
        center: The word indices at which the window is responsible for targets.
        negatives: Rejected targets. The frame "" rejects every frame.
        all_targets: Whether a person or a model labeled every target of the sentence.
        is_fully_annotated: Whether a person did.
    """

    window: Window
    center: range
    negatives: list[Annotation] = field(default_factory=list)
    all_targets: bool = False
    is_fully_annotated: bool = False


def build_labeled_windows(sentences: Iterable[Sentence]) -> list[LabeledWindow]:
    """Split training sentences into windows, merging sentences that have the same text.

    Args:
        sentences: The training sentences. A person's label overrides a pseudo-label.

    Returns:
        The windows that have annotations or negatives, or in which all targets are labeled.
    """
    duplicates: dict[str, list[Sentence]] = {}
    for sentence in sentences:
        duplicates.setdefault(sentence.text, []).append(sentence)
    return [
        labeled
        for group in duplicates.values()
        for labeled in _merge_duplicates(group)
        if labeled.all_targets or labeled.negatives or labeled.window.annotations
    ]


def _merge_duplicates(sentences: list[Sentence]) -> Iterable[LabeledWindow]:
    windows = split_windows(sentences[0].text)
    all_targets = any(sentence.all_targets for sentence in sentences)
    is_fully_annotated = any(sentence.is_fully_annotated for sentence in sentences)
    labeled = {
        window: LabeledWindow(window, center, [], all_targets, is_fully_annotated)
        for window, center in windows
    }
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    gold_targets = {annotation.target for annotation in annotations if not annotation.is_predicted}
    for annotation in annotations:
        is_overridden = is_fully_annotated or annotation.target in gold_targets
        if annotation.is_predicted and (is_overridden or not annotation.confidence):
            continue
        if window := find_target_window(windows, annotation.target):
            window.annotations.append(annotation)
    negatives = (negative for sentence in sentences for negative in sentence.rejected)
    for target, frame in dict.fromkeys(negatives):
        if target not in gold_targets and (window := find_target_window(windows, target)):
            # In a fully annotated sentence, a rejected target evokes no other frame either.
            labeled[window].negatives.append(
                Annotation("" if is_fully_annotated else frame, target)
            )
    return labeled.values()


def augment_fillers(sentences: Sequence[Sentence], random_seed: int) -> Iterator[Sentence]:
    """Vary the seeds by exchanging fillers, so that roles are learned from syntax, not words.

    Args:
        sentences: The training sentences. Those with pseudo-labels are not used.
        random_seed: The seed of the random choices.

    Yields:
        New sentences with distinct texts.
    """
    seeds = [
        sentence
        for sentence in sentences
        if sentence.annotations
        and not any(annotation.is_predicted for annotation in sentence.annotations)
    ]
    fillers: dict[_FillerType, list[str]] = defaultdict(list)
    for sentence in seeds:
        for span, filler_type in _find_replaceable_fillers(sentence).items():
            fillers[filler_type].append(sentence.words((span,)))
    rng, seen_texts = random.Random(random_seed), {sentence.text for sentence in sentences}
    variant_count = min(_MAX_VARIANTS_PER_SEED, _MAX_VARIANTS // max(1, len(seeds)))
    for sentence in seeds * variant_count:
        replacements = {
            span: rng.choice(fillers[filler_type])
            for span, filler_type in _find_replaceable_fillers(sentence).items()
            if rng.random() < _SWAP_PROBABILITY
        }
        variant = _replace_spans(sentence, replacements)
        if variant.text not in seen_texts:
            seen_texts.add(variant.text)
            yield variant


def _find_replaceable_fillers(sentence: Sentence) -> dict[Span, _FillerType]:
    """Return the fillers that overlap no target and no other filler."""
    targets = {span for annotation in sentence.annotations for span in annotation.target}
    fillers = {
        span: (annotation.frame, role.name, span < annotation.target[0])
        for annotation in sentence.annotations
        for role in annotation.overt_roles
        for span in role.spans
    }
    excluded, rightmost = set(targets), (0, 0)
    for span in sorted(targets | fillers.keys()):
        if span[0] < rightmost[1]:
            excluded |= {span, rightmost}
        if span[1] > rightmost[1]:
            rightmost = span
    return {span: filler_type for span, filler_type in fillers.items() if span not in excluded}


def _replace_spans(sentence: Sentence, replacements: dict[Span, str]) -> Sentence:
    text = sentence.text
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        text = text[:start] + replacement + text[end:]

    def map_offset(offset: int) -> int:
        return offset + sum(
            len(replacement) - (end - start)
            for (start, end), replacement in replacements.items()
            if end <= offset
        )

    annotations = [
        replace(annotation, roles=tuple(annotation.overt_roles)).map_offsets(map_offset)
        for annotation in sentence.annotations
    ]
    return Sentence(text, sentence.id, annotations)


class EmbeddingCache:
    """Encodes each text once, and keeps the result memory-mapped as float16."""

    def __init__(self, backbone: Backbone, directory: Path) -> None:
        """Create a cache that holds the embeddings which a teacher has shared, if any.

        Args:
            backbone: The encoder.
            directory: An empty directory, which must exist while the embeddings are in use.
        """
        self._backbone, self._directory = backbone, directory
        self._vectors = read_shared_embeddings(backbone)

    def encode(self, windows: Sequence[Window]) -> None:
        """Set the `vectors` of windows.

        Args:
            windows: The windows to encode.
        """
        keys = list(map(compute_window_key, windows))
        distinct = dict(zip(keys, windows, strict=True))
        missing = [key for key in distinct if key not in self._vectors]
        for start in track_progress(range(0, len(missing), _SHARD_SIZE), "Encoding"):
            shard_keys = missing[start : start + _SHARD_SIZE]
            # Encoding copies frees the float32 vectors after each shard.
            copies = [Window(distinct[key].text, distinct[key].words) for key in shard_keys]
            self._backbone.encode(copies)
            self._store_shard(shard_keys, [window.vectors for window in copies])
        for key, window in zip(keys, windows, strict=True):
            window.vectors = self._vectors[key]

    def encode_names(self, names: Sequence[str]) -> FloatArray:
        """Embed the names or definitions of labels.

        Args:
            names: Distinct short texts.

        Returns:
            A float32 vector for each text.
        """
        missing = [name for name in names if compute_cache_key(name) not in self._vectors]
        for start in track_progress(range(0, len(missing), _SHARD_SIZE), "Encoding labels"):
            shard = missing[start : start + _SHARD_SIZE]
            vectors = self._backbone.encode_names(shard)
            self._store_shard(list(map(compute_cache_key, shard)), list(vectors[:, None]))
        vectors = np.array([self._vectors[compute_cache_key(name)] for name in names], np.float32)
        return vectors.reshape(len(names), len(self._backbone.mean))

    def _store_shard(self, keys: list[bytes], arrays: list[FloatArray]) -> None:
        path = self._directory / f"{keys[0].hex()}.npy"
        write_shard(path, arrays)
        self._vectors.update(zip(keys, read_shard(path, list(map(len, arrays))), strict=True))
