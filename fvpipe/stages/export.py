"""All of a data set's vectors in one file, for other tools."""

import json
from pathlib import Path

from fvpipe.arrays import slices
from fvpipe.encoders.recipes import encoder_to_table
from fvpipe.files.records import Record, Streamed, write_record
from fvpipe.stages.stages import Features, Stages


def write_features(stages: Stages, features: Features, path: Path) -> None:
    dataset, vectors = stages.dataset, features.vectors
    facts = {
        "dataset": dataset.name,
        "split": dataset.split,
        "features": features.name,
        "recipe": json.dumps(encoder_to_table(features.recipe) if features.recipe else None),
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
