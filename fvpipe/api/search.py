"""Finding images by class, by attributes or by example, and showing them on a contact sheet."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from fvpipe.api.model import Model, Projections
from fvpipe.arrays import Matrix, Vector, unit_rows
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError
from fvpipe.experiments.metrics import comparable_across_images
from fvpipe.files.atomic import writing
from fvpipe.files.images import ImageFile, read_image

# Made before any image is encoded, so that a misspelt query fails at once.
Query = Callable[[Projections], Vector]
TILE, CAPTION, COLUMNS = 200, 18, 5


def class_query(model: Model, name: str) -> Query:
    column, classes = NameIndex(model.classes).require(name, "--class"), model.candidates("all")

    def scores(projections: Projections) -> Vector:
        blocks = map(comparable_across_images, model.class_scores(projections, classes))
        return np.concatenate([block.take(column, axis=1) for block in blocks])

    return scores


def attribute_query(model: Model, present: Sequence[str], absent: Sequence[str]) -> Query:
    if not any("attributes" in member.ingredients for member in model.members.values()):
        raise FvpipeError("This model does not read attributes. Train with --embedding attributes.")
    index, signs = NameIndex(model.attribute_names), np.zeros(len(model.attribute_names))
    for names, sign in ((present, 1), (absent, -1)):
        signs[[index.require(name, "The model", "attribute") for name in names]] = sign

    def scores(projections: Projections) -> Vector:
        found = model.attribute_member(projections)
        assert found is not None
        # Standardised over the searched images, so that each attribute has an equal say.
        return (found[1] - found[1].mean(axis=0)) / (found[1].std(axis=0) + 1e-12) @ signs

    return scores


def example_query(model: Model, image: Path) -> Query:
    def embedded(projections: Projections) -> Matrix:
        pairs = zip(model.members.values(), projections, strict=True)
        return unit_rows(np.hstack([unit_rows(m.scorer.embed_images(p)) for m, p in pairs]))

    example, errors = model.project_images([image])
    if errors:
        raise errors[0]
    return lambda projections: embedded(projections) @ embedded(example)[0]


def write_contact_sheet(files: Sequence[str], captions: Sequence[str], path: Path) -> None:
    n_rows = -(-len(files) // COLUMNS)
    sheet = Image.new("RGB", (TILE * min(len(files), COLUMNS), (TILE + CAPTION) * n_rows), "white")
    for index, (file, caption) in enumerate(zip(files, captions, strict=True)):
        x, y = index % COLUMNS * TILE, index // COLUMNS * (TILE + CAPTION)
        picture = Image.fromarray(read_image(ImageFile(file)))
        sheet.paste(ImageOps.pad(picture, (TILE - 4, TILE - 4), color="white"), (x + 2, y + 2))
        ImageDraw.Draw(sheet).text((x + 4, y + TILE), caption[:36], "black")
    with writing(path) as temporary:
        sheet.save(temporary, "PNG" if path.suffix.lower() == ".png" else "JPEG")
