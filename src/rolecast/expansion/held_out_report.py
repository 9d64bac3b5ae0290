"""Measure the effect of expansion on held-out seeds, for `expand --report`."""

import math
from collections.abc import Callable
from dataclasses import replace

from rolecast.data.sentence import Sentence
from rolecast.evaluation.diagnostics import build_diagnostics
from rolecast.evaluation.evaluator import Evaluator
from rolecast.evaluation.margins import compute_difference_margin
from rolecast.evaluation.metrics import EvaluationCounts, compute_scores
from rolecast.expansion.config import ExpansionConfig
from rolecast.expansion.context import AlignmentContext
from rolecast.expansion.teacher_method import resolve_teacher_config
from rolecast.labelers.encoder.backbone import cache_encodings
from rolecast.model import Model
from rolecast.training.cross_validation import label_held_out, split_folds
from rolecast.training.fitting import fit_model
from rolecast.training.pseudo_labeling import fit_teacher, resolve_multilingual
from rolecast.training.sampling import resolve_sample_size
from rolecast.utils.logging import suppress_logging, track_progress

_MIN_SEEDS = 12
_FOLD_COUNT = 2  # each fold repeats the expansion
_SAMPLE_SIZE_DIVISOR = 4  # each fold labels a smaller sample than the main run


def build_held_out_report(
    context: AlignmentContext,
    config: ExpansionConfig,
    run_method: Callable[[AlignmentContext, ExpansionConfig, Model], list[Sentence]],
) -> str:
    """Cross-validate a model that is trained with expansion against one trained without it.

    Args:
        context: The seeds and the corpus.
        config: The options of `expand`.
        run_method: The function that expands a fold's training seeds, given their teacher.

    Returns:
        The report, or the reason why the seeds do not allow one.
    """
    if len(context.seed_set.seeds) < _MIN_SEEDS:
        return f"A report needs at least {_MIN_SEEDS} seeds, so that some can be held out."
    sample_size = resolve_sample_size(context.seed_set, config.sample_size)
    config = replace(config, sample_size=math.ceil(sample_size / _SAMPLE_SIZE_DIVISOR))
    gold: list[Sentence] = []
    baseline: list[Sentence] = []
    expanded: list[Sentence] = []
    folds = split_folds(context.seed_set.sentences, _FOLD_COUNT)
    with cache_encodings():
        for fold in track_progress(folds, "Holding seeds out"):
            fold_context = context.with_seeds(fold.training)
            with suppress_logging():
                fit_config = resolve_teacher_config(fold_context, config.teacher)
                teacher = fit_teacher(fold_context.seed_set, fit_config)
                student = fit_model(
                    fold.training + run_method(fold_context, config, teacher),
                    resolve_multilingual(fit_config, fold_context.seed_set),
                )
                baseline += label_held_out(teacher, fold)
                expanded += label_held_out(student, fold)
            gold += fold.held_out
    if not any(annotation.frame for sentence in gold for annotation in sentence.annotations):
        return "A report needs seeds in more distinct sentences, so that some can be held out."
    return _format_report(config.teacher.labeler_name, gold, baseline, expanded)


def _format_report(
    labeler_name: str, gold: list[Sentence], baseline: list[Sentence], expanded: list[Sentence]
) -> str:
    with suppress_logging():
        before, after = Evaluator(gold).count_matches(baseline, expanded)
    lines = [
        f"On {len(before.frame_matches):,} held-out seeds, labeled from raw text:",
        _format_f1_change(labeler_name, before, after),
        f"Targets found with their frame: {sum(before.frame_matches):,} without expansion and "
        f"{sum(after.frame_matches):,} with it.",
    ]
    false_before, unscored_before = _count_extra_targets(before)
    false_after, unscored_after = _count_extra_targets(after)
    if any(sentence.all_targets or sentence.rejected for sentence in gold):
        lines.append(f"False targets: {false_before:,} without and {false_after:,} with.")
    if not all(sentence.all_targets for sentence in gold):
        lines.append(
            "Targets that the seeds do not mark, which may be false but are not scored: "
            f"{unscored_before:,} without and {unscored_after:,} with."
        )
    return "\n  ".join(lines) + "\nThe margin is a 95% interval. More seeds would narrow it."


def _count_extra_targets(counts: EvaluationCounts) -> tuple[int, int]:
    """Count the predicted targets that are known to be false, and those that are not scored."""
    diagnostics = build_diagnostics(counts, method="")
    false_count = sum(error.kind == "false_target" for error in diagnostics.errors)
    return false_count, diagnostics.unscored_targets.total()


def _format_f1_change(
    labeler_name: str, baseline: EvaluationCounts, expanded: EvaluationCounts
) -> str:
    before, after = (compute_scores(counts.role_counts).f1 for counts in (baseline, expanded))
    margin = compute_difference_margin(baseline.role_counts, expanded.role_counts)
    gain = after - before
    effect = "makes no clear difference to"
    if abs(gain) > margin:
        effect = "helps" if gain > 0 else "harms"
    return (
        f"Expansion {effect} the {labeler_name} labeler: role F1 goes from {before:.1f} to "
        f"{after:.1f} ({gain:+.1f} ± {margin:.1f})."
    )
