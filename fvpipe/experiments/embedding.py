"""The class embedding that a run trains with: raw sources, transformed and fused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

import numpy as np

from fvpipe.arrays import Mask, Matrix
from fvpipe.cache.step import Stored
from fvpipe.datasets.dataset import Labelling
from fvpipe.embeddings.fusion import canonical_variates, concatenate
from fvpipe.embeddings.transform import Transform, TransformSpec, fit_transform
from fvpipe.experiments.run import Run

RawSources: TypeAlias = dict[str, dict[str, Matrix]]  # by source, then by variant


@dataclass(frozen=True)
class Part:
    source: str
    variant: str
    transform: TransformSpec
    weight: float = 1.0

    def __str__(self) -> str:
        weight = f"{self.weight:g} x " if self.weight != 1 else ""
        details = ", ".join(filter(None, [self.variant, str(self.transform)]))
        return f"{weight}{self.source} ({details})"


@dataclass(frozen=True)
class Embedder:
    raw: RawSources
    training: Mask  # the classes that have training images
    seed: int = 0
    fusion: str = "early"

    def transform(self, part: Part) -> Transform:
        rng = np.random.default_rng([self.seed, 3])
        return fit_transform(
            self.raw[part.source][part.variant], part.transform, self.training, rng
        )

    def __call__(self, parts: Sequence[Part]) -> Matrix:
        matrices = [p.weight * self.transform(p)(self.raw[p.source][p.variant]) for p in parts]
        if len(matrices) == 1:
            return matrices[0]
        if self.fusion == "cca":
            return concatenate(canonical_variates(matrices[0], matrices[1]))
        return concatenate(matrices)


def secondary(transform: TransformSpec) -> TransformSpec:
    """In a fusion, the encoding and the reductions apply to the first source only."""
    return replace(transform, encoding="continuous", sample=0, svd=0)


def candidate_parts(run: Run, raw: RawSources) -> list[tuple[Part, ...]]:
    transforms = [run.transform] + [secondary(run.transform)] * (len(run.sources) - 1)
    choices = [
        [Part(source, variant, transform) for variant in raw[source]]
        for source, transform in zip(run.sources, transforms, strict=True)
    ]
    return list(product(*choices))


def embedding_table(stored: Stored, run: Run, labelling: Labelling) -> list[list[object]]:
    """A header, then each class's name and transformed embedding."""
    arrays = stored.read().arrays
    embed = Embedder({"": {"": arrays["values"]}}, ~labelling.unseen, run.seed)
    values = embed([Part("", "", run.transform)])
    names = arrays["names"] if run.transform.keeps_dimensions else ()
    header = ["class", *(names or range(1, values.shape[1] + 1))]
    return [header, *([name, *row] for name, row in zip(arrays["classes"], values, strict=True))]
