"""How far to trust scores: their probabilities, and where to decline. docs/trust.md explains it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector, softmax
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable

DECLINE = 0.05  # the share of photographs of its own classes that a model declines
SURE_ENOUGH = 0.75  # a class this probable is never too close to call
MIXED_SHARE = 1 / 3  # of the classes are held out for `Confidence.mixed`
FEWEST = 3  # held-out photographs that a threshold can rest on
FEWEST_TO_STATE = 15  # and that a printed share can
WEIGHTS = (1.0, 1.0, 0.7)  # of the best score, the nearness to examples and the winner's lead
UNMEASURED = (
    "Classes without photographs can be weighed against the others only with 4 classes of 4 "
    "photographs or more. With fewer, they may take the others' photographs, and the model may "
    "decline far more than its rate. `predict --among seen` leaves them out."
)


def _quantile(values: Vector, rate: float) -> float:
    """What a new value falls below at this rate. Past a sample's end, the tail is exponential."""
    if rate >= (least := 1 / (len(values) + 1)):
        return float(np.quantile(values, rate, method="weibull"))
    if len(values) < FEWEST or not rate:
        return -math.inf
    return float(values.min() - values.std(ddof=1) * math.log(least / rate))


def _cues(scores: Matrix, nearness: Vector, temperature: float) -> Matrix:
    best = np.partition(scores, -min(2, scores.shape[1]))[:, -2:]
    return np.column_stack([best[:, -1], nearness, np.log1p(np.ptp(best, axis=1) / temperature)])


@dataclass(frozen=True, eq=False)
class Familiarity(Storable):
    """Three cues, each on the scale of held-out photographs. A usual photograph gets about 0."""

    temperature: float
    centres: Vector
    weights: Vector

    @classmethod
    def of(cls, scores: Matrix, nearness: Vector, temperature: float) -> Self:
        cues = _cues(scores, nearness, temperature)
        spreads = np.where(np.ptp(cues, axis=0) > 0, cues.std(axis=0), np.inf)
        return cls(temperature, np.median(cues, axis=0), WEIGHTS / spreads)

    def __call__(self, scores: Matrix, nearness: Vector) -> tuple[Vector, Vector]:
        """Each image's familiarity, and its likeness: the same without the winner's lead."""
        terms = (_cues(scores, nearness, self.temperature) - self.centres) * self.weights
        return terms.sum(axis=1), terms[:, :2].sum(axis=1)


class Rule(NamedTuple):
    temperature: float
    least_familiarity: float = -math.inf
    least_probability: float = 0.0
    least_likeness: float = -math.inf  # below it, even a close call is "none of these"

    def probabilities(self, scores: Matrix) -> Matrix:
        return softmax(scores / self.temperature, float)

    def declines(self, familiarity: Vector, best_probability: Vector) -> Mask:
        return (familiarity < self.least_familiarity) | (best_probability < self.least_probability)

    def is_close_call(self, likeness: Vector, best_probability: Vector) -> Mask:
        return (likeness >= self.least_likeness) & (best_probability < SURE_ENOUGH)


@dataclass(frozen=True, eq=False)
class HeldOut(Storable):
    """How a model found some photographs that it was not trained on."""

    temperature: float
    familiarity: Vector
    likeness: Vector
    best_probability: Vector

    def rule(self, rate: float) -> Rule:
        """The least probable take up to half of the rate, and the least familiar the rest."""
        if not rate:
            return Rule(self.temperature)
        unsure = min(_quantile(self.best_probability, rate / 2), SURE_ENOUGH)
        sure = self.best_probability >= unsure
        spent = min(1 - sure.mean(), rate)
        strange = _quantile(self.familiarity[sure], (rate - spent) / (1 - spent))
        return Rule(self.temperature, strange, unsure, _quantile(self.likeness, rate / 2))

    def share_declined(self, rule: Rule) -> float:
        return float(rule.declines(self.familiarity, self.best_probability).mean())


@dataclass(frozen=True)
class Confidence(Storable):
    familiarity: Familiarity | None  # None if no photograph was held out
    seen: HeldOut  # new photographs of the training classes
    # A second model left out some classes. These are its answers:
    kept: HeldOut | None = None  # on the classes that it kept, among those
    foreign: HeldOut | None = None  # on the classes left out, among those kept
    unseen: HeldOut | None = None  # on the classes left out, among those, by their descriptions
    mixed: HeldOut | None = None  # on all classes, among all
    rate: float = DECLINE

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise FvpipeError(f"The rate of declining is at least 0 and below 1, not {self.rate}.")

    def rule(self, seen: Mask) -> Rule:
        """For candidates of which `seen` marks those with training images."""
        if len(seen) == 1:  # nothing was held out for a choice without a rival
            return Rule(self.seen.temperature)
        if self.unseen and not seen.any():
            return self.unseen.rule(self.rate)
        rule = self.seen.rule(self.rate)
        if not self.mixed or seen.all():
            return rule
        share = min(float(1 - seen.mean()) / MIXED_SHARE, 1)
        pairs = zip(rule, self.mixed.rule(self.rate), strict=True)
        return Rule(*(a + share * (b - a) if math.isfinite(a + b) else min(a, b) for a, b in pairs))

    @property
    def lacks_held_out_classes(self) -> bool:
        """Then its thresholds hold only among classes with training images."""
        return self.familiarity is not None and self.kept is None

    def foreign_declined(self) -> float | None:
        """The share of photographs of other classes that the second model declined."""
        if not self.kept or not self.foreign or len(self.kept.familiarity) < FEWEST_TO_STATE:
            return None
        return self.foreign.share_declined(self.kept.rule(self.rate))
