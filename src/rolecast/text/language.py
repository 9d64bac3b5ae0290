"""Identification of English text, which decides whether English parsers and models apply."""

import math
import re
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any

_MAX_TEXTS_READ = 10_000
_MAX_SAMPLE_SIZE = 200
_MAX_TEXT_CHARACTERS = 500
_ENGLISH_FUNCTION_WORD = re.compile(r"\b(?:[Tt]he|and|with|that|from|[Tt]his|[Tt]hey|were|which)\b")
_IGNORED_LANGUAGES = ("en", "pcm", "zxx")  # English, Nigerian Pidgin, and "no language"
# Terse English scores slightly below some other language. Foreign text scores far below.
_MIN_SAMPLE_MARGIN = -1.5
_FOREIGN_TEXT_MARGIN = -3.5


def is_english(texts: Iterable[str]) -> bool:
    """Decide from a sample whether texts are English.

    Args:
        texts: The texts. At most the first 10,000 are consumed.

    Returns:
        Whether at least two thirds of the texts are English. True if no text has a letter.
    """
    distinct = dict.fromkeys(text[:_MAX_TEXT_CHARACTERS] for text in islice(texts, _MAX_TEXTS_READ))
    alphabetic = [text for text in distinct if any(map(str.isalpha, text))]
    sample = alphabetic[:: len(alphabetic) // _MAX_SAMPLE_SIZE + 1]
    # Function words identify most English prose, which avoids loading the model.
    english_count = sum(bool(_ENGLISH_FUNCTION_WORD.search(text)) for text in sample)
    if 3 * english_count >= 2 * len(sample):
        return True
    foreign_count = sum(_compute_english_margin(text) < _FOREIGN_TEXT_MARGIN for text in sample)
    if 3 * foreign_count > len(sample):
        return False
    return _compute_english_margin(" ".join(sample)) > _MIN_SAMPLE_MARGIN


def _compute_english_margin(text: str) -> float:
    """Return the log-odds of English against the best other language, normalized for length."""
    scores: dict[str, float] = dict(_load_identifier().rank(text))
    runner_up = max(score for code, score in scores.items() if code not in _IGNORED_LANGUAGES)
    byte_count = len(" ".join(set(text.split())).encode(errors="replace"))
    return (scores["en"] - runner_up) / math.sqrt(byte_count)


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
