"""Tables with a row per class: attributes and descriptions."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fvpipe.arrays import Matrix
from fvpipe.datasets.dataset import Attributes
from fvpipe.datasets.names import NameIndex, class_column, match_rows
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.images import is_hidden
from fvpipe.files.sheets import Sheet, read_sheet, read_text

NOT_ATTRIBUTES = ("id", "#", "description", "note", "notes", "remarks", "comment", "comments")


def attribute_columns(sheet: Sheet) -> list[int]:
    """All but the class names, remarks, and row numbers (an id, or an unnamed first column)."""
    named = class_column(sheet)
    return [
        column
        for column, name in enumerate(sheet.header)
        if column != named and name.casefold() not in NOT_ATTRIBUTES and (name or column > named)
    ]


def read_attributes(path: Path, classes: Sequence[str]) -> tuple[tuple[str, ...], Attributes]:
    """`classes` followed by the sheet's other classes, and the attributes of them all."""
    sheet = read_sheet(path)
    rows = match_rows(sheet, classes)
    columns = attribute_columns(sheet)
    names = tuple(sheet.header[column] for column in columns)
    place = f"{path}, line {sheet.header_line}"
    if "" in names:
        raise FvpipeError(f"{place}: column {columns[names.index('')] + 1} has no name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FvpipeError(f"{place}: attribute {listing(repeated)} is repeated.")
    return tuple(rows), Attributes(names, sheet.numbers(columns)[list(rows.values())])


def text_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() == ".txt")
    return sorted(path for path in found if not is_hidden(path.name))


def read_descriptions(path: Path, classes: Sequence[str]) -> dict[str, str]:
    """From a table (class, description) or a folder of <class>.txt; `classes` come first."""
    if not path.is_dir():
        sheet = read_sheet(path)
        texts = sheet.column(sheet.require("description", "text"))
        return {name: texts[row] for name, row in match_rows(sheet, classes).items()}
    index, found = NameIndex(classes), {}
    for file in text_files(path):
        number = index.find(file.stem, str(file))
        found[file.stem if number is None else classes[number]] = read_text(file)
    if missing := [name for name in classes if not found.get(name, "").strip()]:
        raise FvpipeError(f"{path} has no description (<class>.txt) for {listing(missing)}.")
    return {name: found[name] for name in classes} | found


def _columns_in_order(sheet: Sheet, attribute_names: Sequence[str]) -> list[int]:
    index, place = NameIndex(attribute_names), f"{sheet.path}, line {sheet.header_line}"
    columns: dict[int, int] = {}
    for column in attribute_columns(sheet):
        name = sheet.header[column]
        if columns.setdefault(index.require(name, place, "attribute"), column) != column:
            raise FvpipeError(f'{place}: attribute "{name}" is repeated.')
    if missing := [name for i, name in enumerate(attribute_names) if i not in columns]:
        raise FvpipeError(f"{place}: no column for {listing(missing)}.")
    return [columns[i] for i in range(len(attribute_names))]


def read_new_classes(
    path: Path, known: Sequence[str], attribute_names: Sequence[str], with_texts: bool
) -> tuple[tuple[str, ...], Matrix | None, list[str] | None]:
    """Classes to add to a model: their names, attributes (in the model's order) and texts."""
    sheet, index = read_sheet(path), NameIndex(known)
    rows = match_rows(sheet, ())
    if not rows:
        raise FvpipeError(f"{path} holds no class. Give a row for each new class.")
    for name, row in rows.items():
        if index.find(name, sheet.place(row)) is not None:
            raise FvpipeError(f'{sheet.place(row)}: the model already has the class "{name}".')
    order, attributes, texts = list(rows.values()), None, None
    if attribute_names:
        attributes = sheet.numbers(_columns_in_order(sheet, attribute_names))[order]
    if with_texts:
        cells = sheet.column(sheet.require("description", "text"))
        texts = [cells[row] for row in order]
    return tuple(rows), attributes, texts
