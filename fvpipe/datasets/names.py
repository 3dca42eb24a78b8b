"""Joining class names as people spell them: by name, never by position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from fvpipe.errors import FvpipeError, listing, nearest_hint
from fvpipe.files.sheets import Sheet

CLASS_HEADERS = (
    *("class", "class name", "classes", "class names", "class label", "name", "names"),
    *("label", "labels", "label name", "category", "category name", "species", "breed", "animal"),
    *("common name", "taxon"),
)
NUMBER_HEADERS = ("class id", "label id", "category id", "species id", "class index", "id")
SUMMARY_ROW = re.compile(
    r"(grand |sub ?|column )?(totals?|sum|average|avg|mean|median)|all|gesamt|summe"
)
# A sign that ends a word or starts a number is part of the name: A+, C#, -1, <5.
SIGN = re.compile(r"((?<=[^\W_])[-+#*]+(?![-+#*\w])|(?<!\w)[-+<>≤≥](?=\d))")
NOT_ALPHANUMERIC = re.compile(r"[\W_]")
LEADING_NUMBER = re.compile(r"(\d+|n\d{8})[\s._):-]+(?=[^\W\d_])")  # or ImageNet's synset


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().replace("\u2212", "-").strip()


def _space_unless_meant(char: re.Match[str]) -> str:
    """Marks (M) are the vowels of many scripts; other symbols (So) are such as ♀ and ♂."""
    return char[0] if unicodedata.category(char[0]).startswith(("M", "So")) else " "


def name_key(name: str) -> str:
    """`001.Black_footed_Albatross` and `black-footed albatross` both give the same words."""
    folded = re.sub(r"^\d+\.(?=\D)", "", _folded(name))
    parts = SIGN.split(folded)
    parts[::2] = (NOT_ALPHANUMERIC.sub(_space_unless_meant, part) for part in parts[::2])
    return " ".join("".join(parts).split()) or folded


def split_number(name: str) -> tuple[str, str]:
    """A name's leading number without its zeros (or ""), and the rest."""
    numbered = LEADING_NUMBER.match(name.strip())
    return (
        (numbered[1].lstrip("0") or "0", name.strip()[numbered.end() :]) if numbered else ("", name)
    )


def _loose_key(name: str) -> str:
    """Also blind to a leading number, to spaces between letters, and to 003 or 3.0 for 3."""
    if whole := re.fullmatch(r"0*(\d+)(\.0+)?", name):
        return whole[1]
    return re.sub(r"(?<!\d) | (?!\d)", "", name_key(split_number(name)[1]))


class NameIndex:
    """Finds a name as it is spelt or, failing that, in the nearest spelling that means the same."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: index for index, name in enumerate(names)}
        self._by_key: dict[str, list[int]] = defaultdict(list)
        self._by_loose_key: dict[str, list[int]] = defaultdict(list)

    def matches(self, name: str) -> list[int]:
        if name in self._exact:
            return [self._exact[name]]
        if not self._by_key:
            for each, index in self._exact.items():
                self._by_key[name_key(each)].append(index)
                self._by_loose_key[_loose_key(each)].append(index)
        number = split_number(name)[0]
        for found in self._by_key.get(name_key(name)), self._by_loose_key.get(_loose_key(name)):
            # "10 euro" may be "euro", but it is never "20 euro".
            numbers = {index: split_number(self.names[index])[0] for index in found or ()}
            if fitting := [
                i for i, other in numbers.items() if not number or other in ("", number)
            ]:
                return fitting
        return []

    def find(self, name: str, place: str) -> int | None:
        matches = self.matches(name)
        if len(matches) > 1:
            choices = listing(self.names[index] for index in matches)
            raise FvpipeError(f'{place}: "{name}" could be any of {choices}. Spell it exactly.')
        return matches[0] if matches else None

    def require(self, name: str, place: str, kind: str = "class") -> int:
        index = self.find(name, place)
        if index is None:
            raise FvpipeError(f'{place}: no {kind} "{name}".{nearest_hint(name, self.names)}')
        return index


def count_named(classes: Sequence[str], cells: Sequence[str]) -> int:
    """How many of `classes` are among `cells`."""
    index = NameIndex([cell for cell in cells if 0 < len(cell) < 200])
    return sum(bool(index.matches(name)) for name in classes)


def class_column(sheet: Sheet, classes: Sequence[str] = ()) -> int:
    """The column that names the most of `classes`; of equals, the one with the likeliest header."""
    headed = sheet.find_all(*CLASS_HEADERS)
    first_row = sheet.row(0) if len(sheet) else []
    worded = [column for column, cell in enumerate(first_row) if re.search(r"[^\W\deE]", cell)]
    # Row numbers are taken for class numbers only where nothing else names the classes.
    candidates = [*headed, *worded[:3], *worded[-1:]] or [0]
    if classes:
        candidates += sheet.find_all(*NUMBER_HEADERS)
        candidates += [0] * (not headed and bool(sheet.header[0]))
        sample = classes[:: len(classes) // 200 + 1]
        if len(set(candidates)) == 1:
            return candidates[0]
        return max(dict.fromkeys(candidates), key=lambda c: count_named(sample, sheet.cells(c)))
    return next((c for c in candidates if c in headed and c in worded), candidates[0])


def is_summary(name: str) -> bool:
    return not name or bool(SUMMARY_ROW.fullmatch(name_key(name)))


def match_rows(sheet: Sheet, classes: Sequence[str]) -> dict[str, int]:
    """The row of each of `classes`, then of the sheet's other classes in name order."""
    column = class_column(sheet, classes)
    names, index = sheet.column(column), NameIndex(classes)
    spelt = set(names)
    rows: dict[int | tuple[str, str], int] = {}  # by class number, or by name if it has no images
    for row, name in enumerate(names):
        key = (name_key(name), split_number(name)[0])
        # "euro" is a class of its own beside a row for "10 euro", but "Euro" repeats "euro".
        rivals = [classes[match] for match in index.matches(name)]
        is_other = all(rival in spelt and name_key(rival) != key[0] for rival in rivals)
        found = None if is_other else index.find(name, sheet.place(row))
        if found is None and is_summary(name):
            continue
        first = rows.setdefault(key if found is None else found, row)
        if first != row:
            raise FvpipeError(
                f'{sheet.place(row)}: class "{name}" is repeated; '
                f'line {sheet.lines[first]} has "{names[first]}".'
            )
    others = sorted(key for key in rows if isinstance(key, tuple))
    if missing := [name for number, name in enumerate(classes) if number not in rows]:
        for row in sorted(rows[key] for key in others)[:200]:
            if hint := nearest_hint(names[row], missing[:200]):
                raise FvpipeError(f'{sheet.place(row)}: no images for class "{names[row]}".{hint}')
        raise FvpipeError(
            f"{sheet.path} has no row for {listing(missing)}. Add one per class. The names were "
            f"read from column {column + 1}, which has {listing(names, 3) or 'none'}."
        )
    matched = {name: rows[number] for number, name in enumerate(classes)}
    return matched | {names[rows[key]]: rows[key] for key in others}
