"""Zero-shot (section 5.3): train on the seen classes, and rank the unseen among themselves."""

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices
from fvpipe.datasets.dataset import Labelling
from fvpipe.evaluation.protocols.base import Protocol, seen_and_unseen_images
from fvpipe.evaluation.splits import Split, hold_out_classes, hold_out_images


def zero_shot_split(
    labels: Indices, train: Indices, test: Indices, n_validation: int, rng: Generator
) -> Split:
    """Validation holds out a third of the classes or, with fewer than four, some images."""
    validation = [
        Split(kept, held, np.unique(labels[train][held]))
        for kept, held in hold_out_classes(labels[train], n_validation, rng)
    ] or hold_out_images(labels[train], n_validation, rng)
    return Split(train, test, np.unique(labels[test]), validation=validation)


class ZeroShot(Protocol):
    name = "zero-shot"

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        train, test = seen_and_unseen_images(labelling)
        return [zero_shot_split(labelling.labels, train, test, self.n_validation, rng)]
