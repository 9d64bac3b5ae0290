"""Sample weights for training on seeds together with pseudo-labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rolecast.data.sentence import Annotation


def compute_sample_weights(
    annotations: Sequence[Annotation], max_pseudo_label_ratio: float
) -> NDArray[np.float32]:
    """Weight each seed by 1, and each pseudo-label in proportion to its confidence.

    Args:
        annotations: The training annotations.
        max_pseudo_label_ratio: The limit on the pseudo-labels' total weight, as a multiple of the
            seeds' total weight. It does not apply if there are no seeds.

    Returns:
        A weight for each annotation.
    """
    is_predicted = np.array([annotation.is_predicted for annotation in annotations], dtype=bool)
    weights = np.array(
        [annotation.confidence if annotation.is_predicted else 1 for annotation in annotations],
        np.float32,
    )
    max_total = max_pseudo_label_ratio * np.count_nonzero(~is_predicted)
    total = weights[is_predicted].sum()
    if 0 < max_total < total:
        weights[is_predicted] *= max_total / total
    return weights
