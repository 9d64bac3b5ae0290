"""Scheme detection, tag mapping and validation for dependency trees in input files."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from rolecast.data.sentence import MAX_TOKENS
from rolecast.formats.sources import MalformedRecordError

# Relations that are common in one scheme and rare in the others.
_DISTINCTIVE_RELATIONS = {
    "ud": "obj obl iobj cop flat fixed name mwe nmod:poss nmod:tmod nsubj:pass nsubj:cop aux:pass "
    "acl:relcl compound:prt",
    "clearnlp": "pobj prep pcomp attr acomp dative agent npadvmod relcl poss prt oprd",
    "penn": "SBJ PMOD NMOD VC",
    "tiger": "sb nk oa mo oc da mnr pd cj pnc svp ag SB NK OA MO OC DA MNR PD CJ PNC SVP AG",
}
SCHEMES = tuple(_DISTINCTIVE_RELATIONS)
_CLEARNLP_AND_UD_V1_RELATIONS = {"dobj", "nsubjpass", "auxpass"}

# Penn Treebank and STTS tags, tried in order. The prefixes V, N and A also cover other tag sets.
_TAG_PATTERNS = {
    "AUX": r"MD|V[AM](FIN|INF|IMP|PP)",
    "VERB": r"[Vv].*",
    "PROPN": r"NNPS?|NE|NR",
    "NOUN": r"[Nn].*",
    "ADV": r"RB[RS]?|WRB|AD|PROAV|PWAV",
    "ADP": r"IN|TO|RP|APP[RO].*|P",
    "DET": r"[PW]?DT|ART|P\w+AT",
    "ADJ": r"JJ.*|[Aa].*",
    "PART": r"POS|PTK.*",
    "PUNCT": r"\W+|-[LR]RB-|HYPH|PU",
    "PRON": r"WP.?|EX|P.+",
    "CCONJ": r"CC|KON",
    "SCONJ": r"KOU[SI]",
    "NUM": r"CD|CARD",
    "INTJ": r"UH|ITJ",
    "SYM": r"SYM",
    "X": r".*",
}


def detect_scheme(relations: Iterable[str]) -> str:
    """Detect the annotation scheme of dependency trees.

    Args:
        relations: The relation label of each token.

    Returns:
        The entry of `SCHEMES` with the most distinctive relations, or "ud" without evidence.
    """
    counts = Counter(relations)
    votes = {
        scheme: sum(counts[relation] for relation in distinctive_relations.split())
        for scheme, distinctive_relations in _DISTINCTIVE_RELATIONS.items()
    }
    if not any(votes.values()) and counts["ROOT"] and counts.keys() & _CLEARNLP_AND_UD_V1_RELATIONS:
        return "clearnlp"  # UD spells the root relation in lowercase.
    return max(SCHEMES, key=votes.__getitem__)


@lru_cache(maxsize=4096)
def map_to_universal_pos(tag: str, pos: str = "") -> str:
    """Map a treebank tag to a Universal Dependencies part of speech.

    Args:
        tag: The treebank-specific tag.
        pos: A value that takes precedence if it already is a universal part of speech.

    Returns:
        The universal part of speech, or "_" if `tag` is "_".
    """
    for candidate in (pos, tag):
        if candidate in _TAG_PATTERNS or candidate == tag == "_":
            return candidate
    return next(name for name, pattern in _TAG_PATTERNS.items() if re.fullmatch(pattern, tag, re.S))


def validate_heads(heads: list[int]) -> None:
    """Check that every token reaches a root.

    Args:
        heads: The head index of each token, or -1 for a root.

    Raises:
        MalformedRecordError: If there are over `MAX_TOKENS` tokens, a head is out of range, or
            the heads form a cycle.
    """
    token_count = len(heads)
    if token_count > MAX_TOKENS:
        raise MalformedRecordError(
            f"the sentence has over {MAX_TOKENS:,} tokens, the limit. Split it."
        )
    reached_from = [-1] * token_count
    for start in range(token_count):
        index = start
        while index >= 0 and reached_from[index] < 0:
            reached_from[index] = start
            if not -1 <= heads[index] < token_count:
                raise MalformedRecordError(
                    f"the head of token {index + 1} is outside the sentence. Fix it."
                )
            index = heads[index]
        if index >= 0 and reached_from[index] == start:
            raise MalformedRecordError(
                f"token {index + 1} is its own ancestor. Remove the cycle of heads."
            )
