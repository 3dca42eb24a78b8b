"""Ridge regression from class embeddings to images: F = -|x - W phi(y)|^2."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import inverse_scatter
from fvpipe.solvers.labels import targets
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class ReverseRidge(Linear):
    grid = {"class_penalty": (0.1, 0.3, 1.0, 3.0)}
    class_penalty: float = 1.0

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        inputs = targets(y, phi)
        coefficients = inputs @ inverse_scatter(inputs, self.class_penalty)
        values, axes = np.linalg.eigh(coefficients.T @ X.kernel_times(coefficients))  # of W'W
        metric = as_matrix(axes * np.sqrt(values.clip(0)))
        return X.combination(coefficients), Scorer(phi, metric=metric, distance=True)
