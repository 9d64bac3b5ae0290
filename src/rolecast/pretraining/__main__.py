"""Command line of `python -m rolecast.pretraining BASE PROPBANK_DIRECTORY WORK_DIRECTORY`."""

import logging
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np

from rolecast.experiments.sense_items import held_out
from rolecast.labelers.encoder.bundled import MODELS_DIRECTORY
from rolecast.labelers.encoder.components import FrameModel
from rolecast.labelers.encoder.labeler import EncoderLabeler
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.target_identification import TargetIdentifier
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.model import Model
from rolecast.pretraining.builder import ModelBuilder, StudentBuilder, save_bundled_model
from rolecast.pretraining.data import (
    Dataset,
    exclude_frames_and_lemmas,
    load_datasets,
    read_frame_archive,
)
from rolecast.pretraining.recipes import RECIPES
from rolecast.pretraining.references import build_reference_model
from rolecast.pretraining.thesaurus_builder import write_bundled_thesaurus

_SENSES_STEPS = 800
_SENSES_LEXICON_BONUS = 5.0


def main() -> None:
    """Build the model that the command line names."""
    parser = ArgumentParser(description="Build a bundled model, or resume an interrupted build.")
    parser.add_argument(
        "base",
        choices=[*RECIPES, "senses", "thesaurus", "references"],
        help="the model to build; senses is a briefly trained English model that excludes the "
        "senses benchmark's frames and verbs, saved as WORK/senses/model",
    )
    parser.add_argument(
        "propbank",
        type=Path,
        help="directory of ewt-*.jsonl.gz and frames.tar.xz; for references, the parent of "
        "coreference/ and text/",
    )
    parser.add_argument("work", type=Path, help="directory for checkpoints")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    if arguments.base == "references":
        build_reference_model(arguments.propbank)
        return
    if arguments.base == "thesaurus":
        rolesets, _ = read_frame_archive(arguments.propbank / "frames.tar.xz")
        write_bundled_thesaurus(rolesets)
        return
    datasets, work_directory = load_datasets(arguments.propbank), arguments.work / arguments.base
    if arguments.base == "senses":
        _build_senses_model(datasets, work_directory)
        return
    recipe = RECIPES[arguments.base]
    builder_class = StudentBuilder if recipe.is_student else ModelBuilder
    base, frame_models = builder_class(recipe, datasets, work_directory).build()
    save_bundled_model(base, frame_models, MODELS_DIRECTORY / arguments.base)


def _build_senses_model(datasets: list[Dataset], work_directory: Path) -> None:
    """Save a model with no frames, pretrained without the senses benchmark's dev and test items."""
    english = RECIPES["english"]
    recipe = replace(english, phases=(replace(english.phases[-1], steps=_SENSES_STEPS),))
    frames, lemmas = held_out("dev", "test")
    filtered = [exclude_frames_and_lemmas(dataset, frames, lemmas) for dataset in datasets]
    base, _ = ModelBuilder(recipe, filtered, work_directory).build()
    empty = np.zeros((0, 0), np.float32)
    identifier = TargetIdentifier(
        LexicalUnits({}, datasets[0].inflections), empty, _SENSES_LEXICON_BONUS
    )
    frame_model = FrameModel(LabelSet({}), empty, identifier, 0)
    Model("encoder", EncoderLabeler(base, frame_model)).save(work_directory / "model")


if __name__ == "__main__":
    main()
