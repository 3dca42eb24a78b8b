"""`extract`, `fit` and `encode`: the stages from images to vectors."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.cli.models import reused_encoder

if TYPE_CHECKING:
    from fvpipe.cli.session import Session
    from fvpipe.encoders.base import Encoder
    from fvpipe.stages.features import Features
    from fvpipe.stages.stages import Stages

features_option = click.option(
    "--features",
    "names",
    multiple=True,
    help="4k, 64k, fv-plus, deep, deep:MODEL or a manifest's own.  [default: 4k and 64k]",
)


def _wanted(
    session: Session, names: tuple[str, ...], both: bool = True, encoder: Encoder | None = None
) -> list[tuple[Stages, Features]]:
    pairs = []
    for stages in session.stages():
        default = stages.dataset.manifest.default_features
        usual = ("4k", "64k") if default == "64k" and both else (default,)
        wanted = [None] if encoder else names or usual
        pairs += [(stages, stages.features(each, encoder=encoder, copies=True)) for each in wanted]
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
        for leaf, _ in features.encoder.leaves() if features.encoder else ():
            if isinstance(leaf.recipe, FisherEncoder):
                found = stages.extract(leaf.recipe.recipe, everything=everything)
                steps |= {step.key: step for step in found}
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


def _folder_features(
    session: Session, folder: Path, names: tuple[str, ...], encoder: Encoder | None
) -> tuple[Features, list[str], list[str]]:
    """The features of a folder without classes, its images' paths, and those that were skipped."""
    from fvpipe.encoders.fisher.encoder import FisherEncoder
    from fvpipe.encoders.recipes import find_encoder
    from fvpipe.files.images import ImageFile
    from fvpipe.model.encoding import expand_folders
    from fvpipe.stages.encode import StoredEncoder
    from fvpipe.stages.features import Features
    from fvpipe.stages.images import identify_images
    from fvpipe.stages.stages import REUSED

    options.refuse_dataset("a FOLDER")
    advice = "A FOLDER has no classes to learn a vocabulary from: give --encoder MODEL.h5."
    if not encoder and len(names) != 1:
        raise click.UsageError(advice)
    stored = StoredEncoder.of_fitted(encoder or find_encoder(names[0]))
    if not encoder and any(isinstance(leaf.recipe, FisherEncoder) for leaf, _ in stored.leaves()):
        raise click.UsageError(advice)
    workspace, paths = session.workspace, expand_folders([folder])
    session.protect(paths)
    files = [ImageFile(str(Path(path).absolute())) for path in paths]
    images, rows = identify_images(workspace, str(folder.resolve()), files, session.skip_unreadable)
    features = Features.of_images(workspace, str(folder), (*names, REUSED)[0], images, stored)
    skipped = [paths.pop(row) for row in reversed(rows)][::-1]
    return features, paths, skipped


@click.command()
@options.folder
@features_option
@options.encoder
@click.option("--out", type=options.OUTPUT, help="Also write the vectors to this one HDF5 file.")
@options.with_session
def encode(
    session: Session,
    folder: Path | None,
    names: tuple[str, ...],
    model: Path | None,
    pretrained: tuple[Path, ...],
    out: Path | None,
) -> None:
    """A data set's images, or a FOLDER's, to vectors in HDF5."""
    from fvpipe.cli.session import require_single

    encoder = reused_encoder(model, pretrained, names)
    wanted: list[tuple[Any, ...]] = []
    if folder:
        wanted.append((folder, *_folder_features(session, folder, names, encoder)))
    for stages, features in [] if folder else _wanted(session, names, out is None, encoder):
        dataset = stages.with_copies
        wanted.append((dataset.title, features, dataset.paths, dataset.skipped, dataset))
    require_single(out, len(wanted))
    session.build(step for _, each, *_ in wanted for step in (*each.vocabulary, *each.shards))
    for title, features, *listed in wanted:
        if out:
            from fvpipe.stages.export import write_features

            write_features(out, features, *listed)
        n_images, n_dims = features.vectors.shape
        place = out or session.workspace.cache / "encode"
        click.echo(f"{title} {features.name}: {n_images} x {n_dims}, in {place}")
