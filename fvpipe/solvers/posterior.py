"""Class means, from each class's own images and from a prior regressed on its embedding."""

from typing import NamedTuple

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix
from fvpipe.solvers.class_regression import kernel_features, predict_each

LEAST_VARIANCE = 1e-3  # of unit vectors; sampling noise can push an estimate below zero


class Posterior(NamedTuple):
    means: Matrix  # (sum + w prior) / (n + w)
    variances: Vector  # their expected squared errors
    prior_weight: float  # w: how many images a prior is worth


def posterior(
    counts: Indices, sums: Matrix, embeddings: Matrix, gamma: float, penalty: float
) -> Posterior:
    """`sums` are of each class's images, which have unit length.

    w is the variance of images about their class's mean, over that of means about their priors.
    """
    known = np.flatnonzero(counts)
    n, means = counts[known], sums[known] / as_matrix(counts[known, None])
    # One imagined pair of images keeps this defined where no class has two.
    within = (n @ (1 - np.vecdot(means, means)) + 0.5) / (np.sum(n - 1) + 1)

    def spread(deviations: Matrix) -> float:
        """Their mean square, less what comes of having few images. Centring took one share."""
        excess = n @ np.vecdot(deviations, deviations) - max(len(n) - 1, 0) * within
        return max(excess / max(n.sum(), 1), LEAST_VARIANCE)

    features = kernel_features(embeddings, known, gamma)
    priors = predict_each(features, known, means, penalty + within / n / spread(means))
    weight = float(within / spread(means - priors[known]))
    totals = as_matrix(counts + weight)
    return Posterior((sums + weight * priors) / totals[:, None], within / totals, weight)
