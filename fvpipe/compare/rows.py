"""A comparison's rows and cells, once they are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fvpipe.arrays import Vector
from fvpipe.compare.measures import CALIBRATED
from fvpipe.datasets.dataset import Dataset
from fvpipe.evaluation.significance import Estimate, against_best


def value_text(value: Any) -> str:
    """As the command line reads it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass
class Cell:
    command: str = ""  # recomputes it
    settings: dict[str, Any] = field(default_factory=dict)
    estimate: Estimate | None = None
    missing: str = ""  # why there is no estimate
    chance: float | None = None
    p_value: float | None = None  # against the best of its column; None if it has no rival
    best: bool = False

    @property
    def mean(self) -> float | None:
        return self.estimate.mean if self.estimate else None

    @property
    def interval(self) -> float | None:
        return self.estimate.interval if self.estimate else None

    @property
    def by_seed(self) -> list[float]:
        return self.estimate.by_seed.tolist() if self.estimate else []

    @property
    def sd(self) -> float | None:
        return float(np.std(self.by_seed, ddof=1)) if self.by_seed[1:] else None

    def record(self) -> dict[str, Any]:
        names = "mean interval sd by_seed chance best p_value missing command settings"
        return {name: getattr(self, name) for name in names.split()}


@dataclass
class Row:
    dataset: Dataset
    method: str
    features: str
    swept: dict[str, Any] = field(default_factory=dict)
    cells: dict[str, Cell] = field(default_factory=dict)  # by measure
    trade_off: Vector | None = None  # seen accuracy at each of UNSEEN_ACCURACIES
    epochs: dict[str, list[Any]] = field(default_factory=dict)  # by task: each seed's curve
    notices: list[str] = field(default_factory=list)

    def label(self, among: Sequence["Row"], without: str = "") -> str:
        """Enough to tell it from the other rows of its data set."""
        kinds = {row.features for row in among if row.dataset is self.dataset and row.features}
        swept = (f"{k}={value_text(v)}" for k, v in self.swept.items() if k != without)
        return ", ".join(filter(None, [self.method, self.features * (len(kinds) > 1), *swept]))

    def record(self) -> dict[str, Any]:
        """As `compare --json` prints it."""
        names = {"dataset": self.dataset.name, "title": self.dataset.title}
        names |= {"split": self.dataset.split, "method": self.method, "features": self.features}
        means = dict.fromkeys(("zero_shot", *CALIBRATED))
        means |= {name: cell.mean for name, cell in self.cells.items()}
        cells = {name: cell.record() for name, cell in self.cells.items()}
        return {**names, "swept": self.swept, **means, "cells": cells}


def by_dataset(rows: Sequence[Row]) -> list[list[Row]]:
    names = dict.fromkeys(row.dataset.name for row in rows)
    return [[row for row in rows if row.dataset.name == name] for name in names]


def mark_the_best(rows: Sequence[Row]) -> None:
    """In each column of each data set."""
    for group in by_dataset(rows):
        for measure in group[0].cells:
            cells = [cell for row in group if (cell := row.cells[measure]).estimate]
            estimates = [cell.estimate for cell in cells if cell.estimate]
            if len(cells) > 1:
                highest = max(each.mean for each in estimates)
                for cell, p_value in zip(cells, against_best(estimates), strict=True):
                    cell.best, cell.p_value = cell.mean == highest, p_value
