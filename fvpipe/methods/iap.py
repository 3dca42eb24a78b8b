"""Indirect attribute prediction (Lampert et al. 2009): attributes follow from the seen classes.

    p(a_e = 1 | x) = the sum, over the seen classes k, of rho(k, e) p(k | x)
    p(y | x) is proportional to the product over e of p(a_e = rho(y, e) | x) / p(a_e = rho(y, e))

As in DAP, the scores are its logarithm, less a term that is the same for every class.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix
from fvpipe.methods.base import ALL, Classes
from fvpipe.methods.conse import ThroughSeenClasses
from fvpipe.methods.dap import require_binary


def _logit(chances: Matrix) -> Matrix:
    """Clipped, so that an attribute on which all seen classes agree counts for nothing."""
    chances = chances.clip(1e-5, 1 - 1e-5)
    return np.log(chances / (1 - chances))


@dataclass(kw_only=True)
class Iap(ThroughSeenClasses):
    grid = {"penalty": (1.0, 0.1, 0.01)}

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        return super().fit(X, y, require_binary(class_embeddings))

    def embed_images(self, X: Any) -> Matrix:
        rho = self.embedding_[self.seen_]
        return _logit(self.probabilities(X) @ rho) - _logit(rho.mean(axis=0))

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        return self.embed_images(X) @ self.embedding_[classes].T
