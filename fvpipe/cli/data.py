"""`fetch` and `init`: getting a data set."""

from dataclasses import replace
from pathlib import Path

import click

from fvpipe.cli import options


@click.command()
@click.argument("name", required=False)
@click.option("--dataset", help="The same as NAME.")
@click.option("--url", help="A mirror of the archive. A known checksum still applies.")
@click.option("--to", type=options.FOLDER, help="Where to unpack.  [default: WORK/data]")
@options.work
def fetch(
    name: str | None, dataset: str | None, url: str | None, to: Path | None, work: Path
) -> None:
    """Download and verify a public data set: cub, cub-crops, awa2 or xlsa17."""
    from fvpipe.cache.workspace import Workspace
    from fvpipe.datasets.fetch import fetch as download
    from fvpipe.datasets.manifest import Download, built_in_manifests
    from fvpipe.errors import look_up
    from fvpipe.settings import from_table, shipped
    from fvpipe.stages.registry import Registration, register

    name, workspace = name or dataset, Workspace(work.resolve())
    if not name:
        raise click.UsageError(f"Name what to fetch: {', '.join(shipped('downloads'))}.")
    source = from_table(Download, look_up(shipped("downloads"), name, "download"), name)
    folder = (to or workspace.data).resolve()
    download(replace(source, url=url or source.url), folder)
    if manifest := built_in_manifests().get(name):
        register(workspace, {name: Registration(name, str(folder / manifest.folder))})
    click.echo(f"{name} is in {folder}")


@click.command()
@click.argument("folder", type=options.EXISTING_FOLDER)
@click.option("--out", type=options.FOLDER, help="Where to write them.  [default: FOLDER]")
def init(folder: Path, out: Path | None) -> None:
    """Write a manifest and an attribute sheet for a FOLDER of class folders."""
    import shlex

    from fvpipe.datasets.starter import WITHOUT_DEEP, default_features, write_starter_files

    manifest, sheet = write_starter_files(folder, out or folder)
    if default_features() != "deep":
        click.echo(WITHOUT_DEEP, err=True)
    click.echo(f"Wrote {manifest}. If you wish, describe each class in {sheet}. Then run:")
    click.echo(f"  fvpipe train --dataset {shlex.quote(str(manifest))} --out model.h5")
