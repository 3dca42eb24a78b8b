"""Methods by the words of the command line: a class's name, a compatibility and an objective."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from fvpipe.errors import FvpipeError, look_up
from fvpipe.methods.base import Method

# Each is module:Class in this package, and is imported when it is used.
LOSSES = {
    "ranking": "ale:Ranking",
    "ssvm": "ssvm:WorstViolator",
    "sum-hinge": "ssvm:AllViolators",
    "devise": "devise:FirstViolator",
    "query": "query:OutscoreOtherImage",
}
# By compatibility, then by objective. The first objective of each is its default.
COMPATIBILITIES = {
    "bilinear": dict.fromkeys(LOSSES, "ale:Ale")
    | {"eszsl": "eszsl:Eszsl", "logistic": "dap:Dap", "svm": "ovr:OneVsRest"},
    "learn-phi": dict.fromkeys(LOSSES, "ale_phi:AlePhi"),
    "learn-both": dict.fromkeys(LOSSES, "ale_phi:AleWPhi"),
    "low-rank": dict.fromkeys(LOSSES, "low_rank:LowRank"),
    "hidden": {name: "devise:Hidden" for name in LOSSES if name != "query"},
    "rbf": dict.fromkeys(LOSSES, "rbf:Rbf"),
    "regression": {"squares": "ridge:Ridge"},
    "reverse-regression": {"squares": "reverse_ridge:ReverseRidge"},
    "cca": {"squares": "cca:Cca"},
    "match": {"none": "match:Match"},
}
WHY_ONLY = {
    "bilinear": "squares belong to the distances of regression, reverse-regression and cca",
    "hidden": "it is trained by SGD, and is not linear in the difference of two images",
    "match": "it learns nothing",
}


def find_class(kind: str) -> Any:
    module, name = kind.split(":")
    return getattr(import_module(f"fvpipe.methods.{module}"), name)


def find_kind(compatibility: str, objective: str | None) -> tuple[str, str]:
    """The class of this combination, and the objective with its default filled in."""
    objectives = look_up(COMPATIBILITIES, compatibility, "compatibility")
    objective = objective or next(iter(objectives))
    look_up({name: 0 for each in COMPATIBILITIES.values() for name in each}, objective, "objective")
    if objective not in objectives:
        usual = "it is fitted by least squares" if "squares" in objectives else "SGD trains it"
        raise FvpipeError(
            f'The compatibility "{compatibility}" cannot take the objective "{objective}": '
            f"{WHY_ONLY.get(compatibility, usual)}. It takes: {', '.join(objectives)}."
        )
    return objectives[objective], objective


def make_method(kind: str, objective: str, margin: str, seed: int) -> Method:
    method = find_class(kind)(seed=seed)
    distance = look_up({"flat": False, "distance": True}, margin, "margin")
    if objective in LOSSES:
        return replace(method, loss=find_class(LOSSES[objective])(distance))
    if distance:
        raise FvpipeError(f'The objective "{objective}" has no margin.')
    return method
