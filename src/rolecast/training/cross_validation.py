"""Split seeds into folds, and label each seed with a model that was not trained on it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rolecast.data.sentence import Sentence, compute_text_key
from rolecast.errors import RolecastError
from rolecast.labelers.encoder.backbone import cache_encodings
from rolecast.model import Model
from rolecast.utils.logging import suppress_logging, track_progress

FOLD_COUNT = 5
MIN_ANNOTATED_SENTENCES = 5
_SUFFICIENT_HELD_OUT_SENTENCES = 300
_CURVE_DIVISORS = (4, 2)  # the learning curve's training sets, relative to a fold's

FitFunction = Callable[[list[Sentence]], Model]


class Fold(NamedTuple):
    """Two sets of sentences that have no text in common.

    Attributes:
        training: The sentences to train on.
        held_out: The sentences to score.
    """

    training: list[Sentence]
    held_out: list[Sentence]


def select_gold_sentences(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Remove pseudo-labels, which are no gold data, and whose teacher has seen every seed.

    Args:
        sentences: The training data.

    Returns:
        The sentences that no model labeled.
    """
    return [sentence for sentence in sentences if not sentence.is_pseudo_labeled]


def split_folds(sentences: Sequence[Sentence], fold_count: int = FOLD_COUNT) -> list[Fold]:
    """Split sentences, stratified by lexical unit. Copies of a text stay in one fold.

    Args:
        sentences: The seeds. Their order does not affect which ones a fold holds out.
        fold_count: The number of folds. If each would hold out more than 300 sentences, a single
            fold holds out about 300.

    Returns:
        The folds, without those that have no role to train on or nothing to score.
    """
    keys = _order_text_keys(sentences)
    stride = len(keys) // _SUFFICIENT_HELD_OUT_SENTENCES
    parts = [keys[index::fold_count] for index in range(fold_count)]
    folds = []
    for part in [keys[::stride]] if stride >= fold_count else parts:
        held_out, training = _partition(sentences, set(part))
        if held_out and _has_roles(training):
            folds.append(Fold(training, held_out))
    return folds


def split_curve_folds(folds: Sequence[Fold]) -> list[list[Fold]]:
    """Derive the smaller training sets of a learning curve.

    Each size has two disjoint training sets, whose models share the held-out sentences between
    them, so that a point of the curve costs two fits rather than one for each fold.

    Args:
        folds: The result of `split_folds`.

    Returns:
        For each size in ascending order, folds that hold out the same sentences as `folds`.
    """
    sentences = [*folds[0].training, *folds[0].held_out]
    held_out = [sentence for fold in folds for sentence in fold.held_out]
    keys = _order_text_keys(sentences)
    curve_folds = []
    for divisor in _CURVE_DIVISORS:
        # Of every `FOLD_COUNT` keys, a fold trains on `FOLD_COUNT - 1`.
        width = (FOLD_COUNT - 1) // divisor
        first, second = (
            {key for index, key in enumerate(keys) if index % FOLD_COUNT // width == part}
            for part in (0, 1)
        )
        scored_by_first = (second | set(keys[::2])) - first
        pair = [
            Fold(_partition(sentences, training_keys)[0], scored)
            for training_keys, scored in zip(
                (first, second), _partition(held_out, scored_by_first), strict=True
            )
        ]
        if all(_has_roles(fold.training) for fold in pair):
            curve_folds.append(pair)
    return curve_folds


def predict_held_out(folds: Sequence[Fold], fit_model: FitFunction) -> list[Sentence]:
    """Train a model for each fold, and label its held-out sentences from raw text.

    Args:
        folds: The folds. A sentence is encoded once for all of them.
        fit_model: Trains a model on a list of sentences.

    Returns:
        The predictions of all folds.

    Raises:
        RolecastError: If `fit_model` raises it.
    """
    predictions = []
    with cache_encodings():
        for fold in track_progress(folds, "Cross-validating"):
            with suppress_logging():
                predictions += label_held_out(fit_model(fold.training), fold)
    return predictions


def label_held_out(model: Model, fold: Fold) -> list[Sentence]:
    """Label the held-out sentences of a fold as `label` would, without their gold labels.

    Args:
        model: A model that was trained on `fold.training`.
        fold: The fold.

    Returns:
        The predictions.
    """
    inputs = {
        sentence.text: Sentence(sentence.text, sentence.id, graph=sentence.graph)
        for sentence in fold.held_out
    }
    return model.label(list(inputs.values()), references=False)


def count_annotated_sentences(sentences: Sequence[Sentence]) -> int:
    """Count the distinct texts that have an annotation with a frame and a role.

    Args:
        sentences: The seeds.

    Returns:
        The count, which cross-validation requires to be at least `MIN_ANNOTATED_SENTENCES`.
    """
    return len(
        {compute_text_key(sentence.text) for sentence in sentences if _has_roles([sentence])}
    )


def validate_seed_count(sentences: Sequence[Sentence]) -> None:
    """Check that there are enough seeds to hold some out.

    Args:
        sentences: The seeds.

    Raises:
        RolecastError: If fewer than `MIN_ANNOTATED_SENTENCES` distinct texts have a role.
    """
    if (count := count_annotated_sentences(sentences)) < MIN_ANNOTATED_SENTENCES:
        raise RolecastError(
            f"Cross-validation requires at least {MIN_ANNOTATED_SENTENCES} distinct sentences "
            f"with a frame and a role, got {count}. Annotations with a confidence are a model's "
            "predictions, and do not count."
        )


def _order_text_keys(sentences: Sequence[Sentence]) -> list[int]:
    """Sort the distinct text keys by each sentence's rarest frame, and then by its target."""
    frame_counts = Counter(
        annotation.frame for sentence in sentences for annotation in sentence.annotations
    )

    def get_sort_key(sentence: Sentence) -> tuple[list[tuple[int, str, str]], int]:
        lexical_units = sorted(
            (
                frame_counts[annotation.frame],
                annotation.frame,
                annotation.lemma or sentence.words(annotation.target).lower(),
            )
            for annotation in sentence.annotations
        )
        return lexical_units[:1], compute_text_key(sentence.text)

    return list(dict.fromkeys(key for _, key in sorted(map(get_sort_key, sentences))))


def _partition(
    sentences: Sequence[Sentence], text_keys: set[int]
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the sentences that have one of `text_keys`, and the others."""
    matching: list[Sentence] = []
    others: list[Sentence] = []
    for sentence in sentences:
        (matching if compute_text_key(sentence.text) in text_keys else others).append(sentence)
    return matching, others


def _has_roles(sentences: Sequence[Sentence]) -> bool:
    return any(
        annotation.frame and annotation.overt_roles
        for sentence in sentences
        for annotation in sentence.annotations
    )
