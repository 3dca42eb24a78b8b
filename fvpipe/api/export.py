"""A finished run as a portable model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fvpipe import __version__
from fvpipe.api.member import Ingredient, Member
from fvpipe.api.model import Model
from fvpipe.cache.step import Step, Stored
from fvpipe.cache.workers import Workers
from fvpipe.cache.workspace import Workspace
from fvpipe.encoders.fisher.encoder import FisherEncoder
from fvpipe.encoders.recipes import encoder_to_table
from fvpipe.errors import FvpipeError
from fvpipe.experiments.experiment import Experiment, Planned
from fvpipe.experiments.job import Job, draw_folds, stored_choices
from fvpipe.experiments.metrics import best_offset
from fvpipe.experiments.protocols import Draw, Task, generalized_validation
from fvpipe.experiments.run import LEARNS_PHI, Run
from fvpipe.experiments.trainer import Choice, Trainer, truth_of

WORTH_WORKERS = 3  # seconds that a run took
Finished: TypeAlias = tuple[Job, Stored]  # a run, and its result


def model_needs(experiment: Experiment, planned: Planned) -> list[Step]:
    """What must be stored before `build_model`. Refuses a run that has no portable form."""
    run: Run = planned.run
    if run.compatibility == "rbf":
        raise FvpipeError("A kernel model needs every training vector, so --out cannot hold it.")
    if run.protocol == "pairs":
        raise FvpipeError("Each pair of classes has its own model. For --out, use --protocol full.")
    features = experiment.stages.features(run.features)
    runs = [step for each in planned.parts or [planned] for step in (each.step, *each.step.needs)]
    return [*runs, *features.vocabulary, *features.shards]


def _chosen(finished: Finished) -> tuple[Trainer, Choice]:
    job, result = finished
    return job.trainers()[0], stored_choices(result)[0]


def _member(finished: Finished) -> Member:
    """Results hold scores, not weights, so the chosen settings are fitted once more."""
    trainer, choice = _chosen(finished)
    fitted, _ = trainer.fit(choice, trainer.fold.final)
    ingredients, column = {}, 0
    for part in choice.parts if trainer.run.fusion != "cca" else ():
        n_columns = trainer.embed([part]).shape[1]
        transform = trainer.embed.transform(part)
        ingredients[part.source] = Ingredient(transform, part.weight, column, n_columns)
        column += n_columns
    return Member(fitted.map.weights(), fitted.scorer, ingredients)


def _seen_offset(parts: Sequence[Finished], task: Task) -> float:
    """Seen classes outscore new ones, so any model is calibrated as the generalized protocol is."""
    run, labelling = parts[0][0].run, parts[0][0].labelling
    if run.warm_start or run.compatibility in LEARNS_PHI or run.objective == "svm":
        return 0.0
    for held in generalized_validation(Draw(labelling, run.seed), task.train):
        scores = np.mean(
            [trainer.fit(choice, held)[1] for trainer, choice in map(_chosen, parts)], 0
        )
        assert held.seen is not None
        return best_offset(scores, truth_of(held, labelling), held.seen)[0]
    return 0.0


def _refit(
    workspace: Workspace, parts: Sequence[Planned], task: Task, offset: float | None
) -> tuple[list[Member], float]:
    """The members and, if the run did not choose one, the offset: side by side if they are slow."""
    finished = [(part.job, part.step.file) for part in parts if part.job]
    calls: list[Callable[[], Any]] = [partial(_member, each) for each in finished]
    if offset is None:
        calls.append(partial(_seen_offset, finished, task))
    slow = sum(result.facts()["seconds"] for _, result in finished) > WORTH_WORKERS
    with Workers(min(workspace.jobs, len(calls)) if slow else 1) as workers:
        done = dict(workers.run(calls, workspace.at_once([part.step for part in parts])))
    members = [done[index] for index in range(len(parts))]
    return members, done[len(parts)] if offset is None else offset


def build_model(experiment: Experiment, planned: Planned) -> Model:
    dataset, features = experiment.dataset, experiment.stages.features(planned.run.features)
    parts, record = planned.parts or (planned,), experiment.summary(planned)
    task = draw_folds(planned.run, dataset.labelling, dataset.manifest.shots_pool)[0].final
    members, offset = _refit(experiment.stages.workspace, parts, task, record.get("seen_offset"))
    numbers, labels = np.arange(len(dataset.classes)), dataset.labelling.labels
    scored = np.isin(numbers, task.candidates) | ~np.isin(numbers, labels)
    encoder = features.encoder.load() if features.encoder else None
    return Model(
        dataset.classes,
        seen=np.isin(numbers, labels[task.train]),
        scored=scored if len(task.test) else np.ones_like(scored),
        members={str(index): member for index, member in enumerate(members)},
        vocabularies=encoder.vocabularies_ if isinstance(encoder, FisherEncoder) else {},
        attribute_names=dataset.attributes.names if dataset.attributes else (),
        attributes=dataset.attributes.values if dataset.attributes else None,
        facts={
            "fvpipe": __version__,
            "recipe": encoder_to_table(features.recipe) if features.recipe else None,
            "encoder": features.encoder_key,
            "sentence_model": dataset.manifest.sentence_model,
            "seen_offset": offset,
            "run": record,
        },
    )
