"""Diagonal Gaussian mixtures: the posterior statistics, and EM on top of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, Vector, as_matrix, slices
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable

LOG_CUTOFF = np.float32(np.log(1e-4))  # posteriors this far under a patch's best are dropped
VARIANCE_FLOOR = 0.01  # of each dimension's variance
BLOCK = 512  # patches whose log-densities stay in the L2 cache


@dataclass(frozen=True)
class Mixture(Storable):
    weights: Vector  # (n_components,)
    means: Matrix  # (n_components, n_dims)
    variances: Matrix  # (n_components, n_dims)

    @cached_property
    def log_density_terms(self) -> Matrix:
        """Row k, times [x, x^2, 1], is log(weight_k * N(x; mean_k, variance_k))."""
        means, variances = self.means.astype(float), self.variances.astype(float)
        constant = np.log(self.weights) - 0.5 * np.sum(
            means**2 / variances + np.log(2 * np.pi * variances), axis=1
        )
        return as_matrix(np.column_stack([means / variances, -0.5 / variances, constant]))

    @cached_property
    def gradient_terms(self) -> tuple[Matrix, ...]:
        """Means, variances and the divisors of their gradients, in the moments' precision."""
        priors = self.weights[:, None]
        divisors = np.sqrt(self.variances * priors), np.sqrt(2 * priors)
        return tuple(each.astype(float) for each in (self.means, self.variances, *divisors))


@dataclass(frozen=True)
class Moments:
    """Posterior-weighted sums of 1, x and x^2 for each Gaussian."""

    counts: Matrix  # (n_components, 1)
    sums: Matrix  # (n_components, n_dims)
    squares: Matrix  # (n_components, n_dims)


def _true_positions(mask: Mask) -> Indices:
    """np.flatnonzero, eight entries at a time: twice as fast where few are true."""
    if mask.size % 8:
        return np.flatnonzero(mask)
    words = mask.ravel().view(np.uint64)
    (busy,) = (words != 0).nonzero()
    (found,) = words.take(busy).view(bool).nonzero()
    return (busy.take(found >> 3) << 3) + (found & 7)


def sparse_posteriors(powers: Matrix, terms: Matrix, weights: Vector | None) -> Any:
    """(n_components, n_patches), times each patch's weight. A row of `powers` is [x, x^2, 1].

    Few Gaussians matter to a patch, so only those are exponentiated and kept.
    """
    from scipy.sparse import csr_array  # slow to import, and only Fisher vectors need it

    n_patches = len(powers)
    log_densities = terms @ powers.T
    best = log_densities.max(axis=0)
    kept = _true_positions(log_densities >= best + LOG_CUTOFF)
    patch = kept - kept // n_patches * n_patches  # numpy vectorises //, but not %
    posteriors = np.exp(log_densities.take(kept) - best.take(patch))
    posteriors /= np.bincount(patch, posteriors, n_patches).astype(np.float32).take(patch)
    if weights is not None:
        posteriors *= weights.take(patch)
    starts = kept.searchsorted(np.arange(0, log_densities.size + 1, n_patches))
    return csr_array((posteriors, patch, starts), shape=log_densities.shape)


def posterior_moments(points: Matrix, mixture: Mixture, weights: Vector | None = None) -> Moments:
    """points: (n_patches, n_dims)."""
    n_dims = points.shape[1]
    terms = mixture.log_density_terms
    block_size = BLOCK * min(max(256 // len(terms), 1), 4)
    if len(points) < 2 * BLOCK:  # a second block would cost more in calls than it saves
        block_size *= 2
    buffer = np.ones((min(block_size, len(points)), 2 * n_dims + 1), np.float32)
    totals = np.zeros(terms.shape)
    for block in slices(len(points), block_size):
        powers = buffer[: block.stop - block.start]
        powers[:, :n_dims] = points[block]
        powers[:, n_dims:-1] = np.square(points[block])
        block_weights = None if weights is None else weights[block]
        totals += sparse_posteriors(powers, terms, block_weights) @ powers
    return Moments(totals[:, -1:], totals[:, :n_dims], totals[:, n_dims:-1])


def _variances(points: Matrix) -> Vector:
    variances = points.var(axis=0, dtype=np.float64)
    # A dimension that never varies (colour, in grey images) must not divide by zero.
    return np.maximum(variances, 1e-6 * variances.max() + 1e-12)


def start_mixture(points: Matrix, n_components: int, rng: np.random.Generator) -> Mixture:
    """Equal Gaussians at k-means++ centres."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and only fitting needs it

    shuffled = rng.permutation(len(points))
    for size in (100 * n_components, len(points)):
        distinct = np.unique(points[shuffled[:size]], axis=0)
        if len(distinct) >= n_components:
            break
    else:
        raise FvpipeError(
            f"The training images give {len(distinct)} distinct descriptors, too few for "
            f"{n_components} Gaussians. Use more or larger images, or a smaller recipe."
        )
    centres, _ = kmeans_plusplus(distinct, n_components, random_state=int(rng.integers(2**31)))
    return Mixture(
        as_matrix(np.full(n_components, 1 / n_components)),
        as_matrix(centres),
        as_matrix(np.tile(_variances(points), (n_components, 1))),
    )


def run_em(points: Matrix, mixture: Mixture, n_iterations: int) -> Mixture:
    floor = VARIANCE_FLOOR * _variances(points)
    for _ in range(n_iterations):
        moments = posterior_moments(points, mixture)
        counts = np.maximum(moments.counts, 1e-3)
        alive = moments.counts > 1e-3  # a deserted Gaussian stays where it is
        means = np.where(alive, moments.sums / counts, mixture.means)
        variances = np.where(alive, moments.squares / counts - means**2, mixture.variances)
        mixture = Mixture(
            as_matrix(counts[:, 0] / counts.sum()),
            as_matrix(means),
            as_matrix(np.maximum(variances, floor)),
        )
    return mixture
