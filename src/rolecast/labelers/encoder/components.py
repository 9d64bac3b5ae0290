"""The two parts of an encoder labeler: frame-independent weights, and a set of frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.backbone import Backbone, EncoderSpec
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.role_decoding import RoleBatch
from rolecast.labelers.encoder.runtime import create_session
from rolecast.labelers.encoder.target_identification import TargetIdentifier
from rolecast.labelers.encoder.target_spans import SpanModel
from rolecast.labelers.encoder.windows import normalize_lemma
from rolecast.utils.arrays import FloatArray

# The calibration at an adaptation strength of 1, fitted by `experiment role-calibration`.
# The slope and intercept apply to logits.
_CALIBRATION_SLOPE, _CALIBRATION_INTERCEPT, _CALIBRATION_CEILING = 0.66, -0.23, 0.88
_MIN_PROBABILITY, _MAX_PROBABILITY = 1e-4, 0.9999
_ENGLISH_ENCODER = "FacebookAI/roberta-base"


@dataclass(frozen=True, slots=True)
class NetworkConfig:
    """The sizes of the role network.

    Attributes:
        encoder_width: The width of word embeddings.
        width: The width of hidden states.
        role_width: The width of frame and role vectors.
        recurrent_layers: The number of BiLSTM layers.
        word_layer_width: The hidden width of an MLP that is applied once per word, or 0 for none.
    """

    encoder_width: int
    width: int = 256
    role_width: int = 128
    recurrent_layers: int = 2
    word_layer_width: int = 512


@dataclass(frozen=True, eq=False)
class BaseModel:
    """The weights that do not depend on a set of frames.

    Attributes:
        backbone: The pretrained encoder.
        config: The sizes of the role network.
        role_graph: The role network as an ONNX graph without weights.
        role_weights: Its weights by tensor name. They are empty before training from scratch.
        label_features: The name of each row of `label_encoder["features"]`.
        label_encoder: The weights that compute the initial vector of a new frame or role.
        sense_head: The weights of `run_sense_head`. A model trained from scratch has none.
        similarity_weights: The weights of the prototype features by lemma case and feature: at
            index 0 for use with the sense head, and at index 1 for use without it.
        factuality_head: The weights of `run_factuality_head`, if the encoder has any.
    """

    backbone: Backbone
    config: NetworkConfig
    role_graph: bytes
    role_weights: dict[str, FloatArray]
    label_features: list[str]
    label_encoder: dict[str, FloatArray]
    sense_head: dict[str, FloatArray]
    similarity_weights: FloatArray
    factuality_head: dict[str, FloatArray] = field(default_factory=dict)

    @property
    def is_english(self) -> bool:
        """Whether the encoder is known to read only English: the default one, or a fast model's."""
        if isinstance(source := self.backbone.source, EncoderSpec):
            return source.name == _ENGLISH_ENCODER
        return bool(self.sense_head)  # a user's own encoder has no sense head

    def score_spans(
        self, words: FloatArray, batch: RoleBatch, label_vectors: FloatArray
    ) -> FloatArray:
        """Run the role network.

        Args:
            words: The padded word embeddings of the batch's windows.
            batch: The targets, frames and roles.
            label_vectors: The table that the batch's frame and role IDs index.

        Returns:
            Scores of shape (annotation, role, first word, last word).
        """
        inputs = {  # stored graphs have these input names
            "words": words,
            "passages": batch.window_indices,
            "lengths": batch.lengths,
            "on_target": batch.target_mask,
            "frames": label_vectors[batch.frame_ids],
            "roles": label_vectors[batch.role_ids],
        }
        return np.asarray(_load_role_session(self, self.backbone.uses_gpu).run(None, inputs)[0])


@lru_cache(maxsize=4)
def _load_role_session(base: BaseModel, uses_gpu: bool) -> Any:
    if uses_gpu:
        from rolecast.labelers.encoder.training.torch_sessions import TorchRoleSession

        return TorchRoleSession(base.config, base.role_weights)
    return create_session(base.role_graph, base.role_weights)


@dataclass(frozen=True)
class FrameModel:
    """A set of frames, with the weights that are specific to them.

    Attributes:
        labels: The frames and roles.
        label_vectors: A row for each frame, and then for each role.
        identifier: The model of targets and their frames.
        steps: The number of optimizer steps of training.
        confidence_map: For a student, the points of a piecewise linear function from its own
            confidence to its teacher's: a row of inputs and a row of outputs.
        likely_words: Lemmas that are likely to be targets.
        adaptation_strength: How far fine-tuning moved from the pretrained weights, in [0, 1].
        span_model: The model of a target's extent, if a seed's target has adjacent words.
        min_joint_probability: The probability that a target, its extent and its frame together
            need in raw text.
        frame_aliases: For a model without seeds, the user's frame for each variant in `labels`.
        rejected_frames: The variants that are other senses of the user's words, and are not output.
        requires_role: Whether a target in raw text is dropped if it has no role.
    """

    labels: LabelSet
    label_vectors: FloatArray
    identifier: TargetIdentifier
    steps: int
    confidence_map: list[list[float]] | None = None
    likely_words: list[str] = field(default_factory=list)
    adaptation_strength: float = 0.0
    span_model: SpanModel | None = None
    min_joint_probability: float = 0.0
    frame_aliases: dict[str, str] = field(default_factory=dict)
    rejected_frames: list[str] = field(default_factory=list)
    requires_role: bool = False

    def compute_confidence(self, target_probability: float, role_probability: float) -> float:
        """Return the confidence of an annotation or a role.

        Args:
            target_probability: The probability that the target and its frame are correct.
            role_probability: The role network's probability of a role, or its expected F1.
        """
        confidence = target_probability * self.calibrate(role_probability)
        if self.confidence_map:
            inputs, outputs = self.confidence_map
            confidence = float(np.interp(confidence, inputs, outputs))
        return round(confidence, 4)

    def calibrate(self, probability: float) -> float:
        """Correct the overconfidence of a role network that was fitted to few seeds.

        The result has a ceiling below 1, because few seeds cannot show every annotation convention.

        Args:
            probability: A probability from the role network.

        Returns:
            The calibrated probability.
        """
        complement = 1 - min(probability, _MAX_PROBABILITY)
        odds = min(max(probability, _MIN_PROBABILITY), _MAX_PROBABILITY) / complement
        strength = self.adaptation_strength
        slope = 1 + strength * (_CALIBRATION_SLOPE - 1)
        intercept = strength * _CALIBRATION_INTERCEPT
        ceiling = 1 + strength * (_CALIBRATION_CEILING - 1)
        return ceiling / (1 + math.exp(-intercept - slope * math.log(odds)))

    def find_lemmas(self, annotation: Annotation, forms: Sequence[str]) -> list[str]:
        """Find the lexicon's candidate lemmas for a target.

        Args:
            annotation: The target's annotation. Its lemma, if the lexicon has it, is preferred to
                all but a multiword match.
            forms: The forms of the target's words.

        Returns:
            The lemmas of the whole target, or else those of its main word.
        """
        units = self.identifier.lexical_units
        input_lemma = normalize_lemma(annotation.lemma) if annotation.lemma else None
        lemmas = units.find_exact_lemmas(forms)
        if input_lemma in units.counts and (len(forms) == 1 or not lemmas):
            return [input_lemma]
        return lemmas or units.find_exact_lemmas(forms[-1:] if "-" in forms else forms[:1])
