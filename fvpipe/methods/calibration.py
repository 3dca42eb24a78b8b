"""Calibrated stacking (Chao et al. 2016): classes with images outscore those without, so an offset
is subtracted from their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix
from fvpipe.errors import notify
from fvpipe.evaluation.splits import Split, seen_offset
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
    validation: Sequence[Split] = ()  # each tests both classes that it trains on and others
    offset: float | None = None  # None: the one with the best harmonic mean on validation
    seen_: Mask = fitted()

    def choose_offset(self, X: Any, y: Indices, class_embeddings: Matrix) -> float:
        if not self.validation:
            notify(
                "The offset between classes with and without images needs 4 classes of 4 images "
                "or more, so it is 0: classes without images will seldom win."
            )
            return 0.0
        scores = [held_out_scores(self.method, s, X, y, class_embeddings) for s in self.validation]
        return seen_offset(self.validation, scores, y)

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        if self.offset is None:
            self.offset = self.choose_offset(X, y, class_embeddings)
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
        return with_state(self, validation=(), novel=())
