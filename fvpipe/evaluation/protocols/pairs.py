"""Every pair of classes is unseen in turn (Larochelle et al. 2008)."""

from itertools import combinations

import numpy as np
from numpy.random import Generator

from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import MissingInput
from fvpipe.evaluation.protocols.base import Protocol
from fvpipe.evaluation.protocols.zero_shot import zero_shot_split
from fvpipe.evaluation.splits import Split

N_VALIDATION = 4  # two held-out classes say little


class Pairs(Protocol):
    name = "pairs"

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels = labelling.labels
        if len(classes := np.unique(labels)) < 4:
            raise MissingInput("The pairs protocol needs images of 4 classes or more.")
        masks = (np.isin(labels, pair) for pair in combinations(classes, 2))
        return [
            zero_shot_split(labels, np.flatnonzero(~held), np.flatnonzero(held), N_VALIDATION, rng)
            for held in masks
        ]
