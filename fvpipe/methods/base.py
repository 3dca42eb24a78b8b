"""The contract of a method: `fit(X, y, class_embeddings)`, then `decision_function(X)`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

from fvpipe.arrays import Indices, Matrix
from fvpipe.parts import Storable
from fvpipe.solvers.primal import Rows

Settings: TypeAlias = dict[str, Any]
Grid: TypeAlias = dict[str, tuple[float, ...]]
Classes: TypeAlias = Indices | slice
Judge: TypeAlias = Callable[[Matrix], float]  # of the scores of held-out images; higher is better
ALL = slice(None)


@dataclass(kw_only=True)
class Method(Storable, ABC):
    """X is an array or `Rows`. `y` and the scores' columns index the rows of class_embeddings."""

    grid: ClassVar[Grid] = {}  # the parameters that validation chooses, and their values
    zero_shot: ClassVar[bool] = True  # it can score a class that has no images
    uses_gram: ClassVar[bool | None] = None  # None: whichever is cheaper
    outputs_classes: ClassVar[bool] = (
        False  # with few classes, W has a column for each, and no more
    )
    widens: ClassVar[bool] = True  # a best value on an edge of its grid widens the grid
    seed: int = 0
    novel: tuple[int, ...] = ()  # few-shot: the classes of the shots, which alone are tested

    @abstractmethod
    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self: ...

    @abstractmethod
    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        """(n_images, n_classes), or only the columns `classes`."""

    @abstractmethod
    def with_classes(self, class_embeddings: Matrix) -> Self:
        """A fitted copy that also scores these classes, after the others."""

    def embed_images(self, X: Any) -> Matrix | None:
        """The images in the space of the class embeddings, if the method puts them there."""
        return None

    @property
    def innermost(self) -> "Method":
        """The method inside any wrappers."""
        return self

    def default_grid(self) -> Grid:
        return self.grid

    def explore(
        self,
        candidates: Sequence[Settings],
        training: tuple[Rows, Indices, Matrix],
        held_out: tuple[Rows, Indices],
        judge: Judge,
    ) -> Iterator[tuple[Settings, float]]:
        """Each candidate, and how its scores of the held-out images and classes were judged."""
        for settings in candidates:
            method = replace(self, **settings).fit(*training)
            yield settings, judge(method.decision_function(*held_out))
