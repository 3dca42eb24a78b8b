"""From the cells of a report to the runs behind them. Equal runs are one step, so are shared."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fvpipe.cache.step import Step
from fvpipe.errors import FvpipeError, MissingInput
from fvpipe.report.grid import Exhibit
from fvpipe.stages.result import Result
from fvpipe.stages.runs import TrainStage
from fvpipe.stages.stages import Stages

log = logging.getLogger(__name__)
TREE_METRICS = ("hierarchical_loss", "error_distance")


@dataclass(frozen=True)
class PlannedCell:
    exhibit: str
    row: tuple[str, ...]
    column: str
    metric: str
    stage: TrainStage
    runs: list[Result] = field(default_factory=list)
    tree: Step | None = None
    missing: str = ""  # why there are no runs

    @property
    def steps(self) -> list[Step]:
        return [result.step for result in self.runs] + ([self.tree] if self.tree else [])


class Planner:
    def __init__(
        self, stages: Sequence[Stages], seeds: int, repeats: int | None, features: str | None
    ) -> None:
        self.seeds, self.repeats, self.features = seeds, repeats, features
        self.train_stages = []
        for each in stages:
            if each.dataset.manifest.zero_shot_protocol == "zero-shot":
                self.train_stages.append(TrainStage(each, many=True))
            else:
                log.info("%s is not in the paper; use `fvpipe train` for it.", each.dataset.title)
        if not self.train_stages:
            raise FvpipeError("None of these data sets follows the paper's protocols.")
        self._other_splits: dict[tuple[str, str], TrainStage] = {}

    def _on_split(self, stage: TrainStage, split: str | None) -> TrainStage:
        if split is None or split == stage.dataset.split:
            return stage
        key = (stage.dataset.name, split)
        if key not in self._other_splits:
            self._other_splits[key] = TrainStage(stage.stages.on_split(split), many=True)
        return self._other_splits[key]

    def _runs(self, stage: TrainStage, options: dict[str, Any]) -> list[Result]:
        """Seeds choose their own settings. Repeats and a figure's points reuse seed 0's."""
        x, varied, repeated = (options.pop(key, None) for key in ("x", "vary", "repeated"))
        n_tuned, n_runs = self.seeds, self.seeds
        if varied == "fraction" and x == 1:  # nothing is sampled: this is the table's cell
            repeated = False
        elif varied:
            options[varied], n_tuned = x, 1
        if repeated:
            n_runs = max(self.repeats or stage.dataset.manifest.repeats, self.seeds)
        if options.get("dims") == "attributes":
            options["dims"] = stage.n_attributes()
        options = {"method": "ale", "features": self.features} | options
        return [
            stage.plan(
                stage.declare(seed=seed, settings_seed=0 if seed >= n_tuned else None, **options)
            )
            for seed in range(n_runs)
        ]

    def _fill(self, cell: PlannedCell, options: dict[str, Any]) -> PlannedCell:
        try:
            stage = self._on_split(cell.stage, options.pop("split", None))
            runs, tree = self._runs(stage, options), None
            if runs[0].run.protocol.name != "full":
                stage.dataset.require_unseen_images()
            if cell.metric in TREE_METRICS:
                tree = stage.embed.steps("hierarchy", runs[0].run)[""]
        except MissingInput as error:
            return replace(cell, missing=str(error))
        return replace(cell, stage=stage, runs=runs, tree=tree)

    def plan(self, exhibits: Sequence[Exhibit]) -> list[PlannedCell]:
        cells = []
        for exhibit in exhibits:
            for stage in self.train_stages:
                for row, column, options in exhibit.cells():
                    metric = options.pop("metric", "class_accuracy")
                    cell = PlannedCell(exhibit.name, row, column, metric, stage)
                    cells.append(self._fill(cell, options))
        return cells
