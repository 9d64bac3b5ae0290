"""Rendering of annotations for terminals and notebooks."""

import re
from collections.abc import Iterator
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rolecast.data.sentence import Annotation, Sentence

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_TARGET_INDEX = -1  # the role index of a target's segments
_TARGET_ANSI_CODE = "1;4"
_ROLE_ANSI_CODES = ("34", "32", "35", "36", "33", "31")
_TARGET_COLOR = "#fde68a"
_ROLE_COLORS = ("#bfdbfe", "#bbf7d0", "#f5d0fe", "#a5f3fc", "#fed7aa", "#fecaca")


def replace_unprintable(text: str) -> str:
    """Make a text safe for terminals and XML.

    Args:
        text: Any text.

    Returns:
        The text with a space for each control character, surrogate and noncharacter.
    """
    return _UNPRINTABLE.sub(" ", text)


def render_annotation(
    sentence: "Sentence", annotation: "Annotation", *, color: bool = False
) -> str:
    """Render one annotation with brackets, for display.

    Args:
        sentence: The annotated sentence.
        annotation: The annotation to render.
        color: Whether to add ANSI color codes.

    Returns:
        One line of text.
    """
    parts = []
    for text, label, role_index in _iter_segments(sentence, annotation):
        part = replace_unprintable(f"[{text}]{label}" if label else text)
        if color and label:
            code = _select_style(role_index, _TARGET_ANSI_CODE, _ROLE_ANSI_CODES)
            part = f"\x1b[{code}m{part}\x1b[0m"
        parts.append(part)
    return "".join(parts)


def render_sentence(sentence: "Sentence", *, color: bool = False) -> str:
    """Render all annotations of a sentence with brackets, for display.

    Args:
        sentence: The sentence to render.
        color: Whether to add ANSI color codes.

    Returns:
        One line for each annotation, or the plain text if there is none.
    """
    lines = [
        render_annotation(sentence, annotation, color=color) for annotation in sentence.annotations
    ]
    return "\n".join(lines) or replace_unprintable(sentence.text)


def render_html(sentence: "Sentence") -> str:
    """Render a sentence for a notebook.

    Args:
        sentence: The sentence to render.

    Returns:
        An HTML paragraph for each annotation, or one with the plain text if there is none.
    """
    paragraphs = [
        "".join(_render_html_segment(*segment) for segment in _iter_segments(sentence, annotation))
        for annotation in sentence.annotations
    ]
    return "".join(
        f'<p dir="auto" style="line-height:2">{paragraph}</p>'
        for paragraph in paragraphs or [escape(sentence.text)]
    )


def _render_html_segment(text: str, label: str, role_index: int) -> str:
    if not label:
        return escape(text)
    color = _select_style(role_index, _TARGET_COLOR, _ROLE_COLORS)
    style = f"background:{color};color:#111;padding:.15em .3em;border-radius:.3em"
    return f'<mark style="{style}">{escape(text)} <small><b>{escape(label)}</b></small></mark>'


def _select_style(role_index: int, target_style: str, role_styles: tuple[str, ...]) -> str:
    if role_index == _TARGET_INDEX:
        return target_style
    return role_styles[role_index % len(role_styles)]


def _iter_segments(
    sentence: "Sentence", annotation: "Annotation"
) -> Iterator[tuple[str, str, int]]:
    """Split the text at span boundaries, and yield each segment's text, label and role index."""
    labeled_spans = [(span, f"*{annotation.frame}", _TARGET_INDEX) for span in annotation.target]
    for role_index, role in enumerate(annotation.overt_roles):
        labeled_spans += [(span, role.name, role_index) for span in role.spans]
    boundaries = {0, len(sentence.text)}.union(*(span for span, _, _ in labeled_spans))
    for start, end in pairwise(sorted(boundaries)):
        covering = [
            (label, index) for span, label, index in labeled_spans if span[0] <= start < span[1]
        ]
        joined_labels = "+".join(label for label, _ in covering)
        yield sentence.text[start:end], joined_labels, covering[0][1] if covering else 0
