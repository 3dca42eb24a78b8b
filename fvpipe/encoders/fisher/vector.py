"""The improved Fisher vector (Perronnin et al. 2010), without the weights block."""

import numpy as np

from fvpipe.arrays import Matrix, Vector, signed_sqrt, unit_rows
from fvpipe.encoders.fisher.gmm import Mixture, posterior_moments


def fisher_vector(
    points: Matrix, mixture: Mixture, weights: Vector | None = None, *, per_gaussian: bool = False
) -> Vector:
    """Gradient of the log-likelihood with respect to the means, then the deviations.

    With u = (x - mean) / deviation and posteriors g, Gaussian k contributes
    sum(g u) / sqrt(prior) and sum(g (u^2 - 1)) / sqrt(2 prior). A signed square root and l2
    follow; `per_gaussian` first brings each Gaussian's part to unit length.

    points: (n_patches, n_dims), each counted `weights` times. Returns (2 * n_components * n_dims,).
    """
    moments = posterior_moments(points, mixture, weights)
    means, variances, mean_divisors, spread_divisors = mixture.gradient_terms
    centred = moments.sums - moments.counts * means
    spread = (moments.squares - means * (moments.sums + centred)) / variances - moments.counts
    gradients = np.empty((2, *means.shape), np.float32)
    gradients[0], gradients[1] = centred / mean_divisors, spread / spread_divisors
    vector = signed_sqrt(gradients)
    if per_gaussian:
        vector = unit_rows(vector)
    return unit_rows(vector.ravel())
