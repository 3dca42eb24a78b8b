"""The `embed` stage: side information -> raw class embeddings.

A source gives one step for each variant (such as a dimension) that validation may choose from.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fvpipe.cache.step import Step, unkeyed
from fvpipe.datasets.dataset import Attributes
from fvpipe.datasets.manifest import Manifest
from fvpipe.errors import MissingInput
from fvpipe.files.records import Record
from fvpipe.stages.stages import Stages


@dataclass(frozen=True)
class Variant:
    inputs: Any  # what the result depends on, beside the class names
    compute: Callable[[], Any] = unkeyed()  # a matrix, or a matrix and its columns' names
    n_dims: int = 512  # for estimates
    needs: Sequence[Step] = ()
    memory: int = 0


@dataclass(frozen=True)
class Request:
    stages: Stages
    features: str | None = None
    seed: int = 0
    dims: tuple[int, ...] = ()  # replaces a source's own choice of dimensions

    @property
    def classes(self) -> tuple[str, ...]:
        return self.stages.dataset.classes

    @property
    def manifest(self) -> Manifest:
        return self.stages.dataset.manifest

    @property
    def attributes(self) -> Attributes:
        if self.stages.dataset.attributes is None:
            raise self.missing("attributes", "--attributes TABLE.csv")
        return self.stages.dataset.attributes

    def missing(self, what: str, option: str) -> MissingInput:
        name = shlex.quote(self.stages.dataset.name)
        return MissingInput(f"No {what}. Run: fvpipe embed --dataset {name} {option}")

    def key_of(self, path: str, what: str, option: str) -> str:
        """The content key of a file that the manifest may lack."""
        if not path:
            raise self.missing(what, option)
        return self.stages.workspace.file(path).digest


@dataclass(frozen=True)
class Source:
    variants: Callable[[Request], dict[str, Variant]]
    describes_classes: bool = True  # so it can place a class that has no images
    centred: bool = False  # by default
    side_information: bool = False  # `embed` and `auto` use it wherever it is at hand


@dataclass(frozen=True, eq=False)
class EmbedStep(Step):
    n_dims: int = 0  # estimated


def _store(source: str, variant: Variant, classes: Sequence[str]) -> Record:
    result = variant.compute()
    values, names = result if isinstance(result, tuple) else (result, ())
    return Record({}, {"values": values, "names": names, "classes": classes})


def embed_steps(source: str, variants: dict[str, Variant], stages: Stages) -> dict[str, EmbedStep]:
    classes = stages.dataset.classes
    return {
        name: EmbedStep(
            stages.workspace.cache,
            "embed",
            f"{stages.dataset.name} {source}",
            partial(_store, source=source, variant=variant, classes=classes),
            disk=4 * len(classes) * variant.n_dims,
            memory=12 * len(classes) * variant.n_dims + variant.memory,
            n_dims=variant.n_dims,
        )
        for name, variant in variants.items()
    }
