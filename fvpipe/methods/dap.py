"""Direct attribute prediction (Lampert et al. 2009).

    p(y | x) is proportional to the product over e of p(a_e = rho(y, e) | x)        (equation 20)

Each attribute has a logistic regression f. log p(a = rho | x) = rho f(x) - log(1 + exp f(x)), whose
second term is the same for every class: the sum of logs is rho(y) . f(x), and nothing underflows.
"""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.errors import FvpipeError
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.convex import LOGISTIC, solve_with_intercept
from fvpipe.solvers.labels import seen_classes, targets
from fvpipe.solvers.primal import Rows, Weights


def require_binary(rho: Matrix) -> Matrix:
    if not np.isin(rho, (0, 1)).all():
        raise FvpipeError("DAP and IAP need attributes of 0 or 1: --encoding binary --no-l2.")
    return rho


@dataclass(kw_only=True)
class Dap(Linear):
    grid = {"penalty": (0.1, 0.01, 0.001), "priors": (0,)}
    penalty: float = 0.01
    priors: bool = False  # divide each factor by its frequency, as Lampert et al. do

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        frequencies = require_binary(phi)[seen_classes(y)].mean(axis=0)
        varies = (frequencies > 0) & (frequencies < 1)  # the others get f = 0
        present = np.minimum(targets(y, phi)[:, varies], 1)
        f, bias = np.zeros((len(y), len(varies)), np.float32), np.zeros(len(varies), np.float32)
        f[:, varies], bias[varies] = solve_with_intercept(X, LOGISTIC, present, self.penalty)
        if self.priors:
            bias[varies] -= np.log(frequencies[varies] / (1 - frequencies[varies]))
        return X.combination(f), Scorer(phi, bias=bias)
