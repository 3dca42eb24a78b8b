"""Colour descriptors: the mean and deviation of three channels in 4 x 4 cells."""

from collections.abc import Iterable

import cv2
import numpy as np

from fvpipe.arrays import Indices, Matrix, Picture, Vector
from fvpipe.encoders.fisher.grid import CELL, CELLS_PER_SIDE, end_to_end, gather

COLOUR_DIMS = CELLS_PER_SIDE**2 * 6
BOX = np.full(CELL // 2, 2, np.float32)


def _cell_sums(values: Matrix) -> Matrix:
    """Sums over the 6 x 6 cell at every even pixel. Exact in float32 for 8-bit input."""
    quarters = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_LINEAR)
    return cv2.sepFilter2D(quarters, -1, BOX, BOX, borderType=cv2.BORDER_REPLICATE)


def _sums_and_squares(image: Picture) -> tuple[Matrix, Matrix]:
    height, width = image.shape[:2]
    even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    values = even.astype(np.float32)
    return _cell_sums(values), _cell_sums(values * values)


def dense_colour(images: Iterable[Picture], cells: Indices) -> Matrix:
    """Describe the patches `cells` of a pyramid: (n_patches, 96), on a 0-1 scale."""
    sums, squares = map(end_to_end, zip(*map(_sums_and_squares, images), strict=True))
    # Both terms of a flat cell round the same integer, so its deviation is exactly 0.
    deviations = np.sqrt(np.maximum(squares * CELL**2 - sums * sums, 0))
    cell_map = cv2.merge([sums[None], deviations[None]])[0]
    cell_map *= np.float32(1 / (255 * CELL**2))
    out = np.empty((len(cells), COLOUR_DIMS), np.float32)
    gather(cell_map, cells, out)
    return out


def contrast(descriptors: Matrix) -> Vector:
    """Each patch's mean deviation in the first channel: lightness in Lab, red in RGB."""
    return descriptors[:, 3::6].mean(axis=1)
