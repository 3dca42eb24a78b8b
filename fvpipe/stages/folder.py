"""A user's own classes: a folder as a data set, and an honest estimate before the fit on it all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.cache.step import Step
from fvpipe.datasets.class_tables import read_descriptions
from fvpipe.datasets.dataset import Dataset
from fvpipe.datasets.load import load_dataset, split_dataset
from fvpipe.datasets.manifest import Manifest
from fvpipe.datasets.names import NameIndex
from fvpipe.datasets.starter import DEFAULT_METHOD, NAMES_FEATURES, class_root, default_features
from fvpipe.errors import FvpipeError, MissingInput, listing
from fvpipe.evaluation.metrics import class_accuracy, class_accuracy_interval
from fvpipe.evaluation.protocols.cross_validated import AmongAllClasses, CrossValidated, Everything
from fvpipe.methods.prototypes import Prototypes
from fvpipe.selection.run import Run
from fvpipe.stages.refit import Refit
from fvpipe.stages.result import Result
from fvpipe.stages.runs import TrainStage

N_WEAKEST = 5


def _with_names(dataset: Dataset, names: Sequence[str]) -> Dataset:
    index, manifest = NameIndex(dataset.classes), dataset.manifest
    new = tuple(name for name in names if index.find(name, "--names") is None)
    if new and (dataset.attributes or manifest.descriptions):
        raise FvpipeError(f"--names adds {listing(new, 5)}: describe these in your table too.")
    return split_dataset(manifest, replace(dataset.listing, classes=dataset.classes + new), None)


def folder_dataset(
    folder: Path,
    attributes: Path | None = None,
    descriptions: Path | None = None,
    names: Sequence[str] = (),
) -> Dataset:
    """Class folders, with the defaults that `fvpipe init` writes. `names` may add classes."""
    manifest = Manifest(
        name=folder.resolve().name or "photos",
        images=str(class_root(folder).resolve()),
        attributes=str(attributes.resolve()) if attributes else "",
        descriptions=str(descriptions.resolve()) if descriptions else "",
        default_method=DEFAULT_METHOD,
        default_features=NAMES_FEATURES if names else default_features(),
        default_embedding="names" if names else "text" if descriptions else "attributes",
    )
    dataset = load_dataset(manifest, folder, folder, None)
    if descriptions and dataset.attributes:  # the sheet alone has listed the classes
        described = read_descriptions(descriptions, dataset.classes)
        if rest := list(described)[len(dataset.classes) :]:
            raise FvpipeError(
                f"{attributes} has no row for {listing(rest, 5)}, which {descriptions} describes."
            )
    return _with_names(dataset, names) if names else dataset


def wants_estimate(dataset: Dataset, options: dict[str, Any]) -> bool:
    """Whether nothing says how to test the run, and its purpose is not zero-shot learning."""
    methods = options["method"], dataset.manifest.default_method
    no_test = not options["protocol"] and not dataset.labelling.has_unseen_images
    return no_test and DEFAULT_METHOD in methods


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


def declare_offered(stage: TrainStage, options: dict[str, Any], offered: Sequence[str]) -> Run:
    """With the `offered` sources, unless the method or --embedding names its own."""
    run = stage.declare(**options)
    if offered and _takes_any_embedding(stage, options, run):
        return stage.declare(**options | {"embedding": "+".join(offered)})
    return run


def _knows_its_classes(stage: TrainStage, run: Run) -> bool:
    features = stage.stages.features(run.features, encoder=stage.encoder)
    try:
        return bool(stage.embed.sources(run, (), features))
    except MissingInput:
        return False


@dataclass(frozen=True)
class Estimate:
    """`tested` gives the figures, and `final` the model. With test images given, they are one."""

    tested: Result
    final: Result
    among_all: Result | None = None  # prototypes' test again, with the described classes as rivals

    @classmethod
    def plan(
        cls, stage: TrainStage, options: dict[str, Any], offered: Sequence[str] = ()
    ) -> "Estimate":
        run, dataset = _declare(stage, options, offered), stage.dataset
        if dataset.split_origin != "drawn" or options["fraction"] is not None:
            return cls(result := stage.plan(run), result)
        shared = {"seed": run.seed, "n_validation": run.protocol.n_validation}
        final = stage.plan(replace(run, protocol=Everything(**shared)))
        protocol = CrossValidated(**shared, has_vocabulary=bool(final.features.vocabulary))
        if not protocol.splits(dataset.labelling):
            return cls(final, final)
        tested = stage.plan(replace(run, protocol=protocol))
        described = run.describes_classes and dataset.labelling.unseen.any()
        if not (described and isinstance(run.learner, Prototypes)):
            return cls(tested, final)
        return cls(
            tested, final, stage.plan(replace(run, protocol=AmongAllClasses(**vars(protocol))))
        )

    @property
    def steps(self) -> list[Step]:
        return [result.step for result in (self.tested, self.final, self.among_all) if result]

    def refit(self) -> Refit:
        """Calibration reuses the folds' scores, if they all had the final model's settings."""
        run = self.tested.run
        fixed = not any(search.has_choices for search in run.searches.values())
        reusable = fixed and not run.weights and isinstance(run.protocol, CrossValidated)
        return Refit(self.final, self.tested.step if reusable else None)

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
    return replace(run, searches={objective: replace(search, values=search.values | fixed)})
