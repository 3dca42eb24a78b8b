"""How often `compare`'s test calls one of several equal methods worse, on simulated accuracies."""

import numpy as np
from numpy.random import Generator

from fvpipe.evaluation.significance import LEVEL, Estimate, against_best

# Deviations in points: of a class's difficulty, of a method on a class, and of a run on a class.
DIFFICULTY, BY_CLASS, BY_RUN = 15, 8, 4


def simulate(
    rng: Generator, n_methods: int, n_seeds: int, n_classes: int, by_seed: float
) -> np.ndarray:
    """(n_methods, n_seeds, n_classes) accuracies of methods whose true mean is 50."""
    shape = n_methods, n_seeds, n_classes
    accuracies = rng.normal(50, DIFFICULTY, n_classes) + rng.normal(0, BY_RUN, shape)
    accuracies += rng.normal(0, BY_CLASS, (n_methods, 1, n_classes))
    return accuracies + rng.normal(0, by_seed, (n_methods, n_seeds, 1))


def estimates(accuracies: np.ndarray) -> list[Estimate]:
    return [Estimate(each.mean(axis=1), (each.mean(axis=0),)) for each in accuracies]


def false_alarms(n_tables: int, *design: float) -> float:
    """The share of tables in which any method is called worse than the best."""
    rng = np.random.default_rng(1)
    tables = (estimates(simulate(rng, *design)) for _ in range(n_tables))  # type: ignore[arg-type]
    return float(np.mean([min(against_best(table)) < LEVEL for table in tables]))


if __name__ == "__main__":
    print("methods, seeds, classes; then % of 4,000 tables where seeds vary by 0, 1 and 4 points")
    for design in ((2, 3, 50), (8, 3, 50), (8, 3, 10), (8, 2, 50), (8, 10, 50)):
        print(design, [round(100 * false_alarms(4000, *design, sd), 1) for sd in (0, 1, 4)])
