"""Global renames of frames and roles."""

from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from rolecast.data.names import normalize_name
from rolecast.data.sentence import Sentence
from rolecast.errors import RolecastError
from rolecast.formats.jsonl import from_record, to_record
from rolecast.review_app.items import COMPLETE_ENTRY, Entries, Form, ReviewItem, collect_seed_frames
from rolecast.review_app.journal import Changes

# The journal lists the renames under this key, because the input keeps the old names.
GLOBAL_KEY = ""
_RENAMES_ENTRY = "renamings"


class Rename(NamedTuple):
    """A global change of a frame's or a role's name. It is stored as a list, in this order.

    Attributes:
        frame: The frame's name.
        role: The role's name, or "" to rename the frame itself.
        new_name: The new name.
    """

    frame: str
    role: str
    new_name: str

    def apply(self, value: Any) -> Any:
        """Rename in every annotation that a JSON value contains.

        Args:
            value: The JSON value, which is not modified.

        Returns:
            A deep copy with the new name.
        """
        if isinstance(value, list):
            return [self.apply(element) for element in value]
        if not isinstance(value, dict):
            return value
        record = {name: self.apply(field) for name, field in value.items()}
        if "target" in record and record.get("frame") == self.frame:
            if not self.role:
                record["frame"] = self.new_name
            for role in record.get("roles", ()):
                if role["name"] == self.role:
                    role["name"] = self.new_name
        return record


def get_renames(entries_by_key: dict[str, Entries]) -> list[Rename]:
    """Deserialize the renames that are in effect.

    Args:
        entries_by_key: The journal's entries.

    Returns:
        The renames, oldest first.
    """
    stored_renames = entries_by_key.get(GLOBAL_KEY, {}).get(_RENAMES_ENTRY, ())
    return [Rename(*fields) for fields in stored_renames]


def apply_renames(sentence: Sentence, renames: list[Rename]) -> Sentence:
    """Rename the frames and roles of a sentence.

    Args:
        sentence: The sentence, which is not modified.
        renames: The renames, oldest first.

    Returns:
        The sentence with the new names.
    """
    if not (renames and (sentence.annotations or sentence.rejected)):
        return sentence
    record = to_record(sentence)
    for rename in renames:
        record = rename.apply(record)
    return from_record(record)


def has_stale_names(form: Form, old_renames: list[Rename], renames: list[Rename]) -> bool:
    """Test whether a form uses a name that a rename, or the undoing of one, has since replaced.

    Args:
        form: A valid form.
        old_renames: The renames that were in effect when the form was loaded.
        renames: The renames that are in effect now.

    Returns:
        True if saving the form would bring back such a name.
    """
    pairs = zip(old_renames, renames, strict=False)
    common_count = sum(takewhile(bool, (old == new for old, new in pairs)))
    inverses = [
        Rename(frame, new_name, role) if role else Rename(new_name, "", frame)
        for frame, role, new_name in old_renames[common_count:]
    ]
    return any(rename.apply(form) != form for rename in inverses + renames[common_count:])


def build_rename_changes(entries_by_key: dict[str, Entries], rename: Rename) -> Changes:
    """Store a rename, and apply it to every decision, draft and sentence snapshot.

    Args:
        entries_by_key: The journal's entries.
        rename: The rename.

    Returns:
        The changes.

    Raises:
        RolecastError: If the frame or the new name is empty.
    """
    rename = rename._replace(new_name=normalize_name(rename.new_name))
    if not (rename.frame and rename.new_name):
        raise RolecastError("Renaming requires both the frame's name and a new name.")
    changes: Changes = {(GLOBAL_KEY, _RENAMES_ENTRY): [*get_renames(entries_by_key), rename]}
    # A frame that is merged into another does not extend "No target" to that other frame.
    is_new_frame = not rename.role and rename.new_name not in collect_seed_frames(entries_by_key)
    for key, old_entries in entries_by_key.items():
        complete = old_entries.get(COMPLETE_ENTRY)
        if is_new_frame and isinstance(complete, dict) and rename.frame in complete["frames"]:
            frames = set(complete["frames"]) - {rename.frame} | {rename.new_name}
            changes[key, COMPLETE_ENTRY] = {"frames": sorted(frames)}
        if (new_entries := rename.apply(old_entries)) == old_entries:
            continue
        _rebase_drafts(key, old_entries, new_entries)
        for name, entry in new_entries.items():
            if entry != old_entries[name]:
                changes[key, name] = entry
    return changes


def _rebase_drafts(key: str, old_entries: Entries, new_entries: Entries) -> None:
    """Update the base versions in `new_entries`, so that a rename creates no conflict."""
    old_targets = ReviewItem.from_entries(key, old_entries).targets
    for target in ReviewItem.from_entries(key, new_entries).targets.values():
        for name, draft in target.drafts.items():
            if draft.base_version == old_targets[target.id].version:
                new_entries[name] = replace(draft, base_version=target.version).to_entry()
