"""Finding images by class, by attributes or by example, and showing them on a contact sheet."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from fvpipe.arrays import Matrix, Vector, unit_rows
from fvpipe.datasets.names import NameIndex
from fvpipe.errors import FvpipeError
from fvpipe.evaluation.metrics import comparable_across_images
from fvpipe.files.atomic import writing
from fvpipe.files.images import ImageFile, read_image
from fvpipe.model.model import Model
from fvpipe.model.reasons import AttributeReader

# From blocks of vectors to a score for each image. It is made before any image is encoded, so
# that a misspelt query fails at once.
Query: TypeAlias = Callable[[Iterable[Matrix]], Vector]
TILE, CAPTION, COLUMNS = 200, 18, 5


def _each(model: Model, function: Callable[[Matrix], Matrix], blocks: Iterable[Matrix]) -> Matrix:
    parts = [function(block) for vectors in blocks for block in model.blocks(vectors)]
    return np.concatenate(parts) if parts else np.empty(0)


def class_query(model: Model, name: str) -> Query:
    column = NameIndex(model.classes).require(name, "--class")

    def scores(vectors: Matrix) -> Vector:
        return comparable_across_images(model.decision_function(vectors)).take(column, axis=1)

    return lambda blocks: _each(model, scores, blocks)


def attribute_query(model: Model, present: Sequence[str], absent: Sequence[str]) -> Query:
    if (reader := AttributeReader.of(model)) is None:
        raise FvpipeError("This model does not read attributes. Train with --embedding attributes.")
    index = NameIndex(model.descriptions.attribute_names)
    signs = {
        index.require(name, "The model", "attribute"): sign
        for names, sign in ((present, 1), (absent, -1))
        for name in names
    }

    def scores(blocks: Iterable[Matrix]) -> Vector:
        found = _each(model, lambda vectors: reader.scores(vectors)[:, list(signs)], blocks)
        if not len(found):
            return found
        # Standardised over the searched images, so that each attribute has an equal say.
        return (found - found.mean(axis=0)) / (found.std(axis=0) + 1e-12) @ list(signs.values())

    return scores


def example_query(model: Model, image: Path) -> Query:
    def embedded(vectors: Matrix) -> Matrix:
        placed = model.method.embed_images(vectors)
        return unit_rows(vectors if placed is None else placed)

    (example,) = embedded(model.usable_encoder().transform([image]))
    return lambda blocks: _each(model, lambda vectors: embedded(vectors) @ example, blocks)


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
