"""Which images train and which test, and the random draws that protocols make them from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices, Mask, Matrix
from fvpipe.errors import FvpipeError
from fvpipe.evaluation.metrics import Truth, best_offset, class_accuracy, predictions


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices
    candidates: Indices  # the classes that a test image is ranked against, sorted
    novel: tuple[int, ...] = ()  # few-shot: the classes of the shots
    seen: Mask | None = None  # generalized: the candidates that have training images
    lexicon: Mask | None = None  # (n_test, n_candidates): each image's own candidates
    # Splits of the training images, which they number from 0: no test image can be among them.
    validation: Sequence["Split"] = ()

    @property
    def chance(self) -> float:
        each = len(self.candidates) if self.lexicon is None else self.lexicon.sum(axis=1).mean()
        return float(100 / each)

    def rows(self, X: Any) -> tuple[Any, Any]:
        """The training and test rows. Searches on one X share them, and what they have solved."""
        if self not in X.memo:
            X.memo[self] = X.split(self.train, self.test)
        return X.memo[self]

    def training_labels(self, y: Indices) -> Indices:
        """An image's further labels count only for classes that are some image's first."""
        y = y[self.train]
        return y if y.ndim == 1 else np.where(np.isin(y, y[:, 0]), y, -1)

    def truth(self, y: Indices) -> Truth:
        y = y.reshape(len(y), -1)[self.test]
        rows = np.flatnonzero((y[:, 1:] >= 0).any(axis=1)).tolist()
        more = {row: np.flatnonzero(np.isin(self.candidates, y[row, 1:])).tolist() for row in rows}
        return Truth(self.candidates.searchsorted(y[:, 0]), more)

    def checked(self, scores: Matrix) -> Matrix:
        """Finite scores of the test images, with -inf outside any lexicons."""
        if not _is_finite(scores):
            raise FvpipeError("Training diverged. Lower the step size with --set rate=...")
        return scores if self.lexicon is None else np.where(self.lexicon, scores, -np.inf)

    def judge(self, truth: Truth, scores: Matrix) -> float:
        """Mean accuracy per class, or with seen candidates the best harmonic mean."""
        if not _is_finite(scores):
            return -np.inf
        if self.seen is not None:
            return best_offset(scores, truth, self.seen)[1]
        scores = scores if self.lexicon is None else self.checked(scores)
        return class_accuracy(predictions(scores, truth)[1], truth.labels)


@np.errstate(all="ignore")
def _is_finite(scores: Matrix) -> bool:
    return bool(np.isfinite(scores.sum()))


def seen_offset(splits: Sequence[Split], scores: Sequence[Matrix], y: Indices) -> float:
    """What to subtract from the seen classes' scores, for the best harmonic mean on `splits`."""
    pairs = zip(splits, scores, strict=True)
    return float(
        np.mean(
            [best_offset(each, s.truth(y), s.seen)[0] for s, each in pairs if s.seen is not None]
        )
    )


def draw_by_class(
    labels: Indices, rows: Indices, count: Callable[[Indices], Indices], rng: Generator
) -> tuple[Indices, Indices]:
    """Draw `count(class size)` of each class's `rows`. Returns them and the rest."""
    labels = labels[rows]
    order = np.lexsort((rng.random(len(rows)), labels))
    ranks = np.arange(len(rows)) - labels[order].searchsorted(labels[order])
    drawn = ranks < count(np.bincount(labels)[labels[order]])
    return np.sort(rows[order[drawn]]), np.sort(rows[order[~drawn]])


def hold_out_classes(labels: Indices, count: int, rng: Generator) -> list[tuple[Indices, Indices]]:
    """(kept, held-out) images, `count` times. Thirds of the classes are held out in turn."""
    classes = rng.permutation(np.unique(labels))
    size = max(len(classes) // 3, 2)
    if len(classes) < size + 2:
        return []
    masks = (np.isin(labels, np.roll(classes, turn * size)[:size]) for turn in range(count))
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]


def hold_out_images(labels: Indices, count: int, rng: Generator) -> list[Split]:
    """A quarter of each class's images, `count` times."""
    rows, classes = np.arange(len(labels)), np.unique(labels)
    draws = (draw_by_class(labels, rows, lambda size: (size + 2) // 4, rng) for _ in range(count))
    return [Split(kept, held, classes) for held, kept in draws if len(held)]
