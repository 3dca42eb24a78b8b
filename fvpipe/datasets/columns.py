"""Telling a table's data from its row numbers, ids, remarks and totals."""

import re
from collections.abc import Sequence

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.datasets.paths import IMAGE_NAME
from fvpipe.files.numerals import TRUTH, is_number
from fvpipe.files.sheets import JOINT, Sheet

# These are matched against a header's words, in lower case.
NEVER_MEASURED = re.compile(
    r"(.* )?(id|ids|uid|uuid|wnid)|(class|label|row|image|category)(id|no|idx)|#|№|unnamed 0( \d)?"
    r"|description|notes?|remarks?|comments?|(grand |row )?(totals?|sum)"
    r"|(n|num|number of|no of) (images|photos|samples)|image count"
)
TEXT = re.compile(r"(.* )?(names?|url|link|source|synset|text|descriptions?|notes?|comments?)")
COUNTER = re.compile(
    r"((class|label|row|species|category|item|serial|s|sl|sr|lfd) ?)?"
    r"(no|nr|num|number|nummer|index|idx|code|key)|row|rownames?|serial|label|class|target"
)
ROW_NAMES = ("", "X", "...1", "Row", "Var1", "V1", "level_0")  # as R, MATLAB and pandas head them


def _words(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd])", " ", header)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or header


def is_run(cells: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2... or 1, 2, 3..., in any order."""
    if not all(re.fullmatch(r"\d{1,9}(\.0)?", cell) for cell in cells):
        return False
    numbers = sorted(int(float(cell)) for cell in cells)
    return numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def measured_columns(sheet: Sheet, named: int | None) -> list[int]:
    """All but the column that names the rows, and those that count them or remark on them."""

    def is_measured(column: int) -> bool:
        header = sheet.header[column]
        words, leads = _words(header), column < (named or 0) or column == 0
        if column == named or NEVER_MEASURED.fullmatch(words) or (leads and not header):
            return False
        if TEXT.fullmatch(words):
            return any(is_number(cell) or cell.casefold() in TRUTH for cell in sheet.cells(column))
        if COUNTER.fullmatch(words) or (column == 0 and header in ROW_NAMES):
            cells = sheet.cells(column)
            measures = (re.fullmatch(r"-.*|.*[.,]\d*[1-9].*", cell) for cell in cells)
            return len(set(cells)) < len(cells) or any(measures)
        return not (leads and column < 3 and len(sheet) > 2 and is_run(sheet.cells(column)))

    return [column for column in range(len(sheet.header)) if is_measured(column)]


def without_remarks(sheet: Sheet) -> Sheet:
    """A table with a row per image, less its footnotes and totals."""

    def is_remark(text: str) -> bool:
        first, _, rest = text.strip(JOINT).partition(JOINT)
        if not rest:
            return " " in first and not IMAGE_NAME.fullmatch(first)
        is_total = text.startswith(first) and first.casefold() in ("total", "totals", "sum")
        return is_total and all(map(is_number, filter(None, rest.split(JOINT))))

    if len(sheet.header) == 1:
        return sheet
    return sheet.only([row for row, text in enumerate(sheet.joined) if not is_remark(text)])


def last_is_total(values: Matrix) -> bool:
    """Whether the last row is the sum of the others, whatever it is called."""
    if len(values) < 3 or values.shape[1] < 2:
        return False
    parts, last = values[:-1], values[-1]
    adds_up = np.allclose(parts.sum(axis=0, dtype=np.float64), last, rtol=1e-3)
    return bool(adds_up and last.max() > parts.max())
