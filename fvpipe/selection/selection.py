"""From a run to a model: the commands and the estimator both go through here."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from fvpipe.arrays import Indices, Mask
from fvpipe.embeddings.base import ClassEmbedding, Descriptions, Source
from fvpipe.embeddings.fusion import CanonicalVariates, Concatenation
from fvpipe.embeddings.transform import Transformed, TransformSpec
from fvpipe.evaluation.splits import Split
from fvpipe.methods.ale import Ale
from fvpipe.methods.base import Method
from fvpipe.methods.prototypes import Prototypes
from fvpipe.model.model import Model
from fvpipe.selection.auto import choose_automatically
from fvpipe.selection.choice import Choice, Part, best_choice, secondary
from fvpipe.selection.run import Run
from fvpipe.solvers.primal import Rows


def _with_plain_names(part: Part) -> Part:
    """Prototypes match names with images, which a square root or a shift would spoil."""
    plain = replace(part.transform, sqrt=False, centre=False)
    return replace(part, transform=plain) if part.source == "names" else part


@dataclass(frozen=True)
class Selection:
    run: Run
    descriptions: Descriptions
    sources: dict[str, dict[str, Source]]  # by name, then by variant
    seen: Mask  # the classes that embeddings are centred on
    warm: Choice | None = None  # of the ALE that W starts from

    def embedding(self, parts: tuple[Part, ...]) -> ClassEmbedding:
        each = tuple(
            Transformed(self.sources[p.source][p.variant], p.transform, self.run.seed)
            for p in parts
        )
        fusion = CanonicalVariates if self.run.fusion == "cca" else Concatenation
        joined = fusion(each, tuple(part.weight for part in parts)) if each[1:] else each[0]
        return joined.fit(self.descriptions, self.seen)

    def _names_start(self, parts: tuple[Part, ...]) -> int | None:
        """The first column of names that still lie in the images' own space, if there are any."""
        for position, part in enumerate(parts):
            plain = replace(part.transform, l2=True) == TransformSpec()
            if part.source == "names" and plain and self.run.fusion != "cca":
                before = (self.embedding((each,)) for each in parts[:position])
                return sum(each.transform(self.descriptions).shape[1] for each in before)
        return None

    def _method(self, objective: str, parts: tuple[Part, ...]) -> Method:
        method: Any = self.run.searches[objective].method
        if isinstance(method, Prototypes):
            return replace(method, names_start=self._names_start(parts))
        if self.warm is None:
            return method
        ale = Ale(seed=self.run.seed, **self.warm.settings)
        phi = self.embedding(self.warm.parts).transform(self.descriptions)
        return replace(method, warm_start=(ale, phi))

    def choose(self, X: Rows, y: Indices, validation: Any) -> Choice:
        """X and y are the training images, and `validation` holds splits of them."""
        run = self.run

        def tune(parts: tuple[Part, ...], objective: str) -> Choice:
            if isinstance(run.searches[objective].method, Prototypes):
                parts = tuple(map(_with_plain_names, parts))
            method = self._method(objective, parts)
            search = replace(run.searches[objective], method=method, validation=validation)
            search.choose(X, y, self.embedding(parts).transform(self.descriptions))
            return Choice(parts, objective, search.best_params_, search.best_score_, search.curve_)

        parts = {
            name: [
                Part(
                    name,
                    variant,
                    secondary(transform) if position and not run.weights else transform,
                )
                for variant in self.sources[name]
                for transform in run.transforms
            ]
            for position, name in enumerate(run.sources)
        }
        if run.weights:
            return choose_automatically(tune, parts, run.weights, int(self.seen.sum()))
        return best_choice(tune(each, *run.searches) for each in product(*parts.values()))

    def model(self, choice: Choice, split: Split) -> Model:
        """With its class embedding fitted, and its method ready to be."""
        method = self._method(choice.objective, choice.parts)
        method = replace(method, novel=split.novel, **choice.settings)
        return Model(None, self.embedding(choice.parts), method, self.descriptions)
