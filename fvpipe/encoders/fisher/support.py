"""Heat maps: a linear score of a Fisher vector, shared out among the patches that made it."""

from itertools import pairwise

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix, softmax
from fvpipe.encoders.fisher.gmm import Mixture, sparse_posteriors

LONGER_SIDE = 64


def patch_shares(
    points: Matrix, mixture: Mixture, weights: Vector | None, vector: Vector, direction: Vector
) -> Vector:
    """Each patch's part of `vector @ direction`, where `vector` was pooled from `points`.

    A dimension's term goes to the patches that pushed it the way it points, in proportion.
    Signed shares would grow without bound wherever the patches nearly cancel.
    """
    shares = np.zeros(len(points))
    if not len(points):
        return shares
    signs, terms = (
        np.hstack(list(each.reshape(2, *mixture.means.shape)))
        for each in (np.sign(vector), vector * direction)
    )
    powers = np.column_stack([points, np.square(points), np.ones(len(points), np.float32)])
    posteriors = sparse_posteriors(powers, mixture.log_density_terms, weights)
    for gaussian, (start, end) in enumerate(pairwise(posteriors.indptr)):
        members = posteriors.indices[start:end]
        u = (points[members] - mixture.means[gaussian]) / np.sqrt(mixture.variances[gaussian])
        # The floor covers a dimension whose sign is only rounding.
        pushes = np.maximum(np.hstack([u, u * u - 1]) * signs[gaussian], 1e-9)
        strengths = posteriors.data[start:end]
        shares[members] += strengths * (
            pushes @ (terms[gaussian] / np.maximum(strengths @ pushes, 1e-30))
        )
    return shares


def spread(shares: Vector, centres: Matrix, sizes: Matrix, shape: tuple[int, ...]) -> Matrix:
    """Lay each share over its patch as a bell, on a small map of an image of `shape`."""

    def bells(axis: int, side: int) -> Matrix:
        n_cells = max(round(LONGER_SIDE * side / max(shape)), 1)
        away = (np.arange(n_cells) + 0.5) / n_cells - centres[:, [axis]]
        deviations = np.maximum(sizes[:, [axis]] / 4, 0.5 / n_cells)
        return softmax(-0.5 * np.square(away / deviations))

    return as_matrix((bells(1, shape[0]).T * shares) @ bells(0, shape[1]))
