"""Numbers as spreadsheets write them: 1234.5, 1.234,5, 1 234,5, 50%, yes."""

import re
import unicodedata
from collections.abc import Sequence

LIMIT = 1e15  # squares and sums stay finite in float32
TRUTH = dict.fromkeys(("yes", "y", "true", "t"), 1.0) | dict.fromkeys(
    ("no", "n", "false", "f"), 0.0
)
OTHER_MARK = {".": ",", ",": "."}
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # decimals, or thousands
SPACED_THOUSANDS = re.compile(r"(?<=\d)[ \xa0\u202f\u2009'\u2019](?=\d{3}(?!\d))")
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}(?:[{other}]\d*)?")
    for mark, other in OTHER_MARK.items()
}


def decimal_marks(rows: Sequence[str]) -> set[str]:
    """The marks that some cell proves to be decimal. Each row's cells are joined by NUL."""

    def is_proved(mark: str, other: str) -> bool:
        doubtful = rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}(?!\d|[eE])"
        as_decimal = re.compile(rf"(?:^|\0)(?!{doubtful})[^\0{mark}]*[{mark}][^\0.,]+(?:\0|$)")
        other_groups = re.compile(rf"[{other}]\d{{3}}[{other}]\d{{3}}")
        return any(
            (mark in row and as_decimal.search(row)) or (other in row and other_groups.search(row))
            for row in rows
        )

    return {mark for mark, other in OTHER_MARK.items() if is_proved(mark, other)}


def to_number(cell: str, decimal_mark: str = ".") -> float:
    """`decimal_mark` settles 1.200 and 1,200; "" refuses them. A ValueError gives the cause."""
    if cell.casefold() in TRUTH:
        return TRUTH[cell.casefold()]
    text = re.sub(r"[\uff01-\uff5e]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    text = text.replace("\u2212", "-").removeprefix("'").removesuffix("%").strip()
    text = SPACED_THOUSANDS.sub("", text)
    if either := EITHER_MARK.fullmatch(text):
        if not decimal_mark:
            raise ValueError(
                f'is "{cell}", whose "{either[1]}" may mark decimals or thousands. '
                "Write thousands with no mark, and decimals with a fourth digit."
            )
        text = text.replace(OTHER_MARK[decimal_mark], "")
    elif mark := next((mark for mark in GROUPED if GROUPED[mark].fullmatch(text)), None):
        text = text.replace(mark, "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = LIMIT
    if not abs(value) < LIMIT or "_" in text:
        raise ValueError(
            f'is "{cell:.60}", not a number.' if cell else "is empty. Give a number (0 for absent)."
        )
    return value / 100 if cell.endswith("%") else value


def is_number(cell: str) -> bool:
    """Written with digits: `yes` is a word here."""
    try:
        to_number(cell)
    except ValueError:
        return False
    return cell.casefold() not in TRUTH
