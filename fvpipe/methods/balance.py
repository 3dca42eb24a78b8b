"""Prototypes whose added and small classes compete fairly with those of many training images."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix
from fvpipe.methods.base import ALL, Classes
from fvpipe.methods.calibration import Calibrated
from fvpipe.methods.prototypes import Prototypes
from fvpipe.parts import fitted

FAVOUR = 0.14  # of |p|^2 x reach^3: large classes then lose about a point to a class of one image


def usual_square(prototypes: Any) -> float:
    """|p|^2, for the class of an average image."""
    return float(np.average(prototypes.lengths_**2, weights=prototypes.counts_))


def held_out_reach(prototypes: Prototypes, X: Any, y: Indices) -> float:
    """z . p / |p|^2 of images that it was not fitted on, with their own classes' prototypes.

    Whitening fits its training images too well, above all if they are fewer than their dimensions.
    Their prototypes are then too long, new images fall short of them, and any short prototype wins.
    """
    products = prototypes.decision_function(X)[np.arange(len(y)), y] - prototypes.intercept_[y]
    return float(np.clip(products.sum() / max(np.sum(prototypes.lengths_[y] ** 2), 1e-12), 0, 1))


def smallness(counts: Indices) -> Vector:
    """1 up to a quarter of the usual number of images, and 0 from half of it."""
    return np.clip(2 - 4 * counts * counts.sum() / (counts @ counts), 0, 1)


@dataclass(kw_only=True)
class Balanced(Calibrated):
    """An intercept's departure from the usual one is cut to the share `reach`.

    Large classes that have not grown keep their scores, and the unseen keep their order.
    """

    reach: float = 1.0  # see `held_out_reach`
    usual_intercept_: float = fitted()
    intercepts_: Vector = fitted()  # what each class of the training is compared at

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        method: Any = super().fit(X, y, class_embeddings).method
        own = method.intercept_
        self.usual_intercept_ = float(np.average(own, weights=method.counts_))
        self.intercepts_ = own + smallness(method.counts_) * (self.usual_intercept_ - own)
        return self

    def _shifts(self) -> Vector:
        method: Any = self.method
        counts, own, placed = method.counts_, method.intercept_.copy(), method.lengths_ > 0
        if (unseen := placed & (counts == 0)).any():
            own[unseen] = own[unseen].mean()
        compared = np.append(self.intercepts_, np.full(len(own), self.usual_intercept_))[: len(own)]
        few = smallness(counts) * np.minimum(3 / np.maximum(counts, 1), 1) * (counts > 0)
        favour = FAVOUR * self.reach**3 * usual_square(method) * few
        return as_matrix((1 - self.reach) * (compared - own) * placed + favour)

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return super().decision_function(X, classes) + self._shifts()[classes]
