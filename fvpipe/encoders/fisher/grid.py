"""The image pyramid and the grid of patches that SIFT and colour descriptors share.

A patch is 4 x 4 cells of 6 pixels. Cell centres fall on even pixels only, so both descriptors
are computed as half-resolution maps of cells, from which patches are gathered.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, Picture, as_matrix

CELL = 6
CELLS_PER_SIDE = 4
PATCH = CELL * CELLS_PER_SIDE
SPAN = PATCH - CELL  # from the first cell's centre to the last one's
CELL_ROWS, CELL_COLUMNS = np.indices((CELLS_PER_SIDE,) * 2).reshape(2, -1) * (CELL // 2)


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


class Grid(NamedTuple):
    """Patches on all the levels of a pyramid."""

    sizes: Indices  # (n_levels, 2): width and height
    levels: Indices  # (n_patches,)
    left: Indices  # (n_patches,), in pixels of the patch's level
    top: Indices

    @staticmethod
    def over(images: Sequence[Picture], step: int) -> "Grid":
        sizes = np.array([image.shape[1::-1] for image in images])
        across, down = (-((SPAN - sizes) // step)).T
        counts = across * down
        levels = np.arange(len(sizes)).repeat(counts)
        numbers = np.arange(len(levels)) - (counts.cumsum() - counts).repeat(counts)
        rows, columns = np.divmod(numbers, across.repeat(counts))
        return Grid(sizes, levels, columns * step, rows * step)

    def only(self, kept: Mask) -> "Grid":
        return Grid(self.sizes, self.levels[kept], self.left[kept], self.top[kept])

    def cells(self) -> Indices:
        """Each patch's cells, as rows of the levels' maps laid end to end: (n_patches, 16)."""
        widths, heights = ((self.sizes + 1) // 2).T
        areas = widths * heights
        patterns = (areas.cumsum() - areas)[:, None] + widths[:, None] * CELL_ROWS + CELL_COLUMNS
        cells = patterns.take(self.levels, axis=0)
        cells += (self.top // 2 * widths.take(self.levels) + self.left // 2)[:, None]
        return cells

    def centres(self) -> Matrix:
        """(x, y) of each patch's centre, from 0 to 1: (n_patches, 2)."""
        pixels = np.column_stack([self.left, self.top]) + (SPAN + 1) / 2
        return as_matrix(pixels / self.sizes.take(self.levels, axis=0))


def end_to_end(maps: Iterable[Matrix]) -> Matrix:
    """The levels' maps as one, (n_cells, n_channels), so that later steps take one call for all."""
    return np.concatenate([each.reshape(-1, each.shape[2]) for each in maps])


def gather(cell_map: Matrix, cells: Indices, out: Matrix) -> None:
    """Write the cells of each patch side by side into `out`: (n_patches, 16 * n_channels)."""
    # mode="clip" only spares numpy a buffer: every index is in range.
    cell_map.take(cells, axis=0, out=out.reshape(*cells.shape, -1), mode="clip")
