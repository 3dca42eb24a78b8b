"""`predict`: a model file's answers."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.cli.command import check_outputs
from fvpipe.cli.models import (
    decline_option,
    model_options,
    open_model,
    report_unreadable,
    save_model,
)

if TYPE_CHECKING:
    from fvpipe.model.prediction import Prediction


def _line(found: Prediction) -> str:
    from fvpipe.model.prediction import ranking_words

    ranking = ", ".join(ranking_words(found))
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
@decline_option
@click.option("--save", type=options.OUTPUT, help="Write the model, with what was added to it.")
@click.option("--csv", type=options.OUTPUT, help="Write the answers for a spreadsheet.")
@click.option("--sort-into", type=options.FOLDER, help="Copy each image to its answer's folder.")
@click.option("--why", metavar="CLASS", help="Say what speaks for and against this class.")
@click.option("--page", type=options.OUTPUT, help="Write the answers as an HTML page.")
def predict(
    images: tuple[Path, ...],
    as_json: bool,
    top: int,
    among: str,
    together: bool,
    decline: float | None,
    save: Path | None,
    csv: Path | None,
    sort_into: Path | None,
    why: str | None,
    page: Path | None,
    **opening: Any,
) -> None:
    """Rank classes for IMAGES: files, folders, or one file of vectors."""
    from fvpipe.model.explain import Advocate
    from fvpipe.model.together import classifying_together
    from fvpipe.stages.collection import Collection

    if not images and (csv or sort_into or together or why or page or not save):
        raise click.UsageError("Give the IMAGES to classify: files, folders or a file of vectors.")
    model = open_model(**opening)
    model = model if decline is None else model.declining(decline)
    classes = model.candidates(among)  # refuses an empty group before any work
    collection = Collection(model, images, opening["jobs"], sort_into)
    ranker, blocks = classifying_together(model, collection) if together else (model, collection)
    advocate = None if why is None else Advocate(ranker, why, among)
    if page and model.examples:  # the page reads the training photographs
        check_outputs(model.examples.folder / path for path in model.examples.paths)
    if save:
        save_model(model, save)
    found, cases = [], []
    for scored in (each for block in blocks for each in ranker.scored(block, classes)):
        found += ranker.answers([scored], classes, top)
        cases += advocate.argue(*scored) if advocate else []
    found = [replace(p, image=name) for name, p in zip(collection.names, found, strict=True)]
    for each, case in zip_longest(found, cases):
        record = {"image": None} | vars(each) | ({"why": case.record()} if case else {})
        click.echo(json.dumps(record) if as_json else _line(each) + (case.text() if case else ""))
    if csv:
        from fvpipe.files.atomic import write_text
        from fvpipe.files.sheets import to_csv
        from fvpipe.model.prediction import as_table

        write_text(csv, to_csv(as_table(found)))
    if sort_into:
        from fvpipe.model.sorting import copy_by_answer

        copy_by_answer(sort_into, found, model.classes)
    if page:
        from fvpipe.report.predictions import write_predictions

        write_predictions(page, model, found, cases, among, len(collection.errors), opening["jobs"])
    report_unreadable(collection, opening["skip_unreadable"])
