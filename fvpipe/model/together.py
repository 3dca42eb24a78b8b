"""`predict --together`: the images of a folder help to classify one another."""

from collections.abc import Iterable, Iterator

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.methods.together import MOST_TOGETHER, Together
from fvpipe.model.model import Model
from fvpipe.parts import with_state


def _groups(blocks: Iterable[Matrix]) -> Iterator[Matrix]:
    """As many vectors as can be classified together, so that a large folder is never held whole."""
    held: list[Matrix] = []
    for block in blocks:
        if held and sum(map(len, held)) + len(block) > MOST_TOGETHER:
            yield np.vstack(held)
            held = []
        held.append(block)
    if held:
        yield np.vstack(held)


def classifying_together(model: Model, blocks: Iterable[Matrix]) -> tuple[Model, Iterator[Matrix]]:
    """A model that classifies the vectors of each call together, and the blocks to call it with."""
    return with_state(model, method=Together(method=model.method)), _groups(blocks)
