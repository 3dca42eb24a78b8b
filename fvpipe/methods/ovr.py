"""One-vs-rest: an independent binary SVM, with a squared hinge, for each class (section 5.2)."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import SQUARED_HINGE, solve_with_intercept
from fvpipe.solvers.labels import indicators, seen_classes
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class OneVsRest(Linear):
    """Its class embeddings are the identity."""

    grid = {"penalty": (1.0, 0.1, 0.01)}
    outputs_classes = True
    zero_shot = False
    penalty: float = 0.1

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        classes = np.array(self.novel) if self.novel else seen_classes(y)
        signs = 2 * indicators(y, classes) - 1
        solved, bias = solve_with_intercept(X, SQUARED_HINGE, signs, self.penalty)
        untrained = ~phi[classes].any(axis=0)  # such a class scores as a firm negative, not as 0
        return X.combination(solved), Scorer(phi, phi[classes], bias @ phi[classes] - untrained)
