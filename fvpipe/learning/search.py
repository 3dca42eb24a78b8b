"""Choosing a learner's settings on validation problems."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from fvpipe.errors import FvpipeError
from fvpipe.learning.problem import Grid, Judge, Learner, Problem, Settings

WIDENED = ("rate", "penalty", "class_penalty")
MAX_WIDENINGS = 2
UNTUNED_EPOCHS = 20
Trial = tuple[Settings, float]


def _mean_scores(
    learner: Learner, candidates: list[Settings], problems: Sequence[tuple[Problem, Judge]]
) -> list[Trial]:
    scores = defaultdict(list)
    for problem, judge in problems:
        for settings, score in learner.explore(problem, candidates, judge):
            scores[tuple(settings.items())].append(score)
    # An epoch counts only if every problem reached it.
    whole = {key: each for key, each in scores.items() if len(each) == len(problems)}
    return [(dict(key), float(np.mean(each))) for key, each in whole.items()]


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


def search(learner: Learner, grid: Grid, problems: Sequence[tuple[Problem, Judge]]) -> Trial:
    """The best settings and their mean score. A best value on an edge widens the grid."""
    if not problems:  # too few images to hold any out
        middle = {name: values[len(values) // 2] for name, values in grid.items()}
        if "epochs" in middle:
            middle["epochs"] = middle["epochs"] or UNTUNED_EPOCHS
        return middle, np.nan
    grid, trials = dict(grid), []
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    for _ in range(MAX_WIDENINGS + 1):
        trials += _mean_scores(learner, candidates, problems)
        best, score = max(trials, key=lambda trial: trial[1])
        beyond = _beyond_edges(grid, best)
        if not beyond:
            break
        limit = {"epochs": 0.0} if 0 in grid.get("epochs", ()) else {}
        candidates = [best | limit | {name: value} for name, value in beyond.items()]
        grid |= {name: (*grid[name], value) for name, value in beyond.items()}
    if score == -np.inf:
        raise FvpipeError("Training diverged at every setting tried. Lower it with --set rate=...")
    return best, score
