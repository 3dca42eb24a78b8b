"""For methods that live elsewhere: the splits go out without test labels, and scores come back."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix, slices
from fvpipe.cache.contents import content_digest
from fvpipe.cache.step import Step
from fvpipe.compare.measures import UNCALIBRATED, Task
from fvpipe.compare.planning import Subject, options_for
from fvpipe.compare.results import Outcome, fill, outcome_of
from fvpipe.compare.rows import Cell, Row
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.vectors import numpy_errors, read_mat
from fvpipe.errors import FvpipeError, MissingInput, listing
from fvpipe.evaluation.metrics import predictions
from fvpipe.evaluation.splits import Split
from fvpipe.files.records import Record, Streamed, write_record
from fvpipe.selection.run import Run
from fvpipe.stages.embed import embedding_table

log = logging.getLogger(__name__)
AS_GIVEN = "Predictions are scored as they are given: any calibration is their own."


def _run_and_split(subject: Subject, task: Task, options: dict[str, Any]) -> tuple[Run, Split]:
    """Those of seed 0."""
    subject.require(task)
    options = options_for(task, options) | {"protocol": task.protocol, "shots": task.shots}
    run = subject.stage.declare(method="ridge", **options)
    split, *others = run.protocol.splits(subject.stage.dataset.labelling)
    if others:
        raise MissingInput(f"The {run.protocol.name} protocol has many splits; a file holds one.")
    return run, split


def _test_order(dataset: Dataset, split: Split) -> Indices:
    """Images are listed class by class, so they are shuffled, alike in every version of NumPy."""
    names = (b"%d %s" % (row, os.fsencode(dataset.paths[row])) for row in split.test)
    return np.argsort([hashlib.sha256(name).hexdigest() for name in names])


class Export:
    """A file for each task, since one task's training labels may be another's test labels."""

    def __init__(self, subject: Subject, tasks: Sequence[Task], options: dict[str, Any]) -> None:
        stage, self.dataset = subject.stage, subject.stage.dataset
        self.splits = {task.name: _run_and_split(subject, task, options) for task in tasks}
        run = next(iter(self.splits.values()))[0]
        self.features = stage.stages.features(run.features)
        sources = stage.embed.sources(run, run.sources).values()
        self.embedding, *others = (step for variants in sources for step in variants.values())
        if others:
            raise FvpipeError("--export holds one class embedding: name one, and one --dims.")

    @property
    def steps(self) -> list[Step]:
        return [*self.features.shards, self.embedding]

    def _vectors(self, rows: Indices) -> Streamed:
        blocks = (self.features.vectors[rows[part]] for part in slices(len(rows), 128))
        return Streamed((len(rows), self.features.size), blocks)

    def write(self, folder: Path) -> None:
        dataset = self.dataset
        for name, (run, split) in self.splits.items():
            _, *classes = embedding_table(self.embedding.file, run, dataset)
            arrays = {
                "X_train": self._vectors(split.train),
                "y_train": dataset.labelling.labels[split.train],
                "X_test": self._vectors(split.test[_test_order(dataset, split)]),
                "class_embeddings": np.array([row[1:] for row in classes], np.float32),
                "classes": dataset.classes,
                "candidates": split.candidates,
            }
            for held in split.validation[:1]:
                arrays |= {f"validation_{k}": getattr(held, k) for k in ("train", "test")}
            facts = {"dataset": dataset.name, "split": dataset.split, "features": run.features}
            write_record(folder / f"{name}.h5", "split", Record(facts, arrays), attributes=facts)
            log.info("Wrote %s.", folder / f"{name}.h5")


def _read_arrays(path: Path, names: Sequence[str]) -> dict[str, Any]:
    """Those of the `names` that the file holds."""
    if path.suffix.lower() == ".mat":
        return {k: np.asarray(v) for k, v in read_mat(path, optional=tuple(names)).items()}
    if not zipfile.is_zipfile(path):
        raise FvpipeError(
            f'{path} is no .npz or .mat file. Write it as np.savez("theirs", {names[0]}=scores).'
        )
    with numpy_errors(path), np.load(path, allow_pickle=False) as arrays:
        return {name: arrays[name] for name in names if name in arrays}


def _as_scores(values: Any, split: Split, n_classes: int, place: str) -> tuple[Matrix, bool]:
    """(n_runs, n_test, n_candidates), and whether they were scores or only class numbers."""
    n_test, shape = len(split.test), values.shape
    are_scores = shape[-2:] == (n_test, n_classes) and len(shape) < 4
    are_classes = shape[-1:] == (n_test,) and len(shape) < 3
    if values.dtype.kind not in "fiub" or not values.size or not (are_scores or are_classes):
        raise FvpipeError(
            f"{place} has shape {shape} of {values.dtype}. It needs {n_test} x {n_classes} scores, "
            f"or {n_test} class numbers, in the order of the exported X_test."
        )
    if are_scores:
        with np.errstate(over="ignore"):
            scores = as_matrix(values.reshape(-1, n_test, n_classes)[..., split.candidates])
        if not np.isfinite(scores).all():
            raise FvpipeError(f"{place} has scores that are NaN or infinite.")
        return scores, True
    if len(wrong := np.setdiff1d(values, split.candidates)):
        raise FvpipeError(
            f"{place} names class {wrong[0]}, which is not among the exported `candidates`. "
            "Classes count from 0."
        )
    return as_matrix(values.reshape(-1, n_test, 1) == split.candidates), False


def _outcomes(task: Task, split: Split, dataset: Dataset, values: Any, place: str) -> list[Outcome]:
    if not len(split.test) or len(split.candidates) < 2:
        return []
    runs, are_scores = _as_scores(values, split, len(dataset.classes), place)
    y, outcomes = dataset.labelling.y, []
    for scores in map(split.checked, runs[:, np.argsort(_test_order(dataset, split))]):
        test = y[split.test, 0], predictions(scores, split.truth(y))[1]
        outcomes.append(outcome_of(task, split, y, *test, scores if are_scores else None))
        for name in UNCALIBRATED[:3]:
            outcomes[-1].estimates.pop(name, None)
    return outcomes


def score_predictions(path: Path, subject: Subject, tasks: Sequence[Task]) -> Row:
    """A row, named after the file, from its array for each task."""
    dataset, names = subject.stage.dataset, [task.name for task in tasks]
    row, arrays = Row(dataset, path.stem, ""), _read_arrays(path, names)
    if not arrays:
        raise FvpipeError(
            f"{path} has no array named after a protocol of this run: {listing(names)}."
        )
    for task in tasks:
        settings = {"dataset": dataset.name, "split": dataset.split, "protocol": task.protocol}
        settings |= {"predictions": str(path), "digest": content_digest(str(path))}
        blank, outcomes = Cell(subject.command(task, {"predictions": path}), settings), []
        blank.missing = f'{path.name} has no array "{task.name}".'
        if task.name in arrays:
            split, place = _run_and_split(subject, task, {})[1], f"{path}: {task.name}"
            outcomes = _outcomes(task, split, dataset, arrays[task.name], place)
            blank.missing = AS_GIVEN if outcomes and outcomes[0].estimates else ""
        fill(row, task, outcomes, blank)
    return row
