"""Bounding boxes, under the headers that annotation tools give them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.columns import without_remarks
from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.names import CLASS_HEADERS, NameIndex
from fvpipe.datasets.paths import PATH_HEADERS, PathIndex, path_column, tidy_path
from fvpipe.errors import FvpipeError
from fvpipe.files.images import Box
from fvpipe.files.sheets import JOINT, Sheet, header_key, read_sheet

EDGES = {
    "x": ("xmin", "minx", "x0", "x1", "left", "xleft", "xtl", "topleftx", "upperleftcornerx", "x"),
    "y": ("ymin", "miny", "y0", "y1", "top", "ytop", "ytl", "toplefty", "upperleftcornery", "y"),
    "right": ("xmax", "maxx", "x2", "right", "xright", "xbr", "bottomrightx", "lowerrightcornerx"),
    "bottom": (
        "ymax",
        "maxy",
        "y2",
        "bottom",
        "ybottom",
        "ybr",
        "bottomrighty",
        "lowerrightcornery",
    ),
    "centre x": ("xcenter", "centerx", "xcentre", "centrex", "cx", "xc"),
    "centre y": ("ycenter", "centery", "ycentre", "centrey", "cy", "yc"),
    "width": ("w", "width"),
    "height": ("h", "height"),
}
CORNERS = ("x", "y", "right", "bottom")
CENTRED = ("centre x", "centre y", "width", "height")
SIZED = ("x", "y", "width", "height")
LISTED = ("bbox", "box", "bounding box", "bboxes", "boxes")  # COCO's [x, y, width, height]
PREFIX = re.compile(r"^(boundingbox|bndbox|bbox|box|bb|roi|rect)")


def _edge_columns(sheet: Sheet) -> dict[str, int]:
    keys = list(map(header_key, sheet.header))
    # A plain "width" beside "bbox_width" is the image's.
    prefixed = {PREFIX.sub("", key): i for i, key in enumerate(keys) if PREFIX.match(key)}
    plain = {key: column for column, key in enumerate(keys)}
    found: dict[str, int] = {}
    for edge, names in EDGES.items():
        from_zero = {"right": ("x1",), "bottom": ("y1",)}.get(edge, ())
        for columns in plain, prefixed:
            spellings = (*names, *from_zero * ("x0" in columns))
            if name := next((name for name in spellings if name in columns), None):
                found[edge] = columns[name]
    return found


def box_columns(sheet: Sheet) -> dict[str, int]:
    """The four columns of one form of box, the one column of lists, or none."""
    found = _edge_columns(sheet)
    for form in CORNERS, CENTRED, SIZED:
        if found.keys() >= set(form):
            return {edge: found[edge] for edge in form}
    if (listed := sheet.find(*LISTED)) is not None:
        return {"list": listed}
    if len(found) > 2 and found.keys() - {"width", "height"} != {"x"}:
        raise FvpipeError(
            f"{sheet.place()}: a box needs x, y, width and height, or xmin, ymin, xmax and ymax."
        )
    return {}


def _from_lists(sheet: Sheet, column: int) -> Matrix:
    cells = [re.split(r"[\s,;]+", cell.strip("[]() ")) for cell in sheet.cells(column)]
    for row, numbers in enumerate(cells):
        if len(numbers) != 4:
            raise FvpipeError(f"{sheet.place(row)}: give one box, as [x, y, width, height].")
    lists = replace(sheet, header=list(SIZED), joined=list(map(JOINT.join, cells)), separator=",")
    return lists.numbers(range(4))


def read_boxes(sheet: Sheet) -> list[Box | None]:
    """Each row's x, y, width and height; None where the row has none, for the whole image."""
    columns = box_columns(sheet)
    if not columns:
        return [None] * len(sheet)
    corner = zip(*map(sheet.cells, list(columns.values())[:2]), strict=True)
    rows = [row for row, cells in enumerate(corner) if not set(cells) <= {"", "[]", "NA"}]
    boxed = sheet.only(rows)
    if "list" in columns:
        values = _from_lists(boxed, columns["list"])
    else:
        values = boxed.numbers(list(columns.values()))
    if rows and values.max() <= 1.05:
        raise FvpipeError(
            f"{boxed.place(0)}: boxes are in pixels, but these look like fractions of the image. "
            "Multiply them by its width and height."
        )
    if tuple(columns) == CORNERS:
        values[:, 2:] -= values[:, :2]
    elif tuple(columns) == CENTRED:
        values[:, :2] -= values[:, 2:] / 2
    if len(flat := np.flatnonzero((values[:, 2:] <= 0).any(axis=1))):
        raise FvpipeError(f"{boxed.place(flat[0])}: a box's width and height must be above 0.")
    boxes = dict(zip(rows, map(tuple, values.tolist()), strict=True))
    return [boxes.get(row) for row in range(len(sheet))]


def _own_labels(sheet: Sheet, classes: tuple[str, ...]) -> list[int] | None:
    """The class of each box, if the table has a column of the data set's classes."""
    index = NameIndex(classes)
    for column in sheet.find_all(*CLASS_HEADERS):
        if any(map(index.matches, set(sheet.cells(column)))):
            names = enumerate(sheet.column(column))
            return [index.require(name, sheet.place(row)) for row, name in names]
    return None


def with_boxes(found: Listing, path: Path) -> Listing:
    """Each box becomes an image of its own. A photograph without one stays whole."""
    if found.boxes:
        raise FvpipeError(f"{path}: the images already have boxes. Give them in one table only.")
    sheet = read_sheet(path, (*PATH_HEADERS, *EDGES["x"], *LISTED))
    if sheet.find(*PATH_HEADERS) is None and len(sheet.header) == 5 and not box_columns(sheet):
        raise FvpipeError(f"{sheet.place()}: add a header, such as path, x, y, width, height.")
    sheet = without_remarks(sheet)
    if not len(sheet) or not box_columns(sheet):
        raise FvpipeError(f"{sheet.place()}: it needs rows of path, x, y, width and height.")
    column = path_column(sheet)
    cells = sheet.column(sheet.require(*PATH_HEADERS) if column is None else column)
    index, own_labels = PathIndex(found.paths), _own_labels(sheet, found.classes)
    objects: dict[str, dict[Box | None, set[int]]] = {}
    for row, (cell, box) in enumerate(zip(cells, read_boxes(sheet), strict=True)):
        hints = [found.classes[own_labels[row]]] if own_labels else []
        if (image := index.find(tidy_path(cell), sheet.place(row), hints)) is None:
            raise FvpipeError(f'{sheet.place(row)}: the data set has no image "{cell}".')
        labels = objects.setdefault(image, {}).setdefault(box, set())
        labels.update(own_labels[row : row + 1] if own_labels else ())
    rows, boxes, shown = [], [], []
    for row, image in enumerate(found.paths):
        for box, labels in sorted(
            objects.get(image, {None: set()}).items(), key=lambda o: o[0] or ()
        ):
            rows.append(row)
            boxes.append(box)
            shown.append(
                sorted(labels) or [int(found.labels[row]), *found.more_labels.get(row, ())]
            )
    return replace(
        found,
        paths=tuple(found.paths[row] for row in rows),
        labels=np.array([each[0] for each in shown]),
        held_out=None if found.held_out is None else found.held_out[rows],
        boxes=tuple(boxes),
        more_labels={row: tuple(each[1:]) for row, each in enumerate(shown) if each[1:]},
    )
