"""Attribute label embedding: F(x, y) = x' W phi(y), trained by Algorithm 1.

    for each example (x, y):
        for k = 1, ..., C - 1:
            draw a wrong class z
            if Delta(y, z) + F(x, z) - F(x, y) > 0:
                W += eta beta(floor((C - 1) / k)) x (phi(y) - phi(z))'        (equation 16)
                stop drawing

`Ranking` is the inner loop, `Ale` the update, and solvers/sgd.py the outer loop. On other class
embeddings this is HLE, WLE and GLE.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix
from fvpipe.methods.linear import Scorer
from fvpipe.methods.stochastic import Stochastic
from fvpipe.solvers.labels import label_rows, seen_classes
from fvpipe.solvers.primal import Rows, Weights
from fvpipe.solvers.sgd import Loss

MOST_CLASS_OUTPUTS = 512


@cache
def _betas(n_wrong: int) -> list[float]:
    """beta(floor((C - 1) / k)) for k = 1, 2, ...; beta(r) = 1 + 1/2 + ... + 1/r."""
    beta = list(accumulate(1 / rank for rank in range(1, n_wrong + 1)))
    return [beta[n_wrong // k - 1] for k in range(1, n_wrong + 1)]


class Ranking(Loss):
    draws_classes = True
    weighted = True

    def pull(
        self, scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, out: Vector
    ) -> bool:
        violating = (scores + margins)[draws] > scores[label]
        k = violating.argmax()
        if not violating[k]:
            return False
        size = rate * _betas(len(draws))[k] if self.weighted else rate
        out[label], out[draws[k]] = size, -size
        return True


RANKING = Ranking()


@dataclass(kw_only=True)
class Ale(Stochastic):
    """With few classes, W is kept as a combination of their embeddings: its outputs are classes,
    and a step touches only two of them."""

    grid = {"rate": (0.01, 0.03, 0.1)}
    outputs_classes = True
    loss: Loss = RANKING
    # W starts as this ALE's, on these class embeddings and all but the novel classes (section 5.4).
    warm_start: tuple["Ale", Matrix] | None = None

    def start(self, X: Rows, y: Indices) -> Weights:
        n_classes, n_dims = self.embedding.shape
        self.by_class = n_classes <= (n_dims if X.streams else MOST_CLASS_OUTPUTS)
        self.readout = self.phi @ self.phi.T if self.by_class else self.phi
        return self.first_weights(X, y)

    def first_weights(self, X: Rows, y: Indices) -> Weights:
        if self.warm_start is None:
            return X.zeros(len(self.phi) if self.by_class else self.phi.shape[1])
        ale, embedding = self.warm_start
        background = np.flatnonzero(~np.isin(label_rows(y)[:, 0], self.novel))
        key, y = (repr(ale), embedding.tobytes(), y[background].tobytes()), y[background]
        weights, scorer = X.learned_once(
            key, background, lambda rows: replace(ale).learn(rows, y, embedding)
        )
        if self.by_class:
            return weights.times(as_matrix(seen_classes(y)[:, None] == self.classes))
        return weights.times(
            as_matrix(np.eye(self.phi.shape[1]) if scorer.mix is None else scorer.mix)
        )

    def scores(self, projection: Vector) -> Vector:
        return self.readout.dot(projection)

    def backward(self, projection: Vector, pull: Vector, update: Vector) -> None:
        (moved,) = pull.astype(bool).nonzero()  # far faster on booleans than on floats
        pull[moved].dot(self.phi[moved], out=update)  # eta beta (phi(y) - phi(z))

    def scorer(self) -> Scorer:
        return Scorer(self.embedding, self.phi if self.by_class else None)
