"""The images that `predict` and `search` are given: files, folders, or a file of vectors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fvpipe.arrays import Matrix, as_matrix, slices
from fvpipe.errors import FvpipeError
from fvpipe.files.records import open_hdf5, read_array
from fvpipe.model.encoding import Errors, encode_blocks, expand_folders
from fvpipe.model.model import Model
from fvpipe.progress import progress_bar

HDF5_SUFFIXES = (".h5", ".hdf5")
VECTOR_SUFFIXES = (*HDF5_SUFFIXES, ".npy", ".npz", ".mat")


def _stored_names(model: Model, path: Path) -> list[str]:
    from fvpipe.stages.encode import encoder_identity

    with open_hdf5(path) as file:
        made_by = file.attrs.get("encoder")
        known = not made_by or not model.encoder or made_by == model.facts.get("encoder")
        if not known and model.encoder and made_by != encoder_identity(model.encoder):
            raise FvpipeError(
                f"{path} was encoded with another vocabulary or network than the model's. "
                "Make it again with: fvpipe encode FOLDER --encoder MODEL --out FILE"
            )
        return list(map(str, read_array(file["paths"]))) if "paths" in file else []


def _images_below(path: Path, copies: Path | None) -> list[str]:
    """Without the copies that an earlier run sorted into a folder inside `path`."""
    names = expand_folders([path])
    if copies and path.resolve() in copies.resolve().parents:
        inside = path / copies.resolve().relative_to(path.resolve())
        return [name for name in names if not Path(name).is_relative_to(inside)]
    return names


class Collection:
    """Iterating gives blocks of vectors. `names` then leaves out the unreadable images."""

    def __init__(
        self, model: Model, paths: Sequence[Path], jobs: int | None, copies: Path | None = None
    ) -> None:
        """`copies` is the folder that the images will be sorted into."""
        self.model, self.jobs = model, jobs
        self.errors: Errors = {}
        is_vectors = len(paths) == 1 and paths[0].suffix.lower() in VECTOR_SUFFIXES
        self._vectors = paths[0] if is_vectors else None
        if copies and is_vectors:
            raise FvpipeError(f"{paths[0]} holds vectors, so there are no images to sort.")
        if not is_vectors:
            self._names = [name for path in paths for name in _images_below(path, copies)]
        else:
            self._names = (
                _stored_names(model, paths[0]) if paths[0].suffix.lower() in HDF5_SUFFIXES else []
            )

    @property
    def names(self) -> list[str]:
        return [name for row, name in enumerate(self._names) if row not in self.errors]

    def __iter__(self) -> Iterator[Matrix]:
        if self._vectors:
            from fvpipe.datasets.vectors import open_vectors

            with open_vectors(self._vectors, len(self._names) or None) as vectors:
                self._names = self._names or [f"row {row + 1}" for row in range(len(vectors))]
                yield from (as_matrix(vectors[part]) for part in slices(len(vectors), 512))
            return
        if not self._names:  # --save alone, which needs no encoder
            return
        with progress_bar("encode", len(self._names)) as advance:
            for block in encode_blocks(
                self.model.usable_encoder(), self._names, self.errors, self.jobs
            ):
                advance(len(block))
                yield block
