"""Frame inventories: the roles and lexical units of each frame."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from rolecast.data.sentence import Sentence

# Frames share their roles, as in PropBank, if a few role names cover most fillers of many frames.
MIN_FRAMES_FOR_SHARED_ROLES = 40
_MAX_SHARED_ROLES = 15
_MIN_SHARED_ROLE_COVERAGE = 0.9


@dataclass(slots=True)
class RoleType:
    """A role's entry in an inventory.

    Attributes:
        core_type: "Core", "Core-Unexpressed", "Peripheral", "Extra-Thematic", or "" if unknown.
        definition: The role's definition.
    """

    core_type: str = ""
    definition: str = ""


@dataclass(slots=True)
class Frame:
    """A frame's entry in an inventory.

    Attributes:
        roles: The frame's roles, by name.
        definition: The frame's definition.
        lexical_units: The lemma and part of speech of each word that evokes the frame.
    """

    roles: dict[str, RoleType] = field(default_factory=dict)
    definition: str = ""
    lexical_units: list[tuple[str, str]] = field(default_factory=list)


Inventory = dict[str, Frame]


def collect_core_types(
    sentences: Iterable[Sentence], inventory: Inventory | None
) -> dict[str, dict[str, str]]:
    """Collect each frame's roles from an inventory and from annotated data.

    If the data's frames share their roles, each frame outside the inventory gets all shared roles.

    Args:
        sentences: Annotated sentences.
        inventory: The frame inventory, if any.

    Returns:
        Core types by frame name and role name. A role that is not in `inventory` has "".
    """
    core_types = {
        frame_name: {role_name: role.core_type for role_name, role in frame.roles.items()}
        for frame_name, frame in (inventory or {}).items()
    }
    annotations = [
        annotation
        for sentence in sentences
        for annotation in sentence.annotations
        if annotation.frame
    ]
    counts = Counter(role.name for annotation in annotations for role in annotation.overt_roles)
    common_roles = dict(counts.most_common(_MAX_SHARED_ROLES))
    has_shared_roles = (
        sum(common_roles.values()) >= _MIN_SHARED_ROLE_COVERAGE * counts.total()
        and len({annotation.frame for annotation in annotations}) >= MIN_FRAMES_FOR_SHARED_ROLES
    )
    shared_roles = common_roles if has_shared_roles else {}
    for annotation in annotations:
        roles = core_types.setdefault(annotation.frame, dict.fromkeys(shared_roles, ""))
        for role in annotation.overt_roles:
            roles.setdefault(role.name, "")
    return core_types
