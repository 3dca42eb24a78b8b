"""Data-independent embeddings (section 5.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fvpipe.arrays import Matrix, as_matrix
from fvpipe.embeddings.base import Context, Descriptions, Source


@dataclass
class NoCodes(Source):
    """For prototypes, which can do without an embedding."""

    describes_classes = False
    extends = True

    def width(self, descriptions: Descriptions) -> int:
        return 0

    def embed(self, descriptions: Descriptions) -> Matrix:
        return np.zeros((len(descriptions.names), 0), np.float32)


class IdentityCodes(Source):
    describes_classes = False

    def width(self, descriptions: Descriptions) -> int:
        return len(descriptions.names)

    def embed(self, descriptions: Descriptions) -> Matrix:
        return np.eye(len(descriptions.names), dtype=np.float32)


@dataclass
class GaussianCodes(Source):
    describes_classes = False
    n_dims: int = 2500
    seed: int = 0

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        return {f"{n} dims": cls(n, context.seed) for n in context.dims or (cls.n_dims,)}

    def embed(self, descriptions: Descriptions) -> Matrix:
        rng = np.random.default_rng([self.seed, 2])
        return rng.standard_normal((len(descriptions.names), self.n_dims), np.float32)


class HadamardCodes(GaussianCodes):
    """Rows of Sylvester's matrix, cut to `n_dims` random columns if it has more."""

    def embed(self, descriptions: Descriptions) -> Matrix:
        n_classes, rng = len(descriptions.names), np.random.default_rng([self.seed, 2])
        columns = np.sort(rng.permutation(1 << (n_classes - 1).bit_length())[: self.n_dims])
        # Entry (i, j) is -1 where i and j share an odd number of bits: no square matrix is made.
        shared_bits = np.bitwise_count(np.arange(n_classes)[:, None] & columns)
        return as_matrix(np.where(shared_bits % 2, -1, 1))
