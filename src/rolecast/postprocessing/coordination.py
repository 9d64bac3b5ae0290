"""Several events on one target, in English: gapping and "respectively".

A labeler predicts one annotation for a target. These rules turn it into one for each conjunct,
and reduce seeds with several annotations on a target to the one that the labeler should predict.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rolecast.data.events import collapse_whitespace
from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.postprocessing.dates import is_date_like
from rolecast.postprocessing.english import (
    AUXILIARIES,
    DETERMINERS,
    NUMBER_WORDS,
    PREPOSITIONS,
    has_clause,
    is_past_form,
)
from rolecast.postprocessing.lists import iter_item_runs, iter_separators, split_conjuncts
from rolecast.postprocessing.quantities import parse_quantity

_MAX_TAIL_CHARACTERS = 600
_MAX_PHRASE_WORDS = 8
_AND = re.compile(r"\sand\s")
_RESPECTIVELY = re.compile(r"(?:\s?,)?(?<!\s)\s++\(?respectively\b")
_CLAUSE_END = re.compile(r"[;:—]| (?:when|while|because|after|before|but|which|although|–) ")
_WORD = re.compile(r"\S+")
_AMOUNT_START = re.compile(r"[A-Z]{0,3}[$£€¥][0-9]|[0-9][0-9.,]*(?:%|\s+per\s?cent)")
_VALUE_START = re.compile(
    rf"{_AMOUNT_START.pattern}|(?:last|this|next)\s+(?:year|month|week|quarter)|yesterday|today"
)
_QUALIFIERS = ("only", "just", "nearly", "almost", "than", "another", "roughly", "some", "further")
_SHARED_SUFFIX = re.compile(r"(?:[mb]illion|thousand|per\s?cent|%)")


class _Phrase(NamedTuple):
    """A noun phrase of a conjunct.

    Attributes:
        preposition: Its preposition, or "".
        start: The start offset of the preposition.
        body_start: The start offset of the words after the preposition.
        end: The exclusive end offset.
        words: The words after the preposition.
        kind: "date", "amount", "name" or "other".
    """

    preposition: str
    start: int
    body_start: int
    end: int
    words: list[str]
    kind: str


# The phrases of a conjunct, by the index of their counterparts in the first conjunct.
_Alignment = dict[int, _Phrase]
_SUBJECT_INDEX = -1


def split_events(sentence: Sentence) -> Sentence:
    """Give each event its own annotation where one word heads several.

    Args:
        sentence: A labeled sentence.

    Returns:
        A copy in which "rose 3% in May and 5% in June" has two annotations on "rose".
    """
    if not _AND.search(sentence.text):
        return sentence
    annotations = [
        replace(annotation, roles=tuple(sorted(roles, key=lambda role: role.spans)))
        if roles
        else annotation
        for annotation in sentence.annotations
        for roles in _find_events(sentence, annotation) or [[]]
    ]
    return replace(sentence, annotations=annotations)


def merge_events(sentence: Sentence) -> Sentence:
    """Invert `split_events` for training, where annotations on one target would contradict.

    Args:
        sentence: An annotated sentence.

    Returns:
        A copy with one annotation for each set of coordinated events. Parallel lists become whole
        fillers, and of gapped events the first remains.
    """
    groups: dict[tuple[str, tuple[Span, ...], bool], list[Annotation]] = {}
    for annotation in sentence.annotations:
        key = annotation.frame, annotation.target, annotation.is_predicted
        groups.setdefault(key, []).append(annotation)
    if len(groups) == len(sentence.annotations) or not _AND.search(sentence.text):
        return sentence
    annotations = []
    for group in groups.values():
        merged = _merge_group(sentence.text, group) if len(group) > 1 else None
        # A fully annotated corpus has its own conventions, unless the rules reproduce them.
        if merged and sentence.is_fully_annotated:
            merged = merged if len(_find_events(sentence, merged)) == len(group) else None
        annotations += [merged] if merged else group
    return replace(sentence, annotations=annotations)


def _merge_group(text: str, group: list[Annotation]) -> Annotation | None:
    fillers = [{(role.spans, role.name): role for role in each.overt_roles} for each in group]
    own_fillers = [sorted(own.keys() - set(fillers[0]).intersection(*fillers)) for own in fillers]
    if not all(own_fillers) or any(annotation.heads_only for annotation in group):
        return None
    first = group[own_fillers.index(min(own_fillers))]
    union = {key: role for own in fillers for key, role in own.items()}
    roles = list(first.roles)
    for items in iter_item_runs(text, replace(first, roles=tuple(union.values()))):
        if not all(item in first.roles for item in items) and any(item in roles for item in items):
            whole = replace(items[0], spans=((items[0].spans[0][0], items[-1].spans[0][1]),))
            roles = [*(role for role in roles if role not in items), whole]
    return replace(first, roles=tuple(roles))


def _find_events(sentence: Sentence, annotation: Annotation) -> list[list[Role]]:
    """Return the roles of each event, or [] if the annotation is one event."""
    roles = sorted(annotation.overt_roles, key=lambda role: role.spans)
    if annotation.heads_only or len(roles) < 2:
        return []
    if "respectively" in sentence.text and (match := _RESPECTIVELY.search(sentence.text)):
        return _pair_lists(sentence.text, annotation, match.span())
    return _split_gapped_event(sentence, annotation, roles)


def _pair_lists(text: str, annotation: Annotation, adverb: Span) -> list[list[Role]]:
    """Pair the items of the lists that "respectively" relates."""
    lists = list(iter_item_runs(text, annotation))
    shared = []
    for role in annotation.overt_roles:
        start, end = role.spans[0][0], role.spans[-1][1]
        if any(role in items for items in lists) or adverb[0] <= start < end <= adverb[1] + 1:
            continue
        # The last list ends at the adverb, even if the labeler stopped before or after it.
        is_last = annotation.target[-1][1] <= start < adverb[0] and not any(
            start < other.spans[0][0] < adverb[0] for other in annotation.overt_roles
        )
        spans = split_conjuncts(text, (start, adverb[0] if is_last else end))
        if len(spans) > 1 and len(role.spans) == 1 and _are_independent(text, spans):
            lists.append([replace(role, spans=(span,)) for span in spans])
        else:
            shared.append(role)
    ends = [annotation.target[-1][1], *(items[-1].spans[0][1] for items in lists)]
    if len(lists) < 2 or len(set(map(len, lists))) > 1 or adverb[0] not in ends:
        return []
    return [[*items, *shared] for items in zip(*lists, strict=True)]


def _are_independent(text: str, spans: list[Span]) -> bool:
    """Rule out clauses, and "3 and 5 million", whose first item would get a wrong value."""
    first, last = text[slice(*spans[0])], text[slice(*spans[-1])]
    has_shared_suffix = _SHARED_SUFFIX.search(last) and first[-1].isdigit()
    items = [text[start:end].split() for start, end in spans]
    return not has_shared_suffix and all(
        words and not (is_past_form(words[0]) or has_clause(words[1:])) for words in items
    )


def _split_gapped_event(
    sentence: Sentence, annotation: Annotation, roles: list[Role]
) -> list[list[Role]]:
    """Split "bought a stove for $900 and a fridge for $650", whose conjuncts are parallel."""
    text, target_end = sentence.text, annotation.target[-1][1]
    spans = _find_conjuncts(text, target_end) if roles[-1].spans[0][0] >= target_end else []
    conjuncts: list[list[_Phrase]] = []
    for span in reversed(spans):  # the last conjunct rules out most sentences
        phrases = _split_phrases(text, span, min_count=1 if span is spans[0] else 2)
        if not phrases:
            return []
        conjuncts.insert(0, phrases)
    target_word = text[slice(*annotation.target[0])].partition(" ")[0].lower()
    if not conjuncts or any(_may_start_with_verb(each[0], target_word) for each in conjuncts[1:]):
        return []
    first = conjuncts[0]
    alignments = [dict(enumerate(first)), *(_align(first, each) for each in conjuncts[1:])]
    if any(len(alignment) < 2 for alignment in alignments[1:]):
        return []
    starts = {phrases[0].start for phrases in conjuncts[1:] if phrases[0].kind == "other"}
    if any(other.target[0][0] in starts for other in sentence.annotations):
        return []
    templates = _find_templates(alignments, roles, annotation.target[0][0], text)
    events = [_build_roles(alignment, templates, roles) for alignment in alignments]
    if subject := templates.get(_SUBJECT_INDEX):
        events[0].append(subject[0])
    elif any(_SUBJECT_INDEX in alignment for alignment in alignments):
        return []
    if any(len({role.name for role in event}) < 2 for event in events):
        return []
    end = max(phrase.end for phrase in alignments[-1].values())
    outer_roles = [role for role in roles if not target_end <= role.spans[-1][0] < end]
    for event in events:
        names = {role.name for role in event}
        event += [role for role in outer_roles if role.name not in names]
    return events


def _find_conjuncts(text: str, start: int) -> list[Span]:
    """Split the words after a target as "A, B and C", where C ends at the next separator."""
    if text.find("and", start) < 0 or len(text) - start > _MAX_TAIL_CHARACTERS:
        return []
    clause_end = _CLAUSE_END.search(text, start)
    end = clause_end.start() if clause_end else len(text.rstrip().rstrip('"”').rstrip(".!? "))
    spans, is_last = [], False
    for separator in iter_separators(text, (start, end)):
        spans.append((start, separator.start()))
        if is_last:
            return spans
        start, is_last = separator.end(), separator.lastgroup == "conjunction"
    return [*spans, (start, end)] if is_last else []


def _split_phrases(text: str, span: Span, min_count: int) -> list[_Phrase]:
    """Split a conjunct into at least `min_count` phrases, or return [] if it has another form."""
    if has_clause(text[slice(*span)].split()):
        return []
    groups: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(text, *span):
        if not groups or _starts_phrase(text, word, groups[-1][-1][0]):
            groups.append([])
        groups[-1].append(word)
    if len(groups) < min_count:
        return []
    phrases = []
    for group in groups:
        has_preposition = len(group) > 1 and group[0][0] in PREPOSITIONS
        body = group[has_preposition:]
        words = [word[0] for word in body]
        if len(words) > _MAX_PHRASE_WORDS or words[-1] in PREPOSITIONS or group[0][0] == "between":
            return []
        preposition = group[0][0] if has_preposition else ""
        offsets = group[0].start(), body[0].start(), group[-1].end()
        phrases.append(_Phrase(preposition, *offsets, words, _classify_phrase(words)))
    return phrases


def _starts_phrase(text: str, word: re.Match[str], previous: str) -> bool:
    if previous in PREPOSITIONS or previous in _QUALIFIERS or previous in DETERMINERS:
        return False
    return bool(
        (word[0] in PREPOSITIONS and word[0] != "of")
        or (word[0] in DETERMINERS and previous[0].isupper())
        or _VALUE_START.match(text, word.start())
    )


def _classify_phrase(words: list[str]) -> str:
    phrase = " ".join(words)
    if is_date_like(phrase):
        return "date"
    if _AMOUNT_START.search(phrase) or (len(words) == 1 and parse_quantity(phrase)):
        return "amount"
    return "name" if words[0][0].isupper() else "other"


def _may_start_with_verb(phrase: _Phrase, target_word: str) -> bool:
    """Test whether a conjunct's first word may be a verb in the same form as the target."""
    word = phrase.words[0]
    is_closed_class = word in DETERMINERS or word in NUMBER_WORDS or not word.islower()
    if phrase.preposition or is_closed_class or phrase.kind != "other":
        return False
    if word.endswith("ing") or word in ("later", "again", "now", "once") or word.endswith("ly"):
        return True
    return not is_past_form(target_word) and word.endswith("s") == target_word.endswith("s")


def _align(first: list[_Phrase], other: list[_Phrase]) -> _Alignment:
    """Match a prefix of `other` with phrases of `first` that have the same form, in order."""

    def find_counterpart(phrase: _Phrase, start: int) -> int | None:
        for index, candidate in enumerate(first[start:], start):
            # A value may omit the preposition: "by 3% in May and 5% in June".
            is_elided = not phrase.preposition and phrase.kind in ("date", "amount")
            has_same_form = is_elided or candidate.preposition == phrase.preposition
            if has_same_form and _are_compatible(candidate, phrase):
                return index
        return None

    def match_prefix(phrases: list[_Phrase]) -> Iterator[tuple[int, _Phrase]]:
        index: int | None = -1
        for phrase in phrases:
            if index is None or (index := find_counterpart(phrase, index + 1)) is None:
                return
            yield index, phrase

    alignment = dict(match_prefix(other))
    if len(alignment) < 2 and not other[0].preposition and other[0].kind in ("name", "other"):
        # In "Sales rose 3% and profits 5%", the second conjunct has its own subject.
        alignment = dict(match_prefix(other[1:]))
        is_complete = len(alignment) == len(first) == len(other) - 1
        if not is_complete or (other[1].preposition and other[1].kind not in ("date", "amount")):
            return {}
        alignment[_SUBJECT_INDEX] = other[0]
    return alignment if len(first) - 1 in alignment else {}


def _are_compatible(first: _Phrase, second: _Phrase) -> bool:
    has_determiner = second.words[0] in DETERMINERS or first.words[0] in DETERMINERS
    are_entities = {first.kind, second.kind} == {"name", "other"} and has_determiner
    return first.kind == second.kind or are_entities


def _find_templates(
    alignments: list[_Alignment], roles: list[Role], target_start: int, text: str
) -> dict[int, tuple[Role, bool]]:
    """Find the role that starts at each aligned phrase, and whether it includes the preposition."""
    roles_by_start = {role.spans[0][0]: role for role in roles}
    templates: dict[int, tuple[Role, bool]] = {}
    for alignment in alignments:
        for index, phrase in alignment.items():
            role = roles_by_start.get(phrase.start) or roles_by_start.get(phrase.body_start)
            if role and index != _SUBJECT_INDEX:
                templates.setdefault(index, (role, role.spans[0][0] == phrase.start))
    if any(_SUBJECT_INDEX in alignment for alignment in alignments):
        for role in roles:
            end = role.spans[-1][1]
            words = collapse_whitespace(text[role.spans[0][0] : end])
            is_subject = end <= target_start and words not in AUXILIARIES
            if is_subject and AUXILIARIES.issuperset(text[end:target_start].split()):
                templates[_SUBJECT_INDEX] = role, True
    return templates


def _build_roles(
    alignment: _Alignment, templates: dict[int, tuple[Role, bool]], roles: list[Role]
) -> list[Role]:
    """Label the phrases of a conjunct. One without a role may continue the previous filler."""
    event: list[Role] = []
    for index, phrase in sorted(alignment.items()):
        if index in templates:
            role, has_preposition = templates[index]
            start = phrase.start if has_preposition else phrase.body_start
            event.append(replace(role, spans=((start, phrase.end),)))
        elif (
            event
            and event[-1].spans[0][1] + 1 == phrase.start
            and any(role.spans[0][0] < phrase.start < role.spans[0][1] for role in roles)
        ):
            event[-1].spans = ((event[-1].spans[0][0], phrase.end),)
    return event
