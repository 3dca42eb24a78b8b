"""The steps behind a run: its embeddings, its vectors, any earlier runs, and its own."""

from dataclasses import replace
from typing import Any

from fvpipe.cache.step import Step, bind
from fvpipe.errors import MissingInput
from fvpipe.evaluation.protocols.zero_shot import ZeroShot
from fvpipe.methods.prototypes import Prototypes
from fvpipe.selection.capacity import PASSES_OF_MANY, PASSES_OF_ONE_RUN, capacity
from fvpipe.selection.choice import secondary
from fvpipe.selection.options import declare_run
from fvpipe.selection.run import Run
from fvpipe.stages.embed import EmbedStage, width
from fvpipe.stages.result import Result
from fvpipe.stages.stages import Stages
from fvpipe.stages.train import combine, train


class TrainStage:
    """Runs on one data set. A fitted `encoder` replaces the one that their features name.

    With `many` runs to share it, a Gram matrix pays on larger data sets.
    """

    def __init__(self, stages: Stages, encoder: Any = None, *, many: bool = False) -> None:
        self.stages, self.dataset, self.encoder = stages, stages.dataset, encoder
        self.embed, self._passes = EmbedStage(stages), PASSES_OF_MANY if many else PASSES_OF_ONE_RUN

    def declare(self, **options: Any) -> Run:
        run = declare_run(self.dataset.manifest, **options)
        lacking = run.sources == ("attributes",) and self.dataset.attributes is None
        optional = isinstance(run.learner, Prototypes) and not run.protocol.tests_unseen
        if lacking and optional and not options.get("embedding"):
            return replace(run, sources=("none",))
        return run

    def n_attributes(self) -> int:
        run = self.declare(method="ale", embedding="attributes")
        return width(self.embed.steps("attributes", run))

    def _step(self, run: Run, function: Any, sizes: dict[str, Any], **arguments: Any) -> Step:
        call = bind(function, settings=run, labelling=self.dataset.labelling, **arguments)
        label = f"{self.dataset.name} {run}"
        return Step(self.stages.workspace.cache, "train", label, call, **sizes)

    def _warm_start(self, run: Run) -> tuple[Run, Result]:
        """`run` with an embedding of W's size, and the ALE that W starts from."""
        ale = self.declare(method="ale", features=run.features, seed=run.seed)
        few_shot = run.protocol.name == "few-shot"
        ale = replace(ale, protocol=ZeroShot(run.seed) if few_shot else run.protocol)
        if not run.describes_classes:  # WSABIE's random codes
            return replace(run, dims=(self.n_attributes(),)), self.plan(ale)
        same = {name: getattr(run, name) for name in ("sources", "transforms", "dims", "fusion")}
        return run, self.plan(replace(ale, **same))

    def _train(self, run: Run, features: Any, **earlier: Any) -> Step:
        run, warm = self._warm_start(run) if run.warm_start else (run, None)
        embeddings = self.embed.sources(run, run.sources, features)
        run = replace(run, sources=tuple(embeddings))
        spec, n_classes = run.transforms[0], len(self.dataset.classes)
        if (spec.svd or spec.sample) and run.sources[0] == "attributes":
            most = min(self.n_attributes(), n_classes if spec.svd else spec.sample)
            if max(spec.svd, spec.sample) > most:
                raise MissingInput(f"The attributes give at most {most} dimensions.")
        if warm:
            embeddings |= self.embed.sources(warm.run, warm.run.sources, features)
        x_shape = len(self.dataset.paths), features.size
        phi_shape = n_classes, sum(map(width, embeddings.values()))
        room = capacity(run, x_shape, phi_shape, self.stages.workspace.memory, self._passes)
        sizes = {"disk": room.disk, "memory": room.private, "shared_memory": room.shared}
        vectors, store = features.stored(room.uses_gram), "gram" if room.uses_gram else "weights"
        inputs = {"vectors": vectors, "store": store, "embeddings": embeddings}
        return self._step(run, train, sizes, **inputs, warm=warm and warm.step, **earlier)

    def _trainings(self, run: Run, features: Any) -> list[Step]:
        """One, or one for each embedding of a late fusion, or for each split's own vocabulary."""
        if run.fusion == "late":
            pairs = zip(run.sources, (run.transforms[0], secondary(run.transforms[0])), strict=True)
            alone = (replace(run, sources=(s,), transforms=(t,), fusion="early") for s, t in pairs)
            return [self.plan(each).step for each in alone]
        tuned, splits = None, []
        if run.settings_seed is not None:
            tuned = self.plan(replace(run.with_seed(run.settings_seed), settings_seed=None)).step
        if run.protocol.name in ("few-shot", "generalized", "pairs"):  # refuse now, before any work
            splits = run.protocol.splits(self.dataset.labelling)
        if len(splits) > 1 and features.vocabulary:  # no vocabulary may see its split's test images
            each = (self.stages.features(run.features, training=split.train) for split in splits)
            return [self._train(run, own, tuned=tuned, only=i) for i, own in enumerate(each)]
        return [self._train(run, features, tuned=tuned)]

    def plan(self, run: Run) -> Result:
        features = self.stages.features(run.features, encoder=self.encoder)
        step, *others = parts = self._trainings(run, features)
        if others:
            sizes = {"disk": step.disk, "memory": 8 * step.disk}
            step = self._step(run, combine, sizes, parts=parts, average=run.fusion == "late")
        return Result(self.stages, run, features, step, parts)
