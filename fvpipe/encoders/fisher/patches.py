"""Which patches are taken from an image: the settings, and their layout on one image."""

from dataclasses import dataclass

import cv2
import numpy as np

from fvpipe.arrays import Mask, Matrix, Picture, Vector
from fvpipe.encoders.fisher import grid
from fvpipe.encoders.fisher.colour import COLOUR_DIMS
from fvpipe.encoders.fisher.saliency import saliency_map
from fvpipe.encoders.fisher.sift import SIFT_DIMS
from fvpipe.encoders.fisher.subject import saliency_at, zoom_to_subject
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable

MOST_PIXELS = 2_000_000
FEWEST_PATCHES = 10
LEAST_WEIGHT = 0.01  # lighter patches are not worth describing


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
    chroma: float = 1  # multiplies Lab's a and b, which vary far less than its lightness
    zoom: float = 0  # crop to this many deviations around the subject's centre
    saliency: float = 0  # weight each patch by its saliency to this power

    def __post_init__(self) -> None:
        if self.step < 2 or self.step % 2:
            raise FvpipeError(f"step is {self.step}; it must be an even number of pixels.")
        if self.colour not in ("rgb", "lab", "none"):
            raise FvpipeError(f'colour is "{self.colour}"; it must be rgb, lab or none.')
        if self.flat and self.colour == "none":
            raise FvpipeError("flat reads the contrast from the colour descriptors; it needs them.")
        if self.chroma != 1 and self.colour != "lab":
            raise FvpipeError('chroma scales the a and b of Lab; it needs colour = "lab".')
        for name in ("chroma", "zoom", "saliency"):
            if not 0 <= getattr(self, name) <= 10:
                raise FvpipeError(f"{name} is {getattr(self, name)}; it must be from 0 to 10.")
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


class Layout:
    """The pyramid of one image, and the patches on it that are still wanted."""

    def __init__(self, image: Picture, patches: Patches) -> None:
        self.corners = np.array([[0.0, 0.0], [1.0, 1.0]])  # of the part that is described
        saliency = saliency_map(image) if patches.zoom or patches.saliency else None
        if saliency is not None and patches.zoom:
            image, self.corners = zoom_to_subject(image, saliency, patches.zoom)
        if patches.height:
            image = grid.resized(image, patches.width, patches.height)
        else:
            image = grid.fit_area(image, patches.min_pixels, patches.max_pixels)
        levels = grid.pyramid(image, patches.scales)
        self.n_scales = len(levels)
        self.levels = levels + [cv2.flip(level, 1) for level in levels if patches.mirror]
        self.grid = grid.Grid.over(self.levels, patches.step)
        self.weights: Vector | None = None
        if saliency is not None and patches.saliency:
            self.weights = saliency_at(saliency, self.footprints()[0]) ** patches.saliency
            self.narrow_if_enough(self.weights >= LEAST_WEIGHT)

    def narrow(self, kept: Mask) -> None:
        self.grid = self.grid.only(kept)
        self.weights = None if self.weights is None else self.weights[kept]

    def narrow_if_enough(self, kept: Mask) -> bool:
        """An image with hardly any patch of the wanted kind keeps them all."""
        if enough := bool(kept.sum() > FEWEST_PATCHES):
            self.narrow(kept)
        return enough

    def footprints(self) -> tuple[Matrix, Matrix]:
        """Each patch's centre and size in the image as given, from 0 to 1: (n_patches, 2) each."""
        levels, centres = self.grid.levels, self.grid.centres()
        centres[:, 0] = np.where(levels < self.n_scales, centres[:, 0], 1 - centres[:, 0])
        sizes = (grid.PATCH / self.grid.sizes).take(levels, axis=0)
        first, last = self.corners
        return first + centres * (last - first), sizes * (last - first)
