"""`train`: one run on each data set."""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fvpipe.cli import options
from fvpipe.cli.models import decline_option, reused_encoder, save_model
from fvpipe.cli.names import NAMES, protect_names_file, train_on_names
from fvpipe.cli.outcome import describe_run
from fvpipe.errors import MissingInput, MissingSideFile

if TYPE_CHECKING:
    from fvpipe.cli.session import Session
    from fvpipe.stages.estimate import Training
    from fvpipe.stages.result import Result
    from fvpipe.stages.runs import TrainStage

log = logging.getLogger(__name__)
# Options that describe the classes: the source that each offers, and what such a source reads.
DESCRIBING = {
    "attributes": ("attributes", "attributes"),
    "descriptions": ("text", "texts"),
    "names": ("names", "names"),
}


def _require_read(result: Result, describing: list[str]) -> None:
    from fvpipe.embeddings.catalogue import SOURCES

    found = (n for step in result.trainings for n in step.call.keywords.get("embeddings", ()))
    used = dict.fromkeys([*result.run.sources, *found])
    for option in describing:
        source, reads = DESCRIBING[option]
        if all(
            SOURCES[name].reads != reads or not SOURCES[name].describes_classes for name in used
        ):
            raise click.UsageError(
                f"This run would not use --{option}, as its embedding is {'+'.join(used)}. "
                f"Leave it out, or choose a --method and --embedding that take {source}."
            )


def _plan(
    stage: TrainStage, given: dict[str, Any], describing: list[str], is_folder: bool
) -> Training:
    from fvpipe.stages.estimate import plan_training

    # A blank sheet blocks nothing.
    describing = [each for each in describing if each != "attributes" or stage.dataset.attributes]
    offered = [DESCRIBING[each][0] for each in describing]
    try:
        training = plan_training(stage, given, offered)
    except MissingSideFile as error:
        if not is_folder:
            raise
        advice = "A FOLDER takes --attributes and --descriptions; for more, run `fvpipe init`."
        raise MissingInput(f"No {error.args[0]}. {advice}") from error
    _require_read(training.final, describing)
    return training


@click.command()
@options.folder
@click.option("--attributes", type=options.EXISTING, help="A table of each class's attributes.")
@click.option("--descriptions", type=options.EXISTING, help="A table or folder of class texts.")
@click.option("--names", type=NAMES, help="Classes by name: fox,wolf or a file of lines.")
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
@options.encoder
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
@options.dims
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
@decline_option
@click.option("--out", type=options.OUTPUT, help="Write the model to this HDF5 file.")
@options.as_json
@options.with_session
def train(
    session: Session,
    folder: Path | None,
    names: tuple[str, ...] | None,
    decline: float | None,
    details: bool,
    confusion: Path | None,
    out: Path | None,
    model: Path | None,
    pretrained: tuple[Path, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """A data set, or a FOLDER of class folders, to a model and its accuracy.

    A FOLDER gets prototypes on the best features installed. Its accuracy is cross-validated, and
    the model then learns from every photograph. --names alone needs no photographs.
    """
    from fvpipe.cli.session import require_single
    from fvpipe.datasets.starter import WITHOUT_DEEP
    from fvpipe.files.atomic import write_text
    from fvpipe.files.sheets import to_csv
    from fvpipe.stages.runs import TrainStage
    from fvpipe.stages.stages import REUSED

    given["dims"] = given["dims"] or None
    given["outside"] = session.own_method(given["method"])
    if out and given["outside"]:
        from fvpipe.methods.outside import NO_FILE

        raise click.UsageError(f"{NO_FILE} Leave out --out.")
    if encoder := reused_encoder(model, pretrained, given["features"]):
        given["features"] = REUSED
    side = {key: given.pop(key) for key in ("attributes", "descriptions")}
    if folder or names:
        options.refuse_dataset("a FOLDER" if folder else "--names")
    if decline is not None and not out:
        raise click.UsageError("--decline is kept in the model: give --out too.")
    protect_names_file()
    if names and not folder:
        if session.dry_run:
            raise click.UsageError("Names alone use no cache, so there is nothing to plan.")
        train_on_names(names, given["features"], encoder, out, as_json)
        return
    if folder:
        opened = [session.folder_stages(folder, *side.values(), names or ())]
    else:
        opened = session.stages({key: path for key, path in side.items() if path})
    stages = [TrainStage(each, encoder) for each in opened]
    require_single(out or confusion, len(stages))
    usual = stages[0].dataset.manifest.default_features
    if folder and not given["features"] and usual == "fv-plus":
        log.warning("%s", WITHOUT_DEEP)
    describing = [option for option, value in (side | {"names": names}).items() if value]
    plans = [_plan(stage, given, describing, bool(folder)) for stage in stages]
    trees = {}
    for index, stage in enumerate(stages if details else ()):
        with suppress(MissingInput):
            trees[index] = stage.embed.steps("hierarchy", plans[index].tested.run)[""]
    needs = [*(step for plan in plans for step in plan.steps), *trees.values()]
    refit = plans[0].refit() if out else None
    session.build(needs + (refit.needs if refit else []))
    for index, plan in enumerate(plans):
        record, result = plan.record(), plan.tested
        if details:
            record["per_class"] = result.per_class()
            record |= result.hierarchical(trees[index].file) if index in trees else {}
        if confusion:
            write_text(confusion, to_csv(result.confusion()))
        if refit:
            fitted = refit.model(record, decline)
            record = fitted.facts["run"]
        for notice in record["notices"]:
            log.warning("%s", notice)
        click.echo(json.dumps(record) if as_json else describe_run(record, details))
    if out:
        save_model(fitted, out)
