"""`train`: one run on each data set."""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.errors import MissingInput

if TYPE_CHECKING:
    from fvpipe.cli.session import Session

log = logging.getLogger(__name__)
MEASURES = {
    "hierarchical_loss": "hierarchical loss",
    "error_distance": "tree distance of errors",
    "class_to_image_map": "class-to-image mAP",
    "image_to_image_map": "image-to-image mAP",
    "attribute_auc": "attribute AUC",
    "attributes_skipped": "constant attributes skipped",
}


def _grid(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    try:
        pairs = [text.split("=") for text in texts]
        return {name: [float(value) for value in values.split(",")] for name, values in pairs}
    except ValueError:
        raise click.BadParameter("write it as rate=0.1 or rate=0.03,0.1") from None


def _print(record: dict[str, Any], details: bool) -> None:
    click.echo(
        "{title}: {method}, {protocol}, {features}, {split} split, seed {seed}".format(**record)
    )
    if record["accuracy"] is None:
        click.echo("  no test images: list some classes under `unseen` to measure accuracy")
    else:
        line = "  {class_accuracy:.1f}% mean per class, {accuracy:.1f}% per image"
        click.echo((line + " (chance {chance:.1f}%)").format(**record))
    if "harmonic" in record:
        click.echo(
            "  seen {seen:.1f}%, unseen {unseen:.1f}%, harmonic mean {harmonic:.1f}%".format(
                **record
            )
        )
    score = "" if record["validation"] is None else f" ({record['validation']:.1f}% on validation)"
    click.echo(f"  chosen: {record['chosen']}{score}")
    if record["skipped"]:
        click.echo(f"  skipped {len(record['skipped'])} unreadable image(s)")
    if details:
        lines = [
            f"  {title}: {record[key]:.3g}" for key, title in MEASURES.items() if key in record
        ]
        lines += [f"  {value:5.1f}%  {name}" for name, value in record["per_class"].items()]
        click.echo("\n".join(lines))


@click.command()
@click.option(
    "--method",
    help="ale (the default), hle, wle, ahle-early, ahle-late, gle, hadamard, wsabie, ovr, dap, "
    "ridge, ssvm, eszsl, auto and more: see docs/methods.md.",
)
@click.option("--protocol", help="zero-shot (the default), few-shot, full or generalized.")
@click.option("--features", help="4k, 64k (the default), fv-plus, deep, or deep:MODEL.")
@click.option("--seed", type=click.IntRange(min=0), help="[default: 0]")
@click.option("--settings-seed", type=click.IntRange(min=0), help="Reuse what this seed chose.")
@click.option("--shots", type=options.COUNT, help="Few-shot images per class.  [default: 5]")
@click.option("--fraction", type=float, help="Share of the full protocol's training images.")
@click.option("--embedding", help="A source, or several joined by +: attributes+hierarchy.")
@click.option("--fusion", help="early (the default), late or cca.")
@options.transform_options
@click.option("--dims", type=options.COUNT, multiple=True, help="Sizes of words, lsa and codes.")
@click.option("--compatibility", help="bilinear, learn-phi, learn-both, low-rank, hidden, rbf, ...")
@click.option("--objective", help="ranking, ssvm, sum-hinge, devise, query, eszsl, ...")
@click.option("--margin", help="flat, or the distance between classes.")
@click.option(
    "--set",
    "grid",
    multiple=True,
    callback=_grid,
    metavar="NAME=V[,V...]",
    help="Fix a setting or its grid: rate, epochs, mu, rank, penalty, priors, ...",
)
@click.option("--details", is_flag=True, help="Add per-class accuracy and the other measures.")
@click.option("--confusion", type=options.OUTPUT, help="Write the confusion matrix as CSV.")
@click.option("--out", type=options.OUTPUT, help="Write the model to this HDF5 file.")
@options.as_json
@options.with_session
def train(
    session: Session,
    details: bool,
    confusion: Path | None,
    out: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Vectors and embeddings to a model and its accuracy."""
    from fvpipe.api.export import build_model, model_needs
    from fvpipe.cli.session import require_single
    from fvpipe.experiments.details import Outcomes
    from fvpipe.experiments.experiment import Experiment
    from fvpipe.files.atomic import write_text
    from fvpipe.files.sheets import to_csv

    given["dims"] = given["dims"] or None
    experiments = [Experiment(stages) for stages in session.stages()]
    require_single(out or confusion, len(experiments))
    runs = [experiment.plan(experiment.declare(**given)) for experiment in experiments]
    trees = {}
    for index, experiment in enumerate(experiments if details else ()):
        with suppress(MissingInput):
            trees[index] = experiment.source("hierarchy", runs[index].run)[""]
    needs = model_needs(experiments[0], runs[0]) if out else []
    session.build([*(planned.step for planned in runs), *trees.values(), *needs])

    for index, (experiment, planned) in enumerate(zip(experiments, runs, strict=True)):
        record = experiment.summary(planned)
        outcomes = Outcomes(experiment.dataset.classes, planned.step.file)
        if details:
            record["per_class"] = outcomes.per_class()
            record |= outcomes.hierarchical(trees[index].file) if index in trees else {}
        if twins := record.get("twin_classes"):
            log.warning(
                "%d class(es) have another's embedding; they tie, and share the credit.", twins
            )
        if as_json:
            click.echo(json.dumps(record))
        else:
            _print(record, details)
        if confusion:
            write_text(confusion, to_csv(outcomes.confusion()))
        if out:
            build_model(experiment, planned).save(out)
            log.info("Wrote %s.", out)
