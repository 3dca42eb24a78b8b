"""The numbers of a report, read from finished runs."""

import csv
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib.resources import files
from typing import Any

import numpy as np

from fvpipe.embeddings.transform import binarise
from fvpipe.report.cells import Cell, DataSet, Measured, Results, Strip, Table
from fvpipe.report.gallery import clear_attributes
from fvpipe.report.grid import Exhibit
from fvpipe.report.planning import PlannedCell

Records = dict[tuple[str, str], dict[str, Any]]  # by data set and key


def published() -> dict[tuple[str, ...], float]:
    """The paper's figures, by exhibit, data set, row and column."""
    lines = (files("fvpipe.data") / "published.csv").read_text("utf-8").splitlines()
    return {tuple(row[:4]): float(row[4]) for row in csv.reader(lines[1:])}


def _describe(plan: PlannedCell, features: str | None) -> DataSet:
    dataset = plan.stage.dataset
    return DataSet(
        name=dataset.name,
        title=dataset.title,
        paper=dataset.manifest.paper,
        note=dataset.manifest.note,
        features=features or dataset.manifest.default_features,
        split=dataset.split,
        images=len(dataset.paths),
        classes=len(dataset.classes),
        unseen=int(dataset.labelling.unseen.sum()),
        skipped=dataset.skipped,
        fingerprint=plan.stage.stages.fingerprint,
    )


def _records(plan: PlannedCell, known: Records) -> list[dict[str, Any]]:
    dataset, records = plan.stage.dataset, []
    for result in plan.runs:
        key = (dataset.name, result.step.key)
        if key not in known:
            known[key] = result.record() | {"key": result.step.key, "cells": []}
        if plan.tree and plan.metric not in known[key]:
            known[key] |= result.hierarchical(plan.tree.file)
        records.append(known[key])
    return records


def _cell(plan: PlannedCell, known: Records, paper: float | None) -> Cell:
    name, metric, records = plan.stage.dataset.name, plan.metric, _records(plan, known)
    cell = Cell(name, plan.row, plan.column, metric, missing=plan.missing, paper=paper)
    for record in records:
        record["cells"].append(f"{plan.exhibit}: {cell.address}")
    if not (values := tuple(r[metric] for r in records if r.get(metric) is not None)):
        return cell
    first, mean = records[0], sum(values) / len(values)
    binomial = math.sqrt(abs(mean * (100 - mean)) / max(first["n_test"], 1))
    return replace(
        cell,
        values=values,
        features=first["features"],
        chance={"class_accuracy": first.get("chance"), "attribute_auc": 50}.get(metric),
        error=first.get(f"{metric}_se", binomial),
        chosen=first["chosen"],
    )


def _strips(plan: PlannedCell) -> list[Strip]:
    """Of the attributes that are worth showing, from the highest AUC to the lowest."""
    dataset = plan.stage.dataset
    assert dataset.attributes is not None
    arrays = plan.runs[0].step.file.read("attributes/").arrays
    areas, top_images = arrays["attributes/auc"], arrays["attributes/top_images"]
    values, labels = dataset.attributes.values, dataset.labelling.labels
    present, tested = binarise(values), np.unique(labels[dataset.labelling.unseen[labels]])
    shown = clear_attributes(values[tested], present[tested], np.flatnonzero(~np.isnan(areas)))
    return [
        Strip(
            dataset.attributes.names[a],
            float(areas[a]),
            dataset.image_files(top_images[a]),
            present[labels[top_images[a]], a].tolist(),
            values[labels[top_images[a]], a].tolist(),
        )
        for a in sorted(shown, key=lambda a: -areas[a])
    ]


def collect(
    exhibits: Sequence[Exhibit], plans: Sequence[PlannedCell], features: str | None
) -> Results:
    """`features` are those that the user asked for in place of 64k."""
    papers, tables = published(), []
    known: Records = {}
    for exhibit in exhibits:
        cells, strips = [], {}
        datasets: dict[str, DataSet] = {}
        for plan in (each for each in plans if each.exhibit == exhibit.name):
            if (name := plan.stage.dataset.name) not in datasets:
                datasets[name] = _describe(plan, features)
            place = (exhibit.name, datasets[name].paper, " ".join(plan.row), plan.column)
            cells.append(_cell(plan, known, papers.get(place)))
            if exhibit.kind == "gallery" and cells[-1].values:
                strips[datasets[name].title] = _strips(plan)
        measured = Measured(date.today().isoformat(), tuple(datasets.values()), tuple(cells))
        tables.append(Table(exhibit, measured, strips))
    return Results(tables, list(known.values()))
