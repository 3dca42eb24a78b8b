"""What a model says of one image."""

from dataclasses import dataclass, field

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
