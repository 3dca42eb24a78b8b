"""Late fusion (section 4.2): the mean score of methods that each read one class embedding."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.parts import with_state


@dataclass(kw_only=True)
class LateFusion(Method):
    """Its class embeddings are the methods' own, side by side."""

    methods: tuple[Method, ...]
    widths: tuple[int, ...]  # the columns that each method reads

    def _pairs(self, class_embeddings: Matrix) -> list[tuple[Method, Matrix]]:
        parts = np.hsplit(class_embeddings, np.cumsum(self.widths)[:-1])
        return list(zip(self.methods, map(as_matrix, parts), strict=True))

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        pairs = self._pairs(class_embeddings)
        self.methods = tuple(replace(m, novel=self.novel).fit(X, y, phi) for m, phi in pairs)
        return self

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return np.mean([method.decision_function(X, classes) for method in self.methods], axis=0)

    def embed_images(self, X: Any) -> Matrix | None:
        parts: list[Any] = [method.embed_images(X) for method in self.methods]
        return None if any(part is None for part in parts) else np.hstack(parts)

    def with_classes(self, class_embeddings: Matrix) -> Self:
        methods = tuple(m.with_classes(phi) for m, phi in self._pairs(class_embeddings))
        return with_state(self, methods=methods)
