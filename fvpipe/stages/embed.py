"""The `embed` stage: a source and the descriptions that it reads -> a row for each class."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fvpipe.cache.step import Step, Stored, bind
from fvpipe.datasets.class_tables import read_descriptions
from fvpipe.datasets.dataset import Dataset
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.embeddings.catalogue import SOURCES
from fvpipe.embeddings.transform import Transformed
from fvpipe.errors import FvpipeError, MissingInput
from fvpipe.files.objects import flatten, restore
from fvpipe.files.records import Record
from fvpipe.parts import with_state
from fvpipe.selection.run import Run
from fvpipe.stages.stages import Stages

VERSION = 2
Variants = dict[str, Step]  # that validation chooses from, by name


def _embed(source: Source, descriptions: Descriptions) -> Record:
    source = replace(source).fit(descriptions)
    arrays = {"values": source.values_, "names": source.columns_, "classes": source.classes_}
    return Record({"source": flatten(source, {})}, arrays)


def load_source(stored: Stored) -> Source:
    record = stored.read()
    values, names, classes = (record.arrays[key] for key in ("values", "names", "classes"))
    return with_state(
        restore(record.facts["source"], {}), values_=values, columns_=names, classes_=classes
    )


def describe(dataset: Dataset) -> Descriptions:
    """The names and attributes of its classes."""
    table = dataset.attributes
    return Descriptions(dataset.classes, *((table.values, table.names) if table else ()))


def embedding_table(stored: Stored, run: Run, dataset: Dataset) -> list[list[object]]:
    """A header, then each class's name and transformed embedding."""
    source, descriptions, (spec,) = load_source(stored), describe(dataset), run.transforms
    embedding = Transformed(source, spec, run.seed).fit(descriptions, ~dataset.labelling.unseen)
    values = embedding.transform(descriptions)
    names = source.columns_ if spec.keeps_dimensions else ()
    header = ["class", *(names or range(1, values.shape[1] + 1))]
    return [header, *([name, *row] for name, row in zip(dataset.classes, values, strict=True))]


def width(variants: Variants) -> int:
    """The most dimensions of a variant, roughly."""
    arguments = (step.call.keywords for step in variants.values())
    return max(each["source"].width(each["descriptions"]) for each in arguments)


class EmbedStage:
    def __init__(self, stages: Stages) -> None:
        self.stages, self.dataset = stages, stages.dataset
        self._steps: dict[Any, Variants] = {}

    def _descriptions(self, reads: str, context: Context) -> Descriptions:
        """Only what a source reads, which is then all that its key depends on."""
        names, path = self.dataset.classes, self.dataset.manifest.descriptions
        if reads == "attributes":
            if self.dataset.attributes is None:
                raise context.missing("attributes", "--attributes TABLE.csv")
            return describe(self.dataset)
        if reads == "texts":
            if not path:
                raise context.missing("descriptions", "--descriptions PATH")
            texts = read_descriptions(Path(path), names)
            return Descriptions(names, texts=tuple(texts[name] for name in names))
        return Descriptions(names)

    def steps(self, name: str, run: Run, features: Any = None) -> Variants:
        """`features` replace the run's own."""
        kind, workspace = SOURCES[name], self.stages.workspace
        seed = 0 if kind.describes_classes else run.seed
        if (
            key := (name, features.key if features else run.features, seed, run.dims)
        ) not in self._steps:
            own = (lambda: features) if features else partial(self.stages.features, run.features)
            context = Context(self.dataset, workspace.file, own, workspace.cache, seed, run.dims)
            descriptions, steps = self._descriptions(kind.reads, context), {}
            for variant, source in kind.variants(context).items():
                size = 4 * len(descriptions.names) * source.width(descriptions)
                call = bind(_embed, source=source, descriptions=descriptions)
                label = f"{self.dataset.name} {name}"
                steps[variant] = Step(
                    workspace.cache,
                    "embed",
                    label,
                    call,
                    disk=size,
                    memory=3 * size + source.memory,
                )
            self._steps[key] = steps
        return self._steps[key]

    def sources(
        self, run: Run, names: tuple[str, ...], features: Any = None
    ) -> dict[str, Variants]:
        """Those named or, with no names, all the side information at hand."""
        found, errors = {}, []
        offered = [name for name, source in SOURCES.items() if source.side_information]
        offered += ["names"] if run.weights else []  # only `auto` has features to match them with
        for name in names or dict.fromkeys([self.dataset.manifest.default_embedding, *offered]):
            try:
                found[name] = self.steps(name, run, features)
            except MissingInput as error:
                errors.append(error)
        if errors and (names or not found):
            raise errors[0]
        if run.dims and not any(" dims" in variant for each in found.values() for variant in each):
            raise FvpipeError(f"--dims sizes trained words, lsa and codes, not {', '.join(found)}.")
        return found
