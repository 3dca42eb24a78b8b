"""Ranking images for a class: F(x, y) should pass F(x', y) for an image x' of another class."""

from fvpipe.arrays import Indices, Vector
from fvpipe.solvers.sgd import Loss


class OutscoreOtherImage(Loss):
    contrasts_images = True
    rate_factor = 10

    def pull(
        self, scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, out: Vector
    ) -> bool:
        """`scores` are this image's less those of an image of the class draws[0]."""
        if scores[label] >= margins[draws[0]]:
            return False
        out[label] = rate
        return True
