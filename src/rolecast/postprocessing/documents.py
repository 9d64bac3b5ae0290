"""Document boundaries in a stream of sentences, and the bounded context of each sentence."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rolecast.data.sentence import Sentence

MAX_RECENT_CHARACTERS = 20_000
MAX_OPENING_CHARACTERS = 2_000

# A larger gap between two sentences means that text is missing, as in a sample of a corpus.
_MAX_GAP_CHARACTERS = 100
_DOCUMENT_FIELDS = ("title", "doc", "row", "document")


class Segment(NamedTuple):
    """A sentence's text with its offset in the document."""

    offset: int
    text: str

    @property
    def end(self) -> int:
        """The exclusive end offset in the document."""
        return self.offset + len(self.text)


@dataclass
class Document:
    """The part of the current document that postprocessing may read.

    The state depends only on the sentences so far and has a bounded size. A copy of it lets a
    worker start in the middle of a document and produce the same output as a single process.

    Attributes:
        key: The file name and the fields that all sentences of the document share.
        opening: The sentences that start in the first `MAX_OPENING_CHARACTERS`.
        recent: The sentences of the last `MAX_RECENT_CHARACTERS`, ending with the current one.
    """

    key: list[Any] | None = None
    opening: list[Segment] = field(default_factory=list)
    recent: list[Segment] = field(default_factory=list)

    @property
    def offset(self) -> int:
        """The offset of the current sentence in the document."""
        return self.recent[-1].offset

    def advance(self, sentence: Sentence) -> None:
        """Make a sentence the current one, and start a new document if it does not continue this.

        Args:
            sentence: The next sentence of the stream. Without an integer `offset` in its `extra`,
                it is a document of its own.
        """
        key = _get_document_key(sentence)
        segment = Segment(sentence.extra["offset"] if key else 0, sentence.text)
        is_same_source = key is not None and key == self.key
        if not (
            is_same_source and 0 <= segment.offset - self.recent[-1].end <= _MAX_GAP_CHARACTERS
        ):
            self.key, self.opening, self.recent = key, [], []
        self.append(segment)

    def append(self, segment: Segment) -> None:
        """Make a sentence of this document the current one.

        Args:
            segment: The sentence that follows the current one.
        """
        if not self.opening or segment.offset - self.opening[0].offset < MAX_OPENING_CHARACTERS:
            self.opening.append(segment)
        self.recent.append(segment)
        while segment.offset - self.recent[0].end > MAX_RECENT_CHARACTERS:
            del self.recent[0]

    def copy(self) -> "Document":
        """Return a copy that advances independently."""
        return replace(self, opening=self.opening.copy(), recent=self.recent.copy())


def _get_document_key(sentence: Sentence) -> list[Any] | None:
    if not isinstance(sentence.extra.get("offset"), int):
        return None
    file_name = sentence.id.rpartition(":")[0]
    return [file_name, *(sentence.extra.get(name) for name in _DOCUMENT_FIELDS)]
