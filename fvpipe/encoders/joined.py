"""Several encoders side by side, as one: --features deep+fv-plus."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.encoders.base import Encoder, Mapper
from fvpipe.errors import FvpipeError
from fvpipe.files.images import ImageLike


@dataclass
class Joined(Encoder):
    parts: tuple[Encoder, ...]
    weights: tuple[float, ...] = ()  # each part's share of a dot product; equal if left out

    def __post_init__(self) -> None:
        self.parts, self.weights = tuple(self.parts), tuple(self.weights)
        if len(self.parts) < 2:
            raise FvpipeError("Joined features need at least two parts.")
        positive = all(0 < weight < math.inf for weight in self.weights)
        if len(self.weights) not in (0, len(self.parts)) or not positive:
            raise FvpipeError(f"weights is {self.weights}; give a positive number for each part.")

    @property
    def scales(self) -> tuple[float, ...]:
        """What each part's unit vector is multiplied by, so that the whole is of unit length."""
        weights = self.weights or [1.0] * len(self.parts)
        return tuple(math.sqrt(weight / sum(weights)) for weight in weights)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def batch_size(self) -> int:
        return max(part.batch_size for part in self.parts)

    @property
    def one_process(self) -> bool:
        return any(part.one_process for part in self.parts)

    def pinned(self) -> Self:
        return replace(self, parts=tuple(part.pinned() for part in self.parts))

    def located(self, folders: Sequence[str | os.PathLike[str]]) -> Self:
        return replace(self, parts=tuple(part.located(folders) for part in self.parts))

    def fit(self, images: Sequence[ImageLike], mapper: Mapper = map) -> Self:
        self.parts = tuple(part.fit(images, mapper) for part in self.parts)
        return self

    def join(self, vectors: Sequence[Matrix]) -> Matrix:
        """From each part's own vectors of the same images."""
        return np.hstack([each * scale for each, scale in zip(vectors, self.scales, strict=True)])

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        return self.join([part.transform(images) for part in self.parts])
