"""The frames and roles that a model can predict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rolecast.data.sentence import Annotation
from rolecast.utils.arrays import BoolArray, IntArray

FALLBACK_FRAME = "?"
"""The frame that represents unlisted frames, in a schema such as PropBank's with common roles."""

_MIN_NESTED_FRACTION = 0.2


@dataclass
class LabelSet:
    """A model's labels. A table of label vectors has a row per frame, and then a row per role.

    Role IDs number the common roles first, and then each frame's roles in order.

    Attributes:
        frames: The core type of each role of each frame.
        common_roles: Roles that every frame may have in addition to its own.
        nested_roles: Roles that may lie inside other roles.
        discontinuous_roles: Roles whose several spans form one filler.
        heads_only: Whether roles are predicted as head words rather than phrases.
    """

    frames: dict[str, dict[str, str]]
    common_roles: list[str] = field(default_factory=list)
    nested_roles: list[str] = field(default_factory=list)
    discontinuous_roles: list[str] = field(default_factory=list)
    heads_only: bool = False

    @cached_property
    def frame_ids(self) -> dict[str, int]:
        """The index of each frame."""
        return {frame: index for index, frame in enumerate(self.frames)}

    @cached_property
    def frame_names(self) -> list[str]:
        """The frame at each index."""
        return list(self.frames)

    def resolve_frame(self, frame: str) -> str:
        """Find the frame whose vectors are used for another.

        Args:
            frame: Any frame name.

        Returns:
            `frame` if it is listed, or else `FALLBACK_FRAME` if that is listed, or else "".
        """
        if frame in self.frames:
            return frame
        return FALLBACK_FRAME if FALLBACK_FRAME in self.frames else ""

    def get_role_ids(self, frame: str) -> dict[str, int]:
        """Get the roles of a frame.

        Args:
            frame: A listed frame.

        Returns:
            The ID of each of its roles by name, followed by the common roles that it lacks.
        """
        if frame not in self._role_id_cache:
            roles = enumerate(self.frames[frame], self._role_offsets[frame])
            role_ids = {role: role_id for role_id, role in roles}
            for role_id, role in enumerate(self.common_roles):
                role_ids.setdefault(role, role_id)
            self._role_id_cache[frame] = role_ids
        return self._role_id_cache[frame]

    def get_role_names(self, frame: str) -> list[str]:
        """Get the roles of a frame in the order in which they are scored.

        Args:
            frame: A frame that `resolve_frame` can resolve.

        Returns:
            The role names.
        """
        return list(self.get_role_ids(self.resolve_frame(frame)))

    def build_role_table(self, frames: Sequence[str]) -> tuple[IntArray, BoolArray]:
        """Collect the roles of a batch of frames.

        Args:
            frames: Listed frames.

        Returns:
            The role IDs of each frame, padded with -1, and a mask of the nested roles among them.
        """
        role_ids = [self.get_role_ids(frame) for frame in frames]
        table = np.full((len(role_ids), max(1, *map(len, role_ids))), -1)
        for row, ids in zip(table, role_ids, strict=True):
            row[: len(ids)] = list(ids.values())
        return table, self._nested_mask[table]

    @cached_property
    def _role_id_cache(self) -> dict[str, dict[str, int]]:
        return {}

    @cached_property
    def _role_offsets(self) -> dict[str, int]:
        offsets = np.cumsum([len(self.common_roles), *map(len, self.frames.values())])
        return dict(zip(self.frames, offsets.tolist(), strict=False))

    @cached_property
    def _nested_mask(self) -> BoolArray:
        """Whether each role is nested, with a final `False` for the padding ID -1."""
        nested = set(self.nested_roles)
        groups = [self.common_roles, *self.frames.values()]
        if not nested:
            return np.zeros(sum(map(len, groups)) + 1, bool)
        return np.array([*(role in nested for roles in groups for role in roles), False])


def find_nested_roles(annotations: Iterable[Annotation]) -> list[str]:
    """Find the roles that often lie inside another role.

    Args:
        annotations: The training annotations.

    Returns:
        The sorted role names. Of two roles with the same span, the later name counts as nested.
    """
    counts: Counter[str] = Counter()
    nested_counts: Counter[str] = Counter()
    for annotation in annotations:
        spans = [(*span, role.name) for role in annotation.overt_roles for span in role.spans]
        max_end = 0
        for _, end, name in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
            counts[name] += 1
            nested_counts[name] += end <= max_end
            max_end = max(max_end, end)
    return sorted(
        name for name in counts if nested_counts[name] >= _MIN_NESTED_FRACTION * counts[name]
    )


def find_discontinuous_roles(annotations: Iterable[Annotation]) -> list[str]:
    """Find the roles that are discontinuous more often than they have several fillers.

    Args:
        annotations: The training annotations.

    Returns:
        The sorted role names.
    """
    margins: Counter[str] = Counter()
    for annotation in annotations:
        margins.update(role.name for role in annotation.overt_roles if len(role.spans) > 1)
        filler_counts = Counter(role.name for role in annotation.overt_roles)
        margins.subtract(name for name, count in filler_counts.items() if count > 1)
    return sorted(name for name, margin in margins.items() if margin > 0)
