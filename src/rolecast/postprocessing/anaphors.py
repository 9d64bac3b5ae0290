"""The English pronouns and definite phrases that can stand for a name."""

# ruff: noqa: SIM905

import re
from typing import NamedTuple

PRONOUN_KINDS = ("he", "she", "it", "they")
NOUN_KINDS = ("organization", "location", "person", "thing")
CASES = ("subject", "object", "possessive", "reflexive")

_PRONOUN_FORMS = {
    "he": ("he", "him", "his", "himself"),
    "she": ("she", "her", "hers", "herself"),
    "it": ("it", "it", "its", "itself"),
    "they": ("they", "them", "their", "themselves"),
}
_PRONOUNS = {
    form: (kind, CASES[forms.index(form)])
    for kind, forms in _PRONOUN_FORMS.items()
    for form in forms
} | {"theirs": ("they", "possessive")}
COMPANY_NOUNS = """company firm corporation business manufacturer maker automaker carmaker
    retailer conglomerate startup""".split()
_NOUNS = {
    "organization": f"""{" ".join(COMPANY_NOUNS)} group bank airline publisher studio label brand
        chain insurer carrier organization organisation agency association foundation institute
        institution university college school club team franchise band party union league
        commission committee council court museum newspaper magazine network""",
    "location": """city town village country nation state province county region island republic
        kingdom empire colony territory district capital river lake park""",
    "person": """president king queen emperor empress prince princess pope senator governor mayor
        minister chancellor judge author writer poet novelist composer singer actor actress artist
        painter director philosopher scientist""",
    "thing": "film movie book novel album song series show game ship treaty act",
}
_NOUN_KINDS = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
_DEFINITE_PHRASE = re.compile(r"(?:[Tt]he|[Tt]his)\s+([A-Za-z][a-z]+)")

_UNGENDERED_NOUNS = """child baby friend cousin partner teacher student colleague doctor successor
    predecessor rival mentor assistant person officer spokesperson"""
_GENDERED_NOUNS = {
    "he": "father son brother husband uncle nephew grandfather grandson stepfather man boy king",
    "she": "mother daughter sister wife aunt niece grandmother granddaughter widow woman girl "
    "queen",
}
PERSON_NOUNS = {
    kind: re.compile(rf"\b(?:{'|'.join([*nouns.split(), *_UNGENDERED_NOUNS.split()])})\b")
    for kind, nouns in _GENDERED_NOUNS.items()
}
"""For "he" and "she", the common nouns that compete with names to be the antecedent."""

PRONOUN = re.compile(
    rf"\b(?:{'|'.join(f'[{form[0]}{form[0].upper()}]{form[1:]}' for form in _PRONOUNS)})\b"
)


class Anaphor(NamedTuple):
    """A pronoun or a definite noun phrase.

    Attributes:
        start: Its start offset in the document.
        end: Its exclusive end offset.
        kind: One of `PRONOUN_KINDS` or `NOUN_KINDS`, or "" for any other noun.
        case: A pronoun's case, which is one of `CASES`, or "".
        noun: The lowercase noun of a phrase, or "".
    """

    start: int
    end: int
    kind: str
    case: str = ""
    noun: str = ""


def parse_anaphor(phrase: str, start: int) -> Anaphor | None:
    """Recognize a third-person pronoun, or a noun after "the" or "this".

    Args:
        phrase: The whole phrase.
        start: Its offset in the document.

    Returns:
        The anaphor, or None if `phrase` has another form.
    """
    end = start + len(phrase)
    if PRONOUN.fullmatch(phrase):
        return Anaphor(start, end, *_PRONOUNS[phrase.lower()])
    if match := _DEFINITE_PHRASE.fullmatch(phrase):
        noun = match[1].lower()
        if match[1] == noun or noun in _NOUN_KINDS:
            return Anaphor(start, end, _NOUN_KINDS.get(noun, ""), noun=noun)
    return None
