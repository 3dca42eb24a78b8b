"""A table of labels and figures, as terminal text, Markdown and CSV. Users' text stays text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tabulate import tabulate

from fvpipe.display.chance import chance_digits
from fvpipe.errors import printable
from fvpipe.files.sheets import to_csv


@dataclass(frozen=True)
class Entry:
    """One figure: `mean ± spread (published)`."""

    mean: float | None
    spread: float | None = None
    published: float | None = None
    digits: int = 1
    best: bool = False  # set in bold
    mark: str = ""  # follows the figure, for a note to explain
    blank: str = "n/a"  # stands in for a mean of None
    hint: str = ""  # a page shows it under the pointer

    @property
    def parts(self) -> tuple[str, str, str]:
        """The three as text. The last two may be empty."""
        return (
            self.blank if self.mean is None else f"{self.mean:.{self.digits}f}{self.mark}",
            "" if self.spread is None else f"± {self.spread:.{self.digits}f}",
            "" if self.published is None else f"({self.published})",
        )


def chance_entry(level: float | None, blank: str = Entry.blank) -> Entry:
    return Entry(level, digits=chance_digits(level), blank=blank)


def with_best(entries: Sequence[Entry]) -> list[Entry]:
    """Marks the highest of two or more, and any that is printed the same."""
    shown = [None if each.mean is None else round(each.mean, each.digits) for each in entries]
    measured = [value for value in shown if value is not None]
    if len(set(measured)) < 2:
        return list(entries)
    return [
        replace(e, best=value == max(measured)) for e, value in zip(entries, shown, strict=True)
    ]


@dataclass(frozen=True)
class TextTable:
    name: str  # of its files, its LaTeX label and its place in a page
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str | Entry]]  # a column holds labels or entries, never both
    caption: str = ""
    notes: Sequence[str] = ()
    grouped: bool = False  # where width is scarce, the first column becomes headings between rows
    number: str = ""  # such as "Table 2"; LaTeX numbers its own

    @property
    def heading(self) -> str:
        return f"{self.number}. {self.title}" if self.number else self.title

    @property
    def entries(self) -> list[Entry]:
        return [item for row in self.rows for item in row if isinstance(item, Entry)]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds entries."""
        columns = range(len(self.headers))
        return [any(isinstance(row[column], Entry) for row in self.rows) for column in columns]


def _layout(table: TextTable, style: str, escape: Callable[[str], str], bold: str) -> str:
    def text(item: str | Entry) -> str:
        if isinstance(item, str):
            return escape(item)
        mean, *rest = map(escape, item.parts)
        return " ".join(filter(None, [bold + mean + bold if item.best else mean, *rest]))

    rows = [list(map(text, row)) for row in table.rows]
    return tabulate(rows, list(map(escape, table.headers)), style, disable_numparse=True)


def as_text(table: TextTable, bold: str = "") -> str:
    """For a terminal, without the caption. `bold` stands on both sides of the best."""
    return "\n".join([table.heading, _layout(table, "simple", printable, bold), *table.notes])


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text)).replace("\n", " ")


def as_markdown(table: TextTable) -> str:
    body = _layout(table, "github", markdown_text, "**")
    notes = map(markdown_text, filter(None, [table.caption, *table.notes]))
    return "\n\n".join([f"## {markdown_text(table.heading)}", body, *notes]) + "\n"


def as_csv(table: TextTable, suffixes: Sequence[str] = ("", " sd", " published")) -> str:
    """A column of entries becomes three of plain numbers, whose headers end in `suffixes`."""

    def cells(item: str | Entry) -> list[object]:
        if isinstance(item, str):
            return [item]
        values = item.mean, item.spread, item.published
        return ["" if v is None else round(v, max(item.digits, 2)) for v in values]

    columns = zip(table.headers, table.numeric, strict=True)
    header = [name + end for name, numeric in columns for end in (suffixes if numeric else [""])]
    return to_csv([header, *([cell for item in row for cell in cells(item)] for row in table.rows)])
