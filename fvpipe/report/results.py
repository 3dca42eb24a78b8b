"""The numbers of a report, read from finished runs."""

import csv
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from fvpipe.experiments.details import Outcomes
from fvpipe.report.grid import Exhibit
from fvpipe.report.planning import PlannedCell


@dataclass(frozen=True)
class Cell:
    plan: PlannedCell
    records: list[dict[str, Any]]  # one per run, as `train --json` prints it
    paper: float | None

    @cached_property
    def values(self) -> list[float]:
        return [r[self.plan.metric] for r in self.records if r.get(self.plan.metric) is not None]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    @property
    def dataset(self) -> str:
        return self.plan.experiment.dataset.title

    @property
    def address(self) -> str:
        """As conclusions.toml writes it."""
        return " | ".join(filter(None, [" ".join(self.plan.row), self.plan.column]))


@dataclass(frozen=True)
class Table:
    exhibit: Exhibit
    cells: list[Cell]

    @cached_property
    def columns(self) -> list[str]:
        """A figure drops the x values that no data set can reach."""
        reached = self.cells
        if self.exhibit.kind == "curves":  # a baseline reaches every x, and does not count
            varied = [(r, c) for r, c, options in self.exhibit.cells() if "vary" in options]
            reached = [c for c in reached if c.values and (c.plan.row, c.plan.column) in varied]
        names = {cell.plan.column for cell in reached} or {c.plan.column for c in self.cells}
        return [name for name in dict.fromkeys(c.plan.column for c in self.cells) if name in names]

    @cached_property
    def rows(self) -> list[tuple[tuple[str, ...], list[Cell]]]:
        """Each row's labels, the data set first, and its cells."""
        rows: dict[tuple[str, ...], list[Cell]] = {}
        for cell in self.cells:
            if cell.plan.column in self.columns:
                key = (cell.plan.experiment.dataset.name, cell.dataset, *cell.plan.row)
                rows.setdefault(key, []).append(cell)
        return [(key[1:], cells) for key, cells in rows.items()]

    @property
    def headers(self) -> list[str]:
        return ["Data set", *self.exhibit.row_headers]

    @property
    def notes(self) -> list[str]:
        """Why cells are missing, and any features that stand in for the paper's."""
        notes = []
        for cell in (cell for _, cells in self.rows for cell in cells):
            if cell.plan.missing:
                notes.append(f"Missing for {cell.dataset}: {cell.plan.missing}")
            elif (name := cell.records[0]["features"]) not in ("4k", "64k", *cell.plan.row):
                notes.append(f'{cell.dataset} uses the features "{name}" in place of 64K.')
        return list(dict.fromkeys(notes))


@dataclass(frozen=True)
class Results:
    tables: list[Table]
    seeds: int

    @property
    def cells(self) -> list[Cell]:
        return [cell for table in self.tables for cell in table.cells]

    @property
    def caveats(self) -> list[str]:
        """How each data set differs from the paper's."""
        manifests = (cell.plan.experiment.dataset.manifest for cell in self.cells)
        notes = {
            m.title or m.name: m.note or "Not one of the paper's data sets." * (not m.paper)
            for m in manifests
        }
        return [f"{title}: {note}" for title, note in notes.items() if note]

    @property
    def legend(self) -> str:
        return (
            f"Figures are mean per-class accuracy in per cent unless marked, ± the standard "
            f"deviation over {self.seeds} seed(s) or the paper's repeats. "
            "The paper's figure is in brackets."
        )


def _published() -> dict[tuple[str, ...], float]:
    lines = (files("fvpipe.data") / "published.csv").read_text("utf-8").splitlines()
    return {tuple(row[:4]): float(row[4]) for row in csv.reader(lines[1:])}


def collect(exhibits: Sequence[Exhibit], plans: Sequence[PlannedCell], seeds: int) -> Results:
    published = _published()
    records: dict[tuple[str, str], dict[str, Any]] = {}

    def read(plan: PlannedCell) -> Cell:
        dataset, found = plan.experiment.dataset, []
        for planned in plan.runs:
            key = (dataset.name, planned.step.key)
            if key not in records:
                records[key] = plan.experiment.summary(planned) | {"key": planned.step.key}
            found.append(records[key])
            if plan.tree and plan.metric not in records[key]:
                records[key] |= Outcomes(dataset.classes, planned.step.file).hierarchical(
                    plan.tree.file
                )
        place = (plan.exhibit, dataset.manifest.paper, " ".join(plan.row), plan.column)
        return Cell(plan, found, published.get(place))

    cells = [read(plan) for plan in plans]
    return Results(
        [Table(e, [c for c in cells if c.plan.exhibit == e.name]) for e in exhibits], seeds
    )
