"""A table as terminal text, Markdown, CSV and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable

from tabulate import tabulate

from fvpipe.files.sheets import to_csv
from fvpipe.report.conclusions import RULE, judge
from fvpipe.report.planning import TREE_METRICS
from fvpipe.report.results import Cell, Results, Table

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "±": r"$\pm$", "Φ": r"$\Phi$", "\n": " ",
}  # fmt: skip
VERDICT_HEADERS = ["Data set", "Conclusion", "Verdict", "Gap", "Noise"]


def number(cell: Cell, value: float | None) -> str:
    return "" if value is None else f"{value:.{2 if cell.plan.metric in TREE_METRICS else 1}f}"


def cell_text(cell: Cell) -> str:
    ours = "missing" if cell.plan.missing else number(cell, cell.mean) or "n/a"
    spread = "" if cell.spread is None else f" ± {number(cell, cell.spread)}"
    return ours + spread + ("" if cell.paper is None else f" ({cell.paper})")


def _grid(table: Table) -> list[list[str]]:
    rows = [[*labels, *map(cell_text, cells)] for labels, cells in table.rows]
    return [[*table.headers, *table.columns], *rows]


def _format(grid: list[list[str]], style: str, escape: Callable[[str], str] = str) -> str:
    header, *rows = [[escape(text) for text in row] for row in grid]
    return tabulate(rows, header, style, disable_numparse=True)


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")


def _latex_text(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def _footnotes(table: Table, results: Results) -> list[str]:
    return [f"{table.exhibit.caption} {results.legend}", *results.caveats, *table.notes]


def as_markdown(table: Table, results: Results) -> str:
    body = _format(_grid(table), "github", _markdown_text)
    notes = map(_markdown_text, _footnotes(table, results))
    return "\n\n".join([f"## {table.exhibit.heading}", body, *notes]) + "\n"


def as_latex(table: Table, results: Results) -> str:
    caption = _latex_text(" ".join([f"{table.exhibit.title}.", *_footnotes(table, results)]))
    body = _format(_grid(table), "latex_raw", _latex_text)
    return f"\\begin{{table}}\n\\centering\n{body}\n\\caption{{{caption}}}\n\\end{{table}}\n"


def as_csv(table: Table, results: Results) -> str:
    """Three numeric columns for each of the table's: the mean, its deviation and the paper's."""
    parts = ("", " sd", " paper")
    rows: list[list[object]] = [
        [*table.headers, *(c + p for c in table.columns for p in parts), "Note"]
    ]
    for labels, cells in table.rows:
        values = [value for cell in cells for value in (cell.mean, cell.spread, cell.paper)]
        note = " ".join(dict.fromkeys(cell.plan.missing for cell in cells if cell.plan.missing))
        rows.append([*labels, *("" if v is None else round(v, 2) for v in values), note])
    return to_csv(rows)


def _verdict_grid(results: Results) -> list[list[str]]:
    rows = [
        [v.dataset, v.conclusion.text, v.outcome, f"{v.gap:+.2f}", f"{v.noise:.2f}"]
        for v in judge(results)
    ]
    return [VERDICT_HEADERS, *rows]


def conclusions_markdown(results: Results) -> str:
    body = _format(_verdict_grid(results), "github", _markdown_text)
    return f"## The paper's conclusions\n\n{body}\n\n{RULE}\n"


def terminal_report(results: Results) -> str:
    blocks = [
        "\n".join([table.exhibit.heading, _format(_grid(table), "simple"), *table.notes])
        for table in results.tables
    ]
    if len(verdicts := _verdict_grid(results)) > 1:
        blocks.append(f"The paper's conclusions\n{_format(verdicts, 'simple')}")
    return "\n\n".join([*blocks, "\n".join([results.legend, *results.caveats])])
