"""A report's numbers as plain data, which runs.json can hold."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from fvpipe.files.images import ImageFile
from fvpipe.report.grid import Exhibit


def features_title(name: str) -> str:
    """As the paper writes them."""
    return name.upper() if name in ("4k", "64k") else name


@dataclass(frozen=True)
class DataSet:
    name: str
    title: str
    paper: str  # the paper's data set that it stands beside, if any
    note: str
    features: str  # those that play the part of the paper's 64K
    split: str
    images: int
    classes: int
    unseen: int
    skipped: tuple[str, ...]
    fingerprint: str

    @property
    def caveat(self) -> str:
        note = self.note or ("" if self.paper else "Not one of the paper's data sets.")
        return note and f"{self.title}: {note}"


@dataclass(frozen=True)
class Cell:
    dataset: str  # its name
    row: tuple[str, ...]
    column: str
    metric: str
    values: tuple[float, ...] = ()  # one for each run
    features: str = ""
    chance: float | None = None
    error: float = 0  # the standard error of a mean over this many test images
    chosen: str = ""  # by the first run's validation
    missing: str = ""  # why there are no runs
    paper: float | None = None

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    @property
    def address(self) -> str:
        """As the manifests write it."""
        return " | ".join(filter(None, [" ".join(self.row), self.column]))


@dataclass(frozen=True)
class Measured:
    """All that one command measured for one table or figure."""

    date: str
    datasets: tuple[DataSet, ...]
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Strip:
    """An attribute, and the test images that score highest for it."""

    attribute: str
    auc: float
    images: list[ImageFile]
    present: list[bool]  # in each image's class
    values: list[float]  # of each image's class


@dataclass(frozen=True)
class Table:
    exhibit: Exhibit
    measured: Measured
    strips: dict[str, list[Strip]] = field(default_factory=dict)  # a gallery's, by data set

    def cells_of(self, dataset: DataSet) -> dict[str, Cell]:
        """By address."""
        return {cell.address: cell for cell in self.measured.cells if cell.dataset == dataset.name}


@dataclass(frozen=True)
class Results:
    tables: list[Table]
    runs: list[dict[str, Any]]  # as `train --json` prints them, with the cells that they serve

    @property
    def datasets(self) -> list[DataSet]:
        """Each once. A data set that changed between two commands is here in both states."""
        found = (each for table in self.tables for each in table.measured.datasets)
        return list({(d.name, d.title, d.split, d.fingerprint): d for d in found}.values())
