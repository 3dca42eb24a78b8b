"""Algorithm 1 as the paper writes it, on BLAS: the peer in benchmarks and the oracle in tests."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.blas import sger

from fvpipe.arrays import Matrix
from fvpipe.solvers.sgd import Batch


def textbook_ale(images: Matrix, phi: Matrix, batches: Iterable[Batch], rate: float) -> Matrix:
    """W', from the given images and draws."""
    weights = np.zeros((phi.shape[1], images.shape[1]), np.float32)
    n_classes = len(phi)
    for batch in batches:
        for position, label, draws in zip(batch.positions, batch.labels, batch.draws, strict=True):
            image = images[position]
            projection = weights @ image
            for k, other in enumerate(draws, 1):
                difference = phi[label] - phi[other]
                if 1 - projection @ difference > 0:
                    beta = sum(1 / rank for rank in range(1, (n_classes - 1) // k + 1))
                    sger(rate * beta, image, difference, a=weights.T, overwrite_a=True)
                    break
    return weights
