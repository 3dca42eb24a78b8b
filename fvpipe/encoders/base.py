"""The contract of an encoder: `fit(images)`, then `transform(images)` gives a row per image."""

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

    def fit(self, images: Sequence[ImageLike], mapper: Mapper = map) -> Self:
        """Learn from training images. `mapper` is `map`, or one that uses several cores."""
        return self

    @abstractmethod
    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        """(n_images, size). A row depends on its own image alone."""
