"""The semantic autoencoder (Kodirov et al. 2017): W encodes an image, and W' decodes it.

With S the training images' class embeddings, it minimises |X - S W'|^2 + lambda |X W - S|^2:

    W S'S + lambda X'X W = (1 + lambda) X'S

Along an eigenvector u of S'S with the eigenvalue a, that is a ridge regression onto S u with the
penalty a / lambda. Classes are ranked by their cosine with x'W, so the factor in front is dropped.
"""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import SQUARES, minimise
from fvpipe.solvers.labels import targets
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class Sae(Linear):
    grid = {"penalty": (10.0, 1.0, 0.1)}
    penalty: float = 1.0  # the mean a / lambda, over the vectors' mean squared length

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        s = targets(y, phi)
        a, u = np.linalg.eigh((s.T @ s).astype(float))
        a, u = a[a > 1e-6 * a[-1]], as_matrix(u[:, a > 1e-6 * a[-1]])  # S has no part in the others
        penalties = as_matrix(self.penalty * X.mean_square * a / a.mean())
        return X.combination(minimise(X, SQUARES, s @ u, penalties)), Scorer(phi, u.T, cosine=True)
