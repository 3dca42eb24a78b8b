"""`review`: what is worth a look in a labelled folder or data set."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fvpipe.cli import options

if TYPE_CHECKING:
    from fvpipe.cli.session import Session


@click.command()
@options.folder
@click.option("--features", help="Such as deep or fv-plus.  [default: those that `train` uses]")
@click.option("--page", type=options.OUTPUT, help="Also write the findings as an HTML page.")
@options.as_json
@options.with_session
def review(
    session: Session, folder: Path | None, features: str | None, page: Path | None, as_json: bool
) -> None:
    """Find wrong labels, duplicates, outliers and confused classes.

    FOLDER holds a folder of images for each class. Nothing in it is changed.
    """
    from fvpipe.review import findings, output
    from fvpipe.threads import one_thread

    if folder:
        options.refuse_dataset("a FOLDER")
    stages, *others = [session.folder_stages(folder)] if folder else session.stages()
    if others:
        raise click.UsageError("The work folder has several data sets: name one with --dataset.")
    encoded = stages.features(features, copies=True)
    session.build([*encoded.vocabulary, *encoded.shards])
    with one_thread(session.workspace.jobs):
        found = findings.review(stages.with_copies, encoded.vectors, stages.twins)
    if page:
        output.write_page(page, found)
    for line in map(json.dumps, output.as_records(found)) if as_json else output.as_lines(found):
        click.echo(line)
