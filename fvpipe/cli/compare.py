"""`compare`: methods, features and options side by side."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.cli.train import train

if TYPE_CHECKING:
    from fvpipe.cli.session import Session
    from fvpipe.compare.planning import Request, Subject

log = logging.getLogger(__name__)
_SHARED = (
    "embedding fusion encoding sqrt centre sample svd whiten l2 dims compatibility objective "
    "margin fraction equal_sizes settings_seed grid"
)
SHARED = {each.name: each for each in train.params if each.name in _SHARED.split()}
PLOTS = ("sweep", "shots", "epochs", "seen-unseen")
FILES = (
    *("index.html", "compare.csv", "compare.json", "compare.md", "compare.tex"),
    *(f"{name}.{suffix}" for name in PLOTS for suffix in ("png", "pdf", "tex")),
)


class _SplitsFolder(options.OutputPath):
    def names(self, params: dict[str, Any]) -> tuple[str, ...]:
        from fvpipe.compare.planning import tasks_of

        return tuple(f"{t.name}.h5" for t in tasks_of(params["protocols"], params["shots"]))


def _counts(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[int]:
    return [options.COUNT(each, parameter, ctx) for text in texts for each in text.split(",")]


def _request(session: Session, methods: Any, sweeps: Any, given: dict[str, Any]) -> Request:
    from fvpipe.compare.planning import OF_PROTOCOL, Request, tasks_of

    named = {name: session.own_method(name) for name in dict.fromkeys(methods)}
    features, seeds, grid = (given.pop(name) for name in ("features", "seeds", "grid"))
    tasks = tasks_of(given.pop("protocols"), given.pop("shots"))
    given = {name: value for name, value in given.items() if value not in (None, ())}
    theirs = {name for method in named.values() if method for name in method.parameters}
    swept_options = {}
    for name in list(sweeps):
        if name in ("method", "features", "dataset", "protocol", "shots", "seed"):
            flag = "--seeds" if name == "seed" else f"--{name}"
            raise click.UsageError(f"To vary {name}, use {flag} and not --sweep.")
        if name in given or name in grid:
            raise click.UsageError(f"{name} is both swept and fixed. Leave one out.")
        if name in SHARED.keys() - theirs - {"grid"}:
            option, values = SHARED[name], sweeps.pop(name)
            swept_options[name] = [v if v is None else option.type(str(v), option) for v in values]
    for name, protocol in OF_PROTOCOL.items():
        if name in given | swept_options and protocol not in (task.protocol for task in tasks):
            raise click.UsageError(f"{SHARED[name].opts[0]} belongs to --protocol {protocol}.")
    return Request(named, features, tasks, seeds, given, grid, swept_options, sweeps)


def _subjects(session: Session) -> list[Subject]:
    from fvpipe.compare.planning import Subject
    from fvpipe.stages.runs import TrainStage

    stages = session.stages()
    where: dict[str, Any] = {"root": session.root, "split": session.split}
    where["work"] = None if session.work == Path("work") else session.work
    where["skip_unreadable"] = session.skip_unreadable or None
    as_typed = len(session.dataset) == len(stages)
    names = session.dataset if as_typed else [each.dataset.name for each in stages]
    pairs = zip(stages, names, strict=True)
    return [Subject(TrainStage(each, many=True), {"dataset": name} | where) for each, name in pairs]


@click.command()
@click.option(
    "--method",
    "methods",
    multiple=True,
    help="One of ours, or your own as module:Class.  [default: the usual baselines]",
)
@click.option("--features", multiple=True, help="4k, 64k, fv-plus, deep, deep:MODEL or a .npy.")
@click.option("--protocol", "protocols", multiple=True, help="[default: zero-shot, generalized]")
@click.option(
    "--shots", multiple=True, callback=_counts, metavar="N[,N...]", help="Add few-shot columns."
)
@click.option("--seeds", type=options.COUNT, default=3, show_default=True, help="Runs per cell.")
@click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    callback=options.settings,
    metavar="NAME=V[,V...]",
    help="A row for each value of an option or a setting: svd=10,50 or rate=0.03,0.1.",
)
@click.option(
    "--predictions", type=options.EXISTING, multiple=True, help="Score this .npz or .mat as a row."
)
@click.option("--export", type=_SplitsFolder("*.h5"), help="Write the splits, for other programs.")
@click.option("--published", is_flag=True, help="Add figures from other papers.")
@click.option("--out", type=options.OutputPath(*FILES), help="Write tables, plots and a page.")
@options.as_json
@options.with_session
def compare(
    session: Session,
    methods: tuple[str, ...],
    sweeps: dict[str, list[Any]],
    predictions: tuple[Path, ...],
    export: Path | None,
    published: bool,
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Methods, features and options side by side, with intervals and tests.

    Repeat --method, --features, --dataset, --protocol and --sweep to get every combination.
    """
    from fvpipe.compare.exchange import Export, score_predictions
    from fvpipe.compare.planning import BASELINES, Planner
    from fvpipe.compare.published import published_beside
    from fvpipe.compare.results import collect
    from fvpipe.compare.rows import mark_the_best
    from fvpipe.compare.tables import terminal_text, text_tables

    subjects, methods = _subjects(session), methods or (() if predictions or export else BASELINES)
    request = _request(session, methods, sweeps, given)
    if (predictions or export) and subjects[1:]:
        raise click.UsageError("--export and --predictions belong to one data set: name it.")
    if export and request.features[1:]:
        raise click.UsageError("--export holds one kind of vectors: name one --features.")
    if out and not (methods or predictions):
        raise click.UsageError("--out needs a row: add a --method or --predictions.")
    scored = [score_predictions(path, subjects[0], request.tasks) for path in predictions]
    planned = Planner(request).plan(subjects)
    features = {"features": next(iter(request.features), None)}
    splits = Export(subjects[0], request.tasks, request.options | features) if export else None
    session.build([*(s for row in planned for s in row.steps), *(splits.steps if splits else ())])
    if export and splits:
        splits.write(export)
    if not (rows := [*map(collect, planned), *scored]):
        return
    mark_the_best(rows)
    for notice in dict.fromkeys(f"{r.method}: {each}" for r in rows for each in r.notices):
        log.warning("%s", notice)
    theirs = [each for s in subjects if published for each in published_beside(s.stage.dataset)]
    if published and not theirs:
        log.warning("Published figures are at hand only for CUB's and AWA2's proposed splits.")
    if as_json:
        click.echo("\n".join(json.dumps(each.record()) for each in [*rows, *theirs]))  # type: ignore[attr-defined]
    else:
        click.echo(terminal_text(text_tables(rows, theirs)))
    if out:
        from fvpipe.compare.writing import write_comparison

        log.info("Wrote %s.", write_comparison(rows, theirs, request.tasks, out, FILES))


compare.params += SHARED.values()
