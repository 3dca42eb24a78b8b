"""`search`: finding images with a model file."""

import json
from pathlib import Path
from typing import Any

import click

from fvpipe.cli import options
from fvpipe.cli.command import check_outputs
from fvpipe.cli.models import model_options, open_model, report_unreadable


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
    images: tuple[Path, ...],
    as_json: bool,
    class_name: str | None,
    present: tuple[str, ...],
    absent: tuple[str, ...],
    like: Path | None,
    top: int,
    sheet: Path | None,
    root: Path | None,
    **opening: Any,
) -> None:
    """Find IMAGES by class, by attributes or by example."""
    from fvpipe.model import search as queries
    from fvpipe.stages.collection import VECTOR_SUFFIXES, Collection

    if not images:
        raise click.UsageError("Give the IMAGES to search: files, folders or a file of vectors.")
    if sum(map(bool, (class_name, present + absent, like))) != 1:
        raise click.UsageError("Give one of --class, --attribute (with --without) and --like.")
    is_vectors = images[0].suffix.lower() in VECTOR_SUFFIXES
    if root and not is_vectors:
        raise click.UsageError("--root locates the images of a file of vectors: leave it out.")
    if sheet and not root and is_vectors:
        raise click.UsageError(
            "--sheet needs --root, the folder that these vectors' images lie in."
        )
    model = open_model(**opening)
    if class_name:
        query = queries.class_query(model, class_name)
    elif like:
        query = queries.example_query(model, like)
    else:
        query = queries.attribute_query(model, present, absent)
    collection = Collection(model, images, opening["jobs"])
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
    report_unreadable(collection, opening["skip_unreadable"])
