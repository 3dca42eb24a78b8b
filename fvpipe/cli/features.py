"""`extract`, `fit` and `encode`: the stages from images to vectors."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options

if TYPE_CHECKING:
    from fvpipe.cli.session import Session
    from fvpipe.stages.stages import Features, Stages

features_option = click.option(
    "--features",
    "names",
    multiple=True,
    help="4k, 64k, fv-plus, deep, deep:MODEL or a manifest's own.  [default: 4k and 64k]",
)


def _wanted(
    session: Session, names: tuple[str, ...], both: bool = True
) -> list[tuple[Stages, Features]]:
    pairs = []
    for stages in session.stages():
        default = stages.dataset.manifest.default_features
        usual = ("4k", "64k") if default == "64k" and both else (default,)
        pairs += [(stages, stages.features(name)) for name in names or usual]
    return pairs


@click.command()
@features_option
@click.option(
    "--all", "everything", is_flag=True, help="Every descriptor of every image: 9 MB each."
)
@options.with_session
def extract(session: Session, names: tuple[str, ...], everything: bool) -> None:
    """Images to dense SIFT and colour descriptors: the sample that `fit` needs."""
    from fvpipe.encoders.fisher.encoder import FisherEncoder

    shards: dict[str, dict[str, Any]] = {}
    for stages, features in _wanted(session, names):
        steps = shards.setdefault(stages.dataset.title, {})
        if isinstance(features.recipe, FisherEncoder):
            steps |= {
                s.key: s for s in stages.extract(features.recipe.recipe, everything=everything)
            }
    session.build(step for steps in shards.values() for step in steps.values())
    for title, steps in shards.items():
        n_images, folder = sum(s.units for s in steps.values()), session.workspace.cache / "extract"
        click.echo(f"{title}: descriptors of {n_images} images, in {folder}")


@click.command()
@features_option
@options.with_session
def fit(session: Session, names: tuple[str, ...]) -> None:
    """Descriptors to PCA and GMMs: the vocabulary."""
    wanted = _wanted(session, names)
    session.build(step for _, features in wanted for step in features.vocabulary)
    for stages, features in wanted:
        files = ", ".join(str(step.file.path) for step in features.vocabulary) or "no vocabulary"
        click.echo(f"{stages.dataset.title} {features.name}: {files}")


@click.command()
@features_option
@click.option("--out", type=options.OUTPUT, help="Also write the vectors to this one HDF5 file.")
@options.with_session
def encode(session: Session, names: tuple[str, ...], out: Path | None) -> None:
    """Images and the vocabulary to Fisher vectors in HDF5."""
    from fvpipe.cli.session import require_single

    wanted = _wanted(session, names, both=out is None)
    require_single(out, len(wanted))
    session.build(step for _, features in wanted for step in features.shards)
    for stages, features in wanted:
        if out:
            from fvpipe.stages.export import write_features

            write_features(stages, features, out)
        n_images, n_dims = features.vectors.shape
        place = out or session.workspace.cache / "encode"
        click.echo(f"{stages.dataset.title} {features.name}: {n_images} x {n_dims}, in {place}")
