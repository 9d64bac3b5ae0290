"""Counts of the information that an output format cannot represent."""

from collections import Counter
from collections.abc import Container

from rolecast.data.sentence import Sentence
from rolecast.formats.jsonl import get_role_details


def count_losses(
    sentence: Sentence, warnings: Counter[str], *, supported: Container[str] = ()
) -> None:
    """Count the parts of a sentence that a writer drops.

    Args:
        sentence: The sentence being written.
        warnings: The counter to update, by description.
        supported: What the format represents: "tree", "all_targets", "rejected",
            "role details" (confidence, referent and value), "rank", "null", and extra fields.
    """
    if sentence.graph is not None and "tree" not in supported:
        warnings["dependency tree"] += 1
    if sentence.all_targets and "all_targets" not in supported:
        warnings["all_targets flag"] += 1
    if "rejected" not in supported:
        warnings["negative"] += len(sentence.rejected)
    field_names = list(sentence.extra)
    for annotation in sentence.annotations:
        field_names += annotation.extra
        for role in annotation.roles:
            field_names += role.extra
            if "role details" not in supported:
                warnings.update(f"role's {name}" for name in get_role_details(role))
            if role.rank != 1 and "rank" not in supported:
                warnings["role of rank 2 or 3"] += 1
            elif not role.spans and "null" not in supported:
                warnings["null instantiation"] += 1
    warnings.update(f'field "{name}"' for name in field_names if name not in supported)
