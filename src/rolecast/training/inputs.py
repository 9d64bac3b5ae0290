"""The two inputs of self-training and expansion: the seeds and the unlabeled corpus."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rolecast import formats
from rolecast.corpus.retrieval import DEFAULT_MAX_SENTENCES_PER_LEMMA
from rolecast.corpus.shards import read_table
from rolecast.corpus.store import Corpus, open_corpus, open_text_corpus
from rolecast.data.sentence import Annotation, Sentence, compute_text_key
from rolecast.errors import RolecastError
from rolecast.formats.plain_text import split_field
from rolecast.syntax.parser import resolve_parser_name
from rolecast.text.language import is_english
from rolecast.training.lemma_matching import detect_language, get_target_lemma
from rolecast.utils.arrays import to_int_array
from rolecast.utils.logging import logger, suppress_logging
from rolecast.utils.parallel import Workers

MAX_SEEDS_PER_FRAME = 100
_LANGUAGE_SAMPLE_SHARDS = 10
_LANGUAGE_SAMPLE_TEXTS = 200


@dataclass
class SeedSet:
    """Annotated sentences, indexed by lemma and frame without parsing.

    A seed is one annotation, and a seed index is a position in `seeds`.

    Attributes:
        sentences: The sentences as they were read, with their negatives.
        corpus_language: The language code of the text that is to be annotated.
    """

    sentences: list[Sentence]
    corpus_language: str

    @cached_property
    def is_english(self) -> bool:
        """Whether the seeds are in English."""
        return is_english(sentence.text for sentence in self.sentences)

    @property
    def is_cross_lingual(self) -> bool:
        """Whether only one of seeds and corpus is English. Few seeds allow no finer test."""
        return self.is_english != (self.corpus_language == "en")

    @cached_property
    def seeds(self) -> list[Sentence]:
        """One sentence per annotation, each with a unique ID."""
        id_counts: Counter[str] = Counter()
        seeds = []
        for position, sentence in enumerate(self.sentences, start=1):
            base_id = sentence.id or str(position)
            for annotation in sentence.annotations:
                id_counts[base_id] += 1
                seed_id = base_id if id_counts[base_id] == 1 else f"{base_id}#{id_counts[base_id]}"
                seed = replace(
                    sentence, id=seed_id, annotations=[annotation], all_targets=False, rejected=[]
                )
                seeds.append(seed)
        return seeds

    @cached_property
    def by_lexical_unit(self) -> dict[tuple[str, str], list[int]]:
        """The seed indices of each pair of a lemma and a frame."""
        language = "en" if self.is_english else self.corpus_language
        groups = defaultdict(list)
        for index, seed in enumerate(self.seeds):
            [annotation] = seed.annotations
            if annotation.frame:
                groups[get_target_lemma(seed, annotation, language), annotation.frame].append(index)
        return dict(groups)

    @cached_property
    def by_frame(self) -> dict[str, list[int]]:
        """Up to `MAX_SEEDS_PER_FRAME` seed indices of each frame."""
        groups = defaultdict(list)
        for index, seed in enumerate(self.seeds):
            if frame := seed.annotations[0].frame:
                groups[frame].append(index)
        return {frame: subsample_seeds(indices) for frame, indices in groups.items()}

    @cached_property
    def lemmas(self) -> set[str]:
        """The lemmas of the seeds' targets."""
        return {lemma for lemma, _ in self.by_lexical_unit}

    def get_candidate_seeds(self, annotation: Annotation) -> list[int]:
        """Look up the seeds that a prediction may be compared with.

        Args:
            annotation: A prediction whose frame has seeds.

        Returns:
            The seed indices of its lexical unit or, if there are none, of its frame.
        """
        lexical_unit = annotation.lemma or "", annotation.frame
        return self.by_lexical_unit.get(lexical_unit) or self.by_frame[annotation.frame]


def subsample_seeds(seed_indices: list[int]) -> list[int]:
    """Limit the seeds of a frame.

    Args:
        seed_indices: A non-empty list.

    Returns:
        At most `MAX_SEEDS_PER_FRAME` of them, evenly spaced.
    """
    stride = -(-len(seed_indices) // MAX_SEEDS_PER_FRAME)
    return seed_indices[::stride]


@dataclass(frozen=True)
class UnlabeledCorpus:
    """A sharded corpus, with the limits on what may be sampled from it.

    Attributes:
        store: The shards, which are parsed only on demand.
        language: The language code of the text.
        excluded_keys: The text keys of the seeds and of the excluded sentences.
        max_sentences_per_lemma: The sampling limit for one lemma, or 0 for no limit.
    """

    store: Corpus
    language: str
    excluded_keys: Collection[int] = ()
    max_sentences_per_lemma: int = DEFAULT_MAX_SENTENCES_PER_LEMMA

    @property
    def sentence_count(self) -> int:
        """The number of sentences in all shards."""
        return sum(shard.size for shard in self.store.shards)


def open_unlabeled_corpus(
    data: formats.Data,
    seeds: list[Sentence],
    workers: Workers,
    *,
    exclude: formats.Data = (),
    parser: str | None = None,
    format: str | None = None,
    column: str | None = None,
    budget: int = DEFAULT_MAX_SENTENCES_PER_LEMMA,
    requires_trees: bool = True,
) -> UnlabeledCorpus:
    """Shard a corpus, and detect its language.

    Args:
        data: Raw text, treebanks or stores.
        seeds: The annotated sentences, which are always excluded.
        workers: The processes or executor that read the inputs.
        exclude: Further sentences to exclude.
        parser: The spaCy pipeline for raw text.
        format: The format of `data`. By default it is detected.
        column: The column or field of `data` that holds the text.
        budget: The maximum number of sentences per lemma, or 0 for no limit.
        requires_trees: Whether trees will be read. If not, no parser is downloaded or loaded.

    Returns:
        The corpus.

    Raises:
        RolecastError: If `budget` is negative, or an input is invalid or empty.
    """
    if budget < 0:
        raise RolecastError(f"budget must be at least 0 (no limit), got {budget}.")
    parser = resolve_parser_name(parser)
    excluded_keys = _read_excluded_keys(exclude, format, column)
    if requires_trees:
        store = open_corpus(data, parser=parser, format=format, column=column, workers=workers)
    else:
        store = open_text_corpus(data, format=format, column=column, workers=workers)
    if excluded_keys:
        sorted_keys = np.sort(to_int_array(excluded_keys))
        count = sum(int(np.isin(shard.read_keys(), sorted_keys).sum()) for shard in store.shards)
        logger.info("Excluded %s of the corpus's sentences.", f"{count:,}")
    language = detect_language(_sample_texts(store))
    return UnlabeledCorpus(store, language, excluded_keys | _compute_keys(seeds), budget)


def _read_excluded_keys(exclude: formats.Data, format: str | None, column: str | None) -> set[int]:
    """Read each input both with and without the corpus's `format` and `column`."""
    keys: set[int] = set()
    for item in formats.iter_inputs(exclude, column=column):
        keys_as_corpus: set[int] = set()
        if (format or column) and not isinstance(item, Sentence):
            with suppress(RolecastError), suppress_logging():
                keys_as_corpus = _compute_keys(formats.read(item, format=format, column=column))
        keys |= keys_as_corpus
        try:
            keys |= _compute_keys(formats.read(item))
        except RolecastError:
            if not keys_as_corpus:
                raise
    return keys


def _compute_keys(records: Iterable[Sentence]) -> set[int]:
    """Compute the key of each text, and of each sentence that the corpus would split it into."""
    keys: set[int] = set()
    for record in records:
        parts = split_field(record.text, record.id, Counter())
        keys.update(compute_text_key(sentence.text) for sentence in (record, *parts))
    return keys


def _sample_texts(store: Corpus) -> list[str]:
    shards = store.shards[:: len(store.shards) // _LANGUAGE_SAMPLE_SHARDS + 1]
    texts = [text for shard in shards for text in read_table(shard.text_path)["text"].to_pylist()]
    return texts[:: len(texts) // _LANGUAGE_SAMPLE_TEXTS + 1]
