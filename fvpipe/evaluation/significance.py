"""Intervals and paired tests that count both the choice of test classes and the seed as chance.

A figure's variance is the sum of two parts: its variance over classes divided by their number, and
the same over seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from fvpipe.arrays import Vector

LEVEL = 0.05
# A few seeds may agree by luck, which would earn too many degrees of freedom. So those are counted
# as if the seeds' variance were at the upper end of its range, with this confidence. bench/level.py
# measures the level that results.
SEED_CONFIDENCE, TWO_SEEDS_CONFIDENCE = 0.9, 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean over classes and seeds, or a smooth function of such means."""

    by_seed: Vector
    # For each group of classes (the seen, the unseen): each class's accuracy, averaged over seeds,
    # times the figure's derivative with respect to the group's mean.
    by_class: tuple[Vector, ...]

    @classmethod
    def over_seeds(cls, runs: Sequence["Estimate"]) -> "Estimate":
        groups = zip(*(run.by_class for run in runs), strict=True)
        by_class = tuple(np.mean(group, axis=0) for group in groups)
        return cls(np.concatenate([run.by_seed for run in runs]), by_class)

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def interval(self) -> float | None:
        """Half the width of Banerjee's (1961) 95% interval. One class gives none."""
        if min(map(len, self.by_class)) < 2:
            return None
        variances, freedoms = _parts([*self.by_class, self.by_seed])
        return float(np.sqrt(variances @ stdtrit(freedoms, 1 - LEVEL / 2) ** 2))


def _parts(samples: Sequence[Vector]) -> tuple[Vector, Vector]:
    """The variance of each sample's mean, and its degrees of freedom. One seed tells nothing."""
    samples = [each for each in samples if len(each) > 1]
    variances = [np.var(each, ddof=1) / len(each) for each in samples]
    return np.array(variances), np.array([len(each) - 1 for each in samples])


def p_value(first: Estimate, second: Estimate) -> float:
    """Of a two-sided t test, with Satterthwaite's degrees of freedom.

    The two are paired by class, and by seed if they have as many seeds.
    """
    by_class = [a - b for a, b in zip(first.by_class, second.by_class, strict=True)]
    by_seed = [first.by_seed, second.by_seed]
    if len(first.by_seed) == len(second.by_seed):
        by_seed = [first.by_seed - second.by_seed]
    if min(map(len, by_class)) < 2:
        return 1.0
    variances, freedoms = _parts([*by_class, *by_seed])
    variances += 1e-12  # two methods may agree on every class
    is_seeds = np.arange(len(variances)) >= len(by_class)
    confidence = np.where(freedoms > 1, SEED_CONFIDENCE, TWO_SEEDS_CONFIDENCE)
    bounds = variances * np.where(is_seeds, freedoms / chdtri(freedoms, confidence), 1)
    freedom = bounds.sum() ** 2 / (bounds**2 / freedoms).sum()
    return float(2 * stdtr(freedom, -abs(first.mean - second.mean) / variances.sum() ** 0.5))


def against_best(estimates: Sequence[Estimate]) -> list[float]:
    """Each one's p-value against the highest.

    The same data picked the highest, so any pair could have been the one compared: Bonferroni's
    correction is for all the pairs. The chance of any false "worse" is then at most the level.
    """
    best, n = max(estimates, key=lambda each: each.mean), len(estimates)
    return [min(p_value(best, each) * max(n * (n - 1) // 2, 1), 1.0) for each in estimates]
