"""A table that gives each image, or each box in one, its class."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fvpipe.datasets.boxes import box_columns, read_boxes
from fvpipe.datasets.columns import is_run, measured_columns, without_remarks
from fvpipe.datasets.dataset import Listing
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import CLASS_HEADERS, NUMBER_HEADERS, NameIndex, count_named
from fvpipe.datasets.paths import (
    IMAGE_NAME,
    PATH_HEADERS,
    SUFFIX,
    PathIndex,
    is_file,
    path_column,
    relative_to,
    tidy_path,
)
from fvpipe.datasets.spellings import class_of_each_spelling, declared_classes
from fvpipe.datasets.splits import (
    SPLIT_HEADERS,
    SURE_LABEL_HEADERS,
    held_out_parts,
    part_named,
    split_columns,
)
from fvpipe.datasets.vectors import vector_rows
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.images import Box, find_images
from fvpipe.files.numerals import is_number, to_number
from fvpipe.files.sheets import JOINT, Sheet, header_key, read_sheet, read_text

log = logging.getLogger(__name__)
LABEL_HEADERS = (
    *("label", "labels", "class"),
    *(name for name in CLASS_HEADERS if name not in ("name", "names")),
    *("target", "diagnosis", "dx", "tag", "tags", "name", *NUMBER_HEADERS[:-1]),
)
HEADERS = (*PATH_HEADERS, *LABEL_HEADERS, *SPLIT_HEADERS)
NO_LABEL = ("", "NA", "N/A", "#N/A", "nan", "NaN", "NULL", "<NA>")
PATH_AND_LABEL = re.compile(rf"([^,;\t]+?{SUFFIX}) +(\d+|[^\s\d,;|.-][^\t]*)")


class Item(NamedTuple):
    """An image, or one object in it."""

    path: str
    box: Box | None
    rows: list[int]  # of the table


def _read_list(path: Path) -> Sheet | None:
    """Lines of a file name, a space and a label, either of which may hold more spaces."""
    if path.suffix.lower() not in ("", ".txt", ".lst", ".list", ".csv"):
        return None
    lines, joined = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if match := PATH_AND_LABEL.fullmatch(line.strip()):
            lines.append(number)
            joined.append(JOINT.join(match.groups()))
        elif line.strip():
            return None
    if not joined or all(part_named(text.rsplit(" ", 1)[-1]) for text in joined):
        return None
    return Sheet(path, ["path", "label"], 1, lines, joined)


def _read_table(path: Path, n_vectors: tuple[int, ...]) -> Sheet:
    """With a header, and without remarks."""
    sheet = _read_list(path) or read_sheet(path, HEADERS)
    header = sheet.header
    is_headless = any(map(IMAGE_NAME.fullmatch, header))
    if len(sheet) and sheet.find(*HEADERS) is None and not is_headless:
        # A header does not come again below, as a class does.
        recurs = header[-1] in sheet.cells(len(header) - 1)
        is_one_short = len(sheet) + 1 in n_vectors and len(sheet) not in n_vectors
        is_headless = (recurs or is_one_short) and "" not in header
    if is_headless:
        roles = ["split" if part_named(cell) and len(header) > 2 else "label" for cell in header]
        files = [column for column, cell in enumerate(header) if IMAGE_NAME.fullmatch(cell)]
        if files or len(header) > 1:
            roles[files[0] if files else 0] = "path"
        if roles.count("label") > 1:
            raise FvpipeError(f"{sheet.place()}: add a header that names the columns: path, label.")
        sheet = sheet.headed(roles)
    sheet = without_remarks(sheet)
    if not len(sheet):
        raise FvpipeError(f"{path} lists no images. It needs a header, and a row for each.")
    return sheet


def _name_column(sheet: Sheet, headed: list[int], free: list[int], manifest: Manifest) -> int:
    """Where a class has both a number and a name, the one that the class tables use."""
    cells = sheet.cells(headed[0])
    classes = set(cells)
    if not all(map(is_number, classes - set(NO_LABEL))):
        return headed[0]
    for column in dict.fromkeys([*headed[1:], *free[:20]]):
        others = sheet.cells(column)
        names = set(others)
        is_alias = len(names) == len(classes) == len(set(zip(cells, others, strict=True)))
        if is_alias and len(names) < len(sheet) and not all(map(is_number, names)):
            declared = declared_classes(manifest, sorted(names | classes))
            by_number = count_named(sorted(classes), declared) > count_named(
                sorted(names), declared
            )
            return headed[0] if by_number else column
    return headed[0]


def _split_lists(cells: list[str], manifest: Manifest) -> list[list[str]]:
    """A cell holds several labels as ['fox', 'wolf'], or as fox|wolf if both are classes."""
    distinct = sorted(set(cells) - set(NO_LABEL))
    lists: dict[str, list[str]] = {cell: [] for cell in NO_LABEL}
    declared = cache(lambda: NameIndex(declared_classes(manifest, distinct)))
    alone = set(distinct)
    for cell in distinct:
        lists[cell] = [cell]
        marked, spaced = re.split(r"\s*[|;,]\s*", cell), cell.split()
        if re.fullmatch(r"""\[((['"]).*\2|[\d, ]*)\]""", cell):
            lists[cell] = ["".join(x) for x in re.findall(r"""'([^']*)'|"([^"]*)"|(\d+)""", cell)]
        elif len(parts := marked if marked[1:] else spaced) > 1 and not declared().matches(cell):
            is_plain = "|" in cell or (parts is marked and alone.issuperset(parts))
            if is_plain or all(map(declared().matches, parts)):
                lists[cell] = list(filter(None, parts))
    return [lists[cell] for cell in cells]


def _one_hot(sheet: Sheet, columns: list[int]) -> list[list[str]] | None:
    """From a column of 0 and 1 for each class."""
    marks = {}
    for column in columns:
        cells = sheet.cells(column)
        try:
            values = {cell: to_number(cell or "0") for cell in set(cells)}
        except ValueError:
            return None
        if not set(values.values()) <= {0, 1}:
            return None
        marks[sheet.header[column]] = [values[cell] for cell in cells]
    if len(marks) < 2:
        return None
    # Roboflow has a column for the images without a class.
    marks = {name: each for name, each in marks.items() if header_key(name) != "unlabeled"}
    return [list(compress(marks, row)) for row in zip(*marks.values(), strict=True)]


def _labels(sheet: Sheet, taken: set[int], paths: list[str], manifest: Manifest) -> list[list[str]]:
    """The names on each row: from a column of labels, a column for each class, or the folders."""
    headed = [column for column in sheet.find_all(*LABEL_HEADERS) if column not in taken]
    taken = taken | set(sheet.find_all("width", "height"))
    free = [column for column in measured_columns(sheet, None) if column not in taken]
    if not headed and not free and all("/" in path for path in paths):
        return [path.split("/")[-2:-1] for path in paths]
    # Among one-hot columns, "animal" or "tag" is a class like any other.
    names = None if sheet.find_all(*SURE_LABEL_HEADERS) else _one_hot(sheet, free)
    if names and (not headed or all(names)):
        return names
    if not headed:
        headed = free if len(free) == 1 else [sheet.require(*LABEL_HEADERS)]
    return _split_lists(sheet.cells(_name_column(sheet, headed, free, manifest)), manifest)


def _locate(sheet: Sheet, paths: list[str], folder: Path, hints: Sequence[list[str]]) -> list[str]:
    """Ids, bare names and paths from another machine become paths of files in `folder`."""
    paths = [relative_to(folder, path) for path in paths]
    sample = paths[:: len(paths) // 20 + 1]
    if all("." in path for path in paths) and all(is_file(folder, path) for path in sample):
        return paths
    index, named, found = PathIndex(find_images(folder)), set(paths), []
    meant_by: dict[str, str] = {}
    for row, path in enumerate(paths):
        image = None if is_file(folder, path) else index.find(path, sheet.place(row), hints[row])
        if image in named:  # another row's image, so this row's is missing
            image = None
        if image and (first := meant_by.setdefault(image, path)).count("/") and first != path:
            raise FvpipeError(f'{sheet.place(row)}: "{path}" and "{first}" both lead to {image}.')
        found.append(image or path)
    if not any(is_file(folder, path) for path in found):
        raise FvpipeError(
            f'{sheet.place(0)}: {folder} holds neither "{paths[0]}" nor any other image of this '
            "table. Set `images` to the folder that its paths start from."
        )
    return found


def _in_order_of(
    vectors: Path, stored: Sequence[str], items: list[Item], table: Path
) -> list[Item]:
    """The item of each row of the matrix. A photograph's objects come in the table's order."""
    waiting = defaultdict(list)
    for item in reversed(items):
        waiting[item.path].append(item)
    index, ordered = PathIndex(list(waiting)), []
    for path in stored:
        found = index.find(tidy_path(path), str(vectors))
        if found is None or not waiting[found]:
            raise FvpipeError(
                f'{table} has no row for "{path}" of {vectors}. If the rows follow the matrix\'s, '
                "remove the table's column of paths."
            )
        ordered.append(waiting[found].pop())
    if left := [path for path, each in waiting.items() if each]:
        log.warning("%s has no vector for %s: left out.", vectors, listing(left, 5))
    return ordered


def _parts_by_folder(paths: Sequence[str]) -> list[str] | None:
    tops = [path.partition("/")[0] if "/" in path else "" for path in paths]
    parts = {top: part_named(top) or "" for top in set(tops)}
    is_split = "" not in parts.values() and {"train"} < set(parts.values())
    return [parts[top] for top in tops] if is_split else None


def read_label_table(manifest: Manifest, folder: Path) -> Listing:
    """An image with several labels takes a row for each; a row with a box is an object."""
    table, vectors = Path(manifest.labels), Path(manifest.vectors)
    counts, stored_paths = vector_rows(vectors) if manifest.vectors else ((), None)
    sheet = _read_table(table, counts)
    splits, column = split_columns(sheet), path_column(sheet)
    if column is None and not counts:
        is_unique = len(set(sheet.cells(0))) == len(sheet) and len(sheet.header) > 1
        column = 0 if is_unique and sheet.header[0] else sheet.require(*PATH_HEADERS)
    taken = {*splits, *box_columns(sheet).values(), *([] if column is None else [column])}
    cells = list(map(str, range(len(sheet)))) if column is None else sheet.column(column)
    paths, parts = list(map(tidy_path, cells)), next(iter(splits.values()), None)
    names, boxes = _labels(sheet, taken, paths, manifest), read_boxes(sheet)
    if not counts:
        hints = zip(names, sheet.cells(next(iter(splits), column or 0)), strict=True)
        paths = _locate(sheet, paths, folder, [[*each, part] for each, part in hints])
    elif (
        column is None
        and stored_paths
        and len(stored_paths) == len(sheet) == len(set(stored_paths))
    ):
        paths = list(stored_paths)
    rows: dict[tuple[str, Box | None], list[int]] = {}
    for row, key in enumerate(zip(paths, boxes, strict=True)):
        rows.setdefault(key, []).append(row)
    items = [Item(*key, each) for key, each in rows.items()]
    if not counts:
        items.sort(key=lambda item: (item.path, item.box or ()))
    elif stored_paths and column is not None and not is_run(cells):
        items = _in_order_of(vectors, stored_paths, items, table)
    elif len(items) not in counts and len(sheet) in counts:  # namesakes from different folders
        items = [Item(paths[row], boxes[row], [row]) for row in range(len(sheet))]
    if blank := [item for item in items if not any(names[row] for row in item.rows)]:
        if counts or len(blank) == len(items):
            raise FvpipeError(f"{sheet.place(blank[0].rows[0])}: the label is empty.")
        log.warning(
            "%s: leaving out %d image(s) with no label.", sheet.place(blank[0].rows[0]), len(blank)
        )
        items = [item for item in items if any(names[row] for row in item.rows)]
    uses = [(name, item.path) for item in items for row in item.rows for name in names[row]]
    class_of = class_of_each_spelling(uses, manifest, table)
    classes = sorted(set(class_of.values()))
    numbers = {name: number for number, name in enumerate(classes)}
    labels = [
        sorted({numbers[class_of[n]] for row in item.rows for n in names[row]}) for item in items
    ]
    held_out = None
    if parts := parts or _parts_by_folder(paths):
        is_test = held_out_parts(parts)
        held_out = np.array([is_test[item.rows].any() for item in items])
    return Listing(
        folder,
        tuple(classes),
        tuple(item.path for item in items),
        np.array([each[0] for each in labels]),
        held_out,
        boxes=tuple(item.box for item in items) if any(boxes) else (),
        more_labels={row: tuple(each[1:]) for row, each in enumerate(labels) if each[1:]},
    )
