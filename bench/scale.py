"""Time and memory at scale, on generated data. Each case deletes its files when it ends."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from bench.generated import image_set, vector_set
from bench.timing import Measured, measure
from fvpipe.cache.resources import parse_size

CUB_IMAGES = 11_788


def _where(manifest: Path) -> list[object]:
    return ["--dataset", manifest, "--work", manifest.parent / "work"]


def _train(manifest: Path, budget: str, *options: str) -> Measured:
    """From stored vectors, so with the Gram matrix's time if it is used."""
    measure("clean", "--stage", "train", "--stage", "gram", *_where(manifest)[2:])
    arguments = ["train", *_where(manifest), "--memory", budget, *options]
    estimate = re.findall(r"Memory: about (.*?B)", measure("status", *arguments).output)[0]
    result = measure(*arguments, "--json")
    record = json.loads(result.output)
    click.echo(
        f"  train --memory {' '.join([budget, *options])}: {result}, estimated {estimate}; "
        f"{record['store']} store, {record['class_accuracy']:.2f} %, {record['chosen']}"
    )
    if result.peak > parse_size(budget):
        raise click.ClickException("That is over the budget.")
    return result


def _vectors(folder: Path, n_images: int, n_dims: int, n_classes: int, n_attributes: int) -> Path:
    manifest = vector_set(folder, n_images, n_dims, n_classes, n_attributes)
    imported = measure("encode", *_where(manifest))
    click.echo(f"{n_images:,} x {n_dims:,}, {n_classes:,} classes; imported in {imported}")
    return manifest


def _print_growth(small: dict[str, Measured], large: dict[str, Measured]) -> None:
    for name in small:
        click.echo(f"Time of {name} grows {large[name].seconds / small[name].seconds:.1f}x")


def _awa2(folder: Path) -> None:
    manifest = _vectors(folder, 37_322, 65_536, 50, 85)
    _train(manifest, "12GB")
    _train(manifest, "2GB", "--method", "prototypes")


def _tenfold(folder: Path) -> None:
    def at(factor: int) -> dict[str, Measured]:
        manifest = _vectors(folder / f"x{factor}", factor * CUB_IMAGES, 4096, 200, 312)
        fixed = ("--set", "rate=0.03", "--set", "epochs=10")
        return {"train": _train(manifest, "4GB"), "10 epochs": _train(manifest, "4GB", *fixed)}

    _print_growth(at(1), at(10))


def _tenfold_images(folder: Path) -> None:
    def at(factor: int) -> dict[str, Measured]:
        manifest = image_set(folder / f"x{factor}", factor * CUB_IMAGES, 200, (32, 32))
        options = ["--features", "4k", *_where(manifest)]
        results = {stage: measure(stage, *options) for stage in ("fit", "encode")}
        stages = "; ".join(f"{stage} {result}" for stage, result in results.items())
        click.echo(f"{factor * CUB_IMAGES:,} thumbnails, 200 classes: {stages}")
        return results | {"train": _train(manifest, "4GB", "--features", "4k")}

    _print_growth(at(1), at(10))


def _attributes(folder: Path) -> None:
    def at(factor: int) -> dict[str, Measured]:
        manifest = _vectors(folder / f"x{factor}", 4000, 4096, 200, factor * 312)
        return {name: _train(manifest, "4GB", "--method", name) for name in ("ale", "prototypes")}

    _print_growth(at(1), at(10))


def _classes(folder: Path) -> None:
    manifest = _vectors(folder, 40_000, 256, 20_000, 64)
    _train(manifest, "2GB", "--set", "rate=0.03", "--set", "epochs=2")
    _train(manifest, "2GB", "--method", "prototypes")


CASES: dict[str, Callable[[Path], None]] = {
    "awa2": _awa2,
    "tenfold": _tenfold,
    "tenfold-images": _tenfold_images,
    "attributes": _attributes,
    "classes": _classes,
}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--scratch", type=Path, help="Where to write; awa2 needs 30 GB.")
def scale(cases: tuple[str, ...], scratch: Path | None) -> None:
    """Train at AWA2's size, at ten times CUB's, and on 20,000 classes."""
    for name in cases or CASES:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            CASES[name](Path(folder, name))
