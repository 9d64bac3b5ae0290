"""The paper's Experiment 2 (section 6): labeling verbs that have no seeds."""

from dataclasses import replace
from functools import cache

import numpy as np

import rolecast
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.expansion.unseen_predicates import select_top_frames
from rolecast.experiments.metrics import Metrics, compute_metrics, count_annotations, format_gain
from rolecast.experiments.run import ExperimentRun
from rolecast.experiments.splits import get_lemma, load_unknown_verb_split
from rolecast.experiments.trial import Trial, load_framenet_roles
from rolecast.labelers.trees.svm import SvmAnnotator
from rolecast.labelers.trees.targets import TargetBatch
from rolecast.lexicon.frame_priors import FramePriors
from rolecast.lexicon.frame_suggestion import METHODS, FrameSuggester
from rolecast.lexicon.vectors import load_pretrained_vectors
from rolecast.syntax.parser import DEFAULT_PARSER
from rolecast.syntax.predicates import Predicate
from rolecast.utils.arrays import FloatArray

_RANKS = range(1, 11)
_CANDIDATE_COUNTS = range(1, 6)
_METRICS = {"frame_accuracy": "Frame accuracy", "f1": "Role F1", "exact_match": "Exact match"}
_GAIN_TITLES = [title for metric in _METRICS.values() for title in (metric, "expanded")]


def run_candidates(run: ExperimentRun) -> None:
    """Figure 8: how often a held-out known verb has a true frame among its top candidates.

    Args:
        run: The run that stores the measurements, tables and plots.
    """
    series = run.measure("leave one out", _measure_candidate_recall, run)
    run.add_table(
        "Verbs with a true frame among the candidates (%)",
        ["Method", *map(str, _RANKS)],
        [[method, *values] for method, values in series.items()],
    )
    run.add_plot("figure-8", ("Candidates", "Verbs with a true frame (%)"), _RANKS, series)


def run_default_method(run: ExperimentRun) -> None:
    """Unknown verbs with `shared`, the default frame candidates and the default expansion.

    Args:
        run: The run that stores the measurements and tables.
    """

    def measure() -> Metrics:
        trial = _create_trial(run)
        pseudo_labeled = trial.expand(predicates=[f"{verb}.v" for verb in _list_verbs(trial)])
        metrics = trial.measure_gain("shared", pseudo_labeled, "targets")
        return {"made": count_annotations(pseudo_labeled), **metrics}

    metrics = run.measure("default", measure)
    run.add_table(
        "Unknown verbs (test, targets given)",
        ["Pseudo-labels", *_GAIN_TITLES],
        [[metrics["made"], *_build_cells(metrics)]],
    )


def run_paper_method(run: ExperimentRun) -> None:
    """Figure 9: the paper's labeler and expansion, with 1 to 5 WordNet candidates.

    Args:
        run: The run that stores the measurements, tables and plots.
    """
    get_trial = cache(lambda: _create_trial(run))

    def measure(candidate_count: int) -> Metrics:
        return _measure_paper_method(get_trial(), candidate_count)

    results = [run.measure(f"{count} candidates", measure, count) for count in _CANDIDATE_COUNTS]
    run.add_table(
        "Unknown verbs by the paper's method (test, targets given)",
        ["Candidates", "Random frame", "Upper bound", *_GAIN_TITLES],
        [
            [count, metrics["random"], metrics["upper_bound"], *_build_cells(metrics)]
            for count, metrics in zip(_CANDIDATE_COUNTS, results, strict=True)
        ],
    )
    for plot_name, metric in (("figure-9a", "frame_accuracy"), ("figure-9b", "f1")):
        series = {
            "expanded": [metrics[metric] for metrics in results],
            "unexpanded": [metrics["baseline"][metric] for metrics in results],
        }
        if metric == "frame_accuracy":
            series["random"] = [metrics["random"] for metrics in results]
            series["upper bound"] = [metrics["upper_bound"] for metrics in results]
        run.add_plot(plot_name, ("Candidates", _METRICS[metric]), _CANDIDATE_COUNTS, series)


def _create_trial(run: ExperimentRun) -> Trial:
    rolecast.download("wordnet")
    split = load_unknown_verb_split()
    return Trial(run, split.seeds, split.test)


def _list_verbs(trial: Trial) -> list[str]:
    return sorted(set(map(get_lemma, trial.gold)))


def _measure_candidate_recall(run: ExperimentRun) -> Metrics:
    seeds, vectors = _create_trial(run).seeds, load_pretrained_vectors(None, DEFAULT_PARSER)
    priors = FramePriors.fit(
        [Predicate(get_lemma(seed), "VERB") for seed in seeds],
        [seed.annotations[0] for seed in seeds],
        load_framenet_roles(),
        vectors,
        is_english=True,
    )
    suggester, verbs = priors.suggester, priors.suggester.predicates

    def compute_recall_curve(scores: FloatArray) -> list[float]:
        is_hit = np.zeros((len(verbs), len(_RANKS)), bool)
        for verb, verb_scores, hits in zip(verbs, scores, is_hit, strict=True):
            for rank, frame_id in enumerate(select_top_frames(verb_scores, len(_RANKS))):
                hits[rank:] |= suggester.frames[frame_id] in priors.seed_counts[verb]
        return [100 * float(recall) for recall in is_hit.mean(0)]

    scores = {method: suggester.score_frames(verbs, method) for method in METHODS}
    without_wordnet = FrameSuggester(priors.seed_counts, vectors, None)
    scores["combined, without WordNet"] = without_wordnet.score_frames(verbs)
    return {method: compute_recall_curve(table) for method, table in scores.items()}


def _measure_paper_method(trial: Trial, candidate_count: int) -> Metrics:
    verbs = _list_verbs(trial)
    suggestions = rolecast.frames(
        trial.seeds, [f"{verb}.v" for verb in verbs], method="wordnet", count=candidate_count
    )
    frames_by_verb = {
        verb: [candidate.frame for candidate in suggestion.candidates]
        for verb, suggestion in zip(verbs, suggestions, strict=True)
    }
    projected = trial.expand(
        method="paper",
        strict=True,
        k=1,
        frames=_build_candidate_inventory(frames_by_verb),
        predicates=[f"{verb}.v" for verb in verbs if frames_by_verb[verb]],
    )
    outputs = [_train_and_predict(trial, frames_by_verb, added) for added in (projected, [])]
    candidates = [frames_by_verb[get_lemma(sentence)] for sentence in trial.gold]
    is_covered = np.array(
        [
            sentence.annotations[0].frame in frames
            for sentence, frames in zip(trial.gold, candidates, strict=True)
        ]
    )
    sizes = np.maximum(list(map(len, candidates)), 1)
    return {
        "random": 100 * float((is_covered / sizes).mean()),
        "upper_bound": 100 * float(is_covered.mean()),
        **compute_metrics(trial.gold, *outputs),
    }


def _build_candidate_inventory(frames_by_verb: dict[str, list[str]]) -> Inventory:
    """Return FrameNet's inventory with each verb as a lexical unit of its candidate frames."""
    inventory = {}
    for name, frame in load_framenet_roles().items():
        verbs = [verb for verb, candidates in frames_by_verb.items() if name in candidates]
        inventory[name] = replace(frame, lexical_units=[(verb, "VERB") for verb in verbs])
    return inventory


def _train_and_predict(
    trial: Trial, frames_by_verb: dict[str, list[str]], projected: list[Sentence]
) -> list[Sentence]:
    """Train SVMs that separate each verb's candidates, as the paper does and `train` does not."""
    examples = TargetBatch.from_sentences(trial.parse(trial.seeds + projected))
    annotator = SvmAnnotator.train(
        examples, weighted=False, competing_frames=frames_by_verb.values()
    )
    candidates = [
        dict.fromkeys(frames_by_verb[get_lemma(sentence)], 0.0) for sentence in trial.gold
    ]
    annotations = annotator.predict(TargetBatch.from_sentences(trial.parse(trial.gold)), candidates)
    return [
        Sentence(sentence.text, sentence.id, [annotation])
        for sentence, annotation in zip(trial.gold, annotations, strict=True)
    ]


def _build_cells(metrics: Metrics) -> list[float | str]:
    cells = []
    for name in _METRICS:
        baseline = metrics["baseline"][name]
        cells += [baseline, format_gain(metrics[name] - baseline, metrics["p"][name])]
    return cells
