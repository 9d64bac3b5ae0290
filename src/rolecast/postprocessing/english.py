"""English word classes, for the rules that run without a tagger or a parser."""

import re


def _parse_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


PREPOSITIONS = _parse_words("""
    about above across after against along alongside among amongst around as at before behind below
    beneath beside between beyond by during for from in inside into near of on onto outside over
    since through throughout to toward towards under until upon via with within
""")
DETERMINERS = _parse_words("""
    a an the this these those my your his her its our their another some several many each every no
""")
PRONOUNS = _parse_words("""
    i me my mine myself you your yours yourself yourselves he him his himself she her hers herself
    it its itself we us our ours ourselves they them their theirs themselves this that these those
    who whom whose which what where when there
""")
AUXILIARIES = _parse_words("""
    am is are was were be been being has have had having do does did will would shall should can
    could may might must cannot
""")
CLAUSE_OPENERS = _parse_words("""
    who whom whose which that what where when why how while whereas because although though if
    unless whether but so then thus also not including such i we he she they
""")
NUMBER_WORDS = _parse_words("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
""")
_IRREGULAR_PAST_FORMS = _parse_words("""
    arose ate awoke beat became began begun bent bit blew bore born borne bought bound broke broken
    brought built burnt came cast caught chose chosen cost cut dealt done drank drawn drew driven
    drove dug fallen fed fell felt fled flew flown forgot fought found froze gave given gone got
    grew grown heard held hid hidden hit hung hurt kept knew known laid lay led left lent let lost
    made meant met overcame oversaw overthrew overtook paid put quit ran rang read rebuilt risen
    rode rose said sang sank sat saw seen sent set shed shook shot shown shrank shut slain slept
    slid sold sought spent split spoke spoken spread sprang spun stole stolen stood struck stuck
    sung sunk swam swept swore sworn taken taught thought threw thrown told took tore undertook
    underwent understood went withdrew woke won wore worn written wrote
""")
_PAST_SUFFIX = re.compile(r"(?!hundred$)[a-z-]+[a-z](?<!e)ed|(?:agr|fr|decr|guarant)eed")


def is_past_form(word: str) -> bool:
    """Test whether a word can be a verb's past tense or past participle.

    Args:
        word: A word. A capitalized one is taken for a name.

    Returns:
        Whether it has the regular suffix or is a common irregular form.
    """
    return word in _IRREGULAR_PAST_FORMS or (
        word.endswith("ed") and len(word) > 3 and _PAST_SUFFIX.fullmatch(word) is not None
    )


def has_clause(words: list[str]) -> bool:
    """Test whether a phrase appears to contain a verb or a subordinate clause.

    Args:
        words: The phrase's words.

    Returns:
        True for an auxiliary, a word that opens a clause, or a past form that is no modifier.
    """
    for index, word in enumerate(words):
        if word in AUXILIARIES or word in CLAUSE_OPENERS:
            return True
        if is_past_form(word):
            previous = words[index - 1].lower() if index else ""
            if not (previous in DETERMINERS or previous in NUMBER_WORDS or previous == "of"):
                return True
    return False
