"""What a comparison measures, in per cent, from one run's predictions."""

from dataclasses import dataclass

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, Vector
from fvpipe.evaluation.metrics import Truth, class_shares, harmonic_mean, predictions
from fvpipe.evaluation.significance import Estimate

CALIBRATED = ("unseen", "seen", "harmonic")
UNCALIBRATED = (*(f"{name}_uncalibrated" for name in CALIBRATED), "area")
UNSEEN_ACCURACIES = np.linspace(0, 100, 401)  # where a curve of seen accuracy is sampled


@dataclass(frozen=True)
class Task:
    """A protocol, with its shots if it has any."""

    protocol: str
    shots: int | None = None

    @property
    def name(self) -> str:
        return f"shots_{self.shots}" if self.shots else self.protocol.replace("-", "_")

    @property
    def measures(self) -> tuple[str, ...]:
        return (*CALIBRATED, *UNCALIBRATED) if self.protocol == "generalized" else (self.name,)

    @property
    def headline(self) -> str:
        return "harmonic" if self.protocol == "generalized" else self.name


def title_of(measure: str) -> str:
    if measure.startswith("shots_"):
        return f"{measure.removeprefix('shots_')}-shot"
    name = measure.removesuffix("_uncalibrated").replace("_", "-").capitalize()
    return "Harmonic mean" if name == "Harmonic" else name


def _by_class(labels: Indices, credit: Vector) -> Vector:
    counts = np.bincount(labels)
    return 100 * np.bincount(labels, credit)[counts > 0] / counts[counts > 0]


def accuracy(labels: Indices, credit: Vector) -> Estimate:
    """The mean per class."""
    each = _by_class(labels, credit)
    return Estimate(each.mean(keepdims=True), (each,))


def both_sides(labels: Indices, credit: Vector, is_seen: Mask) -> list[Estimate]:
    """Unseen accuracy, seen accuracy and their harmonic mean."""
    unseen, seen = (accuracy(labels[side], credit[side]) for side in (~is_seen, is_seen))
    scale = 2 / max(unseen.mean + seen.mean, 1e-6) ** 2
    shares = scale * seen.mean**2 * unseen.by_class[0], scale * unseen.mean**2 * seen.by_class[0]
    return [unseen, seen, Estimate(harmonic_mean(seen.by_seed, unseen.by_seed), shares)]


def trade_off(scores: Matrix, truth: Truth, seen: Mask) -> tuple[Estimate, Vector]:
    """The area under seen against unseen accuracy as the offset varies (Chao et al. 2016), and
    that curve at UNSEEN_ACCURACIES.

    The area is the chance that some offset gets both a seen and an unseen image right.
    """
    within = [np.where(side, scores, -np.inf) for side in (~seen, seen)]
    gaps, sides = within[1].max(axis=1) - within[0].max(axis=1), []
    for own, each, sign in zip((~seen, seen), within, (1, -1), strict=True):
        rows = np.flatnonzero(own[truth.labels])
        rows = rows[np.argsort(sign * gaps[rows])]  # from the image that stays right longest
        labels, credit = truth.labels[rows], predictions(each, truth)[1][rows]
        reached = np.append(0, np.cumsum(class_shares(labels) * credit))
        sides.append((labels, credit, sign * gaps[rows], reached))
    partners = []  # the other side's accuracy at the offset where each image changes sides
    for (_, _, own_gaps, _), (_, _, other_gaps, reached) in (sides, sides[::-1]):
        ends = (reached[other_gaps.searchsorted(-own_gaps, end)] for end in ("left", "right"))
        partners.append(sum(ends) / 2)
    shares = [_by_class(s[0], s[1] * p / 100) for s, p in zip(sides, partners, strict=True)]
    steps = sides[0][3][1:].searchsorted(UNSEEN_ACCURACIES)
    curve = np.append(partners[0], 0)[steps]
    return Estimate(shares[0].mean(keepdims=True), tuple(shares)), curve
