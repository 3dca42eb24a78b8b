"""runs.json: what was run, and enough of each table to keep it on the page of a later command."""

import json
import platform
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fvpipe import __version__
from fvpipe.report.cells import Measured, Results, Table
from fvpipe.report.grid import select_exhibits
from fvpipe.settings import from_table

LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "h5py")


def versions() -> dict[str, str]:
    import cv2

    own = {"fvpipe": __version__, "Python": platform.python_version(), "OpenCV": cv2.__version__}
    return own | {name: version(name) for name in LIBRARIES}


def provenance(results: Results) -> dict[str, Any]:
    return {
        "date": date.today().isoformat(),
        "versions": versions(),
        "datasets": [asdict(dataset) for dataset in results.datasets],
        "seconds": sum(run["seconds"] for run in results.runs),
        "runs": results.runs,
        "exhibits": {table.exhibit.name: asdict(table.measured) for table in results.tables},
    }


def with_earlier(results: Results, folder: Path) -> Results:
    """With the tables that earlier commands left in `folder`, while their files are there."""
    fresh, declared = {t.exhibit.name: t for t in results.tables}, select_exhibits([], True)
    runs = {(run["dataset"], run["key"]): dict(run) for run in results.runs}
    try:
        stored = json.loads((folder / "runs.json").read_bytes())
        kept = {
            e.name: Table(e, from_table(Measured, stored["exhibits"][e.name], e.name))
            for e in declared
            if e.name in stored["exhibits"].keys() - fresh and (folder / f"{e.name}.csv").exists()
        }
        for run in stored["runs"]:
            if cells := [cell for cell in run["cells"] if cell.partition(":")[0] in kept]:
                merged = runs.setdefault((run["dataset"], run["key"]), run | {"cells": []})
                merged["cells"] = [*merged["cells"], *cells]
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return results  # the page lists any files that it cannot show
    tables = kept | fresh
    return Results([tables[e.name] for e in declared if e.name in tables], list(runs.values()))
