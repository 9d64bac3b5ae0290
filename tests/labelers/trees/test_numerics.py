"""The tree labelers' numerical code, against finite differences and exact references."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.special import logsumexp

from rolecast.labelers.trees.linear_svm import PairwiseSvm, SparseFeatures
from rolecast.labelers.trees.neural.network import (
    Batch,
    Examples,
    FeatureBlock,
    Network,
    TrainingConfig,
)
from rolecast.labelers.trees.neural.probabilities import (
    build_matching_gradient,
    build_softmax_gradient,
    compute_matching_marginals,
)

pytestmark = pytest.mark.slow  # compiles the Numba kernels

EPSILON = 1e-3


def estimate_gradient(compute_loss, values):
    """Take central differences. `compute_loss` reads `values`, which are perturbed in place."""
    gradient = np.zeros(values.shape)
    for index in np.ndindex(values.shape):
        original = values[index]
        values[index] = original + EPSILON
        upper_loss = compute_loss()
        values[index] = original - EPSILON
        gradient[index] = (upper_loss - compute_loss()) / (2 * EPSILON)
        values[index] = original
    return gradient


def build_single_example_batch(candidate_count, label_count):
    counts = np.array([candidate_count]), np.array([label_count])
    return Batch(np.arange(1), np.arange(candidate_count), np.arange(label_count), *counts)


@pytest.mark.parametrize("candidate_count, role_count", [(1, 3), (3, 1), (3, 3)])
def test_matching_gradient_matches_exact_likelihood(candidate_count, role_count):
    scores = np.random.default_rng(0).normal(size=(candidate_count, role_count + 1))
    scores[:, -1] -= 1.5

    def score_matching(states):
        """A candidate's state is None, or a role and whether it is a repeat."""
        return sum(
            scores[row, state[0]] + state[1] * scores[row, -1]
            for row, state in enumerate(states)
            if state
        )

    def is_valid_matching(states):
        roles = [state[0] for state in states if state and not state[1]]
        return len(roles) == len(set(roles))

    all_states = [None, *product(range(role_count), (0, 1))]
    matchings = list(filter(is_valid_matching, product(all_states, repeat=candidate_count)))
    gold = [(0, 0), None, (0, 1)][:candidate_count]
    compute_gradient = build_matching_gradient(np.array([0, -1, 0]), np.array([0, 0, 1]))
    batch = build_single_example_batch(candidate_count, role_count + 1)
    actual = compute_gradient(batch, scores.astype(np.float32).ravel())
    expected = estimate_gradient(
        lambda: logsumexp(list(map(score_matching, matchings))) - score_matching(gold), scores
    )
    # Belief propagation is exact if the bipartite graph has no cycle.
    tolerance = 1e-4 if 1 in (candidate_count, role_count) else 0.02
    assert actual == pytest.approx(expected.ravel(), abs=tolerance)


def test_matching_marginals_approximate_enumeration():
    scores = np.random.default_rng(0).normal(size=(3, 3))
    expected, total = np.zeros((3, 3)), 0
    for roles in set(permutations([0, 1, 2, -1, -1, -1], 3)):
        weight = np.exp(sum(scores[row, role] for row, role in enumerate(roles) if role >= 0))
        expected += weight * np.eye(4)[list(roles)][:, :3]
        total += weight
    without_repeats = np.column_stack([scores, np.full(3, -30)]).astype(np.float32)
    actual = compute_matching_marginals(build_single_example_batch(3, 4), without_repeats.ravel())
    assert actual.reshape(3, 4)[:, :3] == pytest.approx(expected / total, abs=0.02)


def test_network_update_follows_gradient_of_every_weight(monkeypatch):
    monkeypatch.setattr("rolecast.labelers.trees.neural.network._CROSS_DROPOUT", 0)
    monkeypatch.setattr(TrainingConfig, "scale_to_data", lambda config, weights: config)
    rng = np.random.default_rng(0)

    def generate_block(count):
        features = np.column_stack([rng.integers(1, 4, count), rng.integers(4, 7, count)])
        vectors = rng.normal(size=(count, 3)).astype(np.float32)
        crosses = rng.integers(1, 2**20, (count, 1))
        return FeatureBlock(features, np.arange(count)[:, None], vectors, crosses)

    examples = Examples(
        candidates=generate_block(3),
        candidate_offsets=np.array([0, 1, 3]),
        labels=generate_block(3),
        label_offsets=np.array([0, 3, 5]),
        label_ids=np.array([0, 1, 2, 0, 2]),
    )

    def train_one_step(rate, initial):
        # With this initial accumulator, Adagrad is gradient descent at a thousandth of the rate.
        config = TrainingConfig(
            width=4, epochs=1, embedding_learning_rate=rate, dense_learning_rate=rate,
            cross_learning_rate=rate / 1e3, initial_accumulator=1e6,
            feature_dropout=0, label_dropout=0, hidden_dropout=0, min_count=1,
        )  # fmt: skip
        gradient = build_softmax_gradient(np.array([1, 2]))
        return Network.fit(examples, np.ones(2, np.float32), gradient, config, 0, initial)

    def compute_loss():
        scores = before.score(examples).astype(float)
        return logsumexp(scores[:3]) - scores[1] + logsumexp(scores[3:]) - scores[3 + 2]

    before = train_one_step(0, None)
    names = [name for name in before.tensors if name.endswith(("embeddings", "dense"))]
    for name in names:
        before.tensors[name][:] = rng.normal(0, 0.5, before.tensors[name].shape)
    after = train_one_step(10, before)
    for name in names:
        actual = (before.tensors[name] - after.tensors[name]) * 100
        expected = estimate_gradient(compute_loss, before.tensors[name])
        assert abs(actual).max() > 0.05
        assert actual == pytest.approx(expected, abs=0.005)
    updated_crosses = np.flatnonzero(after.tensors["crosses"][0])
    assert len(updated_crosses) == 7  # one per pair of a candidate and a label
    for cross in updated_crosses:
        weight = before.tensors["crosses"][0, cross : cross + 1]
        [gradient] = estimate_gradient(compute_loss, weight)
        expected = -0.01 * gradient / np.sqrt(0.4 + gradient**2)
        assert after.tensors["crosses"][0, cross] == pytest.approx(expected, abs=1e-4)


def test_pairwise_svm_matches_liblinear_weights():
    from sklearn.svm import LinearSVC

    rng = np.random.default_rng(0)
    features = rng.integers(6, size=(200, 5)) + 6 * np.arange(5)
    classes = (features[:, 0] + rng.integers(3, size=200) > 3).astype(np.int64)
    empty = np.zeros(0, np.int64)
    examples = SparseFeatures.from_arrays(features, empty, empty)
    svm = PairwiseSvm.fit(examples, classes, np.full(200, 0.1, np.float32), np.array([[0, 1]]))
    reference = LinearSVC(C=0.1, fit_intercept=False, tol=1e-8)
    reference.fit(np.eye(30)[features].sum(1), classes)
    assert svm.weights == pytest.approx(-reference.coef_[0], abs=0.02)
