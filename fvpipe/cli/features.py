"""`extract`, `fit`, `encode` and `embed`: the stages before training."""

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


SIDE_FILES = {
    "attributes": "Use this table of attributes from now on.",
    "hierarchy": "Use this child-parent table from now on.",
    "word_vectors": "Use these word2vec, GloVe or fastText text vectors from now on.",
    "corpus": "Train word vectors on this text, folder or Wikipedia dump from now on.",
    "descriptions": "Use this table, or folder of <class>.txt, from now on.",
}


@click.command()
@click.option("--embedding", help="One source, such as attributes.  [default: all at hand]")
@options.stacked(
    *(
        click.option(f"--{k.replace('_', '-')}", type=options.EXISTING, help=v)
        for k, v in SIDE_FILES.items()
    )
)
@options.transform_options
@click.option("--dims", type=options.COUNT, multiple=True, help="Sizes of words, lsa and codes.")
@click.option("--out", type=options.OUTPUT, help="Also write the transformed embedding as CSV.")
@options.with_session
def embed(session: Session, out: Path | None, **given: Any) -> None:
    """Side information to class embeddings."""
    from fvpipe.experiments.embedding import embedding_table
    from fvpipe.experiments.experiment import Experiment
    from fvpipe.files.atomic import write_text
    from fvpipe.files.sheets import to_csv

    side_files = {key: path for key in SIDE_FILES if (path := given.pop(key))}
    wanted = []
    for stages in session.stages(side_files):
        experiment = Experiment(stages)
        run = experiment.declare(method="ale", protocol="full", **given)
        for source in (
            run.sources if given["embedding"] or out else experiment.available_sources(run)
        ):
            wanted += [
                (stages, run, source, *each) for each in experiment.source(source, run).items()
            ]
    if out and len(wanted) > 1:
        raise click.UsageError(
            "--out holds one embedding: name one --dataset, --embedding and --dims."
        )
    session.build(step for *_, step in wanted)
    for stages, run, source, variant, step in wanted:
        header, *rows = embedding_table(step.file, run, stages.dataset.labelling)
        name = " ".join(filter(None, [stages.dataset.title, source, variant]))
        click.echo(f"{name}: {len(rows)} classes x {len(header) - 1} ({run.transform})")
        if out:
            write_text(out, to_csv([header, *rows]))
