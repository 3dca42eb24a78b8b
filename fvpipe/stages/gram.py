"""The Gram matrix K = X X', which serves every run on the same vectors."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix, slices
from fvpipe.cache.step import Step, Stored, bind
from fvpipe.files.records import Record, Streamed, open_record
from fvpipe.stages.vectors import StoredVectors

BLOCK = 2048
SLAB = 4096  # dimensions read at a time
STRIPE = 512


def _block(stored: StoredVectors, row: int, column: int, size: int) -> Record:
    vectors = stored.vectors
    rows, columns = (slices(len(vectors), size)[index] for index in (row, column))
    total = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.float32)
    for slab in slices(vectors.shape[1], SLAB):
        left = vectors[rows, slab]
        # Given one array twice, numpy does the symmetric product, at half the cost.
        total += left @ (left if rows == columns else vectors[columns, slab]).T
    return Record({}, {"gram": total})


def _stripes(blocks: dict[str, Stored], spans: list[slice]) -> Iterator[Matrix]:
    def piece(row: int, column: int, stripe: slice) -> Matrix:
        block = blocks[f"{min(row, column)} {max(row, column)}"]
        with open_record(block.path, block.stage, check=False) as file:
            return file["gram"][stripe] if row <= column else file["gram"][:, stripe].T

    for row, span in enumerate(spans):
        for stripe in slices(span.stop - span.start, STRIPE):
            yield np.hstack([piece(row, column, stripe) for column in range(len(spans))])


def _assemble(blocks: dict[str, Stored], n_images: int, size: int) -> Record:
    stripes = _stripes(blocks, slices(n_images, size))
    return Record({}, {"gram": Streamed((n_images, n_images), stripes)})


def gram_step(cache: Path, label: str, stored: StoredVectors, n_images: int) -> Step:
    """Blocks on and above the diagonal are steps of their own, so a killed run keeps them."""
    spans = slices(n_images, BLOCK)
    sizes = [span.stop - span.start for span in spans]
    blocks = {
        f"{row} {column}": Step(
            cache,
            "gram-block",
            label,
            partial(_block, stored=stored, row=row, column=column, size=BLOCK),
            disk=4 * sizes[row] * sizes[column],
            memory=4 * sizes[row] * (4 * SLAB + 2 * BLOCK),
        )
        for row in range(len(spans))
        for column in range(row, len(spans))
    }
    return Step(
        cache,
        "gram",
        label,
        bind(_assemble, blocks=blocks, n_images=n_images, size=BLOCK),
        disk=4 * n_images**2,
        memory=12 * STRIPE * n_images,
        consumes_needs=True,
    )
