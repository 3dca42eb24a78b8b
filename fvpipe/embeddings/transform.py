"""Encodings and normalisations of an embedding (section 3.2), which new classes can reuse."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector, as_matrix, signed_sqrt, unit_rows
from fvpipe.errors import FvpipeError

ENCODINGS = ("continuous", "binary", "signed")  # as given, {0,1} and {-1,+1}


@dataclass(frozen=True)
class TransformSpec:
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


@dataclass(frozen=True)
class Transform:
    threshold: float = np.nan  # with `absent`, makes the values binary
    absent: float = 0
    sqrt: bool = False
    mean: Vector | None = None
    projection: Matrix | None = None
    l2: bool = False

    def __call__(self, values: Matrix) -> Matrix:
        if not np.isnan(self.threshold):
            values = np.where(values > self.threshold, 1.0, self.absent)
        if self.sqrt:
            values = signed_sqrt(values)
        if self.mean is not None:
            values = values - self.mean
        if self.projection is not None:
            values = values @ self.projection
        return as_matrix(unit_rows(values) if self.l2 else values)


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
    projection = np.eye(n_dims)
    if spec.sample:
        projection = projection[:, np.sort(rng.choice(n_dims, spec.sample, replace=False))]
    if spec.svd:  # of all classes, as in section 5.3: side information holds no image
        axes = np.linalg.svd(values @ projection, full_matrices=False).Vh
        projection = projection @ axes[: spec.svd].T
    if spec.whiten:
        projection = projection @ whitening(values @ projection)
    return as_matrix(projection)


def fit_transform(
    values: Matrix, spec: TransformSpec, training: Mask, rng: np.random.Generator
) -> Transform:
    """values: (n_classes, n_dims). The mean is that of the `training` classes."""
    threshold = np.nan if spec.encoding == "continuous" else float(values.mean())
    encoding = (threshold, -1.0 if spec.encoding == "signed" else 0.0, spec.sqrt)
    mean = Transform(*encoding)(values)[training].mean(axis=0) if spec.centre else None
    projection = None
    if not spec.keeps_dimensions:
        projection = _projection(Transform(*encoding, mean)(values), spec, rng)
    return Transform(*encoding, mean, projection, spec.l2)
