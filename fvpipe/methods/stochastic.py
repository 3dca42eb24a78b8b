"""Methods that SGD trains. Stopping early is their regulariser (section 3.3)."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector
from fvpipe.methods.base import Grid, Judge, Settings
from fvpipe.methods.linear import Linear, Scorer
from fvpipe.solvers.primal import Rows, Weights
from fvpipe.solvers.sgd import Loss, Sampler, run_epoch

MAX_EPOCHS = 50
MAX_STEPS = 1_000_000  # of a candidate, which on a large data set comes before MAX_EPOCHS
EPOCHS_ALLOWED = 10  # however large it is
PATIENCE = 5  # epochs without a gain
SMOOTHING = 3  # an epoch is judged by the mean of this many, as a constant step size is noisy


def _smoothed(curve: Sequence[float]) -> list[float]:
    reach = SMOOTHING // 2
    windows = (curve[max(end - reach, 0) : end + reach + 1] for end in range(len(curve)))
    return [sum(window) / len(window) for window in windows]


def _is_finished(curve: Sequence[float], epochs: int, n_examples: int) -> bool:
    if epochs or len(curve) == np.clip(MAX_STEPS // n_examples, EPOCHS_ALLOWED, MAX_EPOCHS):
        return len(curve) >= epochs
    return curve[-1] == -np.inf or len(curve) - 1 - int(np.argmax(_smoothed(curve))) >= PATIENCE


@dataclass(kw_only=True)
class Stochastic(Linear):
    """A subclass gives the compatibility function: `start`, `scores`, `backward` and `scorer`."""

    loss: Loss
    rate: float = 0.03
    epochs: int = 20
    learns_w = True
    by_class = False

    def default_grid(self) -> Grid:
        rates = tuple(float(f"{rate * self.loss.rate_factor:.1g}") for rate in self.grid["rate"])
        return self.grid | {"rate": rates, "epochs": (0,)}  # 0: until validation stalls

    @abstractmethod
    def start(self, X: Rows, y: Indices) -> Weights:
        """The first W."""

    @abstractmethod
    def scores(self, projection: Vector) -> Vector: ...

    @abstractmethod
    def backward(self, projection: Vector, pull: Vector, update: Vector) -> None: ...

    @abstractmethod
    def scorer(self) -> Scorer: ...

    def start_epoch(self, epoch: int) -> None:
        """For a method whose epochs differ."""

    def prepare(self, X: Rows, y: Indices, embedding: Matrix, classes: Indices) -> None:
        self.embedding, self.classes, self.phi = embedding, classes, embedding[classes]
        # Only differences between classes move W, so their spread sets the scale of a step.
        spread = float(self.phi.var(axis=0, dtype=np.float64).sum()) or 1.0
        self.step_size = self.rate / (spread * X.mean_square)
        self.weights_ = self.start(X, y)

    def learn(self, X: Rows, y: Indices, phi: Matrix) -> tuple[Weights, Scorer]:
        X, sampler = X.alone(), Sampler(y, phi, self.loss, self.seed)
        self.prepare(X, y, phi, sampler.classes)
        for epoch in range(self.epochs):
            self.start_epoch(epoch)
            run_epoch(X, sampler, [self])
        return self.weights_, self.scorer()

    def explore(
        self,
        candidates: Sequence[Settings],
        training: tuple[Rows, Indices, Matrix],
        held_out: tuple[Rows, Indices],
        judge: Judge,
    ) -> Iterator[tuple[Settings, float]]:
        """All candidates advance in one pass. One of 0 epochs is judged at every epoch."""
        X, y, phi = training
        sampler = Sampler(y, phi, self.loss, self.seed)
        curves: list[list[float]] = [[] for _ in candidates]
        running = [(replace(self, **s), curve) for s, curve in zip(candidates, curves, strict=True)]
        for method, _ in running:
            method.prepare(X, y, phi, sampler.classes)
        while running:
            for method, curve in running:
                method.start_epoch(len(curve))
            run_epoch(X, sampler, [method for method, _ in running])
            projected = X.project([method.weights_ for method, _ in running], held_out[0])
            for (method, curve), projections in zip(running, projected, strict=True):
                curve.append(judge(method.scorer().scores(projections, held_out[1])))
            running = [
                (m, c) for m, c in running if not _is_finished(c, m.epochs, len(sampler.labels))
            ]
        for settings, curve in zip(candidates, curves, strict=True):
            for epoch, score in enumerate(_smoothed(curve), 1):
                if settings.get("epochs", self.epochs) in (0, epoch):
                    yield settings | {"epochs": epoch}, score
