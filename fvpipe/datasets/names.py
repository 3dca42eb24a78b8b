"""Joining class names as people spell them: by name, never by position."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from fvpipe.errors import FvpipeError, listing, nearest_hint
from fvpipe.files.sheets import Sheet

SUMMARY_ROWS = (
    "total",
    "totals",
    "grand total",
    "sum",
    "average",
    "mean",
)  # unless they have images


def name_key(name: str) -> str:
    """`001.Black_footed_Albatross` and `black-footed albatross` both give the same words."""
    folded = re.sub(r"^\d+\.(?=\D)", "", unicodedata.normalize("NFKC", name).casefold())
    # Marks (M) are the vowels of many scripts.
    kept = (char if unicodedata.category(char)[0] in "LNM" else " " for char in folded)
    return " ".join("".join(kept).split()) or folded


class NameIndex:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = {name: index for index, name in enumerate(names)}
        self._by_key: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            self._by_key[name_key(name)].append(index)

    def find(self, name: str, place: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        matches = self._by_key.get(name_key(name), [])
        if len(matches) > 1:
            choices = listing(self.names[index] for index in matches)
            raise FvpipeError(f'{place}: "{name}" could be any of {choices}. Spell it exactly.')
        return matches[0] if matches else None

    def require(self, name: str, place: str, kind: str = "class") -> int:
        index = self.find(name, place)
        if index is None:
            raise FvpipeError(f'{place}: no {kind} "{name}".{nearest_hint(name, self.names)}')
        return index


def class_column(sheet: Sheet) -> int:
    return sheet.find("class", "class name", "class_name", "name") or 0


def match_rows(sheet: Sheet, classes: Sequence[str]) -> dict[str, int]:
    """The row of each of `classes`, then of the sheet's other classes in name order."""
    index = NameIndex(classes)
    names = sheet.column(class_column(sheet))
    rows: dict[int | str, int] = {}  # by class number, or by name for a class without images
    for row, name in enumerate(names):
        found = index.find(name, sheet.place(row))
        first = rows.setdefault(name_key(name) if found is None else found, row)
        if first != row:
            raise FvpipeError(
                f'{sheet.place(row)}: class "{name}" is repeated; '
                f'line {sheet.lines[first]} has "{names[first]}".'
            )
    others = sorted(key for key in rows if isinstance(key, str) and key not in SUMMARY_ROWS)
    missing = [name for number, name in enumerate(classes) if number not in rows]
    if missing:
        for row in sorted(rows[key] for key in others)[:200]:
            if hint := nearest_hint(names[row], missing):
                raise FvpipeError(f'{sheet.place(row)}: no images for class "{names[row]}".{hint}')
        raise FvpipeError(f"{sheet.path} has no row for {listing(missing)}. Add one per class.")
    matched = {name: rows[number] for number, name in enumerate(classes)}
    return matched | {names[rows[key]]: rows[key] for key in others}
