"""A user's own images: one folder per class, or a table of paths and labels."""

import re
from pathlib import Path

import numpy as np

from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import name_key
from fvpipe.datasets.vectors import read_vector_labels
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.images import Box, find_images
from fvpipe.files.sheets import Sheet, read_sheet

PATH_COLUMNS = ("path", "image", "file", "filename")
IS_TEST = {"train": False, "training": False, "val": False, "validation": False, "test": True}


def _paths(sheet: Sheet) -> list[str]:
    cells = sheet.column(sheet.require(*PATH_COLUMNS))
    return [re.sub(r"^\./", "", cell.replace("\\", "/")) for cell in cells]


def read_boxes(sheet: Sheet, known: tuple[str, ...]) -> dict[str, Box]:
    values = sheet.numbers([sheet.require(name) for name in ("x", "y", "width", "height")])
    paths, known_set = _paths(sheet), set(known)
    for row, path in enumerate(paths):
        if path not in known_set:
            raise FvpipeError(f'{sheet.place(row)}: the data set has no image "{path}".')
        if values[row, 2:].min() <= 0:
            raise FvpipeError(f"{sheet.place(row)}: a box's width and height must be above 0.")
    return {path: tuple(box) for path, box in zip(paths, values.tolist(), strict=True)}


def _test_flags(sheet: Sheet, column: int) -> list[bool]:
    cells = [cell.casefold() for cell in sheet.column(column)]
    for row, cell in enumerate(cells):
        if cell not in IS_TEST:
            raise FvpipeError(f'{sheet.place(row)}: split is "{cell}"; it must be train or test.')
    return [IS_TEST[cell] for cell in cells]


def _from_table(sheet: Sheet, folder: Path, keep_order: bool) -> Listing:
    """An image with several labels takes one row for each."""
    names = sheet.column(sheet.require("label", "class"))
    spellings = {name_key(name): name for name in sorted(set(names), reverse=True)}
    classes = sorted(spellings.values())
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    number_of = {name: numbers[name_key(name)] for name in set(names)}
    rows: dict[str, list[int]] = {}
    for row, path in enumerate(_paths(sheet)):
        rows.setdefault(path, []).append(row)
    paths = tuple(rows if keep_order else sorted(rows))
    labels = [sorted({number_of[names[row]] for row in rows[path]}) for path in paths]
    held_out = None
    if (column := sheet.find("split")) is not None:
        flags = _test_flags(sheet, column)
        held_out = np.array([any(flags[row] for row in rows[path]) for path in paths])
    return Listing(
        folder,
        tuple(classes),
        paths,
        np.array([each[0] for each in labels]),
        held_out,
        boxes=read_boxes(sheet, paths) if sheet.find("x") is not None else {},
        more_labels={row: tuple(each[1:]) for row, each in enumerate(labels) if each[1:]},
    )


def list_class_folders(folder: Path) -> Listing:
    if not folder.is_dir():
        raise FvpipeError(f"The image folder {folder} does not exist. Check the path and --root.")
    paths = tuple(find_images(folder))
    if loose := [path for path in paths if "/" not in path]:
        raise FvpipeError(
            f"{folder} has images in no class folder: {listing(loose, 5)}. "
            "Move them into one folder per class, or list them in a `labels` table."
        )
    if not paths:
        raise FvpipeError(f"{folder} holds no images. It needs one folder of images per class.")
    classes, labels = np.unique([path.split("/")[0] for path in paths], return_inverse=True)
    return Listing(folder, tuple(classes.tolist()), paths, labels)


def read_folders(manifest: Manifest, root: Path, scratch: Path) -> Listing:
    folder = Path(manifest.images or root)
    if manifest.labels:
        # With given vectors, row i of the table describes row i of the matrix.
        return _from_table(read_sheet(Path(manifest.labels)), folder, bool(manifest.vectors))
    if manifest.vectors:
        return read_vector_labels(Path(manifest.vectors), folder)
    if not manifest.images:
        raise FvpipeError(f'The manifest of "{manifest.name}" needs `images` or `vectors`.')
    return list_class_folders(folder)
