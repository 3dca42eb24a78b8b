"""Features computed elsewhere: NumPy, HDF5, MATLAB and CSV files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.datasets.columns import is_run, measured_columns, without_remarks
from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.paths import IMAGE_NAME, PATH_HEADERS, path_column
from fvpipe.datasets.splits import held_out_parts, part_named, split_columns
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.numerals import is_number
from fvpipe.files.records import open_hdf5, read_array, require_intact
from fvpipe.files.sheets import OTHER_FORMATS, header_key, read_sheet

NAMES = {
    "features": ("features", "feature", "feats", "embeddings", "vectors", "x", "data"),
    "labels": ("labels", "label", "y", "target", "targets", "class"),
    "classes": ("classes", "classnames", "targetnames"),
    "paths": ("paths", "path", "imagefiles", "files", "filenames", "filepaths", "imagepaths"),
    "split": ("split",),
}
TABLES = (".csv", ".tsv", ".txt", ".xlsx")
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_mat(path: Path, *names: str, optional: tuple[str, ...] = ()) -> dict[str, Any]:
    from scipy.io import loadmat

    wanted = (*names, *optional)
    with _matlab_errors(path):
        fields = loadmat(str(path), squeeze_me=True, variable_names=wanted, appendmat=False)
    if missing := [name for name in names if name not in fields]:
        raise FvpipeError(f'{path} has no variable "{missing[0]}".')
    return {name: fields[name] for name in wanted if name in fields}


@contextmanager
def _matlab_errors(path: Path) -> Iterator[None]:
    from scipy.io import matlab

    try:
        yield
    except NotImplementedError as error:
        raise FvpipeError(f"{path} is a v7.3 MATLAB file. Save it with -v7.") from error
    except (OSError, ValueError, TypeError, IndexError, zlib.error, matlab.MatReadError) as error:
        raise FvpipeError(f"Cannot read {path} as a MATLAB file: {error}") from error


@contextmanager
def numpy_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects" if "bject" in str(error) else "it is missing or damaged"
        raise FvpipeError(f"Cannot read {path} as an array of numbers or text: {cause}.") from error


@lru_cache(1)
def _table_arrays(path: Path, stamp: tuple[int, int]) -> dict[str, Any]:
    """A row per image, with or without a header, and perhaps its path, label and split."""
    sheet = read_sheet(path, (*PATH_HEADERS, *NAMES["labels"][:2], "class"))
    numbers = [cell for cell in sheet.header if is_number(cell)]
    # pandas heads columns 0, 1, 2...
    is_counted = len(numbers) > 1 and is_run(numbers) and numbers == sorted(numbers, key=float)
    if numbers and len(numbers) >= len(sheet.header) - 2 and not is_counted:
        names = [f"column {column + 1}" for column in range(len(sheet.header))]
        sheet = sheet.headed(names)
        for column in {0, min(1, len(names) - 1), len(names) - 1}:
            if all(re.search(r"[^\W\deE]", cell) for cell in sheet.cells(column)):
                is_path = IMAGE_NAME.fullmatch(sheet.row(0)[column])
                names[column] = "path" if is_path else "label"
    sheet = without_remarks(sheet)
    if not len(sheet):
        raise FvpipeError(f"{path} holds no features. It needs a row of numbers for each image.")
    splits = split_columns(sheet)
    found = {
        "paths": path_column(sheet),
        "labels": sheet.find("label", "labels", "class", "target"),
    }
    taken = {column: name for name, column in found.items() if column is not None}
    columns = [c for c in measured_columns(sheet, None) if c not in taken and c not in splits]
    arrays = {name: np.array(sheet.column(column)) for column, name in taken.items()}
    if splits:
        arrays["split"] = np.array(next(iter(splits.values())))
    return arrays | {"features": sheet.numbers(columns)}


class VectorFile:
    """The arrays of an open file, by what they are for. They are read only when asked for."""

    def __init__(self, path: Path, shapes: Mapping[str, tuple[int, ...]], read: Any) -> None:
        self.path, self._read = path, read
        keys = {header_key(name): name for name in shapes}
        self._names = {
            role: keys[key] for role, names in NAMES.items() for key in names[::-1] if key in keys
        }
        matrices = [name for name, shape in shapes.items() if len(shape) > 1 and min(shape[:2]) > 1]
        if "features" not in self._names and len(matrices) == 1:
            self._names["features"] = matrices[0]
        if "features" not in self._names:
            raise FvpipeError(
                f"{path}: `features` must be a matrix of numbers, one row per image. "
                f"It has {listing(shapes) or 'nothing'}."
            )
        self.shape = tuple(shapes[self._names["features"]])
        if len(self.shape) != 2 or 0 in self.shape:
            raise FvpipeError(f"{path}: the features are {self.shape}, not images x dimensions.")

    @property
    def counts(self) -> tuple[int, ...]:
        """How many images it may hold: MATLAB's users put them in columns, or in rows."""
        return self.shape[::-1] if self.path.suffix.lower() == ".mat" else self.shape[:1]

    def n_dims(self, n_images: int | None) -> int:
        if n_images not in (None, *self.counts):
            raise FvpipeError(
                f"{self.path} has {self.counts[0]} rows of features, "
                f"but there are {n_images} images."
            )
        return self.shape[0] * self.shape[1] // (n_images or self.counts[0])

    def features(self, n_images: int | None) -> Any:
        n_dims, values = self.n_dims(n_images), self._read(self._names["features"])
        values = values.toarray() if hasattr(values, "toarray") else values
        if values.dtype.kind not in "fiub":
            raise FvpipeError(f"{self.path}: `features` must be a matrix of numbers.")
        if len(self.counts) == 1:
            return values
        values = values.reshape(self.shape)
        return values.T if self.shape[0] == n_dims else values

    def column(self, role: str) -> Any:
        """An array with a value for each image or class, or None."""
        if role not in self._names:
            return None
        stored = self._read(self._names[role])
        values = np.asarray(read_array(stored) if hasattr(stored, "asstr") else stored)
        if values.dtype.kind in "OSU":
            texts = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.flat)
            return np.array([str(text).strip() for text in texts])
        return np.atleast_1d(values.squeeze())

    def paths(self) -> tuple[str, ...] | None:
        """Row numbers are no paths."""
        stored = self.column("paths")
        paths = () if stored is None else tuple(map(str, stored))
        return paths if len(paths) in self.counts and not is_run(paths) else None


def _npz_shape(archive: Any, name: str) -> tuple[int, ...]:
    with archive.zip.open(f"{name}.npy") as member:
        is_first = np.lib.format.read_magic(member) == (1, 0)
        reader = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        return reader(member)[0]


@contextmanager
def _open(path: Path) -> Iterator[VectorFile]:
    suffix = path.suffix.lower()
    if suffix in (*PICKLES, *OTHER_FORMATS):
        raise FvpipeError(f"{path}: {suffix} files are not read. Save the features as .npy.")
    if suffix == ".mat":
        from scipy.io import whosmat

        with _matlab_errors(path):
            shapes = {name: shape for name, shape, _ in whosmat(str(path), appendmat=False)}
        yield VectorFile(path, shapes, lambda name: read_mat(path, name)[name])
    elif suffix in (".npy", ".npz"):
        with numpy_errors(path):
            stored = np.load(path, mmap_mode="r", allow_pickle=False)
            is_one = isinstance(stored, np.ndarray)
            arrays = {"features": stored} if is_one else stored
            shapes = {name: stored.shape if is_one else _npz_shape(stored, name) for name in arrays}

        def read(name: str) -> Any:
            with numpy_errors(path):
                return arrays[name]

        yield VectorFile(path, shapes, read)
    elif suffix in TABLES:
        stat = path.stat() if path.exists() else None
        arrays = _table_arrays(path, (stat.st_mtime_ns, stat.st_size) if stat else (0, 0))
        yield VectorFile(path, {name: each.shape for name, each in arrays.items()}, arrays.get)
    else:
        with open_hdf5(path) as file:
            shapes = {
                name: item.shape or () for name, item in file.items() if hasattr(item, "shape")
            }
            yield VectorFile(path, shapes, file.get)


@contextmanager
def open_vectors(path: Path, n_images: int | None) -> Iterator[Any]:
    """An (n_images, n_dims) matrix that is read as it is sliced, where the format allows."""
    with _open(path) as file:
        require_intact(path)
        yield file.features(n_images)


def vector_size(path: Path, n_images: int) -> int:
    """The number of dimensions, without loading the features."""
    with _open(path) as file:
        return file.n_dims(n_images)


def vector_rows(path: Path) -> tuple[tuple[int, ...], tuple[str, ...] | None]:
    """How many images the file may hold, and their paths if it has them."""
    with _open(path) as file:
        return file.counts, file.paths()


def read_vector_labels(path: Path, folder: Path) -> Listing:
    """The labels stored with the vectors: names, numbers into `classes`, or one-hot rows."""
    with _open(path) as file:
        labels, classes, split = map(file.column, ("labels", "classes", "split"))
        paths = file.paths()
    if labels is None:
        raise FvpipeError(f"{path} holds no `labels`. Add a `labels` table to the manifest.")
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    is_text = labels.dtype.kind == "U"
    if labels.ndim != 1 or not len(labels) or not (is_text or (labels % 1 == 0).all()):
        raise FvpipeError(f"{path}: `labels` must hold a name or a whole number for each image.")
    if classes is None or is_text:
        classes, labels = np.unique(labels if is_text else labels.astype(int), return_inverse=True)
    else:
        first = int(path.suffix.lower() == ".mat" and labels.min() > 0)  # MATLAB counts from 1
        labels = labels.astype(np.int64) - first
        if labels.min() < 0 or labels.max() >= len(classes):
            raise FvpipeError(f"{path}: labels must be from {first} to {len(classes) - 1 + first}.")
    parts = [] if split is None else [part_named(str(each)) for each in split]
    held_out = held_out_parts(parts) if len(parts) == len(labels) and all(parts) else None
    paths = paths or tuple(map(str, range(len(labels))))
    if len(paths) != len(labels):
        raise FvpipeError(f"{path} has {len(labels)} labels for {len(paths)} images.")
    return Listing(folder, tuple(map(str, classes)), paths, labels, held_out)
