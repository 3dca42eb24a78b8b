"""Reading rows of a matrix that is stored as HDF5 shards, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.cache.step import Later, Step, Stored, file_of, unkeyed
from fvpipe.errors import FvpipeError
from fvpipe.files.records import map_array, open_record


@dataclass(frozen=True)
class Part:
    """Where one encoder's vectors lie. Joined features have several parts, side by side."""

    shards: Sequence[Step | Stored]
    places: Indices  # (n_images, 2): each image's shard, and its row there
    scale: float = 1.0


class _PartReader:
    def __init__(self, part: Part) -> None:
        self._part, self._offsets = part, dict[int, int]()
        with open_record(file_of(part.shards[0]).path, "encode", check=False) as file:
            self.n_dims: int = file["features"].shape[1]

    def read(self, rows: Indices, first: int, out: Matrix) -> None:
        """Rows are read straight into `out`: mapped pages would count against the memory budget."""
        shards, inner = self._part.places[rows].T
        starts = (4 * (inner * self.n_dims + first)).tolist()
        order = np.lexsort((inner, shards)).tolist()
        for shard, positions in groupby(order, shards.tolist().__getitem__):
            path = file_of(self._part.shards[shard]).path
            if shard not in self._offsets:
                with open_record(path, "encode", check=False) as record:
                    self._offsets[shard] = record["features"].id.get_offset()
            with path.open("rb", buffering=0) as file:
                for position in positions:
                    file.seek(self._offsets[shard] + starts[position])
                    if file.readinto(out[position]) != out[position].nbytes:
                        raise FvpipeError(f"{path} was cut short while in use. Run again.")
        if self._part.scale != 1:
            out *= self._part.scale


class ShardedVectors:
    """Indexed as vectors[rows] or vectors[rows, first:last]."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return len(self._parts[0].places)

    @cached_property
    def _readers(self) -> list[_PartReader]:
        return list(map(_PartReader, self._parts))

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self), sum(reader.n_dims for reader in self._readers)

    def __getitem__(self, index: Any) -> Matrix:
        wanted, columns = index if isinstance(index, tuple) else (index, slice(None))
        rows: Indices = np.arange(*wanted.indices(len(self))) if type(wanted) is slice else wanted
        first, last, _ = columns.indices(self.shape[1])
        out, start = np.empty((len(rows), last - first), np.float32), 0
        for reader in self._readers:
            left, right = max(first, start), min(last, start + reader.n_dims)
            if left < right:
                reader.read(rows, left - start, out[:, left - first : right - first])
            start += reader.n_dims
        return out


@dataclass(frozen=True)
class StoredVectors:
    """A data set's vectors as a step's argument. How they are stored does not count in a key."""

    key: str
    # A worker receives a list of Parts. Beside the Gram matrix, their shards are not needed: they
    # may be missing, so a step that reads `vectors` should not ask for the matrix alone.
    parts: Any = unkeyed()
    products: Step | Stored | None = unkeyed(default=None)

    @property
    def vectors(self) -> ShardedVectors:
        return ShardedVectors(self.parts.get() if isinstance(self.parts, Later) else self.parts)

    @property
    def gram(self) -> Matrix | None:
        return map_array(file_of(self.products).path, "gram", "gram") if self.products else None
