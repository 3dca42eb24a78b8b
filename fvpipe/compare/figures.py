"""A comparison's plots. Importing this imports matplotlib, which is slow."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fvpipe.compare.measures import UNSEEN_ACCURACIES, Task, title_of
from fvpipe.compare.rows import Cell, Row, by_dataset, value_text
from fvpipe.display.plots import Panel, curves, render
from fvpipe.display.tables import TextTable

ACCURACY = "Mean accuracy per class (%)"
BARS = "Bars are one standard deviation over seeds."
Plot = tuple[TextTable, Callable[[], Any]]  # its name, title and caption, and what draws it


def _point(x: float, cell: Cell) -> list[tuple[float, float, float]]:
    return [] if cell.mean is None else [(x, cell.mean, cell.sd or 0)]


def _chance(rows: Sequence[Row], measure: str) -> float | None:
    return next(filter(None, (row.cells[measure].chance for row in rows)), None)


def _plot(name: str, title: str, caption: str, panels: list[Panel], *axes: Any) -> Iterator[Plot]:
    if panels := [panel for panel in panels if panel.curves]:
        yield TextTable(name, title, (), (), caption), partial(curves, panels, *axes)


def _sweep(rows: Sequence[Row], tasks: Sequence[Task], name: str) -> Iterator[Plot]:
    values = list(dict.fromkeys(row.swept[name] for row in rows if name in row.swept))
    numeric = all(type(value) in (int, float) for value in values)
    places = {value: value if numeric else index for index, value in enumerate(values)}
    ticks, panels = None if numeric else list(map(value_text, values)), []
    for group in by_dataset(rows):
        for measure in (task.headline for task in tasks):
            lines: dict[str, list[Any]] = defaultdict(list)
            for row in (row for row in group if name in row.swept):
                lines[row.label(rows, name)] += _point(places[row.swept[name]], row.cells[measure])
            drawn = {label: sorted(points) for label, points in lines.items() if points}
            title = f"{group[0].dataset.title}: {title_of(measure).lower()}"
            panels.append(Panel(title, drawn, _chance(group, measure), ticks))
    log_x = numeric and 0 < 10 * min(values) <= max(values)
    caption = f"Test accuracy at each value. Other settings are chosen on validation. {BARS}"
    yield from _plot("sweep", f"Accuracy by {name}", caption, panels, name, ACCURACY, log_x)


def _shots(rows: Sequence[Row], tasks: Sequence[Task]) -> Iterator[Plot]:
    counts, panels = {task.name: task.shots for task in tasks if task.shots}, []
    for group in by_dataset(rows) if len(counts) > 1 else ():
        lines = {
            row.label(rows): points
            for row in group
            if (points := [p for k, count in counts.items() for p in _point(count, row.cells[k])])
        }
        panels.append(Panel(group[0].dataset.title, lines, _chance(group, next(iter(counts)))))
    x_label = "Training images of each test class"
    yield from _plot("shots", "Accuracy by shots", BARS, panels, x_label, ACCURACY, True)


def _epochs(rows: Sequence[Row], tasks: Sequence[Task]) -> Iterator[Plot]:
    panels = []
    for group in by_dataset(rows):
        for task in tasks:
            lines: dict[str, list[Any]] = {}
            for row in (row for row in group if row.epochs.get(task.name)):
                seeds = list(map(dict, row.epochs[task.name]))
                shared = sorted(set(seeds[0]).intersection(*seeds))
                points = [(x, float(np.mean([each[x] for each in seeds])), 0.0) for x in shared]
                lines |= {row.label(rows): points} if points[1:] else {}
            title = f"{group[0].dataset.title}: {title_of(task.headline).lower()}"
            panels.append(Panel(title, lines, dense=True))
    caption = (
        "On held-out training images, at the settings that validation chose. Each curve is a mean "
        "over seeds, and ends where the first of them stopped."
    )
    title, y_label = "Validation accuracy by epoch", "Validation accuracy (%)"
    yield from _plot("epochs", title, caption, panels, "Epoch", y_label)


def _seen_unseen(rows: Sequence[Row]) -> Iterator[Plot]:
    panels = []
    for group in by_dataset(rows):
        lines, marks = {}, {}
        for row in group:
            if row.trade_off is not None:
                label, end = f"{row.label(rows)} ({row.cells['area'].mean:.1f})", row.trade_off > 0
                points = zip(UNSEEN_ACCURACIES, row.trade_off, np.zeros(len(end)), strict=True)
                lines[label] = list(points)[: end.sum() + 1]
                marks[label] = row.cells["unseen"].mean or 0, row.cells["seen"].mean or 0
        panels.append(Panel(group[0].dataset.title, lines, dense=True, marks=marks))
    caption = (
        "As the offset between seen and unseen classes varies; means over seeds. A marker shows "
        "the offset that validation chose. The legend gives the area under each curve, in per cent."
    )
    axes = "Unseen accuracy (%)", "Seen accuracy (%)"
    yield from _plot("seen-unseen", "Seen against unseen accuracy", caption, panels, *axes)


def draw(rows: Sequence[Row], tasks: Sequence[Task]) -> list[tuple[TextTable, dict[str, bytes]]]:
    """Each plot that has something to show, with its files by suffix."""
    swept = [name for row in rows for name in row.swept]
    plots = [*_seen_unseen(rows), *_shots(rows, tasks), *_epochs(rows, tasks)]
    plots[:0] = _sweep(rows, tasks, swept[0]) if swept else []
    return [(text, render(plot)) for text, plot in plots]
