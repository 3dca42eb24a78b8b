"""Scene text: each test image is ranked against its own word and 49 other test words."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fvpipe.arrays import Indices
from fvpipe.datasets.dataset import Labelling
from fvpipe.evaluation.protocols.base import Protocol
from fvpipe.evaluation.splits import Split, hold_out_classes

LEXICON = 50


def _with_lexicons(labels: Indices, train: Indices, test: Indices, rng: Generator) -> Split:
    words = np.unique(labels[test])
    priorities = rng.random((len(test), len(words)), np.float32)
    priorities[np.arange(len(test)), words.searchsorted(labels[test])] = -1
    last = min(LEXICON, len(words)) - 1
    return Split(
        train, test, words, lexicon=priorities <= np.partition(priorities, last)[:, [last]]
    )


class Lexicon(Protocol):
    name = "lexicon"

    def draw(self, labelling: Labelling, rng: Generator) -> list[Split]:
        labels = labelling.labels
        train, test = np.flatnonzero(~labelling.held_out), np.flatnonzero(labelling.held_out)
        held_out = hold_out_classes(labels[train], self.n_validation, rng)
        validation = [_with_lexicons(labels[train], *each, rng) for each in held_out]
        return [replace(_with_lexicons(labels, train, test, rng), validation=validation)]
