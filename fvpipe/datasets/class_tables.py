"""Tables with a row per class: attributes and descriptions."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.columns import is_run, last_is_total, measured_columns
from fvpipe.datasets.dataset import Attributes
from fvpipe.datasets.names import (
    CLASS_HEADERS,
    NUMBER_HEADERS,
    NameIndex,
    class_column,
    count_named,
    is_summary,
    match_rows,
)
from fvpipe.errors import FvpipeError, MissingInput, listing
from fvpipe.files.images import is_hidden
from fvpipe.files.numerals import is_number
from fvpipe.files.sheets import JOINT, Sheet, read_sheet, read_text

log = logging.getLogger(__name__)
TEXT_HEADERS = ("description", "descriptions", "text", "desc", "definition", "caption", "summary")
HEADERS = (*CLASS_HEADERS, *NUMBER_HEADERS, *TEXT_HEADERS, "attribute", "attributes")


class BlankSheet(MissingInput):
    """An attribute sheet that nobody has filled in yet."""


def read_name_list(path: Path) -> dict[int, str]:
    """A name on each line, by its number: the one before it (as AWA lists them), or from 0."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    numbered = [re.fullmatch(r"(\d+)[\s,;:]+(.+)", line) for line in lines]
    if all(numbered) and is_run([match[1] for match in numbered if match]):
        return dict(sorted((int(match[1]), match[2]) for match in numbered if match))
    return dict(enumerate(lines))


def numbered_attributes(count: int) -> list[str]:
    return [f"attribute {number + 1}" for number in range(count)]


def _with_class_list(matrix: Sheet, class_list: Path | None) -> Sheet:
    """A bare matrix, as AWA's and CUB's are, with the names that lie beside it."""
    class_list = class_list or matrix.path.with_name("classes.txt")
    if not class_list.exists():
        raise FvpipeError(
            f"{matrix.path} holds numbers but no class names. List its rows' classes, one on each "
            'line, in a file that the manifest gives as classes = "classes.txt".'
        )
    names = list(read_name_list(class_list).values())
    if len(names) != len(matrix):
        raise FvpipeError(f"{matrix.path} has {len(matrix)} rows for {len(names)} in {class_list}.")
    header, predicates = matrix.header, class_list.with_name("predicates.txt")
    if predicates.exists() and len(listed := read_name_list(predicates)) == len(header):
        header = list(listed.values())
    joined = [name + JOINT + row for name, row in zip(names, matrix.joined, strict=True)]
    return replace(matrix, header=["class", *header], joined=joined)


def _is_data(cells: Sequence[str]) -> bool:
    """Numbers, but not such as head columns: 0, 1, 2 or years."""
    counts = all(map(str.isdecimal, cells)) and all(np.diff(list(map(float, cells))) > 0)
    return bool(cells) and all(map(is_number, cells)) and not (counts and len(cells) > 1)


def read_class_sheet(path: Path, classes: Sequence[str], class_list: Path | None = None) -> Sheet:
    """With a header and a row per class, whichever way round it was saved, and no remarks."""
    sheet = read_sheet(path, HEADERS)
    header, sample = sheet.header, classes[:: len(classes) // 200 + 1]
    in_rows = count_named(sample, sheet.cells(class_column(sheet, classes)))
    in_header = count_named(sample, header)
    if all(map(is_number, header)) and sample and in_rows + 1 < len(sample):
        sheet = _with_class_list(sheet.headed(numbered_attributes(len(header))), class_list)
    elif in_header > max(2 * in_rows, 1) and not _is_data(header[1:]):
        sheet = sheet.transposed()
    elif header[0] and sheet.find(*HEADERS) is None:
        if _is_data(header[1:]):
            sheet = sheet.headed(["class", *numbered_attributes(len(header) - 1)])
        elif count_named(classes, header[:1]) and not count_named(header[:1], sheet.cells(0)):
            is_text = len(header) == 2 and not is_number(header[1])
            names = ["description"] if is_text else numbered_attributes(len(header) - 1)
            sheet = sheet.headed(["class", *names])
    index, names = NameIndex(classes), sheet.cells(class_column(sheet, classes))

    named = (row for row in reversed(range(len(sheet))) if JOINT in sheet.joined[row].strip(JOINT))
    last_class = next((row for row in named if not is_summary(names[row])), len(sheet))

    def is_remark(row: int) -> bool:
        if not names[row]:  # units above the values, or totals below them
            return row > last_class or not any(map(is_number, sheet.row(row)))
        is_alone = JOINT not in sheet.joined[row].strip(JOINT) and len(sheet.header) > 1
        return (is_alone or is_summary(names[row])) and not index.matches(names[row])

    remarks = set(filter(is_remark, range(len(sheet))))
    if lone := [names[row] for row in sorted(remarks) if not is_summary(names[row])]:
        log.warning("%s: passing over %s, with no images and no values.", path, listing(lone, 5))
    return sheet.only([row for row in range(len(sheet)) if row not in remarks])


def attribute_columns(sheet: Sheet, classes: Sequence[str] = ()) -> list[int]:
    """All but the class names, remarks, ids and row numbers."""
    return measured_columns(sheet, class_column(sheet, classes))


def _is_summary_column(name: str, values: Matrix, column: int) -> bool:
    """Whether it is the sum or the mean of the others: "mean" may also be a temper."""
    if not is_summary(name) or values.shape[1] < 3:
        return False
    own = values[:, column]
    rest = values.sum(axis=1) - own
    means = rest / (values.shape[1] - 1)
    return np.allclose(own, rest, 0.01, 0.05) or np.allclose(own, means, 0.01, 0.05)


def read_attributes(
    path: Path, classes: Sequence[str], class_list: Path | None = None
) -> tuple[tuple[str, ...], Attributes]:
    """`classes` followed by the sheet's other classes, and the attributes of them all."""
    sheet = read_class_sheet(path, classes, class_list)
    columns = attribute_columns(sheet, classes)
    if not any(cells[c] for cells in map(sheet.row, range(len(sheet))) for c in columns):
        raise BlankSheet(f"{path} holds no attributes. Give each class a row of numbers.")
    rows, names = match_rows(sheet, classes), [sheet.header[column] for column in columns]
    if "" in names:
        raise FvpipeError(f"{sheet.place()}: column {columns[names.index('')] + 1} has no name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FvpipeError(f"{sheet.place()}: attribute {listing(repeated)} is repeated.")
    values, last_row = sheet.numbers(columns), len(sheet) - 1
    totals = [name for name in list(rows)[len(classes) :] if rows[name] == last_row]
    totals = totals if totals and len(sheet) > 3 and last_is_total(values) else []
    rows = {name: row for name, row in rows.items() if name not in totals}
    while len(names) > 2 and (
        _is_summary_column(names[-1], values, -1) or (len(rows) > 3 and last_is_total(values.T))
    ):
        totals.append(names.pop())
        values = values[:, :-1]
    if totals:
        log.warning("%s: passing over %s, which sums up the others.", path, listing(totals))
    return tuple(rows), Attributes(tuple(names), values[list(rows.values())])


def text_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() == ".txt")
    return sorted(path for path in found if not is_hidden(path.name))


def _texts(sheet: Sheet, classes: Sequence[str]) -> list[str]:
    others = set(range(len(sheet.header))) - {class_column(sheet, classes)}
    is_plain = len(others) == 1 and len(sheet) and not is_number(sheet.row(0)[min(others)])
    return sheet.column(min(others) if is_plain else sheet.require(*TEXT_HEADERS))


def read_descriptions(path: Path, classes: Sequence[str]) -> dict[str, str]:
    """From a table (class, description) or a folder of <class>.txt; `classes` come first."""
    if not path.is_dir():
        sheet = read_class_sheet(path, classes)
        texts = _texts(sheet, classes)
        return {name: texts[row] for name, row in match_rows(sheet, classes).items()}
    index, files = NameIndex(classes), dict[str, Path]()
    for file in text_files(path):
        number = index.find(file.stem, str(file))
        name = file.stem if number is None else classes[number]
        if files.setdefault(name, file) != file:
            raise FvpipeError(f'{files[name]} and {file} both describe "{name}". Keep one.')
    found = {name: read_text(file) for name, file in files.items()}
    if missing := [name for name in classes if not found.get(name, "").strip()]:
        raise FvpipeError(f"{path} has no description (<class>.txt) for {listing(missing)}.")
    return {name: found[name] for name in classes} | found


def _columns_in_order(sheet: Sheet, attribute_names: Sequence[str]) -> list[int]:
    index, measured = NameIndex(attribute_names), set(attribute_columns(sheet))
    columns: dict[int, int] = {}
    for column, name in enumerate(sheet.header):
        if name in attribute_names or (column in measured and not is_summary(name)):
            number = index.require(name, sheet.place(), "attribute")
            if columns.setdefault(number, column) != column:
                raise FvpipeError(f'{sheet.place()}: attribute "{name}" is repeated.')
    if missing := [name for i, name in enumerate(attribute_names) if i not in columns]:
        raise FvpipeError(f"{sheet.place()}: no column for {listing(missing)}.")
    return [columns[i] for i in range(len(attribute_names))]


def read_new_classes(
    path: Path, known: Sequence[str], attribute_names: Sequence[str], with_texts: bool
) -> tuple[tuple[str, ...], Matrix | None, list[str] | None]:
    """Classes to add to a model: their names, attributes (in the model's order) and texts."""
    sheet, index = read_class_sheet(path, ()), NameIndex(known)
    if count_named(attribute_names, sheet.cells(0)) > count_named(attribute_names, sheet.header):
        sheet = sheet.transposed()
    rows = match_rows(sheet, ())
    if not rows:
        raise FvpipeError(f"{path} holds no class. Give a row for each new class.")
    for name, row in rows.items():
        if index.find(name, sheet.place(row)) is not None:
            raise FvpipeError(f'{sheet.place(row)}: the model already has the class "{name}".')
    order, attributes, texts = list(rows.values()), None, None
    if attribute_names:
        attributes = sheet.only(order).numbers(_columns_in_order(sheet, attribute_names))
    if with_texts:
        texts = _texts(sheet.only(order), ())
    return tuple(rows), attributes, texts
