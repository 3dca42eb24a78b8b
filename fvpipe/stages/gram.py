"""The Gram matrix K = X X', which serves every run on the same vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix, slices
from fvpipe.cache.step import Step, Stored
from fvpipe.files.records import Record, Streamed, open_record
from fvpipe.stages.vectors import ShardedVectors

BLOCK = 2048
SLAB = 4096  # dimensions read at a time
STRIPE = 512


def _block(vectors: ShardedVectors, rows: slice, columns: slice) -> Record:
    total = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.float32)
    for slab in slices(vectors.shape[1], SLAB):
        left = vectors[rows, slab]
        # Given one array twice, numpy does the symmetric product, at half the cost.
        total += left @ (left if rows == columns else vectors[columns, slab]).T
    return Record({}, {"gram": total})


def _stripes(blocks: dict[tuple[int, int], Stored], spans: list[slice]) -> Iterator[Matrix]:
    def piece(row: int, column: int, stripe: slice) -> Matrix:
        with open_record(blocks[min(row, column), max(row, column)].path, "gram-block") as file:
            return file["gram"][stripe] if row <= column else file["gram"][:, stripe].T

    for row, span in enumerate(spans):
        for stripe in slices(span.stop - span.start, STRIPE):
            yield np.hstack([piece(row, column, stripe) for column in range(len(spans))])


def _assemble(blocks: dict[tuple[int, int], Stored], spans: list[slice]) -> Record:
    size = spans[-1].stop
    return Record({}, {"gram": Streamed((size, size), _stripes(blocks, spans))})


def gram_step(
    cache: Path, label: str, key: str, vectors: ShardedVectors, shards: Sequence[Step]
) -> Step:
    """Blocks on and above the diagonal are steps of their own, so a killed run keeps them."""
    spans = slices(len(vectors), BLOCK)
    sizes = [span.stop - span.start for span in spans]
    blocks = {
        (row, column): Step(
            cache,
            "gram-block",
            label,
            {"vectors": key, "block": [row, column, BLOCK]},
            partial(_block, vectors, spans[row], spans[column]),
            needs=shards,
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
        {"vectors": key},
        partial(_assemble, {place: step.file for place, step in blocks.items()}, spans),
        needs=list(blocks.values()),
        disk=4 * len(vectors) ** 2,
        memory=12 * STRIPE * len(vectors),
        consumes_needs=True,
    )
