"""A wrapper that chooses any method's settings on validation splits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.errors import FvpipeError, notify
from fvpipe.evaluation.splits import Split
from fvpipe.methods.base import Grid, Settings
from fvpipe.methods.wrapper import Wrapper
from fvpipe.parts import fitted
from fvpipe.solvers.primal import Rows, as_rows

WIDENED = ("rate", "penalty", "class_penalty")
MAX_WIDENINGS = 2
Trial = tuple[Settings, float]


def _beyond_edges(grid: Grid, best: Settings) -> Settings:
    """The next value out, on each axis where the best value is at an end."""
    beyond = {}
    for name, values in grid.items():
        if name in WIDENED and len(values) > 1 and best[name] in (min(values), max(values)):
            # Counted in half decades (1, 3, 10, ...), as the grids are.
            ranked = sorted(values, reverse=best[name] == max(values))
            edge, inner = (2 * math.log10(value) for value in ranked[:2])
            step = math.copysign(max(round(abs(edge - inner)), 1), edge - inner)
            beyond[name] = float(f"{10 ** ((round(edge) + step) / 2):.1g}")
    return beyond


@dataclass(kw_only=True)
class Search(Wrapper):
    """A best value on an edge widens the grid. `fit` refits the best settings on all of X."""

    values: Grid = field(default_factory=dict)  # in place of the method's own
    validation: Sequence[Split] = ()
    best_params_: Settings = fitted()
    best_score_: float | None = fitted()
    curve_: tuple[tuple[float, float], ...] = fitted()  # (epoch, score) at the best settings

    def __post_init__(self) -> None:
        self.values = self.method.default_grid() | self.values

    @property
    def has_choices(self) -> bool:
        return any(len(each) > 1 for each in self.values.values()) or self._stops_early

    @property
    def _stops_early(self) -> bool:
        return 0 in self.values.get("epochs", ())

    def _trials(self, candidates: list[Settings], X: Rows, y: Indices, phi: Matrix) -> list[Trial]:
        scores = defaultdict(list)
        for split in self.validation:
            (train, test), method = split.rows(X), replace(self.method, novel=split.novel)
            training, judge = (
                (train, split.training_labels(y), phi),
                partial(split.judge, split.truth(y)),
            )
            for settings, score in method.explore(
                candidates, training, (test, split.candidates), judge
            ):
                scores[tuple(settings.items())].append(score)
        # An epoch counts only if every split reached it.
        whole = {key: each for key, each in scores.items() if len(each) == len(self.validation)}
        return [(dict(key), float(np.mean(each))) for key, each in whole.items()]

    def choose(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        """Set `best_params_` and `best_score_`, without the last fit."""
        grid, X = dict(self.values), as_rows(X)
        if not self.validation:
            if self.has_choices:
                notify("There are too few images to hold any out, so the settings are not tuned.")
            self.best_params_ = {name: values[len(values) // 2] for name, values in grid.items()}
            self.best_params_ |= (
                {"epochs": vars(self.method)["epochs"]} if self._stops_early else {}
            )
            return self
        trials: list[Trial] = []
        candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        for _ in range(MAX_WIDENINGS + 1):
            trials += self._trials(candidates, X, y, class_embeddings)
            self.best_params_, self.best_score_ = max(trials, key=lambda trial: trial[1])
            if not self.method.widens or not (beyond := _beyond_edges(grid, self.best_params_)):
                break
            best = self.best_params_ | ({"epochs": 0} if self._stops_early else {})
            candidates = [best | {name: value} for name, value in beyond.items()]
            grid |= {name: (*grid[name], value) for name, value in beyond.items()}
        if self.best_score_ == -np.inf:
            raise FvpipeError(
                "Training diverged at every setting tried. Lower it with --set rate=..."
            )
        best, blank = self.best_params_, {"epochs": 0}
        alike = (t for t in trials if "epochs" in grid and t[0] | blank == best | blank)
        self.curve_ = tuple((each["epochs"], score) for each, score in alike if score > -np.inf)
        return self

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        best = self.choose(X := as_rows(X), y, class_embeddings).best_params_
        self.method = replace(self.method, novel=self.novel, **best).fit(X, y, class_embeddings)
        return self

    def portable(self) -> Any:
        return self.method.portable()
