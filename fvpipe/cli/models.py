"""What `predict` and `search` share. Neither needs a work folder."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fvpipe
from fvpipe.cli import options
from fvpipe.cli.names import NAMES, protect_names_file
from fvpipe.errors import unreadable_images

if TYPE_CHECKING:
    from fvpipe.model.model import Model
    from fvpipe.stages.collection import Collection

log = logging.getLogger(__name__)


decline_option = click.option(
    "--decline",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="RATE",
    help="The share of photographs of its own classes that the model declines.  [default: 0.05]",
)
model_options = options.stacked(
    click.argument("model_file", metavar="MODEL", type=options.EXISTING),
    click.argument("images", nargs=-1, type=options.IMAGES),
    click.option("--classes", type=options.EXISTING, help="A table of new classes to add."),
    click.option("--names", type=NAMES, help="New classes by name: fox,wolf or a file of lines."),
    click.option(
        "--examples", type=options.EXISTING, multiple=True, help="Class folders to learn from too."
    ),
    click.option("--pretrained", type=options.EXISTING, multiple=True, help="A network's folder."),
    options.jobs,
    options.skip_unreadable,
    options.as_json,
    click.option("--work", hidden=True, expose_value=False),  # for scripts that always pass it
)


def open_model(
    model_file: Path,
    pretrained: tuple[Path, ...],
    classes: Path | None,
    names: tuple[str, ...] | None,
    examples: tuple[Path, ...],
    jobs: int | None,
    skip_unreadable: bool,
) -> Model:
    """With whatever the options add. Descriptions come first, so examples can join them."""
    protect_names_file()
    model = fvpipe.load_model(model_file, pretrained=pretrained)
    model = model.with_classes(classes) if classes else model
    model = model.with_names(names) if names else model
    for folder in examples:
        model = model.with_examples(folder, n_jobs=jobs, skip_unreadable=skip_unreadable)
    return model


def reused_encoder(model: Path | None, pretrained: tuple[Path, ...], features: Any) -> Any:
    """That of --encoder, or None."""
    if pretrained and not model:
        raise click.UsageError("--pretrained locates the network of --encoder: give that too.")
    if model and features:
        raise click.UsageError("--encoder brings its own features: leave out --features.")
    return model and fvpipe.load_model(model, pretrained=pretrained).usable_encoder()


def save_model(model: Model, path: Path) -> None:
    model.save(path)
    count, total = model.facts.get("n_images"), model.facts.get("n_images_in_all", 0)
    if count is None:
        log.info("Wrote %s.", path)
    else:
        rest = f" The other {total - count} were left out." if total > count else ""
        log.info("Wrote %s, fitted on %d photographs.%s", path, count, rest)


def report_unreadable(collection: Collection, skip: bool) -> None:
    """After the results, so that one bad file loses none of them."""
    if collection.errors and not skip:
        raise unreadable_images(list(collection.errors.values()))
    for error in collection.errors.values():
        log.warning("Skipped %s.", error)
