"""Kernel logistic regression by Newton's method, with approximate leave-one-group-out logits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit

from rolecast.utils.arrays import FloatArray, IntArray

_MAX_ITERATIONS, _MAX_STEP_HALVINGS = 20, 8
_RELATIVE_TOLERANCE = 0.003
_MIN_CURVATURE = 1e-7


@dataclass(frozen=True)
class KernelRegression:
    """A fitted regression.

    Attributes:
        kernel: The prior covariance of the training examples' logits.
        coefficients: The weight of each training example.
        logits: The fitted logit of each training example.
    """

    kernel: FloatArray
    coefficients: FloatArray
    logits: FloatArray

    @classmethod
    def fit(cls, kernel: FloatArray, labels: FloatArray, prior_logit: float = 0.0) -> Self:
        """Find the logits with the highest posterior probability.

        Args:
            kernel: The prior covariance of the logits.
            labels: 0 or 1 for each example.
            prior_logit: The prior mean of the logits.

        Returns:
            The regression.
        """

        def compute_loss(coefficients: FloatArray) -> float:
            shifts = kernel @ coefficients
            logits = shifts + prior_logit
            return float(
                (np.logaddexp(0, logits) - labels * logits + coefficients * shifts / 2).sum()
            )

        kernel, coefficients = kernel.astype(np.float64), np.zeros(len(labels))
        loss = compute_loss(coefficients)
        for _ in range(_MAX_ITERATIONS):
            shifts = kernel @ coefficients
            scales, factor = _factorize_hessian(kernel, shifts + prior_logit)
            targets = scales**2 * shifts + labels - expit(shifts + prior_logit)
            proposal = targets - scales * cho_solve((factor, True), scales * (kernel @ targets))
            for _ in range(_MAX_STEP_HALVINGS):  # a full step can diverge on separable data
                if compute_loss(proposal) < loss:
                    break
                proposal = (coefficients + proposal) / 2
            coefficients, previous_loss, loss = proposal, loss, compute_loss(proposal)
            if previous_loss - loss < _RELATIVE_TOLERANCE * loss:
                break
        return cls(kernel, coefficients, kernel @ coefficients + prior_logit)

    def compute_held_out_logits(self, groups: IntArray) -> FloatArray:
        """Approximate, by one Newton step, each logit of a regression that lacks its group.

        Args:
            groups: The group of each training example.

        Returns:
            A logit for each training example.
        """
        scales, factor = _factorize_hessian(self.kernel, self.logits)
        explained = solve_triangular(factor, scales[:, None] * self.kernel, lower=True)
        logits = self.logits.copy()
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            covariance = self.kernel[np.ix_(rows, rows)] - explained[:, rows].T @ explained[:, rows]
            system = np.eye(len(rows)) - scales[rows, None] ** 2 * covariance
            logits[rows] -= covariance @ np.linalg.solve(system, self.coefficients[rows])
        return logits


def _factorize_hessian(kernel: FloatArray, logits: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the root S of the loss's curvature, and the Cholesky factor of I + S K S."""
    scales = np.sqrt(np.maximum(expit(logits) * expit(-logits), _MIN_CURVATURE))
    return scales, cholesky(np.eye(len(scales)) + scales[:, None] * kernel * scales, lower=True)
