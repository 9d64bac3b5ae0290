"""Fitting the model of a target's extent."""

from collections.abc import Sequence

import numpy as np

from rolecast.labelers.encoder.features import TokenFeatures
from rolecast.labelers.encoder.target_spans import PRIOR_LOGIT, Boundaries, SpanModel
from rolecast.labelers.encoder.training.kernel_regression import KernelRegression
from rolecast.labelers.encoder.windows import Window
from rolecast.utils.arrays import FloatArray

_MAX_BOUNDARIES = 1000  # each is stored, at 6 KB


def fit_span_model(
    windows: Sequence[Window], sense_head: dict[str, FloatArray]
) -> SpanModel | None:
    """Learn which neighbors belong to a target.

    Args:
        windows: Encoded training windows. Pseudo-labels are used only if there are no seeds.
        sense_head: The sense head's weights.

    Returns:
        The model, or `None` if no target has two adjacent words.
    """
    has_seeds = any(not item.is_predicted for window in windows for item in window.annotations)
    parts, labels = list[Boundaries](), list[bool]()
    for window_index in np.random.default_rng(0).permutation(len(windows)).tolist():
        window = windows[window_index]
        joins = {
            (edge, neighbor): neighbor in indices
            for annotation in window.annotations
            if not (has_seeds and annotation.is_predicted)
            for indices in [window.get_target_indices(annotation)]
            for edge in indices
            for neighbor in (edge - 1, edge + 1)
            if 0 <= neighbor < len(window.words)
        }
        if joins and len(labels) < _MAX_BOUNDARIES:
            parts.append(
                Boundaries.from_window(TokenFeatures([window], sense_head), 0, list(joins))
            )
            labels += joins.values()
    if not any(labels):
        return None
    support = Boundaries(*map(np.concatenate, zip(*parts, strict=True)))
    kernel = support.compute_kernel(support)
    regression = KernelRegression.fit(kernel, np.array(labels, np.float32), PRIOR_LOGIT)
    return SpanModel(support, regression.coefficients.astype(np.float32))
