"""Parser and serializer for one line of bracket notation.

For example: `[His back]Impactor [thudded]*Impact [on the wall]Impactee.`
"""

import re
from collections import Counter
from typing import NamedTuple

from rolecast.data.names import WORD_CHARACTER, normalize_name
from rolecast.data.offsets import UNSPACED_CHARACTER
from rolecast.data.sentence import Annotation, Negative, Role, Sentence, Span
from rolecast.formats.sources import MalformedRecordError, validate_record_length

MAX_BRACKET_DEPTH = 20

_ROLE_MARKER, _TARGET_MARKER, _NEGATIVE_MARKER = "", "*", "*-"
_TOKEN = re.compile(r"\\(?P<escaped>[\[\]\\#nrts])|\[|\](?P<marker>\*(?:-(?![a-z\d]))?|)")
_BARE_NAME = re.compile(f"{WORD_CHARACTER}+(?:[-.]{WORD_CHARACTER}+)*")
_BRACED_NAME = re.compile(r"\{((?:[^{}]|\{[^{}]*\})*)\}")
_NAME_CONTINUATION = re.compile(rf"[-.]?{WORD_CHARACTER}|\{{")
# A second # separates the filler number from digits in the text.
_FILLER_NUMBER = re.compile(r"#([1-9]\d{0,3})(?:#(?=\d))?")
_UNESCAPES = {"n": "\n", "r": "\r", "t": "\t", "s": " "}
_ESCAPES = str.maketrans(
    {"[": r"\[", "]": r"\]", "\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
)


class _Bracket(NamedTuple):
    span: Span | None  # None for a null instantiation
    marker: str
    name: str
    filler_number: int = 1


def parse_line(line: str, ambiguous_names: set[str] | None = None) -> Sentence:
    """Parse one line of bracket notation.

    Args:
        line: The line.
        ambiguous_names: Collects unbraced names in scripts without spaces, whose end is ambiguous.

    Returns:
        A sentence with at most one annotation, and any negatives.

    Raises:
        MalformedRecordError: If the notation is invalid.
    """
    text, brackets = _extract_brackets(line, set() if ambiguous_names is None else ambiguous_names)
    negative_spans: dict[str, set[Span]] = {}
    other_brackets = []
    for bracket in brackets:
        if bracket.marker == _NEGATIVE_MARKER and bracket.span:
            negative_spans.setdefault(bracket.name, set()).add(bracket.span)
        else:
            other_brackets.append(bracket)
    negatives = [Negative(tuple(sorted(spans)), frame) for frame, spans in negative_spans.items()]
    sentence = Sentence(text, rejected=negatives)
    if other_brackets:
        if negatives and not any(bracket.marker for bracket in other_brackets):
            raise MalformedRecordError("a negative (*-) has no roles. Remove the other brackets.")
        sentence.annotations.append(_build_annotation(other_brackets))
    return sentence


def format_line(text: str, label: Annotation | Negative | None, warnings: Counter[str]) -> str:
    """Serialize one annotation or negative as a line of bracket notation.

    Args:
        text: The sentence's text.
        label: The annotation or negative, or None for the escaped text alone.
        warnings: Counts the spans that are dropped because they cross another span.

    Returns:
        The line.
    """
    brackets = _select_nested(_build_brackets(label), warnings)
    opening_counts = Counter(start for (start, _), _ in brackets)
    closing_brackets: dict[int, list[_Bracket]] = {}
    for (_, end), bracket in reversed(brackets):
        closing_brackets.setdefault(end, []).append(bracket)
    line = ""
    if isinstance(label, Annotation):
        for role in label.roles:
            if not role.spans and role.rank == 1:
                line += "[" + _prepend_closing(_Bracket(None, _ROLE_MARKER, role.name), "")
    # Build from right to left, because the spelling of a name depends on the text after it.
    segment_end = len(text)
    for offset in sorted({*opening_counts, *closing_brackets, 0}, reverse=True):
        line = "[" * opening_counts[offset] + text[offset:segment_end].translate(_ESCAPES) + line
        for bracket in reversed(closing_brackets.get(offset, [])):
            line = _prepend_closing(bracket, line)
        segment_end = offset
    if line.startswith("#"):
        line = "\\" + line
    return re.sub(r"^ | \Z", r"\\s", line)


def _extract_brackets(line: str, ambiguous_names: set[str]) -> tuple[str, list[_Bracket]]:
    """Separate a line into its plain text and its brackets."""
    text, position = "", 0
    open_offsets: list[int] = []
    brackets: list[_Bracket] = []
    while token := _TOKEN.search(line, position):
        text += line[position : token.start()]
        validate_record_length(text)
        position = token.end()
        if token["escaped"]:
            text += _UNESCAPES.get(token["escaped"], token["escaped"])
        elif token[0] == "[":
            open_offsets.append(len(text))
            if len(open_offsets) > MAX_BRACKET_DEPTH:
                raise MalformedRecordError(
                    f"brackets are nested over {MAX_BRACKET_DEPTH} deep, the limit."
                )
        elif not open_offsets:
            raise MalformedRecordError(
                f"the ] at column {token.start() + 1} closes nothing. Add its [, or write \\]."
            )
        else:
            start, marker = open_offsets.pop(), token["marker"]
            words = text[start:]
            name, position = _parse_name(line, position, marker, ambiguous_names)
            if not name and not marker:
                raise MalformedRecordError(
                    f"[{words[:40]}] has no name. Put the role directly after the bracket, as in "
                    "[Mia]Donor, or write \\[ and \\] for brackets that belong to the text."
                )
            filler_number = 1
            if not marker and (match := _FILLER_NUMBER.match(line, position)):
                filler_number, position = int(match[1]), match.end()
            span = len(text) - len(words.lstrip()), start + len(words.rstrip())
            brackets.append(_Bracket(span if words.strip() else None, marker, name, filler_number))
    text += line[position:]
    if open_offsets:
        words = text[open_offsets[-1] :][:30]
        raise MalformedRecordError(
            f"the [ before '{words}' is never closed. Add its ], or write \\[."
        )
    validate_record_length(text)
    return text, brackets


def _parse_name(line: str, start: int, marker: str, ambiguous_names: set[str]) -> tuple[str, int]:
    """Return a bracket's name and its end. A bare name ends where an unspaced script begins."""
    if braced := _BRACED_NAME.match(line, start):
        return normalize_name(braced[1]), braced.end()
    bare = _BARE_NAME.match(line, start)
    if not bare or (marker == _NEGATIVE_MARKER and not bare[0][0].isupper()):
        return "", start
    name = bare[0]
    if unspaced := UNSPACED_CHARACTER.search(name):
        if unspaced.start():
            name = name[: unspaced.start()].rstrip("-.")
        else:
            ambiguous_names.add(normalize_name(name))
    return normalize_name(name), start + len(name)


def _build_annotation(brackets: list[_Bracket]) -> Annotation:
    target = {bracket.span for bracket in brackets if bracket.marker and bracket.span}
    if not target:
        raise MalformedRecordError(
            "no word is marked as the target. Mark it with *, as in [gave]*Giving."
        )
    frames = sorted({bracket.name for bracket in brackets if bracket.marker and bracket.name})
    if len(frames) > 1:
        raise MalformedRecordError(
            f"there are targets of several frames ({', '.join(frames)}). "
            "Write the sentence once for each target."
        )
    filler_spans: dict[tuple[str, int], set[Span]] = {}
    null_roles = []
    for span, marker, name, filler_number in brackets:
        if span and not marker:
            filler_spans.setdefault((name, filler_number), set()).add(span)
        elif not marker:
            null_roles.append(Role(name))
    roles = [Role(name, tuple(sorted(spans))) for (name, _), spans in filler_spans.items()]
    return Annotation(frames[0] if frames else "", tuple(sorted(target)), (*roles, *null_roles))


def _build_brackets(label: Annotation | Negative | None) -> list[_Bracket]:
    if label is None:
        return []
    if isinstance(label, Negative):
        return [_Bracket(span, _NEGATIVE_MARKER, label.frame) for span in label.target]
    brackets = [_Bracket(span, _TARGET_MARKER, label.frame) for span in label.target]
    filler_counts: Counter[str] = Counter()
    for role in label.overt_roles:
        filler_counts[role.name] += 1
        filler_number = filler_counts[role.name]
        brackets += [_Bracket(span, _ROLE_MARKER, role.name, filler_number) for span in role.spans]
    return brackets


def _select_nested(brackets: list[_Bracket], warnings: Counter[str]) -> list[tuple[Span, _Bracket]]:
    """Drop each bracket that crosses an earlier one, and sort the others from the outside in."""
    selected: list[tuple[Span, _Bracket]] = []
    for bracket in brackets:
        assert bracket.span
        start, end = bracket.span
        if any(
            other_start < start < other_end < end or start < other_start < end < other_end
            for (other_start, other_end), _ in selected
        ):
            warnings["span that crosses another, which brackets cannot show"] += 1
        else:
            selected.append((bracket.span, bracket))
    return sorted(selected, key=lambda item: (item[0][0], -item[0][1], item[1].marker))


def _prepend_closing(bracket: _Bracket, suffix: str) -> str:
    """Put a closing bracket and its name before `suffix`, with braces where they are needed."""
    _, marker, name, filler_number = bracket
    if name:
        is_bare = (
            _BARE_NAME.fullmatch(name)
            and not UNSPACED_CHARACTER.search(name)
            and (marker != _NEGATIVE_MARKER or name[0].isupper())
        )
    else:
        is_bare = not suffix.startswith(("-", "*"))
    if not is_bare or _NAME_CONTINUATION.match(suffix):
        name = f"{{{name}}}"
    if filler_number > 1:
        name += f"#{filler_number}"
        if suffix[:1].isdecimal():
            return f"]{name}#{suffix}"
    escape = "\\" if _FILLER_NUMBER.match(suffix) else ""
    return f"]{marker}{name}{escape}{suffix}"
