"""What holds for every command: the rule for outputs, and no option given two ways."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.cli.terminal import guarded_streams

if TYPE_CHECKING:
    from fvpipe.files.outputs import Output, Outputs


def _paths(value: Any) -> list[Path]:
    return [Path(each) for each in (value if isinstance(value, tuple) else [value]) if each]


def _named_inputs(ctx: click.Context) -> Iterator[str | Path]:
    """The files behind every path on the command line that is not an output."""
    from fvpipe.files.outputs import files_below

    for parameter in ctx.command.params:
        kind = parameter.type
        if parameter.name == "features":  # which may be files of vectors
            yield from _paths(ctx.params.get("features"))
        if isinstance(kind, click.Path) and not isinstance(kind, options.OutputPath):
            paths = _paths(ctx.params.get(parameter.name or ""))
            if kind is options.IMAGES:
                from fvpipe.model.encoding import expand_folders

                yield from expand_folders(paths)
            elif kind.file_okay:
                yield from (file for path in paths for file in files_below(path))


def _leave_out_earlier_results(ctx: click.Context, outputs: Outputs) -> None:
    """`search . --sheet best.jpg`, run again, must not search its own contact sheet."""
    for name in (p.name or "" for p in ctx.command.params if p.type is options.IMAGES):
        given = ctx.params[name]
        if any(o.existing() for o in outputs.wanted) and any(path.is_dir() for path in given):
            from fvpipe.model.encoding import expand_folders

            found = list(map(Path, expand_folders(given)))
            kept = tuple(f for f in found if f in given or not outputs.is_earlier_result(f))
            ctx.params[name] = kept if 0 < len(kept) < len(found) else given


def check_outputs(inputs: Iterable[str | Path] = (), reserved: Iterable[Path] = ()) -> None:
    """Refuse the running command's outputs, given what it reads beside the paths that it names."""
    ctx = click.get_current_context()
    everything = (file for group in (_named_inputs(ctx), inputs) for file in group)
    ctx.meta["outputs"].check(everything, reserved)


class Command(click.Command):
    """`main` turns each command that it is given into one of these."""

    @classmethod
    def of(cls, plain: click.Command) -> Command:
        command = cls(plain.name)
        vars(command).update(vars(plain))
        if any(isinstance(parameter.type, options.OutputPath) for parameter in plain.params):
            text = "Replace a file that fvpipe did not write, unless this run reads it."
            command.params = [*plain.params, click.Option(["--force"], is_flag=True, help=text)]
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = list(args)
        rest = super().parse_args(ctx, args)
        # click keeps only the last value, so parse again as if every option could be repeated.
        single = [p for p in self.params if isinstance(p, click.Option) and not p.multiple]
        twins = [copy(parameter) for parameter in self.params]
        for twin in twins:
            twin.multiple = isinstance(twin, click.Option)
        given, _, _ = click.Command(self.name, params=twins).make_parser(ctx).parse_args(words)
        for option in single:
            values = given.get(option.name or "")
            if isinstance(values, list) and len(set(values)) > 1 and not ctx.resilient_parsing:
                if option.secondary_opts:
                    ctx.fail(f"Give {option.opts[0]} or {option.secondary_opts[0]}, not both.")
                both = " and ".join(map(str, values))
                ctx.fail(f"{option.opts[0]} takes one value, but got {both}.")
        return rest

    def _outputs(self, ctx: click.Context) -> Iterator[Output]:
        from fvpipe.files.outputs import Output

        for parameter in self.params:
            if isinstance(kind := parameter.type, options.OutputPath):
                name = parameter.name or ""
                if kind.in_work and not ctx.params[name]:
                    ctx.params[name] = ctx.params["work"] / kind.in_work
                for path in _paths(ctx.params[name]):
                    yield Output(parameter.opts[0], path, kind.names(ctx.params))

    def invoke(self, ctx: click.Context) -> Any:
        from fvpipe.files.outputs import Outputs

        outputs = Outputs(list(self._outputs(ctx)), ctx.params.pop("force", False))
        ctx.meta["outputs"] = outputs
        _leave_out_earlier_results(ctx, outputs)
        # A command with a session is checked once its data sets are open and their files known.
        if not getattr(self.callback, "has_session", False):
            check_outputs()
        with guarded_streams(patient=bool(outputs.wanted)), outputs.watched():
            return super().invoke(ctx)
