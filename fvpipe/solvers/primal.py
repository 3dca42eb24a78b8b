"""The `X` of a method, and learning on W itself: X is streamed, so time is linear in the images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix, slices
from fvpipe.parts import Storable
from fvpipe.solvers.blas import add_steps
from fvpipe.threads import map_on_cores, read_ahead

PRIVATE_BYTES = 320 * 10**6  # a run may copy this much of what all runs share
CHUNK_BYTES = 24 * 10**6
SLAB = 8192  # dimensions that one thread combines
MOST_DIMS_TO_FACTOR = 2048
Inverse: TypeAlias = Callable[[Matrix], tuple[Matrix, Matrix]]  # g -> a = (K + shift)^-1 g, and K a


class Vectors(Protocol):
    """An array, or anything that reads rows like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any) -> Matrix: ...


class Block(NamedTuple):
    """The images of some SGD steps."""

    positions: Indices
    gram: Matrix  # their dot products with one another
    vectors: Any = None


class Rows:
    """Some rows of a matrix of image vectors, which may lie on disk. K stands for X X'."""

    streams = True  # so a block takes long enough to be worth reading ahead

    def __init__(self, vectors: Vectors, indices: Indices | None = None) -> None:
        self.vectors = vectors
        self.indices = np.arange(vectors.shape[0]) if indices is None else indices
        self.memo: dict[Any, Any] = {}  # work that the candidates of a search share

    def __len__(self) -> int:
        return len(self.indices)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Matrix:
        return np.asarray(self.read(np.arange(len(self))), dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.vectors.shape[1]

    def split(self, train: Indices, test: Indices) -> tuple["Rows", "Rows"]:
        """Rows to fit on, and rows that the fitted method will score."""
        return Rows(self.vectors, self.indices[train]), Rows(self.vectors, self.indices[test])

    def alone(self) -> "Rows":
        """For a fit that scores other rows only at its end."""
        return self

    def learned_once(self, key: Any, positions: Indices, learn: Callable[["Rows"], Any]) -> Any:
        """`learn` on some of these rows. Its first result, the weights, serves them all."""
        if key not in self.memo:
            self.memo[key] = learn(self.split(positions, positions[:0])[0])
        return self.memo[key]

    @cached_property
    def _copy(self) -> Matrix | None:
        on_disk = not isinstance(self.vectors, np.ndarray)
        small = 4 * len(self) * self.shape[1] <= PRIVATE_BYTES
        return self.vectors[self.indices] if on_disk and small else None

    def read(self, positions: Indices | slice, columns: slice = slice(None)) -> Matrix:
        if self._copy is None:
            return self.vectors[self.indices[positions], columns]
        return self._copy[positions, columns]

    def _parts(self, n_dims: int = 0) -> list[slice]:
        return slices(len(self), CHUNK_BYTES // (4 * (n_dims or self.shape[1])) + 1)

    def chunks(self) -> Iterator[tuple[slice, Matrix]]:
        """Read-only blocks of rows, each with its positions."""
        parts = self._parts()
        blocks = ((part, self.read(part)) for part in parts)
        return read_ahead(blocks) if len(parts) > 1 else blocks

    def times(self, matrices: Sequence[Matrix]) -> list[Matrix]:
        """X M' for each matrix M, in one pass."""
        results = [np.empty((len(self), len(each)), np.float32) for each in matrices]

        def project(part: slice) -> None:
            chunk = self.read(part)
            for each, result in zip(matrices, results, strict=True):
                result[part] = chunk @ each.T

        self.read(slice(0))  # any copy is made once, before the threads start
        map_on_cores(project, self._parts())
        return results

    @cached_property
    def mean_square(self) -> float:
        """Of the vectors' lengths. Step sizes and penalties scale by it."""
        squares = [np.vecdot(chunk, chunk) for _, chunk in self.chunks()]
        return float(np.concatenate(squares).mean()) or 1.0

    def block(self, positions: Indices) -> Block:
        vectors = self.read(positions)
        return Block(positions, vectors @ vectors.T, vectors)

    def zeros(self, n_outputs: int) -> "Weights":
        return Weights(np.zeros((n_outputs, self.shape[1]), np.float32))

    def combination(self, coefficients: Matrix) -> "Weights":
        """W = X' coefficients."""
        weights = Rows.zeros(self, coefficients.shape[1])

        def combine(slab: slice) -> None:
            for part in self._parts(slab.stop - slab.start):
                weights.matrix[:, slab] += coefficients[part].T @ self.read(part, slab)

        self.read(slice(0))
        map_on_cores(combine, slices(self.shape[1], SLAB))
        return weights

    def project(self, weights: Sequence["Weights"], other: "Rows") -> list[Matrix]:
        """The projections of `other` by several weights that were learned on these rows."""
        return other.times([each.matrix for each in weights])

    def kernel_times(self, coefficients: Matrix) -> Matrix:
        return self.combination(coefficients)(self)

    def inverse(self, constant: float, shift: Vector | float) -> Inverse | None:
        """Of K + constant + shift I, along X's own axes, if X is small. One shift a column."""
        if self.shape[1] > min(MOST_DIMS_TO_FACTOR, len(self), PRIVATE_BYTES / 8 / len(self)):
            return None
        if ("axes", constant) not in self.memo:
            rows = np.column_stack([self, np.full(len(self), np.sqrt(constant))])
            values, axes = np.linalg.eigh(rows.T @ rows)
            kept = values > 1e-10 * values[-1]
            self.memo["axes", constant] = (
                as_matrix(values[kept, None]),
                as_matrix(rows @ axes[:, kept]),
            )
        values, rotated = self.memo["axes", constant]

        def solve(g: Matrix) -> tuple[Matrix, Matrix]:
            # The part of a that K sends to 0 is left out: it cannot change W, and its rounding
            # errors would grow with each step of a solver.
            along = as_matrix(rotated.T @ g / (values + shift))
            return rotated @ (along / values), rotated @ along

        return solve


def as_rows(X: Any) -> Rows:
    return X if isinstance(X, Rows) else Rows(as_matrix(X))


@dataclass
class Weights(Storable):
    """A linear map W from image vectors to `n_outputs` projections."""

    matrix: Matrix  # W': (n_outputs, n_dims)

    def __call__(self, X: Rows) -> Matrix:
        return X.times([self.matrix])[0]

    def project(self, block: Block) -> Matrix:
        return block.vectors @ self.matrix.T

    def add(self, block: Block, updates: Matrix) -> None:
        """W += X[block]' updates."""
        add_steps(self.matrix, updates, block.vectors, np.arange(len(updates)))

    def times(self, matrix: Matrix) -> "Weights":
        return Weights(as_matrix(matrix.T @ self.matrix))
