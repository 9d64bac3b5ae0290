"""Sentences, their annotations and their dependency graphs."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from rolecast.data.rendering import render_html

MAX_TOKENS = 1_000
MAX_SENTENCE_CHARACTERS = 10_000
PSEUDO_LABEL_FIELD = "model_labelled"

Span = tuple[int, int]
"""Start offset and exclusive end offset, in code points."""

Edge = tuple[int, int, str]
"""Head token index, dependent token index and relation."""

Factuality = Literal["negated", "possible"]

_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_ASCII_NON_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())


@dataclass(slots=True)
class Graph:
    """A dependency tree with optional extra edges. Each token list has one item per token.

    Attributes:
        scheme: The label scheme: "clearnlp", "ud", "tiger" or "penn".
        spans: Token offsets in the sentence's text. The words of a contraction may share a span.
        lemmas: Token lemmas.
        pos: Universal Dependencies parts of speech.
        tags: Treebank-specific tags.
        morphs: Morphological features, such as "Case=Nom|Number=Sing", or "".
        heads: The index of each token's head, or -1 for a root.
        relations: The label of the edge from each token's head.
        extra_edges: Edges that give a token additional parents.
    """

    scheme: str
    spans: list[Span]
    lemmas: list[str]
    pos: list[str]
    tags: list[str]
    morphs: list[str]
    heads: list[int]
    relations: list[str]
    extra_edges: list[Edge] = field(default_factory=list)

    def __len__(self) -> int:
        """Return the number of tokens."""
        return len(self.heads)


class Referent(NamedTuple):
    """The name that a pronoun, a short name or a phrase such as "the company" refers to.

    Attributes:
        text: The name.
        span: The name's offsets in the document, rather than in the sentence.
        confidence: The probability that the name is correct.
    """

    text: str
    span: Span
    confidence: float


@dataclass(slots=True)
class Role:
    """One filler of a role. A role with several fillers is several `Role`s with the same name.

    Attributes:
        name: The role's name.
        spans: The filler's spans: several if it is discontinuous, none for a null instantiation.
        rank: The FrameNet layer. Ranks 2 and 3 are preserved, but not trained on or scored.
        extra: Unrecognized input fields, which pass through.
        confidence: The probability that a predicted role is correct.
        referent: The name that the filler refers to, if it was resolved.
        value: The filler normalized for grouping and sorting: the referent's text, an ISO 8601
            date, a number with its currency code or unit, or the words without a preposition.
    """

    name: str
    spans: tuple[Span, ...] = ()
    rank: int = 1
    extra: dict[str, Any] = field(default_factory=dict)
    confidence: float | None = None
    referent: Referent | None = None
    value: str | None = None

    def with_value(self, value: str | None) -> "Role":
        """Copy the role, several times faster than `dataclasses.replace`.

        Args:
            value: The value of the copy.

        Returns:
            The copy.
        """
        return Role(
            self.name, self.spans, self.rank, self.extra, self.confidence, self.referent, value
        )


@dataclass(slots=True)
class Annotation:
    """A target, the frame that it evokes, and the frame's roles.

    Attributes:
        frame: The frame's name, or "" if it is unknown.
        target: The spans of the words that evoke the frame.
        roles: The role fillers.
        lemma: The target's lemma, if known.
        pos: The target's Universal Dependencies part of speech, if known.
        heads_only: Whether each role's span covers only its head word.
        roles_unknown: Whether the roles are unannotated, so that their absence is no evidence.
        confidence: The probability that a predicted annotation is correct; None for a gold one.
        source: The provenance of a predicted annotation, such as its seed.
        extra: Unrecognized input fields, which pass through.
        factuality: "negated" or "possible"; None if the event is asserted or this is unknown.
    """

    frame: str
    target: tuple[Span, ...]
    roles: tuple[Role, ...] = ()
    lemma: str | None = None
    pos: str | None = None
    heads_only: bool = False
    roles_unknown: bool = False
    confidence: float | None = None
    source: dict[str, Any] | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    factuality: Factuality | None = None

    @property
    def is_predicted(self) -> bool:
        """Whether a model produced the annotation, rather than a person."""
        return self.confidence is not None

    @property
    def overt_roles(self) -> list[Role]:
        """The roles of rank 1 that have spans. Only these are projected, trained on and scored."""
        return [role for role in self.roles if role.spans and role.rank == 1]

    def map_offsets(self, map_offset: Callable[[int], int]) -> "Annotation":
        """Copy the annotation for a modified text.

        Args:
            map_offset: Maps an offset in the original text to an offset in the modified text.

        Returns:
            A copy whose target and role spans are mapped.
        """

        def map_spans(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple((map_offset(start), map_offset(end)) for start, end in spans)

        roles = tuple(replace(role, spans=map_spans(role.spans)) for role in self.roles)
        return replace(self, target=map_spans(self.target), roles=roles)


class Negative(NamedTuple):
    """A target that does not evoke a frame.

    Attributes:
        target: The target's spans.
        frame: The frame that it does not evoke, or "" for all frames.
    """

    target: tuple[Span, ...]
    frame: str = ""


@dataclass(slots=True)
class Sentence:
    """A text with its annotations.

    Attributes:
        text: The unmodified text, to which all offsets refer.
        id: The sentence's ID.
        annotations: One annotation for each target and frame.
        graph: A dependency parse that came with the data.
        all_targets: Whether every target is annotated, so that the other words evoke no frame.
        extra: Unrecognized input fields, which pass through.
        rejected: The negatives.
    """

    text: str
    id: str = ""
    annotations: list[Annotation] = field(default_factory=list)
    graph: Graph | None = None
    all_targets: bool = False
    extra: dict[str, Any] = field(default_factory=dict)
    rejected: list[Negative] = field(default_factory=list)

    @property
    def is_pseudo_labeled(self) -> bool:
        """Whether a model labeled the sentence, or predicted any of its annotations."""
        return self.extra.get(PSEUDO_LABEL_FIELD) is True or any(
            annotation.is_predicted for annotation in self.annotations
        )

    @property
    def is_fully_annotated(self) -> bool:
        """Whether a person, rather than a model, annotated every target."""
        return self.all_targets and not self.is_pseudo_labeled

    def words(self, spans: tuple[Span, ...]) -> str:
        """Get the text of a target or role.

        Args:
            spans: Offsets in `text`.

        Returns:
            The text of the spans, joined by spaces.
        """
        return " ".join(self.text[start:end] for start, end in spans)

    def _repr_html_(self) -> str:
        return render_html(self)


def mark_pseudo_labeled(sentence: Sentence) -> Sentence:
    """Mark a sentence as completely labeled by a model.

    Without the marker, a sentence in which the model found no target would look like a gold one.

    Args:
        sentence: A sentence with a model's predictions.

    Returns:
        A copy with `all_targets` set, for which `is_pseudo_labeled` is true.
    """
    return replace(sentence, all_targets=True, extra=sentence.extra | {PSEUDO_LABEL_FIELD: True})


def has_overlap(spans: Iterable[Span], other_spans: tuple[Span, ...]) -> bool:
    """Test whether two sets of spans share a character.

    Args:
        spans: One set.
        other_spans: The other set.

    Returns:
        True if they overlap.
    """
    return any(
        start < other_end and other_start < end
        for start, end in spans
        for other_start, other_end in other_spans
    )


def compute_text_key(text: str) -> int:
    """Hash a text so that copies that differ in case, punctuation or spacing are equal.

    Args:
        text: A sentence's text.

    Returns:
        A 63-bit hash of its case-folded letters and digits.
    """
    if text.isascii():  # several times faster, with the same result
        normalized = text.encode().lower().translate(None, _ASCII_NON_ALPHANUMERIC)
    else:
        casefolded = unicodedata.normalize("NFKC", text).casefold()
        normalized = _NON_ALPHANUMERIC.sub("", casefolded).encode()
    return int.from_bytes(hashlib.blake2b(normalized, digest_size=8).digest()) >> 1
