"""CSV, TSV and xlsx tables, as people really save them."""

import csv
import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.errors import FvpipeError, printable

MAX_BYTES = 500 * 10**6
TRUTH = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2},\d{3}")
Row = tuple[int, list[str]]  # the line number and the cells


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    header_line: int
    lines: list[int]
    rows: list[list[str]]

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def find(self, *names: str) -> int | None:
        """The first column headed by one of `names`, in any letter case."""
        header = [cell.casefold() for cell in self.header]
        return next((header.index(name) for name in names if name in header), None)

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise FvpipeError(
                f'{self.path}, line {self.header_line}: the header needs a column "{names[0]}"; '
                f"it has: {', '.join(self.header)}."
            )
        return column

    def column(self, index: int) -> list[str]:
        cells = [row[index] for row in self.rows]
        if "" in cells:
            raise FvpipeError(f'{self.place(cells.index(""))}: "{self.header[index]}" is empty.')
        return cells

    def numbers(self, columns: Sequence[int]) -> Matrix:
        cells = [[row[column] for column in columns] for row in self.rows]
        commas = [cell for row in cells for cell in row if "," in cell]
        decimal_commas = not all(THOUSANDS_OR_DECIMAL.fullmatch(cell) for cell in commas)
        values = np.empty((len(cells), len(columns)), np.float32)
        for index, row in enumerate(cells):
            numbers = [_number(cell, decimal_commas) for cell in row]
            if None in numbers:
                column = numbers.index(None)
                cause = _why_not_a_number(row[column])
                raise FvpipeError(f'{self.place(index)}: "{self.header[columns[column]]}" {cause}')
            values[index] = numbers
        return values


def _number(cell: str, decimal_commas: bool) -> float | None:
    try:
        value = float(cell.replace(",", ".") if decimal_commas else cell)
    except ValueError:
        return TRUTH.get(cell.casefold())
    return value if math.isfinite(value) and abs(value) < 1e15 and "_" not in cell else None


def _why_not_a_number(cell: str) -> str:
    if THOUSANDS_OR_DECIMAL.fullmatch(cell):
        return f'is "{cell}", whose comma may mark decimals or thousands. Use a point, or no mark.'
    return f'is "{cell}", not a number.' if cell else "is empty. Give a number (0 for absent)."


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise FvpipeError(f"{path} holds {size / 1e6:.0f} MB; the limit for a table is 500 MB.")


def read_text(path: Path) -> str:
    try:
        _check_size(path, path.stat().st_size)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FvpipeError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise FvpipeError(f"Cannot read {path}: {error.strerror}.") from error


def _separator(text: str) -> str:
    """The separator that splits the most lines alike; the comma last, as it may be a decimal."""

    def agreement(separator: str) -> int:
        rows = csv.reader(sample, delimiter=separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0)

    sample = text[:1_000_000].splitlines()[:50]
    return max("\t;|,", key=agreement)


def _text_rows(path: Path) -> list[Row]:
    text = read_text(path)
    try:
        reader = csv.reader(io.StringIO(text), delimiter=_separator(text), skipinitialspace=True)
        return [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise FvpipeError(f"{path} is not a CSV or TSV table: {error}.") from error


def _workbook_rows(path: Path) -> list[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise FvpipeError(f"Cannot read {path} as an xlsx workbook: {error}.") from error
    sheet = workbook.worksheets[0]
    sheet.reset_dimensions()  # some programs save a wrong extent
    rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
    workbook.close()
    return list(enumerate(rows, 1))


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_sheet(path: Path) -> Sheet:
    """Blank rows, empty columns and title lines above the header are passed over."""
    raw = _workbook_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    rows = [(line, cells) for line, row in raw if (cells := _trimmed(row))]
    margin = min((next(i for i, cell in enumerate(r) if cell) for _, r in rows[-50:]), default=0)
    rows = [(line, cells[margin:]) for line, cells in rows]
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    width = max(widths, key=lambda each: (widths[each], each), default=2)
    start = next((i for i, (_, cells) in enumerate(rows) if len(cells) >= width), len(rows))
    if start + 1 >= len(rows):
        raise FvpipeError(f"{path} needs a header of two or more columns, and rows below it.")
    (header_line, header), *body = rows[start:]
    for line, cells in body:
        if len(cells) > len(header):
            raise FvpipeError(
                f"{path}, line {line}: {len(cells)} cells, but the header (line {header_line}) "
                f"has {len(header)}. Quote any cell that holds the separator."
            )
    padded = [cells + [""] * (len(header) - len(cells)) for _, cells in body]
    used = [i for i, name in enumerate(header) if name or any(row[i] for row in padded)]
    header, *padded = [[row[i] for i in used] for row in (header, *padded)]
    return Sheet(path, header, header_line, [line for line, _ in body], padded)


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        cell = printable(cell) if isinstance(cell, str) else cell
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([map(inert, row) for row in rows])
    return text.getvalue()
