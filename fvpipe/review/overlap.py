"""Whether two files show one photograph, perhaps resized, compressed again, cropped or mirrored.

Vectors cannot tell: a network puts two photographs of one bird as close as a photograph and its
copy. So the middle of each is looked for in the other, pixel by pixel. Where its fine detail
matches, the colours of all that the two share must match too.
"""

import cv2
import numpy as np

from fvpipe.arrays import Matrix, as_matrix
from fvpipe.files.images import ImageFile, read_thumbnail

SIDE = 48  # of a square with the area at which they are compared
LEAST_SIDE = 32  # of a square with the area below which different pictures match too
MARGIN = 0.2  # of each side, around the part that is looked for
ZOOMS = 1.04 ** np.arange(11)
FAINT = 2  # grey levels of detail, below which it is mostly noise
FLAT = 0.05
SAME_DETAIL, SAME_COLOURS = 0.85, 0.8  # correlations


def _shape(picture: Matrix, zoom: float = 1.0) -> tuple[int, ...]:
    scale = zoom * SIDE / np.sqrt(picture[..., 0].size)
    return tuple(max(round(side * scale), 3) for side in picture.shape[:2])


def _shrunk(picture: Matrix, shape: tuple[int, ...]) -> Matrix:
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA)


def _detail(picture: Matrix) -> Matrix:
    """Without the broad shading, in which all birds against a sky agree, and of even contrast."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2)
    return detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 3) + FAINT**2)


def _same_colours(part: Matrix, whole: Matrix, top: int, left: int) -> bool:
    """With the corner of `part` at (top, left) of `whole`."""
    a, b = part[max(-top, 0) :, max(-left, 0) :], whole[max(top, 0) :, max(left, 0) :]
    height, width, _ = np.minimum(a.shape, b.shape)
    shared = a[:height, :width], b[:height, :width]
    return bool(cv2.matchTemplate(*shared, cv2.TM_CCOEFF_NORMED).max() >= SAME_COLOURS)


def _lies_in(part: Matrix, whole: Matrix) -> bool:
    shapes = _shape(part), *(_shape(whole, zoom) for zoom in ZOOMS)  # the first undoes stretching
    top, left = (round(side * MARGIN) for side in shapes[0])
    part = _shrunk(part, shapes[0])
    middle = _detail(part)[top:-top, left:-left]
    for shape in shapes:
        if middle.std() < FLAT or np.any(np.less(shape, middle.shape)):
            continue
        detail = _detail(zoomed := _shrunk(whole, shape))
        detail[::2, ::2] += FLAT  # OpenCV may find a perfect match in a window that is quite flat
        for step in (1, -1):  # as it is, and mirrored
            found = cv2.matchTemplate(detail, middle[:, ::step], cv2.TM_CCOEFF_NORMED)
            _, best, _, (x, y) = cv2.minMaxLoc(found)
            if best >= SAME_DETAIL and _same_colours(part[:, ::step], zoomed, y - top, x - left):
                return True
    return False


def are_copies(first: ImageFile, second: ImageFile) -> bool:
    a, b = (as_matrix(np.asarray(read_thumbnail(file, 3 * SIDE))) for file in (first, second))
    large_enough = min(a[..., 0].size, b[..., 0].size) >= LEAST_SIDE**2
    return large_enough and (_lies_in(a, b) or _lies_in(b, a))
