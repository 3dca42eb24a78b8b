"""Measures of a matrix of scores, in per cent. A tie never favours the true class."""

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


def predictions(scores: Matrix, truth: Truth) -> tuple[Indices, Mask]:
    """Each image's best class, and whether it is right. `scores` is restored on return."""
    rows, labels = np.arange(len(scores)), truth.labels.copy()
    more = [(row, label) for row, each in truth.more_labels.items() for label in each]
    for row, label in more:
        labels[row] = max(labels[row], label, key=scores[row].__getitem__)
    true = tuple(np.append([rows, truth.labels], np.array(more, int).reshape(-1, 2).T, axis=1))
    best_true, saved = scores[rows, labels], scores[true]
    scores[true] = -np.inf
    rivals = scores.argmax(axis=1)
    correct = best_true > scores[rows, rivals]
    scores[true] = saved
    return np.where(correct, labels, rivals), correct


def class_shares(labels: Indices) -> Vector:
    """Weights of the images under which every class counts equally. They sum to 100."""
    counts = np.bincount(labels)
    return 100 / (counts[labels] * max(np.count_nonzero(counts), 1))


def class_accuracy(correct: Mask, labels: Indices) -> float:
    return float(class_shares(labels) @ correct)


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
