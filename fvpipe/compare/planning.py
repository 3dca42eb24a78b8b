"""From what was asked for to the runs behind each row, and the command that repeats each."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from typing import Any

from fvpipe.cache.step import Step
from fvpipe.compare.measures import Task
from fvpipe.compare.rows import Row, value_text
from fvpipe.embeddings.transform import TransformSpec
from fvpipe.errors import FvpipeError, MissingInput, look_up
from fvpipe.evaluation.protocols import PROTOCOLS
from fvpipe.methods.outside import Outside
from fvpipe.settings import shipped
from fvpipe.stages.result import Result
from fvpipe.stages.runs import TrainStage

log = logging.getLogger(__name__)
BASELINES = ("ale", "sje", "eszsl", "dap", "sae", "conse", "prototypes")
OF_PROTOCOL = {"fraction": "full", "equal_sizes": "transductive"}  # options that only it takes
TRANSFORM = [each.name for each in fields(TransformSpec)]


def tasks_of(protocols: Sequence[str], shots: Sequence[int]) -> list[Task]:
    """Giving shots asks for the few-shot protocol."""
    tasks = []
    for name in dict.fromkeys(
        [*(protocols or ("zero-shot", "generalized")), *["few-shot"] * bool(shots)]
    ):
        usual = getattr(look_up(PROTOCOLS, name, "protocol"), "shots", None)
        tasks += [
            Task(name, count) for count in (sorted(set(shots)) if usual and shots else [usual])
        ]
    return tasks


@dataclass(frozen=True)
class Subject:
    """A data set, with the options that name it on the command line."""

    stage: TrainStage
    where: dict[str, Any]

    def command(self, task: Task, options: dict[str, Any]) -> str:
        words = ["fvpipe", "compare"]
        everything: dict[str, Any] = (
            self.where | options | {"protocol": task.protocol, "shots": task.shots}
        )
        grid = everything.pop("grid", {})
        everything["set"] = [f"{k}={','.join(map(value_text, v))}" for k, v in grid.items()]
        for name, given in everything.items():
            flag = name.replace("_", "-")
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, bool):
                    words += [f"--{flag}"] if value else [f"--no-{flag}"] * (name in TRANSFORM)
                elif value is not None:
                    words += [f"--{flag}", str(value)]
        return shlex.join([*words, "--json"])

    def require(self, task: Task) -> None:
        dataset = self.stage.dataset
        holds_out_its_own = task.protocol in ("full", "pairs", "lexicon") or (
            task.protocol == "zero-shot" and dataset.manifest.zero_shot_protocol != "zero-shot"
        )
        if not holds_out_its_own:
            dataset.require_unseen_images()


@dataclass(frozen=True)
class Request:
    methods: dict[str, Outside | None]  # by name; None for ours
    features: Sequence[str]  # none: each data set's own
    tasks: Sequence[Task]
    seeds: int
    options: dict[str, Any]  # of `train`, for every row
    grid: dict[str, list[Any]]  # for each method that has the setting
    swept_options: dict[str, list[Any]]
    swept_settings: dict[str, list[Any]]


@dataclass(frozen=True)
class Runs:
    """Those of one row on one task: a result for each seed, or the reason for none."""

    task: Task
    options: dict[str, Any]
    command: str
    results: list[Result] = field(default_factory=list)
    missing: str = ""


@dataclass(frozen=True)
class PlannedRow:
    row: Row
    runs: list[Runs]

    @property
    def steps(self) -> list[Step]:
        return [result.step for runs in self.runs for result in runs.results]


def options_for(task: Task, options: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if OF_PROTOCOL.get(k, task.protocol) == task.protocol}


def _defining_options(method: str) -> list[str]:
    """With another embedding HLE would not be HLE, and DAP needs its attributes to be 0 or 1."""
    entry = shipped("methods").get(method, {})
    fixed = ["embedding", "fusion"] if "embedding" in entry else []
    if ":" in method or entry.keys() & {"objective", "kind", "automatic"}:
        fixed += ["compatibility", "objective", "margin"]
    fixed += entry.keys() & {"compatibility", "margin"}
    return fixed + TRANSFORM * ("encoding" in entry or entry.get("embedding") == "identity")


class Planner:
    def __init__(self, request: Request) -> None:
        self.request, self._known_settings = request, dict[str, Any]()

    def _declare(self, subject: Subject, options: dict[str, Any], **more: Any) -> Any:
        outside = self.request.methods[options["method"]]
        return subject.stage.declare(**options, outside=outside, **more)

    def _variants(self, subject: Subject, method: str) -> Iterator[tuple[dict, dict]]:
        """What is swept, and all the options. A method is spared what it does not have."""
        request, fixed = self.request, _defining_options(method)
        self._declare(subject, {"method": method}, protocol="full")  # a wrong name is no empty row
        if ignored := [name for name in request.options | request.swept_options if name in fixed]:
            log.info("%s keeps its own %s.", method, " and ".join(ignored))
        shared = {name: value for name, value in request.options.items() if name not in fixed}
        for swept in _combinations(request.swept_options, lambda name: name not in fixed):
            options, outside = {"method": method} | shared | swept, request.methods[method]
            try:
                run = self._declare(subject, options, protocol="full")
            except FvpipeError:  # its cells will give the reason
                yield swept, options
                continue
            known = {name: 0 for search in run.searches.values() for name in search.values}
            known |= outside.parameters if outside else {}
            self._known_settings |= known
            for settings in _combinations(request.swept_settings, known.__contains__):
                grid = {name: values for name, values in request.grid.items() if name in known}
                grid |= {name: [value] for name, value in settings.items()}
                self._declare(subject, options, protocol="full", grid=grid)
                yield swept | settings, options | {"grid": grid}

    def _runs(self, subject: Subject, task: Task, options: dict[str, Any]) -> Runs:
        options, seeds = options_for(task, options), self.request.seeds
        command = subject.command(task, options | {"seeds": seeds})
        try:
            subject.require(task)
            runs = [
                self._declare(subject, options, protocol=task.protocol, shots=task.shots, seed=seed)
                for seed in range(seeds)
            ]
        except FvpipeError as error:
            return Runs(task, options, command, missing=str(error))
        try:
            return Runs(task, options, command, list(map(subject.stage.plan, runs)))
        except MissingInput as error:
            return Runs(task, options, command, missing=str(error))

    def plan(self, subjects: Sequence[Subject]) -> list[PlannedRow]:
        request, planned = self.request, []
        for subject in subjects:
            dataset = subject.stage.dataset
            features = request.features or [dataset.manifest.default_features]
            for name, method in product(dict.fromkeys(features), request.methods):
                for swept, options in self._variants(subject, method):
                    options |= {"features": name}
                    runs = [self._runs(subject, task, options) for task in request.tasks]
                    planned.append(PlannedRow(Row(dataset, method, name, swept), runs))
        if planned and not any(each.steps for each in planned):
            reasons = dict.fromkeys(runs.missing for each in planned for runs in each.runs)
            raise FvpipeError("Nothing can be measured. " + " ".join(reasons))
        for name in (*request.grid, *request.swept_settings):
            look_up(self._known_settings, name, "setting")
        return planned


def _combinations(sweeps: dict[str, list[Any]], applies: Any) -> list[dict[str, Any]]:
    own = {name: dict.fromkeys(values) for name, values in sweeps.items() if applies(name)}
    return [dict(zip(own, values, strict=True)) for values in product(*own.values())]
