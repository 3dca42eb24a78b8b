"""Xian et al.'s (2018) release: res101.mat and att_splits.mat."""

from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Mask, as_matrix
from fvpipe.datasets.dataset import Attributes, Listing
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.datasets.vectors import read_mat
from fvpipe.errors import FvpipeError, MissingInput, listing


def _from_one(values: Any, count: int, place: str) -> Indices:
    """MATLAB's indices start at 1, and as uint16 a 0 would wrap round to 65,535."""
    indices = np.atleast_1d(values).astype(np.int64)
    if len(wrong := indices[(indices < 1) | (indices > count)]):
        raise FvpipeError(f"{place} holds {wrong[0]}; its values must be from 1 to {count}.")
    return indices - 1


def _short_paths(image_files: Any) -> list[str]:
    """class/file: the rest of each path is a folder on the authors' machine."""
    return ["/".join(str(path).strip().split("/")[-2:]) for path in image_files]


def _locate(path: Path) -> Path:
    # The archive unpacks to xlsa17/data/<set>; many people drop the middle folder.
    nested = path.parent.parent / "data" / path.parent.name / path.name
    for candidate in (path, nested):
        if candidate.exists():
            return candidate
    raise MissingInput(f"{path} is missing. Put the xlsa17 folder there: fvpipe fetch xlsa17")


def _rows_by_name(path: Path, paths: tuple[str, ...]) -> Indices:
    """Our row for each of the release's images, whose order is not the data set's own."""
    folders, names = (path.parent, path.parent.parent), ("image_files.mat", "res101.mat")
    source = next((f / n for f in folders for n in names if (f / n).exists()), None)
    if source is None:
        raise FvpipeError(f"{path} needs res101.mat beside it, for the names of its images.")
    rows = {name: row for row, name in enumerate(paths)}
    theirs = _short_paths(read_mat(source, "image_files")["image_files"])
    if len(theirs) != len(rows) or any(name not in rows for name in theirs):
        odd = listing(sorted(set(theirs) ^ set(rows)), 3)
        raise FvpipeError(f"{source} lists other images than the data set has, such as {odd}.")
    return np.array([rows[name] for name in theirs])


def read_split(path: Path, found: Listing, same_order: bool) -> tuple[Mask, Mask | None]:
    """The unseen classes, and the seen-class test images where the split has them.

    train_loc and val_loc are never read: in several releases they hold test images.
    """
    path = _locate(path)
    fields = read_mat(path, "trainval_loc", "test_unseen_loc", optional=("test_seen_loc",))
    rows = np.arange(len(found.paths)) if same_order else _rows_by_name(path, found.paths)
    parts = {k: rows[_from_one(v, len(rows), f"{path}: {k}")] for k, v in fields.items()}
    unseen = np.isin(np.arange(len(found.classes)), found.labels[parts["test_unseen_loc"]])
    if unseen[found.labels[parts["trainval_loc"]]].any():
        raise FvpipeError(f"{path}: a class is in both trainval_loc and test_unseen_loc.")
    if "test_seen_loc" not in parts:
        return unseen, None
    everything = np.arange(len(rows))
    training = np.isin(everything, parts["trainval_loc"])
    return unseen, ~training | np.isin(everything, parts["test_seen_loc"])


def read_xlsa17(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    """Labels from res101.mat (`vectors`); classes and attributes from a split's file."""
    splits = [_locate(Path(split.xlsa17)) for split in manifest.splits.values() if split.xlsa17]
    if not manifest.vectors or not splits:
        raise FvpipeError('The layout "xlsa17" needs `vectors` and `splits.NAME.xlsa17`.')
    images = read_mat(Path(manifest.vectors), "labels", optional=("image_files",))
    forms = ("original_att", "att_original", "att")  # `att` is already l2-normalised
    described = read_mat(splits[0], "allclasses_names", optional=forms)
    classes = tuple(str(name).strip() for name in described["allclasses_names"])
    values = next((described[form] for form in forms if form in described), np.empty((0, 0)))
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise FvpipeError(f"{splits[0]}: att must be attributes x {len(classes)} classes.")
    labels = _from_one(images["labels"], len(classes), f"{manifest.vectors}: labels")
    paths = tuple(_short_paths(images.get("image_files", range(len(labels)))))
    _check_label_order(manifest.vectors, paths, labels, classes)
    names = tuple(f"attribute {number + 1}" for number in range(len(values)))
    attributes = Attributes(names, np.maximum(as_matrix(values.T), 0))  # AWA's -1 is unknown
    return Listing(Path(manifest.images or root), classes, paths, labels, attributes=attributes)


def _check_label_order(
    source: str, paths: tuple[str, ...], labels: Indices, classes: tuple[str, ...]
) -> None:
    """Where image folders are named after classes, they must agree with the labels."""
    index = NameIndex(classes)
    for label, row in zip(*np.unique(labels, return_index=True), strict=True):
        if "/" in paths[row] and index.find(paths[row].split("/")[0], source) not in (None, label):
            raise FvpipeError(
                f'{source}: {paths[row]} has label {label + 1}, which is "{classes[label]}". '
                "Labels must number the classes in the order of allclasses_names."
            )
