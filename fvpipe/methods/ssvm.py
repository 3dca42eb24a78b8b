"""The structured SVM (equation 14), which is also SJE, and the plain sum of its hinges."""

from fvpipe.arrays import Indices, Vector
from fvpipe.solvers.sgd import Loss


class WorstViolator(Loss):
    """max over z of Delta(y, z) + F(x, z) - F(x, y)."""

    rate_factor = 3

    def pull(
        self, scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, out: Vector
    ) -> bool:
        rival = (scores + margins).argmax()
        if rival == label:
            return False
        out[label], out[rival] = rate, -rate
        return True


class AllViolators(Loss):
    """The sum over z of max(0, Delta(y, z) + F(x, z) - F(x, y))."""

    rate_factor = 0.1

    def pull(
        self, scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, out: Vector
    ) -> bool:
        (rivals,) = (scores + margins > scores[label]).nonzero()
        out[rivals], out[label] = -rate, rate * len(rivals)
        return len(rivals) > 0
