"""Which compatibility functions go with which objectives."""

from fvpipe.errors import FvpipeError, look_up
from fvpipe.learning import batch, heads
from fvpipe.learning.losses import LOSSES
from fvpipe.learning.problem import Learner
from fvpipe.learning.sgd_learner import Kernelised, Sgd


def _by_sgd(head: type[heads.Bilinear]) -> dict[str, Learner]:
    return {name: Sgd(head, loss) for name, loss in LOSSES.items()}


# By compatibility, then by objective. The first objective of each is its default.
LEARNERS: dict[str, dict[str, Learner]] = {
    "bilinear": _by_sgd(heads.Bilinear)
    | {"eszsl": batch.Eszsl(), "logistic": batch.Dap(), "svm": batch.OneVsRest()},
    "learn-phi": _by_sgd(heads.EmbeddingOnly),
    "learn-both": _by_sgd(heads.Joint),
    "low-rank": _by_sgd(heads.LowRank),
    "hidden": {k: v for k, v in _by_sgd(heads.Hidden).items() if not LOSSES[k].contrasts_images},
    "rbf": {name: Kernelised(loss) for name, loss in LOSSES.items()},
    "regression": {"squares": batch.Ridge()},
    "reverse-regression": {"squares": batch.ReverseRidge()},
    "cca": {"squares": batch.Cca()},
    "match": {"none": batch.Match()},
}
WHY_ONLY = {
    "bilinear": "squares belong to the distances of regression, reverse-regression and cca",
    "hidden": "it is trained by SGD, and is not linear in the difference of two images",
    "match": "it learns nothing",
}


def find_learner(compatibility: str, objective: str) -> Learner:
    objectives = look_up(LEARNERS, compatibility, "compatibility")
    look_up({name: name for each in LEARNERS.values() for name in each}, objective, "objective")
    if objective not in objectives:
        usual = (
            "it is a distance fitted by least squares"
            if "squares" in objectives
            else "SGD trains it"
        )
        raise FvpipeError(
            f'The compatibility "{compatibility}" cannot take the objective "{objective}": '
            f"{WHY_ONLY.get(compatibility, usual)}. It takes: {', '.join(objectives)}."
        )
    return objectives[objective]
