"""The one SGD loop, for every loss and compatibility function, on primal or dual weights.

Steps are taken a block at a time. The whole block is projected with the W that it starts with;
each step then adds what the block's earlier steps changed, through the block's own Gram matrix.
That is exact, and leaves W one update per block.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, slices
from fvpipe.solvers.labels import examples, label_rows
from fvpipe.solvers.primal import Block, Rows, Weights
from fvpipe.threads import read_ahead

BLOCK = 64


@dataclass(frozen=True)
class Loss(ABC):
    """A large-margin loss, as the pull that one example exerts on each class's score."""

    draws_classes: ClassVar[bool] = False
    contrasts_images: ClassVar[bool] = False
    rate_factor: ClassVar[float] = 1.0  # where its grid of step sizes lies, against Algorithm 1's
    distance_margin: bool = False  # Delta is the distance between two classes, not 1

    @abstractmethod
    def pull(
        self, scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, out: Vector
    ) -> bool:
        """Write -rate x the subgradient into `out`, which is zero, and say whether there is one.

        margins: Delta(label, y) of every class. draws: wrong classes, in the order to try them.
        """


class Learner(Protocol):
    """What the loop needs of a method in training."""

    weights_: Weights
    step_size: float
    learns_w: bool
    by_class: bool  # W's outputs are classes, so the pull is itself the update

    def scores(self, projection: Vector) -> Vector:
        """Of each training class, from x'W."""

    def backward(self, projection: Vector, pull: Vector, update: Vector) -> None:
        """Write the update of x'W, and move any other parameters."""


@dataclass(frozen=True)
class Batch:
    """The random choices of one block of steps. Classes are numbered among the training classes."""

    positions: Indices
    labels: Indices
    margins: Matrix  # (n_steps, n_classes): 0 for the label, -inf for the image's other labels
    draws: Indices  # (n_steps, n_draws): wrong classes, in the order they are tried
    contrasts: Indices | None  # for each step, an image of the class draws[:, 0]

    @property
    def images(self) -> Indices:
        return self.positions if self.contrasts is None else np.r_[self.positions, self.contrasts]


class Sampler:
    """Visits every example once an epoch, in a fresh order."""

    def __init__(self, y: Indices, phi: Matrix, loss: Loss, seed: int) -> None:
        y, self.loss = label_rows(y), loss
        self.positions, labels = examples(y)
        self.classes, self.labels = np.unique(labels, return_inverse=True)
        self._rng, self._phi = np.random.default_rng(seed), phi[self.classes].astype(float)
        self._labels_of: dict[int, list[int]] = {
            position: self.classes.searchsorted(y[position][y[position] >= 0]).tolist()
            for position in self.positions[len(y) :].tolist()
        }

    def _margins(self, positions: Indices, labels: Indices) -> Matrix:
        margins = np.ones((len(labels), len(self.classes)), np.float32)
        if self.loss.distance_margin:  # scaled so that the root mean square is 1
            phi, squares = self._phi, np.vecdot(self._phi, self._phi)
            distances = squares[labels, None] + squares - 2 * phi[labels] @ phi.T
            margins[:] = np.sqrt(distances.clip(0) / (2 * phi.var(axis=0).sum() or 1))
        for step, position in enumerate(positions.tolist() if self._labels_of else ()):
            margins[step, self._labels_of.get(position, [])] = -np.inf
        margins[np.arange(len(labels)), labels] = 0
        return margins

    def _batch(self, examples: Indices) -> Batch:
        positions, labels = self.positions[examples], self.labels[examples]
        margins, contrasts = self._margins(positions, labels), None
        n_wrong = len(self.classes) - 1
        draws = self._rng.integers(n_wrong, size=(len(labels), n_wrong * self.loss.draws_classes))
        draws += draws >= labels[:, None]
        if self.loss.contrasts_images:  # an image of the same class gets a margin that never binds
            others = self._rng.integers(len(self.labels), size=len(labels))
            contrasts, draws = self.positions[others], self.labels[others, None]
            for step, (label, other) in enumerate(zip(labels, others, strict=True)):
                if label in self._labels_of.get(self.positions[other], [self.labels[other]]):
                    margins[step] = -np.inf
        return Batch(positions, labels, margins, draws, contrasts)

    def epoch(self) -> Iterator[Batch]:
        order = self._rng.permutation(len(self.positions))
        return (self._batch(order[part]) for part in slices(len(order), BLOCK))


def _steps(learner: Learner, loss: Loss, batch: Batch, projections: Matrix, gram: Matrix) -> Matrix:
    """Take the block's steps in turn. Step j adds x_j updates[j]' to W."""
    updates = np.zeros_like(projections)
    pulls = updates if learner.by_class else np.zeros_like(batch.margins)
    scores, pull_of, rate, backward = (
        learner.scores,
        loss.pull,
        learner.step_size,
        not learner.by_class,
    )
    rows = projections, gram, batch.labels.tolist(), batch.margins, batch.draws, pulls
    for step, (projection, overlaps, label, margins, draws, pull) in enumerate(
        zip(*rows, strict=True)
    ):
        if learner.learns_w:
            projection += overlaps[:step].dot(updates[:step])
        if pull_of(scores(projection), label, margins, draws, rate, pull) and backward:
            learner.backward(projection, pull, updates[step])
    return updates


def _advance(learner: Learner, loss: Loss, batch: Batch, block: Block) -> None:
    projections = learner.weights_.project(block)
    if batch.contrasts is None:
        updates = _steps(learner, loss, batch, projections, block.gram)
    else:  # the same steps, on the differences between each image and its contrast
        identity = np.eye(len(batch.labels), dtype=np.float32)
        signs = np.hstack([identity, -identity])
        gram = signs @ block.gram @ signs.T
        updates = signs.T @ _steps(learner, loss, batch, signs @ projections, gram)
    if learner.learns_w:
        learner.weights_.add(block, updates)


def run_epoch(X: Rows, sampler: Sampler, learners: Sequence[Learner]) -> None:
    """Advance several learners together: they share the draws, and each block is read once."""
    blocks = ((batch, X.block(batch.images)) for batch in sampler.epoch())
    with np.errstate(all="ignore"):  # a step size that diverges is judged, not reported
        for batch, block in read_ahead(blocks) if X.streams else blocks:
            for learner in learners:
                _advance(learner, sampler.loss, batch, block)
