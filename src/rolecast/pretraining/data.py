"""The pretraining data: FrameNet and PropBank without any sentence of their dev and test sets."""

import tarfile
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rolecast import formats
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Sentence, compute_text_key
from rolecast.formats.propbank import read_examples, read_rolesets
from rolecast.labelers.encoder.labels import (
    FALLBACK_FRAME,
    LabelSet,
    find_discontinuous_roles,
    find_nested_roles,
)
from rolecast.labelers.encoder.windows import Window, find_word_spans, normalize_lemma
from rolecast.lexicon.lexical_units import Inflections, LexicalUnits
from rolecast.pretraining.augmentation import (
    add_recased_copies,
    augment_exemplars,
    oversample_stranded,
    remove_stranded_prepositions,
)

_MAX_FRAMENET_EXEMPLARS = 60  # Per lexical unit.
_MAX_PROPBANK_EXEMPLARS = 15
_MAX_EXEMPLAR_LENGTH = 260  # In characters. Longer exemplars are not worth their training time.
_MIN_IRREGULAR_FORM_COUNT = 3  # For a form whose first letter differs from its lemma's.
_MIN_COMMON_ROLE_COUNT = 20  # For a role that any PropBank roleset may take.
_FALLBACK_FRAME_INTERVAL = 20


@dataclass
class Dataset:
    """The training data of one annotation scheme.

    Attributes:
        name: `"framenet"` or `"propbank"`.
        inventory: The frames and their roles.
        full_text: Sentences in which every target is annotated.
        exemplars: Sentences in which one target is annotated.
        inflections: The rules that map word forms to lemmas.
    """

    name: str
    inventory: Inventory
    full_text: list[Sentence]
    exemplars: list[Sentence]
    inflections: Inflections


def load_datasets(propbank_directory: Path) -> list[Dataset]:
    """Load and augment the pretraining data. FrameNet is downloaded on first use.

    Args:
        propbank_directory: The directory of `ewt-{train,dev,test}.jsonl.gz` and `frames.tar.xz`.

    Returns:
        The FrameNet dataset and the PropBank dataset, in that order.
    """
    parts = ("train", "dev", "test")
    propbank = {
        part: list(formats.read(propbank_directory / f"ewt-{part}.jsonl.gz")) for part in parts
    }
    framenet = {part: list(formats.read(f"framenet:1.7:{part}")) for part in parts}
    held_out = [*propbank["dev"], *propbank["test"], *framenet["dev"], *framenet["test"]]
    rolesets, propbank_exemplars = read_frame_archive(propbank_directory / "frames.tar.xz")

    framenet_text = _filter_sentences(framenet["train"], held_out)
    propbank_text = _filter_sentences(propbank["train"], held_out)
    framenet_exemplars = _filter_sentences(
        formats.read("framenet:1.7:exemplars"), held_out + framenet["train"]
    )
    propbank_exemplars = _filter_sentences(propbank_exemplars, held_out + propbank["train"])
    inflections = _fit_inflections([*framenet_exemplars, *framenet_text, *propbank_text])
    framenet_exemplars = _subsample_exemplars(framenet_exemplars, _MAX_FRAMENET_EXEMPLARS)
    propbank_exemplars = _subsample_exemplars(propbank_exemplars, _MAX_PROPBANK_EXEMPLARS)
    return [
        Dataset(
            "framenet",
            formats.read_inventory("framenet:1.7"),
            add_recased_copies(list(map(remove_stranded_prepositions, framenet_text))),
            oversample_stranded(augment_exemplars(framenet_exemplars)),
            inflections,
        ),
        Dataset(
            "propbank",
            rolesets,
            add_recased_copies(propbank_text),
            augment_exemplars(propbank_exemplars),
            inflections,
        ),
    ]


def exclude_frames_and_lemmas(
    dataset: Dataset, frames: Collection[str], lemmas: Collection[str]
) -> Dataset:
    """Hold frames and lemmas out of a dataset.

    Args:
        dataset: The dataset to filter.
        frames: The frames to remove, also from the inventory.
        lemmas: The lemmas to remove. The lemma `give` also matches the roleset `give.01`.

    Returns:
        A copy of `dataset` without any sentence that has an annotation of these frames or lemmas.
    """

    def is_allowed(sentence: Sentence) -> bool:
        return not any(
            annotation.frame in frames
            or annotation.lemma in lemmas
            or annotation.frame.partition(".")[0] in lemmas
            for annotation in sentence.annotations
        )

    return replace(
        dataset,
        inventory={name: frame for name, frame in dataset.inventory.items() if name not in frames},
        full_text=list(filter(is_allowed, dataset.full_text)),
        exemplars=list(filter(is_allowed, dataset.exemplars)),
    )


def build_label_set(dataset: Dataset) -> LabelSet:
    """Collect the frames and roles that a model predicts for a dataset.

    Args:
        dataset: The FrameNet or PropBank dataset.

    Returns:
        The label set. PropBank's also has a fallback frame for verbs without a roleset.
    """
    annotations = _collect_annotations([*dataset.full_text, *dataset.exemplars])
    frames = {
        name: {role: role_type.core_type for role, role_type in frame.roles.items()}
        for name, frame in dataset.inventory.items()
    }
    for annotation in annotations:
        frames.setdefault(annotation.frame, {})
    if dataset.name == "framenet":
        role_names = sorted({role for roles in frames.values() for role in roles})
        return LabelSet(frames, [], find_nested_roles(annotations), role_names)
    role_counts = Counter(
        role.name
        for annotation in _collect_annotations(dataset.full_text)
        for role in annotation.roles
    )
    frames[FALLBACK_FRAME] = dict.fromkeys(("ARG0", "ARG1", "ARG2"), "Core")
    common = sorted(role for role, count in role_counts.items() if count >= _MIN_COMMON_ROLE_COUNT)
    return LabelSet(frames, common, [], find_discontinuous_roles(annotations))


def build_lexical_units(dataset: Dataset) -> LexicalUnits:
    """Build the lexicon of a dataset.

    Args:
        dataset: The FrameNet or PropBank dataset.

    Returns:
        The inventory's lexical units and those of the full text, with their full-text counts.
    """
    inventory_units, units = (
        LexicalUnits({}, dataset.inflections),
        LexicalUnits({}, dataset.inflections),
    )
    for name, frame in dataset.inventory.items():
        for lemma in filter(None, (normalize_lemma(lemma) for lemma, _ in frame.lexical_units)):
            inventory_units.add(lemma, name, 0)
            units.add(lemma, name, 0)
    # Count the recased copies of a sentence once.
    for sentence in {sentence.text.lower(): sentence for sentence in dataset.full_text}.values():
        for annotation in sentence.annotations:
            target_text = sentence.words(annotation.target)
            if forms := Window(target_text, find_word_spans(target_text)).get_forms():
                lemma = normalize_lemma(annotation.lemma or "")
                fallback = lemma if len(lemma.split()) == len(forms) else " ".join(forms)
                match = inventory_units.select_most_frequent_lemma(
                    inventory_units.find_exact_lemmas(forms), annotation.frame
                )
                units.add(match or fallback, annotation.frame, 1)
    return units


def prepare_role_examples(sentences: list[Sentence], labels: LabelSet) -> list[Sentence]:
    """Select the annotations on which the role network is trained.

    If `labels` has the fallback frame, one exemplar in twenty is relabeled with it, so that the
    network learns to label verbs that have no roleset.

    Args:
        sentences: Full text or exemplars.
        labels: The label set of their dataset.

    Returns:
        Copies of `sentences` without the annotations whose roles are unknown.
    """
    examples = []
    for sentence in sentences:
        annotations = [
            annotation for annotation in sentence.annotations if not annotation.roles_unknown
        ]
        if (
            FALLBACK_FRAME in labels.frames
            and not sentence.all_targets
            and compute_text_key(sentence.text) % _FALLBACK_FRAME_INTERVAL == 0
        ):
            annotations = [replace(annotation, frame=FALLBACK_FRAME) for annotation in annotations]
        examples.append(replace(sentence, annotations=annotations))
    return examples


def _collect_annotations(sentences: Iterable[Sentence]) -> list[Annotation]:
    return [annotation for sentence in sentences for annotation in sentence.annotations]


def read_frame_archive(path: Path) -> tuple[Inventory, list[Sentence]]:
    """Read an archive of PropBank frame files.

    Args:
        path: The tar archive.

    Returns:
        The rolesets, and their examples.
    """
    with TemporaryDirectory() as directory, tarfile.open(path) as archive:
        files = []
        for index, member in enumerate(archive):
            if member.name.endswith(".xml") and (stream := archive.extractfile(member)):
                files.append(Path(directory, f"{index}.xml"))
                files[-1].write_bytes(stream.read())
        return read_rolesets(files), list(read_examples(files))


def _filter_sentences(sentences: Iterable[Sentence], excluded: list[Sentence]) -> list[Sentence]:
    """Return the labeled sentences whose normalized text is not in `excluded`."""
    excluded_keys = {compute_text_key(sentence.text) for sentence in excluded}
    return [
        sentence
        for sentence in sentences
        if (sentence.annotations or sentence.all_targets)
        and compute_text_key(sentence.text) not in excluded_keys
    ]


def _fit_inflections(sentences: list[Sentence]) -> Inflections:
    """Fit the lemmatization rules, skipping rare irregular forms as annotation errors."""
    pair_counts = Counter(
        (sentence.words(annotation.target).lower(), annotation.lemma or "")
        for sentence in sentences
        for annotation in sentence.annotations
        # PropBank's lemma for a noun is the related verb, which is not an inflection.
        if annotation.pos in ("VERB", "AUX") or not annotation.frame[-1].isdigit()
    )
    word_pairs = []
    for (target_text, target_lemma), count in pair_counts.items():
        forms, lemmas = normalize_lemma(target_text).split(), normalize_lemma(target_lemma).split()
        if len(forms) == len(lemmas):
            word_pairs += [
                (form, lemma)
                for form, lemma in zip(forms, lemmas, strict=True)
                if count >= _MIN_IRREGULAR_FORM_COUNT or form[0] == lemma[0]
            ]
    return Inflections.fit(word_pairs)


def _subsample_exemplars(exemplars: list[Sentence], max_per_unit: int) -> list[Sentence]:
    """Limit the exemplars of each lexical unit. Non-verbs have fewer roles, so they get half."""
    counts: Counter[tuple[str, str | None, str | None]] = Counter()
    selected = []
    for exemplar in sorted(exemplars, key=lambda exemplar: compute_text_key(exemplar.text)):
        annotation = exemplar.annotations[0]
        unit = annotation.frame, annotation.lemma, annotation.pos
        limit = max_per_unit if annotation.pos in ("VERB", None) else max_per_unit // 2
        if len(exemplar.text) <= _MAX_EXEMPLAR_LENGTH and counts[unit] < limit:
            counts[unit] += 1
            selected.append(replace(exemplar, all_targets=False))
    return selected
