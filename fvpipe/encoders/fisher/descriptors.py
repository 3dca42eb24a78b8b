"""All the local descriptors of one image, at every scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from fvpipe.arrays import Mask, Matrix, Picture, Vector, as_matrix
from fvpipe.encoders.fisher.colour import COLOUR_DIMS, contrast, dense_colour
from fvpipe.encoders.fisher.patches import Layout, Patches
from fvpipe.encoders.fisher.sift import SIFT_DIMS, dense_sift, to_grey

__all__ = ["Descriptors", "Patches", "describe", "describe_layout"]


@dataclass(frozen=True)
class Descriptors:
    channels: dict[str, Matrix]  # each (n_patches, n_dims)
    centres: Matrix  # (n_patches, 2): x and y, from 0 to 1, after any zoom and mirroring
    weights: Vector | None = None  # None: every patch counts alike

    def only(self, channel: str) -> "Descriptors":
        return Descriptors({channel: self.channels[channel]}, self.centres, self.weights)

    def weights_of(self, rows: Mask | slice) -> Vector | None:
        return None if self.weights is None else self.weights[rows]

    @staticmethod
    def join(parts: list["Descriptors"]) -> "Descriptors":
        channels = {
            name: np.concatenate([part.channels[name] for part in parts])
            for name in parts[0].channels
        }
        centres = np.concatenate([part.centres for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return Descriptors(channels, centres, np.concatenate(weights) if weights else None)


def describe_layout(layout: Layout, patches: Patches) -> Descriptors:
    """Describe the layout's patches. Those that turn out flat leave the layout too."""
    levels, cells = layout.levels, layout.grid.cells()
    channels = {"sift": dense_sift(map(to_grey, levels), cells)}
    if patches.colour == "lab":
        levels = [cv2.cvtColor(level, cv2.COLOR_RGB2Lab) for level in levels]
    if patches.colour != "none":
        channels["colour"] = dense_colour(levels, cells)
    if patches.root_sift:
        sift = channels["sift"]
        sift /= np.maximum(sift @ np.ones(SIFT_DIMS, np.float32), 1e-12)[:, None]
        np.sqrt(sift, out=sift)
    if patches.flat:
        busy = contrast(channels["colour"]) >= patches.flat
        if layout.narrow_if_enough(busy):
            channels = {name: values[busy] for name, values in channels.items()}
    if patches.chroma != 1:
        channels["colour"] *= np.resize(as_matrix([1, patches.chroma, patches.chroma]), COLOUR_DIMS)
    return Descriptors(channels, layout.grid.centres(), layout.weights)


def describe(image: Picture, patches: Patches, keep: int = 0, seed: int = 0) -> Descriptors:
    """Describe every patch of `image`, or a seeded sample of `keep` patches."""
    layout = Layout(image, patches)
    if 0 < keep < (n_patches := len(layout.grid.levels)):
        layout.narrow(np.random.default_rng(seed).permutation(n_patches) < keep)
    return describe_layout(layout, patches)
