"""A quotation of several sentences as one filler."""

from dataclasses import replace

from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.text.quotations import has_several_sentences, iter_quotations


def extend_quotations(sentence: Sentence) -> Sentence:
    """Make a filler that lies in a quotation cover all of it, without the quotation marks.

    Args:
        sentence: A labeled sentence.

    Returns:
        A copy of `sentence`. Annotations whose target is in the quotation are unchanged.
    """
    for quotation in iter_quotations(sentence.text):
        annotations = [
            _extend_filler(sentence.text, annotation, quotation)
            for annotation in sentence.annotations
        ]
        sentence = replace(sentence, annotations=annotations)
    return sentence


def _extend_filler(text: str, annotation: Annotation, quotation: Span) -> Annotation:
    start, end = quotation
    if annotation.heads_only or any(start <= offset < end for offset, _ in annotation.target):
        return annotation
    inner_roles = [
        role
        for role in annotation.overt_roles
        if start <= role.spans[0][0] and role.spans[-1][1] <= end
    ]
    if not inner_roles:
        return annotation
    longest = max(inner_roles, key=_count_characters)
    quoted = text[start + 1 : end - 1]
    content = end - 1 - len(quoted.lstrip()), start + 1 + len(quoted.rstrip().rstrip(",."))
    is_complete = longest.spans[0][0] <= content[0] and longest.spans[-1][1] >= content[1] - 1
    if not (is_complete or has_several_sentences(quoted)):
        return annotation
    roles = tuple(
        replace(role, spans=(content,)) if role is longest else role
        for role in annotation.roles
        if role is longest or role not in inner_roles
    )
    return replace(annotation, roles=roles)


def _count_characters(role: Role) -> int:
    return sum(end - start for start, end in role.spans)
