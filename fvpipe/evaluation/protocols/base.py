"""What every protocol has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices
from fvpipe.datasets.dataset import Labelling
from fvpipe.evaluation.splits import Split


@dataclass(frozen=True)
class Protocol(ABC):
    name: ClassVar[str]
    tests_unseen: ClassVar[bool] = True  # some test classes have no training image
    seed: int = 0
    n_validation: int = 1  # splits

    def splits(self, labelling: Labelling) -> list[Split]:
        return self.draw(labelling, np.random.default_rng([self.seed, 1]))

    @abstractmethod
    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]: ...


def seen_and_unseen_images(labelling: Labelling) -> tuple[Indices, Indices]:
    """The images of seen classes that may be trained on, and all those of unseen classes."""
    is_unseen = labelling.unseen[labelling.labels]
    reserved = labelling.held_out & labelling.reserve_held_out
    return np.flatnonzero(~is_unseen & ~reserved), np.flatnonzero(is_unseen)
