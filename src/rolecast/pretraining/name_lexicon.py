"""Counting of the word statistics that name finding and reference resolution use."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from rolecast.postprocessing.anaphors import PRONOUN_KINDS
from rolecast.postprocessing.names import CAPITALIZED_RUN
from rolecast.postprocessing.word_statistics import NameLexicon, WordStatistics

_MIN_COUNT = 3
_MAX_LOG_COUNT = 12
_SUBJECT_WEIGHT = 5  # A pronoun more often refers to a subject than to another preceding name.
_LOWERCASE_WORD = re.compile(r"(?<![\w-])[a-z]+\b")
_NEXT_PRONOUN = re.compile(
    r"(?:[^A-Z\n]{0,100}?)\b(?:(?P<he>[Hh](?:e|is|im|imself))|(?P<she>[Ss]he|[Hh]er(?:self)?)"
    r"|(?P<it>[Ii]t(?:s|self)?)|(?P<they>[Tt]he(?:y|ir|m|mselves)))\b"
)
_MID_SENTENCE = re.compile(r"[\w,] $")
_SUBJECT_CUE = re.compile(r"['’]s\b|,? who\b| (?:was|had|said|wrote|became|took|made|[a-z]+ed)\b")


def build_name_lexicon(documents: Iterable[str]) -> NameLexicon:
    """Count how each word is used in raw text.

    Args:
        documents: English documents, ideally encyclopedic ones of ten million words or more.

    Returns:
        The statistics of the words that occur at least three times.
    """
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in documents:
        counts["lowercase"].update(_LOWERCASE_WORD.findall(text))
        _count_names(text, counts)
    _count_given_names(counts)
    totals = counts["lowercase"] + counts["name"]
    words = sorted(word for word, count in totals.items() if count >= _MIN_COUNT)

    def get_counts(field: str) -> np.ndarray:
        return np.array([counts[field][word] for word in words], np.float32)

    lowercase, name_counts = get_counts("lowercase"), get_counts("name")
    pronoun_counts = sum(map(get_counts, PRONOUN_KINDS))
    columns = {
        "lowercase": lowercase / (lowercase + name_counts + 0.5),
        "frequency": np.log(lowercase + name_counts) / _MAX_LOG_COUNT,
        "given_name": get_counts("given_name") / (get_counts("distinct_name") + 1),
        **{kind: get_counts(kind) / (pronoun_counts + _SUBJECT_WEIGHT) for kind in PRONOUN_KINDS},
    }
    statistics = [
        columns[field] if field in columns else get_counts(field) / (name_counts + 2)
        for field in WordStatistics._fields
    ]
    return NameLexicon(words, np.minimum(np.stack(statistics, 1), 1))


def _count_names(text: str, counts: defaultdict[str, Counter[str]]) -> None:
    given_names: dict[str, str] = {}
    for run in CAPITALIZED_RUN.finditer(text):
        words = [word.rstrip(".,").lower() for word in run[0].split() if not word.islower()]
        before = text[max(0, run.start() - 5) : run.start()]
        is_subject = bool(_SUBJECT_CUE.match(text, run.end()))
        if words and (pronoun := _NEXT_PRONOUN.match(text, run.end())):
            # A bare surname also counts for the given name that introduced it.
            for word in {*words, given_names.get(words[0], words[0])}:
                counts[str(pronoun.lastgroup)][word] += _SUBJECT_WEIGHT if is_subject else 1
        if len(words) in (2, 3):
            given_names.setdefault(words[-1], words[0])
        if not _MID_SENTENCE.search(before):
            continue  # The capital letter of its first word is no evidence of a name.
        counts["name"].update(words)
        counts["phrase"][" ".join(words)] += 1
        if is_subject:
            counts["subject"].update(words)
        if before.endswith((" the ", " in ", " at ")):
            counts["after_article" if before == " the " else "after_locative"].update(words)
            counts["impersonal_phrase"][" ".join(words)] += 1


def _count_given_names(counts: defaultdict[str, Counter[str]]) -> None:
    """Count distinct names, so that a frequent one such as "San Francisco" has little weight."""
    for phrase, count in counts["phrase"].items():
        words = phrase.split()
        counts["distinct_name"].update(words)
        if len(words) in (2, 3) and counts["impersonal_phrase"][phrase] < count / 4:
            is_surname = counts["lowercase"][words[-1]] < counts["name"][words[-1]] / 2
            counts["given_name"][words[0]] += is_surname
