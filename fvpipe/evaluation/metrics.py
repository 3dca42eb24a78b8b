"""Measures of class scores, in per cent. A tie earns what a blind guess among the tied would."""

from dataclasses import dataclass, field

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, Vector, unit_rows

MOST_QUERIES = 500


@dataclass(frozen=True)
class Truth:
    labels: Indices  # columns of the scores
    more_labels: dict[int, list[int]] = field(default_factory=dict)  # by row; any of them is right

    def relevance(self, n_classes: int) -> Mask:
        relevant = self.labels[:, None] == np.arange(n_classes)
        for row, more in self.more_labels.items():
            relevant[row, more] = True
        return relevant


def predictions(scores: Matrix, truth: Truth) -> tuple[Indices, Vector]:
    """Each image's best class, and its credit: 1 if right, 1 / k if among k that tie for best."""
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    tied = scores == scores[rows, best, None]
    hits = tied[rows, truth.labels].astype(float)
    for row, more in truth.more_labels.items():
        hits[row] += tied[row, more].sum()
    return best, hits / np.maximum(np.count_nonzero(tied, axis=1), 1)


def class_shares(labels: Indices) -> Vector:
    """Weights of the images under which every class counts equally. They sum to 100."""
    counts = np.bincount(labels)
    return 100 / (counts[labels] * np.count_nonzero(counts))


def class_accuracy(credit: Vector, labels: Indices) -> float:
    return float(class_shares(labels) @ credit)


def class_accuracy_interval(credit: Vector, labels: Indices, z: float = 1.96) -> list[float]:
    """Wilson's 95% interval. Small classes weigh as much as large ones, so they widen it."""
    shares = class_shares(labels) / 100
    p, extra = min(float(shares @ credit), 1), z**2 * float(shares @ shares)
    half = np.sqrt(extra * p * (1 - p) + extra**2 / 4)
    return [float(100 * (p + extra / 2 + sign * half) / (1 + extra)) for sign in (-1, 1)]


def harmonic_mean(seen: Vector | float, unseen: Vector | float) -> Vector:
    return 2 * seen * unseen / np.maximum(seen + unseen, 1e-12)


def best_offset(scores: Matrix, truth: Truth, seen: Mask) -> tuple[float, float]:
    """What to subtract from the `seen` classes' scores for the best harmonic mean, and that mean.

    An image changes sides where the offset passes the gap between its best class on each side,
    so one sort tries every offset.
    """
    sides = [np.where(side, scores, -np.inf) for side in (seen, ~seen)]
    gaps = sides[0].max(axis=1) - sides[1].max(axis=1)
    order, gains = np.argsort(gaps), []
    for side, own in zip(sides, (seen[truth.labels], ~seen[truth.labels]), strict=True):
        gain = np.zeros(len(scores))
        gain[own] = class_shares(truth.labels[own]) * predictions(side, truth)[1][own]
        gains.append(np.cumsum(gain[order]))
    gaps = gaps[order]
    means = harmonic_mean(gains[0][-1] - gains[0], gains[1])[:-1] * (np.diff(gaps) > 0)
    best = means.argmax()
    return float(gaps[best : best + 2].mean()), float(means[best])


def attribute_auc(scores: Matrix, present: Mask) -> Vector:
    """The area under each column's ROC curve; NaN where either side is constant."""
    areas = np.full(scores.shape[1], np.nan)
    for column, (values, has) in enumerate(zip(scores.T, present.T, strict=True)):
        if 0 < has.sum() < len(has) and np.ptp(values) > 0:
            negatives, positives = np.sort(values[~has]), values[has]
            below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
            areas[column] = 50 * below.mean() / len(negatives)
    return areas


def mean_average_precision(scores: Matrix, relevant: Mask) -> float:
    """Rows are queries, columns what is retrieved. Queries with nothing relevant are left out."""
    precisions = []
    for values, wanted in zip(scores, relevant, strict=True):
        if wanted.any():
            hits, everything = np.sort(values[wanted]), np.sort(values)
            found = len(hits) - hits.searchsorted(hits)
            precisions.append(np.mean(found / (len(values) - everything.searchsorted(hits))))
    return 100 * float(np.mean(precisions)) if precisions else np.nan


def comparable_across_images(scores: Matrix) -> Matrix:
    """Learning to rank classes leaves each image a constant of its own, which search must drop."""
    return scores - scores.mean(axis=1, keepdims=True)


def image_search_precision(embedded: Matrix, labels: Indices) -> float:
    """Mean average precision of search by example, for evenly spaced queries, by cosine."""
    queries = np.arange(0, len(labels), -(-len(labels) // MOST_QUERIES))
    unit = unit_rows(embedded)
    similarities, relevant = unit[queries] @ unit.T, labels[queries, None] == labels
    itself = np.arange(len(queries)), queries
    similarities[itself], relevant[itself] = -np.inf, False
    return mean_average_precision(similarities, relevant)


def tree_distances(ancestors: Matrix, first: Indices, second: Indices) -> Vector:
    """The hierarchical loss: how many nodes are ancestors of one class and not of the other."""
    return np.abs(ancestors[first] - ancestors[second]).sum(axis=1)
