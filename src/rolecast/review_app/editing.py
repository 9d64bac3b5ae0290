"""Translation of the user's edits and decisions into journal changes."""

import json
import time
import uuid
from dataclasses import dataclass, replace
from typing import Self

from rolecast.data.sentence import Annotation, Role, Sentence, Span
from rolecast.errors import RolecastError
from rolecast.formats.jsonl import from_record, to_record
from rolecast.formats.sources import MalformedRecordError
from rolecast.review_app.items import (
    COMPLETE_ENTRY,
    DECISION_PREFIX,
    DRAFT_PREFIX,
    MANUAL_SUFFIX,
    OPEN_STATUSES,
    SEED_STATUSES,
    SKIPPED_ENTRY,
    Draft,
    Form,
    ReviewItem,
    Target,
    build_decision_entry,
    compute_target_id,
    parse_form,
    to_form,
)
from rolecast.review_app.journal import Changes
from rolecast.review_app.renaming import Rename

DECISIONS = ("accept", "reject", "skip", "remove")
_EXPORTED_SOURCE_FIELDS = ("seed", "score", "rank")


@dataclass(frozen=True, slots=True)
class ItemState:
    """What a tab's item was built from. The page returns it unchanged with each edit.

    Attributes:
        version: The item's version.
        renames: The renames that were in effect.
        prediction: The sentence with the labeler's suggestions, if any. The server keeps these
            only in memory, so it needs them back after a restart.
    """

    version: str
    renames: list[Rename]
    prediction: Sentence | None

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Deserialize a state.

        Args:
            text: The result of `to_json`.

        Returns:
            The state.

        Raises:
            RolecastError: If `text` is malformed.
        """
        try:
            version, renames, record = json.loads(text)
            prediction = from_record(record) if record else None
            return cls(version, [Rename(*fields) for fields in renames], prediction)
        except (ValueError, TypeError, MalformedRecordError):
            raise RolecastError("The request's itemState is malformed. Reload the page.") from None

    def to_json(self) -> str:
        """Serialize the state as a string, whose numbers JavaScript cannot round.

        Returns:
            The JSON.
        """
        record = self.prediction and to_record(self.prediction)
        return json.dumps([self.version, self.renames, record])


@dataclass(frozen=True, slots=True)
class TargetEdit:
    """The state of a target in one browser tab.

    Attributes:
        target_id: The target's ID, or "" if it has not been saved yet.
        base_version: The target's version when the tab loaded it.
        draft_names: The entry names of the drafts that this edit replaces.
        form: The annotation, or None if no words are marked.
        item_state: The state of the item when the tab loaded it.
    """

    target_id: str
    base_version: str
    draft_names: list[str]
    form: Form | None
    item_state: ItemState


def resolve_target(item: ReviewItem, edit: TargetEdit) -> Target:
    """Find the target that an edit refers to.

    Args:
        item: The edited item.
        edit: The edit.

    Returns:
        The existing target, or a new one that is not yet part of `item`.
    """
    target_id = edit.target_id
    if not target_id and edit.form:
        # Two tabs that mark the same words get the same ID, unless its target has been moved.
        spans = parse_form(edit.form, item.sentence.text).target
        target_id = compute_target_id(item.sentence.text, spans) + MANUAL_SUFFIX
        while (other := item.targets.get(target_id)) and other.form["target"] != edit.form[
            "target"
        ]:
            target_id += MANUAL_SUFFIX
    return item.targets.get(target_id, Target(target_id))


def build_draft_changes(item: ReviewItem, target: Target, edit: TargetEdit) -> Changes:
    """Store an edit as a draft. Drafts are immutable, so that no tab can overwrite another's.

    Args:
        item: The edited item.
        target: The edited target.
        edit: The edit.

    Returns:
        Changes that delete the replaced drafts, and add one if the edit changes the annotation.
    """
    changes = _build_draft_deletions(item, target, edit)
    annotation = parse_form(edit.form, item.sentence.text) if edit.form else None
    if annotation and not is_equivalent(annotation, target.current_annotation):
        draft = Draft(target.id, edit.base_version, to_form(annotation))
        changes[item.key, DRAFT_PREFIX + uuid.uuid4().hex] = draft.to_entry()
    return changes


def build_decision_changes(
    item: ReviewItem,
    target: Target,
    edit: TargetEdit,
    decision: str,
    *,
    marks_all_targets: bool,
    used_frames: set[str],
) -> Changes:
    """Store a decision on a target or, if `edit` has no form, on the sentence.

    Args:
        item: The decided item.
        target: The decided target.
        edit: The target as the user sees it.
        decision: One of `DECISIONS`.
        marks_all_targets: Whether deciding the last open target completes the sentence.
        used_frames: The frames that "No target" covers, unless `marks_all_targets` is set.

    Returns:
        The changes.

    Raises:
        RolecastError: If `decision` is unknown, or the annotation cannot be accepted.
    """
    if decision not in DECISIONS:
        raise RolecastError(f"decision must be one of {', '.join(DECISIONS)}, got {decision!r}.")
    if not edit.form:
        complete_entry = True if marks_all_targets else {"frames": sorted(used_frames)}
        return _build_sentence_changes(item, decision, complete_entry)
    entry_key = item.key, DECISION_PREFIX + target.id
    if decision == "skip":
        if target.decided_annotation:  # skipping must not delete a decision
            return {}
        return {entry_key: build_decision_entry("skipped", None, time.time())}
    changes = _build_draft_deletions(item, target, edit)
    if decision == "remove":
        return changes | {entry_key: None, (item.key, COMPLETE_ENTRY): None}

    annotation = parse_form(edit.form, item.sentence.text)
    if decision == "reject":
        # Edits are not part of a rejection, except that an empty frame rejects every frame.
        rejected = target.current_annotation or annotation
        annotation = replace(rejected, frame=rejected.frame if annotation.frame else "")
    status = "rejected" if decision == "reject" else _classify_acceptance(item, target, annotation)
    annotation = _build_seed(annotation, target.suggestion or target.decided_annotation, status)
    changes[entry_key] = build_decision_entry(status, annotation, time.time())
    other_statuses = {other.status for other in item.targets.values() if other.id != target.id}
    if marks_all_targets and other_statuses.isdisjoint(OPEN_STATUSES):
        changes[item.key, COMPLETE_ENTRY] = True
    elif item.new_frames or (status == "created" and not target.decided_annotation):
        changes[item.key, COMPLETE_ENTRY] = None  # an earlier "No target" no longer holds
    return changes


def is_equivalent(annotation: Annotation, other: Annotation | None) -> bool:
    """Compare two annotations in the fields that the page can edit.

    Args:
        annotation: One annotation.
        other: The other annotation, or None.

    Returns:
        True if `other` exists and none of those fields differs.
    """
    return other is not None and _get_editable_fields(annotation) == _get_editable_fields(other)


def _get_editable_fields(annotation: Annotation) -> tuple[object, ...]:
    role_keys = sorted(map(_get_role_key, annotation.roles))
    lemma = annotation.lemma or None
    return annotation.frame, annotation.target, lemma, annotation.factuality, role_keys


def _get_role_key(role: Role) -> tuple[str, tuple[Span, ...], int]:
    return role.name, role.spans, role.rank


def _build_draft_deletions(item: ReviewItem, target: Target, edit: TargetEdit) -> Changes:
    return {(item.key, name): None for name in target.drafts if name in edit.draft_names}


def _build_sentence_changes(item: ReviewItem, decision: str, complete_entry: object) -> Changes:
    if decision == "accept":
        raise RolecastError("Mark the target first: click the word that evokes the frame.")
    if decision == "skip":
        return {(item.key, SKIPPED_ENTRY): True}
    entry = complete_entry if decision == "reject" else None
    return {(item.key, COMPLETE_ENTRY): entry, (item.key, SKIPPED_ENTRY): None}


def _classify_acceptance(item: ReviewItem, target: Target, annotation: Annotation) -> str:
    """Validate an accepted annotation, and return its status, one of `SEED_STATUSES`."""
    if not annotation.frame:
        raise RolecastError("The frame needs a name. Press F to enter one.")
    for other in item.targets.values():
        seed = other.decided_annotation
        if not seed or other.id == target.id or other.status not in SEED_STATUSES:
            continue
        if (seed.target, seed.frame) == (annotation.target, annotation.frame):
            raise RolecastError("These words are already a target of this frame. Remove one.")
    if target.status in SEED_STATUSES and is_equivalent(annotation, target.decided_annotation):
        return target.status
    if target.id.endswith(MANUAL_SUFFIX):
        return "created"
    return "accepted" if is_equivalent(annotation, target.suggestion) else "corrected"


def _build_seed(edited: Annotation, original: Annotation | None, status: str) -> Annotation:
    """Strip the marks of a prediction, and keep the fields of `original` that the page hides."""
    original = original or Annotation("", ())
    role_extras = {_get_role_key(role): role.extra for role in original.roles}
    roles = []
    for role in edited.roles:
        extra = dict(role_extras.get(_get_role_key(role), {}))
        extra.pop("origin", None)
        roles.append(replace(role, extra=extra, confidence=None))
    has_same_roles = role_extras.keys() == set(map(_get_role_key, roles))
    source = original.source or {}
    return replace(
        original,
        frame=edited.frame,
        target=edited.target,
        roles=tuple(roles),
        lemma=edited.lemma,
        factuality=edited.factuality,
        pos=original.pos if edited.target == original.target else None,
        roles_unknown=original.roles_unknown and has_same_roles,
        confidence=None,
        source={name: source[name] for name in _EXPORTED_SOURCE_FIELDS if name in source} or None,
        extra={**original.extra, "reviewed": status},
    )
