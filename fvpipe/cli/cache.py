"""`status` and `clean`: looking after the work folder."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options

if TYPE_CHECKING:
    from fvpipe.cache.step import Step
    from fvpipe.cache.workspace import Workspace

STAGES = ("extract", "fit", "encode", "gram-block", "gram", "embed", "train", "refit", "contents")
STAGE_COMMANDS = ("extract", "fit", "encode", "embed", "train", "report", "compare", "review")


def _print_files(verb: str, files: dict[str, list[Path]]) -> None:
    from fvpipe.cache.resources import format_size

    click.echo(verb + (":" if files else ": nothing"))
    for stage, paths in files.items():
        size = format_size(sum(path.stat().st_size for path in paths if path.exists()))
        click.echo(f"  {stage:<11}{len(paths):>6} files {size:>10}")


def _print_plan(command: str, workspace: Workspace, targets: list[Step]) -> None:
    from fvpipe.cache.plan import History, plan
    from fvpipe.cache.resources import format_size

    todo, history = plan(targets, workspace.checks), History(workspace.cache)
    click.echo(f"`fvpipe {command}` would compute" + (":" if todo.waves else " nothing."))
    groups = defaultdict(list)
    for step in todo.steps:
        groups[step.stage, step.label, history.why_missing(step)].append(step)
    for (stage, label, why), steps in groups.items():
        size = format_size(sum(step.disk for step in steps))
        click.echo(f"  {stage:<11}{len(steps):>6} files {size:>10}  {label}: {why}")
    if todo.waves:
        click.echo(
            f"Disk: about {format_size(todo.disk)} of {format_size(workspace.free_disk)} free."
        )
        click.echo(
            f"Memory: about {format_size(workspace.peak_memory(todo))} "
            f"(at least {format_size(todo.least_memory)}) "
            f"of a budget of {format_size(workspace.memory)}."
        )
    if refusal := workspace.refusal(todo):
        click.echo(f"It would be refused. {refusal}")


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("words", metavar="[COMMAND [ITS OPTIONS]]", nargs=-1, type=click.UNPROCESSED)
@options.stage_options
@click.pass_context
def status(ctx: click.Context, words: tuple[str, ...], **shared: Any) -> None:
    """What is cached, and what a COMMAND (train by default) would compute, why, and with what."""
    from fvpipe.cache.housekeeping import cached_files
    from fvpipe.cli.session import WouldBuild

    name, *arguments = words if words and not words[0].startswith("-") else ("train", *words)
    if name not in STAGE_COMMANDS:
        raise click.UsageError(f"COMMAND is one of {', '.join(STAGE_COMMANDS)}.")
    root = ctx.find_root()
    command = root.command.commands[name]  # type: ignore[attr-defined]
    defaults = {key: value for key, value in shared.items() if value}
    ctx.meta["dry run"] = True
    try:
        with command.make_context(name, arguments, parent=root, default_map=defaults) as inner:
            command.invoke(inner)
    except WouldBuild as stopped:
        _print_files(f"Cached in {stopped.workspace.folder}", cached_files(stopped.workspace))
        _print_plan(name, stopped.workspace, stopped.targets)


def _makers() -> set[str]:
    from importlib import import_module
    from pkgutil import walk_packages

    from fvpipe import stages
    from fvpipe.cache.step import maker_of

    found = walk_packages(stages.__path__, f"{stages.__name__}.")
    return {maker_of(import_module(module.name)) for module in found}


@click.command()
@click.option("--stage", "stages", type=click.Choice(STAGES), multiple=True, help="Only this one.")
@click.option("--unused", is_flag=True, help="Only what this version of fvpipe can no longer use.")
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@options.work
def clean(stages: tuple[str, ...], unused: bool, dry_run: bool, work: Path) -> None:
    """Free the cache. Data sets, reports and files that fvpipe did not write stay."""
    from fvpipe.cache.housekeeping import cached_files, is_unused, remove
    from fvpipe.cache.workspace import Workspace

    workspace = Workspace(work.resolve())
    files = cached_files(workspace, stages)
    if unused:
        makers = _makers()
        files = {k: old for k in files if (old := [p for p in files[k] if is_unused(p, makers)])}
    _print_files("Would remove" if dry_run else "Removing", files)
    if files and not dry_run:
        remove(workspace, files)
