"""Dropping a noun that repeats another target's event, as in `received the Gold Medal award`."""

from collections.abc import Collection, Iterable, Sequence
from itertools import permutations

from rolecast.data.sentence import Annotation, Span
from rolecast.labelers.encoder.features import VERB, run_sense_head
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray


def find_nested_frames(windows: Iterable[Window]) -> set[str]:
    """Find the frames whose seeds show that a target inside a filler is an event of its own.

    Args:
        windows: The training windows.

    Returns:
        The frames of which two seeds have the relation that `drop_repeated_events` looks for.
    """
    return {
        outer.frame
        for window in windows
        for inner, outer in permutations(window.annotations, 2)
        if not (inner.is_predicted or outer.is_predicted) and _repeats_event(inner, outer)
    }


def drop_repeated_events(
    window: Window,
    annotations: Sequence[Annotation],
    frames: Collection[str],
    sense_head: dict[str, FloatArray],
) -> list[Annotation]:
    """Drop each annotation of a noun whose event another annotation already reports.

    Args:
        window: An encoded window.
        annotations: Its predictions, with their roles.
        frames: The frames whose annotations may be dropped.
        sense_head: The sense head's weights. Without any, verbs are unknown and nothing is dropped.

    Returns:
        The remaining annotations, in order.
    """
    remaining = list(annotations)
    for inner in reversed(annotations if sense_head else ()):  # of two equal nouns, the first stays
        others = [outer for outer in remaining if outer is not inner]
        if inner.frame in frames and any(_repeats_event(inner, outer) for outer in others):
            vectors = window.vectors[window.get_target_indices(inner)]
            if run_sense_head(sense_head, vectors)[1][:, VERB].max() < 0:
                remaining = others
    return remaining


def _repeats_event(inner: Annotation, outer: Annotation) -> bool:
    """Test whether `inner` lies in or at a filler of `outer`, and no role of theirs conflicts."""
    if inner.frame != outer.frame or inner.target == outer.target:
        return False
    fillers: dict[str, list[Span]] = {}
    for role in outer.roles:
        fillers.setdefault(role.name, []).extend(role.spans)
    if any(
        role.name in fillers and not _overlaps(role.spans, fillers[role.name])
        for role in inner.roles
    ):
        return False  # died after the death of his wife
    start, end = inner.target[0][0], inner.target[-1][1]
    return any(_overlaps([(start - 2, end)], spans) for spans in fillers.values())


def _overlaps(spans: Sequence[Span], others: Sequence[Span]) -> bool:
    return any(
        start < other_end and other_start < end
        for start, end in spans
        for other_start, other_end in others
    )
