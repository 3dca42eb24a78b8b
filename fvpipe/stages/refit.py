"""A finished run as a model. Results hold scores, not weights, so its choice is refitted."""

from dataclasses import replace
from typing import Any

from fvpipe.cache.step import Step, bind
from fvpipe.errors import FvpipeError, collecting_notices
from fvpipe.files.records import Record
from fvpipe.model.file import from_record
from fvpipe.model.model import Model, late_fusion
from fvpipe.parts import with_state
from fvpipe.selection.selection import calibrated
from fvpipe.solvers.labels import label_rows
from fvpipe.stages.embed import describe
from fvpipe.stages.examples import training_examples
from fvpipe.stages.result import Result
from fvpipe.stages.train import open_rows, open_selection, stored_choices

WORTH_WORKERS = 3  # seconds that a run took


def _unfitted(trainings: list[dict[str, Any]], offset: float | None) -> tuple[Any, ...]:
    """The chosen model, and the X and y that it is fitted on."""
    run, labelling, vectors = (trainings[0][key] for key in ("settings", "labelling", "vectors"))
    (split,), models = run.protocol.splits(labelling), []
    for each in trainings:
        selection = open_selection(
            each["settings"], labelling, split, each["embeddings"], each["warm"]
        )
        # All classes will be ranked, so only a warm start tells the shots' classes from the rest.
        model = selection.model(
            stored_choices(each["result"])[0], split if each["warm"] else replace(split, novel=())
        )
        models.append(model)
    widths = [model.embedding.transform(model.descriptions).shape[1] for model in models]
    y = split.training_labels(label_rows(labelling.labels, labelling.more_labels))
    model = calibrated(late_fusion(models, widths), y[:, 0], run.seed, offset)
    return model, open_rows(vectors).split(split.train, split.test)[0], y


def _refit(trainings: list[dict[str, Any]], shards: Any) -> Record:
    """W is written out from the `shards`, even if the Gram matrix trained it."""
    model, X, y = _unfitted(trainings, offset=0.0)
    with collecting_notices():  # the result holds them already
        return model.fit(X, y).to_record()


def _calibrate(trainings: list[dict[str, Any]]) -> Record:
    model, X, y = _unfitted(trainings, offset=None)
    with collecting_notices() as notices:
        offset = model.method.choose_offset(X, y, model.embedding.transform(model.descriptions))
    return Record({"offset": offset, "notices": notices})


def refit_steps(result: Result) -> list[Step]:
    """The model and, unless the run chose one, its offset. Refuses a run with no portable form."""
    if result.run.learner.uses_gram:
        raise FvpipeError("A kernel model needs every training vector, so --out cannot hold it.")
    if result.run.protocol.name == "pairs":
        raise FvpipeError("Each pair of classes has its own model. For --out, use --protocol full.")
    trainings = [step.call.keywords | {"result": step} for step in result.trainings]
    calls = [bind(_refit, trainings=trainings, shards=result.features.stored(False))]
    if result.run.protocol.name != "generalized" and result.run.needs_offset:
        calls.append(bind(_calibrate, trainings=trainings))
    largest = max(result.trainings, key=lambda step: step.memory)
    weights = 4 * result.features.size * min(len(result.stages.dataset.classes), 2500)
    sizes: dict[str, Any] = {"disk": weights, "memory": largest.memory + weights}
    return [replace(largest, stage="refit", call=call, **sizes) for call in calls]


def refit_needs(result: Result) -> list[Step]:
    return [*(n for step in refit_steps(result) for n in step.needs), *result.features.vocabulary]


def build_model(result: Result) -> tuple[Model, list[str]]:
    """The model, and any notices of its calibration. `refit_needs` must be built."""
    workspace, record, steps = result.stages.workspace, result.record(), refit_steps(result)
    slow = sum(step.file.facts()["seconds"] for step in result.trainings) > WORTH_WORKERS
    (workspace if slow else replace(workspace, jobs=1)).build(steps)
    (split,) = result.run.protocol.splits(result.stages.dataset.labelling)
    model = from_record(steps[0].file.read())
    calibration = steps[1].file.facts() if steps[1:] else {}
    offset = calibration.get("offset", record.get("seen_offset", 0.0))
    model = with_state(
        model,
        encoder=result.features.encoder and result.features.encoder.load(),
        method=with_state(model.method, offset=offset),
        descriptions=describe(result.stages.dataset),
        facts={"run": record, "seen_offset": offset},
        examples=training_examples(result.stages, result.features, split.train),
    )
    return model, calibration.get("notices", [])
