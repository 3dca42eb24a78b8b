"""Raw pixels as features, for images that are already tiny and aligned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Matrix, Picture, unit_rows
from fvpipe.features.grid import resized
from fvpipe.features.sift import to_grey


@dataclass(frozen=True)
class Pixels:
    side: int = 8

    @property
    def size(self) -> int:
        return self.side**2

    def __call__(self, images: Sequence[Picture]) -> Matrix:
        greys = [to_grey(resized(image, self.side, self.side)).ravel() for image in images]
        return unit_rows(np.stack(greys))
