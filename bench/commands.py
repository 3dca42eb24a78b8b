"""Every command and Python call, on small and large generated inputs."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from bench.generated import image_set
from bench.server import serving
from bench.timing import measure
from fvpipe import FisherVectors, LabelEmbeddingClassifier, load_model, save_model
from fvpipe.datasets.class_tables import read_attributes

# Images, classes and size in pixels.
SETS = {
    "10-images": (10, 5, (300, 300)),
    "24-megapixels": (10, 5, (6000, 4000)),
    "1000-thumbnails": (1000, 50, (32, 32)),
    "10000-thumbnails": (10_000, 50, (32, 32)),
    "5000-classes": (10_000, 5000, (32, 32)),
}
FEATURES = "4k"


def _timed(what: str, call: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = call()
    click.echo(f"  {what}: {time.perf_counter() - start:.2f} s")
    return result


def _fetch(manifest: Path) -> None:
    """A zip of the images from a loopback server, under the name of a set with no checksum."""
    folder = manifest.parent
    archive = Path(shutil.make_archive(str(folder / "archive"), "zip", folder, "images"))
    with serving(folder) as address:
        arguments = ["xlsa17", "--url", f"{address}/{archive.name}", "--work", folder / "fetched"]
        click.echo(f"  fetch: {measure('fetch', *arguments)}")
    _timed("baseline, unpack_archive", lambda: shutil.unpack_archive(archive, folder / "unpacked"))


def _shell(manifest: Path) -> None:
    folder = manifest.parent
    images, model, work = folder / "images", folder / "model.h5", ["--work", folder / "work"]
    where = ["--dataset", manifest, *work]
    features = ["--features", FEATURES, *where]
    own, of_folder = folder / "own.h5", [images, "--features", FEATURES, *work]
    answers = ["--csv", folder / "answers.csv", "--sort-into", folder / "sorted"]
    more = image_set(folder / "more", 5, 1, (48, 48)).parent / "images"
    commands: dict[str, list[Any]] = {
        "init": ["init", images, "--out", folder / "starter"],
        **{stage: [stage, *features] for stage in ("extract", "fit", "encode")},
        "embed": ["embed", *where],
        "train": ["train", *features],
        "train, cached": ["train", *features],
        "train --out": ["train", *features, "--out", model],
        "report, cached": ["report", "--figure", "4", "--seeds", "1", *features],
        "status": ["status", "train", *features],
        "predict, one": ["predict", model, next(images.glob("*/*"))],
        "predict": ["predict", model, images],
        "search": ["search", model, images, "--class", "c00000"],
        "encode FOLDER": ["encode", images, "--encoder", model, "--out", folder / "v.h5", *work],
        "compare": [
            "compare",
            *features,
            "--method",
            "eszsl",
            "--method",
            "prototypes",
            "--seeds",
            1,
        ],
        "train FOLDER": ["train", *of_folder, "--out", own],
        "predict --csv --sort-into": ["predict", own, images, *answers],
        "predict --together --why": ["predict", own, images, "--together", "--why", "c00000"],
        "predict --page": ["predict", own, images, "--page", folder / "answers.html"],
        "predict --examples --save": [
            "predict",
            own,
            "--examples",
            more,
            "--save",
            folder / "grown.h5",
        ],
        "review --page": ["review", *of_folder, "--page", folder / "review.html"],
        "clean": ["clean", *work],
    }
    for name, arguments in commands.items():
        click.echo(f"  {name}: {measure(*arguments)}")


def _python(manifest: Path) -> None:
    files = sorted((manifest.parent / "images").glob("*/*"))
    labels = np.array([file.parent.name for file in files])
    classes, attributes = read_attributes(manifest.parent / "attributes.csv", sorted(set(labels)))
    seen = ~np.isin(labels, classes[::5])
    _timed(
        "baseline, Pillow decodes every file", lambda: [Image.open(f).load() and 0 for f in files]
    )
    training = [file for file, keep in zip(files, seen, strict=True) if keep][::2]
    encoder = _timed("FisherVectors.fit", lambda: FisherVectors(FEATURES).fit(training))
    vectors = _timed("FisherVectors.transform", lambda: encoder.transform(files))
    ale = LabelEmbeddingClassifier(dict(zip(classes, attributes.values, strict=True)))
    _timed("LabelEmbeddingClassifier.fit", lambda: ale.fit(vectors[seen], labels[seen]))
    _timed("LabelEmbeddingClassifier.predict", lambda: ale.predict(vectors))
    _timed("LabelEmbeddingClassifier.decision_function", lambda: ale.decision_function(vectors))
    prototypes = clone(ale).set_params(method="prototypes")
    _timed("The same, prototypes: fit", lambda: prototypes.fit(vectors[seen], labels[seen]))
    _timed("The same, prototypes: predict_proba", lambda: prototypes.predict_proba(vectors))
    _timed(
        "save_model",
        lambda: save_model(make_pipeline(encoder, prototypes), manifest.with_name("p.h5")),
    )
    own = load_model(manifest.with_name("own.h5"))
    _timed("Model.with_examples", lambda: own.with_examples(manifest.parent / "more" / "images"))
    ridge = RidgeClassifier()
    _timed("baseline, one RidgeClassifier.fit", lambda: ridge.fit(vectors[seen], labels[seen]))
    model = _timed("load_model", lambda: load_model(manifest.parent / "model.h5"))
    _timed("Model.predict", lambda: model.predict(files))
    _timed("Model.predict_vectors", lambda: model.predict_vectors(vectors))
    table = manifest.with_name("new.csv")
    table.write_text(manifest.with_name("attributes.csv").read_text().replace("\nc", "\nnew"))
    doubled = _timed("Model.with_classes", lambda: model.with_classes(table))
    _timed("Model.save", lambda: doubled.save(manifest.with_name("doubled.h5")))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SETS)))
def commands(names: tuple[str, ...]) -> None:
    """Time each command from the shell, and each call from Python, with 4K vectors."""
    click.echo(f"--help: {measure('--help')}")
    for name in names or SETS:
        with tempfile.TemporaryDirectory() as folder:
            manifest = image_set(Path(folder, name), *SETS[name])
            click.echo(name)
            _fetch(manifest)
            _shell(manifest)
            _python(manifest)
