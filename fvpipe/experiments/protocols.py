"""Which images train, validate and test (sections 5.3 to 5.5).

A protocol's validation tasks play the same game as its final task, on training images alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from fvpipe.arrays import Indices, Mask
from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import MissingInput

LEXICON = 50


@dataclass(frozen=True)
class Task:
    train: Indices
    test: Indices
    candidates: Indices  # the classes that a test image is ranked against, sorted
    background: Indices | None = None  # few-shot: the training images that the warm start sees
    seen: Mask | None = None  # generalized: the candidates that have training images
    lexicon: Mask | None = None  # (n_test, n_candidates): each image's own candidates


@dataclass(frozen=True)
class Fold:
    final: Task
    validation: list[Task]


@dataclass
class Draw:
    """The images of one run, and its random choices among them."""

    labelling: Labelling
    seed: int = 0
    shots: int = 0
    pool: int = 0  # images per class that shots come from; 0: half of each class
    fraction: float = 1.0
    n_splits: int = 1  # of validation
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 1])
        self.labels, self.held_out = self.labelling.labels, self.labelling.held_out
        self.is_unseen = self.labelling.unseen[self.labels]

    @property
    def seen_images(self) -> Indices:
        reserved = self.held_out & self.labelling.reserve_held_out
        return np.flatnonzero(~self.is_unseen & ~reserved)

    def task(self, train: Indices, test: Indices) -> Task:
        return Task(train, test, np.unique(self.labels[test]))

    def by_class(
        self, rows: Indices, count: Callable[[Indices], Indices], fixed: bool = False
    ) -> tuple[Indices, Indices]:
        """Draw `count(class size)` images of each class; returns them and the rest."""
        labels, rng = self.labels[rows], np.random.default_rng(0) if fixed else self.rng
        order = np.lexsort((rng.random(len(rows)), labels))
        ranks = np.arange(len(rows)) - labels[order].searchsorted(labels[order])
        drawn = ranks < count(np.bincount(labels)[labels[order]])
        return np.sort(rows[order[drawn]]), np.sort(rows[order[~drawn]])

    def class_splits(self, rows: Indices) -> list[tuple[Indices, Indices]]:
        """(fit, held-out) images, holding out a third of the classes. Thirds come in turn."""
        classes = self.rng.permutation(np.unique(self.labels[rows]))
        size = max(len(classes) // 3, 2)
        if len(classes) < size + 2:
            return []
        thirds = (np.roll(classes, split * size)[:size] for split in range(self.n_splits))
        masks = (np.isin(self.labels[rows], third) for third in thirds)
        return [(rows[~held], rows[held]) for held in masks]

    def image_splits(self, rows: Indices) -> list[Task]:
        """Hold out a quarter of each class's images."""
        splits = (self.by_class(rows, lambda size: (size + 2) // 4) for _ in range(self.n_splits))
        classes = np.unique(self.labels[rows])
        return [Task(fit, held, classes) for held, fit in splits if len(held)]


def _zero_shot_fold(draw: Draw, train: Indices, test: Indices) -> Fold:
    validation = [draw.task(*split) for split in draw.class_splits(train)]
    return Fold(draw.task(train, test), validation or draw.image_splits(train))


def zero_shot(draw: Draw) -> list[Fold]:
    return [_zero_shot_fold(draw, draw.seen_images, np.flatnonzero(draw.is_unseen))]


def _with_shots(draw: Draw, background: Indices, novel: Indices) -> Task:
    def pool_size(size: Indices) -> Indices:
        return np.minimum(draw.pool, size - 1) if draw.pool else (size + 1) // 2

    pool, test = draw.by_class(novel, pool_size, fixed=True)  # every seed has the same test images
    if draw.labelling.reserve_held_out and draw.held_out[novel].any():
        pool, test = novel[~draw.held_out[novel]], novel[draw.held_out[novel]]
    shots, _ = draw.by_class(pool, lambda size: np.minimum(size, draw.shots))
    return replace(draw.task(np.union1d(background, shots), test), background=background)


def most_shots(labelling: Labelling, pool: int) -> int:
    novel = labelling.unseen[labelling.labels]
    _, classes, sizes = np.unique(labelling.labels[novel], return_inverse=True, return_counts=True)
    if labelling.reserve_held_out:
        return int(min(np.bincount(classes, ~labelling.held_out[novel]).tolist(), default=0))
    smallest = min(sizes.tolist(), default=0)
    return min(pool or (smallest + 1) // 2, smallest - 1)


def few_shot(draw: Draw) -> list[Fold]:
    if draw.shots > (most := most_shots(draw.labelling, draw.pool)):
        raise MissingInput(
            f"The unseen classes allow at most {max(most, 0)} shots, not {draw.shots}."
        )
    final = _with_shots(draw, draw.seen_images, np.flatnonzero(draw.is_unseen))
    validation = [_with_shots(draw, *split) for split in draw.class_splits(draw.seen_images)]
    return [Fold(final, [task for task in validation if len(task.test)])]


def full(draw: Draw) -> list[Fold]:
    def share(size: Indices) -> Indices:
        return np.ceil(size * draw.fraction)

    train, _ = draw.by_class(np.flatnonzero(~draw.held_out), share)
    final = Task(train, np.flatnonzero(draw.held_out), np.unique(draw.labels))
    return [Fold(final, draw.image_splits(train))]


def _seen_and_unseen(draw: Draw, train: Indices, test: Indices) -> Task:
    classes = np.unique(draw.labels[np.append(train, test)])
    return Task(train, np.sort(test), classes, seen=np.isin(classes, draw.labels[train]))


def generalized_validation(draw: Draw, train: Indices) -> list[Task]:
    """Hold out a third of the classes, and a fifth of the other classes' images."""
    validation = []
    for fit, unseen in draw.class_splits(train):
        seen, rest = draw.by_class(fit, lambda size: (size + 3) // 5)
        if len(seen):
            validation.append(_seen_and_unseen(draw, rest, np.append(seen, unseen)))
    return validation


def generalized(draw: Draw) -> list[Fold]:
    train = draw.labelling.always_training
    if not (validation := generalized_validation(draw, train)):
        raise MissingInput("The generalized protocol needs 4 seen classes of 4 images or more.")
    test = np.flatnonzero(draw.is_unseen | draw.held_out)
    return [Fold(_seen_and_unseen(draw, train, test), validation)]


def pairs(draw: Draw) -> list[Fold]:
    """Every pair of classes is unseen in turn."""
    draw.n_splits = 4  # two held-out classes say little
    masks = (np.isin(draw.labels, pair) for pair in combinations(np.unique(draw.labels), 2))
    return [_zero_shot_fold(draw, np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]


def _with_lexicons(draw: Draw, train: Indices, test: Indices) -> Task:
    task = draw.task(train, test)
    priorities = draw.rng.random((len(test), len(task.candidates)), np.float32)
    priorities[np.arange(len(test)), task.candidates.searchsorted(draw.labels[test])] = -1
    last = min(LEXICON, len(task.candidates)) - 1
    return replace(task, lexicon=priorities <= np.partition(priorities, last)[:, [last]])


def lexicon(draw: Draw) -> list[Fold]:
    """Each test image is ranked against its own word and 49 drawn from the other test words."""
    train, test = np.flatnonzero(~draw.held_out), np.flatnonzero(draw.held_out)
    validation = [_with_lexicons(draw, *split) for split in draw.class_splits(train)]
    return [Fold(_with_lexicons(draw, train, test), validation)]


@dataclass(frozen=True)
class Protocol:
    folds: Callable[[Draw], list[Fold]]
    tests_untrained_classes: bool


PROTOCOLS = {
    "zero-shot": Protocol(zero_shot, True),
    "few-shot": Protocol(few_shot, False),
    "full": Protocol(full, False),
    "generalized": Protocol(generalized, True),
    "pairs": Protocol(pairs, True),
    "lexicon": Protocol(lexicon, True),
}
