"""F(x, y) = (U x)' (V phi(y)), with both factors learned (equation 7). U starts at zero."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Vector, as_matrix
from fvpipe.methods.ale import RANKING
from fvpipe.methods.linear import Scorer
from fvpipe.methods.stochastic import Stochastic
from fvpipe.solvers.primal import Rows, Weights
from fvpipe.solvers.sgd import Loss

V_RATE = 0.01  # V is shared by all images, and U is not: at U's step size, V would swamp it


@dataclass(kw_only=True)
class LowRank(Stochastic):
    grid = {"rate": (0.01, 0.03, 0.1), "rank": (64,)}
    squash = False
    loss: Loss = RANKING
    rank: int = 64

    def start(self, X: Rows, y: Indices) -> Weights:
        from scipy.linalg.blas import sger

        normal = np.random.default_rng(self.seed).standard_normal((self.rank, self.phi.shape[1]))
        self.v, self._add_outer = as_matrix(normal / np.sqrt(self.rank)), sger
        return X.zeros(self.rank)

    def scores(self, projection: Vector) -> Vector:
        return self.phi.dot((np.tanh(projection) if self.squash else projection).dot(self.v))

    def backward(self, projection: Vector, pull: Vector, update: Vector) -> None:
        direction = pull.dot(self.phi)
        hidden = np.tanh(projection) if self.squash else projection
        self.v.dot(direction, out=update)
        if self.squash:
            update *= 1 - hidden * hidden
        self._add_outer(V_RATE, direction, hidden, a=self.v.T, overwrite_a=True)

    def scorer(self) -> Scorer:
        return Scorer(self.embedding, self.v.copy(), squash=self.squash)
