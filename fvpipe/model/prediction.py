"""What a model says of one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector
from fvpipe.model.confidence import Rule

NONE_OF_THESE, UNSURE = "none of these", "unsure"


@dataclass(frozen=True)
class Prediction:
    classes: list[str]  # best first
    scores: list[float]
    attributes: list[str]  # those that most favoured the winner
    probabilities: list[float] | None  # beside `classes`; None if the model has no calibration
    answer: str | None  # the best class, or None where the model declines
    declined: str | None = None  # why: NONE_OF_THESE or UNSURE
    familiarity: float | None = None  # about 0 for a usual photograph, lower for a strange one
    image: str | None = field(default=None, compare=False)  # its path, if it came from a file


def percent(probability: float) -> str:
    """No answer is shown as certain."""
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def ranking_words(found: Prediction) -> list[str]:
    """Each class with its probability or, where there are none, its score."""
    shown = [*map(percent, found.probabilities or ())] or [f"{s:.2f}" for s in found.scores]
    return list(map("{} {}".format, found.classes, shown))


def rank(
    scores: Matrix, names: Sequence[str], best: Indices, reasons: Sequence[list[str]] | None
) -> list[Prediction]:
    """By scores alone, which have a column for each of `names`. `best` holds those to give."""
    found = []
    for row, columns in enumerate(best):
        classes, why = [names[c] for c in columns], reasons[row] if reasons else []
        found.append(Prediction(classes, scores[row, columns].tolist(), why, None, classes[0]))
    return found


def judged(
    ranked: Sequence[Prediction], chances: Matrix, rule: Rule, measures: Sequence[Vector] | None
) -> list[Prediction]:
    """With the `chances` of their classes and, given each image's familiarity and likeness,
    without rash answers."""
    found = [replace(p, probabilities=c) for p, c in zip(ranked, chances.tolist(), strict=True)]
    if measures is None:
        return found
    (familiarity, likeness), best = measures, chances[:, 0]
    why = np.where(rule.is_close_call(likeness, best), UNSURE, NONE_OF_THESE).tolist()
    for row in np.flatnonzero(rule.declines(familiarity, best)):
        found[row] = replace(found[row], answer=None, declined=why[row])
    return [replace(p, familiarity=f) for p, f in zip(found, familiarity.tolist(), strict=True)]


def as_table(predictions: Sequence[Prediction]) -> list[list[object]]:
    """A header, then a row for each image."""
    top = max((len(each.classes) for each in predictions), default=0)
    ranks = [f"{what} {n + 1}" for n in range(top) for what in ("class", "probability", "score")]
    rows: list[list[object]] = [["image", "answer", "declined", *ranks]]
    for each in predictions:
        chances = [round(p, 4) for p in each.probabilities] if each.probabilities else [None] * top
        cells = zip(each.classes, chances, (round(s, 4) for s in each.scores), strict=True)
        rows.append([each.image, each.answer, each.declined, *(c for one in cells for c in one)])
    return rows
