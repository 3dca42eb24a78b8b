"""F = x . phi(y): nothing is learned, as synthesised classes lie in the images' own space."""

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.primal import Rows, Weights


class Match(Linear):
    uses_gram = False

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        # An orthonormal basis of the classes, as the identity would be n_dims x n_dims.
        basis = as_matrix(np.linalg.qr(phi.T).Q.T)
        return Weights(basis), Scorer(phi, basis)
