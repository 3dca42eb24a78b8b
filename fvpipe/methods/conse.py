"""ConSE (Norouzi et al. 2014): an image is a convex combination of the seen classes' embeddings.

f(x) = the sum, over the `top` likeliest seen classes k, of p(k | x) phi(k)
F(x, y) = cos(f(x), phi(y))
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, softmax, unit_rows
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.parts import fitted, with_state
from fvpipe.solvers.convex import LOGISTIC, solve_with_intercept
from fvpipe.solvers.labels import indicators, seen_classes
from fvpipe.solvers.primal import Weights, as_rows


@dataclass(kw_only=True)
class ThroughSeenClasses(Method):
    """p(k | x) is a logistic regression for each seen class, normalised to sum to 1."""

    outputs_classes = True
    penalty: float = 0.01
    weights_: Weights = fitted()
    bias_: Vector = fitted()
    seen_: Indices = fitted()
    embedding_: Matrix = fitted()

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        X, self.seen_, self.embedding_ = as_rows(X), seen_classes(y), class_embeddings
        solved, self.bias_ = solve_with_intercept(
            X, LOGISTIC, indicators(y, self.seen_), self.penalty
        )
        self.weights_ = X.combination(solved)
        return self

    def probabilities(self, X: Any) -> Matrix:
        return softmax(-np.logaddexp(0, -self.weights_(as_rows(X)) - self.bias_))

    def with_classes(self, class_embeddings: Matrix) -> Self:
        return with_state(self, embedding_=np.vstack([self.embedding_, class_embeddings]))


@dataclass(kw_only=True)
class Conse(ThroughSeenClasses):
    grid = {"penalty": (1.0, 0.1, 0.01), "top": (3, 10, 100)}
    top: int = 10

    def embed_images(self, X: Any) -> Matrix:
        chances = self.probabilities(X)
        np.put_along_axis(chances, np.argsort(-chances)[:, self.top :], 0, axis=1)
        return unit_rows(chances @ self.embedding_[self.seen_])

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return self.embed_images(X) @ unit_rows(self.embedding_[classes]).T
