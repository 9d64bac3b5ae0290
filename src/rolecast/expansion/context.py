"""The trees, word vectors and frame priors that aligning seeds with a corpus requires."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from rolecast import formats
from rolecast.alignment.cooccurrence import build_cooccurrence_space
from rolecast.corpus.retrieval import DEFAULT_MAX_SENTENCES_PER_LEMMA, select_rows
from rolecast.corpus.store import Corpus
from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.expansion.aligner import Aligner
from rolecast.expansion.neighbor_search import SearchResult, search_corpus
from rolecast.expansion.seed_graphs import SeedGraphs, build_seed_graphs, select_best_parses
from rolecast.lexicon.frame_priors import FramePriors
from rolecast.lexicon.vectors import WordVectors, load_pretrained_vectors
from rolecast.syntax.graph_batch import GraphBatch
from rolecast.syntax.parser import (
    DEFAULT_PARSER,
    ensure_trees,
    get_parser_language,
    load_parser,
    resolve_parser_name,
)
from rolecast.syntax.predicates import Predicate
from rolecast.training.inputs import (
    SeedSet,
    UnlabeledCorpus,
    open_unlabeled_corpus,
    subsample_seeds,
)
from rolecast.training.lemma_matching import detect_language
from rolecast.utils.arrays import IntArray
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers

COOCCURRENCE_VECTORS = "cooccurrence"
CONTEXTUAL_VECTORS = "contextual"
_DEFAULT_SCHEME = "clearnlp"  # that of `DEFAULT_PARSER`


@dataclass
class AlignmentContext:
    """Seeds and a corpus, with lazily computed parses and vectors.

    Attributes:
        seed_set: The seeds.
        unlabeled: The corpus, with its exclusions and limits.
        workers: The processes or executor that parse and search the corpus.
        seed_parser: The spaCy pipeline for the seeds, or None if they came with suitable trees.
        vectors_name: The user's `vectors` option.
        inventory: The frames and their roles, if the user supplied them.
        strict: Whether each role of a usable seed must be exactly the span of a node.
        alignment_error: Why seeds and corpus cannot be aligned, or None if they can.
    """

    seed_set: SeedSet
    unlabeled: UnlabeledCorpus
    workers: Workers
    seed_parser: str | None
    vectors_name: str | None
    inventory: Inventory | None
    strict: bool
    alignment_error: str | None

    @property
    def corpus(self) -> Corpus:
        """The corpus's shards."""
        return self.unlabeled.store

    @cached_property
    def seed_graphs(self) -> SeedGraphs:
        """The seeds mapped onto their dependency graphs."""
        seeds = self.parse_seeds(self.seed_set.seeds)
        if self.seed_parser:
            seeds = select_best_parses(seeds, self.seed_parser)
        return build_seed_graphs(seeds, strict=self.strict)

    @cached_property
    def predicates(self) -> list[Predicate]:
        """The predicate of each seed. `frames` assigns this, to avoid parsing every seed."""
        return self.seed_graphs.predicates

    @property
    def seed_lemmas(self) -> set[str]:
        """The seeds' lemmas according to the dictionary or the parser."""
        return self.seed_set.lemmas | {predicate.lemma for predicate in self.predicates}

    @cached_property
    def vectors_pipeline(self) -> str | None:
        """The spaCy pipeline that supplies pretrained word vectors, if there is one."""
        is_pipeline = self.vectors_name not in (COOCCURRENCE_VECTORS, CONTEXTUAL_VECTORS)
        name = self.vectors_name if is_pipeline else None
        vectors = load_pretrained_vectors(name, self.corpus.parser or self.seed_parser)
        return vectors.pipeline if vectors else None

    @cached_property
    def vectors(self) -> WordVectors:
        """Pretrained word vectors, or else co-occurrence vectors computed from the corpus."""
        if self.vectors_name != COOCCURRENCE_VECTORS and (
            vectors := load_pretrained_vectors(self.vectors_pipeline, None)
        ):
            return vectors
        rows = self.parse_matching_rows(None)
        return build_cooccurrence_space(lambda: self.iter_graph_batches(rows))

    @cached_property
    def frame_priors(self) -> FramePriors:
        """The frames that each predicate may evoke, estimated from the seeds."""
        annotations = [seed.annotations[0] for seed in self.seed_set.seeds]
        indices = [index for index, annotation in enumerate(annotations) if annotation.frame]
        pipeline = self.vectors_pipeline
        return FramePriors.fit(
            [self.predicates[index] for index in indices],
            [replace(annotations[index], confidence=None) for index in indices],
            self.inventory,
            self.vectors,
            is_english=pipeline is not None and get_parser_language(pipeline) == "en",
        )

    def with_seeds(self, sentences: list[Sentence]) -> Self:
        """Copy the context for a subset of the seeds.

        Args:
            sentences: The annotated sentences to keep. The others stay excluded from the corpus.

        Returns:
            A context that shares this one's corpus.
        """
        return replace(self, seed_set=replace(self.seed_set, sentences=sentences))

    def parse_seeds(self, seeds: list[Sentence]) -> list[Sentence]:
        """Give seeds trees in the corpus's scheme.

        Args:
            seeds: Sentences with or without trees.

        Returns:
            The same sentences with trees.

        Raises:
            RolecastError: If seeds and corpus cannot be aligned.
        """
        if self.alignment_error:
            raise RolecastError(self.alignment_error)
        return ensure_trees(seeds, self.seed_parser, self.corpus.scheme)

    def group_seeds_by_predicate(self) -> dict[Predicate, list[int]]:
        """Return the indices of the usable seeds of each predicate."""
        groups = defaultdict(list)
        for index in self.seed_graphs.usable_indices:
            groups[self.seed_graphs.predicates[index]].append(index)
        return dict(groups)

    def group_seeds_by_frame(self) -> dict[tuple[str, str], list[int]]:
        """Return the indices of a subsample of the usable seeds of each frame and word class."""
        annotations, predicates = self.seed_graphs.annotations, self.seed_graphs.predicates
        groups = defaultdict(list)
        for index in self.seed_graphs.usable_indices:
            groups[annotations[index].frame, predicates[index].word_class].append(index)
        return {key: subsample_seeds(indices) for key, indices in groups.items()}

    def parse_matching_rows(self, lemmas: list[str] | None) -> list[IntArray]:
        """Select and parse the corpus sentences that may contain some lemmas.

        Args:
            lemmas: The lemmas, or None for all sentences.

        Returns:
            The selected rows of each shard.
        """
        excluded_keys, limit = self.unlabeled.excluded_keys, self.unlabeled.max_sentences_per_lemma
        rows = select_rows(self.corpus, lemmas, excluded_keys, limit, self.workers)
        self.parse_rows(rows)
        return rows

    def parse_rows(self, rows: list[IntArray]) -> None:
        """Parse corpus sentences that have no tree yet, and log their number.

        Args:
            rows: The rows of each shard.
        """
        if parsed_count := self.corpus.parse_rows(rows, self.workers):
            logger.info(
                "Parsed %s of the corpus's %s sentences.",
                f"{parsed_count:,}",
                f"{self.unlabeled.sentence_count:,}",
            )

    def iter_graph_batches(self, rows: list[IntArray]) -> Iterator[GraphBatch]:
        """Read the graphs of parsed corpus sentences.

        Args:
            rows: The rows of each shard.

        Yields:
            One batch per shard that has any rows.
        """
        for shard, shard_rows in zip(self.corpus.shards, rows, strict=True):
            if len(shard_rows):
                yield GraphBatch(shard.read_graphs(shard_rows), self.corpus.scheme)

    def search_neighbors(self, aligner: Aligner, k: int) -> SearchResult:
        """Parse the sentences with the aligner's predicates, and align them with the seeds.

        Args:
            aligner: The seeds and predicates to compare.
            k: The number of occurrences to keep for each pair of a seed and a predicate.

        Returns:
            The best matches, and counts.
        """
        lemmas = [predicate.lemma for predicate in aligner.lexicon.predicates]
        rows = self.parse_matching_rows(lemmas)
        return search_corpus(self.corpus, rows, aligner, k, self.workers)


def open_alignment_context(
    seeds: list[Sentence],
    corpus: formats.Data | None,
    *,
    inventory: Inventory | None,
    workers: Workers,
    exclude: formats.Data = (),
    parser: str | None = None,
    vectors: str | None = None,
    strict: bool = False,
    budget: int = DEFAULT_MAX_SENTENCES_PER_LEMMA,
    format: str | None = None,
    column: str | None = None,
) -> AlignmentContext:
    """Open a corpus, and select a parser that makes the seeds comparable with it.

    Args:
        seeds: The annotated sentences.
        corpus: Raw text, treebanks or stores, or None to work on the seeds alone.
        inventory: The frames and their roles.
        workers: The processes or executor that read, parse and search the corpus.
        exclude: Sentences to omit from `corpus`.
        parser: The spaCy pipeline for sentences without trees.
        vectors: A spaCy pipeline, `COOCCURRENCE_VECTORS` or `CONTEXTUAL_VECTORS`.
        strict: Whether each role of a usable seed must be exactly the span of a node.
        budget: The maximum number of corpus sentences per lemma, or 0 for no limit.
        format: The format of `corpus`. By default it is detected.
        column: The column or field of `corpus` that holds the text.

    Returns:
        The context. Nothing has been parsed yet.

    Raises:
        RolecastError: If an option or input is invalid.
    """
    parser = resolve_parser_name(parser)
    annotated = [seed for seed in seeds if seed.annotations]
    if corpus is None:
        language = detect_language([seed.text for seed in seeds])
        unlabeled = UnlabeledCorpus(_create_empty_store(annotated, parser), language)
    else:
        unlabeled = open_unlabeled_corpus(
            corpus,
            seeds,
            workers,
            exclude=exclude,
            parser=parser,
            format=format,
            column=column,
            budget=budget,
        )
    seed_set, store = SeedSet(seeds, unlabeled.language), unlabeled.store
    seed_parser, error = None, None
    if not all(seed.graph and seed.graph.scheme == store.scheme for seed in annotated):
        default_parser = DEFAULT_PARSER if store.scheme == _DEFAULT_SCHEME else None
        seed_parser = store.parser or parser or default_parser
        error = _get_scheme_error(store, seed_parser)
    error = error or _get_language_error(seed_set, store, seed_parser, parser)
    return AlignmentContext(
        seed_set, unlabeled, workers, seed_parser, vectors, inventory, strict, error
    )


def _create_empty_store(seeds: list[Sentence], parser: str | None) -> Corpus:
    """Create a corpus without sentences, which only fixes the scheme and the parser."""
    if parser:
        return Corpus([], [], load_parser(parser).scheme.name, parser)
    if (graph := seeds[0].graph) and all(seed.graph for seed in seeds):
        return Corpus([], [], graph.scheme, None)
    return Corpus([], [], _DEFAULT_SCHEME, DEFAULT_PARSER)


def _get_scheme_error(store: Corpus, seed_parser: str | None) -> str | None:
    if seed_parser and (
        seed_parser == store.parser or load_parser(seed_parser).scheme.name == store.scheme
    ):
        return None
    return (
        f"For the seeds, {store.scheme} trees are needed to match the corpus. Supply them as "
        "CoNLL-U, or pass parser= with a spaCy pipeline of that scheme."
    )


def _get_language_error(
    seed_set: SeedSet, store: Corpus, seed_parser: str | None, requested_parser: str | None
) -> str | None:
    """Check each parser's language. A requested parser fails only on a cross-lingual input."""
    corpus_parser = store.parser if any(store.is_lazy) else None
    for subject, parser, is_english in (
        ("The seeds", seed_parser, seed_set.is_english),
        ("The corpus's sentences", corpus_parser, seed_set.corpus_language == "en"),
    ):
        if parser == DEFAULT_PARSER and requested_parser is None and not is_english:
            return (
                f"{subject} do not look like English. Pass parser= with a spaCy pipeline for "
                "their language, or supply everything as CoNLL-U. If they are English, pass "
                f"parser={DEFAULT_PARSER!r}."
            )
        if (
            parser
            and seed_set.is_cross_lingual
            and (get_parser_language(parser) == "en") != is_english
        ):
            return (
                f"{subject} are not in the language of {parser}. To align two languages, supply "
                "both as CoNLL-U."
            )
    return None
