"""The space of the prototypes: centred, whitened within classes, and of unit length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix, unit_rows
from fvpipe.parts import Storable
from fvpipe.solvers.labels import add_by_class
from fvpipe.solvers.primal import Rows

MOST_DIMS_WHOLE = 1024  # longer vectors are whitened along their leading axes only
POWER_ITERATIONS = 2
NEGLIGIBLE = 1e-6  # a variance this far below the largest is float32's rounding


@dataclass(frozen=True, eq=False)
class Axes(Storable):
    """The directions in which the images of one class differ."""

    mean: Vector  # (n_dims,)
    directions: Matrix  # (n_axes, n_dims), orthonormal
    variances: Vector  # (n_axes,), relative to the mean variance, itself weighted by variance
    unit: float = 0.0  # that mean, as a sum of squares over the images
    total: float = 0.0  # the sum of squares within classes, in all directions
    freedom: int = 1  # the number of images less that of classes

    def chunks(self, X: Rows) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """Blocks of centred rows, with their positions and their coordinates along the axes."""
        if X.shape[1] > MOST_DIMS_WHOLE and self not in X.memo:  # slow to find, and small beside X
            X.memo[self] = X.times([self.directions])[0] - self.directions @ self.mean
        for part, chunk in X.chunks():
            centred = chunk - self.mean
            along = X.memo[self][part] if self in X.memo else centred @ self.directions.T
            yield part, centred, along


def _all_axes(X: Rows, labels: Indices, means: Matrix) -> tuple[Vector, Matrix]:
    scatter = np.zeros((X.shape[1], X.shape[1]))
    for part, chunk in X.chunks():
        residuals = chunk - means[labels[part]]
        scatter += residuals.T @ residuals
    variances, directions = np.linalg.eigh(scatter)
    return variances, directions.T


def _leading_axes(X: Rows, labels: Indices, rank: int, seed: int) -> tuple[Vector, Matrix]:
    """Subspace iteration (Halko et al. 2011) over the images, so a Gram matrix can serve it."""
    counts = np.bincount(labels).astype(np.float32)[:, None]

    def within_classes(table: Matrix) -> Matrix:
        sums = np.zeros((len(counts), table.shape[1]), np.float32)
        add_by_class(sums, table, labels)
        return table - (sums / counts)[labels]

    shape = len(X), min(rank, len(X) - len(counts))
    basis = within_classes(np.random.default_rng(seed).standard_normal(shape, np.float32))
    for _ in range(POWER_ITERATIONS):
        basis = within_classes(np.linalg.qr(within_classes(X.kernel_times(basis))).Q)
    spanning = X.combination(basis).matrix
    variances, rotation = np.linalg.eigh((spanning @ spanning.T).astype(float))
    return variances, unit_rows(as_matrix(rotation.T) @ spanning)


def find_axes(X: Rows, labels: Indices, rank: int, seed: int) -> Axes:
    """Without two images of one class there are no axes, and without any image no centre."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means, squares = np.zeros((len(counts), X.shape[1]), np.float32), 0.0
    for part, chunk in X.chunks():
        add_by_class(means, chunk, labels[part])
        squares += np.vecdot(chunk, chunk).sum(dtype=float)
    mean = means.sum(axis=0) / np.float32(max(len(X), 1))
    means /= counts[:, None]
    total = squares - counts @ np.vecdot(means, means)
    if len(X) == len(counts) or total <= NEGLIGIBLE * squares:
        return Axes(mean, means[:0].copy(), np.zeros(0, np.float32))
    if X.shape[1] <= MOST_DIMS_WHOLE:
        variances, directions = _all_axes(X, labels, means)
    else:
        variances, directions = _leading_axes(X, labels, rank, seed)
    kept = variances > NEGLIGIBLE * variances.max()
    unit = float(np.sum(variances**2) / total)
    directions, variances = as_matrix(directions[kept]), as_matrix(variances[kept] / unit)
    return Axes(mean, directions, variances, unit, float(total), len(X) - len(counts))


@dataclass(frozen=True)
class Whitening(Storable):
    """z = A (x - mean) / |A (x - mean)|, where A = (I + covariance / shrinkage)^(-1/2)."""

    axes: Axes
    shrinkage: float

    @property
    def _factors(self) -> Vector:
        return 1 / np.sqrt(1 + self.axes.variances / np.float32(self.shrinkage))

    def scaled(self, rows: Matrix) -> Matrix:
        """The rows times A. A is symmetric, so z . p is (x - mean) . Ap, scaled."""
        directions = self.axes.directions
        result = (rows @ directions.T * (self._factors - 1)) @ directions
        result += rows
        return result

    @property
    def overfit(self) -> float:
        """How much more |A (x - its class's mean)|^2 is for a new image than for one that A was
        fitted on, by generalized cross-validation (Golub et al. 1979)."""
        axes, losses = self.axes, 1 - self._factors.astype(float) ** 2
        left = max(axes.total - axes.unit * (axes.variances @ losses), 0)
        return float(left / max(axes.freedom - losses.sum(), 1e-6) - left / axes.freedom)

    def before_scaling(self, X: Rows, more: Vector | None = None) -> Iterator[tuple[slice, Matrix]]:
        """Blocks of (x - mean) / |A (x - mean)|. It is cheaper to apply A to their sums.

        `more` is added to each image's squared length.
        """
        losses = 1 - self._factors**2
        for part, centred, coordinates in self.axes.chunks(X):
            squares = np.vecdot(centred, centred) - coordinates**2 @ losses
            squares += 0 if more is None else more[part]
            centred /= np.sqrt(np.maximum(squares, 1e-30))[:, None]
            yield part, centred

    def products(self, X: Rows, scaled: Matrix) -> Matrix:
        """z . p for each image and each row Ap of `scaled`."""
        products = np.empty((len(X), len(scaled)), np.float32)
        for part, chunk in self.before_scaling(X):
            np.matmul(chunk, scaled.T, out=products[part])
        return products

    def transform(self, X: Rows) -> Matrix:
        """z for each image: (n_images, n_dims)."""
        whitened = np.empty(X.shape, np.float32)
        for part, chunk in self.before_scaling(X):
            whitened[part] = self.scaled(chunk)
        return whitened
