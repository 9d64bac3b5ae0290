"""The encoder labeler: encode, identify targets, classify frames, label roles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Factuality, Role, Sentence, Span
from rolecast.labelers.encoder import serialization
from rolecast.labelers.encoder.cascade import Cascade
from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.factuality import predict_factuality
from rolecast.labelers.encoder.features import (
    AUXILIARY_TASKS,
    NEGATED,
    POSSIBLE,
    TokenFeatures,
    l2_normalize,
)
from rolecast.labelers.encoder.frame_classification import predict_frames
from rolecast.labelers.encoder.labels import FALLBACK_FRAME
from rolecast.labelers.encoder.nested_events import drop_repeated_events
from rolecast.labelers.encoder.role_decoding import (
    DecodedRoles,
    RoleBatch,
    decode_roles,
    iter_unpadded_batches,
    pad_word_vectors,
)
from rolecast.labelers.encoder.shared_embeddings import write_shared_embeddings
from rolecast.labelers.encoder.windows import Window, build_windows, split_windows
from rolecast.labelers.interface import FitOptions, Given
from rolecast.labelers.predictions import strip_labels
from rolecast.utils.arrays import FloatArray

# These limit the word embeddings that are in memory at once.
_BATCH_SENTENCES, _BATCH_CHARACTERS = 500, 100_000
_ROLE_BATCH_WORDS = 400
_CALIBRATION_QUANTILES = np.linspace(0, 1, 11)
_MIN_CALIBRATION_SENTENCES, _MAX_CALIBRATION_SENTENCES = 75, 300


class Target(NamedTuple):
    """A target on its way through the stages of prediction.

    Attributes:
        window_index: The index of its window in the batch.
        annotation: Its spans, and the labels that are given or predicted so far.
        probability: The probability that the target, and its frame if it has one, are correct.
    """

    window_index: int
    annotation: Annotation
    probability: float


@dataclass(frozen=True)
class EncoderLabeler:
    """A `Labeler` on a pretrained encoder.

    Attributes:
        base: The frame-independent weights.
        frame_model: The frames and their weights.
    """

    base: BaseModel
    frame_model: FrameModel

    @property
    def steps(self) -> int:
        """The number of optimizer steps that trained the model."""
        return self.frame_model.steps

    @property
    def frames(self) -> set[str]:
        """The names of the frames that it can predict."""
        return self.frame_model.labels.frames.keys() - {
            FALLBACK_FRAME,
            *self.frame_model.frame_aliases,
        }

    @classmethod
    def fit(
        cls,
        sentences: Sequence[Sentence],
        inventory: Inventory | None,
        start: Self | None,
        options: FitOptions,
    ) -> Self:
        """Fine-tune a labeler.

        Args:
            sentences: Sentences with seeds, pseudo-labels and negatives.
            inventory: Frames, roles and lexical units to add to those of `sentences`.
            start: The initial model. By default, a bundled base model that suits `options`.
            options: The training options.

        Returns:
            The trained labeler.

        Raises:
            RolecastError: If the options are invalid, or no target overlaps a word.
        """
        from rolecast.labelers.encoder.training.finetune import finetune_model  # imports PyTorch

        initial_model = (start.base, start.frame_model) if start else None
        labeler = cls(*finetune_model(sentences, inventory or {}, initial_model, options))
        return labeler._calibrate_to_teacher(sentences)

    def predict(self, sentences: Sequence[Sentence], given: Given | None) -> list[Sentence]:
        """Label sentences.

        Args:
            sentences: The input sentences, which are not modified.
            given: The gold labels to keep. A given frame that the model lacks, or a given target
                that overlaps no word, gets no roles and a confidence of 0.

        Returns:
            Copies of `sentences` whose annotations are the predictions.
        """
        results = [strip_labels(sentence, given) for sentence in sentences]
        predict_batch = self._predict_from_targets if given else self._predict_from_text
        for batch in _iter_sentence_batches(results):
            for sentence, annotations in zip(batch, predict_batch(batch), strict=True):
                sentence.annotations = annotations
        return results

    @cached_property
    def _cascade(self) -> Cascade:
        return Cascade(self.base, self.frame_model)

    def _predict_from_text(self, sentences: list[Sentence]) -> list[list[Annotation]]:
        splits = [
            (index, window, center)
            for index, sentence in enumerate(sentences)
            for window, center in split_windows(sentence.text)
        ]
        is_selected = self._cascade.select_windows(
            [split[1] for split in splits], [split[2] for split in splits]
        )
        splits = list(compress(splits, is_selected))
        predictions: list[list[Annotation]] = [[] for _ in sentences]
        if not splits:
            return predictions
        sentence_indices, windows, centers = zip(*splits, strict=True)
        targets = []
        for index, features in enumerate(self._iter_window_features(windows)):
            found = self.identify_targets(features, [centers[index]])
            classified = self.classify_frames(features, found)
            targets += _assign_window(list(filter(self._is_accepted, classified)), index)
        write_shared_embeddings(self.base.backbone, windows)
        targets = self.classify_factuality(windows, targets)
        by_window: dict[int, list[Annotation]] = {}
        for target, annotation in zip(targets, self.label_roles(windows, targets), strict=True):
            if not self._lacks_required_role(annotation):
                by_window.setdefault(target.window_index, []).append(annotation)
        frames = self.frame_model.identifier.unnested_frames
        for index, annotations in by_window.items():
            predictions[sentence_indices[index]] += drop_repeated_events(
                windows[index], annotations, frames, self.base.sense_head
            )
        return predictions

    def _predict_from_targets(self, sentences: list[Sentence]) -> list[list[Annotation]]:
        windows = build_windows(sentences)
        targets, classified = [], []
        for index, features in enumerate(self._iter_window_features(windows)):
            given = [Target(0, annotation, 1.0) for annotation in windows[index].annotations]
            targets += given
            classified += _assign_window(self.classify_frames(features, given), index)
        annotations = self.label_roles(windows, self.classify_factuality(windows, classified))
        predictions = {
            id(target.annotation): annotation
            for target, annotation in zip(targets, annotations, strict=True)
        }
        return [
            [predictions.get(id(annotation), annotation) for annotation in sentence.annotations]
            for sentence in sentences
        ]

    def _is_accepted(self, target: Target) -> bool:
        return (
            target.probability >= self.frame_model.min_joint_probability
            and target.annotation.frame not in self.frame_model.rejected_frames
        )

    def _lacks_required_role(self, annotation: Annotation) -> bool:
        model = self.frame_model
        return (
            model.requires_role
            and not annotation.roles
            and bool(model.labels.frames[annotation.frame])
        )

    def _iter_window_features(self, windows: Sequence[Window]) -> Iterator[TokenFeatures]:
        """Encode windows together, and then separate them: BLAS rounds by the size of a batch."""
        self.base.backbone.encode(windows)
        return (TokenFeatures([window], self.base.sense_head) for window in windows)

    def encode(self, windows: Sequence[Window]) -> TokenFeatures:
        """Run the encoder.

        Args:
            windows: The windows, whose `vectors` are set.

        Returns:
            The features of their words.
        """
        self.base.backbone.encode(windows)
        return TokenFeatures(windows, self.base.sense_head)

    def identify_targets(self, features: TokenFeatures, centers: Sequence[range]) -> list[Target]:
        """Find the words that evoke one of the model's frames.

        Args:
            features: The features of one or more windows.
            centers: For each window, the word indices at which a target may start.

        Returns:
            The targets in order of window and word. Only a synonym of a seed has its frame.
        """
        weights = self.base.similarity_weights[0 if self.base.sense_head else 1]
        matches = self.frame_model.identifier.find_targets(
            features, weights, self.frame_model.labels
        )
        if span_model := self.frame_model.span_model:
            matches = span_model.extend_targets(features, matches)
        targets = []
        for window_index, word_indices, probability, frame in matches:
            if word_indices[0] in centers[window_index]:
                spans = _merge_adjacent_words(features.windows[window_index], word_indices)
                targets.append(Target(window_index, Annotation(frame, spans), probability))
        return targets

    def classify_frames(self, features: TokenFeatures, targets: Sequence[Target]) -> list[Target]:
        """Predict the frame and lemma of targets, and the sense head's coarse factuality.

        Args:
            features: The features of the targets' windows.
            targets: The targets. A frame or lemma that one already has is kept.

        Returns:
            A new target for each of `targets`.
        """
        if not targets:
            return []
        model, units = self.frame_model, self.frame_model.identifier.lexical_units
        forms, rows, lemmas = [], [], []
        for window_index, annotation, _ in targets:
            target_forms, target_rows = features.locate_target(window_index, annotation)
            forms.append(target_forms)
            rows.append(target_rows)
            lemmas.append(model.find_lemmas(annotation, target_forms))
        predictions = []
        if not all(target.annotation.frame for target in targets):
            senses, words = features.pool_targets(rows)
            contexts = None
            if model.identifier.prototypes or model.identifier.classifier:
                contexts = features.blocks[2][[target_rows[0] for target_rows in rows]]
            predictions = predict_frames(
                model.identifier, model.labels, senses, words, lemmas, contexts
            )
        results = []
        for index, (window_index, annotation, probability) in enumerate(targets):
            frame, lemma = annotation.frame, annotation.lemma
            if not frame:
                frame, frame_probability = predictions[index]
                probability *= frame_probability
                if frame == FALLBACK_FRAME:
                    lemma = lemma or units.inflections.guess_lemma(forms[index][0])
                    frame = f"{lemma}.01"
            classified = replace(
                annotation,
                frame=frame,
                lemma=lemma or units.select_most_frequent_lemma(lemmas[index], frame),
                factuality=_decode_factuality(features.auxiliary_logits[rows[index][0]]),
            )
            results.append(Target(window_index, classified, probability))
        return results

    def classify_factuality(self, windows: Sequence[Window], targets: list[Target]) -> list[Target]:
        """Predict whether the text asserts each target's event.

        Args:
            windows: The encoded windows of the targets.
            targets: The targets, in order of window.

        Returns:
            A new target for each of `targets`, or `targets` if the model has no factuality head.
        """
        if not self.base.factuality_head:
            return targets
        inputs = [
            replace(windows[index], annotations=[target.annotation for target in group])
            for index, group in groupby(targets, lambda target: target.window_index)
        ]
        labels = predict_factuality(self.base.factuality_head, inputs)
        return [
            target._replace(annotation=replace(target.annotation, factuality=label))
            for target, label in zip(targets, labels, strict=True)
        ]

    def label_roles(self, windows: Sequence[Window], targets: Sequence[Target]) -> list[Annotation]:
        """Predict the roles of targets.

        Args:
            windows: The encoded windows of the targets.
            targets: Targets with frames.

        Returns:
            A new annotation for each target, with its roles and calibrated confidence.
        """
        model, labels = self.frame_model, self.frame_model.labels
        inputs = [Window(window.text, window.words, [], window.vectors) for window in windows]
        for window_index, annotation, _ in targets:
            if labels.resolve_frame(annotation.frame):
                inputs[window_index].annotations.append(annotation)
        decoded: dict[int, DecodedRoles] = {}
        for group in iter_unpadded_batches(inputs, _ROLE_BATCH_WORDS):
            batch = RoleBatch.from_windows(group, labels)
            scores = self.base.score_spans(pad_word_vectors(group), batch, model.label_vectors)
            keys = [id(annotation) for window in group for annotation in window.annotations]
            labelings = decode_roles(scores, batch.role_mask, batch.nested_mask)
            decoded.update(zip(keys, labelings, strict=True))
        results = []
        for target in targets:
            roles: tuple[Role, ...] = ()
            confidence = 0.0
            if labeling := decoded.get(id(target.annotation)):
                roles = self._build_roles(windows[target.window_index], target, labeling)
                confidence = model.compute_confidence(target.probability, labeling.expected_f1)
            results.append(
                replace(
                    target.annotation,
                    frame=model.frame_aliases.get(target.annotation.frame, target.annotation.frame),
                    roles=roles,
                    heads_only=labels.heads_only,
                    confidence=confidence,
                )
            )
        return results

    def _build_roles(
        self, window: Window, target: Target, labeling: DecodedRoles
    ) -> tuple[Role, ...]:
        """Convert word segments to roles, merging the spans of each discontinuous role."""
        labels, roles = self.frame_model.labels, list[Role]()
        names = labels.get_role_names(target.annotation.frame)
        for (role_index, first, last), probability in labeling.segments:
            name, span = names[role_index], (window.words[first][0], window.words[last][1])
            confidence = self.frame_model.compute_confidence(target.probability, probability)
            previous = next((role for role in roles if role.name == name), None)
            if previous and name in labels.discontinuous_roles:
                previous.spans += (span,)
                previous.confidence = min(previous.confidence or 0, confidence)
            else:
                roles.append(Role(name, (span,), confidence=confidence))
        return tuple(roles)

    def likely_words(self) -> list[str]:
        """Return lowercase lemmas that may evoke a frame: the seeds' first, then related ones."""
        return self.frame_model.likely_words

    def embed_targets(self, sentences: Sequence[Sentence]) -> FloatArray:
        """Compute the sense embedding of each annotation's target.

        Args:
            sentences: Annotated sentences.

        Returns:
            A unit vector for each annotation, in order. A target that overlaps no word gets zeros.
        """
        copies = [strip_labels(sentence, "targets") for sentence in sentences]
        annotations = [annotation for sentence in copies for annotation in sentence.annotations]
        indices = {id(annotation): index for index, annotation in enumerate(annotations)}
        width = self.base.config.encoder_width
        if self.base.sense_head:
            width = len(self.base.sense_head["output_bias"]) - len(AUXILIARY_TASKS)
        vectors = np.zeros((len(annotations), width), np.float32)
        for batch in _iter_sentence_batches(copies):
            features = self.encode(build_windows(batch))
            if targets := features.list_targets():
                senses, _ = features.pool_targets([rows for _, _, rows in targets])
                batch_indices = [indices[id(annotation)] for annotation, _, _ in targets]
                vectors[batch_indices] = l2_normalize(senses)
        return vectors

    def save(self, folder: Path) -> None:
        """Write the labeler as JSON, safetensors and ONNX.

        Args:
            folder: An existing output directory.
        """
        serialization.save_base_model(self.base, folder)
        serialization.save_frame_model(self.frame_model, folder / serialization.FRAMES_STEM)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Load a labeler that any release saved.

        Args:
            folder: The directory that `save` wrote.

        Returns:
            The labeler.
        """
        if (folder / serialization.V1_SETTINGS_FILENAME).is_file():
            from rolecast.labelers.encoder.training import migrate_v1  # imports PyTorch

            return cls(*migrate_v1.load_v1_model(folder))
        base = serialization.load_base_model(folder)
        stem = folder / serialization.FRAMES_STEM
        return cls(base, serialization.load_frame_model(stem, is_english=base.is_english))

    def _calibrate_to_teacher(self, sentences: Sequence[Sentence]) -> Self:
        """Map the quantiles of a student's confidence to its teacher's, which are calibrated."""
        pseudo_labeled = [sentence for sentence in sentences if _list_confidences([sentence])]
        if len(pseudo_labeled) < _MIN_CALIBRATION_SENTENCES:
            return self
        sample = pseudo_labeled[:: len(pseudo_labeled) // _MAX_CALIBRATION_SENTENCES + 1]
        teacher, student = _list_confidences(sample), _list_confidences(self.predict(sample, None))
        if not student:
            return self
        points = [
            [0.0, *np.quantile(confidences, _CALIBRATION_QUANTILES).round(4).tolist()]
            for confidences in (student, teacher)
        ]
        return replace(self, frame_model=replace(self.frame_model, confidence_map=points))


def _assign_window(targets: Sequence[Target], window_index: int) -> list[Target]:
    return [Target(window_index, annotation, probability) for _, annotation, probability in targets]


def _list_confidences(sentences: Sequence[Sentence]) -> list[float]:
    return [
        annotation.confidence or 0
        for sentence in sentences
        for annotation in sentence.annotations
        if annotation.is_predicted
    ]


def _iter_sentence_batches(sentences: list[Sentence]) -> Iterator[list[Sentence]]:
    start = character_count = 0
    for end, sentence in enumerate(sentences, 1):
        character_count += len(sentence.text)
        is_full = end - start == _BATCH_SENTENCES or character_count >= _BATCH_CHARACTERS
        if is_full or end == len(sentences):
            yield sentences[start:end]
            start, character_count = end, 0


def _merge_adjacent_words(window: Window, indices: Sequence[int]) -> tuple[Span, ...]:
    """Return a character span for each run of consecutive word indices."""
    spans: list[Span] = []
    for index in indices:
        start, end = window.words[index]
        if index - 1 in indices:
            start = spans.pop()[0]
        spans.append((start, end))
    return tuple(spans)


def _decode_factuality(auxiliary_logits: FloatArray) -> Factuality | None:
    if auxiliary_logits[NEGATED] > 0:
        return "negated"
    return "possible" if auxiliary_logits[POSSIBLE] > 0 else None
