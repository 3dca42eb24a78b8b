"""In-place updates of a matrix, which numpy would do through a copy."""

import numpy as np

from fvpipe.arrays import Indices, Matrix

DENSE_ADVANTAGE = 8  # a matrix product does this many times the work of axpy in the same time


def nonzero_rows(updates: Matrix) -> Indices:
    return np.flatnonzero(updates.any(axis=1))


def add_product(target: Matrix, left: Matrix, right: Matrix) -> None:
    """target += left' right. BLAS sees C-ordered arrays as their transposes."""
    from scipy.linalg.blas import sgemm  # slow to import, and prediction does without it

    if len(left):
        sgemm(1.0, right.T, left.T, 1.0, target.T, trans_b=True, overwrite_c=True)


def add_steps(target: Matrix, updates: Matrix, source: Matrix, rows: Indices) -> None:
    """target += updates' source[rows]. A step often touches only two outputs."""
    from scipy.linalg.blas import saxpy

    entries = np.flatnonzero(updates != 0)
    if len(entries) * DENSE_ADVANTAGE < len(target) * len(used := nonzero_rows(updates)):
        steps, outputs = np.divmod(entries, len(target))
        sizes, length = updates.take(entries).tolist(), source.shape[1]
        for row, output, size in zip(rows[steps].tolist(), outputs.tolist(), sizes, strict=True):
            saxpy(source[row], target[output], length, size)
    else:
        add_product(target, updates[used], source[rows[used]])
