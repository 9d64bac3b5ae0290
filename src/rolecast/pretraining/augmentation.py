"""Data augmentation for annotated sentences: letter case, imperatives, stranded prepositions."""

import re
from dataclasses import replace

from rolecast.data.sentence import Role, Sentence, Span

_TITLE_CASE_INITIAL = re.compile(r"(?<![\w'’])(?!(?:a|an|the|of|in|on|to|and|for|n't)\b)[a-z]")
_INFINITIVE_PREFIX = re.compile(r"\b(to|will|must|should|can|could|would|may|'ll) $")
_DETERMINER_AFTER_VERB = re.compile(r"\S+ ((?:the|an?|some|your|his|her|their) )")
_PREPOSITION = re.compile(
    r"about|after|against|at|by|for|from|in|into|of|on|over|through|to|upon|with"
)
_RECASED_FULL_TEXT_INTERVAL = 4
_RECASED_EXEMPLAR_INTERVAL = 10
_STRANDED_REPEAT_COUNT = 4


def add_recased_copies(sentences: list[Sentence]) -> list[Sentence]:
    """Augment full text, which is scarce, with copies in other letter cases.

    Args:
        sentences: Fully annotated sentences.

    Returns:
        `sentences`, followed by a recased copy of every fourth one.
    """
    selected = sentences[::_RECASED_FULL_TEXT_INTERVAL]
    return sentences + [change_case(sentence, index) for index, sentence in enumerate(selected)]


def augment_exemplars(exemplars: list[Sentence]) -> list[Sentence]:
    """Add imperative versions of exemplars, and change the case of every tenth sentence.

    Args:
        exemplars: Sentences with one annotation each.

    Returns:
        The exemplars, followed by the imperatives.
    """
    imperatives = (
        convert_to_imperative(exemplar, drop_determiner=index % 2 == 0)
        for index, exemplar in enumerate(exemplars)
    )
    sentences = [*exemplars, *filter(None, imperatives)]
    for variant, index in enumerate(range(0, len(sentences), _RECASED_EXEMPLAR_INTERVAL)):
        sentences[index] = change_case(sentences[index], variant)
    return sentences


def oversample_stranded(exemplars: list[Sentence]) -> list[Sentence]:
    """Remove stranded prepositions from roles, and oversample these rare exemplars.

    Args:
        exemplars: Sentences with one annotation each.

    Returns:
        The exemplars. Each one that had a stranded preposition has its annotation four times.
    """
    results = []
    for exemplar in exemplars:
        cleaned = remove_stranded_prepositions(exemplar)
        repeat_count = 1 if cleaned == exemplar else _STRANDED_REPEAT_COUNT
        results.append(replace(cleaned, annotations=cleaned.annotations * repeat_count))
    return results


def change_case(sentence: Sentence, variant: int) -> Sentence:
    """Change the letter case of a sentence.

    Args:
        sentence: An annotated sentence.
        variant: Modulo 4, this selects lower case (0), title case (1 and 2) or upper case (3).

    Returns:
        The recased sentence, or `sentence` if recasing would change its length and shift offsets.
    """
    text = sentence.text
    title_case = _TITLE_CASE_INITIAL.sub(lambda letter: letter[0].upper(), text)
    recased = (text.lower(), title_case, title_case, text.upper())[variant % 4]
    return replace(sentence, text=recased) if len(recased) == len(text) else sentence


def convert_to_imperative(sentence: Sentence, *, drop_determiner: bool) -> Sentence | None:
    """Build an imperative from an infinitive target and the roles that follow it.

    Args:
        sentence: A sentence whose first annotation is converted.
        drop_determiner: Whether to omit a determiner that directly follows the verb.

    Returns:
        The imperative, or None if the target is not an infinitive or no role follows it.
    """
    text, annotation = sentence.text, sentence.annotations[0]
    start = annotation.target[0][0]
    roles = [role for role in annotation.overt_roles if role.spans[0][0] >= start]
    if annotation.pos != "VERB" or not roles or not _INFINITIVE_PREFIX.search(text[:start]):
        return None
    end = max(annotation.target[-1][1], *(role.spans[-1][1] for role in roles))
    gap_start = gap_end = end
    determiner = _DETERMINER_AFTER_VERB.match(text, start, end)
    if determiner and drop_determiner and len(annotation.target) == 1:
        gap_start, gap_end = determiner.span(1)

    def map_offset(offset: int) -> int:
        return min(offset, gap_start) + max(0, offset - gap_end) - start

    imperative = replace(annotation, roles=tuple(roles)).map_offsets(map_offset)
    clause = text[start:gap_start] + text[gap_end:end]
    return Sentence(f"{clause[0].upper()[0]}{clause[1:]}.", sentence.id, [imperative])


def remove_stranded_prepositions(sentence: Sentence) -> Sentence:
    """Remove role spans that are a bare preposition, unless the role has no other span.

    FrameNet annotates the `for` of "was paid for" as a span of its role, but it is not a filler.

    Args:
        sentence: An annotated sentence.

    Returns:
        A copy of `sentence` without those spans.
    """

    def is_filler(span: Span) -> bool:
        return not _PREPOSITION.fullmatch(sentence.text, *span)

    def clean_role(role: Role) -> Role:
        return replace(role, spans=tuple(filter(is_filler, role.spans)) or role.spans)

    annotations = [
        replace(annotation, roles=tuple(map(clean_role, annotation.roles)))
        for annotation in sentence.annotations
    ]
    return replace(sentence, annotations=annotations)
