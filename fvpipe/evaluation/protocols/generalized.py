"""Generalized zero-shot (Xian et al. 2018): seen and unseen classes are ranked together."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices
from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import MissingInput
from fvpipe.evaluation.protocols.base import Protocol
from fvpipe.evaluation.splits import Split, draw_by_class, hold_out_classes


def _split(labels: Indices, train: Indices, test: Indices) -> Split:
    classes = np.unique(labels[np.append(train, test)])
    return Split(train, np.sort(test), classes, seen=np.isin(classes, labels[train]))


def generalized_validation(labels: Indices, count: int, rng: Generator) -> list[Split]:
    """Hold out a third of the classes, and a fifth of the other classes' images."""
    validation = []
    for kept, unseen in hold_out_classes(labels, count, rng):
        seen, train = draw_by_class(labels, kept, lambda size: (size + 3) // 5, rng)
        if len(seen):
            validation.append(_split(labels, train, np.append(seen, unseen)))
    return validation


class Generalized(Protocol):
    name = "generalized"

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels, train = labelling.labels, labelling.always_training
        if not (validation := generalized_validation(labels[train], self.n_validation, rng)):
            raise MissingInput("The generalized protocol needs 4 seen classes of 4 images or more.")
        test = np.flatnonzero(labelling.unseen[labels] | labelling.held_out)
        return [replace(_split(labels, train, test), validation=validation)]
