"""Few-shot (section 5.4): the seen classes and a few images of each unseen class train, and the
unseen classes' other images test."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices
from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import FvpipeError, MissingInput
from fvpipe.evaluation.protocols.base import Protocol, seen_and_unseen_images
from fvpipe.evaluation.splits import Split, draw_by_class, hold_out_classes


@dataclass(frozen=True)
class FewShot(Protocol):
    name = "few-shot"
    tests_unseen = False
    shots: int = 5
    pool: int = 0  # images of each class that shots come from; 0: half of them

    def __post_init__(self) -> None:
        if self.shots < 1:
            raise FvpipeError("--shots is at least 1.")

    def _pool_and_test(self, labels: Indices, rows: Indices) -> tuple[Indices, Indices]:
        def pool_size(size: Indices) -> Indices:
            return np.minimum(self.pool or (size + 1) // 2, size - 1 if self.pool else size)

        # Every seed has the same test images.
        return draw_by_class(labels, rows, pool_size, np.random.default_rng(0))

    def _split(
        self, labels: Indices, background: Indices, pool: Indices, test: Indices, rng: Generator
    ) -> Split:
        shots, _ = draw_by_class(labels, pool, lambda size: np.minimum(size, self.shots), rng)
        classes = np.unique(labels[test])
        return Split(np.union1d(background, shots), test, classes, tuple(classes.tolist()))

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels, (background, novel) = labelling.labels, seen_and_unseen_images(labelling)
        if not len(novel):
            raise MissingInput("The few-shot protocol needs classes under a manifest's `unseen`.")
        pool, test = self._pool_and_test(labels, novel)
        if labelling.reserve_held_out and (reserved := labelling.held_out[novel]).any():
            pool, test = novel[~reserved], novel[reserved]
        in_pool, in_all = (
            np.bincount(labels[r], minlength=labels.max() + 1) for r in (pool, novel)
        )
        most = min(np.minimum(in_pool, in_all - 1)[in_all > 0].tolist(), default=0)
        if self.shots > most:
            raise MissingInput(f"The unseen classes allow at most {most} shots, not {self.shots}.")
        final = self._split(labels, background, pool, test, rng)
        labels, places, validation = labels[final.train], final.train.searchsorted(background), []
        for kept, held in hold_out_classes(labels[places], self.n_validation, rng):
            pool, test = self._pool_and_test(labels, places[held])
            validation.append(self._split(labels, places[kept], pool, test, rng))
        return [replace(final, validation=[split for split in validation if len(split.test)])]
