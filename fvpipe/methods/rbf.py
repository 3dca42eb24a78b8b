"""ALE on the features of the kernel exp(-gamma |x - x'|^2 / mean |x|^2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fvpipe.arrays import Indices, Matrix
from fvpipe.errors import FvpipeError
from fvpipe.methods.ale import Ale
from fvpipe.methods.base import Grid, Settings
from fvpipe.solvers.dual import GramRows
from fvpipe.solvers.primal import Rows


def _with_kernel(X: Rows, gamma: float) -> GramRows:
    if not isinstance(X, GramRows):
        raise FvpipeError("The RBF kernel needs the Gram matrix. Raise --memory.")
    return GramRows(X.vectors, X.gram, X.indices, X.watched, gamma)


@dataclass(kw_only=True)
class Rbf(Ale):
    uses_gram = True
    gamma: float = 1.0

    def default_grid(self) -> Grid:
        return super().default_grid() | {"gamma": (0.3, 1.0)}

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> Any:
        return super().learn(_with_kernel(X, self.gamma), y, phi)

    def explore(
        self, candidates: Sequence[Settings], training: Any, held_out: Any, judge: Any
    ) -> Iterator[tuple[Settings, float]]:
        X, y, phi = training
        for gamma in dict.fromkeys(each["gamma"] for each in candidates):
            group = [each for each in candidates if each["gamma"] == gamma]
            yield from super().explore(group, (_with_kernel(X, gamma), y, phi), held_out, judge)
