"""An ablation of the alignment as a filter on pseudo-labels, on the domain benchmark.

The filtering variants select from one teacher's pseudo-labels, so only their criterion differs.
"""

import math
from collections.abc import Callable
from functools import cache

import rolecast
from rolecast.data.sentence import Annotation, Sentence
from rolecast.experiments.config import resolve_choices
from rolecast.experiments.metrics import (
    Metrics,
    average_metric,
    compute_metrics,
    predict_annotations,
)
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import DOMAIN_SETS, load_domain_split, shuffle_sentences

_SIZES = (5, 10, 50)
_POOL_SIZE = 2_000
_OVERSAMPLING = 3  # Expansion makes this many times the default, and each variant filters it back.
_K = 10 * _OVERSAMPLING
_MIN_CONFIDENCE = 0.5

_Criterion = Callable[[Annotation], float]


def _get_alignment_score(annotation: Annotation) -> float:
    return float((annotation.source or {})["score"])


def _negate_alignment_score(annotation: Annotation) -> float:
    return -_get_alignment_score(annotation)


def _compute_projected_fraction(annotation: Annotation) -> float:
    origins = [role.extra.get("origin") for role in annotation.overt_roles]
    return origins.count("projected") / len(origins) if origins else 0.0


# Each variant's vectors for `lex`, and the criterion that it maximizes.
_FILTERS: dict[str, tuple[str | None, _Criterion]] = {
    "no alignment: at random": (None, lambda annotation: 0.0),
    "no alignment: the surest": (None, lambda annotation: annotation.confidence or 0.0),
    "like a seed": (None, _get_alignment_score),
    "unlike every seed": (None, _negate_alignment_score),
    "roles confirmed": (None, _compute_projected_fraction),
    "like a seed, contextual lex": ("contextual", _get_alignment_score),
    "unlike every seed, contextual lex": ("contextual", _negate_alignment_score),
    "roles confirmed, contextual lex": ("contextual", _compute_projected_fraction),
}
_PROJECTION = "projection alone (--method paper)"
_VARIANTS = ("seeds alone", *_FILTERS, _PROJECTION)


def run_alignment_ablation(run: ExperimentRun) -> None:
    """The alignment's contribution to the default labeler, from 5, 10 or 50 sentences.

    Args:
        run: The run that stores the measurements and tables.
    """
    config = run.config
    columns = {
        f"{name}, {size}": [_measure_variants(run, name, size, draw) for draw in config.draws]
        for size in config.sizes or _SIZES
        for name in resolve_choices(config.sets, DOMAIN_SETS, "sets")
    }
    rows = [
        [variant, *(average_metric(results, variant, "f1") for results in columns.values())]
        for variant in _VARIANTS
    ]
    title = f"Role F1 from raw text, by the pseudo-labels added ({run.caption_with_draws})"
    run.add_table(title, ["Pseudo-labels", *columns], rows)


def _measure_variants(run: ExperimentRun, name: str, size: int, draw: int) -> Metrics:
    split = load_domain_split(name, size, draw, run.config.data_folder)
    key = f"{name}, {size} sentences, draw {draw}"
    gold, pool = run.config.select_gold(split), split.pool[:_POOL_SIZE]

    @cache
    def pseudo_label(vectors: str | None) -> list[Sentence]:
        return run.load_or_annotate(
            f"{key}, {vectors or 'word'} vectors",
            lambda: rolecast.expand(
                split.seeds,
                pool,
                k=_K,
                min_confidence=_MIN_CONFIDENCE,
                start=run.config.start,
                vectors=vectors,
                workers=run.workers.count,
            ),
        )

    def measure(variant: str) -> Metrics:
        added = []
        if variant == _PROJECTION:
            added = rolecast.expand(split.seeds, pool, method="paper", workers=run.workers.count)
        elif variant in _FILTERS:
            vectors, criterion = _FILTERS[variant]
            added = _select_best(pseudo_label(vectors), criterion)
        model = rolecast.train(split.seeds + added, start=run.config.start)
        return compute_metrics(gold, predict_annotations(model, gold, "raw"))

    return {variant: run.measure(f"{key}, {variant}", measure, variant) for variant in _VARIANTS}


def _select_best(sentences: list[Sentence], criterion: _Criterion) -> list[Sentence]:
    """Return the sentences with the highest mean criterion, breaking ties at random."""

    def compute_mean(sentence: Sentence) -> float:
        return sum(map(criterion, sentence.annotations)) / len(sentence.annotations)

    ranked = sorted(shuffle_sentences(sentences), key=compute_mean, reverse=True)
    return ranked[: math.ceil(len(ranked) / _OVERSAMPLING)]
