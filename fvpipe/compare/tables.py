"""A comparison as tables for people, and as one CSV file of plain numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fvpipe.compare.measures import UNCALIBRATED, title_of
from fvpipe.compare.published import Published
from fvpipe.compare.rows import Cell, Row, by_dataset, value_text
from fvpipe.datasets.dataset import Dataset
from fvpipe.display.tables import Entry, TextTable, as_text, chance_entry
from fvpipe.errors import listing
from fvpipe.evaluation.significance import LEVEL
from fvpipe.files.sheets import to_csv

CLOSE, OTHER_IMAGES, EMPTY = "†", "‡", "–"  # noqa: RUF001
MEASURE = "Mean accuracy per class in per cent, ± half a 95% interval over classes and seeds."
GENERALIZED = (
    "Unseen and Seen are accuracies when all the classes are ranked together, with an offset "
    "between the two kinds that was chosen on validation."
)
NO_OFFSET = (
    "All the classes are ranked together, with no offset but any of a method's own. Area is "
    "that under the curve of seen against unseen accuracy, over all offsets."
)


def dataset_title(dataset: Dataset) -> str:
    return f"{dataset.title}, {dataset.split} split"


def _entry(cell: Cell) -> Entry:
    close = not cell.best and cell.p_value is not None and cell.p_value >= LEVEL
    hint = cell.missing or "By seed: " + ", ".join(f"{value:.1f}" for value in cell.by_seed)
    if cell.p_value is not None and not cell.best:
        hint += f". Against the best, p = {cell.p_value:.2g}"
    return Entry(
        cell.mean, cell.interval, best=cell.best, mark=CLOSE * close, blank=EMPTY, hint=hint
    )


def _notes(rows: Sequence[Row], published: Sequence[Published], names: Sequence[str]) -> list[str]:
    cells = [row.cells[name] for row in rows for name in names]
    notes = [f"{g[0].dataset.title}: {g[0].dataset.manifest.note}" for g in by_dataset(rows)
             if g[0].dataset.manifest.note]  # fmt: skip
    if any(cell.best for cell in cells):
        notes.append(
            f"Bold is the best of a column. {CLOSE} marks a figure that a paired test cannot tell "
            f"from the best, at {LEVEL:.0%} for the whole column."
        )
    if any(len(cell.by_seed) == 1 for cell in cells):
        notes.append("A figure from a single run has an interval over classes alone.")
    if any(row.swept for row in rows):
        notes.append("Swept values are shown on the test images, so the best of them flatters.")
    if published:
        notes.append(
            "Published figures used their own features and class embeddings, and are not tested."
        )
    for each in (each for each in published if each.other_images):
        notes.append(
            f"{OTHER_IMAGES} Measured on other images than ours: {each.images} as published."
        )
    reasons = defaultdict(list)
    several = len(by_dataset(rows)) > 1
    for row in rows:
        label = row.label(rows) + f" on {row.dataset.title}" * several
        for name in (name for name in names if row.cells[name].missing):
            reasons[row.cells[name].missing].append(label)
    notes += [f"Empty for {listing(dict.fromkeys(v), 4)}. {k}" for k, v in reasons.items()]
    return list(dict.fromkeys(notes))


def _table(
    name: str, title: str, caption: str, names: Sequence[str],
    rows: Sequence[Row], published: Sequence[Published],
) -> TextTable:  # fmt: skip
    swept = list(dict.fromkeys(key for row in rows for key in row.swept))
    published = [each for each in published if each.figures.keys() & names]
    lines: list[list[str | Entry]] = []
    for group in by_dataset(rows):
        dataset = group[0].dataset
        heading, gaps = dataset_title(dataset), [""] * len(swept)
        for row in group:
            values = (value_text(row.swept.get(key, "")) for key in swept)
            entries = (_entry(row.cells[measure]) for measure in names)
            lines.append([heading, row.method, row.features, *values, *entries])
        chances = [next(filter(None, (r.cells[m].chance for r in group)), None) for m in names]
        lines.append([heading, "chance", "", *gaps, *(chance_entry(each, "") for each in chances)])
        for each in (each for each in published if each.dataset is dataset):
            mark = OTHER_IMAGES * each.other_images
            entries = (Entry(each.figures.get(m), mark=mark, blank="") for m in names)
            lines.append([f"Published: {each.source}", each.method, each.features, *gaps, *entries])
    headers = ["Data set", "Method", "Features", *swept, *map(title_of, names)]
    alone = len({line[0] for line in lines}) == 1
    features = {each.features for each in (*rows, *published)}  # type: ignore[attr-defined]
    # What every row shares moves into the title.
    shared = {0: str(lines[0][0])} if alone else {}
    shared |= (
        {2: f"{features.pop()} features" * bool(rows[0].features)} if len(features) == 1 else {}
    )
    title = ": ".join(filter(None, [title, ", ".join(filter(None, shared.values()))]))
    headers = [header for column, header in enumerate(headers) if column not in shared]
    lines = [[item for column, item in enumerate(line) if column not in shared] for line in lines]
    n_seeds = max(len(row.cells[measure].by_seed) for row in rows for measure in names)
    caption = (
        f"{MEASURE} Means of {n_seeds} seeds. {caption}" if n_seeds > 1 else f"{MEASURE} {caption}"
    )
    notes = _notes(rows, published, names)
    return TextTable(name, title, headers, lines, caption.strip(), notes, grouped=not alone)


def text_tables(rows: Sequence[Row], published: Sequence[Published]) -> list[TextTable]:
    shots = [name for name in rows[0].cells if name.startswith("shots_")]
    plain = [name for name in rows[0].cells if name in UNCALIBRATED]
    main = [name for name in rows[0].cells if name not in (*shots, *plain)]
    kinds = [
        ("compare", "Accuracy", GENERALIZED * bool(plain), main),
        ("uncalibrated", "Without calibration", NO_OFFSET, plain),
        ("few-shot", "Few-shot accuracy", "A shot is a training image of each test class.", shots),
    ]
    return [_table(*kind, rows, published) for kind in kinds if kind[-1]]


def terminal_text(tables: Sequence[TextTable]) -> str:
    """Each note once."""
    notes = dict.fromkeys([MEASURE, *(note for table in tables for note in table.notes)])
    grids = (as_text(replace(table, notes=()), bold="*") for table in tables)
    return "\n\n".join([*grids, "\n".join(notes).replace("Bold is", "Stars mark")])


def as_numbers(rows: Sequence[Row], published: Sequence[Published]) -> str:
    """A line for each row, with the keys of its JSON record."""
    lines = []
    for row in rows:
        line = {k: v for k, v in row.record().items() if k not in ("swept", "cells")}
        line |= {f"swept_{name}": value_text(value) for name, value in row.swept.items()}
        for extra in ("interval", "sd", "p_value", "missing", "command"):
            line |= {f"{name}_{extra}": getattr(cell, extra) for name, cell in row.cells.items()}
        lines.append(line)
    lines += [each.record() for each in published]
    keys = list(dict.fromkeys(key for line in lines for key in line))
    return to_csv([keys, *([_rounded(line.get(key)) for key in keys] for line in lines)])


def _rounded(value: object) -> object:
    return float(f"{value:.5g}") if isinstance(value, float) else value
