"""`embed`: side information to class embeddings."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options

if TYPE_CHECKING:
    from fvpipe.cli.session import Session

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
@options.dims
@click.option("--out", type=options.OUTPUT, help="Also write the transformed embedding as CSV.")
@options.with_session
def embed(session: Session, out: Path | None, **given: Any) -> None:
    """Side information to class embeddings."""
    from fvpipe.files.atomic import write_text
    from fvpipe.files.sheets import to_csv
    from fvpipe.selection.options import declare_run
    from fvpipe.stages.embed import EmbedStage, embedding_table

    side_files = {key: path for key in SIDE_FILES if (path := given.pop(key))}
    wanted = []
    for stages in session.stages(side_files):
        dataset, names = stages.dataset, given["embedding"] and given["embedding"].split("+")
        run = declare_run(dataset.manifest, method="ale", protocol="full", **given)
        found = EmbedStage(stages).sources(run, tuple(names or ()))
        for name in list(found)[: 1 if out and not names else None]:  # the default comes first
            own = declare_run(
                dataset.manifest, method="ale", protocol="full", **given | {"embedding": name}
            )
            wanted += [(dataset, own, name, *each) for each in found[name].items()]
    if out and len(wanted) > 1:
        raise click.UsageError(
            "--out holds one embedding: name one --dataset, --embedding and --dims."
        )
    session.build(step for *_, step in wanted)
    for dataset, run, source, variant, step in wanted:
        header, *rows = embedding_table(step.file, run, dataset)
        if out:
            write_text(out, to_csv([header, *rows]))
        name = " ".join(filter(None, [dataset.title, source, variant]))
        click.echo(f"{name}: {len(rows)} classes x {len(header) - 1} ({run.transforms[0]})")
