"""Xian et al.'s (2018) release: res101.mat and att_splits.mat."""

import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Mask, as_matrix
from fvpipe.datasets.class_tables import numbered_attributes
from fvpipe.datasets.dataset import Attributes, Listing
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex, name_key
from fvpipe.datasets.vectors import read_mat
from fvpipe.errors import FvpipeError, MissingInput, listing


def _from_one(values: Any, count: int, place: str) -> Indices:
    """MATLAB's indices start at 1, and as uint16 a 0 would wrap round to 65,535."""
    indices = np.atleast_1d(values).astype(np.int64)
    if len(wrong := indices[(indices < 1) | (indices > count)]):
        raise FvpipeError(f"{place} holds {wrong[0]}; its values must be from 1 to {count}.")
    return indices - 1


def _short_paths(image_files: Any) -> list[str]:
    """From the class's folders on: the rest of each path is a folder on the authors' machine."""
    paths = (str(path).strip().replace("\\", "/") for path in image_files)
    inside = (
        re.fullmatch(r".*/(?:images|JPEGImages)/+(.+/.+)|.*?([^/]*/?[^/]*)", p, re.S) for p in paths
    )
    return [match[1] or match[2] for match in inside if match]


def _locate(path: Path) -> Path:
    # The archive unpacks to xlsa17/data/<set>; many people drop the middle folder.
    nested = path.parent.parent / "data" / path.parent.name / path.name
    for candidate in (path, nested):
        if candidate.exists():
            return candidate
    release = next((folder for folder in path.parents if folder.name == "xlsa17"), None)
    if release is None:
        raise MissingInput(f"{path} is missing. Check `splits` in the manifest.")
    first = f"Move the incomplete {release} away, then run" if release.exists() else "Run"
    to = shlex.quote(str(release.parent))
    raise MissingInput(f"{path} is missing. {first}: fvpipe fetch xlsa17 --to {to}")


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
    described = read_mat(splits[0], optional=("allclasses_names", *forms))
    values = np.asarray(next((described[form] for form in forms if form in described), ()))
    numbers = range(1, values.shape[-1] + 1)  # FLO has no names
    classes = tuple(str(name).strip() for name in described.get("allclasses_names", numbers))
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise FvpipeError(f"{splits[0]}: att must be attributes x {len(classes)} classes.")
    labels = _from_one(images["labels"], len(classes), f"{manifest.vectors}: labels")
    paths = tuple(_short_paths(images.get("image_files", range(len(labels)))))
    if "allclasses_names" in described:
        _check_label_order(manifest.vectors, paths, labels, classes)
    # Among AWA's percentages, -1 means unknown. Any other negative value is meant.
    if values.max() > 1 and (values[values < 0] == -1).all() and (values == -1).mean() < 0.01:
        values = np.maximum(values, 0)
    attributes = Attributes(tuple(numbered_attributes(len(values))), as_matrix(values.T))
    return Listing(Path(manifest.images or root), classes, paths, labels, attributes=attributes)


def _check_label_order(
    source: str, paths: tuple[str, ...], labels: Indices, classes: tuple[str, ...]
) -> None:
    """Where image folders are named after classes, they must agree with the labels."""
    index = NameIndex(classes)
    for label, row in zip(*np.unique(labels, return_index=True), strict=True):
        folder = paths[row].rpartition("/")[0]
        # SUN's b/bakery/kitchen is "bakery_kitchen", though "kitchen" is a class too.
        named = index.matches(re.sub(r"^./", "", folder))
        is_cut = name_key(classes[label]).endswith(f" {name_key(folder)}")
        if named and label not in named and not is_cut:
            raise FvpipeError(
                f'{source}: {paths[row]} has label {label + 1}, which is "{classes[label]}". '
                "Labels must number the classes in the order of allclasses_names."
            )
