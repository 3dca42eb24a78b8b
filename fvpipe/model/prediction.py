"""What a model says of one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fvpipe.arrays import Matrix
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
    image: str | None = field(default=None, compare=False)  # its path, if it came from a file


def rank(
    scores: Matrix,
    names: Sequence[str],
    top: int,
    rule: Rule | None,
    reasons: Sequence[list[str]] | None,
) -> list[Prediction]:
    """`scores` have a column for each of `names`."""
    best, found = np.argsort(-scores, kind="stable")[:, :top], []
    probabilities = rule.probabilities(scores) if rule else None
    for row, columns in enumerate(best):
        classes, own = [names[c] for c in columns], scores[row, columns].tolist()
        chances = None if probabilities is None else probabilities[row, columns].tolist()
        declined = None
        if rule and own[0] < rule.least_score:
            declined = NONE_OF_THESE
        elif rule and chances and chances[0] < rule.least_probability:
            declined = UNSURE
        why, answer = reasons[row] if reasons else [], None if declined else classes[0]
        found.append(Prediction(classes, own, why, chances, answer, declined))
    return found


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
