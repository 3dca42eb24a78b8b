"""Blank frames. Vectors can hide them: a black one is much like a bat at night."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fvpipe.arrays import Mask, slices
from fvpipe.files.images import ImageFile, count_pixels, read_thumbnail
from fvpipe.threads import map_on_cores

PATIENCE = 100  # the search ends after a batch of so many without a blank one
HEADER_BYTES = 600  # a JPEG's, which would hide how well a small frame compresses
MOST_LEVELS = 4  # between the darkest and the brightest pixel of each colour


def _is_blank(file: ImageFile) -> bool:
    return bool(np.ptp(np.asarray(read_thumbnail(file, 64)), axis=(0, 1)).max() <= MOST_LEVELS)


def blank_frames(files: Sequence[ImageFile]) -> Mask:
    """They compress best, so the files with the fewest bytes for each pixel are opened first."""
    sizes = np.array([Path(file.path).stat().st_size for file in files]) - HEADER_BYTES
    density = sizes / np.maximum([count_pixels(file.path) for file in files], 1)
    order, blank = np.argsort(density, kind="stable"), np.zeros(len(files), bool)
    for batch in slices(len(files), PATIENCE):
        blank[order[batch]] = found = map_on_cores(_is_blank, [files[row] for row in order[batch]])
        if not any(found):
            break
    return blank
