"""Predicates without seeds (section 6 of the paper): `frames`, predicate lists and discovery."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rolecast import formats
from rolecast.corpus.retrieval import sample_rows
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError, make_file_error
from rolecast.expansion.context import (
    COOCCURRENCE_VECTORS,
    AlignmentContext,
    open_alignment_context,
)
from rolecast.expansion.seed_graphs import build_seed_graphs
from rolecast.expansion.word_suggestions import SuggestionFilter
from rolecast.lexicon.frame_priors import MAX_FRAME_CANDIDATES, FramePriors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.predicates import (
    Lexicon,
    Occurrences,
    Predicate,
    compute_word_classes,
    get_word_class,
)
from rolecast.training.fitting import resolve_inventory
from rolecast.utils.arrays import FloatArray, to_int_array
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers

DISCOVERY_SAMPLE_SIZE = 20_000
_MAX_DISCOVERED_PREDICATES = 50
_MIN_DISCOVERY_COUNT = 2
_MAX_LOGGED_LEXICAL_UNITS = 20
_CLASS_SUFFIX_PATTERN = re.compile(r"(.+)\.(v|n|a|adv)", re.IGNORECASE)
_WORD_CLASSES = {"v": "VERB", "n": "NOUN", "a": "ADJ", "adv": "ADV"}
_LIST_HEADERS = {"lemma", "lemmas", "predicates"}
_NO_EVIDENCE = "it has no word vector and no WordNet entry. Check its spelling, or give it a seed"
_NO_RELATED_FRAME = "no frame's predicates are related to it"
_NO_MATCHING_SEED = "its candidate frames have no seed of its word class"


@dataclass
class FrameCandidate:
    """A frame that a word may evoke.

    Attributes:
        frame: The frame's name.
        score: Its score, which is a probability under the method "combined".
        like: The frame's lemmas that are nearest to the word.
        evidence: The value of each feature.
    """

    frame: str
    score: float
    like: list[str]
    evidence: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        """Return the representation in `frames --json`."""
        return {
            "frame": self.frame,
            "score": self.score,
            "like": self.like,
            "evidence": self.evidence,
        }


@dataclass
class Suggestions:
    """The candidate frames of one word.

    Attributes:
        word: The lemma with its word class.
        seeded: The frames that the seeds or the inventory already give it.
        candidates: The candidates, best first.
        problem: Why there is no candidate, or None.
    """

    word: str
    seeded: list[str]
    candidates: list[FrameCandidate]
    problem: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the representation in `frames --json`."""
        return {
            "word": self.word,
            "seeded": self.seeded,
            "candidates": [candidate.to_dict() for candidate in self.candidates],
            "problem": self.problem,
        }


def frames(
    seeds: formats.Data,
    words: Iterable[str],
    *,
    method: str = "combined",
    count: int = MAX_FRAME_CANDIDATES,
    corpus: formats.Data | None = None,
    frames: str | Path | Inventory | None = None,
    parser: str | None = None,
    vectors: str | None = None,
) -> list[Suggestions]:
    """Rank the seeds' frames for each of some words.

    Args:
        seeds: The annotated sentences: paths, strings in bracket notation or `Sentence` objects.
        words: Lemmas, each optionally followed by `.v`, `.n`, `.a` or `.adv`.
        method: "combined", "centroid", "weighted-centroid", "cohyponym" or "wordnet".
        count: The maximum number of candidates per word.
        corpus: Text from which to compute word vectors, if there are no pretrained ones.
        frames: An inventory of frames and roles, or its path or name.
        parser: The spaCy pipeline for seeds without lemmas or trees.
        vectors: A spaCy pipeline with word vectors, or "cooccurrence".

    Returns:
        The suggestions for each distinct predicate.

    Raises:
        RolecastError: If an option or input is invalid, or there are no word vectors.
    """
    context = open_alignment_context(
        formats.read_annotated(seeds),
        corpus,
        inventory=resolve_inventory(frames),
        workers=Workers(),
        parser=parser,
        vectors=vectors,
    )
    context.predicates = _infer_seed_predicates(context)
    if corpus is None and (context.vectors_pipeline is None or vectors == COOCCURRENCE_VECTORS):
        raise RolecastError(
            "There are no pretrained word vectors for these seeds. Pass corpus= with some text, "
            "or vectors= with a spaCy pipeline that has vectors."
        )
    entries = read_predicate_list([words] if isinstance(words, str) else words)
    return _suggest_frames(
        context.frame_priors, resolve_predicates(entries, context), method, count
    )


def read_predicate_list(source: str | Path | Iterable[str]) -> list[str]:
    """Read and normalize a list of predicates.

    Args:
        source: The entries, or the path of a file with one per line.

    Returns:
        The lowercase entries, without comments or a header.

    Raises:
        RolecastError: If there is no entry, or the file is not UTF-8.
    """
    if not isinstance(source, str | Path):
        if entries := _normalize_entries(source):
            return entries
        raise RolecastError("The list of predicates is empty. Pass at least one lemma.")
    try:
        entries = _normalize_entries(Path(source).read_text("utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise make_file_error(source, None, "this is not UTF-8 text. Save it as UTF-8.") from None
    if entries and entries[0] in _LIST_HEADERS:
        del entries[0]
    if not entries:
        message = "the list of predicates is empty. Write one lemma per line."
        raise make_file_error(source, None, message)
    return entries


def resolve_predicates(entries: list[str], context: AlignmentContext) -> list[Predicate]:
    """Give each entry of a predicate list its word class.

    Args:
        entries: The result of `read_predicate_list`.
        context: The seeds. An entry without a suffix such as `.v` has the word classes of its own
            seeds, or else the most frequent one.

    Returns:
        The distinct predicates, in order.
    """
    seed_predicates = [Predicate("", "VERB")] if context.alignment_error else context.predicates
    class_counts = Counter(predicate.word_class for predicate in seed_predicates)
    [(default_class, _)] = class_counts.most_common(1)
    distinct = sorted(set(seed_predicates))
    predicates = []
    for entry in entries:
        if match := _CLASS_SUFFIX_PATTERN.fullmatch(entry):
            predicates.append(Predicate(match[1], _WORD_CLASSES[match[2]]))
        else:
            matching = [predicate for predicate in distinct if predicate.lemma == entry]
            predicates += matching or [Predicate(entry, default_class)]
    return list(dict.fromkeys(predicates))


def find_with_imperatives(lexicon: Lexicon, graph_batch: GraphBatch) -> Occurrences:
    """Find predicates, including sentence-initial verbs that the parser tagged as nouns.

    Parsers often mistag the verb of an imperative such as "Fry eggs".

    Args:
        lexicon: The predicates to find.
        graph_batch: The graphs to search.

    Returns:
        The occurrences, in token order.
    """
    occurrences = lexicon.find_occurrences(graph_batch)
    multiword_tokens = (token for tokens in occurrences.multiword.values() for token in tokens)
    matched_tokens = to_int_array([*occurrences.heads, *multiword_tokens])
    initial_tokens = np.setdiff1d(graph_batch.offsets[:-1], matched_tokens)
    verb_ids = graph_batch.forms.map(
        lambda form: lexicon.predicate_ids.get(Predicate(form, "VERB"), -1)
    )
    imperatives = initial_tokens[verb_ids[initial_tokens] >= 0]
    heads = np.append(occurrences.heads, imperatives)
    predicate_ids = np.append(occurrences.predicates, verb_ids[imperatives])
    order = np.argsort(heads)
    return Occurrences(heads[order], predicate_ids[order], occurrences.multiword)


def select_top_frames(scores: FloatArray, count: int) -> list[int]:
    """Select the best frames of one predicate.

    Args:
        scores: The score of each frame.
        count: The maximum number of frames.

    Returns:
        The indices of the frames with the highest finite scores, best first.
    """
    indices = np.argsort(-scores, kind="stable")[:count]
    return list(indices[np.isfinite(scores[indices])].tolist())


def select_candidate_seeds(
    context: AlignmentContext, predicates: Sequence[Predicate], frame_count: int
) -> dict[Predicate, list[int]]:
    """Select the seeds that each predicate's occurrences are aligned with.

    Args:
        context: The seeds.
        predicates: The predicates to annotate.
        frame_count: The number of candidate frames for a predicate without seeds.

    Returns:
        The indices of each predicate's own seeds, or else of its candidate frames' seeds. A
        predicate with neither is logged and omitted.
    """
    by_predicate, by_frame = context.group_seeds_by_predicate(), context.group_seeds_by_frame()
    selected = {
        predicate: by_predicate[predicate] for predicate in predicates if predicate in by_predicate
    }
    unseen = [predicate for predicate in predicates if predicate not in by_predicate]
    if not unseen:
        return selected
    suggester = context.frame_priors.suggester
    all_scores = suggester.score_frames(unseen, "combined")
    for predicate, scores, has_evidence in zip(
        unseen, all_scores, suggester.has_evidence(unseen), strict=True
    ):
        names = list(context.frame_priors.seed_counts.get(predicate, ()))
        if not names and has_evidence:
            names = [suggester.frames[index] for index in select_top_frames(scores, frame_count)]
        indices = [i for name in names for i in by_frame.get((name, predicate.word_class), ())]
        if indices:
            selected[predicate] = indices
        else:
            reason = _NO_MATCHING_SEED if names else _NO_EVIDENCE
            logger.warning("Skipped %s: %s.", predicate, reason)
    return selected


def discover_predicates(
    context: AlignmentContext, suggestion_filter: SuggestionFilter
) -> list[Predicate]:
    """Find frequent predicates without seeds that are likely to evoke one of the seeds' frames.

    Args:
        context: The seeds and the corpus, of which a sample is parsed.
        suggestion_filter: Which frames each lemma may evoke.

    Returns:
        The predicates, best first.
    """
    rows = sample_rows(context.corpus, DISCOVERY_SAMPLE_SIZE)
    context.corpus.parse_rows(rows, context.workers)
    seed_predicates = set(context.predicates)
    classes = {predicate.word_class for predicate in seed_predicates} & {"VERB", "NOUN", "ADJ"}
    counts: Counter[Predicate] = Counter()
    for graph_batch in context.iter_graph_batches(rows):
        token_classes = compute_word_classes(graph_batch)
        mask = token_classes.is_in(classes) & graph_batch.pos.is_in(classes)
        counts.update(
            Predicate(graph_batch.lemmas[token], token_classes[token])
            for token in np.flatnonzero(mask).tolist()
        )
    min_count = _MIN_DISCOVERY_COUNT if counts.total() > DISCOVERY_SAMPLE_SIZE else 1
    unseen = sorted(
        predicate
        for predicate, count in counts.items()
        if count >= min_count and predicate not in seed_predicates and predicate.lemma.isalpha()
    )
    scores = {}
    for predicate, logs in zip(unseen, context.frame_priors.get_candidates(unseen), strict=True):
        admitted = [
            logs[frame] for frame in logs if suggestion_filter.admits(predicate.lemma, frame)
        ]
        if admitted:
            scores[predicate] = math.exp(max(admitted)) * math.log1p(counts[predicate])
    return sorted(scores, key=lambda predicate: -scores[predicate])[:_MAX_DISCOVERED_PREDICATES]


def rank_lexical_units(sentences: list[Sentence]) -> list[Sentence]:
    """Rank the lexical units of some predictions by summed confidence, and log the best.

    Args:
        sentences: Annotated sentences. Each annotation gains `unit_rank` in its `extra`.

    Returns:
        The sentences, ordered by their best rank.
    """
    annotations = [annotation for sentence in sentences for annotation in sentence.annotations]
    confidences: dict[tuple[str, str], list[float]] = defaultdict(list)
    for annotation in annotations:
        confidences[annotation.lemma or "", annotation.frame].append(annotation.confidence or 0)
    ranked = sorted(confidences, key=lambda lexical_unit: -sum(confidences[lexical_unit]))
    ranks = {lexical_unit: rank for rank, lexical_unit in enumerate(ranked, start=1)}
    for lexical_unit in ranked[:_MAX_LOGGED_LEXICAL_UNITS]:
        logger.info(
            "%3d. %s: %s (%d examples, highest confidence %.2f)",
            ranks[lexical_unit],
            *lexical_unit,
            len(confidences[lexical_unit]),
            max(confidences[lexical_unit]),
        )
    for annotation in annotations:
        annotation.extra |= {"unit_rank": ranks[annotation.lemma or "", annotation.frame]}

    def get_best_rank(sentence: Sentence) -> int:
        return int(min(annotation.extra["unit_rank"] for annotation in sentence.annotations))

    return sorted(sentences, key=get_best_rank)


def _suggest_frames(
    priors: FramePriors, predicates: list[Predicate], method: str, count: int
) -> list[Suggestions]:
    suggester = priors.suggester
    if priors.is_english and not suggester.wordnet and method == "combined":
        logger.warning("WordNet would improve these candidates: run `rolecast download wordnet`.")
    scores = suggester.score_frames(predicates, method)
    evidence = suggester.compute_evidence(predicates)
    del evidence["empty"], evidence["size"]  # these describe the frame, not the word
    has_evidence = suggester.has_evidence(predicates)
    suggestions = []
    for row, predicate in enumerate(predicates):
        candidates = []
        for column in select_top_frames(scores[row], count) if has_evidence[row] else ():
            frame, score = suggester.frames[column], scores[row, column]
            candidates.append(
                FrameCandidate(
                    frame,
                    float(np.exp(score) if method == "combined" else score),
                    suggester.find_nearest_lemmas(predicate, frame),
                    {name: float(values[row, column]) for name, values in evidence.items()},
                )
            )
        problem = None
        if not candidates:
            problem = _NO_RELATED_FRAME if has_evidence[row] else _NO_EVIDENCE
        seed_frames = sorted(priors.seed_counts.get(predicate, ()))
        suggestions.append(Suggestions(str(predicate), seed_frames, candidates, problem))
    return suggestions


def _infer_seed_predicates(context: AlignmentContext) -> list[Predicate]:
    """Parse only seeds that lack a lemma or part of speech, and one per form and frame."""
    keys, predicates, unparsed = [], {}, {}
    for seed in context.seed_set.seeds:
        [annotation] = seed.annotations
        key = seed.words(annotation.target), annotation.frame, annotation.lemma, annotation.pos
        keys.append(key)
        if annotation.lemma and annotation.pos:
            lemma = " ".join(annotation.lemma.lower().split())
            predicates[key] = Predicate(lemma, get_word_class(annotation.pos))
        else:
            unparsed[key] = seed
    if unparsed:
        seed_graphs = build_seed_graphs(context.parse_seeds(list(unparsed.values())))
        predicates.update(zip(unparsed, seed_graphs.predicates, strict=True))
    return [predicates[key] for key in keys]


def _normalize_entries(lines: Iterable[str]) -> list[str]:
    entries = [" ".join(line.strip(' \t,;"').lower().split()) for line in lines]
    return [entry for entry in entries if entry and not entry.startswith("#")]
