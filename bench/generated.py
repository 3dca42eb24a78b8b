"""Synthetic data sets of any size, for timing."""

from pathlib import Path

import numpy as np
from PIL import Image

from fvpipe.arrays import slices, unit_rows
from fvpipe.datasets.creatures import TRAITS, draw_creature
from fvpipe.files.records import Record, Streamed, write_record
from fvpipe.files.sheets import to_csv


def _describe_classes(folder: Path, attributes: np.ndarray, source: str) -> Path:
    """A fifth of the classes are unseen."""
    names = [f"c{number:05}" for number in range(len(attributes))]
    header = ["class", *(f"a{number}" for number in range(attributes.shape[1]))]
    rows = [[name, *row] for name, row in zip(names, attributes.round(3).tolist(), strict=True)]
    (folder / "attributes.csv").write_text(to_csv([header, *rows]))
    manifest = folder / f"{folder.name}.toml"
    manifest.write_text(f'{source}\nattributes = "attributes.csv"\nunseen = {names[::5]}\n')
    return manifest


def vector_set(folder: Path, n_images: int, n_dims: int, n_classes: int, n_attributes: int) -> Path:
    """Unit vectors: noise, with the class's attributes added to the first dimensions."""
    rng = np.random.default_rng(0)
    attributes = rng.random((n_classes, n_attributes), np.float32)
    labels = np.arange(n_images) % n_classes

    def block(rows: slice) -> np.ndarray:
        vectors = (rng.random((rows.stop - rows.start, n_dims), np.float32) - 0.5) / n_dims**0.5
        signal = attributes[labels[rows]] - 0.5 + rng.normal(0, 1, (len(vectors), n_attributes))
        vectors[:, :n_attributes] += 0.15 * signal / n_attributes**0.5
        return unit_rows(vectors)

    arrays = {
        "features": Streamed((n_images, n_dims), map(block, slices(n_images, 512))),
        "labels": labels,
        "classes": [f"c{number:05}" for number in range(n_classes)],
    }
    write_record(folder / "vectors.h5", "features", Record({}, arrays))
    return _describe_classes(folder, attributes, 'vectors = "vectors.h5"')


def image_set(folder: Path, n_images: int, n_classes: int, size: tuple[int, int]) -> Path:
    """Drawn creatures, as JPEG files of one size."""
    rng = np.random.default_rng(0)
    species = [{t: str(rng.choice(o)) for t, o in TRAITS.items()} for _ in range(n_classes)]
    for number in range(n_images):
        path = folder / "images" / f"c{number % n_classes:05}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(draw_creature(species[number % n_classes], rng))
        picture.resize(size, Image.Resampling.BILINEAR).save(path, quality=90)
    attributes = [[each[t] == o for t in TRAITS for o in TRAITS[t]] for each in species]
    return _describe_classes(folder, np.array(attributes, float), 'images = "images"')
