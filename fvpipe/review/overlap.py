"""Whether two files show one photograph, perhaps resized, compressed again, cropped or mirrored.

Vectors cannot tell: a network puts two photographs of one bird as close as a photograph and its
copy. So the middle of each is looked for in the other, pixel by pixel.
"""

import cv2
import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.files.images import ImageFile, read_thumbnail

SIDE = 48  # of a square with the area at which they are compared
MARGIN = 0.2  # of each side, around the part that is looked for
ZOOMS = 1.04 ** np.arange(11)
FAINT = 2  # grey levels of detail, below which it is mostly noise
FLAT = 0.05
SAME = 0.85  # the least correlation of copies


def _grey(file: ImageFile) -> Matrix:
    return np.asarray(read_thumbnail(file, 3 * SIDE).convert("L"), np.float32)


def _shape(grey: Matrix, zoom: float = 1.0) -> tuple[int, ...]:
    return tuple(max(round(side * zoom * SIDE / grey.size**0.5), 3) for side in grey.shape)


def _detail(grey: Matrix, shape: tuple[int, ...]) -> Matrix:
    """Without the broad shading, in which all birds against a sky agree, and of even contrast."""
    small = cv2.resize(grey, shape[::-1], interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2)
    return detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + FAINT**2)


def _best_correlation(part: Matrix, whole: Matrix) -> float:
    top, left = (round(side * MARGIN) for side in _shape(part))
    middle, best = _detail(part, _shape(part))[top:-top, left:-left], 0.0
    # The first shape undoes any stretching.
    for shape in (_shape(part), *(_shape(whole, zoom) for zoom in ZOOMS)):
        zoomed = _detail(whole, shape)
        zoomed[::2, ::2] += FLAT  # OpenCV may find a perfect match in a window that is quite flat
        if np.all(np.greater_equal(shape, middle.shape)) and middle.std() > FLAT:
            for each in (middle, middle[:, ::-1]):
                best = max(best, cv2.matchTemplate(zoomed, each, cv2.TM_CCOEFF_NORMED).max())
    return best


def are_copies(first: ImageFile, second: ImageFile) -> bool:
    a, b = _grey(first), _grey(second)
    return any(_best_correlation(*pair) >= SAME for pair in ((a, b), (b, a)))
