from pkgutil import resolve_name

import numpy as np
import pytest

from rolecast.experiments.refit import TUNED_CONSTANTS, fit_weights
from rolecast.lexicon.frame_suggestion import NO_FRAME

pytestmark = pytest.mark.slow


def test_fit_weights_recovers_generating_weights():
    rng = np.random.default_rng(0)
    evidence = {name: rng.normal(size=(3_000, 5)) for name in ("informative", "noise")}
    scores = np.column_stack([2 * evidence["informative"], np.ones(3_000)])
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    evidence["empty"] = np.zeros((3_000, 5), bool)
    initial_weights = {"informative": 0, "noise": 1, NO_FRAME: 0}
    fitted = fit_weights(evidence, labels[:, None] == np.arange(5), initial_weights)
    assert fitted == pytest.approx({"informative": 2, "noise": 0, NO_FRAME: 1}, abs=0.15)


@pytest.mark.parametrize("name", TUNED_CONSTANTS)
def test_tuned_constant_exists(name):
    assert resolve_name(f"rolecast.labelers.trees.{name}") > 0
