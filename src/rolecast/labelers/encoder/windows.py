"""Word tokenization, and the windows of at most `MAX_WORDS` words that the encoder reads."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter

import numpy as np

from rolecast.data.sentence import Annotation, Sentence, Span
from rolecast.utils.arrays import FloatArray

MAX_WORDS = 128
# A window of a longer sentence holds its center, the context on both sides of the center, and
# the first and last words of the sentence. In words:
_CENTER_LENGTH, _CONTEXT_LENGTH, _PREFIX_LENGTH = 24, 32, 24
_SUFFIX_LENGTH = MAX_WORDS - _CENTER_LENGTH - 2 * _CONTEXT_LENGTH - _PREFIX_LENGTH

_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
# `\w` does not match these.
_COMBINING_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff"
_LETTER = rf"(?!(?i:n['’]t)\b)(?:[^\W{_UNSPACED_SCRIPTS}]|[{_COMBINING_MARKS}])"
# A soft hyphen, a zero-width joiner, or a hyphen at the end of a line.
_WORD_JOINER = re.compile(r"\u00ad\s*?|[\u200c\u200d\u2060]|(?<=[a-z])-[ \t]*\r?\n[ \t]*(?=[a-z])")
_WORD = re.compile(
    rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))\b|``|''"
    rf"|(?:{_LETTER})+(?:(?:{_WORD_JOINER.pattern})(?:{_LETTER})+)*|[^\s{_INVISIBLE}]"
)
# Finds the same tokens as `_WORD`, but faster, in text that `_NOT_PLAIN` does not match.
_PLAIN_WORD = re.compile(r"(?i:'(?:s|re|ve|ll|d|m))\b|``|''|\w+|\S")
_NOT_PLAIN = re.compile(r"[^ -~\u00c0-\u024f\u2013\u2014\u201c\u201d]|'[tT]")
_NO_SPACE_BEFORE = re.compile(r"[,.;:!?%)\]]|''|(?i:n['’]t|['’]\w+)")
_NO_SPACE_AFTER = {"``", "(", "[", "$"}
_TREEBANK_QUOTES = {"``": '"', "''": '"'}
_get_start, _get_end = itemgetter(0), itemgetter(1)


@dataclass(slots=True, eq=False)
class Window:
    """The words of a sentence that are encoded together: all of them, unless it is long.

    Attributes:
        text: The whole sentence.
        words: The character spans of the window's words, in order. A long sentence's have gaps.
        annotations: The annotations whose targets start in the window's center.
        vectors: An embedding for each word, which `Backbone.encode` sets.
    """

    text: str
    words: list[Span]
    annotations: list[Annotation] = field(default_factory=list)
    vectors: FloatArray = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def find_overlapping_words(self, span: Span) -> range:
        """Map a character span to words.

        Args:
            span: Offsets into `text`.

        Returns:
            The indices of the words that overlap `span`.
        """
        start = bisect_right(self.words, span[0], key=_get_end)
        end = bisect_left(self.words, span[1], key=_get_start)
        return range(start, end)

    def get_target_indices(self, annotation: Annotation) -> list[int]:
        """Map a target to words.

        Args:
            annotation: An annotation of `text`.

        Returns:
            The sorted indices of the words that its target overlaps.
        """
        spans = annotation.target
        if len(spans) == 1:
            return list(self.find_overlapping_words(spans[0]))
        return sorted({index for span in spans for index in self.find_overlapping_words(span)})

    def get_forms(self, indices: Iterable[int] | None = None) -> list[str]:
        """Get word forms as the lexicon stores them: normalized, lowercase and without spaces.

        Args:
            indices: The indices of the words. By default, all words.

        Returns:
            A form for each word.
        """
        spans = self.words if indices is None else [self.words[index] for index in indices]
        return [_normalize_form(self.text[start:end]) for start, end in spans]

    def get_target_forms(self, annotation: Annotation) -> list[str]:
        """Get the word forms of a target.

        Args:
            annotation: An annotation of `text`.

        Returns:
            The lexicon form of each word of its target.
        """
        return self.get_forms(self.get_target_indices(annotation))

    def detokenize(self) -> tuple[str, list[Span]]:
        """Join the normalized words with ordinary spacing, which encoders were pretrained on.

        Returns:
            The text, and the span of each word in it.
        """
        text, spans = "", []
        is_space_allowed, previous_end = False, 0
        for start, end in self.words:
            normalized, allows_space_before, allows_space_after = _analyze_token(
                self.text[start:end]
            )
            if start > previous_end and is_space_allowed and allows_space_before:
                text += " "
            offset = len(text)
            text += normalized
            spans.append((offset, len(text)))
            is_space_allowed, previous_end = allows_space_after, end
        return text, spans


@lru_cache(maxsize=2**15)
def _analyze_token(word: str) -> tuple[str, bool, bool]:
    """Return a token's normalized text, and whether a space may precede it and follow it."""
    normalized = _TREEBANK_QUOTES.get(word) or normalize_word(word)
    return normalized, not _NO_SPACE_BEFORE.fullmatch(word), word not in _NO_SPACE_AFTER


def find_word_spans(text: str) -> list[Span]:
    """Tokenize text into words, clitics and punctuation.

    Args:
        text: Any text.

    Returns:
        The character span of each token.
    """
    pattern = _WORD if _NOT_PLAIN.search(text) else _PLAIN_WORD
    return list(map(re.Match.span, pattern.finditer(text)))


def normalize_word(word: str) -> str:
    """Remove ligatures, invisible characters and end-of-line hyphens.

    Args:
        word: One token.

    Returns:
        The token in NFKC form, or `word` itself if nothing would remain.
    """
    if word.isascii() and "-" not in word:
        return word
    joined = "".join(_WORD_JOINER.sub("", word).split())
    without_surrogates = joined.encode(errors="replace").decode()
    return unicodedata.normalize("NFKC", without_surrogates) or word


def normalize_lemma(lemma: str) -> str:
    """Tokenize and normalize a lemma in the same way as a sentence.

    Args:
        lemma: A lemma whose words are separated by spaces or underscores.

    Returns:
        Its lexicon forms, joined by spaces.
    """
    text = lemma.replace("_", " ")
    return " ".join(Window(text, find_word_spans(text)).get_forms())


@lru_cache(maxsize=2**15)
def _normalize_form(word: str) -> str:
    return normalize_word(word).lower().replace("’", "'").replace(" ", "")


def split_windows(text: str) -> list[tuple[Window, range]]:
    """Split a sentence into windows of at most `MAX_WORDS` words.

    Args:
        text: One sentence.

    Returns:
        Each window with its center, which is the range of its word indices where it predicts
        targets. Every word of the sentence is in exactly one center.
    """
    words = find_word_spans(text)
    word_count = len(words)
    if word_count <= MAX_WORDS:
        return [(Window(text, words), range(word_count))] if words else []
    # The subject of a long sentence is usually at its start, however far from the target. Leaving
    # out the words in between also brings it to a distance that the role network was trained on.
    edges = {*range(_PREFIX_LENGTH), *range(word_count - _SUFFIX_LENGTH, word_count)}
    windows = []
    for start in range(0, word_count, _CENTER_LENGTH):
        end = min(start + _CENTER_LENGTH, word_count)
        context = range(max(0, start - _CONTEXT_LENGTH), min(end + _CONTEXT_LENGTH, word_count))
        indices = sorted(edges.union(context))
        center_start = indices.index(start)
        center = range(center_start, center_start + end - start)
        windows.append((Window(text, [words[index] for index in indices]), center))
    return windows


def find_target_window(
    windows: Sequence[tuple[Window, range]], target: tuple[Span, ...]
) -> Window | None:
    """Find the window whose center holds the first word of a target.

    Args:
        windows: The result of `split_windows` for the target's sentence.
        target: The target's character spans.

    Returns:
        The window, or `None` if the target overlaps no word.
    """
    for window, center in windows:
        indices = [index for span in target for index in window.find_overlapping_words(span)]
        if indices and min(indices) in center:
            return window
    return None


def build_windows(sentences: Iterable[Sentence]) -> list[Window]:
    """Assign annotations to the windows of their targets.

    Args:
        sentences: Annotated sentences. Those with the same text share their windows.

    Returns:
        The windows that have annotations. A target that overlaps no word is in none.
    """
    windows_by_text: dict[str, list[tuple[Window, range]]] = {}
    for sentence in sentences:
        for annotation in sentence.annotations:
            if sentence.text not in windows_by_text:
                windows_by_text[sentence.text] = split_windows(sentence.text)
            if window := find_target_window(windows_by_text[sentence.text], annotation.target):
                window.annotations.append(annotation)
    return [
        window
        for windows in windows_by_text.values()
        for window, _ in windows
        if window.annotations
    ]
