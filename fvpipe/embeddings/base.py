"""The contract of a class embedding: `fit`, then `transform` gives a row for each class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any, ClassVar, Self

from fvpipe.arrays import Mask, Matrix
from fvpipe.cache.contents import File
from fvpipe.errors import FvpipeError, MissingSideFile, listing
from fvpipe.parts import Storable, fitted, with_state

if TYPE_CHECKING:  # `predict` does without the data sets
    from fvpipe.datasets.dataset import Dataset


@dataclass(frozen=True)
class Descriptions(Storable):
    """What is known of some classes, without any image."""

    names: tuple[str, ...]
    attributes: Matrix | None = None  # (n_classes, n_attributes)
    attribute_names: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()


class ClassEmbedding(Storable, ABC):
    @abstractmethod
    def fit(self, descriptions: Descriptions, seen: Mask | None = None) -> Self:
        """`seen` marks the classes with training images; by default, all."""

    @abstractmethod
    def transform(self, descriptions: Descriptions) -> Matrix:
        """(n_classes, n_dims), for the classes of `fit` or, if every source `extends`, new ones."""

    @property
    @abstractmethod
    def sources(self) -> list["Source"]: ...

    @abstractmethod
    def located(self, folders: Sequence[Path]) -> Self:
        """For one that came from a file: with its pretrained models found among `folders`."""


@dataclass(frozen=True)
class Context:
    """What a source may consult to declare its variants."""

    dataset: "Dataset"
    locate: Callable[[str], File]
    features: Callable[[], Any]  # the run's own
    scratch: Path
    seed: int = 0
    dims: tuple[int, ...] = ()  # replaces a source's own choice of dimensions

    def missing(self, what: str, option: str) -> MissingSideFile:
        return MissingSideFile(what, f"fvpipe embed --dataset {quote(self.dataset.name)} {option}")

    def file(self, path: str, what: str, option: str) -> File:
        """One that the manifest may lack."""
        if not path:
            raise self.missing(what, option)
        return self.locate(path)


@dataclass(kw_only=True)
class Source(ClassEmbedding):
    """A subclass gives `embed`, which sees its own fields and the descriptions that it `reads`.

    The cache keys it by exactly those. This class itself is a table of rows made elsewhere.
    """

    reads: ClassVar[str] = "names"  # or attributes, or texts
    extends: ClassVar[bool] = False  # it embeds each class on its own, so new ones too
    describes_classes: ClassVar[bool] = True  # so it can place a class that has no images
    side_information: ClassVar[bool] = False  # `embed` and `auto` use it wherever it is at hand
    centred: ClassVar[bool] = False  # by default
    memory: ClassVar[int] = 0  # bytes, beside its result
    classes_: tuple[str, ...] = fitted()
    values_: Matrix = fitted()
    columns_: tuple[str, ...] = fitted()  # their names, if they have any

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        """Those that validation chooses from, by name."""
        return {"": cls()}

    def width(self, descriptions: Descriptions) -> int:
        """The number of dimensions, roughly, for estimates of memory."""
        return getattr(self, "n_dims", 512)

    def embed(self, descriptions: Descriptions) -> Matrix:
        raise FvpipeError("A table of class embeddings cannot be fitted again.")

    def fit(self, descriptions: Descriptions, seen: Mask | None = None) -> Self:
        self.classes_, self.columns_ = descriptions.names, ()
        self.values_ = self.embed(descriptions)
        return self

    def transform(self, descriptions: Descriptions) -> Matrix:
        if descriptions.names == self.classes_:
            return self.values_
        if self.extends:
            return self.embed(descriptions)
        rows = {name: row for row, name in enumerate(self.classes_ or ())}
        if new := [name for name in descriptions.names if name not in rows]:
            raise FvpipeError(
                f"This embedding cannot place new classes, such as {listing(new, 3)}."
            )
        return self.values_[[rows[name] for name in descriptions.names]]

    @property
    def sources(self) -> list["Source"]:
        return [self]

    def located(self, folders: Sequence[Path]) -> Self:
        return self

    def portable(self) -> "Source":
        """Only what new classes need: the method holds the rows of the old ones."""
        empty = {"classes_": None, "values_": None, "columns_": None}
        return with_state(self, **empty) if self.extends else Source()
