"""Features from elsewhere, which the `encode` stage turns into one float32 shard."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import as_matrix, slices
from fvpipe.cache.step import File, Step
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.paths import PathIndex, tidy_path
from fvpipe.datasets.vectors import TABLES, open_vectors, vector_rows
from fvpipe.errors import FvpipeError, MissingInput, listing
from fvpipe.files.records import Record, Streamed
from fvpipe.stages.twins import equal_rows

log = logging.getLogger(__name__)
IMPORT_BYTES = 32 * 10**6
SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".mat", *TABLES)  # of --features that name a file


def rows_in_file(path: Path, dataset: Dataset) -> tuple[int, list[int]]:
    """How many vectors the file holds, and which is each image's: by its paths, or in order."""
    (counts, stored), listed = vector_rows(path), dataset.listing.paths
    if stored is None:
        if len(listed) not in counts:
            raise MissingInput(
                f"{path} has {counts[0]} rows, but {dataset.name} has {len(listed)} images. "
                "Give a row for each, or save a .npz with `features` and `paths`."
            )
        log.info(
            "%s has no paths, so its rows are taken in order: %s to %s.",
            path,
            listed[0],
            listed[-1],
        )
        if dataset.paths == listed:
            return len(listed), list(range(len(listed)))
    rows, index = defaultdict(list), PathIndex(listed)
    for row, name in reversed(list(enumerate(stored or listed))):
        rows[index.find(tidy_path(name), str(path)) if stored else name].append(row)
    # A photograph has a row for each of its boxes, in their order.
    wanted = Counter(dataset.paths)
    if missing := [name for name, count in wanted.items() if len(rows[name]) < count]:
        raise MissingInput(f"{path} has no vector for {listing(missing, 5)}.")
    if extra := [name for name, count in Counter(listed).items() if len(rows[name]) > count]:
        raise FvpipeError(f"{path} has several vectors for {listing(extra, 5)}.")
    boxes = dataset.listing.boxes or [None] * len(listed)
    found = {key: rows[key[0]].pop() for key in zip(listed, boxes, strict=True) if rows[key[0]]}
    kept = zip(dataset.paths, dataset.boxes or [None] * len(dataset.paths), strict=True)
    return len(stored or listed), [found[key] for key in kept]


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
