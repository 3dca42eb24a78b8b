"""What a classifier that never saw a photograph, or a copy of it, makes of its label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from fvpipe.arrays import Indices, Mask, Matrix, Vector, slices
from fvpipe.methods.prototypes import Prototypes
from fvpipe.model.model import SCORES_AT_ONCE
from fvpipe.solvers.primal import Rows

N_FOLDS = 5
N_RIVALS = 50  # classes whose scores are kept for each image, which bounds memory
WRONG_SHARES = (0.01, 0.4)  # the least and most of the labels that are supposed to be wrong


@dataclass(frozen=True)
class HeldOut:
    """A value for each image."""

    judged: Mask  # False where its class has no other photograph
    rival: Indices  # the best class but its own
    margin: Vector  # its own class's score, less the rival's
    likeness: Vector  # its best cosine to any class
    doubt: Vector  # how many times likelier it looks as it does under a wrong label: a logarithm
    wrong: Vector  # the probability that its label is wrong


def _folds(labels: Indices, groups: Indices) -> tuple[Indices, Mask]:
    """Each class is dealt round the folds. Copies share a fold, and one of them is learnt from."""
    firsts = np.unique(groups, return_index=True)[1]
    of_group = np.empty(len(firsts), int)
    of_group[np.argsort(labels[firsts], kind="stable")] = np.arange(len(firsts)) % N_FOLDS
    return of_group[groups], np.isin(np.arange(len(labels)), firsts)


def _weigh(gaps: Matrix, n_classes: int) -> tuple[Vector, Vector]:
    """`doubt` and `wrong`, from the rivals' scores less that of the label: (n_images, n_rivals).

    The true class follows a softmax of the scores, and a share of the labels were then changed to
    any other class. That share and the softmax's temperature are the likeliest ones.
    """

    def against(log_sharpness: float) -> Vector:  # the log odds that another class is the true one
        return logsumexp(gaps * np.exp(log_sharpness), axis=1)

    def cost(parameters: Any) -> float:
        odds, share = against(parameters[0]), parameters[1]
        return -np.log((1 - share) * expit(-odds) + share * expit(odds) / (n_classes - 1)).sum()

    starts = [(log_sharpness, 0.05) for log_sharpness in range(1, 6)]
    best = minimize(cost, min(starts, key=cost), bounds=[(0, 6), WRONG_SHARES]).x
    doubt = against(best[0]) - np.log(n_classes - 1)
    return doubt, expit(doubt + np.log(best[1] / (1 - best[1])))


def hold_out(X: Rows, labels: Indices, groups: Indices) -> HeldOut:
    """Cross-validate prototypes on all the images. `groups` has one number for all copies."""
    classes, y = np.unique(labels, return_inverse=True)
    n_rivals, (folds, learnt) = min(N_RIVALS, len(classes) - 1), _folds(y, groups)
    judged, rival = np.zeros(len(y), bool), y.copy()
    gaps, likeness = np.zeros((len(y), n_rivals)), np.zeros(len(y))
    for fold in np.unique(folds):
        train, test = np.flatnonzero(learnt & (folds != fold)), np.flatnonzero(folds == fold)
        if len(np.unique(y[train])) < 2:
            continue
        no_descriptions = np.zeros((len(classes), 0), np.float32)
        method = Prototypes().fit(X.split(train, test)[0], y[train], no_descriptions)
        judged[test] = np.isin(y[test], y[train])
        for part in slices(len(test), SCORES_AT_ONCE // len(classes) + 1):
            rows, block = test[part], X.split(train, test[part])[1]
            scores, own = method.decision_function(block), (np.arange(len(block)), y[test[part]])
            scores -= scores[own][:, None]
            scores[own] = -np.inf
            rival[rows], gaps[rows] = scores.argmax(axis=1), np.sort(scores)[:, -n_rivals:]
            likeness[rows] = method.cosines(block).max(axis=1)
    doubt, wrong = np.zeros((2, len(y)))
    if judged.any():
        doubt[judged], wrong[judged] = _weigh(gaps[judged], len(classes))
    return HeldOut(judged, classes[rival], -gaps[:, -1], likeness, doubt, wrong)
