"""Fitting the target identifier: its lexicon, prototypes, classifier and frame weights."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import simplemma

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation
from rolecast.labelers.encoder.components import FrameModel
from rolecast.labelers.encoder.features import TokenFeatures
from rolecast.labelers.encoder.frame_classification import build_frame_features, predict_frames
from rolecast.labelers.encoder.labels import LabelSet
from rolecast.labelers.encoder.nested_events import find_nested_frames
from rolecast.labelers.encoder.target_identification import TargetIdentifier
from rolecast.labelers.encoder.target_scoring import Prototypes
from rolecast.labelers.encoder.target_vocabulary import TargetVocabulary
from rolecast.labelers.encoder.training.data import LabeledWindow
from rolecast.labelers.encoder.training.frames import (
    FrameExample,
    fit_frame_weights,
    initialize_frame_weights,
)
from rolecast.labelers.encoder.training.initialization import Initialization
from rolecast.labelers.encoder.training.target_classifier import fit_target_classifier
from rolecast.labelers.encoder.windows import normalize_lemma
from rolecast.lexicon.lexical_units import LexicalUnits
from rolecast.utils.arrays import FloatArray

_BATCH_WINDOWS = 256
_MAX_RELATED_LEMMAS = 60
_FREQUENCY_EXPONENT = 0.25
_PSEUDO_LABEL_SCORE = 0.5  # as a synonym


@dataclass
class _TargetExample:
    """A target or a negative, with its features."""

    annotation: Annotation
    is_negative: bool
    forms: list[str]
    blocks: list[FloatArray]
    sense_vector: FloatArray
    word_vector: FloatArray
    lemma: str = ""


def fit_identifier(
    windows: Sequence[LabeledWindow],
    labels: LabelSet,
    inventory: Inventory,
    initial: Initialization,
) -> tuple[TargetIdentifier, list[str]]:
    """Learn which words are targets, and which frame each evokes.

    Args:
        windows: Encoded training windows.
        labels: The new model's labels.
        inventory: The user's inventory, whose lexical units join the lexicon.
        initial: The pretrained state.

    Returns:
        The identifier, and the lemmas that are likely targets: the seeds' and then related ones.
    """
    sense_head = initial.base.sense_head
    inherited = initial.inherited.identifier if initial.inherited else None
    examples = _build_examples(windows, sense_head)
    # If there are seeds, pseudo-labels do not enter the lexicon or the prototypes.
    trusted = [example for example in examples if not example.annotation.is_predicted]
    if all(example.is_negative for example in trusted):
        trusted = examples
    units = _build_lexicon(trusted, inventory, initial)
    seed_lemmas = list(dict.fromkeys(item.lemma for item in trusted if not item.is_negative))
    for example in examples:
        example.lemma = (
            example.lemma
            or units.select_most_frequent_lemma(units.find_exact_lemmas(example.forms))
            or ""
        )
    novel, replaced_frames = trusted, {}
    if initial.inherited and initial.inherited.identifier.is_pretrained:
        replaced_frames = _remove_replaced_frames(trusted, units, initial.inherited)
        # A pretrained model identifies the words of its own lexicon better than a few seeds can.
        novel = _select_novel_examples(trusted, initial.inherited.identifier.lexical_units)
    _generalize_negatives(examples, units)
    frame_examples = [
        FrameExample(example.annotation, example.is_negative, units.counts.get(example.lemma, {}))
        for example in examples
    ]
    contexts = np.array([example.blocks[2] for example in examples])
    features = build_frame_features(*_stack_vectors(examples), contexts)
    weights = initialize_frame_weights(
        labels, inventory, initial, replaced_frames, features.shape[1]
    )
    is_running_text = all(labeled.all_targets for labeled in windows)
    weights, bonus = fit_frame_weights(
        frame_examples,
        features,
        weights,
        labels,
        inventory,
        initial,
        is_running_text=is_running_text,
    )
    classifier = None
    if 2 * len(novel) > len(trusted):
        classifier = fit_target_classifier(windows, units, sense_head)
    if not (classifier and classifier.mixing_weight == 1):
        seed_units = LexicalUnits({lemma: {} for lemma in seed_lemmas}, units.inflections)
        novel = novel + _find_implicit_negatives(windows, seed_units, sense_head)
    auxiliary_lemmas = {
        normalize_lemma(lemma) for frame in inventory.values() for lemma, _ in frame.lexical_units
    }
    auxiliary_lemmas -= {*seed_lemmas}
    auxiliary_lemmas.update(inherited.auxiliary_lemmas if inherited else ())
    identifier = TargetIdentifier(
        units,
        weights,
        bonus,
        _build_prototypes(novel, inherited.prototypes if inherited else None),
        classifier,
        auxiliary_lemmas=sorted(auxiliary_lemmas - {""}),
        attaches_particles=any(len(example.forms) > 1 for example in trusted),
    )
    if inherited:
        identifier = _inherit_settings(identifier, inherited)
    elif identifier.attaches_particles and initial.references:
        lemmas = initial.references[-1].identifier.lexical_units.counts  # PropBank lists the most
        identifier.phrasal_verbs = [lemma for lemma in lemmas if lemma.count(" ") == 1]
    seeds = [labeled.window for labeled in windows]
    nested_frames = {*find_nested_frames(seeds), *(inherited.nested_frames if inherited else ())}
    identifier = replace(
        identifier,
        vocabulary=_build_vocabulary(identifier, examples, initial),
        nested_frames=sorted(nested_frames),
    )
    rejections = _find_rejections(identifier, windows, labels, initial)
    related_lemmas = _find_related_lemmas(trusted, initial, seed_lemmas, identifier)
    return replace(identifier, rejections=rejections), [*seed_lemmas, *related_lemmas]


def _build_vocabulary(
    identifier: TargetIdentifier, examples: list[_TargetExample], initial: Initialization
) -> TargetVocabulary:
    """Look up the seeds' relatives, and admit the pseudo-labeled words that are not opposites."""
    if not identifier.prototypes:
        return TargetVocabulary()
    units, seed_counts = identifier.lexical_units, identifier.prototypes.count_seeds()
    pseudo_labeled = [example for example in examples if example.annotation.is_predicted]
    close = identifier.has_typed_seeds and initial.base.is_english
    close = close and all(example.annotation.frame in seed_counts for example in pseudo_labeled)
    vocabulary = TargetVocabulary.from_seeds(seed_counts, close=close)
    # Such words come from `expand --predicates`, or from another model.
    admitted: dict[str, dict[str, float]] = {}
    for example in pseudo_labeled if vocabulary.closed_frames else ():
        frame, form = example.annotation.frame, example.forms[0]
        match = vocabulary.match_word(example.forms, 0, units.inflections)
        is_listed = match and (frame in match.synonym_scores or frame in match.opposite_frames)
        if not (is_listed or units.find_matches(example.forms, 0) or "-" in example.forms):
            lemma = _lemmatize([form], [])
            key = lemma if lemma in units.inflections.get_lemma_candidates(form) else form
            admitted.setdefault(key, dict(vocabulary.synonyms.get(key, {})))[frame] = (
                _PSEUDO_LABEL_SCORE
            )
    return replace(vocabulary, synonyms=vocabulary.synonyms | admitted)


def _find_rejections(
    identifier: TargetIdentifier,
    windows: Sequence[LabeledWindow],
    labels: LabelSet,
    initial: Initialization,
) -> Prototypes | None:
    """Add to the inherited rejections each negative that `identifier` still takes for a target."""
    base, units = initial.base, identifier.lexical_units
    similarity_weights = base.similarity_weights[0 if base.sense_head else 1]
    keys, rows = [], []
    if inherited := initial.inherited and initial.inherited.identifier.rejections:
        keys, rows = list(inherited.keys), list(zip(*inherited.sums, strict=True))
    for labeled in windows:
        if not labeled.negatives:
            continue
        features = TokenFeatures([labeled.window], base.sense_head)
        targets = identifier.find_targets(features, similarity_weights, labels)
        accepted = {target.word_indices[0] for target in targets}
        for negative in labeled.negatives:
            forms, (index, *_) = features.locate_target(0, negative)
            lemmas = units.find_exact_lemmas(forms)
            has_other_frames = units.get_frame_counts(lemmas).keys() - {negative.frame}
            if index in accepted and not (negative.frame and has_other_frames):
                keys += [(lemma, "") for lemma in lemmas]
                rows += [tuple(block[index] for block in features.blocks)] * len(lemmas)
    return (
        Prototypes(keys, [np.array(block) for block in zip(*rows, strict=True)]) if keys else None
    )


def _inherit_settings(
    identifier: TargetIdentifier, inherited: TargetIdentifier
) -> TargetIdentifier:
    starts_attaching = identifier.attaches_particles and not inherited.auxiliary_lemmas
    return replace(
        identifier,
        classifier=identifier.classifier or inherited.classifier,
        auxiliary_index=inherited.auxiliary_index,
        open_vocabulary=inherited.open_vocabulary,
        attaches_particles=inherited.attaches_particles or starts_attaching,
        phrasal_verbs=inherited.phrasal_verbs,
    )


def _build_examples(
    labeled_windows: Sequence[LabeledWindow], sense_head: dict[str, FloatArray]
) -> list[_TargetExample]:
    windows = [
        replace(labeled.window, annotations=[*labeled.window.annotations, *labeled.negatives])
        for labeled in labeled_windows
        if labeled.window.annotations or labeled.negatives
    ]
    negative_ids = {id(negative) for labeled in labeled_windows for negative in labeled.negatives}
    examples = []
    for start in range(0, len(windows), _BATCH_WINDOWS):
        features = TokenFeatures(windows[start : start + _BATCH_WINDOWS], sense_head)
        targets = features.list_targets()
        senses, words = features.pool_targets([rows for _, _, rows in targets])
        for (annotation, forms, rows), sense, word in zip(targets, senses, words, strict=True):
            blocks = [block[rows[0]].copy() for block in features.blocks]
            is_negative = id(annotation) in negative_ids
            examples.append(_TargetExample(annotation, is_negative, forms, blocks, sense, word))
    return examples


def _stack_vectors(examples: list[_TargetExample]) -> tuple[FloatArray, FloatArray]:
    senses = np.array([example.sense_vector for example in examples])
    return senses, np.array([example.word_vector for example in examples])


def _build_lexicon(
    examples: list[_TargetExample], inventory: Inventory, initial: Initialization
) -> LexicalUnits:
    """Add the inventory and `examples` to the inherited lexicon, and set each example's lemma."""
    inflections = initial.inflections
    counts = initial.inherited.identifier.lexical_units.counts if initial.inherited else {}
    units = LexicalUnits(deepcopy(counts), inflections)
    for name, frame in inventory.items():
        for lemma in filter(None, (normalize_lemma(lemma) for lemma, _ in frame.lexical_units)):
            units.add(lemma, name, 0)
    lexicons = [LexicalUnits(deepcopy(units.counts), inflections)]
    lexicons += [model.identifier.lexical_units for model in initial.references]
    form_lemma_pairs: list[tuple[str, str]] = []
    for example in examples:
        example.lemma = normalize_lemma(example.annotation.lemma or "")
        if len(example.lemma.split()) != len(example.forms):
            example.lemma = _lemmatize(example.forms, lexicons)
        form_lemma_pairs += zip(example.forms, example.lemma.split(), strict=True)
        if example.is_negative:
            units.counts.setdefault(example.lemma, {})
        else:
            units.add(example.lemma, example.annotation.frame, 1)
    return LexicalUnits(units.counts, inflections.with_forms(form_lemma_pairs))


def _lemmatize(forms: list[str], lexicons: list[LexicalUnits]) -> str:
    """Take the lemma from the first lexicon that has one, or else from simplemma."""
    length = len(" ".join(forms))
    for lexicon in lexicons:
        if lemmas := lexicon.find_exact_lemmas(forms):
            # Prefer a shorter lemma: a participle is often listed too, but its verb has more forms.
            counts = {lemma: sum(lexicon.counts[lemma].values()) for lemma in lemmas}
            return min(lemmas, key=lambda lemma: (len(lemma) >= length, -counts[lemma]))
    if len(forms) > 1:
        return " ".join([_lemmatize(forms[:1], lexicons), *forms[1:]])
    lemma = normalize_lemma(simplemma.lemmatize(forms[0], "en")) if forms[0].isalpha() else ""
    return lemma if lemma.isalpha() else forms[0]


def _remove_replaced_frames(
    examples: list[_TargetExample], units: LexicalUnits, inherited: FrameModel
) -> dict[str, str]:
    """For each seed with a new frame, remove the frame that `inherited` predicts from `units`.

    Returns:
        The removed frame for each new frame.
    """
    old_counts = inherited.identifier.lexical_units.counts
    positives = [example for example in examples if not example.is_negative]
    seed_units = {(example.lemma, example.annotation.frame) for example in positives}
    changed = [
        example
        for example in positives
        if example.lemma in old_counts and example.annotation.frame not in old_counts[example.lemma]
    ]
    replaced_frames = {}
    for example, old_frame in zip(changed, _classify_examples(inherited, changed), strict=True):
        if (example.lemma, old_frame) not in seed_units:
            units.counts[example.lemma].pop(old_frame, None)
            replaced_frames[example.annotation.frame] = old_frame
    return replaced_frames


def _classify_examples(model: FrameModel, examples: list[_TargetExample]) -> list[str]:
    if not examples:
        return []
    lemmas = [
        model.identifier.lexical_units.find_exact_lemmas(example.forms) for example in examples
    ]
    predictions = predict_frames(model.identifier, model.labels, *_stack_vectors(examples), lemmas)
    return [frame for frame, _ in predictions]


def _select_novel_examples(
    examples: list[_TargetExample], units: LexicalUnits
) -> list[_TargetExample]:
    """Select all examples of each lemma that has a negative, or a frame that `units` lacks."""
    lemmas = {
        example.lemma
        for example in examples
        if example.is_negative
        or example.annotation.frame not in units.counts.get(example.lemma, ())
    }
    return [example for example in examples if example.lemma in lemmas]


def _generalize_negatives(examples: list[_TargetExample], units: LexicalUnits) -> None:
    """Make a negative reject every frame, unless its lemma has another frame."""
    for example in examples:
        if example.is_negative and units.counts[example.lemma].keys() <= {example.annotation.frame}:
            example.annotation = replace(example.annotation, frame="")


def _find_implicit_negatives(
    windows: Sequence[LabeledWindow], seed_units: LexicalUnits, sense_head: dict[str, FloatArray]
) -> list[_TargetExample]:
    """Find the unlabeled occurrences of seed lemmas in fully annotated sentences."""
    negative_windows, lemmas = [], []
    for labeled in windows:
        if not labeled.is_fully_annotated:
            continue
        window, forms, negatives = labeled.window, labeled.window.get_forms(), []
        unlabeled_indices = set(labeled.center)
        for annotation in (*window.annotations, *labeled.negatives):
            unlabeled_indices.difference_update(window.get_target_indices(annotation))
        for index in sorted(unlabeled_indices):
            if matches := seed_units.find_exact_lemmas([forms[index]]):
                negatives.append(Annotation("", (window.words[index],)))
                lemmas.append(matches[0])
        unannotated = replace(window, annotations=[])
        negative_windows.append(LabeledWindow(unannotated, labeled.center, negatives))
    examples = _build_examples(negative_windows, sense_head)
    return [replace(example, lemma=lemma) for example, lemma in zip(examples, lemmas, strict=True)]


def _build_prototypes(
    examples: list[_TargetExample], inherited: Prototypes | None
) -> Prototypes | None:
    """Add positives, and the negatives that reject every frame, to the inherited prototypes."""
    examples = [item for item in examples if not (item.is_negative and item.annotation.frame)]
    if all(example.is_negative for example in examples) and not (inherited and examples):
        return inherited
    keys = [(example.lemma, example.annotation.frame) for example in examples]
    blocks = [np.array(rows) for rows in zip(*(item.blocks for item in examples), strict=True)]
    if inherited:
        keys = inherited.keys + keys
        blocks = [np.concatenate(pair) for pair in zip(inherited.sums, blocks, strict=True)]
    return Prototypes.from_examples(keys, blocks)


def _find_related_lemmas(
    examples: list[_TargetExample],
    initial: Initialization,
    seed_lemmas: list[str],
    identifier: TargetIdentifier,
) -> list[str]:
    """Rank the admissible lemmas of the frames that the FrameNet model predicts for the seeds."""
    if initial.inherited or not initial.references:
        return []
    framenet = initial.references[0]
    positives = [example for example in examples if not example.is_negative]
    votes: dict[str, Counter[str]] = defaultdict(Counter)  # by FrameNet's frame, then the seeds'
    for example, name in zip(positives, _classify_examples(framenet, positives), strict=True):
        votes[name][example.annotation.frame] += 1
    scores = {}
    for lemma, counts in framenet.identifier.lexical_units.counts.items():
        if lemma in seed_lemmas or identifier.lexical_units.counts.get(lemma) == {}:
            continue
        total = sum(
            vote_count * (1 + counts[name]) ** _FREQUENCY_EXPONENT
            for name in counts
            for frame, vote_count in votes.get(name, {}).items()
            if identifier.vocabulary.admits(lemma, frame)
        )
        if total:
            scores[lemma] = total / len(counts)
    return [lemma for lemma, _ in Counter(scores).most_common(_MAX_RELATED_LEMMAS)]
