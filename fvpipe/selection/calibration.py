"""What a model learns from training images that copies of it never saw: its offset between classes
with and without images, its temperature (Guo et al. 2017), and where it declines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix
from fvpipe.errors import notify
from fvpipe.evaluation.metrics import class_shares
from fvpipe.evaluation.protocols.cross_validated import image_folds
from fvpipe.evaluation.protocols.generalized import generalized_validation
from fvpipe.evaluation.splits import Split, seen_offset
from fvpipe.methods.calibration import Calibrated, held_out_scores
from fvpipe.model.confidence import Confidence, HeldOut, softmax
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
        expected = np.vecdot(softmax(scores / float(scale * np.exp(middle))), scores).mean()
        low, high = (middle, high) if expected > target else (low, middle)
    return float(scale * np.exp(middle))


def _summary(scores: Matrix, temperature: float) -> HeldOut:
    best = scores.max(axis=1), softmax(scores / temperature).max(axis=1)
    return HeldOut(temperature, *map(as_matrix, best))


def _held_out(scores: Matrix, truth: Indices) -> HeldOut:
    return _summary(scores, fit_temperature(scores, truth))


def _sample(rows: Indices, shares: Vector | None = None) -> Indices:
    """At most MOST of the rows, evenly spaced, or drawn in proportion to their `shares`."""
    totals = np.cumsum(np.ones(len(rows)) if shares is None else shares)
    count = min(len(rows), MOST)
    return rows[totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1])]


def _from_images(folds: Iterable[Scored], y: Indices) -> HeldOut | None:
    scores, truth = [], []
    for split, each in folds:
        rows = _sample(np.arange(len(each)))
        scores.append(each[rows])
        truth.append(split.truth(y).labels[rows])
        if sum(map(len, truth)) >= ENOUGH:
            break
    return _held_out(np.vstack(scores), np.concatenate(truth)) if scores else None


def _from_classes(
    split: Split, scores: Matrix, y: Indices, offset: float, described: bool
) -> dict[str, HeldOut]:
    assert split.seen is not None
    seen, truth = split.seen, split.truth(y).labels
    scores = scores - np.float32(offset) * seen
    old, new = (_sample(np.flatnonzero(side[truth])) for side in (seen, ~seen))
    kept = _held_out(scores[old][:, seen], (seen.cumsum() - 1)[truth[old]])
    found = {"kept": kept, "foreign": _summary(scores[new][:, seen], kept.temperature)}
    if described:
        rows = _sample(np.arange(len(truth)), class_shares(truth))
        found["unseen"] = _held_out(scores[new][:, ~seen], ((~seen).cumsum() - 1)[truth[new]])
        found["mixed"] = _held_out(scores[rows], truth[rows])
    return found


def with_offset(model: Model, offset: float) -> Model:
    method = Calibrated(method=model.method, novel=model.method.novel, offset=offset)
    return replace(model, method=method)


def calibrated(
    model: Model,
    X: Rows,
    y: Indices,
    seed: int,
    offset: float | None,
    folds: Sequence[Scored] | None = None,
) -> Model:
    """`model`, still unfitted, ready to rank all its classes. An `offset` of None is chosen.

    `folds` are those of a cross-validation that has already scored this very method.
    """
    y, phi = label_rows(y), model.embedding.transform(model.descriptions)
    described = all(source.describes_classes for source in model.embedding.sources)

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
    offset, confidence = offset or 0.0, None
    if seen := _from_images(folds or scored(image_folds(y[:, 0], seed)), y):
        others = _from_classes(*by_class[0], y, offset, described) if by_class else {}
        confidence = Confidence(replace(seen, scores=seen.scores - offset), **others)  # type: ignore[arg-type]
    else:
        notify("No class has two images, so the model gives no probabilities and never declines.")
    return replace(with_offset(model, offset), confidence=confidence)
