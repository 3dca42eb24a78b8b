"""Regularised CCA between images and class embeddings, compared by cosine in the common space."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import SQUARES, inverse_scatter, solve_with_intercept
from fvpipe.solvers.labels import targets
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class Cca(Linear):
    grid = {"penalty": (3.0, 1.0, 0.3), "class_penalty": (0.1, 1.0, 10.0), "rank": (32, 128)}
    penalty: float = 1.0
    class_penalty: float = 1.0
    rank: int = 128

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        from scipy.linalg import eigh

        centred = targets(y, phi)
        centred -= (centre := centred.mean(axis=0))
        if (key := ("cca", self.penalty, hash(centred.tobytes()))) not in X.memo:
            # The intercept does the work of centring the images.
            solved, _ = solve_with_intercept(X, SQUARES, centred, self.penalty)
            X.memo[key] = X.combination(solved), X.kernel_times(solved)
        weights, predictions = X.memo[key]
        # The class-side directions are those that ridge regression explains best.
        explained = (centred.T @ predictions).astype(float)
        scatter = np.linalg.inv(inverse_scatter(centred, self.class_penalty).astype(float))
        axes = as_matrix(eigh(explained + explained.T, scatter)[1][:, -self.rank :])
        mix = axes @ axes.T
        bias = -predictions.mean(axis=0) @ mix
        return weights, Scorer(phi, mix, bias, centre=centre, metric=axes, cosine=True)
