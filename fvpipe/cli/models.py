"""`predict` and `search`: using a model file. Neither needs a work folder."""

from __future__ import annotations

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fvpipe.cli import options
from fvpipe.cli.command import check_outputs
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


def _load(path: Path, classes: Path | None, pretrained: tuple[Path, ...]) -> Model:
    from fvpipe.model.file import load_model

    model = load_model(path, pretrained=pretrained)
    return model.with_classes(classes) if classes else model


def _report_unreadable(collection: Collection, skip: bool) -> None:
    """After the results, so that one bad file loses none of them."""
    if collection.errors and not skip:
        raise unreadable_images(list(collection.errors.values()))
    for error in collection.errors.values():
        log.warning("Skipped %s.", error)


@click.command()
@model_options
@click.option("--top", type=options.COUNT, default=5, show_default=True, help="Classes per image.")
@click.option(
    "--among",
    type=click.Choice(["all", "seen", "unseen"]),
    default="all",
    show_default=True,
    help="Rank all classes, those that had training images, or those that had none.",
)
def predict(
    model_file: Path,
    images: tuple[Path, ...],
    classes: Path | None,
    pretrained: tuple[Path, ...],
    jobs: int | None,
    skip_unreadable: bool,
    as_json: bool,
    top: int,
    among: str,
) -> None:
    """Rank classes for IMAGES: files, folders, or one file of vectors."""
    from fvpipe.stages.collection import Collection

    model = _load(model_file, classes, pretrained)
    model.candidates(among)  # refuses an empty group before any work
    collection = Collection(model, images, jobs)
    found = [p for block in collection for p in model.predict_vectors(block, top=top, among=among)]
    for name, best in zip(collection.names, found, strict=True):
        if as_json:
            click.echo(json.dumps({"image": name} | asdict(best)))
        else:
            ranking = ", ".join(map("{} {:.2f}".format, best.classes, best.scores))
            because = f"\n  because: {', '.join(best.attributes)}" if best.attributes else ""
            click.echo(f"{click.format_filename(name)}: {ranking}{because}")
    _report_unreadable(collection, skip_unreadable)


@click.command()
@model_options
@click.option("--class", "class_name", help="Find images of this class.")
@click.option("--attribute", "present", multiple=True, help="Find images with this attribute.")
@click.option("--without", "absent", multiple=True, help="Find images without this attribute.")
@click.option("--like", type=options.EXISTING, help="Find images like this one.")
@click.option("--top", type=options.COUNT, default=10, show_default=True, help="Images to list.")
@click.option("--sheet", type=options.OUTPUT, help="Write a contact sheet (.jpg or .png).")
@click.option("--root", type=options.FOLDER, help="For --sheet: the images of a file of vectors.")
def search(
    model_file: Path,
    images: tuple[Path, ...],
    classes: Path | None,
    pretrained: tuple[Path, ...],
    jobs: int | None,
    skip_unreadable: bool,
    as_json: bool,
    class_name: str | None,
    present: tuple[str, ...],
    absent: tuple[str, ...],
    like: Path | None,
    top: int,
    sheet: Path | None,
    root: Path | None,
) -> None:
    """Find IMAGES by class, by attributes or by example."""
    from fvpipe.model import search as queries
    from fvpipe.stages.collection import VECTOR_SUFFIXES, Collection

    if sum(map(bool, (class_name, present + absent, like))) != 1:
        raise click.UsageError("Give one of --class, --attribute (with --without) and --like.")
    if sheet and not root and images[0].suffix.lower() in VECTOR_SUFFIXES:
        raise click.UsageError(
            "--sheet needs --root, the folder that these vectors' images lie in."
        )
    model = _load(model_file, classes, pretrained)
    if class_name:
        query = queries.class_query(model, class_name)
    elif like:
        query = queries.example_query(model, like)
    else:
        query = queries.attribute_query(model, present, absent)
    collection = Collection(model, images, jobs)
    scores = query(collection).tolist()
    if root:  # only now are the images behind the vectors known
        check_outputs(root / name for name in collection.names)
    found = sorted(zip(collection.names, scores, strict=True), key=lambda pair: -pair[1])[:top]
    for name, score in found:
        plain = f"{score:7.2f}  {click.format_filename(name)}"
        click.echo(json.dumps({"image": name, "score": score}) if as_json else plain)
    if sheet and found:
        captions = [f"{score:.2f}  {'/'.join(Path(name).parts[-2:])}" for name, score in found]
        queries.write_contact_sheet([str(Path(root or "", n)) for n, _ in found], captions, sheet)
    _report_unreadable(collection, skip_unreadable)
