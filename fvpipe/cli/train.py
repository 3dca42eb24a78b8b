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


def _print(record: dict[str, Any], details: bool) -> None:
    click.echo(
        "{title}: {method}, {protocol}, {features}, {split} split, seed {seed}".format(**record)
    )
    if record["accuracy"] is None:
        click.echo("  no accuracy: to measure it, list two or more classes under `unseen`")
    else:
        line = "  {class_accuracy:.1f}% mean per class, {accuracy:.1f}% per image"
        click.echo((line + " (chance {chance:.1f}%)").format(**record))
    if record.get("equal_sizes"):
        click.echo("  the test classes were declared to be equally large")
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
    "ridge, ssvm, eszsl, prototypes, auto and more (docs/methods.md), or your own, as "
    "module:Class.",
)
@click.option(
    "--protocol", help="zero-shot (the default), few-shot, full, generalized or transductive."
)
@click.option("--features", help="4k, 64k (the default), fv-plus, deep, deep:MODEL or a .npy.")
@click.option(
    "--encoder",
    "encoder_file",
    type=options.EXISTING,
    help="Reuse this model's vocabulary or network.",
)
@click.option(
    "--pretrained", type=options.EXISTING, multiple=True, help="The folder of --encoder's network."
)
@click.option("--seed", type=click.IntRange(min=0), help="[default: 0]")
@click.option("--settings-seed", type=click.IntRange(min=0), help="Reuse what this seed chose.")
@click.option("--shots", type=options.COUNT, help="Few-shot images per class.  [default: 5]")
@click.option("--fraction", type=float, help="Share of the full protocol's training images.")
@click.option(
    "--equal-sizes",
    is_flag=True,
    default=None,
    help="Transductive: declare that the test classes are about equally large.",
)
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
    callback=options.settings,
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
    encoder_file: Path | None,
    pretrained: tuple[Path, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Vectors and embeddings to a model and its accuracy."""
    from fvpipe.cli.session import require_single
    from fvpipe.files.atomic import write_text
    from fvpipe.files.sheets import to_csv
    from fvpipe.stages.runs import TrainStage

    given["dims"], encoder = given["dims"] or None, None
    given["outside"] = session.own_method(given["method"])
    if out and given["outside"]:
        from fvpipe.methods.outside import NO_FILE

        raise click.UsageError(f"{NO_FILE} Leave out --out.")
    if encoder_file:
        from fvpipe.model.file import load_model

        if given["features"]:
            raise click.UsageError("--encoder brings its own features: leave out --features.")
        encoder, given["features"] = (
            load_model(encoder_file, pretrained=pretrained).usable_encoder(),
            "reused",
        )
    stages = [TrainStage(each, encoder) for each in session.stages()]
    require_single(out or confusion, len(stages))
    results = [stage.plan(stage.declare(**given)) for stage in stages]
    trees = {}
    for index, stage in enumerate(stages if details else ()):
        with suppress(MissingInput):
            trees[index] = stage.embed.steps("hierarchy", results[index].run)[""]
    needs = []
    if out:
        from fvpipe.stages.refit import build_model, refit_needs

        needs = refit_needs(results[0])
    session.build([*(result.step for result in results), *trees.values(), *needs])

    for index, result in enumerate(results):
        record = result.record()
        if details:
            record["per_class"] = result.per_class()
            record |= result.hierarchical(trees[index].file) if index in trees else {}
        if confusion:
            write_text(confusion, to_csv(result.confusion()))
        if out:
            model, notices = build_model(result)
            record["notices"] += notices
            model.save(out)
        for notice in record["notices"]:
            log.warning("%s", notice)
        if as_json:
            click.echo(json.dumps(record))
        else:
            _print(record, details)
    if out:
        log.info("Wrote %s.", out)
