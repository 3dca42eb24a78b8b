"""Options that several commands share."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click


class OutputPath(click.Path):
    """The type of every option that names an output. It brings the rule for outputs, and --force.

    With `patterns`, it is a folder, into which the command writes files with such names.
    `in_work` is its default, below the work folder. Write through `fvpipe.files.atomic`.
    """

    def __init__(self, *patterns: str, in_work: str = "") -> None:
        super().__init__(file_okay=not patterns, dir_okay=bool(patterns), path_type=Path)
        self.patterns, self.in_work = patterns, in_work

    def names(self, params: dict[str, Any]) -> tuple[str, ...]:
        """The patterns. Override this where the command's other options decide what it writes."""
        return self.patterns

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        # Write through a link, as a shell does. A link to a device is refused under its own name.
        is_link = os.path.islink(path) and (path.is_file() or not path.exists())  # noqa: PTH114
        return Path(os.path.realpath(path)) if is_link else path


Decorator = Callable[[Any], Any]
OUTPUT = OutputPath()
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)  # a file that is read, or a folder of such
IMAGES = click.Path(path_type=Path)  # images that are read, or folders of them
COUNT = click.IntRange(min=1)


def stacked(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _literal(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "True": True, "false": False, "False": False, "None": None}.get(
        text, text
    )


def settings(ctx: Any, parameter: Any, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    """The callback of an option that is written NAME=V[,V...]."""
    pairs = [text.split("=") for text in dict.fromkeys(texts)]
    if any(len(pair) != 2 or "" in (pair[0], *pair[1].split(",")) for pair in pairs):
        raise click.BadParameter("write it as rate=0.1 or rate=0.03,0.1")
    grid = {name: list(map(_literal, values.split(","))) for name, values in pairs}
    if len(grid) < len(pairs):
        raise click.BadParameter("a setting is given twice. Write several values as rate=0.03,0.1")
    return grid


def _shared(name: str, **settings: Any) -> Decorator:
    variable = f"FVPIPE_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, **settings)


class _WholeText(click.types.StringParamType):
    envvar_list_splitter = "\n"  # a manifest's path may hold spaces


work = _shared("work", type=FOLDER, default="work", show_default=True, help="The work folder.")
jobs = _shared("jobs", type=COUNT, help="Worker processes.  [default: every core]")
skip_unreadable = _shared("skip-unreadable", is_flag=True, help="Leave out damaged images.")
folder = click.argument("folder", type=EXISTING_FOLDER, required=False)
dims = click.option("--dims", type=COUNT, multiple=True, help="Sizes of words, lsa and codes.")
encoder = stacked(
    click.option("--encoder", "model", type=EXISTING, help="Use a model's vocabulary or network."),
    click.option("--pretrained", type=EXISTING, multiple=True, help="That network's folder."),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
stage_options = stacked(
    _shared(
        "dataset",
        type=_WholeText(),
        multiple=True,
        metavar="NAME|MANIFEST",
        help="demo, cub, cub-crops, awa2, digits, svt, or a .toml manifest.",
    ),
    _shared("root", type=FOLDER, help="Where the data set lies."),
    _shared("split", help="standard (the default), proposed, or one of the manifest's."),
    work,
    jobs,
    _shared("memory", metavar="SIZE", help="Budget, such as 8GB.  [default: 80% of the limit]"),
    _shared("scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    skip_unreadable,
)

transform_options = stacked(
    click.option("--encoding", help="continuous, binary {0,1} or signed {-1,+1}."),
    click.option("--sqrt/--no-sqrt", default=None, help="Signed square root of the embedding."),
    click.option("--centre/--no-centre", default=None, help="Subtract the training classes' mean."),
    click.option("--sample", type=COUNT, help="Keep N dimensions, drawn at random."),
    click.option("--svd", type=COUNT, help="Keep N singular directions."),
    click.option("--whiten/--no-whiten", default=None, help="Even out the singular values."),
    click.option("--l2/--no-l2", default=None, help="Scale classes to unit length.  [default: l2]"),
)


def refuse_dataset(beside: str) -> None:
    source = click.get_current_context().get_parameter_source
    if click.core.ParameterSource.COMMANDLINE in map(source, ("dataset", "root", "split")):
        raise click.UsageError(f"Give {beside}, or --dataset with --root and --split, not both.")


def with_session(command: Callable[..., None]) -> Any:
    """Turn the stage options into one Session, the command's first argument."""

    @wraps(command)
    def run(**options: Any) -> None:
        from dataclasses import fields

        from fvpipe.cli.session import Session

        shared = {each.name: options.pop(each.name) for each in fields(Session) if not each.kw_only}
        dry_run = click.get_current_context().meta.get("dry run", False)
        command(Session(dry_run=dry_run, **shared), **options)

    run.has_session = True  # type: ignore[attr-defined]
    return stage_options(run)
