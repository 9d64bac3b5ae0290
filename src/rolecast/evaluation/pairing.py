"""Matching of predicted annotations to gold annotations, by sentence text and target."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.evaluation.scoring import trim_span
from rolecast.utils.logging import logger

AnnotationPair = tuple[Annotation | None, Annotation | None]
"""Gold and predicted. The first is None for a spurious target, the second for a missed one."""

_EXCERPT_LENGTH = 60


@dataclass(slots=True)
class PairedSentence:
    """A gold sentence with the annotation pairs that are scored in it.

    Attributes:
        gold: The gold sentence.
        pairs: Each gold annotation with its prediction, followed by the false positives.
        unscored: The predictions on words that the gold sentence says nothing about.
    """

    gold: Sentence
    pairs: list[AnnotationPair]
    unscored: list[Annotation]


def merge_by_text(sentences: Iterable[Sentence]) -> dict[str, Sentence]:
    """Merge sentences that have the same text, and remove duplicate annotations.

    Some formats repeat a sentence for each of its targets.

    Args:
        sentences: The sentences to merge. They are not modified.

    Returns:
        One new sentence for each distinct text, keyed by that text, in order of first occurrence.
    """
    by_text: dict[str, Sentence] = {}
    for sentence in sentences:
        if (merged := by_text.get(sentence.text)) is None:
            merged = by_text[sentence.text] = Sentence(sentence.text, sentence.id)
        merged.annotations += sentence.annotations
        merged.rejected += sentence.rejected
        merged.all_targets |= sentence.all_targets
        merged.graph = merged.graph or sentence.graph
    for text, merged in by_text.items():
        if len(merged.annotations) > 1:
            groups = _group_by_target(text, merged.annotations).values()
            merged.annotations = [
                annotation for group in groups for annotation in _deduplicate(text, group)
            ]
    return by_text


def pair_annotations(
    gold: dict[str, Sentence], predicted: dict[str, Sentence]
) -> list[PairedSentence]:
    """Pair each gold annotation with the prediction for the same text and target.

    An unmatched prediction is a false positive if the gold sentence marks all its targets or
    rejects that one. Otherwise it is left out, and counted in a log message.

    Args:
        gold: The gold sentences, as returned by `merge_by_text`.
        predicted: The predicted sentences, as returned by `merge_by_text`.

    Returns:
        The pairs of each gold sentence, in the order of `gold`.

    Raises:
        RolecastError: If `predicted` lacks more than half of the annotated gold sentences.
    """
    _validate_text_overlap(gold, predicted)
    paired_sentences = []
    for text, sentence in gold.items():
        unmatched = _group_by_target(text, predicted[text].annotations if text in predicted else ())
        negatives = {
            (_normalize_target(text, negative.target), negative.frame)
            for negative in sentence.rejected
        }
        pairs: list[AnnotationPair] = []
        unscored = []
        for target, expected in _group_by_target(text, sentence.annotations).items():
            matches = _pop_closest(text, expected, unmatched[target])
            pairs += [pair for pair in zip(expected, matches, strict=True) if pair[0].frame]
        for target, predictions in unmatched.items():
            for prediction in predictions:
                if sentence.all_targets or negatives & {(target, ""), (target, prediction.frame)}:
                    pairs.append((None, prediction))
                else:
                    unscored.append(prediction)
        paired_sentences.append(PairedSentence(sentence, pairs, unscored))
    if unscored_count := sum(len(sentence.unscored) for sentence in paired_sentences):
        logger.info(
            "Not scored: %d predicted targets in sentences whose gold does not mark every target.",
            unscored_count,
        )
    return paired_sentences


def _normalize_target(text: str, spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """Join spans across white space, since `give up` may be annotated as one span or two."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple([trim_span(text, span) for span in joined])


def _group_by_target(
    text: str, annotations: Iterable[Annotation]
) -> defaultdict[tuple[Span, ...], list[Annotation]]:
    groups = defaultdict(list)
    for annotation in annotations:
        groups[_normalize_target(text, annotation.target)].append(annotation)
    return groups


def _collect_role_spans(text: str, annotation: Annotation) -> set[tuple[str, Span]]:
    return {
        (role.name, trim_span(text, span)) for role in annotation.overt_roles for span in role.spans
    }


def _deduplicate(text: str, annotations: list[Annotation]) -> list[Annotation]:
    """Return one target's distinct annotations, in an order that is independent of the input's.

    Of duplicates, the most confident is kept. An annotation with unknown roles is a duplicate of
    any annotation of the same frame with known roles.
    """
    if len(annotations) == 1:
        return annotations
    frames_with_roles = {
        annotation.frame for annotation in annotations if not annotation.roles_unknown
    }
    distinct = {
        (annotation.frame, *sorted(_collect_role_spans(text, annotation))): annotation
        for annotation in sorted(annotations, key=lambda annotation: annotation.confidence or 0)
        if not (annotation.roles_unknown and annotation.frame in frames_with_roles)
    }
    return [distinct[key] for key in sorted(distinct)]


def _pop_closest(
    text: str, expected: list[Annotation], predictions: list[Annotation]
) -> list[Annotation | None]:
    """Greedily match one target's gold annotations, removing the matches from `predictions`."""
    if len(expected) == 1 and len(predictions) <= 1:
        return [predictions.pop() if predictions else None]
    predicted_roles = [_collect_role_spans(text, prediction) for prediction in predictions]
    candidates = []
    for gold_index, gold in enumerate(expected):
        gold_roles = _collect_role_spans(text, gold)
        for index, prediction in enumerate(predictions):
            role_errors = len(gold_roles ^ predicted_roles[index])
            distance = not gold.frame, gold.frame != prediction.frame, role_errors
            candidates.append((distance, gold_index, index))
    matches: list[Annotation | None] = [None] * len(expected)
    remaining = dict(enumerate(predictions))
    for _, gold_index, index in sorted(candidates):
        if matches[gold_index] is None and index in remaining:
            matches[gold_index] = remaining.pop(index)
    predictions[:] = remaining.values()
    return matches


def _validate_text_overlap(gold: dict[str, Sentence], predicted: dict[str, Sentence]) -> None:
    annotated = [text for text, sentence in gold.items() if sentence.annotations]
    if missing := [text for text in annotated if text not in predicted]:
        excerpt = missing[0][:_EXCERPT_LENGTH]
        if 2 * len(missing) > len(annotated):
            raise RolecastError(
                f"The predictions are not for this gold data: they lack {len(missing):,} of its "
                f"{len(annotated):,} annotated sentences, such as '{excerpt}'. Sentences are "
                "matched by their exact text. Run: rolecast label MODEL GOLD --given targets"
            )
        logger.warning(
            "The predictions lack %d gold sentences, such as '%s'. Their roles count as missed.",
            len(missing),
            excerpt,
        )
    if extra_count := len(predicted.keys() - gold.keys()):
        logger.info(
            "Not scored: %d predicted sentences that are not in the gold data.", extra_count
        )
