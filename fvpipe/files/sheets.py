"""CSV, TSV and xlsx tables, as people really save them."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.errors import FvpipeError, listing, printable
from fvpipe.files.numerals import EITHER_MARK, LIMIT, decimal_marks, is_number, to_number

MAX_BYTES = 500 * 10**6
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".json", ".jsonl", ".xml", ".zip")
TOP_ROWS = 50  # where the separator and the header are looked for
JOINT = "\0"  # between a row's cells: a string for each cell takes ten times the memory
ESCAPED_TEXT = re.compile(r"""'([-=+@].*)|="(.*)"$""", re.S)  # by `to_csv`, or for Excel
Rows = list[tuple[int, str]]  # line numbers, with the joined cells


def header_key(name: str) -> str:
    """`File name`, `file_name` and `FileName` are one header."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def _unescaped(cell: str) -> str:
    escaped = cell[:1] in "'=" and ESCAPED_TEXT.match(cell)
    return escaped[1] or escaped[2] if escaped else cell


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    header_line: int
    lines: list[int]
    joined: list[str]  # each row's cells, as many as the header's, joined by JOINT
    separator: str = ","

    def __len__(self) -> int:
        return len(self.joined)

    def row(self, index: int) -> list[str]:
        return self.joined[index].split(JOINT)

    def place(self, row: int | None = None) -> str:
        """Of a row, or of the header."""
        return f"{self.path}, line {self.header_line if row is None else self.lines[row]}"

    def find_all(self, *names: str) -> list[int]:
        """The columns headed by `names`, in their order, in any case and punctuation."""
        keys = list(map(header_key, self.header))
        wanted = dict.fromkeys(map(header_key, names))
        return [column for name in wanted for column, key in enumerate(keys) if key == name]

    def find(self, *names: str) -> int | None:
        return next(iter(self.find_all(*names)), None)

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise FvpipeError(
                f'{self.place()}: the header needs a column "{names[0]}"; '
                f"it has: {listing(self.header)}."
            )
        return column

    def cells(self, index: int) -> list[str]:
        return [_unescaped(row.split(JOINT, index + 1)[index]) for row in self.joined]

    def column(self, index: int) -> list[str]:
        """Its cells, none of which may be empty."""
        cells = self.cells(index)
        if "" in cells:
            name = self.header[index] or f"column {index + 1}"
            raise FvpipeError(f'{self.place(cells.index(""))}: "{name}" is empty.')
        return cells

    def only(self, rows: Sequence[int]) -> "Sheet":
        lines, joined = [self.lines[row] for row in rows], [self.joined[row] for row in rows]
        return replace(self, lines=lines, joined=joined)

    def headed(self, header: list[str]) -> "Sheet":
        """For a table without a header, whose first row was taken for one."""
        joined = [JOINT.join(self.header), *self.joined]
        return replace(self, header=header, lines=[self.header_line, *self.lines], joined=joined)

    def transposed(self) -> "Sheet":
        columns = zip(self.header, *map(self.row, range(len(self))), strict=True)
        header, *joined = map(JOINT.join, columns)
        lines = [self.header_line] * len(joined)
        return replace(self, header=header.split(JOINT), lines=lines, joined=joined)

    def numbers(self, columns: Sequence[int]) -> Matrix:
        if not self.joined or not columns:
            return np.empty((len(self), len(columns)), np.float32)
        # Semicolons go with decimal commas, so a point there may mark thousands.
        semicolons = self.separator == ";"
        if not (semicolons and any("." in row for row in self.joined)):
            with suppress(ValueError):
                return _plain_numbers(self.joined, columns)
        split = (row.split(JOINT) for row in self.joined)
        texts = [JOINT.join([cells[column] for column in columns]) for cells in split]
        marks = decimal_marks(texts)
        mark = marks.pop() if len(marks) == 1 else ""
        if mark and not any(("." if mark == "," else ",") in text for text in texts):
            with suppress(ValueError):
                return _plain_numbers((t.replace(",", ".") for t in texts), range(len(columns)))
        points_are_decimal = not marks and not mark and not semicolons

        @lru_cache(100_000)
        def number(cell: str) -> float:
            return to_number(cell, "." if points_are_decimal and "." in cell else mark)

        values = np.empty((len(self), len(columns)), np.float32)
        for row, text in enumerate(texts):
            found: list[float] = []
            try:
                found.extend(map(number, text.split(JOINT)))
            except ValueError as cause:
                column = columns[len(found)]
                name = self.header[column] or f"column {column + 1}"
                raise FvpipeError(f'{self.place(row)}: "{name}" {cause}') from None
            values[row] = found
        return values


def _plain_numbers(rows: Iterable[str], columns: Sequence[int]) -> Matrix:
    padded = (row or "empty" for row in rows)  # loadtxt would skip an empty row
    values = np.loadtxt(padded, np.float32, None, JOINT, usecols=columns, ndmin=2)
    if not -LIMIT < values.min() <= values.max() < LIMIT:
        raise ValueError("not finite")
    return values


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise FvpipeError(f"{path} holds {size / 1e6:.0f} MB; the limit for a table is 500 MB.")


@contextmanager
def _open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    try:
        _check_size(path, path.stat().st_size)
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        with path.open("rb") as raw:
            valid = (line.decode(errors="ignore").encode() == line for line in raw)
            line = next((number for number, ok in enumerate(valid, 1) if not ok), 1)
        raise FvpipeError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise FvpipeError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    with _open_text(path) as file:
        return file.read()


def _separator(top: list[str], headers: Collection[str]) -> str:
    """The separator that splits the most lines alike; the comma last, as it may be a decimal."""

    def split(separator: str) -> list[list[str]]:
        lines = (line.strip(" \n") + "\n" for line in top)
        return [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]

    def agreement(separator: str) -> tuple[float, int]:
        rows = split(separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        alike = max(widths.values(), default=0) / max(len(rows), 1)
        known = max((_n_known(row, headers) for row in rows if len(row) > 1), default=0)
        return (alike if alike > 0.25 or known else 0), known

    scores = {separator: agreement(separator) for separator in "\t;|,"}
    best = max(scores, key=lambda each: (scores[each][1] > 0, scores[each][0]))
    if scores[best][0]:
        return best
    # Spaces separate the cells of R's and MATLAB's tables, but not a column of names in words.
    alike, known = agreement(" ")
    coded = all(re.search(r'[\d"]', line) for line in top[1:] if line.strip())
    return " " if known > 1 or (coded and alike >= 1 - 1.5 / max(len(split(" ")), 2)) else JOINT


def _joined(cells: Iterable[str]) -> str:
    return JOINT.join(map(str.strip, cells)).rstrip(JOINT)


def _text_rows(path: Path, headers: Collection[str]) -> tuple[Rows, str]:
    def checked(lines: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if JOINT in line:
                raise FvpipeError(f"{path}, line {number}: not UTF-8 text. Save it as UTF-8.")
            yield line

    csv.field_size_limit(MAX_BYTES)
    with _open_text(path) as file:
        lines = checked(file)
        top: list[str] = []
        while (
            len(top) < TOP_ROWS and sum(map(len, top[5:])) < 200_000 and (text := next(lines, ""))
        ):
            top.append(text)
        separator = _separator(top, headers)
        # The added line comes back as an empty row unless a quotation mark was left open.
        reader = csv.reader(chain(top, lines, ["\n"]), delimiter=separator, skipinitialspace=True)
        rows, line = [], 1
        for cells in reader:
            rows.append((line, _joined(cells)))
            line = reader.line_num + 1
    if cells:
        raise FvpipeError(f"{path}, line {rows[-1][0]}: a quotation mark is never closed.")
    return rows, separator


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value).replace(JOINT, "")
    # A stored number is never in doubt, so it must not look like thousands.
    return text + "0" if isinstance(value, float) and EITHER_MARK.fullmatch(text) else text


def _workbook_rows(path: Path, headers: Collection[str]) -> Rows:
    """Of the first visible worksheet that holds a table, with one of `headers` if any has."""
    import openpyxl

    def rows(sheet: Any, most: int | None = None) -> Rows:
        sheet.reset_dimensions()  # some programs save a wrong extent
        values = islice(sheet.values, most)
        return list(enumerate((_joined(map(_cell_text, row)) for row in values), 1))

    def promise(sheet: Any) -> tuple[bool, bool, bool]:
        top = [text.strip(JOINT).split(JOINT) for _, text in rows(sheet, TOP_ROWS) if text]
        is_table = sum(len(cells) > 1 for cells in top) > 1
        return is_table, any(_n_known(cells, headers) for cells in top), bool(top)

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        load = partial(openpyxl.load_workbook, read_only=True, data_only=True)
        with warnings.catch_warnings(action="ignore"), closing(load(path)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return rows(max(visible, key=promise))
    except FvpipeError:
        raise
    except Exception as error:  # openpyxl passes on whatever zip, zlib and XML parsers raise
        cause = getattr(error, "strerror", None) or f"it is damaged, or not xlsx ({error})"
        raise FvpipeError(f"Cannot read the workbook {path}: {cause}.") from error


def _n_known(cells: Iterable[str], headers: Collection[str]) -> int:
    return sum(header_key(cell) in headers for cell in islice(cells, 200) if len(cell) < 50)


def _header_at(rows: Rows, headers: Collection[str]) -> tuple[int, bool]:
    """The header's index, and whether it lacks a cell over the rows' names, as R writes it."""
    widths = Counter(text.count(JOINT) + 1 for _, text in rows if JOINT in text)
    width = max(widths, key=lambda each: (widths[each], each), default=1)
    top = [text.split(JOINT) for _, text in rows[:TOP_ROWS]]
    wide = [index for index, cells in enumerate(top) if len(cells) >= width]
    if not wide:
        return next(i for i, (_, text) in enumerate(rows) if text.count(JOINT) + 1 >= width), False
    first = wide[0]

    def has_numbers(index: int) -> bool:
        return any(map(is_number, top[index][:200]))

    def could_head(index: int) -> bool:
        """More than a row of data that ends in such a word as "animal"."""
        cells = list(filter(None, top[index]))
        return not has_numbers(index) and _n_known(cells[:1] + cells, headers) > 1

    candidates = [first, *filter(could_head, wide[1:6] if width > 1 else ())]
    start = max(candidates, key=lambda index: _n_known(top[index], headers))
    if _n_known(top[start], headers) or not first or "" in top[first - 1]:
        return start, False
    above = top[first - 1]
    if len(above) == width - 1 and (has_numbers(first) or _n_known(above, headers)):
        return first - 1, True
    return (first - 1, False) if len(above) > 1 and _n_known(above, headers) else (first, False)


def read_sheet(path: Path, headers: Collection[str] = ("class",)) -> Sheet:
    """Blank rows, empty columns, title lines and repeats of the header are passed over.

    `headers` are names that the header may hold: they tell it from a title or a cover sheet.
    """
    headers, suffix = set(map(header_key, headers)), path.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise FvpipeError(f"{path}: {suffix} files are not read. Save the table as CSV or xlsx.")
    if suffix in WORKBOOKS:
        rows, separator = _workbook_rows(path, headers), ","
    else:
        rows, separator = _text_rows(path, headers)
    rows = [(line, text) for line, text in rows if text and not text.startswith("```")]
    if not rows:
        raise FvpipeError(f"{path} is empty. It needs a header, and rows below it.")
    start, lacks_corner = _header_at(rows, headers)
    header_line, head = rows[start]
    repeat = head if JOINT in head and _n_known(head.split(JOINT), headers) else None
    body = [(line, text) for line, text in rows[start + 1 :] if text != repeat]
    header = [""] * lacks_corner + [_unescaped(cell) for cell in head.split(JOINT)]
    joined = []
    for line, text in body:
        if (n_missing := len(header) - text.count(JOINT) - 1) < 0:
            raise FvpipeError(
                f"{path}, line {line}: {len(header) - n_missing} cells, but the header (line "
                f"{header_line}) has {len(header)}. Quote any cell that holds the separator."
            )
        joined.append(text + JOINT * n_missing)
    sheet = Sheet(path, header, header_line, [line for line, _ in body], joined, separator)
    return _without_empty_columns(sheet)


def _without_empty_columns(sheet: Sheet) -> Sheet:
    empty = {column for column, name in enumerate(sheet.header) if not name}
    for cells in map(sheet.row, range(len(sheet))):
        if not (empty := {column for column in empty if not cells[column]}):
            return sheet
    used = [column for column in range(len(sheet.header)) if column not in empty]
    rows = map(sheet.row, range(len(sheet)))
    joined = [JOINT.join([cells[column] for column in used]) for cells in rows]
    return replace(sheet, header=[sheet.header[column] for column in used], joined=joined)


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Control characters are spelt out, and what would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = printable(cell)
        return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
