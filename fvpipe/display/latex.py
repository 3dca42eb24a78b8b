"""Tables and figures as LaTeX floats that fit an `article`. Users' text stays text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from fvpipe.display.tables import Entry, TextTable
from fvpipe.errors import printable

SPECIAL = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "±": r"$\pm$", "Φ": r"$\Phi$", "†": r"$^\dagger$", "‡": r"$^\ddagger$",
    "\n": " ",
}  # fmt: skip
# What pdflatex can set with no package, once accents are taken off their letters.
PLAIN = re.compile(
    r"[ -~\t]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"
    r"|[ßøØæÆœŒłŁ\u2013\u2014\u2018\u2019“”]"
)
# An article's line holds about so many characters at each size, and its page so many lines.
SIZES = {r"\small": 72, r"\footnotesize": 78, r"\scriptsize": 90}
MOST_LINES = 42
LABEL_WIDTH = 18


def _character(char: str) -> str:
    if char in SPECIAL:
        return SPECIAL[char]
    if PLAIN.fullmatch(unicodedata.normalize("NFD", char)) and not "\u017f" < char < "\u2013":
        return char
    return rf"\ifdefined\Umathchar {char}\else(U+{ord(char):04X})\fi{{}}"  # XeTeX and LuaTeX can


def latex_text(text: str) -> str:
    text = unicodedata.normalize("NFC", printable(text))
    return re.sub("-(?=-)", "-{}", "".join(map(_character, text)))


def _prose(text: str) -> str:
    """A word too long for a line, such as a path, may break."""
    words = (textwrap.wrap(word, 12) if len(word) > 24 else [word] for word in text.split())
    return " ".join(r"\allowbreak{}".join(map(latex_text, pieces)) for pieces in words)


def _lines(item: str | Entry, width: int | None) -> list[str]:
    """A cell's lines of plain text. With a `width`, it is stacked to be narrow."""
    if isinstance(item, str):
        return textwrap.wrap(item, width or 60) or [""]
    mean, spread, published = item.parts
    ours = mean + spread.replace(" ", "")
    return [ours, published][: 1 + bool(published)] if width else [f"{ours} {published}".strip()]


def _stack(lines: Sequence[str], align: str, position: str = "t") -> str:
    if len(lines) == 1:
        return lines[0]
    return (
        rf"\begin{{tabular}}[{position}]{{@{{}}{align}@{{}}}}"
        + r"\\".join(lines)
        + r"\end{tabular}"
    )


def _cell(item: str | Entry, lines: list[str], align: str, position: str) -> str:
    first, *rest = map(latex_text, lines)
    if isinstance(item, Entry) and item.best:
        mean = latex_text(item.parts[0])
        first = rf"\textbf{{{mean}}}{first.removeprefix(mean)}"
    return _stack([first, *rest], align, position)


def _layout(table: TextTable) -> tuple[str, list[list[list[str]]]]:
    """The roomiest size and stacking that fit, and the lines of each cell, headers first."""
    skip = int(table.grouped)
    for size, width in ((r"\small", None), *((size, LABEL_WIDTH) for size in SIZES)):
        headers = [textwrap.wrap(h, 9 if width else 60, break_long_words=False) or [""]
                   for h in table.headers[skip:]]  # fmt: skip
        grid = [headers, *([_lines(item, width) for item in row[skip:]] for row in table.rows)]
        widths = [max(len(line) for cell in column for line in cell)
                  for column in zip(*grid, strict=True)]  # fmt: skip
        if sum(widths) + 2 * len(widths) <= SIZES[size]:
            break
    return size, grid


def _pages(table: TextTable, grid: list[list[list[str]]], aligns: list[str]) -> Iterator[list[str]]:
    """The rows in LaTeX, cut where a float would outgrow its page."""
    page: list[str] = []
    n_lines = 0
    n_prose = sum(len(text) // 60 + 1 for text in (table.title + table.caption, *table.notes))
    room = max(MOST_LINES - n_prose, MOST_LINES // 4)
    rows = zip(table.rows, grid, strict=True)
    for group, members in groupby(rows, lambda pair: pair[0][0] if table.grouped else ""):
        title = textwrap.wrap(str(group), 40)
        for index, (row, cells) in enumerate(members):
            if page and n_lines + max(map(len, cells)) > room:
                yield page
                page, n_lines = [], 0
            if title and (index == 0 or not page):
                text = _stack([rf"\emph{{{latex_text(line)}}}" for line in title], "l")
                page.append(rf"\multicolumn{{{len(cells)}}}{{@{{}}l}}{{{text}}} \\")
                n_lines += len(title)
            columns = zip(row[table.grouped :], cells, aligns, strict=True)
            page.append(" & ".join(_cell(*column, "t") for column in columns) + r" \\")
            n_lines += max(map(len, cells))
    yield page


def _caption(table: TextTable, kind: str) -> str:
    text = _prose(f"{table.title}. {table.caption}")
    return rf"\caption{{{text}}}\label{{{kind}:{table.name}}}"


def _notes(table: TextTable) -> list[str]:
    notes = [rf"{_prose(note)}\par" for note in table.notes]
    return [r"\par\smallskip{\footnotesize\raggedright", *notes, "}"] if notes else []


def as_latex(table: TextTable) -> str:
    """Labelled `tab:NAME`. Only a table that stacking cannot fit needs a package: graphicx."""
    size, (headers, *grid) = _layout(table)
    aligns = ["r" if numeric else "l" for numeric in table.numeric[table.grouped :]]
    header = " & ".join(_cell("", *pair, "b") for pair in zip(headers, aligns, strict=True))
    pages, lines = list(_pages(table, grid, aligns)), []
    for rows in pages:
        continued = rf"\addtocounter{{table}}{{-1}}\caption[]{{{_prose(table.title)}, continued.}}"
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            r"{\sloppy" + (_caption(table, "tab") if rows is pages[0] else continued) + "}",
            rf"\smallskip\sbox0{{{size}\setlength{{\tabcolsep}}{{3.5pt}}%",
            rf"\begin{{tabular}}{{@{{}}{''.join(aligns)}@{{}}}}",
            *(r"\hline\noalign{\smallskip}", header + r" \\", r"\hline\noalign{\smallskip}"),
            *rows,
            r"\hline",
            r"\end{tabular}}%",
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            *(_notes(table) if rows is pages[-1] else []),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def as_latex_figure(table: TextTable) -> str:
    """NAME.pdf, from beside this file, under the table's title. Labelled `fig:NAME`."""
    include = r"\includegraphics[width=\linewidth,height=0.65\textheight,keepaspectratio]"
    beside = rf"\CurrentFilePath/{table.name}.pdf"
    lines = [
        r"% Needs \usepackage{graphicx}.",
        r"\begin{figure}[htbp]",
        r"\centering\providecommand{\CurrentFilePath}{}",
        rf"\IfFileExists{{{beside}}}",
        rf"  {{{include}{{{beside}}}}}",
        rf"  {{{include}{{{table.name}.pdf}}}}",
        r"{\sloppy" + _caption(table, "fig") + "}",
        *_notes(table),
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"
