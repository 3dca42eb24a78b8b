"""The `encode` stage: images, or features from elsewhere, to shards of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.arrays import Matrix, Vector, as_matrix, slices
from fvpipe.cache.step import File, Step, bind, digest, file_of
from fvpipe.datasets.vectors import open_vectors
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, encode_together
from fvpipe.encoders.network import Network
from fvpipe.errors import FvpipeError
from fvpipe.files.images import ImageFile, read_image
from fvpipe.files.records import Record, Streamed
from fvpipe.stages.images import Shard
from fvpipe.stages.vocabulary import IMAGE_MEMORY, load_fisher_encoder
from fvpipe.threads import map_on_cores

BACKBONE_MEMORY = 1500 * 10**6
IMPORT_BYTES = 32 * 10**6


@dataclass(frozen=True)
class StoredEncoder:
    """A fitted encoder as a step's argument. `load` works in the step, or once it is built."""

    recipe: Encoder
    vocabulary: Sequence[Any] = ()  # steps, which a worker receives as their files
    content: str = ""

    def load(self) -> Encoder:
        if isinstance(self.recipe, FisherEncoder):
            return load_fisher_encoder(self.recipe.recipe, list(map(file_of, self.vocabulary)))
        return self.recipe


def _encode(images: list[Shard], encoder: list[StoredEncoder]) -> list[Record]:
    encoders: list[Any] = [each.load() for each in encoder]

    def vectors_of(file: ImageFile) -> Sequence[Vector]:
        if isinstance(encoders[0], FisherEncoder):
            return encode_together(encoders, read_image(file))
        return list(encoders[0].transform([file]))

    rows = map_on_cores(vectors_of, images[0].files)
    return [Record({}, {"features": np.stack(vectors)}) for vectors in zip(*rows, strict=True)]


def encode_steps(
    cache: Path, label: str, shards: Sequence[Shard], encoder: StoredEncoder
) -> list[Step]:
    recipe, vocabulary = encoder.recipe, encoder.vocabulary
    shared: object = encoder
    if isinstance(recipe, FisherEncoder):  # equal descriptors and PCA are computed once
        shared = [vocabulary[0].needs, recipe.recipe.dims, recipe.recipe.coordinates]
    shared = digest(shared)
    fixed = IMAGE_MEMORY + BACKBONE_MEMORY * isinstance(recipe, Network)
    return [
        Step(
            cache,
            "encode",
            label,
            bind(_encode, images=shard, encoder=encoder),
            disk=4 * recipe.size * len(shard.files),
            memory=fixed + 8 * recipe.size * len(shard.files),
            units=len(shard.files),
            batch=digest([shared, shard.identities]),
        )
        for shard in shards
    ]


def _import(vectors: File, n_images: int) -> Record:
    path = vectors.path

    def blocks() -> Any:
        with open_vectors(path, n_images) as values:
            yield values.shape
            for rows in slices(n_images, IMPORT_BYTES // (8 * values.shape[1]) + 1):
                yield _finite(as_matrix(values[rows]), path, rows.start)

    reader = blocks()
    return Record({}, {"features": Streamed(next(reader), reader)})


def _finite(block: Matrix, path: Path, first_row: int) -> Matrix:
    if len(bad := np.flatnonzero(~np.isfinite(block).all(axis=1))):
        raise FvpipeError(f"{path}: the vector of image {first_row + bad[0] + 1} is not finite.")
    return block


def import_step(cache: Path, label: str, file: File, shape: tuple[int, int]) -> Step:
    """Given vectors become one float32 shard."""
    size = 4 * shape[0] * shape[1]
    return Step(
        cache,
        "encode",
        label,
        partial(_import, vectors=file, n_images=shape[0]),
        disk=size,
        memory=4 * size if file.path.suffix.lower() == ".mat" else 3 * IMPORT_BYTES,
        units=shape[0],
    )
