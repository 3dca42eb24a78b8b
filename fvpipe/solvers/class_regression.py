"""Kernel ridge regression from class embeddings to vectors, with a Gaussian kernel."""

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix

MOST_LANDMARKS = 1024  # past this many classes, the kernel is Nyström's approximation
INTERCEPT = 10.0  # the prior variance of what all classes share; that of the rest is 1


def _squared_distances(rows: Matrix, others: Matrix) -> Matrix:
    squares = np.vecdot(rows, rows)[:, None] + np.vecdot(others, others)
    return np.maximum(squares - 2 * rows @ others.T, 0)


def kernel_features(embeddings: Matrix, known: Indices, gamma: float) -> Matrix:
    """Rows whose dot products with those of `known` classes are the kernel, scaled to variance 1.

    The kernel is exp(-gamma d^2 / mean d^2), so the embeddings' own scale does not matter.
    """
    if not len(known) or not np.ptp(embeddings[known], axis=0).any():
        return np.zeros((len(embeddings), 0))  # there is nothing to regress on
    embeddings = embeddings - embeddings[known].mean(axis=0, dtype=float)
    landmarks = known[:: -(-len(known) // MOST_LANDMARKS)]
    distances = _squared_distances(embeddings, embeddings[landmarks])
    kernel = np.exp(distances * (-gamma / distances[known].mean()))
    kernel = kernel / (1 - kernel[known].mean()) + INTERCEPT
    values, axes = np.linalg.eigh(kernel[landmarks])
    kept = values > 1e-10 * values[-1]
    return kernel @ (axes[:, kept] / np.sqrt(values[kept]))


def predict_each(features: Matrix, known: Indices, targets: Matrix, noise: Vector) -> Matrix:
    """A row for every class, predicted from the `targets` of the known classes other than itself.

    `noise` is the variance of each target, which acts as its own ridge penalty.
    """
    weighted = features[known].T / noise
    solution = np.linalg.solve(weighted @ features[known] + np.eye(len(weighted)), weighted)
    predicted = np.linalg.multi_dot([as_matrix(features), as_matrix(solution), targets])
    leverages = as_matrix(np.vecdot(features[known], solution.T))[:, None]
    predicted[known] = (predicted[known] - leverages * targets) / (1 - leverages)
    return predicted
