"""The direction among image vectors that favours a class, for any fitted method."""

import numpy as np

from fvpipe.arrays import Vector
from fvpipe.methods.base import Method
from fvpipe.methods.late_fusion import LateFusion
from fvpipe.methods.prototypes import Prototypes
from fvpipe.parts import with_state
from fvpipe.solvers.primal import Weights


def favouring(method: Method, vector: Vector, contrast: Vector) -> Vector:
    """The direction in which `vector` must move for `scores @ contrast` to rise."""
    if isinstance(method := method.innermost, LateFusion):
        return np.mean([favouring(each, vector, contrast) for each in method.methods], axis=0)
    if isinstance(method, Prototypes):
        return method.slope(vector, contrast)
    # Every other method reads x'W alone. The slope is found there, where dimensions are few.
    weights = vars(method)["weights_"].matrix
    point, identity = weights @ vector, np.eye(len(weights), dtype=np.float32)
    reader, step = with_state(method, weights_=Weights(identity)), 0.01 * np.abs(point).max() or 1
    above, below = (reader.decision_function(point + sign * step * identity) for sign in (1, -1))
    return (above - below) @ contrast / (2 * step) @ weights
