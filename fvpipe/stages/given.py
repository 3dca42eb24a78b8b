"""Features from elsewhere, which the `encode` stage turns into one float32 shard."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import as_matrix, slices
from fvpipe.cache.step import File, Step
from fvpipe.datasets.vectors import open_vectors
from fvpipe.errors import FvpipeError
from fvpipe.files.records import Record, Streamed
from fvpipe.stages.twins import equal_rows

IMPORT_BYTES = 32 * 10**6


def _shape_then_blocks(path: Path, n_images: int) -> Iterator[Any]:
    with open_vectors(path, n_images) as values:
        yield values.shape
        for rows in slices(n_images, IMPORT_BYTES // (8 * values.shape[1]) + 1):
            block = as_matrix(values[rows])
            if len(bad := rows.start + np.flatnonzero(~np.isfinite(block).all(axis=1))):
                raise FvpipeError(f"{path}: the vector of image {bad[0] + 1} is not finite.")
            yield block


def equal_vectors(path: str, n_images: int) -> list[list[int]]:
    """The groups of identical rows. If most rows repeat, they are codes and not photographs."""
    next(blocks := _shape_then_blocks(Path(path), n_images))
    groups = equal_rows(hashlib.sha256(row).digest() for block in blocks for row in block)
    return groups if sum(len(rows) - 1 for rows in groups) <= n_images // 2 else []


def _import(vectors: File, n_images: int) -> Record:
    blocks = _shape_then_blocks(vectors.path, n_images)
    return Record({}, {"features": Streamed(next(blocks), blocks)})


def import_step(cache: Path, label: str, file: File, shape: tuple[int, int]) -> Step:
    size, is_streamed = (
        4 * shape[0] * shape[1],
        file.path.suffix.lower() in (".npy", ".h5", ".hdf5"),
    )
    call = partial(_import, vectors=file, n_images=shape[0])
    memory = 3 * IMPORT_BYTES if is_streamed else 4 * size
    return Step(cache, "encode", label, call, disk=size, memory=memory, units=shape[0])
