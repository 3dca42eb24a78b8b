"""What every learner is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.learning.scorer import Scorer
from fvpipe.learning.store import LinearMap, View

Settings: TypeAlias = dict[str, float]
Grid: TypeAlias = dict[str, tuple[float, ...]]
Judge: TypeAlias = Callable[[Scorer, Matrix], float]  # of the watched projections; higher is better


@dataclass(frozen=True)
class WarmStart:
    """The ALE run that W starts from (section 5.4)."""

    positions: Indices
    embedding: Matrix
    settings: Settings


@dataclass(frozen=True)
class Problem:
    view: View
    labels: Indices  # of the training images, as rows of `embedding`
    embedding: Matrix  # (n_classes, n_dims), with or without training images
    seed: int = 0
    more_labels: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by position
    distance_margin: bool = False
    warm_start: WarmStart | None = None
    candidates: Indices | None = None  # the only classes that will be scored
    memo: dict[Any, Any] = field(default_factory=dict)  # results that no embedding affects

    def examples(self, positions: Indices | None = None) -> tuple[Indices, Indices]:
        """(position, class) pairs: an image comes once for each of its labels."""
        positions = np.arange(len(self.labels)) if positions is None else positions
        more = [(p, y) for p in np.intersect1d(positions, list(self.more_labels)).astype(int)
                for y in self.more_labels[p]]  # fmt: skip
        extra = np.array(more, np.int64).reshape(-1, 2)
        return np.append(positions, extra[:, 0]), np.append(self.labels[positions], extra[:, 1])

    @cached_property
    def classes(self) -> Indices:
        """Those with training images."""
        return np.unique(self.examples()[1])

    def indicators(self, classes: Indices) -> Matrix:
        """1 where a training image shows a class: (n_images, len(classes))."""
        positions, labels = self.examples()
        listed = np.isin(labels, classes)
        shown = np.zeros((len(self.labels), len(classes)), np.float32)
        shown[positions[listed], classes.searchsorted(labels[listed])] = 1
        return shown

    def targets(self) -> Matrix:
        """Each training image's class embedding, summed over its labels."""
        positions, labels = self.examples()
        targets = self.embedding[self.labels]
        np.add.at(targets, positions[len(targets) :], self.embedding[labels[len(targets) :]])
        return targets


@dataclass(frozen=True)
class Fitted:
    view: View
    map: LinearMap
    scorer: Scorer

    def watched(self) -> Matrix:
        return self.view.watched([self.map])[0]


class Learner(ABC):
    grid: Grid  # the settings to search

    @abstractmethod
    def fit(self, problem: Problem, settings: Settings) -> Fitted: ...

    def explore(
        self, problem: Problem, candidates: Sequence[Settings], judge: Judge
    ) -> Iterator[tuple[Settings, float]]:
        """Each candidate with its score on the watched images."""
        for settings in candidates:
            fitted = self.fit(problem, settings)
            yield settings, judge(fitted.scorer, fitted.watched())
