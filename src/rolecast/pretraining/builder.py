"""The pretraining pipeline: the role network, then the sense head, then the similarity weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save
from torch import nn

from rolecast.data.sentence import compute_text_key
from rolecast.labelers.encoder import serialization
from rolecast.labelers.encoder.bundled import load_bundled_base, load_bundled_frames
from rolecast.labelers.encoder.components import BaseModel, FrameModel
from rolecast.labelers.encoder.features import AUXILIARY_TASKS
from rolecast.labelers.encoder.target_identification import CLOSED_LEXICON_BONUS, TargetIdentifier
from rolecast.labelers.encoder.target_scoring import UNSEEN, UNSEEN_WITH_NEGATIVES
from rolecast.labelers.encoder.training.export import export_role_network
from rolecast.labelers.encoder.training.modules import (
    LabelEmbeddings,
    RoleNetwork,
    describe_labels,
    get_device,
    get_weights,
    load_weights,
)
from rolecast.labelers.encoder.training.roles import RoleTrainer
from rolecast.labelers.encoder.windows import build_windows
from rolecast.pretraining import transfer
from rolecast.pretraining.data import (
    Dataset,
    build_label_set,
    build_lexical_units,
    prepare_role_examples,
)
from rolecast.pretraining.encoders import (
    ClippedEncoder,
    LoraEncoder,
    TrainableEncoder,
    get_window_key,
)
from rolecast.pretraining.objectives import (
    DistillationObjective,
    FeatureDistillationLoss,
    SenseLoss,
    SupervisedObjective,
)
from rolecast.pretraining.recipes import Recipe
from rolecast.pretraining.role_training import RoleTask, train_roles
from rolecast.pretraining.sense_training import (
    SenseExamples,
    build_auxiliary_labels,
    train_sense_head,
)
from rolecast.pretraining.similarity_fitting import fit_similarity_weights
from rolecast.pretraining.transfer import Weights
from rolecast.utils.arrays import FloatArray
from rolecast.utils.files import open_output, write_directory

_LABEL_DROPOUT = 0.2
_SAMPLE_SIZE = 2000  # The windows on which standardization and encoder maps are fitted.
# Every fourth FrameNet frame is held out of the encoder's frame loss, to fit similarity weights on.
_HELD_OUT_FRAME_INTERVAL = 4
_SIMILARITY_STEP_DIVISOR = 4
_OPEN_LEXICON_BONUS = 2.0
# In log-odds. Without a language's inflection rules, forms of the seeds' lemmas count as unseen.
_UNLEMMATIZED_BONUS = 2.0
# Distillation adds extra targets to exemplars, so full-text batches are enlarged to match.
_FULL_TEXT_BATCH_SCALE = 2.57


class _PreparedDataset:
    """A dataset converted to labels, a lexicon and windows."""

    def __init__(self, dataset: Dataset) -> None:
        self.name = dataset.name
        self.labels = build_label_set(dataset)
        self.descriptions = describe_labels(self.labels, dataset.inventory)
        self.lexical_units = build_lexical_units(dataset)
        self.full_text = build_windows(dataset.full_text)
        self.exemplars = build_windows(dataset.exemplars)
        self.role_full_text = build_windows(prepare_role_examples(dataset.full_text, self.labels))
        self.role_exemplars = build_windows(prepare_role_examples(dataset.exemplars, self.labels))


class ModelBuilder:
    """Pretrains the English or the multilingual model. Each step is saved, so a rerun resumes.

    Attributes:
        encoder: The encoder being trained. It exists once `build` has started.
    """

    def __init__(self, recipe: Recipe, datasets: Sequence[Dataset], work_directory: Path) -> None:
        """Prepare the datasets.

        Args:
            recipe: The hyperparameters.
            datasets: The FrameNet dataset and the PropBank dataset, in that order.
            work_directory: The directory for checkpoints. It is created if necessary.
        """
        work_directory.mkdir(parents=True, exist_ok=True)
        self._recipe, self._work_directory = recipe, work_directory
        self._datasets = list(map(_PreparedDataset, datasets))
        self._framenet = self._datasets[0]
        self._sample = self._framenet.exemplars[:_SAMPLE_SIZE]
        self._held_out_frames = {
            frame
            for frame in self._framenet.labels.frames
            if compute_text_key(frame) % _HELD_OUT_FRAME_INTERVAL == 0
        }

    def build(self) -> tuple[BaseModel, dict[str, FrameModel]]:
        """Run every step that the work directory does not already hold.

        Returns:
            The frame-independent weights, and the frame model of each dataset by its name.

        Raises:
            RolecastError: If the encoder cannot be loaded, or a checkpoint is of another
                architecture.
        """
        role_weights, label_embeddings, label_encoder = self._train_roles()
        sense_head = self._load_or_compute("senses", self._train_sense_head)
        frame_weights = {data.name: sense_head.pop(data.name) for data in self._datasets}
        similarity_weights = self._load_or_compute("likeness", self._fit_similarity)["weights"]
        if self._recipe.is_multilingual:
            english_head = load_bundled_base("english").sense_head
            mapping = self._fit_map_to_english()
            sense_head = transfer.merge_sense_heads(sense_head, english_head, mapping)
            for name, weights in frame_weights.items():
                english_weights = load_bundled_frames("english", name).identifier.frame_weights
                frame_weights[name] = transfer.merge_frame_weights(weights, english_weights)
            similarity_weights[:, [UNSEEN, UNSEEN_WITH_NEGATIVES], 0] += _UNLEMMATIZED_BONUS
        base = BaseModel(
            self.encoder.export_backbone(),
            self._recipe.network,
            export_role_network(self._recipe.network),
            role_weights,
            list(label_embeddings.feature_ids),
            label_encoder,
            sense_head,
            similarity_weights,
        )
        ends = np.cumsum([len(data.descriptions) for data in self._datasets])
        label_vectors = np.split(label_embeddings.compute_table().cpu().numpy(), ends[:-1])
        return base, {
            data.name: self._build_frame_model(data, vectors, frame_weights[data.name])
            for data, vectors in zip(self._datasets, label_vectors, strict=True)
        }

    def _build_frame_model(
        self, data: _PreparedDataset, label_vectors: FloatArray, frame_weights: FloatArray
    ) -> FrameModel:
        is_multilingual = self._recipe.is_multilingual
        identifier = TargetIdentifier(
            data.lexical_units,
            frame_weights,
            _OPEN_LEXICON_BONUS if is_multilingual else CLOSED_LEXICON_BONUS,
            auxiliary_index=AUXILIARY_TASKS.index(data.name),
            auxiliary_lemmas=list(data.lexical_units.counts),
            open_vocabulary=is_multilingual,
            attaches_particles=is_multilingual,
        )
        steps = sum(phase.steps for phase in self._recipe.phases)
        return FrameModel(data.labels, label_vectors, identifier, steps)

    def _train_roles(self) -> tuple[Weights, LabelEmbeddings, Weights]:
        """Return the role network's weights, the label embeddings and the label encoder."""
        torch.manual_seed(0)
        encoder = self.encoder = self._create_encoder().to(get_device()).eval()
        encoder.fit_standardization(self._sample)
        network = RoleNetwork(self._recipe.network)
        embeddings = self._initialize(network)
        feature_loss = self._create_feature_loss()
        modules = nn.ModuleDict({"network": network, "labels": embeddings, "encoder": encoder})
        modules["feature_loss"] = feature_loss
        tasks, label_offset = [], 0
        for data in self._datasets:
            sense_loss = modules[data.name] = self._create_sense_loss(data)
            trainer = RoleTrainer(network, data.labels, embeddings, label_offset)
            objective = SupervisedObjective(trainer, encoder, feature_loss, sense_loss)
            tasks += self._create_tasks(objective, data)
            label_offset += len(data.descriptions)
        domains = (task.objective.trainer.domain_embedding for task in tasks)
        modules["domains"] = nn.ParameterList(domain for domain in domains if domain is not None)
        modules.to(get_device())
        for number, phase in enumerate(self._recipe.phases, 1):
            network.dropout, network.word_dropout = phase.dropout, phase.word_dropout
            checkpoint_path = self._work_directory / f"roles-{number}.safetensors"
            train_roles(modules, tasks, phase, checkpoint_path, encoder.set_progress)
        scale, shift = encoder.fit_standardization(self._sample)
        role_weights = transfer.fold_scale_and_shift(get_weights(network), scale, shift)
        # The label texts were encoded before the encoder was trained, or by another encoder.
        current_vectors = self._create_label_embeddings(encoder).text_vectors.cpu().numpy()
        mapping = transfer.fit_linear_map(current_vectors, embeddings.text_vectors.cpu().numpy())
        label_encoder = transfer.fold_linear_map(embeddings.get_shared_weights(), mapping)
        return role_weights, embeddings, label_encoder

    def _create_encoder(self) -> TrainableEncoder:
        return LoraEncoder(self._recipe.encoder)

    def _initialize(self, network: RoleNetwork) -> LabelEmbeddings:
        """Set the initial weights of `network`, and return the initial label embeddings."""
        if not self._recipe.is_multilingual:
            return self._create_label_embeddings(self.encoder)
        english_weights = load_bundled_base("english").role_weights
        load_weights(network, transfer.fold_linear_map(english_weights, self._fit_map_to_english()))
        return self._load_english_label_embeddings()

    def _create_feature_loss(self) -> FeatureDistillationLoss:
        """Preserve the original features, which generalize to other domains and languages."""
        assert isinstance(self.encoder, LoraEncoder)
        width, weight = self.encoder.width, self._recipe.feature_loss_weight
        embed_reference = self.encoder.embed_words_without_adapters
        return FeatureDistillationLoss(embed_reference, width, width, weight)

    def _create_sense_loss(self, data: _PreparedDataset) -> SenseLoss:
        auxiliary_labels = {
            get_window_key(window): build_auxiliary_labels(data.name, window)
            for window in data.full_text
        }
        return SenseLoss(self.encoder.width, data.labels, self._held_out_frames, auxiliary_labels)

    def _create_tasks(
        self, objective: SupervisedObjective, data: _PreparedDataset
    ) -> list[RoleTask]:
        """Give exemplars a domain embedding, since their conventions differ from full text's."""
        domain = nn.Parameter(torch.zeros(self._recipe.network.role_width, device=get_device()))
        exemplar_trainer = replace(objective.trainer, domain_embedding=domain)
        return [
            RoleTask(objective, data.role_full_text),
            RoleTask(replace(objective, trainer=exemplar_trainer), data.role_exemplars),
        ]

    def _create_label_embeddings(self, encoder: TrainableEncoder) -> LabelEmbeddings:
        descriptions = [description for data in self._datasets for description in data.descriptions]
        config = replace(self._recipe.network, encoder_width=encoder.width)
        embeddings = LabelEmbeddings(descriptions, encoder.encode_names, config)
        embeddings.label_dropout = _LABEL_DROPOUT
        return embeddings

    @cached_property
    def _english_encoder(self) -> TrainableEncoder:
        return LoraEncoder.from_backbone(load_bundled_base("english").backbone)

    def _load_english_label_embeddings(self) -> LabelEmbeddings:
        embeddings = self._create_label_embeddings(self._english_encoder)
        vectors = np.concatenate(
            [load_bundled_frames("english", data.name).label_vectors for data in self._datasets]
        )
        label_encoder = load_bundled_base("english").label_encoder
        embeddings.load_pretrained(label_encoder, dict(enumerate(vectors)))
        return embeddings

    def _fit_map_to_english(self) -> FloatArray:
        return transfer.fit_encoder_map(self.encoder, self._english_encoder, self._sample)

    @cached_property
    def _sense_examples(self) -> list[SenseExamples]:
        """Encode all windows with the trained encoder, and collect each dataset's examples."""
        examples = []
        for data in self._datasets:
            self.encoder.encode([*data.full_text, *data.exemplars])
            frames = data.descriptions[: len(data.labels.frames)]
            vectors = self.encoder.encode_names([frame.name for frame in frames])
            vectors += self.encoder.encode_names(
                [frame.definition or frame.name for frame in frames]
            )
            examples.append(
                SenseExamples.from_windows(
                    data.name,
                    data.labels,
                    data.lexical_units,
                    data.full_text,
                    data.exemplars,
                    vectors,
                )
            )
        return examples

    def _train_sense_head(self) -> Weights:
        """Return the sense head's weights, plus each dataset's frame weights under its name."""
        weights, frame_weights = train_sense_head(self._sense_examples, self._recipe.sense_steps)
        names = [data.name for data in self._datasets]
        return weights | dict(zip(names, frame_weights, strict=True))

    def _fit_similarity(self) -> Weights:
        """Fit similarity weights with and without a sense head, on frames held out from it."""
        held_out = self._held_out_frames
        filtered = [
            examples.exclude_frames([data.labels.frame_ids.get(frame, -1) for frame in held_out])
            for examples, data in zip(self._sense_examples, self._datasets, strict=True)
        ]
        steps = self._recipe.sense_steps // _SIMILARITY_STEP_DIVISOR
        sense_head, _ = train_sense_head(filtered, steps)
        full_text, exemplars = self._framenet.full_text, self._framenet.exemplars
        weights = [
            fit_similarity_weights(head, held_out, full_text, exemplars)
            for head in (sense_head, {})
        ]
        return {"weights": np.array(weights)}

    def _load_or_compute(self, name: str, compute: Callable[[], Weights]) -> Weights:
        path = self._work_directory / f"{name}.safetensors"
        if not path.is_file():
            tensors = {key: np.ascontiguousarray(value) for key, value in compute().items()}
            with open_output(path) as stream:
                stream.write(save(tensors))
        return dict(load_file(path))


class StudentBuilder(ModelBuilder):
    """Distills the English model into the fast model, which keeps its label embeddings."""

    def _create_encoder(self) -> TrainableEncoder:
        return ClippedEncoder(self._recipe.encoder)

    def _initialize(self, network: RoleNetwork) -> LabelEmbeddings:
        english = load_bundled_base("english")
        self._teacher = RoleNetwork(english.config).to(get_device()).eval()
        load_weights(self._teacher, english.role_weights)
        network.widths.data.copy_(self._teacher.widths)
        embeddings = self._load_english_label_embeddings()
        embeddings.label_dropout /= 2
        return embeddings.requires_grad_(False)

    def _create_feature_loss(self) -> FeatureDistillationLoss:
        teacher = self._english_encoder
        embed_reference = torch.no_grad()(teacher.embed_words)
        return FeatureDistillationLoss(embed_reference, self.encoder.width, teacher.width, 1.0)

    def _create_tasks(
        self, objective: SupervisedObjective, data: _PreparedDataset
    ) -> list[RoleTask]:
        teacher = replace(objective.trainer, network=self._teacher)
        distillation = DistillationObjective(**vars(objective), teacher=teacher, lexical_units=None)
        return [
            RoleTask(distillation, data.role_full_text, _FULL_TEXT_BATCH_SCALE),
            RoleTask(replace(distillation, lexical_units=data.lexical_units), data.role_exemplars),
        ]


def save_bundled_model(
    base: BaseModel, frame_models: dict[str, FrameModel], directory: Path
) -> None:
    """Atomically write a pretrained model in the compact format of the bundled models.

    Args:
        base: The frame-independent weights.
        frame_models: The frame model of each dataset, by its name.
        directory: The output directory.

    Raises:
        RolecastError: If `directory` holds files that rolecast did not write.
    """
    with write_directory(directory, "base") as temporary_directory:
        serialization.save_base_model(base, temporary_directory, compact=True)
        for name, frame_model in frame_models.items():
            serialization.save_frame_model(frame_model, temporary_directory / name, compact=True)
