"""Detection of hard wrapping: which line breaks of raw text fall inside a sentence."""

import re
from itertools import pairwise

TERMINATORS = ".!?…؟।։።"
UNSPACED_TERMINATORS = "。！？"
CLOSING_MARKS = re.escape("\"'”’“»«)]」』*_")
# Wikipedia's `[1]` and `[citation needed]`, and superscript footnote numbers.
CITATION = r"(?:\[(?:[\d,–\- ]{1,20}|[a-z]|(?:note|nb) \d+|[a-z ]{3,25}(?:needed|\?))\]|[⁰¹²³⁴-⁹])"

_FULL_LINE_SHARE = 0.7  # of the wrap width; a shorter line ends intentionally
_MIN_EVEN_WIDTH = 30  # characters; shorter lines have similar lengths by coincidence
# Matches after most wrapping line breaks, which then need no call of `find_continuation`.
OBVIOUS_WRAP = rf"(?<=[^\n]{{{_MIN_EVEN_WIDTH}}}[^\n|]\n) *+[a-z][\w ]"
_SENTENCE_END = re.compile(
    rf"[{TERMINATORS}{UNSPACED_TERMINATORS}][{CLOSING_MARKS} ]*+{CITATION}*+$"
)
_SENTENCE_INITIAL = re.compile(rf"\w\w[{TERMINATORS}]\s+(\w)")
_BULLET = re.compile(r"[-*+•◦▪‣·]\s|#{1,6}\s|[|>]|```|[-=*_]{3}")
_ITEM_NUMBER = re.compile(r"\(?(?:\d{1,2}|[a-z])[.)]\s")
_SPEAKER = re.compile(r"\w+: ")
_WORD = re.compile(r"\S{0,30}")
# A page number and running head, which PDF extraction leaves inside a sentence.
_PAGE_BREAK = re.compile(r"\s*+((?:[^\n]{1,80}+\n\s*+){0,3}?)(?=[a-zà-ÿа-я])")
_PAGE_NUMBER = re.compile(r"(?im)^\W*(?:page )?\d{1,4}\b|\b\d{1,4}\W*$")
_PAGE_GAP = re.compile(r"\n[^\S\n]*+\n\s*+(?:[^\n]{1,40}+\n\s*+){1,3}?(?=[a-zà-ÿа-я])")
_MIN_RUN_ON_SHARE = 0.25  # of the line breaks of a wrapped text
_EVEN_LINE_SHARE = 0.8  # of the widest lines, which an evenly wrapped line reaches
# The share of evenly wrapped lines that is required of capitalized and of lowercase text.
_MIN_EVENNESS, _MIN_LOWERCASE_EVENNESS = 0.6, 0.9
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_LINE_BREAK = re.compile(r"\S[^\S\n]*+\n[^\S\n]*+(?=\S)")
_MIN_WRAP_WIDTH, _MIN_PROSE_WIDTH, _MAX_WRAP_WIDTH = 25, 55, 120  # characters
# The share of the longest line that a wrapped line reaches with the next word. The strict one
# applies where only the length suggests wrapping.
_FILLED_SHARE, _STRICT_FILLED_SHARE = 0.55, 0.97
# A comma or a function word, which ends neither a sentence nor a heading.
_OPEN_ENDING = re.compile(
    r"(?:[,;]|\b(?:the|an?|of|to|from|in|on|at|by|for|with|and|or|as|that|than|between|into|its"
    r"|their|is|are|was|were|der|die|das|de[mns]?|eine?[mnrs]?|und|von|mit|für|l[ae]s?|el|et|y))$"
)
# Capitalized words that start a sentence and are seldom part of a name.
SENTENCE_OPENERS = """
    The A An This That These Those It He She We They You I His Her Its Our Their My There Then But
    And However In On At As If When After What Who Why How Nobody Everybody
    Der Die Das Er Sie Es Wir Ich Il Elle Nous Les Los Las
""".split()  # noqa: SIM905


def ends_as_sentence(text: str) -> bool:
    """Return whether a text ends with a terminator, apart from closing marks and citations.

    Args:
        text: The text.
    """
    return bool(_SENTENCE_END.search(text.rstrip()[-30:]))


def estimate_wrap_width(sample: str) -> int:
    """Detect whether a document is hard-wrapped.

    Args:
        sample: The document, or excerpts of it.

    Returns:
        The typical length of a full line, or 0 if the line breaks are intentional.
    """
    if "\n" not in sample:
        return 0
    return _estimate_width_from_lowercase(sample) or _estimate_width_from_line_lengths(sample)


def find_continuation(text: str, start: int, end: int, next_start: int, width: int) -> int | None:
    """Decide whether a sentence of a hard-wrapped document continues after a line break.

    Args:
        text: The document.
        start: The offset at which the sentence starts.
        end: The offset of the line break.
        next_start: The offset of the first non-whitespace character after the break.
        width: The wrap width of the document.

    Returns:
        The offset at which the sentence continues, or None if the break ends it.
    """
    line_start = text.rfind("\n", 0, end) + 1
    line = text[line_start:end].strip()
    next_word = _WORD.match(text, next_start)
    is_full = len(line) + len(next_word[0] if next_word else "") >= _FULL_LINE_SHARE * width
    if line.startswith(("#", "|")) or next_start == len(text):
        return None
    if text.count("\n", end, next_start) > 1 or "\f" in text[end:next_start]:
        return _skip_page_break(text, end) if is_full and not ends_as_sentence(line) else None
    if line.startswith(">") and text[next_start] == ">":
        return next_start if is_full else None
    is_list_item = _BULLET.match(text, start) or _ITEM_NUMBER.match(text, start)
    if _ITEM_NUMBER.match(text, next_start):  # a list item, or a number that ends the sentence
        return next_start if is_full and not is_list_item and not line.endswith(":") else None
    if _BULLET.match(text, next_start):
        return None
    is_whole_line = start >= line_start and not text[line_start:start].strip()
    is_heading = (is_list_item or is_whole_line) and not is_full and not line.endswith(",")
    runs_on = text[next_start].islower() and not (is_whole_line and line[:1].islower())
    return next_start if runs_on or not is_heading else None


def _estimate_width_from_lowercase(sample: str) -> int:
    """Detect wrapping from run-on lines, whose sentence continues in lowercase on the next line."""
    lines = [line.strip() for line in sample.split("\n")]
    break_count = 0
    run_on_lengths = []  # of each run-on line, without and with the next word
    closed_flags = []  # for each paragraph with a run-on line, whether it ends as a sentence
    has_run_on = False
    for line, next_line in pairwise([*lines, ""]):
        if not next_line or _starts_block(next_line):
            if has_run_on:
                closed_flags.append(_closes_paragraph(line))
            has_run_on = False
        elif line and not line.startswith(("#", "|")):
            break_count += 1
            is_lowercase = next_line[0].isalpha() and not next_line[0].isupper()
            if is_lowercase and not _SPEAKER.match(next_line) and not ends_as_sentence(line):
                run_on_lengths.append((len(line), len(line) + len(next_line.partition(" ")[0])))
                has_run_on = True
    run_on_count = len(run_on_lengths)
    if not run_on_count or run_on_count < _MIN_RUN_ON_SHARE * break_count:
        return 0

    run_on_lengths.sort()
    median_width = run_on_lengths[run_on_count // 2][0]
    top_decile_width = run_on_lengths[run_on_count * 9 // 10][0]
    even_count = sum(length >= _EVEN_LINE_SHARE * top_decile_width for _, length in run_on_lengths)
    evenness = even_count / run_on_count if median_width >= _MIN_EVEN_WIDTH else 0
    is_closed = sum(closed_flags) >= len(closed_flags) / 2
    initials = [sample.lstrip()[0], *_SENTENCE_INITIAL.findall(sample)]
    if sum(map(str.islower, initials)) < len(initials) / 2:
        is_wrapped = is_closed or (evenness >= _MIN_EVENNESS and len(initials) > 1)
    else:  # every line of lowercase chat or queries looks like a run-on line
        is_wrapped = is_closed and evenness >= _MIN_LOWERCASE_EVENNESS
    return median_width if is_wrapped else 0


def _estimate_width_from_line_lengths(sample: str) -> int:
    """Detect wrapping in a short text, whose few lines may all start with a name or a number."""
    wrapped_lengths = []
    for paragraph in _PARAGRAPH_BREAK.split(_PAGE_GAP.sub(_remove_page_break, sample).strip()):
        lines = [line.strip() for line in paragraph.split("\n")]
        longest = max(map(len, lines))
        is_closed = _closes_paragraph(lines[-1])
        for line, next_line in pairwise(lines):
            if not line or not next_line or ends_as_sentence(line):
                continue
            next_word = next_line.split(maxsplit=1)[0]
            if not (is_closed and _MIN_WRAP_WIDTH <= longest <= _MAX_WRAP_WIDTH):
                return 0
            is_open = next_word[0].islower() or _OPEN_ENDING.search(line[-20:])
            min_length = (_FILLED_SHARE if is_open else _STRICT_FILLED_SHARE) * longest
            if len(line) + 1 + len(next_word) < min_length or _starts_block(next_line):
                return 0
            if not is_open and next_word.rstrip(",") in SENTENCE_OPENERS:
                return 0
            if _is_mid_sentence(line, next_word):
                wrapped_lengths.append(len(line))
    if not wrapped_lengths:
        return 0
    break_count = sum(1 for _ in _LINE_BREAK.finditer(sample))
    return max(wrapped_lengths) if len(wrapped_lengths) > _MIN_RUN_ON_SHARE * break_count else 0


def _is_mid_sentence(line: str, next_word: str) -> bool:
    """Return whether a full, unpunctuated `line` is part of a sentence rather than a heading."""
    if line.startswith(("#", "|")) or next_word.endswith(":"):
        return False
    if _OPEN_ENDING.search(line[-20:]):
        return line[0].isupper() or not next_word.islower()
    words = line.split()
    is_title_case = not any(word.islower() and len(word) > 4 for word in words)
    is_wide = len(line) + len(next_word) >= _MIN_PROSE_WIDTH
    return is_wide and not (is_title_case or line[0].islower() or line.endswith(":"))


def _remove_page_break(gap: re.Match[str]) -> str:
    return "\n" if "\f" in gap[0] or _PAGE_NUMBER.search(gap[0]) else gap[0]


def _closes_paragraph(line: str) -> bool:
    return line.endswith(":") or ends_as_sentence(line)


def _starts_block(line: str) -> bool:
    return not line[0].isalpha() and bool(_BULLET.match(line) or _ITEM_NUMBER.match(line))


def _skip_page_break(text: str, offset: int) -> int | None:
    gap = _PAGE_BREAK.match(text, offset)
    return gap.end() if gap and ("\f" in gap[0] or _PAGE_NUMBER.search(gap[1])) else None
