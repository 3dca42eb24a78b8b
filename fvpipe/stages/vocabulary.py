"""The `extract` and `fit` stages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.cache.step import Step, Stored, bind
from fvpipe.encoders.fisher.descriptors import Descriptors, Patches, describe
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe, Vocabulary, fit_vocabulary
from fvpipe.files.images import read_image
from fvpipe.files.objects import flatten
from fvpipe.files.records import Record
from fvpipe.stages.images import Images
from fvpipe.threads import map_on_cores

IMAGE_MEMORY = 300 * 10**6  # decoding a 24-megapixel photograph


def _extract(images: Images, patches: Patches, keep: int) -> Record:
    def sample(row: int) -> Descriptors:
        with images.take([row]).unchanged() as (file,):
            picture = read_image(file)
        return describe(picture, patches, keep, seed=int(images.identities[row], 16))

    parts = map_on_cores(sample, range(len(images)))
    counts = np.array([len(part.centres) for part in parts])
    flatten(vars(Descriptors.join(parts)), arrays := {"counts": counts})
    return Record({}, arrays | {"images": images.identities})


def extract_steps(
    cache: Path, name: str, shards: Sequence[Images], patches: Patches, keep: int
) -> list[Step]:
    """`keep` descriptors of each image, or all of them if it is 0."""
    per_image = 4 * sum(patches.channels.values()) * (keep or 2 * patches.max_pixels // 16)
    return [
        Step(
            cache,
            "extract",
            name,
            partial(_extract, images=shard, patches=patches, keep=keep),
            disk=per_image * len(shard),
            memory=IMAGE_MEMORY + 2 * per_image * len(shard),
            units=len(shard),
        )
        for shard in shards
    ]


def _fit(samples: list[Stored], channel: str, recipe: FisherRecipe) -> Record:
    name = f"channels/{channel}"
    stored = (sample.read((name, "centres")).arrays for sample in samples)
    sample = Descriptors.join([Descriptors({channel: a[name]}, a["centres"]) for a in stored])
    flatten(fit_vocabulary(sample, channel, recipe), arrays := dict[str, Matrix]())
    return Record({"channel": channel}, arrays)


def fit_steps(cache: Path, label: str, samples: list[Step], recipe: FisherRecipe) -> list[Step]:
    """One step per channel."""
    learned = replace(recipe, per_gaussian=False, rows=1, columns=1)  # pooling comes later
    return [
        Step(
            cache,
            "fit",
            label,
            bind(_fit, samples=samples, channel=channel, recipe=learned),
            disk=8 * recipe.gaussians * recipe.dims,
            memory=3 * sum(sample.disk for sample in samples),
        )
        for channel in recipe.patches.channels
    ]


def load_fisher_encoder(recipe: FisherRecipe, files: Sequence[Stored]) -> FisherEncoder:
    records = [file.read() for file in files]
    return FisherEncoder(recipe).with_vocabularies(
        {each.facts["channel"]: Vocabulary.of_arrays(each.arrays) for each in records}
    )
