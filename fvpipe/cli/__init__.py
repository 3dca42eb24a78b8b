"""The command line: parse, call, print.

Commands import what they run when they run, which keeps `fvpipe --help` instant.
"""

import atexit
import errno
import gc
import logging
import os
from typing import Any

import click

from fvpipe import __version__
from fvpipe.cli import cache, compare, data, embed, features, predict, report, review, search, train
from fvpipe.cli.command import Command
from fvpipe.cli.examples import epilog
from fvpipe.cli.terminal import Notices
from fvpipe.errors import KEPT, FvpipeError, printable
from fvpipe.threads import ONE_THREAD, keep_freed_memory


class _Commands(click.Group):
    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.epilog = epilog(cmd.name or "")
        super().add_command(Command.of(cmd), name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in pipeline order

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            error.message = printable(error.message)  # type: ignore[misc]
            raise
        except FvpipeError as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Lower --jobs or --memory.") from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly, as `| head` expects
                raise
            raise click.ClickException(printable(str(error))) from error
        except KeyboardInterrupt:
            click.echo(f"\nInterrupted. {KEPT}", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands, epilog=epilog(), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="fvpipe")
def main() -> None:
    """Classify photographs from examples or descriptions, and reproduce Akata et al. (2016).

    Each stage first runs whatever it needs that is not in the cache. With no --dataset, a command
    acts on every data set that the work folder has been given, or on the synthetic demo.
    """
    os.environ.update(ONE_THREAD)  # before numpy is imported
    keep_freed_memory()
    # Imports make many objects and little garbage. Looking for it is a tenth of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("fvpipe")
    log.handlers[:] = [Notices()]
    log.setLevel(logging.INFO)


for command in (
    data.fetch, data.init, features.extract, features.fit, features.encode, embed.embed,
    train.train, report.report, compare.compare, predict.predict, search.search, review.review,
    cache.status, cache.clean,
):  # fmt: skip
    main.add_command(command)
