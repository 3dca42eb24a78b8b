"""Time and memory at scale, on generated vectors. Each case deletes its files when it ends."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

from bench.generated import vector_set
from bench.timing import measure

CUB_IMAGES = 11_788


def _train(what: str, manifest: Path, *options: str) -> None:
    where = ["--dataset", manifest, "--work", manifest.parent / "work"]
    measure("encode", *where)
    measure("clean", "--stage", "train", "--stage", "gram", *where[2:])
    result = measure("train", *where, "--json", *options)
    record = json.loads(result.output)
    facts = f"{record['store']} store, {record['class_accuracy']:.2f} %, {record['chosen']}"
    click.echo(f"{what} {' '.join(options)}: {result} ({facts})")


def _awa2(folder: Path) -> None:
    manifest = vector_set(folder, 37_322, 65_536, 50, 85)
    for budget in ("12GB", "4GB"):
        _train("37,322 x 65,536, 50 classes", manifest, "--memory", budget)


def _tenfold(folder: Path) -> None:
    for factor in (1, 10):
        manifest = vector_set(folder / f"x{factor}", factor * CUB_IMAGES, 4096, 200, 312)
        _train(f"{factor * CUB_IMAGES:,} x 4,096, 200 classes", manifest, "--memory", "4GB")


def _classes(folder: Path) -> None:
    manifest = vector_set(folder, 40_000, 256, 20_000, 64)
    _train("40,000 x 256, 20,000 classes", manifest, "--set", "epochs=2", "--set", "rate=0.03")


CASES: dict[str, Callable[[Path], None]] = {"awa2": _awa2, "tenfold": _tenfold, "classes": _classes}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--scratch", type=Path, help="Where to write; awa2 needs 30 GB.")
def scale(cases: tuple[str, ...], scratch: Path | None) -> None:
    """Train at AWA2's size, at ten times CUB's, and on 20,000 classes."""
    for name in cases or CASES:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            CASES[name](Path(folder, name))
