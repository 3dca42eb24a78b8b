"""Figures from other papers, for the data sets and splits that they were measured on."""

import csv
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from fvpipe.compare.measures import CALIBRATED
from fvpipe.datasets.dataset import Dataset

MEASURES = ("zero_shot", *CALIBRATED)


@dataclass(frozen=True)
class Published:
    dataset: Dataset  # ours, which it stands beside
    method: str
    features: str
    source: str
    images: str  # the title of the data set that it used
    figures: dict[str, float]  # by measure

    @property
    def other_images(self) -> bool:
        return self.images != self.dataset.title or bool(self.dataset.skipped)

    def record(self) -> dict[str, Any]:
        names = {"dataset": self.dataset.name, "title": self.images, "split": self.dataset.split}
        names |= {"method": self.method, "features": self.features, "published": self.source}
        return names | {"other_images": self.other_images} | dict.fromkeys(MEASURES) | self.figures


def published_beside(dataset: Dataset) -> list[Published]:
    lines = (files("fvpipe.data") / "benchmarks.csv").read_text("utf-8").splitlines()
    found = []
    for line in csv.DictReader(lines):
        if (line["dataset"], line["split"]) == (dataset.manifest.paper, dataset.split):
            ending = "" if line["calibrated"] == "yes" else "_uncalibrated"
            figures = {
                name + ending * (name in CALIBRATED): float(line[name])
                for name in MEASURES
                if line[name]
            }
            names = {key: line[key] for key in ("method", "features", "source", "images")}
            found.append(Published(dataset, figures=figures, **names))
    return found
