"""The improved Fisher vector (Perronnin et al. 2010), without the weights block."""

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix, signed_sqrt, unit_rows
from fvpipe.encoders.fisher.gmm import Mixture, posterior_moments


def fisher_vector(points: Matrix, mixture: Mixture, *, per_gaussian: bool = False) -> Vector:
    """Gradient of the log-likelihood with respect to the means, then the deviations.

    With u = (x - mean) / deviation and posteriors g, Gaussian k contributes
    sum(g u) / sqrt(weight) and sum(g (u^2 - 1)) / sqrt(2 weight). A signed square root and l2
    follow; `per_gaussian` first brings each Gaussian's part to unit length.

    points: (n_patches, n_dims). Returns (2 * n_components * n_dims,).
    """
    moments = posterior_moments(points, mixture)
    centred = moments.sums - moments.counts * mixture.means
    scatter = moments.squares - mixture.means * (moments.sums + centred)
    weights = mixture.weights[:, None]
    gradients = [
        centred / np.sqrt(mixture.variances * weights),
        (scatter / mixture.variances - moments.counts) / np.sqrt(2 * weights),
    ]
    vector = signed_sqrt(as_matrix(gradients))
    if per_gaussian:
        vector = unit_rows(vector)
    return unit_rows(vector.ravel())
