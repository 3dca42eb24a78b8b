"""What a model remembers of its training photographs. It holds no pixels."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix, slices, top_columns, unit_rows
from fvpipe.cache.contents import content_digest
from fvpipe.parts import Storable, with_state

SKETCH_DIMS = 2048
PRODUCTS_AT_ONCE = 4_000_000
FEW, MOST_PROBES, MOST_COMPARED = 5, 100, 2000  # of a class's examples


@cache
def _signs(n_dims: int) -> Vector:
    """RandomState's stream is frozen, so a stored sketch stays comparable."""
    return as_matrix(np.random.RandomState(0).randint(2, size=n_dims) * 2 - 1)


def sketch(vectors: Matrix) -> Matrix:
    """At most SKETCH_DIMS bytes each. Folding a vector with random signs nearly keeps cosines."""
    if (n_dims := vectors.shape[1]) > SKETCH_DIMS:
        folded, signs = np.zeros((len(vectors), SKETCH_DIMS), np.float32), _signs(n_dims)
        for part in slices(n_dims, SKETCH_DIMS):
            folded[:, : part.stop - part.start] += vectors[:, part] * signs[part]
        vectors = folded
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-30)
    return np.rint(vectors / peaks * 127).astype(np.int8)


def _log_distances(cosines: Matrix) -> Vector:
    """From each row to its nearest column."""
    return np.log(np.maximum(1 - cosines.max(axis=1), 1e-4))


def _log_spacing(sketches: Matrix) -> float:
    """The usual distance from one of these to its nearest other."""
    rows = unit_rows(as_matrix(sketches))
    cosines = rows[:MOST_PROBES] @ rows.T
    np.fill_diagonal(cosines, -1)
    return float(np.median(_log_distances(cosines)))


def nearness(vectors: Matrix, winners: Indices, sketches: Matrix, labels: Indices) -> Vector:
    """How near each vector is to its winner's nearest example, against how near those are to one
    another: a chimpanzee may score well as a gorilla, but lies outside the gorillas' tight group.

    It is 0 for a class without examples, and for long vectors, whose sketches blur distances.
    """
    found, counts = np.zeros(len(vectors)), np.bincount(labels)

    @cache
    def borrowed(n: int) -> list[float]:
        """The spacing that n examples would have, judged by larger classes."""
        larger = np.flatnonzero(counts > n)[:MOST_PROBES]
        spacings = [_log_spacing(sketches[np.flatnonzero(labels == c)[: n + 1]]) for c in larger]
        return [float(np.median(spacings))] if spacings else []

    for label in np.intersect1d(winners, labels) if vectors.shape[1] <= SKETCH_DIMS else ():
        own = sketches[labels == label][:MOST_COMPARED]
        usual = borrowed(len(own)) if len(own) < FEW else []
        if usual := usual or ([_log_spacing(own)] if len(own) > 1 else []):
            cosines = unit_rows(vectors[winners == label]) @ unit_rows(as_matrix(own)).T
            found[winners == label] = np.minimum(usual[0] - _log_distances(cosines), 1)
    return found


def _relative(path: str, folder: Path) -> str:
    with suppress(ValueError):  # Windows has no path from one drive to another
        return Path(os.path.relpath(path, folder)).as_posix()
    return Path(path).name


@dataclass(frozen=True, eq=False)
class Examples(Storable):
    labels: Indices  # rows of the model's classes
    paths: Sequence[str]  # relative to `folder`
    digests: Sequence[str]  # of the files' content
    sizes: Indices  # of the files, in bytes
    sketches: Matrix
    folder: Path = Path()  # never stored: it is the model file's own

    @classmethod
    def of(
        cls, labels: Indices, files: Sequence[str], digests: Sequence[str], blocks: Iterable[Matrix]
    ) -> Self:
        """`blocks` hold the files' vectors, in order."""
        sizes, here = np.array([Path(file).stat().st_size for file in files]), Path.cwd()
        paths = tuple(_relative(os.path.realpath(file), here) for file in files)
        return cls(labels, paths, tuple(digests), sizes, np.vstack([*map(sketch, blocks)]), here)

    def __len__(self) -> int:
        return len(self.labels)

    def seen_from(self, folder: Path) -> Self:
        paths = tuple(_relative(f"{self.folder}/{path}", folder) for path in self.paths)
        return replace(self, paths=paths, folder=folder)

    def joined(self, other: Self) -> Self:
        return replace(
            self,
            labels=np.append(self.labels, other.labels),
            paths=(*self.paths, *other.seen_from(self.folder).paths),
            digests=(*self.digests, *other.digests),
            sizes=np.append(self.sizes, other.sizes),
            sketches=np.vstack([self.sketches, other.sketches]),
        )

    def portable(self) -> Self:
        paths = np.array([path.encode(errors="surrogateescape") for path in self.paths])
        return with_state(self, paths=paths, digests=np.array(self.digests, "S"), folder=None)

    def checked(self, model: Any, folder: Path) -> Self:
        """For one that was read from a file in `folder`."""
        shape = len(self), min(model.n_features_in_, SKETCH_DIMS)
        lengths = {*map(len, (self.labels, self.paths, self.digests, self.sizes))}
        known = np.isin(self.labels, range(len(model.classes))).all()
        if self.sketches.shape != shape or len(lengths) > 1 or not known:
            raise ValueError("its examples do not fit it")
        return replace(self, folder=folder)

    def file(self, row: int) -> Path | None:
        """The photograph, only if it is still there with the same content.

        A stranger's model may name any path, but can only get back a file that its maker had too.
        """
        path = self.folder / self.paths[row]
        with suppress(OSError, ValueError):
            alike = path.is_file() and 0 < path.stat().st_size == self.sizes[row]
            if alike and content_digest(str(path)) == self.digests[row]:
                return path.resolve()
        return None

    @cached_property
    def _space(self) -> tuple[Vector, Matrix]:
        rows = unit_rows(as_matrix(self.sketches))
        centre = rows.sum(axis=0) / (len(rows) + 1)
        return centre, unit_rows(rows - centre)

    def nearest(self, vectors: Matrix, k: int) -> tuple[Indices, Matrix]:
        """The rows of each vector's k nearest examples, nearest first, and their cosines."""
        (centre, examples), k = self._space, min(k, len(self))
        rows, cosines = np.empty((len(vectors), k), int), np.empty((len(vectors), k), np.float32)
        for part in slices(len(vectors), PRODUCTS_AT_ONCE // len(self) + 1):
            products = unit_rows(unit_rows(as_matrix(sketch(vectors[part]))) - centre) @ examples.T
            rows[part] = top_columns(products, k)
            cosines[part] = np.take_along_axis(products, rows[part], 1)
        return rows, cosines
