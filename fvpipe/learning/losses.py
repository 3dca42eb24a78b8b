"""Large-margin losses, as the pull that one example exerts on each class's score.

Each takes the class scores, the true class, the margin Delta(label, y) of every class, a row of
drawn wrong classes and the step size. It writes minus the step size times its subgradient into
`pull`, which starts at zero, and says whether it wrote anything.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from fvpipe.arrays import Indices, Vector

Pull = Callable[[Vector, int, Vector, Indices, float, Vector], bool]


@cache
def _rank_weights(n_wrong: int) -> list[float]:
    """beta(floor((C - 1) / k)) for k = 1, 2, ...; beta(r) = 1 + 1/2 + ... + 1/r."""
    beta = list(accumulate(1 / rank for rank in range(1, n_wrong + 1)))
    return [beta[n_wrong // k - 1] for k in range(1, n_wrong + 1)]


def _first_violator(weighted: bool) -> Pull:
    def loss(
        scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, pull: Vector
    ) -> bool:
        violating = (scores + margins)[draws] > scores[label]
        first = violating.argmax()
        if not violating[first]:
            return False
        size = rate * _rank_weights(len(draws))[first] if weighted else rate
        pull[label], pull[draws[first]] = size, -size
        return True

    return loss


def worst_violator(
    scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, pull: Vector
) -> bool:
    """The structured SVM (equation 14)."""
    rival = (scores + margins).argmax()
    if rival == label:
        return False
    pull[label], pull[rival] = rate, -rate
    return True


def all_violators(
    scores: Vector, label: int, margins: Vector, draws: Indices, rate: float, pull: Vector
) -> bool:
    """The unweighted sum of hinges."""
    (rivals,) = (scores + margins > scores[label]).nonzero()
    pull[rivals], pull[label] = -rate, rate * len(rivals)
    return len(rivals) > 0


def outscore_other_image(
    gaps: Vector, label: int, margins: Vector, draws: Indices, rate: float, pull: Vector
) -> bool:
    """`gaps` are this image's scores less those of an image of the class draws[0]."""
    if gaps[label] >= margins[draws[0]]:
        return False
    pull[label] = rate
    return True


@dataclass(frozen=True)
class Loss:
    pull: Pull
    draws_classes: bool = False
    contrasts_images: bool = False
    rate_factor: float = 1.0  # where its grid of step sizes lies, against Algorithm 1's


LOSSES = {
    "ranking": Loss(_first_violator(weighted=True), draws_classes=True),  # Algorithm 1
    "ssvm": Loss(worst_violator, rate_factor=3),
    "sum-hinge": Loss(all_violators, rate_factor=0.1),
    "devise": Loss(_first_violator(weighted=False), draws_classes=True, rate_factor=30),
    "query": Loss(outscore_other_image, contrasts_images=True, rate_factor=10),
}
