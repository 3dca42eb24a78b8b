"""Ridge regression from images to class embeddings: F = -|x'W - phi(y)|^2 (equation 6)."""

from dataclasses import dataclass, replace

from fvpipe.arrays import Indices, Matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import SQUARES, solve
from fvpipe.solvers.labels import indicators, seen_classes, targets
from fvpipe.solvers.primal import Rows, Weights


def regress(X: Rows, y: Indices, phi: Matrix, penalty: float) -> tuple[Weights, Scorer]:
    """W = (X'X + penalty I)^-1 X' Y Phi."""
    seen = seen_classes(y)
    if len(seen) > max(phi.shape[1], 512):
        return X.combination(solve(X, SQUARES, targets(y, phi), penalty)), Scorer(phi)
    # Regressing onto the class indicators Y instead serves every embedding.
    if (key := ("ridge", penalty, hash(y.tobytes()))) not in X.memo:
        X.memo[key] = X.combination(solve(X, SQUARES, indicators(y, seen), penalty))
    return X.memo[key], Scorer(phi, phi[seen])


@dataclass(kw_only=True)
class Ridge(Linear):
    grid = {"penalty": (1.0, 0.1, 0.01)}
    outputs_classes = True
    penalty: float = 0.1

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        weights, scorer = regress(X, y, phi, self.penalty)
        return weights, replace(scorer, distance=True)
