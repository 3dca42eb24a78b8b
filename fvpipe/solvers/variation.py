"""The directions in which one class's images differ, such as from the male bird to the female.

A class has too few images to show them all, so it also borrows from the classes most like it.
"""

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, slices, top_columns, unit_rows
from fvpipe.solvers.primal import Rows
from fvpipe.solvers.whitening import MOST_DIMS_WHOLE, Whitening

RANK = 6  # directions of a class
MOST_DIRECTIONS = 4096  # of all classes together, as each costs as much to score as a class
MOST_IMAGES = 64  # of a class that are looked at
N_LENDERS = 6  # the class itself among them
PRIOR = 0.75  # over the usual |p|^2: the sum of squares that the shared covariance stands for


def _leading(rows: Matrix, rank: int) -> tuple[Matrix, Matrix]:
    """For each of a stack of matrices: its leading singular directions, each times its singular
    value, and the squares of those values."""
    squares, mixes = np.linalg.eigh(rows @ rows.mT)
    return mixes[..., -rank:].mT @ rows, squares[..., -rank:].clip(0)


def no_variation(n_classes: int, n_dims: int) -> Matrix:
    """(n_classes, rank, n_dims). The rank is 0 for long vectors, where it gains nothing."""
    rank = min(RANK, MOST_DIRECTIONS // n_classes) * (n_dims <= MOST_DIMS_WHOLE)
    return np.zeros((n_classes, rank, n_dims), np.float32)


def with_images(variation: Matrix, X: Rows, labels: Indices, whitening: Whitening) -> Matrix:
    """The leading directions of each class's scatter, with that of these images added."""
    variation, rank = variation.copy(), variation.shape[1]
    shown = np.flatnonzero(np.bincount(labels) > 1)
    for classes in (shown[part] for part in slices(len(shown), 64)) if rank else ():
        members = (np.flatnonzero(labels == each) for each in classes)
        samples = [rows[:: -(-len(rows) // MOST_IMAGES)] for rows in members]
        whitened = whitening.transform(Rows(X.read(np.concatenate(samples))))
        ends = np.cumsum(list(map(len, samples)))
        for label, z in zip(classes, np.split(whitened, ends[:-1]), strict=True):
            variation[label] = _leading(np.vstack([variation[label], z - z.mean(axis=0)]), rank)[0]
    return variation


def pooled_directions(variation: Matrix, prototypes: Matrix, shown: Mask, square: float) -> Matrix:
    """D for each `shown` class: (I + S x square / PRIOR)^-1 = I - D'D along S's leading axes.

    S sums the lenders' scatter, each weighted by the square of its cosine with the class. `square`
    is the usual |p|^2: where classes hardly differ, the noise in S would drown their differences.
    """
    directions, (_, rank, n_dims) = np.zeros_like(variation), variation.shape
    if not len(lenders := np.flatnonzero(variation.any(axis=(1, 2)))):
        return directions
    unit, classes = unit_rows(prototypes), np.flatnonzero(shown)
    for part in (classes[each] for each in slices(len(classes), 256)):
        cosines = (unit[part] @ unit[lenders].T).clip(0)
        nearest = top_columns(cosines, N_LENDERS)
        weights = np.take_along_axis(cosines, nearest, 1)[..., None, None]
        lent = (weights * variation[lenders[nearest]]).reshape(len(nearest), -1, n_dims)
        scaled, squares = _leading(lent, rank)
        directions[part] = scaled / np.sqrt(squares + PRIOR / max(square, 1e-6))[..., None]
    return directions
