"""The images that `predict` and `search` are given: files, folders, or a file of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fvpipe.api.encoding import expand_folders
from fvpipe.api.model import Model, Projections
from fvpipe.arrays import as_matrix, slices
from fvpipe.cache.workspace import progress_bar
from fvpipe.datasets.vectors import open_vectors
from fvpipe.errors import FvpipeError
from fvpipe.files.records import open_hdf5, read_array
from fvpipe.stages.encode import encoder_identity

VECTOR_SUFFIXES = (".h5", ".hdf5", ".npy", ".mat")


@dataclass(frozen=True)
class Collection:
    names: list[str]
    projections: Projections
    errors: list[FvpipeError]  # of the images that were left out


def _stored_names(model: Model, path: Path) -> Sequence[str]:
    with open_hdf5(path) as file:
        stored, known = file.attrs.get("encoder"), model.facts["encoder"]
        if known and stored not in (None, known) and stored != encoder_identity(model.encoder):
            raise FvpipeError(f"{path} was encoded with another vocabulary than the model's.")
        return read_array(file["paths"]) if "paths" in file else ()


def _from_vectors(model: Model, path: Path) -> Collection:
    names = _stored_names(model, path) if path.suffix.lower() in VECTOR_SUFFIXES[:2] else ()
    with open_vectors(path, len(names) or None) as vectors:
        parts = [model.project(as_matrix(vectors[part])) for part in slices(len(vectors), 256)]
        names = names or [f"row {row + 1}" for row in range(len(vectors))]
    return Collection(list(map(str, names)), [np.vstack(e) for e in zip(*parts, strict=True)], [])


def read_collection(model: Model, paths: Sequence[Path], jobs: int | None) -> Collection:
    if len(paths) == 1 and paths[0].suffix.lower() in VECTOR_SUFFIXES:
        return _from_vectors(model, paths[0])
    files = expand_folders(paths)
    with progress_bar("encode", len(files), delay=1) as progress:
        projections, errors = model.project_images(files, jobs, progress.update)
    good = [row for row in range(len(files)) if row not in errors]
    names = [files[row] for row in good]
    return Collection(names, [each[good] for each in projections], list(errors.values()))
