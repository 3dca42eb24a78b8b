"""Array types, and the few operations that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix: TypeAlias = NDArray[Any]  # float32 and C-contiguous; rows are images, patches or classes
Vector: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Picture: TypeAlias = NDArray[Any]  # (height, width, 3), RGB, uint8
NO_DENORMALS = -30  # a floor for `softmax` in float32, whose tiniest numbers are very slow


def as_matrix(values: ArrayLike) -> Matrix:
    return np.ascontiguousarray(values, dtype=np.float32)


def inverse_lengths(rows: Matrix) -> Matrix:
    """1 / length along the last axis, shaped to broadcast. Finite for a zero row."""
    squared = np.vecdot(rows, rows)[..., None]
    return 1 / np.sqrt(np.maximum(squared, 1e-30))


def unit_rows(rows: Matrix) -> Matrix:
    """Scale to unit length along the last axis. A zero row stays zero."""
    return rows * inverse_lengths(rows)


def softmax(logits: Matrix, dtype: Any = None, floor: float | None = None) -> Matrix:
    """Along each row. No logit counts as lying more than -`floor` below its row's largest."""
    gaps = logits - logits.max(axis=1, keepdims=True)
    powers = np.exp(gaps if floor is None else np.maximum(gaps, floor, out=gaps), dtype=dtype)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def top_columns(values: Matrix, k: int) -> Indices:
    """Of each row's k largest values, largest first. Among equals, the earlier column leads."""
    k = min(k, values.shape[1])
    least = np.partition(values, -k)[:, [-k]]
    rows, columns = np.divmod(np.flatnonzero(~(values < least)), values.shape[1])
    ranked = columns[np.lexsort((-values[rows, columns], rows))]
    return ranked[rows.searchsorted(np.arange(len(values)))[:, None] + np.arange(k)]


def signed_sqrt(values: Matrix) -> Matrix:
    return np.copysign(np.sqrt(np.abs(values)), values)


def slices(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(total)."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
