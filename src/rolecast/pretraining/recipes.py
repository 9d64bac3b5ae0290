"""The hyperparameters of each bundled model."""

from dataclasses import dataclass

from rolecast.labelers.encoder.backbone import EncoderSpec
from rolecast.labelers.encoder.components import NetworkConfig

_ROBERTA = EncoderSpec("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", 8)
_XLM = EncoderSpec("FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089", 8)
_MINILM = EncoderSpec(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 4
)
_FULL_NETWORK = NetworkConfig(768)
_SMALL_NETWORK = NetworkConfig(384, 128, word_layer_width=0)

TaskMixture = tuple[tuple[float, float], ...]
"""Each task's share of the batches, early and late in a phase.

The tasks are FrameNet's full text, FrameNet's exemplars, PropBank's full text and its exemplars.
"""

_BALANCED: TaskMixture = (0.13, 0.22), (0.47, 0.3), (0.3, 0.42), (0.1, 0.06)
_MOSTLY_EXEMPLARS: TaskMixture = (0.08, 0.18), (0.68, 0.54), (0.16, 0.22), (0.08, 0.06)


@dataclass(frozen=True)
class TrainingPhase:
    """One run of role training, whose learning rate warms up and then decays to zero.

    Attributes:
        steps: The number of optimizer steps.
        mixture: Each task's share of the batches.
        learning_rate_scale: A multiplier on the default learning rates.
        decay: The learning rates decay over the last `1 / decay` of the steps.
        dropout: The role network's dropout rate.
        word_dropout: The dropout rate of whole word vectors.
        batches_per_step: The number of batches whose gradients are accumulated in a step.
        words_per_batch: The batch size in words, which count once for each annotation.
        trains_encoder: Whether the encoder is trained along with the role network.
    """

    steps: int
    mixture: TaskMixture = _BALANCED
    learning_rate_scale: float = 1.0
    decay: float = 1.5
    dropout: float = 0.12
    word_dropout: float = 0.0
    batches_per_step: int = 4
    words_per_batch: int = 700
    trains_encoder: bool = False


@dataclass(frozen=True)
class Recipe:
    """How one bundled model is pretrained.

    Attributes:
        encoder: The pretrained transformer to start from.
        phases: The phases of role training, in order.
        sense_steps: The number of optimizer steps for the sense head.
        network: The dimensions of the role network.
        feature_loss_weight: The weight of the loss that preserves the encoder's original features.
        is_multilingual: Whether to initialize from the English model and accept targets that are
            not in the lexicon.
        is_student: Whether to distill the English model.
    """

    encoder: EncoderSpec
    phases: tuple[TrainingPhase, ...]
    sense_steps: int
    network: NetworkConfig = _FULL_NETWORK
    feature_loss_weight: float = 0.3
    is_multilingual: bool = False
    is_student: bool = False


_FINE_TUNING = TrainingPhase(
    steps=2000,
    mixture=_MOSTLY_EXEMPLARS,
    learning_rate_scale=0.7,
    decay=1,
    dropout=0.18,
    word_dropout=0.03,
    batches_per_step=2,
    words_per_batch=6000,
    trains_encoder=True,
)
_DISTILLATION = TrainingPhase(
    steps=1300,
    mixture=_MOSTLY_EXEMPLARS,
    decay=2,
    dropout=0.02,
    batches_per_step=2,
    words_per_batch=1100,
    trains_encoder=True,
)
RECIPES = {
    "english": Recipe(_ROBERTA, (TrainingPhase(6000), _FINE_TUNING), sense_steps=3000),
    "multilingual": Recipe(_XLM, (TrainingPhase(1500),), sense_steps=1200, is_multilingual=True),
    "fast": Recipe(
        _MINILM, (_DISTILLATION,), sense_steps=3000, network=_SMALL_NETWORK, is_student=True
    ),
}
