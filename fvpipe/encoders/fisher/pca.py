"""Principal components of descriptors: centred, not whitened."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix, slices
from fvpipe.parts import Storable


@dataclass(frozen=True)
class Projection(Storable):
    mean: Vector  # (n_dims,)
    axes: Matrix  # (n_dims, n_kept)

    def __call__(self, descriptors: Matrix) -> Matrix:
        projected = descriptors @ self.axes
        projected -= self.mean @ self.axes  # cheaper here than on the wider input
        return projected


def fit_pca(descriptors: Matrix, n_kept: int) -> Projection:
    mean = descriptors.mean(axis=0, dtype=np.float64)
    scatter = np.zeros((len(mean), len(mean)))
    for block in slices(len(descriptors), 8192):
        centred = descriptors[block] - mean
        scatter += centred.T @ centred
    axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1][:, :n_kept]
    # An eigenvector's sign is arbitrary: fix it, so that every LAPACK gives the same axes.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return Projection(as_matrix(mean), as_matrix(axes * signs))
