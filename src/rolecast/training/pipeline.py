"""`train`: supervised training on seeds, with optional self-training and distillation."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from rolecast import formats
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.labelers import DEFAULT_LABELER
from rolecast.labelers.encoder.shared_embeddings import share_embeddings
from rolecast.labelers.interface import FitOptions
from rolecast.model import Model, validate_model_output
from rolecast.training.fitting import (
    FitConfig,
    Start,
    fit_model,
    infer_default_labeler,
    resolve_fit_config,
    resolve_inventory,
)
from rolecast.training.inputs import SeedSet, UnlabeledCorpus, open_unlabeled_corpus
from rolecast.training.lemma_matching import LemmaMatcher
from rolecast.training.pseudo_labeling import fit_teacher, pseudo_label, resolve_multilingual
from rolecast.training.role_coverage import warn_of_empty_roles
from rolecast.training.sampling import resolve_sample_size, sample_by_lemma, sample_sentences
from rolecast.training.zero_shot import fit_zero_shot
from rolecast.utils.cache import create_temporary_directory
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers

DISTILLATION_SAMPLE_SIZE = 30_000
ZERO_SHOT_SAMPLE_SIZE = 5_000


def train(
    data: formats.Data = (),
    output: str | Path | None = None,
    *,
    labeler: str | None = None,
    frames: str | Path | Inventory | None = None,
    start: Start = None,
    corpus: formats.Data | None = None,
    fast: bool = False,
    exclude: formats.Data = (),
    column: str | None = None,
    parser: str | None = None,
    vectors: str | None = None,
    encoder: str | None = None,
    steps: int | None = None,
    format: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Model:
    """Train a model on annotated sentences and, optionally, on unlabeled text.

    Args:
        data: The annotated sentences: paths, strings in bracket notation or `Sentence` objects.
            Without any, the model is built from the names, definitions and words in `frames`.
        output: A directory in which to save the model.
        labeler: "encoder", "shared" or "paper". The default is the labeler of `start`, or else
            "encoder". Without `corpus`, `parser` and `vectors` make the default "shared".
        frames: An inventory of frames and roles, or its path or name.
        start: A model to fine-tune, or its path or name. None uses the bundled base, and "none"
            uses no pretrained task weights.
        corpus: Unlabeled text for self-training. A teacher that is fitted on `data` labels a
            sample of it, and the model is fitted on both.
        fast: Whether to distill the self-trained model into a small encoder. Requires `corpus`.
        exclude: Sentences to omit from `corpus`, such as a test set.
        column: The column or field of `corpus` that holds the text.
        parser: The spaCy pipeline of a tree labeler.
        vectors: The word vectors of a tree labeler.
        encoder: A pretrained encoder to use in place of the bundled base.
        steps: The number of training steps of the encoder labeler.
        format: The format of `data`. By default it is detected.
        seed: The random seed.
        workers: The number of processes that label `corpus`. The default is one per core.
        executor: An executor, such as Dask's, to use in place of local processes.

    Returns:
        The trained model.

    Raises:
        RolecastError: If options conflict, an input is invalid, or `output` cannot be written.
    """
    for option, is_set in (("fast=True", fast), ("exclude=", exclude), ("column=", column)):
        if is_set and not corpus:
            raise RolecastError(f"{option} requires corpus=.")
    if output is not None:
        validate_model_output(output, [data, corpus, exclude, frames, parser, vectors, encoder])
    options = FitOptions(parser=parser, vectors=vectors, encoder=encoder, steps=steps, seed=seed)
    # With a corpus, `parser` may be meant for the corpus alone, so it does not select the labeler.
    default_labeler = DEFAULT_LABELER if corpus else infer_default_labeler(options)
    config = resolve_fit_config(
        labeler, start, resolve_inventory(frames), options, default_labeler=default_labeler
    )
    if config.requires_parse and fast:
        raise RolecastError(f"fast=True requires the encoder labeler, got {config.labeler_name!r}.")
    if not data and frames is None:
        raise RolecastError("There is nothing to train on. Pass seeds, or an inventory as frames=.")
    seeds = formats.read_annotated(data, format=format) if data else []
    zero_shot_model = None if data else fit_zero_shot(config)

    if not corpus:
        model = zero_shot_model or _fit_and_log(seeds, config)
    else:
        worker_pool = Workers(workers, executor)
        unlabeled = open_unlabeled_corpus(
            corpus,
            seeds,
            worker_pool,
            exclude=exclude,
            parser=parser,
            column=column,
            requires_trees=config.requires_parse or parser is not None,
        )
        seed_set = SeedSet(seeds, unlabeled.language)
        if zero_shot_model:
            student_config = replace(config, options=replace(config.options, fast=fast))
            model = _train_from_teacher(zero_shot_model, unlabeled, student_config, worker_pool)
        elif fast and not (seed_set.is_english and unlabeled.language == "en"):
            raise RolecastError("fast=True requires English seeds and an English corpus.")
        else:
            model = _self_train(seed_set, unlabeled, config, worker_pool)
            if fast:
                model = _distill(model, seed_set, unlabeled, config, worker_pool)
    if output is not None:
        model.save(output)
    return model


def _self_train(
    seed_set: SeedSet, corpus: UnlabeledCorpus, config: FitConfig, workers: Workers
) -> Model:
    teacher = fit_teacher(seed_set, _derive_teacher_config(config))
    sample = sample_sentences(corpus, seed_set, teacher, resolve_sample_size(seed_set), workers)
    student_config = resolve_multilingual(config, seed_set)
    with (
        create_temporary_directory() as directory,
        share_embeddings(None if config.requires_parse else directory),
    ):
        pseudo_labeled = pseudo_label(teacher, sample.sentences, workers)
        student = _fit_and_log(seed_set.sentences + pseudo_labeled, student_config)
    warn_of_empty_roles(seed_set.sentences, pseudo_labeled)
    return student


def _train_from_teacher(
    teacher: Model, corpus: UnlabeledCorpus, config: FitConfig, workers: Workers
) -> Model:
    """Fit a student, without seeds, on the sentences that contain the teacher's words."""
    if corpus.language != "en":
        raise RolecastError(f"Training without seeds requires English text, got {corpus.language}.")
    matcher = LemmaMatcher(teacher.labeler.likely_words(), corpus.language)
    sample = sample_by_lemma(corpus, matcher, ZERO_SHOT_SAMPLE_SIZE, workers)
    pseudo_labeled = pseudo_label(teacher, sample.sentences, workers)
    if not any(sentence.annotations for sentence in pseudo_labeled):
        raise RolecastError("No event of frames= was found in the text. Omit corpus=.")
    return _fit_and_log(pseudo_labeled, config)


def _distill(
    teacher: Model, seed_set: SeedSet, corpus: UnlabeledCorpus, config: FitConfig, workers: Workers
) -> Model:
    corpus = replace(corpus, max_sentences_per_lemma=0)
    sample = sample_sentences(corpus, seed_set, teacher, DISTILLATION_SAMPLE_SIZE, workers)
    pseudo_labeled = pseudo_label(teacher, sample.sentences, workers)
    options = replace(config.options, fast=True, parser=None, vectors=None, encoder=None)
    student_config = replace(config, initial_model=None, options=options)
    return _fit_and_log(seed_set.sentences + pseudo_labeled, student_config)


def _derive_teacher_config(student: FitConfig) -> FitConfig:
    """Use an encoder teacher for a tree labeler too, which does not gain from its own output."""
    if student.requires_parse:
        options = FitOptions(afresh=student.options.afresh, seed=student.options.seed)
        return FitConfig(DEFAULT_LABELER, student.inventory, None, options)
    labeler_name = student.labeler_name if student.initial_model else DEFAULT_LABELER
    options = replace(student.options, parser=None, vectors=None)
    return replace(student, labeler_name=labeler_name, options=options)


def _fit_and_log(sentences: list[Sentence], config: FitConfig) -> Model:
    model = fit_model(sentences, config)
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    pseudo_label_count = sum(annotation.is_predicted for annotation in annotations)
    negative_count = sum(len(sentence.rejected) for sentence in sentences)
    logger.info(
        "Trained %s on %s seeds, %s pseudo-labels and %s negatives.",
        config.labeler_name,
        f"{len(annotations) - pseudo_label_count:,}",
        f"{pseudo_label_count:,}",
        f"{negative_count:,}",
    )
    return model
