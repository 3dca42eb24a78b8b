"""What leaves the cache: a model, or all of a data set's vectors, in one file each."""

import json
from pathlib import Path

import numpy as np

from fvpipe import __version__
from fvpipe.api.member import Ingredient, Member
from fvpipe.api.model import Model
from fvpipe.arrays import slices
from fvpipe.errors import FvpipeError
from fvpipe.experiments.experiment import Experiment, Planned
from fvpipe.experiments.job import stored_choices
from fvpipe.experiments.protocols import Task
from fvpipe.experiments.run import Run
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


def _member(planned: Planned) -> tuple[Member, Task]:
    """Results hold scores, not weights, so the chosen settings are fitted once more."""
    assert planned.job is not None
    (trainer,), (choice,) = planned.job.trainers(), stored_choices(planned.step.file)
    fitted, _ = trainer.fit(choice, trainer.fold.final)
    ingredients, column = {}, 0
    for part in choice.parts if planned.run.fusion != "cca" else ():
        n_columns = trainer.embed([part]).shape[1]
        transform = trainer.embed.transform(part)
        ingredients[part.source] = Ingredient(transform, part.weight, column, n_columns)
        column += n_columns
    return Member(fitted.map.weights(), fitted.scorer, ingredients), trainer.fold.final


def build_model(experiment: Experiment, planned: Planned) -> Model:
    dataset, features = experiment.dataset, experiment.stages.features(planned.run.features)
    with one_thread():
        members, tasks = zip(*map(_member, planned.parts or [planned]), strict=True)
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
            "run": experiment.summary(planned),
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
