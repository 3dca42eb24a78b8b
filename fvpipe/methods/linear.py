"""What most methods learn: weights W, and a rule from an image's projection x'W to class scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, inverse_lengths
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.parts import Storable, fitted, with_state
from fvpipe.solvers.primal import Weights, as_rows


@dataclass(frozen=True)
class Scorer(Storable):
    """F(x, y) = p(x) . phi(y), where p(x) = x'W mix + bias is the image in the embedding's space.

    With `distance`, half of |phi L|^2 is subtracted, which ranks classes as a squared distance
    does (equation 6); with `cosine`, the score is divided by |phi L| instead. L is the `metric`.
    """

    embedding: Matrix  # (n_classes, n_dims), after any learning
    mix: Matrix | None = None  # (n_outputs, n_dims); None is the identity
    bias: Vector | None = None
    squash: bool = False  # tanh on x'W: a hidden layer
    centre: Vector | None = None  # subtracted from phi
    metric: Matrix | None = None  # None is the identity
    distance: bool = False
    cosine: bool = False

    def embed_images(self, projections: Matrix) -> Matrix:
        hidden = np.tanh(projections) if self.squash else projections
        embedded = hidden if self.mix is None else hidden @ self.mix
        return embedded if self.bias is None else embedded + self.bias

    @np.errstate(all="ignore")  # a step size that diverged is judged by its scores
    def scores(self, projections: Matrix, classes: Classes = ALL) -> Matrix:
        phi = self.embedding[classes]
        phi = phi if self.centre is None else phi - self.centre
        measured = phi if self.metric is None else phi @ self.metric
        offsets = -0.5 * np.vecdot(measured, measured) if self.distance else np.float32(0)
        phi = phi * inverse_lengths(measured) if self.cosine else phi
        if self.bias is not None:
            offsets = offsets + phi @ self.bias
        if self.mix is not None:  # there are fewer classes than images
            phi = phi @ self.mix.T
        scores = (np.tanh(projections) if self.squash else projections) @ phi.T
        scores += offsets
        return scores


@dataclass(kw_only=True)
class Linear(Method):
    """Subclasses say how W and the scorer are learned. A model file holds this class itself."""

    weights_: Weights = fitted()
    scorer_: Scorer = fitted()

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        self.weights_, self.scorer_ = self.learn(as_rows(X), y, class_embeddings)
        return self

    def learn(self, X: Any, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        raise TypeError("A method that was read from a file cannot be fitted again.")

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return self.scorer_.scores(self.weights_(as_rows(X)), classes)

    def embed_images(self, X: Any) -> Matrix:
        return self.scorer_.embed_images(self.weights_(as_rows(X)))

    def with_classes(self, class_embeddings: Matrix) -> Self:
        embedding = np.vstack([self.scorer_.embedding, class_embeddings], dtype=np.float32)
        return with_state(self, scorer_=replace(self.scorer_, embedding=embedding))

    def portable(self) -> "Linear":
        return with_state(Linear(), weights_=self.weights_, scorer_=self.scorer_)
