"""`predict`: a model file's answers."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fvpipe.cli import options
from fvpipe.cli.models import model_options, open_model, report_unreadable

if TYPE_CHECKING:
    from fvpipe.model.prediction import Prediction


def _line(found: Prediction) -> str:
    form = "{} {:.0%}" if found.probabilities else "{} {:.2f}"
    ranking = ", ".join(map(form.format, found.classes, found.probabilities or found.scores))
    ranking = f"{found.declined} ({ranking})" if found.declined else ranking
    because = f"\n  because: {', '.join(found.attributes)}" if found.attributes else ""
    return f"{click.format_filename(found.image or '')}: {ranking}{because}"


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
@click.option("--together", is_flag=True, help="Let images that look alike share their answers.")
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
    together: bool,
) -> None:
    """Rank classes for IMAGES: files, folders, or one file of vectors."""
    from fvpipe.model.together import classifying_together
    from fvpipe.stages.collection import Collection

    model = open_model(model_file, classes, pretrained)
    model.candidates(among)  # refuses an empty group before any work
    collection = Collection(model, images, jobs)
    ranker, blocks = classifying_together(model, collection) if together else (model, collection)
    found = [p for block in blocks for p in ranker.predict_vectors(block, top=top, among=among)]
    found = [replace(p, image=name) for name, p in zip(collection.names, found, strict=True)]
    for each in found:
        click.echo(json.dumps({"image": None} | asdict(each)) if as_json else _line(each))
    report_unreadable(collection, skip_unreadable)
