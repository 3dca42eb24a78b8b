"""Reading rows of a matrix that is stored as HDF5 shards, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.cache.step import Step, Stored, file_of, unkeyed
from fvpipe.errors import FvpipeError
from fvpipe.files.records import map_array, open_record


class ShardedVectors:
    """Indexed as vectors[rows] or vectors[rows, first:last].

    Rows are read straight into the result: mapped pages would count against the memory budget.
    """

    def __init__(self, shards: Sequence[Stored], counts: Sequence[int]) -> None:
        self._shards = shards
        self._starts = np.cumsum([0, *counts])
        self._offsets: dict[int, int] = {}

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def shape(self) -> tuple[int, int]:
        with open_record(self._shards[0].path, "encode") as file:
            return len(self), file["features"].shape[1]

    def _offset(self, shard: int) -> int:
        if shard not in self._offsets:
            with open_record(self._shards[shard].path, "encode") as file:
                self._offsets[shard] = file["features"].id.get_offset()
        return self._offsets[shard]

    def __getitem__(self, index: Any) -> Matrix:
        wanted, columns = index if isinstance(index, tuple) else (index, slice(None))
        rows: Indices = np.arange(*wanted.indices(len(self))) if type(wanted) is slice else wanted
        n_dims = self.shape[1]
        first, last, _ = columns.indices(n_dims)
        out = np.empty((len(rows), last - first), np.float32)
        shards = self._starts.searchsorted(rows, "right") - 1
        places = (4 * ((rows - self._starts[shards]) * n_dims + first)).tolist()
        for shard, positions in groupby(np.argsort(rows).tolist(), shards.tolist().__getitem__):
            offset = self._offset(shard)
            with self._shards[shard].path.open("rb", buffering=0) as file:
                for position in positions:
                    file.seek(offset + places[position])
                    if file.readinto(out[position]) != out[position].nbytes:
                        raise FvpipeError(f"{file.name} was cut short while in use. Run again.")
        return out


@dataclass(frozen=True)
class StoredVectors:
    """A data set's vectors as a step's argument. How they are stored does not count in a key."""

    key: str
    # Steps, which a worker receives as their files. Given the Gram matrix, the shards are
    # files already: they may be missing, and are read only by a step that also lists them.
    shards: Sequence[Step | Stored] = unkeyed()
    counts: Sequence[int] = unkeyed()
    products: Step | Stored | None = unkeyed(default=None)

    @property
    def vectors(self) -> ShardedVectors:
        return ShardedVectors(list(map(file_of, self.shards)), self.counts)

    @property
    def gram(self) -> Matrix | None:
        return map_array(file_of(self.products).path, "gram", "gram") if self.products else None
