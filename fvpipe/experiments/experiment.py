"""The `train` stage: runs on one data set as cached steps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fvpipe.cache.step import Step, unkeyed
from fvpipe.errors import MissingInput
from fvpipe.experiments.capacity import capacity
from fvpipe.experiments.embedding import secondary
from fvpipe.experiments.job import Job, draw_folds, fuse_late, read_result
from fvpipe.experiments.run import Run, declare_run
from fvpipe.stages.embed import EmbedStep, Request, embed_steps
from fvpipe.stages.sources import SOURCES
from fvpipe.stages.stages import Stages


@dataclass(frozen=True)
class Planned:
    """A run, and where its result is or will be."""

    run: Run
    step: Step
    job: Job | None = None
    parts: tuple["Planned", ...] = ()  # of a late fusion, which has no job


@dataclass(frozen=True)
class _Work:
    make: Any = unkeyed()
    needs: Any = unkeyed()


def _train(work: _Work, **inputs: Any) -> Any:
    return work.make()


class Experiment:
    def __init__(self, stages: Stages) -> None:
        self.stages, self.dataset = stages, stages.dataset
        self._sources: dict[Any, dict[str, EmbedStep]] = {}

    def declare(self, **options: Any) -> Run:
        return declare_run(self.dataset.manifest, **options)

    def source(self, name: str, run: Run) -> dict[str, EmbedStep]:
        seed = 0 if SOURCES[name].describes_classes else run.seed
        key = (name, run.features, seed, run.dims)
        if key not in self._sources:
            variants = SOURCES[name].variants(Request(self.stages, *key[1:]))
            self._sources[key] = embed_steps(name, variants, self.stages)
        return self._sources[key]

    def available_sources(self, run: Run) -> list[str]:
        """The side information at hand."""
        names, errors = [], []
        offered = [name for name, source in SOURCES.items() if source.side_information]
        for name in dict.fromkeys([run.embedding, *offered]):
            try:
                self.source(name, run)
                names.append(name)
            except MissingInput as error:
                errors.append(error)
        if not names:
            raise errors[0]
        return names

    def _warm_start(self, run: Run) -> tuple[Run, Planned]:
        """The ALE that W starts from, and `run` with an embedding of the same size."""
        protocol = "zero-shot" if run.protocol == "few-shot" else run.protocol
        ale = self.declare(
            method="ale", protocol=protocol, features=run.features, seed=run.seed,
            fraction=run.fraction,
        )  # fmt: skip
        if all(SOURCES[name].describes_classes for name in run.sources):
            ale = replace(
                ale, embedding=run.embedding, transform=run.transform, dims=run.dims,
                fusion=run.fusion,
            )  # fmt: skip
        else:  # WSABIE's random codes
            run = replace(run, dims=(self.n_attributes(),))
        return run, self.plan(ale)

    def n_attributes(self) -> int:
        return len(Request(self.stages).attributes.names)

    def _check_reduction(self, run: Run) -> None:
        svd, sample = run.transform.svd, run.transform.sample
        if (svd or sample) and run.sources[0] == "attributes":
            most = min(self.n_attributes(), len(self.dataset.classes) if svd else sample)
            if max(svd, sample) > most:
                raise MissingInput(f"The attributes give at most {most} dimensions.")

    def _step(self, run: Run, inputs: dict[str, Any], make: Any, **sizes: Any) -> Step:
        labelling, pool = self.dataset.labelling, self.dataset.manifest.shots_pool
        inputs = inputs | {"settings": run.essence, "split": [labelling.fingerprint, pool]}
        label = f"{self.dataset.name} {run}"
        call = partial(_train, work=_Work(make, sizes.pop("needs")), **inputs)
        return Step(self.stages.workspace.cache, "train", label, call, **sizes)

    def _late_fusion(self, run: Run) -> Planned:
        transforms = (run.transform, secondary(run.transform))
        parts = tuple(
            self.plan(replace(run, embedding=name, transform=transform, fusion="early"))
            for name, transform in zip(run.sources, transforms, strict=True)
        )
        steps, dataset = [part.step for part in parts], self.dataset
        files = [step.file for step in steps]
        make = partial(fuse_late, run, dataset.labelling, dataset.manifest.shots_pool, files)
        size = steps[0].disk
        step = self._step(run, {"parts": steps}, make, needs=steps, disk=size, memory=8 * size)
        return Planned(run, step, parts=parts)

    def plan(self, run: Run) -> Planned:
        if run.fusion == "late":
            return self._late_fusion(run)
        dataset, features = self.dataset, self.stages.features(run.features)
        if run.protocol in ("few-shot", "generalized"):  # refuse now what the images cannot give
            draw_folds(run, dataset.labelling, dataset.manifest.shots_pool)
        self._check_reduction(run)
        names, warm, tuned = run.sources, None, None
        if run.settings_seed is not None:
            tuned = self.plan(replace(run, seed=run.settings_seed, settings_seed=None))
        if run.automatic:
            given = run.embedding != dataset.manifest.default_embedding
            names = names if given else self.available_sources(run)
        if run.warm_start:
            run, warm = self._warm_start(run)
        sources = {name: self.source(name, run) for name in names}
        if warm:
            sources |= {name: self.source(name, warm.run) for name in warm.run.sources}
        embeddings = [step for variants in sources.values() for step in variants.values()]
        n_embedding = sum(max(s.n_dims for s in steps.values()) for steps in sources.values())
        shapes = (len(dataset.paths), features.size), (len(dataset.classes), n_embedding)
        room = capacity(run, *shapes, self.stages.workspace.memory)
        job = Job(
            run,
            dataset.labelling,
            dataset.manifest.shots_pool,
            features.vectors,
            features.gram.file if room.uses_gram else None,
            {name: {k: step.file for k, step in steps.items()} for name, steps in sources.items()},
            warm.step.file if warm else None,
            tuned.step.file if tuned else None,
        )
        earlier = [each.step for each in (warm, tuned) if each]
        vectors = [features.gram] if room.uses_gram else features.shards
        step = self._step(
            run,
            {"vectors": features.key, "embeddings": embeddings, "earlier runs": earlier},
            job,
            needs=[*vectors, *embeddings, *earlier],
            disk=room.disk,
            memory=room.private,
            shared_memory=room.shared,
        )
        return Planned(run, step, job)

    def summary(self, planned: Planned) -> dict[str, Any]:
        """A finished run as the record that `train --json` prints."""
        run, dataset = planned.run, self.dataset
        choices, facts = read_result(planned.step.file)
        scores = [choice.score for choice in choices if choice.score is not None]
        record = {
            "dataset": dataset.name,
            "title": dataset.title,
            "split": dataset.split,
            "method": run.method,
            "protocol": run.protocol,
            "features": run.features,
            "seed": run.seed,
        }
        record |= {"shots": run.shots} if run.shots else {}
        record |= {"fraction": run.fraction} if run.fraction < 1 else {}
        record |= facts
        return record | {
            "validation": sum(scores) / len(scores) if scores else None,
            "chosen": " | ".join(map(str, choices)) if len(choices) <= 2 else "anew in each fold",
            "fingerprint": self.stages.fingerprint,
            "skipped": list(dataset.skipped),
        }
