"""The image pyramid and the grid of patches that SIFT and colour descriptors share.

A patch is 4 x 4 cells of 6 pixels. Cell centres fall on even pixels only, so both descriptors
are computed as half-resolution maps of cells, from which patches are gathered.
"""

import math

import cv2
import numpy as np

from fvpipe.arrays import Indices, Matrix, Picture

CELL = 6
CELLS_PER_SIDE = 4
PATCH = CELL * CELLS_PER_SIDE
SPAN = PATCH - CELL  # from the first cell's centre to the last one's


def resized(image: Picture, width: int, height: int) -> Picture:
    if (height, width) == image.shape[:2]:
        return image
    shrinking = width * height < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)


def fit_area(image: Picture, min_pixels: int, max_pixels: int) -> Picture:
    """Bring the area within bounds, keeping the shape. Each side holds at least one patch."""
    height, width = image.shape[:2]
    area = width * height
    factor = math.sqrt(min(max(area, min_pixels), max_pixels) / area)
    longest = max_pixels // PATCH  # a sliver, once thickened, must not outgrow the limit
    width, height = (min(max(int(side * factor), PATCH), longest) for side in (width, height))
    return resized(image, width, height)


def pyramid(image: Picture, n_scales: int) -> list[Picture]:
    """Up to `n_scales` images, a factor of sqrt 2 apart, that each hold a patch."""
    levels = [image]
    for scale in range(1, n_scales):
        height, width = (round(side * 2 ** (-scale / 2)) for side in image.shape[:2])
        if min(height, width) < PATCH:
            break
        # At a factor of 2, linear interpolation is the area average, and much the faster.
        source = levels[max(scale - 2, 0)]
        levels.append(cv2.resize(source, (width, height), interpolation=cv2.INTER_LINEAR))
    return levels


def _origins(side: int, step: int) -> Indices:
    return np.arange(0, side - SPAN, step)


def patch_cells(image: Picture, step: int) -> Indices:
    """Each patch's cells, as rows of the flattened half-resolution map: (n_patches, 16)."""
    height, width = image.shape[:2]
    map_width = (width + 1) // 2
    origins = _origins(height, step)[:, None] // 2 * map_width + _origins(width, step) // 2
    offsets = np.arange(CELLS_PER_SIDE) * (CELL // 2)
    return origins.reshape(-1, 1) + (offsets[:, None] * map_width + offsets).ravel()


def patch_centres(image: Picture, step: int) -> Matrix:
    """(x, y) of each patch's centre, from 0 to 1: (n_patches, 2)."""
    height, width = image.shape[:2]
    across, down = ((_origins(side, step) + (SPAN + 1) / 2) / side for side in (width, height))
    centres = np.empty((len(down), len(across), 2), np.float32)
    centres[..., 0], centres[..., 1] = across, down[:, None]
    return centres.reshape(-1, 2)


def gather(cell_map: Matrix, cells: Indices, out: Matrix) -> None:
    """Write the cells of each patch side by side into `out`: (n_patches, 16 * n_channels)."""
    n_channels = cell_map.shape[-1]
    # mode="clip" only spares numpy a buffer: every index is in range.
    cell_map.reshape(-1, n_channels).take(
        cells, axis=0, out=out.reshape(*cells.shape, n_channels), mode="clip"
    )
