"""Learning through the Gram matrix K = X X', at a cost that ignores the feature size.

Every step adds multiples of training vectors to W, so W = X' A. Keeping S = A' K gives every
image's projection, and a step on image i adds multiples of K[i] to rows of S.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix, slices
from fvpipe.solvers.blas import add_product, add_steps, nonzero_rows
from fvpipe.solvers.primal import PRIVATE_BYTES, Block, Inverse, Rows, Vectors, Weights

MOST_TO_FACTOR = 12_000  # images; past it, a Cholesky factor costs more than it saves


def submatrix(matrix: Matrix, rows: Indices, columns: Indices) -> Matrix:
    """Row by row, which is several times faster than indexing with np.ix_."""
    result = np.empty((len(rows), len(columns)), np.float32)
    for row, out in zip(rows.tolist(), result, strict=True):
        matrix[row].take(columns, out=out, mode="clip")
    return result


class GramRows(Rows):
    """Rows with the Gram matrix of all the vectors.

    `watched` rows are only ever scored: their projections follow each step at little cost. With
    `gamma`, the kernel is exp(-gamma |x - y|^2 / mean |x|^2) in place of x . y.
    """

    streams = False

    def __init__(
        self,
        vectors: Vectors,
        gram: Matrix,
        indices: Indices | None = None,
        watched: Rows | None = None,
        gamma: float = 0,
        shared: dict[Any, Any] | None = None,
    ) -> None:
        super().__init__(vectors, indices)
        self.gram, self.watched, self.gamma = gram, watched, gamma
        self.shared = {} if shared is None else shared  # by every run on these vectors
        both = self.indices if watched is None else np.append(self.indices, watched.indices)
        # Steps cost in proportion to the row length, so a small part is worth copying.
        self._both, self._private = both, bool(gamma) or 4 * len(self) * len(both) <= PRIVATE_BYTES
        # Where these images lie among the rows of `kernel`, and both kinds among its columns.
        self.rows, self.columns = self.indices, both
        if self._private:
            self.rows, self.columns = np.arange(len(self)), np.arange(len(both))

    def split(self, train: Indices, test: Indices) -> tuple[Rows, Rows]:
        watched = GramRows(self.vectors, self.gram, self.indices[test])
        return GramRows(
            self.vectors, self.gram, self.indices[train], watched, 0, self.shared
        ), watched

    def alone(self) -> Rows:
        if self.gamma or self.watched is None:
            return self
        return GramRows(self.vectors, self.gram, self.indices, shared=self.shared)

    def learned_once(self, key: Any, positions: Indices, learn: Callable[[Rows], Any]) -> Any:
        if (key := (key, self.indices[positions].tobytes())) not in self.shared:
            weights, *rest = learn(self.split(positions, positions[:0])[0])
            self.shared[key] = weights.coefficients, *rest
        if key not in self.memo:
            coefficients, *rest = self.shared[key]
            padded = np.zeros((len(self), coefficients.shape[1]), np.float32)
            padded[positions] = coefficients
            self.memo[key] = DualWeights(self, padded), *rest
        return self.memo[key]

    @cached_property
    def mean_square(self) -> float:
        return 1.0 if self.gamma else float(self.gram.diagonal()[self.indices].mean()) or 1.0

    @cached_property
    def kernel(self) -> Matrix:
        if not self._private:
            return self.gram
        kernel, squares = submatrix(self.gram, self.indices, self._both), self.gram.diagonal()
        if self.gamma:
            kernel *= 2
            kernel -= squares[self.indices, None]
            kernel -= squares[self._both]
            kernel *= self.gamma / (float(squares[self.indices].mean()) or 1.0)
            np.exp(kernel, out=kernel)
        return kernel

    def block(self, positions: Indices) -> Block:
        places = self.rows[positions, None] * self.kernel.shape[1] + self.columns[positions]
        return Block(positions, self.kernel.take(places))

    def zeros(self, n_outputs: int) -> Weights:
        return DualWeights(self, np.zeros((len(self), n_outputs), np.float32))

    def combination(self, coefficients: Matrix) -> Weights:
        return DualWeights(self, coefficients)

    def project(self, weights: Sequence[Weights], other: Rows) -> list[Matrix]:
        return [each(other) for each in weights]

    def kernel_times(self, coefficients: Matrix) -> Matrix:
        if self._private:
            return self.kernel[:, : len(self)] @ coefficients
        padded = np.zeros((len(self.kernel), coefficients.shape[1]), np.float32)
        padded[self.rows] = coefficients
        return np.vstack([self.kernel[self.rows[p]] @ padded for p in slices(len(self), 256)])

    def inverse(self, constant: float, shift: Vector | float) -> Inverse | None:
        """By a Cholesky factor, which has one shift for all columns."""
        from scipy.linalg import LinAlgError, cho_factor, cho_solve

        if len(self) > MOST_TO_FACTOR:
            return None
        kernel, shift = submatrix(self.kernel, self.rows, self.rows), float(np.median(shift))
        kernel += constant
        kernel.flat[:: len(kernel) + 1] += shift
        try:
            factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        except LinAlgError:  # too near singular for float32
            return None

        def solve(g: Matrix) -> tuple[Matrix, Matrix]:
            solved = as_matrix(cho_solve(factor, g, check_finite=False))
            return solved, g - shift * solved

        return solve


class DualWeights(Weights):
    def __init__(self, X: GramRows, coefficients: Matrix) -> None:
        self.X, self.coefficients = X, coefficients

    @cached_property
    def matrix(self) -> Matrix:  # type: ignore[override]
        """W', made only once training is over."""
        if self.X.gamma:
            raise ValueError("A kernel model scores only the rows that were split off for it.")
        return Rows(self.X.vectors, self.X.indices).combination(self.coefficients).matrix

    def portable(self) -> Weights:
        return Weights(self.matrix)

    @cached_property
    def projections(self) -> Matrix:
        """S: (n_outputs, the kernel's columns)."""
        X, used = self.X, nonzero_rows(self.coefficients)
        total = np.zeros((self.coefficients.shape[1], X.kernel.shape[1]), np.float32)
        for part in slices(len(used), 256):
            add_product(total, self.coefficients[used[part]], X.kernel[X.rows[used[part]]])
        return total

    def __call__(self, X: Rows) -> Matrix:
        if X is self.X.watched:
            return self.projections.take(self.X.columns[len(self.X) :], axis=1).T
        if self.X.gamma or getattr(X, "gram", None) is not self.X.gram:
            return super().__call__(X)
        parts = (X.indices[part] for part in slices(len(X), 256) or [slice(0)])
        return np.vstack(
            [submatrix(self.X.gram, rows, self.X.indices) @ self.coefficients for rows in parts]
        )

    def project(self, block: Block) -> Matrix:
        columns = self.X.columns[block.positions]
        return np.ascontiguousarray(self.projections.take(columns, axis=1).T)

    def add(self, block: Block, updates: Matrix) -> None:
        positions = block.positions
        add_steps(self.projections, updates, self.X.kernel, self.X.rows[positions])
        if len(set(positions.tolist())) == len(positions):
            self.coefficients[positions] += updates
        else:  # ten times slower, but it counts an image that the block holds twice
            np.add.at(self.coefficients, positions, updates)

    def times(self, matrix: Matrix) -> Weights:
        product = DualWeights(self.X, self.coefficients @ matrix)
        product.projections = as_matrix(matrix.T @ self.projections)
        return product
