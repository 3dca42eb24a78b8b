"""How far to trust scores: their probabilities, and where to decline. docs/trust.md explains it."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fvpipe.arrays import Mask, Matrix, Vector
from fvpipe.errors import FvpipeError
from fvpipe.parts import Storable

DECLINE = 0.05  # the share of photographs of its own classes that a model declines
SURE_ENOUGH = 0.75  # a class this probable is never too close to call
MIXED_SHARE = 1 / 3  # of the classes are held out for `Confidence.mixed`


def softmax(logits: Matrix) -> Matrix:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float)
    return powers / powers.sum(axis=1, keepdims=True)


def _quantile(values: Vector, rate: float) -> float:
    """What a new value falls below at this rate. Past a small sample's end, the tail is normal."""
    least, z = 1 / (len(values) + 1), NormalDist().inv_cdf
    if rate >= least:
        return float(np.quantile(values, rate, method="weibull"))
    return float(values.min() + values.std() * (z(max(rate, 1e-9)) - z(least)))


class Rule(NamedTuple):
    temperature: float
    least_score: float  # a best score below it is "none of these"
    least_probability: float  # a best probability below it is "unsure"

    def probabilities(self, scores: Matrix) -> Matrix:
        return softmax(scores / self.temperature)


@dataclass(frozen=True, eq=False)
class HeldOut(Storable):
    """The best score and the best probability of photographs that were not trained on."""

    temperature: float
    scores: Vector
    probabilities: Vector

    def rule(self, rate: float) -> Rule:
        """Close calls take up to half of the rate, and low scores the rest."""
        if not rate:
            return Rule(self.temperature, -math.inf, 0)
        unsure = min(_quantile(self.probabilities, rate / 2), SURE_ENOUGH)
        sure = self.probabilities >= unsure
        spent = min(1 - sure.mean(), rate)
        return Rule(
            self.temperature, _quantile(self.scores[sure], (rate - spent) / (1 - spent)), unsure
        )

    def share_declined(self, rule: Rule) -> float:
        low = (self.scores < rule.least_score) | (self.probabilities < rule.least_probability)
        return float(low.mean())


@dataclass(frozen=True)
class Confidence(Storable):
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
        if self.unseen and not seen.any():
            return self.unseen.rule(self.rate)
        rule = self.seen.rule(self.rate)
        if not self.mixed or seen.all():
            return rule
        share = min(float(1 - seen.mean()) / MIXED_SHARE, 1)
        pairs = zip(rule, self.mixed.rule(self.rate), strict=True)
        return Rule(*(a if a == b else a + share * (b - a) for a, b in pairs))

    def foreign_declined(self) -> float | None:
        """The share of photographs of other classes that the second model declined."""
        if self.kept is None or self.foreign is None:
            return None
        return self.foreign.share_declined(self.kept.rule(self.rate))
