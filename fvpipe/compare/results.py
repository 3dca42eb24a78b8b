"""Cells from finished runs, or from the scores of a method that ran elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector
from fvpipe.compare import measures
from fvpipe.compare.measures import CALIBRATED, UNCALIBRATED, Task
from fvpipe.compare.planning import PlannedRow, Runs
from fvpipe.compare.rows import Cell, Row
from fvpipe.evaluation.metrics import predictions
from fvpipe.evaluation.significance import Estimate
from fvpipe.evaluation.splits import Split
from fvpipe.stages.result import Result

NO_ACCURACY = "An accuracy needs test images, and two or more classes to choose from."
ONE_SIDED = "It needs test images of both seen and unseen classes."


@dataclass
class Outcome:
    """Of one seed."""

    estimates: dict[str, Estimate] = field(default_factory=dict)  # by measure
    chance: float | None = None
    trade_off: Vector | None = None


def outcome_of(
    task: Task, split: Split, y: Indices, labels: Indices, credit: Vector, scores: Matrix | None
) -> Outcome:
    """`credit` is each test image's. The generalized protocol's `scores` have had no offset."""
    if split.seen is None:
        return Outcome({task.name: measures.accuracy(labels, credit)}, split.chance)
    truth = split.truth(y)
    if len(set(is_seen := split.seen[truth.labels])) < 2:
        return Outcome()
    names, curve, found = list(CALIBRATED), None, measures.both_sides(labels, credit, is_seen)
    if scores is not None:
        area, curve = measures.trade_off(scores, truth, split.seen)
        found += [*measures.both_sides(labels, predictions(scores, truth)[1], is_seen), area]
        names += UNCALIBRATED
    return Outcome(dict(zip(names, found, strict=True)), split.chance, curve)


def fill(row: Row, task: Task, outcomes: Sequence[Outcome], blank: Cell) -> None:
    """Enter the task's cells. `blank` has their command, their settings and why any is missing."""
    first = outcomes[0] if outcomes else Outcome()
    for name in task.measures:
        cell = row.cells[name] = Cell(blank.command, blank.settings)
        if name in first.estimates:
            cell.estimate = Estimate.over_seeds([each.estimates[name] for each in outcomes])
            cell.chance = None if name == "area" else first.chance
        else:
            cell.missing = blank.missing or (ONE_SIDED if task.measures[1:] else NO_ACCURACY)
    if first.trade_off is not None:
        row.trade_off = np.mean([each.trade_off for each in outcomes], axis=0)  # type: ignore[arg-type]


def _outcome(task: Task, result: Result) -> Outcome:
    dataset, wanted = result.stages.dataset, ("test/", *["scores/0"] * bool(task.measures[1:]))
    arrays = result.step.file.read(wanted).arrays
    if "test/labels" not in arrays:
        return Outcome()
    split = result.run.protocol.splits(dataset.labelling)[0]
    test = arrays["test/labels"], arrays["test/credit"], arrays.get("scores/0")
    return outcome_of(task, split, dataset.labelling.y, *test)


def _settings(row: Row, runs: Runs, facts: list[dict[str, Any]]) -> dict[str, Any]:
    """What was asked for, and what each seed's validation chose."""
    settings: dict[str, Any] = {"dataset": row.dataset.name, "split": row.dataset.split}
    settings |= runs.options | {k: v for k, v in vars(runs.task).items() if v}
    if not runs.results:
        return settings
    first = runs.results[0]
    if code := getattr(first.run.learner, "user_code", None):
        settings["source"] = {name: file.digest for name, file in code.files}
    seeds = [
        {"seed": result.run.seed, "key": result.step.key, "chosen": result.record()["chosen"]}
        | {name: each[name] for name in ("choices", "seen_offset", "seconds") if name in each}
        for result, each in zip(runs.results, facts, strict=True)
    ]
    return settings | {"fingerprint": first.stages.fingerprint, "runs": seeds}


def collect(planned: PlannedRow) -> Row:
    """Its steps must be built."""
    row = planned.row
    for runs in planned.runs:
        facts = [result.step.file.facts() for result in runs.results]
        curves = [[choice.pop("curve", None) for choice in each["choices"]] for each in facts]
        row.epochs[runs.task.name] = [curve for curve, *others in curves if curve and not others]
        row.notices += [notice for each in facts for notice in each["notices"]]
        outcomes = [_outcome(runs.task, result) for result in runs.results]
        blank = Cell(runs.command, _settings(row, runs, facts), missing=runs.missing)
        fill(row, runs.task, outcomes, blank)
    return row
