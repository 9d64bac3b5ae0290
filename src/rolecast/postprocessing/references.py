"""Referents for the fillers that are pronouns, definite phrases or short names."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

from rolecast.data.sentence import Referent, Role, Sentence
from rolecast.labelers.encoder.bundled import load_bundled_base
from rolecast.labelers.encoder.windows import Window
from rolecast.postprocessing.anaphors import Anaphor, parse_anaphor
from rolecast.postprocessing.antecedent_ranking import (
    ENCODER_RANKER,
    SURFACE_RANKER,
    load_name_lexicon,
    load_ranker,
    pool_mentions,
)
from rolecast.postprocessing.antecedents import Candidate, Discourse
from rolecast.postprocessing.documents import Document
from rolecast.postprocessing.names import Name, is_job_title
from rolecast.text.language import is_english
from rolecast.utils.arrays import FloatArray

# Tuned on GUM's dev documents and on held-out parts of the training data of GUM and GAP.
_MIN_ENCODER_CONFIDENCES = {"he": 0.75, "she": 0.75, "it": 0.55, "they": 0.55}
_MIN_SURFACE_CONFIDENCE = 0.8
_MIN_SUPPORTED_NOUN_CONFIDENCE = 0.45
_MIN_CONCLUSIVE_CONFIDENCE = 0.9
_MIN_PROMISING_CONFIDENCE = 0.08
# Rules have fixed confidences, which are not calibrated.
_CHAIN_LINK_CONFIDENCE = 0.97
_RULE_CONFIDENCE = 0.95
_LANGUAGE_SAMPLE_CHARACTERS = 500

_FILLER = re.compile(
    r"(?:(?P<preposition>(?i:by|to|of|for|with|from|in|into|at|on|upon|against|about|under|over"
    r"|between|among|through|toward|towards|near|as|after|before|behind|without|within))\s+)?"
    r"(?P<core>.+?)(?:\s?['’]s?|\s+(?:him|her|it|them)sel(?:f|ves)|\s+own)?",
    re.DOTALL,
)
_RELATIVE_PRONOUNS = ("who", "whom", "whose", "which", "that", "where")
_BEFORE_RELATIVE_CLAUSE = re.compile(r"[\"”]?\s*(?:\([^()]*\))?,?\s*(?:(?:to|for|with|by|in|at) )?")
# After these words, a relative clause may belong to an earlier noun, or to several.
_AMBIGUOUS_ATTACHMENT = re.compile(
    r"\b(?:of|in|at|from|on|for|near|and|or|[A-Z]\w+,)\s+(?:the\s+)?[\"“]?$"
)
_COORDINATION = re.compile(r",?\s+(?:and|or)\s+(?:the\s+)?[A-Z]|, [A-Z]")
_LOCATIVE_PREPOSITIONS = ("in", "at", "near", "into", "within")


def resolve_references(sentence: Sentence, document: Document, use_encoder: bool) -> Sentence:
    """Give a referent to each filler that stands for a name, where the model is confident.

    Args:
        sentence: A labeled sentence. Text that is not English gets no referents.
        document: Its context, whose current sentence is `sentence`.
        use_encoder: Whether the English encoder decides the hard cases, or they get no referent.

    Returns:
        A copy of `sentence`.
    """
    resolver = _Resolver(document, use_encoder)
    annotations = [
        replace(annotation, roles=tuple(map(resolver.resolve_role, annotation.roles)))
        for annotation in sentence.annotations
    ]
    return replace(sentence, annotations=annotations)


class _Resolver:
    """Resolves the fillers of one sentence. It keeps no state from one sentence to the next."""

    def __init__(self, document: Document, use_encoder: bool) -> None:
        self._document = document
        self._use_encoder = use_encoder
        self._offset, self._text = document.recent[-1]
        self._referents: dict[Anaphor, Referent | None] = {}
        self._encoded_windows: dict[tuple[int, int], Window] = {}

    @cached_property
    def _discourse(self) -> Discourse:
        return Discourse(self._document, load_name_lexicon())

    @cached_property
    def _is_english(self) -> bool:
        context = " ".join(segment.text for segment in self._document.recent[-5:])
        return is_english([context[-_LANGUAGE_SAMPLE_CHARACTERS:]])

    def resolve_role(self, role: Role) -> Role:
        filler = _FILLER.fullmatch(self._text, *role.spans[0]) if len(role.spans) == 1 else None
        if not filler:
            return role
        phrase, start = filler["core"], self._offset + filler.start("core")
        referent = None
        if (anaphor := parse_anaphor(phrase, start)) and anaphor.kind:
            referent = self._resolve_anaphor(anaphor) if self._is_english else None
        elif phrase in _RELATIVE_PRONOUNS:
            referent = self._resolve_relative_pronoun(phrase, start)
        elif not phrase.islower():
            is_locative = (filler["preposition"] or "").lower() in _LOCATIVE_PREPOSITIONS
            referent = self._resolve_short_name(start, start + len(phrase), is_locative)
        return replace(role, referent=referent) if referent and self._is_english else role

    def _create_referent(self, name: Name, confidence: float) -> Referent:
        text = self._discourse.get_text(name.start, name.end)
        return Referent(text, (name.start, name.end), round(confidence, 3))

    def _resolve_short_name(self, start: int, end: int, is_locative: bool) -> Referent | None:
        names = self._discourse.names
        for name in names.get_names(self._document.recent[-1]):
            prefix = self._discourse.get_text(start, name.start)
            if name.end != end or prefix.lower().strip() not in ("", "the"):
                continue
            full_name = names.find_full_name(name)
            # "in Washington" and "the Ford" do not mean George Washington and Henry Ford.
            if (is_locative or prefix) and names.is_person(full_name):
                return None
            return self._create_referent(full_name, _RULE_CONFIDENCE) if full_name != name else None
        return None

    def _resolve_relative_pronoun(self, pronoun: str, start: int) -> Referent | None:
        discourse = self._discourse
        names = discourse.names.get_names(self._document.recent[-1])
        for name in names:
            if name.end > start or name.is_uncertain:
                continue
            if not _BEFORE_RELATIVE_CLAUSE.fullmatch(discourse.get_text(name.end, start)):
                continue
            full_name = discourse.names.find_full_name(name)
            before = discourse.get_text(self._offset, name.start)
            if (pronoun != "where" and _AMBIGUOUS_ATTACHMENT.search(before)) or is_job_title(name):
                return None
            if not pronoun.startswith("who") and discourse.names.is_person(full_name):
                return None
            return self._create_referent(full_name, _RULE_CONFIDENCE)
        return None

    def _resolve_anaphor(self, anaphor: Anaphor) -> Referent | None:
        """Rank the candidates or, if none wins, follow the chain of earlier pronouns."""
        if anaphor not in self._referents:
            referent = self._rank_candidates(anaphor, self._use_encoder)
            link, discount = anaphor, 1.0
            while not referent and (previous := self._discourse.find_chain_link(link)):
                link, discount = previous, discount * _CHAIN_LINK_CONFIDENCE
                is_first = not self._discourse.find_chain_link(link)
                referent = self._rank_candidates(link, self._use_encoder and is_first, discount)
            self._referents[anaphor] = referent
        return self._referents[anaphor]

    def _rank_candidates(
        self, anaphor: Anaphor, use_encoder: bool, discount: float = 1.0
    ) -> Referent | None:
        """Run the encoder only if the surface ranker, which is far cheaper, is undecided."""
        discourse = self._discourse
        if not (candidates := discourse.list_candidates(anaphor)):
            return None
        features = discourse.extract_features(anaphor, candidates)
        name, confidence = _select_entity(candidates, load_ranker(SURFACE_RANKER).predict(features))
        has_rival_noun = discourse.has_person_noun(anaphor, max(name.end, anaphor.start - 200))
        threshold = _MIN_CONCLUSIVE_CONFIDENCE if has_rival_noun else _MIN_SURFACE_CONFIDENCE
        if anaphor.kind in ("it", "they") and discourse.get_text(*anaphor[:2]).islower():
            threshold = math.inf  # Inside a sentence, common nouns are too often the antecedent.
        is_undecided = has_rival_noun or confidence < max(threshold, _MIN_CONCLUSIVE_CONFIDENCE)
        if use_encoder and is_undecided and confidence >= _MIN_PROMISING_CONFIDENCE:
            vectors = pool_mentions(*self._encode_window(anaphor), anaphor, candidates)
            probabilities = load_ranker(ENCODER_RANKER).predict(features, vectors)
            name, confidence = _select_entity(candidates, probabilities)
            threshold = _MIN_ENCODER_CONFIDENCES.get(anaphor.kind, _MIN_CONCLUSIVE_CONFIDENCE)
        if any(discourse.find_noun_evidence(name, anaphor)):
            threshold = _MIN_SUPPORTED_NOUN_CONFIDENCE
        if confidence * discount < threshold or not self._is_acceptable(name, anaphor):
            return None
        return self._create_referent(name, confidence * discount)

    def _encode_window(self, anaphor: Anaphor) -> tuple[Window, int]:
        window, origin = self._discourse.build_window(anaphor)
        if window.words[-1] not in self._encoded_windows:
            load_bundled_base(ENCODER_RANKER).backbone.encode([window])
            self._encoded_windows[window.words[-1]] = window
        return self._encoded_windows[window.words[-1]], origin

    def _is_acceptable(self, name: Name, anaphor: Anaphor) -> bool:
        """Reject a wrong gender, an office, a person for a thing, and part of a group."""
        names = self._discourse.names
        if anaphor.kind in ("he", "she") and names.is_title(name):
            return names.subject_pronoun in ("", anaphor.kind)
        if anaphor.kind in ("he", "she", "person"):
            return not is_job_title(name)
        if anaphor.kind == "they":
            before = self._discourse.get_text(name.start - 9, name.start)
            after = self._discourse.get_text(name.end, name.end + 12)
            if before.endswith((" and ", " and the ")) or _COORDINATION.match(after):
                return False
        return bool(anaphor.noun) or not names.is_person(name)


def _select_entity(candidates: list[Candidate], probabilities: FloatArray) -> tuple[Name, float]:
    """Return the full name with the highest total probability, and that total."""
    totals: Counter[tuple[str, ...]] = Counter()
    best_mentions: dict[tuple[str, ...], Name] = {}
    for probability, (_, full_name) in sorted(
        zip(probabilities[1:].tolist(), candidates, strict=True)
    ):
        totals[full_name.words] += probability
        best_mentions[full_name.words] = full_name
    [(words, total)] = totals.most_common(1)
    return best_mentions[words], total
