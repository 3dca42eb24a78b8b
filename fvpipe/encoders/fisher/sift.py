"""Dense SIFT: 4 x 4 cells x 8 orientations, bilinear in space and angle (Lowe 2004).

As in VLFeat's flat-window mode, the Gaussian window is one weight per cell, so that one
triangular filter of the orientation planes serves every patch.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from fvpipe.arrays import Indices, Matrix, Picture, Vector, inverse_lengths, slices
from fvpipe.encoders.fisher.grid import CELL, CELLS_PER_SIDE, end_to_end, gather

N_ORIENTATIONS = 8
SIFT_DIMS = CELLS_PER_SIDE**2 * N_ORIENTATIONS
CLIP = 0.2
BLOCK = 768  # patches normalised together, within the L2 cache
TRIANGLE = np.array([1, 2, 3, 2, 1], np.float32)


def _window() -> Vector:
    """Mean of a Gaussian of two cells' deviation over each cell's support."""
    centres = CELL * (np.arange(CELLS_PER_SIDE) - (CELLS_PER_SIDE - 1) / 2)
    support = np.arange(1 - CELL, CELL)
    weights = np.exp(-0.5 * ((support - centres[:, None]) / (2 * CELL)) ** 2).mean(axis=1)
    return np.outer(weights, weights).repeat(N_ORIENTATIONS).astype(np.float32)


WINDOW = _window()


def to_grey(image: Picture) -> Matrix:
    return cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _gradients(grey: Matrix) -> tuple[Matrix, Matrix]:
    """Magnitude and angle. Differences are central, and one-sided on the border."""
    across = cv2.Sobel(grey, -1, 1, 0, ksize=1, borderType=cv2.BORDER_REPLICATE)
    down = cv2.Sobel(grey, -1, 0, 1, ksize=1, borderType=cv2.BORDER_REPLICATE)
    across[:, :: grey.shape[1] - 1] *= 2
    down[:: grey.shape[0] - 1] *= 2
    return cv2.cartToPolar(across, down)


def _orientation_planes(magnitude: Matrix, angle: Matrix) -> Matrix:
    """Share each pixel's magnitude between its two nearest orientations: (height, width, 8)."""
    position = angle.ravel() * np.float32(N_ORIENTATIONS / (2 * np.pi))
    floor = np.floor(position)
    upper_share = (position - floor) * magnitude.ravel()
    lower = floor.astype(np.uint8)
    planes = np.zeros(magnitude.size * N_ORIENTATIONS, np.float32)
    pixels = np.arange(0, planes.size, N_ORIENTATIONS)
    planes[pixels + (lower & 7)] = magnitude.ravel() - upper_share
    planes[pixels + ((lower + 1) & 7)] = upper_share
    return planes.reshape(*magnitude.shape, N_ORIENTATIONS)


def _halve_rows(planes: Matrix) -> Matrix:
    """Filter the first axis with [1, 2, 1] and keep every other row."""
    halved = planes[:-2:2] + planes[2::2]
    return cv2.scaleAdd(planes[1:-1:2], 2, halved)


def orientation_cells(grey: Matrix) -> Matrix:
    """The orientation histogram of the cell at every even pixel: (height / 2, width / 2, 8).

    The 11-tap triangle is [1, 2, 1] followed, at half resolution, by [1, 2, 3, 2, 1].
    """
    margin = CELL - 1
    magnitude, angle = (
        cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        for plane in _gradients(grey)
    )
    planes = _halve_rows(_orientation_planes(magnitude, angle))
    planes = cv2.transpose(_halve_rows(cv2.transpose(planes)))
    return cv2.sepFilter2D(planes, -1, TRIANGLE, TRIANGLE)[2:-2, 2:-2]


def dense_sift(greys: Iterable[Matrix], cells: Indices) -> Matrix:
    """Describe the patches `cells` of a pyramid: (n_patches, 128), l2, clip, l2."""
    cell_map = end_to_end(map(orientation_cells, greys))
    out = np.empty((len(cells), SIFT_DIMS), np.float32)
    for block in slices(len(cells), BLOCK):
        descriptors = out[block]
        gather(cell_map, cells[block], descriptors)
        descriptors *= WINDOW
        np.minimum(descriptors, CLIP / inverse_lengths(descriptors), out=descriptors)
        descriptors *= inverse_lengths(descriptors)
    return out
