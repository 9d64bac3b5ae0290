"""Reader for SRT and WebVTT subtitles, with webvtt-py."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import webvtt

from rolecast.data.sentence import Sentence
from rolecast.formats.documents.extraction import (
    PARAGRAPH_SEPARATOR,
    Marker,
    decode_text,
    read_document_bytes,
    remove_invisible_characters,
    split_document,
    translate_library_errors,
)
from rolecast.formats.sources import Source
from rolecast.text.wrapping import TERMINATORS, UNSPACED_TERMINATORS

_MAX_PAUSE_SECONDS = 3  # within a sentence
_MAX_REPEAT_SECONDS = 0.05  # the duration of a cue that only scrolls the previous line
_MIN_PUNCTUATED_SHARE = 0.05  # of the lines; automatic captions have no punctuation
_TERMINATOR = re.compile(rf"[{TERMINATORS}](?!\w)|[{UNSPACED_TERMINATORS}]")
_SPEAKER_CHANGE = re.compile(r"(?:[-–—](?!\d)|>>)\s*")


class _Line(NamedTuple):
    text: str
    fields: dict[str, str]
    starts_paragraph: bool
    starts_cue: bool


def read_subtitles(source: Source) -> Iterator[Sentence]:
    """Read subtitles, and join the cues that one sentence spans.

    Args:
        source: The file.

    Returns:
        An iterator over the sentences. Each has the start `time` of its first cue in `extra`, and
        the `speaker` if the cue names one.

    Raises:
        UnreadableDocumentError: If the file is too large, malformed or wrongly encoded.
    """
    text = decode_text(read_document_bytes(source), source, "utf-8").lstrip()
    with translate_library_errors(source, "SRT or WebVTT subtitles"):
        format = "vtt" if text.startswith("WEBVTT") else "srt"
        captions = webvtt.from_buffer(text.split("\n"), format=format) if text else webvtt.WebVTT()
    source.warnings[f"malformed subtitle cue ({source.name})"] += max(
        0, sum("-->" in line for line in text.split("\n")) - len(captions)
    )
    lines = list(_iter_lines(captions))
    punctuated_count = sum(bool(_TERMINATOR.search(line.text)) for line in lines)
    is_punctuated = punctuated_count >= _MIN_PUNCTUATED_SHARE * len(lines)
    parts: list[str] = []
    markers: list[Marker] = []
    length = 0
    for line in lines:
        is_boundary = line.starts_paragraph or (line.starts_cue and not is_punctuated)
        separator = "" if not parts else PARAGRAPH_SEPARATOR if is_boundary else " "
        markers.append((length, line.fields))
        parts.append(separator + line.text)
        length += len(parts[-1])
    return split_document(source, "".join(parts).split(PARAGRAPH_SEPARATOR), markers)


def _iter_lines(captions: webvtt.WebVTT) -> Iterator[_Line]:
    """Yield each line once, although scrolling captions repeat it in the next cue."""
    previous_line, previous_speaker, previous_end = "", None, 0.0
    for caption in captions.captions:
        start, end = _get_seconds(caption.start_time), _get_seconds(caption.end_time)
        lines = remove_invisible_characters(caption.text).split("\n")
        lines = list(filter(None, map(str.strip, lines)))
        is_scrolling = start <= previous_end and (
            len(lines) > 1 or end - start <= _MAX_REPEAT_SECONDS
        )
        if is_scrolling and lines[:1] == [previous_line]:
            del lines[0]
        is_new_turn = caption.voice != previous_speaker or start - previous_end > _MAX_PAUSE_SECONDS
        fields = {"time": caption.start} | ({"speaker": caption.voice} if caption.voice else {})
        for index, line in enumerate(lines):
            dash = _SPEAKER_CHANGE.match(line)
            starts_paragraph = bool(dash) or (index == 0 and is_new_turn)
            yield _Line(line[dash.end() :] if dash else line, fields, starts_paragraph, index == 0)
            previous_line = line
        previous_speaker, previous_end = caption.voice, end


def _get_seconds(time: webvtt.Timestamp) -> float:
    return time.in_seconds() + time.milliseconds / 1000
