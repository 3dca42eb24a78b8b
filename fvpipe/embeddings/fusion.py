"""Class embeddings joined into one (section 4.2). methods/late_fusion.py joins scores instead."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector, as_matrix, unit_rows
from fvpipe.embeddings.base import ClassEmbedding, Descriptions, Source
from fvpipe.embeddings.transform import whitening
from fvpipe.parts import fitted, with_state


@dataclass
class Concatenation(ClassEmbedding):
    """Early fusion: weighted embeddings side by side."""

    parts: tuple[ClassEmbedding, ...]
    weights: tuple[float, ...]
    l2: bool = True

    def fit(self, descriptions: Descriptions, seen: Mask | None = None) -> Self:
        for part in self.parts:
            part.fit(descriptions, seen)
        return self

    def _matrices(self, descriptions: Descriptions) -> list[Matrix]:
        pairs = zip(self.parts, self.weights, strict=True)
        return [weight * part.transform(descriptions) for part, weight in pairs]

    def transform(self, descriptions: Descriptions) -> Matrix:
        joined = np.hstack(self._matrices(descriptions))
        return unit_rows(joined) if self.l2 else joined

    @property
    def sources(self) -> list[Source]:
        return [source for part in self.parts for source in part.sources]

    def located(self, folders: Sequence[Path]) -> Self:
        return with_state(self, parts=tuple(part.located(folders) for part in self.parts))


@dataclass
class CanonicalVariates(Concatenation):
    """Regularised CCA of two embeddings. Each variate is weighted by its correlation."""

    shrinkage: float = 1.0
    means_: tuple[Vector, ...] = fitted()
    axes_: tuple[Matrix, ...] = fitted()

    def fit(self, descriptions: Descriptions, seen: Mask | None = None) -> Self:
        matrices = super().fit(descriptions, seen)._matrices(descriptions)
        self.means_ = tuple(each.mean(axis=0) for each in matrices)
        first, second = (each - each.mean(axis=0) for each in matrices)
        to_first, to_second = whitening(first, self.shrinkage), whitening(second, self.shrinkage)
        covariance = (first @ to_first).T @ (second @ to_second)
        left, correlations, right = np.linalg.svd(covariance, full_matrices=False)
        self.axes_ = to_first @ left * correlations, to_second @ right.T * correlations
        return self

    def transform(self, descriptions: Descriptions) -> Matrix:
        parts = zip(self._matrices(descriptions), self.means_, self.axes_, strict=True)
        return unit_rows(as_matrix(np.hstack([(each - mean) @ axes for each, mean, axes in parts])))
