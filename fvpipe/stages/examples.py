"""A data set's training photographs, as a model remembers them."""

from fvpipe.arrays import Indices, slices
from fvpipe.cache.contents import content_digest
from fvpipe.model.examples import Examples
from fvpipe.stages.features import Features
from fvpipe.stages.stages import Stages


def training_examples(stages: Stages, features: Features, rows: Indices) -> Examples | None:
    """None for given vectors. The features' shards must be built."""
    if features.encoder is None:
        return None
    images = stages.images.take(rows)
    pairs = zip(images.files, images.identities, strict=True)
    digests = [content_digest(file.path) if file.box else identity for file, identity in pairs]
    blocks = (features.vectors[rows[part]] for part in slices(len(rows), 128))
    paths = [file.path for file in images.files]
    return Examples.of(stages.dataset.labelling.labels[rows], paths, digests, blocks)
