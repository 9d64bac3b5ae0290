"""The default method: pseudo-label a sample, and keep the best predictions for each seed."""

from dataclasses import replace
from itertools import islice

import numpy as np

from rolecast.data.sentence import Annotation, Sentence
from rolecast.errors import RolecastError
from rolecast.expansion.config import ExpansionConfig
from rolecast.expansion.context import CONTEXTUAL_VECTORS, AlignmentContext
from rolecast.expansion.nearest_seed import (
    ContextualVectors,
    NearestSeed,
    find_nearest_by_alignment,
    find_nearest_without_trees,
)
from rolecast.expansion.selection import keep_annotations, select_annotations, select_candidates
from rolecast.expansion.unseen_predicates import discover_predicates, find_with_imperatives
from rolecast.expansion.word_suggestions import SuggestionFilter
from rolecast.labelers.interface import ContextualLabeler
from rolecast.lexicon.vectors import WordVectors
from rolecast.model import Model
from rolecast.syntax.graph_batch import build_graph_batch
from rolecast.syntax.predicates import Lexicon, Predicate
from rolecast.training.fitting import FitConfig
from rolecast.training.lemma_matching import LemmaMatcher, get_target_lemma
from rolecast.training.pseudo_labeling import pseudo_label, run_teacher
from rolecast.training.sampling import (
    Hits,
    Sample,
    log_missing_lemmas,
    read_sentences,
    resolve_sample_size,
    sample_by_lemma,
    sample_sentences,
)
from rolecast.utils.logging import logger


def resolve_teacher_config(context: AlignmentContext, config: FitConfig) -> FitConfig:
    """Give a teacher that is a tree labeler the context's parser and vectors.

    Args:
        context: The seeds and the corpus.
        config: The teacher's labeler and options.

    Returns:
        The configuration for `fit_teacher`.

    Raises:
        RolecastError: If the vectors cannot be loaded, or the labeler requires missing trees.
    """
    # Loading the vectors first reports an invalid name before the teacher is trained.
    vectors = context.vectors_name and context.vectors_pipeline
    if config.requires_parse:
        if context.alignment_error:
            raise RolecastError(
                f"The {config.labeler_name} labeler requires a parse. {context.alignment_error}"
            )
        parser = context.corpus.parser or context.seed_parser
        config = replace(config, options=replace(config.options, parser=parser, vectors=vectors))
    return config


def expand_with_teacher(
    context: AlignmentContext,
    teacher: Model,
    predicates: list[Predicate] | None,
    config: ExpansionConfig,
) -> list[Sentence]:
    """Annotate corpus sentences with a teacher, and link each annotation to its nearest seed.

    Args:
        context: The seeds and the corpus.
        teacher: A model that was fitted on the seeds.
        predicates: The predicates to annotate, or None to let the teacher identify targets.
        config: The options of `expand`.

    Returns:
        The annotated sentences, ordered by seed.

    Raises:
        RolecastError: If contextual vectors are requested and the teacher has none.
    """
    is_contextual = isinstance(teacher.labeler, ContextualLabeler)
    if context.vectors_name == CONTEXTUAL_VECTORS and not is_contextual:
        raise RolecastError(
            f"The {teacher.kind} labeler has no contextual vectors. Omit vectors= or labeler=."
        )
    seed_set = context.seed_set
    sample = _label_sample(context, teacher, predicates, config)
    labeled = [_add_lemmas(sentence, seed_set.corpus_language) for sentence in sample.sentences]
    if config.discover:
        labeled = [_drop_lemmas(sentence, seed_set.lemmas) for sentence in labeled]
    candidates = select_candidates(labeled, seed_set, config.k, config.min_confidence)
    sentences = [candidate.sentence for candidate in candidates]
    locations = sample.locations[[candidate.sample_index for candidate in candidates]]
    nearest_seeds = _find_nearest_seeds(context, teacher, sentences, locations, config.alpha)
    selected = select_annotations(sentences, nearest_seeds, seed_set, config.k)
    if context.corpus.parser:  # the output includes only trees that no parser can reproduce
        selected = [replace(sentence, graph=None) for sentence in selected]
    _log_summary(labeled, selected, config.min_confidence)
    return selected


def _label_sample(
    context: AlignmentContext,
    teacher: Model,
    predicates: list[Predicate] | None,
    config: ExpansionConfig,
) -> Sample:
    seed_set, workers = context.seed_set, context.workers
    suggestion_filter = None
    if (
        config.discover
        and not context.alignment_error
        and context.seed_lemmas.issuperset(teacher.labeler.likely_words())
    ):
        suggestion_filter = SuggestionFilter.from_context(context)
        # This teacher would find no new lemma.
        predicates = discover_predicates(context, suggestion_filter)
    size = resolve_sample_size(seed_set, config.sample_size)
    if predicates is None:
        sample = sample_sentences(
            context.unlabeled, seed_set, teacher, size, workers, discover=config.discover
        )
        return sample._replace(sentences=pseudo_label(teacher, sample.sentences, workers))
    sample = _sample_targets(context, predicates, size)
    labeled = run_teacher(teacher, sample.sentences, workers, "targets")
    if suggestion_filter:
        labeled = list(map(suggestion_filter.drop_inadmissible, labeled))
    return sample._replace(sentences=labeled)


def _sample_targets(context: AlignmentContext, predicates: list[Predicate], size: int) -> Sample:
    """Sample sentences with `predicates`, and mark each occurrence as a target."""
    lemmas = list(dict.fromkeys(predicate.lemma for predicate in predicates))
    matcher = LemmaMatcher(lemmas, context.unlabeled.language)
    sample = sample_by_lemma(context.unlabeled, matcher, size, context.workers)
    log_missing_lemmas([lemma for lemma, count in sample.lemma_counts.items() if not count])
    if context.alignment_error or not sample.sentences:
        for sentence in sample.sentences:
            targets = matcher.find_targets(sentence.text)
            sentence.annotations = [Annotation("", spans, lemma=lemma) for spans, lemma in targets]
        return sample
    sentences = _read_parsed_sentences(context, sample.locations)
    graph_batch, lexicon = build_graph_batch(sentences), Lexicon(predicates)
    occurrences = find_with_imperatives(lexicon, graph_batch)
    heads, predicate_ids = occurrences.heads.tolist(), occurrences.predicates.tolist()
    for head, predicate_id in zip(heads, predicate_ids, strict=True):
        predicate = lexicon.predicates[predicate_id]
        spans = occurrences.get_target_spans(graph_batch, head)
        annotation = Annotation("", spans, lemma=predicate.lemma, pos=predicate.pos)
        sentences[graph_batch.sentence_ids[head]].annotations.append(annotation)
    return sample._replace(sentences=sentences)


def _add_lemmas(sentence: Sentence, language: str) -> Sentence:
    annotations = [
        replace(annotation, lemma=get_target_lemma(sentence, annotation, language))
        for annotation in sentence.annotations
    ]
    return replace(sentence, annotations=annotations)


def _drop_lemmas(sentence: Sentence, lemmas: set[str]) -> Sentence:
    others = [annotation for annotation in sentence.annotations if annotation.lemma not in lemmas]
    return keep_annotations(sentence, others)


def _read_parsed_sentences(context: AlignmentContext, locations: Hits) -> list[Sentence]:
    """Parse and read sentences, in the order of `locations`."""
    shard_count = len(context.corpus.shards)
    order = np.lexsort((locations["row"], locations["shard"]))
    by_shard = locations[order]
    context.parse_rows([by_shard["row"][by_shard["shard"] == i] for i in range(shard_count)])
    sentences = read_sentences(context.corpus, by_shard, omit_trees=[False] * shard_count)
    return [sentences[index] for index in np.argsort(order).tolist()]


def _find_nearest_seeds(
    context: AlignmentContext,
    teacher: Model,
    sentences: list[Sentence],
    locations: Hits,
    alpha: float,
) -> list[list[NearestSeed]]:
    """Find the nearest seed of each annotation of each sentence, by alignment where possible."""
    singles = [
        replace(sentence, annotations=[annotation])
        for sentence in sentences
        for annotation in sentence.annotations
    ]
    aligned: list[NearestSeed | None] = [None] * len(singles)
    if context.alignment_error:
        logger.info(
            "The annotations will have nearest seeds, but no alignments. %s",
            context.alignment_error,
        )
    elif sentences:
        parses = _read_parsed_sentences(context, locations)
        parsed = [
            replace(sentence, graph=parse.graph)
            for sentence, parse in zip(sentences, parses, strict=True)
        ]
        aligned = find_nearest_by_alignment(
            parsed, context.seed_graphs, context.seed_set, _select_vectors(context, teacher), alpha
        )
    unaligned = [single for single, seed in zip(singles, aligned, strict=True) if seed is None]
    fallbacks = iter(find_nearest_without_trees(unaligned, context.seed_set, teacher.labeler))
    nearest_seeds = (seed or next(fallbacks) for seed in aligned)
    return [list(islice(nearest_seeds, len(sentence.annotations))) for sentence in sentences]


def _select_vectors(context: AlignmentContext, teacher: Model) -> WordVectors:
    """Use the teacher's vectors on request, or if no word vectors cover seeds and corpus."""
    lacks_word_vectors = context.vectors_name is None and (
        context.seed_set.is_cross_lingual or context.vectors_pipeline is None
    )
    prefers_contextual = lacks_word_vectors or context.vectors_name == CONTEXTUAL_VECTORS
    if prefers_contextual and isinstance(teacher.labeler, ContextualLabeler):
        return ContextualVectors(teacher.labeler)
    return context.vectors


def _log_summary(labeled: list[Sentence], selected: list[Sentence], min_confidence: float) -> None:
    prediction_count = sum(len(sentence.annotations) for sentence in labeled)
    selected_count = sum(len(sentence.annotations) for sentence in selected)
    logger.info(
        "Selected %s of the teacher's %s annotations.",
        f"{selected_count:,}",
        f"{prediction_count:,}",
    )
    if prediction_count and not selected:
        logger.warning(
            "No prediction reached min_confidence=%s. Lower it, add seeds, or try method='paper'.",
            min_confidence,
        )
    elif not selected:
        logger.warning("The teacher found none of the seeds' frames. Add seeds or more text.")
