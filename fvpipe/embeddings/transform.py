"""Encodings and normalisations of an embedding (section 3.2), which new classes can reuse."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector, as_matrix, signed_sqrt, unit_rows
from fvpipe.embeddings.base import ClassEmbedding, Descriptions, Source
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable, fitted, with_state

ENCODINGS = ("continuous", "binary", "signed")  # as given, {0,1} and {-1,+1}


@dataclass(frozen=True)
class TransformSpec(Storable):
    """The steps, in the order they apply."""

    encoding: str = "continuous"
    sqrt: bool = False
    centre: bool = False
    sample: int = 0  # keep this many dimensions, drawn at random
    svd: int = 0  # keep this many singular directions
    whiten: bool = False
    l2: bool = True

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS:
            raise FvpipeError(f'encoding is "{self.encoding}"; choose from {", ".join(ENCODINGS)}.')

    @property
    def keeps_dimensions(self) -> bool:
        """Whether each output dimension is still one attribute."""
        return not (self.sample or self.svd or self.whiten)

    def __str__(self) -> str:
        steps = [name if value is True else f"{name} {value}" for name, value in vars(self).items()]
        used = [step for step, value in zip(steps, vars(self).values(), strict=True) if value]
        return ", ".join([self.encoding, *used[1:]])


def binarise(values: Matrix) -> Mask:
    """Threshold at the overall mean, as section 5.2 does."""
    return values > float(values.mean())


def whitening(values: Matrix, shrinkage: float = 1.0) -> Matrix:
    """Even out the singular values. Shrinkage keeps the weakest directions from blowing up."""
    _, singular, axes = np.linalg.svd(values.astype(float), full_matrices=False)
    return axes.T / np.sqrt(singular**2 + shrinkage * np.mean(singular**2) + 1e-30)


def _projection(values: Matrix, spec: TransformSpec, rng: np.random.Generator) -> Matrix:
    n_dims = values.shape[1]
    if max(spec.sample, spec.svd) > n_dims:
        raise FvpipeError(f"Cannot keep {max(spec.sample, spec.svd)} of {n_dims} dimensions.")
    steps = []
    if spec.sample:
        kept = np.sort(rng.choice(n_dims, spec.sample, replace=False))
        steps.append(as_matrix(np.arange(n_dims)[:, None] == kept))
        values = values[:, kept]
    if spec.svd:  # of all classes, as in section 5.3: side information holds no image
        steps.append(np.linalg.svd(values.astype(float), full_matrices=False).Vh[: spec.svd].T)
        values = values @ steps[-1]
    if spec.whiten:
        steps.append(whitening(values))
    return as_matrix(np.linalg.multi_dot(steps) if len(steps) > 1 else steps[0])


@dataclass
class Transformed(ClassEmbedding):
    """A source, encoded and normalised. One that is fitted already is left as it is."""

    source: Source
    spec: TransformSpec
    seed: int = 0
    threshold_: float | None = fitted()
    mean_: Vector | None = fitted()  # of the seen classes
    projection_: Matrix | None = fitted()
    n_dims_: int = fitted()

    def encoded(self, values: Matrix) -> Matrix:
        """After the steps that keep each dimension apart."""
        if self.threshold_ is not None:
            absent = -1.0 if self.spec.encoding == "signed" else 0.0
            values = np.where(values > self.threshold_, 1.0, absent)
        values = signed_sqrt(values) if self.spec.sqrt else values
        return values if self.mean_ is None else values - self.mean_

    def projected(self, encoded: Matrix) -> Matrix:
        return encoded if self.projection_ is None else encoded @ self.projection_

    def fit(self, descriptions: Descriptions, seen: Mask | None = None) -> Self:
        if self.source.values_ is None:
            self.source.fit(descriptions, seen)
        values, self.mean_ = self.source.transform(descriptions), None
        self.threshold_ = None if self.spec.encoding == "continuous" else float(values.mean())
        if self.spec.centre:
            self.mean_ = as_matrix(self.encoded(values if seen is None else values[seen])).mean(0)
        if not self.spec.keeps_dimensions:
            rng = np.random.default_rng([self.seed, 3])
            self.projection_ = _projection(as_matrix(self.encoded(values)), self.spec, rng)
        self.n_dims_ = self.projected(values[:1]).shape[1]
        return self

    def transform(self, descriptions: Descriptions) -> Matrix:
        values = self.projected(self.encoded(self.source.transform(descriptions)))
        return as_matrix(unit_rows(values) if self.spec.l2 else values)

    @property
    def sources(self) -> list[Source]:
        return [self.source]

    def located(self, folders: Sequence[Path]) -> Self:
        return with_state(self, source=self.source.located(folders))
