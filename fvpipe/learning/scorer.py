"""The class side of a fitted model: from an image's projection x'W to class scores."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Matrix, Vector, inverse_lengths


@dataclass(frozen=True)
class Scorer:
    """F(x, y) = p(x) . phi(y), where p(x) = x'W mix + bias is the image in the embedding's space.

    With a `metric` L, half of |phi L|^2 is subtracted, which ranks classes as a squared distance
    does (equation 6); with `cosine`, the score is divided by |phi L| instead.
    """

    embedding: Matrix  # (n_classes, n_dims), after any learning
    mix: Matrix | None = None  # (n_outputs, n_dims); None is the identity
    bias: Vector | None = None
    squash: bool = False  # tanh on x'W: a hidden layer
    centre: Vector | None = None  # subtracted from phi
    metric: Matrix | None = None
    cosine: bool = False

    def embed_images(self, projections: Matrix) -> Matrix:
        hidden = np.tanh(projections) if self.squash else projections
        embedded = hidden if self.mix is None else hidden @ self.mix
        return embedded if self.bias is None else embedded + self.bias

    def class_terms(self, embedding: Matrix) -> tuple[Matrix, Vector]:
        """Vectors and offsets such that the scores are p(x) . vector + offset."""
        vectors = embedding if self.centre is None else embedding - self.centre
        offsets = np.zeros(len(vectors), np.float32)
        if self.metric is None:
            return vectors, offsets
        measured = vectors @ self.metric
        if self.cosine:
            return vectors * inverse_lengths(measured), offsets
        return vectors, -0.5 * np.vecdot(measured, measured)

    def scores(self, projections: Matrix, embedding: Matrix) -> Matrix:
        """(n_images, n_classes) for the classes whose embeddings are given."""
        vectors, offsets = self.class_terms(embedding)
        if self.bias is not None:
            offsets = offsets + vectors @ self.bias
        if self.mix is not None:  # there are fewer classes than images
            vectors = vectors @ self.mix.T
        scores = (np.tanh(projections) if self.squash else projections) @ vectors.T
        scores += offsets
        return scores
