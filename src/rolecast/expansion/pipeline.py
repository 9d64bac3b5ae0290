"""`expand`: new annotations from seeds and a corpus, by either method."""

from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path

from rolecast import conversion, formats
from rolecast.alignment.problems import ALPHA
from rolecast.corpus.retrieval import DEFAULT_MAX_SENTENCES_PER_LEMMA
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.expansion.config import (
    DEFAULT_CANDIDATE_FRAMES,
    DEFAULT_K,
    DEFAULT_MIN_CONFIDENCE,
    PROJECTION_METHOD,
    TEACHER_METHOD,
    ExpansionConfig,
)
from rolecast.expansion.context import CONTEXTUAL_VECTORS, AlignmentContext, open_alignment_context
from rolecast.expansion.held_out_report import build_held_out_report
from rolecast.expansion.projection_method import expand_by_projection
from rolecast.expansion.teacher_method import expand_with_teacher, resolve_teacher_config
from rolecast.expansion.unseen_predicates import (
    rank_lexical_units,
    read_predicate_list,
    resolve_predicates,
)
from rolecast.model import Model
from rolecast.training.fitting import Start, resolve_fit_config, resolve_inventory
from rolecast.training.pseudo_labeling import fit_teacher
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers


def expand(
    seeds: formats.Data,
    corpus: formats.Data,
    output: str | Path | None = None,
    *,
    k: int = DEFAULT_K,
    method: str = TEACHER_METHOD,
    labeler: str | None = None,
    start: Start = None,
    pool: int | None = None,
    predicates: str | Path | Iterable[str] | None = None,
    discover: bool = False,
    candidates: int = DEFAULT_CANDIDATE_FRAMES,
    frames: str | Path | Inventory | None = None,
    exclude: formats.Data = (),
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    alpha: float = ALPHA,
    strict: bool = False,
    report: bool = False,
    parser: str | None = None,
    vectors: str | None = None,
    budget: int = DEFAULT_MAX_SENTENCES_PER_LEMMA,
    format: str | None = None,
    seeds_format: str | None = None,
    column: str | None = None,
    to: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> list[Sentence]:
    """Annotate corpus sentences that resemble the seeds.

    Args:
        seeds: The annotated sentences: paths, strings in bracket notation or `Sentence` objects.
        corpus: Raw text, treebanks or stores.
        output: A file to write the result to, or "-" for standard output.
        k: The maximum number of new annotations per seed.
        method: "verified" labels with a teacher that is fitted on the seeds. "paper" projects the
            seeds' roles along graph alignments, as in Fürstenau and Lapata (2012).
        labeler: The teacher's labeler, as in `train`.
        start: The model that the teacher is fine-tuned from, as in `train`.
        pool: The maximum number of sentences that the teacher labels, or 0 for all. The default
            is 10,000, or 20 per seed up to 200,000 if that is more.
        predicates: The only lemmas to annotate, or a file with one per line. They need no seeds.
        discover: Whether to annotate only lemmas without seeds, and rank them.
        candidates: How many frames the "paper" method tries for a predicate without seeds.
        frames: An inventory of frames and roles, or its path or name.
        exclude: Sentences to omit from `corpus`, such as a test set.
        min_confidence: The threshold for the teacher's predictions.
        alpha: The weight of syntactic against lexical similarity in the alignment.
        strict: Whether to align only seeds in which each role is exactly the span of a node.
        report: Whether to log the effect of expansion on held-out seeds.
        parser: The spaCy pipeline for sentences without trees.
        vectors: The source of lexical similarity: a spaCy pipeline, "cooccurrence" or "contextual".
        budget: The maximum number of corpus sentences per lemma, or 0 for no limit.
        format: The format of `corpus`. By default it is detected.
        seeds_format: The format of `seeds`. By default it is detected.
        column: The column or field of `corpus` that holds the text.
        to: The format of `output`. By default its extension decides.
        workers: The number of processes. The default is one per core.
        executor: An executor, such as Dask's, to use in place of local processes.

    Returns:
        The newly annotated sentences, ordered by seed or, with `discover`, by lexical unit.

    Raises:
        RolecastError: If an option or input is invalid, or `output` cannot be written.
    """
    if method == PROJECTION_METHOD and vectors == CONTEXTUAL_VECTORS:
        raise RolecastError(
            f"vectors={vectors!r} requires a teacher, which method={method!r} does not use."
        )
    if output is not None:
        paths = [Path(name) for name in (frames, predicates, start) if isinstance(name, str | Path)]
        for inputs in (seeds, corpus, exclude, paths):
            formats.validate_destination(output, to, inputs)
    inventory = resolve_inventory(frames)
    uses_teacher = method == TEACHER_METHOD or report
    config = ExpansionConfig(
        method=method,
        k=k,
        alpha=alpha,
        min_confidence=min_confidence,
        teacher=resolve_fit_config(labeler, start if uses_teacher else None, inventory),
        sample_size=pool,
        predicates=None if predicates is None else read_predicate_list(predicates),
        discover=discover,
        candidate_frame_count=candidates,
    )
    context = open_alignment_context(
        formats.read_annotated(seeds, format=seeds_format),
        corpus,
        exclude=exclude,
        inventory=inventory,
        workers=Workers(workers, executor),
        parser=parser,
        vectors=vectors,
        strict=strict,
        budget=budget,
        format=format,
        column=column,
    )
    sentences = _run_method(context, config)
    if discover:
        sentences = rank_lexical_units(sentences)
    if output is not None:
        conversion.write(sentences, output, format=to, parser=parser)
    if report:
        logger.info("%s", build_held_out_report(context, config, _run_method))
    return sentences


def _run_method(
    context: AlignmentContext, config: ExpansionConfig, teacher: Model | None = None
) -> list[Sentence]:
    predicates = resolve_predicates(config.predicates, context) if config.predicates else None
    if config.method == PROJECTION_METHOD:
        return expand_by_projection(context, predicates, config)
    if teacher is None:
        teacher = fit_teacher(context.seed_set, resolve_teacher_config(context, config.teacher))
    return expand_with_teacher(context, teacher, predicates, config)
