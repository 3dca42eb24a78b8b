"""A feature recipe, and the vocabulary that turns it into an encoder of images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, product
from typing import Self

import numpy as np

from fvpipe.arrays import Mask, Matrix, Picture, Vector, unit_rows
from fvpipe.encoders.base import Encoder, Mapper
from fvpipe.encoders.fisher.descriptors import Descriptors, describe, describe_layout
from fvpipe.encoders.fisher.gmm import Mixture, run_em, start_mixture
from fvpipe.encoders.fisher.patches import Layout, Patches
from fvpipe.encoders.fisher.pca import Projection, fit_pca
from fvpipe.encoders.fisher.support import patch_shares, spread
from fvpipe.encoders.fisher.vector import fisher_vector
from fvpipe.errors import FvpipeError
from fvpipe.files.images import ImageLike, image_seed, to_picture
from fvpipe.parts import Storable, fitted


@dataclass(frozen=True)
class FisherRecipe(Storable):
    patches: Patches = field(default_factory=Patches)
    gaussians: int = 256
    dims: int = 64  # per channel, coordinates included
    coordinates: bool = False  # the last two dimensions are the patch's x and y
    per_gaussian: bool = False  # intra-normalisation
    rows: int = 1  # a spatial grid, with one Fisher vector per cell
    columns: int = 1
    sample: int = 200_000  # descriptors that PCA and the GMM see, at least
    iterations: int = 25

    def __post_init__(self) -> None:
        most = min(self.patches.channels.values())
        if not 3 <= self.dims <= most:
            raise FvpipeError(f"dims is {self.dims}; it must be from 3 to {most}.")
        if min(self.gaussians, self.rows, self.columns, self.sample) < 1:
            raise FvpipeError("gaussians, rows, columns and sample must be at least 1.")

    @property
    def size(self) -> int:
        n_parts = len(self.patches.channels) * self.rows * self.columns
        return n_parts * 2 * self.gaussians * self.dims

    def cells(self, centres: Matrix) -> list[Mask | slice]:
        """The patches in each cell of the spatial grid."""
        if self.rows * self.columns == 1:
            return [slice(None)]
        column, row = (centres * (self.columns, self.rows)).astype(int).T
        return [row * self.columns + column == cell for cell in range(self.rows * self.columns)]

    def patches_per_image(self, n_images: int) -> int:
        """A power of two, so that adding an image rarely changes the others' samples."""
        return min(1 << (-(-self.sample // n_images) - 1).bit_length(), 4096)


@dataclass(frozen=True)
class Vocabulary(Storable):
    """What one channel learned from the training images."""

    projection: Projection
    mixture: Mixture

    @classmethod
    def of_arrays(cls, arrays: dict[str, Matrix]) -> Self:
        """By their names in docs/formats.md."""
        mixture = Mixture(*(arrays[f"mixture/{k}"] for k in ("weights", "means", "variances")))
        return cls(Projection(arrays["projection/mean"], arrays["projection/axes"]), mixture)


def _points(
    descriptors: Descriptors, channel: str, projection: Projection, recipe: FisherRecipe
) -> Matrix:
    points = projection(descriptors.channels[channel])
    if recipe.coordinates:  # they replace the two weakest components
        points[:, -2:] = descriptors.centres - 0.5
    return points


def fit_vocabulary(sample: Descriptors, channel: str, recipe: FisherRecipe) -> Vocabulary:
    projection = fit_pca(sample.channels[channel], recipe.dims)
    points = _points(sample, channel, projection, recipe)
    start = start_mixture(points, recipe.gaussians, np.random.default_rng(0))
    return Vocabulary(projection, run_em(points, start, recipe.iterations))


def _sample(patches: Patches, keep: int, image: ImageLike) -> Descriptors:
    picture = to_picture(image)
    return describe(picture, patches, keep, image_seed(image, picture))


def _fit_channel(recipe: FisherRecipe, sample: Descriptors) -> Vocabulary:
    (channel,) = sample.channels
    return fit_vocabulary(sample, channel, recipe)


@dataclass
class FisherEncoder(Encoder):
    recipe: FisherRecipe = field(default_factory=FisherRecipe)
    vocabularies_: dict[str, Vocabulary] = fitted()  # by channel

    @property
    def size(self) -> int:
        return self.recipe.size

    def with_vocabularies(self, vocabularies: dict[str, Vocabulary]) -> "FisherEncoder":
        encoder = FisherEncoder(self.recipe)
        encoder.vocabularies_ = {name: vocabularies[name] for name in self.recipe.patches.channels}
        return encoder

    def fit(self, images: Sequence[ImageLike], mapper: Mapper = map) -> Self:
        """Learn each channel's PCA and GMM from a seeded sample of the images' descriptors."""
        patches, keep = self.recipe.patches, self.recipe.patches_per_image(len(images))
        sample = Descriptors.join(list(mapper(partial(_sample, patches, keep), images)))
        channels = [sample.only(name) for name in patches.channels]
        learned = mapper(partial(_fit_channel, self.recipe), channels)
        self.vocabularies_ = dict(zip(patches.channels, learned, strict=True))
        return self

    def _pool(self, points: Matrix, found: Descriptors, channel: str) -> list[Vector]:
        mixture, per_gaussian = self.vocabularies_[channel].mixture, self.recipe.per_gaussian
        return [
            fisher_vector(points[cell], mixture, found.weights_of(cell), per_gaussian=per_gaussian)
            for cell in self.recipe.cells(found.centres)
        ]

    def _channel_points(self, found: Descriptors) -> dict[str, Matrix]:
        return {
            channel: _points(found, channel, vocabulary.projection, self.recipe)
            for channel, vocabulary in self.vocabularies_.items()
        }

    def _vector(self, points: dict[str, Matrix], found: Descriptors) -> Vector:
        parts = [self._pool(values, found, channel) for channel, values in points.items()]
        return unit_rows(np.concatenate(list(chain(*parts))))

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        return np.stack([encode_together([self], to_picture(image))[0] for image in images])

    def support(self, image: ImageLike, direction: Vector) -> Matrix:
        """How much each part of `image` adds to `vector @ direction`, which is the map's sum.

        The map covers the whole image in its shape, with 64 cells on the longer side.
        """
        picture = to_picture(image)
        layout = Layout(picture, self.recipe.patches)
        found = describe_layout(layout, self.recipe.patches)
        points, cells = self._channel_points(found), self.recipe.cells(found.centres)
        vector = self._vector(points, found)
        parts = np.stack([vector, direction], axis=1).reshape(len(points) * len(cells), -1, 2)
        shares = np.zeros(len(found.centres))
        for (channel, cell), part in zip(product(points, cells), parts, strict=True):
            mixture, weights = self.vocabularies_[channel].mixture, found.weights_of(cell)
            shares[cell] += patch_shares(points[channel][cell], mixture, weights, *part.T)
        return spread(shares, *layout.footprints(), picture.shape[:2])


def encode_together(encoders: Sequence[FisherEncoder], image: Picture) -> list[Vector]:
    """One vector per encoder. They must differ only in their mixtures and pooling."""
    found = describe(image, encoders[0].recipe.patches)
    points = encoders[0]._channel_points(found)
    return [encoder._vector(points, found) for encoder in encoders]
