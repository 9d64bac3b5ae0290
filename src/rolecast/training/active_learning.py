"""Rank sentences by how much a labeler would gain from their review."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, islice, pairwise

from rolecast.data.sentence import Annotation, Sentence
from rolecast.model import Model
from rolecast.training.lemma_matching import LemmaMatcher, detect_language

SENTENCES_PER_ROUND = 1000  # about ten seconds for the default labeler

_TOKEN_PATTERN = re.compile(r"\w+|[^\w\s]")
_NUMBER_PATTERN = re.compile(r"\d+")
_NEAR_TIE_RATIO = 0.95  # a gain this close to the best upper bound is accepted


def suggest_sentences(
    model: Model,
    reviewed: Sequence[Sentence],
    unlabeled: Sequence[Sentence],
    max_sentences: int = SENTENCES_PER_ROUND,
) -> list[Sentence]:
    """Label a sample of sentences, and rank them for review.

    Args:
        model: The current model.
        reviewed: The sentences that have been reviewed so far.
        unlabeled: The remaining sentences, shuffled.
        max_sentences: The maximum number of sentences to label.

    Returns:
        The labeled sentences that are worth reviewing, the most representative first.
    """
    reviewed_targets = [
        sentence.words(annotation.target).lower()
        for sentence in reviewed
        for annotation in sentence.annotations
    ]
    lemmas = sorted({*model.labeler.likely_words(), *reviewed_targets})
    matcher = LemmaMatcher(lemmas, detect_language([sentence.text for sentence in reviewed]))
    # Three quarters match a known lemma, since events may be rare. The rest can find new lemmas.
    rows = range(len(unlabeled))
    matching = (row for row in rows if matcher.find_lemma_indices(unlabeled[row].text))
    matching_rows = set(islice(matching, max_sentences * 3 // 4))
    other_rows = (row for row in rows if row not in matching_rows)
    sampled_rows = [*matching_rows, *islice(other_rows, max_sentences - len(matching_rows))]
    labeled = model.predict([unlabeled[row] for row in sorted(sampled_rows)])
    are_events_rare = 2 * len(matching_rows) <= max(matching_rows, default=0)
    if are_events_rare:
        labeled = [
            sentence
            for sentence in labeled
            if sentence.annotations or matcher.find_lemma_indices(sentence.text)
        ]

    labeled.sort(key=lambda sentence: not sentence.annotations)  # breaks ties
    scores = _score_representativeness(labeled, reviewed)
    return [labeled[row] for row in sorted(range(len(scores)), key=lambda row: -scores[row])]


def score_uncertainty(sentences: Sequence[Sentence], target_counts: Counter[str]) -> list[float]:
    """Score existing predictions for review, where no model is being trained.

    Args:
        sentences: A batch of labeled sentences.
        target_counts: How often each target word occurred in earlier batches. It is updated.

    Returns:
        A priority per sentence, which is high for uncertain predictions on rare target words.
    """
    weights = [
        {
            sentence.words(annotation.target).lower(): _compute_uncertainty(annotation)
            for annotation in sentence.annotations
        }
        for sentence in sentences
    ]
    return _compute_greedy_gains(weights, target_counts, lambda count: 1 / math.sqrt(1 + count))


def _score_representativeness(
    sentences: Sequence[Sentence], reviewed: Sequence[Sentence]
) -> list[float]:
    """Weight n-grams by document frequency, so that outliers score 0.

    The square roots give diminishing returns on frequency, sentence length and repetition.
    """
    sentence_ngrams = [_extract_ngrams(sentence) for sentence in sentences]
    frequencies = Counter(chain(*sentence_ngrams))
    weights = [
        {
            ngram: math.sqrt(frequencies[ngram] / len(ngrams))
            for ngram in ngrams
            if frequencies[ngram] > 1
        }
        for ngrams in sentence_ngrams
    ]
    reviewed_counts = Counter(chain(*map(_extract_ngrams, reviewed)))
    return _compute_greedy_gains(
        weights, reviewed_counts, lambda count: math.sqrt(count + 1) - math.sqrt(count)
    )


def _compute_greedy_gains(
    weights: list[dict[str, float]], counts: Counter[str], discount: Callable[[int], float]
) -> list[float]:
    """Run lazy greedy selection, and return each sentence's marginal gain when it is selected."""

    def compute_gain(row: int) -> float:
        return sum(weight * discount(counts[feature]) for feature, weight in weights[row].items())

    gains = [0.0] * len(weights)
    # A gain never increases, so a stale heap entry is an upper bound.
    heap = [(-compute_gain(row), row) for row, features in enumerate(weights) if features]
    heapq.heapify(heap)
    while heap:
        _, row = heapq.heappop(heap)
        gains[row] = compute_gain(row)
        if heap and gains[row] < -_NEAR_TIE_RATIO * heap[0][0]:
            heapq.heappush(heap, (-gains[row], row))
        else:
            counts.update(weights[row].keys())
    return gains


def _compute_uncertainty(annotation: Annotation) -> float:
    probability = (annotation.confidence or 0) if annotation.is_predicted else 1.0
    return (1 - probability) * math.sqrt(1 + len(annotation.overt_roles))


def _extract_ngrams(sentence: Sentence) -> list[str]:
    """List the distinct unigrams and bigrams, with every number replaced by 0."""
    tokens = _TOKEN_PATTERN.findall(_NUMBER_PATTERN.sub("0", sentence.text.lower()))
    return list(dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens))]))
