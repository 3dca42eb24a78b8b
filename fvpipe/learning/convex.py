"""One solver for ridge regression, logistic regression and squared-hinge SVMs.

It minimises sum_i loss(w . x_i, t_i) + penalty |w|^2 / 2 for every column of targets, by
preconditioned conjugate gradients (Polak-Ribiere) on w = X' a. Where K = X X' can be factored,
ridge regression takes one step; elsewhere products with K are enough, so both stores serve it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.special import expit

from fvpipe.arrays import Matrix, Vector
from fvpipe.learning.store import View

TOLERANCE = 0.05  # on |w - optimum| / |w|; a bound that is several times too high
MAX_ITERATIONS = 500
TINY = 1e-30


@dataclass(frozen=True)
class ConvexLoss:
    derivatives: Callable[[Matrix, Matrix], tuple[Matrix, Any]]  # the first and the second
    curvature: float  # a typical second derivative


def _squares(predictions: Matrix, targets: Matrix) -> tuple[Matrix, float]:
    return predictions - targets, 1.0


def _logistic(predictions: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """Targets are 0 or 1."""
    chances = expit(predictions)
    return chances - targets, chances * (1 - chances)


def _squared_hinge(predictions: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """max(0, 1 - t f)^2 / 2, for targets of -1 or 1."""
    active = predictions * targets < 1
    return (predictions - targets) * active, active


SQUARES = ConvexLoss(_squares, 1.0)
LOGISTIC = ConvexLoss(_logistic, 0.07)
SQUARED_HINGE = ConvexLoss(_squared_hinge, 0.2)


class _System:
    """K plus a constant, which stands for an intercept, and a preconditioner P for it."""

    def __init__(self, view: View, constant: float, curvature: float, penalty: float) -> None:
        self.view, self.constant, self.curvature, self.penalty = view, constant, curvature, penalty
        self._factor = None
        if (kernel := view.copy_kernel()) is not None:
            kernel += constant
            kernel.flat[:: len(kernel) + 1] += penalty / curvature
            with suppress(LinAlgError):  # too near singular for float32: iterate without it
                self._factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)

    def times(self, coefficients: Matrix) -> Matrix:
        return self.view.kernel_times(coefficients) + self.constant * coefficients.sum(axis=0)

    def precondition(self, gradient: Matrix) -> tuple[Matrix, Matrix]:
        """P g and K P g. P is (curvature K + penalty)^-1 if K could be factored, or 1 / penalty."""
        if self._factor is None:
            return gradient / self.penalty, self.times(gradient / self.penalty)
        solved = cho_solve(self._factor, gradient, check_finite=False)
        solved = np.divide(solved, self.curvature, order="C")
        return solved, (gradient - self.penalty * solved) / self.curvature


def _dots(left: Matrix, right: Matrix) -> Vector:
    return np.einsum("ij,ij->j", left, right)


def _line_search(
    loss: ConvexLoss, predictions: Matrix, targets: Matrix, change: Matrix, terms: Matrix
) -> Vector:
    """Newton's method on each column's step, kept inside a bracket. `terms` are the penalty's."""
    step = low = np.zeros(predictions.shape[1], np.float32)
    high = np.full_like(step, np.inf)
    for _ in range(1 if loss is SQUARES else 8):
        slopes, curvatures = loss.derivatives(predictions + step * change, targets)
        slope = _dots(slopes, change) + terms[0] + step * terms[1]
        low, high = np.where(slope < 0, step, low), np.where(slope > 0, step, high)
        newton = step - slope / np.maximum(_dots(curvatures * change, change) + terms[1], TINY)
        before, step = step, np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if np.all(np.abs(step - before) <= 0.1 * step):
            break
    return step


def minimise(
    view: View,
    loss: ConvexLoss,
    targets: Matrix,
    penalty: float,
    constant: float = 0,
    start: Matrix | None = None,
) -> Matrix:
    """The coefficients a: (n_images, n_columns). The intercept is `constant` times their sum."""
    system = _System(view, constant, loss.curvature, penalty)
    coefficients = np.zeros_like(targets) if start is None else start.copy()
    predictions = np.zeros_like(targets) if start is None else system.times(start)
    direction, change, k_descent = (np.zeros_like(targets) for _ in range(3))
    size = np.full(targets.shape[1], np.inf, np.float32)
    for _ in range(MAX_ITERATIONS):
        gradient = loss.derivatives(predictions, targets)[0] + penalty * coefficients
        overlap, old_size = _dots(gradient, k_descent), size
        descent, k_descent = system.precondition(gradient)
        # Twice the objective's excess, roughly; that is at least penalty |w - optimum|^2.
        size = _dots(gradient, k_descent)
        if size.sum() <= TOLERANCE**2 * penalty * _dots(coefficients, predictions).sum():
            break
        live = size > 1e-14 * size.max()  # rounding can leave a solved column's size below zero
        momentum = live * np.maximum(size - overlap, 0) / np.maximum(old_size, TINY)
        direction = momentum * direction - live * descent
        change = momentum * change - live * k_descent
        terms = penalty * np.array([_dots(coefficients, change), _dots(direction, change).clip(0)])
        step = _line_search(loss, predictions, targets, change, terms)
        coefficients += step * direction
        predictions += step * change
    return coefficients
