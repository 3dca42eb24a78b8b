"""ESZSL (Romera-Paredes and Torr 2015).

W = (X'X + gamma I)^-1 X' Y Phi (Phi'Phi + lambda I)^-1
"""

from dataclasses import dataclass, replace

from fvpipe.arrays import Indices, Matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.methods.ridge import regress
from fvpipe.solvers.convex import inverse_scatter
from fvpipe.solvers.labels import seen_classes
from fvpipe.solvers.primal import Rows, Weights


@dataclass(kw_only=True)
class Eszsl(Linear):
    grid = {"penalty": (3.0, 1.0, 0.3, 0.1), "class_penalty": (0.1, 0.3, 1.0, 3.0, 10.0)}
    outputs_classes = True
    penalty: float = 0.3  # gamma
    class_penalty: float = 1.0  # lambda

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        weights, scorer = regress(X, y, phi, self.penalty)
        seen = phi[seen_classes(y)]
        if scorer.mix is None:
            mix = inverse_scatter(seen, self.class_penalty)
        else:  # the same, by the push-through identity, on the smaller side
            mix = inverse_scatter(seen.T, self.class_penalty) @ seen
        return weights, replace(scorer, mix=mix)
