"""Data-independent embeddings (section 5.2)."""

import numpy as np

from fvpipe.arrays import Matrix, as_matrix


def identity_codes(n_classes: int) -> Matrix:
    return np.eye(n_classes, dtype=np.float32)


def gaussian_codes(n_classes: int, n_dims: int, rng: np.random.Generator) -> Matrix:
    return rng.standard_normal((n_classes, n_dims), np.float32)


def hadamard_codes(n_classes: int, n_dims: int, rng: np.random.Generator) -> Matrix:
    """Rows of Sylvester's matrix, cut to `n_dims` random columns if it has more."""
    order = 1 << (n_classes - 1).bit_length()
    columns = np.sort(rng.permutation(order)[:n_dims])
    # Entry (i, j) is -1 where i and j share an odd number of bits: no order x order matrix.
    shared_bits = np.bitwise_count(np.arange(n_classes)[:, None] & columns)
    return as_matrix(np.where(shared_bits % 2, -1, 1))
