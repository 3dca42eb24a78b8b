"""All the local descriptors of one image, at every scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from fvpipe.arrays import Matrix, Picture
from fvpipe.encoders.fisher import grid
from fvpipe.encoders.fisher.colour import COLOUR_DIMS, contrast, dense_colour
from fvpipe.encoders.fisher.sift import SIFT_DIMS, dense_sift, to_grey
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable

MOST_PIXELS = 2_000_000
FEWEST_PATCHES = 10


@dataclass(frozen=True)
class Patches(Storable):
    """Where patches are taken and how they are described. The defaults are the paper's."""

    max_pixels: int = 100_000
    min_pixels: int = 0  # smaller images are enlarged
    width: int = 0  # with `height`: stretch every image to this size, as for words
    height: int = 0
    scales: int = 5
    step: int = 4
    root_sift: bool = False
    colour: str = "rgb"  # rgb, lab or none
    mirror: bool = False  # pool the mirror image's patches too
    flat: float = 0  # drop patches with less contrast than this, on a 0-1 scale

    def __post_init__(self) -> None:
        if self.step < 2 or self.step % 2:
            raise FvpipeError(f"step is {self.step}; it must be an even number of pixels.")
        if self.colour not in ("rgb", "lab", "none"):
            raise FvpipeError(f'colour is "{self.colour}"; it must be rgb, lab or none.')
        if self.flat and self.colour == "none":
            raise FvpipeError("flat reads the contrast from the colour descriptors; it needs them.")
        if self.scales < 1 or self.max_pixels < grid.PATCH**2:
            raise FvpipeError("scales and max_pixels must allow one patch of 24 x 24 pixels.")
        if max(self.max_pixels, self.width * self.height) > MOST_PIXELS:
            raise FvpipeError(f"Descriptors are taken from at most {MOST_PIXELS} pixels.")
        if (self.width or self.height) and min(self.width, self.height) < grid.PATCH:
            raise FvpipeError(f"width and height go together, and are at least {grid.PATCH}.")

    @property
    def channels(self) -> dict[str, int]:
        """Each kind of descriptor and its size."""
        return {"sift": SIFT_DIMS} | ({} if self.colour == "none" else {"colour": COLOUR_DIMS})


@dataclass(frozen=True)
class Descriptors:
    channels: dict[str, Matrix]  # each (n_patches, n_dims)
    centres: Matrix  # (n_patches, 2): x and y, from 0 to 1

    def only(self, channel: str) -> "Descriptors":
        return Descriptors({channel: self.channels[channel]}, self.centres)

    @staticmethod
    def join(parts: list["Descriptors"]) -> "Descriptors":
        channels = {
            name: np.concatenate([part.channels[name] for part in parts])
            for name in parts[0].channels
        }
        return Descriptors(channels, np.concatenate([part.centres for part in parts]))


def _levels(image: Picture, patches: Patches) -> list[Picture]:
    if patches.height:
        image = grid.resized(image, patches.width, patches.height)
    else:
        image = grid.fit_area(image, patches.min_pixels, patches.max_pixels)
    levels = grid.pyramid(image, patches.scales)
    return levels + [cv2.flip(level, 1) for level in levels if patches.mirror]


def _without_flat_patches(found: Descriptors, least_contrast: float) -> Descriptors:
    busy = contrast(found.channels["colour"]) >= least_contrast
    if busy.sum() <= FEWEST_PATCHES:  # a flat image keeps them all
        return found
    return Descriptors({k: v[busy] for k, v in found.channels.items()}, found.centres[busy])


def describe(image: Picture, patches: Patches, keep: int = 0, seed: int = 0) -> Descriptors:
    """Describe every patch of `image`, or a seeded sample of `keep` patches."""
    levels = _levels(image, patches)
    cells = [grid.patch_cells(level, patches.step) for level in levels]
    centres = np.concatenate([grid.patch_centres(level, patches.step) for level in levels])
    ends = np.cumsum([len(level_cells) for level_cells in cells])[:-1]
    if 0 < keep < len(centres):
        kept = np.random.default_rng(seed).permutation(len(centres)) < keep
        cells = [each[mask] for each, mask in zip(cells, np.split(kept, ends), strict=True)]
        centres, ends = centres[kept], np.cumsum([len(each) for each in cells])[:-1]

    channels = {
        name: np.empty((len(centres), n_dims), np.float32)
        for name, n_dims in patches.channels.items()
    }
    outputs = {name: np.split(values, ends) for name, values in channels.items()}
    for index, (level, level_cells) in enumerate(zip(levels, cells, strict=True)):
        dense_sift(to_grey(level), level_cells, outputs["sift"][index])
        if patches.colour != "none":
            colours = cv2.cvtColor(level, cv2.COLOR_RGB2Lab) if patches.colour == "lab" else level
            dense_colour(colours, level_cells, outputs["colour"][index])
    if patches.root_sift:
        sift = channels["sift"]
        sift /= np.maximum(sift @ np.ones(SIFT_DIMS, np.float32), 1e-12)[:, None]
        np.sqrt(sift, out=sift)
    found = Descriptors(channels, centres)
    return _without_flat_patches(found, patches.flat) if patches.flat else found
