"""What was run: the data, the settings that validation chose, versions and time."""

import platform
from datetime import date
from importlib.metadata import version
from typing import Any

from fvpipe import __version__
from fvpipe.experiments.experiment import Experiment
from fvpipe.report.results import Results

LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "h5py")


def _describe(experiment: Experiment) -> dict[str, Any]:
    dataset = experiment.dataset
    return {
        "title": dataset.title,
        "split": dataset.split,
        "images": len(dataset.paths),
        "classes": len(dataset.classes),
        "unseen": int(dataset.labelling.unseen.sum()),
        "skipped": list(dataset.skipped),
        "fingerprint": experiment.stages.fingerprint,
    }


def provenance(results: Results) -> dict[str, Any]:
    import cv2

    runs: dict[str, dict[str, Any]] = {}
    for cell in results.cells:
        for record in cell.records:
            run = runs.setdefault(record["key"], record | {"cells": []})
            run["cells"].append(f"{cell.plan.exhibit}: {cell.address}")
    experiments = dict.fromkeys(cell.plan.experiment for cell in results.cells)
    versions = {
        "fvpipe": __version__,
        "Python": platform.python_version(),
        "OpenCV": cv2.__version__,
    }
    return {
        "date": date.today().isoformat(),
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "datasets": [_describe(experiment) for experiment in experiments],
        "seconds": sum(run["seconds"] for run in runs.values()),
        "runs": list(runs.values()),
    }
