"""Coordinated fillers, such as "tents, stoves and maps", and their items.

The pretrained networks label a list as one span, and find its extent better than that of each
item. So lists in typed seeds are merged for training, and predicted lists are split by rules.
The rules prefer precision: an ambiguous phrase stays whole.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

from rolecast.data.events import collapse_whitespace
from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.postprocessing.dates import is_date_like, parse_date
from rolecast.postprocessing.english import (
    CLAUSE_OPENERS,
    DETERMINERS,
    NUMBER_WORDS,
    PREPOSITIONS,
    PRONOUNS,
    has_clause,
)
from rolecast.postprocessing.quantities import parse_quantity

_MAX_ITEM_WORDS = 8
# Parentheses, quotations and dates are matched first, so that the separators in them are skipped.
_SEPARATOR = re.compile(
    r"(?=[(\"“A-Z,]|\s[,a\s])(?:\([^()]{0,200}\)|\"[^\"]{0,200}\"|“[^“”]{0,200}”"
    r"|[A-Z][a-z.]{2,8}\s+[0-3]?[0-9](?:st|nd|rd|th)?,\s+[0-9]{3,4}\b"
    r"|(?P<conjunction>(?:\s?,)?(?<!\s)\s++(?:and|as well as)\s+)|(?P<comma>\s?,\s+))"
)
_GAP = re.compile(r"\s*,?\s+(?:and|as well as)\s+|\s?,\s+")
_BOTH = re.compile(r"[Bb]oth\s+")
_PARENTHESIS = re.compile(r"\([^()]*\)")
_WORD = re.compile(r"[^\s\"“”]+")
_SINGULAR_VERB = re.compile(r"\s+(?:is|was|has|does)\b")
_FIRM_SUFFIX = re.compile(
    r"(?:Sons?|Daughters?|Co|Company|Partners|Associates|Brothers|Bros|Jr|Sr|Inc|Ltd|LLC|plc)\b"
)
_FIXED_PHRASES = """
    antigua and barbuda, bosnia and herzegovina, trinidad and tobago, kitts and nevis,
    vincent and the grenadines, tomé and príncipe, tome and principe, turks and caicos,
    serbia and montenegro, newfoundland and labrador, jammu and kashmir, wallis and futuna,
    marks and spencer, procter and gamble, barnes and noble, ernst and young, pratt and whitney,
    standard and poor, black and decker, ben and jerry, smith and wesson, dolce and gabbana,
    research and development, mergers and acquisitions, bed and breakfast, fish and chips,
    bread and butter, gin and tonic, rock and roll, rhythm and blues, black and white,
    law and order, track and field, trial and error, back and forth, up and down, now and then,
    more and more, terms and conditions, pros and cons, first and foremost,
    pride and prejudice, war and peace
"""
_FIXED_PHRASE = re.compile(
    "|".join(rf"\b{phrase.strip()}\b" for phrase in _FIXED_PHRASES.split(",")), re.IGNORECASE
)
_US_STATES = """
    Alabama, Alaska, Arizona, Arkansas, California, Colorado, Connecticut, Delaware, Florida,
    Georgia, Hawaii, Idaho, Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Maryland,
    Massachusetts, Michigan, Minnesota, Mississippi, Missouri, Montana, Nebraska, Nevada,
    New Hampshire, New Jersey, New Mexico, New York, North Carolina, North Dakota, Ohio, Oklahoma,
    Oregon, Pennsylvania, Rhode Island, South Carolina, South Dakota, Tennessee, Texas, Utah,
    Vermont, Virginia, Washington, West Virginia, Wisconsin, Wyoming
"""
_OTHER_REGIONS = ("England", "Scotland", "Wales", "Britain", "Ontario", "Quebec", "D.C.", "USA")
_LIST_INTRODUCERS = (
    "both",
    "either",
    "like",
    "unlike",
    "despite",
    "except",
    "between",
    "well",
    "respectively",
    "than",
)
_MEASURE_PARTS = ("year", "month", "week", "day", "hour", "minute", "second", "pound", "ounce")
_VERB_OR_ADVERB = re.compile(r"(?!early$)[a-z]+(?:ly|ing)")
_ADJECTIVE = re.compile(r"[a-z-]+(?:ous|ful|ive|able|ible|less|ical|ly)")
_IRREGULAR_PLURALS = ("children", "men", "women", "people", "sheep", "cattle", "police", "staff")


def split_list(text: str, span: Span) -> list[Span]:
    """Split an English filler into the items that "and" coordinates.

    Args:
        text: The sentence's text.
        span: The filler's offsets in `text`.

    Returns:
        The span of each item, or `[span]` if the filler is not clearly a list. The first item
        keeps the filler's preposition.
    """
    items = split_conjuncts(text, span)
    if len(items) < 2:
        return [span]
    phrase = collapse_whitespace(text[slice(*span)])
    if _FIXED_PHRASE.search(phrase) or (len(items) == 2 and _SINGULAR_VERB.match(text, span[1])):
        return [span]
    words = [_WORD.findall(_PARENTHESIS.sub("", text[start:end])) for start, end in items]
    preposition = words[0].pop(0).lower() if _starts_with_preposition(words[0]) else ""
    if preposition:
        words = [item[1:] if item[:1] == [preposition] else item for item in words]
    if words[0][:1] in (["both"], ["Both"]) and (match := _BOTH.search(text, *items[0])):
        del words[0][0]
        items[0] = match.end(), items[0][1]
    is_quoted = text[span[0] - 1 : span[0]] in ('"', "“") and span[0] > 0
    if is_quoted or preposition == "between" or not all(words) or not _are_separate_items(words):
        return [span]
    return _join_regions(text, items, words)


def split_conjuncts(text: str, span: Span) -> list[Span]:
    """Split a phrase of the form "A, B and C" at its separators, whatever its parts are.

    Args:
        text: The sentence's text.
        span: The phrase's offsets in `text`.

    Returns:
        The span of each part, or `[span]` unless the last separator is the only conjunction.
    """
    start, end = span
    if text.find("and", start, end) < 0 and text.find("as well as", start, end) < 0:
        return [span]
    separators = list(iter_separators(text, span))
    kinds = [match.lastgroup for match in separators]
    if kinds.count("conjunction") != 1 or kinds[-1] != "conjunction":
        return [span]
    offsets = [start, *(offset for match in separators for offset in match.span()), end]
    items = list(zip(offsets[::2], offsets[1::2], strict=True))
    return items if all(item_start < item_end for item_start, item_end in items) else [span]


def iter_separators(text: str, span: Span) -> Iterator[re.Match[str]]:
    """Find the commas and conjunctions outside parentheses, quotations and dates.

    Args:
        text: The sentence's text.
        span: The offsets to search.

    Returns:
        An iterator of matches, whose `lastgroup` is "comma" or "conjunction".
    """
    return (match for match in _SEPARATOR.finditer(text, *span) if match.lastgroup)


def split_lists(sentence: Sentence) -> Sentence:
    """Give each item of a predicted list its own role.

    Args:
        sentence: A labeled sentence.

    Returns:
        A copy of `sentence`. The items of a list inherit its confidence.
    """

    def iter_items(role: Role) -> Iterator[Role]:
        if len(role.spans) != 1:
            yield role
            return
        for item in split_list(sentence.text, role.spans[0]):
            yield replace(role, spans=(item,))

    annotations = [
        replace(
            annotation, roles=tuple(item for role in annotation.roles for item in iter_items(role))
        )
        for annotation in sentence.annotations
    ]
    return replace(sentence, annotations=annotations)


def merge_lists(sentence: Sentence) -> Sentence:
    """Invert `split_lists` for training.

    Args:
        sentence: An annotated sentence.

    Returns:
        A copy in which each list that `split_lists` would restore is one filler, unless it is
        part of a larger phrase, as in "a solution of A and B".
    """
    annotations = []
    for annotation in sentence.annotations:
        roles = list(annotation.roles)
        for items in iter_item_runs(sentence.text, annotation):
            span = items[0].spans[0][0], items[-1].spans[0][1]
            is_restored = split_list(sentence.text, span) == [item.spans[0] for item in items]
            if is_restored and _is_whole_argument(sentence.text, annotation, span):
                roles[roles.index(items[0])] = replace(items[0], spans=(span,))
                roles = [role for role in roles if role not in items[1:]]
        annotations.append(replace(annotation, roles=tuple(roles)))
    return replace(sentence, annotations=annotations)


def count_list_styles(sentences: Iterable[Sentence]) -> tuple[int, int]:
    """Count the two ways of annotating a list.

    Args:
        sentences: Annotated sentences.

    Returns:
        The number of lists that have a filler for each item, and of those that are one filler.
    """
    split_count = whole_count = 0
    for sentence in sentences:
        for annotation in sentence.annotations:
            if not annotation.heads_only:
                split_count += sum(1 for _ in iter_item_runs(sentence.text, annotation))
                whole_count += sum(
                    len(split_list(sentence.text, role.spans[0])) > 1
                    for role in annotation.overt_roles
                )
    return split_count, whole_count


def iter_item_runs(text: str, annotation: Annotation) -> Iterator[list[Role]]:
    """Find the lists of which each item is a filler.

    Args:
        text: The sentence's text.
        annotation: One of its annotations.

    Yields:
        Two or more fillers of one role, with only a comma or "and" between each and the next.
    """
    roles = sorted(annotation.overt_roles, key=lambda role: role.spans)
    for is_run, pairs in groupby(pairwise(roles), lambda pair: _are_adjacent_items(text, *pair)):
        if is_run:
            first_items, second_items = zip(*pairs, strict=True)
            yield [first_items[0], *second_items]


def _is_whole_argument(text: str, annotation: Annotation, span: Span) -> bool:
    """Test that at most a preposition parts `span` from the previous label or the text's start."""
    spans = [*annotation.target, *(each for role in annotation.overt_roles for each in role.spans)]
    previous_end = max((end for _, end in spans if end <= span[0]), default=0)
    words = text[previous_end : span[0]].replace(",", " ").lower().split()
    return len(words) <= 1 and PREPOSITIONS.issuperset(words)


def _are_adjacent_items(text: str, first: Role, second: Role) -> bool:
    return (
        first.name == second.name
        and len(first.spans) == len(second.spans) == 1
        and _GAP.fullmatch(text, first.spans[0][1], second.spans[0][0]) is not None
    )


def _are_separate_items(items: list[list[str]]) -> bool:
    """Test that the items are parallel phrases that share no determiner, head or modifier."""
    *others, last = items
    phrases = [" ".join(item) for item in items]
    if (
        not all(map(_is_noun_phrase, items))
        or all(_ADJECTIVE.fullmatch(item[-1]) for item in items)
        or any(_FIRM_SUFFIX.match(phrase) for phrase in phrases[1:])
        or len(set(phrases)) < len(phrases)
        or (others[-1][-1] in ("hundred", "thousand") and _is_numeral(last[0]))
    ):
        return False
    are_values = [is_date_like(phrase) or parse_quantity(phrase) is not None for phrase in phrases]
    if all(are_values) or any(
        is_value and not _is_count(item) for item, is_value in zip(items, are_values, strict=True)
    ):
        return all(are_values) and _are_complete_values(items)
    # In "the history of France and Spain", the conjunction may belong to the inner phrase.
    has_prepositions = [not PREPOSITIONS.isdisjoint(item) for item in items]
    are_parallel = all(has_prepositions) and all(map(_has_determiner, items))
    if any(has_prepositions[:-1]) and not (are_parallel or all(map(_is_indefinite, items))):
        return False
    if len(items) > 2 and _is_name(items[0]) != _is_name(items[1]) and _has_apposition(items):
        return False
    if _has_determiner(last):
        return True
    if _has_determiner(items[0]):
        return _has_own_head(others[-1], last)
    if len(last) > 1 and any(len(item) == 1 for item in others):
        # "red and white wines" and "Pierre and Marie Curie" share their last word.
        return (
            _is_plural(others[-1])
            or (len(items) > 2 and _is_name(last) and all(map(_is_name, others)))
            or others[-1][0].lower() in PRONOUNS
        )
    if len(items) == 2 and len(items[0]) > 1 and items[0][-1].islower() and not _is_plural(last):
        return len(last) > 1  # "reduce weight and absorption" shares its first word
    return not has_prepositions[-1]


def _is_noun_phrase(words: list[str]) -> bool:
    """Rule out clauses, verb phrases, and phrases that introduce a list of their own."""
    if len(words) == 1 and words[0].lower() in PRONOUNS:
        return True
    has_object = any(
        word in DETERMINERS and previous not in PREPOSITIONS for previous, word in pairwise(words)
    )
    return not (
        len(words) > _MAX_ITEM_WORDS
        or has_object
        or has_clause(words)
        or words[0].lower() in CLAUSE_OPENERS
        or _starts_with_preposition(words)
        or (len(words) > 1 and _VERB_OR_ADVERB.fullmatch(words[0]))
        or any(
            word.lower() in _LIST_INTRODUCERS or word.endswith((":", ";", "-")) for word in words
        )
    )


def _are_complete_values(items: list[list[str]]) -> bool:
    """Test that no date or amount relies on another, as in "May and June 1990"."""
    has_years = [parse_date(" ".join(item)) is not None for item in items]
    if any(has_years):
        return all(has_years)
    units = [
        item[-1]
        for item in items
        if len(item) == 2 and item[-1].removesuffix("s") in _MEASURE_PARTS
    ]
    if len(set(units)) == len(items):  # "2 hours and 5 minutes" is one amount
        return False
    # "3 and 5 million" and "3 and 4 May" share their last word.
    return not any(item[-1][-1].isdigit() or item[-1] in NUMBER_WORDS for item in items[:-1]) or (
        items[-1][-1][-1].isdigit()
    )


def _has_own_head(previous: list[str], last: list[str]) -> bool:
    """Test that a last item without a determiner is no second description of the previous one."""
    if _is_name(last):
        is_description = previous[-1].islower() and all(word[0].isupper() for word in last)
        return is_description or (len(last) == 1 and not _is_plural(last) and len(previous) > 2)
    return _is_plural(last) and (len(last) == 1 or _is_plural(previous))


def _has_apposition(items: list[list[str]]) -> bool:
    """Test for "Ines Varga, the treasurer" or "his brother, Theo" at the start of a list."""
    description = items[1] if _is_name(items[0]) else items[0]
    return _has_determiner(description) or _is_name(items[0])


def _join_regions(text: str, items: list[Span], words: list[list[str]]) -> list[Span]:
    """Keep "Paris, France" together in a list of places."""
    are_regions = [" ".join(item).removeprefix("the ") in _load_regions() for item in words]
    if len(items) == 2 or are_regions[0] or not are_regions[1]:
        return items
    joined = items[:1]
    for index, item in enumerate(items[1:], 1):
        if are_regions[index] and not are_regions[index - 1] and index < len(items) - 1:
            joined[-1] = joined[-1][0], item[1]
        else:
            joined.append(item)
    return joined


def _starts_with_preposition(words: list[str]) -> bool:
    return len(words) > 1 and words[0].lower() in PREPOSITIONS


def _is_numeral(word: str) -> bool:
    return word[0].isdigit() or word.lower().partition("-")[0] in NUMBER_WORDS


def _is_count(words: list[str]) -> bool:
    return len(words) > 1 and _is_numeral(words[0]) and _is_plural(words)


def _is_indefinite(words: list[str]) -> bool:
    return words[0].lower() in ("a", "an") or _is_numeral(words[0])


def _has_determiner(words: list[str]) -> bool:
    return len(words) > 1 and (words[0].lower() in DETERMINERS or _is_numeral(words[0]))


def _is_name(words: list[str]) -> bool:
    return words[-1][0].isupper()


def _is_plural(words: list[str]) -> bool:
    word = words[-1]
    has_suffix = word.endswith("s") and not word.endswith(("ss", "us", "'s", "’s"))
    return word.islower() and (has_suffix or word in _IRREGULAR_PLURALS)


@cache
def _load_regions() -> frozenset[str]:
    from babel import Locale

    states = map(str.strip, _US_STATES.split(","))
    return frozenset((*Locale("en").territories.values(), *states, *_OTHER_REGIONS))
