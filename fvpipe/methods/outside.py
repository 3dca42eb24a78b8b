"""A user's own method: any class with `fit(X, y, class_embeddings)` and `decision_function(X)`."""

import inspect
import random
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.errors import FvpipeError, look_up
from fvpipe.methods.base import ALL, Classes, Grid, Method, Settings
from fvpipe.methods.user_code import UserCode
from fvpipe.parts import Storable
from fvpipe.solvers.labels import label_rows

SEEDS = ("seed", "random_state")  # a constructor that has one of these is given the run's seed
NO_FILE = "A model file never holds or names code, so it cannot hold your own method."


def _plain(name: str, value: Any) -> Any:
    """As a result can record it."""
    if isinstance(value, list | tuple):
        return tuple(_plain(name, each) for each in value)
    value = value.item() if isinstance(value, np.generic) else value
    if value is not None and type(value) not in (bool, int, float, str):
        raise FvpipeError(f"{name} cannot be {value!r}: a grid holds numbers, text or None.")
    return value


@dataclass(init=False)
class Outside(Method):
    """It gets copies, as plain arrays. `replace` passes any other keyword to its constructor."""

    uses_gram = False
    widens = False
    user_code: UserCode
    user_settings: Settings

    def __init__(
        self,
        user_code: UserCode,
        user_settings: Settings | None = None,
        seed: int = 0,
        novel: tuple[int, ...] = (),
        **settings: Any,
    ) -> None:
        super().__init__(seed=seed, novel=novel)
        self.user_code, self.user_settings = user_code, (user_settings or {}) | settings

    @classmethod
    def named(cls, name: str) -> "Outside":
        """Imports module:Class from the current folder. Only the command line calls this."""
        method = cls(UserCode.find(name))
        for needed in ("fit(X, y, class_embeddings)", "decision_function(X)"):
            if not callable(getattr(method.user_code.kind, needed.partition("(")[0], None)):
                raise FvpipeError(f"Cannot run {name}: it needs a method {needed}.")
        return method

    @property
    def zero_shot(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.user_code.kind, "zero_shot", True))

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that a grid may set, with their defaults."""
        kind = self.user_code.kind
        signature = inspect.signature(kind).parameters.values()
        named = {p.name: p.default for p in signature if p.kind.name.find("VAR_") < 0}
        grid = getattr(kind, "grid", {})
        return (dict.fromkeys(grid) if isinstance(grid, Mapping) else {}) | named

    def checked_grid(self, grid: Mapping[str, Any]) -> Grid:
        checked, known = {}, self.parameters
        for name, given in grid.items():
            is_float = isinstance(look_up(known, name, "setting"), float)
            listed = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
            values = [_plain(name, float(v) if is_float and type(v) is int else v) for v in listed]
            if name in (*SEEDS, "novel"):
                raise FvpipeError(f"{name} is set by the run, so it cannot be in a grid.")
            if not values or (name == "epochs" and 0 in values):
                raise FvpipeError(f"{name} cannot be {'0' if values else 'empty'}.")
            checked[name] = tuple(dict.fromkeys(values))
        return checked

    def default_grid(self) -> Grid:
        if not isinstance(grid := getattr(self.user_code.kind, "grid", {}), Mapping):
            raise FvpipeError('Its grid must be a dict, such as {"alpha": [0.1, 1.0]}.')
        return self.checked_grid(grid)

    def _doing(self, call: str) -> str:
        return call + "".join(f", with {k}={v!r}" for k, v in self.user_settings.items())

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        kind, X, self._n_classes = self.user_code.kind, np.array(X), len(class_embeddings)
        settings = {name: self.seed for name in SEEDS if name in self.parameters}
        settings |= {name: _plain(name, value) for name, value in self.user_settings.items()}
        # A cached result must not depend on what ran before it in this process.
        random.seed(self.seed)
        np.random.seed(self.seed % 2**32)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.seed)
        with self.user_code.running(self._doing("fit")):
            self._fitted = kind(**settings)
            self._fitted.fit(X, label_rows(y)[:, 0].copy(), class_embeddings.copy())
        return self

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        # Data sets list their images class by class, so the order would give the labels away.
        order = np.random.default_rng(self.seed).permutation(len(X))
        if not len(order):
            return np.empty((0, self._n_classes), np.float32)[:, classes]
        X, doing = np.asarray(X)[order], self._doing("decision_function")
        with self.user_code.running(doing):
            scores = np.asarray(self._fitted.decision_function(X))
            if scores.shape != (len(X), self._n_classes) or scores.dtype.kind not in "fiub":
                got = f"shape {scores.shape} of {scores.dtype}" if scores.ndim else repr(scores[()])
                raise FvpipeError(
                    f"decision_function returned {got}. It must return {len(X)} x "
                    f"{self._n_classes} numbers: a row for each image, and a column for each row "
                    "of class_embeddings, those of classes without images too."
                )
            with np.errstate(over="ignore"):
                scores = as_matrix(scores[:, classes])
            if n_bad := np.count_nonzero(~np.isfinite(scores)):
                raise FvpipeError(f"{doing} returned {n_bad} scores that are NaN or infinite.")
        return scores[np.argsort(order)]

    def with_classes(self, class_embeddings: Matrix) -> Self:
        raise FvpipeError("Your own method cannot be given classes after it is fitted.")

    def portable(self) -> Storable:
        raise FvpipeError(NO_FILE)


del Storable.kinds["Outside"]  # so that no file can name it
