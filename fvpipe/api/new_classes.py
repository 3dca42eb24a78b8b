"""The table of classes that `predict --classes` adds to a model."""

from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.class_tables import attribute_columns
from fvpipe.datasets.names import NameIndex, match_rows
from fvpipe.embeddings.words import sentence_vectors
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.sheets import Sheet, read_sheet


def _columns_in_order(sheet: Sheet, attribute_names: tuple[str, ...]) -> list[int]:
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
    path: Path, known: tuple[str, ...], attribute_names: tuple[str, ...], sentence_model: str
) -> tuple[tuple[str, ...], dict[str, Matrix]]:
    """The classes' names, and their raw embedding from each source that the model uses."""
    sheet, index = read_sheet(path), NameIndex(known)
    rows = match_rows(sheet, ())
    for name, row in rows.items():
        if index.find(name, sheet.place(row)) is not None:
            raise FvpipeError(f'{sheet.place(row)}: the model already has the class "{name}".')
    raw, order = {}, np.array(list(rows.values()))
    if attribute_names:
        raw["attributes"] = sheet.numbers(_columns_in_order(sheet, attribute_names))[order]
    if sentence_model:
        texts = sheet.column(sheet.require("description", "text"))
        raw["text"] = sentence_vectors(texts, sentence_model)[order]
    return tuple(rows), raw
