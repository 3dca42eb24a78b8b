"""Transduction: images are classified together, and those that look alike share their labels.

Both forms repeat two steps. Soft labels say where the classes lie among these images, and that is
added to the method's own scores to give new soft labels.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from fvpipe.arrays import NO_DENORMALS, Indices, Matrix, Vector, softmax, unit_rows
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.methods.prototypes import Prototypes
from fvpipe.methods.wrapper import Wrapper
from fvpipe.solvers.primal import Rows, as_rows

MOST_TOGETHER = 4096  # more images are split into groups, so that time stays linear
# Logits for a standard deviation of the method's scores, and for a unit of the other evidence.
SCORES, LIKENESS, SIZES = 3.5, 25.0, 0.6
EQUAL_SCORES, EQUAL_LIKENESS, EQUAL_VOTES = 2.5, 20.0, 40.0
NEARNESS = 0.35  # of |p|^2. Below the 1/2 of a distance, it keeps one class from splitting in two
ITSELF = 2.5  # an image counts as at most this many times as like itself as its nearest other
SPARSE, MOST_SIZES = 0.2, 1.6  # sizes count for more, up to this, the more uneven they look
EVEN, PULL = 0.25, 3.0  # the relative variance of sizes that look even, and the pull on them
ROUNDS, SHIFTS, EQUAL_ROUNDS, BALANCINGS = 8, 5, 20, 20
LEAST_EVENNESS = 1e-3  # below it, the pull is too weak to be worth its time
_softmax = partial(softmax, floor=NO_DENORMALS)


def _of_any_sizes(scores: Matrix, gram: Matrix) -> Matrix:
    """Expectation-maximisation of a mean and a size for each class."""
    # Where nearly every image seems to be of another class, they have little to tell each other.
    trust = (1 - len(np.unique(scores.argmax(axis=1))) / len(scores)) ** 2
    # Long vectors are all far apart, so that an image's likeness to itself would drown the rest.
    np.fill_diagonal(gram, 0)
    gram /= np.clip(ITSELF * np.median(gram.max(axis=1)), 0.1, 1)
    np.fill_diagonal(gram, 1)
    # The first answers say how even the sizes are. Even ones are drawn together; uneven ones count
    # in favour of the large classes.
    counts = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1])
    unevenness = float(counts.var() / counts.mean() ** 2)
    evenness = 1 / (1 + (unevenness / EVEN) ** 4)
    size_weight = (1 - evenness) * min(SIZES + SPARSE * unevenness, MOST_SIZES)
    adjusted, shifts = scores, np.zeros(scores.shape[1], np.float32)
    for _ in range(ROUNDS):
        labels = _softmax(SCORES * adjusted)
        sizes = labels.sum(axis=0) + 1
        products = gram @ labels / sizes
        likeness = products - NEARNESS * (products * labels).sum(axis=0) / sizes
        evidence = LIKENESS * likeness + size_weight * np.log(sizes)
        adjusted = scores + trust * evidence / SCORES
        for _ in range(SHIFTS if evenness > LEAST_EVENNESS else 0):
            sizes = _softmax(SCORES * (adjusted + shifts)).sum(axis=0) + 1
            shifts -= np.log(sizes / sizes.mean()) / SCORES
            shifts *= PULL * evenness / (1 + PULL * evenness)
        adjusted += shifts
    return adjusted


def _balanced(logits: Matrix) -> Matrix:
    """Shifted for each class until all get the same share of the images (Sinkhorn's iteration)."""
    labels = _softmax(logits)
    shifts: Vector = np.ones(logits.shape[1], np.float32)
    for _ in range(BALANCINGS):
        shifts = 1 / ((1 / (labels @ shifts)) @ labels)
        shifts /= shifts.max()
    return logits + np.log(shifts)


def _of_equal_sizes(scores: Matrix, gram: Matrix) -> Matrix:
    """Each image is scored by ridge regression on the others' labels, and by their class means.
    With its own label among them, a long vector would only confirm itself."""
    inverse = np.linalg.inv(gram + np.eye(len(gram), dtype=np.float32))
    votes = inverse * (-EQUAL_VOTES / inverse.diagonal()[:, None])
    votes += gram * (EQUAL_LIKENESS * scores.shape[1] / len(scores))
    np.fill_diagonal(votes, 0)
    logits = _balanced(EQUAL_SCORES * scores)
    labels = _softmax(logits)
    for _ in range(EQUAL_ROUNDS):
        logits = _balanced(EQUAL_SCORES * scores + votes @ labels)
        labels = (labels + _softmax(logits)) / 2  # a full step would swap labels back and forth
    return logits / EQUAL_SCORES


def _whitened(method: Method, X: Rows) -> Matrix:
    if isinstance(method, Prototypes):
        return method.whiten(X)
    vectors = np.asarray(X)
    return unit_rows(vectors - vectors.mean(axis=0))


@dataclass(kw_only=True)
class Together(Wrapper):
    """Around any method. An image's best score keeps its value, but may go to another class."""

    equal_sizes: bool = False  # otherwise nothing is assumed, and classes may be absent

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        self.method.fit(X, y, class_embeddings)
        return self

    def _adjusted(self, scores: Matrix, X: Rows) -> Matrix:
        centred = scores - scores.mean(axis=1, keepdims=True)
        if not 0 < (scale := centred.std()) < np.inf:
            return scores
        images = _whitened(self.innermost, X)
        adjust = _of_equal_sizes if self.equal_sizes else _of_any_sizes
        adjusted = scale * adjust(centred / scale, images @ images.T)
        return adjusted + (scores.max(axis=1) - adjusted.max(axis=1))[:, None]

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        scores = self.method.decision_function(X := as_rows(X), classes)
        n_groups = -(-len(X) // MOST_TOGETHER)
        for group in (np.arange(first, len(X), n_groups) for first in range(n_groups)):
            scores[group] = self._adjusted(scores[group], Rows(X.vectors, X.indices[group]))
        return scores
