"""Fit a teacher on the seeds, and label unlabeled sentences with it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from rolecast.data.sentence import Sentence, mark_pseudo_labeled
from rolecast.inference import predict_resumably
from rolecast.labelers.interface import Given
from rolecast.model import DEFAULT_BATCH_SIZE, Model
from rolecast.training.fitting import FitConfig, fit_model
from rolecast.training.inputs import SeedSet
from rolecast.utils.cache import create_temporary_directory, ensure_cache_directory
from rolecast.utils.files import MANIFEST_FILE, read_managed_files, remove_files
from rolecast.utils.logging import suppress_logging
from rolecast.utils.parallel import Workers


def fit_teacher(seed_set: SeedSet, config: FitConfig) -> Model:
    """Fit a model on the seeds that can read the corpus's language.

    Args:
        seed_set: The seeds.
        config: The teacher's labeler and options.

    Returns:
        The teacher.

    Raises:
        RolecastError: If no seed has both a frame and a role.
    """
    return fit_model(seed_set.sentences, resolve_multilingual(config, seed_set))


def resolve_multilingual(config: FitConfig, seed_set: SeedSet) -> FitConfig:
    """Select the multilingual base if the seeds and the corpus differ in language.

    A labeler sees only the seeds, so English seeds would otherwise select the English base.

    Args:
        config: The configuration to update.
        seed_set: The seeds, with the corpus's language.

    Returns:
        A copy of `config` with `options.multilingual` set.
    """
    multilingual = not config.requires_parse and seed_set.is_cross_lingual
    return replace(config, options=replace(config.options, multilingual=multilingual))


def pseudo_label(teacher: Model, sentences: list[Sentence], workers: Workers) -> list[Sentence]:
    """Label sentences from raw text, for use as training data.

    Args:
        teacher: The model that labels them.
        sentences: The unlabeled sentences.
        workers: The processes or executor that run the teacher.

    Returns:
        Every sentence, with or without annotations, marked as completely labeled by a model.
    """
    return list(map(mark_pseudo_labeled, run_teacher(teacher, sentences, workers)))


def run_teacher(
    teacher: Model, sentences: list[Sentence], workers: Workers, given: Given | None = None
) -> list[Sentence]:
    """Label sentences in parallel. An interrupted run resumes from its cached chunks.

    Args:
        teacher: The model that labels them.
        sentences: The sentences to label.
        workers: The processes or executor that run the teacher.
        given: Which of the sentences' own labels to keep, or None to identify the targets too.

    Returns:
        The labeled sentences, in input order.
    """
    if len(sentences) <= DEFAULT_BATCH_SIZE:
        return teacher.predict(sentences, given)
    with _cache_teacher(teacher) as teacher_directory, suppress_logging():
        return predict_resumably(teacher_directory, sentences, given, workers)


@contextmanager
def _cache_teacher(teacher: Model) -> Iterator[Path]:
    """Save the teacher under its content hash. After a failure it stays, for the rerun to reuse."""
    with create_temporary_directory() as temporary_directory:
        saved_directory = temporary_directory / "teacher"
        teacher.save(saved_directory)
        file_hashes = read_managed_files(saved_directory)
        digest = hashlib.sha256(json.dumps(file_hashes).encode()).hexdigest()[:32]
        directory = ensure_cache_directory("labelled") / f"judge-{digest}"  # `cache` matches this
        with FileLock(directory.with_suffix(".lock")):
            if not directory.exists():
                saved_directory.rename(directory)
            yield directory
            paths = [directory / name for name in (*file_hashes, MANIFEST_FILE)]
            remove_files(directory.parent, paths)
