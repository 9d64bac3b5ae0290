"""Normalization of frame and role names, in any script."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from rolecast.utils.logging import logger

_COMBINING_MARKS = "".join(
    character for character in map(chr, range(0x3100)) if unicodedata.category(character)[0] == "M"
)
# `\w` alone would end a word at a combining accent, or at a vowel sign of an Indic script.
WORD_CHARACTER = rf"[\w{_COMBINING_MARKS}]"


@lru_cache(maxsize=1 << 14)
def normalize_name(name: str) -> str:
    """Remove invisible differences between names.

    Args:
        name: A frame, role or column name.

    Returns:
        The name in Unicode NFC, without surrounding whitespace.
    """
    return unicodedata.normalize("NFC", name.strip())


def warn_about_similar_names(names: Iterable[str], kind: str) -> None:
    """Log a warning for names such as `Selling` and `selling.`, which are probably one name.

    Args:
        names: The names to compare.
        kind: What they name, in the plural, such as "frames".
    """
    first_spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        key = unicodedata.normalize("NFKC", name).casefold().replace(" ", "_").rstrip(".")
        first_spelling = first_spellings.setdefault(key, name)
        if first_spelling != name:
            message = "'%s' and '%s' count as two %s. If they are one, use the same spelling."
            logger.warning(message, first_spelling, name, kind)
