"""What a model learns from training images that copies of it never saw: its offset between classes
with and without images, its temperature (Guo et al. 2017), and where it declines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fvpipe.arrays import NO_DENORMALS, Indices, Mask, Matrix, Vector, as_matrix, softmax
from fvpipe.errors import notify
from fvpipe.evaluation.metrics import class_shares
from fvpipe.evaluation.protocols.cross_validated import image_folds
from fvpipe.evaluation.protocols.generalized import generalized_validation
from fvpipe.evaluation.splits import Split, seen_offset
from fvpipe.methods.calibration import Calibrated, held_out_scores
from fvpipe.methods.prototypes import Prototypes
from fvpipe.model.confidence import Confidence, Familiarity, HeldOut
from fvpipe.model.examples import SKETCH_DIMS, nearness, sketch
from fvpipe.model.model import Model
from fvpipe.solvers.labels import label_rows
from fvpipe.solvers.primal import Rows

ENOUGH, MOST = 800, 2000  # held-out images
Scored = tuple[Split, Matrix]


def fit_temperature(scores: Matrix, truth: Indices) -> float:
    """The one under which the true columns are likeliest, by bisection on the loss's slope.

    As in Platt's scaling, one more mistake is imagined, so a faultless sample gives no certainty.
    """
    scores, rows = scores - scores.max(axis=1, keepdims=True), np.arange(len(scores))
    rivals = np.where(truth[:, None] == np.arange(scores.shape[1]), -np.inf, scores).max(axis=1)
    right = scores[rows, truth]
    target = np.mean(right + (rivals - right) / (len(rows) + 2), dtype=float)
    scale, low, high = float(scores.std()) or 1.0, -9.0, 9.0
    for _ in range(16):
        middle = (low + high) / 2
        chances = softmax(scores / float(scale * np.exp(middle)), floor=NO_DENORMALS)
        expected = np.vecdot(chances, scores).mean(dtype=float)
        low, high = (middle, high) if expected > target else (low, middle)
    return float(scale * np.exp(middle))


class Trial(NamedTuple):
    """Held-out images, as a copy of the model scored them."""

    scores: Matrix
    truth: Indices  # columns of the scores
    nearness: Vector

    def summary(self, familiarity: Familiarity, temperature: float | None = None) -> HeldOut:
        temperature = temperature or fit_temperature(self.scores, self.truth)
        best = softmax(self.scores / temperature, float).max(axis=1)
        measures = familiarity(self.scores, self.nearness)
        return HeldOut(temperature, *map(as_matrix, (*measures, best)))


def _sample(rows: Indices, shares: Vector | None = None) -> Indices:
    """At most MOST of the rows, evenly spaced, or drawn in proportion to their `shares`."""
    totals = np.cumsum(np.ones(len(rows)) if shares is None else shares)
    count = min(len(rows), MOST)
    return rows[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])]


@dataclass
class _Trials:
    y: Indices
    sketches: Matrix | None  # of all the images, if the model will keep them as examples
    offset: float

    def _trial(self, split: Split, scores: Matrix, rows: Indices, among: Mask) -> Trial:
        scores, near = scores[rows][:, among], np.zeros(len(rows))
        if (known := self.sketches) is not None:
            vectors, winners = known[split.test[rows]], split.candidates[among][scores.argmax(1)]
            near = nearness(as_matrix(vectors), winners, known[split.train], self.y[split.train, 0])
        return Trial(scores, (among.cumsum() - 1)[split.truth(self.y).labels[rows]], near)

    def of_images(self, folds: Iterable[Scored]) -> Trial | None:
        trials = []
        for split, scores in folds:
            rows, every = _sample(np.arange(len(scores))), np.ones(scores.shape[1], bool)
            trials.append(self._trial(split, scores - self.offset, rows, every))
            if sum(len(trial.truth) for trial in trials) >= ENOUGH:
                break
        return Trial(*map(np.concatenate, zip(*trials, strict=True))) if trials else None

    def of_classes(self, split: Split, scores: Matrix, described: bool) -> dict[str, Trial]:
        assert split.seen is not None
        seen, truth = split.seen, split.truth(self.y).labels
        old, new = (_sample(np.flatnonzero(side[truth])) for side in (seen, ~seen))
        groups = {"kept": (old, seen), "foreign": (new, seen)}
        if described:
            every = _sample(np.arange(len(truth)), class_shares(truth))
            groups |= {"unseen": (new, ~seen), "mixed": (every, np.ones_like(seen))}
        scores = scores - np.float32(self.offset) * seen
        return {name: self._trial(split, scores, *group) for name, group in groups.items()}


def _confidence(seen: Trial, others: dict[str, Trial]) -> Confidence:
    temperature = fit_temperature(seen.scores, seen.truth)
    measure = Familiarity.of(seen.scores, seen.nearness, temperature)
    found: dict[str, Any] = {"seen": seen.summary(measure, temperature)}
    for name, trial in others.items():
        found[name] = trial.summary(
            measure, found["kept"].temperature if name == "foreign" else None
        )
    return Confidence(measure, **found)


def wrapped(model: Model, offset: float = 0.0) -> Model:
    method = Calibrated(method=model.method, novel=model.method.novel, offset=offset)
    return replace(model, method=method)


def calibrated(
    model: Model,
    X: Rows,
    y: Indices,
    seed: int,
    offset: float | None = None,
    folds: Sequence[Scored] | None = None,
    keeps_examples: bool = False,
) -> Model:
    """`model`, still unfitted, ready to rank all its classes. An `offset` of None is chosen.

    `folds` are those of a cross-validation that has already scored this very method.
    """
    y, phi = label_rows(y), model.class_embeddings
    described = all(source.describes_classes for source in model.embedding.sources)
    if offset is None and (not described or isinstance(model.method, Prototypes)):
        offset = 0.0  # prototypes have their own

    def scored(splits: Sequence[Split]) -> Iterator[Scored]:
        return ((split, held_out_scores(model.method, split, X, y, phi)) for split in splits)

    by_class = list(scored(generalized_validation(y[:, 0], 1, np.random.default_rng([seed, 1]))))
    if offset is None and by_class:
        offset = seen_offset([by_class[0][0]], [by_class[0][1]], y)
    elif offset is None:
        notify(
            "The offset between classes with and without images needs 4 classes of 4 images "
            "or more, so it is 0: classes without images will seldom win."
        )
    compared = keeps_examples and X.shape[1] <= SKETCH_DIMS
    sketches = np.vstack([sketch(chunk) for _, chunk in X.chunks()]) if compared else None
    trials = _Trials(y, sketches, offset or 0.0)
    confidence = None
    if seen := trials.of_images(folds or scored(image_folds(y[:, 0], seed))):
        others = trials.of_classes(*by_class[0], described) if by_class else {}
        confidence = _confidence(seen, others)
    else:
        notify("No class has two images, so there are no probabilities and no thresholds.")
    return replace(wrapped(model, trials.offset), confidence=confidence)
