"""What leaves the cache: a model, or all of a data set's vectors, in one file each."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fvpipe import __version__
from fvpipe.api.member import Ingredient, Member
from fvpipe.api.model import Model
from fvpipe.arrays import slices
from fvpipe.errors import FvpipeError
from fvpipe.experiments.experiment import Experiment, Planned
from fvpipe.experiments.job import stored_choices
from fvpipe.experiments.metrics import best_offset
from fvpipe.experiments.protocols import Draw, Task, generalized_validation
from fvpipe.experiments.run import LEARNS_PHI, Run
from fvpipe.experiments.trainer import Choice, Trainer, truth_of
from fvpipe.features.encoder import FisherEncoder
from fvpipe.pipeline.recipes import recipe_to_table
from fvpipe.pipeline.stages import Features, Stages
from fvpipe.pipeline.step import Step
from fvpipe.storage.records import Record, Streamed, write_record
from fvpipe.threads import one_thread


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


def _chosen(planned: Planned) -> tuple[Trainer, Choice]:
    assert planned.job is not None
    return planned.job.trainers()[0], stored_choices(planned.step.file)[0]


def _member(planned: Planned) -> tuple[Member, Task]:
    """Results hold scores, not weights, so the chosen settings are fitted once more."""
    trainer, choice = _chosen(planned)
    fitted, _ = trainer.fit(choice, trainer.fold.final)
    ingredients, column = {}, 0
    for part in choice.parts if planned.run.fusion != "cca" else ():
        n_columns = trainer.embed([part]).shape[1]
        transform = trainer.embed.transform(part)
        ingredients[part.source] = Ingredient(transform, part.weight, column, n_columns)
        column += n_columns
    return Member(fitted.map.weights(), fitted.scorer, ingredients), trainer.fold.final


def _seen_offset(parts: Sequence[Planned], task: Task) -> float:
    """Seen classes outscore new ones, so any model is calibrated as the generalized protocol is."""
    run, job = parts[0].run, parts[0].job
    assert job is not None
    if run.warm_start or run.compatibility in LEARNS_PHI or run.objective == "svm":
        return 0.0
    for held in generalized_validation(Draw(job.labelling, run.seed), task.train):
        scores = np.mean(
            [trainer.fit(choice, held)[1] for trainer, choice in map(_chosen, parts)], 0
        )
        assert held.seen is not None
        return best_offset(scores, truth_of(held, job.labelling), held.seen)[0]
    return 0.0


def build_model(experiment: Experiment, planned: Planned) -> Model:
    dataset, features = experiment.dataset, experiment.stages.features(planned.run.features)
    parts, record = planned.parts or (planned,), experiment.summary(planned)
    with one_thread():
        members, tasks = zip(*map(_member, parts), strict=True)
        offset = record["seen_offset"] if "seen_offset" in record else _seen_offset(parts, tasks[0])
    numbers, labels = np.arange(len(dataset.classes)), dataset.labelling.labels
    scored = np.isin(numbers, tasks[0].candidates) | ~np.isin(numbers, labels)
    encoder = features.encoder.load() if features.encoder else None
    return Model(
        dataset.classes,
        seen=np.isin(numbers, labels[tasks[0].train]),
        scored=scored if len(tasks[0].test) else np.ones_like(scored),
        members={str(index): member for index, member in enumerate(members)},
        vocabularies=encoder.vocabularies if isinstance(encoder, FisherEncoder) else {},
        attribute_names=dataset.attributes.names if dataset.attributes else (),
        attributes=dataset.attributes.values if dataset.attributes else None,
        facts={
            "fvpipe": __version__,
            "recipe": recipe_to_table(features.recipe) if features.recipe else None,
            "encoder": features.encoder_key,
            "sentence_model": dataset.manifest.sentence_model,
            "seen_offset": offset,
            "run": record,
        },
    )


def write_features(stages: Stages, features: Features, path: Path) -> None:
    dataset, vectors = stages.dataset, features.vectors
    facts = {
        "dataset": dataset.name,
        "split": dataset.split,
        "features": features.name,
        "recipe": json.dumps(recipe_to_table(features.recipe) if features.recipe else None),
        "encoder": features.encoder_key,
        "skipped": json.dumps(dataset.skipped),
    }
    arrays = {
        "features": Streamed(vectors.shape, (vectors[part] for part in slices(len(vectors), 128))),
        "paths": dataset.paths,
        "labels": dataset.labelling.labels,
        "classes": dataset.classes,
    }
    write_record(path, "features", Record(facts, arrays), attributes=facts)
