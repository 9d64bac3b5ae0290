"""The application logic behind the routes: navigation, edits, decisions and their JSON."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from rolecast.data.inventory import Inventory
from rolecast.data.sentence import Annotation, Sentence
from rolecast.formats.jsonl import from_record, to_record
from rolecast.formats.sources import MalformedRecordError
from rolecast.review_app.catalog import FrameCatalog
from rolecast.review_app.editing import (
    ItemState,
    TargetEdit,
    build_decision_changes,
    build_draft_changes,
    is_equivalent,
    resolve_target,
)
from rolecast.review_app.index import MAX_COUNT, Filters, Position, find_match_spans, fold_text
from rolecast.review_app.items import (
    DECISION_PREFIX,
    SENTENCE_ENTRY,
    STATUSES,
    Entries,
    ReviewItem,
    Target,
    list_edited_keys,
    parse_form,
    to_form,
)
from rolecast.review_app.journal import Changes
from rolecast.review_app.renaming import (
    Rename,
    apply_renames,
    build_rename_changes,
    has_stale_names,
)
from rolecast.review_app.repository import ReviewRepository
from rolecast.utils.logging import logger

_STALE_NAMES_VERSION = "renamed"  # a base version that conflicts with every version of a target

JsonObject = dict[str, Any]


@dataclass(frozen=True, slots=True)
class BrowserTab:
    """The client that sent a request.

    Attributes:
        id: A random ID.
        filters: The tab's selection and order.
        order_version: The version of the order that the tab has been following.
    """

    id: str = ""
    filters: Filters = field(default_factory=Filters)
    order_version: int = 0


class ReviewService:
    """The operations of the page. The caller must hold the repository's lock.

    Attributes:
        repository: The review's state.
    """

    def __init__(
        self,
        repository: ReviewRepository,
        inventory: Inventory | None = None,
        seeds: list[Sentence] | None = None,
    ) -> None:
        """Create the service.

        Args:
            repository: The review's state.
            inventory: The frame inventory, if any.
            seeds: Seeds from outside the review, whose frames and roles the page also offers.
        """
        self.repository = repository
        self._catalog = FrameCatalog(inventory)
        self._seeds = seeds or []

    @property
    def catalog(self) -> FrameCatalog:
        """The frame catalog, updated with the labels that are now in use."""
        seed_labels = {
            (annotation.frame, role_name)
            for seed in self._seeds
            for annotation in apply_renames(seed, self.repository.renames).annotations
            for role_name in ("", *(role.name for role in annotation.roles))
        }
        self._catalog.set_used_labels(seed_labels | set(+self.repository.index.label_counts))
        return self._catalog

    def get_view(
        self, tab: BrowserTab, key: str = "", target_id: str = "", step: int = 0
    ) -> JsonObject:
        """Select the sentence and target that a tab shows next.

        Args:
            tab: The client.
            key: The sentence to show or to step from. "" selects the first match.
            target_id: The target to activate or to step from. Defaults to the first match.
            step: -1 or 1 for the previous or next match, or 0 for `key` itself.

        Returns:
            The item, or None if nothing matches, with its position and the review's progress.
        """
        repository, index, filters = self.repository, self.repository.index, tab.filters
        repository.refresh()
        item = None if step else repository.find_item(key)
        adjacent = None if item else self._find_adjacent_position(tab, key, target_id, step)
        if adjacent:
            item = repository.find_item(adjacent.key)
        repository.displayed_keys[tab.id] = item.key if item else ""
        matches = index.find_matching_targets(filters, item.key) if item else {}
        if adjacent:
            matches = {
                match: value for match, value in matches.items() if value == adjacent.sort_value
            }
        if adjacent or not target_id:
            target_id = next(iter(matches), "")
        position_number = 0
        if item and matches:
            position = index.get_position(filters.order, item.key, target_id)
            position_number = index.count_positions(filters, position)
        any_status = replace(filters, status="all")
        is_same_item = item and item.key == key
        return {
            "item": item and self._serialize_item(item, filters),
            "targetId": target_id,
            "orderVersion": tab.order_version if is_same_item else repository.order_version,
            "position": position_number if position_number <= MAX_COUNT else 0,
            "matchCount": index.count_positions(filters),
            "maxCount": MAX_COUNT,
            "hasMatchInAnyStatus": bool(item or index.find_adjacent_position(any_status, None, 1)),
            **self.get_progress(),
        }

    def get_progress(self) -> JsonObject:
        """Summarize the review.

        Returns:
            The number of targets with each status.
        """
        status_counts = self.repository.index.status_counts
        return {"statusCounts": {status: status_counts[status] for status in STATUSES}}

    def list_decisions(self, query: str, limit: int) -> JsonObject:
        """List the decided targets and empty sentences, the most recently started sentence first.

        Args:
            query: Text that the sentence or the name of one of its frames must contain.
            limit: The maximum number of rows.

        Returns:
            The rows, and whether there are more.
        """
        self.repository.refresh()
        rows = list(islice(self._iter_decision_rows(fold_text(query).strip()), limit + 1))
        return {"rows": rows[:limit], "hasMore": len(rows) > limit}

    def save_draft(self, key: str, edit: TargetEdit) -> JsonObject:
        """Store an edit as a draft.

        Args:
            key: The sentence key.
            edit: The edit.

        Returns:
            The IDs of the action and the target, the new draft's name, the progress, and a
            `conflict` message if the edit uses a name that another tab has replaced.

        Raises:
            RolecastError: If the edit is invalid or cannot be stored.
        """
        is_known_conflict = edit.base_version == _STALE_NAMES_VERSION
        with self.repository.journal.transaction():
            item, target, edit = self._resolve_edit(key, edit)
            changes = build_draft_changes(item, target, edit)
            action_id = self._append_item_changes(item, changes)
        self.repository.refresh()
        return {
            "actionId": action_id,
            "targetId": target.id,
            "draftNames": [name for (_, name), draft in changes.items() if draft],
            "conflict": None if is_known_conflict else _describe_rename_conflict(edit),
            **self.get_progress(),
        }

    def save_decision(
        self, tab: BrowserTab, key: str, edit: TargetEdit, decision: str, marks_all_targets: bool
    ) -> JsonObject:
        """Store a decision, or only a draft if another tab has made a conflicting change.

        Args:
            tab: The client.
            key: The sentence key.
            edit: The target as the user sees it.
            decision: "accept", "reject", "skip" or "remove".
            marks_all_targets: Whether deciding the last open target completes the sentence.

        Returns:
            The next view, with either the action's ID and the new status, or a `conflict`
            message.

        Raises:
            RolecastError: If the decision is invalid or cannot be stored.
        """
        with self.repository.journal.transaction():
            item, target, edit = self._resolve_edit(key, edit)
            conflict = decision != "skip" and _describe_conflict(
                item, target, edit, marks_all_targets
            )
            if conflict:
                changes = build_draft_changes(item, target, edit)
            else:
                changes = build_decision_changes(
                    item,
                    target,
                    edit,
                    decision,
                    marks_all_targets=marks_all_targets,
                    used_frames=set() if edit.form else self.catalog.used_frames,
                )
            action_id = self._append_item_changes(item, changes)
        self.repository.refresh()
        item = self.repository.get_item(key)
        if conflict:
            return {"conflict": conflict, "view": self.get_view(tab, key, target.id)}
        if decision == "remove":
            view = self.get_view(tab, key)
        elif next_target_id := self._find_next_target_id(tab.filters, item, target.id):
            view = self.get_view(tab, key, next_target_id)
        else:
            view = self.get_view(tab, key, target.id, step=1)
        status = item.targets.get(target.id, item).status
        return {"actionId": action_id, "targetId": target.id, "status": status, "view": view}

    def revert_action(self, action_id: int) -> JsonObject:
        """Undo an action, or redo one by reverting its undo.

        Args:
            action_id: The action's ID.

        Returns:
            The ID of the inverse action.

        Raises:
            ConflictError: If an affected entry has changed since.
        """
        return self._commit(lambda: self.repository.journal.compute_inverse(action_id))

    def save_rename(self, rename: Rename) -> JsonObject:
        """Rename a frame or role in all decisions, drafts and suggestions.

        Args:
            rename: The rename.

        Returns:
            The action's ID.

        Raises:
            RolecastError: If a name is empty, or the rename cannot be stored.
        """
        return self._commit(lambda: build_rename_changes(self.repository.journal.entries, rename))

    def _commit(self, build_changes: Callable[[], Changes]) -> JsonObject:
        with self.repository.journal.transaction():
            self.repository.refresh()
            action_id = self.repository.journal.append(build_changes())
        self.repository.refresh()
        return {"actionId": action_id}

    def _resolve_edit(self, key: str, edit: TargetEdit) -> tuple[ReviewItem, Target, TargetEdit]:
        """Load the edited item as the tab saw it, and flag an edit whose names are stale."""
        repository, state = self.repository, edit.item_state
        repository.refresh()
        if state.renames == repository.renames:
            repository.restore_prediction(key, state.prediction)
        item = repository.get_item(key)
        form = edit.form and to_form(parse_form(edit.form, item.sentence.text))
        if form and has_stale_names(form, state.renames, repository.renames):
            edit = replace(edit, base_version=_STALE_NAMES_VERSION)
        return item, resolve_target(item, edit), edit

    def _append_item_changes(self, item: ReviewItem, changes: Changes) -> int | None:
        """Append the changes that have an effect, if any, and return their action's ID."""
        journal = self.repository.journal
        entries = journal.entries.get(item.key, {})
        changes = {
            (key, name): entry
            for (key, name), entry in changes.items()
            if entry != entries.get(name)
        }
        if not changes:
            return None
        if (snapshot := to_record(item.sentence)) != entries.get(SENTENCE_ENTRY):
            # The snapshot is a separate action, so that an undo does not delete it.
            journal.append({(item.key, SENTENCE_ENTRY): snapshot})
        return journal.append(changes)

    def _find_adjacent_position(
        self, tab: BrowserTab, key: str, target_id: str, step: int
    ) -> Position | None:
        index, filters = self.repository.index, tab.filters
        if tab.order_version != self.repository.order_version and filters.order != "file":
            # Restart in the new order, unless it starts with the sentence that is being left.
            first = index.find_adjacent_position(filters, None, step)
            if not first or first.key != key:
                return first
        start = index.get_position(filters.order, key, target_id)
        return index.find_adjacent_position(filters, start, step)

    def _find_next_target_id(self, filters: Filters, item: ReviewItem, last_id: str) -> str | None:
        """Find a target of `item` to decide before the next position in the order."""
        index = self.repository.index
        position = index.get_position(filters.order, item.key, last_id)
        if not (last_id and position):
            return None
        target_ids = list(item.targets)
        last_index = target_ids.index(last_id) if last_id in target_ids else len(target_ids)
        later_ids, earlier_ids = target_ids[last_index + 1 :], target_ids[:last_index]
        sort_values = index.find_matching_targets(filters, item.key)
        for target_id in later_ids + earlier_ids:
            target, sort_value = item.targets[target_id], sort_values.get(target_id, math.inf)
            if target.status == "pending" and (target.drafts or sort_value <= position.sort_value):
                return target_id
            if target_id in later_ids and sort_value == position.sort_value:
                return target_id
        return None

    def _iter_decision_rows(self, folded_query: str) -> Iterator[JsonObject]:
        entries_by_key = self.repository.journal.entries
        for key in reversed(list_edited_keys(entries_by_key)):
            if folded_query not in fold_text(_build_search_text(entries_by_key[key])):
                continue
            item = self.repository.get_item(key)
            row = {"key": key, "text": item.sentence.text}
            if item.is_complete and not item.targets:
                yield row | {"targetId": "", "status": item.status, "form": None}
            for target in item.targets.values():
                if target.decided_annotation:
                    form = to_form(target.decided_annotation)
                    yield row | {"targetId": target.id, "status": target.status, "form": form}

    def _serialize_item(self, item: ReviewItem, filters: Filters) -> JsonObject:
        prediction = self.repository.get_prediction(item.key)
        return {
            "key": item.key,
            "id": item.sentence.id,
            "text": item.sentence.text,
            "status": item.status,
            "isComplete": item.is_complete,
            "newFrames": item.new_frames,
            "itemState": ItemState(item.version, self.repository.renames, prediction).to_json(),
            "matchSpans": find_match_spans(item.sentence.text, filters.text, filters.whole_words),
            "targets": [_serialize_target(target) for target in item.targets.values()],
        }


def _describe_rename_conflict(edit: TargetEdit) -> str | None:
    if edit.base_version != _STALE_NAMES_VERSION:
        return None
    return "This frame or one of its roles was renamed in another tab. Your version is now a draft."


def _describe_conflict(
    item: ReviewItem, target: Target, edit: TargetEdit, marks_all_targets: bool
) -> str | None:
    """Return why a decision must not be stored, or None."""
    if edit.base_version != target.version:
        change = "undone" if target.status == "pending" else target.status
        message = f"This was {change} in another tab, and nothing has been overwritten."
        return _describe_rename_conflict(edit) or message
    affects_completeness = not edit.form or marks_all_targets or item.is_complete
    if affects_completeness and edit.item_state.version != item.version:
        return "This sentence was changed in another tab. Check it, and then decide again."
    return None


def _build_search_text(entries: Entries) -> str:
    """Join a sentence's text and the frames of its decisions."""
    frames = [
        entry["annotation"].get("frame", "")
        for name, entry in entries.items()
        if name.startswith(DECISION_PREFIX) and entry["annotation"]
    ]
    return "\n".join([entries[SENTENCE_ENTRY]["text"], *frames])


def _serialize_target(target: Target) -> JsonObject:
    """Serialize a target. The page sends the first four fields back in a `TargetEdit`."""
    suggestion, decided = target.suggestion, target.decided_annotation
    drafts = list(target.drafts.items())
    return {
        "targetId": target.id,
        "baseVersion": drafts[-1][1].base_version if drafts else target.version,
        "draftNames": [name for name, _ in drafts[-1:]],
        "form": target.form,
        "version": target.version,
        "status": target.status,
        "confidencePercent": target.confidence_percent,
        "currentForm": target.current_annotation and to_form(target.current_annotation),
        "otherDrafts": [{"name": name, "form": draft.form} for name, draft in drafts[:-1]],
        "suggestedForm": suggestion and to_form(suggestion),
        "isSuggestionOverridden": bool(
            suggestion and decided and not is_equivalent(suggestion, decided)
        ),
        "seed": suggestion and _serialize_seed(suggestion),
    }


def _serialize_seed(suggestion: Annotation) -> JsonObject | None:
    """Serialize the seed that a suggestion was derived from, if it names one."""
    source = suggestion.source or {}
    try:
        seed = from_record(source["seed_sentence"]) if source.get("seed_sentence") else None
    except MalformedRecordError as error:  # the suggestion can be reviewed without it
        logger.warning("The seed %s cannot be shown: %s", source.get("seed"), error)
        return None
    if not (seed and seed.annotations):
        return None
    return {
        "id": source.get("seed"),
        "score": source.get("score"),
        "hasAlignment": bool(source.get("alignment")),
        "text": seed.text,
        "form": to_form(seed.annotations[0]),
    }
