"""The contract of an encoder: `fit(images)`, then `transform(images)` gives a row per image."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

from fvpipe.arrays import Matrix
from fvpipe.files.images import ImageLike
from fvpipe.parts import Storable

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Encoder(Storable, ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of dimensions, known before `fit`."""

    @property
    def batch_size(self) -> int:
        """How many images to hand `transform` at once."""
        return 1

    @property
    def one_process(self) -> bool:
        """Whether it runs on a GPU, which one process should own and its threads feed."""
        return False

    def pinned(self) -> Self:
        """With every setting resolved that changes its vectors, so that its fields identify it."""
        return self

    def located(self, folders: Sequence[str | os.PathLike[str]]) -> Self:
        """For one that came from a file: with its pretrained models found among `folders`."""
        return self

    def fit(self, images: Sequence[ImageLike], mapper: Mapper = map) -> Self:
        """Learn from training images. `mapper` is `map`, or one that uses several cores."""
        return self

    @abstractmethod
    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        """(n_images, size). A row depends on its own image alone."""
