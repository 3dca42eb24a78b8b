"""A method around another one, which does the scoring."""

from dataclasses import dataclass
from typing import Any, Self

from fvpipe.arrays import Matrix
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.parts import with_state


@dataclass(kw_only=True)
class Wrapper(Method):
    method: Method  # `fit` replaces it with a fitted copy

    @property
    def innermost(self) -> Method:
        return self.method.innermost

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return self.method.decision_function(X, classes)

    def embed_images(self, X: Any) -> Matrix | None:
        return self.method.embed_images(X)

    def with_classes(self, class_embeddings: Matrix) -> Self:
        return with_state(self, method=self.method.with_classes(class_embeddings))
