"""Combining embeddings (section 4.2). Late fusion averages scores, so it is not here."""

from collections.abc import Sequence

import numpy as np

from fvpipe.arrays import Matrix, as_matrix, unit_rows
from fvpipe.embeddings.transform import whitening


def concatenate(embeddings: Sequence[Matrix]) -> Matrix:
    return unit_rows(np.hstack(embeddings))


def canonical_variates(
    first: Matrix, second: Matrix, shrinkage: float = 1.0
) -> tuple[Matrix, Matrix]:
    """Regularised CCA over the classes. Each variate is weighted by its correlation."""
    centred = [each - each.mean(axis=0) for each in (first, second)]
    white_first, white_second = (each @ whitening(each, shrinkage) for each in centred)
    left, correlations, right = np.linalg.svd(white_first.T @ white_second, full_matrices=False)
    return (
        as_matrix(white_first @ left * correlations),
        as_matrix(white_second @ right.T * correlations),
    )
