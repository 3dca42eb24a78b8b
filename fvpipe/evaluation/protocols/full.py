"""Full data (section 5.5): every class has training images and test images."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import FvpipeError
from fvpipe.evaluation.protocols.base import Protocol
from fvpipe.evaluation.splits import Split, draw_by_class, hold_out_images


@dataclass(frozen=True)
class Full(Protocol):
    name = "full"
    tests_unseen = False
    fraction: float = 1.0  # of each class's training images

    def __post_init__(self) -> None:
        if not 0 < self.fraction <= 1:
            raise FvpipeError("--fraction is above 0 and at most 1.")

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels, test = labelling.labels, np.flatnonzero(labelling.held_out)
        rows = np.flatnonzero(~labelling.held_out)
        train, _ = draw_by_class(labels, rows, lambda size: np.ceil(size * self.fraction), rng)
        validation = hold_out_images(labels[train], self.n_validation, rng)
        return [Split(train, test, np.unique(labels), validation=validation)]
