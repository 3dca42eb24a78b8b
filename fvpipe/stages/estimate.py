"""What `train` tests. A user's own classes get an honest estimate before the fit on them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fvpipe.cache.step import Step
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.starter import DEFAULT_METHOD
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.errors import MissingInput
from fvpipe.evaluation.metrics import class_accuracy, class_accuracy_interval
from fvpipe.evaluation.protocols.cross_validated import AmongAllClasses, CrossValidated, Everything
from fvpipe.methods.prototypes import Prototypes
from fvpipe.selection.run import Run
from fvpipe.stages.refit import Refit
from fvpipe.stages.result import Result
from fvpipe.stages.runs import TrainStage

N_WEAKEST = 5


def _embedding_at_hand(dataset: Dataset, for_prototypes: bool, offered: Sequence[str]) -> str:
    """Prototypes take all that is known of the classes, and other methods what the command
    offers, or else the first that is known."""
    manifest, own = dataset.manifest, dataset.manifest.default_embedding
    found = {"attributes": dataset.attributes, "text": manifest.descriptions}
    sources = [name for name, given in found.items() if given] + [own] * (own not in found)
    if for_prototypes:
        return "+".join(sources) or "none"
    return "+".join(offered) or (*sources, "identity")[0]


def _takes_any_embedding(stage: TrainStage, options: dict[str, Any], run: Run) -> bool:
    usual = [(stage.dataset.manifest.default_embedding,), ("none",)]
    return not options["embedding"] and run.sources in usual


def _knows_its_classes(stage: TrainStage, run: Run) -> bool:
    features = stage.stages.features(run.features, encoder=stage.encoder)
    try:
        return bool(stage.embed.sources(run, (), features))
    except MissingInput:
        return False


@dataclass(frozen=True)
class Training:
    """`tested` gives the figures, and `final` the model. With test images given, they are one."""

    tested: Result
    final: Result
    among_all: Result | None = None  # prototypes' test again, with the described classes as rivals

    @property
    def steps(self) -> list[Step]:
        return [result.step for result in (self.tested, self.final, self.among_all) if result]

    def refit(self) -> Refit:
        """Calibration reuses the folds' scores, if they all had the final model's settings."""
        run = self.tested.run
        reusable = not (run.has_choices or run.weights) and isinstance(run.protocol, CrossValidated)
        return Refit(self.final, self.tested.step if reusable else None)

    def record(self) -> dict[str, Any]:
        return self.final.record()


class Estimate(Training):
    def record(self) -> dict[str, Any]:
        """Figures are pooled over the folds."""
        record, tested = self.final.record(), self.tested.record()
        labels, _, credit = self.tested.outcomes()
        dataset = self.final.stages.dataset
        n_classes = len(np.unique(dataset.labelling.labels))
        record.pop("class_to_image_map", None)
        record |= {"validation": None, "n_test": len(labels), "n_classes": n_classes}
        record["n_described_only"] = len(dataset.classes) - n_classes
        record["notices"] = list(dict.fromkeys(record["notices"] + tested["notices"]))
        if not len(labels):
            return record
        if self.among_all:
            truth, _, earned = self.among_all.outcomes()
            record["class_accuracy_among_all"] = class_accuracy(earned, truth)
        counts, hits = np.bincount(labels), np.bincount(labels, credit)
        flawed = sorted(np.flatnonzero(hits < counts), key=lambda c: hits[c] / counts[c])
        return record | {
            "accuracy": float(100 * credit.mean()),
            "class_accuracy": class_accuracy(credit, labels),
            "chance": tested["chance"],
            "interval": class_accuracy_interval(credit, labels),
            "cross_validated": self.tested is not self.final,
            "weakest": [
                {"class": dataset.classes[c], "right": float(hits[c]), "tested": int(counts[c])}
                for c in flawed[:N_WEAKEST]
            ],
            "untested": [
                dataset.classes[c] for c in np.setdiff1d(dataset.labelling.labels, labels)
            ],
        }


def _declare(stage: TrainStage, options: dict[str, Any], offered: Sequence[str]) -> Run:
    options = options | {"protocol": "full"}
    run = stage.declare(**options)
    if _takes_any_embedding(stage, options, run):
        embedding = _embedding_at_hand(stage.dataset, isinstance(run.learner, Prototypes), offered)
        run = stage.declare(**options | {"embedding": embedding})
    elif not run.sources and not _knows_its_classes(stage, run):  # `auto`, on photographs alone
        run = stage.declare(**options | {"embedding": "identity"})
    (objective, search), *others = run.searches.items()
    if others or not isinstance(search.method, Prototypes):
        return run
    # Its defaults do as well as a search on a folder's few images, in a third of the time.
    asked = options["grid"] | stage.dataset.manifest.grids.get(run.method, {})
    fixed = {k: (getattr(search.method, k),) for k in search.values if k not in asked}
    search = replace(search, values=search.values | fixed)
    if not search.has_choices and all(SOURCES[name].extends for name in run.sources):
        run = replace(run, protocol=replace(run.protocol, n_validation=0))  # nothing to compare
    return replace(run, searches={objective: search})


def _estimate(stage: TrainStage, run: Run, has_test: bool) -> Estimate:
    if has_test:
        return Estimate(result := stage.plan(run), result)
    labelling, usual = stage.dataset.labelling, (run.seed, run.protocol.n_validation)
    final = stage.plan(replace(run, protocol=Everything(*usual)))
    protocol = CrossValidated(*usual, has_vocabulary=bool(final.features.vocabulary))
    if not protocol.splits(labelling):
        return Estimate(final, final)
    tested, among_all = stage.plan(replace(run, protocol=protocol)), None
    if run.describes_classes and labelling.unseen.any() and isinstance(run.learner, Prototypes):
        among_all = stage.plan(replace(run, protocol=AmongAllClasses(**vars(protocol))))
    return Estimate(tested, final, among_all)


def plan_training(stage: TrainStage, options: dict[str, Any], offered: Sequence[str]) -> Training:
    """The `offered` sources are used unless the method or --embedding names its own."""
    dataset = stage.dataset
    no_protocol = not options["protocol"] and not dataset.labelling.has_unseen_images
    if no_protocol and DEFAULT_METHOD in (options["method"], dataset.manifest.default_method):
        has_test = dataset.split_origin != "drawn" or options["fraction"] is not None
        return _estimate(stage, _declare(stage, options, offered), has_test)
    run = stage.declare(**options)
    if offered and _takes_any_embedding(stage, options, run):
        run = stage.declare(**options | {"embedding": "+".join(offered)})
    return Training(result := stage.plan(run), result)
