"""The main job on CUB, from an empty cache and then from a full one."""

import tempfile
from pathlib import Path

import click

from bench.timing import measure


@click.command()
@click.option("--cub", type=Path, required=True, help="The CUB_200_2011 folder.")
def headline(cub: Path) -> None:
    """Zero-shot ALE on 64K vectors, then status and predict. Needs 5 GB of disk."""
    with tempfile.TemporaryDirectory() as folder:
        where, model = ["--dataset", "cub", "--root", cub, "--work", folder], Path(folder, "m.h5")
        train = ["train", *where, "--method", "ale", "--features", "64k"]
        cold = measure(*train)
        click.echo(f"{cold.output}Empty cache: {cold}\nAgain: {measure(*train)}")
        click.echo(f"status: {measure('status', *where)}")
        click.echo(f"train --out: {measure(*train, '--out', model)}")
        click.echo(f"predict, one image: {measure('predict', model, min(cub.glob('images/*/*')))}")
