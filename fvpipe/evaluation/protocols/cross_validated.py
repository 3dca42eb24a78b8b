"""For a user's own classes: each image is tested by a model that was chosen and fitted without it,
and the model that is kept then learns from them all."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices, Mask
from fvpipe.datasets.dataset import Labelling
from fvpipe.evaluation.protocols.full import Full
from fvpipe.evaluation.splits import Split, hold_out_images

N_FOLDS = 5


def image_folds(labels: Indices, seed: int, testable: Mask | bool = True) -> list[Split]:
    """Each class is dealt evenly among the folds. The only image of a class is never tested."""
    rows, classes = np.arange(len(labels)), np.unique(labels)
    order = np.lexsort((np.random.default_rng([seed, 4]).random(len(rows)), labels))
    dealt = order[(testable & (np.bincount(labels)[labels] > 1))[order]]
    tests = (np.sort(dealt[fold::N_FOLDS]) for fold in range(N_FOLDS))
    return [Split(np.delete(rows, test), test, classes) for test in tests if len(test)]


@dataclass(frozen=True)
class Everything(Full):
    """No image is left for a test."""

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        return super().draw(replace(labelling, held_out=np.zeros_like(labelling.held_out)), rng)


@dataclass(frozen=True)
class CrossValidated(Full):
    has_vocabulary: bool = False  # then only the images that it never saw are tested

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels = labelling.labels
        folds = image_folds(labels, self.seed, labelling.held_out | (not self.has_vocabulary))
        return [
            replace(fold, validation=hold_out_images(labels[fold.train], self.n_validation, rng))
            for fold in folds
        ]


@dataclass(frozen=True)
class AmongAllClasses(CrossValidated):
    """Classes without images compete too, as they will in the model that is kept."""

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        every = np.arange(len(labelling.unseen))
        return [replace(fold, candidates=every) for fold in super().draw(labelling, rng)]
