"""A warning about roles that the seeds usually fill, but that predictions often leave empty."""

from collections import Counter
from collections.abc import Iterable

from rolecast.data.sentence import Sentence
from rolecast.utils.logging import logger

_MIN_SEEDS, _MIN_PREDICTIONS = 3, 20
_MIN_SEED_FILL_RATE, _MIN_FILL_RATE_DROP = 0.75, 0.3
_MAX_WARNINGS = 5


def warn_of_empty_roles(seeds: Iterable[Sentence], predictions: Iterable[Sentence]) -> None:
    """Log the roles that predictions fill much less often than the seeds do.

    Args:
        seeds: The training sentences.
        predictions: The output of a model that was trained on them.
    """
    seed_frames, seed_roles = _count_labels(seeds)
    predicted_frames, predicted_roles = _count_labels(predictions)
    empty_counts: Counter[tuple[str, str]] = Counter()
    for (frame, role), count in seed_roles.items():
        if count >= _MIN_SEEDS and predicted_frames[frame] >= _MIN_PREDICTIONS:
            seed_rate = count / seed_frames[frame]
            predicted_rate = predicted_roles[frame, role] / predicted_frames[frame]
            if seed_rate >= max(_MIN_SEED_FILL_RATE, predicted_rate + _MIN_FILL_RATE_DROP):
                empty_counts[frame, role] = predicted_frames[frame] - predicted_roles[frame, role]
    for (frame, role), empty_count in empty_counts.most_common(_MAX_WARNINGS):
        logger.warning(
            "%s is empty in %s of %s predictions of %s, although %s of its %s seeds fill it. If "
            "your text states it, add seeds that express it as your text does.",
            role,
            f"{empty_count:,}",
            f"{predicted_frames[frame]:,}",
            frame,
            f"{seed_roles[frame, role]:,}",
            f"{seed_frames[frame]:,}",
        )


def _count_labels(sentences: Iterable[Sentence]) -> tuple[Counter[str], Counter[tuple[str, str]]]:
    """Count the annotations of each frame, and those that fill each of its roles."""
    frame_counts: Counter[str] = Counter()
    role_counts: Counter[tuple[str, str]] = Counter()
    for sentence in sentences:
        for annotation in sentence.annotations:
            if not annotation.roles_unknown:
                frame_counts[annotation.frame] += 1
                names = sorted({role.name for role in annotation.overt_roles})
                role_counts.update((annotation.frame, name) for name in names)
    return frame_counts, role_counts
