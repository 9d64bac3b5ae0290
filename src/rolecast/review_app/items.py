"""The data model of a review: a sentence with its suggestions, decisions and drafts."""

import hashlib
import json
from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rolecast.data.sentence import Annotation, Negative, Sentence, Span, has_overlap
from rolecast.errors import RolecastError
from rolecast.formats.jsonl import annotation_from_record, annotation_to_record, from_record
from rolecast.formats.sources import MalformedRecordError

SEED_STATUSES = ("accepted", "corrected", "created")
OPEN_STATUSES = ("pending", "skipped")
STATUSES = (*OPEN_STATUSES, "draft", *SEED_STATUSES, "rejected", "empty")

# The names of a sentence's journal entries. They are stored, so their values must not change.
SENTENCE_ENTRY = "sentence"  # a snapshot with its suggestions, which outlives the input
COMPLETE_ENTRY = "complete"  # no other target exists: of any frame (True), or of {"frames": [...]}
SKIPPED_ENTRY = "skipped"
DECISION_PREFIX = "decision "  # followed by a target ID
DRAFT_PREFIX = "draft "  # followed by a random ID
MANUAL_SUFFIX = "+"  # ends the ID of a target that the user created

Entries = dict[str, Any]
"""The journal entries of one sentence, by name, oldest first."""

Form = dict[str, Any]
"""The JSON of an annotation as the page edits it."""


@dataclass(slots=True)
class Draft:
    """An edit of a target that has not been accepted or rejected.

    Attributes:
        target_id: The ID of the edited target.
        base_version: The target's version when the edit began.
        form: The edited annotation.
    """

    target_id: str
    base_version: str
    form: Form

    @classmethod
    def from_entry(cls, entry: dict[str, Any]) -> Self:
        """Deserialize a draft.

        Args:
            entry: The value of its journal entry.

        Returns:
            The draft.
        """
        return cls(entry["slot"], entry["base"], entry["form"])

    def to_entry(self) -> dict[str, Any]:
        """Serialize the draft.

        Returns:
            The value of its journal entry.
        """
        return {"slot": self.target_id, "base": self.base_version, "form": self.form}


@dataclass(slots=True)
class Target:
    """One target under review.

    Attributes:
        id: A stable ID, which does not change when the target is moved to other words.
        suggestion: The annotation from the input or the labeler, if any.
        status: One of `STATUSES`.
        decided_annotation: The annotation that was accepted or rejected, if any.
        drafts: The drafts by entry name, oldest first. Each browser tab can leave one.
    """

    id: str
    suggestion: Annotation | None = None
    status: str = "pending"
    decided_annotation: Annotation | None = None
    drafts: dict[str, Draft] = field(default_factory=dict)

    @property
    def current_annotation(self) -> Annotation | None:
        """The decided annotation, or else the suggestion."""
        return self.decided_annotation or self.suggestion

    @property
    def form(self) -> Form:
        """The form that the page shows: the newest draft, or else the current annotation."""
        if self.drafts:
            return next(reversed(self.drafts.values())).form
        assert self.current_annotation
        return to_form(self.current_annotation)

    @property
    def version(self) -> str:
        """A hash of the decision for optimistic locking, or "" without one. Drafts store it."""
        if not self.decided_annotation:
            return ""
        return hash_text(json.dumps([self.status, to_form(self.decided_annotation)]))

    @property
    def confidence_percent(self) -> int | None:
        """The suggestion's confidence, rounded as it is displayed and filtered."""
        confidence = self.suggestion.confidence if self.suggestion else None
        return None if confidence is None else round(100 * confidence)


@dataclass(slots=True)
class ReviewItem:
    """One sentence under review.

    Attributes:
        key: The hash of the sentence's text.
        sentence: The sentence. Its annotations are the suggestions.
        targets: The targets by ID, in text order.
        is_complete: Whether the user declared that the sentence has no other target.
        is_skipped: Whether the user skipped the sentence while it had no target.
        new_frames: The frames that were first used after the user chose "No target". If there
            are any, the sentence is open again and `is_complete` is False.
    """

    key: str
    sentence: Sentence
    targets: dict[str, Target]
    is_complete: bool
    is_skipped: bool
    new_frames: list[str]

    @classmethod
    def from_entries(
        cls,
        key: str,
        entries: Entries,
        sentence: Sentence | None = None,
        seed_frames: Set[str] = frozenset(),
    ) -> Self:
        """Merge a sentence's journal entries with its current suggestions.

        Args:
            key: The hash of the sentence's text.
            entries: The sentence's journal entries.
            sentence: The sentence with its current suggestions. Defaults to the snapshot in
                `entries`.
            seed_frames: The frames of all seeds in the journal.

        Returns:
            The merged item.
        """
        snapshot = from_record(entries[SENTENCE_ENTRY]) if SENTENCE_ENTRY in entries else None
        sentence = sentence or snapshot
        assert sentence
        suggestions = assign_target_ids(sentence.text, snapshot.annotations if snapshot else ())
        suggestions |= assign_target_ids(sentence.text, sentence.annotations)
        targets = {
            target_id: Target(target_id, suggestions[target_id]) for target_id in suggestions
        }
        for name, entry in entries.items():
            if name.startswith(DECISION_PREFIX):
                target_id, record = name.removeprefix(DECISION_PREFIX), entry["annotation"]
                target = targets.setdefault(target_id, Target(target_id))
                target.status = entry["status"]
                target.decided_annotation = record and annotation_from_record(record, sentence.text)
            elif name.startswith(DRAFT_PREFIX):
                draft = Draft.from_entry(entry)
                targets.setdefault(draft.target_id, Target(draft.target_id)).drafts[name] = draft
        visible_targets = _drop_superseded(targets.values())
        visible_targets.sort(key=lambda target: target.form["target"])
        new_frames = find_new_frames(entries, seed_frames)
        return cls(
            key,
            replace(sentence, annotations=list(suggestions.values())),
            {target.id: target for target in visible_targets},
            is_complete=COMPLETE_ENTRY in entries and not new_frames,
            new_frames=new_frames,
            is_skipped=SKIPPED_ENTRY in entries,
        )

    @property
    def status(self) -> str:
        """The status of the sentence itself, which applies while it has no targets."""
        if self.is_complete:
            return "empty"
        return "skipped" if self.is_skipped else "pending"

    @property
    def has_open_target(self) -> bool:
        """Whether a target is pending or skipped."""
        return any(target.status in OPEN_STATUSES for target in self.targets.values())

    @property
    def version(self) -> str:
        """A hash of all decisions on the sentence, for optimistic locking."""
        versions = [target.version for target in self.targets.values() if target.version]
        return hash_text(json.dumps([self.is_complete, versions]))

    def to_reviewed_sentence(self) -> Sentence | None:
        """Convert the decisions to training data.

        Returns:
            The sentence with its seeds and negatives, or None if nothing has been decided.
        """
        seeds, negatives = [], []
        for target in self.targets.values():
            annotation = target.decided_annotation
            if annotation and target.status in SEED_STATUSES:
                seeds.append(annotation)
            elif annotation and target.status == "rejected":
                negatives.append(Negative(annotation.target, annotation.frame))
        all_targets = self.is_complete and not self.has_open_target
        if not (seeds or negatives or all_targets):
            return None
        contradicted = {
            Negative(seed.target, frame) for seed in seeds for frame in ("", seed.frame)
        }
        unique_negatives = dict.fromkeys([*self.sentence.rejected, *negatives])
        return replace(
            self.sentence,
            annotations=seeds,
            rejected=[negative for negative in unique_negatives if negative not in contradicted],
            all_targets=all_targets,
        )


def list_edited_keys(entries_by_key: dict[str, Entries]) -> list[str]:
    """List the sentences that have a decision or a draft.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        The sentence keys, in the order of their first edit.
    """
    return [
        key
        for key, entries in entries_by_key.items()
        if SENTENCE_ENTRY in entries and len(entries) > 1
    ]


def collect_seed_frames(entries_by_key: dict[str, Entries]) -> set[str]:
    """Collect the frames that the user has accepted or created a seed of.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        The frame names.
    """
    return {
        entry["annotation"]["frame"]
        for entries in entries_by_key.values()
        for name, entry in entries.items()
        if name.startswith(DECISION_PREFIX) and entry["status"] in SEED_STATUSES
    }


def find_new_frames(entries: Entries, seed_frames: Set[str]) -> list[str]:
    """Find the frames that a sentence's "No target" decision does not cover.

    Args:
        entries: The sentence's journal entries.
        seed_frames: The frames of all seeds in the journal.

    Returns:
        The sorted frame names, which are empty if the sentence has no such decision.
    """
    entry = entries.get(COMPLETE_ENTRY)
    return sorted(seed_frames - set(entry["frames"])) if isinstance(entry, dict) else []


def has_target_entries(entries: Entries) -> bool:
    """Test whether any target of a sentence has a decision or a draft.

    Args:
        entries: The sentence's journal entries.

    Returns:
        True if one has.
    """
    return any(name.startswith((DECISION_PREFIX, DRAFT_PREFIX)) for name in entries)


def build_decision_entry(
    status: str, annotation: Annotation | None, timestamp: float
) -> dict[str, Any]:
    """Serialize a decision.

    Args:
        status: The target's new status.
        annotation: The accepted or rejected annotation, or None for a skipped target.
        timestamp: The time of the decision, in seconds since the epoch.

    Returns:
        The value of its journal entry.
    """
    record = annotation and annotation_to_record(annotation)
    return {"status": status, "annotation": record, "when": timestamp}


def to_form(annotation: Annotation) -> Form:
    """Serialize an annotation for the page.

    `Target.version` hashes the result and drafts store that hash, so the keys and their order
    must not change.

    Args:
        annotation: The annotation.

    Returns:
        Its form.
    """
    return {
        "frame": annotation.frame,
        "lemma": annotation.lemma or "",
        "factuality": annotation.factuality or "",
        "target": [list(span) for span in annotation.target],
        "roles": [
            {
                "name": role.name,
                "spans": [list(span) for span in role.spans],
                "rank": role.rank,
                "origin": role.extra.get("origin"),
            }
            for role in annotation.roles
        ],
    }


def parse_form(form: Form, text: str) -> Annotation:
    """Validate and deserialize a form from the page.

    Args:
        form: The form.
        text: The text that its offsets refer to.

    Returns:
        The annotation.

    Raises:
        RolecastError: If `form` is not a valid annotation of `text`.
    """
    try:
        return annotation_from_record(form, text)
    except MalformedRecordError as error:
        raise RolecastError(f"The annotation cannot be saved: {error}") from None


def hash_text(text: str) -> str:
    """Hash a string. Sentences are keyed by their text, as IDs change when a file is regenerated.

    Args:
        text: The string.

    Returns:
        A hexadecimal digest. Journals store these, so the algorithm must not change.
    """
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def compute_target_id(text: str, spans: Iterable[Span]) -> str:
    """Compute the ID of the first target on some words.

    Args:
        text: The sentence's text.
        spans: The target's spans.

    Returns:
        The ID.
    """
    return hash_text(",".join(f"{start}-{end}" for start, end in sorted(spans)) + f" {text}")


def assign_target_ids(text: str, suggestions: Iterable[Annotation]) -> dict[str, Annotation]:
    """Assign an ID to each suggestion, and drop those that repeat a target and frame.

    Args:
        text: The sentence's text.
        suggestions: Its suggestions.

    Returns:
        The suggestions by target ID.
    """
    suggestions_by_id: dict[str, Annotation] = {}
    for suggestion in suggestions:
        target_id = compute_target_id(text, suggestion.target)
        if suggestions_by_id.setdefault(target_id, suggestion).frame != suggestion.frame:
            suggestions_by_id.setdefault(hash_text(target_id + suggestion.frame), suggestion)
    return suggestions_by_id


def _drop_superseded(targets: Iterable[Target]) -> list[Target]:
    """Drop the untouched suggestions on words where the user created or moved a target."""
    targets = [target for target in targets if target.current_annotation or target.drafts]
    manual_spans: tuple[Span, ...] = ()
    for target in targets:
        suggested_spans = target.suggestion and target.suggestion.target
        if target.decided_annotation and target.decided_annotation.target != suggested_spans:
            manual_spans += target.decided_annotation.target
    return [
        target
        for target in targets
        if target.decided_annotation
        or target.drafts
        or not has_overlap(target.form["target"], manual_spans)
    ]
