"""What `predict` and `search` share. Neither needs a work folder."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fvpipe.cli import options
from fvpipe.errors import unreadable_images

if TYPE_CHECKING:
    from fvpipe.model.model import Model
    from fvpipe.stages.collection import Collection

log = logging.getLogger(__name__)

model_options = options.stacked(
    click.argument("model_file", metavar="MODEL", type=options.EXISTING),
    click.argument("images", nargs=-1, required=True, type=options.IMAGES),
    click.option("--classes", type=options.EXISTING, help="A table of new classes to add."),
    click.option("--pretrained", type=options.EXISTING, multiple=True, help="A network's folder."),
    options.jobs,
    options.skip_unreadable,
    options.as_json,
    click.option("--work", hidden=True, expose_value=False),  # for scripts that always pass it
)


def open_model(path: Path, classes: Path | None, pretrained: tuple[Path, ...]) -> Model:
    from fvpipe.model.file import load_model

    model = load_model(path, pretrained=pretrained)
    return model.with_classes(classes) if classes else model


def report_unreadable(collection: Collection, skip: bool) -> None:
    """After the results, so that one bad file loses none of them."""
    if collection.errors and not skip:
        raise unreadable_images(list(collection.errors.values()))
    for error in collection.errors.values():
        log.warning("Skipped %s.", error)
