"""Which images are test images: as the user's table or folders say, or as we draw them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fvpipe.arrays import Indices, Mask
from fvpipe.errors import FvpipeError
from fvpipe.files.numerals import TRUTH
from fvpipe.files.sheets import Sheet, header_key

PART = re.compile(
    r"(?:seg|images?|imgs?|data|is|public|private)?"
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?(?:seen|unseen)?|holdout|heldout))"
    r"(?:set|data|dataset|images?|imgs?|split|\d*)"
)
SPLIT_HEADERS = ("split", "splits", "data split", "partition")
SURE_LABEL_HEADERS = ("label", "labels", "class", "target", "category", "species")
FLAGS = TRUTH | {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}


def part_named(name: str) -> str | None:
    """`train`, `val` or `test`, for such names as `Training`, `valid` and `test_set`."""
    match = PART.fullmatch(header_key(name))
    return match and match.lastgroup


def held_out_parts(parts: Sequence[str | None]) -> Mask:
    """Validation images train, as we draw our own, unless there are no other test images."""
    test = "test" if "test" in parts else "val"
    return np.array([part == test for part in parts])


def split_columns(sheet: Sheet) -> dict[int, list[str]]:
    """Each column that divides the rows, known by its header or its cells, with each row's part."""
    found = {}
    headed = sheet.find_all(*SPLIT_HEADERS)
    sample = zip(*map(sheet.row, range(0, len(sheet), len(sheet) // 3 + 1)), strict=True)
    for column, (name, some) in enumerate(zip(sheet.header, sample, strict=True)):
        flagged = part_named(name)
        if not (column in headed or flagged or any(map(part_named, some))):
            continue
        cells = sheet.cells(column)
        parts = {cell: part_named(cell) for cell in set(cells)}
        # Without a column of labels, "train" heads one class of a one-hot table.
        is_flag = flagged and (
            header_key(name) != "train" or sheet.find(*SURE_LABEL_HEADERS) is not None
        )
        if is_flag and {FLAGS.get(cell.casefold()) for cell in parts} == {0, 1}:
            marked, other = str(flagged), "test" if flagged == "train" else "train"
            parts = {cell: marked if FLAGS[cell.casefold()] else other for cell in parts}
        elif column not in headed and (
            len(set(parts.values()) - {None}) < 2
            or 2 * sum(bool(parts[c]) for c in cells) <= len(cells)
        ):
            continue
        for row, cell in enumerate(cells):
            if parts[cell] is None:
                raise FvpipeError(
                    f'{sheet.place(row)}: "{name}" is "{cell}"; it must be train, val or test.'
                )
        found[column] = [str(parts[cell]) for cell in cells]
    return dict(
        sorted(found.items(), key=lambda item: (item[0] not in headed, "test" not in item[1]))
    )


def half_of_each_class(paths: Sequence[str], labels: Indices) -> Mask:
    """The later half in the order of the file names' hashes: a new image moves at most one other.

    A photograph is drawn with the others that show the same classes, and takes its objects along.
    """
    shown: dict[str, set[int]] = defaultdict(set)
    for path, label in zip(paths, labels.tolist(), strict=True):
        shown[path].add(label)
    groups: dict[frozenset[int], list[tuple[bytes, str]]] = defaultdict(list)
    for path, classes in shown.items():
        name = path.rsplit("/", 1)[-1].encode(errors="replace")
        groups[frozenset(classes)].append((hashlib.sha256(name).digest(), path))
    test = {path for each in groups.values() for _, path in sorted(each)[(len(each) + 1) // 2 :]}
    return np.array([path in test for path in paths])
