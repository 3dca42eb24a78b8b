"""Calibrated stacking (Chao et al. 2016): classes with images outscore those without, so an offset
is subtracted from their scores."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix
from fvpipe.evaluation.splits import Split
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.methods.wrapper import Wrapper
from fvpipe.parts import fitted, with_state
from fvpipe.solvers.labels import seen_classes
from fvpipe.solvers.primal import as_rows


def held_out_scores(method: Method, split: Split, X: Any, y: Indices, phi: Matrix) -> Matrix:
    """Fit a copy of `method` on the split's training images, and score its test images."""
    train, test = as_rows(X).split(split.train, split.test)
    method = replace(method, novel=split.novel).fit(train, split.training_labels(y), phi)
    return split.checked(method.decision_function(test, split.candidates))


@dataclass(kw_only=True)
class Calibrated(Wrapper):
    offset: float = 0.0
    seen_: Mask = fitted()

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        self.method = replace(self.method, novel=self.novel).fit(X, y, class_embeddings)
        self.seen_ = np.isin(np.arange(len(class_embeddings)), seen_classes(y))
        return self

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        scores = self.method.decision_function(X, classes)
        return scores - np.float32(self.offset) * self.seen_[classes]

    def with_classes(self, class_embeddings: Matrix) -> Self:
        seen = np.append(self.seen_, np.zeros(len(class_embeddings), bool))
        return with_state(super().with_classes(class_embeddings), seen_=seen)

    def portable(self) -> Self:
        return with_state(self, novel=())
