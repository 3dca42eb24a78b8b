"""A finished run as a model. Results hold scores, not weights, so its choice is refitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fvpipe.cache.step import Step, Stored, bind
from fvpipe.errors import FvpipeError, collecting_notices
from fvpipe.files.objects import flatten, restore
from fvpipe.files.records import Record
from fvpipe.model.blanks import Blanks, blank_sketches
from fvpipe.model.confidence import UNMEASURED
from fvpipe.model.file import from_record
from fvpipe.model.model import Model, late_fusion
from fvpipe.parts import with_state
from fvpipe.selection.calibration import calibrated, wrapped
from fvpipe.stages.embed import describe
from fvpipe.stages.encode import StoredEncoder
from fvpipe.stages.examples import training_examples
from fvpipe.stages.result import Result
from fvpipe.stages.train import open_rows, open_selection, stored_choices

VERSION = 10
WORTH_WORKERS = 3  # seconds that a run took


def _unfitted(trainings: list[dict[str, Any]]) -> tuple[Any, ...]:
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
    widths = [model.class_embeddings.shape[1] for model in models]
    y = split.training_labels(labelling.y)
    return late_fusion(models, widths), open_rows(vectors).split(split.train, split.test)[0], y


def _refit(trainings: list[dict[str, Any]], shards: Any) -> Record:
    """W is written out from the `shards`, even if the Gram matrix trained it."""
    model, X, y = _unfitted(trainings)
    with collecting_notices():  # the result holds them already
        return wrapped(model).fit(X, y).to_record()


def _calibrate(
    trainings: list[dict[str, Any]],
    result: Stored,
    protocol: Any,
    scores: Stored | None,
    examples: Any,
) -> Record:
    """`scores` are those of a cross-validation by `protocol`. `examples` are the shards, if the
    model will remember its photographs."""
    (model, X, y), run, folds = _unfitted(trainings), trainings[0]["settings"], None
    if scores:
        arrays, splits = scores.read("scores/").arrays, protocol.splits(trainings[0]["labelling"])
        folds = [(split, arrays[f"scores/{index}"]) for index, split in enumerate(splits)]
    offset = result.facts().get("seen_offset")
    with collecting_notices() as notices:
        chosen: Any = calibrated(model, X, y, run.seed, offset, folds, examples is not None)
    stored: dict[str, Any] = {}
    facts = {"offset": chosen.method.offset, "confidence": flatten(chosen.confidence, stored)}
    return Record(facts | {"notices": notices}, stored)


def _blanks(encoder: StoredEncoder) -> Record:
    return Record({}, {"blanks": blank_sketches(encoder.load())})


@dataclass(frozen=True)
class Refit:
    result: Result
    folds: Step | None = None  # a cross-validation of the same settings on the same images

    @cached_property
    def steps(self) -> list[Step]:
        """The model, its calibration and any blank frames. Refuses a run with no portable form."""
        result = self.result
        if result.run.learner.uses_gram:
            raise FvpipeError(
                "A kernel model needs every training vector, so --out cannot hold it."
            )
        if result.run.protocol.name == "pairs":
            raise FvpipeError(
                "Each pair of classes has its own model. For --out, use --protocol full."
            )
        trainings = [step.call.keywords | {"result": step} for step in result.trainings]
        protocol = self.folds and self.folds.call.keywords["settings"].protocol
        shards = result.features.stored(False)
        calls = [
            bind(_refit, trainings=trainings, shards=shards),
            bind(
                _calibrate,
                trainings=trainings,
                result=result.step,
                protocol=protocol,
                scores=self.folds,
                examples=shards if result.features.encoder else None,
            ),
        ]
        if result.features.encoder:
            calls.append(bind(_blanks, encoder=result.features.encoder))
        largest = max(result.trainings, key=lambda step: step.memory)
        weights = 4 * result.features.size * min(len(result.stages.dataset.classes), 2500)
        sizes: dict[str, Any] = {"disk": weights, "memory": largest.memory + weights}
        return [replace(largest, stage="refit", call=call, **sizes) for call in calls]

    @property
    def needs(self) -> list[Step]:
        """What must be built before `model`."""
        return [*(n for step in self.steps for n in step.needs), *self.result.features.vocabulary]

    def model(self, record: dict[str, Any], decline: float | None = None) -> Model:
        """Its facts hold the run's `record`, with what calibration adds to that."""
        stages, features = self.result.stages, self.result.features
        slow = sum(step.file.facts()["seconds"] for step in self.result.trainings) > WORTH_WORKERS
        (stages.workspace if slow else replace(stages.workspace, jobs=1)).build(self.steps)
        (split,) = self.result.run.protocol.splits(stages.dataset.labelling)
        model, calibration = from_record(self.steps[0].file.read()), self.steps[1].file.read()
        offset = calibration.facts["offset"]
        model = with_state(
            model,
            encoder=features.encoder and features.encoder.load(),
            method=with_state(model.method, offset=offset),
            descriptions=describe(stages.dataset),
            examples=training_examples(stages, features, split.train),
            confidence=restore(calibration.facts["confidence"], calibration.arrays),
        )
        if features.encoder:
            model.blanks = Blanks.of(self.steps[2].file.read().arrays["blanks"], model.examples)
        model = model if decline is None else model.declining(decline)
        notices = list(dict.fromkeys(record["notices"] + calibration.facts["notices"]))
        record = record | {"notices": notices}
        if model.confidence and model.confidence.lacks_held_out_classes and not model.seen_.all():
            notices.append(UNMEASURED)
            record |= {"declines": None, "declines_foreign": None}
        elif model.confidence:
            foreign = model.confidence.foreign_declined()
            record["declines"] = 100 * model.confidence.rate
            record["declines_foreign"] = foreign and 100 * foreign
        counts = {"n_images": len(split.train), "n_images_in_all": len(stages.dataset.paths)}
        return with_state(model, facts={"run": record, "seen_offset": offset} | counts)
