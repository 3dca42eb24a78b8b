"""Raw pixels as features, for images that are already tiny and aligned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Matrix, unit_rows
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.grid import resized
from fvpipe.encoders.fisher.sift import to_grey
from fvpipe.files.images import ImageLike, to_picture


@dataclass
class Pixels(Encoder):
    side: int = 8

    @property
    def size(self) -> int:
        return self.side**2

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        greys = [
            to_grey(resized(to_picture(image), self.side, self.side)).ravel() for image in images
        ]
        return unit_rows(np.stack(greys))
