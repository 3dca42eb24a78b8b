"""Features computed elsewhere: .npy, HDF5 and MATLAB files."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.datasets.dataset import Listing
from fvpipe.errors import FvpipeError
from fvpipe.files.records import open_hdf5, read_array


def read_mat(path: Path, *names: str, optional: tuple[str, ...] = ()) -> dict[str, Any]:
    from scipy.io import loadmat, matlab

    wanted = (*names, *optional)
    try:
        fields = loadmat(str(path), squeeze_me=True, variable_names=wanted, appendmat=False)
    except NotImplementedError as error:
        raise FvpipeError(f"{path} is a v7.3 MATLAB file. Save it with -v7.") from error
    except (OSError, ValueError, TypeError, IndexError, zlib.error, matlab.MatReadError) as error:
        raise FvpipeError(f"Cannot read {path} as a MATLAB file: {error}") from error
    if missing := [name for name in names if name not in fields]:
        raise FvpipeError(f'{path} has no variable "{missing[0]}".')
    return {name: fields[name] for name in wanted if name in fields}


def _checked(path: Path, values: Any, n_images: int | None) -> Any:
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) != 2 or 0 in shape or values.dtype.kind not in "fiu":
        raise FvpipeError(f"{path}: `features` must be a matrix of numbers, one row per image.")
    if n_images not in (None, shape[0]):
        raise FvpipeError(
            f"{path} has {shape[0]} rows of features, but there are {n_images} images."
        )
    return values


@contextmanager
def open_vectors(path: Path, n_images: int | None) -> Iterator[Any]:
    """An (n_images, n_dims) matrix that is read as it is sliced, where the format allows."""
    if path.suffix.lower() == ".mat":
        yield _checked(path, read_mat(path, "features")["features"].T, n_images)
    elif path.suffix.lower() == ".npy":
        try:
            values = np.load(path, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise FvpipeError(f"Cannot read {path} as an array of numbers.") from error
        yield _checked(path, values, n_images)
    else:
        with open_hdf5(path) as file:
            yield _checked(path, file.get("features"), n_images)


def read_vector_labels(path: Path, folder: Path) -> Listing:
    """The labels stored with the vectors, as `fvpipe encode --out` writes them."""
    needs = f"{path} holds no `labels` and `classes`. Add a `labels` table to the manifest."
    if path.suffix.lower() in (".npy", ".mat"):
        raise FvpipeError(needs)
    with open_hdf5(path) as file:
        if "labels" not in file or "classes" not in file:
            raise FvpipeError(needs)
        labels, classes = file["labels"][()], tuple(map(str, read_array(file["classes"])))
        paths = read_array(file["paths"]) if "paths" in file else range(len(labels))
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= len(classes):
        raise FvpipeError(f"{path}: labels must be whole numbers from 0 to {len(classes) - 1}.")
    return Listing(folder, classes, tuple(map(str, paths)), labels.astype(np.int64))


def vector_size(path: Path, n_images: int) -> int:
    """The number of dimensions, without loading the features."""
    if path.suffix.lower() == ".mat":
        from scipy.io import whosmat

        read_mat(path)  # refuses what is not a MATLAB file
        if shapes := [shape for name, shape, _ in whosmat(str(path)) if name == "features"]:
            return int(shapes[0][0])
    with open_vectors(path, n_images) as values:
        return int(values.shape[1])
