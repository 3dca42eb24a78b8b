"""One solver for ridge regression, logistic regression and squared-hinge SVMs.

It minimises sum_i loss(w . x_i, t_i) + penalty |w|^2 / 2 for every column of targets, by
preconditioned conjugate gradients (Polak-Ribiere) on w = X' a. Where K = X X' can be factored,
ridge regression takes one step; elsewhere products with K are enough, so streaming serves it too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.errors import notify
from fvpipe.solvers.primal import Rows

TOLERANCE = 0.05  # on |w - optimum| / |w|; a bound that is several times too high
MAX_ITERATIONS = 500
TINY = 1e-30


@dataclass(frozen=True)
class ConvexLoss:
    derivatives: Callable[[Matrix, Matrix], tuple[Matrix, Any]]  # the first and the second
    curvature: float  # a typical second derivative


def sigmoid(logits: Matrix) -> Matrix:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)  # it never overflows


def _squares(predictions: Matrix, targets: Matrix) -> tuple[Matrix, float]:
    return predictions - targets, 1.0


def _logistic(predictions: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """Targets are 0 or 1."""
    chances = sigmoid(predictions)
    return chances - targets, chances * (1 - chances)


def _squared_hinge(predictions: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """max(0, 1 - t f)^2 / 2, for targets of -1 or 1."""
    active = predictions * targets < 1
    return (predictions - targets) * active, active


SQUARES = ConvexLoss(_squares, 1.0)
LOGISTIC = ConvexLoss(_logistic, 0.07)
SQUARED_HINGE = ConvexLoss(_squared_hinge, 0.2)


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
    X: Rows,
    loss: ConvexLoss,
    targets: Matrix,
    penalty: Any,
    constant: float = 0,
    start: Matrix | None = None,
) -> Matrix:
    """The coefficients a: (n_images, n_columns). `penalty` is one number, or one for each column.

    `constant` is added to K, and stands for an intercept: `constant` times the coefficients' sum.
    """
    inverse = X.inverse(constant, penalty / loss.curvature)

    def times_kernel(values: Matrix) -> Matrix:
        return X.kernel_times(values) + constant * values.sum(axis=0)

    def precondition(gradient: Matrix) -> tuple[Matrix, Matrix]:
        """P g and K P g. P is (curvature K + penalty)^-1 if that is at hand, or 1 / penalty."""
        if inverse is None:
            return gradient / penalty, times_kernel(gradient / penalty)
        return inverse(gradient / loss.curvature)

    coefficients = np.zeros_like(targets) if start is None else start.copy()
    predictions = np.zeros_like(targets) if start is None else times_kernel(start)
    direction, change, k_descent = (np.zeros_like(targets) for _ in range(3))
    size = np.full(targets.shape[1], np.inf, np.float32)
    for _ in range(MAX_ITERATIONS):
        gradient = loss.derivatives(predictions, targets)[0] + penalty * coefficients
        overlap, old_size = _dots(gradient, k_descent), size
        descent, k_descent = precondition(gradient)
        # Twice the objective's excess, roughly; that is at least penalty |w - optimum|^2.
        size = _dots(gradient, k_descent)
        if size.sum() <= TOLERANCE**2 * np.sum(penalty * _dots(coefficients, predictions)):
            return coefficients
        live = size > 1e-14 * size.max()  # rounding can leave a solved column's size below zero
        momentum = live * np.maximum(size - overlap, 0) / np.maximum(old_size, TINY)
        direction = momentum * direction - live * descent
        change = momentum * change - live * k_descent
        terms = penalty * np.array([_dots(coefficients, change), _dots(direction, change).clip(0)])
        step = _line_search(loss, predictions, targets, change, terms)
        coefficients += step * direction
        predictions += step * change
    notify(
        f"The solver did not converge in {MAX_ITERATIONS} iterations at a penalty of "
        f"{np.median(penalty) / X.mean_square:.2g}. Larger penalties converge sooner."
    )
    return coefficients


def solve(
    X: Rows, loss: ConvexLoss, targets: Matrix, penalty: float, constant: float = 0
) -> Matrix:
    """`penalty` is relative to the vectors' length. It starts from the nearest one solved."""
    solved = X.memo.setdefault((loss, constant, hash(targets.tobytes())), {})
    if penalty not in solved:
        nearest = min(solved, key=lambda other: abs(np.log(other / penalty)), default=None)
        scaled = penalty * X.mean_square
        solved[penalty] = minimise(X, loss, targets, scaled, constant, solved.get(nearest))
    return solved[penalty]


def solve_with_intercept(
    X: Rows, loss: ConvexLoss, targets: Matrix, penalty: float
) -> tuple[Matrix, Vector]:
    """The intercept is a constant feature, penalised like the others, as in LIBLINEAR."""
    coefficients = solve(X, loss, targets, penalty, X.mean_square)
    return coefficients, X.mean_square * coefficients.sum(axis=0)


def inverse_scatter(rows: Matrix, penalty: float) -> Matrix:
    """(rows' rows + penalty x its mean non-zero eigenvalue x I)^-1."""
    scatter = (rows.T @ rows).astype(float)
    shift = penalty * np.trace(scatter) / min(rows.shape) or 1.0
    return as_matrix(np.linalg.inv(scatter + shift * np.eye(len(scatter))))
