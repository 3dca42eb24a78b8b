"""Empty frames, which a model declines however few photographs it has seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector, as_matrix, slices, unit_rows
from fvpipe.encoders.base import Encoder
from fvpipe.model.examples import Examples, sketch
from fvpipe.parts import Storable

SAME = 0.99  # a cosine


def blank_sketches(encoder: Encoder) -> Matrix:
    """Of a black, a grey and a white frame, of a sensor's noise in the dark, and of static."""
    noise = np.random.default_rng(1).integers(256, size=(240, 320, 3), dtype=np.uint8)
    plain = [np.full_like(noise, level) for level in (0, 128, 255)]
    return sketch(encoder.transform([*plain, noise // 64, noise // 16, noise]))


def _cosines(sketches: Matrix, frames: Matrix) -> Matrix:
    return unit_rows(as_matrix(sketches)) @ unit_rows(as_matrix(frames)).T


@dataclass(frozen=True, eq=False)
class Blanks(Storable):
    frames: Matrix  # their sketches
    limits: Vector  # the cosine with each, above which an image is that frame

    @classmethod
    def of(cls, frames: Matrix, examples: Examples | None) -> Self:
        """A limit lies halfway between the frame and the training photograph most like it."""
        if examples is None:
            return cls(frames, np.full(len(frames), SAME))
        parts = (examples.sketches[rows] for rows in slices(len(examples), 4096))
        nearest = np.max([_cosines(part, frames).max(axis=0) for part in parts], axis=0)
        return cls(frames, np.minimum((1 + nearest) / 2, SAME))

    def among(self, vectors: Matrix) -> Mask:
        alike = _cosines(sketch(vectors), self.frames) > self.limits
        return np.logical_or(alike.any(axis=1), ~vectors.any(axis=1))
