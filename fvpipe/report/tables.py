"""A measured table in words: its labels, title, legend and notes."""

import re
from dataclasses import replace

from fvpipe.display.chance import chance_text
from fvpipe.display.tables import Entry, TextTable, as_csv, with_best
from fvpipe.report.cells import Cell, Table, features_title
from fvpipe.report.planning import TREE_METRICS

Row = tuple[tuple[str, ...], dict[str, Cell]]  # labels, the data set first; cells by column


def _stand_ins(table: Table) -> dict[str, str]:
    return {each.title: features_title(each.features) for each in table.measured.datasets}


def renamed(label: str, features: str) -> str:
    """The manifests say 64K for whichever features play that part."""
    return re.sub("(?i)^64k", lambda _: features_title(features), label)


def shown_rows(table: Table) -> list[Row]:
    """Labelled by the features really used. With 4K in place of 64K, twin cells appear once."""
    names, cells = set(_stand_ins(table).values()), table.measured.cells
    features = names.pop() if len(names) == 1 else "Main"
    reached = {cell.column for cell in cells}
    if table.exhibit.kind == "curves":  # drop an x that only a baseline reaches
        varied = [(row, x) for row, x, options in table.exhibit.cells() if "vary" in options]
        reached = {c.column for c in cells if c.values and (c.row, c.column) in varied} or reached
    rows: list[Row] = []
    for dataset in table.measured.datasets:
        own: dict[tuple[str, ...], dict[str, Cell]] = {}
        for cell in (c for c in table.cells_of(dataset).values() if c.column in reached):
            *labels, column = (renamed(label, features) for label in (*cell.row, cell.column))
            row = own.setdefault((dataset.title, *labels), {})
            if column not in row or (*labels, column) == (*cell.row, cell.column):
                row[column] = cell
        rows += own.items()
    return rows


def entry(cell: Cell) -> Entry:
    digits, blank = 2 if cell.metric in TREE_METRICS else 1, "missing" if cell.missing else "n/a"
    return Entry(cell.mean, cell.spread, cell.paper, digits, blank=blank, hint=cell.chosen)


def _entries(cells: dict[str, Cell], ranked: bool) -> list[Entry]:
    """Only cells of one measure compete for the best of a row."""
    entries = {column: entry(cell) for column, cell in cells.items()}
    for metric in {cell.metric for cell in cells.values()} if ranked else ():
        rivals = [column for column, cell in cells.items() if cell.metric == metric]
        entries |= zip(rivals, with_best([entries[column] for column in rivals]), strict=True)
    return list(entries.values())


def legend(cells: list[Cell]) -> str:
    """Of only what is there to be seen."""
    text = "Figures are mean per-class accuracy in per cent unless marked"
    if counts := sorted({len(cell.values) for cell in cells if cell.spread is not None}):
        text += f", ± the standard deviation over {' or '.join(map(str, counts))} runs"
    brackets = any(cell.paper is not None for cell in cells)
    return f"{text}." + " The published figure is in brackets." * brackets


def _chance(level: float, metric: str) -> str:
    if metric == "attribute_auc":
        return f"{level:.0f} for AUC"
    return f"{chance_text(level)} among {100 / level:.0f} classes"


def chance_levels(table: Table) -> str:
    sentences = []
    for dataset in table.measured.datasets:
        cells = table.cells_of(dataset).values()
        if levels := dict.fromkeys(_chance(c.chance, c.metric) for c in cells if c.chance):
            sentences.append(f"Chance on {dataset.title} is {' and '.join(levels)}.")
    return " ".join(sentences)


def _mean_aucs(rows: list[Row]) -> str:
    return " ".join(
        f"Over all attributes, the mean AUC on {title} is {cell.mean:.1f}."
        for (title, *_), cells in rows
        for cell in cells.values()
        if cell.values
    )


def _notes(table: Table, rows: list[Row]) -> list[str]:
    notes = [f"Missing for {labels[0]}: {cell.missing}"
             for labels, cells in rows for cell in cells.values() if cell.missing]  # fmt: skip
    if len(set((stand_ins := _stand_ins(table)).values())) > 1:
        each = ", ".join(f"{features} for {title}" for title, features in stand_ins.items())
        notes.append(f"The main features are {each}.")
    for (title, *_), cells in rows:
        for cell in cells.values():
            declared = features_title(cell.features).upper() in cell.address.upper().split()
            if cell.paper is not None and cell.values and cell.features != "64k" and not declared:
                notes.append(f"The paper used other features than those used here for {title}.")
    return list(dict.fromkeys(notes))


def text_table(table: Table) -> TextTable:
    exhibit, rows = table.exhibit, shown_rows(table)
    cells = [cell for _, row in rows for cell in row.values()]
    used = dict.fromkeys(features_title(cell.features) for cell in cells if cell.values)
    grid: list[list[str | Entry]] = [
        [*labels, *_entries(row, exhibit.kind == "table")] for labels, row in rows
    ]
    papers = dict.fromkeys(each.paper for each in table.measured.datasets)
    caption = [
        exhibit.caption,
        _mean_aucs(rows) if exhibit.kind == "gallery" else legend(cells),
        chance_levels(table),
    ]
    if any(isinstance(item, Entry) and item.best for row in grid for item in row):
        caption.append("The best of a row is bold.")
    return TextTable(
        name=exhibit.name,
        number=exhibit.number,
        title=exhibit.title + (f" ({' and '.join(used)} features)" if used else ""),
        headers=["Data set", *exhibit.row_headers, *rows[0][1]],
        rows=grid,
        caption=" ".join(filter(None, [*caption, *map(exhibit.on_published.get, papers)])),
        notes=_notes(table, rows),
        grouped=bool(exhibit.row_headers),
    )


def table_csv(table: Table) -> str:
    """With a last column that says why any cell of the row is missing."""
    text = text_table(table)
    reasons = (dict.fromkeys(c.missing for c in cells.values()) for _, cells in shown_rows(table))
    rows = [[*row, " ".join(why).strip()] for row, why in zip(text.rows, reasons, strict=True)]
    return as_csv(replace(text, headers=[*text.headers, "Note"], rows=rows), ("", " sd", " paper"))
