"""Advice on what to annotate or check next, derived from the errors and the curves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rolecast.data.sentence import Sentence
from rolecast.evaluation.diagnostics import Diagnostics, format_frequent_words
from rolecast.evaluation.error_analysis import LabelingError

# One error may be chance, and a rare one is not worth new seeds.
_MIN_ERROR_COUNT, _MIN_ERROR_RATE = 2, 0.2
_MAX_ERROR_ADVICE = 6
_MIN_SEEDS_PER_FRAME = 3
_MAX_LISTED_FRAMES = 8
_MIN_PRECISION_GAIN, _MIN_RECALL_RATIO = 10, 0.6

_WeightedAdvice = tuple[float, str]
"""The number of missed or false items that some advice addresses, and its text."""


def build_advice(diagnostics: Diagnostics, seeds: Sequence[Sentence] = ()) -> list[str]:
    """Derive advice from an analysis.

    Args:
        diagnostics: The analysis, with its curves.
        seeds: The training sentences, if they are known.

    Returns:
        Sentences: the annotations to check, then the kinds of error in descending order of cost,
        and then general advice.
    """
    weighted = [
        *_advise_on_missed_targets(diagnostics),
        *_advise_on_false_targets(diagnostics),
        *_advise_on_confused_frames(diagnostics),
        *_advise_on_roles(diagnostics),
    ]
    weighted.sort(key=lambda advice: -advice[0])
    return [
        *_advise_on_suspects(diagnostics),
        *(text for _, text in weighted[:_MAX_ERROR_ADVICE]),
        *_advise_on_rare_frames(seeds),
        *_advise_on_coverage(diagnostics, seeds),
        *_advise_on_seed_count(diagnostics),
        *_advise_on_threshold(diagnostics),
    ]


def _is_frequent(error_count: int, total: float) -> bool:
    return error_count >= max(_MIN_ERROR_COUNT, _MIN_ERROR_RATE * total)


def _sum_costs(errors: Iterable[LabelingError]) -> float:
    return sum(error.cost for error in errors)


def _format_targets(errors: Iterable[LabelingError]) -> str:
    return format_frequent_words(Counter(error.target_text.lower() for error in errors))


def _count_gold_targets(diagnostics: Diagnostics) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (frame, _), count in diagnostics.frame_confusions.items():
        if frame:
            counts[frame] += count
    return counts


def _advise_on_suspects(diagnostics: Diagnostics) -> Iterator[str]:
    if suspects := [error for error in diagnostics.errors if error.is_suspect]:
        yield (
            f"Check the errors that are marked as possibly mislabeled ({len(suspects):,}), at "
            f"{_format_targets(suspects)}: a confident prediction contradicts the annotation."
        )


def _advise_on_missed_targets(diagnostics: Diagnostics) -> Iterator[_WeightedAdvice]:
    target_counts = _count_gold_targets(diagnostics)
    groups = defaultdict(list)
    for error in diagnostics.errors:
        if error.kind in ("missed_target", "target_span"):
            groups[error.kind, error.frame].append(error)
    for (kind, frame), errors in groups.items():
        if _is_frequent(len(errors), target_counts[frame]):
            share = f"{len(errors):,} of its {target_counts[frame]:,} targets"
            text = (
                f"Add seeds of {frame} with a variety of target words: {share} were missed,"
                if kind == "missed_target"
                else f"Mark the targets of {frame} by one rule, such as always the verb: {share} "
                "were found on other words. These were annotated on words"
            )
            yield _sum_costs(errors), f"{text} such as {_format_targets(errors)}."


def _advise_on_false_targets(diagnostics: Diagnostics) -> Iterator[_WeightedAdvice]:
    errors = [error for error in diagnostics.errors if error.kind == "false_target"]
    predicted_count = sum(
        count for (_, frame), count in diagnostics.frame_confusions.items() if frame
    )
    if _is_frequent(len(errors), predicted_count):
        text = (
            f"Add negatives, or fully annotated sentences, for {_format_targets(errors)}: "
            f"{len(errors):,} of {predicted_count:,} predicted targets were false."
        )
        yield _sum_costs(errors), text


def _advise_on_confused_frames(diagnostics: Diagnostics) -> Iterator[_WeightedAdvice]:
    groups = defaultdict(list)
    for error in diagnostics.errors:
        if error.kind == "frame" and error.predicted:
            groups[tuple(sorted((error.frame, error.predicted.frame)))].append(error)
    target_counts = _count_gold_targets(diagnostics)
    for frames, errors in groups.items():
        if _is_frequent(len(errors), min(target_counts[frame] for frame in frames)):
            text = (
                f"Add seeds that contrast {' and '.join(frames)}, or merge the two frames: they "
                f"were confused {len(errors):,} times, at {_format_targets(errors)}."
            )
            yield _sum_costs(errors), text


def _advise_on_roles(diagnostics: Diagnostics) -> Iterator[_WeightedAdvice]:
    """Only targets with the correct frame count, since other errors have other remedies."""
    counts = Counter(
        (error.frame, *role_error.names)
        for error in diagnostics.errors
        for role_error in error.role_errors
    )
    for (frame, gold_name, predicted_name), count in counts.items():
        estimate = diagnostics.roles[frame][gold_name or predicted_name]
        total = estimate.gold if gold_name else estimate.predicted
        if not _is_frequent(count, total):
            continue
        share = f"{count:,} of its {max(count, total):,.0f}"
        if not predicted_name:
            text = f"Add seeds of {frame} that fill {gold_name}: {share} fillers were left empty."
        elif not gold_name:
            text = (
                f"Check that the seeds of {frame} mark {predicted_name} wherever it occurs, and "
                f"add some without it: {share} predictions were extra."
            )
        elif gold_name == predicted_name:
            text = (
                f"Mark {gold_name} of {frame} by one rule, such as always with its article or "
                f"preposition: {share} fillers were found with another span."
            )
        else:
            text = (
                f"Add seeds of {frame} that contrast {gold_name} with {predicted_name}: {share} "
                f"{gold_name} fillers were labeled {predicted_name}."
            )
        yield count * (bool(gold_name) + bool(predicted_name)), text


def _advise_on_rare_frames(seeds: Iterable[Sentence]) -> Iterator[str]:
    counts = Counter(annotation.frame for seed in seeds for annotation in seed.annotations)
    if rare := sorted(name for name in counts if name and counts[name] < _MIN_SEEDS_PER_FRAME):
        omitted_count = len(rare[_MAX_LISTED_FRAMES:])
        suffix = f" and {omitted_count:,} more" if omitted_count else ""
        yield (
            f"Give each frame at least {_MIN_SEEDS_PER_FRAME} seeds. These have too few to learn "
            f"or to measure: {', '.join(rare[:_MAX_LISTED_FRAMES])}{suffix}."
        )


def _advise_on_coverage(diagnostics: Diagnostics, seeds: Sequence[Sentence]) -> Iterator[str]:
    if diagnostics.unscored_targets or (seeds and not any(seed.all_targets for seed in seeds)):
        yield (
            "To measure false targets, mark every target in some sentences of your own text, "
            "including sentences that have none."
        )


def _advise_on_seed_count(diagnostics: Diagnostics) -> Iterator[str]:
    if len(diagnostics.learning_curve) > 1:
        *_, (first_count, first), (last_count, last) = diagnostics.learning_curve.items()
        change = (
            f"role F1 went from {first.f1:.0f} with {first_count:,} training sentences to "
            f"{last.f1:.0f} with {last_count:,}"
        )
        if last.f1 - first.f1 > last.margin:
            yield f"More seeds of any kind are likely to help: {change}."
        else:
            yield f"The gain from more seeds of the same kind is within the margin: {change}."


def _advise_on_threshold(diagnostics: Diagnostics) -> Iterator[str]:
    if not (baseline := diagnostics.threshold_curve.get(0)):
        return
    for threshold, estimate in diagnostics.threshold_curve.items():
        has_gain = estimate.precision >= baseline.precision + _MIN_PRECISION_GAIN
        if has_gain and estimate.recall >= _MIN_RECALL_RATIO * baseline.recall:
            yield (
                f"For fewer false fillers, label with a minimum confidence of {threshold:g}: "
                f"precision rises from {baseline.precision:.0f} to {estimate.precision:.0f}, and "
                f"recall goes from {baseline.recall:.0f} to {estimate.recall:.0f}."
            )
            return
