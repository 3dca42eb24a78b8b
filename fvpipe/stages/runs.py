"""The steps behind a run: its embeddings, its vectors, any earlier runs, and its own."""

from dataclasses import replace
from typing import Any

from fvpipe.cache.step import Step, bind
from fvpipe.errors import MissingInput
from fvpipe.evaluation.protocols.zero_shot import ZeroShot
from fvpipe.methods.prototypes import Prototypes
from fvpipe.selection.capacity import PASSES_OF_MANY, PASSES_OF_ONE_RUN, capacity
from fvpipe.selection.choice import secondary
from fvpipe.selection.run import Run, declare_run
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
        return width(
            self.embed.steps("attributes", self.declare(method="ale", embedding="attributes"))
        )

    def _step(self, run: Run, function: Any, sizes: dict[str, Any], **arguments: Any) -> Step:
        call = bind(function, settings=run, labelling=self.dataset.labelling, **arguments)
        return Step(
            self.stages.workspace.cache, "train", f"{self.dataset.name} {run}", call, **sizes
        )

    def _combined(self, run: Run, steps: list[Step], average: bool) -> Step:
        sizes = {"disk": steps[0].disk, "memory": 8 * steps[0].disk}
        return self._step(run, combine, sizes, parts=steps, average=average)

    def _warm_start(self, run: Run) -> tuple[Run, Result]:
        """`run` with an embedding of W's size, and the ALE that W starts from."""
        protocol = run.protocol
        if protocol.name == "few-shot":
            protocol = ZeroShot(run.seed)
        ale = replace(
            self.declare(method="ale", features=run.features, seed=run.seed), protocol=protocol
        )
        if run.describes_classes:
            same = {
                name: getattr(run, name) for name in ("sources", "transforms", "dims", "fusion")
            }
            return run, self.plan(replace(ale, **same))
        return replace(run, dims=(self.n_attributes(),)), self.plan(ale)  # WSABIE's random codes

    def _train(self, run: Run, features: Any, **earlier: Any) -> Step:
        warm = None
        if run.warm_start:
            run, warm = self._warm_start(run)
        embeddings = self.embed.sources(run, run.sources, features)
        run = replace(run, sources=tuple(embeddings))
        spec, n_classes = run.transforms[0], len(self.dataset.classes)
        if (spec.svd or spec.sample) and run.sources[0] == "attributes":
            most = min(self.n_attributes(), n_classes if spec.svd else spec.sample)
            if max(spec.svd, spec.sample) > most:
                raise MissingInput(f"The attributes give at most {most} dimensions.")
        if warm:
            embeddings |= self.embed.sources(warm.run, warm.run.sources, features)
        shapes = (
            (len(self.dataset.paths), features.size),
            (n_classes, sum(map(width, embeddings.values()))),
        )
        room = capacity(run, *shapes, self.stages.workspace.memory, self._passes)
        sizes = {"disk": room.disk, "memory": room.private, "shared_memory": room.shared}
        vectors = features.stored(room.uses_gram)
        return self._step(
            run,
            train,
            sizes,
            vectors=vectors,
            store="gram" if room.uses_gram else "weights",
            embeddings=embeddings,
            warm=warm and warm.step,
            **earlier,
        )

    def plan(self, run: Run) -> Result:
        features = self.stages.features(run.features, encoder=self.encoder)
        if run.fusion == "late":
            transforms = (run.transforms[0], secondary(run.transforms[0]))
            parts = [
                self.plan(
                    replace(run, sources=(name,), transforms=(transform,), fusion="early")
                ).step
                for name, transform in zip(run.sources, transforms, strict=True)
            ]
            return Result(
                self.stages, run, features, self._combined(run, parts, average=True), parts
            )
        tuned, splits = None, []
        if run.settings_seed is not None:
            tuned = self.plan(replace(run.with_seed(run.settings_seed), settings_seed=None)).step
        if run.protocol.name in ("few-shot", "generalized", "pairs"):
            splits = run.protocol.splits(
                self.dataset.labelling
            )  # refuses what the images cannot give
        if len(splits) > 1 and features.vocabulary:  # no vocabulary may see its split's test images
            each = (self.stages.features(run.features, training=split.train) for split in splits)
            parts = [
                self._train(run, own, tuned=tuned, only=index) for index, own in enumerate(each)
            ]
            return Result(
                self.stages, run, features, self._combined(run, parts, average=False), parts
            )
        step = self._train(run, features, tuned=tuned)
        return Result(self.stages, run, features, step, [step])
