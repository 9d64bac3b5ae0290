"""Restricting the words that `check` and `discover=True` suggest to the seeds' meaning."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Self

from rolecast.data.sentence import Sentence
from rolecast.expansion.context import AlignmentContext
from rolecast.labelers.encoder.target_vocabulary import TargetVocabulary
from rolecast.training.lemma_matching import lemmatize_text


@dataclass(frozen=True)
class SuggestionFilter:
    """Which lemmas without seeds may be suggested for which frames.

    Attributes:
        vocabulary: The synonyms and opposites of the seeds. It is empty outside English.
        listed_units: The inventory's pairs of a lemma and a frame, which are always admitted.
        negative_lemmas: The lemmas of the negatives.
    """

    vocabulary: TargetVocabulary
    listed_units: set[tuple[str, str]]
    negative_lemmas: set[str]

    @classmethod
    def from_context(cls, context: AlignmentContext) -> Self:
        """Look up the relatives of the seeds.

        Args:
            context: The seeds, which are parsed, and the inventory.

        Returns:
            The filter.
        """
        seed_set = context.seed_set
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        if seed_set.is_english and not seed_set.is_cross_lingual:
            for predicate, seed in zip(context.predicates, seed_set.seeds, strict=True):
                if frame := seed.annotations[0].frame:
                    counts[frame][predicate.lemma] += 1
        listed_units = {
            (lemma.lower(), name)
            for name, definition in (context.inventory or {}).items()
            for lemma, _ in definition.lexical_units
        }
        negative_lemmas = {
            " ".join(lemmatize_text(sentence.words(negative.target), seed_set.corpus_language))
            for sentence in seed_set.sentences
            for negative in sentence.rejected
        }
        return cls(TargetVocabulary.from_seeds(counts, close=True), listed_units, negative_lemmas)

    def admits(self, lemma: str, frame: str) -> bool:
        """Test whether a lemma may be suggested.

        Args:
            lemma: A lowercase lemma without seeds.
            frame: A frame of the seeds.

        Returns:
            Whether the inventory lists the pair, or the lemma has no negative and may mean what
            the frame's seeds mean.
        """
        if (lemma, frame) in self.listed_units:
            return True
        return lemma not in self.negative_lemmas and self.vocabulary.admits(lemma, frame)

    def drop_inadmissible(self, sentence: Sentence) -> Sentence:
        """Drop the annotations that pair a suggested lemma with a frame that it may not evoke.

        Args:
            sentence: A sentence whose annotations have lemmas without seeds.

        Returns:
            A copy with the remaining annotations.
        """
        annotations = [
            annotation
            for annotation in sentence.annotations
            if self.admits((annotation.lemma or "").lower(), annotation.frame)
        ]
        return replace(sentence, annotations=annotations)
