"""All of a data set's or a folder's vectors in one file, for other tools."""

import json
from collections.abc import Sequence
from pathlib import Path

from fvpipe.arrays import slices
from fvpipe.datasets.dataset import Dataset
from fvpipe.encoders.recipes import encoder_to_table
from fvpipe.files.records import Record, Streamed, write_record
from fvpipe.stages.features import Features


def write_features(
    path: Path,
    features: Features,
    paths: Sequence[str],
    skipped: Sequence[str],
    dataset: Dataset | None = None,
) -> None:
    vectors = features.vectors
    facts = {
        "features": features.name,
        "recipe": json.dumps(encoder_to_table(features.recipe) if features.recipe else None),
        "encoder": features.encoder_key,
        "skipped": json.dumps(skipped),
    }
    arrays = {
        "features": Streamed(vectors.shape, (vectors[part] for part in slices(len(vectors), 128))),
        "paths": paths,
    }
    if dataset:
        facts |= {"dataset": dataset.name, "split": dataset.split}
        arrays |= {"labels": dataset.labelling.labels, "classes": dataset.classes}
    write_record(path, "features", Record(facts, arrays), attributes=facts)
