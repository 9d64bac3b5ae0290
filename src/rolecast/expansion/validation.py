"""`check`: validate seeds, and measure how well a corpus covers their predicates."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from rolecast import formats
from rolecast.corpus.retrieval import DEFAULT_MAX_SENTENCES_PER_LEMMA, sample_rows
from rolecast.corpus.shards import read_table
from rolecast.data.inventory import Inventory
from rolecast.data.offsets import find_misaligned_annotations
from rolecast.data.sentence import Sentence
from rolecast.expansion.context import AlignmentContext, open_alignment_context
from rolecast.expansion.seed_graphs import get_annotation_problem
from rolecast.expansion.unseen_predicates import DISCOVERY_SAMPLE_SIZE, find_with_imperatives
from rolecast.expansion.word_suggestions import SuggestionFilter
from rolecast.syntax.predicates import Lexicon, Predicate
from rolecast.training.fitting import resolve_inventory
from rolecast.training.lemma_matching import LemmaMatcher, lemmatize_text
from rolecast.training.sampling import sample_by_lemma
from rolecast.utils.logging import logger
from rolecast.utils.parallel import Workers

_MAX_SCORED_LEMMAS = 5_000
_MAX_RELATED_WORDS_PER_FRAME = 8
_MIN_RELATED_PROBABILITY = 0.5


@dataclass
class Finding:
    """A problem with one seed.

    Attributes:
        seed: The seed's ID.
        text: Its sentence.
        reason: A description of the problem.
    """

    seed: str
    text: str
    reason: str

    def to_dict(self) -> dict[str, Any]:
        """Return the representation in `check --json`."""
        return {"seed": self.seed, "text": self.text, "reason": self.reason}


@dataclass
class RelatedWord:
    """A corpus lemma that has no seed, but is likely to evoke one of the seeds' frames.

    Attributes:
        word: The lemma.
        frame: The frame.
        sentences: The number of sampled sentences that contain the lemma.
        example: One of those sentences.
    """

    word: str
    frame: str
    sentences: int
    example: str

    def to_dict(self) -> dict[str, Any]:
        """Return the representation in `check --json`."""
        return {
            "word": self.word,
            "frame": self.frame,
            "sentences": self.sentences,
            "example": self.example,
        }


@dataclass
class Findings:
    """The result of `check`.

    Attributes:
        seeds: The number of seeds.
        unusable: The seeds that cannot be trained on or cannot be aligned.
        doubtful: The seeds with a frame or role name that looks misspelled.
        occurrences: The corpus frequency of each predicate, or None without a corpus.
        related: Lemmas to consider for new seeds, grouped by frame.
    """

    seeds: int
    unusable: list[Finding]
    doubtful: list[Finding]
    occurrences: dict[str, int] | None = None
    related: list[RelatedWord] = field(default_factory=list)

    @property
    def missing(self) -> list[str]:
        """The predicates that do not occur in the corpus."""
        return [predicate for predicate, count in (self.occurrences or {}).items() if not count]

    def to_dict(self) -> dict[str, Any]:
        """Return the representation in `check --json`."""
        return {
            "seeds": self.seeds,
            "unusable": [finding.to_dict() for finding in self.unusable],
            "doubtful": [finding.to_dict() for finding in self.doubtful],
            "occurrences": self.occurrences,
            "related": [word.to_dict() for word in self.related],
        }


def check(
    seeds: formats.Data,
    corpus: formats.Data | None = None,
    *,
    frames: str | Path | Inventory | None = None,
    strict: bool = False,
    parser: str | None = None,
    budget: int = DEFAULT_MAX_SENTENCES_PER_LEMMA,
    format: str | None = None,
    seeds_format: str | None = None,
    column: str | None = None,
    workers: int | None = None,
) -> Findings:
    """Find unusable seeds, misspelled names, and predicates that a corpus lacks.

    Args:
        seeds: The annotated sentences: paths, strings in bracket notation or `Sentence` objects.
        corpus: Raw text, treebanks or stores in which to count the predicates.
        frames: An inventory to validate names against, or its path or name.
        strict: Whether each role must be exactly the span of a node.
        parser: The spaCy pipeline for sentences without trees.
        budget: The maximum number of corpus sentences per lemma, or 0 for no limit.
        format: The format of `corpus`. By default it is detected.
        seeds_format: The format of `seeds`. By default it is detected.
        column: The column or field of `corpus` that holds the text.
        workers: The number of processes. The default is one per core.

    Returns:
        The findings. Without a parser for the language, those that require trees are omitted.

    Raises:
        RolecastError: If an option is invalid, or an input cannot be read.
    """
    context = open_alignment_context(
        formats.read_annotated(seeds, format=seeds_format, keep_misaligned=True),
        corpus,
        inventory=resolve_inventory(frames),
        workers=Workers(workers),
        parser=parser,
        strict=strict,
        budget=budget,
        format=format,
        column=column,
    )
    if context.alignment_error:
        logger.info("Skipped the checks that require a parse. %s", context.alignment_error)
    singles = context.seed_set.seeds

    def build_findings(reasons: dict[int, str]) -> list[Finding]:
        return [
            Finding(singles[index].id, singles[index].text, reason)
            for index, reason in sorted(reasons.items())
        ]

    findings = Findings(
        seeds=len(singles),
        unusable=build_findings(_find_unusable_seeds(context)),
        doubtful=build_findings(_find_misspelled_names(singles, context.inventory)),
    )
    if corpus is None:
        return findings
    if context.alignment_error:
        findings.occurrences = _count_lemmas(context, sorted(context.seed_set.lemmas))
    else:
        findings.occurrences = _count_predicates(context)
        findings.related = _find_related_words(context) if context.vectors_pipeline else []
    return findings


def _find_unusable_seeds(context: AlignmentContext) -> dict[int, str]:
    reasons = {} if context.alignment_error else dict(context.seed_graphs.problems)
    for index, seed in enumerate(context.seed_set.seeds):
        messages = (message.removesuffix(".") for _, message in find_misaligned_annotations(seed))
        if reason := next(messages, None) or get_annotation_problem(seed.annotations[0]):
            reasons[index] = reason
    return reasons


def _find_misspelled_names(seeds: list[Sentence], inventory: Inventory | None) -> dict[int, str]:
    """Find names that the inventory lacks or, without one, that differ only in letter case."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    reasons = {}
    for index, seed in enumerate(seeds):
        [annotation] = seed.annotations
        if not (frame := annotation.frame):
            continue
        # The scope of a frame name is "", and that of a role name is its frame.
        for scope, name in [("", frame), *((frame, role.name) for role in annotation.roles)]:
            description = f"role {name} of {scope}" if scope else f"frame {name}"
            if inventory is None:
                first_spelling = spellings[scope].setdefault(name.casefold(), name)
                if first_spelling != name:
                    reasons[index] = f"the {description} is also spelled {first_spelling}"
                continue
            valid_names = inventory[scope].roles if scope else inventory
            if name not in valid_names:
                matches = get_close_matches(name, valid_names, 1)
                hint = f" (did you mean {matches[0]}?)" if matches else ""
                reasons[index] = f"the inventory has no {description}{hint}"
                break
    return reasons


def _count_lemmas(context: AlignmentContext, lemmas: list[str]) -> dict[str, int]:
    """Count the corpus sentences that contain a form of each lemma, without parsing."""
    matcher = LemmaMatcher(lemmas, context.unlabeled.language)
    return sample_by_lemma(context.unlabeled, matcher, 1, context.workers).lemma_counts


def _count_predicates(context: AlignmentContext) -> dict[str, int]:
    """Count parsed occurrences. A count of 0 may be a tagging error, so it is redone by form."""
    lexicon = Lexicon(context.predicates)
    counts = np.zeros(len(lexicon.predicates), np.int64)
    rows = context.parse_matching_rows([predicate.lemma for predicate in lexicon.predicates])
    for graph_batch in context.iter_graph_batches(rows):
        occurrences = find_with_imperatives(lexicon, graph_batch)
        counts += np.bincount(occurrences.predicates, minlength=len(counts))
    pairs = list(zip(lexicon.predicates, counts.tolist(), strict=True))
    missing = sorted({predicate.lemma for predicate, count in pairs if not count})
    form_counts = _count_lemmas(context, missing) if missing else {}
    return {str(predicate): count or form_counts[predicate.lemma] for predicate, count in pairs}


def _find_related_words(context: AlignmentContext) -> list[RelatedWord]:
    """Score the frequent lemmas of a corpus sample against each frame, ignoring their context."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    sampled_rows = sample_rows(context.corpus, DISCOVERY_SAMPLE_SIZE)
    for shard, rows in zip(context.corpus.shards, sampled_rows, strict=True):
        for text in read_table(shard.text_path)["text"].take(rows).to_pylist():
            for lemma in sorted(set(lemmatize_text(text, context.unlabeled.language))):
                counts[lemma] += 1
                examples.setdefault(lemma, text)
    seed_lemmas = context.seed_lemmas
    lemmas = [
        lemma
        for lemma, _ in counts.most_common(_MAX_SCORED_LEMMAS)
        if lemma.isalpha() and lemma not in seed_lemmas
    ]
    if not lemmas:
        return []
    suggester = context.frame_priors.suggester
    word_classes = sorted({predicate.word_class for predicate in context.predicates} | {"VERB"})
    scores = [
        suggester.score_frames([Predicate(lemma, word_class) for lemma in lemmas])
        for word_class in word_classes
    ]
    probabilities = np.exp(np.max(scores, axis=0))
    suggestion_filter, related = SuggestionFilter.from_context(context), []
    for frame, column in zip(suggester.frames, probabilities.T, strict=True):
        if frame in context.seed_set.by_frame:
            rows = np.argsort(-column, kind="stable")[: (column >= _MIN_RELATED_PROBABILITY).sum()]
            admitted = [lemmas[row] for row in rows if suggestion_filter.admits(lemmas[row], frame)]
            related += [
                RelatedWord(lemma, frame, counts[lemma], examples[lemma])
                for lemma in admitted[:_MAX_RELATED_WORDS_PER_FRAME]
            ]
    return related
